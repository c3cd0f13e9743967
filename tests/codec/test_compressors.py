"""Compressors and checksums, against zarr-python, numcodecs and TensorStore."""

import bz2
import gzip
import json
import lzma
import zlib

import numcodecs
import numpy as np
import pytest
import zarr
from metadata_documents import extension
from peers import open_tensorstore
from store_contents import flip_byte

import blazarr as bz

pytestmark = pytest.mark.filterwarnings("ignore:Numcodecs codecs are not in the Zarr")

VALUES = np.cumsum(np.random.default_rng(0).integers(9, size=(50, 70), dtype="i4"), 1, dtype="i4")
CHUNKS = (30, 40)

RAW_LZMA = [
    [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_LZMA2, "preset": 1}],
    [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA1, "dict_size": 1 << 16, "lc": 1, "lp": 2}],
]
NUMCODECS_IN_TENSORSTORE = [
    {"id": "blosc"},
    {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 2, "blocksize": 512},
    {"id": "blosc", "cname": "blosclz", "shuffle": -1},
    {"id": "bz2", "level": 9},
    {"id": "gzip"},
    {"id": "zlib", "level": 0},
    {"id": "zstd", "level": 3},
]
NUMCODECS = [
    *NUMCODECS_IN_TENSORSTORE,
    {"id": "adler32"},
    {"id": "adler32", "location": "end"},
    {"id": "crc32"},
    {"id": "crc32c"},
    {"id": "crc32c", "location": "start"},
    {"id": "fletcher32"},
    {"id": "jenkins_lookup3", "initval": 4_000_000_000},
    {"id": "lz4", "acceleration": 3},
    {"id": "lzma"},
    {"id": "lzma", "check": lzma.CHECK_SHA256, "preset": 1 | lzma.PRESET_EXTREME},
    {"id": "lzma", "format": lzma.FORMAT_ALONE, "preset": 1},
    *({"id": "lzma", "format": lzma.FORMAT_RAW, "filters": filters} for filters in RAW_LZMA),
    {"id": "shuffle"},
    {"id": "shuffle", "elementsize": 0},
    {"id": "shuffle", "elementsize": 6},
]


def prefixed(codec):
    return extension("numcodecs." + codec["id"], **{k: v for k, v in codec.items() if k != "id"})


STANDARD_CHAINS = [
    [extension("zstd", level=-3, checksum=False)],
    [extension("zstd", level=5, checksum=True)],
    [extension("gzip", level=9)],
    [extension("crc32c")],
    *(
        [extension("blosc", cname=cname, clevel=3, shuffle=shuffle, typesize=4, blocksize=0)]
        for cname in ("lz4", "lz4hc", "zlib", "zstd")
        for shuffle in ("noshuffle", "shuffle", "bitshuffle")
    ),
    [
        extension("crc32c"),
        extension("gzip", level=1),
        extension("zstd", level=1, checksum=False),
        extension("crc32c"),
    ],
]
MIXED_CHAIN = [
    {"id": name} for name in ("shuffle", "lz4", "fletcher32", "blosc", "bz2", "zlib", "lzma")
]


def create(library, path, zarr_format, chain, values=VALUES, chunks=CHUNKS):
    if zarr_format == 2:
        *filters, compressor = (numcodecs.get_codec(dict(codec)) for codec in chain)
        codecs = {"compressors": compressor, **({"filters": filters} if filters else {})}
    else:
        codecs = {"compressors": chain}
    dtype = str if values.dtype.kind == "T" else values.dtype
    array = library.create_array(
        path, shape=values.shape, chunks=chunks, dtype=dtype, zarr_format=zarr_format, **codecs
    )
    array[...] = values
    return array


def check_both_directions(tmp_path, zarr_format, chain, values=VALUES):
    for writer, reader in ((bz, zarr), (zarr, bz)):
        path = tmp_path / writer.__name__
        create(writer, path, zarr_format, chain, values)
        array = reader.open_array(path, mode="r")
        np.testing.assert_array_equal(array[...], values)
        np.testing.assert_array_equal(array[7, 3:9], values[7, 3:9])


