"""Reads of files that are not in the page cache. The target is the best peer's time."""

from __future__ import annotations

import ctypes
import mmap
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from engines import Engines, Unable
from race import Trial, Workload, for_each, timed
from workloads import BIG, OCEAN, SCAN, random_boxes

ATTEMPTS = 20  # pages that are still being read ahead cannot be evicted
libc = ctypes.CDLL(None, use_errno=True)


def cached_pages(descriptor: int) -> int:
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY) as mapping:
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        pages = ctypes.create_string_buffer(-(-len(mapping) // mmap.PAGESIZE))
        if libc.mincore(ctypes.c_void_p(address), ctypes.c_size_t(len(mapping)), pages):
            raise OSError(ctypes.get_errno(), "mincore failed")
    return np.count_nonzero(np.frombuffer(pages, "u1") & 1)


def evict(file: Path) -> None:
    with open(file, "rb", buffering=0) as opened:
        for attempt in range(ATTEMPTS):
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            if not cached_pages(opened.fileno()):
                return
            os.fsync(opened.fileno())  # dirty pages stay too
            time.sleep(0.001 * attempt)
    raise Unable(f"{file} stays in the page cache: put BLAZARR_BENCH_DIR on a disk")


def from_disk(dataset: Dataset, selections: Callable[[], list[Any]] = lambda: [Ellipsis]) -> Any:
    """Each trial has a newly opened array, so that no shard index is known."""

    def build(engines: Engines) -> dict[str, Trial]:
        values, wanted = dataset.values(), selections()
        files = [file for file in (dataset.stored() / "c").rglob("*") if file.is_file()]

        def run(engine: Any) -> float:
            array, results = engine.open(dataset.stored()), []
            for file in files:
                evict(file)
            seconds = timed(lambda: results.extend(engine.read(array, s) for s in wanted))
            for result, selection in zip(results, wanted, strict=True):
                assert np.array_equal(result, values[selection]), "wrong values"
            return seconds

        return for_each(engines, lambda _, engine: lambda: run(engine))

    return build


WORKLOADS = [
    Workload("disk/ocean", from_disk(OCEAN)),
    Workload("disk/scan", from_disk(SCAN)),
    Workload("disk/raw-rows", from_disk(Dataset("ramp", BIG, (100, 10_000), "raw"))),
    Workload("disk/tiny", from_disk(Dataset("ramp", (1_000, 1_000), (20, 20), "zstd"))),
    Workload("disk/crops", from_disk(SCAN, lambda: random_boxes(SCAN, (48, 48, 48), 20, seed=2))),
    Workload(
        "disk/series", from_disk(OCEAN, lambda: random_boxes(OCEAN, (24, 1, 1, 1), 5, seed=2))
    ),
]
