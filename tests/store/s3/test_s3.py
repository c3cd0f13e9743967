"""S3, against a real MinIO. The relay in front of it logs requests and misbehaves."""

import pickle
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import servers
from processes import eventually, exit_code, fork
from s3_arrays import VALUES, large, requests, sharded, stored_keys
from servers import Reply, s3_error
from stream_arrays import NAMES, numbered, push_all

import blazarr as bz


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_hierarchy_is_written_listed_read_and_erased(minio, bucket, zarr_format):
    url, options = f"s3://{bucket}/a=1/b c", {"storage_options": minio.options}
    names = ["a=b", "a+b", "a b", "é日本", "a%20b", "a&b<c>'\"", "a?b#c", "~*!$(x)", "a\nb"]
    group = bz.open_group(url, zarr_format=zarr_format, **options)
    for i, name in enumerate(names):
        group.create_array(name, data=VALUES + i, chunks=(8, 100))
    chunk = "c/0/0" if zarr_format == 3 else "0.0"
    assert {f"a=1/b c/{name}/{chunk}" for name in names} <= stored_keys(minio, bucket)
    assert sorted(bz.consolidate_metadata(url, **options)) == sorted(names)
    loaded = bz.load(url, **options)
    for i, name in enumerate(names):
        np.testing.assert_array_equal(loaded[name], VALUES + i)
    pickle.loads(pickle.dumps(group[names[0]]))[0, 0] = -1
    assert group[names[0]][0, 0] == -1
    bz.open_group(url, mode="w", zarr_format=3, **options)
    assert stored_keys(minio, bucket) == {"a=1/b c/zarr.json"}


def test_boto3_reads_and_writes_the_same_objects(minio, bucket):
    keys = {"aws_access_key_id": minio.key, "aws_secret_access_key": minio.secret}
    client = pytest.importorskip("boto3", reason="boto3 is not installed").client(
        "s3", endpoint_url=minio.url, region_name="us-east-1", **keys
    )
    values = np.arange(3 << 20, dtype="<u4")  # in two parts
    layout = {"chunks": values.shape, "compressors": None, "storage_options": minio.options}
    array = bz.create_array(f"s3://{bucket}/a", data=values, **layout)
    assert client.get_object(Bucket=bucket, Key="a/c/0")["Body"].read() == values.tobytes()
    client.put_object(Bucket=bucket, Key="a/c/0", Body=(values + 1).tobytes())
    np.testing.assert_array_equal(array[...], values + 1)


def test_zarr_python_reads_what_is_written(minio, bucket, direct):
    zarr = pytest.importorskip("zarr")
    store = pytest.importorskip("obstore.store").S3Store(
        bucket,
        prefix="root",
        endpoint=minio.url,
        access_key_id=minio.key,
        secret_access_key=minio.secret,
        region="us-east-1",
        client_options={"allow_http": True},
    )
    sharded(direct)[3] = -1
    theirs = zarr.open_array(zarr.storage.ObjectStore(store), mode="r+")
    theirs[4] = -2
    expected = VALUES.copy()
    expected[3], expected[4] = -1, -2
    np.testing.assert_array_equal(theirs[...], expected)
    np.testing.assert_array_equal(bz.open_array(direct)[...], expected)


def test_2500_keys_are_listed_and_erased_in_pages(minio, bucket, relay, connect, direct):
    bz.create_array(direct, name="a", data=np.ones(2500, "i1"), chunks=(1,), compressors=None)
    group = bz.open_group(connect())
    assert group["a"].nchunks_initialized == 2500
    assert len(requests(relay, "continuation-token")) == 2
    del group["a"]
    assert len(requests(relay, r"POST .*\?delete")) == 3
    assert stored_keys(minio, bucket) == {"root/zarr.json"}


@pytest.mark.parametrize(
    "fault",
    [servers.status(501), servers.status(200, body=b"<DeleteResult><Error/></DeleteResult>")],
)
def test_keys_that_a_batch_leaves_are_erased_singly(minio, bucket, relay, connect, fault):
    group = bz.open_group(connect())
    group.create_array("a", data=VALUES, chunks=(4, 100))
    minio.client.put_object(Bucket=bucket, Key="root/a/c/folder/", Body=b"")
    relay.misbehave(fault, r"POST .*\?delete")
    del group["a"]
    assert stored_keys(minio, bucket) == {"root/zarr.json"}


