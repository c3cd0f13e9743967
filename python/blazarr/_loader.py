"""Batches for a training loop."""

import atexit
import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from blazarr import _core, _json, config
from blazarr._arguments import integer
from blazarr._create.data_type import NDArray
from blazarr._gpu.arrays import HOST, target_on
from blazarr._node.array import Array
from blazarr._node.group import Group
from blazarr._node.opening import open as open_node


class Batch(NamedTuple):
    """Samples along a new first axis. The arrays are the caller's.

    Attributes:
        data: An array, a `scipy.sparse.csr_array`, or a dict of those.
        index: Each sample's row, or its corner, within its item.
        item: Each sample's position in the list of sources, or 0.
    """

    data: Any
    index: NDArray  # type: ignore[assignment]
    item: NDArray


class _NotGiven(int):
    """A default that can be told from the same number when it is given."""


_FIRST_RANK, _ONE_RANK = _NotGiven(0), _NotGiven(1)


class Workers(Protocol):
    """Copies of a loader in other processes, which share its position."""

    def move_to(self, epoch: int, batch: int) -> None: ...
    def epochs_done(self) -> int: ...
    def next_epoch(self) -> int | None:
        """The epoch after the last that they began, or `None` if they began none since a move."""


def _finish() -> None:
    _core.finish_loading()
    if event_loop := sys.modules.get("blazarr._storage.event_loop"):
        event_loop.let_cancelled_requests_end()


def _opened(source: Any) -> Array | Group:
    if isinstance(source, Array | Group):
        return source
    if hasattr(source, "shape") and not hasattr(source, "store_path"):
        kind = type(source).__name__
        raise TypeError(f"a source must be a stored array or group, not {kind}")
    # An array or a group of zarr-python stands for its place.
    node = open_node(getattr(source, "store_path", source), mode="r")
    return (
        node.with_config(source.config)
        if isinstance(node, Array) and hasattr(source, "config")
        else node
    )


def _raises_missing(node: Array | Group) -> bool:
    if isinstance(node, Array):
        return node._raises_missing(None)
    return not config.get("array.read_missing_chunks")


def _open_items(source: Any) -> tuple[list[Any] | None, list[list[Array | Group]]]:
    """The keys if the items are dicts, and each item's nodes in their order."""
    items = list(source) if isinstance(source, list | tuple) else [source]
    keys = list(items[0]) if items and isinstance(items[0], dict) else None
    for number, item in enumerate(items):
        own = list(item) if isinstance(item, dict) else None
        if (own is None) != (keys is None) or set(own or ()) != set(keys or ()):
            raise ValueError(f"item {number} has the keys {own}, and the first has {keys}")
    return keys, [
        [_opened(item)] if keys is None else [_opened(item[key]) for key in keys] for item in items
    ]


def _lengths(name: str, given: Any) -> list[int]:
    if given is None:
        return []
    lengths = [integer(name, n, 64) for n in (given if isinstance(given, Iterable) else [given])]
    if not lengths:
        raise ValueError(f"{name} needs at least one length")
    return lengths


def _as_field(field: Any) -> Any:
    if not isinstance(field, tuple):
        return field
    data, indices, indptr, columns = field
    sparse = importlib.import_module("scipy.sparse")
    return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, columns), copy=False)


