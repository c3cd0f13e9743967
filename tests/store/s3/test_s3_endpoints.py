"""Which server AWS's variables and files name. Stores are only made: nothing is sent."""

import numpy as np
import pytest
from s3_arrays import VALUES, sharded

import blazarr as bz

boto3 = pytest.importorskip("boto3")

CONFIG = """
[default]
endpoint_url = http://127.0.0.1:1/default

[profile plain]
endpoint_url: http://127.0.0.1:1/plain

[profile both]
s3 =
  endpoint_url = http://127.0.0.1:1/nested-in-profile
endpoint_url = http://127.0.0.1:1/both
services = ours

[profile "with space"]
services = with space

[profile other-services]
services = not-s3
endpoint_url = http://127.0.0.1:1/other-services

[profile ignoring]
ignore_configured_endpoint_urls = True
services = ours

[profile dangling]
services = absent
endpoint_url = http://127.0.0.1:1/dangling

[profile overridden]
endpoint_url = http://127.0.0.1:1/overridden

[services ours]
sts =
  endpoint_url = http://127.0.0.1:1/sts
s3 =
    # a comment

    endpoint_url = http://127.0.0.1:1/ours
sqs =
  endpoint_url = http://127.0.0.1:1/sqs

[services 'with space']
s3 =
\tendpoint_url=http://127.0.0.1:1/with-space

[services not-s3]
sts =
  endpoint_url = http://127.0.0.1:1/sts
"""
PROFILES = ["plain", "both", "with space", "other-services", "ignoring", "overridden"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "config").write_text(CONFIG)
    (tmp_path / "credentials").write_text("[overridden]\nservices = ours\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")


def ours(**options):
    identity = bz.storage.RemoteStore("s3://bucket", options)._identity
    return identity.removeprefix("s3:").removesuffix("/bucket/") or None


def botos(profile=None, endpoint_url=None):
    keys = {"aws_access_key_id": "key", "aws_secret_access_key": "secret"}
    session = boto3.Session(**keys, profile_name=profile)
    found = session.client("s3", endpoint_url=endpoint_url).meta.endpoint_url
    return None if found.endswith(".amazonaws.com") else found


@pytest.mark.parametrize("profile", [None, *PROFILES])
@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"AWS_PROFILE": "plain"},
        {"AWS_PROFILE": "plain", "AWS_DEFAULT_PROFILE": "both"},
        {"AWS_ENDPOINT_URL": "http://127.0.0.1:1/any"},
        {"AWS_ENDPOINT_URL": "http://127.0.0.1:1/any", "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1"},
        {"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "TRUE"},
        {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false"},
    ],
)
def test_the_endpoint_is_the_one_that_boto3_takes(monkeypatch, profile, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert ours(profile=profile) == botos(profile)


def test_the_option_wins_and_is_never_ignored():
    for profile in ("both", "ignoring", "dangling"):
        options = {"profile": profile, "endpoint_url": "http://127.0.0.1:1/given"}
        assert ours(**options) == botos(**options) == options["endpoint_url"]


def test_every_section_inherits_from_capital_default(tmp_path):
    (tmp_path / "config").write_text("[default]\n[DEFAULT]\nendpoint_url = http://127.0.0.1:1\n")
    assert ours() == botos() == "http://127.0.0.1:1"


def test_what_is_named_and_absent_is_not_taken_for_aws(monkeypatch):
    with pytest.raises(ValueError, match=r"'dangling' names the section \[services absent\]"):
        ours(profile="dangling")
    monkeypatch.setenv("AWS_DEFAULT_PROFILE", "misspelt")
    with pytest.raises(ValueError, match="profile 'misspelt' is in neither"):
        ours()
    assert ours(endpoint_url="http://127.0.0.1:1") == "http://127.0.0.1:1"
    assert ours(anon=True) is None


def test_the_profile_gives_the_server_and_its_keys(minio, bucket, direct, tmp_path, monkeypatch):
    sharded(direct)
    (tmp_path / "config").write_text(
        "[default]\nendpoint_url = http://127.0.0.1:1\n"
        f"[profile lab]\nservices = lab\nendpoint_url = http://127.0.0.1:1\n"
        f"aws_access_key_id = {minio.key}\naws_secret_access_key = {minio.secret}\n"
        f"[services lab]\ns3 =\n  endpoint_url = {minio.url}\n"
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_DEFAULT_PROFILE", "lab")
    assert ours() == minio.url
    np.testing.assert_array_equal(bz.load(f"s3://{bucket}/root"), VALUES)
