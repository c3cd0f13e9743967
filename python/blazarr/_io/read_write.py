"""Reads and writes that need more than the engine's own: fields, and an array's configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy as np

from blazarr import _core, config
from blazarr._create.data_type import NDArray
from blazarr._gpu.arrays import Target
from blazarr._io.fields import ChosenFields, Fields, split_names
from blazarr._storage.base import Store

# The engine's numbers for the ways to interpret a selection.
NUMPY: Final = 0
ORTHOGONAL: Final = 1
BLOCKS: Final = 2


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


class Access:
    """Reads and writes for an `Array`. It has no reference to it, so that there is no cycle."""

    def __init__(
        self,
        native: _core.Array,
        store: Store,
        settings: ArrayConfig,
        target: Target | None,
    ) -> None:
        self._native = native
        self._store = store  # a zip file stays open while something can write to it
        self._settings = settings
        self._target = target
        self._has_fields = native.dtype.names is not None

    @property
    def is_plain(self) -> bool:
        """Whether the engine's `read`, with no options, does all that `read` does."""
        settings = self._settings
        is_special = self._has_fields or self._target is not None
        return settings.read_missing_chunks and settings.order == "C" and not is_special

    def split(
        self, selection: Any, fields: Fields | None = None
    ) -> tuple[Any, ChosenFields | None]:
        if self._has_fields and not fields:
            selection, fields = split_names(selection)
        return selection, ChosenFields(fields, self._native.dtype) if fields else None

    def read(
        self, selection: Any, mode: int = NUMPY, out: Any = None, fields: Fields | None = None
    ) -> Any:
        selection, chosen = self.split(selection, fields)
        raise_missing = not self._settings.read_missing_chunks
        if out is None:
            out = self._target
        if chosen:
            chosen.check_output(out)
            result = chosen.take(self._native.read(selection, mode, None, raise_missing), out)
        else:
            result = self._native.read(selection, mode, out, raise_missing)
        if self._settings.order == "F" and out is None and np.ndim(result) > 1:
            return np.asfortranarray(result)
        return result

    def _to_write(
        self, selection: Any, values: Any, mode: int, fields: Fields | None
    ) -> tuple[Any, Any, int, bool, list[tuple[int, int]] | None]:
        selection, chosen = self.split(selection, fields)
        if chosen:
            values = chosen.as_records(values, self._native, selection, mode)
        keep_empty = self._settings.write_empty_chunks
        return selection, values, mode, keep_empty, chosen.byte_ranges() if chosen else None

    def write(
        self, selection: Any, values: Any, mode: int = NUMPY, fields: Fields | None = None
    ) -> None:
        self._native.write(*self._to_write(selection, values, mode, fields))

    def write_async(self, selection: Any, values: Any) -> _core.Task:
        return self._native.write_async(*self._to_write(selection, values, NUMPY, None))


class Indexer:
    """The type of `oindex`, `vindex` and `blocks`."""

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
    """Checks that `mask` is one, since plain indexing would accept other arrays too."""
    checked = np.asarray(mask[0] if isinstance(mask, tuple) and len(mask) == 1 else mask)
    if checked.dtype != bool or checked.shape != shape:
        raise IndexError(f"a mask must be a boolean array of shape {shape}")
    return checked
