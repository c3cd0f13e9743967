"""Functions that save, load or consolidate a whole array or hierarchy in one call."""

from collections.abc import Iterator, Mapping
from typing import Any

from blazarr import _core
from blazarr._arguments import optional_integer
from blazarr._create.array import create_array, layout_like
from blazarr._create.data_type import NDArray
from blazarr._create.shortcuts import array
from blazarr._create.staging import create_and_fill
from blazarr._create.zarr_format import format_at
from blazarr._node.array import Array
from blazarr._node.group import Group
from blazarr._node.metadata import ArrayMetadata, GroupMetadata, ZarrFormat
from blazarr._node.opening import create_group, open, open_group
from blazarr._storage.base import MemoryStore, StorePath
from blazarr._storage.location import (
    AccessMode,
    StoreLike,
    closing_zip,
    locate,
    open_as,
)


def _require_array_like(name: str, value: object) -> None:
    if not (hasattr(value, "shape") and hasattr(value, "dtype")):
        raise TypeError(f"{name} must be an array, not {type(value).__name__}")


def save_array(
    store: StoreLike,
    arr: Any,
    *,
    path: str | None = None,
    mode: AccessMode = "a",
    storage_options: dict[str, Any] | None = None,
    **options: Any,
) -> None:
    """Stores one array. It takes the options of `create`."""
    _require_array_like("arr", arr)
    place = locate(store, path, mode, storage_options)
    with closing_zip(store, place):
        array(arr, store=place, mode=mode, **options)


def save_group(
    store: StoreLike,
    *args: Any,
    zarr_format: ZarrFormat | None = None,
    path: str | None = None,
    storage_options: dict[str, Any] | None = None,
    **arrays: Any,
) -> None:
    """Stores arrays as a group, in place of the node that is there. Unnamed ones are `arr_0`..."""
    arrays = {f"arr_{i}": value for i, value in enumerate(args)} | arrays
    if not arrays:
        raise ValueError("there is no array to save")
    place = locate(store, path, "w", storage_options)
    for name, value in arrays.items():
        _require_array_like(name, value)
    chosen: Any = format_at(place, zarr_format)

    def create(at: StorePath) -> Group:
        return create_group(at, zarr_format=chosen, overwrite=True)

    def fill(group: Group) -> None:
        for name, value in arrays.items():
            group[name] = value

    with closing_zip(store, place):
        create_and_fill(place, "group", True, create, fill)


def save(
    store: StoreLike,
    *args: Any,
    zarr_format: ZarrFormat | None = None,
    path: str | None = None,
    storage_options: dict[str, Any] | None = None,
    **arrays: Any,
) -> None:
    """`save_array` for one unnamed array, and otherwise `save_group`."""
    write: Any = save_array if len(args) == 1 and not arrays else save_group
    write(
        store, *args, zarr_format=zarr_format, path=path, storage_options=storage_options, **arrays
    )


def _values(node: Array | Group) -> NDArray | dict[str, Any]:
    if isinstance(node, Array):
        return node.__array__()
    return {name: _values(member) for name, member in node.members()}


def load(
    store: StoreLike,
    path: str | None = None,
    zarr_format: ZarrFormat | None = None,
    *,
    storage_options: dict[str, Any] | None = None,
) -> Any:
    """Reads a whole array, or a whole group as a dict."""
    place = locate(store, path, "r", storage_options)
    return _values(open(place, mode="r", zarr_format=zarr_format))


def consolidate_metadata(
    store: StoreLike,
    path: str | None = None,
    zarr_format: ZarrFormat | None = None,
    *,
    storage_options: dict[str, Any] | None = None,
) -> Group:
    """Gathers the metadata below a group in one document, so that all of it opens with one read."""
    place = locate(store, path, "r+", storage_options)
    with closing_zip(store, place):
        chosen = optional_integer("zarr_format", zarr_format)
        open_as("group", _core.consolidate_metadata, place._native, chosen)
    return open_group(
        store,
        mode="r+",
        path=path,
        zarr_format=zarr_format,
        use_consolidated=True,
        storage_options=storage_options,
    )


def create_hierarchy(
    *,
    store: StoreLike,
    nodes: Mapping[str, GroupMetadata | ArrayMetadata],
    overwrite: bool = False,
) -> Iterator[tuple[str, Array | Group]]:
    """Creates a node for each path and the groups above them, and gives all of these by path."""
    root = locate(store, None, "a")
    if overwrite:  # a dry run in memory, so that a bad node fails before anything is erased
        _create_nodes(StorePath(MemoryStore()), nodes, overwrite)
    return _create_nodes(root, nodes, overwrite)


def _create_nodes(
    root: StorePath, nodes: Mapping[str, GroupMetadata | ArrayMetadata], overwrite: bool
) -> Iterator[tuple[str, Array | Group]]:
    wanted = {StorePath(root.store, path).path: metadata for path, metadata in nodes.items()}
    made: dict[str, Array | Group] = {}
    for path, metadata in sorted(wanted.items(), key=lambda node: node[0]):
        common: dict[str, Any] = {"attributes": metadata.attributes, "overwrite": overwrite}
        if isinstance(metadata, ArrayMetadata):
            common |= layout_like(metadata, None)
            made[path] = create_array(
                root / path, shape=metadata.shape, dtype=metadata.dtype, **common
            )
        else:
            common["zarr_format"] = metadata.zarr_format
            made[path] = create_group(root / path, **common)
    for path in wanted:
        parent = path
        while parent and (parent := parent.rpartition("/")[0]) not in made:
            made[parent] = open_group(root / parent, mode="r+")
    return iter(sorted(made.items(), key=lambda node: node[0]))
