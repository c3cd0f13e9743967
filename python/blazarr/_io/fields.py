"""Selections that name fields of a structured array."""

from typing import Any, TypeAlias

import numpy as np

from blazarr import _core
from blazarr._create.data_type import DType, NDArray
from blazarr._gpu.arrays import Target
from blazarr._io.missing_values import filled
from blazarr.errors import UnsupportedError

Fields: TypeAlias = str | list[str] | tuple[str, ...]


def split_names(selection: Any) -> tuple[Any, Fields | None]:
    """Separates the names of fields from a selection."""
    if isinstance(selection, str):
        return ..., selection
    if isinstance(selection, list) and selection and all(isinstance(s, str) for s in selection):
        return ..., selection
    if not isinstance(selection, tuple):
        return selection, None
    names = [part for part in selection if isinstance(part, str)]
    rest = tuple(part for part in selection if not isinstance(part, str))
    return rest, names[0] if len(names) == 1 else names


class ChosenFields:
    """One field, or a list of them."""

    def __init__(self, fields: Fields, dtype: DType) -> None:
        self._names = [fields] if isinstance(fields, str) else list(fields)
        for name in self._names:
            if name not in (dtype.names or ()):
                raise IndexError(f"{dtype} has no field {name!r}")
        self._index = fields if isinstance(fields, str) else self._names
        self._dtype = dtype

    def byte_ranges(self) -> list[tuple[int, int]]:
        layout: Any = self._dtype.fields
        return [(layout[name][1], layout[name][0].itemsize) for name in self._names]

    def check_output(self, out: Any, zero_copy: bool = False) -> None:
        if isinstance(out, Target):
            raise UnsupportedError("fields cannot be selected in a read to a GPU")
        if zero_copy:
            raise ValueError("fields are copied out of their records, so zero_copy cannot hold")

    def take(self, records: Any, out: Any) -> Any:
        """These fields of the records that were read."""
        values = np.asarray(records)[self._index]
        if not isinstance(self._index, str):
            values = values.astype([(name, self._dtype[name]) for name in self._names])
        if out is None:
            return values.copy()[()]
        np.copyto(out, values, casting="no")
        return out

    def as_records(self, values: Any, array: _core.Array, selection: Any, mode: int) -> NDArray:
        """Records that have `values` in these fields. The engine ignores their other bytes."""
        fill = array.fill_element()[self._index].flat[:1].reshape(())
        values = filled(values, fill, fill.dtype.kind in "SU")
        is_one = isinstance(values, int | float | complex | str | bytes | np.generic)
        records = np.zeros(() if is_one else array.selection_shape(selection, mode), self._dtype)
        records[self._index] = values
        return records
