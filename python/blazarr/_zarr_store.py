"""The engine's way to the store of an array that zarr-python has opened."""

import asyncio
from collections.abc import Mapping
from typing import Any

from zarr.abc.store import Store

from . import _core
from ._bridge import adopt, native_from_loop
from ._zarr_batch import DeclinedError


class ZarrStore:
    """A store of zarr-python, which is used from `loop`."""

    def __init__(self, store: Any, loop: asyncio.AbstractEventLoop) -> None:
        # A proxy that only claims a store's class tells nothing of what its methods cost.
        place = adopt(store) if issubclass(type(store), Store) else None
        if place is None:
            raise DeclinedError
        self.adopted = place.store
        self._loop = loop

    def native(self, known: Mapping[str, bytes]) -> _core.Store:
        """The engine looks at an array's document before it writes, and if a chunk is absent.

        Where that would cost a request, which zarr-python does not make, it is given `known`.
        """
        return native_from_loop(self.adopted, self._loop, known)
