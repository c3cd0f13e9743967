"""Running other processes, imitating their locks, and waiting for work in the background."""

import fcntl
import os
import struct
import subprocess
import sys
import time
import traceback
import warnings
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


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.002)


def fork(work, *arguments):
    """Runs `work` in a child, and returns its process id."""
    with warnings.catch_warnings(action="ignore"):  # about this process's threads
        child = os.fork()
    if child:
        return child
    try:
        work(*arguments)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
