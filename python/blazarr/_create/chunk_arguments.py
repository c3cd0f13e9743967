"""Shapes, chunks and shards, from the many ways that users spell them."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, SupportsIndex, TypeAlias

from blazarr import config
from blazarr._node.metadata import Shape
from blazarr.errors import LimitError

ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

# How much of an array is in memory at once while it is copied or iterated over.
_BATCH_BYTES = 64 << 20
# With no target size, automatic shards join two chunks along each axis that has more than this.
_FEW_CHUNKS = 8


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, Iterable) or getattr(value, "ndim", None) == 0


def _length(value: Any) -> int:
    length = operator.index(value)
    if length < 0:
        raise ValueError(f"a length cannot be negative, but this is {length}")
    if length >= 2**63:
        raise LimitError(f"the length {length} does not fit in 64 bits")
    return length


def parse_shape(shape: Any) -> Shape:
    return tuple(map(_length, [shape] if _is_scalar(shape) else shape))


def is_word(value: object, word: str) -> bool:
    """`value == word`, where `value` may be an array."""
    return isinstance(value, str) and value == word


def _edge(edge: Any, length: int, unit: int) -> int | list[int]:
    if not _is_scalar(edge):
        return list(parse_shape(edge))
    if edge is None or edge is False or edge == -1:
        return max(-(-length // unit), 1) * unit
    return _length(edge)


def parse_grid(edges: Any, shape: Shape, inner: Shape | None = None) -> Shape | dict[str, Any]:
    """The shape of a chunk or shard, or the JSON of a grid.

    `edges` is one length for all axes or an entry for each. An entry of -1 or None is the whole
    axis, rounded up to a multiple of `inner`. An entry that is a list has each chunk's length.
    """
    if hasattr(edges, "to_dict"):
        edges = edges.to_dict()
    if isinstance(edges, Mapping):
        return dict(edges)
    if isinstance(edges, str):
        raise ValueError(f"expected 'auto' or the shape of a chunk or shard, not {edges!r}")
    given = [edges] * len(shape) if _is_scalar(edges) else list(edges)
    if len(given) != len(shape):
        raise ValueError(f"{edges!r} has {len(given)} axes, but the array has {len(shape)}")
    axes = list(map(_edge, given, shape, inner or itertools.repeat(1)))
    regular = tuple(axis for axis in axes if isinstance(axis, int))
    if len(regular) == len(axes):
        return regular
    return {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": axes}}


def guess_shards(shape: Shape, chunks: Shape, itemsize: int) -> Shape:
    """What `shards="auto"` means, which follows `array.target_shard_size_bytes`."""
    counts = [length // edge for length, edge in zip(shape, chunks, strict=True)]
    target = config.get("array.target_shard_size_bytes")
    if target is None or not shape:
        return tuple(e * 2 if n > _FEW_CHUNKS else e for e, n in zip(chunks, counts, strict=True))
    chunks_per_shard = target // (math.prod(chunks) * itemsize)
    side = round(chunks_per_shard ** (1 / len(shape)))
    side -= side ** len(shape) > chunks_per_shard
    return tuple(edge * max(min(side, *counts), 1) for edge in chunks)


def row_batches(rows: int, row_bytes: int) -> Iterator[slice]:
    step = max(_BATCH_BYTES // max(row_bytes, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def batches(shape: Shape, unit: Shape, itemsize: int) -> Iterator[tuple[slice, ...]]:
    """Boxes that cover `shape`, each of as many whole `unit`s as fit in memory."""
    box = list(unit)
    for axis in reversed(range(len(shape))):
        fitting = _BATCH_BYTES // (math.prod(box) * itemsize)
        box[axis] *= max(min(fitting, -(-shape[axis] // unit[axis])), 1)
    spans = (
        [slice(start, min(start + edge, length)) for start in range(0, length, edge)]
        for length, edge in zip(shape, box, strict=True)
    )
    return itertools.product(*spans)
