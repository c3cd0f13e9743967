"""zarr-python on our pipeline, against itself on its own."""

import asyncio
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from peers import need_rectilinear_grids, skip_if_older
from processes import run_python
from random_arrays import pick, random_layout, random_values
from test_bridge import STORES, Hooked
from zarr.buffer import cpu
from zarr.core.array_spec import ArraySpec

import blazarr as bz

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::zarr.errors.UnstableSpecificationWarning"
)

OURS = {"codec_pipeline.path": "blazarr.zarr_pipeline.Pipeline"}
THEIRS = {"codec_pipeline.path": "zarr.core.codec_pipeline.BatchedCodecPipeline"}
VALUES = np.arange(1, 121, dtype="i4").reshape(10, 12)


@pytest.fixture(autouse=True)
def our_pipeline():
    with zarr.config.set(OURS):
        yield


@contextmanager
def fallbacks(count):
    with bz.profile() as profile:
        yield profile
    assert profile.stats["fallbacks"] == count
    assert count or profile.stats["reads"] + profile.stats["writes"]


def as_theirs(store, **options):
    with zarr.config.set(THEIRS):
        return zarr.open_array(store, **options)


class Threaded(zarr.storage.LocalStore):
    """A store that we know nothing of, and whose coroutines need the event loop's threads."""


@pytest.fixture(params=["local", "memory", "threaded"])
def store(request, tmp_path):
    if request.param == "memory":
        return zarr.storage.MemoryStore()
    return (zarr.storage.LocalStore if request.param == "local" else Threaded)(tmp_path)


@pytest.mark.parametrize("kind", STORES)
def test_the_stores_of_other_libraries(tmp_path, kind):
    store = STORES[kind](tmp_path)
    with fallbacks(0):
        array = zarr.create_array(store, name="g/a", data=VALUES, chunks=(2, 3), shards=(4, 6))
        array.append(VALUES)
        array[3:9] = 0
        expected = np.vstack([VALUES[:3], np.zeros((6, 12)), VALUES[9:], VALUES])
        assert_array_equal(array[2:17, 5], expected[2:17, 5])
    assert_array_equal(as_theirs(store, path="g/a")[:], expected)


def random_selection(random, array):
    """The name of an indexer, and a key for it."""
    shape = array.shape
    kind = pick(random, ["basic", "oindex", "oindex", "points", "mask", "blocks"])
    if not shape or not all(shape):
        return "basic", ...
    if kind == "points":
        dims = pick(random, [(1,), (9,), (2, 3)])
        return "vindex", tuple(random.integers(-n, n, size=dims) for n in shape)
    if kind == "mask":
        return "vindex", random.random(shape) < 0.3
    if kind == "blocks":
        return kind, tuple(pick(random, [0, -1, slice(None)]) for _ in shape)

    def along(n):
        bounds = sorted(random.integers(n + 1, size=2).tolist())
        parts = [int(random.integers(-n, n)), slice(None), slice(*bounds, pick(random, [1, 2, 7]))]
        listed = random.permutation(n)[: random.integers(1, n + 1)]
        arrays = [listed, np.sort(listed), np.sort(listed)[::-1], random.random(n) < 0.5]
        return pick(random, parts + (arrays if kind == "oindex" else []))

    return kind, tuple(map(along, shape))


def indexer(array, kind):
    return array if kind == "basic" else getattr(array, kind)


