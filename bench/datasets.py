"""The arrays that the workloads use. zarr-python writes them, once, into a scratch folder."""

from __future__ import annotations

import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr
from zarr.codecs import BloscCodec, ZstdCodec

SCRATCH = Path(os.environ.get("BLAZARR_BENCH_DIR", Path(tempfile.gettempdir()) / "blazarr-bench"))
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Dataset:
    kind: Literal["ramp", "field", "volume"]
    shape: Shape
    chunks: Shape
    codec: Literal["raw", "zstd", "blosc"]
    shards: Shape | None = None

    @property
    def name(self) -> str:
        sizes = ("x".join(map(str, s)) for s in (self.shape, self.chunks, self.shards) if s)
        return "-".join([self.kind, *sizes, self.codec])

    def values(self) -> np.ndarray:
        """ramp: int32 counting up. field: smooth float32 with noise. volume: uint16 photons."""
        path = SCRATCH / f"{self.kind}-{'x'.join(map(str, self.shape))}.npy"
        if not path.exists():
            SCRATCH.mkdir(parents=True, exist_ok=True)
            np.save(path.with_suffix(".part.npy"), self._generate())
            path.with_suffix(".part.npy").rename(path)
        return np.load(path)

    def create(self, path: Path, names: tuple[str, ...] | None = None) -> Any:
        compressors = {
            "raw": None,
            "zstd": ZstdCodec(level=0),
            "blosc": BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
        }[self.codec]
        dtype = {"ramp": "int32", "field": "float32", "volume": "uint16"}[self.kind]
        layout: Any = {"shape": self.shape, "chunks": self.chunks, "shards": self.shards}
        return zarr.create_array(
            path, dtype=dtype, compressors=compressors, dimension_names=names, **layout
        )

    def stored(self) -> Path:
        path = SCRATCH / f"{self.name}.zarr"
        if not path.exists():
            values = self.values()
            part = Path(tempfile.mkdtemp(dir=SCRATCH)) / "array"
            self.create(part)[...] = values
            part.rename(path)
            part.parent.rmdir()
        return path

    def _generate(self) -> np.ndarray:
        if self.kind == "ramp":
            return np.arange(math.prod(self.shape), dtype="int32").reshape(self.shape)
        random = np.random.default_rng(1)
        axes = np.ogrid[tuple(slice(n) for n in self.shape)]
        waves = sum(
            np.sin(axis * (9 + 4 * k) / axis.size).astype("float32") for k, axis in enumerate(axes)
        )
        noise = random.standard_normal(self.shape, dtype="float32")
        if self.kind == "volume":
            return (100 + 300 * np.maximum(waves - 1, 0) + 3 * noise).astype("uint16")
        return (np.round((waves + noise / 200) * 1024) / 1024).astype("float32")
