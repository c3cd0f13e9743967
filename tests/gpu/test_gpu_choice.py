"""By default, a GPU codes a call's chunks only if there are many."""

import cupy
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from on_gpu import SHUFFLE, ZSTD, assert_holds, counted, sample, stored

import blazarr as bz

ROW = 1 << 16  # elements of 256 KiB
VALUES = sample((64, ROW))


@pytest.fixture(autouse=True)
def _checked(_settings):
    bz.configure(gpu_decode="checked")


def by_rows(values=VALUES, compressors="lz4", **options):
    return stored({}, values, (1, ROW), compressors, **options)


def gpu_decoded(*reads):
    """Takes an array of some first rows of VALUES, and a selection, for each read of a batch."""
    with bz.profile() as profile:
        results = bz.read_batch(reads, device="cuda")
    for result, (array, key) in zip(results, reads, strict=True):
        assert_holds(result, VALUES[: array.shape[0]][key].astype(result.get().dtype))
    return profile.stats["gpu_decoded"]


def gpu_encoded(array, key):
    model = array[...]
    model[key] *= -1
    stats = counted(lambda: array.__setitem__(key, cupy.asarray(model[key])))
    assert_array_equal(array[...], model)
    return stats["gpu_encoded"]


@pytest.mark.parametrize("compressors", ["lz4", [ZSTD, "crc32c"]])
@pytest.mark.parametrize("shards", [None, (32, ROW)])
def test_the_chunks_of_the_call_count_and_not_those_of_the_array(compressors, shards):
    array = by_rows(compressors=compressors, shards=shards)
    for key, count in [(np.s_[:1], 0), (np.s_[:63], 0), (np.s_[:], 64)]:
        stats = counted(lambda key=key: assert_holds(array.read(key, device="cuda"), VALUES[key]))
        assert stats["gpu_decoded"] == count
    assert [gpu_encoded(array, np.s_[:rows]) for rows in (1, 63, 64)] == [0, 0, 64]


def test_always_takes_a_single_chunk():
    bz.configure(gpu_decode="always")
    array = by_rows(VALUES[:1])
    assert (gpu_decoded((array, ...)), gpu_encoded(array, ...)) == (1, 1)


def test_a_batch_counts_across_arrays_and_each_chunk_once():
    one, other = by_rows(VALUES[:32]), by_rows(VALUES[:32])
    assert gpu_decoded((one, ...), (other, ...)) == 64
    assert gpu_decoded((one, ...), (bz.open_array(one.store), ...)) == 0
    assert gpu_decoded(*[(array, (row, 5)) for array in (one, other) for row in range(32)]) == 64
    assert gpu_decoded(*[(one, (0, column)) for column in range(100)]) == 0


def test_only_chunks_that_are_decoded_together_count_together():
    one = by_rows(VALUES[:32])
    for other in (
        by_rows(VALUES[:32], [ZSTD, "crc32c"]),
        by_rows(VALUES[:32].astype("i8")),
        by_rows(VALUES[:32].astype(">i4"), zarr_format=2),
        bz.open_array(by_rows(VALUES[:32]).store, cache="64MiB"),
    ):
        assert gpu_decoded((one, ...), (other, ...)) == 0


def test_chunks_of_an_irregular_grid_count_by_their_size():
    values = sample((66, ROW))
    array = bz.create_array({}, data=values, chunks=[[1] * 64 + [2], [ROW]], compressors="lz4")
    assert counted(lambda: assert_holds(array.read(device="cuda"), values))["gpu_decoded"] == 64


def test_a_write_counts_only_the_chunks_that_it_covers():
    array = stored({}, sample((130, ROW // 2)), (2, ROW // 2))
    assert gpu_encoded(array, np.s_[1:-1]) == 0
    assert gpu_encoded(array, np.s_[1:]) == 64


@pytest.mark.parametrize(("budget", "count"), [("63MiB", 0), ("64MiB", 64)])
def test_the_budget_must_hold_many_chunks(budget, count):
    bz.configure(gpu_memory=budget)
    array = by_rows()
    assert (gpu_decoded((array, ...)), gpu_encoded(array, ...)) == (count, count)


def test_a_container_goes_to_the_gpu_alone():
    array = by_rows(VALUES[:1], bz.cuda.ANS())
    stats = counted(lambda: assert_holds(array.read(device="cuda"), VALUES[:1]))
    assert (stats["gpu_decoded"], stats["bytes_from_gpu"]) == (1, 0)


def test_a_shuffle_with_no_compressor_goes_to_the_gpu_alone():
    array = by_rows(VALUES[:1], [SHUFFLE])
    stats = counted(lambda: assert_holds(array.read((0, 5), device="cuda"), np.array(VALUES[0, 5])))
    assert stats["bytes_to_gpu"] == VALUES[0].nbytes
