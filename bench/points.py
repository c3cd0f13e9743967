"""How points scale on an array ten times the size of its cache."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from processes import in_new_process
from results import MIB, Check, Figure, Figures
from workloads import OCEAN

import blazarr
from blazarr.profiling import Case, compare, random_points

FEW, MANY = 500_000, 5_000_000
ITEM_BYTES = 4
CACHE_BYTES = OCEAN.nbytes // 10
BUDGET_BYTES = 256 * MIB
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
    assert not result["error"], result["error"]
    return result


def scale(kind: str) -> Figures:
    blazarr.configure(memory=BUDGET_BYTES)
    results = {count: measure(kind, count) for count in (FEW, MANY)}
    return {
        "growth": results[MANY]["seconds"] / results[FEW]["seconds"],
        "added": max(r["peak_bytes"] - count * ITEM_BYTES for count, r in results.items()) / MIB,
    }


FIGURES = {
    "growth": Figure(f"time for {MANY:,} points over {FEW:,}", "{:.1f}", most=MOST_GROWTH),
    "added": Figure(
        "memory added, less the result", "{:.0f} MiB", most=(CACHE_BYTES + BUDGET_BYTES) / MIB
    ),
}
WORKLOADS = [
    Check(f"points/{kind}", partial(in_new_process, scale, kind), FIGURES)
    for kind in ("gather", "interpolate")
]
