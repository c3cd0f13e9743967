"""Times a whole run of Parcels on a lazy dataset, beside Parcels' own modes on zarr-python."""

from __future__ import annotations

import importlib.util
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from datasets import made_once
from engines import Engines, Unable
from processes import in_new_process, watch_memory
from results import MIB, ROOT, Figures, Row, least_in_bold, milliseconds

PARTICLES, LEVELS, WIDTH = 20_000, 24, 512
MODES = ("in memory", "windowed", "chunk-cached", "Dask", "blazarr")
SLOW_MODES = ("chunk-cached", "Dask")  # these run once
ROUNDS = 2


def example() -> Any:
    sys.path.append(str(ROOT / "examples"))
    return importlib.import_module("parcels_advection")


def open_fields(path: Path, mode: str) -> Any:
    import xarray as xr

    if mode == "blazarr":
        return example().lazy_fields(path, "48MiB")
    chunks = None if mode == "in memory" else {"time": 1, "depth": -1, "lat": -1, "lon": -1}
    ocean = xr.open_dataset(path, engine="zarr", consolidated=False, chunks=chunks)
    fields = example().as_fields(ocean, is_filled=False)
    if mode == "windowed":
        fields.to_windowed_arrays()
    if mode == "chunk-cached":
        fields.to_chunk_cached_arrays()
    return fields


def run(path: Path, mode: str) -> dict[str, Any]:
    advect = example().advect
    added, start = watch_memory(), time.perf_counter()
    ends = advect(open_fields(path, mode), PARTICLES, LEVELS)
    return {"seconds": time.perf_counter() - start, "memory": added(), "ends": ends}


def write(path: Path) -> None:
    example().write_ocean(path, LEVELS, WIDTH)


@dataclass(frozen=True)
class Advection:
    name: str = "parcels/advection"

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        if not importlib.util.find_spec("parcels"):
            raise Unable("Parcels is not installed")
        path = made_once("parcels-ocean", lambda folder: in_new_process(write, folder))
        best: dict[str, Any] = {}
        for done in range(rounds or ROUNDS):
            for mode in (mode for mode in MODES if not done or mode not in SLOW_MODES):
                result = in_new_process(run, path, mode)
                best[mode] = min(best.get(mode, result), result, key=lambda r: r["seconds"])
        ends = {mode: result.pop("ends") for mode, result in best.items()}
        assert all(np.array_equal(own, ends["blazarr"]) for own in ends.values()), "other tracks"
        return {"modes": best}

    def rows(self, figures: Figures) -> list[Row]:
        modes = figures["modes"]
        seconds = {mode: result["seconds"] for mode, result in modes.items()}
        memory = {mode: result["memory"] / MIB for mode, result in modes.items()}
        peer = min(seconds.keys() - {"blazarr"}, key=seconds.__getitem__)
        lead = seconds[peer] / seconds["blazarr"]
        times = {"what": "time", **least_in_bold(seconds, milliseconds), "lead": f"{lead:.2f}"}
        return [
            Row("parcels", times, lead >= 1, lead, peer),
            Row(
                "parcels",
                {"what": "MiB added", **least_in_bold(memory, "{:.0f}".format)},
                memory["blazarr"] <= memory["windowed"],
            ),
        ]


WORKLOADS = [Advection()]
