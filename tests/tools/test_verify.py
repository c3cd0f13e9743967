"""What `verify` finds in stores that are whole, damaged or out of date."""

import json
import shutil

import numpy as np
import pytest
import zarr
from metadata_documents import V3, extension, write_array
from store_contents import Stop, files_in, flip_byte, noise, stop_copy, stored

import blazarr as bz

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:Numcodecs codecs")


@pytest.mark.parametrize("options", [{}, {"shards": (8, 10)}, {"zarr_format": 2}])
def test_a_whole_store_has_no_findings_and_is_left_alone(tmp_path, options):
    stored(tmp_path, name="g/a", **options)
    stored(tmp_path, (), (), name="scalar", zarr_format=options.get("zarr_format"))
    bz.create_array(tmp_path, name="empty", shape=(0, 3), dtype="i1")
    bz.consolidate_metadata(tmp_path)
    before = files_in(tmp_path)
    report = bz.verify(tmp_path)
    assert report and report.ok and report.listed
    assert report.reasons == {} and report.missing == report.without_checksums == []
    assert (report.arrays, report.chunks_decoded, report.chunks_missing) == (3, 7, 0)
    assert files_in(tmp_path) == before


def test_every_corrupt_chunk_is_listed(tmp_path):
    stored(tmp_path, name="a")
    stored(tmp_path, name="b", shards=(4, 10))
    flip_byte(tmp_path / "a/c/0/1")
    (tmp_path / "a/c/1/0").write_bytes(b"")
    (tmp_path / "a/c/2/1").write_bytes((tmp_path / "a/c/2/1").read_bytes()[:-5])
    flip_byte(tmp_path / "b/c/0/0", 30)
    flip_byte(tmp_path / "b/c/2/0", -6)
    report = bz.verify(tmp_path)
    assert not report and report.missing == [] and report.chunks_missing == 0
    assert report.corrupt == ["a/c/0/1", "a/c/1/0", "a/c/2/1", "b/c/0/0", "b/c/2/0"]
    assert "crc32c" in report.reasons["b/c/2/0"] and "corrupt a/c/0/1: zstd" in repr(report)
    assert bz.verify(bz.open_array(tmp_path, path="b")).corrupt == ["b/c/0/0", "b/c/2/0"]


def test_missing_chunks_fail_only_if_asked(tmp_path):
    bz.create_array(tmp_path, name="plain", shape=(6,), chunks=(2,), dtype="i1")[2:4] = 1
    bz.create_array(tmp_path, name="shards", shape=(8,), chunks=(2,), shards=(4,), dtype="i1")[
        0
    ] = 1
    report = bz.verify(tmp_path)
    assert report.ok and report.missing == ["plain/c/0", "plain/c/2", "shards/c/1"]
    assert (report.chunks_decoded, report.chunks_missing) == (2, 5)
    strict = bz.verify(tmp_path, require_all=True)
    assert not strict.ok and strict.missing == [
        "plain/c/0",
        "plain/c/2",
        "shards/c/0",
        "shards/c/1",
    ]


def test_time_follows_the_data_and_not_the_grid(tmp_path):
    bz.create_array(tmp_path, shape=(10**6, 10**6), chunks=(1, 1), dtype="i1")[5, 7] = 1
    report = bz.verify(tmp_path)
    assert report.ok and report.chunks_missing == 10**12 - 1 and len(report.missing) == 100_000


def test_strays_are_listed_and_harmless(tmp_path):
    stored(tmp_path, name="a")
    strays = ["README", "a/.zarray", "a/c/0/0.__lock", "a/c/9/0", "old/1.md", "zarr.json.__lock"]
    for key in strays:
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_text("x")
    report = bz.verify(tmp_path)
    assert report.ok and report.stray == strays
    assert "killed" in report.reasons["a/c/0/0.__lock"] and "outside" in report.reasons["a/c/9/0"]


def test_a_chunk_with_the_wrong_separator_is_a_fault(tmp_path):
    stored(tmp_path, zarr_format=2)
    (tmp_path / "1").mkdir()
    (tmp_path / "1.0").rename(tmp_path / "1/0")
    report = bz.verify(tmp_path)
    assert not report.ok and report.stray == ["1/0"] and report.missing == ["1.0"]
    assert report.reasons["1/0"].endswith("look for 1.0")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_array_that_lost_its_metadata_is_a_fault(tmp_path, zarr_format):
    stored(tmp_path, name="a", zarr_format=zarr_format)
    (tmp_path / "a" / {2: ".zarray", 3: "zarr.json"}[zarr_format]).unlink()
    report = bz.verify(tmp_path)
    assert not report.ok
    assert list(report.reasons.values()).count("a chunk whose array has no metadata") == 6


def test_what_stands_in_a_chunks_way_is_unreadable(tmp_path):
    stored(tmp_path)
    (tmp_path / "c/0/0").unlink()
    (tmp_path / "c/0/0").mkdir()
    (tmp_path / "c/0/1").unlink()
    (tmp_path / "c/0/1").symlink_to("nowhere")
    shutil.rmtree(tmp_path / "c/1")
    (tmp_path / "c/1").symlink_to("unmounted")
    report = bz.verify(tmp_path)
    assert not report.ok and report.unreadable == ["c/0/0", "c/0/1", "c/1/0"]


