"""Servers that keep the conditions of writes badly. The relay makes MinIO act like each of them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import servers
from processes import eventually, exit_code, fork
from s3_arrays import VALUES, large, requests, sharded, stored_keys
from servers import s3_error
from stream_arrays import NAMES, numbered, push_all

import blazarr as bz

PROBE = "blazarr-probe"
PUT, COMPLETION = r"PUT [^?]*$", "POST .*uploadId"
CONDITIONS = ["If-Match", "If-None-Match"]


@pytest.fixture
def ignoring(minio):
    def make(*names):
        def fault(request, answer):
            for name in names:
                del request.headers[name]
            minio.sign_again(request)
            return answer()

        return fault

    return make


@pytest.fixture
def strict(minio, bucket):
    """Like AWS, it checks If-Match on a DELETE, and for a key that is gone."""
    one_at_a_time = threading.Lock()

    def fault(request, answer):
        with one_at_a_time:
            if expected := request.headers["If-Match"]:
                key = request.path.removeprefix(f"/{bucket}/")
                if key not in stored_keys(minio, bucket):
                    return s3_error(404, "NoSuchKey")(request, answer)
                etag = minio.client.head_object(Bucket=bucket, Key=key)["ETag"]
                if etag.strip('"') != expected.strip('"'):
                    return s3_error(412, "PreconditionFailed")(request, answer)
            return answer()

    return fault


def refusing(name, refusal):
    return lambda request, answer: refusal(request, answer) if request.headers[name] else answer()


def wants_unquoted(request, answer):
    if '"' in (request.headers["If-Match"] or ""):
        return s3_error(412, "PreconditionFailed")(request, answer)
    return answer()


def changes_to_data(relay):
    return [r for r in requests(relay, "^(PUT|POST|DELETE)") if PROBE not in r.path]


def traces_of_probes(minio, bucket):
    listed = minio.client.list_object_versions(Bucket=bucket)
    uploads = minio.client.list_multipart_uploads(Bucket=bucket).get("Uploads", [])
    entries = listed.get("Versions", []) + listed.get("DeleteMarkers", []) + uploads
    return [entry["Key"] for entry in entries if PROBE in entry["Key"]]


def race(store, rows=6):
    array = bz.open_array(store)

    def work(column):
        for row in range(rows):
            array[row, column] = 1 + 4 * row + column

    assert [exit_code(child) for child in [fork(work, i) for i in range(4)]] == [0] * 4
    np.testing.assert_array_equal(array[:rows], numbered(rows, 4))


# Unquoted ETags


@pytest.mark.parametrize("match", ["PUT|POST", ""])
def test_writers_lose_nothing_where_etags_must_be_unquoted(
    minio, bucket, relay, connect, direct, match
):
    bz.create_array(direct, shape=(16, 4), chunks=(2, 4), shards=(16, 4), dtype="i4")
    relay.misbehave(wants_unquoted, match)
    race(connect())
    assert not any('"' in (r.headers["If-Match"] or "") for r in changes_to_data(relay))
    assert not traces_of_probes(minio, bucket)


@pytest.mark.parametrize("match", [PUT, COMPLETION])
@pytest.mark.parametrize("in_parts", [True, False])
def test_a_conflict_is_still_one_where_etags_must_be_unquoted(
    relay, connect, direct, match, in_parts
):
    rival, values = large(direct, 6) if in_parts else (sharded(direct), VALUES.copy())
    rival[...] = values

    def rival_first(request, answer):
        rival[1, 0] = values[1, 0] = 11
        return answer()

    commit = "POST .*/c/.*uploadId" if in_parts else "PUT .*/c/"
    relay.misbehave(rival_first, commit, times=1)
    relay.misbehave(wants_unquoted, match)
    bz.open_array(connect(part_size="5MiB"))[0, 0] = values[0, 0] = 22
    assert [r.status for r in requests(relay, commit)] == [412, 200]
    assert np.array_equal(rival[...], values)


def test_refusing_quoted_etags_is_not_taken_for_keeping_conditions(
    relay, connect, direct, ignoring
):
    sharded(direct)
    ignore = ignoring("If-Match")
    relay.misbehave(lambda r, answer: wants_unquoted(r, lambda: ignore(r, answer)), PUT)
    with pytest.raises(bz.errors.StoreError, match="ignores If-Match"):
        bz.open_array(connect())[0] = -1
    assert not changes_to_data(relay)


# Conditions that are not kept


@pytest.mark.parametrize("name", CONDITIONS)
@pytest.mark.parametrize("status", [None, 501, 400])
def test_only_writes_that_need_a_condition_fail(
    minio, bucket, relay, connect, direct, ignoring, name, status
):
    bz.create_array(direct, shape=(2, 2), chunks=(1, 2), dtype="i4")[0] = 1
    relay.misbehave(
        refusing(name, s3_error(status, "NotImplemented")) if status else ignoring(name), PUT
    )
    array = bz.open_array(connect())
    needs, other = (0, 1) if name == "If-Match" else (1, 0)
    verb = "does not support" if status else "ignores"
    with pytest.raises(bz.errors.StoreError, match=f"{verb} {name} .*`unsafe_writes`") as raised:
        array[needs, 0] = 5
    assert raised.value.key == f"c/{needs}/0"
    assert not changes_to_data(relay)
    assert not traces_of_probes(minio, bucket)
    relay.log.clear()
    array[other, 0] = 6
    bz.open_array(connect(unsafe_writes=True))[needs, 0] = 7
    assert array[[other, needs], 0].tolist() == [6, 7]
    assert not requests(relay, PROBE)


@pytest.mark.parametrize("name", CONDITIONS)
def test_an_upload_in_parts_is_tested_by_itself(
    minio, bucket, relay, connect, direct, ignoring, name
):
    rival, values = large(direct, 6)
    if name == "If-Match":
        rival[...] = values
    relay.misbehave(ignoring(name), COMPLETION)
    with pytest.raises(
        bz.errors.StoreError, match=f"ignores {name} .*`part_size`.*`unsafe_writes`"
    ):
        bz.open_array(connect(part_size="5MiB"))[:, 1:] = 1
    assert not changes_to_data(relay)
    assert not traces_of_probes(minio, bucket)
    bz.open_array(connect())[:, 1:] = 2
    assert rival[0, 1] == 2


def test_a_server_may_end_an_upload_that_it_refuses(minio, bucket, relay, connect, direct):
    rival, values = large(direct, 6)

    def ends_it(request, answer):
        reply = answer()
        if reply.status == 412:
            key, name = request.path.split("/", 2)[2], request.query.removeprefix("uploadId=")
            minio.client.abort_multipart_upload(Bucket=bucket, Key=key, UploadId=name)
        return reply

    relay.misbehave(ends_it, COMPLETION)
    bz.open_array(connect(part_size="5MiB"))[:, 1:] = values[:, 1:]
    assert np.array_equal(rival[:, 1:], values[:, 1:])
    assert not traces_of_probes(minio, bucket)


@pytest.mark.parametrize("server", ["ignores", "keeps", "wants unquoted"])
def test_a_conditional_delete_is_tested_by_itself(
    minio, bucket, relay, connect, direct, strict, server
):
    """A shrink erases a stream's record if that is damaged between two reads of it."""
    array = bz.create_array(direct, shape=(1, 4), dtype="i4", dimension_names=NAMES[:2])
    with bz.StreamWriter({"x": array}) as writer:
        push_all(writer, numbered(1, 4))
    (record,) = {key for key in stored_keys(minio, bucket) if "progress" in key}

    def damaged(request, answer):
        minio.client.put_object(Bucket=bucket, Key=record, Body=b"junk")
        return answer()

    relay.misbehave(damaged, "GET .*progress", after=1, times=1)
    if server == "ignores":
        with pytest.raises(
            bz.errors.StoreError, match="ignores If-Match on a delete.*`unsafe_writes`"
        ):
            bz.open_array(connect()).resize((1, 2))
    else:
        unquoted = lambda r, answer: wants_unquoted(r, lambda: strict(r, answer))  # noqa: E731
        relay.misbehave(strict if server == "keeps" else unquoted, "DELETE")
        bz.open_array(connect()).resize((1, 2))
    assert (record in stored_keys(minio, bucket)) == (server == "ignores")
    assert not traces_of_probes(minio, bucket)


