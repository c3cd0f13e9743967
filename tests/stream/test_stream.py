"""StreamWriter in one process: what it takes, what it refuses, and what it stores."""

import errno
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from processes import eventually, locked, run_python
from stream_arrays import chains, numbered, push_all

import blazarr as bz

NUMBERS = ["?", "i1", "u2", "i4", "u8", "f2", "f4", ">f8", "c8", "c16", ml_dtypes.bfloat16]


@pytest.fixture
def array(tmp_path):
    return chains(tmp_path, (2, 20, 3), (1, 5, 3))


@pytest.mark.parametrize("seed", range(120))
def test_any_chunking_and_order_of_lanes(tmp_path, seed):
    pick = random.Random(seed)
    rank = pick.randint(1, 4)
    axis = pick.randrange(min(rank, 3))
    shape = [pick.randint(5, 24) if k == axis else pick.randint(1, 4) for k in range(rank)]
    chunks = [pick.randint(1, size + 1) for size in shape]
    names = "abcd"[:rank]
    grow = pick.random() < 0.3
    array = bz.create_array(
        tmp_path,
        shape=[0 if grow and k == axis else size for k, size in enumerate(shape)],
        chunks=chunks,
        shards=pick.choice([None, [size * pick.randint(1, 3) for size in chunks]]),
        dtype="i4",
        dimension_names=list(names),
        filters=pick.choice([None, [bz.codecs.TransposeCodec(order=range(rank)[::-1])]]),
    )
    model = np.zeros(shape, "i4")
    if not grow:
        array[...] = model[...] = -numbered(*shape)
    values = numbered(*shape) * (pick.random() < 0.9)
    lanes = list(np.ndindex(*shape[:axis]))
    turns = [lane for lane in lanes for _ in range(pick.choice([0, 3, *[shape[axis]] * 3]))]
    if pick.random() < 0.7:
        pick.shuffle(turns)
    counts = np.zeros(shape[:axis], int)
    with bz.StreamWriter(
        {"x": array},
        along=names[axis],
        buffer_rows=pick.choice([None, 1, 3, 100]),
        threads=pick.choice([0, 1, 3]),
        memory=pick.choice([None, 1, 3000]),
        grow=grow,
    ) as writer:
        for lane in turns:
            where = (*lane, counts[lane])
            writer.push("x", values[where], **dict(zip(names, lane, strict=False)))
            model[where] = values[where]
            counts[lane] += 1
            if pick.random() < 0.03:
                writer.flush(full_only=pick.random() < 0.5)
    expected = model.take(range(counts.max()), axis) if grow else model
    assert_array_equal(zarr.open_array(tmp_path)[...], expected, strict=True)
    if turns:
        assert_array_equal(bz.committed_rows(array), counts, strict=True)


def test_chunks_that_differ_in_shape():
    values = numbered(3, 12, 5)
    with bz.config.set({"array.rectilinear_chunks": True}):
        array = chains({}, values.shape, [[1, 2], [2, 7, 3], [4, 1]])
    with bz.StreamWriter({"x": array}, memory=400) as writer:
        push_all(writer, values)
    assert_array_equal(array[...], values)
    with pytest.raises(bz.errors.UnsupportedError, match="regular"):
        bz.StreamWriter({"x": array}, grow=True)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("dtype", NUMBERS)
def test_rows_are_converted_as_numpy_assigns_them(dtype):
    rows = [np.array([0, 1.5, 100]).astype(source) for source in NUMBERS]
    rows += [[1, 0, 2.5], np.arange(6).astype(dtype)[::2]]
    scalars = [True, 7, 2.5, np.float32(3.5), np.uint8(9), np.array(4.0), np.bool_(False)]
    for pushed in (rows, scalars):
        model = np.zeros((len(pushed), *np.shape(pushed[0])), dtype)
        array = bz.create_array({}, shape=model.shape, dtype=dtype)
        with bz.StreamWriter({"x": array}) as writer:
            for i, row in enumerate(pushed):
                writer.push("x", row)
                model[i] = row
        assert_array_equal(array[...], model)


