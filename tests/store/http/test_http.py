"""Reading over HTTP, from servers that behave and from servers that do not."""

import errno
import os
import pickle
import shutil
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import servers
from http_arrays import VALUES, age, check, opened, write
from processes import eventually, exit_code, fork
from servers import FileServer, Reply

import blazarr as bz

CHUNK = "/c/"
QUICK = {"retries": 1, "read_timeout": 0.3}


@pytest.fixture
def shards(server):
    write(server.root / "a", True)
    return f"{server.url}/a"


def with_headers(**changes):
    def fault(request, answer):
        reply = answer()
        headers = {name.replace("_", "-"): value for name, value in changes.items()}
        return replace(reply, headers=reply.headers | headers)

    return fault


# Servers that behave


def test_connections_are_reused_across_stores(server, url):
    for _ in range(5):
        np.testing.assert_array_equal(opened(url)[3], VALUES[3])
    assert server.connections == 1
    assert {request.headers["Accept-Encoding"] for request in server.log} == {"identity"}


def test_an_inner_chunk_takes_two_requests_and_the_next_one(server, shards):
    age(server.root)
    array = opened(shards)
    server.log.clear()
    np.testing.assert_array_equal(array[0], VALUES[0])
    assert [request.headers["If-Match"] is None for request in server.log] == [True, False]
    assert server.log[0].headers["Range"].startswith("bytes=-")
    np.testing.assert_array_equal(array[8], VALUES[8])
    assert len(server.log) == 3


@pytest.mark.parametrize("limit", [3, 24])
def test_requests_in_flight_reach_the_limit_and_keep_it(server, limit):
    bz.create_array(server.root, data=np.arange(1, 1 + 2 * limit), chunks=(1,))
    age(server.root)
    array = opened(server.url, concurrency=limit)
    full = threading.Barrier(limit, timeout=20)
    server.misbehave(lambda request, answer: (full.wait(), time.sleep(0.02), answer())[2])
    threads = [threading.Thread(target=array.__getitem__, args=[...]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (server.peak, full.broken) == (limit, False)


@pytest.mark.parametrize("opener", [bz.open, bz.open_group, bz.open_consolidated])
@pytest.mark.parametrize(("written", "given", "requests"), [(3, None, 1), (2, 2, 1), (2, None, 2)])
def test_consolidated_metadata_opens_a_hierarchy(server, opener, written, given, requests):
    root = bz.create_group(server.root, zarr_format=written, attributes={"title": "t"})
    root.create_array("g/a", data=VALUES[0], attributes={"unit": "m"})
    bz.consolidate_metadata(server.root)
    group = opener(server.url, zarr_format=given)
    assert [name for name, _ in group.members(max_depth=None)] == ["g", "g/a"]
    assert (group.attrs["title"], group["g/a"].attrs["unit"]) == ("t", "m")
    assert len(server.log) == requests
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(group))["g/a"][...], VALUES[0])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_group_without_consolidated_metadata_opens_members_by_name(server, zarr_format):
    name = "é =+%41?#&"
    bz.create_group(server.root / "x y", zarr_format=zarr_format).create_array(name, data=VALUES[0])
    group = bz.open_group(f"{server.url}/x y/")
    np.testing.assert_array_equal(group[name][...], VALUES[0])
    assert "other" not in group
    assert "cannot list" in group._repr_html_()
    with pytest.raises(bz.errors.UnsupportedError, match="cannot list.*consolidate_metadata"):
        list(group)


def test_nothing_can_be_written(server, url):
    with pytest.raises(bz.errors.ReadOnlyError):
        bz.open(url)[0] = 1
    with pytest.raises(bz.errors.ReadOnlyError):
        bz.create_array(url, name="b", shape=(1,), dtype="i1")
    with pytest.raises(bz.errors.ArrayNotFoundError):
        bz.open_array(url, path="b")
    assert {request.method for request in server.log} == {"GET"}


def test_a_forked_child_makes_its_own_connections(server, url):
    array = opened(url)
    array[0]
    before = server.connections
    assert exit_code(fork(lambda: np.testing.assert_array_equal(array[0], VALUES[0]))) == 0
    array[0]
    assert server.connections == before + 1


# Absent, forbidden and failing


def test_404_is_a_missing_chunk(server, url):
    server.misbehave(servers.status(404), CHUNK)
    assert not opened(url)[...].any()
    with pytest.raises(bz.errors.ChunkNotFoundError):
        opened(url).read(missing="raise")


def test_403_is_an_error_unless_it_is_said_to_mean_missing(server, url):
    server.misbehave(servers.status(403), CHUNK)
    with pytest.raises(PermissionError, match="'c/0/0' in store.*403.*forbidden_is_missing"):
        opened(url)[0]
    assert not opened(url, forbidden_is_missing=True)[...].any()


