"""Reading, gathering, writing and streaming, each with a target against the floor."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import floor
import numpy as np
from datasets import Dataset, check_stored
from engines import Engines
from race import Trial, Workload, for_each, in_new_folder, timed

import blazarr


def on_each(
    engines: Engines,
    dataset: Dataset,
    call: Callable[..., Any],
    expected: Any,
    cached: bool = False,
) -> dict[str, Trial]:
    path = dataset.stored()

    def prepare(_name: str, engine: Any) -> Trial:
        array = engine.open(path, cached=cached)
        if cached:
            call(engine, array)
        return lambda: timed(lambda: call(engine, array), expected)

    return for_each(engines, prepare)


def read_all(dataset: Dataset) -> Any:
    def build(engines: Engines) -> dict[str, Trial]:
        values = dataset.values()
        read = floor.reader(dataset, values.itemsize)

        def read_fresh() -> np.ndarray:
            out = np.empty_like(values)
            read(out)
            return out

        trials = on_each(engines, dataset, lambda e, a: e.read(a, Ellipsis), values)
        return {**trials, "floor": lambda: timed(read_fresh)}

    return build


def read_into(dataset: Dataset) -> Any:
    def build(engines: Engines) -> dict[str, Trial]:
        values = dataset.values()
        out, read = np.ones_like(values), floor.reader(dataset, values.itemsize)
        trials = on_each(engines, dataset, lambda e, a: e.read_into(a, out), values)
        trials["floor"] = lambda: timed(lambda: read(out))
        return {name: lambda t=t: out.fill(0) or t() for name, t in trials.items()}

    return build


def random_boxes(dataset: Dataset, box: tuple[int, ...], count: int, seed: int) -> list[Any]:
    room = np.subtract(dataset.shape, box) + 1
    corners = np.random.default_rng(seed).integers(room, size=(count, len(box))).tolist()
    return [
        tuple(slice(at, at + n) for at, n in zip(corner, box, strict=True)) for corner in corners
    ]


def read_boxes(dataset: Dataset, box: tuple[int, ...], count: int, seed: int = 2) -> Any:
    """`count` boxes at random places, one call each. The floor decodes as many chunks."""

    def build(engines: Engines) -> dict[str, Trial]:
        boxes = random_boxes(dataset, box, count, seed)
        corners = [[part.start for part in b] for b in boxes]
        values = dataset.values()
        expected = np.array([values[b] for b in boxes])
        spans = (
            (np.add(corners, box) - 1) // dataset.chunks
            - np.floor_divide(corners, dataset.chunks)
            + 1
        )
        touched = spans.prod(axis=1)
        decode = floor.reader(
            dataset, values.itemsize, int(touched.sum()), threads=int(touched.max())
        )
        trials = on_each(engines, dataset, lambda e, a: [e.read(a, b) for b in boxes], expected)
        return {**trials, "floor": lambda: timed(lambda: decode(None))}

    return build


def read_rows(dataset: Dataset, count: int, seed: int = 3) -> Any:
    def build(engines: Engines) -> dict[str, Trial]:
        rows = np.random.default_rng(seed).integers(dataset.shape[0], size=count)
        values = dataset.values()
        decode = floor.reader(dataset, values.itemsize, np.unique(rows // dataset.chunks[0]).size)
        trials = on_each(engines, dataset, lambda e, a: e.rows(a, rows), values[rows])
        return {**trials, "floor": lambda: timed(lambda: decode(None))}

    return build


def covered_chunks(dataset: Dataset, coverage: float) -> int:
    return max(1, int(coverage * np.floor_divide(dataset.shape, dataset.chunks).prod()))


def random_points(dataset: Dataset, count: int, coverage: float, seed: int = 4) -> Any:
    """`count` points, spread evenly over the first `coverage` of the chunks, in random order."""
    random, grid = np.random.default_rng(seed), np.floor_divide(dataset.shape, dataset.chunks)
    cells = np.unravel_index(random.integers(covered_chunks(dataset, coverage), size=count), grid)
    return tuple(
        c * n + random.integers(n, size=count) for c, n in zip(cells, dataset.chunks, strict=True)
    )


def gather(dataset: Dataset, count: int, coverage: float, *, cached: bool) -> Any:
    """The floor is NumPy on the array in memory when cached, else decoding each chunk once."""

    def build(engines: Engines) -> dict[str, Trial]:
        values, coords = dataset.values(), random_points(dataset, count, coverage)
        trials = on_each(
            engines, dataset, lambda e, a: e.points(a, coords), values[coords], cached=cached
        )
        decode = floor.reader(dataset, values.itemsize, count=covered_chunks(dataset, coverage))
        least = (lambda: values[coords]) if cached else (lambda: decode(None))
        return {**trials, "floor": lambda: timed(least)}

    return build


def gather_corners(dataset: Dataset, particles: int, seed: int = 5) -> Any:
    """The 16 corners of each particle's cell, between two time levels, corner by corner, cached."""

    def build(engines: Engines) -> dict[str, Trial]:
        values = dataset.values()
        cells = np.random.default_rng(seed).integers(
            np.subtract(dataset.shape, 1), size=(particles, 4)
        )
        cells[:, 0] = 3
        coords = tuple(
            np.concatenate([cells + corner for corner in np.ndindex(2, 2, 2, 2)]).T.copy()
        )
        trials = on_each(
            engines, dataset, lambda e, a: e.points(a, coords), values[coords], cached=True
        )
        return {**trials, "floor": lambda: timed(lambda: values[coords])}

    return build


