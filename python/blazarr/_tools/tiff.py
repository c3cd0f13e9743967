"""A file or series of tifffile as the source of a pyramid."""

from typing import Any
from xml.etree import ElementTree

import numpy as np


class Tiff:
    """The finest level, with its axes in the order of OME-Zarr unless `keeps_order`."""

    def __init__(self, source: Any, *, keeps_order: bool) -> None:
        import zarr  # tifffile needs it to read a part of a file

        self._series = source.series[0] if hasattr(source, "series") else source
        self._array = zarr.open_array(self._series.aszarr(level=0), mode="r")
        # Samples are channels. An axis of no known kind is the stack's, if there is no other.
        stored = self._series.axes.lower().replace("s", "c")
        spare = [letter for letter in "zct" if letter not in stored]
        letters = [spare.pop(0) if c not in "tczyx" and spare else c for c in stored]
        self._order = list(range(len(letters)))
        if not keeps_order:
            self._order.sort(key=lambda axis: "tczyx".find(letters[axis]))
        self.dims = [letters[axis] for axis in self._order]
        self.shape = tuple(self._array.shape[axis] for axis in self._order)
        self.chunks = tuple(self._array.chunks[axis] for axis in self._order)
        self.dtype = self._array.dtype

    def __getitem__(self, box: tuple[slice, ...]) -> np.ndarray[Any, Any]:
        stored = tuple(box[self._order.index(axis)] for axis in range(len(box)))
        return np.asarray(self._array[stored]).transpose(self._order)

    def physical_sizes(self) -> tuple[dict[str, float], dict[str, str]]:
        """The scales and units that an OME-TIFF states."""
        file = self._series.parent
        if self._series.kind != "ome" or self._series not in file.series:
            return {}, {}
        images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")
        pixels = images[file.series.index(self._series)].attrib
        names = {c: f"PhysicalSize{c.upper()}" for c in self.dims}
        scale = {c: float(pixels[name]) for c, name in names.items() if name in pixels}
        return scale, {c: pixels.get(f"{names[c]}Unit", "micrometer") for c in scale}
