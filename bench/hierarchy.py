"""Times large hierarchies, and the shrinking of a sparse array."""

import shutil
import tempfile
import time
from pathlib import Path

import zarr
from datasets import SCRATCH, made_once
from results import Check, Figure, Figures

import blazarr

FEW, MANY = 10_000, 100_000
MOST_GROWTH = 15  # for ten times the arrays
ROUNDS = 3


def stored_group(count: int) -> Path:
    """A group of `count` arrays, which is kept for the next run."""

    def make(path: Path) -> None:
        zarr.create_group(path).create_array("0", shape=(100, 100), chunks=(10, 10), dtype="f4")
        for index in range(1, count):
            shutil.copytree(path / "0", path / str(index))

    return made_once(f"group-{count}.zarr", make)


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


def listing() -> Figures:
    few, many = (min(time_listing(blazarr, n) for _ in range(ROUNDS)) for n in (FEW, MANY))
    return {"seconds": few, "lead": time_listing(zarr, FEW) / few, "growth": many / few}


def shrinking() -> Figures:
    return {"seconds": min(time_shrinking() for _ in range(ROUNDS))}


WORKLOADS = [
    Check(
        "hierarchy/list",
        listing,
        {
            "seconds": Figure(f"listing and opening {FEW:,} arrays", "{:.2f} s"),
            "lead": Figure("zarr-python's time for them, over blazarr's", "{:.1f}", least=1),
            "growth": Figure(f"time for {MANY:,} arrays over {FEW:,}", "{:.1f}", most=MOST_GROWTH),
        },
    ),
    Check(
        "hierarchy/shrink",
        shrinking,
        {
            "seconds": Figure(
                "shrinking 10^10 chunks, of which 1,000 are stored", "{:.2f} s", most=1
            )
        },
    ),
]
