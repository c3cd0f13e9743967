"""Serves a folder over HTTP on loopback, with a delay before each response.

    python slow_server.py FOLDER SECONDS [BYTES_A_SECOND]

The rate is that of each connection. It prints its port. `GET /requests` gives the number of other
requests since the last such one. It shares the processors with its clients, so it does little: a
thread for each connection, which sleeps and calls `sendfile`. An event loop would add its own queue
to each delay.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
import socket
import socketserver
import sys
import time
from email.utils import formatdate

STEP_BYTES = 512 * 1024
RANGE = re.compile(r"\r\nrange: bytes=(\d*)-(\d*)", re.IGNORECASE)


def head(status: str, length: int, *headers: str) -> bytes:
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {length}", *headers, "", ""]
    return "\r\n".join(lines).encode()


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, root: str, delay: float, rate: float = math.inf) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.root, self.delay, self.rate = root, delay, rate
        self.log: list[str] = []

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        received = b""
        with contextlib.suppress(OSError):
            while more := request.recv(65536):
                received += more
                if received.endswith(b"\r\n\r\n"):
                    self.respond(received.decode(), request)
                    received = b""

    def respond(self, request: str, client: socket.socket) -> None:
        method, target, _ = request.split(" ", 2)
        if target == "/requests":
            count, self.log = str(len(self.log)).encode(), []
            return client.sendall(head("200 OK", len(count)) + count)
        self.log.append(target)
        time.sleep(self.delay)
        if "/../" in target or not os.path.isfile(self.root + target):
            return client.sendall(head("404 Not Found", 0))
        with open(self.root + target, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            start, end, size = 0, status.st_size, status.st_size
            headers = [f'ETag: "{status.st_mtime_ns:x}"', f"Date: {formatdate(usegmt=True)}"]
            headers.append(f"Last-Modified: {formatdate(status.st_mtime, usegmt=True)}")
            if wanted := RANGE.search(request):
                first, last = wanted.groups()
                start = int(first) if first else max(size - int(last), 0)
                end = min(int(last) + 1, size) if first and last else size
                headers.append(f"Content-Range: bytes {start}-{end - 1}/{size}")
            more = socket.MSG_MORE if method == "GET" and start < end else 0
            line = "206 Partial Content" if wanted else "200 OK"
            client.sendall(head(line, end - start, *headers), more if self.rate == math.inf else 0)
            due = time.monotonic()
            while more and start < end:
                count = min(end - start, STEP_BYTES) if self.rate < math.inf else end - start
                due += count / self.rate
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                start += os.sendfile(client.fileno(), file.fileno(), start, count)


if __name__ == "__main__":
    with Server(sys.argv[1], *map(float, sys.argv[2:])) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
