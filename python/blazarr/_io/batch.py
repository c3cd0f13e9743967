"""Many selections in one read."""

from collections.abc import Iterable
from typing import Any

from blazarr import _core
from blazarr._gpu.arrays import output_on
from blazarr._node.array import Array, Missing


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
    requests, targets, fields = [], [], []
    for pair in reads:
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError("read_batch takes a list of pairs: (array, selection)")
        array, selection = pair
        if not isinstance(array, Array):
            raise TypeError(f"read_batch reads blazarr arrays, not {type(array).__name__}")
        selection, chosen = array._access.split(selection)
        fields.append(chosen)
        requests.append((array._native, selection, array._raises_missing(missing)))
        targets.append(array._target)
    has_fields = any(fields)
    if out is None:
        if device is None and not has_fields:
            return _core.read_apart(requests, targets)
        out = [None] * len(requests)
    is_stacked = not isinstance(out, list | tuple)
    if is_stacked and not has_fields:
        return _core.read_stacked(requests, output_on(device, out, None))
    if len(out) != len(requests):
        raise ValueError(f"out has {len(out)} arrays for {len(requests)} selections")
    rows = [out[i, ...] for i in range(len(out))] if is_stacked else out
    outs = [output_on(device, *pair) for pair in zip(rows, targets, strict=True)]
    if not has_fields:
        return _core.read_apart(requests, outs)
    pairs = list(zip(fields, outs, strict=True))
    for chosen, own in pairs:
        if chosen:
            chosen.check_output(own)
    records = _core.read_apart(requests, [None if chosen else own for chosen, own in pairs])
    results = [
        chosen.take(read, own) if chosen else read
        for (chosen, own), read in zip(pairs, records, strict=True)
    ]
    return out if is_stacked else results
