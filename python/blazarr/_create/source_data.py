"""The `data` of a new array: its real type, its missing values, and copying it in batches."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from blazarr._create.chunk_arguments import batches, parse_shape
from blazarr._create.data_type import DType, NDArray, dtype_of
from blazarr._io.missing_values import in_memory
from blazarr._node.array import Array
from blazarr._node.metadata import stored_metadata

_MOST_FILL_VALUES_TRIED = 257


class DTypeChangedError(Exception):
    """A lazy source gave values that its `dtype` could not hold, and has changed its `dtype`."""


def _is_lazy(data: Any) -> bool:
    """Whether to read `data` in parts. pandas takes slices for labels, and is in memory anyway."""
    return (
        isinstance(getattr(data, "dtype", None), np.dtype)
        and bool(getattr(data, "shape", ()) or stored_metadata(data))
        and not isinstance(data, np.ndarray)
        and not hasattr(data, "isna")
        and not hasattr(data, "_Encoding")  # netCDF joins its characters, and so loses an axis
    )


class Source:
    """The values for a new array: in memory, or in a stored or lazy array that is read in parts."""

    def __init__(self, data: Any) -> None:
        self.data = data if _is_lazy(data) else in_memory(data)
        self._is_cast = self._has_changed_type = False
        self._sample = self._take_sample()
        self.shape = parse_shape(self.data.shape)
        self.dtype = dtype_of(self._sample)

    def cast_to(self, dtype: DType) -> None:
        self.dtype, self._is_cast = dtype, True

    def _take_sample(self) -> Any:
        """Something whose `dtype` is the real one. Packed netCDF states integers, gives floats."""
        data = self.data
        if isinstance(data, np.ndarray) or stored_metadata(data) or 0 in data.shape:
            return data
        if hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None:
            return getattr(data, "_meta", data)  # one element may cost as much as all
        return self._read((slice(0, 1),) * len(data.shape))

    def _read(self, box: tuple[slice, ...]) -> NDArray:
        values = in_memory(self.data[box])
        if (self.data.dtype.metadata or {}).get("vlen") is str:  # h5py gives its text as bytes
            return np.asanyarray(np.frompyfunc(_decoded, 1, 1)(values))
        return values

    def fill_for_mask(self) -> Any:
        """A fill value that stands out, or None if nothing is masked. Zero would pass for data."""
        sample, kind = self._sample, self.dtype.kind
        if kind not in "fciu" or not np.ma.isMaskedArray(sample):
            return None
        if sample is self.data and not np.ma.is_masked(sample):
            return None
        if kind in "fc":
            return np.nan
        own = getattr(self.data, "_FillValue", sample.fill_value)
        limits = np.iinfo(self.dtype)
        preferred = [int(own)] if limits.min <= own <= limits.max else []
        taken = sample.compressed() if sample is self.data else np.empty(0)
        candidates = itertools.chain(preferred, range(limits.max, limits.min - 1, -1))
        for candidate in itertools.islice(candidates, _MOST_FILL_VALUES_TRIED):
            if candidate not in taken:
                return candidate
        raise ValueError(f"no value of {self.dtype} is free for the gaps: give a fill_value")

    def _boxes(self, target: Array) -> Iterator[tuple[slice, ...]]:
        metadata = target.metadata
        unit = metadata.shards or metadata.chunks
        if unit is None:
            unit = tuple(max(sizes, default=1) for sizes in target.write_chunk_sizes)
        return batches(target.shape, unit, target.dtype.itemsize)

    def copy_to(self, target: Array) -> None:
        if isinstance(self.data, np.ndarray):
            target[...] = self.data
            return
        for number, box in enumerate(self._boxes(target)):
            values = self._read(box)
            if not self._is_cast:
                self._check_type(dtype_of(values, self.dtype), is_first=number == 0)
            target[box] = values

    def _check_type(self, found: DType, is_first: bool) -> None:
        own = self.dtype
        if np.can_cast(found, own) and (own.kind != "O" or found.kind == "O"):
            return
        # An object array was taken for bytes if its first values were all missing.
        if not self._has_changed_type and (is_first or (found.kind, own.kind) == ("T", "O")):
            wider = found
        else:
            wider = np.result_type(found, own)
            if wider.kind == "O":
                raise TypeError(f"the source gives values of both {own} and {found}")
        self.dtype, self._has_changed_type = wider, True
        raise DTypeChangedError


def _decoded(item: bytes | str) -> str:
    return item.decode() if isinstance(item, bytes) else item
