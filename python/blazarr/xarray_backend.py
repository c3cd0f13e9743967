"""What `xarray.open_dataset(path, engine="blazarr")` runs. xarray finds it by its entry point."""

from collections.abc import Iterable, Iterator
from typing import Any

import xarray
from xarray.backends import AbstractDataStore, BackendEntrypoint, StoreBackendEntrypoint

from blazarr._io.cache import CacheLike
from blazarr._node.array import Array
from blazarr._node.group import Group
from blazarr._node.metadata import ZarrFormat
from blazarr._node.opening import open_group
from blazarr._xarray.decoding import decode_in_engine
from blazarr._xarray.variables import as_variable, without_nczarr
from blazarr.errors import GroupNotFoundError

__all__ = ["Backend"]
__dir__ = __all__.copy  # so that imports are not offered

_DECODERS = (
    "mask_and_scale",
    "decode_times",
    "concat_characters",
    "decode_coords",
    "use_cftime",
    "decode_timedelta",
)


def _open(
    source: Any,
    *,
    group: str | None = None,
    consolidated: bool | None = None,
    storage_options: dict[str, Any] | None = None,
    zarr_format: ZarrFormat | None = None,
    chunk_cache: CacheLike = None,
) -> Group:
    if isinstance(source, Group):
        root = source._with_cache(chunk_cache)
        return root.get_group(group) if group and group.strip("/") else root

    options: dict[str, Any] = {
        "mode": "r",
        "use_consolidated": consolidated,
        "storage_options": storage_options,
        "zarr_format": zarr_format,
        "cache": chunk_cache,
    }
    if not group or not group.strip("/") or consolidated is False:
        return open_group(source, path=group, **options)
    try:
        root = open_group(source, **options)  # consolidated metadata is kept at the root
    except GroupNotFoundError:
        return open_group(source, path=group, **options)
    return root.get_group(group)


class _Contents(AbstractDataStore):  # type: ignore[misc]
    """A group's arrays and attributes, for xarray to decode."""

    def __init__(self, variables: dict[str, Any], attributes: dict[str, Any]) -> None:
        self._variables = variables
        self._attributes = attributes

    def get_variables(self) -> dict[str, Any]:
        return self._variables

    def get_attrs(self) -> dict[str, Any]:
        return self._attributes


def _datasets(
    group: Group,
    path: str,
    *,
    drop_variables: str | Iterable[str] | None = None,
    use_zarr_fill_value_as_mask: bool | None = None,
    masked: Any = None,
    **decoders: Any,
) -> Iterator[tuple[str, Any]]:
    """The path and dataset of a group, then those of each group below it."""
    dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
    members = group.members()
    arrays = {
        name: member if member.config.order == "C" else member.with_config({"order": "C"})
        for name, member in members
        if isinstance(member, Array) and name not in dropped
    }
    variables = {
        name: as_variable(stored, use_zarr_fill_value_as_mask) for name, stored in arrays.items()
    }
    contents = _Contents(variables, without_nczarr(group.attrs.asdict()))
    dataset = StoreBackendEntrypoint().open_dataset(contents, **decoders)
    for name, stored in arrays.items():
        own = masked if name in dataset.data_vars else None
        decode_in_engine(dataset.variables[name], stored, own, use_zarr_fill_value_as_mask)
    dataset.set_close(None)
    yield path, dataset
    for name, member in members:
        if isinstance(member, Group):
            yield from _datasets(
                member,
                name if path == "." else f"{path.rstrip('/')}/{name}",
                drop_variables=dropped,
                use_zarr_fill_value_as_mask=use_zarr_fill_value_as_mask,
                masked=masked,
                **decoders,
            )


def _walk(source: Any, options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    reading = {*_DECODERS, "drop_variables", "use_zarr_fill_value_as_mask", "masked"}
    opening = {"group", "consolidated", "storage_options", "zarr_format", "chunk_cache"}
    for name in options.keys() - reading - opening:
        raise TypeError(f'engine="blazarr" does not take the argument {name!r}')
    root = _open(source, **{name: options[name] for name in options.keys() & opening})
    # xarray names groups from "/", unless one of them was asked for.
    path = "." if options.get("group") else "/"
    return _datasets(root, path, **{name: options[name] for name in options.keys() & reading})


class Backend(BackendEntrypoint):  # type: ignore[misc]
    """Opens a store, or a `blazarr.Group`, with the options of `engine="zarr"`."""

    description = "Open Zarr stores with blazarr"
    supports_groups = True
    open_dataset_parameters = ("filename_or_obj", "drop_variables", *_DECODERS)

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Paths are left to `engine="zarr"`: installing blazarr changes no program."""
        return isinstance(filename_or_obj, Group)

    def open_dataset(self, filename_or_obj: Any, **options: Any) -> Any:
        return next(_walk(filename_or_obj, options))[1]

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, Any]:
        return dict(_walk(filename_or_obj, options))

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> Any:
        return xarray.DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))
