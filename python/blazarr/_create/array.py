"""Creating arrays, in zarr-python 3's terms."""

import enum
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, cast

from blazarr import _core, _json
from blazarr._arguments import optional_text
from blazarr._create.chunk_arguments import (
    ShapeLike,
    guess_shards,
    is_word,
    parse_grid,
    parse_shape,
)
from blazarr._create.data_type import DType, fill_value_to_json, parse_dtype
from blazarr._create.source_data import DTypeChangedError, Source
from blazarr._create.staging import create_and_fill
from blazarr._create.zarr_format import format_at, format_for_engine
from blazarr._io.objects import is_object_codec
from blazarr._io.read_write import ConfigLike, config_changes, parse_config
from blazarr._node.array import Array, array_at
from blazarr._node.metadata import ArrayMetadata, Shape, ZarrFormat, array_metadata, stored_metadata
from blazarr._storage.base import StorePath
from blazarr._storage.location import StoreLike, locate
from blazarr.codecs._base import codec_name, codec_to_json, codecs_to_json

Order: TypeAlias = Literal["C", "F"]


class Default(enum.Enum):
    """Stands for an argument that is left out, where None means something else."""

    FILL_VALUE = enum.auto()


def _set_grid(
    options: _core.ArrayOptions, shape: Shape, dtype: DType, chunks: Any, shards: Any
) -> None:
    inner = None
    if not (chunks is None or chunks is True or is_word(chunks, "auto")):
        grid = parse_grid(chunks, shape)
        if isinstance(grid, dict):
            if shards is not None:
                raise ValueError("the chunks inside shards cannot differ in shape")
            options.set_chunk_grid(_json.dumps(grid))
        else:
            options.chunks = inner = grid
    if shards is None:
        return
    if isinstance(shards, Mapping) and "shape" in shards:
        location = shards.get("index_location", "end")
        if location not in ("start", "end"):
            raise ValueError(f"index_location must be 'start' or 'end', not {location!r}")
        options.index_first = location == "start"
        shards = shards["shape"]
    if is_word(shards, "auto"):
        # A throwaway array in memory reveals the chunks that the engine would guess.
        options.chunks = inner = (
            inner or _core.create_array(_core.memory_store().at(""), options).chunks
        )
        shards = guess_shards(shape, inner, dtype.itemsize)
    grid = parse_grid(shards, shape, inner)
    if isinstance(grid, tuple):
        options.shards = grid
    elif inner is None:
        raise ValueError("shards that differ in shape need the shape of their chunks")
    else:
        options.set_chunk_grid(_json.dumps(grid))


def _key_encoding(encoding: Any) -> Any:
    if hasattr(encoding, "to_dict"):
        return encoding.to_dict()
    if isinstance(encoding, Mapping) and "separator" in encoding:
        return {"name": encoding["name"], "configuration": {"separator": encoding["separator"]}}
    return encoding


def _set_codecs(
    options: _core.ArrayOptions, filters: list[Any], serializer: Any, compressors: Any
) -> None:
    is_chosen = serializer is not None and not is_word(serializer, "auto")
    options.set_codecs(
        _json.dumps(filters),
        _json.dumps(codec_to_json(serializer) if is_chosen else None),
        None if is_word(compressors, "auto") else _json.dumps(codecs_to_json(compressors)),
    )


