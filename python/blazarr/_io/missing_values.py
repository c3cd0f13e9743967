"""Finds the values that are masked or missing, and puts the fill value or NaN there."""

import sys
from typing import Any

import numpy as np

from blazarr._create.data_type import NDArray


def _is_missing(value: object) -> bool:
    """Whether pandas would take the value for a missing string."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    if value is None or value is np.ma.masked:
        return True
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def _missing_strings(values: NDArray) -> NDArray:
    missing = np.fromiter(map(_is_missing, values.flat), bool, values.size)
    return missing.reshape(values.shape)


def _merge(out: NDArray, values: NDArray, mask: NDArray, fill: NDArray) -> None:
    """Copies `values` to `out`, with `fill` where masked. Masked values are never cast."""
    if values.dtype.names is None:
        out[...] = fill
        out[~mask] = values[~mask]
        return
    if len(out.dtype.names or [None]) != len(values.dtype.names):
        raise TypeError(f"cannot cast {values.dtype} to {out.dtype}")
    # As in NumPy, fields are paired by their position.
    names: Any = out.dtype.names or [...]
    for name, given in zip(names, values.dtype.names, strict=True):
        _merge(out[name], values[given], mask[given], fill[name])


def _filled_array(values: NDArray, fill: NDArray, of_text: bool) -> NDArray:
    data, mask = np.ma.getdata(values), np.ma.getmask(values)
    if of_text and (data.dtype.kind == "O" or hasattr(data.dtype, "na_object")):
        data = data.astype(object, copy=False)
        mask = mask | _missing_strings(data)
    if mask is np.ma.nomask or (data.dtype.names is None and not mask.any()):
        return np.asarray(data)
    out = np.empty(data.shape, fill.dtype)
    _merge(out, data, np.asarray(mask), fill)
    return out


def filled(values: Any, fill: NDArray, of_text: bool) -> Any:
    """`values`, with `fill` in place of missing ones. `fill` has no axes, and the stored type."""
    if values is np.ma.masked or (of_text and _is_missing(values)):
        return fill[()] if fill.dtype.kind != "O" or of_text else fill
    if isinstance(values, tuple) and len(fill.dtype.names or ()) == len(values) > 0:
        fields = (fill[name] for name in fill.dtype.names or ())
        return tuple(
            filled(v, f.flat[:1].reshape(()), False) for v, f in zip(values, fields, strict=True)
        )
    if isinstance(values, list | tuple):
        return [filled(item, fill, of_text) for item in values]
    if isinstance(values, np.generic) or not hasattr(values, "__array__"):
        return values
    if hasattr(values, "isna"):
        if fill.dtype.kind in "biu" and _has_nullable_columns(values):
            return _filled_array(in_memory(values), fill, False)
        # pandas casts its numbers and times best by itself, and has NaN and NaT for them.
        return _filled_array(np.asarray(values, object), fill, True) if of_text else values
    return _filled_array(with_mask(values), fill, of_text)


def with_mask(values: Any) -> NDArray:
    """As `numpy.asanyarray`, except that a Dask array keeps its mask."""
    is_dask = hasattr(values, "_meta") and hasattr(values, "compute")
    array: NDArray = np.asanyarray(values.compute() if is_dask else values)
    return array


def in_memory(data: Any) -> NDArray:
    """As `numpy.asarray`, but what is missing stays masked."""
    if hasattr(data, "isna") and hasattr(getattr(data, "dtype", None), "numpy_dtype"):
        dtype = data.dtype.numpy_dtype  # pandas would turn its integers into floats
        if dtype.kind in "biuf":
            return np.ma.array(data.to_numpy(dtype, na_value=0), mask=np.asarray(data.isna()))
    if getattr(getattr(data, "dtype", None), "tz", None):
        raise TypeError("Zarr's times have no zone: call tz_convert(None) to store them as UTC")
    if hasattr(data, "isna") and _has_nullable_columns(data):
        data = np.ma.stack([in_memory(column) for _, column in data.items()], axis=1)
    elif isinstance(data, list | tuple) and _holds_masks(data):
        data = np.ma.stack(list(map(in_memory, data)))
    elif hasattr(data, "set_auto_scale"):  # a netCDF variable unpacks only when it is indexed
        data = data[...]
    return with_mask(data)


def _has_nullable_columns(table: Any) -> bool:
    return hasattr(table, "columns") and any(hasattr(t, "numpy_dtype") for t in table.dtypes)


def _holds_masks(items: list[Any] | tuple[Any, ...]) -> bool:
    kinds = set(map(type, items))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        return True
    return bool(kinds & {list, tuple}) and any(
        isinstance(item, list | tuple) and _holds_masks(item) for item in items
    )


def nan_where_masked(given: Any) -> NDArray:
    values = given if type(given) is np.ndarray else in_memory(given)
    if np.ma.is_masked(values):
        return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)
    return np.asarray(values)
