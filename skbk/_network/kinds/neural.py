"""A discrete variable whose probabilities a neural network computes from numbers or an image."""

import math
import numbers
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from skbk._layers.plain import plain_outputs
from skbk._layers.stack import Stack
from skbk._network.content import frozen
from skbk._network.kinds.group import Grouped
from skbk._network.kinds.listing import Listing
from skbk._network.kinds.moments import Moments, usual_change
from skbk._network.kinds.neural_group import NeuralGroup
from skbk._network.kinds.records import Record, read_numbers
from skbk._network.variables import Family

MAX_WEIGHTS, MAX_OUTPUTS = 2**24, 2**12
#: The hidden units for columns. An image needs none above its filters.
_N_HIDDEN = 64
#: Stages halve an image until no side is longer than this. Early ones cost most, and need least.
_LAST_SIDE, _EARLY_FILTERS, _LAST_FILTERS = 7, 16, 32
#: An input counts as at most this many sds from its mean, so that no wild cell decides alone.
_REACH = 8.0
#: The variance of the inputs' noise is this over the cases for each input, so it fades as a prior
#: does. Its sd has a limit, since with few cases it would drown the inputs.
_NOISY_CASES, _MOST_NOISE = 3.0, 0.6
_LAYOUT = ("hidden_layer_sizes", "image_shape", "filters", "kernel_size")
_SETTINGS = (*_LAYOUT, "dropout", "input_noise", "penalty")


