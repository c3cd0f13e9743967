"""`blazarr.dask`, on threads and on a cluster."""

import contextlib
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import xarray as xr
import zarr
from dask_cluster import cluster
from numpy.testing import assert_array_equal
from processes import run_python
from random_arrays import random_layout, random_values

import blazarr as bz

SHAPE = (60, 50)
LAYOUT = {"shape": SHAPE, "chunks": (4, 5), "shards": (16, 20), "dtype": "i4"}
VALUES = np.arange(1, 3001, dtype="i4").reshape(SHAPE)


@pytest.fixture
def array(tmp_path):
    return bz.create_array(tmp_path / "array", **LAYOUT)


@pytest.fixture(scope="module")
def client():
    with cluster() as client:
        yield client


def test_tasks_follow_shards_or_else_chunks(array):
    assert bz.dask.from_array(array).chunks == ((16, 16, 16, 12), (20, 20, 10))
    assert bz.dask.from_array(bz.zeros(7, chunks=3)).chunks == ((3, 3, 1),)
    uneven = bz.create_array(None, shape=9, chunks=[[2, 6, 1]], dtype="i1")
    assert bz.dask.from_array(uneven).chunks == ((2, 6, 1),)
    assert bz.dask.from_array(array, chunks=(25, -1)).chunks == ((25, 25, 10), (50,))


@pytest.mark.parametrize("limit", [100, 3000, 6000, 10**6])
def test_automatic_blocks_are_whole_shards(array, limit):
    with dask.config.set({"array.chunk-size": limit}):
        blocks = bz.dask.from_array(array, chunks="auto").chunks
    for sizes, edge in zip(blocks, array.shards, strict=True):
        assert not any(size % edge for size in sizes[:-1])
    assert (blocks == ((60,), (50,))) == (limit > array.nbytes)


