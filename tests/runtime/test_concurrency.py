"""Threads, processes, forks, futures and interrupts."""

import asyncio
import concurrent.futures
import multiprocessing
import os
import signal
import threading
import time

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from processes import locked, run_python

import blazarr as bz

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*may lead to deadlocks")
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def array(tmp_path):
    return bz.create_array(tmp_path, shape=(40,), chunks=(10,), dtype="i4")


@pytest.mark.parametrize("shards", [None, (400,)])
@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_that_share_a_chunk_lose_nothing(tmp_path, shards, in_memory):
    chunks = (100,) if shards else (400,)
    store = {} if in_memory else tmp_path
    array = bz.create_array(store, shape=(400,), chunks=chunks, shards=shards, dtype="i4")
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: array.write(i + 1, i), range(400)))
    assert_array_equal(array[...], np.arange(1, 401))


@pytest.mark.parametrize("shards", [None, (64,)])
def test_a_reader_sees_one_version_of_an_object(tmp_path, shards):
    chunks = (4,) if shards else (64,)
    array = bz.create_array(tmp_path, data=np.ones(64, "i8"), chunks=chunks, shards=shards)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [array.write(7**n % 10**15) for n in range(300)])
        while not writing.done():
            assert np.unique(array[...]).size == 1
        writing.result()


@pytest.mark.parametrize("shards", [None, (16,)])
def test_a_stale_handle_keeps_what_another_appended(tmp_path, shards):
    stale = bz.create_array(tmp_path, data=np.ones(5, "i4"), chunks=(8,), shards=shards)
    fresh = bz.open_array(tmp_path, mode="r+")
    fresh.append(np.full(6, 2))
    stale[...] = 0
    assert fresh[...].tolist() == [0] * 5 + [2] * 6


@pytest.mark.parametrize("change", [{"dtype": "f4"}, {"chunks": (20,)}, {"compressors": None}])
def test_a_stale_handle_does_not_write_into_a_replaced_array(array, tmp_path, change):
    array[0] = 1
    layout = {"shape": (40,), "chunks": (10,), "dtype": "i4"} | change
    new = bz.create_array(tmp_path, overwrite=True, **layout)
    with pytest.raises(bz.errors.StoreError, match="replaced"):
        array[:10] = 1
    array.refresh()
    array[1] = 2
    assert new[:2].tolist() == [0, 2]


@pytest.mark.parametrize("cache", [None, "1MiB"])
@pytest.mark.parametrize("change", [{"dtype": "f4"}, {"chunks": (20,)}, {"fill_value": 3}])
def test_a_stale_handle_does_not_misread_a_replaced_array(array, tmp_path, change, cache):
    array[...] = 1
    stale = bz.open_array(tmp_path, cache=cache)
    stale[...]
    layout = {"shape": (40,), "chunks": (10,), "dtype": "i4"} | change
    bz.create_array(tmp_path, overwrite=True, **layout)[:20] = 2
    for key in (..., [0, 39]):
        with pytest.raises(bz.errors.StoreError, match="replaced"):
            stale[key]
    stale.refresh()
    assert stale[0] == 2


def test_a_read_soon_notices_that_another_library_replaced_the_array(array, tmp_path):
    zarr.create_array(tmp_path, data=np.ones(40, "f4"), chunks=(10,), overwrite=True)
    time.sleep(1)
    with pytest.raises(bz.errors.StoreError, match="replaced"):
        array[0]


def test_children_forked_during_work_can_read_and_write(tmp_path):
    model = np.arange(64 * 4096).reshape(64, 4096)
    array = bz.create_array(tmp_path / "a", data=model, chunks=(2, 4096), shards=(16, 4096))
    results = bz.create_array(tmp_path / "b", shape=(12,), chunks=(12,), dtype="i8")
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            array.write_async(model).result()

    def child(i):
        array[i] = model[i]
        results[i] = array.read_async().result()[i].sum()

    busy = threading.Thread(target=keep_busy)
    busy.start()
    children = [FORK.Process(target=child, args=(i,), daemon=True) for i in range(12)]
    for process in children:
        process.start()
    for process in children:
        process.join(60)
    stop.set()
    busy.join()
    assert_array_equal(results[...], model[:12].sum(axis=1))


def test_a_waiting_write_releases_the_gil_and_answers_ctrl_c(array, tmp_path):
    with locked(tmp_path / "c/0"):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            array[0] = 1
    array[1] = 2
    assert array[:2].tolist() == [0, 2]


def test_ctrl_c_interrupts_a_long_read(tmp_path):
    array = bz.create_array(tmp_path, shape=(10**10,), chunks=(1,), dtype="u1")
    out = np.lib.stride_tricks.as_strided(np.ones(1, "u1"), array.shape, (0,))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        array.read(out=out)
    assert array[:3].tolist() == [0, 0, 0]


def test_async_writes_copy_their_values(array, tmp_path):
    values = np.arange(40, dtype="i4")
    with locked(tmp_path / "c/0"):
        future = array.write_async(values)
        values[...] = -1
        with pytest.raises(TimeoutError):
            future.result(timeout=0.01)
        assert not future.done()
    assert future.result() is None
    assert_array_equal(array.read_async().result(), np.arange(40))


