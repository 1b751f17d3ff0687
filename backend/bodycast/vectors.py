"""Arithmetic on many short vectors, which lie along the last axis."""

import numpy as np
from numpy.typing import ArrayLike


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    products = first * second  # adding its columns is several times as fast as `einsum` or `sum`
    return sum((products[..., k] for k in range(1, products.shape[-1])), products[..., 0])


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: ArrayLike) -> np.ndarray:
    """Scaled to length one. Zero stays zero."""
    vectors = np.asarray(vectors)
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-30)[..., None]


def ramp(values: ArrayLike, zero: float, one: float) -> np.ndarray:
    """Rises in a straight line from 0 at `zero` to 1 at `one`."""
    return ((np.asarray(values) - float(zero)) / float(one - zero)).clip(0, 1)


def smoothstep(values: ArrayLike, zero: float, one: float) -> np.ndarray:
    """A `ramp` that starts and ends level."""
    share = ramp(values, zero, one)
    return share * share * (3 - 2 * share)
