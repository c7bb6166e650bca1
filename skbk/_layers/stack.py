"""Convolutional stages, if any, under dense layers: a plain function of one vector of weights."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from autograd import make_vjp

from skbk._layers.convnet import ConvNet, fill_blocks
from skbk._layers.dense import run_dense
from skbk._layers.layer import glorot, lay_out
from skbk._layers.pooling import GAIN

#: From the gradient by the outputs to that by the weights.
Pull = Callable[[np.ndarray], np.ndarray]

#: The sd of a logistic unit's input at the start. With the usual small weights every unit is nearly
#: straight, and training stops at the best straight border.
_BEND = 2.0
#: The output layer starts at this share of the usual size. A larger one is a first opinion of a
#: hidden variable's states, which training through a circuit may never take back.
_FIRST_OPINION = 0.1


class Stack:
    """The layout of a network. No row's outputs depend on the other rows of its batch.

    `input_shape` is (n_columns,), or (height, width, channels) if there are `filters`.

    Attributes
    ----------
    size, width : int
        The number of weights, and about the most numbers that one row takes up in any layer.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        filters: Sequence[int],
        kernel_size: int,
        dropout: float,
        units: Sequence[int],
    ) -> None:
        self.input_shape, self.stages = input_shape, None
        self._first, n_features, self.width = 0, input_shape[0], max(input_shape[0], *units)
        if n := len(filters):
            kernels = [(kernel_size, kernel_size)] * n
            self.stages = ConvNet(input_shape, filters, kernels, [dropout] * n, 1)
            self._first, n_features = self.stages.output.start, self.stages.output.shape[0] - 1
            self.width = max(self.width, self.stages.width)
        sizes = itertools.pairwise([n_features, *units])
        self.layers = lay_out((n_below + 1, n_above) for n_below, n_above in sizes)
        self.size = self._first + self.layers[-1].stop

    def dense_layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """View each dense layer's weights. The last row of each has its biases."""
        return [layer.of(weights[self._first :]) for layer in self.layers]

    def neutral(self) -> np.ndarray:
        """Give weights whose outputs are all zero: gains of one, and nothing else."""
        weights = np.zeros(self.size)
        for stage in self.stages.stages if self.stages else ():
            stage.channels.of(weights)[GAIN] = 1
        return weights

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """Draw weights to train from."""
        weights = np.zeros(self.size)
        if self.stages:
            weights[: self._first] = self.stages.start(rng)[: self._first]
        *hidden, last = self.dense_layers(weights)
        for layer in hidden:
            layer[...] = rng.normal(0, _BEND / len(layer) ** 0.5, layer.shape)
        last[:-1] = _FIRST_OPINION * glorot(last.shape, rng)[:-1]
        return weights

    def __call__(
        self, weights: np.ndarray, inputs: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, Pull]:
        """Give the outputs for flat rows, and the backward pass. With `rng`, apply dropout."""
        above = self.dense_layers(np.ascontiguousarray(weights))
        if (stages := self.stages) is None:
            outputs, backward = run_dense(above, inputs, False)
            return outputs, lambda slope: np.concatenate(backward(slope, False)[0], axis=None)
        images = inputs.astype(np.float32).reshape(-1, *self.input_shape)
        images = images[fill_blocks(np.arange(len(images)))]
        below = weights[: self._first].astype(np.float32)
        pull_below, features = make_vjp(stages.features)(below, images, None, rng)
        # In float32, BLAS would round by a row's position.
        outputs, backward = run_dense(above, features[: len(inputs)].astype(np.float64), False)

        def pull_both(slope: np.ndarray) -> np.ndarray:
            of_features = np.zeros_like(features)
            of_above, of_features[: len(inputs)] = backward(slope, True)
            return np.concatenate([pull_below(of_features), *of_above], axis=None)

        return outputs, pull_both
