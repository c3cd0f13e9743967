"""`create` and the functions named after NumPy's, which also take zarr-python 2's arguments."""

import inspect
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._access import config_changes
from ._array import Array
from ._codec import codecs_to_json, split_chain
from ._create import (
    as_array_like,
    copy_values,
    create_array,
    new_format,
    options_like,
    refuse_overlap,
)
from ._dtype import dtype_of, parse_dtype
from ._grid import ShapeLike, is_word
from ._location import AccessMode, StoreLike, locate, require_empty
from ._metadata import stored_metadata
from .errors import ZarrRuntimeWarning

_WITHOUT_EFFECT = (
    "cache_attrs",
    "cache_metadata",
    "chunk_store",
    "meta_array",
    "object_codec",
    "read_only",
    "synchronizer",
)


_OLDER = ("chunk_shape", "codecs", "compressor", "dimension_separator", "write_empty_chunks")
_KNOWN = {
    *inspect.signature(create_array).parameters,
    *_WITHOUT_EFFECT,
    *_OLDER,
    "use_consolidated",
}


def warn_of_unknown(names: Iterable[str]) -> None:
    """For options that an array which exists ignores, as in zarr-python, so that a typo shows."""
    for name in names:
        if name not in _KNOWN:
            warnings.warn(f"{name!r} is not an option of arrays", ZarrRuntimeWarning, stacklevel=5)


def drop_obsolete(options: dict[str, Any]) -> None:
    """Takes out the arguments that zarr-python 3 accepts and ignores."""
    for name in _WITHOUT_EFFECT:
        if options.pop(name, None) is not None:
            warnings.warn(f"{name} has no effect", ZarrRuntimeWarning, stacklevel=3)


def modernize(options: dict[str, Any]) -> dict[str, Any]:
    """Turns the older arguments among `options` into those of `create_array`."""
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
        name = "v2" if new_format(options.get("zarr_format")) == 2 else "default"
        options["chunk_key_encoding"] = {"name": name, "separator": separator}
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
    if overwrite:
        refuse_overlap(data, place)
    dtype = "float64" if dtype is None else dtype
    created = create_array(
        place, shape=shape, dtype=dtype, overwrite=overwrite, **modernize(options)
    )
    if data is not None:
        copy_values(as_array_like(data), created)
    return created


def array(data: Any, **options: Any) -> Array:
    """Creates an array that holds `data`. It takes the options of `create`."""
    if isinstance(data, Array):
        options = {"attributes": data.attrs, "path": options.pop("name", None)} | options
    data = as_array_like(data)
    given = {k: v for k, v in options.items() if v is not None or k not in ("dtype", "chunks")}
    return create(data=data, **like(data, given))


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


def like(a: Any, options: dict[str, Any]) -> dict[str, Any]:
    """`options`, completed with the shape, type and layout of `a`."""
    a = a if hasattr(a, "shape") and hasattr(a, "dtype") else np.asarray(a)
    found: dict[str, Any] = {"shape": a.shape, "dtype": dtype_of(a)}
    if metadata := stored_metadata(a):
        found |= options_like(metadata, options.get("zarr_format"))
        if "dtype" in options and parse_dtype(options["dtype"]) != metadata.dtype:
            found |= {"filters": "auto", "serializer": "auto"}
        if "shape" in options:
            found.pop("dimension_names", None)
        if "chunks" in options:
            found.pop("shards", None)
    elif isinstance(chunks := getattr(a, "chunks", None), tuple) and len(chunks) == len(a.shape):
        # Dask lists the length of each chunk.
        found["chunks"] = [max(*c, 1) if isinstance(c, tuple) else c for c in chunks]
    return found | {k: v for k, v in options.items() if v is not None or k != "zarr_format"}


def empty_like(a: Any, **options: Any) -> Array:
    """`empty`, with the shape, type and layout of `a`."""
    return create(**like(a, options))


def zeros_like(a: Any, **options: Any) -> Array:
    """`zeros`, with the shape, type and layout of `a`."""
    return create(**like(a, {"fill_value": 0} | options))


def ones_like(a: Any, **options: Any) -> Array:
    """`ones`, with the shape, type and layout of `a`."""
    return create(**like(a, {"fill_value": 1} | options))


def full_like(a: Any, **options: Any) -> Array:
    """`full`, with the shape, type and layout of `a`, and by default its fill value."""
    return full(**like(a, options))
