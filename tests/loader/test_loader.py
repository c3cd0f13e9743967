"""What a loader gives, in what order, and at what cost in reads."""

import concurrent.futures
import itertools
import json
import pickle
import re
import time
from collections import Counter
from functools import partial

import numpy as np
import pytest
import scipy.stats
import zarr
from checkout import ROOT
from csr_matrices import random_matrix, store_matrix
from loader_arrays import numbered
from numpy.testing import assert_array_equal
from processes import eventually, exit_code, fork, run_python
from random_arrays import pick
from servers import FileServer

import blazarr as bz


def order(batches):
    """For each batch, each sample's item and corner."""
    return [
        list(map(tuple, np.column_stack([batch.item, batch.index]).tolist())) for batch in batches
    ]


def flat(batches):
    return list(itertools.chain(*order(batches)))


class Case:
    """Random sources and arguments, with the same values in memory."""

    def __init__(self, random):
        self.random = random
        kind = pick(random, ["rows", "rows", "windows", "windows", "crops"])
        rank = 1 if kind == "rows" else int(random.integers(1, 4))
        self.window = None if kind == "rows" else tuple(random.integers(1, 5, rank).tolist())
        self.stride = self.window or (1,)
        self.options = {
            "window": self.window,
            "shuffle": random.random() < 0.75,
            "seed": int(random.integers(2**63)),
            "drop_last": random.random() < 0.3,
            "world_size": pick(random, [1, 1, 2, 3, 7]),
            "prefetch": pick(random, [0, 2, 5]),
        }
        if kind == "crops":
            self.options["samples"], self.stride = int(random.integers(1, 300)), (1,) * rank
        elif kind == "windows" and random.random() < 0.7:
            self.options["stride"] = self.stride = tuple(random.integers(1, 7, rank).tolist())
        self.batch_size = pick(random, [1, 3, 8, 50])
        kinds = [(), (2,), (3, 2), *(["csr"] * 2 if kind == "rows" else [])]
        fields = {name: pick(random, kinds) for name in "abc"[: random.integers(1, 4)]}
        self.values, self.source = [], []
        for _ in range(pick(random, [1, 1, 2, 4])):
            lengths = tuple(
                random.integers(4 if self.window else 0, [0, 200, 25, 12][rank], rank).tolist()
            )
            made = {name: self.field(lengths, trailing) for name, trailing in fields.items()}
            self.values.append({name: pair[0] for name, pair in made.items()})
            self.source.append({name: pair[1] for name, pair in made.items()})
        self.options["buffer"] = pick(random, [50, 50, 400, 2000, 2**30])
        while not self.fits():
            self.options["buffer"] *= 2

    def field(self, lengths, trailing):
        if trailing == "csr":
            matrix = random_matrix(self.random, *lengths)
            return matrix.toarray(), store_matrix(
                {}, matrix, int(self.random.integers(5, 200)), pick(self.random, ["i4", "u2", "i8"])
            )
        shape = lengths + trailing
        chunks = tuple(self.random.integers(1, 9, len(shape)).tolist())
        array = numbered(shape, chunks, dtype=pick(self.random, ["<i4", ">i4"]), zarr_format=2)
        array = array.astype("i4", offset=1) if self.random.random() < 0.2 else array
        return array[...], array

    def fits(self):
        try:
            self.loader(0)
        except ValueError as error:
            if "is too small" not in str(error):
                raise
            return False
        return True

    def loader(self, rank):
        return bz.Loader(self.source, self.batch_size, rank=rank, **self.options)

    def corners(self):
        window = self.window or (1,)
        return [
            (item, *corner)
            for item, values in enumerate(self.values)
            for corner in itertools.product(
                *(
                    range(0, n - w + 1, s)
                    for n, w, s in zip(values["a"].shape, window, self.stride, strict=False)
                )
            )
        ]

    def check_values(self, batch):
        for name, data in batch.data.items():
            rows = data.toarray() if hasattr(data, "indptr") else data
            assert rows.dtype.isnative
            for row, item, index in zip(rows, batch.item, batch.index, strict=True):
                key = tuple(map(slice, index, index + self.window)) if self.window else index
                assert np.array_equal(row, self.values[item][name][key])


