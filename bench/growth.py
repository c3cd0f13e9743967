"""Ten times the work, as more chunks or as larger ones: what it does to time and memory."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from datasets import SCRATCH, Dataset
from engines import Engines, TensorStore
from processes import in_new_process, watch_memory
from race import timed
from results import MIB, Figures, Row, milliseconds
from workloads import random_points

import blazarr

FACTOR = 10
MOST_GROWTH = 11  # FACTOR, give or take the noise between processes
ROUNDS = 3
ROWS, COLUMNS = 4_000, 4_096  # 66 MB, more than a processor's cache holds
POINTS_PER_ROW = 100
Cost = tuple[float, int]  # seconds, and bytes added to the process


def cost(call: Callable[[], object]) -> Cost:
    added = watch_memory()
    return timed(call), added()


def read(dataset: Dataset, check: bool) -> Cost:
    array, results = blazarr.open_array(dataset.stored(), mode="r"), []
    spent = cost(lambda: results.append(array[...]))
    assert not check or np.array_equal(results[0], dataset.values()), "wrong values"
    return spent


def gather(dataset: Dataset, check: bool) -> Cost:
    array, results = blazarr.open_array(dataset.stored(), mode="r"), []
    points = random_points(dataset, POINTS_PER_ROW * dataset.shape[0], coverage=1)
    spent = cost(lambda: results.append(array.vindex[points]))
    assert not check or np.array_equal(results[0], dataset.values()[points]), "wrong values"
    return spent


def store(dataset: Dataset, check: bool, how: Callable[[blazarr.Array, np.ndarray], None]) -> Cost:
    values = dataset.values()
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        dataset.create(Path(folder))
        array = blazarr.open_array(folder)
        spent = cost(lambda: how(array, values))
        if check:
            reader = TensorStore()  # zarr-python would take several seconds
            stored = reader.read(reader.open(Path(folder)), Ellipsis)
            assert np.array_equal(stored, values), "wrong values"
    return spent


def write(dataset: Dataset, check: bool) -> Cost:
    return store(dataset, check, blazarr.Array.write)


def stream(dataset: Dataset, check: bool) -> Cost:
    def push(array: blazarr.Array, values: np.ndarray) -> None:
        with blazarr.StreamWriter({"x": array}) as writer:
            for row in values:
                writer.push("x", row)

    return store(dataset, check, push)


@dataclass(frozen=True)
class Growth:
    """Each call is the first of a new process, so that neither size has memory to reuse."""

    name: str
    task: Callable[[Dataset, bool], Cost]
    sizes: tuple[Dataset, Dataset]

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        for dataset in self.sizes:
            dataset.stored()
        costs = [
            [in_new_process(self.task, dataset, done == 0) for dataset in self.sizes]
            for done in range(rounds or ROUNDS)
        ]
        seconds, added = np.min(costs, axis=0).T.tolist()
        return {"seconds": seconds, "bytes": added}

    def rows(self, figures: Figures) -> list[Row]:
        times, added = figures["seconds"], figures["bytes"]
        growths = times[1] / times[0], added[1] / added[0]
        cells = {
            "ms": " to ".join(map(milliseconds, times)),
            "time grows": f"{growths[0]:.1f}",
            "MiB": " to ".join(f"{size / MIB:.1f}" for size in added),
            "memory grows": f"{growths[1]:.1f}",
        }
        return [Row("growth", cells, max(growths) <= MOST_GROWTH)]


def field(factor: int, chunks: tuple[int, int]) -> Dataset:
    return Dataset("field", (factor * ROWS, COLUMNS), chunks, "blosc")


SIZES = {
    "chunks": (field(1, (16, 256)), field(FACTOR, (16, 256))),
    "bytes": (field(1, (16, COLUMNS)), field(FACTOR, (FACTOR * 16, COLUMNS))),
}
WORKLOADS = [
    Growth(f"growth/{task.__name__}-{what}", task, sizes)
    for task in (read, gather, write, stream)
    for what, sizes in SIZES.items()
]
