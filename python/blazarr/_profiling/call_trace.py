"""One trace of Python's calls and the engine's stages, for work that may not be blazarr's."""

import collections
import json
import os
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter_ns
from types import CodeType, FrameType
from typing import Any, Self

from blazarr._profiling.profile import Profile

# Calls that are too short, or past a thread's limit, count in the totals but are not in the trace.
_SHORTEST_NANOSECONDS = 10_000
_MAX_SPANS_PER_THREAD = 200_000

# Python's code, or the name of a built-in function.
_Function = CodeType | str


@dataclass(slots=True)
class _Call:
    function: _Function
    start: int
    inner_nanoseconds: int = 0


@dataclass
class _ThreadLog:
    id: int = field(default_factory=threading.get_native_id)
    name: str = field(default_factory=lambda: threading.current_thread().name)
    stack: list[_Call] = field(default_factory=list)
    spans: list[tuple[_Function, int, int]] = field(default_factory=list)
    own_nanoseconds: collections.Counter[_Function] = field(default_factory=collections.Counter)

    def end_call(self, now: int) -> None:
        call = self.stack.pop()
        length = now - call.start
        self.own_nanoseconds[call.function] += length - call.inner_nanoseconds
        if self.stack:
            self.stack[-1].inner_nanoseconds += length
        if length >= _SHORTEST_NANOSECONDS and len(self.spans) < _MAX_SPANS_PER_THREAD:
            self.spans.append((call.function, call.start, length))


def _label(function: _Function) -> str:
    if isinstance(function, str):
        return function
    file = "/".join(Path(function.co_filename).parts[-2:])
    return f"{function.co_qualname} ({file}:{function.co_firstlineno})"


def _set_hooks(for_this_thread: Any, for_others: Any) -> None:
    # Before Python 3.12, threads that are already running are out of reach.
    getattr(threading, "setprofile_all_threads", threading.setprofile)(for_others)
    sys.setprofile(for_this_thread if callable(for_this_thread) else None)


class CallTrace:
    """Records its `with` block on every thread. `engine` is blazarr's part."""

    def __enter__(self) -> Self:
        self._logs: list[_ThreadLog] = []
        self._own = threading.local()
        self._old_hooks = sys.getprofile(), threading.getprofile()
        self._recording = False
        self.engine = Profile()
        # Both clocks are the system's monotonic one. The least of several readings errs least.
        self._origin = min(-round(self.engine.seconds * 1e9) + perf_counter_ns() for _ in range(9))
        _set_hooks(self._on_event, self._on_event)
        self._recording = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._recording = False
        _set_hooks(*self._old_hooks)
        self.engine.stop()

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        if not self._recording:
            return
        log = getattr(self._own, "log", None)
        if log is None:
            log = self._own.log = _ThreadLog()
            self._logs.append(log)
        if event == "call":
            log.stack.append(_Call(frame.f_code, perf_counter_ns()))
        elif event == "c_call":
            log.stack.append(_Call(argument.__qualname__, perf_counter_ns()))
        elif log.stack:
            log.end_call(perf_counter_ns())

    def slowest(self, count: int) -> list[tuple[str, float]]:
        """Functions and their seconds, without their callees', summed over threads."""
        totals: collections.Counter[_Function] = collections.Counter()
        for log in self._logs:
            totals.update(log.own_nanoseconds)
        return [(_label(function), time / 1e9) for function, time in totals.most_common(count)]

    def save(self, file: Path) -> None:
        """Writes a trace that opens in Perfetto."""
        self.engine.save(file)
        trace = json.loads(file.read_bytes())
        for log in self._logs:
            thread = {"pid": os.getpid(), "tid": log.id}
            trace["traceEvents"].append(
                {"name": "thread_name", "ph": "M", "args": {"name": log.name}, **thread}
            )
            for function, start, length in log.spans:
                times = {"ts": (start - self._origin) / 1e3, "dur": length / 1e3}
                trace["traceEvents"].append(
                    {"name": _label(function), "cat": "python", "ph": "X", **times, **thread}
                )
        file.write_text(json.dumps(trace))
