"""What a padded reader puts beside an item's values, or in their place."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from blazarr._create.data_type import DType, NDArray
from blazarr._io.missing_values import in_memory, with_mask
from blazarr._padded.tree import Field, Tree, leaves

_MODES = ("constant", "edge", "linear")


def _refuse_masks(what: str, values: Any) -> None:
    """The results have no masks, so what lies under one would pass for data."""
    if np.ma.is_masked(in_memory(values)):
        raise ValueError(f"{what} has masked values: call filled() on it")


def _element(name: str, value: Any, dtype: DType) -> bytes:
    """The bytes of a constant pad. Empty bytes stand for zero, which suits every type."""
    if isinstance(value, int) and value == 0:
        return b""
    _refuse_masks("pad", value)
    try:
        with np.errstate(all="raise"):
            element = np.empty(1, dtype)
            element[0] = value
        if dtype.kind in "biu" and element[0] != value:
            raise ValueError("the value would change")
    except (ArithmeticError, TypeError, ValueError) as error:
        field = f" field {name!r} of" if name else ""
        raise ValueError(f"cannot pad{field} {dtype} with {value!r}: {error}") from None
    return element.tobytes()


class Padder:
    """Each field's pad and filler. `finish` applies callables and filler; the engine, the rest."""

    def __init__(self, skeleton: Tree, fields: list[Field], pad: Tree, filler: Tree) -> None:
        if isinstance(skeleton, str) and isinstance(pad, Mapping):
            raise ValueError("pad is given by field, but the items are arrays")
        self._fields = fields
        self._pads = dict(leaves(skeleton, pad, "pad", partial=True))
        self._callables = [
            (number, self._pads[name])
            for number, (name, _, _) in enumerate(fields)
            if callable(self._pads.get(name))
        ]
        given = filler() if callable(filler) else filler
        fillers = {} if given is None else dict(leaves(skeleton, given, "filler", partial=True))
        for values in fillers.values():
            _refuse_masks("filler", values)
        self._fillers = [
            (number, np.broadcast_to(np.array(fillers[name], dtype), shape))
            for number, (name, shape, dtype) in enumerate(fields)
            if name in fillers
        ]

    @property
    def has_work(self) -> bool:
        """Whether `finish` may change anything."""
        return bool(self._callables or self._fillers)

    def for_engine(self) -> list[tuple[int, bytes]]:
        return [self._mode(name, dtype) for name, _, dtype in self._fields]

    def _mode(self, name: str, dtype: DType) -> tuple[int, bytes]:
        pad = self._pads.get(name, 0)
        if callable(pad):
            return 0, b""
        if isinstance(pad, str) and pad in _MODES[1:]:
            return _MODES.index(pad), b""
        if isinstance(pad, str) and dtype.kind not in "SUMm":
            raise ValueError(f"pad is a constant, 'edge', 'linear' or a callable, not {pad!r}")
        return 0, _element(name, pad, dtype)

    def finish(self, data: list[NDArray], padding: list[NDArray], row: Any, valid: bool) -> None:
        """Completes one item, which is at `row` in the buffers."""
        if not valid:
            for number, filler in self._fillers:
                data[number][row] = filler
            return
        for number, pad in self._callables:
            whole, widths = data[number][row], padding[number][row]
            if not widths.any():
                continue
            loaded = whole[tuple(map(slice, whole.shape - widths))]
            padded = with_mask(pad(loaded, tuple(widths.tolist())))
            _refuse_masks("what pad gave", padded)
            if padded.shape != whole.shape:
                raise ValueError(f"pad gave the shape {padded.shape}, not {whole.shape}")
            np.copyto(whole, padded, casting="same_kind")
