"""Arrays on a GPU, which belong to CuPy, PyTorch or another library."""

import contextlib
import functools
import importlib
import re
import sys
from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from blazarr import _core
from blazarr._create.data_type import DType
from blazarr.errors import UnsupportedError

HOST: Final = -1

# DLPack's numbers for CUDA's device and managed memory.
_DLPACK_DEVICES = (2, 13)
# The engine's numbers for the CUDA streams that may have work queued on an array.
_ALL_STREAMS, _LEGACY_STREAM = 0, 1


def device_number(device: object) -> int:
    """Takes "cpu", "cuda", "cuda:1", or a device of CuPy or PyTorch, and checks that it works."""
    # JAX's devices have an `id` too, also those that are not GPUs.
    number = getattr(device, "id", None) if hasattr(device, "__enter__") else None
    name = str(device) if number is None else f"cuda:{number}"
    if name == "cpu":
        return HOST
    match = re.fullmatch(r"cuda(?::([0-9]{1,6}))?", name)
    if match is None:
        raise UnsupportedError(f"a device is 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    return _core.checked_device(int(match[1] or -1))


def _is_tensor(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def _on_its_device(array: Any) -> Any:
    """A context in which the array's device is its library's current one."""
    if _is_tensor(array):
        return sys.modules["torch"].cuda.device(array.device)
    device = getattr(array, "device", None)
    return device if hasattr(device, "__enter__") else contextlib.nullcontext()


class Target:
    """Where reads put their results: in new arrays of the same library and GPU as `like`."""

    def __init__(self, like: Any, number: int) -> None:
        self._like = like
        self.number = number

    def __reduce__(self) -> tuple[Any, ...]:
        # CuPy would unpickle its array on whichever device is current.
        if type(self._like) is getattr(sys.modules.get("cupy"), "ndarray", None):
            return _default_target, (self.number,)
        return Target, (self._like, self.number)

    def _new_output(self, shape: Sequence[int], dtype: DType) -> Any:
        if not _is_tensor(self._like):
            with _on_its_device(self._like):
                # CuPy treats `shape=()` as left out, and would use the shape of `like`.
                new = np.empty_like(self._like, dtype=dtype, order="C", shape=tuple(shape) or (1,))
                return new if shape else new.reshape(())
        kind = getattr(sys.modules["torch"], dtype.name, None)
        if kind is None:
            raise UnsupportedError(f"PyTorch has no type {dtype}")
        return self._like.new_empty(tuple(shape), dtype=kind)


@functools.cache
def _default_target(number: int) -> Target:
    with contextlib.suppress(ImportError):
        cupy = importlib.import_module("cupy")
        with cupy.cuda.Device(number):
            return Target(cupy.empty(1), number)
    with contextlib.suppress(ImportError):
        return Target(importlib.import_module("torch").empty(1, device=f"cuda:{number}"), number)
    raise UnsupportedError("a result on a GPU needs CuPy or PyTorch: install one, or give `out`")


def target_on(device: object) -> Target | None:
    """The target for a device: CuPy's arrays if installed, else PyTorch's. None for the host."""
    number = HOST if device is None else device_number(device)
    return None if number == HOST else _default_target(number)


def target_like(array: Any) -> Target | None:
    number = _core.device_of(array)
    if number == HOST:
        return None
    if not (_is_tensor(array) or hasattr(array, "__array_function__")):
        return _default_target(number)
    # One element, so that a large array is not kept alive.
    return Target(Target(array, number)._new_output((1,), np.dtype("u1")), number)


def output_on(device: object, out: Any, usual: Target | None) -> Any:
    """The engine's `out` for a read: an array, a target or None. `usual` is the handle's target."""
    if device is None:
        return usual if out is None else out
    number = device_number(device)
    if out is None:
        return usual if usual is not None and usual.number == number else target_on(device)
    if _core.device_of(out) != number:
        raise ValueError(f"out is not on the device {device!r}")
    return out


def check_mutable(out: object) -> None:
    """Refuses JAX's arrays, which may share a buffer. Before DLPack 1, none is marked read-only."""
    if isinstance(out, getattr(sys.modules.get("jax"), "Array", ())):
        raise ValueError("out is read-only: JAX's arrays are immutable")


def export(array: Any, is_output: bool) -> Any:
    """Gives the engine a DLPack capsule, the CUDA array interface, or None for host memory."""
    if is_output:
        check_mutable(array)
    has_dlpack = hasattr(array, "__dlpack_device__")
    try:
        if has_dlpack and array.__dlpack_device__()[0] not in _DLPACK_DEVICES:
            return None
    except (BufferError, ValueError):  # such as an array that is spread over several devices
        return None
    if not is_output and not _core.cuda_available():
        with contextlib.suppress(TypeError):  # JAX, for one, copies to the host by itself
            if np.asarray(array).dtype != object:
                return None
    if has_dlpack:
        if _is_tensor(array) and not is_output:
            array = array.detach().resolve_conj().resolve_neg()
        try:
            return _capsule(array)
        except BufferError:  # DLPack cannot describe every type and stride
            if _is_tensor(array) or not hasattr(array, "__cuda_array_interface__"):
                raise
    return _interface(array)


def _capsule(array: Any) -> Any:
    """A DLPack capsule. The array's library makes the legacy stream wait for the array's work."""
    with _on_its_device(array):
        try:
            return array.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0))
        except TypeError:
            return array.__dlpack__(stream=_LEGACY_STREAM)


def _interface(array: Any) -> tuple[Any, ...]:
    with _on_its_device(array):
        fields = array.__cuda_array_interface__
    if fields.get("mask") is not None:
        raise UnsupportedError("a masked GPU array is not supported")
    dtype = np.dtype(fields["typestr"])
    if dtype.kind == "V" and fields.get("descr", [("",)])[0][0]:
        dtype = np.dtype(fields["descr"])
    # Before version 3, the interface did not say where work may be queued.
    stream = fields.get("stream") if fields.get("version", 0) >= 3 else _ALL_STREAMS
    address, read_only = fields["data"]
    return address, bool(read_only), dtype, fields["shape"], fields.get("strides") or (), stream
