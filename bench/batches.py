"""Batches of crops and padded items. The target is to be twice as fast as the best peer."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import floor
import numpy as np
from datasets import Dataset, Shape
from engines import Engines, thread_pool
from race import Trial, Workload, for_each, timed
from workloads import OCEAN, SCAN, random_boxes

import blazarr

LEAD = 2
ZSTD_LEAD = 1.7  # of padded items, whose time is libzstd's


def crops(dataset: Dataset, box: Shape, count: int = 256) -> Any:
    """Random crops into one stacked array. The floor decodes each chunk that they touch once.

    TensorStore has all the reads in flight at once, and zarrista a Python thread for each core.
    """

    def build(engines: Engines) -> dict[str, Trial]:
        boxes, values = random_boxes(dataset, box, count, seed=6), dataset.values()
        expected = np.array([values[b] for b in boxes])
        out = np.empty_like(expected)

        def in_flight(array: Any) -> np.ndarray:
            import tensorstore as ts

            stacked = ts.array(out, copy=False, write=True)
            for future in [stacked[i].write(array[b]) for i, b in enumerate(boxes)]:
                future.result()
            return out

        def on_threads(opened: Any) -> np.ndarray:
            def read(index: int) -> None:
                crop = opened.array.retrieve_array_subset(boxes[index], concurrent_target=1)
                out[index] = crop.to_numpy()

            deque(thread_pool().map(read, range(count)), maxlen=0)
            return out

        def batched(array: Any) -> np.ndarray:
            return blazarr.read_batch([(array, b) for b in boxes], out=out)

        reads = {"blazarr": batched, "tensorstore": in_flight, "zarrista": on_threads}

        def trial(name: str, engine: Any) -> Trial:
            array = engine.open(dataset.stored())
            return lambda: out.fill(0) or timed(lambda: reads[name](array), expected)

        touched = np.zeros(np.floor_divide(dataset.shape, dataset.chunks), bool)
        for b in boxes:
            along = zip(b, dataset.chunks, strict=True)
            touched[tuple(slice(s.start // n, (s.stop - 1) // n + 1) for s, n in along)] = True
        decode = floor.reader(dataset, values.itemsize, int(touched.sum()))
        trials = for_each({name: e for name, e in engines.items() if name in reads}, trial)
        return {**trials, "floor": lambda: timed(lambda: decode(None))}

    return build


def padded(largest: Shape, chunks: Shape, count: int, codec: Any, seed: int = 7) -> Any:
    """One pass over items of half to all of `largest` on each axis, each opened, read and padded.

    The floor decodes each item's chunks.
    """

    def build(engines: Engines) -> dict[str, Trial]:
        sizes = np.random.default_rng(seed).uniform(0.5, 1, (count, len(largest))) * largest
        items = [Dataset("field", tuple(s), chunks, codec) for s in sizes.astype(int).tolist()]
        paths, shape = [item.stored() for item in items], sizes.astype(int).max(axis=0)

        def pad(values: np.ndarray) -> np.ndarray:
            return np.pad(values, [(0, n) for n in shape - values.shape])

        def trial(name: str, engine: Any) -> Trial:
            def one_pass() -> Iterator[np.ndarray]:
                if name == "blazarr":
                    return (data for data, _, _ in reader)
                return (pad(engine.read(engine.open(path), Ellipsis)) for path in paths)

            if name == "blazarr":
                reader = blazarr.PaddedReader(paths)
            # Apart from the timing, in which a check would give the prefetch time for free.
            for data, item in zip(one_pass(), items, strict=True):
                assert np.array_equal(data, pad(item.values())), "wrong values"
            return lambda: timed(lambda: deque(one_pass(), maxlen=0))

        decoders = [floor.reader(item, 4) for item in items]
        trials = for_each(engines, trial)
        return {**trials, "floor": lambda: timed(lambda: [decode(None) for decode in decoders])}

    return build


WORKLOADS = [
    Workload("batch/scan", crops(SCAN, (48, 48, 48)), lead=LEAD),
    Workload("batch/ocean", crops(OCEAN, (1, 4, 64, 64)), lead=LEAD),
    Workload("padded/telescope", padded((64, 40_000), (16, 4_096), 24, "zstd"), lead=ZSTD_LEAD),
    Workload("padded/blosc", padded((64, 40_000), (16, 4_096), 24, "blosc"), lead=LEAD),
    Workload("padded/clips", padded((80, 3_000), (80, 500), 100, "zstd"), lead=ZSTD_LEAD),
]
