"""Repositories that the real Icechunk has written."""

import datetime
import json
import os
import pickle
import subprocess

import numpy as np
import pytest
import xarray as xr
import zarr
from archives import folder_container, new_repository, virtualize, write_netcdf
from checkout import PROGRAM
from numpy.testing import assert_array_equal
from store_contents import files_in

import blazarr as bz
from blazarr.errors import StoreError, UnsupportedError
from blazarr.storage import IcechunkStore

icechunk = pytest.importorskip("icechunk", reason="Icechunk is not installed")
VALUES = np.random.default_rng(0).normal(size=(8, 200))
in_both_versions = pytest.mark.parametrize("version", [1, 2])


def split_every(count):
    rule = {icechunk.ManifestSplitDimCondition.Any(): count}
    sizes = icechunk.ManifestSplittingConfig.from_dict(
        {icechunk.ManifestSplitCondition.AnyArray(): rule}
    )
    return icechunk.ManifestConfig(splitting=sizes)


def commit(repository, change, branch="main"):
    session = repository.writable_session(branch)
    change(zarr.open_group(session.store, mode="a"))
    return session.commit("a change", allow_empty=True)


def filled(storage, version=None, **settings):
    """`a` has `VALUES` at the tag v1 and on the branch old, and twice those on main."""
    repository = new_repository(storage, spec_version=version, **settings)
    names = {"dimension_names": ("t", "x")}
    first = commit(repository, lambda g: g.create_array("a", data=VALUES, chunks=(2, 100), **names))
    repository.create_tag("v1", first)
    repository.create_branch("old", first)
    commit(repository, lambda g: g["a"].__setitem__(..., 2 * VALUES))
    return repository, first


def s3_storage(minio, bucket):
    keys = {"access_key_id": minio.key, "secret_access_key": minio.secret, "region": "us-east-1"}
    where = {"endpoint_url": minio.url, "allow_http": True, "force_path_style": True}
    return icechunk.s3_storage(bucket=bucket, prefix="repo", **keys, **where)


