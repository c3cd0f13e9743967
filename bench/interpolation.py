"""Interpolation from the cache, against SciPy on the array in memory."""

from __future__ import annotations

from typing import Any

import numpy as np
from datasets import Dataset
from engines import Engines
from race import Trial, Workload, timed
from workloads import OCEAN


def interpolate(dataset: Dataset, count: int, times: tuple[float, float], seed: int = 6) -> Any:
    """`count` points anywhere in space, between two times. No peer interpolates, so none runs."""

    def build(engines: Engines) -> dict[str, Trial]:
        from scipy.ndimage import map_coordinates

        random, values = np.random.default_rng(seed), dataset.values()
        ranges = [times, *((0, length - 1) for length in dataset.shape[1:])]
        points = np.array([random.uniform(low, high, count) for low, high in ranges])
        expected = map_coordinates(values, points, order=1)
        trials = {"floor": lambda: timed(lambda: map_coordinates(values, points, order=1))}
        array = engines["blazarr"].open(dataset.stored(), cached=True)
        array.interpolate(points)  # fills the cache

        def ours() -> float:
            results = []
            seconds = timed(lambda: results.append(array.interpolate(points)))
            assert np.allclose(results[0], expected, rtol=1e-6, atol=1e-6), "wrong values"
            return seconds

        return {"blazarr": ours, **trials}

    return build


WORKLOADS = [
    Workload("interpolate/step", interpolate(OCEAN, 100_000, (3, 4)), 0.333),
    Workload("interpolate/wide", interpolate(OCEAN, 1_000_000, (0, 23)), 0.333),
]
