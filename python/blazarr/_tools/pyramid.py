"""Making OME-Zarr images."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from blazarr import _json
from blazarr._arguments import optional_integer, text
from blazarr._create.chunk_arguments import is_word
from blazarr._node.array import Array
from blazarr._node.group import Group, group_at
from blazarr._storage.location import StoreLike, locate
from blazarr._storage.sliced import SlicedStore
from blazarr._storage.zip import ZipStore
from blazarr._tools.copy import parse_edges, run
from blazarr._tools.tiff import Tiff
from blazarr._tools.verify import Progress
from blazarr.codecs._base import codecs_to_json


def _per_axis(given: Any, convert: Callable[[Any], Any]) -> tuple[list[Any], list[str]]:
    """The values, and the names of their axes if those are given."""
    if isinstance(given, Mapping):
        return list(map(convert, given.values())), [text("an axis", name) for name in given]
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(map(convert, given)), []
    return [] if given is None else [convert(given)], []


def _edges(edges: Any, option: str) -> Any:
    if isinstance(edges, str) and edges != "auto":
        raise ValueError(f"{option} must be 'auto' or lengths, not {edges!r}")
    return None if is_word(edges, "auto") else parse_edges(edges, option, None)


def pyramid(
    source: Any,
    target: StoreLike,
    *,
    axes: str | None = None,
    scale: float | Sequence[float] | Mapping[str, float] | None = None,
    units: str | Sequence[str | None] | Mapping[str, str] | None = None,
    levels: int | None = None,
    method: Literal["mean", "mode", "max", "nearest"] | None = None,
    chunks: Any = "auto",
    shards: Any = "auto",
    compressors: Any = "auto",
    version: Literal["0.5", "0.4"] = "0.5",
    overwrite: bool = False,
    memory: int | str | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    client: Any = None,
    storage_options: dict[str, Any] | None = None,
) -> Group:
    """Makes an OME-Zarr image, whose levels are the arrays "0", "1" and so on, and opens it.

    Args:
        source: An array, a view, an address, an OME-Zarr image, a file or series of tifffile, or
            anything with `shape`, `dtype` and slicing.
        target: A store. A path that ends in `.ozx` becomes one zip file.
        axes: Such as "czyx". Default: the source's, or else the end of "tczyx".
        scale: The size of an element: for each axis, for each spatial axis, or by name.
        units: As `scale`. One word, such as "micrometer", is for all the spatial axes.
        levels: This counts level 0. Default: until a chunk spans the spatial axes.
        method: How a box of the level above becomes an element. Default: "mean", or "mode" for a
            label image.
        chunks: As in `copy`, or "auto".
        shards: As `chunks`, or None for no shards.
        compressors: Codecs, None or "auto".
        version: "0.5", or "0.4" in format 2.
        overwrite: This and the rest are as in `copy`.
    """
    if hasattr(source, "aszarr"):
        source = Tiff(source, keeps_order=axes is not None)
        if axes is None and scale is None:
            scale, stated = source.physical_sizes()
            units = stated if units is None else units
    if not isinstance(source, Array) and hasattr(source, "shape") and hasattr(source, "dtype"):
        source = SlicedStore(source)
    is_default = is_word(compressors, "auto")
    layout = {
        "axes": "" if axes is None else text("axes", axes),
        "scale": _per_axis(scale, float),
        "units": _per_axis(units, lambda unit: "" if unit is None else text("a unit", unit)),
        "levels": optional_integer("levels", levels),
        "method": None if method is None else text("method", method),
        "chunks": _edges(chunks, "chunks"),
        "shards": _edges(shards, "shards"),
        "compressors": None if is_default else _json.dumps(codecs_to_json(compressors)),
        "version": text("version", version),
    }
    place = run(
        source, target, layout, overwrite, resume, memory, progress, client, storage_options
    )
    if isinstance(target, str | os.PathLike) and isinstance(place.store, ZipStore):
        place = locate(target, None, "r", None)
    return group_at(place, None, False)
