"""Whole reads and writes of arrays that others have measured, in five encodings.

The data comes from Debian's packages at the first run. bench/README.md credits it.
"""

from __future__ import annotations

import functools
import gzip
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from datasets import FUSED, SCRATCH, Shape, made_once
from engines import PIPELINE, Engines, Unable
from race import SLOW_FACTOR, Trial, Workload, first_round, peers_of, timed
from results import MIB, Figures, Row
from scipy.io import netcdf_file
from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec

import blazarr

ROUNDS = 7
LEAST_BYTES = 32 * MIB
MOST_GROWTH = 1.03  # of our stored size over the peers', with a codec that the user names
# With "default", each library chooses. Those that make no choice get zarr-python's.
ENCODINGS = {
    "default": None,
    "zstd": ZstdCodec(level=0),
    "blosc": BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
    "bitshuffle": BloscCodec(cname="zstd", clevel=3, shuffle="bitshuffle"),
    "gzip": GzipCodec(level=4),
}


def from_debian(package: str, name: str) -> Path:
    def unpack(folder: Path) -> None:
        if not shutil.which("apt-get"):
            raise Unable("its data comes from Debian's packages")
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder.parent, check=True)
        subprocess.run(["dpkg", "--extract", *folder.parent.glob("*.deb"), folder], check=True)

    return next(made_once(package, unpack).rglob(name))


def ferret(name: str, variable: str) -> np.ndarray:
    with netcdf_file(from_debian("ferret-datasets", name), mmap=False) as file:
        return file.variables[variable].data.astype("float32")


def brain(name: str) -> np.ndarray:
    """A NIfTI-1 volume."""
    content = gzip.decompress(from_debian("mricron-data", name).read_bytes())
    x, y, z = struct.unpack_from("<3h", content, 42)
    (code,), (start,) = (
        struct.unpack_from("<h", content, 70),
        struct.unpack_from("<f", content, 108),
    )
    dtype = {2: "uint8", 4: "int16", 16: "float32"}[code]
    return np.frombuffer(content, dtype, x * y * z, int(start)).reshape(z, y, x)


SOURCES: dict[str, tuple[Callable[[], np.ndarray], Shape]] = {
    "relief": (lambda: ferret("etopo5.cdf", "ROSE"), (512, 512)),
    "salinity": (lambda: ferret("levitus_climatology.cdf", "SALT"), (4, 180, 360)),
    "wind": (lambda: ferret("monthly_navy_winds.cdf", "VWND"), (24, 73, 144)),
    "mri": (lambda: brain("ch2.nii.gz"), (61, 73, 91)),
    "atlas": (lambda: brain("inia19-NeuroMaps.nii.gz"), (64, 69, 84)),
}


@functools.lru_cache(1)
def values_of(source: str) -> np.ndarray:
    """Copies along a new axis. Each is in chunks of its own, so no codec sees that they repeat."""
    one = SOURCES[source][0]()
    return np.stack([one] * (LEAST_BYTES // one.nbytes + 1))


def stored_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in (folder / "c").rglob("*") if file.is_file())


def best_times(trials: dict[str, Trial], rounds: int) -> Figures:
    best, absent = first_round(trials)
    for done in range(1, rounds):
        fastest = min(peers_of(best).values(), default=0)
        for name, seconds in best.items():
            if done == 1 or name == "blazarr" or seconds < SLOW_FACTOR * fastest:
                best[name] = min(seconds, trials[name]())
    return {"seconds": best, "absent": absent}


@dataclass(frozen=True)
class Measured:
    action: str  # "read" or "write"
    encoding: str
    source: str

    @property
    def name(self) -> str:
        return f"measured/{self.action}-{self.encoding}-{self.source}"

    def create(self, folder: Path, library: Any = zarr) -> None:
        values, codec = values_of(self.source), ENCODINGS[self.encoding]
        layout = {"shape": values.shape, "chunks": (1, *SOURCES[self.source][1])}
        shutil.rmtree(folder, ignore_errors=True)
        library.create_array(folder, dtype=values.dtype, compressors=codec or "auto", **layout)

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        values = values_of(self.source)
        engines = {name: e for name, e in engines.items() if name not in (PIPELINE, "zarr")}
        with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
            ours, theirs = Path(scratch, "blazarr"), Path(scratch, "zarr-fused")

            def write(name: str) -> float:
                folder = Path(scratch, name)
                self.create(folder, blazarr if name == "blazarr" else zarr)
                array = engines[name].open(folder, mode="r+")
                return timed(lambda: engines[name].write(array, Ellipsis, values))

            def read(name: str) -> float:
                is_own = name == "blazarr" and self.encoding == "default"
                array = engines[name].open(ours if is_own else theirs)
                return timed(lambda: engines[name].read(array, Ellipsis), values)

            write("blazarr")
            with zarr.config.set(FUSED):
                assert np.array_equal(zarr.open_array(ours)[...], values), "wrong values"
                self.create(theirs)
                zarr.open_array(theirs)[...] = values
            trial = read if self.action == "read" else write
            trials = {name: functools.partial(trial, name) for name in engines}
            figures = best_times(trials, rounds or ROUNDS)
            return figures | {"size": stored_bytes(ours) / stored_bytes(theirs)}

    def rows(self, figures: Figures) -> list[Row]:
        (row,) = Workload(self.name, dict).rows(figures)
        if self.action == "read":
            return [row]
        met = row.met and (self.encoding == "default" or figures["size"] <= MOST_GROWTH)
        cells = row.cells | {"stored size": f"{figures['size']:.2f}"}
        return [Row(row.table, cells, met, row.lead, row.peer)]


WORKLOADS = [
    Measured(action, encoding, source)
    for action in ("read", "write")
    for encoding in ENCODINGS
    for source in SOURCES
]
