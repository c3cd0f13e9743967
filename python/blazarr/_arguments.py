"""Checks the types of arguments, so that a wrong one gets a message and not a C++ signature."""

import operator
import reprlib
from typing import Any

from blazarr import _core


def _wrong(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def integer(name: str, value: Any, bits: int = 32) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise _wrong(name, "an integer", value) from None
    if abs(number) >= 1 << (bits - 1):
        raise ValueError(f"{name} is out of range: {reprlib.repr(number)}")
    return number


def optional_integer(name: str, value: Any, bits: int = 32) -> int | None:
    return None if value is None else integer(name, value, bits)


def optional_size(size: int | str | None) -> int | None:
    """Takes a number of bytes, or text such as "2GiB"."""
    return None if size is None else _core.parse_size(str(size))


def optional_flag(value: object) -> bool | None:
    return None if value is None else bool(value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong(name, "a string", value)
    return value


def optional_text(name: str, value: object) -> str | None:
    return None if value is None else text(name, value)
