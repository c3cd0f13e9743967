"""The engine's process-wide settings."""

from typing import Literal

from blazarr import _core
from blazarr._arguments import optional_flag, optional_integer, optional_size, optional_text


def configure(
    *,
    threads: int | None = None,
    memory: int | str | None = None,
    durable: bool | None = None,
    locking: bool | None = None,
    max_chunk_bytes: int | str | None = None,
    gpu_decode: Literal["checked", "always", "never"] | None = None,
    gpu_memory: int | str | None = None,
) -> None:
    """Changes the settings that are given. A size is in bytes, or in words such as "2GiB".

    Args:
        threads: How many threads work on one call.
        memory: The budget for data in flight, scratch memory and reusable outputs.
        durable: Whether a write reaches the disk before it returns.
        locking: Whether local writers also take the locks that keep out TensorStore.
        max_chunk_bytes: The largest decoded chunk that is accepted.
        gpu_decode: When the GPU decodes and encodes the chunks of values in GPU memory. "checked"
            means only if the chunks are large and many, and damage to them would be noticed.
        gpu_memory: The budget on each GPU for data in flight and scratch memory.
    """
    _core.configure(
        threads=optional_integer("threads", threads),
        memory=optional_size(memory),
        durable=optional_flag(durable),
        locking=optional_flag(locking),
        max_chunk_bytes=optional_size(max_chunk_bytes),
        gpu_decode=optional_text("gpu_decode", gpu_decode),
        gpu_memory=optional_size(gpu_memory),
    )
