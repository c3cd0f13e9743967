"""Zip files, whose writes count only once the file is closed."""

import functools
import os
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from blazarr import _core
from blazarr._storage.base import Store

if TYPE_CHECKING:
    from blazarr._io.future import Future

ZipMode = Literal["r", "w", "a", "x"]


def _publish(
    native: _core.Store,
    writes: set["Future[Any]"],
    owner: int,
    mode: ZipMode,
    explicit: bool = False,
) -> None:
    if os.getpid() != owner:  # a forked child has only a copy of the parent's writer
        return
    for write in writes.copy():
        write._wait()
    # Unless the user closed it, an archive that a failed creation left empty replaces no file.
    if explicit or (native.was_written() and (mode == "a" or any(native.list_folder("")))):
        native.close()


def _has_chunks(native: _core.Store, folder: str) -> bool:
    keys, folders = native.list_folder(folder)
    return any(key[-1].isdigit() or key == "c" for key in keys) or any(
        _has_chunks(native, f"{folder}/{name}".lstrip("/")) for name in folders
    )


def _version(file: str) -> tuple[int, ...]:
    try:
        status = os.stat(file)
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


class _Writer:
    """Publishes a zip file when told to, or else once it is dropped or the interpreter exits."""

    def __init__(self, file: str, mode: ZipMode) -> None:
        self.version = _version(file)
        self.native = _core.zip_store(file, _core.ZipMode[mode])
        self.owner = os.getpid()
        self.writes: set[Future[Any]] = set()
        self._publish = functools.partial(_publish, self.native, self.writes, self.owner, mode)
        self._finalizer = weakref.finalize(self, self._publish)

    @property
    def is_open(self) -> bool:
        return self._finalizer.alive

    @property
    def has_changes(self) -> bool:
        """Whether there is something that the file does not show yet."""
        return self.is_open and (self.native.was_written() or bool(self.writes))

    @property
    def has_only_metadata(self) -> bool:
        return self.is_open and not self.writes and not _has_chunks(self.native, "")

    def close(self, explicit: bool = True) -> None:
        self._publish(explicit)
        self.abandon()

    def abandon(self) -> None:
        self._finalizer.detach()


# The writers by real path, so that opening a path again shows what has been written so far.
_writers: weakref.WeakValueDictionary[str, _Writer] = weakref.WeakValueDictionary()


def _shared_writer(file: str, mode: ZipMode) -> _Writer | None:
    """The writer that this process has open on the file, if a new store is to use that."""
    writer = _writers.get(os.path.realpath(file))
    if not (writer and writer.is_open and writer.owner == os.getpid()):
        return None
    if not writer.has_changes:
        return writer if mode == "a" and writer.version == _version(file) else None
    if mode in ("r", "a"):
        return writer
    writer.close()  # left open, it would overwrite the new file when it is dropped
    return None


class ZipStore(Store):
    """A zip file: "r" reads it, "a" adds to it, "w" replaces it, and "x" refuses one that exists.

    Writes are acknowledged by `close()` or the end of a `with` block, and until then the old file
    stays whole. A store that is dropped or still open at exit is closed then, when a failure can
    only be printed. Members are stored as they are: `compression` and `allowZip64` have no effect.
    A pickled store is read-only.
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
        if mode not in _core.ZipMode.__members__:
            raise ValueError(f"mode must be 'r', 'w', 'a' or 'x', not {mode!r}")
        self._file = _core.local_path(os.fsdecode(path))
        self._writer = _shared_writer(self._file, mode)
        self._shares_writer = self._writer is not None
        self._replaces = mode == "w" and os.path.exists(self._file)
        if mode != "r" and not self._writer:
            self._writer = _writers[os.path.realpath(self._file)] = _Writer(self._file, mode)
        native = (
            self._writer.native
            if self._writer
            else _core.zip_store(self._file, _core.ZipMode[mode])
        )
        super().__init__(native, "zip://" + self._file, read_only=bool(read_only) or mode == "r")

    @property
    def path(self) -> Path:
        return Path(self._file)

    def close(self) -> None:
        """Publishes what was written. If stores share an open file, any writable one does this."""
        self._close(explicit=True)

    def __exit__(self, *exception: object) -> None:
        if exception[0] and self._replaces and self._writer and self._writer.has_only_metadata:
            self._abandon()  # keep the old file: only the parents of a failed array were written
        else:
            self._close(explicit=exception[0] is None)

    def _close(self, explicit: bool) -> None:
        if self._writer and not (self._shares_writer and self.read_only):
            self._writer.close(explicit)

    def _abandon(self) -> None:
        """Leaves the file as it is, whatever was written."""
        if self._writer:
            self._writer.abandon()

    def _await_before_closing(self, write: "Future[Any]") -> None:
        if self._writer:
            self._writer.writes.add(write)
            write.add_done_callback(self._writer.writes.discard)

    def __getstate__(self) -> str:
        if self._writer and self._writer.has_changes:
            raise TypeError(f"cannot pickle {self} until it is closed: the file lacks its writes")
        return self._file

    def __setstate__(self, file: str) -> None:
        ZipStore.__init__(self, file)
