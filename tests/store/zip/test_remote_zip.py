"""Zip files on servers, and URL pipelines."""

import io
import pickle
import subprocess
import zipfile

import numpy as np
import pytest
from checkout import PROGRAM
from numpy.testing import assert_array_equal
from s3_arrays import VALUES, sharded

import blazarr as bz


def zipped(folder, file, top="", method=zipfile.ZIP_STORED, zip64=False):
    with zipfile.ZipFile(file, "w", method) as archive:
        for path in sorted(filter(lambda path: path.is_file(), folder.rglob("*"))):
            name = top + str(path.relative_to(folder))
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(path.read_bytes())


@pytest.fixture
def folder(tmp_path):
    sharded(tmp_path / "source", name="g/shards")
    bz.create_array(tmp_path / "source", name="g/chunks", data=VALUES, chunks=(2, 50))
    return tmp_path / "source"


@pytest.mark.parametrize("count", [10_000, 66_000])  # the second needs ZIP64
def test_a_chunk_takes_few_requests_from_cold_and_then_one(server, count):
    document = bz.storage.MemoryStore()
    bz.create_array(document, shape=(count,), chunks=(1,), dtype="<i4", compressors=None)
    with zipfile.ZipFile(server.root / "a.zip", "w") as archive:
        archive.writestr("zarr.json", document._native.contents()["zarr.json"])
        for i in range(count):
            archive.writestr(f"c/{i}", i.to_bytes(4, "little"))
    array = bz.open_array(f"{server.url}/a.zip")
    assert array[7] == 7
    assert len(server.log) <= 6
    for i in 9000, 1, count - 1:
        server.log.clear()
        assert (array[i], len(server.log)) == (i, 1)
    server.log.clear()
    assert_array_equal(array[:4000], np.arange(4000))
    assert len(server.log) == 1


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("ranges", [True, False])
def test_every_kind_of_member_is_read(server, folder, method, ranges):
    zipped(folder, server.root / "a b.zip", "top/", method, zip64=True)
    server.honours_ranges = ranges
    group = bz.open_group(f"{server.url}/a%20b.zip/g?token=hunter")
    for array in pickle.loads(pickle.dumps(group)).array_values():
        assert_array_equal(array[...], VALUES)
        assert_array_equal(array[5, 3:], VALUES[5, 3:])
    assert "hunter" not in repr(group)
    assert all(request.query == "token=hunter" for request in server.log)


def test_a_zip_file_that_changes_or_is_damaged_is_an_error(server, folder):
    file = server.root / "a.zip"
    zipped(folder, file)
    array = bz.open_array(f"{server.url}/a.zip|zip:g/chunks")
    chunk = (folder / "g/chunks/c/0/0").read_bytes()
    file.write_bytes(file.read_bytes().replace(chunk, chunk[::-1]))
    with pytest.raises(bz.errors.StoreError, match="a.zip' has changed"):
        array[...]
    with pytest.raises(bz.errors.CorruptChunkError, match="CRC"):
        bz.open_array(f"{server.url}/a.zip|zip:g/chunks")[...]
    with pytest.raises(FileNotFoundError, match="b.zip' is absent"):
        bz.open_array(f"{server.url}/b.zip|zip:")
    with pytest.raises(bz.errors.ReadOnlyError):
        bz.open_group(f"{server.url}/a.zip", mode="w")


def test_a_zip_file_in_each_cloud(cloud, folder):
    zipped(folder, file := io.BytesIO())
    cloud.put("a.zip", file.getvalue())
    group = bz.open_group(f"{cloud.scheme}://data/a.zip", storage_options=cloud.options)
    assert_array_equal(group["g/shards"][3], VALUES[3])


def test_a_folder_in_a_bucket_may_be_named_like_a_zip_file(minio, bucket):
    sharded(f"s3://{bucket}/a.zip", storage_options=minio.options)
    assert_array_equal(bz.load(f"s3://{bucket}/a.zip", storage_options=minio.options), VALUES)


@pytest.mark.parametrize(
    "address",
    [
        "{root}/a.bin|zip:g/chunks",
        "file:{root}/a.bin|ZIP|zarr3:/g/chunks/",
        "{url}/a.bin|zip:g|zarr:chunks",
        "{url}/outer.zip|zip:a.bin|zip:g/chunks",
        "{root}/outer.zip|zip:a.bin|zip:g/shards",
        "{url}/source|zarr3:g/chunks",
        "{root}/source/g|zarr:chunks",
    ],
)
def test_pipelines(server, folder, address):
    zipped(folder, server.root / "a.bin")
    with zipfile.ZipFile(server.root / "outer.zip", "w") as outer:
        outer.write(server.root / "a.bin", "a.bin")
    address = address.format(root=server.root, url=server.url)
    assert_array_equal(bz.open_array(address, mode="r")[...], VALUES)
    assert subprocess.check_output([PROGRAM, "get", address, "0, 1"]).strip() == b"2"


def test_a_pipeline_writes_a_local_zip_file_in_its_format(tmp_path):
    bz.save_array(f"{tmp_path}/a.zip|zip:|zarr2:x", VALUES)
    assert "x/.zarray" in zipfile.ZipFile(tmp_path / "a.zip").namelist()


@pytest.mark.parametrize(
    ("address", "says"),
    [
        ("zip://inner::{url}/a.zip", r"URL\|zip:inner"),
        ("simplecache::{url}/a", "folder="),
        ("{url}/a.gz|gzip:", "a step of a URL pipeline"),
    ],
)
def test_what_is_not_supported_names_the_spelling_that_works(server, address, says):
    with pytest.raises(bz.errors.UnsupportedError, match=says):
        bz.open(address.format(url=server.url))
    assert not server.log
