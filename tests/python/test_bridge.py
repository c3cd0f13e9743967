"""Stores of zarr-python: what is particular to reaching them through Python."""

import asyncio
import errno
import pickle
import threading

import fsspec
import numpy as np
import obstore
import pytest
import zarr
from peers import icechunk_store
from processes import run_python
from servers import Reply, status
from zarr.core.sync import sync
from zarr.storage import FsspecStore, MemoryStore, ObjectStore, WrapperStore

import blazarr as bz

VALUES = np.arange(1, 97, dtype="i4").reshape(8, 12)
SHARDED = {"chunks": (2, 3), "shards": (4, 6)}


def fsspec_store(folder):
    return FsspecStore.from_url(f"local://{folder}", storage_options={"auto_mkdir": True})


STORES = {
    "memory": lambda _: MemoryStore(),
    "local": zarr.storage.LocalStore,
    "wrapped": lambda folder: WrapperStore(zarr.storage.LocalStore(folder)),
    "fsspec": fsspec_store,
    "obstore": lambda folder: ObjectStore(obstore.store.LocalStore(folder, automatic_cleanup=True)),
    "obstore in memory": lambda _: ObjectStore(obstore.store.MemoryStore()),
    "icechunk": lambda _: icechunk_store(),
}


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    return STORES[request.param](tmp_path)


class Hooked(WrapperStore):
    """Awaits `hook(method, key, byte_range)` before each read and write."""

    def __init__(self, hook=None):
        super().__init__(ObjectStore(obstore.store.MemoryStore()))
        self.hook = hook

    async def get(self, key, prototype, byte_range=None):
        if self.hook:
            await self.hook("get", key, byte_range)
        return await super().get(key, prototype, byte_range)

    async def set(self, key, value):
        if self.hook:
            await self.hook("set", key, None)
        await super().set(key, value)

    async def getsize(self, key):
        return await self._store.getsize(key)


@pytest.mark.parametrize("layout", [{"chunks": (3, 5)}, SHARDED])
def test_each_library_reads_what_the_other_wrote(store, layout):
    theirs = zarr.create_array(store, name="g/theirs", data=VALUES, **layout)
    ours = bz.create_array(store, name="g/ours", shape=VALUES.shape, dtype="i4", **layout)
    ours[1:, :7] = bz.open_array(theirs.store_path)[1:, :7]
    expected = np.zeros_like(VALUES)
    expected[1:, :7] = VALUES[1:, :7]
    np.testing.assert_array_equal(zarr.open_array(store, path="g/ours")[:], expected)
    assert ours[5, 2] == VALUES[5, 2]
    assert sorted(bz.open_group(store, path="g", mode="r")) == ["ours", "theirs"]


def test_overwriting_resizing_and_deleting(store):
    root = bz.open_group(store, mode="w")
    root.create_array("a", data=VALUES, chunks=(2, 2))
    array = root.create_array("a", shape=(4,), chunks=(2,), dtype="u1", overwrite=True)
    array[:] = [1, 2, 3, 4]
    array.resize((1,))
    array.resize((4,))
    assert zarr.open_array(store, path="a")[:].tolist() == [1, 0, 0, 0]
    assert array.nchunks_initialized == 1
    del root["a"]
    assert list(zarr.open_group(store)) == []


