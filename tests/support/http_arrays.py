"""Arrays that the tests of HTTP share."""

import os
import time

import numpy as np

import blazarr as bz

VALUES = np.random.default_rng(0).integers(1, 1 << 30, (64, 4096), dtype="i4")


def write(folder, sharded, values=VALUES):
    shards = (32, 4096) if sharded else None
    return bz.create_array(folder, data=values, chunks=(8, 4096), shards=shards, overwrite=True)


def age(folder):
    """Backdates the files, since reading a very new object costs a request for the metadata."""
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 60,) * 2)


def opened(url, **options):
    return bz.open_array(url, storage_options=options)


def check(array):
    np.testing.assert_array_equal(array[9:11], VALUES[9:11])
    np.testing.assert_array_equal(array[20], VALUES[20])
    np.testing.assert_array_equal(array[...], VALUES)
