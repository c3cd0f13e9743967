"""Recognizes the stores that other processes cannot write to."""

from typing import Any

from blazarr._storage.base import MemoryStore, Store
from blazarr._storage.zarr_requests import layers_of
from blazarr._storage.zarr_store import BridgedStore
from blazarr._storage.zip import ZipStore


def _is_process_local(store: Any) -> bool:
    import zarr.storage

    store = layers_of(store)[-1]
    if isinstance(store, zarr.storage.FsspecStore):
        return "memory" in store.fs.protocol
    # An Icechunk session's copies have to be merged by hand.
    is_icechunk = type(store).__module__.partition(".")[0] == "icechunk"
    return is_icechunk or isinstance(store, zarr.storage.MemoryStore | zarr.storage.ZipStore)


def is_process_local(store: Store) -> bool:
    """Whether what is written through a pickled copy of `store` would not show in it."""
    if isinstance(store, BridgedStore):
        return _is_process_local(store.wrapped)
    return isinstance(store, MemoryStore | ZipStore)
