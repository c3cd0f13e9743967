"""Work over a link like an object store's, and on a file system like a cluster's.

The link adds 30 ms to each request, and carries 25 MB/s on each of any number of connections. All
engines have their default settings, and each trial opens the array anew.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.request import Request, urlopen

import numpy as np
import tensorstore as ts
import zarr
from datasets import SCRATCH, Dataset
from engines import Engines
from processes import in_new_process, watch_memory
from race import Trial, Workload, timed
from remote import DELAY_SECONDS, slow_server, started, take_request_count
from results import ROOT, Check, Figure, Figures, Row

import blazarr

RATE = 25e6
ROW = 1 << 18  # 1 MiB
SMALL_CHUNKS = Dataset("field", (4096, 4096), (64, 64), "zstd")
Trials = Iterator[dict[str, Trial]]


def rows(chunk: int, shard: int | None = None) -> Dataset:
    return Dataset("noise", (256, ROW), (chunk, ROW), "blosc", shard and (shard, ROW))


def slow_link(dataset: Dataset) -> contextlib.AbstractContextManager[str]:
    return started("slow_server.py", dataset.stored(), DELAY_SECONDS, RATE)


@dataclass(frozen=True)
class Served:
    """A workload whose trials need a server."""

    name: str
    trials: Callable[[], contextlib.AbstractContextManager[dict[str, Trial]]]
    lead: float

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        with self.trials() as trials:
            present = {name: trial for name, trial in trials.items() if name in engines}
            return Workload(self.name, lambda _: present).measure(engines, rounds)

    def rows(self, figures: Figures) -> list[Row]:
        (row,) = Workload(self.name, dict, lead=self.lead).rows(figures)
        row.cells["target"] = f"lead {self.lead}"
        return [row]


@contextlib.contextmanager
def read(dataset: Dataset, selection: Any = ...) -> Trials:
    with slow_link(dataset) as url:
        spec = {"driver": "zarr3", "kvstore": f"{url}/"}
        reads = {
            "blazarr": lambda: blazarr.open_array(url)[selection],
            "tensorstore": lambda: ts.open(spec).result()[selection].read().result(),
            "zarr": lambda: zarr.open_array(url, mode="r")[selection],
        }
        expected = dataset.values()[selection]
        yield {name: partial(timed, call, expected) for name, call in reads.items()}


@contextlib.contextmanager
def write_shards() -> Trials:
    sys.path.append(str(ROOT / "tests/support"))
    from servers import Minio

    dataset = rows(1, 64)
    values, document = dataset.values(), blazarr.open_array(dataset.stored()).metadata.to_dict()
    with contextlib.ExitStack() as stack:
        minio = Minio(stack.enter_context(tempfile.TemporaryDirectory(dir=SCRATCH)))
        stack.callback(minio.close)
        port, bucket = minio.url.rpartition(":")[2], minio.new_bucket()
        url = stack.enter_context(started("slow_relay.py", port, DELAY_SECONDS, RATE))
        keys = {"AWS_ACCESS_KEY_ID": minio.key, "AWS_SECRET_ACCESS_KEY": minio.secret}
        stack.enter_context(mock.patch.dict(os.environ, keys))
        kvstore = {"driver": "s3", "bucket": bucket, "path": "a/", "endpoint": url}
        kvstore |= {"aws_region": "us-east-1", "aws_credentials": {"type": "environment"}}
        address, direct = f"s3://{bucket}/a", {"storage_options": minio.options}

        def ours() -> None:
            blazarr.open_array(address, storage_options={"endpoint_url": url})[...] = values

        def theirs() -> None:
            ts.open({"driver": "zarr3", "kvstore": kvstore}).result().write(values).result()

        def trial(write: Callable[[], None]) -> float:
            layout = {"chunks": dataset.chunks, "shards": dataset.shards, "overwrite": True}
            blosc = document["codecs"][0]["configuration"]["codecs"][1]
            array = blazarr.create_array(
                address, shape=values.shape, dtype="u4", compressors=blosc, **layout, **direct
            )
            seconds = timed(write)
            assert np.array_equal(array[...], values), "wrong values"
            return seconds

        yield {"blazarr": partial(trial, ours), "tensorstore": partial(trial, theirs)}


def time_slow_disk(engine: str) -> float:
    path, values = str(SMALL_CHUNKS.stored()), SMALL_CHUNKS.values()
    if engine == "blazarr":
        call = blazarr.open_array(path).read
    else:
        context = ts.Context({"file_io_concurrency": {"limit": 64}})
        array = ts.open({"driver": "zarr3", "kvstore": f"file://{path}/"}, context=context).result()
        call = lambda: array.read().result()  # noqa: E731
    return timed(call, values)


@contextlib.contextmanager
def slow_disk() -> Trials:
    """2 ms for each open and first read. TensorStore may have 64 files at once."""
    folder, library = SMALL_CHUNKS.stored(), SCRATCH / "slow_disk.so"
    source = Path(__file__).with_name("slow_disk.cpp")
    subprocess.run(
        ["g++", "-std=c++20", "-O2", "-shared", "-fPIC", source, "-o", library], check=True
    )
    with contextlib.ExitStack() as stack:
        slowed = {"LD_PRELOAD": str(library), "SLOW_DISK_FOLDER": str(folder)}
        stack.enter_context(mock.patch.dict(os.environ, slowed))
        process = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        yield {
            name: lambda name=name: process.submit(time_slow_disk, name).result()
            for name in ("blazarr", "tensorstore")
        }


def memory_beyond_output(url: str) -> float:
    array = blazarr.open_array(url)
    added = watch_memory()
    output = array[...].nbytes
    return (added() - output) / blazarr._core.settings()["memory"]


def peak_memory() -> Figures:
    figures = {}
    for key, dataset in {"small": rows(1), "large": rows(64), "shards": rows(1, 64)}.items():
        with slow_link(dataset) as url:
            figures[key] = in_new_process(memory_beyond_output, url)
    return figures


def many_shards() -> Figures:
    count, random = 20_000, np.random.default_rng(0)
    dataset = Dataset("ramp", (16 * count, 16), (1, 16), "zstd", (16, 16))
    with slow_server() as server:
        array = blazarr.open_array(f"{server}/{dataset.stored().name}")
        array[::16]
        take_request_count(server)
        picked = 16 * random.permutation(count) + random.integers(16, size=count)
        assert np.array_equal(array[picked], dataset.values()[picked]), "wrong values"
        return {"requests": take_request_count(server) / count}


def read_in_turn(places: list[str], cache_folder: str) -> list[float]:
    """The best time of a whole read from each place, with nothing kept in memory between them."""

    def read(place: str) -> None:
        cache = (
            blazarr.Cache(0, folder=cache_folder, folder_size="1GiB") if "://" in place else None
        )
        blazarr.open_array(place, mode="r", cache=cache)[...]

    return [min(timed(partial(read, place)) for _ in range(3)) for place in places]


def disk_cache() -> Figures:
    """A second process reads what the first has left in the cache's folder."""
    dataset = rows(1)
    with slow_link(dataset) as url, tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        cache = blazarr.Cache(0, folder=folder, folder_size="1GiB")
        first = timed(blazarr.open_array(url, cache=cache).read, dataset.values())
        cached, local = in_new_process(read_in_turn, [url, str(dataset.stored())], folder)
        chunks = [f"{url}/c/{row}/0" for row in range(dataset.shape[0])]
        head = lambda chunk: urlopen(Request(chunk, method="HEAD")).close()  # noqa: E731
        with ThreadPoolExecutor(64) as pool:
            checks = min(timed(lambda: list(pool.map(head, chunks))) for _ in range(3))
        return {"first": first, "cached": cached, "over": cached / (local + checks)}


