"""Padded items inside compiled JAX programs.

A callback may run outside the `with jax.enable_x64()` that it was traced in: later, or on another
thread. JAX then narrows its arguments and results, so wider values cross as 32-bit words.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from blazarr._create.data_type import DType, NDArray
from blazarr._padded.reader import PaddedReader

__all__ = ["read", "read_filler"]
__dir__ = __all__.copy  # so that imports are not offered


def _word_axes(dtype: DType) -> tuple[int, ...]:
    """The axes that an element takes as 32-bit words. None are needed for a narrower type."""
    if dtype.kind == "c":
        return (2, 2) if dtype.itemsize == 16 else ()
    return (2,) if dtype.itemsize == 8 else ()


def _to_words(values: NDArray) -> NDArray:
    axes = _word_axes(values.dtype)
    return values.reshape(-1).view(np.uint32).reshape(values.shape + axes) if axes else values


def _from_words(words: Any, dtype: DType) -> Any:
    if not _word_axes(dtype):
        return words
    if dtype.kind != "c":
        return jax.lax.bitcast_convert_type(words, dtype)
    parts = jax.lax.bitcast_convert_type(words, np.float64)
    return jax.lax.complex(parts[..., 0], parts[..., 1])


def _result_shapes(reader: PaddedReader) -> tuple[list[Any], list[Any], Any]:
    if reader._target is not None:
        raise ValueError("JAX moves the data itself: make the reader without a `device`")
    data, padding = [], []
    for name, shape, dtype in reader._fields:
        what = f"field {name!r}" if name else "the data"
        if dtype.kind in "SUMm" or dtype.type is np.void:
            raise TypeError(f"{what} is {dtype}, which JAX does not have")
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise ValueError(
                f"{what} is {dtype}, which needs JAX's x64 mode: "
                "call jax.config.update('jax_enable_x64', True)"
            )
        axes = _word_axes(dtype)
        data.append(jax.ShapeDtypeStruct(shape + axes, np.uint32 if axes else dtype))
        padding.append(jax.ShapeDtypeStruct((len(shape),), np.int32))
    return data, padding, jax.ShapeDtypeStruct((), np.bool_)


def _call_back(
    callback: Callable[..., Any], reader: PaddedReader, read: Callable[..., Any], *arguments: Any
) -> tuple[Any, Any, Any]:
    def on_host(*given: Any) -> tuple[Any, Any, Any]:
        data, padding, valid = read(*given)
        return list(map(_to_words, data)), padding, valid

    data, padding, valid = callback(on_host, _result_shapes(reader), *arguments)
    dtypes = [dtype for _, _, dtype in reader._fields]
    return reader._nest((list(map(_from_words, data, dtypes)), padding, valid))


def _narrowed(index: Any) -> Any:
    """The index in at most 32 bits. An index that is out of range stays out of range."""
    index = jax.numpy.asarray(index)
    if index.dtype.itemsize < 8:
        return index
    return index.clip(max(np.iinfo(index.dtype).min, -(2**31)), 2**31 - 1).astype(np.int32)


def read(reader: PaddedReader, index: Any) -> tuple[Any, Any, Any]:
    """`reader.read(index)` for an index that may be traced, as one callback to the host."""
    if isinstance(index, np.ndarray) and index.shape == ():
        index = index[()]
    if isinstance(index, int | np.integer):
        index = reader._checked(index)  # before JAX can narrow it
    elif np.shape(index) != () or not np.issubdtype(jax.numpy.result_type(index), np.integer):
        raise TypeError(f"the index must be one integer, not {index!r}")
    return _call_back(io_callback, reader, reader._read_flat, _narrowed(index))


def read_filler(reader: PaddedReader) -> tuple[Any, Any, Any]:
    """`reader.read_filler()`, of the same types as `read` gives. It does no I/O."""
    return _call_back(jax.pure_callback, reader, reader._filler_flat)
