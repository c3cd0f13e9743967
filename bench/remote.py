"""Reads over HTTP from a server on loopback that adds 30 ms to each response.

Each engine may have 32 requests in flight, and each trial has a newly opened array. The target is
to be no slower than any peer, and to make no more requests.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from datasets import SCRATCH, Dataset
from engines import Engines, Unable
from race import SLOW_FACTOR, first_round, peers_of, timed
from results import NOISE, Check, Figure, Figures, Row, least_in_bold
from workloads import OCEAN, SCAN, random_boxes

import blazarr

ROUNDS = 3
CONCURRENCY = 32
DELAY_SECONDS = 0.03
# Reads an array with an engine.
Access = Callable[[Any, Any], Any]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    no_proxy="127.0.0.1",
)


class AsyncZarrista:
    """zarrista reaches a server only through its asynchronous array."""

    def __init__(self, runner: asyncio.Runner) -> None:
        self.runner = runner

    def open(self, store: Any) -> Any:
        import zarrista

        return self._wait(lambda: zarrista.AsyncArray.open(store))

    def read(self, array: Any, selection: Any) -> Any:
        read = partial(array.retrieve_array_subset, selection, concurrent_target=CONCURRENCY)
        return self._wait(read).to_numpy()

    def points(self, array: Any, coords: tuple[np.ndarray, ...]) -> Any:
        raise Unable("it selects no points, and the box around them is the whole array")

    def _wait(self, start: Callable[[], Any]) -> Any:
        async def call() -> Any:
            return [await start()]  # in a list, as asyncio may take the repr of a result

        return self.runner.run(call())[0]


def openers(engines: Engines, url: str, runner: asyncio.Runner) -> dict[str, tuple[Any, Any]]:
    """Each engine, and a function that opens the array anew but keeps the connections."""
    import tensorstore as ts
    from obstore.store import HTTPStore

    pool = ts.Context({"http_request_concurrency": {"limit": CONCURRENCY}})
    store = HTTPStore.from_url(url, client_options={"allow_http": True})
    zarrista = AsyncZarrista(runner)
    opens = {
        "blazarr": lambda: blazarr.open_array(url, storage_options={"concurrency": CONCURRENCY}),
        "tensorstore": lambda: ts.open(
            {"driver": "zarr3", "kvstore": f"{url}/"}, context=pool
        ).result(),
        "zarrista": lambda: zarrista.open(store),
        "zarr": lambda: zarr.open_array(zarr.storage.ObjectStore(store, read_only=True), mode="r"),
    }
    readers = {**engines, "zarrista": zarrista}
    return {name: (readers[name], opens[name]) for name in opens if name in engines}


def whole(dataset: Dataset) -> tuple[Access, Any]:
    return lambda engine, array: engine.read(array, Ellipsis), dataset.values()


def crops(dataset: Dataset, box: tuple[int, ...], count: int = 10) -> tuple[Access, Any]:
    """One after the other."""
    boxes, values = random_boxes(dataset, box, count, seed=3), dataset.values()
    return lambda engine, array: [engine.read(array, b) for b in boxes], [values[b] for b in boxes]


def gather(dataset: Dataset, count: int) -> tuple[Access, Any]:
    random = np.random.default_rng(4)
    points = tuple(random.integers(n, size=count) for n in dataset.shape)
    return lambda engine, array: engine.points(array, points), dataset.values()[points]


@contextlib.contextmanager
def started(script: str, *arguments: object) -> Iterator[str]:
    """The URL of a server in this folder."""
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    # A session of its own gets a share of the processors that the clients do not dilute.
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def slow_server() -> contextlib.AbstractContextManager[str]:
    return started("slow_server.py", SCRATCH, DELAY_SECONDS)


def take_request_count(server: str) -> int:
    with urllib.request.urlopen(f"{server}/requests") as response:
        return int(response.read())


@dataclass(frozen=True)
class Remote:
    name: str
    dataset: Dataset
    build: Callable[[Dataset], tuple[Access, Any]]

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        access, expected = self.build(self.dataset)
        with (
            slow_server() as server,
            asyncio.Runner() as runner,
            zarr.config.set({"async.concurrency": CONCURRENCY}),
        ):

            def run(engine: Any, open_array: Callable[[], Any]) -> tuple[float, int]:
                array = open_array()
                take_request_count(server)
                return timed(lambda: access(engine, array), expected), take_request_count(server)

            entrants = openers(engines, f"{server}/{self.dataset.stored().name}", runner)
            trials = {name: partial(run, *entrant) for name, entrant in entrants.items()}
            best, absent = first_round(trials)
            for done in range(1, rounds or ROUNDS):
                fastest = min(peers_of(best).values(), default=best["blazarr"])[0]
                for name, result in best.items():
                    if done == 1 or name == "blazarr" or result[0] < SLOW_FACTOR * fastest:
                        best[name] = min(result, trials[name]())
        return {
            "seconds": {name: seconds for name, (seconds, _) in best.items()},
            "requests": {name: requests for name, (_, requests) in best.items()},
            "absent": absent,
        }

    def rows(self, figures: Figures) -> list[Row]:
        times, requests = figures["seconds"], figures["requests"]
        shown = least_in_bold(times, lambda seconds: f"{seconds * 1e3:.0f}")
        cells = {name: f"{shown[name]} ({requests[name]})" for name in times}
        peer = min(peers_of(times), key=times.get, default=None)
        if not peer:
            return [Row("remote", cells)]
        lead = times[peer] / times["blazarr"]
        met = lead * NOISE >= 1 and requests["blazarr"] == min(requests.values())
        return [Row("remote", {**cells, "lead": f"{lead:.2f}"}, met, lead, peer)]


def inner_chunks() -> Figures:
    with slow_server() as server:
        array = blazarr.open_array(f"{server}/{SCAN.stored().name}")
        take_request_count(server)
        counts = {}
        for key, start in ("first", 0), ("next", 64):
            array[:32, :32, start : start + 32]
            counts[key] = take_request_count(server)
    return counts


WORKLOADS = [
    Remote("remote/whole-chunks", OCEAN, whole),
    Remote("remote/whole-shards", SCAN, whole),
    Remote("remote/crops-chunks", OCEAN, lambda dataset: crops(dataset, (2, 4, 150, 150))),
    Remote("remote/crops-shards", SCAN, lambda dataset: crops(dataset, (96, 96, 96))),
    Remote("remote/gather-chunks", OCEAN, lambda dataset: gather(dataset, 300)),
    Remote("remote/gather-shards", SCAN, lambda dataset: gather(dataset, 300)),
    Check(
        "remote/inner-chunk",
        inner_chunks,
        {
            "first": Figure("requests for one inner chunk", "{}", most=2),
            "next": Figure("requests for the next from its shard", "{}", most=1),
        },
    ),
]
