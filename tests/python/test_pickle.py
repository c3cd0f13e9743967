"""Arrays, groups, stores, codecs and errors cross process boundaries."""

import copy
import errno
import multiprocessing
import operator
import pickle

import numpy as np
import pytest

import blazarr as bz


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_pickle_refers_to_the_same_folder(tmp_path, monkeypatch, zarr_format):
    monkeypatch.chdir(tmp_path)
    root = bz.open_group("data", zarr_format=zarr_format)
    array = root.zeros(name="a/x", shape=2, config={"write_empty_chunks": True})
    monkeypatch.chdir("/")
    other_root, other = round_trip((root, array))
    assert (other_root, other, other.config) == (root, array, array.config)
    other[0] = 1
    other_root["a/x"][1] = 2
    assert array[:].tolist() == [1, 2]


def test_read_only_stays_so(tmp_path):
    bz.save(tmp_path, np.ones(2))
    with pytest.raises(bz.errors.ReadOnlyError):
        round_trip(bz.open(tmp_path, mode="r"))[0] = 2


def test_memory_is_copied_by_a_pickle_and_shared_by_a_shallow_copy():
    array = bz.array(np.arange(3), attributes={"a": 1})
    other = round_trip(array)
    copy.copy(array)[0] = 9
    assert (array[0], other[:].tolist(), other.attrs["a"]) == (9, [0, 1, 2], 1)


def test_zip(tmp_path):
    with bz.storage.ZipStore(tmp_path / "a.zip", mode="w") as store:
        array = bz.create_array(store, data=np.arange(3))
        with pytest.raises(TypeError, match="until it is closed"):
            pickle.dumps(array)
    assert round_trip(array)[:].tolist() == [0, 1, 2]
    assert round_trip(bz.open_array(tmp_path / "a.zip")).read_only


def test_another_process_writes_through_a_pickle(tmp_path):
    array = bz.zeros(2, store=tmp_path)
    process = multiprocessing.get_context("spawn").Process(
        target=operator.setitem, args=(array, 1, 5)
    )
    process.start()
    process.join()
    assert array[:].tolist() == [0, 5]


def test_codecs_and_metadata():
    array = bz.create_array({}, shape=4, dtype="i1", chunks=2, shards=4)
    for value in (array.metadata, array.metadata.codecs, bz.codecs.numcodecs.Delta(dtype="i1")):
        assert round_trip(value) == value


@pytest.mark.parametrize(
    ("kind", "code", "expected"),
    [
        ("CorruptChunkError", 0, bz.errors.CorruptChunkError),
        ("NodeNotFoundError", 0, FileNotFoundError),
        ("ContainsGroupError", 0, bz.errors.ContainsGroupError),
        ("StoreError", errno.EACCES, PermissionError),
        ("StoreError", errno.ENOSPC, bz.errors.StoreError),
        ("IndexError", 0, IndexError),
    ],
)
def test_errors(kind, code, expected):
    error = bz.errors._from_native(kind, "the cause", "store", "c/0", code)
    other = round_trip(error)
    assert isinstance(other, expected)
    assert (type(other), str(other), other.key) == (type(error), str(error), "c/0")


def test_errors_pickle_as_dask_does_it():
    from tblib.pickling_support import pickle_exception

    for name in bz.errors.__all__:
        error = getattr(bz.errors, name)("the cause")
        rebuild, arguments, *_ = pickle_exception(error)
        assert repr(rebuild(*arguments)) == repr(error)
