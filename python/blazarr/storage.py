"""Where arrays and groups live."""

from blazarr._storage.archives import IcechunkStore, ReferenceStore
from blazarr._storage.base import LocalStore, MemoryStore, Store, StorePath
from blazarr._storage.location import FsspecStore, StoreLike
from blazarr._storage.remote import RemoteStore
from blazarr._storage.zip import ZipStore

__all__ = [
    "FsspecStore",
    "IcechunkStore",
    "LocalStore",
    "MemoryStore",
    "ReferenceStore",
    "RemoteStore",
    "Store",
    "StoreLike",
    "StorePath",
    "ZipStore",
]
