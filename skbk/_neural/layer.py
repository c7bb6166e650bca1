"""Layers as autograd primitives over one flat vector of weights.

Tracing an operation costs as much as running a small layer. So a whole layer is one primitive, and
it cuts its own weights out of the vector.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from autograd.extend import SparseObject, defvjp_argnums, primitive, vspace

#: From the gradient of a layer's outputs, and whether that of its inputs is wanted, to the
#: gradients of its weights and of its inputs.
Backward = Callable[[np.ndarray, bool], tuple[np.ndarray, np.ndarray | None]]


class Part(NamedTuple):
    """Where one layer's weights lie in the flat vector."""

    start: int
    stop: int
    shape: tuple[int, ...]

    def of(self, weights: np.ndarray) -> np.ndarray:
        """View these weights, in their shape."""
        return weights[self.start : self.stop].reshape(self.shape)


def lay_out(shapes: Iterable[tuple[int, ...]]) -> list[Part]:
    """Place arrays of the given shapes end to end."""
    parts: list[Part] = []
    for shape in shapes:
        start = parts[-1].stop if parts else 0
        parts.append(Part(start, start + math.prod(shape), shape))
    return parts


def glorot(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw starting weights of shape (..., inputs, outputs), as Glorot and Bengio (2010) do."""
    bound = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    return rng.uniform(-bound, bound, shape).astype(np.float32)


def layer(forward: Callable[..., tuple[np.ndarray, Backward]]) -> Callable[..., Any]:
    """Make a primitive of `forward(own weights, inputs, *options) -> (outputs, backward)`.

    It is called as `(all weights, part, inputs, *options) -> outputs`.
    """

    @primitive
    def run(weights: Any, inputs: Any, part: Part, options: tuple, tape: list[Backward]) -> Any:
        outputs, backward = forward(part.of(weights), inputs, *options)
        tape.append(backward)
        return outputs

    def make_vjp(traced: tuple[int, ...], outputs: Any, arguments: tuple, keywords: Any) -> Any:
        weights, _, part, _, (backward,) = arguments

        def vjp(gradient: np.ndarray) -> list[Any]:
            of_weights, of_inputs = backward(gradient, 1 in traced)

            def add_to(whole: np.ndarray) -> np.ndarray:
                whole[part.start : part.stop] += of_weights.ravel()
                return whole

            gradients = SparseObject(vspace(weights), add_to), of_inputs
            return [gradients[position] for position in traced]

        return vjp

    defvjp_argnums(run, make_vjp)

    @functools.wraps(forward)
    def call(weights: Any, part: Part, inputs: Any, *options: Any) -> Any:
        return run(weights, inputs, part, options, [])

    return call