def test_a_number_that_numpy_refuses_is_refused():
    array = bz.create_array({}, shape=(3,), dtype="u1")
    with bz.StreamWriter({"x": array}) as writer:
        for value, error in [(256, OverflowError), (float("nan"), ValueError), (1j, TypeError)]:
            with pytest.raises(error):
                writer.push("x", value)
    assert bz.committed_rows(array) == 0


def test_jax_arrays(tmp_path):
    pytest.importorskip("jax", reason="JAX is not installed")
    array = chains(tmp_path, (1, 3, 2), (1, 2, 2), dtype="f4")
    # In a process of its own, since JAX does not survive the forks of other tests.
    script = """if True:
        import sys, blazarr, jax.numpy as jnp
        with blazarr.StreamWriter({"x": blazarr.open_array(sys.argv[1])}) as writer:
            for draw, dtype in zip(jnp.arange(3), [jnp.float32, jnp.bfloat16, jnp.int8]):
                writer.push("x", jnp.array([1.5, -2]).astype(dtype), chain=0, draw=draw)
    """
    run_python(script, tmp_path).check_returncode()
    assert array[0].tolist() == [[1.5, -2], [1.5, -2], [1, -2]]


def test_a_row_can_be_reused_at_once(array):
    row = np.empty(3, "i4")
    with bz.StreamWriter({"x": array}) as writer:
        for draw in np.arange(20):
            row[:] = draw
            writer.push("x", row, chain=np.uint8(1), draw=draw)
    assert array[1, :, 2].tolist() == list(range(20))


def test_a_slice_pushes_to_several_lanes_or_to_none(array):
    values = numbered(2, 20, 3)
    with bz.StreamWriter({"x": array}) as writer:
        writer.push("x", values[:, 0], chain=slice(None), draw=0)
        writer.push("x", values[::-1, 1], chain=slice(None, None, -1))
        writer.push("x", values[:0, 2], chain=slice(0))
        writer.push("x", values[1, 2], chain=1)
        with pytest.raises(ValueError, match="out of order"):
            writer.push("x", values[:, 2], chain=slice(None), draw=2)
    assert bz.committed_rows(array).tolist() == [2, 3]
    assert writer.committed("x") == 2
    assert_array_equal(array[:, :2], values[:, :2])


def test_a_group_with_arrays_that_are_only_written(tmp_path):
    group = bz.create_group(tmp_path, zarr_format=2)
    named = {"loss": ["chain", "draw"], "start/loss": ["chain"]}
    for name, names in named.items():
        attributes = {"_ARRAY_DIMENSIONS": names}
        group.create_array(name, shape=(2, 4)[: len(names)], dtype="f8", attributes=attributes)
    group.create_array("name", shape=(2,), dtype=str)
    with bz.StreamWriter(group) as writer:
        writer.write("start/loss", 9, chain=1)
        assert group["start/loss"][...].tolist() == [0, 9]
        writer.write("name", ["a", "bc"])
        writer.push("loss", 8, chain=1)
        with pytest.raises(ValueError, match="no axis for rows"):
            writer.push("start/loss", 1)
        with pytest.raises(bz.errors.UnsupportedError):
            writer.push("name", "d")
        with pytest.raises(ValueError, match="no dimension 'draw'"):
            writer.write("start/loss", 1, draw=0)
    assert group["loss"][:, 0].tolist() == [0, 8]
    assert group["name"][...].tolist() == ["a", "bc"]


def test_dimensions_may_be_named_as_parameters_are():
    array = bz.create_array(
        {}, shape=(2, 2, 2), dtype="i4", dimension_names=["name", "self", "row"]
    )
    with bz.StreamWriter({"x": array}, along="row") as writer:
        writer.push("x", 5, name=1, self=0, row=0)
        writer.push("x", [6, 7], name=0, self=slice(None), row=0)
        writer.write("x", 8, name=1, self=1, row=1)
    assert array[...].ravel().tolist() == [6, 0, 7, 0, 5, 0, 0, 8]
    assert writer.committed("x", name=1, self=0) == 1


