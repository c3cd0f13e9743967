"""The cache of decoded chunks, and point selections through it."""

import concurrent.futures
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import blazarr as bz

CHUNK_BYTES = 8000
MODEL = np.arange(1, 100_001, dtype="i8").reshape(100, 1000)


@pytest.fixture(params=[None, (10, 1000)], ids=["plain", "sharded"])
def path(request, tmp_path):
    """An array with a chunk for each row."""
    bz.create_array(tmp_path, name="a", data=MODEL, chunks=(1, 1000), shards=request.param)
    return tmp_path / "a"


def decoded_by(work):
    with bz.profile() as profile:
        work()
    return profile.stats["chunks_decoded"]


def test_every_kind_of_selection_is_served_without_the_store(path):
    array = bz.open_array(path, mode="r", cache="1MiB")
    array[...]
    keys = [5, np.s_[::-3, 7:9], ([1, 99], [0, 5]), (3, [4, 4]), MODEL % 7 == 0, np.s_[[2, 1], :]]
    with bz.profile() as profile:
        for key in keys:
            assert_array_equal(array[key], MODEL[key])
    assert [profile.stats[name] for name in ("requests", "chunks_decoded", "cache_misses")] == [
        0
    ] * 3
    assert array.cache.nbytes == MODEL.nbytes


@pytest.mark.parametrize("cache", [None, 0, CHUNK_BYTES - 1, 10 * CHUNK_BYTES, "1MiB"])
def test_each_touched_chunk_is_decoded_once_per_call(path, cache):
    array, random = bz.open_array(path, cache=cache), np.random.default_rng(0)
    points = (random.integers(40, size=50_000) * 2, random.integers(-1000, 1000, size=50_000))
    assert decoded_by(lambda: assert_array_equal(array.vindex[points], MODEL[points])) == 40
    assert_array_equal(array.vindex[points], MODEL[points])
    assert decoded_by(lambda: array.vindex.__setitem__(points, np.arange(50_000))) == 40
    expected = MODEL.copy()
    expected[points] = np.arange(50_000)
    assert_array_equal(array[...], expected)


def test_cached_points_in_absent_chunks(tmp_path):
    bz.create_array(tmp_path, shape=(40,), chunks=(10,), dtype="i2", fill_value=-1)[:10] = 5
    array, points = bz.open_array(tmp_path, cache="1MiB"), np.arange(40)[::-1].copy()
    for _ in range(2):
        assert array[points].tolist() == [-1] * 30 + [5] * 10
    with pytest.raises(bz.errors.ChunkNotFoundError):
        array.read(points, missing="raise")
    with pytest.raises(IndexError, match="index 40"):
        array[points + 1]


def test_a_scan_does_not_flush_what_is_hot(path):
    array = bz.open_array(path, mode="r", cache=10 * CHUNK_BYTES)
    array[:5], array[:5]
    array[...]
    for row in range(5, 100):
        array[row, :500], array[row, 500:]
        assert array.cache.nbytes <= 10 * CHUNK_BYTES
    assert decoded_by(lambda: array[:5]) == 0


def test_a_chunk_that_only_a_scan_used_is_not_protected_when_it_returns(path):
    array = bz.open_array(path, mode="r", cache=10 * CHUNK_BYTES)
    array[:5], array[:5]
    array[6:]
    # Each of the first rows evicts the next.
    for row in range(5, 100):
        array[row]
    assert decoded_by(lambda: array[:5]) == 0


def test_the_least_recently_used_chunk_is_evicted(path):
    array = bz.open_array(path, mode="r", cache=4 * CHUNK_BYTES)
    for row in range(4):
        array[row, 0]
    array[1, 1], array[0, 1], array[3, 1]  # further on, so none is protected
    array[10, 0], array[11, 0]
    assert decoded_by(lambda: (array[0, 2], array[3, 2])) == 0


def test_threads_that_evict_each_other_s_chunks_read_rightly_and_leak_nothing(path):
    array = bz.open_array(path, cache=6 * CHUNK_BYTES)

    def work(seed):
        for row in np.random.default_rng(seed).integers(12, size=300):
            if row == seed:
                array[row] = MODEL[row]
            assert_array_equal(array[row : row + 3], MODEL[row : row + 3])
            assert_array_equal(array[[row, 0], [5, 6]], MODEL[[row, 0], [5, 6]])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    array.cache.clear()
    assert array.cache.nbytes == 0


