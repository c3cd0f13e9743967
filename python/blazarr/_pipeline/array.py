"""An array that zarr-python has opened, as the engine reads and writes it."""

import asyncio
import contextlib
import errno
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from zarr.abc.store import Store

from blazarr import _core, _json, errors
from blazarr._create.data_type import NDArray
from blazarr._io.read_write import NUMPY
from blazarr._node.metadata import Shape
from blazarr._pipeline.selection import (
    DeclinedError,
    Edges,
    Grid,
    Item,
    OutgrownError,
    Positions,
    Selection,
    boxes,
    whole_selection,
)
from blazarr._storage.zarr_store import BridgedStore, adopt

T = TypeVar("T")

# What an array may change in its document, and still be the same array.
_MAY_CHANGE = dict.fromkeys(["shape", "dimension_names", "chunk_grid", "chunks"])
# What the engine cannot open is declined. zarr-python even does without the array's document.
_CANNOT_OPEN = (
    errors.MetadataValidationError,
    errors.UnsupportedError,
    errors.LimitError,
    FileNotFoundError,
)


def _document(metadata: Any) -> dict[str, Any]:
    with contextlib.ExitStack() as stack:
        if metadata.dtype.to_native_dtype().kind not in "biufc":  # nothing is stored here
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore", FutureWarning)  # that the type has no specification
        document: dict[str, Any] = metadata.to_dict()
    return {key: value for key, value in document.items() if key != "attributes"}


def _edges(metadata: Any) -> Edges:
    if metadata.zarr_format == 2:
        edges: Edges = metadata.chunks
    else:
        grid = metadata.chunk_grid
        edges = grid.chunk_shapes if hasattr(grid, "chunk_shapes") else grid.chunk_shape
    return edges


def _is_resized(old: Any, new: Any) -> bool:
    """Whether both are the metadata of one array, at most resized."""
    first, second = (_document(metadata) | _MAY_CHANGE for metadata in (old, new))
    if _json.dumps(first) != _json.dumps(second) or len(old.shape) != len(new.shape):
        return False
    return all(
        a == b if isinstance(a, int) or isinstance(b, int) else a == b[: len(a)]
        for a, b in zip(_edges(old), _edges(new), strict=True)
    )


def _codecs(metadata: Any) -> Iterator[Any]:
    def with_inner(codecs: Iterable[Any]) -> Iterator[Any]:
        for codec in codecs:
            yield codec
            yield from with_inner(getattr(codec, "codecs", ()))
            yield from with_inner(getattr(codec, "index_codecs", ()))

    if metadata.zarr_format == 3:
        return with_inner(metadata.codecs)
    return filter(None, [*(metadata.filters or ()), metadata.compressor])


def _is_standard(part: object) -> bool:
    """Whether a codec or a type does what its name says, and so can be replaced by the engine's."""
    return type(part).__module__.partition(".")[0] in ("zarr", "numcodecs")


