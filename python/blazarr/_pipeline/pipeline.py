"""The pipeline itself, which builds on private names of zarr-python."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import zarr.storage
from zarr.core.array import create_codec_pipeline
from zarr.core.buffer import cpu
from zarr.core.codec_pipeline import BatchedCodecPipeline

from blazarr import _core
from blazarr._create.data_type import NDArray
from blazarr._pipeline.array import ZarrArray
from blazarr._pipeline.selection import DeclinedError, Item
from blazarr._storage.base import absolute

_T = TypeVar("_T")

_PRESENT = {"status": "present"}
_MISSING = {"status": "missing"}
_MOST_WAITING_CALLS = 64


@functools.cache
def _threads(is_local: bool) -> ThreadPoolExecutor:
    """Not the loop's own, which a store's coroutines need to finish what any call may wait for."""
    return ThreadPoolExecutor(None if is_local else _MOST_WAITING_CALLS, "blazarr-pipeline")


os.register_at_fork(after_in_child=_threads.cache_clear)


async def _on_thread(is_local: bool, work: Callable[[], _T]) -> _T:
    cancellation = _core.Cancellation()
    job: Future[_T] = _threads(is_local).submit(cancellation.run, work)
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        # A write that went on could land on top of a later one.
        cancellation.cancel()
        with contextlib.suppress(Exception):
            await asyncio.wrap_future(job)
        raise


async def _statuses(items: Sequence[Item], absent: list[int]) -> tuple[dict[str, str], ...]:
    if absent and not getattr(items[0][1].config, "read_missing_chunks", True):
        # For zarr-python, a shard that lacks the wanted chunks is not missing.
        stored = await asyncio.gather(*(items[i][0].exists() for i in absent))
        absent = [i for i, is_stored in zip(absent, stored, strict=True) if not is_stored]
    statuses = [_PRESENT] * len(items)
    for i in absent:
        statuses[i] = _MISSING
    return tuple(statuses)


def _in_host_memory(buffer: Any, items: Sequence[Item]) -> NDArray:
    memory = buffer.as_ndarray_like()
    if not isinstance(memory, np.ndarray) or items[0][1].prototype != cpu.buffer_prototype:
        raise DeclinedError
    return memory


class _Found(NamedTuple):
    store: Any
    route: tuple[object, ...]
    array: ZarrArray | None


class _Finder:
    """Finds the array that a batch is of. A pipeline is told its metadata, but not its path."""

    def __init__(self, metadata: Any) -> None:
        self._metadata = metadata
        self._last: _Found | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Finder, (self._metadata,)

    @functools.cached_property
    def _key_parts(self) -> int:
        first_key: str = self._metadata.encode_chunk_key((0,) * len(self._metadata.shape))
        return first_key.count("/") + 1

    def find(self, items: Sequence[Item]) -> tuple[ZarrArray, bool]:
        """The array, and whether it is in a folder that the engine reaches itself."""
        chunk = items[0][0]
        if type(chunk) is not zarr.storage.StorePath:
            raise DeclinedError
        store, path = chunk.store, "/".join(chunk.path.split("/")[: -self._key_parts])
        loop, is_local = asyncio.get_running_loop(), type(store) is zarr.storage.LocalStore
        # A local store can be moved, and its root may be relative. `_last` keeps the id unique.
        route = id(store), path, absolute(store.root) if is_local else loop
        last = self._last
        if last is None or last.route != route:
            array = None
            with contextlib.suppress(DeclinedError):
                array = ZarrArray(self._metadata, store, path, loop)
            last = self._last = _Found(store, route, array)
        if last.array is None:
            raise DeclinedError
        return last.array, is_local


class Pipeline(BatchedCodecPipeline):  # type: ignore[misc]
    """What the engine cannot do is left to zarr-python's own, and a profile counts `fallbacks`."""

    __module__ = "blazarr.zarr_pipeline"  # by which zarr-python knows it

    # None in a pipeline for the inside of a shard, which only a fallback uses.
    _finder: _Finder | None = None

    @classmethod
    def from_array_metadata_and_store(cls, array_metadata: Any, store: Any) -> Self:
        own = create_codec_pipeline(array_metadata)
        pipeline = cls(
            own.array_array_codecs, own.array_bytes_codec, own.bytes_bytes_codecs, own.batch_size
        )
        object.__setattr__(pipeline, "_finder", _Finder(array_metadata))
        return pipeline

    async def read(
        self, batch_info: Iterable[Item], out: Any, drop_axes: tuple[int, ...] = ()
    ) -> Any:
        items = list(batch_info)
        if self._finder and items:
            try:
                memory = _in_host_memory(out, items)
                array, is_local = self._finder.find(items)
                absent = await _on_thread(is_local, lambda: array.read(items, drop_axes, memory))
                return await _statuses(items, absent)
            except DeclinedError:
                _core.count_fallback()
        return await super().read(items, out, drop_axes)

    async def write(
        self, batch_info: Iterable[Item], value: Any, drop_axes: tuple[int, ...] = ()
    ) -> None:
        items = list(batch_info)
        # zarr-python has its own error for a store that is read-only.
        if self._finder and items and not getattr(items[0][0], "read_only", False):
            try:
                memory = _in_host_memory(value, items)
                array, is_local = self._finder.find(items)
                return await _on_thread(is_local, lambda: array.write(items, drop_axes, memory))
            except DeclinedError:
                _core.count_fallback()
        await super().write(items, value, drop_axes)
