"""What the engine asks of a bucket besides reads and writes: versions, times, parents and moves."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import servers
from s3_arrays import requests, stored_keys
from servers import s3_error

import blazarr as bz
from blazarr import _core


def test_a_version_is_told_by_a_strong_etag_and_the_size(relay, connect):
    store = connect()._native

    def version_of(value):
        store.put("key", value)
        return _core.describe_key(store, "key")[0]

    def tagged(etag):
        return lambda request, answer: replace(r := answer(), headers=r.headers | {"ETag": etag})

    assert version_of(b"one") == version_of(b"one") != version_of(b"two") != 0
    relay.misbehave(tagged('"same"'), "GET", times=2)
    assert version_of(b"one") != version_of(b"three")
    relay.misbehave(tagged('W/"weak"'), "GET")
    assert version_of(b"one") == 0


def test_times_are_by_the_servers_clock(minio, bucket, relay, connect):
    store = connect()._native
    store.put("key", b"1")
    stored = minio.client.head_object(Bucket=bucket, Key="root/key")["LastModified"].timestamp()
    assert _core.describe_key(store, "key")[1] == stored

    def times(headers):
        relay.misbehave(servers.status(200, headers, b"1"), times=1)
        return _core.describe_key(store, "key")[1:]

    past = {
        "Last-Modified": "Thu, 01 Jan 1970 00:00:07 GMT",
        "Date": "Fri, 02 Jan 1970 00:00:00 GMT",
    }
    written, opened = times(past)
    assert written == 7
    assert 80_000 < opened <= 86_400
    assert 0 < times(past | {"Age": "80000"})[1] <= 6_400
    assert times({}) == times(past | {"Date": "soon"}) == (None, None)


def test_parents_lead_to_the_root_of_the_bucket(minio, bucket):
    calls = []
    options = {"endpoint_url": minio.url, "credentials": lambda: calls.append(1) or minio.options}
    store = bz.storage.RemoteStore(f"s3://{bucket}/a/b c", options)._native
    store.put("key", b"1")
    for folder, name in (("/a", "b c"), ("", "a")):
        identity = _core.describe_store(store)[1]
        store, found = _core.parent_store(store)
        shown, above, read_only = _core.describe_store(store)
        assert (shown, found, read_only) == (f"s3://{bucket}{folder}", name, False)
        assert f"{above}{name}/" == identity
        store.put("key", b"1")
    assert _core.parent_store(store) is None
    assert stored_keys(minio, bucket) == {"a/b c/key", "a/key", "key"}
    assert len(calls) == 1


def test_a_store_that_cannot_write_has_no_parent(server):
    assert _core.parent_store(bz.storage.RemoteStore(f"{server.url}/a")._native) is None


def test_a_parent_shares_the_limit_on_requests(relay, connect):
    store = connect(concurrency=2)._native
    pairs = threading.Barrier(2, timeout=20)
    relay.delay = 0.02
    relay.misbehave(lambda request, answer: (pairs.wait(), answer())[1])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda s: s.put("key", b"1"), [store, _core.parent_store(store)[0]] * 2))
    assert relay.peak == 2


def test_a_key_is_moved_on_the_server(minio, bucket, relay, connect):
    store = connect(s3_additional_kwargs={"StorageClass": "REDUCED_REDUNDANCY"})._native
    name = "a b+é%20?#&"
    store.put(name, b"value")
    before = minio.client.head_object(Bucket=bucket, Key=f"root/{name}")
    relay.log.clear()
    _core.move_key(store, name, "to")
    assert [(r.method, r.body) for r in relay.log] == [("PUT", b""), ("DELETE", b"")]
    assert store.contents() == {"to": b"value"}
    after = minio.client.head_object(Bucket=bucket, Key="root/to")
    assert after["StorageClass"] == "REDUCED_REDUNDANCY"
    assert after["Metadata"].keys() == before["Metadata"].keys()
    assert after["Metadata"] != before["Metadata"]
    with pytest.raises(FileNotFoundError):
        _core.move_key(store, name, "to")
    assert store.contents() == {"to": b"value"}


@pytest.mark.parametrize(
    ("fault", "is_downloaded"),
    [
        (s3_error(200, "InternalError"), False),
        (servers.lost_reply, False),
        (s3_error(400, "InvalidRequest", "<Message>The source is too large</Message>"), True),
        (s3_error(501, "NotImplemented"), True),
        (servers.status(200), True),
    ],
)
def test_a_move_outlasts_a_copy_that_fails(relay, connect, fault, is_downloaded):
    store = connect()._native
    store.put("from", b"value")
    relay.misbehave(fault, "PUT", times=1)
    _core.move_key(store, "from", "to")
    assert bool(requests(relay, "GET")) == is_downloaded
    assert store.contents() == {"to": b"value"}


def test_a_move_that_fails_keeps_its_source(relay, connect):
    store = connect(retries=0)._native
    store.put("from", b"value")
    relay.misbehave(s3_error(200, "InternalError"), "PUT")
    with pytest.raises(bz.errors.StoreError, match="'to'.*InternalError"):
        _core.move_key(store, "from", "to")
    assert store.contents() == {"from": b"value"}
