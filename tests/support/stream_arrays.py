"""Arrays of chains and draws for the tests of streaming, and values to push into them."""

import numpy as np

import blazarr as bz

NAMES = ("chain", "draw", "x", "y")


def chains(store, shape, chunks, shards=None, dtype="i4", **options):
    names = NAMES[: len(shape)]
    return bz.create_array(
        store,
        shape=shape,
        chunks=chunks,
        shards=shards,
        dtype=dtype,
        dimension_names=names,
        **options,
    )


def numbered(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype="i4").reshape(shape)


def push_all(writer, values, name="x"):
    for draw in range(values.shape[1]):
        for chain in range(values.shape[0]):
            writer.push(name, values[chain, draw], chain=chain, draw=draw)
