"""JAX's arrays on a GPU are values, and never outputs."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from on_gpu import sample, stored

import blazarr as bz


@pytest.fixture
def jax():
    """Imported late, since its threads do not survive the fork of an earlier test."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip("jax", reason="JAX is not installed")
    if module.default_backend() != "gpu":
        pytest.skip("JAX is installed without its support for GPUs")
    return module


def test_an_array_is_written(jax):
    array = stored()
    array[...] = jax.device_put(-sample())
    assert_array_equal(array[...], -sample())


CALLS = {
    "read": lambda array, out: array.read(out=out),
    "device": lambda array, out: array.read(out=out, device="cuda"),
    "read_async": lambda array, out: array.read_async(out=out).result(),
    "selection": lambda array, out: array.get_orthogonal_selection(np.s_[:, :], out=out),
    "batch": lambda array, out: bz.read_batch([(array, ...)], out=[out]),
    "stacked": lambda array, out: bz.read_batch([(array, row) for row in range(40)], out=out),
    "codec": lambda array, out: bz.cuda.LZ4().decode(bz.cuda.LZ4().encode(sample()), out=out),
}


@pytest.mark.parametrize("call", CALLS)
def test_an_array_is_refused_as_an_output(jax, call):
    out = jax.device_put(-sample())
    with pytest.raises(ValueError, match="out is read-only: JAX's arrays are immutable"):
        CALLS[call](stored(), out)
    assert_array_equal(np.asarray(out), -sample())