def test_random_layouts_and_selections(store):
    random = np.random.default_rng(8)
    with fallbacks(0):
        for number in range(40):
            layout = random_layout(random)
            model = bz.create_array(None, **layout)
            document = json.dumps(model.metadata.to_dict()).encode()
            key = f"g/{number}/{'zarr.json' if layout['zarr_format'] == 3 else '.zarray'}"
            asyncio.run(store.set(key, cpu.Buffer.from_bytes(document)))
            ours = zarr.open_array(store, path=f"g/{number}")
            ours = ours.with_config({"order": pick(random, "CF")})
            for _ in range(6):
                kind, key = random_selection(random, model)
                shape = np.shape(indexer(model, kind)[key])
                values = random_values(random, pick(random, [shape, shape, ()]), model.dtype)
                values = pick(random, [values, values.T.copy().T])
                values = values.astype(values.dtype.newbyteorder(pick(random, "<>")))
                indexer(model, kind)[key] = indexer(ours, kind)[key] = values
                kind, key = random_selection(random, model)
                assert_array_equal(indexer(ours, kind)[key], indexer(model, kind)[key])
            assert_array_equal(as_theirs(store, path=f"g/{number}")[...], model[...])


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    "values",
    [
        np.array(["a", "", "Zürich", "d", "e"], np.dtypes.StringDType()),
        np.array(["a", "", "Zürich", "d", "e"]),
        np.array([b"a", b"", b"bc", b"d", b"e"]),
        np.array([1, 2, "NaT", 4, 5], "M8[s]"),
        np.array([(1, 2.5)] * 5, [("a", "i2"), ("b", "f8")]),
        np.arange(5, dtype=">f8"),
    ],
    ids=lambda values: str(values.dtype),
)
def test_types_that_are_not_plain_numbers(tmp_path, values, zarr_format):
    layout = {"shape": 5, "chunks": 2, "dtype": values.dtype, "zarr_format": zarr_format}
    ours = zarr.create_array(tmp_path, **layout)
    with fallbacks(0):
        assert_array_equal(ours[:], as_theirs(tmp_path)[:])
        ours[:] = values
        assert_array_equal(ours[:], values, strict=True)
    assert_array_equal(as_theirs(tmp_path)[:], values)


@pytest.mark.parametrize("chunks", [(4, 5), [[2, 5, 3], [7, 5]]], ids=["regular", "rectilinear"])
def test_appending_and_resizing(store, chunks):
    if isinstance(chunks, list):
        need_rectilinear_grids()
    with zarr.config.set({"array.rectilinear_chunks": True}), fallbacks(0):
        array = zarr.create_array(store, data=VALUES, chunks=chunks)
        expected = VALUES
        for axis, count in [(0, 1), (0, 7), (1, 2), (0, 3)]:
            more = -expected.take(range(count), axis)
            array.append(more, axis)
            expected = np.concatenate([expected, more], axis)
            assert_array_equal(array[:], expected)
        array.resize((3, 14))
        array[2] = expected[2] = 5
        assert_array_equal(as_theirs(store)[:], expected[:3])


def test_a_document_that_zarr_python_would_spell_differently(tmp_path):
    zarr.create_array(tmp_path, shape=4, dtype="i4", zarr_format=2)
    file = tmp_path / ".zarray"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"compressor": {"id": "blosc"}}))
    with fallbacks(0):
        zarr.open_array(tmp_path)[:] = 3
    assert_array_equal(as_theirs(tmp_path)[:], 3)


def test_a_read_takes_completed_settings_for_the_same_array(tmp_path):
    zarr.create_array(tmp_path / "a", data=VALUES, zarr_format=2, compressors={"id": "blosc"})
    file = tmp_path / "a/.zarray"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"compressor": {"id": "blosc"}}))
    array = zarr.open_array(tmp_path / "a")
    array[:]
    bz.create_group(tmp_path / "other")  # which makes the next read look at the document
    with fallbacks(0):
        assert_array_equal(array[:], VALUES)


def test_a_write_to_an_array_that_was_replaced_is_refused(tmp_path):
    old = zarr.create_array(tmp_path, data=VALUES)
    new = zarr.create_array(tmp_path, data=VALUES / 2, overwrite=True)
    with pytest.raises(OSError, match="replaced"):
        old[0] = 1
    assert_array_equal(new[:], VALUES / 2)


@pytest.mark.parametrize("shards", [None, (4, 8)])
def test_missing_chunks_are_those_that_zarr_python_finds(store, shards):
    skip_if_older("zarr", "3.2", "lacks read_missing_chunks")
    zarr.create_array(store, shape=(8, 8), chunks=(2, 4), shards=shards, dtype="i4")[:2, :4] = 1
    config = {"read_missing_chunks": False}

    def outcome(array, key):
        try:
            return array[key].tolist()
        except zarr.errors.ChunkNotFoundError as error:
            return str(error)

    for key in np.s_[:2, :4], np.s_[:2], np.s_[2:4], np.s_[4:], np.s_[:]:
        with fallbacks(0):
            ours = outcome(zarr.open_array(store).with_config(config), key)
        assert ours == outcome(as_theirs(store).with_config(config), key)


