"""Where arrays and groups live."""

from blazarr._storage.base import LocalStore, MemoryStore, Store, StorePath
from blazarr._storage.location import StoreLike
from blazarr._storage.remote import FsspecStore, RemoteStore
from blazarr._storage.zip import ZipStore

__all__ = [
    "FsspecStore",
    "LocalStore",
    "MemoryStore",
    "RemoteStore",
    "Store",
    "StoreLike",
    "StorePath",
    "ZipStore",
]
