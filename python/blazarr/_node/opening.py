"""Opening arrays and groups, with zarr-python's modes.

"r" reads and "r+" also writes what exists. "a" creates it if it is absent, "w" replaces it, and
"w-" creates it only in an empty place.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from blazarr import _core, _json, errors
from blazarr._create.shortcuts import create, drop_obsolete, options_like, warn_of_unknown
from blazarr._create.zarr_format import format_for_engine
from blazarr._gpu.arrays import target_on
from blazarr._io.cache import CacheLike, as_cache
from blazarr._io.read_write import ConfigLike, config_changes
from blazarr._node.array import Array, array_at
from blazarr._node.group import Group, group_at
from blazarr._node.metadata import ZarrFormat
from blazarr._storage.archives import in_repository
from blazarr._storage.base import StorePath
from blazarr._storage.location import (
    AccessMode,
    StoreLike,
    locate,
    locate_to_open,
    open_native,
    require_empty,
)

_Node = TypeVar("_Node")


def _open_or_create(
    place: StorePath,
    mode: AccessMode,
    existing: Callable[[StorePath], _Node],
    new: Callable[[], _Node],
) -> _Node:
    if mode == "w-":
        require_empty(place)
    if mode in ("w", "w-"):
        return new()
    try:
        return existing(place)
    except errors.NodeNotFoundError as error:
        if isinstance(error, errors.NodeTypeValidationError):
            raise
        # Looking for a repository takes requests, so it comes last.
        archived = in_repository(place)
        if archived is None and mode != "a":
            raise
    if archived is not None:
        return existing(archived)
    try:
        return new()
    except (errors.ContainsArrayError, errors.ContainsGroupError) as conflict:
        try:  # another writer may have just created it
            return existing(place)
        except errors.NodeNotFoundError:
            raise conflict from None


def open_array(
    store: StoreLike | None = None,
    *,
    mode: AccessMode | None = None,
    zarr_format: ZarrFormat | None = None,
    path: str | None = "",
    storage_options: dict[str, Any] | None = None,
    config: ConfigLike | None = None,
    cache: CacheLike = None,
    device: str | None = None,
    **options: Any,
) -> Array:
    """Opens an array: by default one that exists, for reading and writing.

    A mode that may create it takes `shape` and the other options of `create`. With a `device` such
    as "cuda", reads give arrays there.
    """
    cache, target = as_cache(cache), target_on(device)
    place, mode = locate_to_open(store, path, mode, storage_options, "r+")
    if options.get("write_empty_chunks") is not None:
        config = config_changes(config) | {"write_empty_chunks": options["write_empty_chunks"]}

    def existing(found: StorePath) -> Array:
        array = array_at(found, zarr_format, config)
        warn_of_unknown(options)
        return array

    def new() -> Array:
        if "shape" not in options:
            raise TypeError(f"creating an array at {place} needs a `shape`")
        arguments: dict[str, Any] = options | {"overwrite": mode == "w"}
        return create(store=place, zarr_format=zarr_format, config=config, **arguments)

    return _open_or_create(place, mode, existing, new)._with_cache(cache)._with_target(target)


def open_like(a: Any, path: str, **options: Any) -> Array:
    """`open_array` in mode "a", where a new array gets the shape, type and layout of `a`."""
    return open_array(**options_like(a, {"mode": "a", "path": path} | options))


def create_group(
    store: StoreLike | None,
    *,
    path: str | None = None,
    zarr_format: ZarrFormat | None = None,
    overwrite: bool = False,
    attributes: Mapping[str, Any] | None = None,
    storage_options: dict[str, Any] | None = None,
) -> Group:
    """Creates a group, and the groups above it. `overwrite` erases a node, never other files."""
    place = locate(store, path, "a", storage_options)
    document, chosen = _json.dumps(dict(attributes or {})), format_for_engine(place, zarr_format)
    return Group(_core.create_group(place._native, document, chosen, bool(overwrite)), place.store)


def open_group(
    store: StoreLike | None = None,
    *,
    mode: AccessMode = "a",
    path: str | None = None,
    storage_options: dict[str, Any] | None = None,
    zarr_format: ZarrFormat | None = None,
    attributes: Mapping[str, Any] | None = None,
    use_consolidated: bool | None = None,
    cache: CacheLike = None,
    **obsolete: Any,
) -> Group:
    """Opens a group, which by default is created, with `attributes`, if it is absent.

    The group uses its consolidated metadata if it has any. `use_consolidated=True` requires that
    metadata, and `use_consolidated=False` ignores it.
    """
    cache = as_cache(cache)
    drop_obsolete(obsolete)
    if obsolete:
        raise TypeError(f"a group does not take the argument {next(iter(obsolete))!r}")
    if isinstance(use_consolidated, str):
        if use_consolidated != ".zmetadata":
            raise errors.UnsupportedError("consolidated metadata can only be in '.zmetadata'")
        use_consolidated = True
    place, mode = locate_to_open(store, path, mode, storage_options, "a")

    def existing(found: StorePath) -> Group:
        return group_at(found, zarr_format, use_consolidated)

    def new() -> Group:
        return create_group(
            place, zarr_format=zarr_format, overwrite=mode == "w", attributes=attributes
        )

    return _open_or_create(place, mode, existing, new)._with_cache(cache)


def group(store: StoreLike | None = None, *, overwrite: bool = False, **options: Any) -> Group:
    """`open_group` in mode "a", or "w" for `overwrite`. By default it is in memory."""
    return open_group(store, mode="w" if overwrite else "a", **options)


def open_consolidated(
    store: StoreLike | None = None, *, use_consolidated: bool = True, **options: Any
) -> Group:
    """`open_group` for a group that must have consolidated metadata."""
    if use_consolidated is not True:
        raise TypeError("to ignore consolidated metadata, use open_group(use_consolidated=False)")
    return open_group(store, use_consolidated=True, **options)


def open(
    store: StoreLike | None = None,
    *,
    mode: AccessMode | None = None,
    zarr_format: ZarrFormat | None = None,
    path: str | None = None,
    storage_options: dict[str, Any] | None = None,
    config: ConfigLike | None = None,
    **options: Any,
) -> Array | Group:
    """Opens an array or a group, by default in mode "a". A `shape` makes a new one an array."""
    place, mode = locate_to_open(store, path, mode, storage_options, "a")
    if "shape" in options:
        return open_array(place, mode=mode, zarr_format=zarr_format, config=config, **options)
    if mode in ("r", "r+") and config is None and options.keys() <= {"cache"}:
        # One read of the metadata serves either kind of node.
        def existing(found: StorePath) -> Array | Group:
            native = open_native("group", _core.open, found, zarr_format)
            if isinstance(native, _core.Array):
                return Array(native, found.store)
            return Group(native, found.store)

        node = _open_or_create(place, mode, existing, lambda: existing(place))
        return node._with_cache(options.get("cache"))
    if mode not in ("w", "w-"):
        try:
            reading: AccessMode = "r" if mode == "r" else "r+"
            return open_array(
                place, mode=reading, zarr_format=zarr_format, config=config, **options
            )
        except errors.ArrayNotFoundError:
            pass
    if config is not None:
        raise TypeError(f"`config` is for arrays, and there is no array at {place}")
    return open_group(place, mode=mode, zarr_format=zarr_format, **options)
