"""The cache of decoded chunks, and of remote bytes on disk."""

import operator
import os
import weakref
from typing import Any, ClassVar, TypeAlias

from blazarr import _core


def _byte_count(size: int | str) -> int:
    if isinstance(size, bool | float):
        raise TypeError('a cache needs a size: an integer, or words such as "2GiB"')
    count = _core.parse_size(size) if isinstance(size, str) else operator.index(size)
    if not 0 <= count < 2**63:
        raise ValueError(f"a cache cannot have {count} bytes")
    return count


class Cache:
    """Decoded chunks of any number of arrays, within `size`: bytes, or words such as "2GiB".

    Reads through it see this process's writes at once, and other processes' after `refresh()`.
    Handles that share a cache share one in the process where they are unpickled, too.

    With a `folder`, it also keeps up to `folder_size` of remote stores' bytes there, for later runs
    and for this user's other processes.
    """

    _by_token: ClassVar["weakref.WeakValueDictionary[bytes, Cache]"] = weakref.WeakValueDictionary()

    def __init__(
        self,
        size: int | str,
        *,
        folder: str | os.PathLike[str] | None = None,
        folder_size: int | str | None = None,
    ) -> None:
        self._disk: dict[str, Any] = {}
        if folder is not None and folder_size is not None:
            self._disk = {
                "folder": _core.local_path(folder),
                "folder_size": _byte_count(folder_size),
            }
        elif folder is not None or folder_size is not None:
            raise TypeError(
                'a cache on disk needs both `folder` and `folder_size`, such as "200GiB"'
            )
        self._native = _core.Cache(_byte_count(size), *self._disk.values())
        self._token = os.urandom(16)
        self._by_token[self._token] = self

    @property
    def max_bytes(self) -> int:
        return self._native.max_bytes

    @property
    def nbytes(self) -> int:
        """The size of the chunks that it holds now."""
        return self._native.bytes

    def clear(self) -> None:
        """Forgets every chunk in memory."""
        self._native.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._token, self.max_bytes, self._disk)

    def __repr__(self) -> str:
        return f"<Cache {self.nbytes} of {self.max_bytes} bytes>"


CacheLike: TypeAlias = Cache | int | str | None


def as_cache(cache: CacheLike) -> Cache | None:
    return cache if cache is None or isinstance(cache, Cache) else Cache(cache)


def _unpickled(token: bytes, size: int, disk: dict[str, Any]) -> Cache:
    fresh = Cache(size, **disk)
    fresh._token = token
    return Cache._by_token.setdefault(token, fresh)
