"""Streams 2 GiB into shards of 1 GiB: its memory, its writing, and what a kill leaves."""

import os
import signal
import tempfile
from typing import Any

import numpy as np
from datasets import SCRATCH
from processes import CONTEXT, proc_number, watch_memory
from results import MIB, Check, Figure, Figures

import blazarr

ROW_BYTES = 1 << 16
SHARD_ROWS = (1 << 30) // ROW_BYTES


def stream(folder: str, results: Any, killed_after: int | None) -> None:
    array = blazarr.create_array(
        folder,
        shape=(2 * SHARD_ROWS, ROW_BYTES),
        chunks=(16, ROW_BYTES),
        shards=(SHARD_ROWS, ROW_BYTES),
        dtype="u1",
        compressors=None,
    )
    row = np.random.default_rng(0).integers(256, size=ROW_BYTES, dtype="u1")
    added = watch_memory()
    with blazarr.StreamWriter({"x": array}, memory="64MiB") as writer:
        for pushed in range(len(array)):
            if pushed == killed_after:
                os.kill(os.getpid(), signal.SIGKILL)
            writer.push("x", row)
    results.put((added() / MIB, proc_number("io", "wchar") / array.nbytes_stored()))


def run(killed_after: int | None) -> tuple[int, Any]:
    results = CONTEXT.SimpleQueue()
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        process = CONTEXT.Process(target=stream, args=(folder, results, killed_after))
        process.start()
        process.join()
        committed = int(blazarr.committed_rows(blazarr.open_array(folder)))
    return committed, None if results.empty() else results.get()


def measure() -> Figures:
    _, (added, written) = run(None)
    committed, _ = run(SHARD_ROWS // 2)
    return {"added": added, "written": written, "committed": committed / (SHARD_ROWS // 2)}


FIGURES = {
    "added": Figure("memory added", "{:.0f} MiB", most=128),
    "written": Figure("bytes written, over those stored", "{:.1f}", most=4),
    "committed": Figure("rows committed at a kill halfway through a shard", "{:.0%}", least=1 / 3),
}
WORKLOADS = [Check("long/stream", measure, FIGURES)]
