"""The properties of selections hold through the device path, also when the device fails."""

import cupy
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from on_gpu import ZSTD, assert_holds, counted, sample, stored
from random_arrays import pick, random_key, random_layout, random_values
from random_views import random_stored, random_view
from test_selections import check_against_numpy

import blazarr as bz

SHUFFLE = {"id": "shuffle", "elementsize": 2}
BATCH = [{"id": "nvcomp_batch", "algorithm": name} for name in ("lz4", "zstd", "snappy", "deflate")]
CODECS = [*BATCH, "lz4", "lz4", "gzip", "zlib", ZSTD, "nvcomp_Cascaded"]


class ThroughGpu:
    """An array whose values come and go by way of the GPU, in any layout."""

    def __init__(self, array, random):
        self.array, self.random = array, random

    def __getitem__(self, key):
        like = np.empty(self.array.shape, self.array.dtype)[key]
        out = None
        if self.random.random() < 0.4:
            out = self.strided(np.full(np.shape(like), 99, like.dtype))
        values = self.array.read(key, out=out, device="cuda").get().astype(like.dtype)
        return values if isinstance(like, np.ndarray) else values[()]

    def __setitem__(self, key, values):
        self.array[key] = self.strided(np.asarray(values))

    def strided(self, values):
        values = values.astype(values.dtype.newbyteorder("="))
        kind = self.random.integers(4) if values.ndim and values.size else 0
        if kind == 1:
            return cupy.asarray(values.T.copy()).T
        if kind == 2:
            return cupy.asarray(values[::-1].copy())[::-1]
        return cupy.asarray(values.repeat(2, -1))[..., 1::2] if kind else cupy.asarray(values)


def random_array(random, store):
    """Most have codecs that a GPU runs. The budget may be a few chunks, or less than one."""
    layout = random_layout(random)
    if random.random() < 0.75:
        shuffle = [SHUFFLE] if layout["dtype"].itemsize > 1 and random.random() < 0.3 else []
        if layout["zarr_format"] == 2:
            layout |= {"filters": shuffle or None, "compressors": pick(random, CODECS)}
        else:
            checksum = ["crc32c"] if random.random() < 0.3 else []
            layout["compressors"] = [*shuffle, pick(random, CODECS), *checksum]
    bz.configure(gpu_memory=pick(random, ["1GiB", "1GiB", 200_000, 10_000]))
    return bz.create_array(store, **layout)


SEEDS = [pytest.param(seed, marks=[pytest.mark.sanitized] * (seed < 25)) for seed in range(300)]


@pytest.mark.parametrize("seed", SEEDS)
def test_reading_and_assigning_agree_with_numpy(seed, tmp_path):
    random = np.random.default_rng(seed)
    array = random_array(random, tmp_path if seed % 4 == 0 else {})
    array = bz.open_array(array.store, cache=pick(random, [None, None, None, 2000, "1MiB"]))
    model = np.full(array.shape, array.fill_value, array.dtype)
    through = ThroughGpu(array, random)
    through[...] = model = random_values(random, model.shape, model.dtype)
    check_against_numpy(random, through, model, rounds=8)
    assert_array_equal(bz.open_array(array.store)[...], model)


@pytest.mark.parametrize("seed", range(20))
def test_irregular_grids_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    edges = [random.integers(1, 5, random.integers(2, 5)).tolist() for _ in range(1 + seed % 3)]
    shape = tuple(map(sum, edges))
    array = bz.create_array({}, shape=shape, dtype="i4", chunks=edges, compressors="lz4")
    check_against_numpy(random, ThroughGpu(array, random), np.zeros(shape, "i4"), rounds=8)


@pytest.mark.parametrize("compressors", [None, "lz4", "blosc"])
@pytest.mark.parametrize(("chunks", "shards"), [((300, 400), None), ((30, 40), (300, 200))])
def test_selections_of_many_batches(tmp_path, compressors, chunks, shards):
    random, model = np.random.default_rng(0), sample((330, 400))
    array = stored(tmp_path, model, chunks, compressors, shards=shards)
    bz.configure(gpu_memory="1MiB")
    points = tuple(random.integers(n, size=5000) for n in model.shape)
    for key in [..., np.s_[::-9, 3:-3], np.s_[[300, 2, 300]], points, model % 7 < 2]:
        assert_holds(array.read(key, device="cuda"), model[key])
        model[key] = values = random.integers(9, size=model[key].shape, dtype="i4")
        array[key] = cupy.asarray(values)
    assert_array_equal(array[...], model)


# What each fault may raise. The others only cost time, since the CPU takes over.
FAULTS = {
    "allocate": MemoryError,
    "launch": bz.errors.DeviceError,
    "finish": bz.errors.DeviceError,
    "status": (),
    "size": (),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gives_an_error_or_the_right_values_and_leaves_nothing_behind(fault, double):
    faults = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        array = random_array(random, {})
        array[...] = model = random_values(random, array.shape, array.dtype)
        through, key = (
            ThroughGpu(array, random),
            pick(random, [..., random_key(random, model.shape)]),
        )
        try:
            new = model.copy()
            new[key] = values = model[key] + model.dtype.type(1)
        except IndexError:
            continue
        bz.cuda.release_memory()
        double.inject(fault, int(random.integers(pick(random, [2, 12]))))
        try:
            if seed % 2:
                assert_array_equal(through[key], model[key])
            else:
                through[key], model = values, new
        except FAULTS[fault]:
            assert double.count("faults")
            failed = True
        else:
            failed = False
        assert double.count("unfinished") == 0
        faults += double.count("faults") > 0
        double.reset()
        now = array[...]
        assert np.all((now == model) | (failed & (now == new)))
        assert_array_equal(through[...], now)
    assert faults >= 5


def test_a_chunk_that_the_gpu_refuses_is_counted(double):
    array = stored()
    double.inject("status", 3)
    stats = counted(lambda: assert_holds(array.read(device="cuda"), sample()))
    assert stats["gpu_refusals"] == 1


def test_views_are_converted_on_the_way():
    random = np.random.default_rng(0)
    for _ in range(60):
        array, values = random_stored(random, {})
        view, expected = random_view(random, array, values)
        if expected.dtype.kind == "V":  # CuPy has no bfloat16
            continue
        key = tuple(pick(random, [slice(None), slice(1, None, 2)]) for _ in values.shape)
        assert_array_equal(ThroughGpu(view, random)[key], expected[key])
        assert_array_equal(ThroughGpu(view, random)[...], expected)
        results = bz.read_batch([(view, ...), (array, ...)], device="cuda")
        assert_array_equal(results[0].get(), expected)
        assert_array_equal(results[1].get(), values)


def test_a_loader_puts_its_batches_on_the_gpu():
    values = sample()
    view = stored(values=values).astype("f4", scale=2)
    batches = list(bz.Loader({"x": view}, 6, buffer=4000, device="cuda"))
    assert len(batches) == 7
    for batch in batches:
        assert_holds(batch.data["x"], np.float32(2 * values[batch.index]))
