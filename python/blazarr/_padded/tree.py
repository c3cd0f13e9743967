"""Nested dicts, lists and tuples of arrays, which the engine sees as named fields.

A skeleton is such a tree with each leaf replaced by its name: its path, joined with "/".
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from blazarr._create.data_type import DType

Tree: TypeAlias = Any
Field: TypeAlias = tuple[str, tuple[int, ...], DType]


@dataclass(frozen=True)
class Structure:
    """The shape and type of an array."""

    shape: tuple[int, ...]
    dtype: DType


def _children(tree: Tree) -> dict[Any, Tree] | None:
    if isinstance(tree, Mapping):
        return dict(tree)
    return dict(enumerate(tree)) if isinstance(tree, list | tuple) else None


def _like(tree: Tree, children: dict[Any, Tree]) -> Tree:
    if isinstance(tree, Mapping):
        return children
    return getattr(tree, "_make", type(tree))(children.values())


def _shape_and_type(tree: Tree) -> tuple[Any, Any] | None:
    if hasattr(tree, "shape") and hasattr(tree, "dtype"):
        return tree.shape, tree.dtype
    is_pair = isinstance(tree, tuple) and len(tree) == 2
    return tree if is_pair and isinstance(tree[1], str | type | np.dtype) else None


def describe(structure: Tree) -> tuple[Tree, list[Field]]:
    """The skeleton and fields of a tree whose leaves have `shape` and `dtype`, or are that pair."""
    fields: list[Field] = []

    def visit(tree: Tree, path: tuple[str, ...]) -> Tree:
        if leaf := _shape_and_type(tree):
            name = "/".join(path)
            fields.append((name, tuple(map(operator.index, leaf[0])), np.dtype(leaf[1])))
            return name
        children = _children(tree)
        if children is None:
            raise TypeError(f"a structure needs a shape and a dtype, and {tree!r} has neither")
        return _like(tree, {k: visit(child, (*path, str(k))) for k, child in children.items()})

    skeleton = visit(structure, ())
    if not fields or len({field[0] for field in fields}) < len(fields):
        raise ValueError(f"a structure needs fields with distinct paths, not {skeleton!r}")
    return skeleton, fields


def build(skeleton: Tree, leaf: Callable[[str], Any]) -> Tree:
    """The tree that has `leaf(name)` in the place of each name."""
    children = _children(skeleton)
    if children is None:
        return leaf(skeleton)
    return _like(skeleton, {key: build(child, leaf) for key, child in children.items()})


def leaves(
    skeleton: Tree, tree: Tree, what: str, *, partial: bool = False
) -> Iterator[tuple[str, Any]]:
    """Pairs each name in `skeleton` with the value that `tree` has in the same place.

    If `partial`, the tree may leave names out, and one value may stand for a whole branch.
    """
    wanted = _children(skeleton)
    if wanted is None:
        yield skeleton, tree
        return
    given = _children(tree)
    if given is None and partial:
        given = dict.fromkeys(wanted, tree)
    if given is None or not (
        given.keys() <= wanted.keys() if partial else given.keys() == wanted.keys()
    ):
        raise ValueError(f"{what} has the fields {list(given or ())}, not {list(wanted)}")
    for key, child in given.items():
        yield from leaves(wanted[key], child, what, partial=partial)
