"""The options of a read, and what it costs in memory."""

import array as stdlib_array
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import blazarr as bz

MODEL = np.arange(12 * 10, dtype="i4").reshape(12, 10)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture
def array(tmp_path):
    return bz.create_array(tmp_path / "a", data=MODEL, chunks=(4, 10))


@pytest.mark.parametrize(
    "view", [lambda m: m[:12, :10], lambda m: m[::-2, ::2], lambda m: m.T[:12, 3:13]]
)
def test_out_with_any_strides_changes_nothing_else(array, view):
    memory, expected = np.full((24, 20), -1, "i4"), np.full((24, 20), -1, "i4")
    out = view(memory)
    assert array.read(out=out) is out
    view(expected)[...] = MODEL
    assert_array_equal(memory, expected)


def test_out_as_a_buffer_and_as_dlpack(array):
    buffer, tensor = stdlib_array.array("i", [0] * 10), np.zeros(10, "i4")
    array.read(3, out=buffer)
    array.read(4, out=OnlyDLPack(tensor))
    assert (buffer.tolist(), tensor.tolist()) == (MODEL[3].tolist(), MODEL[4].tolist())


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        (np.zeros((12, 10), "i8"), "never cast"),
        (np.zeros((12, 10), ">i4"), "never cast"),
        (np.zeros((10, 12), "i4"), "shape"),
        (np.broadcast_to(np.int32(0), (12, 10)), "read-only"),
    ],
)
def test_a_wrong_out_is_refused(array, out, cause):
    with pytest.raises(ValueError, match=cause):
        array.read(out=out)


@pytest.mark.parametrize("shards", [None, (8, 10)])
def test_missing_chunks_raise_on_request(tmp_path, shards):
    array = bz.create_array(tmp_path, shape=(12, 10), chunks=(4, 10), shards=shards, dtype="i4")
    array[:4] = MODEL[:4]
    assert_array_equal(array.read(np.s_[:4], missing="raise"), MODEL[:4])
    for row in (4, 11):
        with pytest.raises(bz.errors.ChunkNotFoundError, match="c/./0"):
            array.read(row, missing="raise")


@pytest.mark.parametrize("compressors", [None, "zstd", "gzip", "blosc", ["zstd", "crc32c"]])
@pytest.mark.parametrize("shards", [None, (12, 10)])
def test_zero_copy_takes_whole_rows_of_chunks(tmp_path, compressors, shards):
    array = bz.create_array(
        tmp_path, data=MODEL, chunks=(4, 10), shards=shards, compressors=compressors
    )
    assert_array_equal(array.read(np.s_[4:], zero_copy=True), MODEL[4:])
    with pytest.raises(ValueError, match="zero_copy is not possible: .* not one run"):
        array.read(np.s_[:, :5], zero_copy=True)


def test_zero_copy_of_part_of_a_chunk_needs_it_uncompressed(array, tmp_path):
    raw = bz.create_array(tmp_path / "raw", data=MODEL, chunks=(4, 10), compressors=None)
    assert_array_equal(raw.read(np.s_[1:7], zero_copy=True), MODEL[1:7])
    with pytest.raises(ValueError, match="only part of this chunk"):
        array.read(np.s_[1:7], zero_copy=True)


def test_an_erased_array_is_not_read_as_the_fill_value(array, tmp_path):
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(bz.errors.StoreError, match="no longer there"):
        array[...]
    with pytest.raises(bz.errors.StoreError, match="no longer there"):
        array[0] = 1
    assert not (tmp_path / "a").exists()


def test_a_kept_shard_index_is_checked_against_the_file(tmp_path):
    reader = bz.create_array(tmp_path, data=MODEL, chunks=(2, 5), shards=(12, 10))
    writer = bz.open_array(tmp_path, mode="r+")
    for value in (7, 8, 0, 9):
        reader[0]
        writer[...] = value
        assert_array_equal(reader[0], value)


def test_a_result_is_never_reused_while_it_lives():
    array = bz.create_array({}, shape=(2, 2**19), chunks=(1, 2**19), dtype="i4")
    array[0], array[1] = 1, 2
    view = array[0][5:]
    for _ in range(3):
        assert (array[1] == 2).all()
    assert (view == 1).all()


MASK_MIB = 16 + 4  # its copy, and 8 bytes for each stretch of 32
PRELUDE = """
import re, sys, numpy as np, blazarr as bz
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
bz.configure(threads=2)
"""
PEAK = f"""{PRELUDE}
array, before = bz.open_array(sys.argv[1], mode="r"), peak()
size = array[...].nbytes
print((peak() - before) / size)
"""


@pytest.mark.parametrize(
    ("chunks", "shards", "compressors"),
    [
        ((5000, 5000), None, "zstd"),
        ((5000, 5000), None, None),
        ((5000, 50), None, "zstd"),
        ((100, 100), (5000, 5000), "blosc"),
    ],
)
def test_a_read_needs_little_more_than_its_output(tmp_path, chunks, shards, compressors):
    values = np.arange(5000 * 5000, dtype="i4").reshape(5000, 5000)
    bz.create_array(tmp_path, data=values, chunks=chunks, shards=shards, compressors=compressors)
    assert float(subprocess.check_output([sys.executable, "-c", PEAK, tmp_path])) < 1.15


@pytest.mark.parametrize(
    ("statement", "mebibytes"),
    [
        ("array[mask]", 16 + MASK_MIB + 8),
        ("array[mask] = 1", MASK_MIB + 8),
        ("array[...] = np.broadcast_to(np.arange(256.0), array.shape)", 8),
        ("raw[np.random.default_rng(0).integers(raw.size, size=20_000)]", 8),
    ],
)
def test_masks_broadcasts_and_points_take_little_memory(tmp_path, statement, mebibytes):
    bz.create_array(tmp_path / "a", shape=(256,) * 3, chunks=(32,) * 3, dtype="u1")[...] = 2
    bz.create_array(tmp_path / "b", shape=2**25, chunks=2**25, dtype="u1", compressors=None)[
        ...
    ] = 2
    script = f"""{PRELUDE}
array, raw = bz.open_array(sys.argv[1] + "/a"), bz.open_array(sys.argv[1] + "/b")
mask, _ = np.ones(array.shape, bool), np.random.default_rng(0)
before = peak()
{statement}
print((peak() - before) / 2**20)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script, tmp_path])) < mebibytes
