"""`PaddedReader.from_loader`."""

import gc
import os
import pickle
import signal
import threading
import time
import weakref

import numpy as np
import pytest
from processes import eventually

import blazarr as bz

from_loader = bz.PaddedReader.from_loader


def ramp(length):
    return np.arange(1.0, length + 1)


def test_nested_results_and_all_kinds_of_arguments():
    def load(length, start, *, scale, dtype):
        values = (start + scale * np.arange(length)).astype(dtype)
        return {"pair": (values, [values[::-1]]), "scale": scale}

    def probe(length, _start, *, scale, dtype):
        over = bz.Structure((length + 1,), np.dtype(dtype))
        return {"pair": (over, [((length,), dtype)]), "scale": np.array(scale)}

    reader = from_loader(
        load,
        probe,
        [2, 3],
        [10, 20],
        keywords={"scale": [1, 2]},
        common_keywords={"dtype": ">i2"},
        pad={"pair": ("linear", -1)},
    )
    assert reader.out_structure["pair"][0] == bz.Structure((4,), np.dtype("int16"))
    data, padding, valid = reader.read(0)
    assert isinstance(data["pair"], tuple)
    assert isinstance(data["pair"][1], list)
    np.testing.assert_equal(data, {"pair": ([10, 11, 12, 13], [[11, 10, -1]]), "scale": 1})
    np.testing.assert_equal(padding, {"pair": ([2], [[1]]), "scale": []})
    assert valid
    assert reader.read_batch([1, 0])[0]["scale"].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("args", "keywords"),
    [
        ((), None),
        (([],), None),
        (([1], [1, 2]), None),
        (([1],), {"a": []}),
        ((3,), None),
        (("ab",), None),
    ],
)
def test_wrong_arguments(args, keywords):
    with pytest.raises(ValueError, match="items|length"):
        from_loader(ramp, ramp, *args, keywords=keywords)


def test_failures_keep_their_exception_and_get_the_filler():
    opened, fault = [], OSError("bad block")

    def load(length):
        opened.append(length)
        if length == 2:
            raise fault
        return {"a": ramp(length), "b": ramp(length)}

    def probe(length):
        return dict.fromkeys("ab", ramp({1: 1, 2: 2, 3: 3}[length]))

    reader = from_loader(load, probe, [1, 2, 3, 4, 5], known_failures=[4], filler={"a": 9})
    results = list(reader)
    assert [valid for _, _, valid in results] == [True, False, True, False, False]
    for result in results[1], results[3], reader.read_filler():
        np.testing.assert_equal(result, ({"a": [9] * 3, "b": [0] * 3}, {"a": [0], "b": [0]}, False))
    assert sorted(opened) == [1, 2, 3]
    assert reader.failures[1] is fault
    assert isinstance(reader.failures[3], KeyError)
    with pytest.raises(ValueError, match="no item can be probed.*KeyError"):
        from_loader(load, probe, [4, 5])


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("kind", [KeyboardInterrupt, MemoryError])
def test_interrupts_and_a_lack_of_memory_are_errors(kind, prefetch):
    def load(length):
        if length == 2:
            raise kind
        return ramp(length)

    reader = from_loader(load, ramp, [1, 2, 3], prefetch=prefetch)
    for call in lambda: list(reader), lambda: reader.read_batch([0, 1, 2]):
        with pytest.raises(kind):
            call()
    assert reader.failures == {}
    with pytest.raises(kind):
        from_loader(ramp, load, [1, 2, 3], prefetch=prefetch)


def test_items_that_do_not_fit_are_errors():
    results = [{"a": ramp(4)}, {"a": np.arange(2)}, {"b": ramp(1)}, {"a": np.array([None])}]
    reader = from_loader(results.__getitem__, lambda _: {"a": ramp(3)}, [0, 1, 2, 3])
    for index, message in enumerate(["larger", "type int64", "fields", "type"]):
        with pytest.raises(ValueError, match=f"item {index} .*{message}"):
            reader.read(index)
    with pytest.raises(ValueError, match="has the fields"):
        from_loader(ramp, results.__getitem__, [0, 2])


def test_structures_replace_the_probe_and_a_reader_pickles():
    reader = from_loader(ramp, None, [1, 3], structures=[ramp(1), ramp(3)], pad="edge")
    np.testing.assert_equal(pickle.loads(pickle.dumps(reader)).read(0), ([1, 1, 1], [2], True))


def recording_reader(length=3, **options):
    loaded = []

    def load(index):
        loaded.append(index)
        return np.full(length, index)

    return from_loader(load, lambda _: ((length,), int), list(range(20)), **options), loaded


def test_prefetch_follows_a_steady_step_and_loads_each_item_once():
    reader, loaded = recording_reader()
    reader.read(0)
    eventually(lambda: len(loaded) == 3)
    assert [reader.read(k)[0][0] for k in range(1, 20)] == list(range(1, 20))
    assert sorted(loaded) == list(range(20))
    loaded.clear()
    for index in 3, 17, 14, 11:
        reader.read(index)
    eventually(lambda: len(loaded) == 6)
    assert sorted(loaded) == [3, 5, 8, 11, 14, 17]


def test_prefetch_stays_within_half_the_budget(budget):
    gc.collect()
    budget("7MiB")
    reader, loaded = recording_reader(1 << 17, prefetch=10)
    reader.read(0)
    eventually(lambda: len(loaded) >= 4)
    time.sleep(0.1)
    assert sorted(loaded) == [0, 1, 2, 3]


def test_without_prefetch_all_stays_on_the_calling_thread():
    threads = set()

    def load(length):
        threads.add(threading.get_ident())
        return ramp(length)

    from_loader(load, load, list(range(50)), prefetch=0).read_batch(range(50))
    assert threads == {threading.get_ident()}


def test_probes_run_at_once_and_a_loader_may_wait_for_background_work():
    array, both = bz.create_array({}, data=ramp(9)), threading.Barrier(2, timeout=30)

    def probe(length):
        both.wait()
        return ramp(length)

    def load(length):
        return array.read_async(slice(length)).result(30)

    reader = from_loader(load, probe, list(range(8)), prefetch=8)
    assert [data.sum() for data, _, _ in reader] == [n * (n + 1) / 2 for n in range(8)]


def test_a_reader_in_a_cycle_is_collected():
    class Owner:
        def __init__(self):
            self.reader = from_loader(self.load, ramp, [1, 2], prefetch=0)

        def load(self, _length):
            raise OSError

    owner = Owner()
    assert not owner.reader.read(0)[2]
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None


def test_ctrl_c_ends_the_wait_for_an_item_that_is_read_ahead():
    begun, released = threading.Event(), threading.Event()

    def load(length):
        if length == 2:
            begun.set()
            released.wait(30)
        return ramp(length)

    reader = from_loader(load, ramp, [1, 2])
    reader.read(0)
    assert begun.wait(30)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        reader.read(1)
    released.set()
    assert reader.failures == {}
    assert reader.read(1)[2]
