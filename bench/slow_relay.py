"""Passes connections on to a port on loopback, as a slow link would.

    python slow_relay.py PORT SECONDS BYTES_A_SECOND

It prints its own port. Each reply is delayed, and each connection has that rate in each direction.
"""

from __future__ import annotations

import contextlib
import socket
import sys
import threading
import time

STEP_BYTES = 512 * 1024


def relay(client: socket.socket, port: int, delay: float, rate: float) -> None:
    awaits_reply = threading.Event()

    def pump(source: socket.socket, target: socket.socket) -> None:
        buffer, due = memoryview(bytearray(STEP_BYTES)), 0.0
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while count := source.recv_into(buffer):
                # A late wake-up is made up for, and an idle time is not.
                due = max(due, time.monotonic() - delay) + count / rate
                if source is client:
                    awaits_reply.set()
                elif awaits_reply.is_set():
                    awaits_reply.clear()
                    due = time.monotonic() + delay + count / rate
                time.sleep(max(due - time.monotonic(), 0))
                target.sendall(buffer[:count])
            target.shutdown(socket.SHUT_WR)

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        replies = threading.Thread(target=pump, args=(server, client), daemon=True)
        replies.start()
        pump(client, server)
        replies.join()


if __name__ == "__main__":
    link = int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            threading.Thread(target=relay, args=(listener.accept()[0], *link), daemon=True).start()
