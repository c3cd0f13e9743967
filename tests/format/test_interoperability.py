"""zarr-python and TensorStore read what we write, and we read what they write."""

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from peers import open_tensorstore
from random_arrays import random_layout, random_slice, random_values

import blazarr as bz


class ZarrPython:
    def __init__(self, path, _zarr_format):
        self.array = zarr.open_array(path, mode="r+")

    def read(self):
        return self.array[...]

    def write(self, key, values):
        self.array[key] = values


class TensorStore:
    def __init__(self, path, zarr_format):
        self.array = open_tensorstore(path, zarr_format)

    def read(self):
        return self.array.read().result()

    def write(self, key, values):
        self.array[key] = values.astype(values.dtype.newbyteorder("="))


def random_box(random, shape):
    bounds = (random_slice(random, n).indices(n)[:2] for n in shape)
    return tuple(slice(max(min(pair), 0), max(*pair, 0)) for pair in bounds)


@pytest.mark.parametrize("peer_type", [ZarrPython, TensorStore])
@pytest.mark.parametrize("seed", range(100))
def test_taking_turns_with_a_peer(tmp_path, peer_type, seed):
    random = np.random.default_rng(seed)
    layout = random_layout(random)
    ours = bz.create_array(tmp_path, **layout)
    peer = peer_type(tmp_path, layout["zarr_format"])
    model = np.full(ours.shape, ours.fill_value, layout["dtype"])
    for turn in range(4):
        key = random_box(random, model.shape)
        values = random_values(random, np.shape(model[key]), model.dtype)
        model[key] = values
        if turn % 2 == seed % 2:
            ours[key] = values
            assert_array_equal(peer.read(), model)
        else:
            peer.write(key, values)
            assert_array_equal(ours[...], model)
