"""Padded items for PyTorch's `DataLoader`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from blazarr._create.data_type import NDArray
from blazarr._padded.reader import PaddedReader

__all__ = ["Dataset"]
__dir__ = __all__.copy  # so that imports are not offered


def _tensor(array: NDArray) -> Any:
    """A tensor that shares the array's memory. bfloat16 and float8 cross over as integers."""
    if not isinstance(array, np.ndarray):
        return torch.from_dlpack(array)
    if not array.dtype.name.startswith(("bfloat", "float8")):
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


class Dataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """Gives `reader.read(i)` as tensors, also in forked and spawned workers."""

    def __init__(self, reader: PaddedReader) -> None:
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