@pytest.mark.parametrize(
    "change",
    [
        lambda store: bz.create_array(store, shape=(1,), dtype="i1", overwrite=True),
        lambda store: bz.open_group(store, mode="w"),
        lambda store: bz.open_array(store).resize((0, 100)),
        lambda store: bz.open_array(store).append(VALUES),
        lambda store: bz.open_array(store).attrs.update(a=1),
    ],
)
def test_nothing_is_changed_before_the_refusal(relay, connect, direct, ignoring, change):
    sharded(direct)
    relay.misbehave(ignoring(*CONDITIONS))
    with pytest.raises(bz.errors.StoreError, match="`unsafe_writes`"):
        change(connect())
    assert not changes_to_data(relay)
    change(connect(unsafe_writes=True))
    assert changes_to_data(relay)


def test_whole_chunks_need_no_probe(relay, connect, direct, ignoring):
    rival, values = large(direct, 6)
    relay.misbehave(ignoring(*CONDITIONS))
    for part_size, value in (("16MiB", 1), ("5MiB", values), ("5MiB", 0)):
        bz.open_array(connect(part_size=part_size))[...] = value
        assert (rival[...] == value).all()
    assert not requests(relay, PROBE)


def test_conditions_that_are_kept_are_used_despite_unsafe_writes(relay, connect, direct):
    bz.create_array(direct, shape=(16, 4), chunks=(16, 4), dtype="i4")
    relay.misbehave(wants_unquoted, PUT)
    race(connect(unsafe_writes=True))