def check_with_tensorstore(path, zarr_format):
    peer = open_tensorstore(path, zarr_format)
    np.testing.assert_array_equal(peer.read().result(), VALUES)
    peer.write(-VALUES).result()
    np.testing.assert_array_equal(bz.open_array(path, mode="r")[...], -VALUES)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("chain", [*([codec] for codec in NUMCODECS), MIXED_CHAIN], ids=str)
def test_numcodecs_with_zarr_python(tmp_path, zarr_format, chain):
    if zarr_format == 3:
        chain = [prefixed(codec) for codec in chain]
    check_both_directions(tmp_path, zarr_format, chain)


@pytest.mark.parametrize("chain", STANDARD_CHAINS, ids=str)
def test_standard_codecs_with_zarr_python_and_tensorstore(tmp_path, chain):
    check_both_directions(tmp_path, 3, chain)
    check_with_tensorstore(tmp_path / "blazarr", 3)


@pytest.mark.parametrize("codec", NUMCODECS_IN_TENSORSTORE, ids=str)
def test_v2_with_tensorstore(tmp_path, codec):
    create(bz, tmp_path, 2, [codec])
    check_with_tensorstore(tmp_path, 2)


@pytest.mark.parametrize("name", ["blosc", "crc32c", "gzip", "zstd"])
def test_peers_read_the_default_settings(tmp_path, name):
    create(bz, tmp_path, 3, [extension(name)])
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[...], VALUES)
    check_with_tensorstore(tmp_path, 3)


@pytest.mark.parametrize("name", ["blosc", "bz2", "crc32", "gzip", "lz4", "lzma", "zlib", "zstd"])
def test_strings_have_no_known_size(tmp_path, name):
    strings = np.strings.multiply(VALUES.astype("T"), 60)
    check_both_directions(tmp_path, 3, [prefixed({"id": name})], strings)


@pytest.mark.parametrize("name", ["adler32", "crc32", "crc32c", "fletcher32", "jenkins_lookup3"])
def test_checksums_match_numcodecs_at_awkward_sizes(tmp_path, name):
    random = np.random.default_rng(1)
    samples = [random.integers(1, 256, size, "u1") for size in (1, 2, 11, 12, 13, 24, 721)]
    for number, values in enumerate(
        [*samples, np.full(2, 255, "u1"), np.full(2**21 + 1, 255, "u1")]
    ):
        create(bz, tmp_path / str(number), 2, [{"id": name}], values, values.shape)
        expected = numcodecs.get_codec({"id": name}).encode(values)
        assert (tmp_path / str(number) / "0").read_bytes() == bytes(expected)


def masked_field():
    """Rounded numbers, with stretches of land."""
    field = np.random.default_rng(0).normal(35, 0.4, (4, 180, 360)).round(3).astype("f4")
    field[:, :20] = field[:, 60:120, 50:150] = -1e10
    return field


def sparse_counts():
    return np.random.default_rng(0).poisson(0.01, (300, 400)).astype("i4")


def counts_as_floats():
    return np.random.default_rng(0).poisson(0.1, (150, 400)).astype("f4")


def small_counts():
    return np.random.default_rng(0).poisson(5, (150, 400)).astype("u2")


@pytest.mark.parametrize("make", [masked_field, sparse_counts, counts_as_floats, small_counts])
@pytest.mark.parametrize(
    ("name", "level"),
    [*(("zstd", level) for level in (0, 1, 2, 3, 7)), *(("gzip", level) for level in range(1, 10))],
)
def test_a_named_level_packs_as_tightly_as_zarr_python(tmp_path, name, level, make):
    field = make()
    codec = extension(name, level=level, **({"checksum": False} if name == "zstd" else {}))
    ours, theirs = (
        library.create_array(tmp_path / folder, data=field, chunks=field.shape, compressors=[codec])
        for folder, library in (("ours", bz), ("theirs", zarr))
    )
    assert ours.nbytes_stored() <= 1.03 * theirs.nbytes_stored()


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_the_default_is_recorded_and_checksummed_and_peers_read_it(tmp_path, zarr_format):
    field = masked_field()
    array = bz.create_array(tmp_path, data=field, chunks=field.shape, zarr_format=zarr_format)
    assert zarr.open_array(tmp_path).compressors[0].level == 2
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[...], field)
    np.testing.assert_array_equal(open_tensorstore(tmp_path, zarr_format).read().result(), field)
    flip_byte(tmp_path / ("c/0/0/0" if zarr_format == 3 else "0.0.0"), -1)
    with pytest.raises(bz.errors.CorruptChunkError, match="checksum"):
        array[...]


