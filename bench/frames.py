"""A camera's frames, appended one at a time to a sharded 3-D array: what acquire-zarr is for."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, check_stored
from engines import Engines
from race import Trial, Workload, for_each, in_new_folder, timed

import blazarr


def with_acquire_zarr(dataset: Dataset, frames: np.ndarray, folder: Path) -> float:
    """It makes the array itself, and always syncs a shard when it is full."""
    import acquire_zarr as az

    compression = {
        "raw": None,
        "blosc": az.CompressionSettings(
            compressor=az.Compressor.BLOSC1, codec=az.CompressionCodec.BLOSC_LZ4, level=5, shuffle=1
        ),
    }[dataset.codec]
    dimensions = [
        az.Dimension(
            name=name,
            kind=az.DimensionType.TIME if name == "t" else az.DimensionType.SPACE,
            array_size_px=0 if name == "t" else size,
            chunk_size_px=chunk,
            shard_size_chunks=shard // chunk,
        )
        for name, size, chunk, shard in zip(
            "tyx", dataset.shape, dataset.chunks, dataset.shards, strict=True
        )
    ]
    array = az.ArraySettings(data_type=frames.dtype, dimensions=dimensions)
    if compression:
        array.compression = compression
    stream = az.ZarrStream(az.StreamSettings(store_path=str(folder), arrays=[array]))

    def append_all() -> None:
        for frame in frames:
            stream.append(frame)
        stream.close()

    return timed(append_all)


def append(dataset: Dataset, *, durable: bool = False) -> Any:
    """The other peers get whole shards of frames, which is fastest for them."""

    def build(engines: Engines) -> dict[str, Trial]:
        frames, checked = dataset.values(), set()
        buffer = np.ones_like(frames[: dataset.shards[0]])

        def push(_engine: Any, array: Any) -> None:
            with blazarr.StreamWriter({"x": array}, durable=durable) as writer:
                for frame in frames:
                    writer.push("x", frame)

        def push_to_peer(engine: Any, array: Any) -> None:
            for count, frame in enumerate(frames, 1):
                buffer[(count - 1) % len(buffer)] = frame
                if count % len(buffer) == 0:
                    engine.write(array, slice(count - len(buffer), count), buffer)

        def run(name: str, engine: Any, folder: Path) -> float:
            if name == "acquire-zarr":
                seconds = with_acquire_zarr(dataset, frames, folder)
            else:
                dataset.create(folder)
                syncs = durable and name != "blazarr"
                array = engine.open_durable(folder) if syncs else engine.open(folder, mode="r+")
                feed = push if name == "blazarr" else push_to_peer
                seconds = timed(lambda: feed(engine, array))
            if name not in checked:
                check_stored(folder, frames)
                checked.add(name)
            return seconds

        if importlib.util.find_spec("acquire_zarr"):
            engines = {**engines, "acquire-zarr": None}
        return for_each(engines, lambda name, e: in_new_folder(lambda f: run(name, e, f)))

    return build


def camera(codec: str) -> Dataset:
    return Dataset("volume", (128, 1024, 1024), (16, 128, 128), codec, shards=(64, 512, 512))


WORKLOADS = [
    Workload("frames/blosc", append(camera("blosc"))),
    Workload("frames/raw", append(camera("raw"))),
    Workload("frames/blosc-durable", append(camera("blosc"), durable=True)),
    Workload("frames/raw-durable", append(camera("raw"), durable=True)),
]
