"""Arrays whose values show where a sample came from."""

import numpy as np

import blazarr as bz


def numbered(shape, chunks, store=None, dtype="i8", **options):
    values = 1 + np.arange(np.prod(shape)).reshape(shape)
    return bz.create_array(
        {} if store is None else store, data=values.astype(dtype), chunks=chunks, **options
    )
