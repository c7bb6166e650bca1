"""From free weights to the rows of a table with zeros, as an autograd primitive."""

from typing import Any

import numpy as np
from autograd.extend import defvjp, primitive

from skbk._network.kinds.knowledge import TINY


@primitive
def softmax(logits: np.ndarray, possible: np.ndarray | bool = True) -> np.ndarray:
    """Normalise along the last axis. Impossible entries are exactly zero, and no others are."""
    masked = np.where(possible, logits, -np.inf)
    powers = np.exp(masked - masked.max(axis=-1, keepdims=True))
    return np.maximum(powers / powers.sum(axis=-1, keepdims=True), TINY * possible)


def _softmax_vjp(table: np.ndarray, *_: Any, **__: Any) -> Any:
    return lambda slope: table * (slope - (slope * table).sum(axis=-1, keepdims=True))


defvjp(softmax, _softmax_vjp)
