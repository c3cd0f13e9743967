"""The cache of remote bytes in a folder."""

import os
import pickle
import shutil
import signal
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from processes import exit_code, fork

import blazarr as bz

VALUES = np.random.default_rng(0).integers(0, 1 << 30, (64, 4096), dtype="i4")
LAYOUTS = {"chunks": {"chunks": (4, 4096)}, "shards": {"chunks": (2, 4096), "shards": (32, 4096)}}


@pytest.fixture(params=LAYOUTS)
def stored(request, server):
    return bz.create_array(server.root / "a", data=VALUES, **LAYOUTS[request.param])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "scratch/cache"


@pytest.fixture
def anew(server, folder):
    """Opens the array as a new process would."""

    def open_array(name="a", size="64MiB"):
        cache = bz.Cache(0, folder=folder, folder_size=size)
        return bz.open_array(f"{server.url}/{name}?token=hunter", cache=cache)

    return open_array


def statuses(server):
    """Those of the requests for chunks since the last call."""
    found = [request.status for request in server.log if "zarr.json" not in request.path]
    server.log.clear()
    return found


def files_of(folder):
    return [path for path in folder.glob("blazarr-*/**/*") if path.is_file()]


def test_a_second_run_checks_each_object_once_and_fetches_nothing(server, stored, anew):
    anew()[...]
    objects = len(statuses(server))
    array = anew()
    for key in ..., 5, np.s_[7:40, 9], [60, 3]:
        assert_array_equal(array[key], VALUES[key])
    assert statuses(server) == [304] * objects


def test_ranges_of_shards_are_kept_and_joined(server, anew):
    bz.create_array(server.root / "a", data=VALUES, **LAYOUTS["shards"])
    first = anew()
    first[0:6], first[6:12], first[20:22]
    statuses(server)
    array = anew()
    assert_array_equal(array[2:10], VALUES[2:10])
    assert statuses(server) == [304]
    assert_array_equal(array[4:22], VALUES[4:22])
    assert statuses(server) == [206]


def test_random_reads_and_writes_agree_with_numpy(server, stored, anew):
    random, model = np.random.default_rng(1), VALUES.copy()
    for step in range(60):
        rows = slice(*sorted(random.integers(0, 65, 2)))
        if step % 7 == 6:
            model[rows] = stored[rows] = step
        assert_array_equal(anew(size="1MiB")[rows], model[rows])


def test_changes_show_after_a_refresh_and_never_as_a_mix(server, anew):
    stored = bz.create_array(server.root / "a", data=VALUES, **LAYOUTS["shards"])
    array = anew()
    array[0], array[40]
    stored[...] = VALUES + 1
    assert_array_equal(array[:8], VALUES[:8] + 1)  # the fetch of the other rows shows the change
    assert_array_equal(array[40], VALUES[40])
    array.refresh()
    assert_array_equal(array[40], VALUES[40] + 1)


def test_this_processs_writes_show_at_once(cloud, folder):
    writer = bz.create_array(cloud.connect(), data=VALUES, **LAYOUTS["shards"])
    reader = bz.open_array(cloud.connect(), cache=bz.Cache(0, folder=folder, folder_size="9MB"))
    for value in 1, 2:
        reader[3]
        writer[3] = value
        assert (pickle.loads(pickle.dumps(reader))[3] == value).all() and (reader[3] == value).all()


@pytest.mark.parametrize("damage", ["flip", "cut", "zero", "swap", "delete"])
def test_damage_is_fetched_again(server, stored, anew, folder, damage):
    array = anew()
    array[3], array[...]
    files = files_of(folder)
    contents = [file.read_bytes() for file in files]
    for i, (file, data) in enumerate(zip(files, contents, strict=True)):
        half = len(data) // 2
        flipped = data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :]
        changed = {"flip": flipped, "cut": data[:half], "zero": bytes(len(data))}
        file.write_bytes(changed.get(damage, contents[i - 1]))
    if damage == "delete":
        shutil.rmtree(folder.parent)
    assert_array_equal(array[...], VALUES)
    assert_array_equal(anew()[...], VALUES)
    statuses(server)
    anew()[...]
    assert set(statuses(server)) == {304}


