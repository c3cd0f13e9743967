"""Named cases, each run under a time, a memory and a trace profiler."""

import contextlib
import gc
import json
import operator
import os
import re
import traceback
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

from blazarr._display import printable
from blazarr._node.base import Node
from blazarr._profiling.call_trace import CallTrace
from blazarr._profiling.chart import chart, format_bytes, format_seconds
from blazarr._profiling.peak_memory import PeakMemory

_LONGEST_STEM = 60
_LISTED_FUNCTIONS = 15

_Context = AbstractContextManager[Any] | Callable[[], AbstractContextManager[Any]]


@dataclass(frozen=True)
class Case:
    """One thing to measure: `task(source())`.

    Args:
        source: A function that makes the data, called anew for each run. Or the data itself; if
            that is a blazarr array or group, its cached chunks are forgotten before each run.
        task: The work. It takes the data.
        context: A context manager to run in, or a function that makes one.
    """

    source: Any
    task: Callable[[Any], object]
    context: _Context | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not callable(self.task):
            raise TypeError(f"a task must be callable, not {type(self.task).__name__}")


def _as_case(name: object, case: Any) -> Case:
    if not isinstance(name, str):
        raise TypeError(f"a case's name must be a string, not {name!r}")
    match case:
        case Case():
            return case
        case (source, task):
            return Case(source, task)
        case (source, task, context):
            return Case(source, task, context=context)
        case _ if callable(case):
            return Case(None, lambda _: case())
    raise TypeError(f"the case {name!r} is not a Case, a (source, task) pair or a callable")


def _fresh_source(case: Case) -> Callable[[], Any]:
    """Clears what the last run left, and returns the function that makes the data."""
    gc.collect()
    if isinstance(case.source, Node) and case.source.cache is not None:
        case.source.refresh()
    return case.source if callable(case.source) else lambda: case.source


def _context(case: Case) -> AbstractContextManager[Any]:
    # This comes first because `contextlib.contextmanager` makes objects that are callable too.
    if isinstance(case.context, AbstractContextManager):
        return case.context
    return contextlib.nullcontext() if case.context is None else case.context()


def _time_run(case: Case) -> tuple[float, float]:
    make = _fresh_source(case)
    start = perf_counter()
    data = make()
    made = perf_counter()
    _result = case.task(data)  # freeing it is not part of the task
    return made - start, perf_counter() - made


def _memory_run(case: Case) -> int:
    make = _fresh_source(case)
    with PeakMemory() as peak:
        _result = case.task(make())
    return peak.bytes


def _trace_run(case: Case) -> CallTrace:
    data = _fresh_source(case)()
    with CallTrace() as trace:
        case.task(data)
    return trace


class _CaseReport:
    """Measures one case, and collects its figures for `summary.json` and the lines of its file."""

    def __init__(self, name: str, stem: Path) -> None:
        self._stem = stem
        self._lines = [printable(name), ""]
        figures = ("seconds", "source_seconds", "peak_bytes", "stats", "stages", "advice")
        self.result: dict[str, Any] = dict.fromkeys((*figures, "report", "trace", "error"))

    def run(self, case: Case, repeats: int) -> None:
        # The inner handler stops the context from hiding a failure. The outer catches its errors.
        try:
            with _context(case):
                try:
                    self._time(case, repeats)
                    self._memory(case)
                    self._trace(case)
                except Exception as error:
                    self._fail(error)
        except Exception as error:
            self._fail(error)
        report = self._stem.with_suffix(".txt")
        report.write_text("\n".join(self._lines) + "\n", encoding="utf-8")
        self.result["report"] = report.name

    def _time(self, case: Case, repeats: int) -> None:
        sources, tasks = zip(*(_time_run(case) for _ in range(repeats)), strict=True)
        self.result.update(seconds=min(tasks), source_seconds=min(sources))
        for label, times in ("Task", tasks), ("Source", sources):
            each = ", ".join(map(format_seconds, times))
            self._lines.append(f"{label:20}{format_seconds(min(times))}, the best of {each}")

    def _memory(self, case: Case) -> None:
        self.result["peak_bytes"] = peak = _memory_run(case)
        self._lines.append(f"{'Added peak memory':20}{format_bytes(peak)}")

    def _trace(self, case: Case) -> None:
        trace, file = _trace_run(case), self._stem.with_suffix(".trace.json")
        trace.save(file)
        engine = trace.engine
        self.result.update(
            stats=engine.stats, stages=engine.stages, advice=engine.advice, trace=file.name
        )
        self._lines += ["", "The rest is from the traced run, which tracing slows.", ""]
        if any(engine.stats.values()):
            self._lines += [str(engine), ""]
        self._lines.append("Python functions by their own time, summed over threads")
        for function, seconds in trace.slowest(_LISTED_FUNCTIONS):
            self._lines.append(f"{seconds * 1e3:12.3f} ms  {printable(function)}")

    def _fail(self, error: Exception) -> None:
        self.result["error"] = self.result["error"] or f"{type(error).__name__}: {error}"
        lines = "".join(traceback.format_exception(error)).splitlines()
        self._lines += ["Failed", *map(printable, lines)]


def _file_stem(number: int, name: str) -> str:
    """The number keeps apart names that differ only in what a file's name cannot hold."""
    return "-".join([f"{number:02}", *re.findall("[A-Za-z0-9]+", name)])[:_LONGEST_STEM]


def compare(
    cases: Mapping[str, Case | tuple[Any, ...] | Callable[[], object]],
    folder: str | os.PathLike[str],
    *,
    repeats: int = 3,
) -> dict[str, dict[str, Any]]:
    """Measures each case, and writes its report and trace, `summary.json` and `chart.svg`.

    Time, memory and the trace come from separate runs, each with a fresh source. A case that
    raises has an `error` in the summary, and the others still run.

    Args:
        cases: By name, a `Case`, a `(source, task)` pair, or a function with no arguments.
        folder: Where to write. Raises `FileExistsError` if it exists.
        repeats: How many runs are timed. The best counts.

    Returns:
        What `summary.json` holds: each case's figures, by name.
    """
    checked = {name: _as_case(name, case) for name, case in dict(cases).items()}
    if not checked:
        raise ValueError("there are no cases to compare")
    if operator.index(repeats) < 1:
        raise ValueError(f"repeats must be at least 1, not {repeats}")
    root = Path(folder).absolute()  # a case may change the working directory
    root.mkdir(parents=True)
    summary = {}
    for number, (name, case) in enumerate(checked.items(), 1):
        report = _CaseReport(name, root / _file_stem(number, name))
        report.run(case, repeats)
        summary[name] = report.result
        # After each case, so that an interruption keeps those that are done.
        (root / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
        (root / "chart.svg").write_text(chart(summary), encoding="utf-8")
    return summary
