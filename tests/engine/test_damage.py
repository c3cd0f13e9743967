"""A damaged or unreadable chunk is an error that names it, and never the fill value."""

import itertools
import os
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import blazarr as bz
from blazarr.errors import CorruptChunkError, StoreError

MODEL = np.arange(1, 101, dtype="i4").reshape(10, 10)
PLAIN_INDEX = {"index_codecs": [bz.codecs.BytesCodec()]}


def damage(path, change):
    data = change(path.read_bytes())
    path.unlink()
    path.write_bytes(data)


def flip_middle(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 4]) + data[middle + 1 :]


@pytest.mark.parametrize("compressors", [None, "zstd", "blosc", "gzip", "crc32c"])
@pytest.mark.parametrize("shards", [None, (6, 10)])
@pytest.mark.parametrize("change", [lambda d: b"", lambda d: d[:-1], lambda d: d[: len(d) // 2]])
def test_a_truncated_chunk(tmp_path, compressors, shards, change):
    array = bz.create_array(
        tmp_path, data=MODEL, chunks=(6, 10), shards=shards, compressors=compressors
    )
    damage(tmp_path / "c/1/0", change)
    for key in (..., (6, 0), ([7], [3])):
        with pytest.raises(CorruptChunkError) as caught:
            array[key]
        assert caught.value.key == "c/1/0"
        assert str(tmp_path) in str(caught.value)
    assert_array_equal(array[:6], MODEL[:6])


def test_the_default_compressor_notices_a_flipped_bit(tmp_path):
    values = np.random.default_rng(0).bytes(300_000)
    array = bz.create_array(tmp_path, data=np.frombuffer(values, "u1"), chunks=(len(values),))
    damage(tmp_path / "c/0", flip_middle)
    with pytest.raises(CorruptChunkError, match="checksum"):
        array[0]


@pytest.mark.parametrize("compressors", [None, "zstd", "blosc", "gzip"])
@pytest.mark.parametrize("length", [9, 11, 10**6])
def test_a_chunk_of_the_wrong_size(tmp_path, compressors, length):
    array = bz.create_array(tmp_path / "a", data=MODEL[0], chunks=(10,), compressors=compressors)
    other = np.ones(length, "i4")
    bz.create_array(tmp_path / "b", data=other, chunks=(length,), compressors=compressors)
    os.replace(tmp_path / "b/c/0", tmp_path / "a/c/0")
    for key in (..., 0):
        with pytest.raises(CorruptChunkError):
            array[key]


@pytest.mark.parametrize(
    ("stated", "used"), list(itertools.permutations([None, "zstd", "blosc", "gzip", "lz4"], 2))
)
def test_a_chunk_from_another_codec_than_the_metadata_names(tmp_path, stated, used):
    array = bz.create_array(tmp_path / "a", data=MODEL, compressors=stated)
    bz.create_array(tmp_path / "b", data=MODEL, compressors=used)
    os.replace(tmp_path / "b/c/0/0", tmp_path / "a/c/0/0")
    for key in (..., (0, 0)):
        with pytest.raises(CorruptChunkError):
            array[key]


@pytest.mark.parametrize("location", ["start", "end"])
@pytest.mark.parametrize(
    "entry",
    [(10**6, 200), (0, 10**6), (2**64 - 1, 200), (2**64 - 100, 200), "into the index"],
)
def test_a_bad_shard_entry_spoils_only_its_chunk(tmp_path, location, entry):
    codec = bz.codecs.ShardingCodec(chunk_shape=(5, 10), index_location=location, **PLAIN_INDEX)
    array = bz.create_array(
        tmp_path, data=MODEL, chunks=(10, 10), serializer=codec, compressors=None
    )
    at = 0 if location == "start" else 400
    if entry == "into the index":
        entry = (16, 200) if location == "start" else (216, 200)
    damage(tmp_path / "c/0/0", lambda d: d[:at] + struct.pack("<QQ", *entry) + d[at + 16 :])
    with pytest.raises(CorruptChunkError, match="index"):
        array[0]
    assert_array_equal(array[5:], MODEL[5:])
    array[:5] = 7
    assert_array_equal(array[:, 0], [7] * 5 + MODEL[5:, 0].tolist())


@pytest.mark.parametrize("shards", [None, (12, 12)])
@pytest.mark.parametrize("whole", [..., np.ones((10, 10), bool), np.s_[np.arange(10)[::-1], :]])
def test_a_write_that_covers_a_damaged_chunk_repairs_it(tmp_path, shards, whole):
    array = bz.create_array(tmp_path, data=MODEL, chunks=(6, 6), shards=shards)
    for path in (tmp_path / "c").glob("*/*"):
        path.write_bytes(b"torn")
    with pytest.raises(CorruptChunkError):
        array[9, 9] = 1
    assert {path.read_bytes() for path in (tmp_path / "c").glob("*/*")} == {b"torn"}
    array[whole] = MODEL[whole]
    assert_array_equal(array[...], MODEL)


@pytest.mark.parametrize("shards", [None, (5, 10)])
@pytest.mark.parametrize(
    "replace", [os.mkdir, os.mkfifo, lambda p: p.symlink_to("nowhere"), lambda p: p.symlink_to(p)]
)
def test_something_else_in_a_chunks_place(tmp_path, shards, replace):
    array = bz.create_array(tmp_path, data=MODEL, chunks=(5, 5), shards=shards)
    (tmp_path / "c/1/0").unlink()
    replace(tmp_path / "c/1/0")
    with pytest.raises(StoreError, match="c/1/0"):
        array[...]
    with pytest.raises(StoreError, match="c/1/0"):
        array[5, 0] = 1


def test_only_chunks_that_equal_the_fill_value_bit_for_bit_are_left_out():
    zeros = bz.create_array({}, shape=(4,), chunks=(2,), dtype="f4", fill_value=0.0)
    zeros[...] = [0.0, 0.0, 0.0, -0.0]
    assert (zeros.nchunks_initialized, np.signbit(zeros[3])) == (1, True)
    zeros[3] = 0
    assert zeros.nchunks_initialized == 0
    nulls = bz.create_array({}, shape=(4,), chunks=(2,), dtype="f4", fill_value=None, zarr_format=2)
    nulls[...] = 0
    assert nulls.nchunks_initialized == 2