@pytest.mark.parametrize("write_empty_chunks", [False, True])
def test_empty_chunks(tmp_path, write_empty_chunks):
    config = {"write_empty_chunks": write_empty_chunks}
    array = zarr.create_array(tmp_path, data=VALUES, chunks=(5, 5), config=config)
    with fallbacks(0):
        array[5:] = 0
    assert array.nchunks_initialized == (6 if write_empty_chunks else 3)


@pytest.mark.parametrize("dtype", ["i4", ">i4", "f8"])
def test_reading_into_memory_of_any_type(tmp_path, dtype):
    out = np.zeros((20, 12), dtype)[::-2]
    array = zarr.create_array(tmp_path, data=VALUES, chunks=(4, 5))
    with fallbacks(0):
        array.get_basic_selection(..., out=cpu.NDBuffer.from_numpy_array(out))
    assert_array_equal(out, VALUES)


def test_a_damaged_chunk_is_an_error_that_names_it(tmp_path):
    array = zarr.create_array(tmp_path, data=VALUES, chunks=(5, 5))
    (tmp_path / "c/1/2").write_bytes(b"not zstd")
    with pytest.raises(bz.errors.CorruptChunkError, match="c/1/2"):
        array[:]


def test_a_store_that_is_read_only_stays_unchanged(store):
    zarr.create_array(store, data=VALUES)
    with pytest.raises(ValueError, match="read-only"):
        zarr.open_array(store, mode="r")[0] = 0
    assert_array_equal(as_theirs(store)[:], VALUES)


def test_many_threads_that_share_a_shard_lose_nothing(store):
    array = zarr.create_array(store, shape=(100,), chunks=(10,), shards=(100,), dtype="i4")
    with fallbacks(0), ThreadPoolExecutor(100) as threads:
        list(threads.map(lambda i: array.__setitem__(i, i + 1), range(100)))
    assert_array_equal(array[:], np.arange(1, 101))


def test_a_remote_store_is_asked_for_the_document_once_a_call():
    keys = []

    class Watched(zarr.storage.WrapperStore):
        async def get(self, key, *arguments, **options):
            keys.append(key)
            return await super().get(key, *arguments, **options)

    array = zarr.create_array(Watched(zarr.storage.MemoryStore()), shape=4, chunks=2, dtype="i4")
    keys.clear()
    with fallbacks(0):
        array[:2] = 1
        assert array[:].tolist() == [1, 1, 0, 0]
    assert sorted(keys) == ["c/0", "c/1", "zarr.json", "zarr.json"]


def test_a_store_runs_on_the_event_loop_of_its_caller():
    loops = set()

    class Watched(zarr.storage.WrapperStore):
        async def get(self, *arguments, **options):
            loops.add(asyncio.get_running_loop())
            return await super().get(*arguments, **options)

    async def main():
        store = Watched(zarr.storage.MemoryStore())
        array = await zarr.api.asynchronous.create_array(store, data=VALUES, chunks=(2, 3))
        rows = await asyncio.gather(*(array.getitem(i % 10) for i in range(200)))
        assert_array_equal(rows, np.tile(VALUES, (20, 1)))
        assert loops == {asyncio.get_running_loop()}

    with fallbacks(0):
        asyncio.run(main())


@dataclass(frozen=True)
class Inverted(zarr.codecs.GzipCodec):
    """It has gzip's name, and does something else."""

    def __init__(self):
        super().__init__(level=1)

    async def _encode_single(self, chunk, spec):
        return spec.prototype.buffer.from_array_like(~chunk.as_numpy_array())

    _decode_single = _encode_single


