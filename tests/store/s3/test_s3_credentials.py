"""S3's credentials, regions and other settings, against a real MinIO."""

import json
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import servers
from processes import eventually, run_python
from s3_arrays import VALUES, large, sharded
from servers import FileServer, s3_error

import blazarr as bz


def test_options_have_the_names_of_s3fs(minio, bucket, relay):
    options = {
        "username": minio.key,
        "password": minio.secret,
        "client_kwargs": {"endpoint_url": relay.url, "region_name": "eu-west-3"},
        "config_kwargs": {"retries": {"max_attempts": 0}, "s3": {"addressing_style": "path"}},
        "s3_additional_kwargs": {"StorageClass": "REDUCED_REDUNDANCY"},
        "headers": {"X-Amz-Note": "two  spaces"},
        "requester_pays": True,
    }
    sharded(f"s3://{bucket}", storage_options=options)
    assert all("/eu-west-3/s3/" in r.headers["Authorization"] for r in relay.log)
    assert all(r.headers["x-amz-request-payer"] == "requester" for r in relay.log)
    assert all(bool(r.headers["x-amz-storage-class"]) == (r.method == "PUT") for r in relay.log)


def test_the_environment_gives_the_settings(minio, bucket, direct, monkeypatch):
    sharded(direct)
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    with pytest.raises(PermissionError, match="No credentials were found"):
        bz.open_array(f"s3://{bucket}/root")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.secret)
    np.testing.assert_array_equal(bz.open_array(f"s3://{bucket}/root")[...], VALUES)


