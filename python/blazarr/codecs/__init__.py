"""The codecs of Zarr format 3. Each holds only its settings, and suits format 2 where it can."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from blazarr._create.data_type import parse_dtype
from blazarr.codecs import numcodecs
from blazarr.codecs._base import Codec, codecs_to_json

__all__ = [
    "BloscCname",
    "BloscCodec",
    "BloscShuffle",
    "BytesCodec",
    "CastValue",
    "Codec",
    "Crc32cCodec",
    "Endian",
    "GzipCodec",
    "ScaleOffset",
    "ShardingCodec",
    "ShardingCodecIndexLocation",
    "TransposeCodec",
    "VLenBytesCodec",
    "VLenUTF8Codec",
    "ZstdCodec",
    "numcodecs",
]
__dir__ = __all__.copy  # so that imports are not offered

BloscCname = StrEnum("BloscCname", "blosclz lz4 lz4hc snappy zlib zstd")
BloscShuffle = StrEnum("BloscShuffle", "noshuffle shuffle bitshuffle")
Endian = StrEnum("Endian", "big little")
ShardingCodecIndexLocation = StrEnum("ShardingCodecIndexLocation", "start end")


def _given(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


class BloscCodec(Codec, name="blosc"):
    """Blosc. If left out, `typesize` and `shuffle` follow from the data type."""

    def __init__(
        self,
        *,
        typesize: int | None = None,
        cname: str = "zstd",
        clevel: int = 5,
        shuffle: str | None = None,
        blocksize: int = 0,
    ) -> None:
        super().__init__(
            **_given(
                typesize=typesize, cname=cname, clevel=clevel, shuffle=shuffle, blocksize=blocksize
            )
        )


class BytesCodec(Codec, name="bytes"):
    """Elements of fixed size, one after another."""

    def __init__(self, *, endian: str | None = "little") -> None:
        super().__init__(**_given(endian=endian))


class CastValue(Codec, name="cast_value"):
    """Stores each value as another numeric type."""

    def __init__(
        self,
        *,
        data_type: Any,
        rounding: str = "nearest-even",
        out_of_range: str | None = None,
        scalar_map: dict[str, Any] | None = None,
    ) -> None:
        pairs = scalar_map and {
            direction: list(entries.items() if isinstance(entries, dict) else entries)
            for direction, entries in scalar_map.items()
        }
        super().__init__(
            data_type=parse_dtype(data_type).name,
            **_given(rounding=rounding, out_of_range=out_of_range, scalar_map=pairs),
        )


class Crc32cCodec(Codec, name="crc32c"):
    """Adds a checksum."""

    def __init__(self) -> None:
        super().__init__()


class GzipCodec(Codec, name="gzip"):
    """Deflate, in gzip's framing."""

    def __init__(self, *, level: int = 5) -> None:
        super().__init__(level=level)


class ScaleOffset(Codec, name="scale_offset"):
    """Stores `(value - offset) * scale`."""

    def __init__(self, *, offset: float | str = 0, scale: float | str = 1) -> None:
        super().__init__(offset=offset, scale=scale)


class ShardingCodec(Codec, name="sharding_indexed"):
    """Several chunks and their index under one key. `create_array(shards=...)` is the short way."""

    _nested = ("codecs", "index_codecs")

    def __init__(
        self,
        *,
        chunk_shape: Iterable[int],
        codecs: Iterable[Any] = (BytesCodec(),),
        index_codecs: Iterable[Any] = (BytesCodec(), Crc32cCodec()),
        index_location: str = "end",
    ) -> None:
        super().__init__(
            chunk_shape=list(chunk_shape),
            codecs=codecs_to_json(codecs),
            index_codecs=codecs_to_json(index_codecs),
            index_location=index_location,
        )


class TransposeCodec(Codec, name="transpose"):
    """Stores axis `order[i]` as axis `i`."""

    def __init__(self, *, order: Iterable[int]) -> None:
        super().__init__(order=list(order))


class VLenBytesCodec(Codec, name="vlen-bytes"):
    """Byte strings of any length."""

    def __init__(self) -> None:
        super().__init__()


class VLenUTF8Codec(Codec, name="vlen-utf8"):
    """Text of any length."""

    def __init__(self) -> None:
        super().__init__()


class ZstdCodec(Codec, name="zstd"):
    """Zstandard. Level 0 is the library's default."""

    def __init__(self, *, level: int = 0, checksum: bool = False) -> None:
        super().__init__(level=level, checksum=checksum)
