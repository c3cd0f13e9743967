"""Streams among other processes: sharing, growing, forking, being killed, and what they cost."""

import importlib.util
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import zarr
from checkout import ROOT
from numpy.testing import assert_array_equal
from peers import open_tensorstore
from processes import eventually, exit_code, fork, locked, run_python
from stream_arrays import chains, numbered, push_all

import blazarr as bz

EXAMPLE = ROOT / "examples/mcmc.py"
MIB = 2**20


@pytest.mark.parametrize("sharded", [False, True])
def test_threads_processes_and_tensorstore_lose_none_of_10000_writes(tmp_path, sharded):
    values = numbered(5, 2000)
    chunking = ((5, 200), values.shape) if sharded else (values.shape, None)
    ours = chains(tmp_path, values.shape, *chunking)

    def assign(array, chain):
        for draw, value in enumerate(values[chain]):
            array[chain, draw] = value

    def stream(chain):
        with bz.StreamWriter({"x": ours}, threads=0) as writer:
            for value in values[chain]:
                writer.push("x", value, chain=chain)
                writer.flush()

    children = [fork(assign, ours, 0), fork(stream, 1)]
    with ThreadPoolExecutor(3) as pool:
        theirs = open_tensorstore(tmp_path)
        jobs = [
            pool.submit(assign, ours, 2),
            pool.submit(stream, 3),
            pool.submit(assign, theirs, 4),
        ]
    assert [job.result() for job in jobs] == [None] * 3
    assert [exit_code(child) for child in children] == [0, 0]
    assert_array_equal(zarr.open_array(tmp_path)[...], values)
    assert bz.committed_rows(ours).tolist() == [0, 2000, 0, 2000, 0]


@pytest.mark.parametrize("shards", [None, (3, 32, 3)])
def test_processes_grow_one_array(tmp_path, shards):
    values, lengths = numbered(3, 301, 3), [301, 187, 45]
    array = chains(tmp_path, (3, 0, 3), (3, 8, 3), shards)
    late = bz.StreamWriter({"x": bz.open_array(tmp_path)}, grow=True)

    def run(chain, writer=None):
        with writer or bz.StreamWriter({"x": array}, grow=True) as writer:
            for draw in range(lengths[chain]):
                writer.push("x", values[chain, draw], chain=chain)
                if draw % 13 == 0:
                    writer.flush()
                    writer.wait()

    children = [fork(run, 0), fork(run, 1)]
    assert [exit_code(child) for child in children] == [0, 0]
    run(2, late)
    assert bz.committed_rows(array).tolist() == lengths
    for chain, length in enumerate(lengths):
        values[chain, length:] = 0
    assert_array_equal(zarr.open_array(tmp_path)[...], values)


def test_a_writer_uses_rows_that_another_handle_adds(tmp_path):
    array = chains(tmp_path, (2, 3), (2, 8))
    with bz.StreamWriter({"x": array}) as writer:
        bz.open_array(tmp_path).append(np.full((2, 2), 9), axis=1)
        for value in (1, 2, 3, 4):
            writer.push("x", value, chain=0)
    assert array[...].tolist() == [[1, 2, 3, 4, 9], [0, 0, 0, 9, 9]]


def test_a_forked_child_cannot_use_its_parents_writer(tmp_path):
    array = chains(tmp_path, (1, 10), (1, 10))
    writers = [bz.StreamWriter({"x": array})]
    writers[0].push("x", 5, chain=0)

    def child():
        with pytest.raises(ValueError, match="forked"):
            writers[0].push("x", 6, chain=0)
        for method in ("flush", "wait", "close"):
            with pytest.raises(ValueError, match="forked"):
                getattr(writers[0], method)()
        writers.clear()

    assert exit_code(fork(child)) == 0
    assert not array[...].any()
    writers[0].close()
    assert array[0, :2].tolist() == [5, 0]


def test_threads_share_a_writer():
    values = numbered(4, 2000, 3)
    array = chains({}, values.shape, (4, 64, 3), (4, 512, 3))

    def run(chain):
        for row in values[chain]:
            writer.push("x", row, chain=chain)

    with bz.StreamWriter({"x": array}, memory="8KiB") as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    assert_array_equal(array[...], values)


