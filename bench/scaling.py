"""How points scale on an array ten times the size of its cache, and what the profiler costs.

Exits 1 if a limit is passed. See README.md.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

from workloads import OCEAN

import blazarr
from blazarr.profiling import Case, compare, random_points

MIB = 2**20
ITEM_BYTES = 4
CACHE_BYTES = math.prod(OCEAN.shape) * ITEM_BYTES // 10
MOST_GROWTH = 15  # in time, for ten times the points


def open_cached() -> blazarr.Array:
    return blazarr.open_array(OCEAN.stored(), mode="r", cache=CACHE_BYTES)


def measure(kind: str, count: int) -> dict[str, Any]:
    """One call from an empty cache, with points in every chunk."""
    points = random_points(open_cached(), count)
    if kind == "gather":
        case = Case(open_cached, lambda array: array[points])
    else:
        between = [axis * 0.999 for axis in points]
        case = Case(open_cached, lambda array: array.interpolate(between))
    with tempfile.TemporaryDirectory() as folder:
        result = compare({kind: case}, Path(folder) / "results")[kind]
    if result["error"]:
        sys.exit(result["error"])
    return result


def scales(kind: str, count: int, budget: int) -> bool:
    times, within = [], True
    for points in (count, 10 * count):
        result = measure(kind, points)
        times.append(result["seconds"])
        added, limit = result["peak_bytes"] - points * ITEM_BYTES, CACHE_BYTES + budget
        within &= added <= limit
        print(f"{kind:12}{points:>11,} points{times[-1] * 1e3:9.1f} ms", end="")
        print(f"{added / MIB:8.1f} of {limit / MIB:.1f} MiB{'  MISSED' * (added > limit)}")
    growth = times[1] / times[0]
    print(f"{kind:12}ten times the points take {growth:.1f} times as long", end="")
    print("  MISSED" * (growth > MOST_GROWTH))
    return within and growth <= MOST_GROWTH


def profiler_cost(label: str, array: blazarr.Array, calls: int) -> None:
    chunk = tuple(map(slice, array.chunks))
    best = {contextlib.nullcontext: math.inf, blazarr.profile: math.inf}
    for _ in range(15):
        for context, seconds in best.items():
            with context():
                best[context] = min(seconds, timeit.timeit(lambda: array[chunk], number=calls))
    off, on = (seconds / calls * 1e6 for seconds in best.values())
    print(f"one chunk, {label}: {off:.2f} µs with the profiler off, {on:.2f} µs with it on")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=500_000, help="N")
    parser.add_argument("--budget", type=int, default=256, help="the memory budget, in MiB")
    options = parser.parse_args()
    blazarr.configure(memory=options.budget * MIB)
    print(f"{OCEAN.name}, cache {CACHE_BYTES / MIB:.1f} MiB, budget {options.budget} MiB")
    met = [scales(kind, options.points, options.budget * MIB) for kind in ("gather", "interpolate")]
    profiler_cost("400 kB on disk", blazarr.open_array(OCEAN.stored(), mode="r"), 50)
    profiler_cost("400 B in memory", blazarr.array(range(100), dtype="int32"), 2000)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
