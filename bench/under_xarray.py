"""Times xarray's `.isel` at 100,000 points, cached, with engine="blazarr" and engine="zarr"."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

import zarr
from datasets import SCRATCH
from engines import CACHE_BYTES, Engines, cached_store
from race import timed
from results import Figures, Row, least_in_bold, milliseconds
from workloads import OCEAN, random_points

DIMENSIONS = ("time", "depth", "lat", "lon")
POINTS = 100_000
ROUNDS = 6
LEAST_LEAD = 4


def link_as_dataset(folder: Path) -> None:
    """A group whose one variable has the chunks of the stored array."""
    zarr.create_group(folder)
    OCEAN.create(folder / "temperature", names=DIMENSIONS)
    (folder / "temperature" / "c").symlink_to(OCEAN.stored() / "c")


@dataclass(frozen=True)
class Isel:
    name: str
    coverage: float

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        import xarray as xr

        coords = random_points(OCEAN, POINTS, self.coverage)
        points = {d: xr.DataArray(c, dims="point") for d, c in zip(DIMENSIONS, coords, strict=True)}
        expected = OCEAN.values()[coords]
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            link_as_dataset(Path(folder))
            store = cached_store(zarr.storage.LocalStore(folder))
            datasets = {
                "zarr": xr.open_dataset(store, engine="zarr", consolidated=False),
                "blazarr": xr.open_dataset(folder, engine="blazarr", chunk_cache=CACHE_BYTES),
            }
            times = {name: [] for name in datasets}
            for _ in range(1 + (rounds or ROUNDS)):  # the first fills the cache
                for name, dataset in datasets.items():
                    array = dataset["temperature"]
                    times[name].append(timed(lambda a=array: a.isel(points).values, expected))
        return {"seconds": {name: min(each) for name, each in times.items()}}

    def rows(self, figures: Figures) -> list[Row]:
        times = figures["seconds"]
        lead = times["zarr"] / times["blazarr"]
        cells = {**least_in_bold(times, milliseconds), "lead": f"{lead:.1f}"}
        return [Row("xarray", cells, lead >= LEAST_LEAD)]


WORKLOADS = [Isel("xarray/few-chunks", 0.03), Isel("xarray/all-chunks", 1.0)]