def test_random_layouts_and_regions():
    random = np.random.default_rng(3)
    for _ in range(60):
        array = bz.create_array(None, **random_layout(random))
        expected = array[...]
        region = tuple(slice(*sorted(random.integers(n + 1, size=2).tolist())) for n in array.shape)
        region = region if random.random() < 0.5 else ()
        values = random_values(random, expected[region].shape, array.dtype)
        blocks = tuple(int(random.integers(1, n + 2)) + n // 4 for n in values.shape)
        with bz.profile() as profile:
            bz.dask.store(da.from_array(values, chunks=blocks), array, region=region)
        expected[region] = values
        assert_array_equal(bz.dask.from_array(array).compute(), expected)
        assert profile.stats["bytes_rewritten"] == profile.stats["chunks_merged"] == 0


def test_strings_and_selections():
    values = np.array([["a", "", "ü"], ["bc", "d", "e"]], np.dtypes.StringDType())
    array = bz.create_array(None, shape=(2, 3), chunks=(1, 2), dtype=str)
    bz.dask.store(da.from_array(values, chunks=(2, 1)), array)
    assert_array_equal(bz.dask.from_array(array)[::-1, [2, 0]].compute(), values[::-1, [2, 0]])


def test_a_slice_decodes_only_its_chunks(array):
    array[...] = VALUES
    with bz.profile() as profile:
        assert bz.dask.from_array(array)[5, 6:8].compute().tolist() == VALUES[5, 6:8].tolist()
    assert profile.stats["chunks_decoded"] == 1


def test_nothing_is_written_until_it_is_computed(array):
    pending = bz.dask.store(da.from_array(VALUES, chunks=7), array, compute=False)
    assert array.nchunks_initialized == 0
    dask.compute(pending)
    assert_array_equal(array[...], VALUES)


def test_mistakes_write_nothing(array):
    source = da.ones(SHAPE)
    with pytest.raises(ValueError, match=r"\(59, 50\).*\(60, 50\)"):
        bz.dask.store(source[1:], array)
    with pytest.raises(ValueError, match="region"):
        bz.dask.store(source[::2], array, region=slice(None, None, 2))
    with pytest.raises(TypeError, match="ndarray"):
        bz.dask.store(VALUES, array)
    with pytest.raises(bz.errors.ReadOnlyError):
        bz.dask.store(source, bz.open_array(array.store, mode="r"))
    assert array.nchunks_initialized == 0


def test_a_graph_holds_no_values(tmp_path):
    array = bz.array(np.random.default_rng(0).random(10**5), store=tmp_path, chunks=50_000)
    assert len(pickle.dumps(bz.dask.from_array(array))) < 4000


def test_tasks_start_no_threads_of_ours(tmp_path):
    script = """
import pathlib, sys, blazarr as bz, dask.array as da
def workers():
    names = pathlib.Path("/proc/self/task").glob("*/comm")
    return sum(name.read_text() == "blazarr-worker\\n" for name in names)
bz.configure(threads=4)
a = bz.create_array(sys.argv[1], shape=1 << 22, chunks=1 << 16, shards=1 << 21, dtype="f4")
bz.dask.store(da.ones(a.shape, dtype="f4"), a)
print(bz.dask.from_array(a).sum().compute(), workers(), a[...].sum(), workers() > 0)
"""
    result = run_python(script, tmp_path)
    assert result.stdout.split() == ["4.194304e+06", "0", "4.194304e+06", "True"], result.stderr


def test_a_later_read_on_a_cluster_sees_a_write(array, client):
    before = client.persist(bz.dask.from_array(array))
    assert client.compute(before.sum()).result() == 0
    bz.dask.store(da.from_array(VALUES, chunks=(7, 11)), array, scheduler=client)
    assert_array_equal(client.compute(bz.dask.from_array(array)).result(), VALUES)


@pytest.mark.parametrize(
    "make",
    [
        lambda _: bz.storage.MemoryStore(),
        lambda folder: bz.storage.ZipStore(folder / "a.zip", mode="w"),
        lambda _: zarr.storage.WrapperStore(zarr.storage.MemoryStore()),
        lambda folder: zarr.storage.FsspecStore.from_url(f"memory://{folder.name}"),
    ],
    ids=["memory", "zip", "zarr-python", "fsspec"],
)
def test_workers_do_not_write_to_their_own_copy_of_a_store(tmp_path, client, make):
    with make(tmp_path) as store:
        array = bz.create_array(store, **LAYOUT)
        with pytest.raises(TypeError) as caught:
            bz.dask.store(da.from_array(VALUES), array, scheduler=client)
    assert "other processes cannot write" in str(caught.getrepr())


def test_xarray_on_a_cluster(tmp_path, client):
    bz.open_group(tmp_path).create_array("v", dimension_names=["y", "x"], **LAYOUT)[...] = VALUES
    dataset = xr.open_dataset(tmp_path, engine="blazarr", chunks={}, chunk_cache="1MiB")
    assert dataset["v"].chunks == ((16, 16, 16, 12), (20, 20, 10))
    assert_array_equal(dataset["v"].mean("x").compute(scheduler=client), VALUES.mean(axis=1))


def die_midway(folder):
    """Has this process killed while it writes a shard, once some have been stored."""

    def watch():
        while len(list(Path(folder).glob("c/*/?"))) < 3:
            time.sleep(0.001)
        while True:
            for name in os.listdir("/proc/self/fd"):
                with contextlib.suppress(FileNotFoundError):
                    if os.readlink(f"/proc/self/fd/{name}").startswith(f"{folder}/c/"):
                        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


@pytest.mark.parametrize(
    "store",
    [bz.dask.store, lambda source, target, **how: da.store(source, target, lock=False, **how)],
    ids=["realigned", "as it is"],
)
def test_unaligned_blocks_and_a_worker_killed_in_a_write(tmp_path, client, store):
    folder, shape = str(tmp_path / "array"), (1500, 1300)
    layout = {"chunks": (64, 64), "shards": (256, 256), "compressors": "gzip"}
    array = bz.create_array(folder, shape=shape, dtype="i4", **layout)
    rows, columns = da.arange(shape[0], chunks=330), da.arange(shape[1], chunks=210)
    client.wait_for_workers(2)
    victim, pid = client.run(os.getpid).popitem()
    client.run(die_midway, folder, workers=[victim])
    # On a busy machine, the victim's last write may end before its watcher has a turn.
    for offset in range(1, 10):
        store(rows[:, None] * 7919 + columns + offset, array, scheduler=client)
        if not psutil.pid_exists(pid):
            break
    assert not psutil.pid_exists(pid)
    expected = np.arange(shape[0])[:, None] * 7919 + np.arange(shape[1]) + offset
    assert_array_equal(zarr.open_array(folder)[...], expected)
    assert not list(Path(folder).rglob("*.__lock"))
