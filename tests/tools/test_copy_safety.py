"""What a copy refuses, and what is left when it stops."""

import os
import shutil
import signal

import numpy as np
import pytest
import xarray as xr
import zarr
from dask_cluster import cluster
from metadata_documents import V3, extension, write_array
from peers import open_tensorstore
from processes import run_python
from servers import status
from store_contents import Stop, files_in, flip_byte, noise, stop_copy, stored

import blazarr as bz

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

# With this little memory, these take two passes.
ACROSS = {"chunks": (40, 1), "memory": 640}


def maps(place, **options):
    return stored(place, (40, 40), (1, 40), **options)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("share", [0, 0.99])
@pytest.mark.filterwarnings("ignore")
def test_nothing_opens_an_unfinished_copy(tmp_path, zarr_format, share):
    maps(tmp_path / "a", name="x", dimension_names=["t", "x"])
    bz.consolidate_metadata(tmp_path / "a")
    target = tmp_path / "b"
    stop_copy(tmp_path / "a", target, share, zarr_format=zarr_format, **ACROSS)
    before = files_in(target)
    for place in (target, target / "x"):
        for mode in ("r", "a"):
            with pytest.raises(bz.errors.MetadataError, match="not finished"):
                bz.open(place, mode=mode)
            with pytest.raises((TypeError, ValueError, KeyError)):
                zarr.open(place, mode=mode)
        with pytest.raises(bz.errors.MetadataError, match="not finished"):
            bz.copy(place, tmp_path / "c")
    for options in ({}, {"consolidated": False}, {"zarr_format": 2}, {"engine": "blazarr"}):
        with pytest.raises((TypeError, ValueError)):
            xr.open_dataset(target, **{"engine": "zarr"} | options)
    for zarr_format in (2, 3):
        with pytest.raises(ValueError):
            open_tensorstore(target / "x", zarr_format)
    assert files_in(target) == before and not bz.verify(target).ok


@pytest.mark.parametrize("target", ["b", "b.npy"])
@pytest.mark.parametrize("options", [{}, {"shards": (40, 40)}, {"zarr_format": 2}])
def test_it_resumes_from_every_stop(tmp_path, target, options):
    values = stored(tmp_path / "a", (40, 40), (1, 40) if target == "b" else (40, 1))
    options = ACROSS | options if target == "b" else {"memory": 640}
    starts = []

    def once(done, total):
        calls.append(done)
        if len(calls) == 2:
            raise Stop

    while True:
        calls = []
        try:
            bz.copy(tmp_path / "a", tmp_path / target, resume=True, progress=once, **options)
            break
        except Stop:
            starts.append(calls[0])
            assert not (tmp_path / "b.npy").exists()
    assert starts == sorted(set(starts)) and (len(starts) > 10 or target != "b")
    bz.copy(tmp_path / "a", tmp_path / f"whole-{target}", **options)
    if target == "b":
        assert files_in(tmp_path / "b") == files_in(tmp_path / "whole-b")
    found = zarr.open_array(tmp_path / "b")[...] if target == "b" else np.load(tmp_path / target)
    np.testing.assert_array_equal(found, values)


def test_it_resumes_after_kills_at_any_time(tmp_path):
    for name in "xyz":
        values = stored(tmp_path / "a", (150, 150), (1, 150), name=name)
    script = """if True:
        import os, sys, threading, blazarr
        threading.Timer(float(sys.argv[3]), os.kill, (os.getpid(), 9)).start()
        blazarr.copy(*sys.argv[1:3], chunks=(150, 1), memory=2400, zarr_format=2, resume=True)
        os._exit(0)"""
    delay = 0.001
    while not (tmp_path / "b/.zgroup").exists() or (tmp_path / "b/zarr.json").exists():
        result = run_python(script, tmp_path / "a", tmp_path / "b", delay)
        assert result.returncode in (0, -signal.SIGKILL), result.stderr
        delay *= 2.5
    assert delay > 0.003
    for name in "xyz":
        np.testing.assert_array_equal(zarr.open_array(tmp_path / "b" / name)[...], values)
    assert not bz.verify(tmp_path / "b").stray


