"""Where arrays and groups live."""

from ._location import StoreLike
from ._stores import LocalStore, MemoryStore, Store, StorePath
from ._zip import ZipStore

__all__ = ["LocalStore", "MemoryStore", "Store", "StoreLike", "StorePath", "ZipStore"]
