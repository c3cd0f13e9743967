"""`create` and the functions named after NumPy's, which also take zarr-python 2's arguments."""

import inspect
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from blazarr._create.array import attributes_like, create_array, layout_like
from blazarr._create.chunk_arguments import ShapeLike, is_word, parse_shape
from blazarr._create.data_type import DType, parse_dtype
from blazarr._create.source_data import Source
from blazarr._create.zarr_format import format_at
from blazarr._io.read_write import config_changes
from blazarr._node.array import Array
from blazarr._node.metadata import ArrayMetadata, stored_metadata
from blazarr._storage.location import AccessMode, StoreLike, locate, require_empty
from blazarr.codecs._base import codec_to_json, codecs_to_json, split_chain
from blazarr.errors import ZarrRuntimeWarning

_WITHOUT_EFFECT = (
    "cache_attrs",
    "cache_metadata",
    "chunk_store",
    "meta_array",
    "object_codec",
    "read_only",
    "synchronizer",
)


_LEGACY = ("chunk_shape", "codecs", "compressor", "dimension_separator", "write_empty_chunks")
_KNOWN = {
    *inspect.signature(create_array).parameters,
    *_WITHOUT_EFFECT,
    *_LEGACY,
    "use_consolidated",
}


def warn_of_unknown(names: Iterable[str]) -> None:
    """Reveals typos. As in zarr-python, options of creation are ignored if the array exists."""
    for name in names:
        if name not in _KNOWN:
            warnings.warn(f"{name!r} is not an option of arrays", ZarrRuntimeWarning, stacklevel=5)


def drop_obsolete(options: dict[str, Any]) -> None:
    """Takes out the arguments that zarr-python 3 accepts and ignores."""
    for name in _WITHOUT_EFFECT:
        if options.pop(name, None) is not None:
            warnings.warn(f"{name} has no effect", ZarrRuntimeWarning, stacklevel=3)


def translate_legacy_options(options: dict[str, Any]) -> dict[str, Any]:
    """Turns zarr-python 2's arguments among `options` into those of `create_array`."""
    options = dict(options)
    drop_obsolete(options)
    if not is_word(compressor := options.pop("compressor", "auto"), "auto"):
        options["compressors"] = compressor
    if (chunk_shape := options.pop("chunk_shape", None)) is not None:
        options["chunks"] = chunk_shape
    if (codecs := options.pop("codecs", None)) is not None:
        filters, serializer, compressors = split_chain(codecs_to_json(codecs))
        options.update(filters=filters, serializer=serializer, compressors=compressors)
    if (separator := options.pop("dimension_separator", None)) is not None:
        # In format 2, only the separator counts.
        options["chunk_key_encoding"] = {"name": "default", "separator": separator}
    if isinstance(encoding := options.get("chunk_key_encoding"), tuple):
        options["chunk_key_encoding"] = {"name": encoding[0], "separator": encoding[1]}
    if (keep_empty := options.pop("write_empty_chunks", None)) is not None:
        options["config"] = config_changes(options.get("config")) | {
            "write_empty_chunks": keep_empty
        }
    return options


def create(
    shape: ShapeLike,
    *,
    dtype: Any = None,
    store: StoreLike | None = None,
    path: str | None = None,
    mode: AccessMode | None = None,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    data: Any = None,
    **options: Any,
) -> Array:
    """Creates an array: by default of float64, and in memory.

    It takes the options of `create_array`, and also `compressor`, `codecs`, `chunk_shape`,
    `dimension_separator` and `write_empty_chunks`.
    """
    place = locate(store, path, mode or "a", storage_options)
    overwrite = overwrite or mode == "w"
    if mode == "w-":
        require_empty(place)
    options = translate_legacy_options(options) | {"overwrite": overwrite}
    if data is None:
        return create_array(
            place, shape=shape, dtype="float64" if dtype is None else dtype, **options
        )
    source = data if isinstance(data, Source) else Source(data)
    source.shape = parse_shape(shape)
    if dtype is not None:
        source.cast_to(parse_dtype(dtype))
    return create_array(place, data=source, **options)


