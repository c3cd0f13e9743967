"""One shuffled epoch of cells, beside annbatch at the same memory: its time and its mixing."""

from __future__ import annotations

import importlib.util
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import link
import numpy as np
import scipy.stats
import zarr
from datasets import made_once
from engines import Engines, Unable
from race import timed
from results import NOISE, Check, Figure, Figures, Row, least_in_bold, milliseconds
from zarr.codecs import BloscCodec

import blazarr

CELLS, CELLS_IN_CHUNK, BATCH = 163_840, 256, 1024
GENES, COUNTED_GENES = 16_000, 400
CHUNKS_IN_BUFFER = CELLS // CELLS_IN_CHUNK // 10
LABELS = 20
ROUNDS = 3
PIPELINES = {
    "annbatch on zarrs": "zarrs.ZarrsCodecPipeline",
    "annbatch on ours": "blazarr.zarr_pipeline.Pipeline",
}


def write_cells(is_sparse: bool, path: Path) -> None:
    """Counts of genes, in the layout that annbatch writes."""
    random = np.random.default_rng(0)
    codec = BloscCodec(cname="lz4", clevel=3, shuffle="shuffle")

    def store(values: np.ndarray, chunk: int, name: str | None = None) -> None:
        chunks, shards = ((length, *values.shape[1:]) for length in (chunk, 128 * chunk))
        blazarr.create_array(
            path, name=name, data=values, chunks=chunks, shards=shards, compressors=codec
        )

    if not is_sparse:
        return store(random.poisson(1, (CELLS, 2 * COUNTED_GENES)).astype("f4"), CELLS_IN_CHUNK)
    lengths = random.integers(COUNTED_GENES // 2, COUNTED_GENES * 3 // 2, CELLS)
    starts = np.concatenate([[0], lengths.cumsum()])
    genes = np.arange(starts[-1]) - starts[:-1].repeat(lengths)
    genes = genes * 25 + random.integers(25, size=genes.size)
    attributes = {
        "encoding-type": "csr_matrix",
        "encoding-version": "0.1.0",
        "shape": [CELLS, GENES],
    }
    blazarr.create_group(path, attributes=attributes)
    chunk = CELLS_IN_CHUNK * COUNTED_GENES
    store(random.geometric(0.5, genes.size).astype("f4"), chunk, "data")
    store(genes.astype("i4"), chunk, "indices")
    return store(starts.astype("i4"), chunk, "indptr")


def by_loader(path: Path) -> Iterator[np.ndarray]:
    buffer = CHUNKS_IN_BUFFER * CELLS_IN_CHUNK * COUNTED_GENES * 8
    return (batch.index for batch in blazarr.Loader(path, BATCH, buffer=buffer))


def by_annbatch(pipeline: str, path: Path) -> Iterator[np.ndarray]:
    import annbatch
    import anndata

    with zarr.config.set({"codec_pipeline.path": pipeline}):
        node = zarr.open(path, mode="r")
        loader = annbatch.Loader(
            batch_size=BATCH,
            chunk_size=CELLS_IN_CHUNK,
            preload_nchunks=CHUNKS_IN_BUFFER,
            shuffle=True,
            return_index=True,
            preload_to_gpu=False,
            to=None,
        )
        is_sparse = isinstance(node, zarr.Group)
        for batch in loader.add_dataset(anndata.io.sparse_dataset(node) if is_sparse else node):
            yield batch["index"]


def label_entropy(batches: list[np.ndarray]) -> float:
    """The mean over the batches, in bits, if the cells are sorted by label."""
    counts = [np.bincount(cells * LABELS // CELLS, minlength=LABELS) for cells in batches]
    return float(scipy.stats.entropy(counts, base=2, axis=1).mean())


@dataclass(frozen=True)
class Epoch:
    name: str
    is_sparse: bool

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        if not importlib.util.find_spec("annbatch"):
            raise Unable("annbatch is not installed")
        path = made_once(self.name.replace("/", "-"), partial(write_cells, self.is_sparse))
        ways: dict[str, Any] = {name: partial(by_annbatch, p) for name, p in PIPELINES.items()}
        seconds: dict[str, float] = {}
        entropies: dict[str, list[float]] = {}
        for _ in range(rounds or ROUNDS):
            for name, epoch in (ways | {"blazarr": by_loader}).items():
                start = time.perf_counter()
                batches = list(epoch(path))
                seconds[name] = min(seconds.get(name, np.inf), time.perf_counter() - start)
                assert np.array_equal(np.sort(np.concatenate(batches)), np.arange(CELLS)), name
                entropies.setdefault(name, []).append(label_entropy(batches))
        return {
            "seconds": seconds,
            "entropy": {name: float(np.mean(own)) for name, own in entropies.items()},
        }

    def rows(self, figures: Figures) -> list[Row]:
        seconds, entropy = figures["seconds"], figures["entropy"]
        on_zarrs, on_ours = PIPELINES
        is_fast = seconds["blazarr"] < seconds[on_ours] <= NOISE * seconds[on_zarrs]
        shown = {name: f"{bits:.2f}" for name, bits in entropy.items()}
        lead = seconds[on_zarrs] / seconds["blazarr"]
        times = {"what": "time", **least_in_bold(seconds, milliseconds), "lead": f"{lead:.2f}"}
        return [
            Row("train", times, is_fast, lead, on_zarrs),
            Row(
                "train", {"what": "label entropy", **shown}, entropy["blazarr"] >= entropy[on_zarrs]
            ),
        ]


def over_slow_link() -> Figures:
    dataset = link.rows(1)
    stored = blazarr.open_array(dataset.stored())

    def epoch() -> None:
        for _ in blazarr.Loader(url, 8, buffer=stored.nbytes // 10):
            pass

    with link.slow_link(dataset) as url:
        times = [(timed(epoch), timed(lambda: blazarr.open_array(url)[...])) for _ in range(ROUNDS)]
        with blazarr.profile() as profile:
            epoch()
    shuffled, whole = map(float, np.min(times, axis=0))
    return {"time": shuffled / whole, "bytes": profile.stats["bytes_read"] / stored.nbytes_stored()}


WORKLOADS = [
    Epoch("train/cells-dense", False),
    Epoch("train/cells-sparse", True),
    Check(
        "train/link",
        over_slow_link,
        {
            "time": Figure("time of an epoch over that of a whole read", "{:.2f}", most=1.5),
            "bytes": Figure("bytes fetched, over those stored", "{:.2f}", most=1.1),
        },
    ),
]