@pytest.mark.parametrize(
    ("chunks", "shards", "options"),
    [
        ((1, 8, 64), None, {"threads": 0}),
        ((2, 16, 48), None, {"grow": True, "memory": "8KiB"}),
        ((1, 4, 64), (2, 64, 64), {"threads": 0, "grow": True, "memory": "2KiB"}),
        ((2, 8, 64), (2, 64, 64), {"buffer_rows": 3}),
    ],
)
def test_kills_at_random_moments(tmp_path, chunks, shards, options):
    values = numbered(2, 200, 64)
    shape = (2, 0, 64) if options.get("grow") else values.shape
    pick = random.Random(0)

    def run(array, fatal_row=None, delay=0):
        with bz.StreamWriter({"x": array}, resume=True, **options) as writer:
            starts = [writer.committed("x", chain=chain) for chain in range(2)]
            for draw in range(min(starts), 200):
                if draw - min(starts) == fatal_row:
                    signal.setitimer(signal.ITIMER_REAL, delay)
                if draw % 37 == 0:
                    writer.wait()
                for chain in range(2):
                    if draw >= starts[chain]:
                        writer.push("x", values[chain, draw], chain=chain, draw=draw)

    def run_until_killed(*arguments):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # which is as sudden as SIGKILL
        run(*arguments)

    kills = 0
    while kills < 30:
        array = chains(tmp_path, shape, chunks, shards, overwrite=True)
        while code := exit_code(
            fork(run_until_killed, array, pick.randrange(80), pick.uniform(1e-6, 2e-3))
        ):
            assert code == -signal.SIGALRM
            kills += 1
            counts = bz.committed_rows(array)
            stored = array[...]
            assert ((stored == 0) | (stored == values[:, : stored.shape[1]])).all()
            for chain, count in enumerate(counts):
                assert_array_equal(stored[chain, :count], values[chain, :count])
            left = [path for path in tmp_path.glob(".blazarr-progress.*.__lock") if path.is_file()]
            assert not left, "a spool is left"
        assert_array_equal(zarr.open_array(tmp_path)[...], values)
        assert bz.committed_rows(array).tolist() == [200, 200]


def counter(file, name):
    """A number from one of this process's files in /proc."""
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name))


@pytest.mark.parametrize("lanes_in_chunk", [1, 32])
@pytest.mark.parametrize("in_turn", [False, True])
def test_lanes_that_share_a_shard_cost_time_in_proportion(tmp_path, lanes_in_chunk, in_turn):
    values = numbered(32, 64, 1024)
    array = chains(
        tmp_path, values.shape, (lanes_in_chunk, 2, 1024), values.shape, compressors=None
    )
    before = counter("io", "wchar")
    with bz.StreamWriter({"x": array}, memory="128KiB") as writer:
        if in_turn:
            for chain, draw in np.ndindex(32, 64):
                writer.push("x", values[chain, draw], chain=chain)
        else:
            push_all(writer, values)
    # A chunk that lanes share is written whole, however few of them have come.
    allowed = 12 if in_turn and lanes_in_chunk > 1 else 4
    assert counter("io", "wchar") - before <= allowed * values.nbytes
    assert_array_equal(array[...], values)


@pytest.mark.measures_memory
def test_a_shard_is_never_whole_in_memory(tmp_path):
    array = chains(tmp_path, (1, 2048, 16384), (1, 4, 16384), (1, 1024, 16384), compressors=None)
    row = numbered(16384)

    def run():
        resident, written = counter("status", "VmHWM"), counter("io", "wchar")
        with bz.StreamWriter({"x": array}, memory="4MiB", threads=2) as writer:
            for _ in range(2048):
                writer.push("x", row, chain=0)
        assert (counter("status", "VmHWM") - resident) * 1024 < 24 * MIB
        assert counter("io", "wchar") - written <= 4 * array.nbytes_stored()

    assert exit_code(fork(run)) == 0
    assert_array_equal(array[0, ::97], np.broadcast_to(row, (22, row.size)))


