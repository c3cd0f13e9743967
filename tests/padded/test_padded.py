"""`PaddedReader` over Zarr, against `np.pad`."""

import errno
import logging
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.array
import ml_dtypes
import numpy as np
import pytest
from processes import eventually
from ragged_items import corrupt, observation, padded, remove, store_observations

import blazarr as bz

COUNT = 8
SHAPES = {"signal": (4, 15), "time": (15,)}


@pytest.fixture
def paths(tmp_path):
    return store_observations(tmp_path, COUNT)


def reader_of(arrays, **options):
    return bz.PaddedReader([bz.create_array({}, data=a) for a in arrays], **options)


def check_item(result, k):
    data, padding, valid = result
    assert valid is True
    for name, values in observation(k).items():
        np.testing.assert_array_equal(data[name], padded(values, SHAPES[name]), strict=True)
        expected = np.subtract(SHAPES[name], values.shape).astype("int32")
        np.testing.assert_array_equal(padding[name], expected, strict=True)


def check_filler(result):
    data, padding, valid = result
    assert valid is False
    assert {name: values.shape for name, values in data.items()} == SHAPES
    assert not any(values.any() for values in [*data.values(), *padding.values()])


@pytest.mark.parametrize("prefetch", [0, 2])
def test_groups_open_or_as_paths(paths, prefetch):
    items = [bz.open_group(paths[0]), str(paths[1]), bz.storage.LocalStore(paths[2]), *paths[3:]]
    reader = bz.PaddedReader(items, prefetch=prefetch)
    assert len(reader) == reader.count == COUNT
    assert reader.out_structure == {
        "signal": bz.Structure((4, 15), np.dtype("float32")),
        "time": bz.Structure((15,), np.dtype("int32")),
    }
    assert reader.total_nbytes == sum(
        v.nbytes for k in range(COUNT) for v in observation(k).values()
    )
    for k, result in enumerate(list(reader)):
        check_item(result, k)
    check_item(reader.read(-1), COUNT - 1)
    assert list(bz.PaddedReader(paths, fields=["time"]).read(0)[0]) == ["time"]


def test_batches(paths):
    corrupt(paths[2])
    reader = bz.PaddedReader(paths)
    data, padding, valid = reader.read_batch(np.array([5, 2, 5, 0]))
    assert (valid.tolist(), reader.failed_indices) == ([True, False, True, True], [2])
    rows = [[{n: tree[n][row] for n in SHAPES} for tree in (data, padding)] for row in range(4)]
    check_filler((*rows[1], False))
    for row, k in (0, 5), (2, 5), (3, 0):
        check_item((*rows[row], True), k)
    assert reader.read_batch([])[0]["signal"].shape == (0, 4, 15)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "f8", "c8", "?", ml_dtypes.bfloat16])
def test_constant_and_edge_are_numpys(dtype):
    random = np.random.default_rng(0)
    arrays = [
        random.integers(9, size=random.integers(1, 6, size=3)).astype(dtype) for _ in range(9)
    ]
    for pad, how in (1, {"constant_values": 1}), ("edge", {"mode": "edge"}):
        reader = reader_of(arrays, pad=pad)
        for values, (data, _, _) in zip(arrays, reader, strict=True):
            np.testing.assert_array_equal(data, padded(values, reader.out_structure.shape, **how))


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("f8", [1.5, 2, 2.5], [1.5, 2, 2.5, 3, 3.5]),
        ("f4", [0, 3, 4], [0, 3, 4, 6, 8]),
        ("f2", [4, 3], [4, 3, 2, 1, 0]),
        ("c16", [0, 1 + 2j], [0, 1 + 2j, 2 + 4j, 3 + 6j, 4 + 8j]),
        ("i8", [2**62, 2**62 + 1], [2**62 + k for k in range(5)]),
        ("u1", [0, 100], [0, 100, 200, 255, 255]),
        ("M8[ns]", [10**18, 10**18 + 3], [10**18 + 3 * k for k in range(5)]),
        ("M8[s]", [5, "NaT"], [5] + ["NaT"] * 4),
        ("f4", [7], [7] * 5),
        ("f4", [], [0] * 5),
    ],
)
def test_linear(dtype, values, expected):
    reader = reader_of([np.array(values, dtype), np.zeros(5, dtype)], pad="linear")
    np.testing.assert_array_equal(reader.read(0)[0], np.array(expected, dtype), strict=True)


def test_linear_extends_a_plane():
    plane = np.add.outer(10.0 * np.arange(4), np.arange(5))
    np.testing.assert_array_equal(reader_of([plane[:2, :3], plane], pad="linear").read(0)[0], plane)