@pytest.mark.parametrize(
    ("name", "row", "index", "error"),
    [
        ("x", [1, 2, 3], {"chain": 0, "draw": 0}, ValueError),
        ("x", [1, 2, 3], {"chain": 0, "draw": 2}, ValueError),
        ("x", [1, 2, 3], {"chain": 0, "draw": 20}, IndexError),
        ("x", [1, 2, 3], {"chain": 0, "draw": -1}, IndexError),
        ("x", [1, 2, 3], {"chain": 0, "draw": 2**70}, IndexError),
        ("x", [1, 2, 3], {"chain": 0, "draw": slice(1, 2)}, ValueError),
        ("x", [1, 2, 3], {"chain": 2}, IndexError),
        ("x", [1, 2, 3], {"chain": 0.0}, ValueError),
        ("x", [[1, 2, 3]], {"chain": [0]}, ValueError),
        ("x", [1, 2, 3], {}, ValueError),
        ("x", [1, 2, 3], {"chain": 0, "step": 1}, ValueError),
        ("x", 1, {"chain": 0, "x": 1}, ValueError),
        ("x", 1, {"chain": 0}, ValueError),
        ("x", [1, 2], {"chain": 0}, ValueError),
        ("y", [1, 2, 3], {"chain": 0}, ValueError),
    ],
)
def test_a_mistake_raises_at_once_and_changes_nothing(array, name, row, index, error):
    with bz.StreamWriter({"x": array}) as writer:
        writer.push("x", [7, 7, 7], chain=0)
        with pytest.raises(error):
            writer.push(name, np.array(row, "i4"), **index)
        writer.push("x", [8, 8, 8], chain=0, draw=1)
    assert bz.committed_rows(array).tolist() == [2, 0]
    assert array[...].sum() == 45


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"along": "time"}, ValueError),
        ({"buffer_rows": 0}, ValueError),
        ({"threads": -1}, ValueError),
        ({"memory": 0}, ValueError),
        ({"memory": "much"}, ValueError),
        ({"buffer_device": "tpu"}, bz.errors.UnsupportedError),
    ],
)
def test_wrong_options(array, options, error):
    with pytest.raises(error):
        bz.StreamWriter({"x": array}, **options)


def test_wrong_arrays(array, tmp_path):
    with pytest.raises(bz.errors.ReadOnlyError):
        bz.StreamWriter({"x": bz.open_array(tmp_path, mode="r")})
    for arrays in (array, {"x": np.zeros(3)}):
        with pytest.raises(TypeError):
            bz.StreamWriter(arrays)
    wide = chains({}, (2**40, 2), (1, 1))
    with bz.StreamWriter({"x": wide}) as writer, pytest.raises(bz.errors.LimitError):
        writer.push("x", 1, chain=0)


def test_a_closed_writer_takes_no_rows(array):
    writer = bz.StreamWriter({"x": array}, buffer_device="cpu")
    writer.close()
    writer.close()
    with pytest.raises(ValueError, match="closed"):
        writer.push("x", np.ones(3, "i4"), chain=0)


@pytest.mark.parametrize("threads", [0, 2])
def test_flush_and_wait(tmp_path, threads):
    array = chains(tmp_path, (1, 100), (1, 50), (1, 100))
    with bz.StreamWriter({"x": array}, buffer_rows=10, threads=threads) as writer:
        push_all(writer, numbered(1, 35))
        for full_only, rows in [(True, 30), (False, 35)]:
            writer.flush(full_only=full_only)
            writer.wait()
            assert writer.committed("x", chain=0) == np.count_nonzero(array[...]) == rows


def test_without_threads_the_call_does_the_work(array):
    before = set(os.listdir("/proc/self/task"))
    with bz.StreamWriter({"x": array}, threads=0) as writer:
        push_all(writer, numbered(2, 7, 3))
        assert np.count_nonzero(array[..., 0], axis=1).tolist() == [5, 5]
        assert bz.committed_rows(array)[0] == 5
        for thread in set(os.listdir("/proc/self/task")) - before:
            with open(f"/proc/self/task/{thread}/comm") as name:
                assert "stream" not in name.read()


