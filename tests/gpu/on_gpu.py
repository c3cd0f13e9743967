"""Sample arrays and checks for the tests of the device path."""

import cupy
import numpy as np
from numpy.testing import assert_array_equal

import blazarr as bz

ZSTD = {"name": "zstd", "configuration": {"level": 1, "checksum": False}}
SHUFFLE = {"id": "shuffle", "elementsize": 4}


def assert_holds(on_gpu, expected):
    values = on_gpu.get() if isinstance(on_gpu, cupy.ndarray) else on_gpu.cpu().numpy()
    assert_array_equal(values, expected, strict=True)


def sample(shape=(40, 50), dtype="i4"):
    """Compressible, and with no chunk of zeros."""
    return (1 + np.arange(np.prod(shape)).reshape(shape) // 3 % 1000).astype(dtype)


def stored(store=None, values=None, chunks=(10, 25), compressors="lz4", **options):
    values = sample() if values is None else values
    store = {} if store is None else store
    return bz.create_array(store, data=values, chunks=chunks, compressors=compressors, **options)


def counted(work):
    with bz.profile() as profile:
        work()
    return profile.stats