def change_at_random(random, group):
    name = ["a", "a-b", "g/c", "g/h/0", "scalar"][random.integers(5)]
    if name not in group:
        shape = (
            ()
            if name == "scalar"
            else tuple(random.integers(1, 40, random.integers(1, 4)).tolist())
        )
        chunks = tuple(int(n) // 3 + 1 for n in shape)
        shards = tuple(2 * n for n in chunks) if shape and random.random() < 0.4 else None
        group.create_array(name, shape=shape, chunks=chunks, shards=shards, dtype="f8")
    array, choice = group[name], random.random()
    if choice < 0.08:
        del group[name]
    elif choice < 0.25:
        array.resize(random.integers(1, 40, array.ndim).tolist())
    elif choice < 0.3:
        array.attrs["note"] = choice
    else:
        box = tuple(slice(*sorted(random.integers(0, n + 1, 2))) for n in array.shape)
        box = box if choice < 0.7 else ...
        array[box] = 0 if choice < 0.4 else random.normal(size=np.empty(array.shape)[box].shape)


@in_both_versions
@pytest.mark.parametrize("place", ["local", "s3"])
def test_a_random_history_reads_as_through_icechunk(request, tmp_path, version, place):
    storage, address, options = tmp_path, tmp_path, None
    if place == "s3":
        minio, bucket = request.getfixturevalue("minio"), request.getfixturevalue("bucket")
        storage, address, options = s3_storage(minio, bucket), f"s3://{bucket}/repo", minio.options
    repository = new_repository(storage, spec_version=version, manifest=split_every(2))
    random = np.random.default_rng([version, len(place)])
    changes = lambda group: [change_at_random(random, group) for _ in range(3)]  # noqa: E731
    for snapshot in [commit(repository, changes) for _ in range(12)]:
        theirs = zarr.open_group(repository.readonly_session(snapshot_id=snapshot).store, mode="r")
        ours = bz.open_group(IcechunkStore(address, snapshot=snapshot, storage_options=options))
        members = dict(theirs.members(max_depth=None))
        assert sorted(members) == sorted(name for name, _ in ours.members(max_depth=None))
        for name, node in members.items():
            assert dict(ours[name].attrs) == dict(node.attrs)
            if isinstance(node, zarr.Array):
                assert_array_equal(ours[name][...], node[...], strict=True)
                assert ours[name].nchunks_initialized == node.nchunks_initialized
        assert bz.verify(ours).ok


@in_both_versions
def test_branches_tags_and_snapshots(tmp_path, version):
    repository, first = filled(tmp_path, version)
    assert_array_equal(bz.open_array(tmp_path / "a")[...], 2 * VALUES)
    for chosen in {"tag": "v1"}, {"branch": "old"}, {"snapshot": first.lower()}:
        store = IcechunkStore(tmp_path, **chosen)
        assert store.snapshot == first
        assert_array_equal(bz.open_group(store)["a"][...], VALUES)
    for step in "//tag.v1/a", "//branch.old/a", f"//{first}|zarr3:a":
        assert_array_equal(bz.load(f"file://{tmp_path}|icechunk:{step}"), VALUES)
    repository.create_tag("gone", first)
    repository.delete_tag("gone")
    for chosen, says in [
        ({"tag": "gone"}, "tag 'gone' has been deleted"),
        ({"branch": "v1"}, "no branch 'v1'"),
        ({"snapshot": "0" * 20}, "no such snapshot"),
    ]:
        with pytest.raises(FileNotFoundError, match=says):
            IcechunkStore(tmp_path, **chosen)
    with pytest.raises(ValueError, match="at most one"):
        IcechunkStore(tmp_path, tag="v1", branch="old")
    with pytest.raises(FileNotFoundError, match="no Icechunk repository"):
        IcechunkStore(tmp_path / "chunks")
    shown = json.loads(subprocess.check_output([PROGRAM, "info", tmp_path, "--json"]))["icechunk"]
    assert (shown["tags"], sorted(shown["branches"])) == ({"v1": first}, ["main", "old"])


@in_both_versions
def test_the_bare_url_of_a_repository_opens_and_nothing_is_written(minio, bucket, version):
    filled(s3_storage(minio, bucket), version)
    url, options = f"s3://{bucket}/repo", {"storage_options": minio.options}
    assert_array_equal(bz.open_group(url, **options)["a"][...], 2 * VALUES)
    assert_array_equal(bz.open(url, path="a", mode="r", **options)[...], 2 * VALUES)
    assert_array_equal(bz.open(f"{url}/a/", **options)[...], 2 * VALUES)
    assert bz.verify(url, **options).ok and bz.verify(f"{url}/a", **options).chunks_decoded == 8
    with pytest.raises(FileNotFoundError):
        bz.open_group(url, path="new", **options)
    with pytest.raises(FileNotFoundError):
        bz.open_group(f"{url}/new/below", **options)
    with pytest.raises(StoreError, match="Icechunk"):
        bz.open_group(url, mode="w", **options)
    flags = [f"-O{name}={value}" for name, value in minio.options.items()]
    assert b"branch old" in subprocess.check_output([PROGRAM, "info", url, *flags])
    assert b"(8, 200)" in subprocess.check_output([PROGRAM, "info", f"{url}/a", *flags])
    into = subprocess.run([PROGRAM, "copy", f"{url}/a", f"{url}/b", *flags], check=False)
    assert into.returncode == 1


def test_a_repository_is_never_written_to(tmp_path):
    filled(tmp_path)
    before = files_in(tmp_path)
    for write in (
        lambda: bz.open_group(tmp_path, mode="w"),
        lambda: bz.create_array(tmp_path / "b", data=VALUES),
        lambda: bz.open_array(tmp_path / "a").__setitem__(0, 1),
    ):
        with pytest.raises(bz.errors.ReadOnlyError):
            write()
    assert files_in(tmp_path) == before


def test_everything_that_reads_works_and_stays_at_its_snapshot(tmp_path):
    repository, _ = filled(tmp_path / "repo")
    array = bz.open_array(tmp_path / "repo/a", cache="1MB")
    pickled = pickle.dumps(xr.open_dataset(tmp_path / "repo", engine="blazarr", chunks={}))
    commit(repository, lambda g: g["a"].__setitem__(..., 0.5))
    array.refresh()
    assert_array_equal(pickle.loads(pickled).a.values, 2 * VALUES)
    assert_array_equal(array.astype("f4")[...], np.float32(2 * VALUES))
    assert_array_equal(next(iter(bz.Loader(array, 8, shuffle=False))).data, 2 * VALUES)
    bz.copy(f"{tmp_path}/repo|icechunk://tag.v1", tmp_path / "copy")
    assert_array_equal(zarr.open_group(tmp_path / "copy")["a"][...], VALUES)


def test_what_is_written_through_a_session_is_read(tmp_path):
    repository = new_repository(tmp_path)
    session = repository.writable_session("main")
    bz.create_array(session.store, name="a", data=VALUES, chunks=(1, 100), shards=(4, 200))
    with zarr.config.set({"codec_pipeline.path": "blazarr.zarr_pipeline.Pipeline"}):
        zarr.create_array(session.store, name="b", data=VALUES, chunks=(2, 100))
    session.commit("both")
    for name in "ab":
        assert_array_equal(bz.open_group(tmp_path)[name][3], VALUES[3])


def test_manifests_are_loaded_when_needed_and_within_the_budget(server, budget):
    repository = new_repository(
        server.root / "r", manifest=split_every(1), inline_chunk_threshold_bytes=60_000
    )
    values = np.random.default_rng(0).normal(size=(40, 6000))
    commit(repository, lambda g: g.create_array("a", data=values, chunks=(1, 6000)))
    array = bz.open_array(f"{server.url}/r|icechunk:a")

    def manifests_for(key):
        server.log.clear()
        assert_array_equal(array[key], values[key])
        return sum("manifests" in request.path for request in server.log)

    assert [manifests_for(key) for key in (3, 3, ..., ...)] == [1, 0, 39, 0]
    budget("1MiB")
    array = bz.open_array(f"{server.url}/r|icechunk:a")
    assert manifests_for(...) >= 40
    assert manifests_for(...) >= 28


@pytest.mark.parametrize("folder", ["chunks", "manifests"])
@pytest.mark.parametrize("damage", [os.remove, lambda file: os.truncate(file, 60)])
def test_a_lost_file_is_never_the_fill_value(tmp_path, folder, damage):
    filled(tmp_path)
    for file in (tmp_path / folder).iterdir():
        damage(file)
    with pytest.raises(StoreError, match=f"{folder}/"):
        bz.open_array(tmp_path / "a")[0]
    assert (
        subprocess.run([PROGRAM, "verify", tmp_path], capture_output=True, check=False).returncode
        == 1
    )


@pytest.mark.parametrize(("at", "says"), [(36, "version 3"), (38, "compression number 3")])
def test_what_is_newer_is_refused_by_name(tmp_path, at, says):
    filled(tmp_path)
    data = (tmp_path / "repo").read_bytes()
    (tmp_path / "repo").write_bytes(data[:at] + b"\3" + data[at + 1 :])
    with pytest.raises(UnsupportedError, match=says):
        IcechunkStore(tmp_path)


@in_both_versions
def test_virtual_chunks_are_followed_where_allowed_while_unchanged(tmp_path, version):
    paths, values = write_netcdf(tmp_path / "files")
    containers = [folder_container(tmp_path / "files")]
    virtualize(paths, new_repository(tmp_path / "repo", containers, version))
    with pytest.raises(PermissionError, match=f"add '{tmp_path}/files/' to `allow`"):
        bz.open_array(tmp_path / "repo/v")[...]
    array = bz.open_array(tmp_path / "repo/v", storage_options={"allow": [tmp_path / "files"]})
    assert_array_equal(array[...], values)
    command = [PROGRAM, "copy", tmp_path / "repo", tmp_path / "copy", "--allow", paths[0].parent]
    subprocess.run(command, check=True)
    assert_array_equal(zarr.open_array(tmp_path / "copy/v")[...], values)
    os.utime(paths[1], (0, paths[1].stat().st_mtime + 3600))
    for changed in array, bz.open_group(IcechunkStore(tmp_path / "repo", allow=tmp_path))["v"]:
        with pytest.raises(StoreError, match="part1.nc' has changed"):
            changed[...]


def test_virtual_chunks_in_a_bucket_get_the_options_of_their_prefix(tmp_path, minio, bucket, relay):
    paths, values = write_netcdf(tmp_path / "nc")
    for path in paths:
        minio.client.upload_file(str(path), bucket, f"nc/{path.name}")
    container = icechunk.VirtualChunkContainer(f"s3://{bucket}/", icechunk.s3_store())
    virtualize(
        paths,
        new_repository(tmp_path / "repo", [container]),
        lambda p: f"s3://{bucket}/nc/{p.name}",
    )
    allow = {f"s3://{bucket}/nc": minio.options | {"endpoint_url": relay.url}}
    assert_array_equal(
        bz.open_group(IcechunkStore(tmp_path / "repo", allow=allow))["v"][...], values
    )
    assert len(relay.log) == len(paths)


@pytest.mark.parametrize("count", [3, 3000])  # many locations are compressed with a dictionary
def test_named_containers_and_checksums(tmp_path, count):
    (tmp_path / "raw").mkdir()
    (file := tmp_path / "raw/my bytes").write_bytes(bytes(range(256)) * 12)
    repository = new_repository(tmp_path / "repo", [folder_container(file.parent, name="raw")])
    session = repository.writable_session("main")
    past = datetime.datetime(2001, 1, 1, tzinfo=datetime.UTC)
    status = file.stat()
    etag = f"{status.st_ino:x}-{status.st_mtime_ns // 1000:x}-{status.st_size:x}"
    for name, checksum in {"plain": None, "same": etag, "other": "abc", "old": past}.items():
        zarr.create_array(
            session.store, name=name, shape=(count,), chunks=(1,), dtype="u1", compressors=None
        )
        refs = [
            icechunk.VirtualChunkSpec(
                [i], "vcc://raw/my%20bytes", i, 1, *(checksum, None)[:: -1 if name == "old" else 1]
            )
            for i in range(count)
        ]
        session.store.set_virtual_refs(name, refs)
    session.commit("references")
    group = bz.open_group(IcechunkStore(tmp_path / "repo", allow=[file.parent.as_uri()]))
    for name in "plain", "same":
        assert_array_equal(group[name][...], np.arange(count) % 256)
    for name, says in ("other", "its ETag"), ("old", "since the time"):
        with pytest.raises(StoreError, match=says):
            group[name][0]


@in_both_versions
def test_branches_and_tags_with_any_name(tmp_path, version):
    repository, first = filled(tmp_path, version)
    for name in "été", "a b+c", "50%", "x~1", "#[1]":
        repository.create_branch(name, first)
        repository.create_tag(name, first)
        for ref in {"branch": name}, {"tag": name}:
            assert_array_equal(bz.open_group(IcechunkStore(tmp_path, **ref))["a"][...], VALUES)
