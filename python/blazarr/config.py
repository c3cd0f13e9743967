"""zarr-python's configuration, for the defaults of arrays.

The keys in `_DEFAULTS` take effect on arrays that are opened or created later. Any other key is
stored and has no effect. The engine's own settings belong to `blazarr.configure`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

__all__ = ["get", "reset", "set"]
__dir__ = __all__.copy  # so that imports are not offered

_DEFAULTS: dict[str, Any] = {
    "default_zarr_format": 3,
    "array.order": "C",
    "array.read_missing_chunks": True,
    "array.rectilinear_chunks": False,
    "array.target_shard_size_bytes": None,
    "array.write_empty_chunks": False,
}
_NO_DEFAULT: Any = object()

_values = dict(_DEFAULTS)


class _Change:
    """Makes a change at once. If used in a `with` block, it undoes the change at the end."""

    def __init__(self, changes: dict[str, Any]) -> None:
        self._added = changes.keys() - _values.keys()
        self._replaced = {key: _values[key] for key in changes.keys() & _values.keys()}
        _values.update(changes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        _values.update(self._replaced)
        for key in self._added:
            _values.pop(key, None)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def set(values: Mapping[str, Any] | None = None, /, **keywords: Any) -> _Change:
    """Changes keys, for good or for a `with` block. In a keyword, `__` stands for a dot."""
    dotted = {key.replace("__", "."): value for key, value in keywords.items()}
    return _Change(dict(_flatten({**(values or {}), **dotted})))


def get(key: str, default: Any = _NO_DEFAULT) -> Any:
    """The value of a key, or a dict of the keys below it."""
    if key in _values:
        return _values[key]
    prefix = key + "."
    names = [name.removeprefix(prefix).split(".")[0] for name in _values if name.startswith(prefix)]
    if names:
        return {name: get(prefix + name) for name in names}
    if default is _NO_DEFAULT:
        raise KeyError(key)
    return default


def reset() -> None:
    """Goes back to the defaults."""
    _values.update(_DEFAULTS)
    for key in _values.keys() - _DEFAULTS.keys():
        del _values[key]
