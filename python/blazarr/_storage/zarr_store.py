"""Wraps zarr-python's stores as ours. zarr-python is imported only if such a store is used."""

import itertools
import sys
import weakref
from typing import Any, Protocol

from blazarr._storage.base import LocalStore, Store, StorePath, absolute
from blazarr._storage.zarr_requests import Requests, layers_of, requests_for

_serial_numbers = itertools.count()
# Each store's `Requests`, by the store's `id`, which stays valid since `Requests` holds the store.
# Caches identify a store by the serial number of its `Requests`.
_known: weakref.WeakValueDictionary[int, Requests] = weakref.WeakValueDictionary()


class ForeignStore(Protocol):
    """A `Store` or `StorePath` of zarr-python."""

    @property
    def read_only(self) -> bool: ...

    async def delete_dir(self, *arguments: Any, **keywords: Any) -> None: ...


class BridgedStore(Store):
    """A store of zarr-python that the engine reads and writes through."""

    def __init__(self, store: Any, *, read_only: bool = False) -> None:
        requests = _known.get(id(store))
        if requests is None:
            requests = _known.setdefault(id(store), requests_for(store, next(_serial_numbers)))
        self._requests = requests
        read_only = read_only or store.read_only
        super().__init__(requests.native(), requests.name, read_only=read_only)

    @property
    def wrapped(self) -> Any:
        """The store of zarr-python."""
        return self._requests.store

    def _is_process_local(self) -> bool:
        import zarr.storage

        store = layers_of(self.wrapped)[-1]
        if isinstance(store, zarr.storage.FsspecStore):
            return "memory" in store.fs.protocol
        # An Icechunk session's copies have to be merged by hand.
        is_icechunk = type(store).__module__.partition(".")[0] == "icechunk"
        return is_icechunk or isinstance(store, zarr.storage.MemoryStore | zarr.storage.ZipStore)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BridgedStore):
            return NotImplemented
        return self._requests is other._requests and self.read_only == other.read_only

    def __hash__(self) -> int:
        return self._requests.serial_number

    def __getstate__(self) -> tuple[Any, bool]:
        return self.wrapped, self.read_only

    def __setstate__(self, state: tuple[Any, bool]) -> None:
        BridgedStore.__init__(self, state[0], read_only=state[1])


def adopt(store: object) -> StorePath | None:
    """The place that a zarr-python `Store` or `StorePath`, or fsspec's mapper, stands for."""
    if type(store).__module__ == "fsspec.mapping":
        from zarr.storage import FsspecStore

        store = FsspecStore.from_mapper(store)
    theirs = sys.modules.get("zarr.storage")
    if theirs is None:
        return None
    path = ""
    if isinstance(store, theirs.StorePath):
        store, path = store.store, store.path
    if not isinstance(store, sys.modules["zarr.abc.store"].Store):
        return None
    found: Any = store
    # A subclass may do anything, so only the class itself is known to be a plain folder.
    if type(found) is theirs.LocalStore:
        return StorePath(LocalStore(absolute(found.root), read_only=found.read_only), path)
    return StorePath(BridgedStore(found), path)
