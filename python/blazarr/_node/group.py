"""Groups."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from blazarr import _core, _json
from blazarr._arguments import optional_flag, optional_integer, text
from blazarr._create import shortcuts
from blazarr._create.array import create_array
from blazarr._create.chunk_arguments import ShapeLike, parse_shape
from blazarr._create.data_type import parse_dtype
from blazarr._display import Info, Tree, html_text, printable
from blazarr._io.cache import Cache
from blazarr._io.read_write import ConfigLike
from blazarr._node.array import Array
from blazarr._node.base import Node
from blazarr._node.metadata import GroupMetadata
from blazarr._node.preview import preview
from blazarr._storage.base import Store, StorePath
from blazarr._storage.location import open_as, open_native
from blazarr.errors import (
    ContainsArrayError,
    ContainsGroupError,
    NodeNotFoundError,
    UnsupportedError,
)


def _names_itself(name: object) -> bool:
    return isinstance(name, str) and not name.strip("/")


class Group(Node[_core.Group]):
    """A stored group, from `open_group` or `create_group`: a mapping of names to its members.

    A name may be a path, such as "a/b".
    """

    def __init__(
        self,
        native: _core.Group,
        store: Store,
        use_consolidated: bool | None = None,
        cache: Cache | None = None,
    ) -> None:
        super().__init__(native, store, cache)
        self._use_consolidated = use_consolidated

    @property
    def metadata(self) -> GroupMetadata:
        consolidated = _json.loads(self._native.metadata()).get("consolidated_metadata")
        attributes = _json.loads(self._native.attributes()) or {}
        return GroupMetadata(attributes, self._native.zarr_format, consolidated)

    def _wrap(self, native: _core.Array | _core.Group) -> "Array | Group":
        if isinstance(native, _core.Array):
            return Array(native, self._store, cache=self._cache)
        return self._subgroup(native)

    def _subgroup(self, native: _core.Group) -> "Group":
        # A subgroup may have no consolidated metadata of its own, so True is not passed on.
        use_consolidated = False if self._use_consolidated is False else None
        return Group(native, self._store, use_consolidated, self._cache)

    def _with_native(self, native: _core.Group, cache: Cache) -> "Group":
        return Group(native, self._store, self._use_consolidated, cache)

    # Members by name

    def __getitem__(self, name: str) -> "Array | Group":
        if _names_itself(name):
            return self
        try:
            return self._wrap(self._native.open(text("a name", name)))
        except NodeNotFoundError:
            raise KeyError(name) from None

    def get(self, path: str, default: Any = None) -> Any:
        try:
            return self[path]
        except KeyError:
            return default

    def get_array(self, path: str) -> Array:
        native = open_as("array", self._native.open_array, text("path", path))
        return Array(native, self._store, cache=self._cache)

    def get_group(self, path: str) -> "Group":
        return self._subgroup(open_as("group", self._native.open_group, text("path", path)))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (_names_itself(name) or self._native.contains(name))

    def __setitem__(self, name: str, value: Any) -> None:
        """Stores `value` as a new array, in place of whatever has that name."""
        self.create_array(name, data=value, overwrite=True)

    def __delitem__(self, name: str) -> None:
        """Erases a member. As in zarr-python, it is no error if there is none."""
        with contextlib.suppress(NodeNotFoundError):
            self._native.erase(text("a name", name))

    # Listing

    def members(
        self, max_depth: int | None = 0, *, use_consolidated_for_children: bool = True
    ) -> tuple[tuple[str, "Array | Group"], ...]:
        """Names and members, sorted, to `max_depth` levels of subgroups, or all for None.

        A member that cannot be opened is listed too, and raises the reason when it is used.
        """
        max_depth = optional_integer("max_depth", max_depth)
        if max_depth is not None and max_depth < 0:
            raise ValueError(f"max_depth must be None or at least 0, not {max_depth}")
        found: list[tuple[str, Array | Group]] = []
        for name, is_array, member in self._native.members(max_depth):
            if isinstance(member, _core.Array | _core.Group):
                found.append((name, self._wrap(member)))
            else:
                kind: Any = _UnreadableArray if is_array else _UnreadableGroup
                found.append((name, kind(self.store_path / name, member)))
        return tuple(found)

    def nmembers(self, max_depth: int | None = 0) -> int:
        return len(self._native.members(optional_integer("max_depth", max_depth)))

    def __len__(self) -> int:
        return self.nmembers()

    def __iter__(self) -> Iterator[str]:
        return (name for name, _, _ in self._native.members(0))

    def keys(self) -> Iterator[str]:
        return iter(self)

    def values(self) -> Iterator["Array | Group"]:
        return (member for _, member in self.members())

    def items(self) -> Iterator[tuple[str, "Array | Group"]]:
        return iter(self.members())

    def arrays(self) -> Iterator[tuple[str, Array]]:
        return ((name, member) for name, member in self.members() if isinstance(member, Array))

    def array_keys(self) -> Iterator[str]:
        return (name for name, _ in self.arrays())

    def array_values(self) -> Iterator[Array]:
        return (array for _, array in self.arrays())

    def groups(self) -> Iterator[tuple[str, "Group"]]:
        return ((name, member) for name, member in self.members() if isinstance(member, Group))

    def group_keys(self) -> Iterator[str]:
        return (name for name, _ in self.groups())

    def group_values(self) -> Iterator["Group"]:
        return (group for _, group in self.groups())

    # New members

    def create_group(
        self, name: str, *, overwrite: bool = False, attributes: Mapping[str, Any] | None = None
    ) -> "Group":
        document = _json.dumps(dict(attributes or {}))
        return self._subgroup(
            self._native.create_group(text("name", name), document, bool(overwrite))
        )

    def require_group(self, name: str, *, overwrite: bool = False) -> "Group":
        """The group of that name, which is created if there is none."""
        if overwrite:
            return self.create_group(name, overwrite=True)
        group = self._require(name, lambda: self.create_group(name))
        if not isinstance(group, Group):
            raise TypeError(f"{name!r} is an array, not a group")
        return group

    def require_groups(self, *names: str) -> tuple["Group", ...]:
        return tuple(map(self.require_group, names))

    def _require(self, name: str, create: Callable[[], "Array | Group"]) -> "Array | Group":
        if name not in self:
            try:
                return create()
            except (ContainsArrayError, ContainsGroupError):
                if name not in self:  # else another writer has just created it
                    raise
        return self[name]

    def _place(self, name: str) -> StorePath:
        place = self.store_path / name
        if place.path == self.path:
            raise ValueError("a member's name cannot be empty")
        return place

    def create_array(self, name: str, **options: Any) -> Array:
        """Creates an array in this group's format. It takes the options of `create_array`."""
        options = {"zarr_format": self._native.format_for_members()} | options
        options = shortcuts.translate_legacy_options(options)
        return create_array(self._place(name), **options)._with_cache(self._cache)

    create = create_array

    def require_array(
        self,
        name: str,
        *,
        shape: ShapeLike,
        dtype: Any = None,
        exact: bool = False,
        config: ConfigLike | None = None,
        **options: Any,
    ) -> Array:
        """The array of that name, which is created if there is none.

        Raises `TypeError` unless it has that shape and, if not `exact`, can be cast to that type.
        """
        shape, wanted = parse_shape(shape), parse_dtype("float64" if dtype is None else dtype)
        array = self._require(
            name,
            lambda: self.create_array(name, shape=shape, dtype=wanted, config=config, **options),
        )
        if not isinstance(array, Array):
            raise TypeError(f"{name!r} is a group, not an array")
        if array.shape != shape:
            raise TypeError(f"{name!r} has the shape {array.shape}, not {shape}")
        if not np.can_cast(array.dtype, wanted, "equiv" if exact else "safe"):
            raise TypeError(f"{name!r} has the type {array.dtype}, not {wanted}")
        return array if config is None else array.with_config(config)

    def _create_by(
        self, shortcut: Callable[..., Array], name: str, options: dict[str, Any], *arguments: Any
    ) -> Array:
        """Creates a member with one of the functions in `shortcuts`."""
        place = {"store": self._place(name), "zarr_format": self._native.format_for_members()}
        return shortcut(*arguments, **(place | options))._with_cache(self._cache)

    def empty(self, *, name: str, shape: ShapeLike, **options: Any) -> Array:
        return self._create_by(shortcuts.empty, name, options, shape)

    def zeros(self, *, name: str, shape: ShapeLike, **options: Any) -> Array:
        return self._create_by(shortcuts.zeros, name, options, shape)

    def ones(self, *, name: str, shape: ShapeLike, **options: Any) -> Array:
        return self._create_by(shortcuts.ones, name, options, shape)

    def full(self, *, name: str, shape: ShapeLike, fill_value: Any, **options: Any) -> Array:
        return self._create_by(shortcuts.full, name, options, shape, fill_value)

    def empty_like(self, *, name: str, data: Any, **options: Any) -> Array:
        return self._create_by(shortcuts.empty_like, name, options, data)

    def zeros_like(self, *, name: str, data: Any, **options: Any) -> Array:
        return self._create_by(shortcuts.zeros_like, name, options, data)

    def ones_like(self, *, name: str, data: Any, **options: Any) -> Array:
        return self._create_by(shortcuts.ones_like, name, options, data)

    def full_like(self, *, name: str, data: Any, **options: Any) -> Array:
        return self._create_by(shortcuts.full_like, name, options, data)

    # Descriptions

    def tree(
        self,
        expand: bool | None = None,
        level: int | None = None,
        *,
        max_nodes: int = 500,
        plain: bool = False,
    ) -> Tree:
        """The hierarchy, to `level` levels of subgroups. `expand` and `plain` have no effect."""
        members = sorted(self.members(level), key=lambda member: member[0].split("/"))
        labels = {name: member._label() for name, member in members[:max_nodes]}
        return Tree(self.name, labels, left_out=len(members) - len(labels))

    def _label(self) -> str:
        return ""

    def _info_rows(self) -> dict[str, object]:
        return {
            "Name": self.path,
            "Type": "Group",
            "Zarr format": self._native.zarr_format,
            "Read-only": self.read_only,
            "Store type": type(self._store).__name__,
        }

    @property
    def info(self) -> Info:
        """What the metadata says."""
        return Info(self._info_rows())

    def info_complete(self) -> Info:
        """`info`, and the numbers of members at any depth."""
        kinds = [is_array for _, is_array, _ in self._native.members(None)]
        counts = {
            "No. members": len(kinds),
            "No. arrays": kinds.count(True),
            "No. groups": kinds.count(False),
        }
        return Info(self._info_rows() | counts)

    def __repr__(self) -> str:
        return f"<Group {self.store_path}>"

    def _repr_html_(self) -> str:
        try:
            members = self.tree(level=0)._repr_html_()
        except UnsupportedError as error:  # the store cannot list
            members = html_text(error)
        return self._html(preview(self) + members)

    def __reduce__(self) -> tuple[Any, ...]:
        stored = self.store_path, self._native.zarr_format
        return group_at, (*stored, self._use_consolidated, self._cache)


def group_at(
    place: StorePath,
    zarr_format: int | None,
    use_consolidated: bool | None,
    cache: Cache | None = None,
) -> Group:
    """Opens a group that exists, for writing if its store allows that."""
    use_consolidated = optional_flag(use_consolidated)
    native = open_native("group", _core.open_group, place, zarr_format, use_consolidated)
    return Group(native, place.store, use_consolidated)._with_cache(cache)


class _Unreadable:
    """A listed member that cannot be opened. It has a path; any other use raises the reason."""

    def __init__(self, place: StorePath, error: Exception) -> None:
        self._store, self._path, self._error = place.store, place.path, error

    @property
    def path(self) -> str:
        return self._path

    def __getattr__(self, name: str) -> Any:
        if name not in ("_native", "_access", "_config", "_get"):
            raise AttributeError(name)
        raise copy.copy(self._error)  # a copy, so that tracebacks do not pile up

    def _label(self) -> str:
        return f"cannot be opened: {self._error}"

    def __repr__(self) -> str:
        return printable(f"<{self._path} {self._label()}>")

    def _repr_html_(self) -> str:
        return html_text(self)


class _UnreadableArray(_Unreadable, Array):
    pass


class _UnreadableGroup(_Unreadable, Group):
    pass
