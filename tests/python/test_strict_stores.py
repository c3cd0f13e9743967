"""Another library's store is asked for nothing beyond the contract of zarr-python's `Store`."""

import json

import pytest
import zarr
from numpy.testing import assert_array_equal as same
from peers import icechunk_store, need_icechunk
from processes import run_python
from store_contents import flip_byte, stored
from zarr.abc.store import RangeByteRequest
from zarr.core.metadata import ArrayV3Metadata

import blazarr as bz


class Strict(zarr.storage.WrapperStore):
    """Takes only Zarr's own keys and valid documents, and ranges within a value."""

    async def set(self, key, value):
        assert "blazarr" not in key
        if key.endswith("zarr.json"):
            document = json.loads(value.to_bytes())
            is_array = document["node_type"] == "array"
            (ArrayV3Metadata if is_array else zarr.core.group.GroupMetadata).from_dict(document)
            assert "unfinished_copy" not in document
        await super().set(key, value)

    async def get(self, key, prototype, byte_range=None):
        whole = await super().get(key, prototype)
        if whole is not None and isinstance(byte_range, RangeByteRequest):
            assert byte_range.end <= len(whole)
        return await super().get(key, prototype, byte_range)

    async def getsize(self, key):
        return await self._store.getsize(key)


@pytest.fixture(params=["icechunk", "wrapped icechunk", "strict"])
def store(request, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    if request.param == "strict":
        yield Strict(zarr.storage.MemoryStore())
    elif request.param == "icechunk":
        yield icechunk_store()
    else:
        yield zarr.storage.WrapperStore(icechunk_store())
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("layout", [{}, {"chunks": (2, 5), "shards": (4, 10)}, {"chunks": (12, 1)}])
def test_copying_in_and_out(tmp_path, store, layout):
    bz.create_group(tmp_path / "source")
    values = stored(tmp_path / "source/deep/a")
    for overwrite in (False, True):
        bz.copy(tmp_path / "source", store, overwrite=overwrite, **layout)
        same(zarr.open_array(store, path="deep/a")[...], values)
    report = bz.verify(store)
    assert report.ok and not report.stray
    with pytest.raises(bz.errors.ContainsGroupError):
        bz.copy(tmp_path / "source", store)
    bz.copy(store, tmp_path / "back")
    same(zarr.open_array(tmp_path / "back/deep/a")[...], values)


def test_a_copy_that_fails_leaves_the_store_as_it_was(tmp_path, store):
    values = stored(store)
    stored(tmp_path / "source", (8, 10), compressors=bz.codecs.ZstdCodec(checksum=True))
    flip_byte(tmp_path / "source/c/1/1")
    with pytest.raises(bz.errors.CorruptChunkError):
        bz.copy(tmp_path / "source", store, chunks=(3, 3), overwrite=True)
    same(zarr.open_array(store)[...], values)


def test_overwriting_and_erasing(store):
    group = bz.create_group(store)
    values = stored(group.store_path / "a")
    group.create_array("a", data=group["a"], chunks=(3, 3), overwrite=True)
    same(zarr.open_array(store, path="a")[...], values)
    del group["a"]
    assert not zarr.open_group(store).members()


def test_icechunk_gets_format_3(tmp_path):
    values = stored(tmp_path, zarr_format=2)
    bz.copy(tmp_path, store := icechunk_store())
    same(zarr.open_array(store, zarr_format=3)[...], values)
    with pytest.raises(bz.errors.UnsupportedError, match="format 3"):
        bz.copy(tmp_path, store, zarr_format=2, overwrite=True)


def test_a_clean_exit_after_copies_that_failed(tmp_path):
    need_icechunk()
    script = """
import contextlib, sys, icechunk, numpy as np, zarr, blazarr as bz
class Failing(zarr.storage.WrapperStore):
    async def get(self, key, *arguments, **keywords):
        if key == "c/7":
            raise OSError("no")
        return await super().get(key, *arguments, **keywords)
store = icechunk.Repository.create(icechunk.in_memory_storage()).writable_session("main").store
bz.create_array(store, data=np.arange(1, 500), chunks=(1,))
for _ in range(5):
    with contextlib.suppress(OSError):
        bz.copy(Failing(store), sys.argv[1], overwrite=True)
        sys.exit("it did not fail")
"""
    ended = run_python(script, tmp_path)
    assert (ended.returncode, ended.stderr) == (0, "")
