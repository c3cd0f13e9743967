"""Creates a node together with its contents, so that a failure on the way destroys nothing."""

import contextlib
from collections.abc import Callable
from typing import Literal, TypeVar

from blazarr import _core
from blazarr._storage.base import LocalStore, StorePath

_Node = TypeVar("_Node")


def create_and_fill(
    place: StorePath,
    kind: Literal["array", "group"],
    overwrite: bool,
    create: Callable[[StorePath], _Node],
    fill: Callable[[_Node], None],
) -> _Node | None:
    """Returns the node, or None if it was staged elsewhere and moved, and so must be opened again.

    `fill` may read the node that is overwritten. If `fill` fails, the old node stays and nothing of
    the new one is left.
    """
    replacement = _core.begin_replacement(place._native, kind == "array") if overwrite else None
    node = None
    try:
        if replacement:
            folder, path = replacement.staging(place._native)
            node = create(StorePath(place.store if folder is None else LocalStore(folder), path))
        else:
            node = create(place)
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
                _core.erase_node(place._native)
        raise
