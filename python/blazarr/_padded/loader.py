"""A padded reader's items, when the user's own functions read them."""

import errno
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from blazarr._create.data_type import NDArray
from blazarr._io.missing_values import with_mask
from blazarr._padded.tree import Field, Tree, describe, leaves

_Result = TypeVar("_Result")
# These are no fault of an item, so they are raised and never turned into filler.
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def _common_length(lists: Sequence[Any]) -> int:
    for values in lists:
        if not isinstance(values, list):
            raise ValueError(f"each argument is a list of the items' values, not {values!r:.60}")
    lengths = {len(values) for values in lists}
    if len(lengths) > 1:
        raise ValueError(f"the lists of arguments differ in length: {sorted(lengths)}")
    if not any(lengths):
        raise ValueError("there are no items: give a list with an argument for each")
    return lengths.pop()


class Loader:
    """Runs the user's functions. The engine calls `probe` and `load`, from any thread.

    If an item fails, they keep the exception in `causes` and return its text.
    """

    def __init__(
        self,
        load: Callable[..., Tree],
        probe: Callable[..., Tree] | None,
        args: Sequence[list[Any]],
        keywords: Mapping[str, list[Any]],
        common_keywords: Mapping[str, Any],
    ) -> None:
        self._count = _common_length([*args, *keywords.values()])
        if twice := keywords.keys() & common_keywords.keys():
            raise ValueError(f"{sorted(twice)} are in both keywords and common_keywords")
        self._load, self._probe = load, probe
        self._args = [list(values) for values in args]
        self._keywords = {name: list(values) for name, values in keywords.items()}
        self._common_keywords = dict(common_keywords)
        self._first_skeleton: dict[None, Tree] = {}  # a dict, since `setdefault` is atomic
        self.causes: dict[int, Exception] = {}

    def __len__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"causes": {}, "_probe": None}

    @property
    def skeleton(self) -> Tree:
        return self._first_skeleton[None]

    def fields_of(self, index: int, structure: Tree) -> list[Field]:
        """Flattens an item's structure. All items must be nested as the first one is."""
        skeleton, fields = describe(structure)
        if self._first_skeleton.setdefault(None, skeleton) != skeleton:
            raise ValueError(f"item {index} has the fields {skeleton!r}, not {self.skeleton!r}")
        return fields

    def probe(self, index: int) -> list[Field] | str:
        if self._probe is None:
            raise ValueError("without a probe, structures must be given")
        try:
            structure = self._call(self._probe, index)
        except Exception as error:
            return self._failed(index, error)
        return self.fields_of(index, structure)

    def load(self, index: int) -> dict[str, NDArray] | str:
        try:
            tree = self._call(self._load, index)
        except Exception as error:
            return self._failed(index, error)
        found = dict(leaves(self.skeleton, tree, f"item {index}"))
        try:  # a leaf may be lazy, as an HDF5 dataset is
            arrays = {name: with_mask(leaf) for name, leaf in found.items()}
        except Exception as error:
            return self._failed(index, error)
        if any(map(np.ma.is_masked, arrays.values())):
            raise ValueError(f"item {index} has masked values: have `load` call filled() on it")
        return {name: np.asarray(array) for name, array in arrays.items()}

    def _call(self, function: Callable[..., _Result], index: int) -> _Result:
        keywords = {name: values[index] for name, values in self._keywords.items()}
        return function(*(a[index] for a in self._args), **keywords, **self._common_keywords)

    def _failed(self, index: int, error: Exception) -> str:
        if isinstance(error, MemoryError) or (
            isinstance(error, OSError) and error.errno in _OUT_OF_RESOURCES
        ):
            raise error
        traceback.clear_frames(error.__traceback__)  # the frames would keep the item's data alive
        self.causes[index] = error
        return repr(error)
