"""Arrays."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from blazarr import _core, _json
from blazarr._create.chunk_arguments import ShapeLike, parse_shape, row_batches
from blazarr._create.data_type import DType, NDArray, fill_value_of
from blazarr._display import Info, byte_count
from blazarr._gpu.arrays import Target, output_on
from blazarr._io.cache import Cache
from blazarr._io.fields import Fields
from blazarr._io.future import Future
from blazarr._io.missing_values import nan_where_masked
from blazarr._io.read_write import (
    BLOCKS,
    NUMPY,
    ORTHOGONAL,
    Access,
    ArrayConfig,
    ConfigLike,
    Indexer,
    as_mask,
    as_points,
    config_changes,
    parse_config,
)
from blazarr._node.base import Node
from blazarr._node.metadata import ArrayMetadata, Shape, array_metadata, dimension_names_of
from blazarr._node.views import ViewCall, astype_call, decoded_call, metadata_of_view
from blazarr._storage.base import Store, StorePath
from blazarr._storage.location import open_native
from blazarr.codecs._base import Codec

Missing = Literal["fill", "raise"]


def _choice(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
    return choices.index(value)


class Array(Node[_core.Array]):
    """A stored N-dimensional array, from `open_array` or `create_array`. It is thread-safe.

    Indexing means what it means in NumPy. A selection can also be a dict of dimension names.
    """

    def __init__(
        self,
        native: _core.Array,
        store: Store,
        config: ConfigLike | None = None,
        cache: Cache | None = None,
        target: Target | None = None,
        _view_calls: tuple[ViewCall, ...] = (),
    ) -> None:
        super().__init__(native, store, cache)
        self._view_calls = _view_calls
        self._config = parse_config(config)
        self._target = target
        self._access = Access(native, store, self._config, target)
        self._get = native.read if self._access.is_plain else self._access.read

    # Shape and type

    @property
    def shape(self) -> Shape:
        return self._native.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        self.resize(shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self._native.dtype

    @property
    def nbytes(self) -> int:
        """The size of the whole array in memory."""
        return self.size * self.dtype.itemsize

    @property
    def fill_value(self) -> Any:
        return fill_value_of(self._native)

    @property
    def dimension_names(self) -> tuple[str | None, ...] | None:
        return dimension_names_of(self._native)

    @property
    def metadata(self) -> ArrayMetadata:
        return (metadata_of_view if self._view_calls else array_metadata)(self._native)

    # How it is stored

    @property
    def chunks(self) -> Shape:
        """The shape of what is decoded at once. Raises `UnsupportedError` if that varies."""
        return self._native.chunks

    @property
    def shards(self) -> Shape | None:
        """The shape of what is stored under one key, if that holds several chunks."""
        return self._native.shards

    @property
    def write_chunk_sizes(self) -> tuple[Shape, ...]:
        """For each axis, the length of each shard, or else of each chunk."""
        return tuple(map(tuple, self._native.write_chunk_sizes()))

    @property
    def read_chunk_sizes(self) -> tuple[Shape, ...]:
        """For each axis, the length of each chunk."""
        chunks = self.metadata.chunks
        if chunks is None:
            return self.write_chunk_sizes
        return tuple(
            tuple(min(edge, length - start) for start in range(0, length, edge))
            for length, edge in zip(self.shape, chunks, strict=True)
        )

    @property
    def cdata_shape(self) -> Shape:
        """The number of chunks along each axis."""
        return self._native.chunk_counts

    @property
    def nchunks(self) -> int:
        return math.prod(self.cdata_shape)

    @property
    def nchunks_initialized(self) -> int:
        """The chunks in the store. A stored shard counts as all the chunks that it can hold."""
        return self._native.nchunks_initialized()

    def nbytes_stored(self) -> int:
        return self._native.nbytes_stored()

    @property
    def filters(self) -> tuple[Codec, ...]:
        return self.metadata.filters

    @property
    def serializer(self) -> Codec | None:
        return self.metadata.serializer

    @property
    def compressors(self) -> tuple[Codec, ...]:
        return self.metadata.compressors

    @property
    def compressor(self) -> Codec | None:
        """The one compressor of format 2."""
        if self._native.zarr_format != 2:
            raise TypeError("an array of format 3 has `compressors`, not `compressor`")
        return self.metadata.compressor

    @property
    def order(self) -> str:
        """In format 2, the order of a stored chunk. In format 3, that of what is read."""
        return self.metadata.order if self._native.zarr_format == 2 else self._config.order

    @property
    def config(self) -> ArrayConfig:
        return self._config

    def with_config(self, config: ConfigLike) -> "Array":
        """The same array, with some of `order`, `write_empty_chunks` and `read_missing_chunks`."""
        changed = replace(self._config, **config_changes(config))
        other = Array(
            self._native, self._store, changed, self._cache, self._target, self._view_calls
        )
        other._attributes = self._attributes
        return other

    def _with_target(self, target: Target | None) -> "Array":
        """This handle, or a copy of it whose reads put their results where `target` says."""
        if target is self._target:
            return self
        return Array(self._native, self._store, self._config, self._cache, target, self._view_calls)

    # Views

    def astype(
        self,
        dtype: Any,
        *,
        scale: Any = None,
        offset: Any = None,
        mask: Any = None,
        masked: Any = None,
    ) -> "Array":
        """A lazy, read-only view that gives `stored * scale + offset` as `dtype`.

        Args:
            dtype: The type of the result. Without options, values are cast as NumPy casts them.
            scale: A number, or an array that broadcasts against this one.
            offset: The same.
            mask: One or several stored values that stand for no value. They become NaN.
            masked: What those values and NaN become instead.
        """
        return self._view(astype_call(dtype, scale, offset, mask, masked))

    def decoded(self, *, masked: Any = None) -> "Array":
        """The view that unpacks and masks by the CF attributes, exactly as xarray does.

        Args:
            masked: What masked values and NaN become, if not NaN.
        """
        return self._view(decoded_call(masked))

    def _view(self, call: ViewCall) -> "Array":
        method, arguments = call
        native, calls = getattr(self._native, method)(*arguments), (*self._view_calls, call)
        return Array(native, self._store, self._config, self._cache, self._target, calls)

    @property
    def read_only(self) -> bool:
        return self._store.read_only or bool(self._view_calls)

    # Reading and writing

    def __getitem__(self, selection: Any) -> Any:
        return self._get(selection)

    def __setitem__(self, selection: Any, values: Any) -> None:
        self._access.write(selection, values)

    def _raises_missing(self, missing: Missing | None) -> bool:
        if missing is None:
            return not self._config.read_missing_chunks
        if missing not in ("fill", "raise"):
            raise ValueError(f"missing must be 'fill' or 'raise', not {missing!r}")
        return missing == "raise"

    def read(
        self,
        selection: Any = ...,
        *,
        out: Any = None,
        missing: Missing | None = None,
        zero_copy: bool = False,
        device: str | None = None,
    ) -> Any:
        """`self[selection]`, with options.

        Args:
            selection: Anything that indexes a NumPy array, or a dict of dimension names.
            out: A writable NumPy, buffer, DLPack or GPU array of the right shape and type.
            missing: "raise" for a `ChunkNotFoundError` if a chunk is absent. The default is
                "fill", unless `read_missing_chunks` is configured to be false.
            zero_copy: Raise `ValueError` unless every byte is read or decoded straight into place.
            device: "cpu", "cuda" or "cuda:N". A GPU gives a CuPy array, or without CuPy a PyTorch
                tensor. The default is that of `out`, or else what the array was opened with.
        """
        raise_missing, out = self._raises_missing(missing), output_on(device, out, self._target)
        selection, fields = self._access.split(selection)
        if fields is None:
            return self._native.read(selection, NUMPY, out, raise_missing, bool(zero_copy))
        fields.check_output(out, zero_copy)
        return fields.take(self._native.read(selection, NUMPY, None, raise_missing), out)

    def read_async(
        self,
        selection: Any = ...,
        *,
        out: Any = None,
        missing: Missing | None = None,
        zero_copy: bool = False,
        device: str | None = None,
    ) -> Future[Any]:
        """`read`, in the background."""
        raise_missing, out = self._raises_missing(missing), output_on(device, out, self._target)
        selection, fields = self._access.split(selection)
        if fields is None:
            return Future(self._native.read_async(selection, out, raise_missing, bool(zero_copy)))
        fields.check_output(out, zero_copy)
        task = self._native.read_async(selection, None, raise_missing, False)
        return Future(task, lambda records: fields.take(records, out))

    def write(self, values: Any, selection: Any = ...) -> None:
        """`self[selection] = values`."""
        self._access.write(selection, values)

    def write_async(self, values: Any, selection: Any = ...) -> Future[None]:
        """`write`, in the background. `values` is copied, so it may change at once.

        The call waits while such copies take more than half of the memory budget.
        """
        future: Future[None] = Future(self._access.write_async(selection, values))
        self._store._await_before_closing(future)
        return future

    def prefetch(self, selection: Any = ...) -> Future[None]:
        """Loads the chunks of `selection` into the array's cache, in the background."""
        return Future(self._native.prefetch(selection))

    def interpolate(
        self,
        coordinates: Sequence[Any] | Mapping[str, Any] | NDArray,
        *,
        method: Literal["linear", "nearest"] = "linear",
        bounds: Literal["raise", "nan", "clamp"] = "raise",
    ) -> Any:
        """The values between elements: float32 for float32 data, else float64.

        If CF attributes pack or mask the array, and it is no view, the values are `decoded()`'s.

        Args:
            coordinates: Fractional indices: an array for each axis, broadcast together. They are
                in the order of the axes, or in a dict by dimension name.
            method: How the neighbouring elements are blended. One of weight zero is not used.
            bounds: What a coordinate outside the array gives: `IndexError`, NaN, or the value at
                the edge. A NaN or masked one raises under "raise", and gives NaN otherwise.
        """
        if isinstance(coordinates, Mapping):
            names = tuple(_json.loads(self._native.names_of_axes()))
            if len(coordinates) != self.ndim or set(coordinates) != set(names):
                raise ValueError(f"the dimensions are named {names}, not {tuple(coordinates)}")
            coordinates = [coordinates[str(name)] for name in names]
        axes = [nan_where_masked(axis) for axis in coordinates]
        shape = np.broadcast_shapes(*(axis.shape for axis in axes))
        return self._native.interpolate(
            [axis if axis.size == 1 else np.broadcast_to(axis, shape) for axis in axes],
            shape,
            _choice("method", method, ("linear", "nearest")),
            _choice("bounds", bounds, ("raise", "nan", "clamp")),
            not self._config.read_missing_chunks,
        )

    def _with_native(self, native: _core.Array, cache: Cache) -> "Array":
        return Array(native, self._store, self._config, cache, self._target, self._view_calls)

    @property
    def oindex(self) -> Indexer:
        """Indexing in which each axis is selected on its own, as with `numpy.ix_`."""
        return Indexer(self._access, ORTHOGONAL)

    @property
    def vindex(self) -> Indexer:
        """Indexing by coordinates or a mask, which plain indexing also does."""
        return Indexer(self._access, NUMPY)

    @property
    def blocks(self) -> Indexer:
        """Indexing that counts in chunks."""
        return Indexer(self._access, BLOCKS)

    def get_basic_selection(
        self, selection: Any = ..., *, out: Any = None, fields: Fields | None = None
    ) -> Any:
        return self._access.read(selection, NUMPY, out, fields)

    def set_basic_selection(
        self, selection: Any, value: Any, *, fields: Fields | None = None
    ) -> None:
        self._access.write(selection, value, NUMPY, fields)

    def get_orthogonal_selection(
        self, selection: Any, *, out: Any = None, fields: Fields | None = None
    ) -> Any:
        return self._access.read(selection, ORTHOGONAL, out, fields)

    def set_orthogonal_selection(
        self, selection: Any, value: Any, *, fields: Fields | None = None
    ) -> None:
        self._access.write(selection, value, ORTHOGONAL, fields)

    def get_coordinate_selection(
        self, selection: Any, *, out: Any = None, fields: Fields | None = None
    ) -> Any:
        return self._access.read(as_points(selection), NUMPY, out, fields)

    def set_coordinate_selection(
        self, selection: Any, value: Any, *, fields: Fields | None = None
    ) -> None:
        self._access.write(as_points(selection), value, NUMPY, fields)

    def get_mask_selection(
        self, mask: Any, *, out: Any = None, fields: Fields | None = None
    ) -> Any:
        return self._access.read(as_mask(mask, self.shape), NUMPY, out, fields)

    def set_mask_selection(self, mask: Any, value: Any, *, fields: Fields | None = None) -> None:
        self._access.write(as_mask(mask, self.shape), value, NUMPY, fields)

    def get_block_selection(
        self, selection: Any, *, out: Any = None, fields: Fields | None = None
    ) -> Any:
        return self._access.read(selection, BLOCKS, out, fields)

    def set_block_selection(
        self, selection: Any, value: Any, *, fields: Fields | None = None
    ) -> None:
        self._access.write(selection, value, BLOCKS, fields)

    def resize(self, new_shape: ShapeLike) -> None:
        """What is cut off is erased, and reads as the fill value if the array grows again."""
        self._native.resize(parse_shape(new_shape))
        self.attrs._invalidate()

    def append(self, data: Any, axis: int = 0) -> Shape:
        """Grows the array along `axis`, writes `data` there, and returns the new shape."""
        if data is None:
            raise TypeError("data must be an array, not None")
        axis = np.lib.array_utils.normalize_axis_index(axis, self.ndim)
        shape = self._native.append(data, axis, self._config.write_empty_chunks)
        self.attrs._invalidate()
        return shape

    # Python's and NumPy's protocols

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("a stored array cannot be read without making a copy")
        values = self._with_target(None)[...]
        return np.asarray(values, dtype=self.dtype if dtype is None else dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        # Several rows at a time, so that a chunk is not decoded again for each of its rows.
        row_bytes = self.nbytes // max(len(self), 1)
        return (row for rows in row_batches(len(self), row_bytes) for row in self[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        stored = self.store_path, self._native.zarr_format
        return array_at, (*stored, self._config, self._cache, self._target, self._view_calls)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Array):
            return super().__eq__(other)
        return self.store_path == other.store_path and self._view_calls == other._view_calls

    __hash__ = Node.__hash__

    def __copy__(self) -> "Array":
        return self.with_config({})

    # Descriptions

    def _label(self) -> str:
        return f"{self.shape} {self.dtype}"

    def _info_rows(self) -> dict[str, object]:
        metadata = self.metadata
        facts: dict[str, object] = {
            "Type": "Array",
            "Zarr format": metadata.zarr_format,
            "Data type": metadata.dtype,
            "Fill value": str(metadata.fill_value),
            "Shape": metadata.shape,
            "Dimension names": metadata.dimension_names,
            "Shard shape": metadata.shards,
            "Chunk shape": metadata.chunks or ("<variable>" if metadata.shape else ()),
            "Order": self.order,
            "Read-only": self.read_only,
            "Store type": type(self._store).__name__,
            "Filters": metadata.filters,
            "Serializer": metadata.serializer,
            "Compressors": metadata.compressors,
            "No. bytes": byte_count(self.nbytes),
        }
        return {label: value for label, value in facts.items() if value is not None}

    @property
    def info(self) -> Info:
        """What the metadata says."""
        return Info(self._info_rows())

    def info_complete(self) -> Info:
        """`info`, and what a walk of the store adds."""
        stored = self.nbytes_stored()
        facts = self._info_rows()
        facts["No. bytes stored"] = byte_count(stored)
        facts["Storage ratio"] = f"{self.nbytes / max(stored, 1):.1f}"
        is_sharded = self.metadata._is_sharded
        facts[f"{'Shards' if is_sharded else 'Chunks'} Initialized"] = self._native.count_stored()
        return Info(facts)

    def __repr__(self) -> str:
        return f"<Array {self.store_path} shape={self.shape} dtype={self.dtype}>"

    def _repr_html_(self) -> str:
        return self._html(self.info._repr_html_())


def require_array(value: object, what: str) -> Array:
    if not isinstance(value, Array):
        raise TypeError(f"{what} must be an open blazarr array, not {type(value).__name__}")
    return value


def array_at(
    place: StorePath,
    zarr_format: int | None,
    config: ConfigLike | None,
    cache: Cache | None = None,
    target: Target | None = None,
    view_calls: tuple[ViewCall, ...] = (),
) -> Array:
    """Opens an array that exists, for writing if its store allows that."""
    native = open_native("array", _core.open_array, place, zarr_format)
    array = Array(native, place.store, config, None, target)._with_cache(cache)
    return functools.reduce(Array._view, view_calls, array)
