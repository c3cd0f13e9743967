"""Other formats, codecs, types and selections. The target is to be no slower than the best peer."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, Shape, check_stored
from engines import Engines
from race import Trial, Workload, for_each, in_new_folder, timed
from workloads import on_each, random_boxes, write_on_each


def read(dataset: Dataset, selection: Any = Ellipsis) -> Any:
    def build(engines: Engines) -> dict[str, Trial]:
        expected = dataset.values()[selection]
        return on_each(engines, dataset, lambda e, a: e.read(a, selection), expected)

    return build


def read_items(dataset: Dataset, count: int, seed: int = 8) -> Any:
    """Items of the first axis, in random order, one call each."""

    def build(engines: Engines) -> dict[str, Trial]:
        items = np.random.default_rng(seed).permutation(dataset.shape[0])[:count].tolist()
        expected = dataset.values()[items]
        return on_each(engines, dataset, lambda e, a: [e.read(a, i) for i in items], expected)

    return build


def write(dataset: Dataset, order: Any = "C") -> Any:
    return lambda engines: write_on_each(engines, dataset, dataset.values().copy(order))


def update(dataset: Dataset, box: Shape, count: int, seed: int = 9) -> Any:
    """Boxes at random places of a stored array are overwritten, one call each."""

    def build(engines: Engines) -> dict[str, Trial]:
        expected, checked = dataset.values(), set()
        patches = [(b, expected[b] + 1) for b in random_boxes(dataset, box, count, seed)]
        for b, patch in patches:
            expected[b] = patch

        def run(engine: Any, folder: Path) -> float:
            shutil.copytree(dataset.stored(), folder, dirs_exist_ok=True)
            array = engine.open(folder, mode="r+")
            seconds = timed(lambda: [engine.write(array, b, patch) for b, patch in patches])
            if engine not in checked:
                check_stored(folder, expected)
                checked.add(engine)
            return seconds

        return for_each(engines, lambda _, e: in_new_folder(lambda f: run(e, f)))

    return build


FIELD = (8, 20, 400, 400)
V2 = Dataset("field", FIELD, (1, 8, 128, 128), "blosc", variant="v2")  # with ragged edges
TRANSPOSED = Dataset("field", FIELD, (2, 10, 100, 100), "blosc", variant="transposed")
PLAIN = Dataset("field", FIELD, (2, 10, 100, 100), "blosc")
GZIP = Dataset("field", (10, 720, 1440), (1, 180, 360), "gzip")
DOUBLES = Dataset("field64", (40, 500, 500), (4, 125, 125), "zstd3")
BITSHUFFLE = Dataset("volume", (128, 512, 512), (64, 64, 64), "bitshuffle")
SHARDED = Dataset("volume", (128, 512, 512), (32, 32, 32), "blosc", shards=(128, 128, 128))
IMAGES = Dataset("image", (512, 224, 224, 3), (1, 224, 224, 3), "zstd3", shards=(128, 224, 224, 3))
WORDS = Dataset("words", (1_000_000,), (20_000,), "zstd3")

WORKLOADS = [
    Workload("variety/read-v2", read(V2)),
    Workload("variety/read-gzip", read(GZIP)),
    Workload("variety/read-bitshuffle", read(BITSHUFFLE)),
    Workload("variety/read-float64", read(DOUBLES)),
    Workload("variety/read-transposed", read(TRANSPOSED)),
    Workload("variety/read-strided", read(PLAIN, np.s_[:, ::2, ::3, ::4])),
    Workload("variety/read-images", read_items(IMAGES, 200)),
    Workload("variety/read-channel", read(IMAGES, np.s_[:, :, :, 1])),
    Workload("variety/read-strings", read(WORDS)),
    Workload("variety/write-v2", write(V2)),
    Workload("variety/write-gzip", write(GZIP)),
    Workload("variety/write-bitshuffle", write(BITSHUFFLE)),
    Workload("variety/write-float64", write(DOUBLES)),
    Workload("variety/write-fortran", write(PLAIN, order="F")),
    Workload("variety/write-images", write(IMAGES)),
    Workload("variety/write-strings", write(WORDS)),
    Workload("variety/write-into-shards", update(SHARDED, (40, 40, 40), 20)),
]
