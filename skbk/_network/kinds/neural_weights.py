"""The coordinates in which layers are trained, and in which their prior is a plain normal one."""

from collections.abc import Sequence

import numpy as np

from skbk._layers.stack import Stack

#: What one unit of a free weight adds to a layer's weight. With it, one learning rate suits both
#: the layers and the logits of tables.
UNIT = 0.25
#: A logistic unit counts from here. Were all positive, a step would move the weights of an output
#: one way together, whatever the inputs, and a hidden variable would lock into a wrong reading.
_MIDDLE = 0.5
#: How far a discrete parent's states move the output layer, for 1 in what they share.
_APART = 0.3


class Coordinates:
    """A linear map from free weights to the changes in the weights of a stack.

    The output layers of all combinations of the discrete parents' states are one shared layer, plus
    smaller effects of each parent, and yet smaller ones of each pair and so on. Along each parent's
    axis that is a reflection, which turns the first coordinate into the mean over the states.

    `shape` has the number of states of each discrete parent, and then of the variable.
    """

    def __init__(self, stack: Stack, shape: Sequence[int]) -> None:
        self.stack, self.shape = stack, tuple(shape)
        self.scales, effects = np.full(stack.size, UNIT), np.ones(1)
        for n in shape[:-1]:
            effects = np.kron(effects, [n**0.5] + [_APART] * (n - 1))
        stack.dense_layers(self.scales)[-1] *= effects.repeat(shape[-1])

    def moves(self, weights: np.ndarray) -> np.ndarray:
        """Apply the map to one vector."""
        return self._turned(self.scales * weights, -_MIDDLE, False)

    def pull(self, slope: np.ndarray) -> np.ndarray:
        """Apply its transpose, which takes a gradient back."""
        return self.scales * self._turned(slope.copy(), -_MIDDLE, True)

    def weights(self, moves: np.ndarray) -> np.ndarray:
        """Undo `moves`."""
        return self._turned(moves.copy(), _MIDDLE, False) / self.scales

    def push(self, gradient: np.ndarray) -> np.ndarray:
        """Undo `pull`."""
        return self._turned(gradient / self.scales, _MIDDLE, True)

    def _turned(self, vector: np.ndarray, shift: float, transposed: bool) -> np.ndarray:
        """Shift the biases and reflect the output layers, in place. The two commute."""
        layers = self.stack.dense_layers(vector)
        for layer in layers[1:]:
            if transposed:
                layer[:-1] += shift * layer[-1]
            else:
                layer[-1] += shift * layer[:-1].sum(axis=0)
        n_before = len(layers[-1])
        for n in self.shape[:-1]:
            if n > 1:
                along, mirror = layers[-1].reshape(n_before, n, -1), np.eye(1, n)[0] - n**-0.5
                along -= mirror[:, None] * (mirror / mirror[0] @ along)[:, None]
            n_before *= n
        return vector