def test_pads_by_field_and_callable(paths):
    def reflect(values, padding):
        return np.pad(values, [(0, n) for n in padding], mode="symmetric")

    reader = bz.PaddedReader(paths, pad={"signal": reflect, "time": "linear"})
    expected = padded(observation(0)["signal"], (4, 15), mode="symmetric")
    np.testing.assert_array_equal(reader.read(0)[0]["signal"], expected)
    np.testing.assert_array_equal(reader.read_batch([1, 0])[0]["signal"][1], expected)
    np.testing.assert_array_equal(reader.read(0)[0]["time"], 2 * np.arange(15))
    assert np.isnan(bz.PaddedReader(paths, pad={"signal": np.nan}).read(0)[0]["signal"][-1, -1])


def test_wrong_pads(paths):
    for pad in "wrap", np.nan, 0.5, 2**40, {"nothing": 1}:
        with pytest.raises(ValueError, match="pad"):
            bz.PaddedReader(paths, pad=pad)
    with pytest.raises(ValueError, match="linear padding needs numbers"):
        reader_of([np.ones(2, bool)], pad="linear")
    with pytest.raises(ValueError, match="pad gave the shape"):
        bz.PaddedReader(paths, pad=lambda values, _: values).read(0)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"), [((3,), "int64", "type int64"), ((3, 1), "int32", "rank 2")]
)
def test_items_must_agree(paths, shape, dtype, message):
    earlier = bz.PaddedReader(paths)
    bz.create_array(paths[5] / "time", shape=shape, dtype=dtype, overwrite=True)
    for call in lambda: bz.PaddedReader(paths), lambda: earlier.read(5):
        with pytest.raises(ValueError, match=f"field 'time' of item 5 has {message}"):
            call()


def test_wrong_items(paths):
    with pytest.raises(ValueError, match="item 1 is an array"):
        bz.PaddedReader([paths[0], paths[1] / "time"])
    with pytest.raises(ValueError, match="no items"):
        bz.PaddedReader([])
    with pytest.raises(ValueError, match="vary in size"):
        reader_of([np.array(["a"], np.dtypes.StringDType())])
    with pytest.raises(ValueError, match="no item can be probed.*nowhere"):
        bz.PaddedReader([paths[0] / "nowhere", paths[0] / "absent.zip"])


def test_padding_is_of_the_shape_that_is_loaded(paths):
    reader = bz.PaddedReader([path / "time" for path in paths], prefetch=0)
    bz.open_array(paths[1] / "time").resize(2)
    assert reader.read(1)[1].tolist() == [13]
    bz.open_array(paths[1] / "time").resize(16)
    with pytest.raises(ValueError, match=r"item 1 has shape \(16,\), which is larger"):
        reader.read(1)
    for index in COUNT, -COUNT - 1, 2**70:
        with pytest.raises(IndexError):
            reader.read(index)
    assert reader.failures == {}


def test_structures_avoid_all_io(paths):
    structures = [observation(k) for k in range(COUNT)]
    with bz.profile() as profile:
        reader = bz.PaddedReader(paths, structures=structures)
        check_filler(reader.read_filler())
        check_filler(pickle.loads(pickle.dumps(reader)).read_filler())
    assert profile.stats["requests"] == 0
    check_item(reader.read(3), 3)
    with pytest.raises(ValueError, match="7 structures for 8 items"):
        bz.PaddedReader(paths, structures=structures[1:])
    for wrong in ((3,), "float64"), ((3, 3), "int32"):
        structures[2]["time"] = wrong
        with pytest.raises(ValueError, match="field 'time' of item 2"):
            bz.PaddedReader(paths, structures=structures)


def test_failures_are_filler_logged_and_recorded(paths, caplog):
    caplog.set_level(logging.DEBUG, "blazarr")
    remove(paths[1])
    remove(paths[4] / "time")
    corrupt(paths[2])
    reader = bz.PaddedReader(paths, known_failures=[6])
    assert reader.failed_indices == [1, 4, 6]
    remove(paths[7])
    for k, result in enumerate(reader):
        check_item(result, k) if k in (0, 3, 5) else check_filler(result)
    assert reader.failed_indices == [1, 2, 4, 6, 7]
    assert isinstance(reader.failures[1], FileNotFoundError)
    assert reader.failures[2].key == "signal/c/0/0"
    warnings = [r.getMessage() for r in caplog.records if r.levelno == logging.WARNING]
    assert [int(message.split()[1]) for message in warnings] == [1, 4, 2, 7]
    assert "CorruptChunkError" in warnings[2]
    assert "item 3 was read in" in caplog.text
    copy = pickle.loads(pickle.dumps(reader))
    reader.reset_failures()
    assert reader.failed_indices == copy.failed_indices == [1, 4, 6]
    assert isinstance(copy.failures[1], FileNotFoundError)
    assert copy.total_nbytes == reader.total_nbytes
    check_item(copy.read(5), 5)