@pytest.mark.parametrize(
    "fault",
    [
        servers.status(200, body=b"<html>Please log in</html>"),
        lambda request, answer: replace(reply := answer(), body=reply.body[:-30]),
        servers.status(
            200, body=b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
        ),
        s3_error(403, "AccessDenied"),
    ],
)
def test_a_listing_that_fails_is_not_an_empty_one(relay, connect, fault):
    group = bz.open_group(connect(retries=0, forbidden_is_missing=True))
    relay.misbehave(fault, "list-type")
    with pytest.raises(bz.errors.StoreError, match="ListBucketResult|cut short|403"):
        list(group)


def test_a_bucket_that_does_not_exist_is_an_error(minio):
    with pytest.raises(bz.errors.StoreError, match="NoSuchBucket"):
        bz.open_array("s3://no-such-bucket/a", storage_options=minio.options)


def test_stream_writer(direct):
    values = numbered(2, 40, 3)
    array = bz.create_array(
        direct,
        shape=(2, 0, 3),
        chunks=(1, 4, 3),
        shards=(2, 16, 3),
        dtype="i4",
        dimension_names=NAMES[:3],
    )
    with bz.StreamWriter({"x": array}, grow=True) as writer:
        push_all(writer, values[:, :21])
        writer.flush()
        writer.wait()
        assert bz.committed_rows(bz.open_array(direct)).tolist() == [21, 21]
    with bz.StreamWriter({"x": array}, grow=True, resume=True) as writer:
        for draw in range(21, 40):
            writer.push("x", values[:, draw], chain=slice(None))
    np.testing.assert_array_equal(bz.open_array(direct)[...], values)


# Conditional writes


@pytest.mark.parametrize("shards", [(16, 4), None])
def test_four_processes_sharing_an_object_lose_nothing(direct, shards):
    chunks = (2, 4) if shards else (16, 4)
    array = bz.create_array(direct, shape=(16, 4), chunks=chunks, shards=shards, dtype="i4")

    def work(column):
        # The fill value empties the object now and then, which must not erase another's value.
        for value in [1, 0] * 5:
            array[0, column] = value
            assert array[0, column] == value
        for row in range(16):
            array[row, column] = 1 + 4 * row + column

    assert [exit_code(child) for child in [fork(work, i) for i in range(4)]] == [0] * 4
    np.testing.assert_array_equal(array[...], numbered(16, 4))


@pytest.mark.parametrize("shards", [(4,), None])
def test_a_write_that_empties_an_object_keeps_a_rivals_value(relay, connect, direct, shards):
    rival = bz.create_array(direct, data=np.array([1, 0, 0, 0]), chunks=(4,), shards=shards)

    def rival_first(request, answer):
        rival[3] = 7
        return answer()

    relay.misbehave(rival_first, "(PUT|DELETE) .*/c/", times=1)
    bz.open_array(connect())[0] = 0
    assert rival[...].tolist() == [0, 0, 0, 7]


@pytest.mark.parametrize(
    "refusal",
    [(412, "PreconditionFailed"), (409, "ConditionalRequestConflict"), (404, "NoSuchKey")],
)
def test_a_conflict_starts_again_but_not_for_ever(relay, connect, refusal):
    array = sharded(connect())
    relay.misbehave(s3_error(*refusal), "PUT", times=2)
    relay.log.clear()
    array[0] = -1
    assert [bool(r.headers["If-Match"]) for r in requests(relay, "PUT")] == [True] * 3
    relay.misbehave(s3_error(*refusal), "PUT")
    with pytest.raises(bz.errors.StoreError, match="keeps refusing"):
        array[0] = -2
    assert array[0, 0] == -1


def lost_after(then):
    def fault(request, answer):
        answer()
        then()
        return Reply(None, then="reset")

    return fault