def array(data: Any, **options: Any) -> Array:
    """Creates an array that holds `data`. It takes the options of `create`."""
    if isinstance(data, Array):
        options = {"path": options.pop("name", None)} | options
    given = {k: v for k, v in options.items() if v is not None or k != "chunks"}
    source = Source(data)
    found = options_like(source, given)
    if isinstance(data, Array):
        described = attributes_like(data.metadata, found["zarr_format"])
        if "fill_value" not in found:
            described.pop("fill_value", None)
        found |= {name: value for name, value in described.items() if name not in given}
    found["dtype"] = given.get("dtype")
    return create(data=source, **found)


def empty(shape: ShapeLike, **options: Any) -> Array:
    """`create`, with the default fill value."""
    return create(shape, **options)


def zeros(shape: ShapeLike, **options: Any) -> Array:
    """`create`, with a fill value of 0."""
    return create(shape, fill_value=0, **options)


def ones(shape: ShapeLike, **options: Any) -> Array:
    """`create`, with a fill value of 1."""
    return create(shape, fill_value=1, **options)


def full(shape: ShapeLike, fill_value: Any, **options: Any) -> Array:
    """`create`, with that fill value."""
    return create(shape, fill_value=fill_value, **options)


def _can_hold(dtype: DType, value: Any, own: DType) -> bool:
    """Whether `value`, of the type `own`, is unchanged by a cast to `dtype`."""
    if dtype.kind not in "biufc" or own.kind not in "biufc":
        return dtype.kind == own.kind and np.can_cast(own, dtype)
    with warnings.catch_warnings(action="ignore"):
        return bool(np.array_equal(np.array(value, own).astype(dtype), value, equal_nan=True))


def _drop_type_specific(found: dict[str, Any], metadata: ArrayMetadata, dtype: DType) -> None:
    """Removes the options that were chosen for the type in `metadata` and may not suit `dtype`."""
    found |= {"filters": "auto", "serializer": "auto"}
    fill_value = metadata.fill_value
    if fill_value is not None and not _can_hold(dtype, fill_value, metadata.dtype):
        del found["fill_value"]
    if "compressors" in found:
        found["compressors"] = list(map(codec_to_json, found["compressors"]))
        for codec in found["compressors"]:
            for size in ("typesize", "elementsize"):
                codec.get("configuration", codec).pop(size, None)


def options_like(a: Any, options: dict[str, Any]) -> dict[str, Any]:
    """`options`, completed with the shape, type and layout of `a`."""
    options = {
        k: v for k, v in options.items() if v is not None or k not in ("dtype", "zarr_format")
    }
    source = a if isinstance(a, Source) else Source(a)
    a = source.data
    found: dict[str, Any] = {"shape": source.shape, "dtype": source.dtype}
    if metadata := stored_metadata(a):
        zarr_format = options.get("zarr_format")
        if zarr_format is None and options.get("mode") not in ("r", "r+"):
            where = options.get("store"), options.pop("path", None)
            place = options["store"] = locate(*where, "a", options.pop("storage_options", None))
            zarr_format = format_at(place, None, metadata.zarr_format)
        found |= layout_like(metadata, zarr_format)
        if "dtype" in options and (dtype := parse_dtype(options["dtype"])) != metadata.dtype:
            _drop_type_specific(found, metadata, dtype)
        if "shape" in options:
            found.pop("dimension_names", None)
        if "chunks" in options:
            found.pop("shards", None)
    elif isinstance(chunks := getattr(a, "chunks", None), tuple) and len(chunks) == len(a.shape):
        # Dask lists the length of each chunk.
        found["chunks"] = [max(*c, 1) if isinstance(c, tuple) else c for c in chunks]
    return found | options


def empty_like(a: Any, **options: Any) -> Array:
    """`empty`, with the shape, type and layout of `a`."""
    return create(**options_like(a, options))


def zeros_like(a: Any, **options: Any) -> Array:
    """`zeros`, with the shape, type and layout of `a`."""
    return create(**options_like(a, {"fill_value": 0} | options))


def ones_like(a: Any, **options: Any) -> Array:
    """`ones`, with the shape, type and layout of `a`."""
    return create(**options_like(a, {"fill_value": 1} | options))


def full_like(a: Any, **options: Any) -> Array:
    """`full`, with the shape, type and layout of `a`, and by default its fill value."""
    found = options_like(a, options)
    if "fill_value" not in found:
        raise TypeError("full_like needs a `fill_value`, since the array has none of that type")
    return full(**found)
