"""Each cloud's sources of credentials. Every service that hands them out is a mock on loopback."""

import base64
import re
import subprocess
import time

import pytest
import servers
from checkout import PROGRAM
from logins import (
    Issuer,
    Setting,
    aws_container,
    aws_instance,
    aws_process,
    aws_role,
    aws_sso,
    aws_web_identity,
    azure_app_service,
    azure_cli,
    azure_identity_object,
    azure_instance,
    azure_principal,
    azure_workload,
    google_auth_object,
    google_impersonation,
    google_instance,
    google_service_account,
    google_user,
    google_workload,
)
from numpy.testing import assert_array_equal
from processes import exit_code, fork
from s3_arrays import VALUES
from servers import FileServer, s3_error

import blazarr as bz


@pytest.fixture
def setting(monkeypatch, tmp_path):
    with Issuer() as issuer:
        yield Setting(issuer, monkeypatch, tmp_path / "home")


class Guarded(FileServer):
    """An S3 bucket that takes the issuer's latest key."""

    scheme, is_public = "s3", False

    def answer(self, request):
        key = re.search(r"Credential=(\w+)", request.headers["Authorization"] or "")
        if key and not self.is_valid_token(key[1]):
            return s3_error(400, "ExpiredToken")(request, None)
        if not key and not self.is_public:
            return s3_error(403, "AccessDenied")(request, None)
        return super().answer(request)


@pytest.fixture
def aws(tmp_path):
    with Guarded(tmp_path) as started:
        yield started


@pytest.fixture
def service(request, source, setting, tmp_path):
    """The source's cloud, with an array in it, and the source set up."""
    found = request.getfixturevalue(source.__name__.partition("_")[0])
    store = tmp_path / "data/root" if found.scheme == "s3" else found.connect()
    bz.create_array(store, data=VALUES, chunks=(1, 100))
    found.log.clear()
    found.is_valid_token = setting.issuer.is_valid
    setting.options["endpoint_url"] = getattr(found, "endpoint", found.url)
    source(setting)
    found.open = lambda **more: bz.open_array(
        f"{found.scheme}://data/root", storage_options=setting.options | more
    )
    return found


SOURCES = [
    *(aws_process, aws_role, aws_web_identity, aws_sso, aws_container, aws_instance),
    *(google_user, google_service_account, google_workload, google_impersonation, google_instance),
    *(azure_principal, azure_workload, azure_instance, azure_app_service, azure_cli),
    azure_identity_object,
]


@pytest.mark.parametrize("source", SOURCES)
def test_credentials_that_end_in_the_middle_of_a_read_are_replaced(service, setting):
    def revoke(request, answer):
        setting.issuer.is_revoked = True
        return answer()

    array = service.open(concurrency=4)
    first = setting.issuer.count
    service.misbehave(revoke, "/c/", after=8, times=1)
    assert_array_equal(array[...], VALUES)
    assert setting.issuer.count == 2 * first > 0


@pytest.mark.parametrize("source", [google_auth_object])
def test_credentials_of_google_auth_are_taken(service):
    assert_array_equal(service.open()[...], VALUES)


@pytest.mark.parametrize("source", [google_user, azure_principal])
def test_a_token_is_renewed_before_it_expires_and_in_a_forked_child(service, setting):
    setting.issuer.lifetime = 1
    array = service.open(concurrency=1)
    time.sleep(0.6)
    service.log.clear()
    assert exit_code(fork(lambda: assert_array_equal(array[0], VALUES[0]))) == 0
    assert setting.issuer.count > 1
    assert 401 not in [request.status for request in service.log]


@pytest.mark.parametrize("source", [google_user])
def test_a_token_outlasts_a_service_that_fails_to_renew_it(service, setting):
    setting.issuer.lifetime = 4
    array = service.open()
    setting.issuer.misbehave(servers.status(400))
    time.sleep(2.1)
    assert_array_equal(array[0], VALUES[0])
    assert setting.issuer.log[-1].status == 400


@pytest.mark.parametrize("source", [aws_process, aws_role, google_user, azure_cli])
def test_the_stores_of_a_process_log_in_once(service, setting):
    for _ in range(3):
        service.open()
    assert setting.issuer.count == 1


