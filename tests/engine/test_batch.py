"""`read_batch`, against NumPy."""

import numpy as np
import pytest

import blazarr as bz

VALUES = np.arange(60 * 50, dtype="int32").reshape(60, 50)
LAYOUTS = {
    "plain": {},
    "sharded": {"shards": (20, 30)},
    "uncompressed": {"compressors": None},
    "blosc": {"compressors": bz.codecs.BloscCodec()},
    "big-endian fortran": {"zarr_format": 2, "order": "F", "dtype": ">i4"},
}


def stored(path, values=VALUES, chunks=(10, 10), **options):
    array = bz.create_array(
        path, shape=values.shape, chunks=chunks, **{"dtype": values.dtype} | options
    )
    array[...] = values
    return array


def random_index(random, length):
    start, stop = sorted(random.integers(length + 1, size=2).tolist())
    return [
        slice(start, stop),
        slice(stop, start, -3),
        int(random.integers(length)),
        random.integers(-length, length, size=7),
    ][random.integers(4)]


def stats_of(reads, **options):
    with bz.profile() as profile:
        results = bz.read_batch(reads, **options)
    return results, profile.stats


@pytest.mark.parametrize("cache", [None, "1MiB"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_selections_of_several_arrays(tmp_path, layout, cache):
    random, sources = np.random.default_rng(0), []
    for k in range(3):
        stored(tmp_path / str(k), VALUES + k, **LAYOUTS[layout])
        sources += [(bz.open_array(tmp_path / str(k), cache=cache), VALUES + k) for _ in range(2)]
    for count in (0, 1, 2, 5, 40, 200):
        picks = [sources[i] for i in random.integers(len(sources), size=count)]
        keys = [tuple(random_index(random, n) for n in VALUES.shape) for _ in picks]
        results = bz.read_batch(zip([array for array, _ in picks], keys, strict=True))
        for result, (_, values), key in zip(results, picks, keys, strict=True):
            assert np.shape(result) == values[key].shape
            np.testing.assert_array_equal(result, values[key])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_chunk_is_decoded_once_through_any_handle(tmp_path, layout):
    first = stored(tmp_path, **LAYOUTS[layout])
    handles = [first, bz.open_array(tmp_path), bz.open_array(tmp_path, cache="1MiB")]
    results, stats = stats_of([(handles[i % 3], np.s_[i : i + 11, 5:15]) for i in range(9)])
    assert stats["chunks_decoded"] == 4
    np.testing.assert_array_equal(results[8], VALUES[8:19, 5:15])


def test_a_shard_is_opened_once(tmp_path):
    stored(tmp_path, shards=(60, 50))
    _, one = stats_of([(bz.open_array(tmp_path), np.s_[:10, :10])])
    _, many = stats_of([(bz.open_array(tmp_path), np.s_[i, :10]) for i in range(10)])
    assert (many["requests"], many["bytes_read"]) == (one["requests"], one["bytes_read"])


def test_a_chunk_that_one_selection_needs_is_decoded_in_place(tmp_path):
    array = stored(tmp_path, chunks=(10, 50))
    _, stats = stats_of([(array, np.s_[:10]), (array, np.s_[30:50])])
    assert (stats["chunks_decoded"], stats["bytes_copied"]) == (3, 0)


def test_a_large_uncompressed_chunk_is_read_in_part(tmp_path):
    values = np.arange(1 << 20, dtype="int32")
    array = stored(tmp_path, values, chunks=values.shape, compressors=None)
    results, stats = stats_of([(array, np.s_[:4]), (array, np.s_[-4:])])
    np.testing.assert_array_equal(results, [values[:4], values[-4:]])
    assert stats["bytes_read"] < 10_000


def test_memory_stays_within_the_budget(tmp_path, budget):
    values = np.arange(1 << 21, dtype="int32")
    arrays = [stored(tmp_path / str(k), values, chunks=(1 << 18,)) for k in range(3)]
    budget("3MiB")
    results, stats = stats_of([(a, np.s_[k::100_000]) for a in arrays for k in range(4)])
    np.testing.assert_array_equal(results[-1], values[3::100_000])
    assert stats["peak_bytes"] <= 3 << 20


def test_handles_that_saw_different_arrays_are_not_mixed(tmp_path):
    old = stored(tmp_path)
    bz.open_array(tmp_path).resize((70, 50))
    short, long = bz.read_batch([(old, np.s_[55:]), (bz.open_array(tmp_path), np.s_[55:])])
    np.testing.assert_array_equal(short, VALUES[55:])
    np.testing.assert_array_equal(long, np.pad(VALUES[55:], ((0, 10), (0, 0))))


def test_stacked_and_listed_outputs(tmp_path):
    array = stored(tmp_path)
    reads = [(array, np.s_[i : i + 12, i : i + 5]) for i in range(6)]
    expected = np.stack([VALUES[key] for _, key in reads])
    for out in np.zeros_like(expected), np.zeros((5, 12, 6), "int32").T[::-1]:
        assert bz.read_batch(reads, out=out) is out
        np.testing.assert_array_equal(out, expected)
    out = np.zeros_like(expected)
    bz.read_batch(reads, out=list(out))
    np.testing.assert_array_equal(out, expected)
    for wrong in np.zeros((5, 12, 5), "int32"), expected.astype("int64"), [out[0]]:
        with pytest.raises(ValueError, match="out has"):
            bz.read_batch(reads, out=wrong)
    with pytest.raises(ValueError, match="selection 1 .* do not stack"):
        bz.read_batch([reads[0], (array, 0)], out=out[:2])


def test_strings_scalars_and_names(tmp_path):
    words = np.array(["a", "bb", "a longer word than fits inline", ""], np.dtypes.StringDType())
    text = stored(tmp_path / "text", words, chunks=(3,), dimension_names=["word"])
    point = stored(tmp_path / "point", np.array(2.5), chunks=())
    reads = [(text, np.s_[1:3]), (text, {"word": slice(2, 4)})]
    results = bz.read_batch([*reads, (point, ()), (point, ...)])
    assert [r.tolist() for r in results] == [words[1:3].tolist(), words[2:].tolist(), 2.5, 2.5]
    out = bz.read_batch(reads, out=np.empty((2, 2), words.dtype))
    assert out.tolist() == [words[1:3].tolist(), words[2:].tolist()]


def test_faults_are_errors(tmp_path):
    array = stored(tmp_path, fill_value=7)
    (tmp_path / "c/0/0").unlink()
    (tmp_path / "c/1/1").write_bytes(b"not zstd")
    absent = [(array, (0, 0)), (array, (1, 1))]
    assert bz.read_batch(absent) == [7, 7]
    with pytest.raises(bz.errors.ChunkNotFoundError):
        bz.read_batch(absent, missing="raise")
    with pytest.raises(bz.errors.CorruptChunkError, match="c/1/1"):
        bz.read_batch([(array, (10, 10)), (array, (11, 11))])
    with pytest.raises(IndexError):
        bz.read_batch([(array, 0), (array, [60])])
    with pytest.raises(TypeError, match="ndarray"):
        bz.read_batch([(VALUES, 0)])