def test_profile_files_give_the_settings(minio, bucket, relay, direct, monkeypatch, tmp_path):
    sharded(direct)
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        "[default]\naws_access_key_id = wrong\naws_secret_access_key = wrong\n\n# a comment\n"
        f"[work]\r\naws_access_key_id={minio.key}\r\nAWS_SECRET_ACCESS_KEY = {minio.secret}\r\n"
    )
    (tmp_path / ".aws/config").write_text(
        "[profile work]\nsts =\n  region = nested\nregion = eu-north-1\n"
        "[profile role]\nrole_arn = arn:aws:iam::0:role/any\nsource_profile = work\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("AWS_CONFIG_FILE")
    monkeypatch.delenv("AWS_SHARED_CREDENTIALS_FILE")

    def read(**options):
        options["endpoint_url"] = relay.url
        return bz.load(f"s3://{bucket}/root", storage_options=options)

    np.testing.assert_array_equal(read(profile="work"), VALUES)
    assert "/eu-north-1/" in relay.log[-1].headers["Authorization"]
    with pytest.raises(PermissionError, match="InvalidAccessKeyId"):
        read()
    with pytest.raises(ValueError, match="profile 'other' is in neither"):
        read(profile="other")
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", minio.url)
    np.testing.assert_array_equal(read(profile="role"), VALUES)
    assert relay.log[-1].headers["x-amz-security-token"]
    monkeypatch.setenv("AWS_PROFILE", "work")
    np.testing.assert_array_equal(read(), VALUES)


def by_callback(connect, callback):
    return bz.open_array(connect(key=None, secret=None, credentials=callback))


def test_boto3_gives_credentials_with_a_token(minio, relay, connect, direct):
    import boto3

    sharded(direct)
    session = boto3.Session(minio.key, minio.secret, region_name="us-east-1")
    sts = session.client("sts", endpoint_url=minio.url)
    role = {"RoleArn": "arn:aws:iam::0:role/any", "RoleSessionName": "test"}
    for callback in (
        session.get_credentials().get_frozen_credentials,
        lambda: sts.assume_role(**role)["Credentials"],
    ):
        np.testing.assert_array_equal(by_callback(connect, callback)[...], VALUES)
    assert relay.log[-1].headers["x-amz-security-token"]


def test_credentials_are_renewed_when_they_expire_or_are_refused(minio, relay, connect, direct):
    bz.create_array(direct, data=VALUES, chunks=(1, 100))
    good = {"key": minio.key, "secret": minio.secret}
    stale = {"key": "stale", "secret": "stale"}
    answers = [good | {"expiry": time.time() - 1}, stale, good | {"expiry": time.time() + 3600}]
    array = by_callback(connect, lambda: answers.pop(0))
    with ThreadPoolExecutor(3) as pool:
        for values in pool.map(array.__getitem__, [...] * 3):
            np.testing.assert_array_equal(values, VALUES)
    assert not answers


def test_a_callback_is_released_with_its_store(minio, connect, direct):
    sharded(direct)

    def callback():
        return minio.options

    released = threading.Event()
    weakref.finalize(callback, released.set)
    by_callback(connect, callback)[...]
    del callback
    eventually(released.is_set)


@pytest.mark.parametrize("by_function", [False, True])
def test_a_process_exits_while_it_reads(minio, bucket, direct, by_function):
    bz.create_array(direct, data=VALUES, chunks=(1, 100))
    script = f"""if True:
        import threading, time, blazarr as bz
        options = {minio.options}
        if {by_function}:
            expired = dict(key=options.pop("key"), secret=options.pop("secret"), expiry=1)
            options["credentials"] = lambda: expired
        array = bz.open_array("s3://{bucket}/root", storage_options=options)
        threading.Thread(target=lambda: [array[...] for _ in iter(int, 1)], daemon=True).start()
        time.sleep(0.1)
    """
    assert run_python(script).returncode == 0


def test_tls_with_the_certificates_that_aws_names(minio, connect, tls, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with servers.Relay(minio.url, tls=tls) as secure:
        array, values = large(connect(endpoint_url=secure.url, part_size="5MiB"), 6)
        array[...] = values
        assert np.array_equal(array[...], values)


def test_secrets_show_in_no_error(relay, connect, direct):
    sharded(direct)

    def fails():
        raise RuntimeError("hunter")

    shown = []
    for callback, message in [
        (fails, "`credentials` failed with RuntimeError"),
        (lambda: "hunter", "lack a key"),
        (lambda: {"key": "k", "secret": "s", "token": "hunter\r\nX: 1"}, "control character"),
    ]:
        with pytest.raises((PermissionError, ValueError), match=message) as raised:
            by_callback(connect, callback)
        shown.append(raised.value)
    assert not relay.log
    # A wrong secret is never an absent key.
    store = connect(secret="hunter", forbidden_is_missing=True)
    with pytest.raises(PermissionError, match="SignatureDoesNotMatch") as raised:
        bz.open_array(store)
    shown += [raised.value, store]
    relay.misbehave(s3_error(400, "Odd", "<Message>The token hunter2 is odd</Message>"))
    with pytest.raises(bz.errors.StoreError, match="400 Odd") as raised:
        bz.open_array(connect(token="hunter2"))
    assert "hunter" not in repr([*shown, raised.value])


@pytest.mark.parametrize(
    "refusal",
    [
        s3_error(301, "PermanentRedirect", headers={"x-amz-bucket-region": "eu-west-2"}),
        s3_error(400, "AuthorizationHeaderMalformed", "<Region>eu-west-2</Region>"),
    ],
)
def test_the_region_is_learnt_once(relay, connect, direct, refusal):
    sharded(direct)
    is_right = lambda request: "/eu-west-2/" in request.headers["Authorization"]  # noqa: E731
    relay.misbehave(lambda r, answer: answer() if is_right(r) else refusal(r, answer))
    np.testing.assert_array_equal(bz.open_array(connect(retries=0))[...], VALUES)
    assert [is_right(request) for request in relay.log].count(False) == 1


def test_a_signature_does_not_follow_a_redirect(bucket, relay, connect, tmp_path):
    sharded(tmp_path / bucket / "root")
    with FileServer(tmp_path) as other:
        relay.misbehave(servers.redirect(other.url))
        array = bz.open_array(connect(token="hunter"))
        np.testing.assert_array_equal(array[2], VALUES[2])
        with pytest.raises(bz.errors.StoreError, match="cannot write.*307"):
            array[...] = 1
    for request in other.log:
        assert not {"authorization", "x-amz-security-token"} & set(map(str.lower, request.headers))


@pytest.mark.parametrize(("scheme", "options"), [("s3", {"anon": True}), ("gs", {"token": "anon"})])
def test_a_public_bucket_is_read_unsigned(
    minio, bucket, relay, direct, monkeypatch, scheme, options
):
    sharded(direct, name="a")
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    minio.client.put_bucket_policy(Bucket=bucket, Policy=policy)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.secret)
    options = options | {"endpoint_url": relay.url}
    group = bz.open_group(f"{scheme}://{bucket}/root", storage_options=options)
    assert list(group) == ["a"]
    np.testing.assert_array_equal(group["a"][...], VALUES)
    with pytest.raises(PermissionError):
        group["a"][...] = 1
    assert not any("Authorization" in request.headers for request in relay.log)
