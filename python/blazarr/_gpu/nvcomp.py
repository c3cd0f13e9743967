"""The codecs that KvikIO stored. `blazarr.cuda` is where they are public."""

from typing import Any

import numpy as np

from blazarr import _core
from blazarr._gpu.arrays import HOST, check_mutable, target_like
from blazarr.codecs._base import Numcodec


def _as_array(buffer: Any) -> Any:
    if _core.device_of(buffer) != HOST:
        return buffer
    array = np.asarray(buffer if hasattr(buffer, "__array__") else memoryview(buffer))
    if array.dtype.hasobject:
        raise TypeError("an array of Python objects cannot be coded")
    return array


def _as_output(out: Any) -> Any:
    """An array over the memory of `out`. It avoids `__array__`, which may return a copy."""
    check_mutable(out)
    if not isinstance(out, np.ndarray) and _core.device_of(out) == HOST:
        out = np.from_dlpack(out) if hasattr(out, "__dlpack__") else memoryview(out)
    return _as_array(out)


class _Container(Numcodec):
    """One of nvCOMP's managers, on the GPU `device_ordinal`. No CPU reads what it writes."""

    def __init__(self, device_ordinal: int = 0) -> None:
        super().__init__(device_ordinal=device_ordinal)

    def encode(self, buf: Any) -> Any:
        """Encodes a contiguous buffer into an array of bytes, on the device that `buf` is on."""
        return self._code(True, buf, None)

    def decode(self, buf: Any, out: Any = None) -> Any:
        """The reverse of `encode`. `out` is contiguous, of the decoded size, and on any device."""
        return self._code(False, buf, out)

    def _code(self, encodes: bool, buffer: Any, out: Any) -> Any:
        def output_for(size: int) -> Any:
            if out is not None:
                return _as_output(out)
            target, byte = target_like(buffer), np.dtype("u1")
            return np.empty(size, byte) if target is None else target._new_output((size,), byte)

        number = self._configuration.get("device_ordinal", 0)
        result = _core.code_container(self.codec_id, number, encodes, _as_array(buffer), output_for)
        return result if out is None else out


class ANS(_Container, name="numcodecs.nvcomp_ANS"):
    """nvCOMP's entropy coder."""


class Bitcomp(_Container, name="numcodecs.nvcomp_Bitcomp"):
    """nvCOMP's compressor for numbers."""


class Cascaded(_Container, name="numcodecs.nvcomp_Cascaded"):
    """Run lengths, deltas and bit packing."""


class Gdeflate(_Container, name="numcodecs.nvcomp_Gdeflate"):
    """Deflate, rearranged for GPUs."""


class LZ4(_Container, name="numcodecs.nvcomp_LZ4"):
    """LZ4 in nvCOMP's container. `blazarr.codecs.numcodecs.LZ4` is the portable one."""


class Snappy(_Container, name="numcodecs.nvcomp_Snappy"):
    """Snappy in nvCOMP's container."""
