"""Pyramids: of a measured scan beside the peers, and of 8 GB in little memory."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorstore as ts
import zarr
from datasets import SCRATCH, made_once
from engines import Engines
from measured import brain
from race import Trial, Workload, in_new_folder, timed
from rechunk import PROGRAM, peak_mib
from results import Check, Figure, Figures

import blazarr

LEVELS, CHUNKS = 4, (64, 64, 64)
ZSTD = {"name": "zstd", "configuration": {"level": 3, "checksum": False}}


def scan() -> Path:
    """Copies of an MRI, in 192 MB."""

    def write(path: Path) -> None:
        values = np.tile(brain("ch2.nii.gz"), (3, 3, 3))
        blazarr.create_array(path, data=values, chunks=CHUNKS, compressors=ZSTD)

    return made_once("scan", write)


def with_blazarr(target: Path) -> str:
    blazarr.pyramid(scan(), target, levels=LEVELS, chunks=CHUNKS, shards=None, compressors=ZSTD)
    return "1"


def with_tensorstore(target: Path) -> str:
    """It holds each level in memory, which is its faster way."""

    def spec(path: Path) -> dict[str, object]:
        return {"driver": "zarr3", "kvstore": f"file://{path}/", "context": {"file_io_sync": False}}

    grid = {"name": "regular", "configuration": {"chunk_shape": CHUNKS}}
    layout = {"metadata": {"chunk_grid": grid, "codecs": [{"name": "bytes"}, ZSTD]}}
    values = ts.open(spec(scan())).result()
    for level in range(LEVELS):
        values = ts.downsample(values, [2, 2, 2], "mean") if level else values
        values = ts.array(values.read().result(), copy=False)
        place = spec(target / str(level)) | layout
        array = ts.open(place, create=True, dtype="uint8", shape=values.shape).result()
        array.write(values, can_reference_source_data_indefinitely=True).result()
    return "1"


def with_ngff_zarr(target: Path) -> str:
    import dask.array
    import ngff_zarr

    source = dask.array.from_zarr(zarr.open_array(scan(), mode="r"))
    image = ngff_zarr.to_ngff_image(source, dims=("z", "y", "x"))
    factors, method = [2**level for level in range(1, LEVELS)], ngff_zarr.Methods.ITKWASM_BIN_SHRINK
    levels = ngff_zarr.to_multiscales(image, factors, method=method, chunks=CHUNKS, cache=False)
    ngff_zarr.to_ngff_zarr(
        target, levels, version="0.5", compressors=zarr.codecs.ZstdCodec(level=3)
    )
    return levels.metadata.datasets[1].path


def pyramids(engines: Engines) -> dict[str, Trial]:
    corner = blazarr.open_array(scan())[64:192, 64:192, 64:192]
    means = corner.reshape(64, 2, 64, 2, 64, 2).mean(axis=(1, 3, 5))

    def trial(make: Callable[[Path], str], folder: Path) -> float:
        paths = []
        seconds = timed(lambda: paths.append(make(folder / "image.zarr")))
        made = zarr.open_array(folder / "image.zarr" / paths[0], mode="r")[32:96, 32:96, 32:96]
        assert np.abs(made - means).max() <= 1, "wrong values"  # ngff-zarr rounds in its own way
        return seconds

    ways = {"blazarr": with_blazarr, "tensorstore": with_tensorstore, "ngff-zarr": with_ngff_zarr}
    return {
        name: in_new_folder(partial(trial, make))
        for name, make in ways.items()
        if name in engines or name == "ngff-zarr"
    }


def files_in(folder: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(folder))


def large_volume() -> Figures:
    """A cube of 2000 bytes a side, once through and once with two kills."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        source, whole, resumed = (Path(folder, name) for name in ("source", "whole", "resumed"))
        layout = {"shape": (2000,) * 3, "chunks": (50, 200, 200), "compressors": "fast"}
        array = blazarr.create_array(source, dtype="u1", **layout)
        slab = np.tile(brain("ch2.nii.gz")[60:110], (1, 10, 12))[:, :2000, :2000]
        for start in range(0, 2000, 50):
            array[start : start + 50] = slab + np.uint8(start // 50)

        def start(target: Path) -> subprocess.Popen:
            options = ["--memory", "256MiB", "--compressors", "fast", "--resume"]
            return subprocess.Popen([PROGRAM, "pyramid", source, target, *options])

        peaks = []
        seconds = timed(lambda: peaks.append(peak_mib(start(whole))))
        for share in 0.3, 0.6:
            with start(resumed) as process:
                while files_in(resumed) < share * files_in(whole) and process.poll() is None:
                    time.sleep(0.1)
                assert process.poll() is None, "it ended before it could be killed"
                process.kill()
        peaks.append(peak_mib(start(resumed)))
        made = blazarr.open_group(resumed, mode="r")
        for name, level in blazarr.open_group(whole, mode="r").arrays():
            for part in (np.s_[z : z + 128] for z in range(0, level.shape[0], 128)):
                values = made[name][part]
                assert np.array_equal(values, level[part]), "the two differ"
                assert name != "0" or np.array_equal(values, array[part]), "wrong values"
        return {"seconds": seconds, "peak": max(peaks)}


WORKLOADS = [
    Workload("image/pyramid", pyramids, lead=1.4),
    Check(
        "image/large",
        large_volume,
        {
            "seconds": Figure("seconds for a pyramid of 8 GB, with `--memory 256MiB`", "{:.1f}"),
            "peak": Figure("... the program's peak MiB, also after two kills", "{:.0f}", most=512),
        },
    ),
]
