"""Reads and writes that go on in the background."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

if TYPE_CHECKING:
    from blazarr import _core

T = TypeVar("T")

_LONGEST_WAIT = 1e9  # seconds; more would overflow a count of nanoseconds


class Future(Generic[T]):
    """Work in the background. It runs to its end even if the future is dropped."""

    def __init__(self, task: _core.Task, finish: Callable[[Any], T] | None = None) -> None:
        self._task = task
        self._finish = finish

    def done(self) -> bool:
        """Whether the work has ended, in any way."""
        return self._task.done()

    def _wait(self) -> None:
        """Waits without taking the outcome, so that a failure is still reported."""
        self._task.wait(_LONGEST_WAIT)

    def result(self, timeout: float | None = None) -> T:
        """Waits, then returns the result or raises the failure; `TimeoutError` after `timeout`."""
        if timeout is not None and not self._task.wait(float(min(timeout, _LONGEST_WAIT))):
            raise TimeoutError(f"the work did not end within {timeout} seconds")
        result = self._task.result()
        return self._finish(result) if self._finish else cast(T, result)

    def exception(self, timeout: float | None = None) -> Exception | None:
        """Waits, then returns the failure, if there was one."""
        try:
            self.result(timeout)
        except Exception as error:
            if not self.done():
                raise
            return error
        return None

    def cancel(self) -> bool:
        """Stops the work at its next chunk and waits for that. False if it had ended by itself.

        After a cancelled write, each chunk is whole: either old or new.
        """
        self._task.cancel()
        return self.cancelled()

    def cancelled(self) -> bool:
        """Whether the work has ended by being cancelled."""
        from concurrent.futures import CancelledError

        return self.done() and isinstance(self.exception(), CancelledError)

    def add_done_callback(self, callback: Callable[[Future[T]], object]) -> None:
        """Calls `callback(future)` from the work's thread when it ends, or now if it has ended.

        The callback must not wait for another future.
        """
        self._task.on_done(lambda: callback(self))

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        loop, ended = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(ended.set)

        self._task.on_done(wake)
        try:
            yield from ended.wait().__await__()
        except asyncio.CancelledError:
            self.cancel()
            raise
        return self.result()

    def __repr__(self) -> str:
        return f"<blazarr.Future {'done' if self.done() else 'running'}>"
