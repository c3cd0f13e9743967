"""Times the engines on one workload, taking turns, and holds ours to its targets."""

from __future__ import annotations

import functools
import math
import shutil
import tempfile
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from datasets import SCRATCH
from engines import OTHER_PIPELINES, PIPELINE, Engines, Unable
from results import NOISE, Figures, Row, least_in_bold, milliseconds

Trial = Callable[[], float]  # runs once, checks the values, returns the seconds

ROUNDS = 7
LEAST_SECONDS = 3  # short workloads get more rounds, until this much time is spent
MOST_SECONDS, LEAST_ROUNDS = 6, 4  # long ones get fewer
# A peer this much slower than the fastest one stops after two rounds. One would not be fair: a
# first round can take three times as long.
SLOW_FACTOR = 2
OURS = ("blazarr", PIPELINE, "floor")
# Our pipeline is held to zarr-python's others in these workloads.
PIPELINE_WORKLOADS = ("read/", "part/", "write/")


def timed(call: Callable[[], Any], expected: Any = None) -> float:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    assert expected is None or np.array_equal(result, expected), "wrong values"
    return seconds


def for_each(engines: Engines, prepare: Callable[[str, Any], Trial]) -> dict[str, Trial]:
    """A trial for each engine, prepared in its first round, so that a peer may fail and sit out."""
    prepared = functools.cache(lambda name: prepare(name, engines[name]))
    return {name: lambda name=name: prepared(name)() for name in engines}


def in_new_folder(run: Callable[[Path], float]) -> Trial:
    def trial() -> float:
        folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        try:
            return run(folder)
        finally:
            shutil.rmtree(folder)

    return trial


def first_round(trials: dict[str, Callable[[], Any]]) -> tuple[dict[str, Any], dict[str, str]]:
    """Each engine's result, and why the others sit out. Our own failure is raised."""
    results, absent = {}, {}
    for name, trial in trials.items():
        try:
            results[name] = trial()
        except Unable as reason:
            if name == "blazarr":
                raise
            absent[name] = str(reason)
        except Exception as error:
            if name in OURS:
                raise
            absent[name] = textwrap.shorten(f"{type(error).__name__}: {error}", 250)
    return results, absent


def more_rounds(done: int, rounds: int | None, seconds: float) -> bool:
    if rounds is not None:
        return done < rounds or (rounds > 1 and seconds < LEAST_SECONDS)
    return done < (LEAST_ROUNDS if seconds > MOST_SECONDS else ROUNDS) or seconds < LEAST_SECONDS


def peers_of(values: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if name not in OURS}


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[Engines], dict[str, Trial]]
    target: float = math.inf  # our time over the floor's is at most this
    lead: float = 1  # the best peer's time over ours is at least this

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        """Each engine's best time in seconds: on a shared machine, noise only ever adds."""
        if not self.name.startswith(PIPELINE_WORKLOADS):
            engines = {name: engine for name, engine in engines.items() if name != PIPELINE}
        trials = self.build(engines)
        best, absent = first_round(trials)
        done, start = 1, time.monotonic()
        while more_rounds(done, rounds, time.monotonic() - start):
            for name in self._racing(best) if done > 1 else list(best):
                best[name] = min(best[name], trials[name]())
            done += 1
        return {"seconds": best, "absent": absent, "rounds": done}

    def rows(self, figures: Figures) -> list[Row]:
        times = dict(figures["seconds"])
        as_pipeline, least = times.pop(PIPELINE, None), times.pop("floor", None)
        ours, peers = times["blazarr"], peers_of(times)
        peer = min(peers, key=peers.__getitem__, default=None)
        cells = least_in_bold(times, milliseconds) if peer else {"blazarr": milliseconds(ours)}
        lead, allowed = None, math.inf
        if peer:
            lead, allowed = peers[peer] / ours, peers[peer] / self.lead
            cells["lead"] = f"{lead:.2f}"
        if least:
            allowed = min(allowed, self.target * least)
            cells["over floor"] = f"{ours / least:.2f}"
        if self.target < math.inf:
            cells["target"] = f"{self.target}"
        rows = [Row(self.name.partition("/")[0], cells, ours <= NOISE * allowed, lead, peer)]
        others = [times[name] for name in OTHER_PIPELINES if name in times]
        if as_pipeline and others:
            ratio = min(others) / as_pipeline
            cells = {PIPELINE: milliseconds(as_pipeline), "lead as pipeline": f"{ratio:.2f}"}
            rows.append(Row("pipeline", cells, NOISE * ratio >= 1))
        return rows

    @staticmethod
    def _racing(best: dict[str, float]) -> list[str]:
        """Ours, and whichever peers might be what they are compared with."""
        fastest_peer = min(peers_of(best).values(), default=math.inf)
        fastest_pipeline = min(best.get(name, math.inf) for name in OTHER_PIPELINES)

        def goes_on(name: str, seconds: float) -> bool:
            rivals_pipeline = PIPELINE in best and name in OTHER_PIPELINES
            near = seconds < SLOW_FACTOR * (fastest_pipeline if rivals_pipeline else fastest_peer)
            return name in OURS or near

        return [name for name, seconds in best.items() if goes_on(name, seconds)]
