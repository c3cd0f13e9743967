"""Peak memory as the kernel counts it, which includes every library's native allocations."""

import ctypes
import gc
import threading
from pathlib import Path
from typing import Self

from blazarr import _core
from blazarr._create.shortcuts import zeros
from blazarr._settings import configure

_SAMPLE_SECONDS = 0.001
_RESET_PEAK = Path("/proc/self/clear_refs")


def _status_bytes(field: bytes) -> int:
    return 1024 * int(Path("/proc/self/status").read_bytes().partition(field)[2].split()[0])


def _release_idle_memory() -> None:
    """Returns freed memory to the system, since its reuse would not show in the peak."""
    gc.collect()
    # The engine keeps freed results for reuse, and trims them to its budget when one is freed.
    budget, large = _core.settings()["memory"], zeros(2**20, dtype="u2").read(missing="fill")
    try:
        configure(memory=1)
        del large
    finally:
        configure(memory=budget)
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


class PeakMemory:
    """After its `with` block, `bytes` is the most that the block added to resident memory."""

    def __enter__(self) -> Self:
        _release_idle_memory()
        self.bytes = 0
        self._ended = threading.Event()
        self._sampler: threading.Thread | None = None
        self._start = _status_bytes(b"VmRSS:")
        try:
            _RESET_PEAK.write_text("5")
        except OSError:  # some sandboxes cannot reset the kernel's own peak
            self._sampler = threading.Thread(target=self._sample, daemon=True)
            self._sampler.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        if self._sampler:
            self._sampler.join()
        self._note(b"VmRSS:" if self._sampler else b"VmHWM:")

    def _sample(self) -> None:
        while not self._ended.wait(_SAMPLE_SECONDS):
            self._note(b"VmRSS:")

    def _note(self, field: bytes) -> None:
        self.bytes = max(self.bytes, _status_bytes(field) - self._start)
