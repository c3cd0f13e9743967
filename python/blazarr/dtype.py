"""zarr-python's names for data types, to pass as `dtype`. Each stands for a NumPy type."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from blazarr._create import data_type

__all__ = [
    "Bool",
    "Complex64",
    "Complex128",
    "DateTime64",
    "FixedLengthUTF32",
    "Float16",
    "Float32",
    "Float64",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "NullTerminatedBytes",
    "RawBytes",
    "Struct",
    "Structured",
    "TimeDelta64",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "VariableLengthBytes",
    "VariableLengthUTF8",
    "ZDType",
]
__dir__ = __all__.copy  # so that imports are not offered

_Endianness: TypeAlias = Literal["little", "big"]


class ZDType:
    """A data type. Two are equal if their NumPy types are."""

    _code: ClassVar[str]

    def __init__(self, *, endianness: _Endianness = "little") -> None:
        self._native = _ordered(self._code, endianness)

    def to_native_dtype(self) -> data_type.DType:
        return self._native

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ZDType) and self._native == other._native

    def __hash__(self) -> int:
        return hash(self._native)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._native})"


def _ordered(code: str, endianness: _Endianness) -> data_type.DType:
    if endianness not in ("little", "big"):
        raise ValueError(f"endianness must be 'little' or 'big', not {endianness!r}")
    dtype = np.dtype(code)
    return dtype.newbyteorder(">") if endianness == "big" else dtype


class _Time(ZDType):
    def __init__(
        self, *, unit: str = "generic", scale_factor: int = 1, endianness: _Endianness = "little"
    ) -> None:
        self._native = _ordered(f"{self._code}[{scale_factor}{unit}]", endianness)


class _Sized(ZDType):
    def __init__(self, *, length: int, endianness: _Endianness = "little") -> None:
        self._native = _ordered(f"{self._code}{length}", endianness)


class Struct(ZDType):
    def __init__(self, *, fields: Iterable[tuple[str, Any]]) -> None:
        self._native = np.dtype([(name, data_type.parse_dtype(dtype)) for name, dtype in fields])


Structured = Struct


class Bool(ZDType):
    _code = "bool"


class Int8(ZDType):
    _code = "int8"


class Int16(ZDType):
    _code = "int16"


class Int32(ZDType):
    _code = "int32"


class Int64(ZDType):
    _code = "int64"


class UInt8(ZDType):
    _code = "uint8"


class UInt16(ZDType):
    _code = "uint16"


class UInt32(ZDType):
    _code = "uint32"


class UInt64(ZDType):
    _code = "uint64"


class Float16(ZDType):
    _code = "float16"


class Float32(ZDType):
    _code = "float32"


class Float64(ZDType):
    _code = "float64"


class Complex64(ZDType):
    _code = "complex64"


class Complex128(ZDType):
    _code = "complex128"


class DateTime64(_Time):
    _code = "M8"


class TimeDelta64(_Time):
    _code = "m8"


class FixedLengthUTF32(_Sized):
    _code = "U"


class NullTerminatedBytes(_Sized):
    _code = "S"


class RawBytes(_Sized):
    _code = "V"


class VariableLengthBytes(ZDType):
    _code = "O"


class VariableLengthUTF8(ZDType):
    _code = "T"