@pytest.mark.parametrize("seed", range(12))
def test_an_epoch_gives_each_sample_once_over_all_ranks(seed):
    random = np.random.default_rng(seed)
    for _ in range(20):
        case = Case(random)
        ranks, size, corners = case.options["world_size"], case.batch_size, case.corners()
        total = case.options.get("samples", len(corners))
        count = (
            total // (ranks * size) if case.options["drop_last"] else -(-total // (ranks * size))
        )
        epoch, seen = int(random.integers(5)), []
        for rank in range(ranks):
            loader = case.loader(rank)
            loader.set_epoch(epoch)
            batches = list(loader)
            assert len(loader) == len(batches) == count
            sizes = [len(batch.index) for batch in batches]
            assert all(0 < n <= size for n in sizes)
            assert set(sizes[: None if case.options["drop_last"] else -2]) <= {size}
            for batch in batches:
                case.check_values(batch)
            seen += flat(batches)
        assert len(seen) == (
            count * size * ranks if case.options["drop_last"] else max(total, count * ranks)
        )
        assert set(seen) <= set(corners)
        if "samples" not in case.options:
            assert len(set(seen)) == min(len(seen), total)
        if not case.options["shuffle"]:
            assert seen[:total] == sorted(seen[:total])


@pytest.mark.parametrize("seed", range(6))
def test_resuming_at_any_batch_gives_the_rest_whatever_the_threads(seed, request, budget):
    request.addfinalizer(partial(bz.configure, threads=bz._core.settings()["threads"]))
    random = np.random.default_rng(100 + seed)
    for _ in range(10):
        case = Case(random)
        case.batch_size = max(case.batch_size, len(case.corners()) // 12)
        rank = int(random.integers(case.options["world_size"]))
        loader = case.loader(rank)
        states, batches = [loader.state_dict()], []
        for batch in loader:
            states.append(json.loads(json.dumps(loader.state_dict())))
            batches.append(batch)
        following = order(loader)
        for done, state in enumerate(states):
            bz.configure(threads=1 + done % 4)
            budget(pick(random, ["1kB", "256MiB"]))
            resumed = case.loader(rank)
            resumed.load_state_dict(state)
            resumed.set_epoch(0)
            assert order(resumed) == order(batches[done:])
        assert order(resumed) == following


def test_epochs_and_seeds_differ_and_a_loop_that_is_left_counts():
    array = numbered((100,), (5,))
    loader = bz.Loader(array, 10, buffer=200)
    epochs = [order(loader) for _ in range(3)]
    assert len(set(map(str, [*epochs, order(bz.Loader(array, 10, buffer=200, seed=1))]))) == 4
    loader.set_epoch(1)
    next(iter(loader))
    assert order(pickle.loads(pickle.dumps(loader))) == epochs[1][1:]
    assert order(itertools.islice(loader, len(loader))) == epochs[2]
    assert (loader.state_dict()["epoch"], loader.state_dict()["batch"]) == (3, 0)


def test_a_saved_state_keeps_its_meaning():
    sample = json.loads((ROOT / "tests/loader/state_version_1.json").read_text())
    for saved in sample:
        loader = bz.Loader(numbered((60, 20), (4, 5)), **saved["arguments"])
        loader.load_state_dict(saved["state"])
        assert [batch.index.tolist() for batch in loader] == saved["rest"]


@pytest.mark.parametrize("shuffle", [True, False])
def test_other_samples_are_dropped_in_each_epoch(shuffle):
    loader = bz.Loader(numbered((107,), (10,)), 10, buffer=300, shuffle=shuffle, drop_last=True)
    assert len({frozenset(flat(loader)) for _ in range(5)}) == 5


def test_data_that_fits_is_shuffled_uniformly_across_ranks():
    loader = bz.Loader(numbered((12,), (3,)), 4, rank=1, world_size=3)
    pairs = Counter(tuple(next(iter(loader)).index[:2]) for _ in range(2000))
    assert len(pairs) == 12 * 11
    assert scipy.stats.chisquare(list(pairs.values())).pvalue > 0.001


@pytest.mark.parametrize("buffer", [2000, 2**20])
def test_every_corner_of_a_crop_is_as_likely(buffer):
    source = [numbered((20, 9), (4, 4)), numbered((7, 30), (4, 4))]
    loader = bz.Loader(source, 500, window=(3, 4), samples=37, buffer=buffer)
    corners = Counter(itertools.chain(*(flat(loader) for _ in range(300))))
    assert len(corners) == 18 * 6 + 5 * 27
    assert scipy.stats.chisquare(list(corners.values())).pvalue > 0.001


def test_a_batch_draws_on_the_whole_buffer_and_on_all_of_sorted_data():
    loader = bz.Loader(numbered((64_000,), (100,)), 1000, buffer=64 * 800)
    for batch in loader:
        assert len(set(batch.index // 100)) >= 55
        assert len(set(batch.index // 6400)) == 10


def decodes(loader):
    with bz.profile() as profile:
        assert sum(1 for _ in loader) == len(loader)
    return profile.stats["chunks_decoded"]


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({}, 1),
        ({"shuffle": False, "window": 6, "stride": 1}, 1.06),
        ({"window": 6, "stride": 1}, 1.1),
        ({"window": (4, 16), "stride": (2, 8)}, 1.1),
        ({"window": (8, 8), "samples": 50_000}, 1.1),
        ({"window": (2, 2), "samples": 10}, 0.01),
    ],
)
def test_a_chunk_is_decoded_about_once(options, most):
    array = numbered((4000, 64), (2, 32))
    assert (
        decodes(bz.Loader(array, 64, buffer=array.nbytes // 10, **options)) <= most * array.nchunks
    )


def test_labels_in_one_long_chunk_are_decoded_once():
    source = {"x": numbered((4000, 500), (10, 500)), "y": numbered((4000,), (4000,))}
    assert decodes(bz.Loader(source, 64, buffer="1MB")) == 401


def test_an_epoch_on_a_server_fetches_each_chunk_once(tmp_path):
    array = numbered((400, 10), (4, 10), tmp_path)
    with FileServer(tmp_path) as server:
        batches = list(bz.Loader(server.url, 32, buffer=array.nbytes // 10))
        chunks = [request.path for request in server.log if "/c/" in request.path]
    assert len(chunks) == len(set(chunks)) == 100
    assert_array_equal(
        np.sort(np.concatenate([batch.data for batch in batches]), axis=0), array[...]
    )


def test_small_chunks_of_shards_are_fetched_once_too(tmp_path):
    array = numbered((4000, 128), (1, 128), tmp_path, shards=(1000, 128), compressors=None)
    with FileServer(tmp_path) as server, bz.profile() as profile:
        assert len(flat(bz.Loader(server.url, 256, buffer=array.nbytes // 10))) == 4000
        ranges = [request.headers["Range"] or "" for request in server.log if "/c/" in request.path]
    spans = [re.fullmatch(r"bytes=(\d+)-(\d+)", text) for text in ranges]
    assert sum(int(span[2]) - int(span[1]) + 1 for span in spans if span) < 1.1 * array.nbytes
    assert profile.stats["chunks_decoded"] == 4000


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("chunks_in_buffer", [20, 64])
def test_the_chunks_of_a_csr_matrix_are_fetched_about_once(tmp_path, shuffle, chunks_in_buffer):
    matrix = random_matrix(np.random.default_rng(0), 10_000)
    group = store_matrix(tmp_path, matrix, 300)
    group.create_array("indices", data=matrix.indices, chunks=(300,), overwrite=True)
    group.create_array("indptr", data=matrix.indptr, chunks=(1000,), overwrite=True)
    with FileServer(tmp_path) as server:
        buffer = chunks_in_buffer * 300 * 9
        batches = list(bz.Loader(server.url, 100, buffer=buffer, shuffle=shuffle))
        fetched = [r for r in server.log if re.match("/(data|indices)/c/", r.path)]
    assert all((batch.data != matrix[batch.index]).nnz == 0 for batch in batches)
    assert sorted(flat(batches)) == [(0, row) for row in range(10_000)]
    assert len(fetched) <= 1.1 * 2 * group["data"].nchunks


def test_a_billion_samples_need_no_list():
    array = bz.create_array({}, shape=10**9, chunks=10**4, dtype="u1")
    loader = bz.Loader(array, 1000, buffer="1MB", rank=2, world_size=3)
    assert len(set(next(iter(loader)).index // 10**4)) > 80
    loader.load_state_dict(loader.state_dict() | {"batch": len(loader) - 2})
    assert [len(batch.data) for batch in loader] == [1000, 334]


PEAK = """
import re, sys, blazarr as bz
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
bz.configure(memory="16MiB", threads=2)
loader, before = bz.Loader(sys.argv[1], 16, buffer="32MiB"), peak()
assert sum(len(batch.data) for batch in loader) == 5120
print(peak() - before)
"""


@pytest.mark.measures_memory
def test_memory_is_the_buffer_the_batches_and_the_budget(tmp_path):
    bz.create_array(tmp_path, shape=(5120, 2**14), chunks=(8, 2**14), dtype="f4")[...] = 1
    assert float(run_python(PEAK, tmp_path).stdout) < 32 + 5 + 16


@pytest.mark.parametrize("shuffle", [True, False])
def test_long_rows_that_lie_together_are_not_read_all_at_once(shuffle):
    dense = np.zeros((20_000, 1000), "f4")
    dense[:200], dense[:, 7] = 1, 1
    group = store_matrix({}, scipy.sparse.csr_array(dense), 1000)
    with bz.profile() as profile:
        assert len(flat(bz.Loader(group, 4 if shuffle else 16, buffer=100_000))) == 20_000
    assert profile.stats["peak_bytes"] < 700_000  # the long rows take 1.6 MB


def test_indices_that_are_all_zero_need_no_chunk():
    one_hot = scipy.sparse.csr_array(np.eye(3, dtype="f4").repeat(100, 0))
    (batch,) = bz.Loader(store_matrix({}, one_hot), 300)
    assert_array_equal(batch.data.toarray(), one_hot[batch.index].toarray())


def test_batches_are_the_callers():
    array = numbered((64, 2**16), (4, 2**16))
    batches = list(bz.Loader(array, 4, buffer="4MiB"))
    for batch in batches:
        assert batch.data.flags.writeable
        assert_array_equal(batch.data, array[batch.index])


def test_leaving_a_loop_stops_the_reads(tmp_path):
    numbered((4000, 10), (4, 10), tmp_path)
    with FileServer(tmp_path) as server:
        for _ in bz.Loader(server.url, 1, buffer=2000):
            break

        def is_quiet():
            before = len(server.log)
            time.sleep(0.2)
            return len(server.log) == before

        eventually(is_quiet)
        assert sum("/c/" in request.path for request in server.log) < 400


STALLED = """
import os, signal, blazarr as bz, zarr, asyncio
class Stalling(zarr.storage.MemoryStore):
    async def get(self, key, *more, **options):
        if key.startswith("c/"):
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(1000)
        return await super().get(key, *more, **options)
array = bz.create_array(Stalling(), shape=4, chunks=4, dtype="u1")
running = iter(bz.Loader(bz.ones(10**6, chunks=10), 1, buffer=1000))
next(running)
try:
    list(bz.Loader(array, 1))
except KeyboardInterrupt:
    print("stopped")
"""


def test_ctrl_c_stops_a_wait_and_a_running_loop_does_not_hold_up_the_exit():
    result = run_python(STALLED)
    assert (result.stdout, result.stderr, result.returncode) == ("stopped\n", "", 0)


def test_a_forked_child_begins_its_own_loop():
    loader = bz.Loader(numbered((100,), (5,)), 10, buffer=200)
    running = iter(loader)
    next(running)

    def child():
        with pytest.raises(concurrent.futures.CancelledError, match="forked"):
            next(running)
        assert len(flat(loader)) == 100

    assert exit_code(fork(child)) == 0
    assert len(flat(running)) == 90


def test_sources_may_be_addresses_or_arrays_of_zarr_python(tmp_path):
    array = numbered((9, 2), (2, 2), tmp_path / "a")
    matrix = random_matrix(np.random.default_rng(0), 9)
    store_matrix(tmp_path / "m", matrix)
    source = {1: tmp_path / "a", 2: zarr.open_array(tmp_path / "a"), 3: str(tmp_path / "m")}
    (batch,) = bz.Loader(source, 20, shuffle=False)
    assert_array_equal(batch.data[1], array[...], strict=True)
    assert_array_equal(batch.data[2], array[...])
    assert isinstance(batch.data[3], scipy.sparse.csr_array)
    assert_array_equal(batch.data[3].toarray(), matrix.toarray(), strict=True)
    assert_array_equal(batch.index, np.arange(9), strict=True)
    assert_array_equal(batch.item, np.zeros(9, int), strict=True)