def test_bytes_that_arrived_damaged_are_not_kept(server, anew):
    bz.create_array(server.root / "a", data=VALUES, **LAYOUTS["chunks"])
    server.misbehave(lambda r, answer: replace(a := answer(), body=a.body[::-1]), "c/0/0", times=1)
    with pytest.raises(bz.errors.CorruptChunkError):
        anew()[0]
    assert_array_equal(anew()[0], VALUES[0])


def test_processes_share_it_within_its_size_though_they_are_killed(server, stored, anew, folder):
    def work(seed, rounds):
        random = np.random.default_rng(seed)
        for row in random.integers(0, 60, rounds):
            assert_array_equal(anew(size="400KiB")[row : row + 4], VALUES[row : row + 4])

    folder.mkdir(parents=True)
    mine = folder / ("0" * 40)
    mine.write_bytes(bytes(1 << 20))
    anew()
    also_mine = next(folder.glob("blazarr-*")) / "notes.txt"
    also_mine.write_text("")
    victim, *others = [fork(work, 0, 10**6), *(fork(work, seed, 60) for seed in (1, 2, 3))]
    time.sleep(0.2)
    os.kill(victim, signal.SIGKILL)
    assert [exit_code(child) for child in (victim, *others)] == [-signal.SIGKILL, 0, 0, 0]
    assert 0 < sum(file.stat().st_size for file in files_of(folder)) <= 400 << 10
    assert mine.exists() and also_mine.exists()


def test_a_full_disk_only_leaves_it_empty(server, stored, anew):
    def work():
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        assert_array_equal(anew()[...], VALUES)

    assert exit_code(fork(work)) == 0
    assert_array_equal(anew()[...], VALUES)


def test_it_is_private_and_holds_no_secret(server, stored, anew, folder):
    anew()[3]
    for path in folder.rglob("*"):
        assert path.stat().st_mode & 0o77 == 0
        assert "hunter" not in path.name and (path.is_dir() or b"hunter" not in path.read_bytes())
    next(folder.iterdir()).chmod(0o777)
    with pytest.raises(PermissionError, match="only its user"):
        anew()


def test_a_server_without_etags_is_not_cached(server, stored, anew, folder):
    server.etags = None
    assert_array_equal(anew()[...], VALUES)
    assert not files_of(folder)


def test_the_members_of_a_remote_zip_file_are_kept(server, stored, anew):
    bz.copy(stored, server.root / "a.zip")
    anew("a.zip")[...]
    array = anew("a.zip")
    server.log.clear()
    assert_array_equal(array[...], VALUES)
    spans = [request.headers["Range"][6:].split("-") for request in server.log]
    assert all(int(last) - int(first) < 200 for first, last in spans)  # only the members' headers


def test_bad_arguments(tmp_path):
    with pytest.raises(TypeError, match="folder_size"):
        bz.Cache(0, folder=tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        bz.Cache(0, folder=tmp_path / "file", folder_size=1 << 20)


@pytest.mark.parametrize("layout", [{"chunks": (8,)}, {"chunks": (4,), "shards": (8,)}])
def test_old_bytes_are_never_read_with_new_metadata(server, folder, layout):
    local = bz.create_group(server.root / "g")
    cache = bz.Cache("1MB", folder=folder, folder_size="9MB")
    remote = bz.open_group(f"{server.url}/g", cache=cache)
    local.create_array("a", data=np.array([1, 2, 3], "i4"), **layout)
    assert remote["a"][...].tolist() == [1, 2, 3]
    local.create_array("a", data=np.array([10, 20, 30], "f4"), overwrite=True, **layout)
    assert remote["a"][...].tolist() == [10, 20, 30]
    local["a"].append([7, 8])
    assert remote["a"][...].tolist() == [10, 20, 30, 7, 8]
