"""Fast, safe Zarr arrays. `import blazarr as zarr` runs an ordinary zarr-python script."""

import importlib as _importlib
import typing as _typing

from blazarr import codecs, config, cuda, dtype, errors, storage
from blazarr._core import __version__
from blazarr._create.array import create_array, from_array
from blazarr._create.shortcuts import (
    array,
    create,
    empty,
    empty_like,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from blazarr._io.batch import read_batch
from blazarr._io.cache import Cache
from blazarr._io.future import Future
from blazarr._loader import Loader
from blazarr._node.array import Array
from blazarr._node.group import Group
from blazarr._node.hierarchy import (
    consolidate_metadata,
    create_hierarchy,
    load,
    save,
    save_array,
    save_group,
)
from blazarr._node.opening import (
    create_group,
    group,
    open,
    open_array,
    open_consolidated,
    open_group,
    open_like,
)
from blazarr._padded.reader import PaddedReader
from blazarr._padded.tree import Structure
from blazarr._profiling.profile import Profile, profile
from blazarr._settings import configure
from blazarr._stream import StreamWriter, committed_rows
from blazarr._tools.copy import copy
from blazarr._tools.pyramid import pyramid
from blazarr._tools.verify import VerifyReport, verify

__all__ = [
    "Array",
    "Cache",
    "Future",
    "Group",
    "Loader",
    "PaddedReader",
    "Profile",
    "StreamWriter",
    "Structure",
    "VerifyReport",
    "__version__",
    "array",
    "codecs",
    "committed_rows",
    "config",
    "configure",
    "consolidate_metadata",
    "copy",
    "create",
    "create_array",
    "create_group",
    "create_hierarchy",
    "cuda",
    "dtype",
    "empty",
    "empty_like",
    "errors",
    "from_array",
    "full",
    "full_like",
    "group",
    "load",
    "ones",
    "ones_like",
    "open",
    "open_array",
    "open_consolidated",
    "open_group",
    "open_like",
    "profile",
    "profiling",
    "pyramid",
    "read_batch",
    "save",
    "save_array",
    "save_group",
    "storage",
    "verify",
    "zeros",
    "zeros_like",
]

if _typing.TYPE_CHECKING:
    from blazarr import dask as dask
    from blazarr import jax as jax
    from blazarr import profiling
    from blazarr import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Imports on first use what would slow `import blazarr`."""
        if name in ("dask", "jax", "profiling", "torch"):
            return _importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
