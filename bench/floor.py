"""Builds floor.cpp and points it at a dataset's chunks."""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
from datasets import SCRATCH, Dataset
from engines import CORES

CODECS = {"raw": 0, "zstd": 1, "blosc": 2}
RAW_PIECE_BYTES = 4_000_000
i64 = ctypes.c_int64


@functools.cache
def library() -> ctypes.CDLL:
    source, built = Path(__file__).with_name("floor.cpp"), SCRATCH / "floor.so"
    if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
        flags = ["-std=c++20", "-O2", "-shared", "-fPIC", "-pthread"]
        if root := os.getenv("ZSTD_ROOT"):  # the one that blazarr has
            flags += [f"-I{root}/include", "-Wl,--exclude-libs,ALL"]
        zstd = f"{root}/lib/libzstd.a" if root else "-lzstd"
        subprocess.run(["g++", *flags, source, "-o", built, zstd, "-lblosc"], check=True)
    return ctypes.CDLL(str(built))


def address(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def pieces(dataset: Dataset, file: Path, piece_bytes: int) -> list[tuple[int, int]]:
    """The offset and size of each independently readable piece of one stored file."""
    size = file.stat().st_size
    if dataset.shards:
        count = math.prod(dataset.shards) // math.prod(dataset.chunks)
        index = np.fromfile(file, "<u8", 2 * count, offset=size - 16 * count - 4)
        return [(int(offset), int(length)) for offset, length in index.reshape(-1, 2)]
    if dataset.codec == "raw":
        return [(at, min(piece_bytes, size - at)) for at in range(0, size, piece_bytes)]
    return [(0, size)]


def reader(
    dataset: Dataset, item_bytes: int, count: int | None = None, threads: int = CORES
) -> Callable[[np.ndarray | None], None]:
    """Reads every chunk (or `count` chunks) end to end into `out`; with None, into scratch."""
    piece_bytes = math.prod(dataset.chunks) * item_bytes
    if dataset.codec == "raw" and piece_bytes % RAW_PIECE_BYTES == 0:
        piece_bytes = RAW_PIECE_BYTES
    floor_read = library().floor_read
    files = sorted(f for f in (dataset.stored() / "c").rglob("*") if f.is_file())
    found = [(bytes(f), *piece) for f in files for piece in pieces(dataset, f, piece_bytes)]
    found = list(itertools.islice(itertools.cycle(found), count or len(found)))
    paths = (ctypes.c_char_p * len(found))(*(piece[0] for piece in found))
    offsets, sizes = (np.array([piece[k] for piece in found], "int64") for k in (1, 2))

    def read(out: np.ndarray | None) -> None:
        assert out is None or out.nbytes >= len(found) * piece_bytes, "chunks must tile the array"
        target, stride = (None, 0) if out is None else (address(out), piece_bytes)
        failed = floor_read(
            paths, address(offsets), address(sizes), i64(len(found)), CODECS[dataset.codec],
            target, i64(piece_bytes), i64(stride), min(threads, CORES),
        )  # fmt: skip
        assert not failed

    return read


def writer(dataset: Dataset, values: np.ndarray) -> Callable[[Path], None]:
    """Encodes and writes the chunks of `values`, which are cut out beforehand."""
    split = [
        n
        for size, chunk in zip(values.shape, dataset.chunks, strict=True)
        for n in (size // chunk, chunk)
    ]
    order = [*range(0, len(split), 2), *range(1, len(split), 2)]
    chunks = np.ascontiguousarray(values.reshape(split).transpose(order))
    floor_write = library().floor_write
    items = math.prod(dataset.chunks)
    per_file = math.prod(dataset.shards or dataset.chunks) // items

    def write(folder: Path) -> None:
        failed = floor_write(
            bytes(folder), address(chunks), i64(values.size // items), i64(per_file),
            i64(items * values.itemsize), CODECS[dataset.codec], values.itemsize, CORES,
        )  # fmt: skip
        assert not failed

    return write
