"""As much of JAX as blazarr and its tests use, on the host double."""

import gpu_double
import numpy as np


class Array(gpu_double.Array):
    def __dlpack__(self, stream=None):
        """As before DLPack 1, whose capsule cannot say that the array is immutable."""
        return super().__dlpack__(stream)

    def __array__(self, dtype=None, copy=None):
        values = np.asarray(self.to_host(), dtype)
        values.flags.writeable = False
        return values


def device_put(values):
    return Array.holding(values, gpu_double.current_device())


def default_backend():
    return "gpu"
