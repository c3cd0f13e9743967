"""Times large hierarchies, and the shrinking of a sparse array.

    .venv/bin/python bench/hierarchy.py

Exits 1 if a target is missed. See README.md.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import zarr
from datasets import SCRATCH

import blazarr

FEW, MANY = 10_000, 100_000
MOST_GROWTH = 15  # for ten times the arrays
ROUNDS = 3


def stored_group(count: int) -> Path:
    """A group of `count` arrays, which is kept for the next run."""
    path = SCRATCH / f"group-{count}.zarr"
    if not path.exists():
        part = Path(tempfile.mkdtemp(dir=SCRATCH))
        zarr.create_group(part).create_array("0", shape=(100, 100), chunks=(10, 10), dtype="f4")
        for index in range(1, count):
            shutil.copytree(part / "0", part / str(index))
        part.rename(path)
    return path


def time_listing(library, count: int) -> float:
    path = stored_group(count)
    start = time.perf_counter()
    shapes = [array.shape for _, array in library.open_group(path, mode="r").arrays()]
    seconds = time.perf_counter() - start
    assert shapes == [(100, 100)] * count
    return seconds


def time_shrinking() -> float:
    """Of 10^10 chunks, the 1,000 on a diagonal are stored, and all but ten are cut off."""
    edge = 10**5
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        array = blazarr.create_array(folder, shape=(edge, edge), chunks=(1, 1), dtype="u1")
        diagonal = list(range(0, edge, 100))
        array[diagonal, diagonal] = 1
        start = time.perf_counter()
        array.resize((1000, 1000))
        seconds = time.perf_counter() - start
        array.resize((edge, edge))
        assert array[diagonal, diagonal].sum() == 10
    return seconds


def main() -> int:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    few, many = (min(time_listing(blazarr, n) for _ in range(ROUNDS)) for n in (FEW, MANY))
    theirs = time_listing(zarr, FEW)
    shrinking = min(time_shrinking() for _ in range(ROUNDS))
    results = [
        (f"list and open {FEW:,} arrays", few, theirs, "zarr-python"),
        (f"list and open {MANY:,} arrays", many, MOST_GROWTH * few, f"{MOST_GROWTH} x the above"),
        ("shrink 10^10 chunks", shrinking, 1.0, "fixed"),
    ]
    for name, seconds, target, basis in results:
        print(f"{name:<30}{seconds:8.3f} s   target {target:.3f} s ({basis})")
    return int(any(seconds > target for _, seconds, target, _ in results))


if __name__ == "__main__":
    sys.exit(main())