@pytest.mark.parametrize("code", [204, 304, 400, 401, 410, 412, 416, 501])
def test_other_statuses_are_errors_at_once(server, url, code):
    server.misbehave(servers.status(code), CHUNK)
    with bz.profile() as profile, pytest.raises(bz.errors.StoreError, match=str(code)):
        opened(url)[0]
    assert profile.stats["retries"] == 0


PASSING = {
    "408": servers.status(408),
    "429": servers.status(429),
    "500": servers.status(500),
    "503": servers.status(503, body=b"x" * 200_000),
    "reset": servers.reset,
    "reset in the body": servers.half_body("reset"),
    "short body": servers.half_body("close"),
    "short chunked body": lambda r, answer: replace(answer(), chunked=True, sent=20, then="close"),
    "stall": servers.stall,
    "stall in the body": servers.half_body("stall"),
}


@pytest.mark.parametrize("fault", PASSING)
@pytest.mark.parametrize(("sharded", "after"), [(False, 0), (True, 0), (True, 1)])
def test_a_failure_is_retried_and_then_reported(server, fault, sharded, after):
    write(server.root, sharded)
    server.misbehave(PASSING[fault], CHUNK, times=1, after=after)
    np.testing.assert_array_equal(opened(server.url, **QUICK | {"retries": 3})[9], VALUES[9])
    server.misbehave(PASSING[fault], CHUNK, after=after)
    array = opened(server.url, **QUICK)
    with bz.profile() as profile, pytest.raises(bz.errors.StoreError, match="after 2 tries") as e:
        array[9]
    assert profile.stats["retries"] == 1
    assert e.value.key.startswith("c/")
    assert (e.value.errno == errno.ETIMEDOUT) == fault.startswith("stall")


def test_a_failure_to_read_metadata_is_not_an_absent_array(server, url):
    server.misbehave(servers.status(500))
    with pytest.raises(bz.errors.StoreError, match="zarr.json.*500"):
        bz.open(url, storage_options={"retries": 0})


def test_a_server_that_is_gone_is_named(tmp_path):
    with FileServer(tmp_path) as server:
        pass
    with pytest.raises(OSError, match="cannot connect to 127.0.0.1") as raised:
        opened(server.url, retries=0)
    assert raised.value.errno == errno.ECONNREFUSED


def test_retry_after_is_obeyed(server, url):
    server.misbehave(servers.status(429, {"Retry-After": "1"}), times=1)
    start = time.monotonic()
    opened(url)
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize("fault", [servers.stall, servers.status(503, {"Retry-After": "60"})])
def test_a_wait_can_be_cancelled_and_interrupted(server, url, fault):
    array = opened(url, read_timeout=1000)
    server.misbehave(fault)
    server.log.clear()
    future = array.read_async(0)
    eventually(lambda: server.log)
    future.cancel()
    eventually(future.done)
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        array[...]
    server.behave()
    check(array)


# Ranges and encodings


def without_suffix_ranges(request, answer):
    return Reply(400) if "=-" in (request.headers["Range"] or "") else answer()


def in_small_pieces(request, answer):
    first, _, last = (request.headers["Range"] or "=-").partition("=")[2].partition("-")
    if first:
        request.headers.replace_header(
            "Range", f"bytes={first}-{min(int(last), int(first) + 50_000)}"
        )
    return answer()


def without_total(request, answer):
    reply = answer()
    if reply.status == 206:
        reply.headers["Content-Range"] = reply.headers["Content-Range"].partition("/")[0] + "/*"
    return reply


@pytest.mark.parametrize("honours_ranges", [True, False])
@pytest.mark.parametrize(
    "quirk",
    [None, servers.chunked, servers.gzipped, without_suffix_ranges, in_small_pieces, without_total],
)
def test_quirks_give_the_right_values(server, url, honours_ranges, quirk):
    server.honours_ranges = honours_ranges
    server.misbehave(quirk)
    check(opened(url, retries=0))


def test_a_range_is_taken_from_a_large_whole_body(server):
    values = np.arange(2_000_000, dtype="i4").reshape(8, -1)
    bz.create_array(
        server.root, data=values, chunks=(1, 250_000), shards=values.shape, compressors=None
    )
    server.honours_ranges = False
    array = opened(server.url, retries=0)
    for row in (5, 0, 7):
        np.testing.assert_array_equal(array[row], values[row])


def test_gzip_that_starts_after_the_index_gives_the_right_values(server, shards):
    server.misbehave(servers.gzipped, CHUNK, after=1)
    check(opened(shards, retries=0))


