"""Writing rows while they are produced."""

import atexit
import os
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self, TypeAlias

from blazarr import _core
from blazarr._arguments import optional_flag, optional_integer, optional_size, optional_text, text
from blazarr._create.data_type import NDArray
from blazarr._gpu.arrays import device_number
from blazarr._node.array import Array, require_array
from blazarr._node.group import Group
from blazarr.errors import ReadOnlyError


class StreamWriter(_core.StreamWriter):
    """Gathers rows, and writes them in the background. It is thread-safe.

    Args:
        arrays: Arrays by name, or a group for all the arrays below it.
        along: The name of the row axis. By default it is the second if the first is named "chain",
            else the first. The axes before it pick a lane, and each lane takes its rows in order.
        buffer_rows: The most rows that a lane gathers. A buffer also ends with its chunk, and is
            smaller if `memory` requires it.
        threads: Background threads. With 0, the calls do the work.
        memory: The budget for rows that are not yet written. When it is used up, `push` waits.
        buffer_device: Where rows are gathered: "cpu", "cuda" or "cuda:N". By default, where they
            come from. Rows on a GPU are downloaded a buffer at a time, in the background.
        grow: Whether the row axis grows to hold the longest lane.
        resume: Whether each lane goes on after its committed rows, and not from 0.
        durable: Whether rows reach the disk before they count as committed. By default, as
            `configure` says.
    """

    # The id of the process that must close this writer, or None if it is not open.
    _owner: int | None = None

    def __init__(
        self,
        arrays: Mapping[str, Array] | Group,
        *,
        along: str | None = None,
        buffer_rows: int | None = None,
        threads: int | None = None,
        memory: int | str | None = None,
        buffer_device: str | None = None,
        grow: bool = False,
        resume: bool = False,
        durable: bool | None = None,
    ) -> None:
        device = None if buffer_device is None else device_number(buffer_device)
        self._arrays = _named_arrays(arrays)  # the handles keep a zip file open
        members = [
            (name, array._native, array._config.write_empty_chunks)
            for name, array in self._arrays.items()
        ]
        super().__init__(
            members,
            optional_text("along", along),
            optional_integer("buffer_rows", buffer_rows, 64),
            optional_integer("threads", threads),
            optional_size(memory),
            bool(grow),
            bool(resume),
            optional_flag(durable),
            device,
        )
        self._owner = os.getpid()
        # Handlers run in reverse, so this runs before zip files close and while codecs still work.
        self._at_exit = partial(_close_if_alive, weakref.ref(self))
        atexit.register(self._at_exit)

    def write(self, name: str, values: Any, /, **index: Any) -> None:
        """Writes at once, selecting by dimension name. The values do not count as pushed rows."""
        self._write(text("name", name), values, index)

    def flush(self, *, full_only: bool = False) -> None:
        """Starts to commit all rows that were pushed, or only those of buffers that are full."""
        self._flush(bool(full_only))

    def wait(self) -> None:
        """Returns once all full and flushed buffers are committed."""
        self._wait()

    def committed(self, name: str, /, **index: Any) -> int:
        """How many rows of a lane are safely stored. For several lanes, the smallest count."""
        return self._committed(text("name", name), index)

    def close(self) -> None:
        """Flushes, waits and ends the threads. Closing again does nothing."""
        self._close()
        self._owner = None
        atexit.unregister(self._at_exit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except Exception as error:
            if raised is None:
                raise
            for failure in error.exceptions if isinstance(error, ExceptionGroup) else [error]:
                raised.add_note(f"While the stream writer was closed: {failure}")

    def __del__(self) -> None:
        if self._owner == os.getpid():
            self.close()

    def __repr__(self) -> str:
        return f"<StreamWriter of {list(self._arrays)}>"


def committed_rows(array: Array) -> NDArray:
    """The rows that stream writers, in any process, have committed: an entry for each lane.

    It refreshes `array`, so that those rows can be read even if it has grown.
    """
    rows = _core.committed_rows(require_array(array, "array")._native)
    array.attrs._invalidate()
    return rows


def _named_arrays(arrays: Mapping[str, Array] | Group) -> dict[str, Array]:
    if isinstance(arrays, Group):
        arrays = {name: node for name, node in arrays.members(None) if isinstance(node, Array)}
    if not isinstance(arrays, Mapping):
        raise TypeError(f"arrays must be a dict or a group, not {type(arrays).__name__}")
    for name, array in arrays.items():
        if not (isinstance(name, str) and isinstance(array, Array)):
            raise TypeError(f"arrays must map names to blazarr arrays, and {name!r} does not")
        if array.read_only:
            raise ReadOnlyError(f"the array {name!r} is open for reading only")
    return dict(arrays)


def _close_if_alive(reference: Callable[[], StreamWriter | None]) -> None:
    if (writer := reference()) is not None:
        writer.__del__()


def _from_torch(tensor: Any) -> Any:
    """Called by the engine to turn a pushed tensor into something that it can read."""
    if tensor.is_cuda and _core.cuda_available():
        return tensor
    plain = tensor.detach().cpu().resolve_conj().resolve_neg()
    try:
        return plain.numpy()
    except TypeError:  # bfloat16 and the like, all of whose values the wider type has
        return (plain.cfloat() if plain.is_complex() else plain.float()).numpy()


# The cause, a message, the array's name, the lane, and the range of rows.
_Failure: TypeAlias = tuple[BaseException, str, str, list[int] | None, int, int]


def _from_failures(failures: list[_Failure]) -> BaseException:
    """Called by the engine to make one exception of the causes, which also say what was lost."""
    for error, message, array, lane, first, end in failures:
        if isinstance(error, OSError) and error.errno:
            error.strerror = message
            error.args = (error.errno, message)
        else:
            error.args = (message,)
        position = None if lane is None else tuple(lane)
        vars(error).update(array=array, lane=position, rows=range(first, end))
    errors = [failure[0].with_traceback(None) for failure in failures]
    if len(errors) == 1:
        return errors[0]
    return BaseExceptionGroup("pushed rows could not be committed", errors)