def test_threads_that_share_a_shard_lose_nothing(store):
    bz.create_array(store, shape=(4, 10), chunks=(2, 5), shards=(4, 10), dtype="i4")

    def write_row(row):
        array = bz.open_array(store, mode="r+")
        for column in range(10):
            array[row, column] = 1 + row

    threads = [threading.Thread(target=write_row, args=(row,)) for row in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert bz.open_array(store)[:].tolist() == [[1 + row] * 10 for row in range(4)]


def test_a_shard_replaced_between_its_index_and_its_data_is_read_again():
    store = Hooked()
    array = bz.create_array(
        store, shape=(8,), chunks=(2,), shards=(8,), dtype="i4", compressors=None
    )
    array[:] = range(1, 9)
    newer = MemoryStore()
    bz.from_array(newer, data=array)[:2] = 0  # which moves the other chunks

    async def replace(_, key, byte_range):
        if hasattr(byte_range, "start"):
            store.hook = None
            await store.set(key, newer._store_dict[key])

    store.hook = replace
    assert array[2:4].tolist() == [3, 4]
    assert store.hook is None


def test_a_failure_is_an_error_that_holds_no_secret():
    async def fail(_, key, __):
        if key.startswith("c/"):
            raise OSError(errno.EACCES, "denied at https://me:hunter2@example.org/c?sig=hunter2")

    store = Hooked()
    array = bz.create_array(store, data=VALUES, chunks=(4, 4))
    store.hook = fail
    for access in (array.read, lambda: array.write(1)):
        with pytest.raises(
            bz.errors.StoreError, match=r"c/.*denied at https://example.org/c"
        ) as got:
            access()
        assert got.value.errno == errno.EACCES
        assert "hunter2" not in str(got.value)


def test_requests_overlap_up_to_the_configured_concurrency():
    waiting, peak = set(), []

    async def gather(_, key, __):
        waiting.add(key)
        peak.append(len(waiting))
        while max(peak) < 6:
            await asyncio.sleep(0.001)
        waiting.remove(key)

    store = Hooked()
    with zarr.config.set({"async.concurrency": 6}):
        array = bz.create_array(store, data=VALUES, chunks=(2, 2))
    store.hook = gather
    np.testing.assert_array_equal(array[:], VALUES)
    assert max(peak) == 6


def test_a_cancelled_write_cannot_land_on_a_later_one():
    started, release = threading.Event(), threading.Event()

    async def stall_first(method, _, __):
        if method == "set" and not started.is_set():
            started.set()
            await asyncio.to_thread(release.wait)

    store = Hooked()
    array = bz.create_array(store, shape=(2,), dtype="u1")
    store.hook = stall_first
    first = array.write_async(1)
    started.wait()
    first.cancel()
    threading.Timer(0.1, release.set).start()
    array[:] = 2
    release.wait()
    sync(asyncio.sleep(0.05))
    assert array[:].tolist() == [2, 2]


def test_inside_a_running_event_loop():
    array = bz.create_array(Hooked(), data=VALUES, chunks=(2, 2))

    async def read():
        return array[:], await array.read_async()

    for values in asyncio.run(read()):
        np.testing.assert_array_equal(values, VALUES)
    with pytest.raises(bz.errors.StoreError, match="event loop cannot wait for itself"):
        sync(read())


def test_exit_waits_for_a_stores_own_thread_that_has_just_answered(tmp_path):
    script = """
import sys, time, blazarr, obstore, zarr
from asyncio.selector_events import BaseSelectorEventLoop as Loop
wake = Loop._write_to_self
def wake_and_linger(loop):
    wake(loop)
    if sys._getframe(1).f_back is None:  # on a thread of obstore's
        time.sleep(0.2)
Loop._write_to_self = wake_and_linger
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.4)
sys.slow_exit = SlowExit()
print(blazarr.open_array(zarr.storage.ObjectStore(obstore.store.LocalStore(sys.argv[1]))).shape)
"""
    bz.create_array(tmp_path, data=VALUES)
    result = run_python(script, tmp_path)
    assert (result.stdout, result.stderr, result.returncode) == ("(8, 12)\n", "", 0)


@pytest.mark.parametrize("imports", ["blazarr, zarr", "zarr, blazarr"])
def test_exit_and_fork_with_requests_under_way(imports, tmp_path):
    script = f"""
import asyncio, os, sys, threading, warnings, {imports}
class Slow(zarr.storage.WrapperStore):
    async def get(self, *arguments, **keywords):
        await asyncio.sleep(0.02)
        return await super().get(*arguments, **keywords)
array = blazarr.create_array(Slow(zarr.storage.MemoryStore()), shape=(64,), chunks=(1,), dtype="u1")
array[:] = 7
def read_for_ever():
    try:
        while True:
            array[:]
    except Exception:
        pass
threading.Thread(target=read_for_ever, daemon=True).start()
warnings.simplefilter("ignore")
if os.fork() == 0:
    os._exit(int(array[:].sum() != 7 * 64))
print(os.wait()[1])
future = array.read_async()
"""
    result = run_python(script, tmp_path)
    assert (result.returncode, result.stdout) == (0, "0\n"), result.stderr


def test_a_read_only_store_is_opened_for_reading(tmp_path):
    bz.create_array(tmp_path, data=VALUES)
    store = ObjectStore(obstore.store.LocalStore(tmp_path), read_only=True)
    array = pickle.loads(pickle.dumps(bz.open_array(store)))
    np.testing.assert_array_equal(array[:], VALUES)
    with pytest.raises(bz.errors.ReadOnlyError):
        array[0, 0] = 1
    with pytest.raises(bz.errors.ReadOnlyError):
        bz.open_array(store, mode="r+")


def test_a_mapper_of_fsspec_is_a_store(tmp_path):
    bz.create_array(tmp_path, data=VALUES)
    np.testing.assert_array_equal(bz.open_array(fsspec.get_mapper(str(tmp_path)))[:], VALUES)


def test_an_array_of_zarr_python_is_not_lost_under_its_copy():
    store = MemoryStore()
    theirs = zarr.create_array(store, data=VALUES)
    bz.from_array(store, data=theirs, overwrite=True)
    np.testing.assert_array_equal(theirs[:], VALUES)


def test_a_cache_sees_writes_through_another_handle(store):
    bz.create_array(store, data=VALUES, chunks=(4, 4))
    cached = bz.open_array(store, mode="r", cache="1MiB")
    assert cached[0, 0] == 1
    bz.open_array(store, mode="r+")[0, 0] = 9
    assert cached[0, 0] == 9


def test_a_size_that_cannot_be_had_is_no_absent_shard(server):
    # For any failure to get a size over HTTP, fsspec says that there is no such file.
    def unless_ranged(request, answer):
        return answer() if request.headers["Range"] else Reply(503)

    bz.create_array(server.root / "a", data=VALUES, **SHARDED)
    array = bz.open_array(FsspecStore.from_url(f"{server.url}/a", read_only=True))
    server.misbehave(status(503), "HEAD")
    server.misbehave(unless_ranged, "GET /a/c", times=2)
    assert array[5, 2] == VALUES[5, 2]
    server.misbehave(unless_ranged, "GET /a/c")
    with pytest.raises(bz.errors.StoreError, match="c/0/0.*503"):
        array[0, 0]


def large_chunk_in(store):
    """The engine reads parts of so large a chunk, and for that asks its size first."""
    return bz.create_array(store, data=np.full(17 << 20, 7, "u1"), chunks=-1, compressors=None)


def test_only_get_tells_that_a_key_is_absent():
    class Doubting(Hooked):
        async def exists(self, key):
            return False  # as fsspec answers a failure

    assert large_chunk_in(Doubting())[5:8].tolist() == [7, 7, 7]


def test_a_size_that_is_never_the_values_is_an_error():
    class Cutting(Hooked):
        async def get(self, key, prototype, byte_range=None):
            value = await super().get(key, prototype, byte_range)
            return value[1:] if key == "c/0" and value is not None else value

    with pytest.raises(bz.errors.StoreError, match="c/0.*size"):
        large_chunk_in(Cutting()).read_async(np.s_[5:8]).result(timeout=60)


@pytest.mark.parametrize("wrap", [lambda store: store, WrapperStore])
def test_what_an_unknown_store_prints_is_not_shown(wrap):
    class Telling(MemoryStore):
        def __str__(self):
            return "password=hunter2"

    array = bz.create_array(wrap(Telling()), data=VALUES)
    assert "hunter2" not in f"{array!r} {array.store!r}"


def test_a_source_is_not_lost_under_its_copy_through_a_wrapper(store):
    source = bz.create_array(store, data=VALUES)
    bz.from_array(WrapperStore(store), data=source, overwrite=True)
    np.testing.assert_array_equal(source, VALUES)
