"""Shared fixtures: servers, S3 stores, and the memory budget."""

import gc
import os
import shutil
import signal
import ssl
import subprocess

import http_arrays
import pytest
from clouds import CLOUDS, Azure, Google
from servers import HOW_TO_GET_MINIO, FileServer, Minio, Relay, find_minio

import blazarr as bz
from blazarr.storage import RemoteStore

# A shell starts background jobs with Ctrl-C ignored, and the tests of it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may use the settings of whoever runs it, or reach past this machine.
CLOUD_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_", "STORAGE_EMULATOR_")
for name in [name for name in os.environ if name.startswith(CLOUD_VARIABLES)]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    NO_GCE_CHECK="true",
    CLOUDSDK_CONFIG=os.devnull,
    AZURE_TOKEN_CREDENTIALS="EnvironmentCredential",
    no_proxy="127.0.0.1,localhost",
)


def pytest_collection_finish():
    """A collection of all that the tests import would pause the mock servers for so long that
    their requests count as stragglers, and are sent twice."""
    gc.freeze()


@pytest.fixture
def budget():
    """Sets the memory budget for the rest of the test."""
    before = bz._core.settings()["memory"]
    yield lambda size: bz.configure(memory=size)
    bz.configure(memory=before)


@pytest.fixture
def server(tmp_path):
    """Serves `tmp_path` over HTTP."""
    with FileServer(tmp_path) as started:
        yield started


@pytest.fixture(params=["plain", "sharded"])
def url(request, server):
    http_arrays.write(server.root / "a", request.param == "sharded")
    return f"{server.url}/a"


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A TLS context for a server on 127.0.0.1. Its authority's certificate is in `ca.pem`."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program, to make certificates")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for arguments in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {arguments}".split(), cwd=tmp_path, check=True, capture_output=True)
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    return context


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not find_minio():
        pytest.skip(HOW_TO_GET_MINIO)
    pytest.importorskip("boto3")
    started = Minio(tmp_path_factory.mktemp("minio"))
    yield started
    started.close()


@pytest.fixture
def bucket(minio):
    """The name of an empty bucket."""
    return minio.new_bucket()


@pytest.fixture
def relay(minio):
    """Stands in front of MinIO, to log requests and to misbehave."""
    with Relay(minio.url) as started:
        yield started


@pytest.fixture
def connect(minio, relay, bucket):
    """Makes a store that goes through the relay."""
    usual = minio.options | {"endpoint_url": relay.url}
    return lambda **options: RemoteStore(f"s3://{bucket}/root", usual | options)


@pytest.fixture
def direct(minio, bucket):
    """A store for the same place as `connect`'s, without the relay."""
    return RemoteStore(f"s3://{bucket}/root", minio.options)


@pytest.fixture
def google():
    with Google() as started:
        yield started


@pytest.fixture
def azure():
    with Azure() as started:
        yield started


@pytest.fixture(params=CLOUDS)
def cloud(request):
    return request.getfixturevalue(request.param)