@pytest.mark.parametrize("quirk", [servers.gzipped, servers.chunked])
def test_a_large_body_that_was_not_asked_for_is_kept_on_disk(server, quirk, monkeypatch):
    values = np.random.default_rng(0).integers(256, size=(8, 500_000), dtype="u1")
    layout = {"chunks": (1, 500_000), "shards": values.shape, "compressors": None}
    bz.create_array(server.root, data=values, **layout)
    server.honours_ranges = False
    server.misbehave(quirk, "/c/")
    np.testing.assert_array_equal(opened(server.url, retries=0)[5], values[5])
    monkeypatch.setenv("TMPDIR", str(server.root / "zarr.json"))
    with pytest.raises(bz.errors.StoreError, match=r"zarr\.json"):
        opened(server.url, retries=0)[5]


def truncated_gzip(request, answer):
    reply = servers.gzipped(request, answer)
    return reply if reply.status == 206 else replace(reply, body=reply.body[:-9])


@pytest.mark.parametrize(
    ("fault", "message"),
    [(truncated_gzip, "gzip.*damaged"), (with_headers(Content_Encoding="br"), "encoding 'br'")],
)
def test_an_encoding_that_cannot_be_undone_is_an_error(server, url, fault, message):
    server.misbehave(fault, CHUNK)
    with pytest.raises(bz.errors.StoreError, match=message):
        opened(url, retries=0)[0]


def shifted(request, answer):
    first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
    request.headers.replace_header("Range", f"bytes={first + 4}-{last + 4}")
    return answer()


@pytest.mark.parametrize(
    "fault",
    [
        shifted,
        with_headers(Content_Range="nonsense"),
        lambda request, answer: replace(answer(), body=b"short"),
        lambda request, answer: replace(answer(), body=b"short", chunked=True),
        lambda request, answer: replace(answer(), body=bytes(1 << 20), chunked=True),
    ],
)
def test_another_range_than_was_asked_for_is_an_error(server, shards, fault):
    server.misbehave(fault, CHUNK, after=1)
    with pytest.raises(bz.errors.StoreError, match="Content-Range|wrong length"):
        opened(shards, retries=0)[9]


def test_an_empty_object_is_damage_and_not_a_missing_chunk(server, url):
    (server.root / "a/c/0/0").write_bytes(b"")
    with pytest.raises(bz.errors.CorruptChunkError):
        opened(url)[0]


def test_oversized_metadata_is_refused_before_it_is_fetched(server):
    server.misbehave(lambda request, answer: Reply(200, {"Content-Length": 1 << 40}, then="stall"))
    with pytest.raises(bz.errors.LimitError):
        opened(server.url)


# Versions


@pytest.mark.parametrize("honours_if_match", [True, False])
@pytest.mark.parametrize("etags", ["strong", "weak", None])
def test_a_shard_that_changes_is_read_again(server, etags, honours_if_match):
    server.etags, server.honours_if_match = etags, honours_if_match
    # Uncompressed, so that the versions have one size, and only their tags or times differ.
    local = bz.create_array(
        server.root, data=VALUES, chunks=(8, 4096), shards=(64, 4096), compressors=None
    )

    def change_first(request, answer):
        local[...] = VALUES + 1
        os.utime(server.root / "c/0/0", (1, 1))
        return answer()

    server.misbehave(change_first, CHUNK, after=1, times=1)
    array = opened(server.url)
    with bz.profile() as profile:
        np.testing.assert_array_equal(array[9], VALUES[9] + 1)
    assert profile.stats["conflicts"] == 1
    local[8:16] = 0
    assert not array[9].any()
    local[8:16] = 5
    assert (array[9] == 5).all()
    shutil.rmtree(server.root / "c")
    assert not array[9].any()


def never_matching(request, answer):
    return Reply(412) if request.headers["If-Match"] else answer()


def new_tag_each_time(request, answer):
    reply = answer()
    reply.headers["ETag"] = f'W/"{time.time_ns()}"'
    return reply


@pytest.mark.parametrize("fault", [never_matching, new_tag_each_time])
def test_a_version_that_never_holds_is_an_error(server, shards, fault):
    server.misbehave(fault, CHUNK)
    with pytest.raises(bz.errors.StoreError, match="ETags are not steady"):
        opened(shards)[9]


def test_so_is_one_that_holds_for_only_some_of_a_read(server, tmp_path):
    width = 1_200_000  # too far apart for one request
    layout = {"chunks": (1, width), "shards": (4, width), "compressors": None}
    bz.create_array(tmp_path / "wide", data=np.ones((4, width), "u1"), **layout)

    def refuse_third_row(request, answer):
        return Reply(412) if request.headers["Range"].startswith(f"bytes={2 * width}") else answer()

    server.misbehave(refuse_third_row, "GET /wide/c")
    with pytest.raises(bz.errors.StoreError, match="ETags are not steady"):
        bz.open_array(f"{server.url}/wide")[::2]
