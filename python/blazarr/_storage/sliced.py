"""A store that shows anything with `shape`, `dtype` and slicing as one array."""

import threading
import zlib
from typing import Any

import numpy as np

from blazarr import _core, _json
from blazarr._io.missing_values import nan_where_masked, with_mask
from blazarr._node.views import CF_ATTRIBUTES
from blazarr._storage.base import Store

# The last edges of a chunk, where the source has no chunks: a few MB, in long rows.
_PLANE_EDGES = (1024, 2048)
_VOLUME_EDGES = (16, 256, 512)

_DIMENSIONS = "_ARRAY_DIMENSIONS"
_KEPT_ATTRIBUTES = (_DIMENSIONS, *CF_ATTRIBUTES)


def _chunks_of(source: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    """h5py and zarr-python have `chunks`, and Dask has `chunksize`."""
    own = getattr(source, "chunksize", None) or getattr(source, "chunks", None)
    if not (isinstance(own, tuple) and all(isinstance(edge, int) for edge in own)):
        last = _VOLUME_EDGES if len(shape) > 2 and shape[-3] >= _VOLUME_EDGES[0] else _PLANE_EDGES
        own = ((1,) * len(shape) + last)[len(last) :]
    return tuple(max(min(edge, length), 1) for edge, length in zip(own, shape, strict=True))


def _names_of(source: Any) -> list[str] | None:
    """Those of zarr-python, of xarray or of h5py, if every dimension has one."""
    given = getattr(getattr(source, "metadata", None), "dimension_names", None)
    names = [getattr(name, "label", name) for name in given or getattr(source, "dims", ())]
    return list(map(str, names)) if all(names) else None


def _attributes_of(source: Any) -> dict[str, Any]:
    """The dimensions, and the CF attributes that slicing has not applied, as with h5py."""
    given = getattr(source, "attrs", {})
    attributes = {name: _plain(given[name]) for name in _KEPT_ATTRIBUTES if name in given}
    if names := _names_of(source):
        attributes[_DIMENSIONS] = names
    return attributes


def _plain(attribute: Any) -> Any:
    values = np.asarray(attribute)
    values = values.astype(str) if values.dtype.kind == "S" else values
    return values.item() if values.size == 1 else values.tolist()


def _real_dtype(source: Any, samples: list[Any]) -> np.dtype[Any]:
    """Packed netCDF states integers and gives floats. What may have gaps needs room for NaN."""
    dtype = np.dtype(samples[0].dtype if samples else source.dtype)
    if isinstance(source, np.ndarray):
        may_have_gaps = np.ma.is_masked(source)
    else:
        states_marker = hasattr(source, "_FillValue") or hasattr(source, "missing_value")
        may_have_gaps = (
            np.ma.isMaskedArray(getattr(source, "_meta", None))
            or any(map(np.ma.is_masked, samples))
            or (states_marker and any(map(np.ma.isMaskedArray, samples)))
        )
    return np.result_type(dtype, np.float32) if may_have_gaps else dtype


class _Slices:
    """Makes the values of a format 2 array that is not compressed. Masked ones become NaN."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._shape = tuple(int(length) for length in source.shape)
        self._chunks = _chunks_of(source, self._shape)
        # Few file objects may be read by two threads at once.
        self._lock = threading.Lock()
        # These tell a resumed run whether the source is the same. They are kept, so that the
        # source is still read once.
        last = [
            -(-length // edge) - 1 for length, edge in zip(self._shape, self._chunks, strict=True)
        ]
        places = {tuple(index * half // 2 for index in last) for half in range(3)}
        self._samples = {place: self._slice(place) for place in sorted(places) if all(self._shape)}
        self._dtype = _real_dtype(source, list(self._samples.values()))

    def _slice(self, place: tuple[int, ...]) -> np.ndarray[Any, Any]:
        box = tuple(
            slice(index * edge, min((index + 1) * edge, length))
            for index, edge, length in zip(place, self._chunks, self._shape, strict=True)
        )
        with self._lock:
            values = with_mask(self._source[box])
        asked = tuple(part.stop - part.start for part in box)
        if values.shape != asked:
            raise ValueError(f"a slice of the source has the shape {values.shape}, not {asked}")
        return values

    def _chunk(self, place: tuple[int, ...]) -> np.ndarray[Any, Any]:
        values = self._samples[place] if place in self._samples else self._slice(place)
        if self._dtype.kind not in "fc" and np.ma.is_masked(values):
            raise ValueError(f"the source has gaps, which {self._dtype} cannot hold: give floats")
        values = np.asarray(nan_where_masked(values), self._dtype)
        if values.shape != self._chunks:
            whole = np.zeros(self._chunks, self._dtype)
            whole[tuple(map(slice, values.shape))] = values
            values = whole
        return np.ascontiguousarray(values).reshape(-1).view(np.uint8)

    def _fill_value(self) -> Any:
        """That of zarr-python's arrays in format 2, where xarray keeps its marker of gaps."""
        metadata = getattr(self._source, "metadata", None)
        is_v2 = getattr(metadata, "zarr_format", None) == 2
        return self._source.metadata.to_dict()["fill_value"] if is_v2 else None

    def _document(self) -> dict[str, Any]:
        return {
            "zarr_format": 2,
            "shape": self._shape,
            "chunks": self._chunks,
            "dtype": self._dtype.str,
            "fill_value": self._fill_value(),
            "order": "C",
            "compressor": None,
            "filters": None,
            "samples": [zlib.crc32(self._chunk(place).data) for place in self._samples],
        }

    def __call__(self, key: str) -> object:
        if key == ".zarray":
            return _json.dumps(self._document()).encode()
        if key == ".zattrs":
            return _json.dumps(_attributes_of(self._source)).encode()
        if not key.replace(".", "").isdigit():
            return None
        return self._chunk(tuple(map(int, key.split("."))))


class SlicedStore(Store):
    def __init__(self, source: Any) -> None:
        if np.dtype(source.dtype).kind not in "biufc":
            raise ValueError(f"an image holds numbers, and {source.dtype} has no mean")
        self._source = source
        name = f"<{type(source).__name__}>"
        super().__init__(_core.computed_store(name, _Slices(source)), name, read_only=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return SlicedStore, (self._source,)
