"""A small picture of an OME-Zarr image, for notebooks."""

import base64
import math
import struct
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from blazarr import _core, _json
from blazarr._node.array import Array
from blazarr.errors import BaseZarrError, StoreError

if TYPE_CHECKING:
    from blazarr._node.group import Group

_SIDE = 256
# Showing a group must stay quick, so an image whose coarsest level is still large has no preview.
_MOST_BYTES = 64 << 20


def _png(grey: np.ndarray[Any, np.dtype[np.uint8]]) -> bytes:
    def section(kind: bytes, body: bytes) -> bytes:
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIB4x", grey.shape[1], grey.shape[0], 8)
    rows = zlib.compress(np.pad(grey, [(0, 0), (1, 0)]).tobytes())  # each starts with "no filter"
    sections = section(b"IHDR", header) + section(b"IDAT", rows) + section(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + sections


def _grey(plane: np.ndarray[Any, Any]) -> np.ndarray[Any, np.dtype[np.uint8]]:
    """Stretches the values, apart from the most extreme, from black to white."""
    values = (np.abs(plane) if plane.dtype.kind == "c" else plane).astype(np.float64)
    finite = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        low, high = np.percentile(finite, [0.5, 99.5]) if finite.size else (0.0, 0.0)
        if low == high and finite.size:  # a few bright spots
            low, high = finite.min(), finite.max()
        levels = np.nan_to_num((values - low) / (high - low or 1) * 255)
    return np.clip(levels, 0, 255).astype(np.uint8)


def _middle_plane(group: "Group") -> np.ndarray[Any, Any] | None:
    """Of the coarsest level, at the first time and channel."""
    image = _core.coarsest_level(_json.dumps(group.attrs.asdict()))
    level = group[image[0]] if image else None
    if not (image and isinstance(level, Array) and level.size and level.dtype.kind in "biufc"):
        return None
    if level.ndim < 2 or level.ndim != len(image[1]):
        return None
    depth = math.prod(level.chunks[:-2])
    if depth * math.prod(level.shape[-2:]) * level.dtype.itemsize > _MOST_BYTES:
        return None
    leading = zip(level.shape[:-2], image[1], strict=False)
    step = -(-max(level.shape[-2:]) // _SIDE)
    index = [length // 2 if kind == "space" else 0 for length, kind in leading]
    return np.asarray(level[(*index, slice(None, None, step), slice(None, None, step))])


def preview(group: "Group") -> str:
    """An `img` element, or nothing if the group is no image or cannot be read."""
    try:
        plane = _middle_plane(group)
    except (BaseZarrError, StoreError, KeyError):
        return ""
    if plane is None:
        return ""
    data = base64.b64encode(_png(_grey(plane))).decode()
    style = f"width:{_SIDE}px;height:{_SIDE}px;object-fit:contain;image-rendering:pixelated"
    return f'<img alt="preview" style="{style}" src="data:image/png;base64,{data}">'
