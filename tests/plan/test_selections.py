"""Every selection means what it means in NumPy, on every layout."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_arrays import (
    pick,
    random_indices,
    random_key,
    random_layout,
    random_slice,
    random_values,
)

import blazarr as bz


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    assert_array_equal(actual, expected, strict=True)


def random_operand(random, shape, dtype):
    """Values that broadcast to `shape`, in any memory layout."""
    kind = random.integers(6)
    if kind == 0 or not shape:
        return dtype.type(random.integers(2))
    if kind == 1:
        return random_values(random, [pick(random, [1, n]) for n in shape[1:]], dtype)
    if kind == 2:
        return random_values(random, shape[::-1], dtype).T[::-1]
    return random_values(random, shape, "u1" if kind == 3 else dtype)


def in_c_order(item):
    """Among duplicate indices, the last in C order wins here, and the last in memory in NumPy."""
    if isinstance(item, tuple):
        return tuple(map(in_c_order, item))
    return item.copy(order="C") if isinstance(item, np.ndarray) else item


def check_against_numpy(random, array, model, rounds=25):
    for _ in range(rounds):
        key = random_key(random, model.shape)
        try:
            expected = model[key]
        except IndexError:
            with pytest.raises(IndexError):
                array[key]
            with pytest.raises(IndexError):
                array[key] = 1
            continue
        assert_same(array[key], expected)
        values = random_operand(random, np.shape(expected), model.dtype)
        array[key], model[in_c_order(key)] = values, in_c_order(values)
        assert_same(array[...], model)


@pytest.mark.parametrize("seed", range(400))
def test_reading_and_assigning_agree_with_numpy(seed, tmp_path):
    random = np.random.default_rng(seed)
    layout = random_layout(random)
    array = bz.create_array(tmp_path if seed % 4 == 0 else {}, **layout)
    array = bz.open_array(array.store, cache=pick(random, [None, None, 100, 2000, "1MiB"]))
    check_against_numpy(random, array, np.full(array.shape, array.fill_value, layout["dtype"]))


@pytest.mark.parametrize("seed", range(60))
def test_irregular_grids_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    rank, sharded = 1 + seed % 3, seed % 2 == 0
    inner = random.integers(1, 3, rank) if sharded else np.ones(rank, int)
    edges = [(n * random.integers(1, 5, random.integers(2, 6))).tolist() for n in inner]
    shape = tuple(sum(axis) for axis in edges)
    grid = {"chunks": inner.tolist(), "shards": edges} if sharded else {"chunks": edges}
    order = bz.codecs.TransposeCodec(order=random.permutation(rank).tolist())
    array = bz.create_array({}, shape=shape, dtype="i4", filters=[order], **grid)
    array = bz.open_array(array.store, cache=pick(random, [None, "1MiB"]))
    check_against_numpy(random, array, np.zeros(shape, "i4"))


@pytest.mark.parametrize("seed", range(20))
def test_nested_and_wrapped_shards_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    inner = bz.codecs.ShardingCodec(
        chunk_shape=(2, 2),
        codecs=[bz.codecs.TransposeCodec(order=(1, 0)), bz.codecs.BytesCodec(), "gzip"],
        index_location=pick(random, ["start", "end"]),
    )
    how = [
        {"chunks": (4, 6), "shards": (8, 6), "compressors": None},
        {
            "chunks": (4, 6),
            "compressors": "zstd",
            "filters": [bz.codecs.TransposeCodec(order=(1, 0))],
        },
    ][seed % 2]
    array = bz.create_array({}, shape=(11, 13), dtype="f4", serializer=inner, fill_value=1, **how)
    check_against_numpy(random, array, np.ones((11, 13), "f4"))


@pytest.mark.parametrize("seed", range(30))
def test_strings_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    how = [
        {},
        {"shards": (6, 4)},
        {"serializer": bz.codecs.ShardingCodec(chunk_shape=(1, 2), codecs=["vlen-utf8", "zstd"])},
    ]
    array = bz.create_array(
        {}, shape=(7, 9), chunks=(3, 4), dtype=str, fill_value="-", **how[seed % 3]
    )
    array = bz.open_array(array.store, cache=pick(random, [None, 1000, "1MiB"]))
    model = np.full(array.shape, "-", "T")
    for _ in range(10):
        key = (random_indices(random, 7, (3,)), random_slice(random, 9))
        values = np.strings.multiply(np.array("é", "T"), random.integers(40, size=model[key].shape))
        array[key] = model[key] = values
        assert_array_equal(array[key], model[key])
        assert_array_equal(array[...], model)


@pytest.mark.parametrize("seed", range(100))
def test_orthogonal_selections_agree_with_ix(seed):
    random = np.random.default_rng(seed)
    layout = random_layout(random)
    array = bz.create_array({}, **layout)
    array[...] = model = random_values(random, array.shape, layout["dtype"])
    for _ in range(10):
        key = tuple(
            pick(
                random,
                [
                    random_slice(random, n),
                    random.random(n) < 0.5,
                    *([random_indices(random, n, (4,)), int(random.integers(n))] if n else []),
                ],
            )
            for n in model.shape
        )
        lists = [np.arange(n)[index] for n, index in zip(model.shape, key, strict=True)]
        grid, shape = np.ix_(*map(np.atleast_1d, lists)), [i.size for i in lists if i.ndim]
        assert_array_equal(array.oindex[key], np.reshape(model[grid], shape))
        values = random_values(random, shape, model.dtype)
        array.oindex[key], model[grid] = values, values.reshape(np.shape(model[grid]))
        assert_array_equal(array[...], model)


@pytest.mark.parametrize("compressors", [None, "zstd", "blosc"])
@pytest.mark.parametrize("shards", [None, (1200, 2000)])
@pytest.mark.parametrize("chunks", [(1200, 2000), (300, 50)])
def test_selections_large_enough_to_be_split_among_threads(tmp_path, compressors, shards, chunks):
    random = np.random.default_rng(0)
    model = np.arange(1500 * 2000, dtype="i4").reshape(1500, 2000)
    array = bz.create_array(
        tmp_path, data=model, chunks=chunks, shards=shards, compressors=compressors
    )
    points = tuple(random.integers(n, size=50_000) for n in model.shape)
    keys = [
        ...,
        np.s_[5:1100],
        np.s_[:, 7],
        np.s_[::-9, 3:-3],
        np.s_[[900, 2, 900]],
        points,
        model % 7 < 2,
    ]
    for key in keys:
        assert_array_equal(array[key], model[key])
        array[key] = model[key] = random.integers(9, size=model[key].shape)
    assert_array_equal(array[...], model)


def test_points_and_steps_cost_only_the_chunks_they_touch():
    array = bz.create_array({}, shape=(10**6, 10**6), chunks=(10, 10), dtype="u1")
    rows, columns = np.array([999_999, 0, 500_000, 0]), np.array([3, 999_999, 500_000, 999_999])
    array[rows, columns] = [1, 2, 3, 4]
    assert array[rows, columns].tolist() == [1, 4, 3, 4]
    assert array[::500_000, ::-499_999].tolist() == [[4, 0, 0], [0, 3, 0]]


def test_an_axis_longer_than_32_bits():
    array = bz.create_array({}, shape=(2**40,), chunks=(1000,), dtype="u1")
    array[[2**40 - 1, 2**33, 5]] = [1, 2, 3]
    assert array[[-1, 2**33, 5, 6]].tolist() == [1, 2, 3, 0]


def test_blocks_count_chunks():
    model = np.arange(7 * 10).reshape(7, 10)
    array = bz.create_array({}, data=model, chunks=(3, 4))
    assert_same(array.blocks[1, -1], model[3:6, 8:])
    assert_same(array.blocks[1:, :2], model[3:, :8])
    array.blocks[2] = model[6:] = -1
    assert_same(array[...], model)
    for key in (3, np.s_[::2], [0, 1]):
        with pytest.raises(IndexError):
            array.blocks[key]


def test_dimension_names_select_orthogonally():
    model = np.arange(24).reshape(2, 3, 4)
    array = bz.create_array({}, data=model, chunks=(1, 2, 3), dimension_names=["t", "y", "x"])
    assert_same(array[{"x": [3, 0], "y": [2, 1, 0]}], model[:, ::-1][..., [3, 0]])
    array[{"t": 1, "x": slice(2)}] = model[1, :, :2] = 7
    assert_same(array[{}], model)
    with pytest.raises(IndexError, match="no dimension is named 'z'"):
        array[{"z": 0}]


@pytest.mark.parametrize(
    "key",
    [
        1.0,
        [0.5],
        np.array([]),
        10**30,
        (0, 0, 0),
        (..., ...),
        [[0], [0, 1]],
        np.s_[::0],
        np.s_[1.5:],
        ([0, 1], [0, 1, 2]),
        np.ones(4, bool),
        ([9], slice(0)),
        {1},
    ],
    ids=repr,
)
def test_a_bad_key_raises_what_numpy_raises(key):
    model = np.zeros((3, 4))
    with pytest.raises((IndexError, ValueError, TypeError, OverflowError)) as expected:
        model[key]
    with pytest.raises(IndexError if expected.type is OverflowError else expected.type):
        bz.array(model)[key]


@pytest.mark.parametrize(
    ("key", "values"),
    [
        (0, [1, 2]),
        (..., np.zeros((2, 3, 4))),
        (0, 300),
        (0, np.int64(300)),
        (0, "x"),
        (0, float("nan")),
        (0, None),
        ((0, 0), [1, 2]),
        ((0, 0), [1]),
        (np.eye(3, 4, dtype=bool), [[1, 2, 3]]),
    ],
    ids=repr,
)
def test_bad_values_raise_what_numpy_raises_and_change_nothing(key, values):
    model = np.ones((3, 4), "i1")
    array = bz.array(model)
    with pytest.raises((ValueError, TypeError, OverflowError)) as expected:
        model.copy()[key] = values
    with pytest.raises(expected.type):
        array[key] = values
    assert_same(array[...], model)


def test_a_point_out_of_bounds_writes_nothing():
    array = bz.zeros(100, chunks=10)
    with pytest.raises(IndexError, match="index 100 is out of bounds for axis 0 with size 100"):
        array[np.arange(101)] = 1
    assert array.nchunks_initialized == 0


def test_the_names_that_xarray_keeps_in_format_2_select():
    values = np.arange(6.0).reshape(2, 3)
    names = {"_ARRAY_DIMENSIONS": ["y", "x"]}
    array = bz.create_array({}, data=values, zarr_format=2, attributes=names)
    assert array[{"x": 1}].tolist() == [1, 4]
    assert array.interpolate({"x": 1.5, "y": 1}) == 4.5
    array[{"y": 0}] = 9
    assert array[...].tolist() == [[9, 9, 9], [3, 4, 5]]
