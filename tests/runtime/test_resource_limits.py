"""Kills, full disks and scarce memory, each in a process of its own."""

import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from metadata_documents import V2, write_array

import blazarr as bz

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*may lead to deadlocks")
FORK = multiprocessing.get_context("fork")
MIB = 1 << 20

layouts = pytest.mark.parametrize("shards", [None, (4, MIB // 4)])


def in_child(work, *arguments):
    with ProcessPoolExecutor(1, FORK) as pool:
        return pool.submit(work, *arguments).result()


def create_rows(path, shards):
    """Each row is a chunk, and holds one value."""
    ones = np.ones((8, MIB // 4), "u1")
    return bz.create_array(path, data=ones, chunks=(1, MIB // 4), shards=shards, compressors=None)


def row_values(path):
    rows = zarr.open_array(path, mode="r")[...]
    assert (rows == rows[:, :1]).all()
    return rows[:, 0].tolist()


def stray_files(path):
    files = (file for file in path.rglob("*") if file.is_file())
    return [file for file in files if file.name not in ("0", "zarr.json")]


def limit_files(size):
    """Past it, a write fails as on a full disk: after a part has been stored."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def write_for_ever(array, started):
    for value in range(2, 10**9):
        array[...] = value % 200 + 1
        started.set()


@layouts
def test_a_kill_leaves_each_chunk_whole_and_a_retry_succeeds(tmp_path, shards):
    array = create_rows(tmp_path, shards)
    for _ in range(5):
        started = FORK.Event()
        child = FORK.Process(target=write_for_ever, args=(array, started))
        child.start()
        running = started.wait(60)
        child.kill()
        child.join()
        assert running
        assert 0 not in row_values(tmp_path)
    array[...] = 255
    assert (row_values(tmp_path), stray_files(tmp_path)) == ([255] * 8, [])


def write_to_a_full_disk(path):
    array = bz.open_array(path)
    limit_files(1000)
    changes = [
        lambda: array.write(2),
        lambda: array.write(2, (0, 0)),
        lambda: array.attrs.update(note="x" * 1000),
    ]
    for change in changes:
        with pytest.raises(bz.errors.StoreError, match=str(path)):
            change()


@layouts
def test_a_full_disk_is_an_error_that_changes_nothing(tmp_path, shards):
    create_rows(tmp_path, shards)
    in_child(write_to_a_full_disk, tmp_path)
    assert (row_values(tmp_path), stray_files(tmp_path)) == ([1] * 8, [])
    assert not zarr.open_array(tmp_path, mode="r").attrs


def close_on_a_full_disk(file):
    store = bz.storage.ZipStore(file, mode="a")
    bz.open_array(store).attrs["note"] = 1
    limit_files(MIB)
    with pytest.raises(bz.errors.StoreError):
        store.close()


def test_a_full_disk_leaves_a_zip_file_whole(tmp_path):
    file = tmp_path / "a.zip"
    with bz.storage.ZipStore(file, mode="w") as store:
        create_rows(store, None)
    before = file.read_bytes()
    in_child(close_on_a_full_disk, file)
    assert (file.read_bytes(), os.listdir(tmp_path)) == (before, ["a.zip"])


def write_column(array, column):
    for row in range(len(array)):
        array[row, column] = column + 1


def test_processes_that_share_a_shard_lose_nothing(tmp_path):
    array = bz.create_array(tmp_path, shape=(30, 4), chunks=(5, 2), shards=(30, 4), dtype="i2")
    with ProcessPoolExecutor(4, FORK) as pool:
        list(pool.map(write_column, [array] * 4, range(4)))
    assert zarr.open_array(tmp_path, mode="r")[...].tolist() == [[1, 2, 3, 4]] * 30


def peak_growth(work, path):
    """How much more memory the process holds at the worst moment of `work`."""

    def status(field):
        return int(Path("/proc/self/status").read_text().partition(field)[2].split()[0]) << 10

    bz.configure(memory="16MiB")
    before = status("VmRSS:")
    work(path)
    return status("VmHWM:") - before


def use_a_full_shard(path):
    shape = (256, MIB)
    array = bz.create_array(
        path, shape=shape, chunks=(1, MIB), shards=shape, dtype="u1", compressors=None
    )
    array[...] = 1
    array[100, 5] = 2
    assert array[:, 5].sum() == 257
    array.resize((200, MIB))
    assert (path / "c/0/0").stat().st_size // MIB == 200
    (path / "c/0/0").unlink()


def use_a_sparse_shard(path):
    shape = (MIB, MIB // 4)
    array = bz.create_array(path, shape=shape, chunks=(1024, 1024), shards=shape, dtype="u1")
    array[0, 0] = array[-1, -1] = 1
    array.resize((10, 10))
    array.resize(shape)
    assert (array[0, 0], array[-1, -1]) == (1, 0)


def read_a_chunk_that_inflates(path):
    with pytest.raises(bz.errors.CorruptChunkError):
        bz.open_array(path)[...]


@pytest.mark.parametrize("work", [use_a_full_shard, use_a_sparse_shard])
def test_a_giant_shard_stays_within_the_memory_budget(tmp_path, work):
    assert in_child(peak_growth, work, tmp_path) < 64 * MIB


@pytest.mark.parametrize("name", ["zstd", "blosc", "zlib", "lz4"])
def test_decoding_stops_at_the_expected_size(tmp_path, name):
    chunk = numcodecs.get_codec({"id": name}).encode(np.zeros(64 * MIB, "u1"))
    write_array(tmp_path, V2 | {"compressor": {"id": name}}, chunk)
    assert in_child(peak_growth, read_a_chunk_that_inflates, tmp_path) < 32 * MIB