class Neural(Grouped):
    """A neural network that gives a discrete variable's probabilities from its parents.

    The continuous parents are its inputs, which it standardises itself. Each combination of the
    states of any discrete parents has an output layer, which is held near those of the others. The
    variable may be hidden: the network is trained through all else that is known. See
    :doc:`/neural_knowledge`.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=None
        The logistic units in each dense layer. If None, 64 for columns and none for an image.
    image_shape : tuple of int, default=None
        (height, width) or (height, width, channels), if the continuous parents are the pixels of
        an image, in the order of `numpy.ravel`. Convolutional stages then come first.
    filters : int or sequence of int, default=None
        For an image, the filters in each stage: a convolution, a ReLU and 2x2 max pooling. If None,
        stages halve the image until no side is above 7; the last has 32 filters, and the others 16.
    kernel_size : int, default=3
        The side of those filters.
    dropout : float, default=0.25
        The share of each stage's outputs that Adam drops in training.
    input_noise : float, default=None
        The sd of the noise that Adam adds to the standardised inputs. If None, dense layers that
        start afresh get the root of 3 n_inputs / n_rows, up to 0.6, and others get none.
    penalty : float, default=0.1
        The precision of each weight's normal prior, around zero or its given value.

    Attributes
    ----------
    values : ndarray or None
        The weights of all the layers, once they are fitted.
    mean, sd : ndarray
        What each input is standardised by. The pixels of one channel share theirs.

    Examples
    --------
    >>> from skbk import Network, Neural, Node
    >>> pixels = [f"pixel {i}" for i in range(64)]
    >>> digit = Node("digit", range(10), pixels, Neural(image_shape=(8, 8)))
    >>> Network([*(Node(name, float) for name in pixels), digit])["digit"].knowledge
    Neural(image_shape=(8, 8))
    """

    per_row = True
    group = NeuralGroup

    #: The number of states of each parent, and then of the variable; 0 if it is continuous.
    sizes: tuple[int, ...] | None
    values: np.ndarray | None
    mean: np.ndarray
    sd: np.ndarray

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | None = None,
        *,
        image_shape: Sequence[int] | None = None,
        filters: int | Sequence[int] | None = None,
        kernel_size: int = 3,
        dropout: float = 0.25,
        input_noise: float | None = None,
        penalty: float = 0.1,
    ) -> None:
        if hidden_layer_sizes is None:
            hidden_layer_sizes = _N_HIDDEN if image_shape is None else ()
        self.hidden_layer_sizes = _counts(hidden_layer_sizes, "hidden_layer_sizes")
        self.image_shape = None if image_shape is None else _counts(image_shape, "image_shape")
        (self.kernel_size,) = _counts([kernel_size], "kernel_size")
        self.dropout = _amount(dropout, "dropout", 1)
        self.input_noise = (
            None if input_noise is None else _amount(input_noise, "input_noise", math.inf)
        )
        self.penalty = _amount(penalty, "penalty", math.inf)
        if self.image_shape is not None and len(self.image_shape) not in (2, 3):
            raise ValueError(
                f"image_shape is (height, width) or (height, width, channels); got {image_shape}."
            )
        if filters is None:
            n_more = math.ceil(math.log2(max((self.image_shape or [1])[:2]) / (2 * _LAST_SIDE)))
            filters = [_EARLY_FILTERS] * n_more + [_LAST_FILTERS] if self.image_shape else ()
        self.filters = _counts(filters, "filters")
        if self.filters and not self.image_shape:
            raise ValueError("The filters of a Neural need an image. Give image_shape too.")
        self.sizes = self.values = None

    def __init_subclass__(cls) -> None:
        # Trained as other kinds are, from weights of zero, layers would learn nothing.
        cls.group = NeuralGroup

    def bind(self, family: Family) -> Self:
        family.check_varies()
        family.check_size("Give a Neural fewer discrete parents.", MAX_OUTPUTS)
        if self.sizes is not None:
            self._check_fits(family, self.sizes == family.sizes)
            return self
        if not (n_inputs := family.sizes.count(0)):
            raise ValueError(
                f"The Neural of {family.name!r} needs continuous parents as its inputs. Give those "
                "variables the states float."
            )
        if self.image_shape and math.prod(self.image_shape) != n_inputs:
            raise ValueError(
                f"An image of the shape {self.image_shape} has {math.prod(self.image_shape)} "
                f"values, but {family.name!r} has {n_inputs} continuous parents. List one for each."
            )
        bound = self.replace(sizes=family.sizes)._in_units(np.zeros(n_inputs), np.ones(n_inputs))
        if (size := bound.stack.size) > MAX_WEIGHTS:
            raise ValueError(
                f"The Neural of {family.name!r} would have {size:,} weights; the limit is "
                f"{MAX_WEIGHTS:,}. Lower hidden_layer_sizes or filters."
            )
        return bound

    @property
    def stack(self) -> Stack:
        """The layers."""
        return self._stack

    @cached_property
    def _stack(self) -> Stack:
        assert self.sizes is not None
        units = [*self.hidden_layer_sizes, math.prod(filter(None, self.sizes))]
        if not (self.image_shape and self.filters):
            return Stack((self.sizes.count(0),), (), 0, 0.0, units)
        shape = (*self.image_shape, 1)[:3]
        return Stack(shape, self.filters, self.kernel_size, self.dropout, units)

    @property
    def given(self) -> bool:
        return self.values is not None

    @property
    def most_gaps(self) -> float:
        # Layers bend so sharply, and ReLUs most, that one more would take millions of points.
        return 1 if self.filters else 2

    def calibrate(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        if self.given:
            return self
        if not self.image_shape:
            return self._in_units(*np.transpose([usual_change(c, sample_weight) for c in values.T]))
        cells = values.reshape(len(values), math.prod(self.image_shape[:2]), -1)
        weights = sample_weight.repeat(cells.shape[1])
        channels = [
            Moments.of(channel.ravel(), weights)[:2] for channel in np.moveaxis(cells, 2, 0)
        ]
        return self._in_units(*np.tile(np.transpose(channels), cells.shape[1]))

    def noise_for(self, n_cases: float) -> float:
        """Give the sd of the noise on the inputs, where the layers are trained on so many cases."""
        if self.input_noise is not None:
            return self.input_noise
        if self.given or self.filters:
            return 0.0
        return min(math.sqrt(_NOISY_CASES * np.count_nonzero(self.sd) / n_cases), _MOST_NOISE)

    def _in_units(self, mean: np.ndarray, sd: np.ndarray) -> Self:
        return self.replace(mean=frozen(mean), sd=frozen(sd))

    def can_resume(self, earlier: "Neural") -> bool:
        """Say whether training can start from the weights of an earlier fit."""
        layout = ("sizes", *_LAYOUT)
        alike = all(getattr(self, name) == getattr(earlier, name) for name in layout)
        # Given weights are a prior, which means something only in its own units.
        return alike and earlier.given and (not self.given or self.in_units_of(earlier) == self)

    def in_units_of(self, other: "Neural") -> Self:
        """Standardise the inputs as another does."""
        return self._in_units(other.mean, other.sd)

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Give what the layers read. A column that never varied in training reads as zero.

        So does an empty cell, but the engine integrates over gaps and passes none.
        """
        with np.errstate(over="ignore"):
            scores = (values - self.mean) / np.where(self.sd > 0, self.sd, np.inf)
        scores[np.isnan(scores)] = 0
        return np.ascontiguousarray(np.clip(scores, -_REACH, _REACH, out=scores))

    def traced_density(self, family: Family, values: Any) -> Any:
        scores = np.clip(
            (values - self.mean) / np.where(self.sd > 0, self.sd, np.inf), -_REACH, _REACH
        )
        weights = self.stack.neutral() if self.values is None else self.values
        logits = plain_outputs(self.stack, weights, scores).reshape(-1, *family.shape)
        logits = logits - logits.max(axis=-1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))

    def forget(self) -> Self:
        if self.sizes is None:
            return self
        return self.replace(values=None)._in_units(0 * self.sd, np.ones(len(self.sd)))

    def listing(self, family: Family) -> Listing:
        # No single weight means anything.
        return Listing(np.zeros(0), lambda shown, seen: iter(()))

    def record(self, family: Family) -> Record:
        units = {"mean": self.mean, "sd": self.sd}
        calibrated = self.mean.any() or (self.sd != 1).any()
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return settings | (units if calibrated else dict.fromkeys(units)) | {"weights": self.values}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        read = object.__new__(cls)
        Neural.__init__(read, **{name: record[name] for name in _SETTINGS if name in record})
        read = read.bind(family)
        mean = read_numbers(record, "mean", read.mean.shape, 0.0)
        sd = read_numbers(record, "sd", read.sd.shape, 1.0)
        weights = read_numbers(record, "weights", (read.stack.size,), 0.0)
        if np.isnan(np.concatenate([mean, sd, weights])).any() or (sd < 0).any():
            raise ValueError("'mean', 'sd' and 'weights' can hold no null, and no sd is negative.")
        values = None if record.get("weights") is None else weights
        return read.replace(values=values)._in_units(mean, sd)

    def __repr__(self) -> str:
        usual = Neural(image_shape=self.image_shape)
        shown = [
            f"{name}={getattr(self, name)}"
            for name in _SETTINGS
            if getattr(self, name) != (None if name == "image_shape" else getattr(usual, name))
        ]
        return f"{type(self).__name__}({', '.join(shown + ['...'] * self.given)})"


def _counts(value: Any, name: str) -> tuple[int, ...]:
    """Read one positive integer, or a sequence of them."""
    counts = tuple(value) if np.iterable(value) else (value,)
    if not all(isinstance(n, numbers.Integral) and n is not True and int(n) > 0 for n in counts):
        raise ValueError(f"The {name} of a Neural takes positive integers; got {value!r}.")
    return tuple(map(int, counts))


def _amount(value: Any, name: str, limit: float) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < limit):
        raise ValueError(f"The {name} of a Neural must be in [0, {limit}); got {value!r}.")
    return float(value)