@pytest.mark.parametrize("rival_follows", [False, True])
def test_a_write_whose_response_is_lost_counts_once(relay, connect, direct, rival_follows):
    relay.misbehave(servers.lost_reply, "PUT .*zarr.json", times=1)
    array = bz.create_array(connect(), data=np.array([1]))  # and does not find itself in the way
    rival = bz.open_array(direct)
    follow = lambda: rival_follows and rival.append([3])  # noqa: E731
    relay.misbehave(lost_after(follow), "PUT .*zarr.json", times=1)
    array.append([2])
    assert bz.open_array(direct)[...].tolist() == [1, 2, 3][: 2 + rival_follows]


def test_a_write_that_is_lost_and_then_beaten_starts_again(relay, connect, direct):
    array = bz.create_array(connect(), data=np.array([1]))

    def beaten(request, answer):
        bz.open_array(direct).append([2])
        return Reply(500)

    relay.misbehave(beaten, "PUT .*zarr.json", times=1)
    array.append([3])
    assert bz.open_array(direct)[...].tolist() == [1, 2, 3]


def test_a_write_whose_fate_cannot_be_known_is_an_error(minio, bucket, relay, connect):
    array = bz.create_array(connect(), data=np.array([1]))

    def rewrite():
        where = {"Bucket": bucket, "Key": "root/zarr.json"}
        minio.client.put_object(
            **where, Body=minio.client.get_object(**where)["Body"].read() + b" "
        )

    relay.misbehave(lost_after(rewrite), "PUT .*zarr.json", times=1)
    with pytest.raises(bz.errors.StoreError, match="may or may not"):
        array.append([2])


# Uploads in parts


def unfinished_uploads(minio, bucket):
    return minio.client.list_multipart_uploads(Bucket=bucket).get("Uploads", [])


def test_a_large_shard_goes_out_in_parts_with_its_index_first(relay, connect, direct):
    array, values = large(connect(part_size="5MiB"), 86, "start")
    array[...] = values
    numbers = [
        int(re.search(r"partNumber=(\d+)", r.query)[1]) for r in requests(relay, "partNumber")
    ]
    assert sorted(numbers) == list(range(1, 19))
    assert np.array_equal(bz.open_array(direct)[...], values)


@pytest.mark.parametrize("index_location", ["start", "end"])
def test_parts_go_out_side_by_side_and_from_memory(relay, connect, monkeypatch, index_location):
    array, values = large(connect(part_size="5MiB"), 39, index_location)
    monkeypatch.setenv("TMPDIR", "/dev/null/absent")
    all_parts = threading.Barrier(8, timeout=20)
    relay.misbehave(lambda request, answer: (all_parts.wait(), answer())[1], "partNumber")
    array[...] = values
    assert np.array_equal(array[...], values)


def test_a_value_larger_than_the_budget_needs_no_temporary_file(connect, monkeypatch, budget):
    array, values = large(connect(part_size="5MiB"), 60, "start")
    budget("24MiB")
    monkeypatch.setenv("TMPDIR", "/dev/null/absent")
    array[...] = values
    assert np.array_equal(array[...], values)


def test_a_part_that_cannot_fit_waits_in_a_temporary_file(connect, monkeypatch, budget, tmp_path):
    array, values = large(connect(part_size="5MiB"), 12, "start")
    budget("2MiB")
    monkeypatch.setenv("TMPDIR", "/dev/null/absent")
    with pytest.raises(bz.errors.StoreError):
        array[...] = values
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    array[...] = values
    assert np.array_equal(array[...], values)


def test_a_straggling_part_is_sent_again_long_before_it_times_out(relay, connect):
    array, values = large(connect(part_size="5MiB", read_timeout=1000), 54)
    relay.misbehave(servers.stall, "partNumber=3&", times=1)
    array[...] = values
    assert len(requests(relay, "partNumber=3&")) == 2
    assert np.array_equal(array[...], values)


def test_a_value_that_has_gone_out_is_waited_for_since_it_may_yet_land(relay, connect):
    array = bz.create_array(connect(), data=VALUES, chunks=(1, 100))
    relay.misbehave(lambda request, answer: (time.sleep(2), answer())[1], "PUT .*/c/3/0", times=1)
    relay.log.clear()
    array[3] = 1
    assert [r.status for r in requests(relay, "PUT .*/c/3/0")] == [200]


