"""A `Loader` or a `PaddedReader` as a dataset of PyTorch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from blazarr._create.data_type import NDArray
from blazarr._loader import Batch, Loader
from blazarr._padded.reader import PaddedReader
from blazarr._torch_workers import SharedPosition

__all__ = ["Dataset"]
__dir__ = __all__.copy  # so that imports are not offered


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
        if type(self).__getitem__ is not Dataset.__getitem__:  # such as one that transforms
            return [self[index] for index in indices]
        data, padding, valid = self._reader._read_batch_flat(indices)
        return [self._sample(data, padding, v, (row, ...)) for row, v in enumerate(valid)]

    def _sample(
        self, data: list[NDArray], padding: list[NDArray], valid: Any, row: Any
    ) -> tuple[Any, Any, Any]:
        tensors = [_tensor(field[row]) for field in data], [_tensor(p[row]) for p in padding]
        return self._reader._nest((*tensors, torch.tensor(bool(valid))))


class _Batches(Dataset, torch.utils.data.IterableDataset):  # type: ignore[misc]
    def __init__(self, reader: Loader) -> None:
        reader._follow_torch()
        if not isinstance(reader._workers, SharedPosition):
            reader._workers = SharedPosition()
            reader._tell_workers()
        self._loader, self._workers = reader, reader._workers

    def __len__(self) -> int:
        self._loader._follow_torch()
        return len(self._loader)

    def __getstate__(self) -> dict[str, Any]:
        self._loader._follow_torch()  # a spawned worker has no process group
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._loader, self._workers = state["_loader"], state["_workers"]
        self._loader._workers = self._workers

    def __iter__(self) -> Iterator[Batch]:
        loader, worker = self._loader, torch.utils.data.get_worker_info()
        if worker:
            loader._workers = None  # this copy must not move the others
        loader._follow_torch()
        batches = self._workers.start(loader, worker) if worker else iter(loader)
        return (Batch(*map(_tensors, batch)) for batch in batches)
