"""The noise recipes of Chen, Choi and Darwiche (2020), drawn one image at a time.

An image is copied onto a canvas with a reserved border of one pixel. Every walk stops at a pixel
that is not free, so none can leave the canvas. The canvas is flat: the pixel below `p` is
`p + stride`.

Pixels are drawn from a *pool*, of which the first `n` entries hold every free pixel and perhaps
some that have been taken since. Those are dropped as they come up, so the work for an image is
linear in its size. All but `add_noise` is traced.
"""

from collections.abc import Iterator
from ctypes import c_void_p, cast
from typing import Any, NamedTuple

import numpy as np

from skbk._base.jit import exact_kernel
from skbk._base.tracing import (
    Array,
    Value,
    Variable,
    as_long_as,
    either,
    loop,
    maximum,
    minimum,
    traced,
    uniform,
    when,
    where,
    whole,
)

FREE, INK, RESERVED = 0, 1, 2


class Amounts(NamedTuple):
    """How much of each kind of noise an image gets."""

    n_removals: int = 0
    n_rectangles: int = 0
    n_pixels: int = 0
    n_horizontal_pairs: int = 0
    n_vertical_pairs: int = 0


def add_noise(
    images: np.ndarray, chosen: np.ndarray, amounts: Amounts, spaced: bool, rng: np.random.Generator
) -> None:
    """Change the `chosen` ones among contiguous boolean `images` (n, height, width) in place.

    `spaced` selects the recipe for rectangles, in which noise keeps its distance.
    """
    _, height, width = images.shape
    canvas, pool = np.empty((height + 2) * (width + 2), np.int8), np.empty(height * width, np.int64)
    bits = rng.bit_generator.ctypes
    source = cast(bits.next_double, c_void_p).value, bits.state_address
    _kernel(images.ravel(), chosen, (height, width), canvas, pool, source, (*amounts,), spaced)


class _Canvas(NamedTuple):
    """One image, with what is needed to draw on it."""

    pixels: Array
    stride: Value
    pool: Array
    source: tuple[Value, Value]

    def below(self, n: Value) -> Value:
        return whole(uniform(*self.source) * n)

    def collect(self, value: int, wanted: Value | None = None) -> Variable:
        """List the pixels of one value in the pool, in row-major order, and count them."""
        n = Variable(0)
        for pixel in loop(
            0, self.pixels.size if wanted is None else where(wanted, self.pixels.size, 0)
        ):
            with when(self.pixels[pixel] == value):
                self.pool[n.value] = pixel
                n.value += 1
        return n

    def drop(self, slot: Value, n: Variable) -> None:
        n.value -= 1
        self.pool[slot] = self.pool[n.value]

    def free_corners(self, count: Value) -> Iterator[Value]:
        """Loop over `count` uniformly drawn free pixels, or until none is left."""
        n, left = self.collect(FREE, count > 0), Variable(count)
        for _ in as_long_as(lambda: (left.value > 0) & (n.value > 0)):
            slot = self.below(n.value)
            for free in either(self.pixels[self.pool[slot]] == FREE):
                if free:
                    left.value -= 1
                    yield self.pool[slot]
                else:
                    self.drop(slot, n)

    def free_run(self, start: Value, step: Any, most: Any) -> Value:
        n = Variable(0)
        for _ in as_long_as(
            lambda: (n.value < most) & (self.pixels[start + n.value * step] == FREE)
        ):
            n.value += 1
        return n.value

    def free_width(self, corner: Value, height: Any, most: Any) -> Value:
        """Measure the widest free block of this height at `corner`, up to `most`."""
        width = Variable(most)
        for i in loop(0, height):
            width.value = self.free_run(corner + i * self.stride, 1, width.value)
        return width.value

    def paint(self, corner: Value, height: Any, width: Any, ring: bool) -> None:
        for i in loop(-ring, height + ring):
            for j in loop(-ring, width + ring):
                pixel = corner + i * self.stride + j
                inside = (i >= 0) & (i < height) & (j >= 0) & (j < width)
                outside = where(self.pixels[pixel] == FREE, RESERVED, self.pixels[pixel])
                self.pixels[pixel] = where(inside, INK, outside)


