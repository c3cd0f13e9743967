"""Finding out whether a store is whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from blazarr import _core
from blazarr._display import printable
from blazarr._node.array import Array
from blazarr._node.group import Group
from blazarr._storage.archives import in_repository
from blazarr._storage.base import StorePath
from blazarr._storage.location import StoreLike, locate

Progress: TypeAlias = Callable[[int, int], object]
Stored: TypeAlias = StoreLike | Array | Group

_KEYS_SHOWN = 10


@dataclass(frozen=True, kw_only=True, repr=False)
class VerifyReport:
    """What `verify` found. Keys are from the store's root, and sorted. It is true if it is `ok`.

    Attributes:
        ok: False if anything is corrupt, unreadable or stale, or a stray key is a chunk under a
            name that no reader looks for. With `require_all`, also if a chunk is missing.
        corrupt: Chunks, shards and documents that do not decode.
        unreadable: What could not be checked: the store failed, or a codec or type is not known.
        stale: The nodes that the consolidated metadata describes wrongly, or leaves out.
        stray: Keys that belong to no array or group, and what killed writers left.
        reasons: Why each key in the lists above is there.
        missing: Absent chunks and shards, up to 100,000.
        without_checksums: The paths of arrays in which damage may pass unseen.
        listed: Whether the store can list its keys. If not, stray ones cannot be found.
        arrays: The number of arrays.
        chunks_decoded: The number of chunks that were decoded, including those inside shards.
        chunks_missing: The number of absent chunks, including those inside shards.
    """

    ok: bool
    corrupt: list[str]
    unreadable: list[str]
    stale: list[str]
    stray: list[str]
    reasons: dict[str, str]
    missing: list[str]
    without_checksums: list[str]
    listed: bool
    arrays: int
    chunks_decoded: int
    chunks_missing: int

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [
            f"<VerifyReport {'ok' if self.ok else 'FAILED'}: arrays={self.arrays}, "
            f"chunks_decoded={self.chunks_decoded}, chunks_missing={self.chunks_missing}>"
        ]
        for kind in ("corrupt", "unreadable", "stale", "stray"):
            keys = getattr(self, kind)
            lines += [f"  {kind} {key}: {self.reasons[key]}" for key in keys[:_KEYS_SHOWN]]
            if len(keys) > _KEYS_SHOWN:
                lines.append(f"  and {len(keys) - _KEYS_SHOWN} more {kind}")
        if self.without_checksums:
            names = ", ".join(path or "/" for path in self.without_checksums[:_KEYS_SHOWN])
            lines.append(f"  no checksums, so damage may pass unseen: {names}")
        return "\n".join(map(printable, lines))


def locate_source(
    source: Stored, path: str | None, storage_options: dict[str, Any] | None
) -> StorePath:
    store = source.store_path if isinstance(source, Array | Group) else source
    place = locate(store, path, "r", storage_options)
    return (in_repository(place) if isinstance(source, str) else None) or place


def check_progress(progress: Progress | None) -> None:
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (done, total), not {progress!r}")


def verify(
    store: Stored,
    *,
    path: str | None = None,
    require_all: bool = False,
    progress: Progress | None = None,
    storage_options: dict[str, Any] | None = None,
) -> VerifyReport:
    """Decodes every chunk of an array, or of all the arrays below a group, and changes nothing.

    Args:
        store: A store, or an open array or group.
        path: The path inside it.
        require_all: Whether an absent chunk is a fault. Zarr allows it.
        progress: Called on this thread with the decoded bytes that are done, and their total.
        storage_options: Settings of a remote store.
    """
    check_progress(progress)
    place = locate_source(store, path, storage_options)
    return VerifyReport(**_core.verify(place._native, bool(require_all), progress))