def store_one_chunk(path, compressor, stored):
    metadata = {
        "zarr_format": 2,
        "shape": VALUES.shape,
        "chunks": VALUES.shape,
        "dtype": "<i4",
        "order": "C",
        "fill_value": 0,
        "filters": None,
        "compressor": compressor,
    }
    (path / ".zarray").write_text(json.dumps(metadata))
    (path / "0.0").write_bytes(stored)
    return bz.open_array(path, mode="r")


def in_halves(compress):
    return lambda values: compress(values[:25].tobytes()) + compress(values[25:].tobytes())


ODDITIES = {
    "zlib labelled gzip": ({"id": "gzip", "level": -1}, zlib.compress),
    "gzip members": ({"id": "gzip"}, in_halves(gzip.compress)),
    "bz2 streams": ({"id": "bz2", "level": "9"}, in_halves(bz2.compress)),
    "xz streams": ({"id": "lzma"}, in_halves(lzma.compress)),
    "lzma of any format": (
        {"id": "lzma", "format": lzma.FORMAT_AUTO},
        lambda values: lzma.compress(values, lzma.FORMAT_ALONE),
    ),
    "xz with filters": (
        {"id": "lzma", "filters": RAW_LZMA[0]},
        lambda values: lzma.compress(values, filters=RAW_LZMA[0]),
    ),
    "zstd frames": (
        {"id": "zstd", "level": 99, "checksum": False},
        in_halves(numcodecs.Zstd().encode),
    ),
    "blosc with spare bytes and keys": (
        {"id": "blosc", "cname": "lz4", "clevel": "5", "shuffle": -1, "nthreads": 1},
        lambda values: numcodecs.Blosc().encode(values) + b"spare",
    ),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_oddities_read_and_their_truncations_do_not(tmp_path, oddity):
    compressor, encode = ODDITIES[oddity]
    stored = encode(VALUES)
    np.testing.assert_array_equal(store_one_chunk(tmp_path, compressor, stored)[...], VALUES)
    for size in (0, len(stored) - 6):
        with pytest.raises(bz.errors.CorruptChunkError, match=compressor["id"]) as caught:
            store_one_chunk(tmp_path, compressor, stored[:size])[0, 0]
        assert caught.value.key == "0.0"


def test_blosc_refuses_a_chunk_of_2_gib_at_creation(tmp_path):
    with pytest.raises(ValueError, match="blosc"):
        bz.create_array(tmp_path / "a", shape=2**31, chunks=2**31, dtype="u1", compressors="blosc")
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("shards", [None, (200, 100)])
def test_fast_is_blosc_lz4_with_a_checksum_and_peers_read_it(tmp_path, shards):
    values = np.arange(40_000, dtype="f4").reshape(400, 100)
    layout = {"chunks": (100, 100), "shards": shards}
    array = bz.create_array(tmp_path, data=values, compressors="fast", **layout)
    blosc, checksum = (codec.to_dict() for codec in array.compressors)
    assert (blosc["configuration"]["cname"], checksum["name"]) == ("lz4", "crc32c")
    for peer in zarr.open_array(tmp_path), open_tensorstore(tmp_path, 3):
        np.testing.assert_array_equal(np.asarray(peer[...]), values)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_copy_can_be_fast_and_notices_damage(tmp_path, zarr_format):
    bz.create_array(tmp_path / "a", data=np.arange(1000), zarr_format=zarr_format)
    bz.copy(tmp_path / "a", tmp_path / "b", compressors="fast")
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "b")[...], np.arange(1000))
    chunk = tmp_path / ("b/c/0" if zarr_format == 3 else "b/0")
    chunk.write_bytes(chunk.read_bytes()[:50] + b"oops" + chunk.read_bytes()[54:])
    with pytest.raises(bz.errors.CorruptChunkError):
        bz.open_array(tmp_path / "b")[...]
