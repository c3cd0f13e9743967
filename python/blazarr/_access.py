"""Reads and writes that need more than the engine's own: fields, and an array's configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy as np

from . import _core, config
from ._device import Target
from ._dtype import DType, NDArray
from ._stores import Store
from .errors import UnsupportedError

# How the engine reads a selection.
NUMPY: Final = 0
ORTHOGONAL: Final = 1
BLOCKS: Final = 2

Fields: TypeAlias = str | list[str] | tuple[str, ...]


@dataclass(frozen=True)
class ArrayConfig:
    """How one handle reads and writes. None of it is stored."""

    order: str
    write_empty_chunks: bool
    read_missing_chunks: bool

    def __post_init__(self) -> None:
        if self.order not in ("C", "F"):
            raise ValueError(f"order must be 'C' or 'F', not {self.order!r}")

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


ConfigLike: TypeAlias = ArrayConfig | Mapping[str, Any]


def config_changes(given: ConfigLike | None) -> dict[str, Any]:
    """The settings that apply here, from a dict or an ArrayConfig of ours or zarr-python's."""
    if given is None:
        return {}
    settings = given if isinstance(given, Mapping) else vars(given)
    return {key: value for key, value in settings.items() if not key.startswith("sharding_")}


def parse_config(given: ConfigLike | None) -> ArrayConfig:
    """What is not given comes from `blazarr.config`."""
    defaults = {key: config.get("array." + key) for key in ArrayConfig.__annotations__}
    return ArrayConfig(**(defaults | config_changes(given)))


def _split_fields(selection: Any) -> tuple[Any, Fields | None]:
    """Takes the names of fields out of a selection."""
    if isinstance(selection, str):
        return ..., selection
    if isinstance(selection, list) and selection and all(isinstance(s, str) for s in selection):
        return ..., selection
    if not isinstance(selection, tuple):
        return selection, None
    names = [part for part in selection if isinstance(part, str)]
    rest = tuple(part for part in selection if not isinstance(part, str))
    return rest, names[0] if len(names) == 1 else names


def _field_index(fields: Fields, dtype: DType) -> str | list[str]:
    for name in [fields] if isinstance(fields, str) else fields:
        if name not in (dtype.names or ()):
            raise IndexError(f"{dtype} has no field {name!r}")
    return fields if isinstance(fields, str) else list(fields)


def _take_fields(records: NDArray, index: str | list[str]) -> NDArray:
    if isinstance(index, str):
        return records[index].copy()
    return records[index].astype([(name, records.dtype[name]) for name in index])


class Access:
    """An array's data. It does not refer to the array, which can thus be freed at once."""

    def __init__(
        self,
        native: _core.Array,
        store: Store,
        settings: ArrayConfig,
        target: Target | None,
        is_cached: bool,
    ) -> None:
        self._native = native
        self._store = store  # a zip file stays open while something can write to it
        self._settings = settings
        self._target = target
        self._is_cached = is_cached
        self._has_fields = native.dtype.names is not None

    @property
    def is_plain(self) -> bool:
        """Whether the engine's `read`, with no options, does all that `read` does."""
        settings = self._settings
        is_special = self._has_fields or self._target is not None
        return settings.read_missing_chunks and settings.order == "C" and not is_special

    def read(
        self, selection: Any, mode: int = NUMPY, out: Any = None, fields: Fields | None = None
    ) -> Any:
        if self._has_fields and not fields:
            selection, fields = _split_fields(selection)
        raise_missing = not self._settings.read_missing_chunks
        if out is None:
            out = self._target
        if fields:
            if isinstance(out, Target):
                raise UnsupportedError("fields cannot be selected in a read to a GPU")
            index = _field_index(fields, self._native.dtype)
            records = np.asarray(self._native.read(selection, mode, None, raise_missing))
            values = _take_fields(records, index)
            if out is not None:
                np.copyto(out, values, casting="no")
            result = values[()] if out is None else out
        else:
            result = self._native.read(selection, mode, out, raise_missing)
        if self._settings.order == "F" and out is None and np.ndim(result) > 1:
            return np.asfortranarray(result)
        return result

    def write(
        self, selection: Any, values: Any, mode: int = NUMPY, fields: Fields | None = None
    ) -> None:
        if self._has_fields and not fields:
            selection, fields = _split_fields(selection)
        if fields:
            index = _field_index(fields, self._native.dtype)
            if self._is_cached:  # the other fields are written back, and must not be stale
                self._native.refresh()
            records = np.array(self._native.read(selection, mode))
            records[index] = values
            values = records
        self._native.write(selection, values, mode, self._settings.write_empty_chunks)


class Indexer:
    """What `oindex`, `vindex` and `blocks` are."""

    def __init__(self, access: Access, mode: int) -> None:
        self._access = access
        self._mode = mode

    def __getitem__(self, selection: Any) -> Any:
        return self._access.read(selection, self._mode)

    def __setitem__(self, selection: Any, values: Any) -> None:
        self._access.write(selection, values, self._mode)


def as_points(selection: Any) -> Any:
    """A coordinate selection, in which an integer is a list of one."""
    if isinstance(selection, Mapping):
        return selection
    parts = selection if isinstance(selection, tuple) else (selection,)
    return tuple([part] if isinstance(part, int | np.integer) else part for part in parts)


def as_mask(mask: Any, shape: tuple[int, ...]) -> NDArray:
    """Refuses what plain indexing would take for something else."""
    checked = np.asarray(mask[0] if isinstance(mask, tuple) and len(mask) == 1 else mask)
    if checked.dtype != bool or checked.shape != shape:
        raise IndexError(f"a mask must be a boolean array of shape {shape}")
    return checked
