"""Servers on loopback: files over HTTP, a real MinIO, and ways to make either misbehave.

A fault is a function of a `Request` and of `answer`, which gives the reply that a good server would
send. It returns the `Reply` to send instead.
"""

import gzip
import http.client
import itertools
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from email.message import Message
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from checkout import ROOT

HOW_TO_GET_MINIO = (
    "needs MinIO: run `source tools/setup.sh && need_minio`, or put `minio` on the PATH"
)


@dataclass
class Request:
    method: str
    target: str  # as it was sent
    headers: Message
    body: bytes
    status: int | None = None  # of the reply, once there is one

    @property
    def path(self):
        return unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return self.target.partition("?")[2]


@dataclass
class Reply:
    status: int | None = 200  # None sends nothing at all
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    sent: int | None = None  # how much of the body goes out, if not all
    then: str | None = None  # "close", "reset" or "stall"
    chunked: bool = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        with self.server.owner._lock:
            self.server.owner.connections += 1
        super().setup()

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.owner._reply_to(Request(self.command, self.path, self.headers, body))
        if reply.status is not None:
            self.send(reply)
        if reply.then == "stall":
            self.server.owner._closed.wait()
        if reply.then == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        self.close_connection |= reply.then is not None

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

    def send(self, reply):
        self.send_response_only(reply.status)
        length = {"Content-Length": len(reply.body)}
        framing = {"Transfer-Encoding": "chunked"} if reply.chunked else length
        for name, value in ({"Date": formatdate(usegmt=True)} | framing | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        body = reply.body
        if reply.chunked:
            body = (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
        self.wfile.write(memoryview(body)[: reply.sent])

    def log_message(self, *arguments):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # clients may hang up
            super().handle_error(request, client_address)


class Server:
    """HTTP/1.1 with keep-alive, a thread for each connection. `tls` is an `ssl.SSLContext`."""

    def __init__(self, *, delay=0.0, tls=None):
        self.delay = delay  # seconds before each reply
        self.log = []  # of each Request
        self.connections = 0
        self.peak = 0  # the most requests that were waiting for their reply at once
        self._waiting = 0
        self._faults = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        if tls:
            self._listener.socket = tls.wrap_socket(
                self._listener.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, request):
        raise NotImplementedError

    def misbehave(self, fault, match="", *, times=None, after=0):
        """Applies `fault` to requests whose "METHOD /target" has the pattern `match`.

        It lets `after` of them pass first, and ends after `times`.
        """
        turns = itertools.repeat(fault) if times is None else itertools.repeat(fault, times)
        self._faults.append((re.compile(match), itertools.chain([None] * after, turns)))

    def behave(self):
        self._faults.clear()

    def close(self):
        self._closed.set()
        self._listener.shutdown()
        self._listener.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _reply_to(self, request):
        line = f"{request.method} {request.target}"
        with self._lock:
            self.log.append(request)
            self._waiting += 1
            self.peak = max(self.peak, self._waiting)
            due = (next(turns, None) for match, turns in self._faults if match.search(line))
            fault = next(filter(None, due), None)
        try:
            time.sleep(self.delay)
            reply = fault(request, lambda: self.answer(request)) if fault else self.answer(request)
        finally:
            with self._lock:
                self._waiting -= 1
        request.status = reply.status
        return reply


class FileServer(Server):
    """Serves the files below `root`. Its attributes turn off what simpler servers lack."""

    def __init__(self, root, **options):
        self.root = Path(root)
        self.etags = "strong"  # or "weak", or None
        self.honours_ranges = True
        self.honours_if_match = True
        super().__init__(**options)

    def answer(self, request):
        if request.method not in ("GET", "HEAD"):
            return Reply(405)
        if ".." in request.path.split("/"):
            return Reply(400)
        try:
            with open(self.root / request.path.lstrip("/"), "rb") as file:
                return self._answer_from(file, request)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return Reply(404)

    def _answer_from(self, file, request):
        status = os.fstat(file.fileno())
        size = status.st_size
        tag = f'"{status.st_ino:x}-{status.st_mtime_ns:x}-{size:x}"'
        headers = {"Last-Modified": formatdate(status.st_mtime, usegmt=True)}
        if self.etags:
            headers["ETag"] = tag if self.etags == "strong" else f"W/{tag}"
        expected = request.headers["If-Match"]
        if expected and self.honours_if_match and (self.etags != "strong" or expected != tag):
            return Reply(412)
        if self.etags == "strong" and request.headers["If-None-Match"] == tag:
            return Reply(304, headers)
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers["Range"] or "")
        if not (wanted and self.honours_ranges):
            return Reply(200, headers, file.read())
        first, last = wanted.groups()
        start = int(first) if first else max(size - int(last), 0)
        end = min(int(last) + 1, size) if first and last else size
        if start >= end:
            return Reply(416, {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        return Reply(206, headers, os.pread(file.fileno(), end - start, start))


class Relay(Server):
    """Passes requests on to another loopback server unchanged, so their signatures hold."""

    def __init__(self, upstream, **options):
        self._upstream = urlsplit(upstream).netloc
        super().__init__(**options)

    def answer(self, request):
        connection = http.client.HTTPConnection(self._upstream)
        try:
            connection.request(request.method, request.target, request.body, dict(request.headers))
            response = connection.getresponse()
            own = ("connection", "content-length", "date", "server", "transfer-encoding")
            own = own if request.method != "HEAD" else set(own) - {"content-length"}
            headers = {k: v for k, v in response.getheaders() if k.lower() not in own}
            return Reply(response.status, headers, response.read())
        finally:
            connection.close()


# Faults


def status(code, headers=None, body=b""):
    return lambda request, answer: Reply(code, headers or {}, body)


def s3_error(http_status, code, more="", headers=None):
    return status(http_status, headers, f"<Error><Code>{code}</Code>{more}</Error>".encode())


def redirect(to, code=307):
    return lambda request, answer: Reply(code, {"Location": to + request.path})


def reset(request, answer):
    return Reply(None, then="reset")


def stall(request, answer):
    return Reply(None, then="stall")


def lost_reply(request, answer):
    """The request has its effect, and the client never hears of it."""
    answer()
    return Reply(None, then="reset")


def half_body(then):
    def fault(request, answer):
        reply = answer()
        return replace(reply, sent=len(reply.body) // 2, then=then)

    return fault


def chunked(request, answer):
    return replace(answer(), chunked=True)


def gzipped(request, answer):
    """Like an object that is stored compressed: a range is one of the compressed bytes."""
    wanted = request.headers["Range"]
    del request.headers["Range"]
    reply = answer()
    if reply.status != 200:
        return reply
    body = gzip.compress(reply.body, mtime=0)
    headers = reply.headers | {"Content-Encoding": "gzip"}
    if not wanted:
        return Reply(200, headers, body)
    return Reply(206, headers | {"Content-Range": f"bytes 0-0/{len(body)}"}, body[:1])


# MinIO


def find_minio():
    installed = ROOT / "build/minio/bin"
    return shutil.which("minio") or shutil.which("minio", path=installed)


class Minio:
    """A real S3 server, which keeps its data in `folder`."""

    key = "test-access-key"
    secret = "test/secret+key"

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"http://{address}"
        self._buckets = itertools.count()
        settings = {
            "MINIO_ROOT_USER": self.key,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        self._process = subprocess.Popen(
            [find_minio(), "server", f"{folder}/data", "--address", address, "--quiet"],
            env=settings | {"HOME": str(folder), "PATH": os.environ["PATH"]},
            stdout=subprocess.DEVNULL,
        )
        try:
            self._wait_until_ready(address)
            self.client = self._boto3_client()
        except BaseException:
            self.close()
            raise

    @property
    def options(self):
        """The `storage_options` that reach it."""
        return {"key": self.key, "secret": self.secret, "endpoint_url": self.url}

    def new_bucket(self):
        name = f"bucket-{next(self._buckets)}"
        self.client.create_bucket(Bucket=name)
        return name

    def sign_again(self, request):
        """Makes a request valid again after a fault has changed its headers."""
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        url = f"http://{request.headers['Host']}{request.target}"
        del request.headers["Expect"]
        signed = AWSRequest(request.method, url, dict(request.headers), request.body)
        S3SigV4Auth(Credentials(self.key, self.secret), "s3", "us-east-1").add_auth(signed)
        request.headers = Message()
        for name, value in signed.headers.items():
            request.headers[name] = value

    def close(self):
        self._process.kill()
        self._process.wait()

    def _wait_until_ready(self, address):
        deadline = time.monotonic() + 90
        while self._process.poll() is None and time.monotonic() < deadline:
            connection = http.client.HTTPConnection(address, timeout=5)
            try:
                connection.request("GET", "/minio/health/cluster")
                if connection.getresponse().status == 200:
                    return
            except OSError:
                pass
            finally:
                connection.close()
            time.sleep(0.05)
        raise RuntimeError("MinIO did not start")

    def _boto3_client(self):
        import boto3

        return boto3.client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
            region_name="us-east-1",
        )
