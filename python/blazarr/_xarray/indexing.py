"""Carries xarray's lazy selections to the engine."""

import asyncio
import errno
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from blazarr import _core, _json, errors
from blazarr._create.data_type import NDArray
from blazarr._index_arrays import as_slice, without_repeats
from blazarr._node.array import Array
from blazarr._node.views import CF_ATTRIBUTES
from blazarr._storage.location import open_native

_KEPT_HEAP_BYTES = 31 << 20  # glibc learns from no block of 32 MiB or more
_DECODING_ATTRIBUTES = (*CF_ATTRIBUTES, "units", "calendar")


def _as_arrays(key: Sequence[Any], shape: Sequence[int]) -> list[NDArray]:
    """A vectorized key as arrays of one rank. Its slices' axes come last, as xarray defines."""
    slices = [axis for axis, part in enumerate(key) if isinstance(part, slice)]
    rank = max((part.ndim for part in key if not isinstance(part, slice)), default=0)
    arrays = []
    for axis, (part, length) in enumerate(zip(key, shape, strict=True)):
        if isinstance(part, slice):
            lengths = [1] * (rank + len(slices))
            lengths[rank + slices.index(axis)] = -1
            arrays.append(np.arange(*part.indices(length)).reshape(lengths))
        else:
            arrays.append(np.asarray(part)[(..., *[None] * len(slices))])
    return arrays


def _read_points(array: Array, arrays: list[NDArray]) -> NDArray:
    """`array[arrays]`. Evenly spaced indices become slices, which are faster to read."""
    shape = np.broadcast_shapes(*(part.shape for part in arrays))
    if not shape or 0 in shape:
        return np.asarray(array[(*arrays, ...)])
    arrays = list(map(without_repeats, arrays))
    varying = [[axis for axis, n in enumerate(part.shape) if n > 1] for part in arrays]
    key: list[Any] = list(arrays)
    sliced: list[int] = []  # axes of the result
    for i, axes in enumerate(varying):
        is_alone = len(axes) == 1 and sum(axes[0] in others for others in varying) == 1
        found = as_slice(arrays[i].ravel()) if is_alone else None
        if found and max(arrays[i].flat[0], arrays[i].flat[-1]) < array.shape[i]:
            key[i] = found
            sliced += axes
    gathered = [i for i, part in enumerate(key) if not isinstance(part, slice)]
    for i in gathered:
        key[i] = key[i].squeeze(tuple(sliced))
    values = np.asarray(array[tuple(key)])

    # NumPy leaves the gathered axes in place if their indices are adjacent, else puts them first.
    rest = [axis for axis in range(len(shape)) if axis not in sliced]
    at = gathered[0] if gathered and gathered[-1] - gathered[0] < len(gathered) else 0
    if not gathered:
        values = values[(None,) * len(rest)]
    values = values.transpose(np.argsort(sliced[:at] + rest + sliced[at:]))
    return values if values.shape == shape else np.broadcast_to(values, shape).copy()


def _decoding(stored: _core.Array) -> str:
    """The parts of the metadata that decide how xarray decodes the stored values."""
    every = _json.loads(stored.attributes())
    attributes = {name: every.get(name) for name in _DECODING_ATTRIBUTES}
    if " since " not in str(attributes["units"]):
        del attributes["units"]
    return repr((stored.dtype.str, stored.fill_value, attributes))


class StoredValues(BackendArray):  # type: ignore[misc]
    """An array as xarray's back ends present one."""

    __slots__ = ("_array", "_decoding", "_revision", "dtype", "shape")

    def __init__(self, stored: Array, view: Array | None = None) -> None:
        self._array = view or stored
        self._decoding = _decoding(stored._native)
        self._revision: int | None = stored._native.revision
        self.shape = stored.shape
        self.dtype = self._array.dtype

    def __getstate__(self) -> tuple[Any, ...]:
        return self._array, self._decoding, self.dtype, self.shape

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._array, self._decoding, self.dtype, self.shape = state
        self._revision = None

    def __getitem__(self, key: Any) -> Any:
        if self._revision is None:  # an unpickled handle has the metadata that is stored now
            self._check(self._array._native.revision)
        parts = key.tuple
        if self._array.shape != self.shape:
            parts = tuple(map(_within, parts, self.shape))
        if isinstance(key, indexing.VectorizedIndexer):
            values = _read_points(self._array, _as_arrays(parts, self.shape))
        else:
            values = self._array.oindex[(*parts, ...)]
        if (revision := self._array._native.revision) != self._revision:
            self._check(revision)
        return values

    def _check(self, revision: int) -> None:
        """Raises if the attributes that xarray decodes by have changed since it read them."""
        place, zarr_format = self._array.store_path, self._array._native.zarr_format
        if _decoding(open_native("array", _core.open_array, place, zarr_format)) != self._decoding:
            raise errors._store_error(
                errno.ESTALE,
                f"{place}: its type, scale, mask or time units have changed. Open the "
                "dataset again, with consolidated=False if that metadata is out of date",
            )
        self._revision = revision

    async def async_getitem(self, key: Any) -> Any:
        return await asyncio.to_thread(self.__getitem__, key)


def _within(part: Any, length: int) -> Any:
    """An index that means the same if the axis has grown from `length`."""
    if not isinstance(part, slice):
        return _take(range(length), np.asarray(part))
    span = range(length)[part]
    return slice(span.start, span.stop if span.stop >= 0 else None, span.step) if span else slice(0)


@functools.cache
def _keep_heap_for_indices() -> None:
    """Frees one large block, after which glibc keeps freed memory of twice that size for reuse.

    Loading a variable has that effect, and a lazy one never does. The index arrays of each point
    selection would then be paged in anew, which doubles the time of a run of Parcels.
    """
    np.empty(_KEPT_HEAP_BYTES, "u1")


class LazyValues(indexing.LazilyIndexedArray):  # type: ignore[misc]
    """xarray's lazy array, except that a point selection's index arrays are not broadcast."""

    __slots__ = ()

    def _vindex_get(self, indexer: Any) -> Any:
        arrays = _as_arrays(indexer.tuple, self.shape)
        if not arrays:
            return super()._vindex_get(indexer)
        _keep_heap_for_indices()
        wanted, key = iter(arrays), []
        for part, length in zip(self.key.tuple, self.array.shape, strict=True):
            if isinstance(part, slice) and range(length)[part] == range(length):
                key.append(next(wanted).copy())  # the read checks its bounds
            elif isinstance(part, slice):
                key.append(_take(range(length)[part], next(wanted)))
            elif np.ndim(part):
                key.append(np.asarray(part[next(wanted)]))
            else:
                key.append(np.full((1,) * arrays[0].ndim, part))
        vectorized = indexing.VectorizedIndexer(tuple(key))
        return indexing.LazilyVectorizedIndexedArray(self.array, vectorized)


def _take(span: range, indices: NDArray) -> NDArray:
    """`numpy.array(span)[indices]`, at a cost that does not depend on the span's length."""
    lowest, highest = indices.min(initial=0), indices.max(initial=-1)
    if lowest < -len(span) or highest >= len(span):
        worst = highest if highest >= len(span) else lowest
        raise IndexError(f"index {worst} is out of bounds for an axis with size {len(span)}")
    if lowest < 0:
        indices = indices % len(span)
    return np.asarray(span.start + span.step * indices)