def test_a_resume_must_be_of_the_same_copy(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    maps(a)
    shutil.copytree(a, tmp_path / "twin")
    stop_copy(a, b, **ACROSS)
    before = files_in(b)

    def refused(reason, source=a, **options):
        with pytest.raises(ValueError, match=reason):
            bz.copy(source, b, **{"resume": True} | ACROSS | options)
        assert files_in(b) == before

    refused("resume or overwrite", resume=False)
    refused("it is of", source=tmp_path / "twin")
    refused("other options", chunks=(40, 2))
    refused("other options", compressors="gzip")
    refused("more memory", memory=320)
    source = bz.open_array(a)
    source[20] = source[20][::-1]
    os.utime(a / "c/20/0", (1, 1))
    refused("has changed")
    bz.copy(a, b, resume=True, overwrite=True, **ACROSS)
    np.testing.assert_array_equal(bz.open_array(b)[...], source[...])
    assert not bz.verify(b).stray


def test_a_resume_tells_stores_in_memory_apart(tmp_path):
    first, second = (
        bz.create_array(None, data=noise((40, 40)) + i, chunks=(1, 40)) for i in (0, 1)
    )
    stop_copy(first, tmp_path, **ACROSS)
    with pytest.raises(ValueError, match="has changed"):
        bz.copy(second, tmp_path, resume=True, **ACROSS)
    bz.copy(first, tmp_path, resume=True, chunks=ACROSS["chunks"])
    np.testing.assert_array_equal(bz.open_array(tmp_path)[...], first[...])


@pytest.mark.parametrize("erased", [".blazarr-copy-*", "x"])
def test_what_was_erased_meanwhile_does_not_become_fill(tmp_path, erased):
    maps(tmp_path / "a", name="x")
    stop_copy(tmp_path / "a", tmp_path / "b", 0.5, **ACROSS)
    shutil.rmtree(next((tmp_path / "b").glob(erased)))
    with pytest.raises(OSError, match="was erased"):
        bz.copy(tmp_path / "a", tmp_path / "b", resume=True, **ACROSS)


def test_a_copy_stops_when_another_takes_its_place(tmp_path):
    maps(tmp_path / "a")

    def rival(done, total):
        if done == 0:
            stop_copy(tmp_path / "a", tmp_path / "b", resume=True, **ACROSS)

    with pytest.raises(OSError, match="taken its place"):
        bz.copy(tmp_path / "a", tmp_path / "b", progress=rival, **ACROSS)


def test_any_overwrite_clears_an_unfinished_copy(tmp_path):
    maps(tmp_path / "a", name="g/x")
    stop_copy(tmp_path / "a", tmp_path / "b", 0.5, **ACROSS)
    bz.create_group(tmp_path / "b", overwrite=True)
    assert list(files_in(tmp_path / "b")) == ["zarr.json"]


def test_it_overwrites_only_zarr_and_only_when_told(tmp_path):
    values = stored(tmp_path / "a")
    maps(tmp_path / "b", name="old")
    np.save(tmp_path / "b.npy", [1])
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/1").write_text("mine")
    before = files_in(tmp_path)
    for name in ("b", "b.npy"):
        for resume in (False, True):
            with pytest.raises(ValueError, match="exists.* already"):
                bz.copy(tmp_path / "a", tmp_path / name, resume=resume)
    for overwrite in (False, True):
        with pytest.raises(FileExistsError):
            bz.copy(tmp_path / "a", tmp_path / "notes", overwrite=overwrite)
    assert files_in(tmp_path) == before
    for name in ("b", "b.npy", "b"):
        bz.copy(tmp_path / "a", tmp_path / name, overwrite=True)
    assert files_in(tmp_path / "b") == files_in(tmp_path / "a")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunks": (1, 2, 3)}, "2 axes"),
        ({"chunks": (0, 2)}, "positive"),
        ({"chunks": {"depth": 1}}, "named 'depth'"),
        ({"chunks": "big"}, "must be 'keep'"),
        ({"shards": (5, 5)}, "divi|multiple"),
        ({"shards": (4, 5), "zarr_format": 2}, "format 2"),
        ({"compressors": "zsdt"}, "zsdt"),
        ({"zarr_format": 4}, "must be 2"),
        ({"memory": "lots"}, "lots"),
        ({"memory": 0}, "more than 0"),
    ],
)
def test_wrong_options_show_before_anything_is_erased(tmp_path, options, message):
    stored(tmp_path / "a")
    maps(tmp_path / "b")
    before = files_in(tmp_path)
    with pytest.raises(ValueError, match=message):
        bz.copy(tmp_path / "a", tmp_path / "b", overwrite=True, **options)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("source", ["typo", "typo.npy", "typo.zip"])
