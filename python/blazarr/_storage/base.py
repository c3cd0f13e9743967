"""The base of all stores, folders, memory, and paths inside a store."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from blazarr import _core
from blazarr._display import printable
from blazarr.errors import UnsupportedError

if TYPE_CHECKING:
    from blazarr._io.future import Future

# The one entry that a dict gets when it is used as a store.
_DICT_ENTRY = "__blazarr__"


class Store:
    """The base of all stores. Two are equal if they are the same place, with equal `read_only`."""

    def __init__(self, native: _core.Store, url: str, *, read_only: bool) -> None:
        self._native = native
        self._url = url
        self._read_only = read_only

    @property
    def read_only(self) -> bool:
        return self._read_only

    def with_read_only(self, read_only: bool = False) -> Self:
        """The same data, with writing refused or allowed."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _read_only=read_only)
        return other

    def close(self) -> None:
        """Finishes a zip file. Other stores have nothing to finish."""

    def _await_before_closing(self, write: "Future[Any]") -> None:
        """Registers a background write, which a zip store must wait for before it closes."""

    def _is_process_local(self) -> bool:
        """Whether what is written through a pickled copy of this store would not show in it."""
        return self._url.startswith(("memory://", "zip://"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Store):
            return NotImplemented
        return (self._url, self.read_only) == (other._url, other.read_only)

    def __hash__(self) -> int:
        return hash(self._url)

    def __str__(self) -> str:
        return printable(self._url)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._url!r})"


def absolute(path: str | os.PathLike[str]) -> str:
    """Makes a path from another library absolute, taking it literally as that library does."""
    name = os.fsdecode(path)
    return name if os.path.isabs(name) else str(Path(name).absolute())


class LocalStore(Store):
    """A folder of files, which need not exist until something is written."""

    def __init__(self, root: str | os.PathLike[str], *, read_only: bool = False) -> None:
        self._root = _core.local_path(os.fsdecode(root))
        super().__init__(_core.local_store(self._root), "file://" + self._root, read_only=read_only)

    @property
    def root(self) -> Path:
        return Path(self._root)

    def __getstate__(self) -> tuple[str, bool]:
        return self._root, self.read_only

    def __setstate__(self, state: tuple[str, bool]) -> None:
        LocalStore.__init__(self, state[0], read_only=state[1])


class MemoryStore(Store):
    """Values in this process's memory. A pickle holds a copy of them.

    Stores made from the same `store_dict` share their values. The engine keeps the values, and the
    dict only gets one entry that refers to them.
    """

    def __init__(
        self, store_dict: dict[str, Any] | None = None, *, read_only: bool = False
    ) -> None:
        if store_dict and _DICT_ENTRY not in store_dict:
            raise UnsupportedError("a dict that another library has filled cannot be a store")
        if store_dict is None:
            native = _core.memory_store()
        else:
            native = store_dict.setdefault(_DICT_ENTRY, MemoryStore())._native
        super().__init__(native, f"memory://{id(native)}", read_only=read_only)

    def _named(self, name: str) -> Self:
        self._url = f"memory://{name}"
        return self

    def __copy__(self) -> Self:
        return self.with_read_only(self.read_only)

    def __getstate__(self) -> tuple[dict[str, bytes], bool]:
        return self._native.contents(), self.read_only

    def __setstate__(self, state: tuple[dict[str, bytes], bool]) -> None:
        MemoryStore.__init__(self, read_only=state[1])
        for key, value in state[0].items():
            self._native.put(key, value)


@dataclass(frozen=True, init=False)
class StorePath:
    """A path inside a store. The engine refuses one with `.` or `..` in it."""

    store: Store
    path: str
    # What a URL pipeline's `zarr2:` or `zarr3:` asks for.
    _zarr_format: int | None = field(default=None, compare=False, repr=False)

    def __init__(self, store: Store, path: str = "") -> None:
        object.__setattr__(self, "store", store)
        object.__setattr__(self, "path", "/".join(filter(None, path.split("/"))))

    def _in_format(self, zarr_format: int | None) -> Self:
        object.__setattr__(self, "_zarr_format", zarr_format)
        return self

    @property
    def read_only(self) -> bool:
        return self.store.read_only

    @property
    def _native(self) -> _core.Location:
        return self.store._native.at(self.path)

    def __truediv__(self, other: str) -> "StorePath":
        return StorePath(self.store, f"{self.path}/{other}")

    def __str__(self) -> str:
        return f"{self.store}/{printable(self.path)}" if self.path else str(self.store)
