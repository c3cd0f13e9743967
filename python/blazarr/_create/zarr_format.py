"""Chooses the Zarr format of a new array or group."""

from blazarr import _core, config
from blazarr._arguments import integer, optional_integer
from blazarr._storage.base import StorePath


def format_at(place: StorePath, zarr_format: int | None, otherwise: int | None = None) -> int:
    """`zarr_format`, else the format of the hierarchy, else `otherwise`, else the default."""
    if zarr_format is not None:
        return integer("zarr_format", zarr_format)
    if place._zarr_format:
        return place._zarr_format
    of_hierarchy = _core.hierarchy_format(place._native)
    return of_hierarchy or otherwise or int(config.get("default_zarr_format"))


def format_for_engine(place: StorePath, zarr_format: int | None) -> int | None:
    """`format_at`, or None if the engine would choose the same, which saves reading the parents."""
    if config.get("default_zarr_format") == 3 and not place._zarr_format:
        return optional_integer("zarr_format", zarr_format)
    return format_at(place, zarr_format)
