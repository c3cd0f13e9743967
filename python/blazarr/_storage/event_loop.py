"""Runs coroutines for the engine's threads, on zarr-python's event loop or on the caller's.

It cannot be a loop of our own: a store's sessions belong to the loop that first used them.
"""

import asyncio
import contextlib
import errno
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from types import FrameType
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
    """Work that has been started. The engine polls it, so that it can be cancelled in between."""

    def __init__(self, future: Future[Outcome], loop: Any, cancellable: bool) -> None:
        self._future = future
        self._loop = loop
        self._cancellable = cancellable  # a write runs to its end even if it is abandoned

    def poll(self) -> Outcome | None:
        """Waits a moment. None if the work is still going on."""
        try:
            return self._future.result(_POLL_SECONDS)
        except TimeoutError:
            if not self._loop.is_closed():
                return None
        except CancelledError:
            pass
        return None, OSError(errno.ECANCELED, "zarr-python's event loop has been stopped")

    def abandon(self) -> None:
        if self._cancellable:
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._future.cancel()


def ended(outcome: Outcome) -> Request:
    future: Future[Outcome] = Future()
    future.set_result(outcome)
    return Request(future, None, cancellable=False)


def run_here(work: Work) -> Request:
    """Runs work that never waits, on this thread and with no event loop."""
    try:
        _outcome_of(work).send(None)
    except StopIteration as stop:
        return ended(stop.value)
    return ended((None, RuntimeError("a store in memory has waited for something")))


def let_cancelled_requests_end() -> None:
    """Waits briefly, so that zarr-python does not close its loop on them when Python exits."""
    sync = sys.modules.get("zarr.core.sync")
    if sync and sync.loop[0] is not None:
        pause = asyncio.run_coroutine_threadsafe(asyncio.sleep(_POLL_SECONDS), sync.loop[0])
        with contextlib.suppress(TimeoutError):
            pause.result(1)


def _is_answering_from_native_thread(frame: FrameType) -> bool:
    *_, (outermost, _) = traceback.walk_stack(frame)
    return outermost.f_code.co_name == "call_soon_threadsafe"


def let_native_threads_leave() -> None:
    """obstore and Icechunk wake the loop from threads of their own, which may still be in that call
    when its answer has been used. An exiting Python would unwind them, and that aborts."""
    for _ in range(1000):
        if not any(map(_is_answering_from_native_thread, sys._current_frames().values())):
            return
        time.sleep(0.002)


class Runner:
    """Keeps one store's requests within a limit, and its writes to a key in order."""

    def __init__(self, concurrency: int, callers_loop: Any = None) -> None:
        self._concurrency = concurrency
        self._callers_loop = callers_loop
        self._loop: asyncio.AbstractEventLoop | None = None

    def on_loop(self, loop: asyncio.AbstractEventLoop) -> "Runner":
        """This runner if `loop` is zarr-python's, and else one that uses `loop`."""
        from zarr.core import sync

        return self if loop is sync.loop[0] else Runner(self._concurrency, loop)

    def start(self, work: Work, changed_key: str | None = None) -> Request:
        from zarr.core import sync

        try:
            loop = self._callers_loop or sync._get_loop()
            if threading.current_thread() is sync.iothread[0]:
                message = "zarr-python's event loop cannot wait for itself; call from a thread"
                return ended((None, OSError(errno.EDEADLK, message)))
            future = asyncio.run_coroutine_threadsafe(self._run(work, changed_key), loop)
        except RuntimeError as error:  # the loop is closed, or Python is shutting down
            return ended((None, error))
        return Request(future, loop, cancellable=changed_key is None)

    async def _run(self, work: Work, changed_key: str | None) -> Outcome:
        loop = asyncio.get_running_loop()
        if loop is not self._loop:  # the first use, or the first since a fork
            self._loop = loop
            self._slots = asyncio.Semaphore(self._concurrency)
            self._last_change: dict[str, asyncio.Future[None]] = {}
        if changed_key is None:
            async with self._slots:
                return await _outcome_of(work)
        # A write that its caller gave up on must not land on top of a later one.
        before, own = self._last_change.get(changed_key), loop.create_future()
        self._last_change[changed_key] = own
        try:
            if before is not None:
                await before
            async with self._slots:
                return await _outcome_of(work)
        finally:
            own.set_result(None)
            if self._last_change[changed_key] is own:
                del self._last_change[changed_key]