def write_on_each(engines: Engines, dataset: Dataset, values: np.ndarray) -> dict[str, Trial]:
    checked = set()

    def run(engine: Any, folder: Path) -> float:
        dataset.create(folder)
        array = engine.open(folder, mode="r+")
        seconds = timed(lambda: engine.write(array, Ellipsis, values))
        if engine not in checked:
            check_stored(folder, values)
            checked.add(engine)
        return seconds

    return for_each(engines, lambda _, engine: in_new_folder(lambda f: run(engine, f)))


def write_all(dataset: Dataset) -> Any:
    def build(engines: Engines) -> dict[str, Trial]:
        values = dataset.values()
        trials, write = write_on_each(engines, dataset, values), floor.writer(dataset, values)
        return {**trials, "floor": in_new_folder(lambda f: timed(lambda: write(f)))}

    return build


def stream(dataset: Dataset) -> Any:
    """A sampler's (chain, draw, ...) rows, one at a time. Peers get whole chunks of them."""

    def build(engines: Engines) -> dict[str, Trial]:
        values = dataset.values()
        (chains, draws), depth = dataset.shape[:2], dataset.chunks[1]
        write = floor.writer(dataset, values)

        def push_to_peer(engine: Any, array: Any) -> None:
            buffers = np.empty((chains, depth, *dataset.shape[2:]), values.dtype)
            for draw in range(draws):
                for chain in range(chains):
                    buffers[chain, draw % depth] = values[chain, draw]
                    if (draw + 1) % depth == 0:
                        engine.write(
                            array, (chain, slice(draw + 1 - depth, draw + 1)), buffers[chain]
                        )

        def push(_engine: Any, array: Any) -> None:
            with blazarr.StreamWriter({"x": array}) as writer:
                for draw in range(draws):
                    for chain in range(chains):
                        writer.push("x", values[chain, draw], chain=chain, draw=draw)

        def run(name: str, folder: Path) -> float:
            dataset.create(
                folder, names=("chain", "draw", *(f"d{k}" for k in range(values.ndim - 2)))
            )
            array, feed = (
                engines[name].open(folder, mode="r+"),
                push if name == "blazarr" else push_to_peer,
            )
            seconds = timed(lambda: feed(engines[name], array))
            check_stored(folder, values)
            return seconds

        trials = {name: in_new_folder(lambda f, n=name: run(n, f)) for name in engines}
        return {**trials, "floor": in_new_folder(lambda f: timed(lambda: write(f)))}

    return build


