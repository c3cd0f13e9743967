"""Finds the slices that other libraries have spelled out as arrays of indices."""

import numpy as np

from blazarr._create.data_type import NDArray


def as_slice(indices: NDArray) -> slice | None:
    """The slice that picks the same as a list of indices, if they are evenly spaced."""
    if not indices.size:
        return None
    first, last = int(indices[0]), int(indices[-1])
    step = int(indices[1]) - first if indices.size > 1 else 1
    if not step or min(first, last) < 0 or last != first + step * (indices.size - 1):
        return None
    if indices.size > 2 and (np.diff(indices) != step).any():
        return None
    return slice(first, last + step if last + step >= 0 else None, step)


def without_repeats(indices: NDArray) -> NDArray:
    """Undoes broadcasting, also where the result has been copied."""
    for axis in range(indices.ndim):
        if indices.shape[axis] < 2 or not indices.size:
            continue
        along = np.moveaxis(indices, axis, -1)
        line = along[(0,) * (indices.ndim - 1)]  # one line rules out most arrays cheaply
        if line[0] == line[-1] and (not indices.strides[axis] or (along == along[..., :1]).all()):
            indices = indices[(slice(None),) * axis + (slice(1),)]
    return indices