# Deletions


@pytest.mark.parametrize("shards", [(4,), None])
@pytest.mark.parametrize("quirk", [None, wants_unquoted])
def test_a_partial_write_brings_no_erased_values_back(relay, connect, direct, shards, quirk):
    """MinIO accepts If-Match for a key that is gone."""
    bz.create_array(direct, data=np.array([1, 2, 3, 4]), chunks=(4,), shards=shards)
    array = bz.open_array(connect())

    def erased_first(request, answer):
        array[...] = 0
        return answer()

    relay.misbehave(erased_first, "PUT .*/c/", times=1)
    relay.misbehave(quirk, PUT)
    array[0] = 9
    assert array[...].tolist() == [9, 0, 0, 0]


def test_the_fill_value_stores_no_chunk_that_was_absent(minio, bucket, relay, connect):
    array = bz.create_array(connect(), shape=(4,), chunks=(1,), dtype="i4")
    relay.log.clear()
    array[...] = 0
    assert len(requests(relay, "/c/")) == 4
    assert stored_keys(minio, bucket) == {"root/zarr.json"}


@pytest.mark.parametrize("server", ["strict", "strict and unquoted", "trusted"])
def test_the_fill_value_deletes_a_chunk_where_it_may(minio, bucket, relay, connect, strict, server):
    if server == "strict":
        relay.misbehave(strict, PUT)
    if server == "strict and unquoted":
        relay.misbehave(lambda r, answer: wants_unquoted(r, lambda: strict(r, answer)), PUT)
    sharded(connect(unsafe_writes=server == "trusted"))[...] = 0
    assert stored_keys(minio, bucket) == {"root/zarr.json"}


# The probe


def test_a_bucket_is_probed_once_for_all_threads_stores_and_children(
    minio, bucket, relay, connect, direct
):
    bz.create_array(direct, shape=(16, 2), chunks=(1, 2), dtype="i4")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: bz.open_array(connect()).__setitem__((..., 0), 1), range(4)))
    assert len(requests(relay, PROBE)) == 6
    options = minio.options | {"endpoint_url": relay.url}
    assert exit_code(fork(lambda: sharded(f"s3://{bucket}/other", storage_options=options))) == 0
    assert len(requests(relay, PROBE)) == 6


