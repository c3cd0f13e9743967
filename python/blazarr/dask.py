"""Reading into Dask arrays, and writing from them.

A task uses none of the engine's threads, since Dask already runs a task on each core.
"""

import uuid
from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np

from blazarr import _core
from blazarr._create.chunk_arguments import is_word
from blazarr._node.array import Array, require_array
from blazarr._node.metadata import Shape
from blazarr.errors import ReadOnlyError

__all__ = ["from_array", "store"]
__dir__ = __all__.copy  # so that imports are not offered


class _Source:
    def __init__(self, array: Array) -> None:
        self._array = array
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __getitem__(self, selection: tuple[Any, ...]) -> Any:
        return _core.on_this_thread(lambda: self._array[selection])


class _Target:
    def __init__(self, array: Array) -> None:
        self._array = array
        self._token = uuid.uuid4().hex

    def __setitem__(self, selection: tuple[slice, ...], values: Any) -> None:
        _core.on_this_thread(lambda: self._array.write(values, selection))

    def __dask_tokenize__(self) -> str:
        return self._token

    def __getstate__(self) -> dict[str, Any]:
        if self._array.store._is_process_local():
            raise TypeError(
                f"other processes cannot write to {self._array.store}: use Dask's threads"
            )
        return vars(self)


def _stored_sizes(array: Array) -> tuple[Shape, ...]:
    return tuple(sizes or (0,) for sizes in array.write_chunk_sizes)


def from_array(array: Array, /, *, chunks: Any = None, name: str | None = None) -> Any:
    """A Dask array that reads from `array`, by default with a task for each shard, or else chunk.

    Args:
        array: What is read.
        chunks: "auto" for as many whole shards as fit Dask's `array.chunk-size`, or anything else
            that Dask takes.
        name: The name of its tasks. By default it is new, so that no earlier result is used.
    """
    stored = _stored_sizes(require_array(array, "array"))
    if chunks is None:
        sizes = stored
    else:
        sizes = dask.array.core.normalize_chunks(
            chunks, array.shape, dtype=array.dtype, previous_chunks=stored
        )
    if is_word(chunks, "auto"):
        sizes = tuple(map(_aligned, sizes, stored))
    return dask.array.from_array(
        _Source(array),
        chunks=sizes,
        name=name or f"blazarr-{uuid.uuid4().hex}",
        meta=np.empty((0,) * array.ndim, array.dtype),
    )


def _aligned(sizes: Sequence[int], stored: Sequence[int], start: int = 0) -> Shape:
    """Moves each boundary of the blocks, which begin at `start`, to the nearest stored boundary."""
    length = sum(sizes)
    if not length:
        return (0,)
    allowed = np.cumsum([0, *stored]) - start
    cuts = np.cumsum(sizes)[:-1]
    above = np.searchsorted(allowed, cuts).clip(1, len(allowed) - 1)
    nearest = allowed[above - (cuts - allowed[above - 1] < allowed[above] - cuts)]
    edges = np.unique([0, *nearest.clip(0, length), length])
    return tuple(np.diff(edges).tolist())


def _spans(region: slice | Sequence[slice] | None, shape: Shape) -> list[range]:
    parts = [region] if isinstance(region, slice) else list(region or ())
    if len(parts) > len(shape) or any(
        not isinstance(part, slice) or part.step not in (None, 1) for part in parts
    ):
        raise ValueError(f"a region is a slice with no step for each axis, not {region!r}")
    parts += [slice(None)] * (len(shape) - len(parts))
    return [range(length)[part] for part, length in zip(parts, shape, strict=True)]


def store(
    source: Any,
    target: Array,
    /,
    *,
    region: slice | Sequence[slice] | None = None,
    compute: bool = True,
    **options: Any,
) -> Any:
    """Writes a Dask array, with its blocks cut anew so that one task writes each shard or chunk.

    Args:
        source: The values, in the shape of `target` or of its `region`.
        target: What is written.
        region: A slice for each of the first axes.
        compute: If false, nothing is written until the result is computed.
        options: For `dask.compute`, such as `scheduler`.
    """
    if not isinstance(source, dask.array.Array):
        raise TypeError(f"the source must be a Dask array, not {type(source).__name__}")
    if require_array(target, "the target").read_only:
        raise ReadOnlyError(f"{target.store_path} is open for reading only")
    spans = _spans(region, target.shape)
    if source.shape != (shape := tuple(map(len, spans))):
        raise ValueError(f"the source has shape {source.shape}, and its place {shape}")
    starts = [span.start for span in spans]
    sizes = tuple(map(_aligned, source.chunks, _stored_sizes(target), starts))
    return dask.array.store(
        source.rechunk(sizes, method="tasks"),
        _Target(target),
        lock=False,
        regions=tuple(slice(span.start, span.stop) for span in spans),
        compute=compute,
        **options,
    )
