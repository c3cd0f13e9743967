"""Wraps zarr-python's stores as ours. zarr-python is imported only if such a store is used."""

import asyncio
import itertools
import sys
import weakref
from typing import Any, Protocol

from blazarr import _core
from blazarr._storage.base import LocalStore, Store, StorePath, absolute
from blazarr._storage.zarr_requests import Requests, requests_for

_serial_numbers = itertools.count()
# Each store's `Requests`, by the store's `id`, which stays valid since `Requests` holds the store.
# Caches identify a store by the serial number of its `Requests`.
_known: weakref.WeakValueDictionary[int, Requests] = weakref.WeakValueDictionary()


class ForeignStore(Protocol):
    """A `Store` or `StorePath` of zarr-python."""

    @property
    def read_only(self) -> bool: ...

    async def delete_dir(self, *arguments: Any, **keywords: Any) -> None: ...


def _native_for(requests: Requests) -> _core.Store:
    name, number = requests.name, requests.serial_number
    return _core.bridged_store(requests, name, number, requests.concurrency(), requests.holds())


class BridgedStore(Store):
    """A store of zarr-python that the engine reads and writes through."""

    def __init__(self, store: Any, *, read_only: bool = False) -> None:
        requests = _known.get(id(store))
        if requests is None:
            requests = _known.setdefault(id(store), requests_for(store, next(_serial_numbers)))
        self._requests = requests
        read_only = read_only or store.read_only
        super().__init__(_native_for(requests), requests.name, read_only=read_only)

    @property
    def wrapped(self) -> Any:
        """The store of zarr-python."""
        return self._requests.store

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


def native_from_loop(store: Store, loop: asyncio.AbstractEventLoop) -> _core.Store:
    """The engine's handle to `store`. If it is zarr-python's, its requests run on `loop`."""
    if not isinstance(store, BridgedStore):
        return store._native
    return _native_for(store._requests.on_loop(loop))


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
