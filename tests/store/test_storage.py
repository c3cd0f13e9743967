"""What `store=` takes, and when writes to a zip file count."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr

import blazarr as bz


def read_zip(file, path=""):
    with zarr.storage.ZipStore(file) as store:
        return zarr.open_array(store, path=path, mode="r")[:].tolist()


def test_names_of_one_folder(tmp_path):
    bz.create_array(tmp_path, name="a/b", data=np.ones(1))
    local = bz.storage.LocalStore(tmp_path)
    for store in (f"{tmp_path}/a/", f"file://{tmp_path}/a", bz.storage.StorePath(local) / "a"):
        assert bz.load(store, path="b") == [1]


@pytest.mark.parametrize("store", [{}, "memory://test_storage/a", bz.storage.MemoryStore()])
def test_memory_can_be_opened_again(store):
    bz.save(store, np.arange(2))
    assert bz.load(store).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("store", "error"),
    [
        ("novel://bucket/a", bz.errors.UnsupportedError),
        ({"zarr.json": b"{}"}, bz.errors.UnsupportedError),
        (3, TypeError),
    ],
)
def test_what_is_no_store(store, error):
    with pytest.raises(error):
        bz.open(store)


def test_the_old_zip_stays_whole_until_close(tmp_path):
    file = tmp_path / "a.zip"
    bz.save(file, np.arange(2))
    with bz.storage.ZipStore(file, mode="w") as store:
        array = bz.create_array(store, data=np.arange(3))
        assert read_zip(file) == [0, 1]
    assert read_zip(file) == [0, 1, 2]
    with pytest.raises((ValueError, OSError), match="closed"):
        array[0] = 1
    with pytest.raises(FileExistsError):
        bz.storage.ZipStore(file, mode="x")


def test_a_zip_path_is_published_when_its_last_handle_goes(tmp_path):
    file = tmp_path / "a.zip"
    array = bz.open_group(file).zeros(name="x", shape=2)
    array[0] = 1
    bz.open_array(file, path="x")[1] = 2
    assert bz.load(file, path="x").tolist() == [1, 2]
    del array
    assert read_zip(file, "x") == [1, 2]
    bz.open_group(file).attrs["a"] = 1
    bz.open_array(file, path="x").write_async(3)
    assert read_zip(file, "x") == [3, 3]
    assert bz.consolidate_metadata(file).attrs["a"] == 1
    with zipfile.ZipFile(file) as archive:
        assert sorted(archive.namelist()) == ["x/c/0", "x/zarr.json", "zarr.json"]


def test_a_zip_is_published_at_exit_but_not_by_a_forked_child(tmp_path):
    script = """if True:
        import os, sys, blazarr
        array = blazarr.ones(2, store=sys.argv[1])
        if os.fork() == 0:
            sys.exit()
        os.wait()
        assert not os.path.exists(sys.argv[1])
        array[0] = 5
    """
    command = [sys.executable, "-c", script, tmp_path / "a.zip"]
    subprocess.run(command, cwd=Path(bz.__file__).parents[1], check=True, timeout=60)
    assert read_zip(tmp_path / "a.zip") == [5, 1]


def test_opening_a_zip_changes_nothing(tmp_path):
    file = tmp_path / "photos.zip"
    with pytest.raises(FileNotFoundError):
        bz.open_array(file)
    assert not list(tmp_path.iterdir())
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("cat.jpg", "a cat")
    before = file.stat()
    with pytest.raises(FileExistsError):
        bz.open_group(file, mode="w")
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_folder_named_like_a_zip(tmp_path):
    (tmp_path / "a.zip").mkdir()
    assert isinstance(bz.group(tmp_path / "a.zip").store, bz.storage.LocalStore)
