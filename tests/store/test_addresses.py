"""Paths and URLs as people type them, in Python and in the program."""

import os
import subprocess

import netCDF4
import numpy as np
import pytest
import zarr
from checkout import PROGRAM
from numpy.testing import assert_array_equal as same
from store_contents import files_in

import blazarr as bz

RAMP = np.arange(6)


@pytest.fixture(autouse=True)
def at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def program_succeeds(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize(
    "spelling",
    [
        "~/my data",
        "./my data/",
        "file://{home}/my%20data",
        "file://{home}/my data",
        "file:{home}/my%20data",
        "FILE://localhost{home}/my%20data/",
        "file://~/my data",
        "file://{home}/my data#mode=nczarr,file",
        " file://{home}/my%20data\n",
    ],
)
def test_spellings_of_one_folder(tmp_path, spelling):
    address = spelling.format(home=tmp_path)
    bz.create_array(address, data=RAMP)
    assert os.listdir() == ["my data"]
    same(zarr.open_array("my data")[...], RAMP)
    same(bz.open_array(bz.storage.LocalStore(address))[...], RAMP)
    assert program_succeeds("verify", address)


@pytest.mark.parametrize("name", ["a.zip", "a.ZIP", "image.ozx", "a.zarr", "download"])
def test_a_zip_file_is_known_by_its_content(name):
    with zarr.storage.ZipStore(name, mode="w") as store:
        zarr.create_group(store).create_array("v", data=RAMP)
    same(bz.open_group(name, mode="r")["v"][...], RAMP)
    same(bz.open_array(f"~/{name}/v", mode="r")[...], RAMP)
    assert program_succeeds("verify", name)


@pytest.mark.parametrize(
    "address",
    ["ftp://host/a", "zip::s3://bucket/a", "simplecache::a", "zip://a::b.zip", "s3:/bucket/a"],
)
def test_what_is_not_understood_is_never_taken_for_a_folder(address):
    with pytest.raises(bz.errors.UnsupportedError):
        bz.create_array(address, data=RAMP)
    bz.create_array("source", data=RAMP)
    assert not program_succeeds("copy", "source", address)
    assert os.listdir() == ["source"]


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda path: netCDF4.Dataset(path, "w").close(), "HDF5"),
        (lambda path: netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC").close(), "NetCDF"),
    ],
)
@pytest.mark.parametrize("mode", ["r", "a", "w"])
def test_another_format_is_named_and_left_alone(tmp_path, make, what, mode):
    make(tmp_path / "data")
    before = files_in(tmp_path)
    with pytest.raises(OSError, match=what):
        bz.open("data", mode=mode)
    with pytest.raises(OSError, match=what):
        bz.verify("data")
    assert files_in(tmp_path) == before
