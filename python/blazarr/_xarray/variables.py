"""Arrays as xarray's variables, by the conventions that xarray writes Zarr with."""

import base64
import posixpath
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray

from blazarr._create.data_type import DType
from blazarr._node.array import Array
from blazarr._node.metadata import ArrayMetadata
from blazarr._xarray.indexing import LazyValues, StoredValues
from blazarr.codecs._base import Codec
from blazarr.errors import MetadataError

_DIMENSIONS = "_ARRAY_DIMENSIONS"
_NCZARR_ARRAY = "_nczarr_array"
_FILL_VALUE = "_FillValue"


def without_nczarr(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if not key.lower().startswith("_nc")}


def _nczarr_dimensions(metadata: ArrayMetadata) -> list[str] | None:
    """NCZarr's dimension names. Its versions differ in the place and the key that they use."""
    for key, value in (metadata.to_dict() | metadata.attributes).items():
        if key.lower() == _NCZARR_ARRAY and isinstance(value, dict):
            paths = value.get("dimrefs", value.get("dimension_references"))
            return None if paths is None else list(map(posixpath.basename, paths))
    return None


def _dimensions(array: Array, metadata: ArrayMetadata) -> Sequence[Any]:
    names = metadata.dimension_names or metadata.attributes.get(_DIMENSIONS)
    if names is None:
        names = _nczarr_dimensions(metadata) or ()
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, list | tuple) or len(names) != metadata.ndim:
        place = "dimension_names" if metadata.zarr_format == 3 else f"attribute {_DIMENSIONS}"
        raise KeyError(
            f"xarray needs a name for each axis of {array.store_path}, in its {place}. "
            "`drop_variables` leaves an array out"
        )
    return names


def _number(stored: Any, dtype: DType) -> Any:
    if not isinstance(stored, str):
        return dtype.type(stored)
    if stored in ("NaN", "Infinity", "-Infinity"):
        return float(stored)
    return struct.unpack("<d", base64.b64decode(stored))[0]


def _masked_value(array: Array, stored: Any) -> Any:
    """Decodes the attribute `_FillValue` into a value of the array's type."""
    dtype = array.dtype
    if stored is None:
        return None
    try:
        if dtype.kind == "f":
            return _number(stored, dtype)
        if dtype.kind == "c":
            real, imaginary = (_number(part, np.dtype(float)) for part in stored)
            return complex(real, imaginary)
        if dtype.kind in "iub":
            return bool(stored) if dtype.kind == "b" else int(stored)
        return np.asarray(stored, dtype)[()]
    except (TypeError, ValueError, OverflowError, struct.error) as error:
        message = f"{array.store_path}: {_FILL_VALUE} {stored!r} is not a value of {dtype}"
        raise MetadataError(message) from error


def _for_zarr_python(codec: Codec, zarr_format: int) -> Any:
    """The codec as `to_zarr` takes it, or its JSON if zarr-python is not there or lacks it."""
    document = codec.get_config() if zarr_format == 2 else codec.to_dict()
    try:
        from zarr.registry import get_codec_class, get_numcodec

        if zarr_format == 2:
            return get_numcodec(document)
        # zarr-python 3.1 would take a missing `endian` for the machine's, and not for None.
        no_endian = {"configuration": {"endian": None}} if codec.name == "bytes" else {}
        return get_codec_class(codec.name).from_dict(no_endian | document)
    except (ImportError, KeyError, TypeError, ValueError):
        return document


def _edges(sizes: Sequence[tuple[int, ...]]) -> tuple[int | tuple[int, ...], ...]:
    """For each axis, the one length of its chunks, or else each of them."""

    def compact(lengths: tuple[int, ...]) -> int | tuple[int, ...]:
        if not lengths:
            return (0,)
        is_regular = set(lengths[:-1]) <= {lengths[0]} and lengths[-1] <= lengths[0]
        return lengths[0] if is_regular else lengths

    return tuple(map(compact, sizes))


def _encoding(array: Array, metadata: ArrayMetadata, dimensions: Sequence[Any]) -> dict[str, Any]:
    def convert(codecs: Sequence[Codec]) -> tuple[Any, ...]:
        return tuple(_for_zarr_python(codec, metadata.zarr_format) for codec in codecs)

    chunks = _edges(array.read_chunk_sizes) if metadata.chunks is None else metadata.chunks
    shards = (metadata.shards or _edges(array.write_chunk_sizes)) if metadata._is_sharded else None
    encoding: dict[str, Any] = {
        "chunks": chunks,
        "shards": shards,
        "preferred_chunks": dict(zip(dimensions, shards or chunks, strict=True)),
        "compressors": convert(metadata.compressors),
        "filters": convert(metadata.filters),
    }
    if metadata.serializer is not None:
        (encoding["serializer"],) = convert([metadata.serializer])
    if metadata.dtype.kind == "T":
        encoding["dtype"] = metadata.dtype
    return encoding


def as_variable(array: Array, fill_value_masks: bool | None) -> Any:
    """A lazy variable, not yet decoded. By default, the fill value masks only in format 2."""
    metadata = array.metadata
    dimensions = _dimensions(array, metadata)
    encoding = _encoding(array, metadata, dimensions)
    attributes = dict(metadata.attributes)
    if not metadata.dimension_names:
        attributes.pop(_DIMENSIONS, None)
    if metadata.zarr_format == 2:
        attributes = without_nczarr(attributes)

    if metadata.zarr_format == 2 if fill_value_masks is None else fill_value_masks:
        if metadata.fill_value is not None:
            attributes[_FILL_VALUE] = metadata.fill_value
    else:
        if metadata.zarr_format == 3:
            encoding["fill_value"] = metadata.fill_value
        if _FILL_VALUE in attributes:
            attributes[_FILL_VALUE] = _masked_value(array, attributes[_FILL_VALUE])
    return xarray.Variable(dimensions, LazyValues(StoredValues(array)), attributes, encoding)