@pytest.mark.parametrize(
    ("chunks", "shards"), [((1, 5), None), ((4, 5), None), ((1, 5), (4, 10)), ((2, 5), (4, 10))]
)
def test_rows_are_committed_while_the_producer_is_quiet(tmp_path, chunks, shards):
    array = chains(tmp_path, (4, 100), chunks, shards)
    with bz.StreamWriter({"x": array}) as writer:
        push_all(writer, numbered(3, 20))
        eventually(lambda: bz.committed_rows(array).tolist() == [20, 20, 20, 0])


@pytest.mark.parametrize("rows", [16, 56])
def test_a_burst_that_does_not_fill_its_shard_is_committed(tmp_path, rows):
    array = chains(tmp_path, (1, 64, 16384), (1, 2, 16384), (1, 64, 16384))
    values = numbered(1, rows, 16384)
    with bz.StreamWriter({"x": array}) as writer:
        push_all(writer, values)
        eventually(lambda: bz.committed_rows(array)[0] >= rows / 4)
    assert_array_equal(array[:, :rows], values)


def test_rows_of_a_chunk_that_fills_slowly_are_committed(tmp_path):
    array = bz.create_array(tmp_path, shape=(10**5,), chunks=(10**5,), dtype="i4")
    with bz.StreamWriter({"x": array}) as writer:
        eventually(lambda: writer.push("x", 7) or bz.committed_rows(array) > 0)
        assert array[0] == 7


def test_a_lane_does_not_wait_for_ever_for_one_that_stalls(tmp_path):
    array = chains(tmp_path, (2, 100), (1, 5), (2, 20))
    with bz.StreamWriter({"x": array}) as writer:
        push_all(writer, numbered(2, 15))
        writer.wait()
        for draw in range(10):
            writer.push("x", draw, chain=0)
        eventually(lambda: bz.committed_rows(array).tolist() == [25, 15])


def test_push_waits_when_memory_is_used_up_and_answers_ctrl_c(tmp_path):
    values = numbered(1, 400, 256)
    array = chains(tmp_path, values.shape, (1, 4, 256))
    pushed = 0
    with bz.StreamWriter({"x": array}, threads=1, memory="64KiB") as writer:
        with locked(tmp_path / "c/0/0/0"), pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            for row in values[0]:
                writer.push("x", row, chain=0)
                pushed += 1
        assert 16 <= pushed <= 64
        for draw in range(pushed, 400):
            writer.push("x", values[0, draw], chain=0, draw=draw)
    assert_array_equal(array[...], values)


def block(tmp_path, *keys):
    """Makes writing these keys fail."""
    for key in keys:
        (tmp_path / f"{key}.__lock").mkdir(parents=True)


def test_a_failure_surfaces_at_the_next_call(array, tmp_path):
    block(tmp_path, "c/1/1/0")
    with bz.StreamWriter({"x": array}) as writer:
        push_all(writer, numbered(2, 10, 3))
        with pytest.raises(OSError, match=r"rows 5:10 of 'x' in lane \(1,\)") as caught:
            eventually(lambda: writer.committed("x", chain=0) < 0)
        for _ in range(10):
            writer.push("x", np.ones((2, 3)), chain=slice(None))
    failure = caught.value
    assert isinstance(failure, bz.errors.StoreError)
    assert (failure.errno, failure.key) == (errno.EISDIR, "c/1/1/0")
    assert (failure.array, failure.lane, failure.rows) == ("x", (1,), range(5, 10))
    assert bz.committed_rows(array).tolist() == [20, 5]


