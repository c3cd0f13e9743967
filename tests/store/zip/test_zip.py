"""Zip stores, against Python's zipfile and zarr-python."""

import io
import shutil
import struct
import subprocess
import warnings
import zipfile

import numpy as np
import pytest
import zarr
from checkout import PROGRAM

import blazarr as bz

VALUES = np.arange(40 * 30, dtype="int32").reshape(40, 30)
LAYOUTS = {
    "raw": {"chunks": (10, 30), "compressors": None},
    "zstd": {"chunks": (7, 8)},
    "sharded": {"chunks": (5, 5), "shards": (20, 15)},
    "v2": {"chunks": (7, 8), "zarr_format": 2},
}


def members_of(layout="raw"):
    """The keys and values of an array that zarr-python wrote."""
    stored = {}
    zarr.create_array(stored, data=VALUES, **LAYOUTS[layout])
    return {key: value.to_bytes() for key, value in stored.items()}


def write_zip(file, members, compression=zipfile.ZIP_STORED, *, prefix="", mode="w"):
    with zipfile.ZipFile(file, mode, compression) as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duplicate name")
        for name, value in members.items():
            archive.writestr(prefix + name, value)


def assert_holds_values(array):
    np.testing.assert_array_equal(array[...], VALUES)
    np.testing.assert_array_equal(array[11:13, 3:9], VALUES[11:13, 3:9])


def assert_sound(file):
    with zipfile.ZipFile(file) as archive:
        assert archive.testzip() is None
        assert len(set(archive.namelist())) == len(archive.namelist())


@pytest.fixture
def file(tmp_path):
    return tmp_path / "data.zip"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_what_zipfile_wrote(file, layout, compression):
    write_zip(file, members_of(layout), compression)
    assert_holds_values(bz.open_array(file, mode="r"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_zarr_python_reads_what_we_wrote(file, layout):
    with bz.storage.ZipStore(file, mode="w") as store:
        array = bz.create_array(store, name="é/x", shape=(40, 30), dtype="i4", **LAYOUTS[layout])
        array[:13] = VALUES[:13]
        array[13:] = VALUES[13:]
        array.attrs["units"] = "m"
        assert_holds_values(array)
    assert_sound(file)
    with zarr.storage.ZipStore(file, mode="r") as store:
        array = zarr.open_array(store, path="é/x", mode="r")
        assert_holds_values(array)
        assert array.attrs["units"] == "m"


def test_last_duplicate_wins_and_appending_leaves_one(file):
    members = members_of()
    write_zip(file, dict.fromkeys(members, b"stale"))
    write_zip(file, members, zipfile.ZIP_DEFLATED, mode="a")
    with bz.storage.ZipStore(file, mode="a") as store:
        array = bz.open_array(store, mode="r+")
        assert_holds_values(array)
        array.append(VALUES[:5])
    assert_sound(file)
    with zarr.storage.ZipStore(file, mode="r") as store:
        np.testing.assert_array_equal(zarr.open_array(store, mode="r")[35:], VALUES[np.r_[-5:5]])


@pytest.mark.parametrize(("prefix", "path"), [("top/", "top"), ("./", ""), ("/a//b/", "a/b")])
def test_top_folder_is_part_of_the_path(file, prefix, path):
    write_zip(file, {"": b"", "c/": b"", **members_of()}, prefix=prefix)
    assert_holds_values(bz.open_array(file, path=path, mode="r"))


@pytest.mark.parametrize("mode", ["r", "r+", "a"])
def test_a_sole_top_folder_may_be_left_out_of_the_path(file, mode):
    write_zip(file, members_of(), prefix="top/a/")
    group = b'{"zarr_format": 3, "node_type": "group"}'
    write_zip(file, {"top/zarr.json": group, "__MACOSX/top/._a": b""}, mode="a")
    before = file.read_bytes()
    assert_holds_values(bz.open(file, mode=mode)["a"])
    assert_holds_values(bz.open_array(file, path="a", mode=mode))
    assert file.read_bytes() == before


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("how", ["group", "path", "full path", "copy", "program"])
def test_a_new_member_joins_the_hierarchy_in_the_top_folder(tmp_path, how, zarr_format):
    zarr.save_group(tmp_path / "top", a=np.arange(4), zarr_format=zarr_format)
    file = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "top")
    if how == "group":
        group = bz.open_group(file)
        group["b"] = np.arange(4)
        group.store.close()
    elif how == "copy":
        bz.copy(tmp_path / "top/a", f"{file}/b")
    elif how == "program":
        subprocess.run([PROGRAM, "copy", tmp_path / "top/a", f"{file}/b"], check=True)
    else:
        with bz.storage.ZipStore(file, mode="a") as store:
            bz.create_array(store, name="b" if how == "path" else "top/b", data=np.arange(4))
    assert sorted(bz.open_group(file, mode="r")) == ["a", "b"]
    with zarr.storage.ZipStore(file, mode="r") as store:
        assert zarr.open_array(store, path="top/b", mode="r")[...].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "replace",
    [
        lambda file: bz.open_group(file, mode="w"),
        lambda file: bz.open_group(file, path="top", mode="w"),
        lambda file: bz.group(file, overwrite=True),
        lambda file: bz.create_group(file, overwrite=True),
    ],
)
def test_a_replaced_top_folder_opens_where_it_was_made(tmp_path, replace):
    zarr.save_group(tmp_path / "top", a=np.arange(4))
    file = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "top")
    group = replace(file)
    group["b"] = np.arange(4)
    group.store.close()
    assert list(bz.open_group(file, mode="r")) == ["b"]