def create_array(
    store: StoreLike | None,
    *,
    name: str | None = None,
    shape: ShapeLike | None = None,
    dtype: Any = None,
    data: Any = None,
    chunks: Any = "auto",
    shards: Any = None,
    filters: Any = "auto",
    compressors: Any = "auto",
    serializer: Any = "auto",
    fill_value: Any = Default.FILL_VALUE,
    order: Order | None = None,
    zarr_format: ZarrFormat | None = None,
    attributes: Mapping[str, Any] | None = None,
    chunk_key_encoding: Any = None,
    dimension_names: Iterable[str | None] | None = None,
    storage_options: dict[str, Any] | None = None,
    overwrite: bool = False,
    config: ConfigLike | None = None,
    write_data: bool = True,
) -> Array:
    """Creates an array, of either `shape` and `dtype` or `data`, and the groups above it.

    Args:
        store: A path, a `.zip` path, a URL, or one of `blazarr.storage`.
        name: The path inside the store.
        shape: The length of each axis.
        dtype: What NumPy takes, or a Zarr name or its JSON. `str` and `bytes` are of any length.
        data: An array whose shape, type and values the new one gets. Masked elements are stored
            as the fill value, which is then by default NaN, or an integer array's own.
        chunks: The shape of what is decoded at once. A list for an axis has each chunk's length.
        shards: The shape of what is stored under one key: a multiple of `chunks`, or "auto".
        filters: Codecs that turn an array into another.
        compressors: Codecs that turn bytes into bytes, or None. The default is zstd, and
            "fast" is blosc's LZ4 with a checksum.
        serializer: The codec that turns an array into bytes.
        fill_value: What is read where nothing was written.
        order: In format 2, the order of a stored chunk. In format 3, that of what is read.
        zarr_format: 2 or 3. The default is that of the hierarchy it joins, or else 3.
        attributes: The user's own metadata.
        chunk_key_encoding: Such as `{"name": "v2", "separator": "/"}`.
        dimension_names: A name or None for each axis.
        storage_options: Settings of a remote store.
        overwrite: Replace the array or group that is there, once `data` has been written in full.
            Other files are never erased.
        config: Any of `order`, `write_empty_chunks` and `read_missing_chunks`.
        write_data: Whether to write the values of `data`.
    """
    if data is None and (shape is None or dtype is None):
        raise ValueError("an array needs either `shape` and `dtype`, or `data`")
    if data is not None and (shape is not None or dtype is not None):
        raise ValueError("`data` sets the shape and the type: leave out `shape` and `dtype`")
    place = locate(store, name, "a", storage_options)
    source = data if data is None or isinstance(data, Source) else Source(data)
    copies = source is not None and write_data
    # The format must be known here if an option's meaning depends on it, or if the array is
    # staged, since a staged array has no parent group to take the format from.
    if fill_value is None or (order or parse_config(None).order) == "F" or (copies and overwrite):
        chosen: int | None = format_at(place, zarr_format)
    else:
        chosen = format_for_engine(place, zarr_format)
    if chosen == 2 and zarr_format is None and dimension_names is not None:
        attributes = {**(attributes or {}), "_ARRAY_DIMENSIONS": list(dimension_names)}
        dimension_names = None
    settings = config_changes(config)
    stored_order = parse_config({"order": order} if order else None).order
    parse_config(settings)  # wrong settings must show before anything is erased
    if order and chosen != 2:
        settings["order"] = order
    filters = [] if is_word(filters, "auto") else codecs_to_json(filters)
    names = [] if dimension_names is None else list(dimension_names)

    def new(at: StorePath, shape: Shape, dtype: DType, fill: Any) -> Array:
        if dtype.kind == "O" and any(codec_name(f).endswith("vlen-utf8") for f in filters):
            dtype = parse_dtype(str)
        options = _core.ArrayOptions(shape, dtype)
        _set_grid(options, shape, dtype, chunks, shards)
        _set_codecs(options, filters, serializer, compressors)
        if fill is None and chosen == 2:
            options.set_fill_value("null")
        elif fill is not None and fill is not Default.FILL_VALUE:
            is_object = dtype.kind in "OT" and filters and is_object_codec(filters[0])
            options.set_fill_value(
                _json.dumps(fill if is_object else fill_value_to_json(fill, dtype))
            )
        options.set_chunk_key_encoding(_json.dumps(_key_encoding(chunk_key_encoding)))
        options.set_attributes(_json.dumps(dict(attributes or {})))
        options.fortran_order = chosen == 2 and stored_order == "F"
        options.dimension_names = [optional_text("a dimension's name", name) for name in names]
        options.zarr_format = chosen
        options.overwrite = bool(overwrite)
        return Array(_core.create_array(at._native, options), at.store, settings)

    if source is None:
        return new(place, parse_shape(cast(ShapeLike, shape)), parse_dtype(dtype), fill_value)

    def new_for_source(at: StorePath) -> Array:
        for_mask = source.fill_for_mask() if fill_value is Default.FILL_VALUE else None
        return new(at, source.shape, source.dtype, fill_value if for_mask is None else for_mask)

    if not write_data:
        return new_for_source(place)
    while True:
        try:
            array = create_and_fill(place, "array", overwrite, new_for_source, source.copy_to)
            return array or array_at(place, chosen, settings)
        except DTypeChangedError:
            continue  # start again with the source's new type