def test_several_failures_are_a_group(array, tmp_path):
    array[1, :5] = 1
    (tmp_path / "c/1/0/0").write_bytes(b"damaged")
    block(tmp_path, "c/0/0/0")
    with pytest.raises(ExceptionGroup) as caught, bz.StreamWriter({"x": array}) as writer:
        push_all(writer, numbered(2, 3, 3))
    by_lane = {failure.lane: failure for failure in caught.value.exceptions}
    assert isinstance(by_lane[0,], bz.errors.StoreError)
    assert isinstance(by_lane[1,], bz.errors.CorruptChunkError)
    assert all("rows 0:3 of 'x'" in str(failure) for failure in by_lane.values())


def test_close_raises_a_failure_that_only_another_thread_saw(array, tmp_path):
    (tmp_path / "c/0/0/0").mkdir(parents=True)
    writer = bz.StreamWriter({"x": array})
    push_all(writer, numbered(1, 5, 3))
    with ThreadPoolExecutor(1) as monitor:
        assert isinstance(monitor.submit(writer.wait).exception(), OSError)
    with pytest.raises(OSError, match="rows 0:5"):
        writer.close()


def test_an_exception_in_the_block_is_not_masked(array, tmp_path):
    block(tmp_path, "c/0/0/0")
    with pytest.raises(ZeroDivisionError) as caught, bz.StreamWriter({"x": array}) as writer:
        push_all(writer, numbered(2, 3, 3))
        raise ZeroDivisionError
    assert "rows 0:3 of 'x'" in caught.value.__notes__[0]
    assert bz.committed_rows(array).tolist() == [0, 3]


@pytest.mark.parametrize("ending", ["del writer", "pass", "raise SystemExit(0)"])
def test_a_writer_that_is_not_closed_loses_nothing_silently(array, tmp_path, ending):
    block(tmp_path, "c/0/0/0")
    script = f"""if True:
        import sys, blazarr
        writer = blazarr.StreamWriter(dict(x=blazarr.open_array(sys.argv[1])))
        writer.push("x", [[1, 2, 3]] * 2, chain=slice(None))
        {ending}
    """
    assert "rows 0:1 of 'x' in lane (0,)" in run_python(script, tmp_path).stderr
    assert bz.committed_rows(array).tolist() == [0, 1]


def test_a_zip_store(tmp_path):
    values = numbered(2, 30, 3)
    with bz.storage.ZipStore(tmp_path / "a.zip", mode="w") as store:
        array = chains(store, (2, 0, 3), (2, 4, 3), (2, 16, 3))
        with bz.StreamWriter({"x": array}, grow=True, memory=100) as writer:
            push_all(writer, values)
    assert_array_equal(zarr.open_array(zarr.storage.ZipStore(tmp_path / "a.zip"))[...], values)
    assert os.listdir(tmp_path) == ["a.zip"]


def test_a_codec_that_runs_in_python(tmp_path):
    values = numbered(1, 200, 3)
    attributes = {"_ARRAY_DIMENSIONS": ["chain", "draw", "x"]}
    options = {"zarr_format": 2, "compressors": {"id": "base64"}, "attributes": attributes}
    array = bz.create_array(tmp_path, shape=values.shape, chunks=(1, 4, 3), dtype="i4", **options)
    with bz.StreamWriter({"x": array}, memory=1000) as writer:
        push_all(writer, values)
    assert_array_equal(zarr.open_array(tmp_path)[...], values)


# The progress record


def test_resuming_starts_anew_a_chunk_that_a_power_cut_left_empty(tmp_path):
    array = bz.create_array(tmp_path, shape=(8,), chunks=(4,), dtype="i4")
    with bz.StreamWriter({"x": array}) as writer:
        for value in range(1, 5):
            writer.push("x", value)
    (tmp_path / "c/1").write_bytes(b"")
    with bz.StreamWriter({"x": array}, resume=True) as writer:
        writer.push("x", 5)
    assert array[...].tolist() == [1, 2, 3, 4, 5, 0, 0, 0]
    (tmp_path / "c/1").write_bytes(b"")  # now it had a row that is counted
    with (
        pytest.raises(bz.errors.CorruptChunkError),
        bz.StreamWriter({"x": array}, resume=True) as w,
    ):
        w.push("x", 6)
