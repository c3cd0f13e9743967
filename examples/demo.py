"""Writes an ocean temperature field, reads it back whole and in part, and checks every value."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import blazarr

SHAPE = (24, 20, 400, 400)
CHUNKS = (1, 10, 100, 100)
DIMENSIONS = ("time", "depth", "lat", "lon")


def temperature() -> np.ndarray:
    """Warm at the equator and the surface, with drifting eddies and a sensor's noise."""
    hours, levels, rows, columns = SHAPE
    depth = np.linspace(0, 3, levels, dtype="float32")[:, None, None]
    lat = np.linspace(-1.2, 1.2, rows, dtype="float32")[:, None]
    lon = np.linspace(0, 2 * np.pi, columns, dtype="float32")
    random = np.random.default_rng(0)
    field = np.empty(SHAPE, "float32")
    for hour in range(hours):
        surface = 26 * np.cos(lat) ** 2 + 1.5 * np.sin(9 * lat) * np.cos(7 * lon - hour / 8)
        noise = random.standard_normal(SHAPE[1:], dtype="float32") / 200
        field[hour] = np.round((2 + surface * np.exp(-depth) + noise) * 1024) / 1024
    return field


def timed(label: str, nbytes: int, call: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    print(f"{label:32}{nbytes / 1e6:9.2f} MB{seconds * 1e3:9.1f} ms", end="")
    print(f"{nbytes / 1e6 / seconds:9.0f} MB/s")
    return result


def check_read(label: str, array: blazarr.Array, field: np.ndarray, selection: Any) -> None:
    expected = field[selection]
    if not np.array_equal(timed(label, expected.nbytes, lambda: array[selection]), expected):
        sys.exit(f"{label}: the values differ from those written")


def main() -> None:
    field = temperature()
    print(f"float32 {SHAPE}, in zstd chunks of {CHUNKS}\n")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "ocean.zarr"
        created = blazarr.create_array(
            path, shape=SHAPE, chunks=CHUNKS, dtype="float32", dimension_names=DIMENSIONS
        )
        timed("write everything", field.nbytes, lambda: created.write(field))

        array = blazarr.open_array(path, mode="r")
        check_read("read everything", array, field, ...)
        check_read("read one hour", array, field, 12)
        check_read("read a region at every hour", array, field, np.s_[:, :10, 100:300, 150:350])
        check_read("read three hours, thinned", array, field, np.s_[[0, 7, 23], :, ::2, ::2])
        stored = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    print(f"\nEvery value is right. The files took {stored / 1e6:.0f} MB, and were read from the")
    print("page cache.")


if __name__ == "__main__":
    main()