def test_a_child_does_not_wait_for_its_parents_probe(minio, bucket, relay, connect, direct):
    rival = sharded(direct)
    array = bz.open_array(connect())
    go_on = threading.Event()
    relay.misbehave(
        lambda r, answer: (go_on.wait(60), answer())[1], f"PUT .*{PROBE}", after=1, times=1
    )
    future = array.write_async(-1, 0)
    eventually(lambda: len(requests(relay, f"PUT .*{PROBE}")) == 2)
    assert exit_code(fork(array.__setitem__, 1, -2)) == 0
    assert not future.done()
    go_on.set()
    future.result()
    assert rival[:2, 0].tolist() == [-1, -2]
    assert not traces_of_probes(minio, bucket)


@pytest.mark.parametrize("after", range(4))
def test_a_probe_that_fails_leaves_nothing_and_is_made_again(
    minio, bucket, relay, connect, direct, after
):
    sharded(direct)
    array = bz.open_array(connect(retries=0))
    relay.misbehave(servers.status(500), f"PUT .*{PROBE}", after=after, times=1)
    with pytest.raises(bz.errors.StoreError, match="'c/0/0'.*500.*tests whether"):
        array[0] = -1
    assert not traces_of_probes(minio, bucket)
    array[0] = -1


def test_a_probe_that_is_cancelled_leaves_nothing(minio, bucket, relay, connect, direct):
    sharded(direct)
    array = bz.open_array(connect())
    relay.misbehave(servers.stall, f"PUT .*{PROBE}", after=1, times=1)
    future = array.write_async(-1, 0)
    eventually(lambda: len(requests(relay, f"PUT .*{PROBE}")) == 2)
    future.cancel()
    eventually(lambda: not traces_of_probes(minio, bucket))
    array[0] = -1


@pytest.mark.parametrize("after", range(4))
def test_a_probe_whose_object_is_erased_blames_no_server(minio, bucket, relay, connect, after):
    def erased_first(request, answer):
        minio.client.delete_object(Bucket=bucket, Key=request.path.split("/", 2)[2])
        return answer()

    relay.misbehave(erased_first, f"PUT .*{PROBE}", after=after, times=1)
    sharded(connect())[0] = -1
    assert not traces_of_probes(minio, bucket)


def test_a_probe_leaves_no_versions(minio, bucket, connect):
    minio.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    array, values = large(connect(part_size="5MiB"), 6)
    array[:, 1:] = values[:, 1:]
    assert not traces_of_probes(minio, bucket)


@pytest.mark.parametrize(
    ("fault", "match", "times"),
    [(s3_error(403, "AccessDenied"), "versionId", None), (servers.lost_reply, f"PUT .*{PROBE}", 1)],
)
def test_versions_that_stay_are_hidden(minio, bucket, relay, connect, fault, match, times):
    minio.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    relay.misbehave(fault, match, times=times)
    bz.create_group(connect())
    assert stored_keys(minio, bucket) == {"root/zarr.json"}


def test_credentials_that_may_not_delete_leave_one_object(minio, bucket, relay, connect, direct):
    array = bz.create_array(direct, shape=(16, 4), chunks=(16, 4), dtype="i4")
    relay.misbehave(s3_error(403, "AccessDenied"), "DELETE")
    race(connect())
    assert traces_of_probes(minio, bucket) == ["root/.blazarr-probe"]
    assert array.store._native.contents().keys() == {"zarr.json", "c/0/0"}


@pytest.mark.parametrize("allowed", ["root/", "root/a/"])
def test_credentials_may_reach_only_a_prefix(minio, bucket, relay, connect, direct, allowed):
    rival = sharded(direct, name="a")
    relay.misbehave(s3_error(403, "AccessDenied"), f"(PUT|DELETE) /{bucket}/(?!{allowed})")
    bz.open_array(connect(), path="a")[0] = -1
    assert rival[0, 0] == -1
    assert not traces_of_probes(minio, bucket)


def test_credentials_that_may_not_probe_need_the_option(relay, connect, direct):
    rival = sharded(direct)
    relay.misbehave(s3_error(403, "AccessDenied"), PROBE)
    with pytest.raises(PermissionError, match="'c/0/0'.*AccessDenied.*`unsafe_writes`"):
        bz.open_array(connect())[0] = -1
    relay.log.clear()
    bz.open_array(connect(unsafe_writes=True))[0] = -1
    assert [bool(r.headers["If-Match"]) for r in requests(relay, "PUT")] == [True]
    assert rival[0, 0] == -1
