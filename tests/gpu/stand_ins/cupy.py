"""As much of CuPy as blazarr and its tests use, on the host double."""

from ctypes import c_int64, c_void_p
from types import SimpleNamespace

import gpu_double
import numpy as np


class Device:
    def __init__(self, number):
        self.id = number
        self._context = gpu_double.on_device(number)

    def __enter__(self):
        return self._context.__enter__()

    def __exit__(self, *raised):
        return self._context.__exit__(*raised)


class ndarray(gpu_double.Array):
    get = gpu_double.Array.to_host

    @property
    def device(self):
        return Device(self._memory.number)

    @property
    def __cuda_array_interface__(self):
        return self.interface() | {"stream": gpu_double.STREAM}

    def __array_function__(self, function, types, arguments, keywords):
        assert function is np.empty_like
        # CuPy takes a shape with no axes for none at all.
        return empty(keywords["shape"] or self.shape, keywords["dtype"])

    def reshape(self, shape):
        return ndarray(self._memory, self._view.reshape(shape))

    def __reduce__(self):
        return asarray, (self.get(),)

    def __dlpack__(self, stream=None, max_version=None):
        """A negative stride is divided as an unsigned number."""
        capsule = super().__dlpack__(stream, max_version)
        name, field = (b"dltensor_versioned", 64) if max_version else (b"dltensor", 32)
        pointer = c_void_p.from_address(gpu_double._capsule_pointer(capsule, name) + field)
        if pointer.value:
            strides = (c_int64 * len(self.shape)).from_address(pointer.value)
            size = self._view.itemsize
            strides[:] = [elements * size % 2**64 // size for elements in strides]
        return capsule


def empty(shape, dtype=float):
    return ndarray.stale(shape, dtype, gpu_double.current_device())


def asarray(values):
    return ndarray.holding(values, gpu_double.current_device())


cuda = SimpleNamespace(Device=Device, runtime=SimpleNamespace(getDeviceCount=lambda: 2))
