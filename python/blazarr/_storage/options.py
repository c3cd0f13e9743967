"""Turns `storage_options` into what the engine takes, which then checks them."""

import datetime
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from blazarr import _core

# The options as text, and the function that gives credentials.
Options: TypeAlias = tuple[list[tuple[str, str]], Callable[[], Any] | None]
Prefix: TypeAlias = str | os.PathLike[str]
Allow: TypeAlias = Prefix | Iterable[Prefix] | Mapping[Prefix, Mapping[str, Any] | None]
Allowed: TypeAlias = list[tuple[str, Options | None]]

# The latest expiry, in seconds since 1970. A later one would overflow the engine's clock.
_LATEST = 9_000_000_000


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
        found = {"token": found} if isinstance(found, str) else found
        key = _field(found, "key", "access_key", "AccessKeyId")
        secret = _field(found, "secret", "secret_key", "SecretAccessKey")
        token = _field(found, "token", "SessionToken")
        expiry = _field(found, "expiry", "Expiration", "expires_on")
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


def _token_of_google(credentials: Any) -> dict[str, Any]:
    if not credentials.valid:
        from google.auth.transport.requests import Request

        credentials.refresh(Request())
    expiry = credentials.expiry  # in UTC, without saying so
    return {"token": credentials.token, "expiry": expiry and expiry.replace(tzinfo=datetime.UTC)}


def _as_function(credentials: Any) -> Callable[[], Any] | None:
    """Also takes the credential objects of azure-identity and google-auth."""
    if hasattr(credentials, "get_token"):
        return functools.partial(credentials.get_token, "https://storage.azure.com/.default")
    if hasattr(credentials, "before_request"):
        return functools.partial(_token_of_google, credentials)
    if credentials is None or callable(credentials):
        return credentials  # type: ignore[no-any-return]
    raise TypeError(
        "the storage option 'credentials' must be a function, or credentials of Google or Azure"
    )


def engine_options(storage_options: Mapping[str, Any] | None) -> Options:
    """Leaves out `allow`."""
    options = {name: value for name, value in (storage_options or {}).items() if name != "allow"}
    credentials = options.pop("credentials", None) or options.pop("credential", None)
    # gcsfs takes a credentials file's contents, or an object, as `token`.
    if isinstance(options.get("token"), Mapping):
        options["token"] = json.dumps(dict(options["token"]))
    elif hasattr(options.get("token"), "before_request"):
        credentials = options.pop("token")
    return list(_as_text(options)), _as_function(credentials)


def allowed_prefixes(allow: Allow) -> Allowed:
    """A relative folder is made absolute, so that it means the same in a pickle."""
    if isinstance(allow, str | os.PathLike):
        allow = [allow]
    pairs = allow.items() if isinstance(allow, Mapping) else [(prefix, None) for prefix in allow]
    return [
        (_whole(os.fsdecode(prefix)), engine_options(own) if own else None) for prefix, own in pairs
    ]


def _whole(prefix: str) -> str:
    return prefix if "://" in prefix or not prefix.strip() else _core.local_path(prefix)
