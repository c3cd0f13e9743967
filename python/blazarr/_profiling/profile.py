"""Where the time of reads and writes goes."""

import os
from typing import Self

from blazarr import _core


class Profile:
    """What every thread of the process did, from `profile()` to the end of its `with` block."""

    def __init__(self) -> None:
        self._native = _core.Profile()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Ends the recording. Until then, the figures are those so far."""
        self._native.stop()

    @property
    def stats(self) -> dict[str, int]:
        """Counters, such as `requests`, `bytes_read`, `chunks_decoded` and `peak_bytes`."""
        return self._native.stats()

    @property
    def stages(self) -> dict[str, float]:
        """Seconds by stage, summed over threads."""
        return self._native.stage_seconds()

    @property
    def seconds(self) -> float:
        """The length of the recording, by the clock."""
        return self._native.wall_seconds()

    @property
    def advice(self) -> list[str]:
        """What was wasteful, and what would help."""
        return self._native.advice()

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes a trace that opens in Perfetto."""
        self._native.save(file)

    def __repr__(self) -> str:
        return self._native.report().rstrip()


def profile() -> Profile:
    """Starts recording: `with blazarr.profile() as p: ...`, then `print(p)`."""
    return Profile()
