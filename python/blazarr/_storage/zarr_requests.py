"""Turns the engine's requests into calls on a zarr-python store. See python/src/zarr_store.cpp."""

import asyncio
import contextlib
import copy
import enum
import re
from typing import Any, TypeAlias

import numpy as np

from blazarr import _core
from blazarr._storage.event_loop import Request, Runner, run_here

_Bytes: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]

_DOCUMENTS = frozenset(("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"))
# With more names in a folder, listing all below it is cheaper than asking what each one is.
_MOST_NAMES_TO_PROBE = 1000
_SECRETS_IN_URLS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\")>]+")


def _without_secrets(text: str) -> str:
    return _SECRETS_IN_URLS.sub("", text)


def layers_of(store: Any) -> list[Any]:
    """The store, followed by the stores that it wraps, outermost first."""
    from zarr.storage import WrapperStore

    return [store, *(layers_of(store._store) if isinstance(store, WrapperStore) else ())]


def _is_zarr_pythons(store: Any) -> bool:
    return all(type(layer).__module__.startswith("zarr.storage.") for layer in layers_of(store))


def name_of(store: Any) -> str:
    """A name with no secrets. Another library's store, even if wrapped, may print credentials."""
    return _without_secrets(str(store)) if _is_zarr_pythons(store) else f"<{type(store).__name__}>"


def _prefix(folder: str) -> str:
    return f"{folder}/" if folder else ""


class Holds(enum.IntEnum):
    """Which keys and values a store accepts. It mirrors the engine's `Store::Holds`."""

    ANYTHING = 0
    ZARR = 1
    ZARR_3 = 2


class Requests:
    """The engine calls `start` with the name of one of the public coroutines."""

    def __init__(self, store: Any, serial_number: int) -> None:
        from zarr.abc import store as interface
        from zarr.core.buffer import cpu

        self.store = store
        self.serial_number = serial_number
        self.name = name_of(store)
        self._interface = interface
        self._prototype = cpu.buffer_prototype
        # The inherited `getsize` fetches the whole value.
        self._knows_sizes = type(store).getsize is not interface.Store.getsize
        self._runner = Runner(self.concurrency())

    def native(self, loop: asyncio.AbstractEventLoop | None = None) -> _core.Store:
        """The engine's handle to the store. Its requests run on `loop`, or else zarr-python's."""
        own = self
        if loop is not None:
            own = copy.copy(self)
            own._runner = self._runner.on_loop(loop)
        return _core.bridged_store(
            own, self.name, self.serial_number, self.concurrency(), self.holds()
        )

    def holds(self) -> Holds:
        """zarr-python's own stores take any bytes under any key. Others need not."""
        return Holds.ANYTHING if _is_zarr_pythons(self.store) else Holds.ZARR

    def concurrency(self) -> int:
        import zarr

        return int(zarr.config.get("async.concurrency") or 64)

    @staticmethod
    def describe(error: Exception) -> tuple[int, str, bool]:
        """An errno, the cause, and whether the store lacks the operation."""
        code = error.errno if isinstance(error, OSError) and isinstance(error.errno, int) else 0
        cause = _without_secrets(f"{type(error).__name__}: {error}".split("\n", 1)[0])
        return code, cause.removesuffix(": "), isinstance(error, NotImplementedError)

    def start(self, method: str, key: str, *arguments: Any) -> Request:
        async def once_open() -> Any:
            if not self.store._is_open:
                await self._open_store()
            return await getattr(self, method)(key, *arguments)

        changed_key = {"put": key, "erase": key, "erase_folder": _prefix(key)}.get(method)
        return self._runner.start(once_open, changed_key)

    async def _open_store(self) -> None:
        try:
            await self.store._ensure_open()
        except ValueError:
            if not self.store._is_open:  # else another request was first
                raise

    async def get(self, key: str, byte_range: Any = None) -> _Bytes | None:
        value = await self.store.get(key, self._prototype, byte_range)
        return None if value is None else np.ascontiguousarray(value.as_numpy_array())

    async def get_range(self, key: str, start: int, end: int) -> _Bytes | None:
        """The bytes, or None. A negative `start` counts from the end, and leaves `end` unused."""
        if start < 0:
            return await self.get(key, self._interface.SuffixByteRequest(-start))
        return await self.get(key, self._interface.RangeByteRequest(start, end))

    async def open(self, key: str, start: int, end: int) -> tuple[int, _Bytes | bytes] | None:
        """The value's size and that range of it, which may be empty. None if there is no value."""
        # Only `get` is trusted to say that a key is absent. fsspec's other calls say so on errors.
        if self._knows_sizes and start != end:
            part, size = await self._part_and_size(key, start, end)
            if part is not None and size is not None:
                return size, part
        elif self._knows_sizes and await self._exists(key):
            size = await self._size(key)
            if size is not None:
                return size, b""
        value = await self.get(key)
        return None if value is None else (len(value), value)

    async def _part_and_size(
        self, key: str, start: int, end: int
    ) -> tuple[_Bytes | None, int | None]:
        if _is_zarr_pythons(self.store) and start < 0:
            return await asyncio.gather(self.get_range(key, start, end), self._size(key))
        # A store may refuse a range that ends past the value.
        size = await self._size(key)
        if size is None or size <= (end if start >= 0 else -start):
            return None, None
        return await self.get_range(key, start, end), size

    async def _size(self, key: str) -> int | None:
        """The value's size, or None on any error. Fetching the value then shows what is wrong."""
        try:
            return int(await self.store.getsize(key))
        except Exception:
            return None

    async def _exists(self, key: str) -> bool:
        return bool(await self.store.exists(key))

    async def put(self, key: str, value: bytes) -> None:
        await self.store.set(key, self._prototype.buffer.from_bytes(value))

    async def erase(self, key: str) -> None:
        await self.store.delete(key)

    async def erase_folder(self, folder: str) -> None:
        await self.store.delete_dir(folder)

    def _require_listing(self) -> None:
        if not self.store.supports_listing:
            raise NotImplementedError("the store cannot list its keys")

    async def list_below(self, folder: str) -> list[str]:
        """All keys below `folder`, relative to it."""
        return await self._list_within(folder, folder)

    async def _list_within(self, listed: str, folder: str) -> list[str]:
        self._require_listing()
        prefix = _prefix(folder)
        keys = [key async for key in self.store.list_prefix(_prefix(listed))]
        return [key[len(prefix) :] for key in keys if key.startswith(prefix)]

    async def list_folder(self, folder: str) -> tuple[list[str], list[str]]:
        """The keys and the folders that are directly in `folder`."""
        self._require_listing()
        names = list({name async for name in self.store.list_dir(folder)})
        if ".zarray" in names or len(names) > _MOST_NAMES_TO_PROBE:
            return await self._split_all_below(folder)
        keys = [name for name in names if name in _DOCUMENTS]
        others = [name for name in names if name not in _DOCUMENTS]
        folders: list[str] = []
        step = self.concurrency()
        for some in (others[i : i + step] for i in range(0, len(others), step)):
            answers = await asyncio.gather(*(self._is_key(_prefix(folder) + name) for name in some))
            for name, is_key in zip(some, answers, strict=True):
                (keys if is_key else folders).append(name)
        return keys, folders

    async def _split_all_below(self, folder: str) -> tuple[list[str], list[str]]:
        below = await self.list_below(folder)
        folders = {key.partition("/")[0] for key in below if "/" in key}
        return [key for key in below if "/" not in key], list(folders)

    async def _is_key(self, path: str) -> bool:
        # To fsspec, folders exist too.
        if not await self._exists(path):
            return False
        if self._knows_sizes and await self._size(path):
            with contextlib.suppress(Exception):
                return await self.get_range(path, 0, 1) is not None
        return await self.get(path) is not None