def test_known_failures_are_never_opened(paths):
    reader = bz.PaddedReader(paths, known_failures=[0], prefetch=0)
    with bz.profile() as profile:
        check_filler(reader.read(0))
    assert profile.stats["requests"] == 0


def test_threads_get_their_own_buffers(paths):
    corrupt(paths[2])
    reader, indices = bz.PaddedReader(paths), list(range(COUNT)) * 40
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(reader.read, indices))
    for k, result in zip(indices, results, strict=True):
        check_filler(result) if k == 2 else check_item(result, k)
    assert len({data["signal"].ctypes.data for data, _, _ in results}) == len(indices)
    assert reader.failed_indices == [2]


def test_the_coming_items_are_read_ahead(paths):
    reader = bz.PaddedReader([path / "time" for path in paths])
    expected = sum(bz.open_array(path / "time").nchunks for path in paths[:3])
    with bz.profile() as profile:
        reader.read(0)
        eventually(lambda: profile.stats["chunks_decoded"] >= expected)
    assert profile.stats["chunks_decoded"] == expected


FORK_AND_EXIT = """
import os, sys, time, numpy as np, blazarr as bz
assert "jax" not in sys.modules and "torch" not in sys.modules
def load(k):
    time.sleep(0.01)
    return np.full(k + 1, k)
arrays = [bz.create_array({}, data=np.full(200_000 + k, k)) for k in range(6)]
readers = [
    bz.PaddedReader(arrays),
    bz.PaddedReader.from_loader(load, lambda k: ((k + 1,), int), list(range(6))),
]
for reader in readers * 3:
    reader.read(0)
    if os.fork() == 0:
        os._exit([int(reader.read(k)[0][0]) for k in range(1, 6)] != [1, 2, 3, 4, 5])
    assert os.wait()[1] == 0
    reader.read(1)
readers[0].read(2)
"""


def test_prefetch_survives_a_fork_and_an_exit():
    script = f"import sys; sys.path = {sys.path!r}\n{FORK_AND_EXIT}"
    command = [sys.executable, "-Wignore", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_an_open_item_is_read_at_the_shape_that_it_has_now(tmp_path):
    reader = bz.PaddedReader([bz.create_array(tmp_path, data=np.full(6, 7))], prefetch=0)
    bz.open_array(tmp_path).resize(2)
    data, padding, valid = reader.read(0)
    assert (data.tolist(), padding.tolist(), valid) == ([7, 7, 0, 0, 0, 0], [4], True)
    bz.open_array(tmp_path).resize(13)
    with pytest.raises(ValueError, match="item 0"):
        reader.read(0)


def test_a_pickle_keeps_that_absent_chunks_are_invalid(tmp_path):
    bz.create_array(tmp_path, shape=(4,), chunks=(2,), dtype="i4")[:2] = 7
    with bz.config.set({"array.read_missing_chunks": False}):
        reader = bz.PaddedReader([tmp_path])
    assert pickle.loads(pickle.dumps(reader)).read(0)[2] is False


def test_masked_values_and_a_lack_of_descriptors_are_never_filler():
    def load(k):
        if k == 1:
            raise OSError(errno.EMFILE, "Too many open files")
        return np.ma.masked_equal([1.0, 9e36], 9e36)

    reader = bz.PaddedReader.from_loader(load, lambda k: np.zeros(2), [0, 1], prefetch=0)
    with pytest.raises(ValueError, match="masked"):
        reader.read(0)
    with pytest.raises(OSError, match="open files"):
        reader.read(1)
    lazy = dask.array.from_array(load(0))
    reader = bz.PaddedReader.from_loader(lambda k: lazy, lambda k: lazy, [0], prefetch=0)
    with pytest.raises(ValueError, match="masked"):
        reader.read(0)


@pytest.mark.parametrize(
    "option",
    [
        {"filler": np.ma.masked_equal([1.0, 9e36], 9e36)},
        {"filler": lambda: np.ma.masked},
        {"pad": np.ma.masked},
        {"pad": lambda values, widths: np.ma.masked_all(2)},
    ],
)
def test_a_masked_pad_or_filler_is_refused(option):
    def load(k):
        return np.ones(k)

    with pytest.raises(ValueError, match="masked values"):
        bz.PaddedReader.from_loader(load, load, [1, 2], prefetch=0, **option).read(0)
