"""What arrays and groups have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, cast

from blazarr import _core
from blazarr._display import html_section
from blazarr._io.cache import Cache, CacheLike, as_cache
from blazarr._node.attributes import Attributes
from blazarr._storage.base import Store, StorePath

Native = TypeVar("Native", _core.Array, _core.Group)


class Node(Generic[Native]):
    """A handle to something stored. Handles are equal if they refer to the same place."""

    def __init__(self, native: Native, store: Store, cache: Cache | None = None) -> None:
        self._native: Native = native
        self._store = store
        self._cache = cache

    @property
    def store(self) -> Store:
        return self._store

    @property
    def path(self) -> str:
        """The path inside the store: "" for its root."""
        return self._native.path

    @property
    def name(self) -> str:
        """The path with a leading slash."""
        return "/" + self.path

    @property
    def basename(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def store_path(self) -> StorePath:
        return StorePath(self._store, self.path)

    @property
    def read_only(self) -> bool:
        return self._store.read_only

    @property
    def attrs(self) -> Attributes:
        return self._attributes

    @cached_property
    def _attributes(self) -> Attributes:
        return Attributes(self._native, self._store)

    def update_attributes(self, new_attributes: Mapping[str, Any]) -> Self:
        """Adds or replaces attributes, and keeps the others."""
        self.attrs.update(new_attributes)
        return self

    @property
    def cache(self) -> Cache | None:
        """The cache that reads go through. A group passes it to its members."""
        return self._cache

    def _with_cache(self, cache: CacheLike) -> Self:
        """This handle, or a copy of it that reads through `cache`."""
        shared = as_cache(cache)
        if shared is None:
            return self
        return cast(Self, self._with_native(self._native.with_cache(shared._native), shared))

    @abstractmethod
    def _with_native(self, native: Native, cache: Cache) -> "Node[Native]": ...

    def refresh(self) -> None:
        """Loads the metadata again and forgets cached chunks, to see what others have changed."""
        self._native.refresh()
        self.attrs._invalidate()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return NotImplemented
        return type(self) is type(other) and self.store_path == other.store_path

    def __hash__(self) -> int:
        return hash(self.store_path)

    def _html(self, body: str) -> str:
        if self.attrs:
            body += html_section(f"Attributes ({len(self.attrs)})", self.attrs._repr_html_())
        return html_section(repr(self), body, expanded=True)