def _add_to_canvas(canvas: _Canvas, amounts: tuple[Value, ...], spaced: bool) -> None:
    n_removals, n_rectangles, n_pixels, n_horizontal_pairs, n_vertical_pairs = amounts
    n_ink = canvas.collect(INK).value
    for slot in loop(0, n_ink) if spaced else ():
        canvas.paint(canvas.pool[slot], 1, 1, ring=True)
    area = n_ink - _remove(canvas, n_ink, n_removals)
    for corner in canvas.free_corners(where(area > 1, n_rectangles, 0)):
        height = 1 + canvas.below(canvas.free_run(corner, canvas.stride, area // 2))
        width = 1 + canvas.below(canvas.free_width(corner, height, area // 2 // height))
        canvas.paint(corner, height, width, ring=spaced)
    for height in loop(1, 3):
        width, count = 3 - height, where(height == 1, n_horizontal_pairs, n_vertical_pairs)
        if spaced:
            for corner in canvas.free_corners(where(4 * area // 5 >= 2, count, 0)):
                with when(canvas.free_width(corner, height, width) == width):
                    canvas.paint(corner, height, width, ring=True)
        else:
            _place_blocks(canvas, count, height, width)
    if spaced:
        n_free = canvas.collect(FREE).value
        for _ in loop(0, minimum(n_pixels, minimum(n_free // 2, area - 1))):
            canvas.pixels[canvas.pool[canvas.below(n_free)]] = INK
    else:
        _place_blocks(canvas, n_pixels, 1, 1)


def _remove(canvas: _Canvas, n_ink: Value, most: Value) -> Value:
    """Whiten pixels of the shape in the pool, too few to cut through it, and count the draws."""
    count, shape, stride = Variable(0), canvas.pool, canvas.stride
    with when((most > 0) & (n_ink > 0)):
        left, right = Variable(stride), Variable(0)
        for slot in loop(0, n_ink):
            col = shape[slot] - shape[slot] // stride * stride
            left.value, right.value = minimum(left.value, col), maximum(right.value, col)
        span = minimum(shape[n_ink - 1] // stride - shape[0] // stride, right.value - left.value)
        count.value = canvas.below(minimum(minimum(most, span), n_ink - 1) + 1)
        for _ in loop(0, count.value):
            canvas.pixels[shape[canvas.below(n_ink)]] = FREE
    return count.value


def _place_blocks(canvas: _Canvas, count: Value, height: Any, width: Any) -> None:
    """Paint exactly `count` blocks without rings, or as many as fit."""
    n, left = canvas.collect(FREE, count > 0), Variable(count)
    for _ in as_long_as(lambda: (left.value > 0) & (n.value > 0)):
        slot = canvas.below(n.value)
        corner = canvas.pool[slot]
        canvas.drop(slot, n)
        with when(canvas.free_width(corner, height, width) == width):
            canvas.paint(corner, height, width, ring=False)
            left.value -= 1


@traced
def _add_to_images(
    images: Array,
    chosen: Array,
    shape: tuple[Value, Value],
    pixels: Array,
    pool: Array,
    source: tuple[Value, Value],
    amounts: tuple[Value, ...],
    spaced: Value,
) -> None:
    height, width = shape
    canvas = _Canvas(pixels, width + 2, pool, source)

    def places(image: Value) -> Iterator[tuple[Value, Value]]:
        for i in loop(0, height):
            for j in loop(0, width):
                yield (image * height + i) * width + j, (i + 1) * canvas.stride + j + 1

    for number in loop(0, chosen.size):
        for pixel in loop(0, pixels.size):
            pixels[pixel] = RESERVED
        for at, pixel in places(chosen[number]):
            pixels[pixel] = where(images[at] == 0, FREE, INK)
        for is_spaced in either(spaced):
            _add_to_canvas(canvas, amounts, is_spaced)
        for at, pixel in places(chosen[number]):
            images[at] = where(pixels[pixel] == INK, 1, 0)


@exact_kernel
def _kernel(*arguments: Any) -> None:
    _add_to_images(*arguments)
