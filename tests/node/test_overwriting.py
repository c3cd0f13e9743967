"""Nothing is erased until its replacement is whole, and no longer needs it."""

import json
import signal

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal as same
from processes import run_python
from store_contents import files_in, flip_byte, stop_copy, stored

import blazarr as bz

RAMP = np.arange(1, 49, dtype="i4").reshape(6, 8)


class Failing:
    """A lazy source that breaks on its last row."""

    shape, dtype = RAMP.shape, RAMP.dtype

    def __getitem__(self, key):
        if RAMP[-1, -1] in RAMP[key]:
            raise OSError("the tape has torn")
        return RAMP[key]

    def __array__(self, dtype=None, copy=None):
        return self[...]


OVERWRITES = {
    "create_array": lambda root, data: bz.create_array(root / "v", data=data, overwrite=True),
    "from_array": lambda root, data: bz.from_array(root / "v", data=data, overwrite=True),
    "array": lambda root, data: bz.array(data, store=root / "v", overwrite=True),
    "save": lambda root, data: bz.save(root, v=data),
    "save_array": lambda root, data: bz.save_array(root, data, path="v", mode="w"),
    "save_group": lambda root, data: bz.save_group(root, v=data),
    "setitem": lambda root, data: bz.open_group(root).__setitem__("v", data),
    "method": lambda root, data: bz.open_group(root).create_array("v", data=data, overwrite=True),
}


@pytest.fixture(params=[2, 3])
def root(request, tmp_path):
    group = bz.create_group(tmp_path / "root", zarr_format=request.param)
    group.create_array("v", data=RAMP, chunks=(2, 4), attributes={"old": True})
    bz.consolidate_metadata(tmp_path / "root")
    return tmp_path / "root"


@pytest.mark.parametrize("data", [Failing(), np.array([object(), 2.5])], ids=["failing", "refused"])
@pytest.mark.parametrize("overwrite", OVERWRITES.values(), ids=OVERWRITES)
def test_a_bad_source_changes_nothing(root, overwrite, data):
    before = files_in(root)
    with pytest.raises((OSError, TypeError, ValueError)):
        overwrite(root, data)
    assert files_in(root) == before


@pytest.mark.parametrize("view", [lambda old: old, lambda old: da.from_array(old, (2, 4))[::-1]])
@pytest.mark.parametrize("overwrite", OVERWRITES.values(), ids=OVERWRITES)
def test_the_source_may_be_the_array_that_is_replaced(root, overwrite, view):
    overwrite(root, view(bz.open_array(root / "v")))
    same(zarr.open_group(root)["v"][...], view(RAMP))
    report = bz.verify(root)
    assert report.ok and not report.stray


@pytest.mark.parametrize(
    "options",
    [{"chunks": (0, 1)}, {"chunks": (1,)}, {"fill_value": "x"}, {"attributes": {"a": object}}],
    ids=str,
)
def test_bad_options_are_refused_before_anything_is_erased(root, options):
    before = files_in(root)
    for create in (
        lambda: bz.create_array(root / "v", shape=(2, 2), dtype="i4", overwrite=True, **options),
        lambda: bz.open_array(root / "v", mode="w", shape=(2, 2), dtype="i4", **options),
        lambda: bz.open(root, mode="w", shape=(2, 2), dtype="i4", **options),
        lambda: bz.open_group(root, mode="w", attributes={"a": object()}),
    ):
        with pytest.raises((TypeError, ValueError)):
            create()
        assert files_in(root) == before


def test_a_failing_source_leaves_no_half_of_a_new_array(tmp_path):
    with pytest.raises(OSError, match="tape"):
        bz.create_array(tmp_path / "a", data=Failing(), chunks=(2, 4))
    assert not files_in(tmp_path)


