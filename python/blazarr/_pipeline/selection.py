"""Puts together again the selection that zarr-python has cut into an item for each stored chunk.

The engine then plans it as a whole, as it does its own. Here a shard counts as a chunk.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from blazarr._create.data_type import NDArray
from blazarr._index_arrays import as_slice
from blazarr._io.read_write import NUMPY, ORTHOGONAL
from blazarr._node.metadata import Shape

# A chunk's place in the store, its description, what is selected in it, where that is in the
# caller's memory, and whether it is all of the chunk.
Item: TypeAlias = tuple[Any, Any, Any, Any, bool]
# For each axis, the position of each item in the grid.
Positions: TypeAlias = Sequence[Sequence[int]]
Edges: TypeAlias = Sequence[int | Sequence[int]]


class DeclinedError(Exception):
    """The engine cannot do this as zarr-python's own pipeline would."""


class OutgrownError(DeclinedError):
    """The selection lies beyond the array as it was last seen."""


class Grid:
    """Where chunks start, from each axis's one length of chunks, or all of its lengths."""

    def __init__(self, edges: Edges) -> None:
        self._axes = [
            axis if isinstance(axis, int) else [0, *itertools.accumulate(axis)] for axis in edges
        ]

    def starts(self, axis: int, chunks: Sequence[int]) -> list[int]:
        known = self._axes[axis]
        if isinstance(known, int):
            return [chunk * known for chunk in chunks]
        if max(chunks) >= len(known) - 1:
            raise OutgrownError
        return [known[chunk] for chunk in chunks]


class Selection(NamedTuple):
    key: tuple[Any, ...]
    mode: int
    shape: Shape


def _check_within(key: Sequence[Any], shape: Shape) -> None:
    for part, length in zip(key, shape, strict=True):
        if isinstance(part, slice):
            span = range(part.start, -1 if part.stop is None else part.stop, part.step)
            last = max(span[0], span[-1])
        else:
            last = part if isinstance(part, int) else part.max()
        if last >= length:
            raise OutgrownError


def _listed(part: Any) -> NDArray:
    """The positions that a slice, a mask or an array picks along one axis."""
    if isinstance(part, slice):
        return np.arange(part.start or 0, part.stop, part.step or 1)
    array = np.asarray(part).ravel()
    return np.flatnonzero(array) if array.dtype == bool else array


def _joined_slices(starts: list[int], parts: list[Any], places: list[Any]) -> range | None:
    """The one slice that `parts` are, if they are slices that follow each other."""
    if not all(type(part) is slice for part in parts + places):
        return None
    first, step, count = starts[0] + (parts[0].start or 0), parts[0].step or 1, 0
    for start, part, place in zip(starts, parts, places, strict=True):
        span = range(start + (part.start or 0), start + part.stop, part.step or 1)
        end = count + len(span)
        if span != range(first + count * step, first + end * step, step):
            return None
        if (place.start or 0, place.stop, place.step or 1) != (count, end, 1):
            return None
        count = end
    return range(first, first + count * step, step)


def _order_of(places: Sequence[Any]) -> NDArray:
    """Where each selected element goes. Together they fill an axis of the caller's memory."""
    order = np.concatenate(list(map(_listed, places)))
    filled = np.zeros(order.size, bool)
    filled[order] = True
    if not filled.all():
        raise DeclinedError
    return order


def _joined_lists(starts: Sequence[int], parts: Sequence[Any], order: NDArray) -> NDArray:
    lists = list(map(_listed, parts))
    indices = np.empty(order.size, np.int64)
    indices[order] = np.concatenate(lists) + np.repeat(starts, list(map(len, lists)))
    return indices


def _points(items: Sequence[Item], positions: Positions, grid: Grid) -> Selection:
    order = _order_of([item[3] for item in items])
    key = tuple(
        _joined_lists(grid.starts(axis, chunks), [item[2][axis] for item in items], order)
        for axis, chunks in enumerate(positions)
    )
    return Selection(key, NUMPY, order.shape)


def _product(
    items: Sequence[Item], positions: Positions, grid: Grid, drop_axes: Sequence[int]
) -> Selection:
    """Items come in C order, so one line of them along each axis tells the rest."""
    axes = [list(dict.fromkeys(chunks)) for chunks in positions]
    stride = len(items)
    in_order = map(operator.eq, itertools.product(*axes), zip(*positions, strict=True))
    if math.prod(map(len, axes)) != stride or not all(in_order):
        raise DeclinedError
    key: list[Any] = []
    shape: list[int] = []
    for axis, chunks in enumerate(axes):
        line = items[: stride : stride // len(chunks)]
        stride //= len(chunks)
        starts = grid.starts(axis, chunks)
        parts = [item[2][axis] for item in line]
        if axis in drop_axes or isinstance(parts[0], int | np.integer):
            (start,), (part,) = starts, parts
            key.append(start + (part if type(part) is int else part.item()))
            continue
        places = [item[3][len(shape)] for item in line]
        if span := _joined_slices(starts, parts, places):
            key.append(slice(span.start, span.stop, span.step))
            shape.append(len(span))
        elif all(type(part) is slice for part in parts + places):
            raise DeclinedError  # as lists, these would be far slower than as `boxes`
        else:
            indices = _joined_lists(starts, parts, _order_of(places))
            key.append(as_slice(indices) or indices)
            shape.append(indices.size)
    return Selection(tuple(key), ORTHOGONAL, tuple(shape))


def whole_selection(
    items: Sequence[Item],
    positions: Positions,
    drop_axes: Sequence[int],
    grid: Grid,
    shape: Shape,
) -> Selection:
    """Declines a batch that zarr-python's own indexing would not have made."""
    try:
        if isinstance(items[0][3], tuple):
            selection = _product(items, positions, grid, drop_axes)
        else:
            selection = _points(items, positions, grid)
        _check_within(selection.key, shape)
    except (IndexError, TypeError, ValueError) as error:  # such as a slice with no end
        raise DeclinedError from error
    return selection


def boxes(
    items: Sequence[Item], positions: Positions, grid: Grid, shape: Shape
) -> list[tuple[slice, ...]]:
    """Each item as a key of its own, since annbatch joins several selections in a batch."""
    try:
        if not shape or not all(
            type(part) is slice for item in items for part in (*item[2], *item[3])
        ):
            raise DeclinedError
        starts = zip(
            *(grid.starts(axis, chunks) for axis, chunks in enumerate(positions)), strict=True
        )
        keys = [
            tuple(
                slice(start + (part.start or 0), start + part.stop, part.step or 1)
                for start, part in zip(corner, item[2], strict=True)
            )
            for corner, item in zip(starts, items, strict=True)
        ]
        for key in keys:
            _check_within(key, shape)
    except (IndexError, TypeError, ValueError) as error:
        raise DeclinedError from error
    return keys
