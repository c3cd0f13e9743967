"""What the tests of streaming share."""

import os
import time
import traceback
import warnings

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


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.002)


def fork(work, *arguments):
    """Runs `work` in a child, and returns its process id."""
    with warnings.catch_warnings(action="ignore"):  # about this process's threads
        child = os.fork()
    if child:
        return child
    try:
        work(*arguments)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