def test_a_kill_while_the_source_is_read_keeps_the_old_array(root):
    script = """
import os, sys, numpy as np, blazarr as bz
class Deadly:
    shape, dtype = (6, 8), np.dtype("i4")
    def __getitem__(self, key):
        if key[0].stop > 1:
            os.kill(os.getpid(), 9)
        return np.zeros(self.shape, self.dtype)[key]
bz.create_array(sys.argv[1], data=Deadly(), overwrite=True)
"""
    assert run_python(script, root / "v").returncode == -signal.SIGKILL
    same(zarr.open_group(root)["v"][...], RAMP)
    report = bz.verify(root)
    assert report.ok and "overwrite" in report.reasons[report.stray[0]]
    bz.open_group(root)["v"] = -RAMP
    assert not bz.verify(root).stray


def test_a_copy_from_a_damaged_source_keeps_the_target(root, tmp_path):
    stored(tmp_path / "source", compressors=bz.codecs.ZstdCodec(checksum=True))
    flip_byte(tmp_path / "source/c/2/1")
    with pytest.raises(bz.errors.CorruptChunkError):
        bz.copy(tmp_path / "source", root / "v", chunks=(3, 3), overwrite=True)
    same(zarr.open_group(root)["v"][...], RAMP)


def test_a_copy_that_overwrites_can_be_resumed(root, tmp_path):
    values = stored(tmp_path / "source", (64, 64), (1, 8))
    stop_copy(tmp_path / "source", root / "v", overwrite=True)
    same(zarr.open_group(root)["v"][...], RAMP)
    seen = []
    resume = {"resume": True, "progress": lambda done, total: seen.append(done)}
    bz.copy(tmp_path / "source", root / "v", **resume)
    assert seen[0] > 0
    same(zarr.open_group(root)["v"][...], values)
    assert not bz.verify(root).stray


def test_resuming_after_a_restart_trusts_only_what_was_synced(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    values = stored(source, (64, 64), (1, 8))
    stop_copy(source, target)
    document = json.loads((target / "zarr.json").read_text())
    document["unfinished_copy"]["boot"] = "an earlier one"
    (target / "zarr.json").write_text(json.dumps(document))
    (target / "c/0/0").write_bytes(b"")
    bz.copy(source, target, resume=True)
    same(bz.open_array(target)[...], values)


def test_overwriting_in_a_zip_file_and_on_s3(tmp_path, direct):
    with bz.storage.ZipStore(tmp_path / "a.zip", mode="w") as zipped:
        for store in (zipped, direct, bz.storage.MemoryStore(), zarr.storage.MemoryStore()):
            old = bz.create_array(store, data=RAMP, chunks=(2, 4))
            with pytest.raises(OSError, match="tape"):
                bz.create_array(store, data=Failing(), overwrite=True)
            bz.create_array(store, data=da.from_array(old, (2, 4)) + 1, overwrite=True)
            same(bz.open_array(store)[...], RAMP + 1)
            assert not bz.verify(store).stray


@pytest.mark.parametrize("file", ["y", "y/c/0"])
def test_a_file_in_the_way_of_a_new_member_stays_and_so_does_the_old_group(tmp_path, file):
    bz.save(tmp_path, x=RAMP)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("mine")
    before = files_in(tmp_path)
    with pytest.raises(FileExistsError):
        bz.save(tmp_path, y=RAMP[0])
    assert files_in(tmp_path) == before


def test_an_array_below_a_plain_folder_is_not_replaced_with_the_group(tmp_path):
    bz.save(tmp_path, x=RAMP)
    zarr.create_array(tmp_path / "backup/y", data=RAMP)
    with pytest.raises(bz.errors.ContainsArrayError):
        bz.save(tmp_path, **{"backup/y": -RAMP})
    same(bz.load(tmp_path / "backup/y"), RAMP)
    same(bz.load(tmp_path)["x"], RAMP)


def test_a_zip_file_stays_if_its_only_new_array_fails(tmp_path):
    bz.save(tmp_path / "a.zip", x=RAMP)
    with (
        pytest.raises(OSError, match="tape"),
        bz.storage.ZipStore(tmp_path / "a.zip", mode="w") as new,
    ):
        bz.create_array(new, name="y", data=Failing())
    same(bz.load(tmp_path / "a.zip")["x"], RAMP)
