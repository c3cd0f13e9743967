"""Zip files, whose writes count only once the file is closed."""

import contextlib
import os
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _core
from ._stores import Store, absolute

if TYPE_CHECKING:
    from ._future import Future

ZipMode = Literal["r", "w", "a", "x"]

_MODES = {
    "r": _core.ZipMode.READ,
    "a": _core.ZipMode.APPEND,
    "w": _core.ZipMode.OVERWRITE,
    "x": _core.ZipMode.CREATE,
}


def _publish(native: _core.Store, writes: list["Future[Any]"], owner: int) -> None:
    if os.getpid() != owner:  # a forked child has only a copy of the parent's writer
        return
    while writes:
        with contextlib.suppress(Exception):  # whoever holds the future is told
            writes.pop().result()
    native.close()


class _Writer:
    """Publishes a zip file when told to, or else once it is dropped or the interpreter exits."""

    def __init__(self, native: _core.Store) -> None:
        self.native = native
        self.owner = os.getpid()
        self.writes: list[Future[Any]] = []
        self._finalizer = weakref.finalize(self, _publish, native, self.writes, self.owner)

    @property
    def is_open(self) -> bool:
        return self._finalizer.alive

    def close(self) -> None:
        _publish(self.native, self.writes, self.owner)
        self._finalizer.detach()


# By real path, so that opening a path again shows what has been written to it so far.
_writers: weakref.WeakValueDictionary[str, _Writer] = weakref.WeakValueDictionary()


def _open_writer(file: str) -> _Writer | None:
    writer = _writers.get(os.path.realpath(file))
    return writer if writer and writer.is_open and writer.owner == os.getpid() else None


class ZipStore(Store):
    """A zip file: "r" reads it, "a" adds to it, "w" replaces it, and "x" refuses one that exists.

    Writes are acknowledged by `close()` or the end of a `with` block, and until then the old file
    stays whole. A store that is dropped or still open at exit is closed then, when a failure can
    only be printed. Members are stored as they are: `compression` and `allowZip64` have no effect.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        mode: ZipMode = "r",
        read_only: bool | None = None,
        compression: int = 0,
        allowZip64: bool = True,
    ) -> None:
        if mode not in _MODES:
            raise ValueError(f"mode must be 'r', 'w', 'a' or 'x', not {mode!r}")
        self._file = absolute(path)
        self._writer = _open_writer(self._file)
        if self._writer and mode in ("w", "x"):
            # Left open, the older writer would put its file over this one when it is dropped.
            self._writer.close()
            self._writer = None
        self._is_borrowed = self._writer is not None
        native = self._writer.native if self._writer else _core.zip_store(self._file, _MODES[mode])
        if mode != "r" and not self._writer:
            self._writer = _writers[os.path.realpath(self._file)] = _Writer(native)
        super().__init__(native, "zip://" + self._file, read_only=bool(read_only) or mode == "r")

    @property
    def path(self) -> Path:
        return Path(self._file)

    def close(self) -> None:
        """Publishes what was written. Of stores that share an open file, any that writes does."""
        if self._writer and not (self._is_borrowed and self.read_only):
            self._writer.close()

    def _await_before_closing(self, write: "Future[Any]") -> None:
        if self._writer:
            self._writer.writes.append(write)

    def _address(self, path: str) -> str:
        return os.path.join(os.path.realpath(self._file), path)

    def __getstate__(self) -> str:
        if self._writer and self._writer.is_open:
            raise TypeError(
                f"cannot pickle {self} while it is open for writing, since another process could "
                "not see or add to it: close it first, or open it with mode='r'"
            )
        return self._file

    def __setstate__(self, file: str) -> None:
        ZipStore.__init__(self, file)
