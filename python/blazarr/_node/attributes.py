"""The user's attributes of an array or group."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from blazarr import _core, _json
from blazarr._display import html_table
from blazarr._storage.base import Store


class Attributes(MutableMapping[str, Any]):
    """A mapping that stores each change at once, and keeps what other writers have changed.

    A value is a copy: to change a list, assign it again.
    """

    def __init__(self, native: _core.Array | _core.Group, store: Store) -> None:
        self._native = native
        self._store = store  # a zip file stays open while something can write to it
        self._invalidate()

    def _invalidate(self) -> None:
        # A new function, so that a load that is under way cannot fill the new cache.
        native = self._native
        self._load: Callable[[], dict[str, Any]] = functools.cache(
            lambda: _json.loads(native.attributes()) or {}
        )

    def _edit(self, added: Mapping[str, Any], removed: Iterable[str] | None = ()) -> None:
        """Stores one change. If `removed` is None, all but `added` is removed."""
        keys = None if removed is None else _json.dumps(dict.fromkeys(removed))
        try:
            self._native.edit_attributes(_json.dumps(dict(added)), keys)
        finally:
            self._invalidate()

    def __getitem__(self, key: str) -> Any:
        return copy.deepcopy(self._load()[key])

    def __contains__(self, key: object) -> bool:
        return key in self._load()

    def __setitem__(self, key: str, value: Any) -> None:
        self._edit({key: value})

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._edit({}, removed=[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._load())

    def __len__(self) -> int:
        return len(self._load())

    def update(self, other: Any = (), /, **more: Any) -> None:
        """Adds or replaces several attributes with one write."""
        self._edit(dict(other, **more))

    def put(self, d: Mapping[str, Any]) -> None:
        """Replaces all attributes with one write."""
        self._edit(d, removed=None)

    def clear(self) -> None:
        self.put({})

    def asdict(self) -> dict[str, Any]:
        return copy.deepcopy(self._load())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.asdict(),)

    def __repr__(self) -> str:
        return repr(self._load())

    def _repr_html_(self) -> str:
        return html_table(self._load().items())