def test_bad_metadata_does_not_stop_the_rest(tmp_path):
    stored(tmp_path / "g", name="good")
    write_array(tmp_path / "g/future", V3 | {"codecs": [extension("future")]})
    write_array(tmp_path / "g/broken", V3).write_text("{")
    stop_copy(tmp_path / "g/good", tmp_path / "g/half")
    report = bz.verify(tmp_path / "g")
    assert not report.ok and report.chunks_decoded == 6
    assert report.corrupt == ["broken/zarr.json", "half/zarr.json"]
    assert report.unreadable == ["future/zarr.json"]
    assert "not finished" in report.reasons["half/zarr.json"]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_stale_consolidated_metadata(tmp_path, zarr_format):
    group = zarr.open_group(tmp_path, mode="w", zarr_format=zarr_format)
    for name in ("same", "grown", "noted", "erased", "inner/a"):
        group.create_array(name, data=noise(4, "u1"), chunks=(2,))
    stored(tmp_path, name="ours")
    zarr.consolidate_metadata(tmp_path)
    assert bz.verify(tmp_path).ok
    zarr.open_array(tmp_path / "grown").resize((9,))
    zarr.open_array(tmp_path / "noted").attrs["units"] = "K"
    zarr.create_array(tmp_path / "new", data=noise(4), zarr_format=zarr_format)
    shutil.rmtree(tmp_path / "erased")
    report = bz.verify(tmp_path)
    assert not report.ok and report.stale == ["erased", "grown", "new", "noted"]
    assert "(9,)" in report.reasons["grown"]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_stale_consolidated_metadata_of_a_subgroup(tmp_path, zarr_format):
    for name in ("inner/a", "inner-a", "inner0", "other/a"):
        stored(tmp_path, name=name, zarr_format=zarr_format)
    zarr.consolidate_metadata(tmp_path / "inner")
    assert bz.verify(tmp_path).ok
    zarr.open_array(tmp_path / "inner/a").resize((9, 9))
    assert bz.verify(tmp_path).stale == ["inner/a"]
    zarr.consolidate_metadata(tmp_path)
    zarr.open_array(tmp_path / "inner/a").resize((20, 20))
    assert bz.verify(tmp_path).stale == ["inner/a"]


def test_stale_attributes_of_the_group_that_has_the_consolidated_metadata(tmp_path):
    bz.create_group(tmp_path, zarr_format=2, attributes={"title": "old"})
    zarr.consolidate_metadata(tmp_path)
    bz.open_group(tmp_path, mode="r+").attrs["title"] = "new"
    assert bz.verify(tmp_path).ok
    (tmp_path / ".zattrs").write_text(json.dumps({"title": "newer"}))
    assert bz.verify(tmp_path).stale == [""]


def test_broken_consolidated_metadata_is_corrupt(tmp_path):
    stored(tmp_path, name="a", zarr_format=2)
    (tmp_path / ".zmetadata").write_text(json.dumps({"metadata": 3}))
    report = bz.verify(tmp_path)
    assert report.corrupt == [".zmetadata"] and report.chunks_decoded == 6


@pytest.mark.parametrize(
    ("library", "options", "checked"),
    [
        (bz, {}, True),
        (bz, {"zarr_format": 2}, True),
        (bz, {"compressors": "gzip"}, True),
        (bz, {"compressors": ["blosc", "crc32c"], "shards": (4,)}, True),
        (bz, {"compressors": None}, False),
        (bz, {"compressors": "blosc", "shards": (4,)}, False),
        (zarr, {}, False),
        (zarr, {"zarr_format": 2}, False),
    ],
)
def test_it_says_where_there_are_no_checksums(tmp_path, library, options, checked):
    library.create_array(tmp_path, name="a", data=noise(4), chunks=(2,), **options)
    report = bz.verify(tmp_path)
    assert report.ok and report.without_checksums == ([] if checked else ["a"])


def test_strings_and_python_codecs(tmp_path):
    import numcodecs

    bz.create_array(tmp_path, name="s", shape=(3,), dtype=str, zarr_format=2)[:] = ["a", "é", ""]
    stored(tmp_path, name="p", compressors=numcodecs.Base64())
    assert bz.verify(tmp_path).chunks_decoded == 7


def test_progress_counts_decoded_bytes_and_can_stop_it(tmp_path):
    values, calls = stored(tmp_path), []
    bz.verify(tmp_path, progress=lambda *call: calls.append(call))
    assert calls[0] == (0, values.nbytes) and calls[-1] == (values.nbytes,) * 2

    def stop(done, total):
        raise Stop

    with pytest.raises(Stop):
        bz.verify(tmp_path, progress=stop)


def test_a_mistyped_path(tmp_path):
    with pytest.raises(FileNotFoundError, match="typo"):
        bz.verify(tmp_path / "typo")
    assert not list(tmp_path.iterdir())


def test_other_stores(tmp_path):
    stored(tmp_path / "g", name="a")
    flip_byte(tmp_path / "g/a/c/1/1")
    shutil.make_archive(tmp_path / "g", "zip", tmp_path, "g")
    assert bz.verify(tmp_path / "g.zip").corrupt == ["g/a/c/1/1"]
    theirs = zarr.storage.MemoryStore()
    zarr.create_array(theirs, data=np.arange(1, 5), chunks=(2,))
    assert bz.verify(theirs).chunks_decoded == 2


def test_a_server_that_cannot_list(tmp_path, server):
    stored(tmp_path / "g", name="a")
    with pytest.raises(bz.errors.UnsupportedError):
        bz.verify(f"{server.url}/g")
    bz.consolidate_metadata(tmp_path / "g")
    flip_byte(tmp_path / "g/a/c/1/1")
    (tmp_path / "g/a/c/0/0").unlink()
    report = bz.verify(f"{server.url}/g")
    assert not report.listed and (report.corrupt, report.missing) == (["a/c/1/1"], ["a/c/0/0"])
