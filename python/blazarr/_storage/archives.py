"""Read-only stores whose values lie in other files: Icechunk, references, zip files on servers."""

import base64
import errno
import functools
import json
import os
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from blazarr import _core, errors
from blazarr._storage.base import Store, StorePath
from blazarr._storage.options import Allow, Allowed, Options, allowed_prefixes, engine_options
from blazarr._storage.remote import RemoteStore

_Step = _core.StepKind
_Fields = tuple[_core.AddressKind, str, str, list[tuple[_Step, str, str]]]


class _Recipe(NamedTuple):
    # An address, or the JSON of references.
    source: _Fields | str
    options: Options
    allowed: Allowed

    def open(self) -> _core.Store:
        if isinstance(self.source, str):
            return _core.references_from_json(self.source, self.options, self.allowed)
        return _core.open_archive(_core.Address(*self.source), self.options, self.allowed)


def _recipe(source: _Fields | str, options: Mapping[str, Any] | None, allow: Allow = ()) -> _Recipe:
    allowed = allowed_prefixes(allow) + allowed_prefixes((options or {}).get("allow", ()))
    return _Recipe(source, engine_options(options), allowed)


def _ending_in(kind: _Step, text: str | os.PathLike[str], version: str = "") -> _Fields:
    address = _core.parse_address(text)
    steps = address.steps
    _, own_version, inside = steps.pop() if steps and steps[-1][0] == kind else (kind, "", "")
    if inside:
        raise ValueError("a store is a whole archive: give the path inside it as `path`")
    if version and own_version:
        raise ValueError("the address already names a version")
    return address.kind, address.place, address.inside, [*steps, (kind, version or own_version, "")]


@functools.lru_cache(maxsize=2)
def _reopened(recipe: bytes, identity: str, opening: bytes) -> _core.Store:
    """Cached, since Dask unpickles a store for each task. A store remembers the versions of its
    files, so only copies of one `opening` may share it."""
    native: _core.Store = pickle.loads(recipe).open()
    name, found, _ = _core.describe_store(native)
    if found != identity:
        raise errors._store_error(errno.ESTALE, f"{name!r} has changed since it was pickled")
    return native


class Archive(Store):
    """A pickle holds the address and the options, secrets included."""

    def __init__(self, recipe: _Recipe) -> None:
        native = recipe.open()
        if (snapshot := _core.icechunk_snapshot(native)) and not isinstance(recipe.source, str):
            kind, place, inside, steps = recipe.source
            pinned = [*steps[:-1], (_Step.ICECHUNK, snapshot, "")]
            recipe = recipe._replace(source=(kind, place, inside, pinned))
        self._adopt(native, recipe, os.urandom(8))

    def _adopt(self, native: _core.Store, recipe: _Recipe, opening: bytes) -> None:
        self._opening = opening
        name, self._identity, _ = _core.describe_store(native)
        self._recipe = recipe
        Store.__init__(self, native, name, read_only=True)

    def with_read_only(self, read_only: bool = False) -> Self:
        if not read_only:
            raise errors.ReadOnlyError(f"{self} can only be read")
        return self

    def __eq__(self, other: object) -> bool:
        return self._identity == other._identity if isinstance(other, Archive) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __getstate__(self) -> tuple[_Recipe, str, bytes]:
        return self._recipe, self._identity, self._opening

    def __setstate__(self, state: tuple[_Recipe, str, bytes]) -> None:
        recipe, identity, opening = state
        # A function of the user's may pickle only with cloudpickle.
        options = [recipe.options, *(own for _, own in recipe.allowed if own)]
        has_function = any(function for _, function in options)
        native = (
            recipe.open() if has_function else _reopened(pickle.dumps(recipe), identity, opening)
        )
        self._adopt(native, recipe, opening)


class NestedZipStore(Archive):
    """A zip file on a server, or in another archive."""


