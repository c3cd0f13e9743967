"""Measuring in a new process, where no memory or thread is left over from other work."""

from __future__ import annotations

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

# Each is a fork of a process that has only imported, which saves a second.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["zarr", "blazarr"])


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, CONTEXT)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with new_process() as process:
        return process.submit(function, *arguments).result()


def proc_number(file: str, name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+)", Path("/proc/self", file).read_text())
    assert found
    return int(found[1])


def watch_memory() -> Callable[[], int]:
    """Returns a function that gives the most bytes that have been added to the process since."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = proc_number("status", "VmRSS")
    return lambda: 1024 * (proc_number("status", "VmHWM") - before)
