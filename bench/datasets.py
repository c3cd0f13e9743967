"""The arrays that the workloads use. zarr-python writes them, once, into a scratch folder."""

from __future__ import annotations

import fcntl
import math
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numcodecs
import numpy as np
import zarr
from zarr.codecs import BloscCodec, GzipCodec, TransposeCodec, ZstdCodec

SCRATCH = Path(os.environ.get("BLAZARR_BENCH_DIR", Path(tempfile.gettempdir()) / "blazarr-bench"))
FUSED = {"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"}
Shape = tuple[int, ...]

TYPES = {
    "ramp": "int32",  # counts up
    "field": "float32",  # smooth, with noise
    "field64": "float64",
    "volume": "uint16",  # photons
    "image": "uint8",
    "words": str,
    "noise": "uint32",  # 24 random bits
}
COMPRESSORS = {
    "raw": None,
    "zstd": ZstdCodec(level=0),
    "zstd3": ZstdCodec(level=3),
    "gzip": GzipCodec(level=5),
    "blosc": BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
    "bitshuffle": BloscCodec(cname="zstd", clevel=3, shuffle="bitshuffle"),
}
V2_COMPRESSORS = {"blosc": numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)}


def made_once(name: str, make: Callable[[Path], Any]) -> Path:
    """A file or folder in SCRATCH that is whole, even after a kill or beside another run."""
    path = SCRATCH / name
    if not path.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        with open(SCRATCH / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
                    make(Path(folder, name))
                    Path(folder, name).rename(path)
    return path


@dataclass(frozen=True)
class Dataset:
    kind: str  # of TYPES
    shape: Shape
    chunks: Shape
    codec: str  # of COMPRESSORS
    shards: Shape | None = None
    variant: Literal["v2", "transposed"] | None = None

    @property
    def name(self) -> str:
        sizes = ("x".join(map(str, s)) for s in (self.shape, self.chunks, self.shards) if s)
        return "-".join(filter(None, [self.kind, *sizes, self.codec, self.variant]))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(TYPES[self.kind]).itemsize

    def values(self) -> np.ndarray:
        name = f"{self.kind}-{'x'.join(map(str, self.shape))}.npy"
        values = np.load(made_once(name, lambda path: np.save(path, self._generate())))
        return values.astype("T") if self.kind == "words" else values

    def create(self, path: Path, names: tuple[str, ...] | None = None) -> Any:
        layout: Any = {"shape": self.shape, "chunks": self.chunks, "shards": self.shards}
        layout["compressors"] = COMPRESSORS[self.codec]
        if self.variant == "v2":
            layout.update(zarr_format=2, compressors=V2_COMPRESSORS[self.codec])
        if self.variant == "transposed":
            layout["filters"] = TransposeCodec(order=range(len(self.shape))[::-1])
        with zarr.config.set(FUSED):
            return zarr.create_array(path, dtype=TYPES[self.kind], dimension_names=names, **layout)

    def stored(self) -> Path:
        def store(path: Path) -> None:
            self.create(path)[...] = self.values()

        return made_once(f"{self.name}.zarr", store)

    def _generate(self) -> np.ndarray:
        if self.kind == "ramp":
            return np.arange(math.prod(self.shape), dtype="int32").reshape(self.shape)
        random = np.random.default_rng(1)
        if self.kind == "noise":
            return random.integers(1 << 24, size=self.shape, dtype="uint32")
        if self.kind == "words":
            words = [random.bytes(length).hex() for length in random.integers(1, 20, 10_000)]
            return random.choice(words, self.shape)
        axes = np.ogrid[tuple(slice(n) for n in self.shape)]
        waves = sum(
            np.sin(axis * (9 + 4 * k) / axis.size).astype("float32") for k, axis in enumerate(axes)
        )
        noise = random.standard_normal(self.shape, dtype="float32")
        if self.kind == "volume":
            return (100 + 300 * np.maximum(waves - 1, 0) + 3 * noise).astype("uint16")
        if self.kind == "image":
            return (128 + 28 * waves + 2 * noise).astype("uint8")
        return (np.round((waves + noise / 200) * 1024) / 1024).astype(TYPES[self.kind])


def check_stored(folder: Path, expected: np.ndarray) -> None:
    """Reads what an engine wrote with zarr-python."""
    with zarr.config.set(FUSED):
        assert np.array_equal(zarr.open_array(folder)[...], expected), "wrong values"