def test_backslashes_from_windows_are_separators(file):
    with zipfile.ZipFile(file, "w") as archive:
        for name, value in members_of().items():
            member = zipfile.ZipInfo(name.replace("/", "\\"))
            member.create_system = 0
            archive.writestr(member, value)
    with bz.storage.ZipStore(file, mode="a") as store:
        assert_holds_values(bz.open_array(store))
        bz.open_array(store).attrs["rewritten"] = True
    assert_holds_values(zarr.open_array(zarr.storage.ZipStore(file), mode="r"))


def test_comment_prefix_and_data_descriptors(file):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"PK\5\6 is how the end record starts"
        for name, value in members_of().items():
            archive.writestr(name, value)
    file.write_bytes(b"#!/bin/sh\n" + pipe.getvalue())
    with bz.storage.ZipStore(file, mode="a") as store:
        array = bz.open_array(store, mode="r+")
        assert_holds_values(array)
        array.attrs["appended"] = True
    assert_sound(file)


def test_zip64_fields(file, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    write_zip(file, members_of())
    assert b"PK\6\6" in file.read_bytes()
    assert_holds_values(bz.open_array(file, mode="r"))


def test_more_members_than_16_bits_count(file):
    values = np.arange(1, 66_001, dtype="int32")
    with bz.storage.ZipStore(file, mode="w") as store:
        bz.create_array(store, data=values, chunks=(1,), compressors=None)
    with zipfile.ZipFile(file) as archive:
        assert len(archive.namelist()) == values.size + 1
        assert archive.read("c/65999") == values[-1].tobytes()
    np.testing.assert_array_equal(bz.open_array(file, mode="r")[...], values)


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "../"])
def test_member_that_leads_outside_is_refused(file, name):
    write_zip(file, {**members_of(), name: b""})
    with pytest.raises(bz.errors.StoreError, match=r"'\.\.' part"):
        bz.open_array(file, mode="r")


def test_other_compression_is_refused_by_name(file):
    write_zip(file, members_of(), zipfile.ZIP_BZIP2)
    with pytest.raises(bz.errors.UnsupportedError, match="compression method 12"):
        bz.open_array(file, mode="r")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damaged_member_is_an_error_with_its_key(file, compression):
    write_zip(file, members_of(), compression)
    damaged = bytearray(file.read_bytes())
    damaged[damaged.index(b"c/1/0") + 50] ^= 1
    file.write_bytes(damaged)
    with pytest.raises(bz.errors.CorruptChunkError) as raised:
        bz.open_array(file, mode="r")[...]
    assert raised.value.key == "c/1/0"


@pytest.mark.parametrize("claimed", [1200, 0xFFFFFFF0])
def test_member_that_lies_about_its_size(file, claimed):
    write_zip(file, {**members_of(), "c/1/0": bytes(1_000_000)}, zipfile.ZIP_DEFLATED)
    lying = bytearray(file.read_bytes())
    struct.pack_into("<I", lying, lying.rindex(b"c/1/0") - 22, claimed)
    file.write_bytes(lying)
    with pytest.raises(bz.errors.CorruptChunkError, match="size"):
        bz.open_array(file, mode="r")[...]


@pytest.mark.parametrize("mode", ["r", "a"])
def test_file_that_is_no_zip_is_refused_and_kept(file, mode):
    file.write_text("notes")
    with pytest.raises(bz.errors.StoreError, match="not a zip file"):
        bz.open_group(file, mode=mode)
    assert file.read_text() == "notes"


def test_names_in_the_code_page_of_windows(file):
    members = {"zarr.json": b'{"zarr_format": 3, "node_type": "group"}'}
    members |= {f"t#mp/{key}": value for key, value in members_of().items()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, value in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 0
            archive.writestr(member, value)
    file.write_bytes(file.read_bytes().replace(b"t#mp", "témp".encode("cp437")))
    with zipfile.ZipFile(file) as archive:
        assert "témp/zarr.json" in archive.namelist()
    group = bz.open_group(file, mode="r")
    assert list(group) == ["témp"]
    assert_holds_values(group["témp"])