def test_repeated_gathers_larger_than_the_cache_displace_idle_chunks(path):
    array = bz.open_array(path, mode="r", cache=19 * CHUNK_BYTES)
    array[:19], array[:19]
    counts = [decoded_by(lambda: array[np.arange(50, 70), 0]) for _ in range(6)]
    assert (counts[0], counts[-1]) == (20, 1)


def test_an_edge_chunk_cached_under_a_shorter_shape_is_read_again(tmp_path):
    bz.create_array(tmp_path, data=np.full(3, 7), chunks=(10,))
    array = bz.open_array(tmp_path, cache="1MiB")
    array[...]
    zarr.open_array(tmp_path).append([8, 8])
    assert bz.open_array(tmp_path, cache=array.cache)[[2, 3, 4]].tolist() == [7, 8, 8]


def test_out_may_be_the_index_array():
    model = np.arange(10_000)[::-1]
    array = bz.open_array(bz.array(model, chunks=1000).store, cache="1MiB")
    array[:5000]
    indices = np.arange(10_000)
    assert_array_equal(array.read(indices, out=indices), model)


def test_a_new_working_set_displaces_the_old(path):
    array = bz.open_array(path, mode="r", cache=10 * CHUNK_BYTES)
    for start in (0, 20, 40):
        counts = [decoded_by(lambda s=start: array[s : s + 8]) for _ in range(4)]
        assert counts[0] == 8
        assert counts[-1] == 0


def test_threads_that_want_one_chunk_decode_it_once(tmp_path):
    values = np.random.default_rng(0).integers(100, size=2**20)
    bz.create_array(tmp_path, data=values, chunks=values.shape)
    array, barrier = bz.open_array(tmp_path, cache="16MiB"), threading.Barrier(8)

    def read(i):
        barrier.wait()
        return array[i]

    with concurrent.futures.ThreadPoolExecutor(8) as pool, bz.profile() as profile:
        assert list(pool.map(read, range(8))) == values[:8].tolist()
    assert profile.stats["chunks_decoded"] == 1


def test_this_process_s_writes_show_at_once_through_any_handle(path, tmp_path):
    array = bz.open_array(path, mode="r", cache="1MiB")
    array[...]
    (tmp_path / "link").symlink_to(path)
    bz.open_group(tmp_path)["a"][3] = -3
    bz.open_array(tmp_path / "link")[4] = 0
    decoded = decoded_by(lambda: assert_array_equal(array[2:6, 0], [2001, -3, 0, 5001]))
    assert decoded == (3 if array.shards else 1)  # a shard has one version for all its chunks
    other = bz.open_array(path)
    other.resize((15, 1000))
    other.resize((100, 1000))
    assert_array_equal(array[15:], 0)


def test_a_write_is_never_followed_by_an_older_value(path):
    array, stop = bz.open_array(path, cache="1MiB"), threading.Event()

    def keep_reading():
        while not stop.is_set():
            array[:20]

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(keep_reading) for _ in range(2)]
        try:
            for value in range(300):
                array[value % 20, 0] = value
                assert array[value % 20, 0] == value
        finally:
            stop.set()
    assert [reader.result() for reader in readers] == [None, None]


def test_other_writers_show_after_refresh(path):
    group = bz.open_group(path.parent, mode="r", cache="1MiB")
    array = group["a"]
    for value, handle in [(-1, array), (-2, group)]:
        before = array[0, 0]
        zarr.open_array(path)[0, 0] = value
        assert array[0, 0] == before
        handle.refresh()
        assert array[0, 0] == value


@pytest.mark.parametrize("create", [bz.create_array, zarr.create_array])
def test_a_replaced_array_is_not_read_from_the_old_one_s_chunks(path, create):
    cache = bz.Cache("1MiB")
    bz.open_array(path, cache=cache)[...]
    create(path, data=np.ones((2, 5000), "f8"), chunks=(1, 5000), overwrite=True)
    assert_array_equal(bz.open_array(path, cache=cache)[...], 1)


