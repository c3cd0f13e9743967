"""Writes the first inputs of each fuzz target into FOLDER/<target>, from arrays made here.

Usage: seeds.py FOLDER
"""

import itertools
import json
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import icechunk
import numcodecs
import numpy as np

import blazarr as bz

Json = dict[str, Any]


def codec(name: str, **settings: Any) -> Json:
    return {"name": name, "configuration": settings}


def sharding(shape: list[int], codecs: list[Json], *, crc: bool = False, at: str = "end") -> Json:
    index = [BYTES, codec("crc32c")] if crc else [BYTES]
    return codec(
        "sharding_indexed", chunk_shape=shape, codecs=codecs, index_codecs=index, index_location=at
    )


BYTES = codec("bytes", endian="little")
COMPRESSORS = [
    codec("zstd", level=1, checksum=False),
    codec("zstd", level=1, checksum=True),
    codec("gzip", level=1),
    codec("blosc", cname="lz4", clevel=5, shuffle="shuffle", typesize=4, blocksize=0),
    codec("crc32c"),
    codec("numcodecs.lzma", preset=0),
    codec("numcodecs.lzma", preset=0, format=2),
    codec("numcodecs.shuffle", elementsize=4),
    *(codec(f"numcodecs.{name}") for name in ["lz4", "zlib", "bz2", "crc32", "adler32"]),
    *(codec(f"numcodecs.{name}") for name in ["crc32c", "fletcher32", "jenkins_lookup3"]),
]
NAN_AS_255 = {"encode": [["NaN", 255]], "decode": [[255, "NaN"]]}
FILTERS = [
    ("float32", codec("bitround", keepbits=5)),
    ("int16", codec("bitround", keepbits=3)),
    ("float16", codec("scale_offset", offset=1, scale=2)),
    ("int64", codec("scale_offset", offset=1, scale=-1)),
    ("float32", codec("cast_value", data_type="uint8", scalar_map=NAN_AS_255)),
    ("int8", codec("cast_value", data_type="float64", out_of_range="clamp")),
    ("float16", codec("cast_value", data_type="int64", rounding="towards-zero")),
    ("int32", codec("numcodecs.delta", dtype="<i4", astype="<i2")),
    ("uint64", codec("numcodecs.delta", dtype="<u8", astype="<f4")),
    ("int32", codec("numcodecs.fixedscaleoffset", offset=1, scale=2.5, astype="<f8")),
    ("float32", codec("numcodecs.quantize", digits=1, astype="<f2")),
    ("float64", codec("numcodecs.bitround", keepbits=5)),
    ("uint32", codec("numcodecs.astype", encode_dtype="<c8")),
    ("bool", codec("numcodecs.packbits")),
]
SERIALIZERS = [
    ("int16", sharding([2, 2], [BYTES])),
    ("int16", sharding([2, 4], [BYTES], crc=True)),
    ("int16", sharding([2, 2], [BYTES, COMPRESSORS[0]], at="start")),
    ("int16", sharding([4, 2], [codec("transpose", order=[1, 0]), BYTES])),
    ("int16", sharding([2, 4], [sharding([1, 2], [BYTES])])),
    ("int16", sharding([4, 2], [sharding([2, 2], [BYTES], at="start")], at="start")),
    ("str", sharding([2, 2], [codec("vlen-utf8")])),
    ("str", sharding([2, 4], [sharding([1, 2], [codec("vlen-utf8")])])),
]
DTYPES = ["bool", ">i8", "c8", "U3", "S3", "V2", "M8[10s]", "m8", "str", [("a", "i2"), ("b", "f4")]]


