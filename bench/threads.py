"""Some of the workloads with 1, 2 and 64 threads, each in a process of its own, taking turns."""

from __future__ import annotations

import contextlib
import functools
import math
import time
from dataclasses import dataclass

import batches
import workloads
from engines import Blazarr, Engines
from processes import new_process
from race import Trial, more_rounds
from results import Figures, Row, milliseconds

import blazarr

ONE, TWO, MANY = "1", "2", "64"
MOST_LOSS = 1.15  # the time with MANY over that with TWO


@functools.cache
def prepared(name: str, threads: int) -> Trial:
    blazarr.configure(threads=threads)
    (workload,) = (w for w in workloads.WORKLOADS + batches.WORKLOADS if w.name == name)
    return workload.build({"blazarr": Blazarr()})["blazarr"]


def run(name: str, threads: int) -> float:
    return prepared(name, threads)()


@dataclass(frozen=True)
class Threads:
    workload: str

    @property
    def name(self) -> str:
        return f"threads/{self.workload.replace('/', '-')}"

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        best = dict.fromkeys((ONE, TWO, MANY), math.inf)
        with contextlib.ExitStack() as stack:
            processes = {count: stack.enter_context(new_process()) for count in best}
            done, start = 0, time.monotonic()
            while more_rounds(done, rounds, time.monotonic() - start):
                for count, process in processes.items():
                    seconds = process.submit(run, self.workload, int(count)).result()
                    best[count] = min(best[count], seconds)
                if not done:
                    start = time.monotonic()  # the first round also prepares
                done += 1
        return {"seconds": best, "rounds": done}

    def rows(self, figures: Figures) -> list[Row]:
        times = figures["seconds"]
        cells = {
            "1 thread": milliseconds(times[ONE]),
            "2 threads": milliseconds(times[TWO]),
            "64 threads": milliseconds(times[MANY]),
            "1 over 2": f"{times[ONE] / times[TWO]:.2f}",
            "64 over 2": f"{times[MANY] / times[TWO]:.2f}",
        }
        return [Row("threads", cells, times[MANY] < MOST_LOSS * times[TWO])]


WORKLOADS = [
    Threads("read/ocean"),
    Threads("read/small-tiny"),
    Threads("read/raw-rows"),
    Threads("part/crops"),
    Threads("gather/cached-wide"),
    Threads("batch/scan"),
    Threads("write/scan"),
    Threads("stream/small-rows"),
]
