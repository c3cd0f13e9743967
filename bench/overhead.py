"""What a small read costs beyond its data: the Python call, and the profiler."""

import contextlib
import math
import time
import timeit

import floor
from datasets import Dataset
from results import Check, Figure, Figures
from workloads import OCEAN

import blazarr

MOST_MICROSECONDS = 5
ROUNDS = 15


def call_cost() -> Figures:
    """A Python call for each chunk, less the floor's bare read and decode of it on one thread."""
    dataset = Dataset("ramp", (100, 100), (10, 10), "zstd")
    array = blazarr.open_array(dataset.stored(), mode="r")
    keys = [
        (slice(y, y + 10), slice(x, x + 10)) for y in range(0, 100, 10) for x in range(0, 100, 10)
    ]
    bare = floor.reader(dataset, 4, count=100 * len(keys), threads=1)
    ours = least = math.inf
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for key in keys * 100:
            array[key]
        middle = time.perf_counter()
        bare(None)
        ours, least = min(ours, middle - start), min(least, time.perf_counter() - middle)
    scale = 1e6 / (100 * len(keys))
    return {"bare": scale * least, "added": scale * (ours - least)}


def profiler_microseconds(array: blazarr.Array, calls: int) -> list[float]:
    """A read of one chunk with the profiler off, and on."""
    chunk = tuple(map(slice, array.chunks))
    best = {contextlib.nullcontext: math.inf, blazarr.profile: math.inf}
    for _ in range(ROUNDS):
        for context, seconds in best.items():
            with context():
                best[context] = min(seconds, timeit.timeit(lambda: array[chunk], number=calls))
    return [seconds / calls * 1e6 for seconds in best.values()]


def profiler_cost() -> Figures:
    large = profiler_microseconds(blazarr.open_array(OCEAN.stored(), mode="r"), 50)
    small = profiler_microseconds(blazarr.array(range(100), dtype="int32"), 2000)
    return dict(zip(("large off", "large on", "small off", "small on"), large + small, strict=True))


MICROSECONDS = "{:.2f} µs"
WORKLOADS = [
    Check(
        "overhead/call",
        call_cost,
        {
            "bare": Figure("the bare file read and decode of a chunk of 400 B", MICROSECONDS),
            "added": Figure("what a Python call adds", MICROSECONDS, most=MOST_MICROSECONDS),
        },
    ),
    Check(
        "overhead/profiler",
        profiler_cost,
        {
            "large off": Figure("a chunk of 400 kB from a file", MICROSECONDS),
            "large on": Figure("the same with the profiler on", MICROSECONDS),
            "small off": Figure("a chunk of 400 B from memory", MICROSECONDS),
            "small on": Figure("the same with the profiler on", MICROSECONDS),
        },
    ),
]
