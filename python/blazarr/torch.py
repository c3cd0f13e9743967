"""A `Loader` or a `PaddedReader` as a dataset of PyTorch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from blazarr._create.data_type import NDArray
from blazarr._loader import Batch, Loader
from blazarr._padded.reader import PaddedReader

__all__ = ["Dataset"]
__dir__ = __all__.copy  # so that imports are not offered

_MOST_WORKERS = 1024


def _tensor(array: NDArray) -> Any:
    """A tensor that shares the array's memory. bfloat16 and float8 cross over as integers."""
    if not isinstance(array, np.ndarray):
        return torch.from_dlpack(array)
    if not array.dtype.name.startswith(("bfloat", "float8")):
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def _tensors(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _tensors(field) for key, field in data.items()}
    if not hasattr(data, "indptr"):
        return _tensor(data)
    parts = map(_tensor, (data.indptr, data.indices, data.data))
    return torch.sparse_csr_tensor(*parts, size=data.shape, check_invariants=False)


class Dataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """Gives tensors, also in forked and spawned workers.

    Of a `PaddedReader`, it gives `reader.read(i)`. Of a `Loader`, it is an `IterableDataset` of
    batches, which takes its rank from `torch.distributed` if the loader was given none.
    """

    def __new__(cls, reader: PaddedReader | Loader | None = None, *_: Any, **__: Any) -> "Dataset":
        return object.__new__(_Batches if cls is Dataset and isinstance(reader, Loader) else cls)

    def __init__(self, reader: PaddedReader | Loader) -> None:
        if not isinstance(reader, PaddedReader):
            raise TypeError(f"expected a PaddedReader or a Loader, not {type(reader).__name__}")
        self._reader = reader

    def __len__(self) -> int:
        return len(self._reader)

    def __getitem__(self, index: int) -> tuple[Any, Any, Any]:
        return self._sample(*self._reader._read_flat(index), ...)

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Any, Any, Any]]:
        """What a `DataLoader` calls for a batch, whose items are then read in parallel."""
        data, padding, valid = self._reader._read_batch_flat(indices)
        return [self._sample(data, padding, v, (row, ...)) for row, v in enumerate(valid)]

    def _sample(
        self, data: list[NDArray], padding: list[NDArray], valid: Any, row: Any
    ) -> tuple[Any, Any, Any]:
        tensors = [_tensor(field[row]) for field in data], [_tensor(p[row]) for p in padding]
        return self._reader._nest((*tensors, torch.tensor(bool(valid))))


class _Workers:
    """Where each worker's next loop starts, and which epoch is next once the last is done.

    A worker's copy of the loader is lost after each epoch, so these are in shared memory.
    """

    def __init__(self) -> None:
        self._starts = torch.zeros((_MOST_WORKERS, 2), dtype=torch.int64).share_memory_()
        self._done = torch.zeros((), dtype=torch.int64).share_memory_()

    def move_to(self, epoch: int, batch: int) -> None:
        self._starts[:] = torch.tensor([epoch, batch])
        self._done.fill_(epoch)

    def epochs_done(self) -> int:
        return int(self._done)

    def start(self, loader: Loader, worker: int, workers: int) -> Iterator[Batch]:
        """Runs in a worker, and gives its part of the epoch."""
        epoch, batch = self._starts[worker].tolist()
        self._starts[worker] = following = torch.tensor([epoch + 1, 0])
        if worker == 0:  # a later loop may have more workers
            self._starts[workers:] = following
        loader.load_state_dict(loader.state_dict() | {"epoch": epoch, "batch": batch})
        return self._until_done(loader._batches(loader._native.next_epoch(worker, workers)), epoch)

    def _until_done(self, batches: Iterator[Batch], epoch: int) -> Iterator[Batch]:
        yield from batches
        self._done.fill_(epoch + 1)


class _Batches(Dataset, torch.utils.data.IterableDataset):  # type: ignore[misc]
    def __init__(self, reader: Loader) -> None:
        self._loader, self._workers = reader, _Workers()
        reader._follow_torch()
        reader._workers = self._workers
        reader._tell_workers()

    def __len__(self) -> int:
        self._loader._follow_torch()
        return len(self._loader)

    def __getstate__(self) -> dict[str, Any]:
        self._loader._follow_torch()  # a spawned worker has no process group
        return dict(vars(self))

    def __iter__(self) -> Iterator[Batch]:
        loader, worker = self._loader, torch.utils.data.get_worker_info()
        if worker:
            loader._workers = None  # this copy must not move the others
        loader._follow_torch()
        batches = (
            self._workers.start(loader, worker.id, worker.num_workers) if worker else iter(loader)
        )
        return (Batch(*map(_tensors, batch)) for batch in batches)
