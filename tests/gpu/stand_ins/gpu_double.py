"""The host double, and arrays in its memory. Their work is done only when someone waits for it."""

import contextlib
import ctypes
import os
import threading
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np

import blazarr  # noqa: F401 (first, or in the bundle the double would load its own C++ library)

library = ctypes.CDLL(os.environ["BLAZARR_CUDA_LIBRARY"])
for name, result, *arguments in [
    ("allocate", c_void_p, c_int, c_size_t),
    ("free", None, c_void_p),
    ("write", None, c_size_t, c_void_p, c_void_p, c_size_t),
    ("order", None, c_size_t, c_size_t),
    ("read", None, c_void_p, c_void_p, c_size_t),
    ("inject", None, c_char_p, c_int64),
    ("reset", None),
    ("count", c_int64, c_char_p),
]:
    function = getattr(library, "double_" + name)
    function.restype, function.argtypes = result, arguments

_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_state = threading.local()

STREAM = 0x7000
reset = library.double_reset


def inject(fault, passes=0):
    library.double_inject(fault.encode(), passes)


def count(name):
    return library.double_count(name.encode())


def current_device():
    return getattr(_state, "device", 0)


@contextlib.contextmanager
def on_device(number):
    before, _state.device = current_device(), number
    try:
        yield
    finally:
        _state.device = before


class Memory:
    def __init__(self, values, number):
        self.number, self.size = number, max(values.nbytes, 1)
        self.address = library.double_allocate(number, self.size)
        self.host = np.resize(np.frombuffer(values.tobytes(), "u1"), self.size)
        library.double_write(STREAM, self.address, self.host.ctypes.data, self.size)

    def __del__(self, free=library.double_free):
        free(self.address)


class Array:
    """`view` lies in `memory.host`, where it only gives the layout until `to_host` fills that."""

    def __init__(self, memory, view):
        self._memory, self._view = memory, view
        self.shape = view.shape

    @classmethod
    def holding(cls, values, number):
        values = np.asarray(values)
        memory = Memory(values, number)
        return cls(memory, np.ndarray(values.shape, values.dtype, memory.host))

    @classmethod
    def stale(cls, shape, dtype, number):
        """As from a caching allocator: earlier work on its memory is still queued."""
        return cls.holding(np.full(shape, 111, "u1").astype(dtype), number)

    def __getitem__(self, key):
        key = key if isinstance(key, tuple) else (key,)
        return type(self)(self._memory, self._view[key if ... in key else (*key, ...)])

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a GPU array does not convert by itself")

    @property
    def T(self):
        return type(self)(self._memory, self._view.T)

    def to_host(self):
        memory = self._memory
        library.double_read(memory.address, memory.host.ctypes.data, memory.size)
        return self._view.copy()

    def interface(self):
        offset = self._view.ctypes.data - self._memory.host.ctypes.data
        return self._view.__array_interface__ | {"data": (self._memory.address + offset, False)}

    def __dlpack_device__(self):
        return 2, self._memory.number

    def __dlpack__(self, stream=None, max_version=None):
        if current_device() != self._memory.number:
            raise BufferError("the array is not on the current device")
        library.double_order(STREAM, stream)
        # NumPy's capsule for the same addresses, with the device changed.
        alias = np.asarray(SimpleNamespace(__array_interface__=self.interface(), owner=self))
        capsule = alias.__dlpack__(max_version=max_version)
        name, device = (b"dltensor_versioned", 40) if max_version else (b"dltensor", 8)
        (c_int * 2).from_address(_capsule_pointer(capsule, name) + device)[:] = (
            self.__dlpack_device__()
        )
        return capsule
