"""Runs numcodecs' codecs for the engine, where it has none of its own by that name."""

import functools
import math
from typing import Any

import numpy as np

from blazarr import _json
from blazarr._create.data_type import DType
from blazarr.codecs._base import NUMCODECS, SERIALIZERS

# The values of the engine's CodecKind.
_ARRAY_TO_BYTES, _BYTES_TO_BYTES = 1, 2


def _codec_class(name: str) -> Any:
    try:
        import numcodecs
    except ImportError:
        return None
    codec_id = name.removeprefix(NUMCODECS)
    found = numcodecs.registry.codec_registry.get(codec_id)
    if found is None and codec_id in getattr(numcodecs.registry, "entries", ()):
        found = numcodecs.registry.entries[codec_id].load()
    if codec_id == "pickle" or (isinstance(found, type) and issubclass(found, numcodecs.Pickle)):
        raise ValueError("pickle is never decoded, since that would run code from the store")
    return found


def kind_of(name: str) -> int | None:
    """The kind of the codec, if numcodecs has it."""
    if not name.startswith(NUMCODECS) or _codec_class(name) is None:
        return None
    return _ARRAY_TO_BYTES if name in SERIALIZERS else _BYTES_TO_BYTES


@functools.lru_cache(maxsize=64)
def _make(name: str, settings: str) -> Any:
    return _codec_class(name).from_config(_json.loads(settings))


def _to_bytes(result: Any) -> bytes:
    if isinstance(result, np.ndarray):
        if result.dtype.hasobject:
            raise TypeError("it gave Python objects, not bytes or elements of a fixed size")
        return result.tobytes(order="A")
    return result if isinstance(result, bytes) else bytes(memoryview(result))


class Bridge:
    """A codec of numcodecs, bound to chunks of one type and shape. The engine calls it."""

    def __init__(self, name: str, settings: str, dtype: DType, shape: list[int]) -> None:
        self._codec = _make(name, settings)
        self._dtype = dtype
        self._shape = shape
        self._is_serializer = name in SERIALIZERS

    def configuration(self) -> str:
        return _json.dumps({k: v for k, v in self._codec.get_config().items() if k != "id"})

    def encode(self, data: bytes) -> bytes:
        whole = len(data) % self._dtype.itemsize == 0
        chunk = np.frombuffer(bytearray(data), self._dtype if whole else np.uint8)
        if chunk.size == math.prod(self._shape):
            chunk = chunk.reshape(self._shape or 1)
        return _to_bytes(self._codec.encode(chunk))

    def decode(self, data: bytes) -> bytes:
        decoded = self._codec.decode(data)
        if self._is_serializer:  # it stores the type itself, so only the byte order may differ
            decoded = np.asarray(decoded).astype(
                self._dtype, order="C", casting="equiv", copy=False
            )
        return _to_bytes(decoded)
