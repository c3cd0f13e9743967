"""The engine's process-wide settings."""

from . import _core


def _size(size: int | str | None) -> int | None:
    return None if size is None else _core.parse_size(str(size))


def configure(
    *,
    threads: int | None = None,
    memory: int | str | None = None,
    durable: bool | None = None,
    locking: bool | None = None,
    max_chunk_bytes: int | str | None = None,
) -> None:
    """Changes the settings that are given. A size is in bytes, or in words such as "2GiB".

    Args:
        threads: How many threads work on one call.
        memory: The budget for data in flight, scratch memory and reusable outputs.
        durable: Whether a write reaches the disk before it returns.
        locking: Whether local writers lock what they write.
        max_chunk_bytes: The largest decoded chunk that is accepted.
    """
    _core.configure(
        threads=threads,
        memory=_size(memory),
        durable=durable,
        locking=locking,
        max_chunk_bytes=_size(max_chunk_bytes),
    )