@pytest.mark.parametrize("source", [aws_sso, google_service_account, azure_principal])
def test_the_program_logs_in_alike(service, setting):
    endpoint = f"endpoint_url={setting.options['endpoint_url']}"
    command = [PROGRAM, "get", f"{service.scheme}://data/root", "0, 1", "-O", endpoint]
    assert subprocess.check_output(command, text=True).strip() == str(VALUES[0, 1])


METADATA = [aws_container, aws_instance, google_instance, azure_instance]


@pytest.mark.parametrize("source", [*METADATA, google_user, azure_cli])
def test_a_public_bucket_is_read_without_asking_anyone(service, setting):
    service.is_public = True
    assert_array_equal(service.open()[...], VALUES)
    assert not setting.issuer.log
    assert not any(request.headers["Authorization"] for request in service.log)


@pytest.mark.parametrize("source", [google_instance, azure_instance])
def test_a_write_logs_in_without_being_refused(service):
    service.is_public = True
    service.open()[0] = 1
    assert all(request.status < 300 for request in service.log)


@pytest.mark.parametrize("source", METADATA[1:])
def test_a_metadata_service_that_is_switched_off_is_never_asked(service, setting):
    setting.set(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
    setting.set(AZURE_TOKEN_CREDENTIALS="EnvironmentCredential")
    with pytest.raises(bz.errors.StoreError, match="No credentials were found"):
        service.open()
    assert not setting.issuer.log


@pytest.mark.parametrize("source", METADATA)
def test_a_metadata_service_is_reached_without_the_proxy(service, setting):
    with servers.Relay(service.url) as proxy:
        setting.set(http_proxy=proxy.url, no_proxy="")
        proxy.misbehave(
            lambda r, answer: (setattr(r, "target", "/" + r.target.split("/", 3)[3]), answer())[1]
        )
        service.open()
    assert all("data/root" in request.target for request in proxy.log)


@pytest.mark.parametrize("source", [aws_role, aws_sso, aws_process, google_user, azure_principal])
@pytest.mark.parametrize(
    "reply", [(400, b'{"error": "denied", "why": "hunter"}'), (200, b"hunter")]
)
def test_a_failed_login_names_its_source_and_no_secret(service, setting, reply):
    setting.issuer.misbehave(servers.status(reply[0], body=reply[1]))
    with pytest.raises(PermissionError, match="cannot get credentials from") as raised:
        service.open()
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ("role_arn = r\nsource_profile = default", "its own source"),
        ("role_arn = r", "no `source_profile`"),
        ("role_arn = r\ncredential_source = Ec2InstanceMetadata", "switched off"),
        ("role_arn = r\nsource_profile = default\nmfa_serial = 1", "MFA"),
        ("sso_account_id = 1", "lacks `sso_start_url`"),
    ],
)
def test_a_profile_that_cannot_work_is_refused(setting, config, says):
    setting.aws_config(f"[default]\n{config}")
    with pytest.raises(ValueError, match=says):
        bz.storage.RemoteStore("s3://data/a")


def test_azures_keys_and_signatures_come_from_options_or_the_environment(azure, monkeypatch):
    bz.create_array(azure.connect(), data=VALUES)
    where = {"endpoint_url": azure.endpoint, "account_name": azure.account}

    def rewrite(**options):
        bz.create_array(
            "az://data/root", data=VALUES, overwrite=True, storage_options=where | options
        )

    rewrite(account_key=azure.key)
    rewrite(sas_token="?" + azure.sas)
    for name, value in ("AZURE_STORAGE_KEY", azure.key), ("AZURE_STORAGE_SAS_TOKEN", azure.sas):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            rewrite()
            patch.setenv("AZURE_STORAGE_ACCOUNT", "another")
            with pytest.raises(bz.errors.StoreError, match="No credentials"):
                rewrite()
    for wrong in {"account_key": base64.b64encode(b"hunter")}, {"sas_token": "sig=hunter"}:
        with pytest.raises(PermissionError, match="AuthenticationFailed") as raised:
            rewrite(**wrong)
        assert "hunter" not in str(raised.value)