def test_an_upload_in_parts_is_conditional(minio, bucket, relay, connect, direct):
    array, values = large(connect(part_size="5MiB"), 7)
    array[...] = values

    def rival_first(request, answer):
        bz.open_array(direct)[1, 0] = values[1, 0] = 11
        return answer()

    relay.misbehave(rival_first, "POST .*/c/.*uploadId", times=1)
    array[0, 0] = values[0, 0] = 22
    assert [r.status for r in requests(relay, "POST .*/c/.*uploadId")] == [200, 412, 200]
    assert np.array_equal(array[...], values)
    assert not unfinished_uploads(minio, bucket)


@pytest.mark.parametrize(
    ("fault", "match"),
    [
        (servers.lost_reply, "partNumber=2"),
        (servers.lost_reply, "POST .*uploadId"),
        (s3_error(200, "InternalError"), "POST .*uploadId"),
        (servers.status(200, body=b"  "), "POST .*uploadId"),
    ],
)
def test_an_upload_in_parts_outlasts_a_failure(minio, bucket, relay, connect, fault, match):
    array, values = large(connect(part_size="5MiB"), 6)
    relay.misbehave(fault, match, times=1)
    array[...] = values
    assert len(requests(relay, r"\?uploads")) == 1
    assert np.array_equal(array[...], values)
    assert not unfinished_uploads(minio, bucket)


@pytest.mark.parametrize("match", ["partNumber=2", "POST .*uploadId"])
def test_an_upload_that_fails_is_aborted(minio, bucket, relay, connect, match):
    array, values = large(connect(part_size="5MiB", retries=0), 6)
    relay.misbehave(servers.status(500), match)
    with pytest.raises(bz.errors.StoreError, match="c/0/0.*500"):
        array[...] = values
    assert [r.status for r in requests(relay, "DELETE .*uploadId")] == [204]
    assert not unfinished_uploads(minio, bucket)
    assert stored_keys(minio, bucket) == {"root/zarr.json"}


def test_an_upload_that_is_cancelled_is_aborted(minio, bucket, relay, connect):
    array, values = large(connect(part_size="5MiB"), 6)
    relay.misbehave(servers.stall, "partNumber")
    future = array.write_async(values)
    eventually(lambda: requests(relay, "partNumber"))
    assert unfinished_uploads(minio, bucket)
    future.cancel()
    eventually(lambda: not unfinished_uploads(minio, bucket))


@pytest.mark.parametrize("part_size", ["5MiB", "16MiB"])
def test_checksums_are_sent_once_the_server_asks_for_them(relay, connect, direct, part_size):
    rival, values = large(direct, 6)
    array = bz.open_array(connect(part_size=part_size, retries=0))
    array[...] = 1
    assert not any(r.headers["Content-MD5"] for r in relay.log)
    message = "Content-MD5 OR x-amz-checksum- HTTP header is required with Object Lock parameters"
    refusal = s3_error(400, "InvalidRequest", f"<Message>{message}</Message>")
    relay.misbehave(
        lambda r, answer: answer() if r.headers["Content-MD5"] else refusal(r, answer), "PUT"
    )
    array[...] = values
    relay.log.clear()
    array[0, 0] = values[0, 0] = 7
    assert all(r.headers["Content-MD5"] for r in requests(relay, "PUT"))
    assert np.array_equal(rival[...], values)


def test_a_bucket_with_object_lock_is_written(minio):
    minio.client.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    minio.client.put_object_lock_configuration(
        Bucket="locked", ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    store = bz.storage.RemoteStore("s3://locked", minio.options | {"part_size": "5MiB"})
    array, values = large(store, 6)
    array[...] = values
    array[0, 0] = values[0, 0] = 7
    assert np.array_equal(array[...], values)
    assert stored_keys(minio, "locked") == {"zarr.json", "c/0/0"}


def test_a_large_conditional_put_that_is_refused_starts_again(direct):
    array, values = large(direct, 3)

    def work(row):
        for column in range(4):
            array[row, column] = 1 + row

    array[...] = values
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    values[:, :4] = [[1], [2], [3]]
    assert np.array_equal(array[...], values)
