"""Streams 2 GiB into shards of 1 GiB: its memory, its writing, and what a kill leaves."""

import multiprocessing
import os
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from datasets import SCRATCH

import blazarr

ROW_BYTES = 1 << 16
SHARD_ROWS = (1 << 30) // ROW_BYTES
MIB = 1 << 20


def proc_number(file: str, name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+)", Path("/proc/self", file).read_text())
    assert found
    return int(found[1])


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
    before = proc_number("status", "VmHWM")
    with blazarr.StreamWriter({"x": array}, memory="64MiB") as writer:
        for pushed in range(len(array)):
            if pushed == killed_after:
                os.kill(os.getpid(), signal.SIGKILL)
            writer.push("x", row)
    added = 1024 * (proc_number("status", "VmHWM") - before)
    results.put((added / MIB, proc_number("io", "wchar") / array.nbytes_stored()))


def in_new_process(killed_after: int | None) -> tuple[int, Any]:
    context = multiprocessing.get_context("spawn")
    results = context.SimpleQueue()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        process = context.Process(target=stream, args=(folder, results, killed_after))
        process.start()
        process.join()
        committed = int(blazarr.committed_rows(blazarr.open_array(folder)))
    return committed, None if results.empty() else results.get()


def main() -> int:
    _, (added, written) = in_new_process(None)
    print(f"adds {added:.0f} MiB to the process, and writes {written:.2f} times the stored size")
    share = in_new_process(SHARD_ROWS // 2)[0] / (SHARD_ROWS // 2)
    print(f"killed halfway through a shard, {share:.0%} of the rows are committed")
    return int(added >= 128 or written > 4 or share < 1 / 3)


if __name__ == "__main__":
    sys.exit(main())
