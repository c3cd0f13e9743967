"""Creates a node that has contents, so that a failure on the way destroys nothing."""

import contextlib
from collections.abc import Callable
from typing import Literal, TypeVar

from blazarr import _core
from blazarr import config as global_config
from blazarr._arguments import integer, optional_integer
from blazarr._storage.base import LocalStore, StorePath

_Node = TypeVar("_Node")


def new_format(place: StorePath, zarr_format: int | None) -> int | None:
    """`format_at`, or None where the engine comes to the same, which spares a look."""
    is_usual = global_config.get("default_zarr_format") == 3
    return (
        optional_integer("zarr_format", zarr_format) if is_usual else format_at(place, zarr_format)
    )


def format_at(place: StorePath, zarr_format: int | None, otherwise: int | None = None) -> int:
    """The format that a new node gets there."""
    if zarr_format is not None:
        return integer("zarr_format", zarr_format)
    of_hierarchy = _core.hierarchy_format(place.store._native, place.path)
    return of_hierarchy or otherwise or int(global_config.get("default_zarr_format"))


def _staging(replacement: _core.Replacement, target: StorePath) -> StorePath:
    folder, path = replacement.staging(target.store._native)
    return StorePath(target.store if folder is None else LocalStore(folder), path)


def build(
    place: StorePath,
    kind: Literal["array", "group"],
    overwrite: bool,
    create: Callable[[StorePath], _Node],
    fill: Callable[[_Node], None],
) -> _Node | None:
    """Gives the node, or None if it was built aside and then moved, and must be opened again.

    What it overwrites can be read by `fill`, and stays if that fails. No half of a node is left.
    """
    store = place.store._native
    replacement = _core.begin_replacement(store, place.path, kind == "array") if overwrite else None
    node = None
    try:
        node = create(_staging(replacement, place) if replacement else place)
        fill(node)
        if replacement is None:
            return node
        replacement.commit()
        return None
    except BaseException:
        with contextlib.suppress(OSError):  # the first failure is the one to report
            if replacement:
                replacement.discard()
            elif node is not None:
                _core.erase_node(store, place.path)
        raise
