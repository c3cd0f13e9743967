"""The calls that make views, in the form that the engine takes and that pickles."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from blazarr import _core, _json
from blazarr._create.data_type import NDArray, parse_dtype
from blazarr._node.metadata import ArrayMetadata, array_metadata

# The name of a method of `_core.Array`, and its arguments.
ViewCall: TypeAlias = tuple[str, tuple[Any, ...]]

CF_ATTRIBUTES = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")


def _real(name: str, given: Any) -> NDArray:
    values = np.asarray(given)
    if not np.can_cast(values.dtype, np.longdouble):
        raise TypeError(f"{name} must be real numbers, not {given!r}")
    return values if values.dtype.kind in "iu" else values.astype(float)


def _coefficient(name: str, given: Any) -> tuple[bytes, tuple[int, ...]] | None:
    if given is None:
        return None
    values = _real(name, given).astype(float)
    return values.tobytes(), values.shape


def _masked(given: Any) -> str:
    if np.ndim(given):
        raise TypeError(f"masked must be one number, not {given!r}")
    return _json.dumps(None if given is None else _real("masked", given))


def astype_call(dtype: Any, scale: Any, offset: Any, mask: Any, masked: Any) -> ViewCall:
    # Each is converted alone, since a list of an integer and a float would round the integer.
    listed = mask if isinstance(mask, list | tuple | set | frozenset) else [mask]
    markers = [x for part in listed if part is not None for x in _real("mask", part).flat]
    terms = _coefficient("scale", scale), _coefficient("offset", offset)
    return "astype", (parse_dtype(dtype), *terms, _json.dumps(markers), _masked(masked))


def decoded_call(masked: Any, fill_value_masks: bool | None = None) -> ViewCall:
    return "decoded", (_masked(masked), fill_value_masks)


def metadata_of_view(view: _core.Array) -> ArrayMetadata:
    """xarray masks by the fill value of format 2, so one that is no marker is left out."""
    metadata = array_metadata(view)
    is_left_out = (
        metadata.zarr_format == 2 and not view.fill_can_mask and str(metadata.fill_value) != "nan"
    )
    return replace(metadata, fill_value=None if is_left_out else metadata.fill_value, _is_view=True)
