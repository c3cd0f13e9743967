"""Read-only views of metadata documents, with zarr-python's names for their parts."""

import copy
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from blazarr import _core, _json
from blazarr._create.data_type import DType, fill_value_of
from blazarr.codecs._base import Codec, codec_name, split_chain

ZarrFormat: TypeAlias = Literal[2, 3]
Shape: TypeAlias = tuple[int, ...]


class Extension:
    """A chunk grid or a key encoding: a `name`, and its settings as attributes."""

    def __init__(self, document: dict[str, Any] | str) -> None:
        self._document: dict[str, Any] = (
            {"name": document} if isinstance(document, str) else document
        )
        self.name: str = self._document["name"]

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._document)

    def __getattr__(self, setting: str) -> Any:
        if setting.startswith("_") or setting not in (self._document.get("configuration") or {}):
            raise AttributeError(setting)
        value = self._document["configuration"][setting]
        return tuple(value) if isinstance(value, list) else value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extension) and self._document == other._document

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return repr(self._document)


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayMetadata:
    """An array's metadata, in the same terms for both formats.

    `codecs` is the whole chain. `filters`, `serializer` and `compressors` are those of a chunk,
    inside its shard if it has one. `chunks` is None if chunks differ in shape.
    """

    zarr_format: int
    shape: Shape
    dtype: DType
    fill_value: Any
    chunks: Shape | None
    shards: Shape | None
    chunk_grid: Extension
    chunk_key_encoding: Extension
    order: str
    codecs: tuple[Codec, ...]
    filters: tuple[Codec, ...]
    serializer: Codec | None
    compressors: tuple[Codec, ...]
    dimension_names: tuple[str | None, ...] | None
    attributes: dict[str, Any]
    node_type: str = "array"
    _document: dict[str, Any] = field(repr=False)
    # A view has its own type, fill value and attributes. The codecs are for the stored type.
    _is_view: bool = field(default=False, repr=False)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def _is_sharded(self) -> bool:
        """Whether the array has shards. `shards` cannot tell: it is None if their shapes differ."""
        return [codec.name for codec in self.codecs] == ["sharding_indexed"]

    @property
    def data_type(self) -> DType:
        return self.dtype

    @property
    def compressor(self) -> Codec | None:
        return self.compressors[-1] if self.compressors else None

    @property
    def dimension_separator(self) -> str:
        usual = "/" if self.chunk_key_encoding.name == "default" else "."
        return getattr(self.chunk_key_encoding, "separator", usual)

    def to_dict(self) -> dict[str, Any]:
        """The stored document, with the attributes."""
        return copy.deepcopy(self._document | {"attributes": self.attributes})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ArrayMetadata):
            return NotImplemented
        return self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self.shape)


def _codecs(chain: list[Any]) -> tuple[Codec, ...]:
    return tuple(map(Codec.from_dict, chain))


def _edges(stored: Iterable[Any]) -> Shape:
    """A chunk's shape as the engine reads it: 2.0 is 2, and the 0 of an empty axis is 1."""
    return tuple(max(int(edge), 1) for edge in stored)


def _parts_v2(document: dict[str, Any]) -> dict[str, Any]:
    filters = _codecs(document.get("filters") or [])
    compressors = _codecs([document["compressor"]] if document.get("compressor") else [])
    separator = document.get("dimension_separator") or "."
    grid = {"name": "regular", "configuration": {"chunk_shape": document["chunks"]}}
    return {
        "chunks": _edges(document["chunks"]),
        "shards": None,
        "chunk_grid": Extension(grid),
        "chunk_key_encoding": Extension({"name": "v2", "configuration": {"separator": separator}}),
        "order": document.get("order", "C"),
        "codecs": filters + compressors,
        "filters": filters,
        "serializer": None,
        "compressors": compressors,
    }


def _parts_v3(document: dict[str, Any]) -> dict[str, Any]:
    grid = Extension(document["chunk_grid"])
    chunks = _edges(grid.chunk_shape) if grid.name == "regular" else None
    shards, chain = None, document["codecs"]
    if [codec_name(codec) for codec in chain] == ["sharding_indexed"]:
        sharding = chain[0]["configuration"]
        chunks, shards, chain = _edges(sharding["chunk_shape"]), chunks, sharding["codecs"]
    codecs, place = _codecs(chain), len(split_chain(chain)[0])
    return {
        "chunks": chunks,
        "shards": shards,
        "chunk_grid": grid,
        "chunk_key_encoding": Extension(document.get("chunk_key_encoding", "default")),
        "order": "C",
        "codecs": codecs if chain is document["codecs"] else _codecs(document["codecs"]),
        "filters": codecs[:place],
        "serializer": codecs[place],
        "compressors": codecs[place + 1 :],
    }


def dimension_names_of(native: _core.Array) -> tuple[str | None, ...] | None:
    return tuple(_json.loads(native.dimension_names())) or None


def array_metadata(native: _core.Array) -> ArrayMetadata:
    standard = _json.loads(_core.standard_metadata(native))
    return ArrayMetadata(
        zarr_format=native.zarr_format,
        shape=native.shape,
        dtype=native.dtype,
        fill_value=fill_value_of(native),
        dimension_names=dimension_names_of(native),
        attributes=_json.loads(native.attributes()) or {},
        _document=_json.loads(native.metadata()),
        **(_parts_v2(standard) if native.zarr_format == 2 else _parts_v3(standard)),
    )


def stored_metadata(data: Any) -> ArrayMetadata | None:
    """The metadata of an array of ours or zarr-python's."""
    metadata = getattr(data, "metadata", None)
    if isinstance(metadata, ArrayMetadata):
        return metadata
    if metadata is None or not hasattr(metadata, "to_buffer_dict"):
        return None
    from zarr.buffer import default_buffer_prototype

    store = _core.memory_store()
    for key, document in metadata.to_buffer_dict(default_buffer_prototype()).items():
        store.put(key, document.to_bytes())
    return array_metadata(_core.open_array(store.at(""), False, None, None))


@dataclass(frozen=True)
class GroupMetadata:
    """A group's metadata. `consolidated_metadata`, if there is any, is in format 3's JSON."""

    attributes: dict[str, Any] = field(default_factory=dict)
    zarr_format: int = 3
    consolidated_metadata: dict[str, Any] | None = None
    node_type: str = field(default="group", init=False)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}
