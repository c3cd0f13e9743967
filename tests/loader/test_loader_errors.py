"""What a loader refuses: damaged data, bad arguments, and the state of another."""

import numpy as np
import pytest
import scipy.sparse
from csr_matrices import random_matrix, store_matrix
from loader_arrays import numbered
from numpy.testing import assert_array_equal
from store_contents import flip_byte

import blazarr as bz
from blazarr.errors import ChunkNotFoundError, CorruptChunkError, MetadataError, UnsupportedError


@pytest.mark.parametrize("buffer", [3000, 2**20])
@pytest.mark.parametrize("key", ["data/c/3", "indices/c/3", "indptr/c/0"])
def test_a_lost_chunk_of_a_csr_matrix_is_never_a_sample(tmp_path, key, buffer):
    store_matrix(tmp_path, random_matrix(np.random.default_rng(0), 100))
    (tmp_path / key).unlink()
    with pytest.raises(ChunkNotFoundError, match=key):
        list(bz.Loader(tmp_path, 10, buffer=buffer))


def test_a_csr_matrix_may_start_with_a_chunk_of_empty_rows(tmp_path):
    values = np.ones((40, 30), "f4")
    values[:20] = 0
    store_matrix(tmp_path, scipy.sparse.csr_array(values))
    assert not (tmp_path / "indptr/c/0").exists()
    (batch,) = bz.Loader(tmp_path, 40, shuffle=False)
    assert_array_equal(batch.data.toarray(), values)


def test_a_damaged_or_missing_chunk_raises_and_is_named(tmp_path):
    array = numbered((100,), (10,), tmp_path)
    flip_byte(tmp_path / "c/7")
    seen = []
    with pytest.raises(CorruptChunkError, match="c/7"):
        seen.extend(batch.data for batch in bz.Loader(array, 10, buffer=100, shuffle=False))
    assert_array_equal(np.concatenate(seen), 1 + np.arange(70))
    (tmp_path / "c/7").unlink()
    with pytest.raises(ChunkNotFoundError, match="c/7"):
        list(bz.Loader(array.with_config({"read_missing_chunks": False}), 10))


@pytest.mark.parametrize("buffer", [1500, 2**20])
@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("indices", 120, 30),
        ("indices", -1, -1),
        ("indptr", 0, 1),
        ("indptr", 40, 10**6),
        ("indptr", 40, -5),
        ("indptr", slice(34, 51), 0),
        ("indptr", slice(34, None), 0),
    ],
)
def test_a_damaged_csr_index_is_never_a_sample(tmp_path, buffer, name, place, value):
    matrix = random_matrix(np.random.default_rng(0), 100)
    store_matrix(tmp_path, matrix)[name][place] = value

    def check(loader):
        for batch in loader:
            assert_array_equal(batch.data.toarray(), matrix[batch.index].toarray())

    for seed in range(10):
        with pytest.raises(CorruptChunkError, match=f"{name}/c/"):
            check(bz.Loader(tmp_path, 1, buffer=buffer, seed=seed))


def grid(shape=(20, 6), dtype="i8"):
    return numbered(shape, (5,) * len(shape), dtype=dtype)


def matrix(**attributes):
    group = store_matrix({}, random_matrix(np.random.default_rng(0), 20))
    return group.update_attributes(attributes)


@pytest.mark.parametrize(
    ("source", "options", "error", "says"),
    [
        (list, {}, ValueError, "at least one array"),
        (dict, {}, ValueError, "at least one array"),
        (lambda: {"a": grid(), "b": grid((19,))}, {}, ValueError, r"'b' are \(19,\)"),
        (lambda: [grid(), grid((20, 7))], {}, ValueError, r"item 1 has \(7,\) int64"),
        (lambda: [grid(), grid(dtype="f4")], {}, ValueError, "item 1 has .* float32"),
        (lambda: [grid(), matrix()], {}, ValueError, "item 1 has CSR"),
        (lambda: [{"a": grid()}, {"b": grid()}], {}, ValueError, "item 1 has the keys"),
        (lambda: {"a": np.ones(3)}, {}, TypeError, "not ndarray"),
        (lambda: grid(()), {}, ValueError, "too few axes"),
        (lambda: bz.create_array({}, shape=3, dtype=str), {}, UnsupportedError, "cannot hold"),
        (grid, {"window": (21,)}, ValueError, "does not fit"),
        (grid, {"window": (1, 1, 1)}, ValueError, "too few axes"),
        (grid, {"window": (0,)}, ValueError, "at least 1"),
        (grid, {"window": (2,), "stride": (1, 1)}, ValueError, "number of axes"),
        (grid, {"window": 2, "stride": 1, "samples": 5}, ValueError, "not both"),
        (grid, {"samples": 5}, ValueError, "need a window"),
        (grid, {"window": 2, "stride": 1, "buffer": 400}, ValueError, "one sample take 480 B"),
        (grid, {"rank": 2, "world_size": 2}, ValueError, "less than world_size"),
        (grid, {"batch_size": 0}, ValueError, "batch_size"),
        (grid, {"batch_size": 2.5}, TypeError, "batch_size"),
        (matrix, {"window": 2}, ValueError, "no window"),
        (lambda: matrix(**{"encoding-type": "csc_matrix"}), {}, ValueError, "csc_matrix"),
        (lambda: matrix(shape=[21, 30]), {}, MetadataError, "of 21 rows"),
    ],
)
def test_bad_arguments_are_refused_at_once(source, options, error, says):
    with pytest.raises(error, match=says):
        bz.Loader(source(), **{"batch_size": 4} | options)


def test_the_state_of_another_loader_is_refused():
    state = bz.Loader(grid(), 4).state_dict()
    for loader, given, says in (
        (bz.Loader(grid(), 5), state, "batch_size 4, and this loader has 5"),
        (bz.Loader(grid(), 4, seed=1), state, "seed"),
        (bz.Loader(grid(), 4, world_size=2), state, "world_size"),
        (bz.Loader(grid((21, 6)), 4), state, "other data"),
        (bz.Loader(grid(), 4), state | {"batch": 6}, "no valid batch"),
        (bz.Loader(grid(), 4), {}, "not a loader's state"),
    ):
        with pytest.raises(ValueError, match=says):
            loader.load_state_dict(given)
