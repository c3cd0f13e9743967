"""Points scattered over a share of an array's chunks."""

import math
import operator
from typing import Any

import numpy as np

from blazarr._create.data_type import NDArray
from blazarr.errors import UnsupportedError


class _Axis:
    """The chunks along an axis: `edge` is their length, or that of each."""

    def __init__(self, length: int, edge: Any) -> None:
        self._length, self._edge = length, np.asarray(edge, np.int64)
        self.count: int = len(edge) if self._edge.ndim else -(-length // int(edge))

    def indices_in(self, chunks: NDArray, random: np.random.Generator) -> NDArray:
        if self._edge.ndim:
            edges = self._edge[chunks]
            starts = np.cumsum(self._edge)[chunks] - edges
        else:
            edges, starts = self._edge, chunks * self._edge
        return np.asarray(starts + random.integers(np.minimum(edges, self._length - starts)))


def _axes(array: Any) -> list[_Axis]:
    try:
        edges = getattr(array, "chunks", None)
    except (UnsupportedError, NotImplementedError):  # they differ in shape
        edges = array.read_chunk_sizes
    if edges is None:
        raise TypeError(f"random_points needs an array with chunks, not {type(array).__name__}")
    if not array.shape or 0 in array.shape:
        raise ValueError(f"an array of shape {array.shape} has no points to choose from")
    return [_Axis(length, edge) for length, edge in zip(array.shape, edges, strict=True)]


def _distinct_chunks(grid: list[int], count: int, random: np.random.Generator) -> list[NDArray]:
    if math.prod(grid) < 2**63:
        return list(np.unravel_index(random.choice(math.prod(grid), count, replace=False), grid))
    # The chunks are too many to number, and so many that none is likely to be drawn twice.
    return [random.integers(length, size=count) for length in grid]


def random_points(
    array: Any, count: int, coverage: float = 1.0, seed: int = 0
) -> tuple[NDArray, ...]:
    """Coordinates for `array.vindex[...]`, in random order: an int64 array for each axis.

    Args:
        array: An array with chunks, such as blazarr's or zarr-python's. Nothing is read from it.
        count: How many points. Each chosen chunk gets the same number, give or take one.
        coverage: The share of the chunks to choose, above 0 and up to 1. At least one is chosen,
            and at most `count`.
        seed: The same arguments give the same points.
    """
    count = operator.index(count)
    if count < 0:
        raise ValueError(f"count cannot be negative, but is {count}")
    if not 0 < coverage <= 1:
        raise ValueError(f"coverage must be above 0 and at most 1, not {coverage}")
    axes, random = _axes(array), np.random.default_rng(seed)
    grid = [axis.count for axis in axes]
    touched = max(min(round(float(coverage) * math.prod(grid)), count), 1)
    chunks = _distinct_chunks(grid, touched, random)
    owners = random.permutation(count) % touched
    return tuple(
        axis.indices_in(along[owners], random) for axis, along in zip(axes, chunks, strict=True)
    )
