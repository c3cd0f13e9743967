"""The cache of decoded chunks."""

import operator
import os
import weakref
from typing import Any, ClassVar, TypeAlias

from blazarr import _core


class Cache:
    """Decoded chunks of any number of arrays, within `size`: bytes, or words such as "2GiB".

    Reads through it see this process's writes at once, and other processes' after `refresh()`.
    Handles that share a cache share one in the process where they are unpickled, too.
    """

    _by_token: ClassVar["weakref.WeakValueDictionary[bytes, Cache]"] = weakref.WeakValueDictionary()

    def __init__(self, size: int | str) -> None:
        if isinstance(size, bool | float):
            raise TypeError('a cache needs a size: an integer, or words such as "2GiB"')
        count = _core.parse_size(size) if isinstance(size, str) else operator.index(size)
        if not 0 <= count < 2**63:
            raise ValueError(f"a cache cannot have {count} bytes")
        self._native = _core.Cache(count)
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
        """Forgets every chunk."""
        self._native.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._token, self.max_bytes)

    def __repr__(self) -> str:
        return f"<Cache {self.nbytes} of {self.max_bytes} bytes>"


CacheLike: TypeAlias = Cache | int | str | None


def as_cache(cache: CacheLike) -> Cache | None:
    return cache if cache is None or isinstance(cache, Cache) else Cache(cache)


def _unpickled(token: bytes, size: int) -> Cache:
    fresh = Cache(size)
    fresh._token = token
    return Cache._by_token.setdefault(token, fresh)
