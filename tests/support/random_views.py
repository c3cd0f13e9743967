"""Seeded random arrays, views of them, and what NumPy says that those hold."""

import numpy as np
from random_arrays import pick, random_layout

import blazarr as bz

try:
    from ml_dtypes import bfloat16
except ImportError:  # The GPU bundle does not carry it.
    bfloat16 = "f2"

REAL = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def assert_same_bits(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if ours.tobytes() != theirs.tobytes():
        np.testing.assert_array_equal(ours, theirs)
        raise AssertionError("only the bits of zeros or NaNs differ")


def random_stored(random, store):
    """An array with some absent chunks, and its values. Half have rows that are long."""
    layout = random_layout(random)
    while layout["dtype"].kind == "c":
        layout = random_layout(random)
    if layout["shape"] and "shards" not in layout and random.random() < 0.5:
        layout["shape"] = (*layout["shape"][:-1], int(random.integers(30, 1500)))
        layout["chunks"] = (*layout["chunks"][:-1], int(random.integers(25, 1200)))
    array = bz.create_array(store, **layout)
    values = random.integers(0, 12, array.shape).astype(array.dtype)
    if array.dtype.kind == "f":
        values[random.random(array.shape) < 0.1] = np.nan
    values[tuple(slice(n // 2, None) for n in array.shape)] = array.fill_value
    array[...] = values
    return array, values


def random_coefficient(random, shape):
    if random.random() < 0.3:
        return None
    if random.random() < 0.5:
        return random.uniform(0.1, 3)
    own = [n if random.random() < 0.5 else 1 for n in shape]
    return random.uniform(0.1, 3, own[random.integers(len(own) + 1) :])


def converted(values, dtype, scale=None, offset=None, mask=(), masked=None):
    work = values
    if scale is not None or offset is not None:
        is_single = (
            np.can_cast(values.dtype, "f4") and dtype.kind not in "iu" and dtype.itemsize <= 4
        )
        work = values.astype("f4" if is_single else "f8")
        if scale is not None:
            work *= np.asarray(scale, work.dtype)
        if offset is not None:
            work += np.asarray(offset, work.dtype)
    with np.errstate(invalid="ignore"):
        result = work.astype(dtype)
    if len(mask):
        result[np.isin(values, mask)] = np.nan if masked is None else masked
    if masked is not None:
        result[np.isnan(work)] = masked
    return result


def random_view(random, array, values):
    """A view of `array`, which holds `values`, and the view's values."""
    dtype = np.dtype(pick(random, [*REAL, "f4", "f4", "f8", ">f4", bfloat16]))
    options = {name: random_coefficient(random, values.shape) for name in ("scale", "offset")}
    is_integer = dtype.kind in "iu"
    if is_integer or random.random() < 0.3:
        options["masked"] = 99
    if values.dtype.kind != "b":
        options["mask"] = random.integers(0, 12, random.integers(3))
    return array.astype(dtype, **options), converted(np.asarray(values), dtype, **options)
