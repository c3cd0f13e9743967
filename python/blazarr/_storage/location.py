"""Turns the `store`, `path` and `mode` that a user passes into a place in a store."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from blazarr import _core, errors
from blazarr._arguments import optional_integer
from blazarr._storage.archives import Archive, NestedZipStore, archive_at, from_fsspec_options
from blazarr._storage.base import LocalStore, MemoryStore, Store, StorePath
from blazarr._storage.options import engine_options
from blazarr._storage.remote import REMOTE_KINDS, RemoteStore
from blazarr._storage.zarr_store import ForeignStore, adopt
from blazarr._storage.zip import ZipStore

StoreLike: TypeAlias = Store | StorePath | ForeignStore | str | os.PathLike[str] | dict[str, Any]
AccessMode: TypeAlias = Literal["r", "r+", "a", "w", "w-"]

_Node = TypeVar("_Node")

_MODES = get_args(AccessMode)

# What `memory://name` refers to, for as long as the process lives.
_named_memory: dict[str, MemoryStore] = {}


class FsspecStore:
    """For scripts that were written for zarr-python. fsspec is not involved."""

    @staticmethod
    def from_url(
        url: str, storage_options: dict[str, Any] | None = None, read_only: bool = False
    ) -> Store:
        if _names_references(url):
            return from_fsspec_options(storage_options)
        return RemoteStore(url, storage_options, read_only)


def _names_references(store: object) -> bool:
    return isinstance(store, str) and store.strip().lower() == "reference://"


def takes_storage_options(store: object) -> bool:
    if _names_references(store) or not isinstance(store, str | os.PathLike):
        return _names_references(store)
    address = _core.parse_address(store)
    return bool(address.steps) or address.kind in REMOTE_KINDS


def _parse(
    text: str | os.PathLike[str], mode: AccessMode, storage_options: dict[str, Any] | None
) -> StorePath:
    if _names_references(text):
        return StorePath(from_fsspec_options(storage_options))
    address = _core.parse_address(text)
    kind, place, inside = address.kind, address.place, address.inside
    if kind in REMOTE_KINDS:
        address = _core.with_implied_step(address, engine_options(storage_options))
    store: Store
    if address.steps:
        store, inside = archive_at(address, storage_options), address.steps[-1][2]
    elif kind in REMOTE_KINDS:
        store = RemoteStore(place, storage_options)
    elif storage_options:
        raise TypeError(f"storage_options do not apply to {os.fspath(text)!r}")
    elif kind == _core.AddressKind.FOLDER:
        store = LocalStore(place, read_only=mode == "r")
    elif kind == _core.AddressKind.ZIP:
        # Even "w" keeps the members: what may be overwritten is decided as in any other store.
        store = ZipStore(place, mode="r" if mode == "r" else "a")
    else:
        store = _named_memory.setdefault(place, MemoryStore()._named(place))
    return StorePath(store, inside)._in_format(address.zarr_format)


def _resolve(store: StoreLike | None) -> StorePath:
    if isinstance(store, StorePath):
        return store
    if isinstance(store, Store):
        return StorePath(store)
    if store is None or isinstance(store, dict):
        return StorePath(MemoryStore(store))
    if place := adopt(store):
        return place
    kind = f"{type(store).__module__}.{type(store).__name__}"
    raise TypeError(f"a store is a path, a URL, or a store of blazarr or zarr-python, not {kind}")


def _find(store: StoreLike | None, mode: AccessMode, options: dict[str, Any] | None) -> StorePath:
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {_MODES}, not {mode!r}")
    if isinstance(store, str | os.PathLike):
        return _parse(store, mode, options)
    place = _resolve(store)
    if options:
        raise TypeError(f"storage_options do not apply to {place.store}")
    return place


def _in_mode(place: StorePath, path: str | None, mode: AccessMode) -> StorePath:
    store = place.store
    if store.read_only != (mode == "r"):
        if store.read_only:
            raise errors.ReadOnlyError(
                f"{store} is read-only, so it cannot be used in mode {mode!r}"
            )
        store = store.with_read_only(True)
    return StorePath(store, f"{place.path}/{os.fspath(path)}" if path else place.path)._in_format(
        place._zarr_format
    )


def locate(
    store: StoreLike | None,
    path: str | None,
    mode: AccessMode,
    storage_options: dict[str, Any] | None = None,
) -> StorePath:
    """Finds the place. Its store is read-only if and only if `mode` is "r"."""
    return _with_top_folder(_in_mode(_find(store, mode, storage_options), path, mode))


def _with_top_folder(place: StorePath) -> StorePath:
    """A path may leave out a zip file's only top folder."""
    if not isinstance(place.store, ZipStore | NestedZipStore):
        return place
    return StorePath(place.store, place._native.inside_top_folder())._in_format(place._zarr_format)


def locate_to_open(
    store: StoreLike | None,
    path: str | None,
    mode: AccessMode | None,
    storage_options: dict[str, Any] | None,
    default: AccessMode,
) -> tuple[StorePath, AccessMode]:
    """`locate`, and the mode. In a read-only store, no mode means "r".

    So does "a" in an archive, and at a URL that takes no writes.
    """
    place = _find(store, mode or default, storage_options)
    never_writes = isinstance(place.store, Archive) or isinstance(store, str | os.PathLike)
    if place.read_only and (mode is None or (mode == "a" and never_writes)):
        mode = "r"
    mode = mode or default
    return _with_top_folder(_in_mode(place, path, mode)), mode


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
    chosen = place._zarr_format if chosen is None else chosen
    return open_as(kind, call, place._native, writable, chosen, use_consolidated)
