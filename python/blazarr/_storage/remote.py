"""Stores on a network. The engine does all the work, and checks the options."""

import datetime
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from blazarr import _core
from blazarr._storage.base import Store
from blazarr.errors import ReadOnlyError, UnsupportedError

READ_ONLY_KINDS = (_core.AddressKind.HTTP, _core.AddressKind.GOOGLE)
REMOTE_KINDS = (*READ_ONLY_KINDS, _core.AddressKind.S3)

# The latest expiry, in seconds since 1970. A later one would overflow the engine's clock.
_LATEST = 9_000_000_000


def kind_of_url(store: object) -> _core.AddressKind | None:
    """The kind of address, or None if `store` is not a string with "://" in it."""
    return _core.parse_address(store)[0] if isinstance(store, str) and "://" in store else None


def _as_text(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in options.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _as_text(value, f"{name}.")
        elif isinstance(value, bytes | os.PathLike):
            yield name, os.fsdecode(value)
        elif isinstance(value, str | int | float):
            yield name, str(value)
        elif value is not None:
            raise TypeError(f"the storage option {name!r} cannot be a {type(value).__name__}")


def _field(found: Any, *names: str) -> Any:
    get = found.get if isinstance(found, Mapping) else lambda name: getattr(found, name, None)
    return next(filter(None, map(get, names)), None)


def ask_for_credentials(source: Callable[[], Any]) -> tuple[str, str, str, int | None]:
    """Called by the engine. A failure is reported by class only: its text may hold a secret."""
    try:
        found = source()
        key = _field(found, "key", "access_key", "AccessKeyId")
        secret = _field(found, "secret", "secret_key", "SecretAccessKey")
        token = _field(found, "token", "SessionToken")
        expiry = _field(found, "expiry", "Expiration")
        if isinstance(expiry, str):
            expiry = datetime.datetime.fromisoformat(expiry)
        if isinstance(expiry, datetime.datetime):
            expiry = expiry.timestamp()
        seconds = None if expiry is None else min(max(int(expiry), 0), _LATEST)
    except Exception as error:
        failure = type(error).__name__
    else:
        return str(key or ""), str(secret or ""), str(token or ""), seconds
    raise PermissionError(f"the storage option `credentials` failed with {failure}")


class RemoteStore(Store):
    """The folder at an `http(s)://`, `s3://` or `gs://` URL. Only `s3://` can be written to.

    It makes no request until it is used. A pickle holds the URL and the options, secrets included.
    """

    def __init__(
        self, url: str, storage_options: Mapping[str, Any] | None = None, read_only: bool = False
    ) -> None:
        if kind_of_url(url) not in REMOTE_KINDS:
            raise UnsupportedError("a remote store needs an http://, https://, s3:// or gs:// URL")
        options = dict(storage_options or {})
        credentials = options.pop("credentials", None)
        if not (credentials is None or callable(credentials)):
            raise TypeError("the storage option 'credentials' must be a function")
        self._arguments = url, list(_as_text(options)), credentials
        self._connect(read_only)

    def _connect(self, read_only: bool) -> None:
        native = _core.remote_store(*self._arguments)
        name, self._identity, self._never_writes = _core.describe_store(native)
        super().__init__(native, name, read_only=read_only or self._never_writes)

    def with_read_only(self, read_only: bool = False) -> Self:
        if self._never_writes and not read_only:
            raise ReadOnlyError(f"{self} can only be read")
        return super().with_read_only(read_only)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RemoteStore):
            return NotImplemented
        return super().__eq__(other) and self._identity == other._identity

    __hash__ = Store.__hash__

    def __getstate__(self) -> tuple[Any, bool]:
        return self._arguments, self.read_only

    def __setstate__(self, state: tuple[Any, bool]) -> None:
        self._arguments = state[0]
        self._connect(state[1])


class FsspecStore:
    """For scripts that were written for zarr-python. fsspec is not involved."""

    from_url = RemoteStore
