"""What HTTP keeps safe: credentials across redirects, secrets in messages, and TLS."""

import base64
import pickle
import shutil
import subprocess

import pytest
import servers
from http_arrays import check, opened, write
from servers import FileServer, Reply

import blazarr as bz

# Redirects and secrets


def with_login(url):
    return url.replace("://", "://me:hunter%402@") + "?token=hunter3"


def test_credentials_follow_a_redirect_only_on_their_own_host(server, url):
    with FileServer(server.root) as other:
        server.misbehave(lambda r, _: Reply(302, {"Location": r.path[4:]}), "GET /old/")
        server.misbehave(servers.redirect(other.url), "GET /a/")
        check(opened(with_login(f"{server.url}/old/a"), headers={"X-Key": "hunter4"}))
    login = "Basic " + base64.b64encode(b"me:hunter@2").decode()
    for request in server.log:
        assert (request.headers["Authorization"], request.headers["X-Key"]) == (login, "hunter4")
        assert request.query == ("token=hunter3" if request.path.startswith("/old") else "")
    assert other.log
    for request in other.log:
        assert "Authorization" not in request.headers
        assert "hunter" not in f"{request.target} {request.headers}"


@pytest.mark.parametrize(("to", "message"), [("", "too many redirects"), ("file://", "no http")])
def test_a_redirect_that_leads_nowhere_is_an_error(server, url, to, message):
    server.misbehave(servers.redirect(to))
    with pytest.raises(bz.errors.StoreError, match=message):
        opened(url)


def test_secrets_show_nowhere(server, url, tmp_path):
    array = opened(with_login(url), headers={"X-Key": "hunter4"}, retries=0)
    shown = [repr(array), array._repr_html_(), str(array.info), repr(array.store_path)]
    echo = lambda r, _: Reply(500, body=f"{r.target} {r.headers}".encode())  # noqa: E731
    with bz.profile() as profile:
        check(pickle.loads(pickle.dumps(array)))
        for fault in (echo, servers.reset, servers.redirect("gopher://hunter5")):
            server.misbehave(fault)
            with pytest.raises(bz.errors.StoreError) as raised:
                array[0]
            shown.append(f"{raised.value!r} {vars(raised.value)}")
            server.behave()
    profile.save(tmp_path / "trace.json")
    shown += [str(profile), (tmp_path / "trace.json").read_text()]
    for bad in ("http://me:hunter/2@127.0.0.1/a", "s3://me:hunter@bucket/a"):
        with pytest.raises(ValueError) as raised:
            bz.storage.RemoteStore(bad)
        shown.append(str(raised.value))
    assert "hunter" not in " ".join(shown)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"headers": {"X-Key": "hunter\r\nX-Other: 1"}}, "control character"),
        ({"headers": {"X-Key": "hunter\0"}}, "control character"),
        ({"headers": {"X-Key: hunter\r\nX-Other": "1"}}, "header's name"),
        ({"headers": {"Range": "bytes=0-0"}}, "set by the store"),
        ({"secert": "hunter"}, "no storage option `secert`"),
        ({"client_kwargs": {"typo": 1}}, "client_kwargs.typo"),
        ({"key": "k", "secret": "hunter"}, "only to an s3"),
        ({"verify": False}, "always verified"),
        ({"concurrency": 0}, "concurrency"),
        ({"retries": -1}, "retries"),
        ({"timeout": float("nan")}, "timeout"),
    ],
)
def test_bad_options_are_refused_before_any_request(server, options, message):
    with pytest.raises(ValueError, match=message) as raised:
        opened(server.url, **options)
    assert "hunter" not in str(raised.value)
    assert not server.log


# TLS


@pytest.fixture
def secure(tmp_path, tls):
    write(tmp_path / "a", True)
    with FileServer(tmp_path, tls=tls) as server:
        yield server


def test_a_certificate_must_be_trusted_and_for_the_host(secure):
    url, authority = f"{secure.url}/a", secure.root / "ca.pem"
    check(opened(url, verify=authority))
    secure.log.clear()
    with pytest.raises(bz.errors.StoreError, match="not trusted"):
        opened(url)  # though a connection is open
    with pytest.raises(bz.errors.StoreError, match="not trusted.*localhost"):
        opened(url.replace("127.0.0.1", "localhost"), verify=authority)
    with pytest.raises(bz.errors.StoreError, match="cannot load.*absent.pem"):
        opened(url, verify=secure.root / "absent.pem")
    assert not secure.log


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"])
def test_the_environment_names_the_certificates(secure, monkeypatch, name):
    folder = secure.root / "trusted"
    folder.mkdir()
    shutil.copy(secure.root / "ca.pem", folder)
    subprocess.run(["openssl", "rehash", folder], check=True)
    monkeypatch.setenv(name, str(folder if name.endswith("DIR") else folder / "ca.pem"))
    check(opened(f"{secure.url}/a"))


def test_a_redirect_cannot_leave_tls(secure, server):
    secure.misbehave(servers.redirect(server.url))
    with pytest.raises(bz.errors.StoreError, match="from https:// to http://"):
        opened(f"{secure.url}/a", verify=secure.root / "ca.pem")
    assert not server.log
