"""The peak memory of one large read or write, for each engine in a process of its own."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from datasets import SCRATCH, Dataset, check_stored
from engines import PIPELINE, Engines
from processes import in_new_process, watch_memory
from race import first_round
from results import MIB, Figures, Row, least_in_bold
from workloads import BIG, OCEAN_BLOSC, SCAN

MOST_PEAK = 1.15  # over the size of the values, which it includes


def read(engine: Any, dataset: Dataset) -> int:
    array = engine.open(dataset.stored())
    added = watch_memory()
    result = engine.read(array, Ellipsis)
    peak = added()
    assert np.array_equal(result, dataset.values()), "wrong values"
    return peak


def write(engine: Any, dataset: Dataset) -> int:
    values = dataset.values()
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        dataset.create(Path(folder))
        array = engine.open(Path(folder), mode="r+")
        added = watch_memory()
        engine.write(array, Ellipsis, values)
        peak = values.nbytes + added()
        check_stored(Path(folder), values)
    return peak


@dataclass(frozen=True)
class Peak:
    name: str
    task: Callable[[Any, Dataset], int]
    dataset: Dataset

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        self.dataset.stored()  # here, so that making it leaves no memory to reuse there
        peaks, absent = first_round(
            {
                name: partial(in_new_process, self.task, engine, self.dataset)
                for name, engine in engines.items()
                if name != PIPELINE
            }
        )
        return {"bytes": peaks, "absent": absent}

    def rows(self, figures: Figures) -> list[Row]:
        size = self.dataset.nbytes
        cells = least_in_bold(figures["bytes"], lambda peak: f"{peak / size:.2f}")
        cells["MiB of values"] = f"{size / MIB:.0f}"
        return [Row("memory", cells, figures["bytes"]["blazarr"] <= MOST_PEAK * size)]


WORKLOADS = [
    Peak("memory/read-zstd-rows", read, Dataset("ramp", BIG, (100, 10_000), "zstd")),
    Peak("memory/read-zstd-columns", read, Dataset("ramp", BIG, (10_000, 100), "zstd")),
    Peak("memory/read-zstd-one", read, Dataset("ramp", BIG, BIG, "zstd")),
    Peak("memory/read-raw-one", read, Dataset("ramp", BIG, BIG, "raw")),
    Peak("memory/read-scan", read, SCAN),
    Peak("memory/write-ocean-blosc", write, OCEAN_BLOSC),
    Peak("memory/write-scan", write, SCAN),
]