class ZarrArray:
    """Its methods wait for the store. After a `DeclinedError`, the whole call is to be redone."""

    def __init__(
        self, metadata: Any, store: Any, path: str, loop: asyncio.AbstractEventLoop
    ) -> None:
        # A proxy that only claims a store's class tells nothing of what its methods cost.
        root = adopt(store) if issubclass(type(store), Store) else None
        parts = [metadata.dtype, *_codecs(metadata)]
        if metadata.zarr_format == 3:
            parts.append(metadata.chunk_key_encoding)
        if root is None or not all(map(_is_standard, parts)):
            raise DeclinedError
        self._metadata = metadata
        self._place = root / path
        ours = root.store
        self._store = (
            ours._requests.native(loop) if isinstance(ours, BridgedStore) else ours._native
        )
        self._path = path
        self._dtype = metadata.dtype.to_native_dtype()
        # The engine stores a shard's chunks in C order. That may stand in for the default.
        self._may_write = not any(
            getattr(part, "subchunk_write_order", None) == "colexicographic" for part in parts
        )
        first_key = metadata.encode_chunk_key((0,) * len(metadata.shape))
        self._position_start = len(f"{path}/" if path else "") + max(first_key.find("0"), 0)
        self._separator = "/" if "/" in first_key else "."
        try:
            self._bind(_json.dumps(_document(metadata)), _edges(metadata))
        except (TypeError, ValueError) as error:
            raise DeclinedError from error

    def _bind(self, document: str, edges: Edges) -> None:
        zarr_format, writable = self._metadata.zarr_format, not self._place.read_only
        native = _core.bind_array(self._store.at(self._path), writable, zarr_format, document)
        self._known = native, Grid(edges)

    def _reload(self) -> None:
        """Goes by the stored document from now on: zarr-python does not tell of a `resize`."""
        place, zarr_format = self._store.at(self._path), self._metadata.zarr_format
        document = _core.open_array(place, False, zarr_format, False).metadata()
        try:
            stored = type(self._metadata).from_dict(_json.loads(document))
        except (TypeError, ValueError) as error:
            raise DeclinedError from error
        if not _is_resized(self._metadata, stored):
            message = f"{self._place} has been replaced by a different array; open it again"
            raise errors._store_error(errno.ESTALE, message)
        self._bind(document, _edges(stored))

    def _run(self, attempt: Callable[[], T]) -> T:
        try:
            try:
                return attempt()
            except errors.StoreError as error:
                if error.errno != errno.ESTALE:
                    raise
                self._reload()  # zarr-python may only have completed the codecs' settings
                return attempt()
        except _CANNOT_OPEN as error:
            raise DeclinedError from error

    def _positions(self, items: Sequence[Item]) -> Positions:
        rank, start = len(self._metadata.shape), self._position_start
        if not rank:
            return []
        keys = self._separator.join([item[0].path[start:] for item in items])
        try:
            numbers = list(map(int, keys.split(self._separator)))
        except ValueError as error:
            raise DeclinedError from error
        if len(numbers) != rank * len(items):
            raise DeclinedError
        return [numbers[axis::rank] for axis in range(rank)]

    def _select(
        self, items: Sequence[Item], positions: Positions, drop_axes: Sequence[int]
    ) -> tuple[_core.Array, Selection]:
        return self._plan(functools.partial(whole_selection, items, positions, drop_axes))

    def _plan(self, make: Callable[[Grid, Shape], T]) -> tuple[_core.Array, T]:
        def as_known() -> tuple[_core.Array, T]:
            native, grid = self._known
            return native, make(grid, native.shape)

        try:
            return as_known()
        except OutgrownError:
            self._reload()
        try:
            return as_known()
        except OutgrownError:
            message = f"{self._place} has shrunk; open it again"
            raise errors._store_error(errno.ESTALE, message) from None

    def read(self, items: Sequence[Item], drop_axes: Sequence[int], out: NDArray) -> list[int]:
        """Returns the numbers of the items for which no chunk is stored."""
        positions = self._positions(items)

        def attempt() -> set[tuple[int, ...]]:
            native, (key, mode, shape) = self._select(items, positions, drop_axes)
            if out.shape != shape or out.dtype.names != self._dtype.names:
                raise DeclinedError
            target = out if out.dtype == native.dtype else np.empty(shape, native.dtype)
            absent = set(map(tuple, _core.read_noting_absent(native, key, mode, target)))
            if target is not out:
                out[...] = target
            return absent

        def attempt_boxes() -> list[int]:
            native, keys = self._plan(functools.partial(boxes, items, positions))
            outs = [out[item[3]] for item in items]
            shapes = [native.selection_shape(key, NUMPY) for key in keys]
            if out.dtype != native.dtype or shapes != [own.shape for own in outs]:
                raise DeclinedError
            try:
                _core.read_apart([(native, key, True) for key in keys], outs)
            except errors.ChunkNotFoundError:  # zarr-python wants to know of each
                reads = zip(keys, outs, strict=True)
                found = (_core.read_noting_absent(native, key, NUMPY, own) for key, own in reads)
                return [i for i, absent in enumerate(found) if absent]
            return []

        try:
            absent = self._run(attempt)
        except DeclinedError:
            if drop_axes:
                raise
            return self._run(attempt_boxes)
        if not absent or not positions:
            return [0] * len(absent)
        return [i for i, position in enumerate(zip(*positions, strict=True)) if position in absent]

    def write(self, items: Sequence[Item], drop_axes: Sequence[int], values: NDArray) -> None:
        if not self._may_write:
            raise DeclinedError
        keep_empty = items[0][1].config.write_empty_chunks

        def attempt() -> None:
            native, (key, mode, shape) = self._select(items, self._positions(items), drop_axes)
            if values.shape not in (shape, ()):  # zarr-python has its own rules for these
                raise DeclinedError
            native.write(key, values, mode, keep_empty, None)

        self._run(attempt)