def test_a_codec_of_the_user_is_left_to_zarr_python(tmp_path):
    array = zarr.create_array(tmp_path, shape=2, dtype="u1", compressors=Inverted())
    with fallbacks(2):
        array[:] = [1, 2]
        assert array[:].tolist() == [1, 2]
    assert (tmp_path / "c/0").read_bytes() == bytes([254, 253])


def test_an_array_with_no_stored_document_is_left_to_zarr_python(tmp_path):
    array = zarr.create_array(tmp_path, shape=4, chunks=2, dtype="u1")
    (tmp_path / "zarr.json").unlink()
    with fallbacks(2):
        array[0] = 7
        assert array[:].tolist() == [7, 0, 0, 0]


def batch_item(array, key, selected, place):
    spec = ArraySpec(
        array.chunks, array.metadata.dtype, array.fill_value, array.config, cpu.buffer_prototype
    )
    return array.store_path / key, spec, selected, place, False


def test_a_batch_made_by_hand(tmp_path):
    array = zarr.create_array(tmp_path, data=VALUES, chunks=(5, 4))
    (tmp_path / "c/1/1").unlink()
    whole, read = np.s_[0:5, 0:4], array.async_array.codec_pipeline.read
    out = cpu.NDBuffer.from_numpy_array(np.ones((10, 4), "i4"))
    column = [batch_item(array, f"c/{i}/1", whole, np.s_[5 * i : 5 * i + 5, 0:4]) for i in (0, 1)]
    with fallbacks(0):
        assert [r["status"] for r in asyncio.run(read(column, out))] == ["present", "missing"]
    with fallbacks(0):
        asyncio.run(read([column[0], batch_item(array, "c/1/2", *column[1][2:4])], out))
    assert_array_equal(out.as_numpy_array(), np.vstack([VALUES[:5, 4:8], VALUES[5:, 8:]]))
    with fallbacks(0):
        results = asyncio.run(read([batch_item(array, "c/0/2", *column[0][2:4]), column[1]], out))
    assert [result["status"] for result in results] == ["present", "missing"]


def test_a_store_that_has_moved(tmp_path):
    array = zarr.create_array(tmp_path / "old", data=VALUES)
    asyncio.run(array.store.move(tmp_path / "new"))
    with fallbacks(0):
        array[0] = 0
    assert not (tmp_path / "old").exists()
    assert_array_equal(as_theirs(tmp_path / "new")[0], 0)


def test_an_array_keeps_our_pipeline_through_a_pickle(store):
    pickled = pickle.dumps(zarr.create_array(store, data=VALUES, chunks=(4, 5)))
    with zarr.config.set(THEIRS), fallbacks(0):
        assert_array_equal(pickle.loads(pickled)[:], VALUES)


def test_a_zip_file_of_zarr_pythons(tmp_path):
    with fallbacks(0), zarr.storage.ZipStore(tmp_path / "a.zip", mode="w") as store:
        zarr.create_array(store, data=VALUES, chunks=(4, 5))
    assert_array_equal(as_theirs(zarr.storage.ZipStore(tmp_path / "a.zip"), mode="r")[:], VALUES)


def test_xarray_writes_through_it(tmp_path):
    dataset = xr.Dataset({"v": (("t", "x"), VALUES / 2)}, {"x": list("abcdefghijkl")})
    with fallbacks(0):
        dataset.chunk(t=4).to_zarr(tmp_path)
        dataset.to_zarr(tmp_path, append_dim="t")
    with zarr.config.set(THEIRS):
        written = xr.load_dataset(tmp_path, engine="zarr")
    xr.testing.assert_identical(written, xr.concat([dataset, dataset], "t"))


def test_the_environment_chooses_it_also_in_a_forked_child(monkeypatch):
    monkeypatch.setenv("ZARR_CODEC_PIPELINE__PATH", OURS["codec_pipeline.path"])
    script = """
import os, zarr, blazarr
array = zarr.create_array({}, shape=4, chunks=2, dtype="i4")
array[:] = 1
if os.fork():
    os.wait()
with blazarr.profile() as profile:
    print(array[:].sum(), profile.stats["chunks_decoded"], flush=True)
"""
    result = run_python(script)
    assert result.stdout == "4 2\n4 2\n", result.stderr


