"""Large objects in ranges, and requests that adapt to the server."""

import itertools
import os
import shutil
import threading
import time
from email.utils import formatdate

import numpy as np
import pytest
import servers
from http_arrays import age, opened

import blazarr as bz

MIB = 1 << 20
LAYOUTS = {"chunk": {"chunks": (40, MIB)}, "shard": {"chunks": (1, MIB), "shards": (40, MIB)}}


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """For each layout, the folders and values of two arrays whose objects have the same size."""
    root, random = tmp_path_factory.mktemp("versions"), np.random.default_rng(0)
    values = [np.frombuffer(random.bytes(40 * MIB), "u1").reshape(40, MIB) for _ in range(2)]
    for (name, layout), i in itertools.product(LAYOUTS.items(), range(2)):
        bz.create_array(root / f"{name}{i}", data=values[i], compressors="lz4", **layout)
    return root, values


@pytest.fixture(params=LAYOUTS)
def large(request, server, versions):
    """Serves the first version. Gives both values, and a function that serves the second."""
    root, values = versions
    shutil.copytree(root / f"{request.param}0", server.root / "a")
    shutil.copy(root / f"{request.param}1/c/0/0", server.root / "next")
    age(server.root)
    return *values, lambda: os.replace(server.root / "next", server.root / "a/c/0/0")


def chunk_requests(server):
    return [request for request in server.log if "/c/" in request.path]


def test_a_large_object_comes_as_ranges_side_by_side(server, large):
    array, three = opened(f"{server.url}/a"), threading.Barrier(3, timeout=20)
    server.misbehave(lambda request, answer: (three.wait(), answer())[1], "/c/", after=1, times=3)
    assert np.array_equal(array[...], large[0])
    first, *ranges = chunk_requests(server)
    assert first.headers["Range"]
    assert all(request.status == 206 and request.headers["If-Match"] for request in ranges)


@pytest.mark.parametrize("after", [1, 2])
@pytest.mark.parametrize("honours_if_match", [True, False])
def test_an_object_that_changes_between_ranges_is_never_mixed(
    server, large, honours_if_match, after
):
    _, new, change = large
    server.honours_if_match = honours_if_match
    server.misbehave(lambda request, answer: (change(), answer())[1], "/c/", after=after, times=1)
    assert np.array_equal(opened(f"{server.url}/a")[...], new)


@pytest.mark.parametrize("etags", ["weak", None])
def test_without_a_strong_etag_an_object_takes_one_request(server, large, etags):
    server.etags = etags
    assert np.array_equal(opened(f"{server.url}/a")[...], large[0])
    assert len(chunk_requests(server)) == 1


def test_a_server_that_ignores_ranges_is_not_asked_for_many(server, large):
    server.honours_ranges = False
    assert np.array_equal(opened(f"{server.url}/a")[...], large[0])
    assert len(chunk_requests(server)) <= 3


def test_ranges_go_side_by_side_while_other_chunks_wait_for_memory(server, versions, budget):
    root, (values, _) = versions
    bz.create_array(
        server.root, shape=(800, MIB), dtype="u1", compressors="lz4", **LAYOUTS["chunk"]
    )
    for i in range(20):
        (server.root / f"c/{i}").mkdir(parents=True)
        os.link(root / "chunk0/c/0/0", server.root / f"c/{i}/0")
    age(server.root)
    array, two = opened(server.url, concurrency=4), threading.Barrier(2, timeout=20)
    budget("32MiB")
    ranges = itertools.count()

    def in_pairs(request, answer):
        if request.headers["If-Match"] and next(ranges) < 2:
            two.wait()
        return answer()

    server.misbehave(in_pairs)
    assert np.array_equal(array[:, 5], np.tile(values[:, 5], 20))
    assert not two.broken


def test_an_etag_that_the_next_version_may_share_is_not_trusted(server, large):
    old, new, change = large
    requests = itertools.count()

    def like_nginx(request, answer):
        if next(requests) == 2:
            change()
        reply = answer()
        reply.headers |= {"ETag": f'"{second:x}-2800000"', "Date": formatdate(second, usegmt=True)}
        return reply

    second, server.honours_if_match = int(time.time()), False
    server.misbehave(like_nginx, "/c/")
    values = opened(f"{server.url}/a")[...]
    assert np.array_equal(values, old) or np.array_equal(values, new)
    assert not any(request.headers["If-Match"] for request in chunk_requests(server))


def test_chunks_that_are_far_too_large_are_refused_within_a_small_budget(server, budget):
    bz.create_array(server.root, shape=(8, MIB), chunks=(1, MIB), dtype="u1", compressors=None)
    for i in range(8):
        (server.root / f"c/{i}").mkdir(parents=True)
        (server.root / f"c/{i}/0").write_bytes(bytes(4 * MIB))
    budget("2MiB")
    with pytest.raises(bz.errors.CorruptChunkError):
        opened(server.url)[...]


def whole_body(request, answer):
    del request.headers["Range"]
    return answer()


@pytest.mark.parametrize(
    "fault", [servers.reset, servers.stall, servers.half_body("close"), whole_body]
)
def test_a_range_that_fails_is_fetched_again(server, large, fault):
    server.misbehave(fault, "/c/", after=2, times=1)
    assert np.array_equal(opened(f"{server.url}/a", read_timeout=1)[...], large[0])


def test_a_range_that_keeps_failing_is_an_error(server, large):
    server.misbehave(servers.half_body("close"), "/c/", after=2)
    with pytest.raises(bz.errors.StoreError, match="c/0/0"):
        opened(f"{server.url}/a", retries=1)[...]


def many_chunks(server, count, **options):
    values = np.arange(1, 1 + count)
    bz.create_array(server.root, data=values, chunks=(1,))
    age(server.root)
    return opened(server.url, **options), values


@pytest.mark.parametrize("fault", [servers.stall, servers.half_body("stall")])
def test_a_straggler_is_sent_again_long_before_it_times_out(server, fault):
    array, values = many_chunks(server, 40, read_timeout=1000)
    server.misbehave(fault, "/c/7$", times=1)
    assert np.array_equal(array[...], values)
    assert [request.path for request in server.log].count("/c/7") == 2


def test_throttling_is_outlasted_while_other_requests_succeed(server):
    array, values = many_chunks(server, 30, retries=1, concurrency=2)
    slow_down = servers.s3_error(503, "SlowDown")
    server.misbehave(slow_down, "/c/0$", times=4)
    server.misbehave(lambda request, answer: (time.sleep(0.02), answer())[1])
    assert np.array_equal(array[...], values)
    assert [request.status for request in server.log].count(503) == 4


def test_fewer_requests_are_sent_to_a_server_that_throttles(server):
    array, values = many_chunks(server, 600)
    places = threading.Semaphore(8)

    def limited(request, answer):
        if not places.acquire(blocking=False):
            return servers.s3_error(503, "SlowDown")(request, answer)
        time.sleep(0.005)
        places.release()
        return answer()

    server.misbehave(limited)
    assert np.array_equal(array[...], values)
    assert [request.status for request in server.log].count(503) < 300


def test_the_indexes_of_thousands_of_shards_are_kept(server):
    values = np.arange(1, 4001, dtype="i4")
    bz.create_array(server.root, data=values, chunks=(1,), shards=(2,))
    age(server.root)
    array = opened(server.url, concurrency=8)
    assert np.array_equal(array[::2], values[::2])
    server.log.clear()
    assert np.array_equal(array[1::2], values[1::2])
    assert len(chunk_requests(server)) == 2000
