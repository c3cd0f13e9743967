"""Lets the engine unpack and mask, where a view gives exactly what xarray would.

xarray still decodes each variable, lazily, so that the attributes, encoding and warnings are its
own. Only the lazy values are then replaced.
"""

import functools
from typing import Any

import numpy as np
import xarray
from xarray.coding.variables import lazy_elemwise_func

from blazarr._create.data_type import DType, NDArray
from blazarr._node.array import Array
from blazarr._node.views import CF_ATTRIBUTES, decoded_call
from blazarr._xarray.indexing import LazyValues, StoredValues
from blazarr.errors import MetadataError, UnsupportedError

_PACKING = frozenset(CF_ATTRIBUTES)


@functools.cache
def _rounds_markers() -> bool:
    """Whether this xarray rounds a marker such as 1e20 to the stored type, as views do."""
    probe = xarray.Dataset({"x": ((), np.float32(1e20), {"missing_value": 1e20})})
    return bool(xarray.decode_cf(probe)["x"].isnull())


def _has_inexact_marker(encoding: dict[str, Any], dtype: DType) -> bool:
    markers = [np.ravel(encoding.get(name, ())) for name in ("_FillValue", "missing_value")]
    with np.errstate(over="ignore"):
        return dtype.kind == "f" and not all(
            np.array_equal(m.astype(dtype), m, equal_nan=True)
            for m in markers
            if m.dtype.kind == "f"
        )


def _exact_view(
    variable: Any, array: Array, masked: Any, fill_value_masks: bool | None
) -> Array | None:
    # xarray leaves these attributes on a variable that it was told not to decode.
    if variable.dtype.kind not in "fiu" or _PACKING & variable.attrs.keys():
        return None
    if _has_inexact_marker(variable.encoding, array.dtype) and not _rounds_markers():
        return None
    try:
        view = array._view(decoded_call(masked, fill_value_masks))
    except (MetadataError, UnsupportedError):
        return None
    return view if view.dtype == variable.dtype else None


def _without_nan(values: NDArray, masked: Any) -> NDArray:
    return np.where(np.isnan(values), np.asarray(masked).astype(values.dtype), values)


def decode_in_engine(
    variable: Any, array: Array, masked: Any, fill_value_masks: bool | None
) -> None:
    """Changes `variable`, which xarray has decoded from `array`. `masked` is as for `fillna`."""
    if variable.dtype.kind not in "fcm":
        masked = None
    is_as_stored = isinstance(variable._data, LazyValues) or not _PACKING & variable.encoding.keys()
    if isinstance(variable, xarray.IndexVariable) or (is_as_stored and masked is None):
        return
    if view := _exact_view(variable, array, masked, fill_value_masks):
        variable.data = LazyValues(StoredValues(array, view))
    elif masked is not None:
        fill = functools.partial(_without_nan, masked=masked)
        variable.data = lazy_elemwise_func(variable._data, fill, variable.dtype)
    if masked is not None:  # as `fillna` does, since the packed type may not hold that value
        for name in (*_PACKING, "dtype", "fill_value", "filters", "serializer"):
            variable.encoding.pop(name, None)
