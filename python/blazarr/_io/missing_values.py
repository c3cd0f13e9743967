"""Puts the fill value where values are masked, or where a string is missing."""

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
        # pandas casts its numbers and times best by itself, and has NaN and NaT for them.
        return _filled_array(np.asarray(values, object), fill, True) if of_text else values
    return _filled_array(with_mask(values), fill, of_text)


def with_mask(values: Any) -> NDArray:
    """As `numpy.asanyarray`, except that a Dask array keeps its mask."""
    is_dask = hasattr(values, "_meta") and hasattr(values, "compute")
    array: NDArray = np.asanyarray(values.compute() if is_dask else values)
    return array


def nan_where_masked(values: Any) -> Any:
    if not np.ma.is_masked(values):
        return values
    return values.astype(np.result_type(values.dtype, np.float32)).filled(np.nan)