def test_a_cancelled_write_does_not_go_on():
    async def main():
        started, release = asyncio.Event(), asyncio.Event()

        async def stall_first_chunk(method, key, _):
            if (method, key) == ("get", "c/0"):
                started.set()
                await release.wait()

        store = Hooked()
        array = await zarr.api.asynchronous.create_array(store, shape=4, chunks=2, dtype="u1")
        store.hook = stall_first_chunk
        first = asyncio.create_task(array.setitem(0, 1))
        await started.wait()
        first.cancel()
        await asyncio.wait([first])
        store.hook = None
        release.set()
        await asyncio.sleep(0.2)
        return first.cancelled(), (await array.getitem(...)).tolist()

    assert asyncio.run(main()) == (True, [0, 0, 0, 0])


@pytest.mark.parametrize("length", [5, 1 << 20], ids=["small", "large"])
def test_local_reads_that_wait_for_memory_let_another_store_go_on(tmp_path, length):
    script = f"""
import asyncio, sys, numpy as np, zarr, blazarr
zarr.config.set({OURS})
async def main():
    holding = asyncio.Event()
    class Slow(zarr.storage.LocalStore):
        async def get(self, key, *arguments, **keywords):
            if key == "c/0":
                holding.set()
                await asyncio.sleep(0.2)
            return await super().get(key, *arguments, **keywords)
    create, values = zarr.api.asynchronous.create_array, np.ones(1 << 20, "u1")
    slow = await create(Slow(sys.argv[1] + "/slow"), data=values, chunks=values.shape)
    local = await create(sys.argv[1] + "/local", data=values, chunks=values.shape)
    blazarr.configure(memory="1MiB")
    holding.clear()
    first = asyncio.create_task(slow.getitem(...))
    await holding.wait()
    others = [local.getitem(slice({length})) for _ in range(40)]
    print(all(values.all() for values in await asyncio.gather(first, *others)))
asyncio.run(main())
"""
    result = run_python(script, tmp_path)
    assert result.stdout == "True\n", result.stderr


def test_a_zarr_python_without_its_private_names_fails_only_who_chooses_the_pipeline():
    script = """
import zarr, zarr.core.codec_pipeline as private
name = private.__dict__.pop("BatchedCodecPipeline")
import blazarr.zarr_pipeline
private.BatchedCodecPipeline = name
print(zarr.ones(3)[0])
zarr.config.set({"codec_pipeline.path": "blazarr.zarr_pipeline.Pipeline"})
zarr.ones(3)
"""
    ended = run_python(script)
    assert ended.stdout == "1.0\n"
    assert "pipeline does not fit this zarr-python" in ended.stderr


class JoinedRows:
    """Several runs of rows as one selection, which is how annbatch reads."""

    drop_axes = ()

    def __init__(self, array, runs):
        grid = getattr(array, "_chunk_grid", None) or array.metadata.chunk_grid
        self.parts = [
            zarr.core.indexing.BasicIndexer((run, ...), array.shape, grid) for run in runs
        ]
        self.shape = (sum(part.shape[0] for part in self.parts), *array.shape[1:])

    def __iter__(self):
        first = 0
        for part in self.parts:
            for chunk in part:
                rows, *rest = chunk.out_selection
                yield chunk._replace(
                    out_selection=(slice(first + rows.start, first + rows.stop), *rest)
                )
            first += part.shape[0]


@pytest.mark.parametrize("shards", [None, (4, 12)])
@pytest.mark.parametrize("runs", [[(7, 9), (0, 3), (1, 2)], [(0, 1), (5, 7)]])
def test_joined_runs_of_rows_need_no_fallback(store, shards, runs):
    array = zarr.create_array(store, data=VALUES, chunks=(2, 6), shards=shards)
    indexer = JoinedRows(array, [slice(*run) for run in runs])
    with fallbacks(0):
        read = zarr.core.sync.sync(
            array._async_array._get_selection(indexer, prototype=cpu.buffer_prototype)
        )
    assert_array_equal(read, np.vstack([VALUES[start:stop] for start, stop in runs]))