def from_array(
    store: StoreLike | None,
    *,
    data: Any,
    chunks: Any = "keep",
    shards: Any = "keep",
    filters: Any = "keep",
    compressors: Any = "keep",
    serializer: Any = "keep",
    **options: Any,
) -> Array:
    """`create_array(data=...)`. If `data` is stored, options that are left out are its own."""
    layout = {
        "chunks": chunks,
        "shards": shards,
        "filters": filters,
        "compressors": compressors,
        "serializer": serializer,
    }
    given = {key: value for key, value in layout.items() if not is_word(value, "keep")}
    given |= {k: v for k, v in options.items() if v is not None or k == "fill_value"}
    place = locate(store, given.pop("name", None), "a", given.pop("storage_options", None))
    kept = {}
    if metadata := stored_metadata(data):
        zarr_format = format_at(place, given.get("zarr_format"), metadata.zarr_format)
        kept = layout_like(metadata, zarr_format) | attributes_like(metadata, zarr_format)
    return create_array(place, data=data, **(kept | given))


def attributes_like(metadata: ArrayMetadata, zarr_format: int) -> dict[str, Any]:
    """The options that give an array another's attributes, keeping their meaning for xarray."""
    if zarr_format == metadata.zarr_format:
        return {"attributes": metadata.attributes}
    options = _core.ArrayOptions(metadata.shape, metadata.dtype)
    options.set_attributes(_json.dumps(metadata.attributes))
    if metadata.fill_value is not None:
        options.set_fill_value(_json.dumps(fill_value_to_json(metadata.fill_value, metadata.dtype)))
    document = metadata._document
    if metadata._is_view:  # whose document has the stored type
        options.zarr_format = metadata.zarr_format
        if metadata.fill_value is None and metadata.zarr_format == 2:
            options.set_fill_value("null")
        seen = _json.loads(_core.create_array(_core.memory_store().at(""), options).metadata())
        document = document | {
            key: seen[key] for key in seen.keys() & {"dtype", "data_type", "fill_value"}
        }
    options.zarr_format = zarr_format
    options.translate_from(_json.dumps(document), metadata.zarr_format)
    translated = array_metadata(_core.create_array(_core.memory_store().at(""), options))
    return {
        "attributes": translated.attributes,
        "fill_value": translated.fill_value,
        "dimension_names": translated.dimension_names,
    }


def layout_like(metadata: ArrayMetadata, zarr_format: int | None) -> dict[str, Any]:
    """The options of `create_array` that lay out an array like another, as far as a format can."""
    zarr_format = zarr_format or metadata.zarr_format
    options = {
        "zarr_format": zarr_format,
        "fill_value": metadata.fill_value,
        "chunks": metadata.chunk_grid if metadata.chunks is None else metadata.chunks,
    }
    if zarr_format != metadata.zarr_format:
        return options
    options |= {
        "filters": metadata.filters,
        "compressors": metadata.compressors,
        "chunk_key_encoding": metadata.chunk_key_encoding,
    }
    if metadata._is_view:
        options |= {"filters": "auto", "compressors": "auto"}
    if zarr_format == 2:
        return options | {"order": metadata.order}
    if metadata._is_sharded:
        location = getattr(metadata.codecs[0], "index_location", "end")
        edges = metadata.chunk_grid if metadata.shards is None else metadata.shards
        options["shards"] = {"shape": edges, "index_location": location}
    return options | {
        "serializer": "auto" if metadata._is_view else metadata.serializer,
        "dimension_names": metadata.dimension_names,
    }
