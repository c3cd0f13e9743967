"""The elements of zarr-python 2's object arrays, to and from the bytes that the engine holds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from blazarr import _json
from blazarr.codecs._base import NUMCODECS, codec_name
from blazarr.errors import UnsupportedError


def is_object_codec(codec: Any) -> bool:
    """Whether a filter's JSON names a codec that defines the elements of an object array."""
    name = codec_name(codec).removeprefix(NUMCODECS)
    return name in ("categorize", "json2", "msgpack2", "vlen-array")


def _msgpack() -> Any:
    try:
        import msgpack
    except ImportError as error:
        raise UnsupportedError("the elements of msgpack2 need the package msgpack") from error
    return msgpack


def _label_bytes(label: object) -> bytes:
    if not isinstance(label, str):
        raise TypeError(f"this array holds only strings, not {label!r}")
    return label.encode()


def _array_bytes(values: Any, dtype: Any) -> bytes:
    array = np.asarray(() if values is None else values, dtype)
    if array.ndim > 1:
        raise ValueError(f"this array holds arrays of one axis, not of shape {array.shape}")
    return array.tobytes()


def decoder(codec_json: str) -> Callable[[bytes], Any]:
    """Returns the function that the engine calls to make an element from its bytes."""
    codec = _json.loads(codec_json)
    if codec["id"] == "categorize":
        return bytes.decode
    if codec["id"] == "vlen-array":
        dtype = np.dtype(codec["dtype"])
        return lambda data: np.frombuffer(data, dtype).copy()
    if codec["id"] == "json2":
        return lambda data: _json.loads(data) if data else None
    unpack, raw = _msgpack().unpackb, codec.get("raw", False)
    return lambda data: unpack(data, raw=raw) if data else None


def encoder(codec_json: str) -> Callable[[Any], bytes]:
    """Returns the function that the engine calls to get an element's bytes."""
    codec = _json.loads(codec_json)
    if codec["id"] == "categorize":
        return _label_bytes
    if codec["id"] == "vlen-array":
        dtype = np.dtype(codec["dtype"])
        return lambda values: _array_bytes(values, dtype)
    if codec["id"] == "json2":
        return lambda value: _json.dumps(value).encode()
    msgpack = _msgpack()
    settings = {key: codec[key] for key in ("use_bin_type", "use_single_float") if key in codec}
    pack = msgpack.Packer(default=_json.plain, **settings).pack

    def encode(value: Any) -> bytes:
        data: bytes = pack(value)
        # A value that cannot be unpacked, such as a map with integer keys, would spoil its chunk.
        msgpack.unpackb(data, raw=codec.get("raw", False))
        return data

    return encode
