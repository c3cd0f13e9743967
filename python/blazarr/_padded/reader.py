"""Items of different sizes, some perhaps unreadable, all read at one shape."""

import logging
import operator
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from blazarr import _core, config
from blazarr._arguments import integer, text
from blazarr._create.data_type import NDArray
from blazarr._gpu.arrays import HOST, target_on
from blazarr._node.array import Array
from blazarr._node.group import Group
from blazarr._padded.loader import Loader
from blazarr._padded.padding import Padder
from blazarr._padded.tree import Field, Structure, Tree, build, describe
from blazarr._storage.location import StoreLike, locate

Item: TypeAlias = Array | Group | StoreLike
_Flat: TypeAlias = tuple[list[NDArray], list[NDArray], Any]

_log = logging.getLogger("blazarr.padded")


def _resolved(item: Item) -> Item:
    """The item, with a file's path made absolute. Such a file is not opened, even if a zip."""
    if isinstance(item, str | os.PathLike) and "://" not in os.fsdecode(item):
        return _core.local_path(item)
    return item if isinstance(item, Array | Group) else locate(item, None, "r")


def _for_engine(item: Any, raise_missing: bool) -> tuple[Any, bool]:
    """Where the item is, and whether an absent chunk makes it invalid."""
    if isinstance(item, Array):
        return item._native, item._raises_missing(None)
    return item if isinstance(item, str) else item._native, raise_missing


def _picklable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))
    return error