@pytest.mark.measures_memory
def test_tiny_buffers_do_not_pile_up(tmp_path):
    rows = 600_000
    array = chains(tmp_path, (1, rows), (1, rows), dtype="u1")

    def run():
        start = counter("status", "VmHWM")
        with bz.StreamWriter({"x": array}, buffer_rows=1, memory="1MiB") as writer:
            for draw in range(rows):
                if draw == rows // 2:
                    writer.wait()  # from here on, no merge would double the chunk
                writer.push("x", 7, chain=0)
        assert (counter("status", "VmHWM") - start) * 1024 < 64 * MIB

    assert exit_code(fork(run)) == 0
    assert (array[...] == 7).all()


def test_a_third_of_the_rows_survive_a_kill_halfway_through_a_shard(tmp_path):
    array = chains(tmp_path, (1, 1024, 16384), (1, 2, 16384), (1, 1024, 16384), compressors=None)
    row = numbered(16384)

    def run():
        writer = bz.StreamWriter({"x": array}, memory="1MiB", threads=2)
        for _ in range(512):
            writer.push("x", row, chain=0)
        # No flush. A push does not wait for the disk, so the record may be a sync behind.
        eventually(lambda: bz.committed_rows(array)[0] >= 512 / 3)
        os.kill(os.getpid(), signal.SIGKILL)

    assert exit_code(fork(run)) == -signal.SIGKILL
    (count,) = bz.committed_rows(array)
    assert count >= 512 / 3
    assert (array[0, :count] == row).all()


def test_a_signal_handler_may_close_a_writer_that_waits(tmp_path):
    array = chains(tmp_path, (1, 100), (1, 1))
    writer = bz.StreamWriter({"x": array}, threads=1, memory=1)
    blocker = locked(tmp_path / "c/0/0")
    blocker.__enter__()

    def on_signal(*_):
        blocker.__exit__(None, None, None)
        writer.close()

    previous = signal.signal(signal.SIGUSR1, on_signal)
    writer.push("x", 1, chain=0)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    with pytest.raises(ValueError, match="closed"):
        writer.push("x", 2, chain=0)
    signal.signal(signal.SIGUSR1, previous)
    assert bz.committed_rows(array).tolist() == [1]


def sample(path, draws):
    return subprocess.Popen([sys.executable, EXAMPLE, path, "--draws", str(draws)])


def test_the_sampler_is_killed_and_resumed(tmp_path):
    def has_rows():
        mu = tmp_path / "killed/posterior/mu"
        return (mu / ".blazarr-progress").exists() and bz.committed_rows(bz.open_array(mu)).any()

    endless = sample(tmp_path / "killed", 10**9)
    try:
        eventually(has_rows)
    finally:
        endless.kill()
        endless.wait()
    killed = bz.open_group(tmp_path / "killed")
    arrays = {name: node for name, node in killed.members(None) if isinstance(node, bz.Array)}
    draws = max(array.shape[1] for array in arrays.values()) + 150
    assert [sample(tmp_path / name, draws).wait() for name in ("killed", "unbroken")] == [0, 0]
    for name in arrays:
        resumed, unbroken = (
            zarr.open_array(tmp_path / run / name) for run in ("killed", "unbroken")
        )
        assert resumed.shape[1] == draws
        assert_array_equal(resumed[...], unbroken[...])


def test_the_samplers_output_opens_in_arviz(tmp_path):
    if importlib.util.find_spec("arviz") is None:
        pytest.skip("ArviZ is not installed")
    assert sample(tmp_path / "run", 1000).wait() == 0
    script = """if True:
        import sys, arviz, xarray
        run = xarray.open_datatree(sys.argv[1], engine="zarr", consolidated=False)
        print(*arviz.summary(run, var_names="mu", round_to=3).loc["mu", ["mean", "r_hat"]])
    """
    mean, r_hat = map(float, run_python(script, tmp_path / "run").stdout.split())
    assert 3.4 < mean < 5.4  # the posterior mean of the eight schools is 4.4
    assert r_hat < 1.1