def test_overwriting_with_the_same_layout_empties_the_cache(tmp_path):
    group = bz.open_group(tmp_path, cache="1MiB")
    assert group.create_array("a", data=np.ones(4), chunks=(2,))[0] == 1
    assert group.create_array("a", shape=(4,), dtype="f8", chunks=(2,), overwrite=True)[0] == 0


def test_arrays_share_one_limit_and_handles_share_chunks(tmp_path):
    group = bz.open_group(tmp_path, cache=bz.Cache(30 * CHUNK_BYTES))
    for name in ("a", "b/c"):
        group.create_array(name, data=MODEL, chunks=(1, 1000))[:20]
    assert group.cache.nbytes == 30 * CHUNK_BYTES
    assert decoded_by(lambda: group["b"]["c"][:20]) == 0
    group.cache.clear()
    assert group.cache.nbytes == 0


def test_unpickled_handles_share_a_cache(path):
    array = bz.open_array(path, mode="r", cache="1MiB")
    script = "import pickle, sys; a, b = map(pickle.loads, [sys.stdin.buffer.read()] * 2);"
    script += "a[0]; print(b.cache.nbytes, b.cache.max_bytes)"
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(array))
    assert output.split() == [b"8000", b"1048576"]


def test_prefetch(path):
    array = bz.open_array(path, mode="r", cache=30 * CHUNK_BYTES)
    for start in range(0, 100, 10):
        assert array.prefetch(np.s_[start : start + 10]).result() is None
        assert decoded_by(lambda s=start: array[max(s - 10, 0) : s + 10]) == 0
    with pytest.raises(ValueError, match="cache"):
        bz.open_array(path).prefetch(0)


def test_a_failed_decode_is_not_kept(tmp_path):
    bz.create_array(tmp_path, data=MODEL[0], chunks=(1000,))
    array, whole = bz.open_array(tmp_path, cache="1MiB"), (tmp_path / "c/0").read_bytes()
    (tmp_path / "c/0").write_bytes(whole[:-1])
    for _ in range(2):
        with pytest.raises(bz.errors.CorruptChunkError, match="c/0"):
            array[[0]]
    (tmp_path / "c/0").write_bytes(whole)
    assert_array_equal(array[...], MODEL[0])


def test_cached_data_never_changes(tmp_path):
    bz.create_array(tmp_path, data=MODEL.astype(">i4"), zarr_format=2)
    array = bz.open_array(tmp_path, cache="1MiB")
    for _ in range(3):
        values = array[...]
        assert_array_equal(values, MODEL)
        values[...] = 0


@pytest.mark.parametrize("size", ["lots", -1, 1.5, True])
def test_a_bad_size(path, size):
    with pytest.raises((ValueError, TypeError)):
        bz.open_array(path, cache=size)


PEAK = """
import re, sys, numpy as np, blazarr as bz
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
bz.configure(memory="16MiB", threads=2)
array = bz.open_array(sys.argv[1], mode="r", cache="16MiB")
points = [np.random.default_rng(n).integers(n, size=100_000) for n in array.shape]
between = [axis * 0.99 for axis in points]
before = peak()
for start in range(0, 160, 8):
    array[start : start + 8, 0]
for _ in range(3):
    array[tuple(points)], array.interpolate(between)
print(peak() - before)
"""


@pytest.mark.measures_memory
def test_an_array_ten_times_the_cache_stays_within_cache_and_budget(tmp_path):
    bz.create_array(tmp_path, shape=(160, 2**18), chunks=(1, 2**17), dtype="f4")[...] = 1
    assert float(subprocess.check_output([sys.executable, "-c", PEAK, tmp_path])) < 16 + 16


def test_writing_a_field_keeps_what_others_have_written_to_the_rest(tmp_path):
    bz.create_array(tmp_path, data=np.ones(2, "i4,i4"), zarr_format=2)
    cached = bz.open_array(tmp_path, cache="1MiB")
    cached[...]
    zarr.open_array(tmp_path)[0] = (1, 7)
    cached["f0"] = 5
    assert bz.open_array(tmp_path)[...].tolist() == [(5, 7), (5, 1)]