def test_values_that_wait_to_be_written_stay_within_the_budget(tmp_path):
    script = """
import fcntl, struct, sys, threading, numpy as np, blazarr as bz
bz.configure(memory="16MiB")
values = np.ones(3 << 20, "u1")
array = bz.create_array(sys.argv[1], data=values, chunks=values.shape)
futures = []
def write():
    for _ in range(20):
        futures.append(array.write_async(values))
with open(f"{sys.argv[1]}/c/0.__lock", "wb") as file:
    fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
    (thread := threading.Thread(target=write)).start()
    thread.join(0.3)
    waiting = len(futures)
thread.join()
print(waiting <= 2, [future.result() for future in futures] == [None] * 20)
"""
    assert run_python(script, tmp_path).stdout == "True True\n"


def test_a_signal_handler_does_not_wait_for_the_budget_of_the_call_it_interrupted(tmp_path):
    script = """
import fcntl, signal, struct, sys, numpy as np, blazarr as bz
bz.configure(memory="8MiB")
values = np.ones(8 << 20, "u1")
a, b = (bz.create_array(f"{sys.argv[1]}/{n}", data=values, chunks=values.shape) for n in "ab")
file = open(f"{sys.argv[1]}/a/c/0.__lock", "wb")
fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
def handle(*_):
    b[0] = b[1] + 1
    file.close()
signal.signal(signal.SIGALRM, handle)
signal.setitimer(signal.ITIMER_REAL, 0.1)
a[0] = 3
print(a[0], b[0])
"""
    assert run_python(script, tmp_path).stdout == "3 2\n"


FIELD_WRITES = {
    "key": lambda array, field, value: array.__setitem__(field, value),
    "oindex": lambda array, field, value: array.oindex.__setitem__((slice(None), field), value),
    "vindex": lambda array, field, value: array.vindex.__setitem__((range(50), field), value),
    "blocks": lambda array, field, value: array.blocks.__setitem__((0, field), value),
    "fields": lambda array, field, value: array.set_basic_selection(..., value, fields=field),
    "async": lambda array, field, value: array.write_async(value, field).result(),
}


@pytest.mark.parametrize("write", FIELD_WRITES.values(), ids=FIELD_WRITES)
def test_writers_of_different_fields_keep_each_others_work(tmp_path, write):
    bz.create_array(tmp_path, shape=(50,), dtype=[("x", "i4"), ("y", "f8")], zarr_format=2)

    def count_up(field):
        array = bz.open_array(tmp_path)
        for turn in range(1, 60):
            write(array, field, turn)
            assert_array_equal(array.read(field), turn)

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(count_up, "xy"))


def test_async_calls_that_overlap_run_in_order(array, tmp_path):
    with locked(tmp_path / "c/0"):
        futures = [array.write_async(1), array.write_async(2, -1), array.read_async(np.s_[-2:])]
        with pytest.raises(TimeoutError):
            futures[1].result(timeout=0.02)
    assert futures[2].result().tolist() == [1, 2]


@pytest.mark.parametrize("compressors", ["zstd", "crc32c"])
def test_values_that_change_during_a_write_leave_a_readable_chunk(tmp_path, compressors):
    values = np.random.default_rng(0).integers(2**62, size=2**18)
    array = bz.create_array(tmp_path, data=values, chunks=values.shape, compressors=compressors)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [(array.write(values), array[0]) for _ in range(10)])
        while not writing.done():
            np.add(values, 1, out=values)
        assert len(writing.result()) == 10


def test_a_signal_handler_does_not_wait_forever_for_a_lock(array, tmp_path):
    before = signal.signal(signal.SIGUSR1, lambda *_: array.write(2, 1))
    try:
        with locked(tmp_path / "c/0"), pytest.raises(bz.errors.StoreError, match="signal handler"):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
            array[0] = 1
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_futures_can_be_awaited(array):
    async def main():
        await asyncio.gather(*(array.write_async(i, i) for i in range(40)))
        return await array.read_async(np.s_[::-1])

    assert_array_equal(asyncio.run(main()), np.arange(40)[::-1])


def test_cancelling(array, tmp_path):
    with locked(tmp_path / "c/0"):
        future = array.write_async(5, 0)
        assert future.cancel()
    with pytest.raises(concurrent.futures.CancelledError):
        future.result()
    finished = array.read_async(0)
    assert finished.result() == 0
    assert not finished.cancel()


def test_mistakes_raise_at_once_and_failures_at_the_result(array, tmp_path):
    with pytest.raises(IndexError):
        array.read_async([40])
    array[...] = 1
    (tmp_path / "c/2").write_bytes(b"torn")
    future = array.read_async()
    assert isinstance(future.exception(), bz.errors.CorruptChunkError)
    with pytest.raises(bz.errors.CorruptChunkError, match="c/2"):
        future.result()


def test_dropped_writes_finish_before_exit_and_report_failure(array, tmp_path):
    array[...] = -1
    (tmp_path / "c/3").write_bytes(b"torn")
    script = """
import sys, blazarr as bz
array = bz.open_array(sys.argv[1], mode="r+")
for i in range(31):
    array.write_async(i, i)
"""
    result = run_python(script, tmp_path)
    assert_array_equal(array[:30], np.arange(30))
    assert "CorruptChunkError" in result.stderr


def test_exit_while_a_daemon_thread_reads(array, tmp_path):
    script = """
import sys, threading, time, blazarr as bz
array = bz.open_array(sys.argv[1], mode="r")
def read():
    while True:
        array[...]
for _ in range(3):
    threading.Thread(target=read, daemon=True).start()
time.sleep(0.05)
"""
    result = run_python(script, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
