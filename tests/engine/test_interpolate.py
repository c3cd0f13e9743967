"""`interpolate` against SciPy."""

import dask.array
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_arrays import pick, random_layout, random_values
from scipy.ndimage import map_coordinates

import blazarr as bz


def random_coordinates(random, shape, count):
    """Many fall exactly on elements, the last included."""
    points = random.uniform(0, np.subtract(shape, 1), (count, len(shape))).T
    return np.where(random.random(points.shape) < 0.2, np.round(points), points)


@pytest.mark.parametrize("seed", range(150))
def test_agrees_with_scipy_whatever_is_cached(seed):
    random = np.random.default_rng(seed)
    layout = random_layout(random)
    while not layout["shape"] or 0 in layout["shape"] or layout["dtype"].kind == "c":
        layout = random_layout(random)
    array = bz.create_array({}, **layout)
    array[...] = model = random_values(random, array.shape, layout["dtype"])
    coordinates = random_coordinates(random, model.shape, 500)
    method = pick(random, ["linear", "linear", "nearest"])
    order = int(method == "linear")
    expected = map_coordinates(model.astype("f8"), coordinates, order=order)

    actual = array.interpolate(coordinates, method=method)
    assert actual.dtype == ("f4" if model.dtype.name == "float32" else "f8")
    assert_allclose(actual, expected, rtol=1e-6 if actual.dtype == "f4" else 1e-12, atol=1e-12)
    for cache in (1, "1MiB"):
        cached = bz.open_array(array.store, cache=cache)
        for _ in range(2):
            assert_array_equal(cached.interpolate(coordinates, method=method), actual)


@pytest.mark.parametrize(
    "layout",
    [
        {"shape": (3,) * 7, "chunks": (2, 1, 3, 2, 2, 3, 1)},
        {"shape": (9, 12), "chunks": [[1, 5, 3], [4, 1, 7]]},
    ],
)
@pytest.mark.parametrize("memory", ["20KiB", "256MiB"])
def test_high_ranks_irregular_grids_and_small_budgets(layout, memory, budget):
    random = np.random.default_rng(0)
    model = random.random(layout["shape"])
    array = bz.create_array({}, dtype="f8", **layout)
    array[...] = model
    coordinates = random_coordinates(random, model.shape, 3000)
    budget(memory)
    actual = array.interpolate(coordinates)
    assert_allclose(actual, map_coordinates(model, coordinates, order=1), rtol=1e-12)


@pytest.fixture(params=[None, "1MiB"])
def line(request):
    stored = bz.create_array({}, data=np.array([0, 10, np.nan, 30, 40]), chunks=(2,))
    array = bz.open_array(stored.store, cache=request.param)
    array[...]
    return array


def test_a_corner_of_weight_zero_is_not_used(line):
    assert_array_equal(line.interpolate([[1, 1.5, 3, 3.5, 4]]), [10, np.nan, 30, 35, 40])


def test_bounds(line):
    outside = [[-0.1, 0.5, 4.1, np.inf, np.nan]]
    assert_array_equal(line.interpolate(outside, bounds="nan"), [np.nan, 5, np.nan, np.nan, np.nan])
    assert_array_equal(line.interpolate(outside, bounds="clamp"), [0, 5, 40, 40, np.nan])
    for coordinate in (-0.1, 4.1, np.nan):
        with pytest.raises(IndexError, match="out of bounds for axis 0 with size 5"):
            line.interpolate([coordinate])


def test_a_masked_coordinate_is_nan(line):
    position = np.ma.array([1, 2], mask=[0, 1])
    assert_array_equal(line.interpolate([position], bounds="nan"), [10, np.nan])
    for lazy_or_nested in (dask.array.from_array(position), [position]):
        assert_array_equal(line.interpolate([lazy_or_nested], bounds="nan").ravel(), [10, np.nan])
    with pytest.raises(IndexError):
        line.interpolate([position])


def test_coordinates_are_broadcast():
    array = bz.array(np.add.outer(10.0 * np.arange(4), np.arange(5)), chunks=(2, 2))
    rows, columns = np.array([[0.5], [2]]), np.array([1, 2, 3], "u1")
    assert_array_equal(array.interpolate((rows, columns)), 10 * rows + columns)
    assert array.interpolate((0.5, 0.25)) == np.float64(5.25)
    assert array.interpolate((1, [])).shape == (0,)


def test_each_chunk_is_decoded_once_on_a_huge_grid():
    array = bz.create_array({}, shape=(10**6, 10**6), chunks=(10, 10), dtype="f4")
    array[499_995:500_005, 5:15] = 2
    with bz.profile() as profile:
        assert array.interpolate(([499_999.5] * 99 + [3], 9.5)).tolist() == [2] * 99 + [0]
    assert profile.stats["chunks_decoded"] == 4


@pytest.mark.parametrize("cache", [None, "1MiB"])
def test_absent_chunks_raise_if_so_configured(cache):
    array = bz.open_array(bz.zeros(4).store, cache=cache)
    assert array.interpolate([1.5]) == 0
    with pytest.raises(bz.errors.ChunkNotFoundError, match="c/0"):
        array.with_config({"read_missing_chunks": False}).interpolate([1.5])


def test_mistakes(line):
    with pytest.raises(ValueError, match="1 axes, and there are coordinates for 2"):
        line.interpolate((0, 0))
    with pytest.raises(ValueError, match="method must be one of"):
        line.interpolate([0], method="cubic")
    with pytest.raises(TypeError):
        line.interpolate([1j])
    with pytest.raises(ValueError, match="real numbers"):
        bz.ones(3, dtype="c8").interpolate([0])


def test_coordinates_by_dimension_name():
    array = bz.create_array({}, data=np.arange(6.0).reshape(2, 3), dimension_names=("y", "x"))
    assert array.interpolate({"x": 1.5, "y": 1}) == 4.5
    for coordinates in ({"x": 1}, {"x": 1, "z": 1}, {0: 0.5, 1: 0.5}):
        with pytest.raises(ValueError, match="named"):
            array.interpolate(coordinates)