class Loader:
    """Shuffled batches, made ahead on the engine's threads. Each loop over it is one epoch.

    Over all ranks an epoch gives each sample once, and each rank as many batches. The order depends
    only on the arguments, the epoch and the arrays' layout.

    Args:
        source: An array, a view, a group that holds a CSR matrix of AnnData, or the address of one;
            a dict of those, which agree on the sampled axes; or a list of any one of those.
        batch_size: The most samples in a batch.
        window: A sample is a box of this shape on the leading axes. By default it is one row.
        stride: The windows' corners are the multiples of this. The default is `window`.
        samples: Take this many windows at random corners, drawn anew in each epoch.
        shuffle: If false, the samples come in stored order.
        buffer: The bytes of values among which samples are mixed.
        seed: The same on all ranks.
        rank: This process's number, from 0.
        world_size: The number of processes that share the epoch.
        drop_last: Give only full batches, and leave out other samples in each epoch.
        prefetch: How many batches are made before they are asked for.
        device: "cuda" or "cuda:N" for the data to be CuPy arrays, or without CuPy PyTorch tensors.
    """

    def __init__(
        self,
        source: Any,
        batch_size: int,
        *,
        window: Any = None,
        stride: Any = None,
        samples: int | None = None,
        shuffle: bool = True,
        buffer: int | str = "1GiB",
        seed: int = 0,
        rank: int = _FIRST_RANK,
        world_size: int = _ONE_RANK,
        drop_last: bool = False,
        prefetch: int = 2,
        device: str | None = None,
    ) -> None:
        self._target = target_on(device)
        self._follows_torch = rank is _FIRST_RANK and world_size is _ONE_RANK
        self._options = {
            "batch_size": integer("batch_size", batch_size, 64),
            "window": _lengths("window", window),
            "stride": _lengths("stride", stride),
            "samples": None if samples is None else integer("samples", samples, 64),
            "shuffle": bool(shuffle),
            "buffer": _core.parse_size(str(buffer)),
            "seed": integer("seed", seed, 65) % 2**64,
            "rank": integer("rank", rank, 64),
            "world_size": integer("world_size", world_size, 64),
            "drop_last": bool(drop_last),
            "prefetch": integer("prefetch", prefetch),
            "device": HOST if self._target is None else self._target.number,
        }
        self._keys, self._items = _open_items(source)
        self._workers: Workers | None = None
        self._native = self._make_native()

    def _make_native(self) -> _core.Loader:
        names = [""] if self._keys is None else list(map(str, self._keys))
        items = [
            [
                (name, node._native, _raises_missing(node))
                for name, node in zip(names, item, strict=True)
            ]
            for item in self._items
        ]
        # Registered last, this runs first: before the stores' libraries shut down.
        atexit.unregister(_finish)
        atexit.register(_finish)
        return _core.make_loader(items, self._options)

    def _follow_torch(self) -> None:
        """Takes the rank from `torch.distributed`, unless one was given or it is not in use."""
        group: Any = sys.modules.get("torch.distributed")
        if not (self._follows_torch and group and group.is_available() and group.is_initialized()):
            return
        state = self.state_dict()
        self._follows_torch = False
        self._options |= {"rank": group.get_rank(), "world_size": group.get_world_size()}
        if self._options["world_size"] == 1:
            return
        self._native = self._make_native()
        if state["batch"]:
            self.load_state_dict(state)  # which refuses it, since it is of one rank
        self.set_epoch(state["epoch"])

    def _tell_workers(self) -> None:
        if self._workers:
            state = _json.loads(self._native.state())
            self._workers.move_to(state["epoch"], state["batch"])

    def _follow_workers(self) -> None:
        if self._workers and (epoch := self._workers.next_epoch()) is not None:
            self._native.set_epoch(epoch)

    def __len__(self) -> int:
        """The number of this rank's batches in an epoch."""
        return self._native.size()

    def __iter__(self) -> Iterator[Batch]:
        self._follow_workers()
        epoch = self._native.next_epoch(0, 1)
        if self._workers:
            self._workers.move_to(_json.loads(self._native.state())["epoch"] + 1, 0)
        return self._batches(epoch)

    def _batches(self, epoch: _core.LoaderEpoch) -> Iterator[Batch]:
        try:
            while parts := epoch.next(self._target):
                fields = list(map(_as_field, parts[0]))
                data = (
                    fields[0] if self._keys is None else dict(zip(self._keys, fields, strict=True))
                )
                yield Batch(data, parts[1], parts[2])
        finally:
            del epoch  # which stops the work, though a traceback may keep this frame

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop give that epoch. A position within it that was loaded is kept."""
        epoch = integer("epoch", epoch, 64)
        self._follow_workers()
        self._native.set_epoch(epoch)
        self._tell_workers()

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was given out, as JSON. It is every rank's."""
        state: dict[str, Any] = _json.loads(self._native.state())
        if self._workers and (done := self._workers.epochs_done()) > state["epoch"]:
            state |= {"epoch": done, "batch": 0}
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop give the batches that were still to come when `state` was taken."""
        if not isinstance(state, Mapping):
            raise TypeError(f"the state must be what state_dict() gave, not {type(state).__name__}")
        if state.get("world_size", 1) != 1:
            self._follow_torch()
        self._native.load_state(_json.dumps(state))
        self._tell_workers()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self.state_dict(), "_workers": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._native = self._make_native()
        self.load_state_dict(state["_native"])

    def __repr__(self) -> str:
        state = self.state_dict()
        return f"<Loader epoch {state['epoch']}, batch {state['batch']} of {len(self)}>"