def test_a_mistyped_source_creates_nothing(tmp_path, source):
    with pytest.raises(FileNotFoundError, match="typo"):
        bz.copy(tmp_path / source, tmp_path / "b.zip")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("g", "g"),
        ("g", "g/new"),
        ("g", "g/inner/../inner/x"),
        ("g/inner/x", "g"),
        ("g/inner/x", "g/inner/x/c/out.npy"),
        ("g", "link"),
        ("link/inner", "g"),
        ("g", "link/new"),
        ("member-is-a-link", "g"),
        ("folder-is-a-link", "g"),
        ("files-are-links", "g"),
        ("g/way-out", "g"),
        ("g.zip", "g.zip"),
        ("x.npy", "x.npy"),
    ],
)
def test_it_never_touches_its_source(tmp_path, source, target):
    x = tmp_path / "g/inner/x"
    stored(tmp_path / "g", name="inner/x")
    bz.copy(tmp_path / "g", tmp_path / "g.zip")
    bz.copy(x, tmp_path / "x.npy")
    (tmp_path / "link").symlink_to("g")
    bz.create_group(tmp_path / "member-is-a-link")
    (tmp_path / "member-is-a-link/x").symlink_to(x)
    shutil.copytree(x, tmp_path / "folder-is-a-link", ignore=shutil.ignore_patterns("c"))
    (tmp_path / "folder-is-a-link/c").symlink_to("../g/inner/x/c")
    shutil.copytree(x, tmp_path / "files-are-links", copy_function=os.symlink)
    stored(tmp_path / "outside")
    (tmp_path / "g/way-out").symlink_to("../outside")
    before = files_in(tmp_path)
    with pytest.raises(ValueError, match="overlaps its source"):
        bz.copy(tmp_path / source, tmp_path / target, overwrite=True)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("source", "target", "array"), [("g", "g", "g/x"), ("g/x", "g", "g"), ("g", "g/x", "g/x/x")]
)
def test_it_may_replace_its_source_under_another_name(tmp_path, server, source, target, array):
    values = stored(tmp_path / "g", name="x")
    bz.consolidate_metadata(tmp_path / "g")
    bz.copy(f"{server.url}/{source}", tmp_path / target, chunks=(3, 3), overwrite=True)
    np.testing.assert_array_equal(bz.open_array(tmp_path / array)[...], values)


@pytest.mark.parametrize("source", ["g", "g/x"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_of_other_stores_is_no_target(tmp_path, source, overwrite):
    stored(tmp_path / "g", name="x")
    stored(tmp_path / "backups/precious.zarr")
    before = files_in(tmp_path)
    with pytest.raises(FileExistsError, match="precious"):
        bz.copy(tmp_path / source, tmp_path / "backups", overwrite=overwrite)
    assert files_in(tmp_path) == before


def test_a_resume_replaces_a_npy_file_only_when_told(tmp_path):
    values = stored(tmp_path / "a")
    stop_copy(tmp_path / "a", tmp_path / "b.npy")
    np.save(tmp_path / "b.npy", [1])
    with pytest.raises(ValueError, match="exists already"):
        bz.copy(tmp_path / "a", tmp_path / "b.npy", resume=True)
    assert np.load(tmp_path / "b.npy") == [1]
    bz.copy(tmp_path / "a", tmp_path / "b.npy", resume=True, overwrite=True)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), values)