class Seeds:
    def __init__(self, folder: Path) -> None:
        self._paths = (folder / str(number) for number in itertools.count())

    def array(self, dtype: Any, shape: tuple[int, ...], **options: Any) -> Path:
        """A new array of one chunk. Numbers and strings get values that repeat."""
        path = next(self._paths)
        options = {"chunks": shape, "compressors": None, **options}
        array = bz.create_array(path, shape=shape, dtype=dtype, **options)
        values = np.arange(np.prod(shape)).reshape(shape) % 23
        if dtype == "uint64":  # its delta is lossy for a value that falls
            values = np.full(shape, 3)
        if dtype == "str":
            array[...] = np.array(["", "a", "naïve 雪 🙂"], object)[values % 3]
        elif array.dtype.kind in "biuf":
            array[...] = values.astype(array.dtype)
        return path

    def hierarchy(self, zarr_format: int) -> Path:
        path = next(self._paths)
        root = bz.create_group(path, zarr_format=zarr_format, attributes={"a": [1.5, None, "é"]})
        root.create_array("x/y", shape=(40,), chunks=(20,), dtype="i4")[...] = np.arange(40)
        bz.consolidate_metadata(path)
        return path

    def single_codecs(self) -> Iterator[tuple[str, Json, Path]]:
        for spec in COMPRESSORS:
            yield "int32", spec, self.array("int32", (100,), compressors=[spec])
        for dtype, spec in FILTERS:
            yield dtype, spec, self.array(dtype, (100,), filters=[spec])

    def sharded(self) -> Iterator[Path]:
        for dtype, spec in SERIALIZERS:
            yield self.array(dtype, (4, 4), serializer=spec)
        # A shard inside other codecs.
        outer = {
            "filters": [codec("transpose", order=[1, 0])],
            "compressors": [codec("numcodecs.shuffle", elementsize=1)],
        }
        yield self.array("int16", (4, 4), serializer=SERIALIZERS[0][1], **outer)

    def metadata(self) -> Iterator[bytes]:
        paths = [*self.sharded(), *(path for _, _, path in self.single_codecs())]
        grid = codec("rectilinear", kind="inline", chunk_shapes=[[1, [2, 3]], 4])
        rectilinear = self.array("int8", (7, 4), dimension_names=["y", None]) / "zarr.json"
        rectilinear.write_text(
            json.dumps(json.loads(rectilinear.read_text()) | {"chunk_grid": grid})
        )
        paths.append(rectilinear.parent)
        for zarr_format in 2, 3:
            paths.append(self.hierarchy(zarr_format))
            paths += (self.array(dtype, (3, 2), zarr_format=zarr_format) for dtype in DTYPES)
        for dtype, spec in [*FILTERS, *(("int32", spec) for spec in COMPRESSORS)]:
            if spec["name"].startswith("numcodecs."):
                paths.append(self.array(dtype, (3, 2), filters=[spec], zarr_format=2, order="F"))
        for path, key in itertools.product(
            paths, ["zarr.json", ".zarray", ".zattrs", ".zmetadata"]
        ):
            if (path / key).exists():
                yield with_header(key, compact(path / key).encode())

    def shard(self) -> Iterator[bytes]:
        for path in self.sharded():
            yield with_header(compact(path / "zarr.json"), (path / "c/0/0").read_bytes())

    def codec(self) -> Iterator[bytes]:
        for dtype, spec, path in self.single_codecs():
            header = json.dumps(spec | {"dtype": dtype, "count": 100})
            yield with_header(header, (path / "c/0").read_bytes())

    def blosc(self) -> Iterator[bytes]:
        for cname, shuffle, (clevel, typesize, count) in itertools.product(
            ["blosclz", "lz4", "zlib", "zstd"],
            ["noshuffle", "shuffle", "bitshuffle"],
            [(0, 4, 40), (5, 3, 301), (5, 24, 301), (1, 4, 17000)],
        ):
            settings = {"cname": cname, "shuffle": shuffle, "clevel": clevel, "typesize": typesize}
            spec = codec("blosc", blocksize=256, **settings)
            yield (self.array("int32", (count,), compressors=[spec]) / "c/0").read_bytes()

    def lz4(self) -> Iterator[bytes]:
        """Words that repeat, of lengths on both sides of what a token and a vector can hold."""
        random = np.random.default_rng(0)
        for longest, count in itertools.product([8, 40, 600], [5, 40]):
            words = [random.bytes(length) for length in random.integers(1, longest, 12)]
            data = b"".join(
                words[i] * random.integers(1, 3) for i in random.integers(12, size=count)
            )
            yield len(data).to_bytes(2, "little") + numcodecs.LZ4().encode(data)[4:]

    def vlen(self) -> Iterator[bytes]:
        for count in 2, 3, 9:
            yield (self.array("str", (count,)) / "c/0").read_bytes()

    def zip(self) -> Iterator[bytes]:
        source = self.hierarchy(3)
        methods = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]
        for method, top, zip64 in itertools.product(methods, ["", "top/"], [False, True]):
            path = next(self._paths)
            with zipfile.ZipFile(path, "w", method) as archive:
                for key in "x/zarr.json", "x/y/c/0", "x/y/c/1":
                    with archive.open(top + key[2:], "w", force_zip64=zip64) as member:
                        member.write((source / key).read_bytes())
            yield path.read_bytes()

    def references(self) -> Iterator[bytes]:
        refs = {
            ".zgroup": '{"zarr_format":2}',
            "x/.zattrs": {"units": "K"},
            "x/0": "base64:AAECAw==",
            "x/1": ["data/a%20b.nc", 8, 16],
            "x/2": ["/whole.bin"],
        }
        yield json.dumps(refs).encode()
        refs["x/3"] = ["{{root}}/c.nc", 0, 4]
        yield json.dumps(
            {"version": 1, "templates": {"root": "file:///data"}, "refs": refs}
        ).encode()

    def icechunk(self) -> Iterator[bytes]:
        icechunk.set_logs_filter("error")
        for version in 1, 2:
            path = next(self._paths)
            config = icechunk.RepositoryConfig(inline_chunk_threshold_bytes=8)
            storage = icechunk.local_filesystem_storage(str(path))
            repository = icechunk.Repository.create(storage, config, spec_version=version)
            session = repository.writable_session("main")
            for name, dtype in ("inline", "u1"), ("native", "u8"):
                values = np.arange(1, 7, dtype=dtype).reshape(2, 3)
                bz.create_array(
                    session.store, name=name, data=values, chunks=(1, 3), compressors=None
                )
            session.store.set_virtual_ref(
                "native/c/1/0", "file:///a.nc", offset=4, length=24, validate_container=False
            )
            repository.create_tag("v1", session.commit("seed"))
            files = [path / "repo", *path.glob("refs/*/*"), *path.glob("[cms]*/*")]
            yield b"\n--next--\n".join(
                with_header(str(file.relative_to(path)), uncompressed(file.read_bytes()))
                for file in files
                if file.is_file()
            )


def uncompressed(file: bytes) -> bytes:
    """One of Icechunk's files in the form that mutations can reach into."""
    if not file.startswith(b"ICE"):
        return file
    return file[:38] + b"\0" + bytes(numcodecs.Zstd().decode(file[39:]))


def compact(document: Path) -> str:
    return json.dumps(json.loads(document.read_text()), separators=(",", ":"))


def with_header(header: str, body: bytes) -> bytes:
    return header.encode() + b"\0" + body


def main(out: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        seeds = Seeds(Path(work))
        for source in sorted(Path(__file__).parent.glob("*_fuzzer.cpp")):
            target = source.stem.removesuffix("_fuzzer")
            (out / target).mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(getattr(seeds, target)()):
                (out / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
