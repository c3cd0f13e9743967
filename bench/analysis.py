"""Whole jobs in xarray, from opening a dataset of measured, packed winds to the result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from datasets import FUSED, made_once
from engines import Engines
from measured import ferret
from race import Trial, Workload, timed

COPIES = 48
PACKING = {"dtype": "i2", "scale_factor": 0.002, "_FillValue": -32768}
PEERS = {"zarr-fused": FUSED, "zarrs": {"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"}}


def winds() -> Path:
    """133 MB as stored. A chunk is half of a copy, so no codec sees that they repeat."""
    import xarray as xr

    def write(path: Path) -> None:
        one = ferret("monthly_navy_winds.cdf", "VWND")
        values = np.tile(one, (COPIES, 1, 1))
        axes = {
            "time": xr.date_range("2000-01-01", periods=len(values)),
            "lat": np.linspace(-90, 90, one.shape[1]),
            "lon": 20 + 2.5 * np.arange(one.shape[2]),
        }
        encoding = {"wind": PACKING | {"chunks": (len(one) // 2, *one.shape[1:])}}
        xr.Dataset({"wind": (list(axes), values)}, axes).to_zarr(path, encoding=encoding)

    return made_once("winds.zarr", write)


def job(task: Callable[[Any], Any], chunks: Any, engines: Engines) -> dict[str, Trial]:
    import xarray as xr

    def run(engine: str, settings: dict[str, str]) -> np.ndarray:
        with zarr.config.set(settings):
            return task(xr.open_dataset(winds(), engine=engine, chunks=chunks)["wind"]).values

    expected = run("zarr", FUSED)
    ways = {name: partial(run, "zarr", PEERS[name]) for name in PEERS if name in engines}
    ways["blazarr"] = partial(run, "blazarr", {})
    return {name: partial(timed, way, expected) for name, way in ways.items()}


WORKLOADS = [
    Workload("analysis/load", partial(job, lambda wind: wind, None)),
    Workload("analysis/one-map", partial(job, lambda wind: wind.isel(time=1000), None)),
    Workload("analysis/one-place", partial(job, lambda wind: wind.sel(lat=10, lon=200), None)),
    Workload("analysis/dask-mean", partial(job, lambda wind: wind.mean("time"), {})),
]
