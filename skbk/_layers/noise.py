"""Cheap random numbers, for dropout and Gibbs sampling."""

import math

import numpy as np

NOISE_LEVELS = 2**16


def noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw uniform integers below `NOISE_LEVELS`, four from each 64-bit word."""
    size = math.prod(shape)
    return rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size].reshape(shape)


def jitter(shape: tuple[int, ...], sd: float, rng: np.random.Generator) -> np.ndarray:
    """Draw uniform numbers around zero."""
    return noise(shape, rng).view(np.int16) * (sd * 12**0.5 / NOISE_LEVELS)
