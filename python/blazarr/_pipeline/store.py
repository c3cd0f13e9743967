"""The engine's way to the store of an array that zarr-python has opened."""

import asyncio
from typing import Any

from zarr.abc.store import Store

from blazarr._pipeline.selection import DeclinedError
from blazarr._storage.zarr_store import adopt, native_from_loop


class ZarrStore:
    """A store of zarr-python, which is used from `loop`."""

    def __init__(self, store: Any, loop: asyncio.AbstractEventLoop) -> None:
        # A proxy that only claims a store's class tells nothing of what its methods cost.
        place = adopt(store) if issubclass(type(store), Store) else None
        if place is None:
            raise DeclinedError
        self.adopted = place.store
        self.native = native_from_loop(place.store, loop)