class IcechunkStore(Archive):
    """One snapshot of an Icechunk repository: by default, the latest of the branch "main".

    Virtual chunks are read only from the repository and from below the prefixes in `allow`: a
    list, or a dict that gives each prefix its `storage_options`.
    """

    def __init__(
        self,
        address: str | os.PathLike[str],
        *,
        branch: str | None = None,
        tag: str | None = None,
        snapshot: str | None = None,
        allow: Allow = (),
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        names = {"branch.": branch, "tag.": tag, "": snapshot}
        versions = [kind + name for kind, name in names.items() if name is not None]
        if len(versions) > 1 or "" in names.values():
            raise ValueError("give at most one of `branch`, `tag` and `snapshot`, and not empty")
        source = _ending_in(_Step.ICECHUNK, address, "".join(versions))
        super().__init__(_recipe(source, storage_options, allow))

    @property
    def snapshot(self) -> str:
        """The id of the snapshot that is read."""
        return _core.icechunk_snapshot(self._native) or ""


def _plain(value: Any) -> Any:
    """What `json` cannot write by itself, of the things that kerchunk leaves in references."""
    if isinstance(value, bytes):
        return "base64:" + base64.b64encode(value).decode()
    return os.fspath(value) if isinstance(value, os.PathLike) else value.__index__()


def _as_json(references: Mapping[str, Any]) -> str:
    def with_text(refs: Mapping[str, Any]) -> dict[str, Any]:  # a document may hold a NaN
        return {k: json.dumps(v) if isinstance(v, Mapping) else v for k, v in refs.items()}

    if "version" in references:
        return json.dumps(
            {**references, "refs": with_text(references.get("refs", {}))}, default=_plain
        )
    return json.dumps(with_text(references), default=_plain)


class ReferenceStore(Archive):
    """kerchunk's references: a dict, or the address of their JSON.

    They are followed only below the JSON's own folder and below the prefixes in `allow`: a list,
    or a dict that gives each prefix its `storage_options`.
    """

    def __init__(
        self,
        references: Mapping[str, Any] | str | os.PathLike[str],
        *,
        allow: Allow = (),
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        source = (
            _as_json(references)
            if isinstance(references, Mapping)
            else _ending_in(_Step.REFERENCES, references)
        )
        recipe = _recipe(source, storage_options, allow)
        if isinstance(source, str):  # it has no address of its own for the options to be for
            allowed: Allowed = [(prefix, own or recipe.options) for prefix, own in recipe.allowed]
            recipe = recipe._replace(allowed=allowed)
        super().__init__(recipe)


def _archive(recipe: _Recipe, kind: _Step) -> Archive:
    classes = {_Step.ICECHUNK: IcechunkStore, _Step.REFERENCES: ReferenceStore}
    store: Archive = object.__new__(classes.get(kind, NestedZipStore))
    Archive.__init__(store, recipe)
    return store


def archive_at(address: _core.Address, storage_options: Mapping[str, Any] | None) -> Archive:
    """The store that an address with steps ends in."""
    source = address.kind, address.place, address.inside, address.steps
    return _archive(_recipe(source, storage_options), address.steps[-1][0])


def in_repository(place: StorePath) -> StorePath | None:
    """The same place in an Icechunk repository, if its URL leads to one or, in a bucket, into one.

    It takes two requests for each folder of the URL.
    """
    if not isinstance(place.store, RemoteStore):
        return None
    url, options, allowed = place.store._arguments
    found = _core.in_repository(_core.parse_address(url), options)
    if found is None:
        return None
    recipe = _Recipe(_ending_in(_Step.ICECHUNK, found.place), options, allowed)
    return StorePath(_archive(recipe, _Step.ICECHUNK), f"{found.steps[-1][2]}/{place.path}")


def from_fsspec_options(storage_options: Mapping[str, Any] | None) -> ReferenceStore:
    """The store for `reference://`. `remote_options` are for the prefixes in `allow`."""
    options = dict(storage_options or {})
    if "fo" not in options:
        raise ValueError(
            "reference:// needs the storage option `fo`: the references or their address"
        )
    references, allow = options.pop("fo"), options.pop("allow", ())
    own, remote = options.pop("target_options", None), options.pop("remote_options", None)
    for name in ("remote_protocol", "target_protocol", "skip_instance_cache", "asynchronous"):
        options.pop(name, None)
    if options:
        raise ValueError(f"reference:// has no storage option `{next(iter(options))}`")
    if remote and not isinstance(allow, Mapping):
        allow = {prefix: remote for prefix, _ in allowed_prefixes(allow)}
    return ReferenceStore(references, allow=allow, storage_options=own)