def share_of_budget(what: str) -> Figure:
    return Figure(f"memory beyond the output, over the budget: {what}", "{:.2f}", most=1)


WORKLOADS = [
    Served("link/chunks-1MiB", partial(read, rows(1)), 1.4),
    Served("link/chunks-16MiB", partial(read, rows(16)), 1.3),
    Served("link/chunks-64MiB", partial(read, rows(64)), 3),
    Served("link/shards-64MiB", partial(read, rows(1, 64)), 3),
    Served("link/part-of-shards", partial(read, rows(1, 64), np.s_[40:150]), 3),
    Served("link/every-fifth-chunk", partial(read, rows(1, 64), np.s_[::5]), 1.2),
    Served("link/write-shards", write_shards, 2),
    Served("link/slow-disk", slow_disk, 1),
    Check(
        "link/memory",
        peak_memory,
        {
            "small": share_of_budget("chunks of 1 MiB"),
            "large": share_of_budget("chunks of 64 MiB"),
            "shards": share_of_budget("shards of 64 MiB"),
        },
    ),
    Check(
        "link/disk-cache",
        disk_cache,
        {
            "first": Figure(
                "seconds to read 256 MiB over the link, into a cache on disk", "{:.2f}"
            ),
            "cached": Figure("... and to read them again in a new process", "{:.2f}"),
            "over": Figure("... over a local read plus a `HEAD` for each chunk", "{:.2f}", most=1),
        },
    ),
    Check(
        "link/many-shards",
        many_shards,
        {"requests": Figure("requests for a row of 20,000 known shards", "{:.2f}", most=1.005)},
    ),
]
