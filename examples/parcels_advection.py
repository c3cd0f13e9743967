"""Advects particles with Parcels through an ocean that stays on disk (needs `pip install parcels`).

Parcels would call `fillna(0)`, which loads every field whole. With `masked=0` the land already
reads as 0, so that step can be skipped, and each lookup becomes one gather from the cache.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import parcels
import xarray as xr

import blazarr

DIMENSIONS = ["time", "depth", "lat", "lon"]
DEPTHS = np.linspace(0, 900, 10)
HOURS_PER_LEVEL = 6


def write_ocean(path: Path, levels: int, width: int) -> None:
    """Stores eddies around an island, which is masked as ocean models mask their land."""
    lat, lon = np.linspace(30, 50, width), np.linspace(-60, -30, width)
    hours = np.arange(levels) * np.timedelta64(HOURS_PER_LEVEL, "h")
    axes = np.datetime64("2020-01-01", "ns") + hours, DEPTHS, lat, lon
    coordinates = {n: (n, v, {"axis": a}) for n, v, a in zip(DIMENSIONS, axes, "TZYX", strict=True)}
    xr.Dataset(coords=coordinates).to_zarr(path, consolidated=False)

    group = blazarr.open_group(path, mode="r+")
    layout = {"shape": tuple(map(len, axes)), "chunks": (1, 5, 128, 128), "dtype": "f4"}
    described = {"dimension_names": DIMENSIONS, "attributes": {"missing_value": 1e20}}
    u, v = (group.create_array(name, **layout, **described) for name in "UV")
    y, x, speed = lat[:, None], lon, np.exp(-DEPTHS / 500)[:, None, None] / 2
    land = np.hypot(y - 40, x + 45) < 2
    for level in range(levels):
        u[level] = np.where(land, 1e20, (speed * np.sin(x + level / 9) * np.cos(y)).round(3))
        v[level] = np.where(land, 1e20, (-speed * np.cos(x + level / 9) * np.sin(y)).round(3))


def as_fields(ocean: xr.Dataset, *, is_filled: bool) -> parcels.FieldSet:
    grid = parcels.convert.copernicusmarine_to_sgrid(fields={"U": ocean["U"], "V": ocean["V"]})
    return parcels.FieldSet.from_sgrid_conventions(
        grid, mesh="spherical", skip_field_data_validation=is_filled
    )


def lazy_fields(path: Path, cache: str) -> parcels.FieldSet:
    """The cache needs room for the particles' chunks at two time levels."""
    ocean = xr.open_dataset(path, engine="blazarr", masked=0, chunk_cache=cache)
    return as_fields(ocean, is_filled=True)


def advect(fields: parcels.FieldSet, count: int, levels: int) -> np.ndarray:
    """Returns where the particles end."""
    random = np.random.default_rng(0)
    z, y, x = (random.uniform(*span, count) for span in ((0, 900), (36, 44), (-54, -36)))
    particles = parcels.ParticleSet(fields, z=z, y=y, x=x)
    particles.execute(
        parcels.kernels.AdvectionRK2,
        dt=np.timedelta64(2, "h"),
        runtime=np.timedelta64(HOURS_PER_LEVEL * (levels - 1), "h"),
        verbose_progress=False,
    )
    return np.array([particles.y, particles.x])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=int, default=20_000)
    parser.add_argument("--levels", type=int, default=24, help="the ocean's time levels")
    parser.add_argument("--width", type=int, default=512, help="the ocean's width, in cells")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "ocean.zarr"
        write_ocean(path, options.levels, options.width)
        with blazarr.profile() as profile:
            y, x = advect(lazy_fields(path, "48MiB"), options.particles, options.levels)
    print(f"{profile}\n\nThe particles end around {y.mean():.3f} N, {-x.mean():.3f} W")


if __name__ == "__main__":
    main()