def test_a_chunk_with_the_wrong_separator_does_not_become_fill(tmp_path):
    values = stored(tmp_path / "a", zarr_format=2)
    (tmp_path / "a/1").mkdir()
    (tmp_path / "a/1.0").rename(tmp_path / "a/1/0")
    with pytest.raises(ValueError, match=r"1/0.*separator"):
        bz.copy(tmp_path / "a", tmp_path / "b")
    assert not (tmp_path / "b").exists()
    shutil.copy(tmp_path / "a/1/0", tmp_path / "a/1.0")
    bz.copy(tmp_path / "a", tmp_path / "b")
    np.testing.assert_array_equal(bz.open_array(tmp_path / "b")[...], values)


def test_a_sibling_is_no_overlap(tmp_path):
    for store in (bz.storage.MemoryStore(), bz.storage.LocalStore(tmp_path)):
        values = stored(store, name="x")
        group = bz.open_group(store)
        bz.copy(group["x"], group.store_path / "x2")
        np.testing.assert_array_equal(group["x2"][...], values)
        with pytest.raises(ValueError, match="overlaps"):
            bz.copy(group["x"], store, overwrite=True)


def replace_by_link(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    path.symlink_to("nowhere")


@pytest.mark.parametrize("options", [{}, {"shards": (8, 10)}, {"chunks": (3, 3)}])
@pytest.mark.parametrize(
    "damage",
    [
        lambda a: replace_by_link(a / "x/c/1/1"),
        lambda a: replace_by_link(a / "x/c/1"),
        lambda a: replace_by_link(a / "x/c"),
        lambda a: ((a / "x/c/1/1").unlink(), (a / "x/c/1/1").mkdir()),
        lambda a: (shutil.rmtree(a / "x/c/1"), (a / "x/c/1").touch()),
        lambda a: write_array(a / "y", V3 | {"codecs": [extension("future")]}),
        lambda a: (a / "x/zarr.json").write_text("{"),
    ],
)
def test_a_fault_in_the_source_is_an_error(tmp_path, damage, options):
    stored(tmp_path / "a", name="x")
    damage(tmp_path / "a")
    with pytest.raises((bz.errors.StoreError, bz.errors.BaseZarrError)):
        bz.copy(tmp_path / "a", tmp_path / "b", **options)
    with pytest.raises((bz.errors.MetadataError, FileNotFoundError)):
        bz.open(tmp_path / "b", mode="r")


def test_a_corrupt_chunk_fails_if_decoded_and_else_stays_corrupt(tmp_path):
    stored(tmp_path / "a")
    flip_byte(tmp_path / "a/c/1/1")
    with pytest.raises(bz.errors.CorruptChunkError) as caught:
        bz.copy(tmp_path / "a", tmp_path / "b", chunks=(3, 3))
    assert caught.value.key == "c/1/1"
    bz.copy(tmp_path / "a", tmp_path / "c", shards=(4, 10))
    assert bz.verify(tmp_path / "c").corrupt == ["c/1/0"]
    (tmp_path / "a/c/1/1").write_bytes(b"")
    with pytest.raises(bz.errors.CorruptChunkError, match="empty"):
        bz.copy(tmp_path / "a", tmp_path / "d", shards=(4, 5))


@pytest.mark.parametrize("options", [{}, {"shards": (8, 10)}, {"chunks": (3, 3)}])
def test_a_source_that_goes_away_is_an_error(tmp_path, options):
    stored(tmp_path / "a")

    def erase(done, total):
        shutil.rmtree(tmp_path / "a", ignore_errors=True)

    with pytest.raises(bz.errors.StoreError):
        bz.copy(tmp_path / "a", tmp_path / "b", progress=erase, **options)


def test_a_server_that_fails_is_an_error_and_the_copy_resumes(tmp_path, server):
    values = stored(tmp_path / "a")
    server.misbehave(status(403), "c/1/1")
    with pytest.raises(bz.errors.StoreError, match="c/1/1"):
        bz.copy(f"{server.url}/a", tmp_path / "b")
    server.behave()
    bz.copy(f"{server.url}/a", tmp_path / "b", resume=True)
    np.testing.assert_array_equal(bz.open_array(tmp_path / "b")[...], values)


def test_a_failed_copy_leaves_a_zip_file_as_it_was(tmp_path):
    maps(tmp_path / "a")
    bz.save(tmp_path / "b.zip", np.arange(3))
    before = files_in(tmp_path)
    stop_copy(tmp_path / "a", tmp_path / "b.zip", overwrite=True)
    assert bz.load(tmp_path / "b.zip").tolist() == [0, 1, 2] and files_in(tmp_path) == before


def test_bad_npy_files(tmp_path):
    np.save(tmp_path / "whole.npy", noise(100))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-1])
    (tmp_path / "text.npy").write_text("hello, world")
    np.save(tmp_path / "objects.npy", np.array([{}]))
    for name, message in {"cut": "truncated", "text": "no .npy", "objects": "objects"}.items():
        with pytest.raises(ValueError, match=message):
            bz.copy(tmp_path / f"{name}.npy", tmp_path / "b")
    group = bz.create_group(None)
    for source, options, message in [
        (group, {}, "is a group"),
        (group.create_array("s", shape=(1,), dtype=str), {}, "cannot hold"),
        (tmp_path / "whole.npy", {"chunks": (5,)}, "no chunks"),
    ]:
        with pytest.raises(ValueError, match=message):
            bz.copy(source, tmp_path / "b.npy", **options)
    assert not list(tmp_path.glob("b*"))


