"""JSON crosses into the engine as text."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np


def plain(value: object) -> Any:
    """Converts a value that the `json` module cannot encode into one that it can."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "Mm":
            return value.astype(str).tolist()
        if value.dtype.kind == "f":
            return value.astype(float).tolist()
        if value.dtype.kind != "c":
            return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"an object of type {type(value).__name__} cannot be stored as JSON")


dumps = json.JSONEncoder(default=plain).encode
loads = json.loads