class PaddedReader:
    """Reads each item at the shape of the largest, and filler for one that cannot be read.

    It is thread-safe, survives a fork, and pickles.

    Args:
        items: Arrays or groups, open or as paths.
        fields: The arrays to read of each group. By default, those that at least half of them have.
        pad: A constant, "edge", "linear", or `pad(values, padding)` that returns the padded array.
            A dict gives one for each field.
        prefetch: How many of the coming items are read in the background.
        structures: For each item, what has its `shape` and `dtype`: by field for a group, or None
            to leave it out of the sizes. With these, nothing is probed.
        known_failures: The indices of items that are never opened.
        filler: Replaces the zeros of an invalid item: values that broadcast to `out_structure`,
            for all fields or by field, or a function that returns them.
        device: Where the data goes, as in `Array.read`. Padding and validity stay on the host.
    """

    _raise_missing = False

    def __init__(
        self,
        items: Iterable[Item],
        *,
        fields: Sequence[str] | None = None,
        pad: Any = 0,
        prefetch: int = 2,
        structures: Sequence[Any] | None = None,
        known_failures: Iterable[int] = (),
        filler: Any = None,
        device: str | None = None,
    ) -> None:
        if isinstance(items, str | os.PathLike | Array | Group):
            raise TypeError("items is a list of arrays, groups or paths")
        names = [fields] if isinstance(fields, str) else list(dict.fromkeys(fields or ()))
        if fields is not None and not (names and all(names)):
            raise ValueError("fields must name at least one array")
        given = (
            None
            if structures is None
            else [[] if s is None else describe(s)[1] for s in structures]
        )
        self._target = target_on(device)
        self._raise_missing = not config.get("array.read_missing_chunks")
        resolved = list(map(_resolved, items))
        self._start(resolved, names, pad, filler, prefetch, given, known_failures)

    @classmethod
    def from_loader(
        cls,
        load: Callable[..., Any],
        probe: Callable[..., Any] | None,
        *args: list[Any],
        keywords: Mapping[str, list[Any]] | None = None,
        common_keywords: Mapping[str, Any] | None = None,
        filler: Any = None,
        pad: Any = 0,
        prefetch: int = 2,
        structures: Sequence[Any] | None = None,
        known_failures: Iterable[int] = (),
        device: str | None = None,
    ) -> Self:
        """A reader of any format. Its other arguments are the constructor's.

        Args:
            load: Returns an item's arrays, in nested dicts, lists and tuples.
            probe: Returns the same nest, of anything with `shape` and `dtype`. It may overestimate.
                Both are called from several threads at once, unless `prefetch` is 0.
            args: For each positional argument of the two, a list of the items' values.
            keywords: The same for keyword arguments.
            common_keywords: Keyword arguments that are the same for all items.
        """
        loader = Loader(load, probe, args, keywords or {}, common_keywords or {})
        given = None
        if structures is not None:
            given = [[] if s is None else loader.fields_of(i, s) for i, s in enumerate(structures)]
        reader = cls.__new__(cls)
        reader._target = target_on(device)
        reader._start(loader, [], pad, filler, prefetch, given, known_failures)
        return reader

    def _start(
        self,
        items: list[Item] | Loader,
        names: list[str],
        pad: Any,
        filler: Any,
        prefetch: int,
        structures: list[list[Field]] | None,
        known_failures: Iterable[int],
    ) -> None:
        def choose_pads(fields: list[Field]) -> tuple[list[tuple[int, bytes]], int]:
            self._fields = [(name, tuple(shape), dtype) for name, shape, dtype in fields]
            self._names = [field[0] for field in fields]
            by_name = {name: name for name in self._names} if self._names[0] else ""
            self._skeleton = items.skeleton if isinstance(items, Loader) else by_name
            self._padder = Padder(self._skeleton, self._fields, pad, filler)
            target = None if self._padder.has_work else self._target
            return self._padder.for_engine(), HOST if target is None else target.number

        prefetch = integer("prefetch", prefetch)
        self._items, self._options = items, (pad, filler, prefetch)
        self._causes: dict[int, Exception] = items.causes if isinstance(items, Loader) else {}
        known = [integer("a known failure", index, 64) for index in known_failures]
        source = (
            items
            if isinstance(items, Loader)
            else [_for_engine(item, self._raise_missing) for item in items]
        )
        names = [text("a field", name) for name in names]
        self._native = _core.padded_reader(source, names, prefetch, structures, known, choose_pads)
        self._total_nbytes = self._native.total_nbytes()
        self._known = self.failures
        for index in sorted(self._known.keys() - {i % len(items) for i in known}):
            _log.warning("item %d cannot be probed: %s", index, repr(self._known[index]))

    @property
    def count(self) -> int:
        return len(self._items)

    def __len__(self) -> int:
        return self.count

    @property
    def out_structure(self) -> Any:
        """What `read` gives: a `Structure` for each field, the largest on each axis."""
        return self._tree([Structure(shape, dtype) for _, shape, dtype in self._fields])

    @property
    def total_nbytes(self) -> int:
        """The size of all items, before padding."""
        return self._total_nbytes

    def read(self, index: int) -> tuple[Any, Any, bool]:
        """The item's data, how much of each axis is padding (int32), and whether it is valid.

        An item that cannot be read gives filler and no padding. The arrays are the caller's own.
        """
        return self._nest(self._read_flat(index))

    def read_batch(self, indices: Iterable[int]) -> tuple[Any, Any, NDArray]:
        """As `read`, with a first axis for the items in each of the three."""
        return self._nest(self._read_batch_flat(indices))

    def read_filler(self) -> tuple[Any, Any, bool]:
        """What an invalid item gives, with no I/O."""
        return self._nest(self._filler_flat())

    def __iter__(self) -> Iterator[tuple[Any, Any, bool]]:
        return map(self.read, range(self.count))

    @property
    def failures(self) -> dict[int, Exception]:
        """The exception of each item that has failed, in the order of their indices."""
        return {i: self._causes.get(i, error) for i, error in self._native.failures().items()}

    @property
    def failed_indices(self) -> list[int]:
        return list(self._native.failures())

    def reset_failures(self) -> None:
        """Forgets all but the known failures and the failed probes."""
        self._native.reset_failures()

    def _checked(self, index: Any) -> int:
        number = operator.index(index)
        if not -self.count <= number < self.count:
            raise IndexError(f"index {number} is out of range for {self.count} items")
        return number % self.count

    def _read_flat(self, index: Any) -> _Flat:
        number = self._checked(index)
        data, padding, (end,) = self._native.read(number, self._target)
        valid = self._report(number, *end)
        self._padder.finish(data, padding, ..., valid)
        return self._uploaded(data), padding, valid

    def _read_batch_flat(self, indices: Iterable[int]) -> _Flat:
        checked = list(map(self._checked, indices))
        data, padding, ends = self._native.read_batch(checked, self._target)
        valid = np.array(
            [self._report(i, *end) for i, end in zip(checked, ends, strict=True)], bool
        )
        for row, is_valid in enumerate(valid):
            self._padder.finish(data, padding, (row, ...), is_valid)
        return self._uploaded(data), padding, valid

    def _filler_flat(self) -> _Flat:
        data, padding, _ = self._native.read(None, self._target)
        self._padder.finish(data, padding, ..., False)
        return self._uploaded(data), padding, False

    def _uploaded(self, data: list[NDArray]) -> list[Any]:
        """Uploads data that the engine left on the host for `Padder.finish`."""
        if self._target is None or not self._padder.has_work:
            return data
        return [_core.upload(field, self._target) for field in data]

    def _tree(self, values: Sequence[Any]) -> Tree:
        return build(self._skeleton, dict(zip(self._names, values, strict=True)).__getitem__)

    def _nest(self, flat: tuple[Sequence[Any], Sequence[Any], Any]) -> tuple[Any, Any, Any]:
        return self._tree(flat[0]), self._tree(flat[1]), flat[2]

    def _report(self, index: int, error: Exception | None, seconds: float) -> bool:
        """Logs how a read went, and returns whether the item is valid."""
        if error is None:
            _log.debug("item %d was read in %.3f s", index, seconds)
        else:
            level = logging.DEBUG if index in self._known else logging.WARNING
            _log.log(level, "item %d gives filler: %s", index, repr(self._causes.get(index, error)))
        return error is None

    def __getstate__(self) -> tuple[Any, ...]:
        known = {index: _picklable(error) for index, error in self._known.items()}
        probed = self._fields, self._total_nbytes, known
        return self._items, self._options, probed, self._raise_missing, self._target

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        items, (pad, filler, prefetch), probed, self._raise_missing, self._target = state
        fields, total_nbytes, known = probed
        # Giving the padded shapes as the first item's keeps the engine from probing again.
        structures = [fields] + [[]] * (len(items) - 1)
        self._start(items, [], pad, filler, prefetch, structures, known)
        self._total_nbytes, self._known = total_nbytes, known
        self._causes.update(known)

    def __repr__(self) -> str:
        return f"<blazarr.PaddedReader of {self.count} items: {self.out_structure}>"
