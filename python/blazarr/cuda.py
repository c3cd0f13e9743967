"""Reading and writing GPU memory. Experimental: none of it has run on a real GPU."""

from typing import Any

from blazarr import _core
from blazarr._gpu.arrays import device_number, target_like, target_on
from blazarr._gpu.nvcomp import ANS, LZ4, Bitcomp, Cascaded, Gdeflate, Snappy
from blazarr._node import opening
from blazarr._node.array import Array
from blazarr._storage.location import AccessMode, StoreLike

__all__ = [
    "ANS",
    "LZ4",
    "Bitcomp",
    "Cascaded",
    "Gdeflate",
    "Snappy",
    "available",
    "open_cupy_array",
    "release_memory",
]
__dir__ = __all__.copy  # so that imports are not offered


def available() -> bool:
    """Whether a GPU can be used. If not, asking for one raises an error that says why."""
    return _core.cuda_available()


def release_memory() -> None:
    """Frees the device and pinned memory that is kept for reuse."""
    _core.release_gpu_memory()


def open_cupy_array(
    store: StoreLike,
    mode: AccessMode = "a",
    compressor: Any = "lz4",
    meta_array: Any = None,
    **options: Any,
) -> Array:
    """`open_array` for an array whose reads give GPU arrays, like KvikIO's of this name.

    Args:
        store: As for `open_array`.
        mode: "r", "r+", "a", "w" or "w-".
        compressor: The compressor of a new array, or None. An array that exists keeps its own.
        meta_array: A GPU array of the kind, and on the device, that reads are to give.
        options: Those of `open_array`.
    """
    device = options.pop("device", None)
    target = target_on(device or "cuda") if meta_array is None else target_like(meta_array)
    if target is None:
        raise ValueError("meta_array and device must be on a GPU")
    if device is not None and device_number(device) != target.number:
        raise ValueError(f"meta_array is not on the device {device!r}")
    if not {"compressors", "codecs"} & options.keys():
        options["compressor"] = compressor
    return opening.open_array(store, mode=mode, **options)._with_target(target)
