"""Data types and fill values, from what users pass."""

import base64
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from blazarr import _core, _json

DType: TypeAlias = np.dtype[Any]
NDArray: TypeAlias = npt.NDArray[Any]

_STRING = np.dtypes.StringDType()
_BYTES = np.dtype(object)
_VARIABLE_SIZE: dict[object, DType] = {
    str: _STRING,
    "str": _STRING,
    "string": _STRING,
    bytes: _BYTES,
    "bytes": _BYTES,
    "variable_length_bytes": _BYTES,
}


def _from_json(document: Mapping[str, Any]) -> DType:
    if document.get("object_codec_id"):  # as zarr-python describes a type of format 2
        return parse_dtype(str if document["object_codec_id"] == "vlen-utf8" else bytes)
    if not document.get("configuration"):
        return parse_dtype(document["name"])
    return _core.parse_dtype(_json.dumps(document))


def parse_dtype(dtype: Any) -> DType:
    """Takes what NumPy takes, a Zarr v3 name or its JSON, or a data type of zarr-python."""
    if isinstance(dtype, Mapping) and isinstance(dtype.get("name"), str):
        return _from_json(dtype)
    if hasattr(dtype, "to_native_dtype"):
        dtype = dtype.to_native_dtype()
    if isinstance(dtype, str | type) and dtype in _VARIABLE_SIZE:
        return _VARIABLE_SIZE[dtype]
    try:
        parsed: DType = np.dtype(dtype)
    except TypeError:
        if not isinstance(dtype, str):
            raise
        return _core.parse_dtype(_json.dumps(dtype))
    return parsed


def _is_missing(kind: type) -> bool:
    """Whether pandas uses objects of this class to mark a missing string."""
    return kind is type(None) or issubclass(kind, float) or kind.__name__ == "NAType"


def dtype_of(data: Any, if_all_missing: DType = _BYTES) -> DType:
    """The type that stores `data`. Objects are text if they are strings, and else bytes."""
    dtype = parse_dtype(data.dtype)
    if dtype.kind != "O" or not isinstance(data, np.ndarray):
        return dtype
    kinds = {kind for kind in set(map(type, np.ma.compressed(data))) if not _is_missing(kind)}
    others = sorted(kind.__name__ for kind in kinds if not issubclass(kind, str))
    if not kinds:
        return if_all_missing
    if len(others) == len(kinds):
        return dtype
    if others:
        raise TypeError(f"the values are a mix of strings and {', '.join(others)}")
    return _STRING


def _float_to_json(value: float) -> float | str:
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


def _to_element(value: Any, dtype: DType) -> NDArray:
    if isinstance(value, int) and value == 0:
        return np.zeros((), dtype)
    element = np.array(value, dtype)
    if element.ndim:
        raise ValueError(f"fill_value must be one element, not {value!r}")
    if dtype.kind in "iu" and not isinstance(value, str) and element != value:
        raise ValueError(f"fill_value {value!r} is not a value of {dtype}")
    return element


def _element_to_json(element: NDArray) -> Any:
    kind = element.dtype.kind
    if kind in "Mm":
        return element.astype(np.int64).item()
    names = element.dtype.names
    if names and not any(element[name].ndim for name in names):
        return {name: _element_to_json(element[name]) for name in names}
    if issubclass(element.dtype.type, np.void):
        return base64.b64encode(element.tobytes()).decode()
    value = element.item()
    if isinstance(value, complex):
        return [_float_to_json(value.real), _float_to_json(value.imag)]
    if isinstance(value, float):
        return _float_to_json(value)
    if kind in "SO":
        return base64.b64encode(value.encode() if isinstance(value, str) else value or b"").decode()
    return value


def fill_value_to_json(value: Any, dtype: DType) -> Any:
    """The value as metadata spells it."""
    if dtype.kind == "f" and isinstance(value, str) and value.startswith("0x"):
        return value
    try:
        return _element_to_json(_to_element(value, dtype))
    except OverflowError as error:
        raise ValueError(f"fill_value {value!r} is not a value of {dtype}") from error


def fill_value_of(native: _core.Array) -> Any:
    """An array's fill value as a scalar, or None for the null of format 2."""
    raw, dtype = native.fill_value, native.dtype
    if raw is None:
        return None
    if dtype.kind == "O":
        return native.fill_element()[()]
    if dtype.kind == "T":
        return raw.decode()
    return np.frombuffer(raw, dtype).copy()[0]
