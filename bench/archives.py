"""A million references into one file: opening them, and reading one chunk."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import zarr
from datasets import SCRATCH, made_once
from processes import in_new_process, watch_memory
from race import timed
from results import MIB, Check, Figure, Figures

import blazarr

COUNT, CHUNK = 1_000_000, 4
ROUNDS = 5
ALLOWED = f"{SCRATCH.as_uri()}/"
PICKED = np.s_[1000 : 1000 + CHUNK]
VALUES = np.arange(COUNT * CHUNK, dtype="<u4")


def write_references(path: Path, count: int) -> None:
    path.mkdir()
    data = made_once("referenced.bin", VALUES.tofile)
    document = {"zarr_format": 2, "shape": [count * CHUNK], "chunks": [CHUNK], "dtype": "<u4"}
    document |= {"compressor": None, "filters": None, "fill_value": 0, "order": "C"}
    refs = {".zgroup": '{"zarr_format": 2}', "x/.zarray": json.dumps(document)}
    refs |= {f"x/{i}": [str(data), 4 * CHUNK * i, 4 * CHUNK] for i in range(count)}
    (path / "refs.json").write_text(json.dumps({"version": 1, "refs": refs}))


def write_repository(path: Path, count: int) -> None:
    import icechunk

    icechunk.set_logs_filter("error")
    data = made_once("referenced.bin", VALUES.tofile)
    config = icechunk.RepositoryConfig()
    folder = icechunk.local_filesystem_store(str(data.parent))
    config.set_virtual_chunk_container(icechunk.VirtualChunkContainer(ALLOWED, folder))
    storage = icechunk.local_filesystem_storage(str(path))
    session = icechunk.Repository.create(storage, config).writable_session("main")
    layout = {"shape": (count * CHUNK,), "chunks": (CHUNK,), "compressors": None}
    zarr.create_array(session.store, name="x", dtype="<u4", **layout)
    url, size = data.as_uri(), 4 * CHUNK
    chunks = [icechunk.VirtualChunkSpec([i], url, size * i, size) for i in range(count)]
    session.store.set_virtual_refs("x", chunks)
    session.commit("references")


def open_and_read(kind: str, path: Path, engine: str) -> tuple[float, int]:
    import fsspec
    import icechunk

    icechunk.set_logs_filter("error")

    def theirs() -> zarr.abc.store.Store:
        if kind == "kerchunk":
            files = fsspec.filesystem("reference", fo=str(path / "refs.json"), asynchronous=True)
            return zarr.storage.FsspecStore(files, read_only=True)
        storage = icechunk.local_filesystem_storage(str(path))
        repository = icechunk.Repository.open(
            storage, authorize_virtual_chunk_access={ALLOWED: None}
        )
        return repository.readonly_session("main").store

    def read() -> np.ndarray:
        if engine == "zarr":
            return zarr.open_array(theirs(), path="x", mode="r")[PICKED]
        if kind == "kerchunk":
            store = blazarr.storage.ReferenceStore(path / "refs.json", allow=[ALLOWED])
        else:
            store = blazarr.storage.IcechunkStore(path, allow=[ALLOWED])
        return blazarr.open_array(store, path="x", mode="r")[PICKED]

    added = watch_memory()
    return timed(read, VALUES[PICKED]), added()


def references(kind: str) -> Figures:
    def cost(count: int, engine: str) -> list[float]:
        write = write_references if kind == "kerchunk" else write_repository
        path = made_once(f"{kind}-{count}", lambda path: write(path, count))
        costs = [in_new_process(open_and_read, kind, path, engine) for _ in range(ROUNDS)]
        return np.min(costs, axis=0).tolist()

    tenth, ours, theirs = cost(COUNT // 10, "blazarr"), cost(COUNT, "blazarr"), cost(COUNT, "zarr")
    return {
        "ms": 1e3 * ours[0],
        "MiB": ours[1] / MIB,
        "lead": theirs[0] / ours[0],
        "memory": ours[1] / theirs[1],
        "growth": ours[0] / tenth[0],
        "memory growth": ours[1] / tenth[1],
    }


def figures(what: str) -> dict[str, Figure]:
    return {
        "ms": Figure(f"a million references in {what}: ms to open and read one chunk", "{:.0f}"),
        "MiB": Figure("... MiB that this adds", "{:.0f}"),
        "lead": Figure("... zarr-python's time over ours", "{:.1f}", least=1),
        "memory": Figure("... our memory over zarr-python's", "{:.2f}", most=1),
        "growth": Figure("... time over that of a tenth as many", "{:.1f}", most=11),
        "memory growth": Figure("... memory over that of a tenth as many", "{:.1f}", most=11),
    }


WORKLOADS = [
    Check("archive/kerchunk", lambda: references("kerchunk"), figures("kerchunk's JSON")),
    Check("archive/icechunk", lambda: references("icechunk"), figures("Icechunk")),
]
