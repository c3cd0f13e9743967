"""Turns the `store`, `path` and `mode` that a user passes into a place in a store."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from blazarr import _core, errors
from blazarr._arguments import optional_integer
from blazarr._storage.base import LocalStore, MemoryStore, Store, StorePath
from blazarr._storage.remote import READ_ONLY_KINDS, REMOTE_KINDS, RemoteStore, kind_of_url
from blazarr._storage.zarr_store import ForeignStore, adopt
from blazarr._storage.zip import ZipStore

StoreLike: TypeAlias = Store | StorePath | ForeignStore | str | os.PathLike[str] | dict[str, Any]
AccessMode: TypeAlias = Literal["r", "r+", "a", "w", "w-"]

_Node = TypeVar("_Node")

_MODES = get_args(AccessMode)

# What `memory://name` refers to, for as long as the process lives.
_named_memory: dict[str, MemoryStore] = {}


def _parse(address: str | os.PathLike[str], mode: AccessMode) -> tuple[Store, str]:
    kind, place, inside = _core.parse_address(address)
    if kind == _core.AddressKind.FOLDER:
        return LocalStore(place, read_only=mode == "r"), ""
    if kind == _core.AddressKind.ZIP:
        # Even "w" keeps the members: what may be overwritten is decided as in any other store.
        return ZipStore(place, mode="r" if mode == "r" else "a"), inside
    if kind == _core.AddressKind.MEMORY:
        return _named_memory.setdefault(place, MemoryStore()._named(place)), inside
    return RemoteStore(place), ""


def _resolve(store: StoreLike | None, mode: AccessMode) -> tuple[Store, str]:
    if isinstance(store, str | os.PathLike):
        return _parse(store, mode)
    if isinstance(store, StorePath):
        return store.store, store.path
    if isinstance(store, Store):
        return store, ""
    if store is None or isinstance(store, dict):
        return MemoryStore(store), ""
    if place := adopt(store):
        return place.store, place.path
    kind = f"{type(store).__module__}.{type(store).__name__}"
    raise TypeError(f"a store is a path, a URL, or a store of blazarr or zarr-python, not {kind}")


def is_read_only_url(store: StoreLike | None) -> bool:
    """Whether `store` is a kind of URL that takes no writes, for which mode "a" means "r"."""
    return kind_of_url(store) in READ_ONLY_KINDS


def default_mode(store: StoreLike | None, writable: AccessMode) -> AccessMode:
    """The mode for a call that names none."""
    if is_read_only_url(store):
        return "r"
    return "r" if getattr(store, "read_only", False) is True else writable


def locate(
    store: StoreLike | None,
    path: str | None,
    mode: AccessMode,
    storage_options: dict[str, Any] | None = None,
) -> StorePath:
    """Finds the place. Its store is read-only if and only if `mode` is "r"."""
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {_MODES}, not {mode!r}")
    if isinstance(store, str) and kind_of_url(store) in REMOTE_KINDS:
        store, storage_options = RemoteStore(store, storage_options), None
    found, prefix = _resolve(store, mode)
    if storage_options:
        raise TypeError(f"storage_options do not apply to {found}")
    if found.read_only != (mode == "r"):
        if found.read_only:
            raise errors.ReadOnlyError(
                f"{found} is read-only, so it cannot be used in mode {mode!r}"
            )
        found = found.with_read_only(True)
    return StorePath(found, f"{prefix}/{os.fspath(path)}" if path else prefix)


def locate_node(
    store: StoreLike | None,
    path: str | None,
    mode: AccessMode,
    storage_options: dict[str, Any] | None = None,
) -> StorePath:
    """`locate` for a node that may exist. A path may leave out a zip file's only top folder."""
    place = locate(store, path, mode, storage_options)
    if not isinstance(place.store, ZipStore) or mode in ("w", "w-"):
        return place
    return StorePath(place.store, place._native.inside_top_folder())


def require_empty(place: StorePath) -> None:
    """The check of mode "w-"."""
    if any(place.store._native.list_folder(place.path)):
        message = f"mode 'w-' needs an empty place, but {place} holds data"
        raise errors._store_error(errno.EEXIST, message)


@contextlib.contextmanager
def closing_zip(store: StoreLike, place: StorePath) -> Iterator[None]:
    """Closes a zip file that was opened for this one call, or drops its writes on a failure."""
    opened = place.store
    is_path = isinstance(store, str | os.PathLike)
    if not (is_path and isinstance(opened, ZipStore) and not opened._shares_writer):
        yield
        return
    try:
        yield
    except BaseException:
        opened._abandon()
        raise
    opened.close()


def open_as(kind: Literal["array", "group"], call: Callable[..., _Node], *arguments: Any) -> _Node:
    """Opens one kind of node, and gives errors the classes that zarr-python gives them."""
    try:
        return call(*arguments)
    except errors.NodeNotFoundError as error:
        missing = errors.ArrayNotFoundError if kind == "array" else errors.GroupNotFoundError
        raise errors._recast(error, missing) from None
    except errors.ContainsGroupError as error:
        raise errors._recast(error, errors.NotAnArrayError) from None
    except errors.ContainsArrayError as error:
        raise errors._recast(error, errors.NotAGroupError) from None


def open_native(
    kind: Literal["array", "group"],
    call: Callable[..., _Node],
    place: StorePath,
    zarr_format: int | None,
    use_consolidated: bool | None = None,
) -> _Node:
    """Calls one of the engine's `open` functions, for writing if the store allows that."""
    chosen, writable = optional_integer("zarr_format", zarr_format), not place.read_only
    return open_as(kind, call, place._native, writable, chosen, use_consolidated)