BIG, SMALL = (10_000, 10_000), (1_000, 1_000)
OCEAN = Dataset("field", (24, 20, 400, 400), (1, 10, 100, 100), "zstd")
OCEAN_BLOSC = Dataset("field", (24, 20, 400, 400), (1, 10, 100, 100), "blosc")
SCAN = Dataset("volume", (512, 512, 512), (32, 32, 32), "blosc", shards=(256, 256, 256))
TABLE = Dataset("field", (204_800, 256), (16, 256), "zstd", shards=(12_800, 256))

WORKLOADS = [
    Workload("read/zstd-rows", read_all(Dataset("ramp", BIG, (100, 10_000), "zstd")), 1.05),
    Workload("read/zstd-thin", read_all(Dataset("ramp", BIG, (10, 10_000), "zstd")), 1.1),
    Workload("read/zstd-one", read_all(Dataset("ramp", BIG, BIG, "zstd")), 1.1),
    Workload("read/zstd-columns", read_all(Dataset("ramp", BIG, (10_000, 100), "zstd")), 1.2),
    Workload("read/small-rows", read_all(Dataset("ramp", SMALL, (100, 1_000), "zstd")), 1.1),
    Workload("read/small-tiles", read_all(Dataset("ramp", SMALL, (100, 100), "zstd")), 1.15),
    Workload("read/small-one", read_all(Dataset("ramp", SMALL, SMALL, "zstd")), 1.1),
    Workload("read/small-tiny", read_all(Dataset("ramp", SMALL, (10, 10), "zstd")), 1.0),
    Workload("read/raw-rows", read_all(Dataset("ramp", BIG, (100, 10_000), "raw")), 1.05),
    Workload("read/raw-thin", read_all(Dataset("ramp", BIG, (10, 10_000), "raw")), 1.05),
    Workload("read/raw-one", read_all(Dataset("ramp", BIG, BIG, "raw")), 1.05),
    Workload("read/raw-into", read_into(Dataset("ramp", BIG, (100, 10_000), "raw")), 1.05),
    Workload("read/ocean", read_all(OCEAN), 1.2),
    Workload("read/ocean-blosc", read_all(OCEAN_BLOSC), 1.2),
    Workload("read/scan", read_all(SCAN), 1.3),
    Workload("part/crops", read_boxes(SCAN, (48, 48, 48), 100), 1.2),
    Workload("part/series", read_boxes(OCEAN_BLOSC, (24, 1, 1, 1), 40), 0.8),
    Workload("part/one-row", read_boxes(TABLE, (1, 256), 300), 1.2),
    Workload("part/rows", read_rows(TABLE, 1024), 1.1),
    Workload("gather/cold", gather(OCEAN, 100_000, 0.03, cached=False), 1.2),
    Workload("gather/cached", gather(OCEAN, 100_000, 0.03, cached=True), 0.7),
    Workload("gather/cached-wide", gather(OCEAN, 1_000_000, 1.0, cached=True), 0.4),
    Workload("gather/corners", gather_corners(OCEAN, 100_000), 0.55),
    Workload("write/ocean", write_all(OCEAN), 1.08),
    Workload("write/scan", write_all(SCAN), 1.25),
    Workload("write/raw", write_all(Dataset("ramp", BIG, (100, 10_000), "raw")), 1.1),
    Workload("write/tiny", write_all(Dataset("ramp", SMALL, (20, 20), "zstd")), 1.2),
    Workload(
        "stream/small-rows", stream(Dataset("field", (8, 5_000, 64), (1, 50, 64), "zstd")), 1.8
    ),
    Workload(
        "stream/big-rows",
        stream(Dataset("field", (4, 500, 32, 512), (1, 10, 32, 512), "zstd")),
        1.15,
    ),
]
