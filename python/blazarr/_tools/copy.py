"""Copying arrays and hierarchies, here or on a Dask cluster."""

import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias

from blazarr import _core, _json
from blazarr._arguments import integer, optional_size, text
from blazarr._create.chunk_arguments import is_word
from blazarr._node.array import Array
from blazarr._node.metadata import ZarrFormat
from blazarr._storage.base import StorePath
from blazarr._storage.location import StoreLike, closing_zip, locate, takes_storage_options
from blazarr._tools.verify import Progress, Stored, check_progress, locate_source
from blazarr.codecs._base import codecs_to_json

# The lengths, their dimensions' names if given, and whether one length is for all axes.
_Edges: TypeAlias = tuple[list[int], list[str], bool]


def parse_edges(edges: Any, option: str, nothing: str | None) -> _Edges | None:
    """Parses `chunks` or `shards`. `nothing` is how that option says "no lengths are given"."""
    if is_word(edges, "keep"):
        return None
    if edges is None or isinstance(edges, str):
        if edges != nothing:
            raise ValueError(f"{option} must be 'keep', {nothing!r} or lengths, not {edges!r}")
        return [], [], False
    if not isinstance(edges, Iterable):
        return [integer(option, edges, 64)], [], True
    names = [text("a dimension", name) for name in edges] if isinstance(edges, Mapping) else []
    given = edges.values() if isinstance(edges, Mapping) else edges
    lengths = [-1 if length is None else integer(option, length, 64) for length in given]
    return (lengths, names, False) if lengths else None


def _codecs(codecs: Any) -> str | None:
    return None if is_word(codecs, "keep") else _json.dumps(codecs_to_json(codecs))


@functools.lru_cache(maxsize=1)
def _joined(request: bytes, run: str) -> Callable[[str, int, int], None]:
    """A worker's end of a copy. It is cached, so that the source is listed once for each run."""
    source, target, layout = pickle.loads(request)
    return _core.join_copy(source._native, target._native, layout)


def _run_tasks(request: bytes, run: str, begin: int, end: int) -> None:
    _joined(request, run)(run, begin, end)


class _Cluster:
    def __init__(
        self, client: Any, source: StorePath | Array, target: StorePath, layout: Any
    ) -> None:
        if target.store._is_process_local():
            raise ValueError(f"workers cannot write to {target.store}: leave out `client`")
        self._client = client
        # This is all that a worker must know to arrive at the same tasks.
        self._request = pickle.dumps((source, target, layout))
        self.threads = max(sum(client.nthreads().values()), 1)

    def run(self, run: str, begin: int, end: int) -> None:
        # Several parts for each thread, so that a slow worker does not hold up the rest.
        parts = min(end - begin, 4 * self.threads)
        cuts = [begin + (end - begin) * part // parts for part in range(parts + 1)]
        futures = [
            self._client.submit(_run_tasks, self._request, run, first, stop, pure=False)
            for first, stop in itertools.pairwise(cuts)
        ]
        try:
            self._client.gather(futures)
        finally:
            self._client.cancel(futures)


def run(
    source: Stored,
    target: StoreLike,
    layout: tuple[Any, ...] | dict[str, Any],
    overwrite: bool,
    resume: bool,
    memory: int | str | None,
    progress: Progress | None,
    client: Any,
    storage_options: dict[str, Any] | None,
) -> StorePath:
    """Makes a copy or a pyramid, and returns where it is."""
    check_progress(progress)
    if target is None:
        raise TypeError("a copy needs a target")
    for_target = takes_storage_options(target) or not takes_storage_options(source)
    origin: StorePath | Array
    if isinstance(source, Array):
        origin = source
    else:
        origin = locate_source(
            source, None, storage_options if takes_storage_options(source) else None
        )
    place = locate(target, None, "a", storage_options if for_target else None)
    cluster = None if client is None else _Cluster(client, origin, place, layout)
    spread = (cluster.threads, cluster.run) if cluster else (1, None)
    options = bool(overwrite), bool(resume), optional_size(memory), progress
    with closing_zip(target, place):
        _core.copy(origin._native, place._native, layout, *options, *spread)
    return place


def copy(
    source: Stored,
    target: StoreLike,
    *,
    chunks: Any = "keep",
    shards: Any = "keep",
    filters: Any = "keep",
    compressors: Any = "keep",
    zarr_format: ZarrFormat | Literal["keep"] = "keep",
    overwrite: bool = False,
    memory: int | str | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    client: Any = None,
    storage_options: dict[str, Any] | None = None,
) -> None:
    """Copies an array, or a group with all that is below it. It cannot be opened until it is whole.

    Args:
        source: A store, an open array, view or group, or the path of a `.npy` file.
        target: A store, or the path of a `.npy` file.
        chunks: A length for each axis, one for all, a dict by dimension name, or "auto". -1 is a
            whole axis. In a group, the arrays that this does not fit keep theirs.
        shards: As `chunks`, or None for no shards.
        filters: Codecs, or None.
        compressors: Codecs, or None.
        zarr_format: 2 or 3. Dimension names and masks keep their meaning for xarray.
        overwrite: Erase the array or group that is at the target.
        memory: For data in flight, such as "2GiB". With `client`, for each worker thread.
        resume: Continue an unfinished copy of the same source with the same options, if any.
        progress: Called on this thread with the decoded bytes that are done, and their total.
        client: A `dask.distributed.Client`, whose workers then do the work.
        storage_options: Settings for whichever of `source` and `target` are URLs.
    """
    if not is_word(zarr_format, "keep") and zarr_format not in (2, 3):
        raise ValueError(f"zarr_format must be 2, 3 or 'keep', not {zarr_format!r}")
    layout = (
        parse_edges(chunks, "chunks", "auto"),
        parse_edges(shards, "shards", None),
        _codecs(filters),
        _codecs(compressors),
        None if zarr_format == "keep" else integer("zarr_format", zarr_format),
    )
    run(source, target, layout, overwrite, resume, memory, progress, client, storage_options)
