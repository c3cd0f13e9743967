"""Compares ways to sample a field at scattered points: one gather, and three in a row."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import blazarr
from blazarr.profiling import Case, compare, random_points


def write_field(path: Path, times: int, side: int) -> blazarr.Array:
    """Smooth waves with some noise, which compress about as measurements do."""
    shape = (times, 20, side, side)
    array = blazarr.create_array(path, shape=shape, chunks=(1, 10, 100, 100), dtype="float32")
    depth, y, x = np.ogrid[:20, :side, :side]
    random = np.random.default_rng(0)
    for time in range(times):
        waves = np.sin(x / 30 + time / 4) * np.cos(y / 40) * np.exp(-depth / 10)
        array[time] = np.round(1024 * waves + 5 * random.standard_normal(shape[1:])) / 1024
    return array


def gathers(point_sets: list[Any]) -> Callable[[Any], object]:
    return lambda array: [array[points] for points in point_sets]


def study(path: Path, count: int, coverage: float) -> dict[str, Case]:
    array = blazarr.open_array(path, mode="r")
    # Different points in the same chunks, as at successive steps of a particle model.
    points = np.array(random_points(array, 3 * count, coverage, seed=1))
    steps = [tuple(third) for third in np.split(points, 3, axis=1)]
    in_memory = array[...]
    cases = {}
    for label, task in ("one gather", gathers(steps[:1])), ("three gathers", gathers(steps)):
        cases |= {
            f"{label}, in memory": Case(in_memory, task),
            f"{label}, on disk": Case(lambda: blazarr.open_array(path, mode="r"), task),
            f"{label}, loaded first": Case(lambda: blazarr.open_array(path, mode="r")[...], task),
            f"{label}, cached": Case(
                lambda: blazarr.open_array(path, mode="r", cache="1GiB"), task
            ),
        }
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("gather-study"))
    parser.add_argument("--points", type=int, default=100_000, help="in each gather")
    parser.add_argument("--coverage", type=float, default=0.03, help="the share of chunks touched")
    parser.add_argument("--times", type=int, default=24, help="the field's time levels")
    parser.add_argument("--side", type=int, default=400, help="the field's width and height")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists: name a new folder for the results")

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "field.zarr"
        write_field(path, options.times, options.side)
        summary = compare(study(path, options.points, options.coverage), options.folder)

    print(f"{'':30}{'source ms':>12}{'task ms':>12}{'added MiB':>12}")
    for name, result in summary.items():
        if result["error"]:
            raise SystemExit(f"{name}: {result['error']}")
        times = f"{result['source_seconds'] * 1e3:12.1f}{result['seconds'] * 1e3:12.1f}"
        print(f"{name:30}{times}{result['peak_bytes'] / 2**20:12.1f}")
    print(f"\nThe chart, reports and traces are in {options.folder}")


if __name__ == "__main__":
    main()
