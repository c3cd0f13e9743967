"""Keeps the workers of PyTorch's `DataLoader` in one epoch."""

import os
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from blazarr._loader import Batch, Loader

_MOST_WORKERS = 1024

# Loops with workers are numbered from 1. These words say where the loop after `_MOVED_AT` starts,
# and which epoch follows the last one that was finished.
_EPOCH, _BATCH, _MOVED_AT, _DONE = range(4)
# The latest team of workers and the number of its first loop, in one word so that no lock is
# needed. The number of each worker's latest loop follows it.
_TEAM, _JOINED = 4, 5
_LOOPS = 1 << 32


class SharedPosition:
    """A worker's copy of the loader is lost after each epoch, so its position is in shared memory.

    Each process that starts workers has its own, since ranks must not move each other.
    """

    def __init__(self) -> None:
        self._words = torch.zeros(_JOINED + _MOST_WORKERS, dtype=torch.int64).share_memory_()
        self._owner = os.getpid()
        self._own_loops = 0  # of a persistent worker
        _LIVE.add(self)

    def own(self) -> None:
        """Parts from the process that this was copied from, unless this one is its worker."""
        is_own = self._owner == os.getpid() and self._words.is_shared()
        if not is_own and not torch.utils.data.get_worker_info():
            self._words, self._owner = self._words.clone().share_memory_(), os.getpid()

    def __getstate__(self) -> dict[str, Any]:
        self.own()
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _LIVE.add(self)

    def move_to(self, epoch: int, batch: int) -> None:
        self.own()
        self._words[:_TEAM] = torch.tensor([epoch, batch, self._latest_loop(), 0])

    def epochs_done(self) -> int:
        return int(self._words[_DONE])

    def next_epoch(self) -> int | None:
        begun = self._latest_loop() - int(self._words[_MOVED_AT])
        return int(self._words[_EPOCH]) + begun if begun else None

    def _latest_loop(self) -> int:
        return int(self._words[_JOINED:].max())

    def start(self, loader: Loader, worker: Any) -> Iterator[Batch]:
        """Runs in a worker, and gives its part of the epoch."""
        loop = self._join(worker)
        epoch, batch, moved_at = self._words[:_DONE].tolist()
        if loop > moved_at + 1:
            epoch, batch = epoch + loop - moved_at - 1, 0
        loader.load_state_dict(loader.state_dict() | {"epoch": epoch, "batch": batch})
        part = loader._native.next_epoch(worker.id, worker.num_workers)
        return self._until_done(loader._batches(part), loop, epoch)

    def _join(self, worker: Any) -> int:
        """The number of the worker's loop. Workers that begin a loop together write the same."""
        team = hash((worker.seed - worker.id, worker.num_workers)) % (_LOOPS // 2)
        following = self._latest_loop() + 1  # read before the team, which is written first
        latest_team, first = divmod(int(self._words[_TEAM]), _LOOPS)
        loop = first + self._own_loops
        # A program that reseeds PyTorch makes new teams that look like the last.
        if team != latest_team or loop <= int(self._words[_JOINED + worker.id]):
            loop = following
            self._words[_TEAM] = team * _LOOPS + loop - self._own_loops
        self._words[_JOINED + worker.id] = loop
        self._own_loops += 1
        return loop

    def _until_done(self, batches: Iterator[Batch], loop: int, epoch: int) -> Iterator[Batch]:
        yield from batches
        if loop > int(self._words[_MOVED_AT]):
            self._words[_DONE] = epoch + 1


_LIVE: weakref.WeakSet[SharedPosition] = weakref.WeakSet()


def _own_all() -> None:
    for position in list(_LIVE):
        position.own()


os.register_at_fork(before=_own_all)
