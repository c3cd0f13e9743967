"""As much of PyTorch as blazarr and its tests use, on the host double."""

from types import SimpleNamespace

import gpu_double
import numpy as np

float32, int32, uint8 = np.float32, np.int32, np.uint8


def _number(device):
    return int(device.partition(":")[2] or gpu_double.current_device())


class Tensor(gpu_double.Array):
    is_cuda = True

    @property
    def device(self):
        return f"cuda:{self._memory.number}"

    def __dlpack__(self, stream=None):
        """As before DLPack 1."""
        return super().__dlpack__(stream)

    def detach(self):
        return self

    resolve_conj = resolve_neg = detach

    def new_empty(self, shape, dtype):
        return Tensor.stale(shape, dtype, self._memory.number)

    def cpu(self):
        return SimpleNamespace(numpy=self.to_host)


def empty(*shape, device):
    return Tensor.stale(shape, float32, _number(device))


def tensor(values, device):
    return Tensor.holding(values, _number(device))


cuda = SimpleNamespace(
    device=lambda device: gpu_double.on_device(_number(device)), is_available=lambda: True
)
