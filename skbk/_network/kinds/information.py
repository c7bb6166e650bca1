"""How the likelihood of a regression with one sum curves, from a few passes over its cases.

Differences of the gradient would take two passes for every weight. But each case bends the
likelihood only along its own line of the design, and a shift of the intercept shows how much.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from skbk._network.kinds.group import Member, Use, Weighted, consecutive

#: With fewer values differences are as quick, and with more the matrix is too costly.
_FEW_VALUES, _MANY_VALUES = 32, 512
#: In sds or log-odds: a shift whose second difference is neither rounding noise nor biased.
_SHIFT = 0.02
_CASES_AT_ONCE = 2**11


def has_information(member: Member) -> bool:
    """Say whether `information` serves a regression, and pays."""
    knowledge, family = member
    (n_values, width), n_entries = knowledge.values.shape, np.prod(family.shape)
    one_sum = width == 1 and n_entries == (1 if knowledge.measured else 2)
    return one_sum and _FEW_VALUES <= n_values <= _MANY_VALUES


def information(batch: Weighted, kinds: Sequence[Any], numbers: np.ndarray) -> np.ndarray:
    """Give minus the Hessian by the values, of each regression in turn, flattened.

    An empty parent counts with its mean. The result is NaN if a parent has an axis.
    """
    spans = consecutive(len(knowledge.values) for knowledge in kinds)
    found = [np.zeros((len(knowledge.values),) * 2) for knowledge in kinds]
    for use, flows in batch.flowing():
        knowledge, values = kinds[use.member], numbers[spans[use.member]]
        plain = has_information(Member(knowledge, use.family))
        found[use.member] += _of_use(knowledge, use, flows, values) if plain else np.nan
    return np.concatenate(found, axis=None)


def _of_use(knowledge: Any, use: Use, flows: np.ndarray, values: np.ndarray) -> np.ndarray:
    shift = _SHIFT * (values[-1] if knowledge.measured else 1)
    points = np.tile(values, (3 + 2 * knowledge.measured, 1))
    points[1:3, 0] += shift, -shift
    points[3:, -1] += [shift, -shift] * knowledge.measured
    logs, pull = knowledge.reader(use.family, use.values)(points)
    bends = np.nan_to_num((flows * (2 * logs[0] - logs[1] - logs[2])).sum(axis=0) / shift**2)
    design, matrix = knowledge.design(use.family, use.values), np.zeros((len(values),) * 2)
    for first in range(0, len(bends), _CASES_AT_ONCE):
        lines = design[first : first + _CASES_AT_ONCE]
        lines = lines.toarray() if scipy.sparse.issparse(lines) else lines.copy()
        lines[:, 0] = 1
        matrix += (lines.T * bends[first : first + _CASES_AT_ONCE]) @ lines
    if knowledge.measured:
        wider, narrower = pull(np.broadcast_to(flows, logs.shape))[3:]
        matrix[-1] = matrix[:, -1] = (narrower - wider) / (2 * shift)
    return matrix