class _MemoryRequests(Requests):
    """Requests to a store in memory never wait, so they need no event loop."""

    def concurrency(self) -> int:
        return int(_core.settings()["threads"])

    def start(self, method: str, key: str, *arguments: Any) -> Request:
        return run_here(lambda: getattr(self, method)(key, *arguments))

    async def list_folder(self, folder: str) -> tuple[list[str], list[str]]:
        return await self._split_all_below(folder)


class _IcechunkRequests(Requests):
    """Icechunk refuses keys and prefixes that Zarr does not define."""

    def holds(self) -> Holds:
        return Holds.ZARR_3

    @staticmethod
    def _is_foreign(key: str) -> bool:
        return key.rpartition("/")[2].startswith(".")

    async def get(self, key: str, byte_range: Any = None) -> _Bytes | None:
        return None if self._is_foreign(key) else await super().get(key, byte_range)

    async def _exists(self, key: str) -> bool:
        return not self._is_foreign(key) and await super()._exists(key)

    async def put(self, key: str, value: bytes) -> None:
        if self._is_foreign(key):
            raise NotImplementedError("Icechunk holds only the keys of Zarr v3")
        await super().put(key, value)

    async def erase(self, key: str) -> None:
        if not self._is_foreign(key):
            await super().erase(key)

    async def list_below(self, folder: str) -> list[str]:
        node = folder
        while node and not await self.store.exists(f"{node}/zarr.json"):
            node = node.rpartition("/")[0]
        return await self._list_within(node, folder)

    async def _is_key(self, path: str) -> bool:
        return not [name async for name in self.store.list_dir(path)]


def requests_for(store: Any, serial_number: int) -> Requests:
    from zarr.storage import MemoryStore

    if type(store) is MemoryStore and type(store._store_dict) is dict:
        return _MemoryRequests(store, serial_number)
    if any(type(layer).__module__.partition(".")[0] == "icechunk" for layer in layers_of(store)):
        return _IcechunkRequests(store, serial_number)
    return Requests(store, serial_number)
