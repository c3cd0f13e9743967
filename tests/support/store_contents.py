"""Filling a store, reading and damaging its files, and leaving a copy of it unfinished."""

from pathlib import Path

import numpy as np
import pytest

import blazarr as bz


class Stop(Exception):
    pass


def files_in(folder):
    """The bytes of every file, by its path from `folder`."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def chunks_in(folder):
    return {key: data for key, data in files_in(folder).items() if key[-1].isdigit()}


def noise(shape, dtype="i4"):
    return np.random.default_rng(0).integers(1, 30_000, shape).astype(dtype)


def stored(place, shape=(12, 10), chunks=(4, 5), **options):
    """Makes an array with no chunk absent, and gives its values."""
    values = noise(shape)
    bz.create_array(place, data=values, chunks=chunks, **options)
    return values


def flip_byte(file, at=None):
    data = bytearray(file.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 0x55
    file.write_bytes(data)


def stop_copy(source, target, share=0.0, **options):
    """Leaves a copy unfinished, once it has done more than `share` of its work."""

    def progress(done, total):
        if done > share * total:
            raise Stop

    with pytest.raises(Stop):
        bz.copy(source, target, progress=progress, **options)
