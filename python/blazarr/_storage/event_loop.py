"""Runs coroutines for the engine's threads, on zarr-python's event loop or on the caller's.

It cannot be a loop of our own: a store's sessions belong to the loop that first used them.
"""

import asyncio
import concurrent.futures
import contextlib
import errno
import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

Work: TypeAlias = Callable[[], Awaitable[Any]]
# A result, or else what the store raised.
Outcome: TypeAlias = tuple[Any, Exception | None]

_POLL_SECONDS = 0.05


async def _outcome_of(work: Work) -> Outcome:
    try:
        return await work(), None
    except Exception as error:
        return None, error


class Request:
    """Work that has been started. The engine polls it, so that it can give up in between."""

    def __init__(self, future: concurrent.futures.Future[Outcome], loop: Any, sticks: bool) -> None:
        self._future = future
        self._loop = loop
        self._sticks = sticks

    def poll(self) -> Outcome | None:
        """Waits a moment. None if the work is still going on."""
        try:
            return self._future.result(_POLL_SECONDS)
        except TimeoutError:
            if not self._loop.is_closed():
                return None
        except concurrent.futures.CancelledError:
            pass
        return None, OSError(errno.ECANCELED, "zarr-python's event loop has been stopped")

    def abandon(self) -> None:
        if not self._sticks:
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._future.cancel()


def ended(outcome: Outcome) -> Request:
    future: concurrent.futures.Future[Outcome] = concurrent.futures.Future()
    future.set_result(outcome)
    return Request(future, None, sticks=True)


def run_here(work: Work) -> Request:
    """For work that never waits."""
    try:
        _outcome_of(work).send(None)
    except StopIteration as stop:
        return ended(stop.value)
    return ended((None, RuntimeError("a store in memory has waited for something")))


class Runner:
    """Keeps one store's requests within a limit, and its changes to a key in order."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._loop: asyncio.AbstractEventLoop | None = None

    def on_loop(self, loop: asyncio.AbstractEventLoop) -> "Runner":
        """This runner if `loop` is zarr-python's, and else one that uses `loop`."""
        from zarr.core import sync

        return self if loop is sync.loop[0] else _CallersRunner(self._concurrency, loop)

    def start(self, work: Work, changes: str | None = None) -> Request:
        from zarr.core import sync

        try:
            loop = sync._get_loop()
            if threading.current_thread() is sync.iothread[0]:
                message = "zarr-python's event loop cannot wait for itself; call from a thread"
                return ended((None, OSError(errno.EDEADLK, message)))
            future = asyncio.run_coroutine_threadsafe(self._run(work, changes), loop)
        except RuntimeError as error:  # Python is shutting down
            return ended((None, error))
        return Request(future, loop, sticks=changes is not None)

    async def _run(self, work: Work, changes: str | None) -> Outcome:
        loop = asyncio.get_running_loop()
        if loop is not self._loop:  # the first use, or the first since a fork
            self._loop = loop
            self._places = asyncio.Semaphore(self._concurrency)
            self._last_change: dict[str, asyncio.Future[None]] = {}
        if changes is None:
            async with self._places:
                return await _outcome_of(work)
        # A change that its caller gave up on must not land on top of a later one.
        before, own = self._last_change.get(changes), loop.create_future()
        self._last_change[changes] = own
        try:
            if before is not None:
                await before
            async with self._places:
                return await _outcome_of(work)
        finally:
            own.set_result(None)
            if self._last_change[changes] is own:
                del self._last_change[changes]


class _CallersRunner(Runner):
    def __init__(self, concurrency: int, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(concurrency)
        self._callers_loop = loop

    def start(self, work: Work, changes: str | None = None) -> Request:
        future = asyncio.run_coroutine_threadsafe(self._run(work, changes), self._callers_loop)
        return Request(future, self._callers_loop, sticks=changes is not None)
