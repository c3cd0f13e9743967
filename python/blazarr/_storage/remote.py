"""Stores on a network. The engine does all the work, and checks the options."""

from collections.abc import Mapping
from typing import Any, Self

from blazarr import _core
from blazarr._storage.base import Store
from blazarr._storage.options import allowed_prefixes, engine_options
from blazarr.errors import ReadOnlyError, UnsupportedError

_Kind = _core.AddressKind
REMOTE_KINDS = (_Kind.HTTP, _Kind.S3, _Kind.GOOGLE, _Kind.AZURE)


class RemoteStore(Store):
    """The folder at an `http(s)://`, `s3://`, `gs://` or `az://` URL. HTTP is read-only.

    It makes no request until it is used. A pickle holds the URL and the options, secrets included.
    """

    def __init__(
        self, url: str, storage_options: Mapping[str, Any] | None = None, read_only: bool = False
    ) -> None:
        address = _core.parse_address(url) if isinstance(url, str) and "://" in url else None
        if not address or address.kind not in REMOTE_KINDS or address.steps or address.inside:
            raise UnsupportedError(
                "a remote store needs a plain http(s)://, s3://, gs:// or az:// URL"
            )
        # `allow` is for the repository that the folder may turn out to be.
        allowed = allowed_prefixes((storage_options or {}).get("allow", ()))
        self._arguments = address.place, engine_options(storage_options), allowed
        self._connect(read_only)

    def _connect(self, read_only: bool) -> None:
        native = _core.remote_store(*self._arguments[:2])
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
