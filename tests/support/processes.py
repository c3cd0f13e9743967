"""Other processes, real or acted."""

import fcntl
import struct
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def locked(chunk):
    """Holds a chunk's lock as another writer would, so that a write to it waits."""
    chunk.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{chunk}.__lock", "wb") as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        yield


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
