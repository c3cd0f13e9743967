"""Many selections in one read."""

from collections.abc import Iterable
from typing import Any

from . import _core
from ._array import Array, Missing
from ._device import output_on


def read_batch(
    reads: Iterable[tuple[Array, Any]],
    *,
    out: Any = None,
    missing: Missing | None = None,
    device: str | None = None,
) -> Any:
    """Reads `array[selection]` for each pair, in one plan. A chunk is decoded at most once.

    Args:
        reads: Pairs of an array and a selection.
        out: One writable array with a row for each pair, or a list with an array for each.
        missing: As in `Array.read`.
        device: As in `Array.read`.

    Returns:
        A list of the results, or `out` if that is one array.
    """
    requests, targets = [], []
    for pair in reads:
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError("read_batch takes a list of pairs: (array, selection)")
        array, selection = pair
        if not isinstance(array, Array):
            raise TypeError(f"read_batch reads blazarr arrays, not {type(array).__name__}")
        requests.append((array._native, selection, array._raises_missing(missing)))
        targets.append(array._target)
    if out is None:
        if device is None:
            return _core.read_apart(requests, targets)
        out = [None] * len(requests)
    if not isinstance(out, list | tuple):
        return _core.read_stacked(requests, output_on(device, out, None))
    if len(out) != len(requests):
        raise ValueError(f"out has {len(out)} arrays for {len(requests)} selections")
    outs = [output_on(device, *pair) for pair in zip(out, targets, strict=True)]
    return _core.read_apart(requests, outs)