def test_on_a_dask_cluster(tmp_path):
    values = maps(tmp_path / "a", name="x")
    stored(tmp_path / "a", (3,), (1,), name="small")
    bz.copy(tmp_path / "a", tmp_path / "here", **ACROSS)
    with cluster(workers=2) as client:
        with bz.profile() as profile:
            stop_copy(tmp_path / "a", tmp_path / "b", 0.5, client=client, **ACROSS)
            bz.copy(tmp_path / "a", tmp_path / "b", client=client, resume=True, **ACROSS)
        assert profile.stats["chunks_decoded"] == profile.stats["chunks_encoded"] == 0
        assert files_in(tmp_path / "b") == files_in(tmp_path / "here")

        bz.copy(tmp_path / "a/x", tmp_path / "x.npy", client=client)
        np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), values)

        for target in (bz.storage.MemoryStore(), tmp_path / "b.zip", zarr.storage.MemoryStore()):
            with pytest.raises((ValueError, OSError), match="worker"):
                bz.copy(tmp_path / "a", target, client=client)

        flip_byte(tmp_path / "a/x/c/7/0")
        with pytest.raises(bz.errors.CorruptChunkError, match="c/7/0"):
            bz.copy(tmp_path / "a", tmp_path / "c", client=client, **ACROSS)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_path_inside_a_hierarchy_updates_the_consolidated_metadata(tmp_path, zarr_format):
    root, options = tmp_path / "h", {"zarr_format": zarr_format, "compressors": None}
    values = stored(tmp_path / "source", chunks=(5, 4), **options)
    stored(root, name="deep/x", **options)
    bz.consolidate_metadata(root)
    bz.copy(tmp_path / "source", root / "deep/x", overwrite=True)
    bz.copy(tmp_path / "source", root / "new/y")
    for name in ("deep/x", "new/y"):
        np.testing.assert_array_equal(zarr.open_consolidated(root)[name][...], values)
    assert bz.verify(root).ok
