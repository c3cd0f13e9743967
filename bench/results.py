"""What a benchmark gives, and the file that keeps its figures from run to run."""

from __future__ import annotations

import importlib.metadata
import json
import os
import platform
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from engines import Engines

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "build/bench-results.json"
PACKAGES = ("zarr", "zarrs", "zarrista", "tensorstore", "acquire-zarr", "numpy", "scipy", "xarray")
NOISE = 1.03
MIB = 1 << 20
Figures = dict[str, Any]  # as JSON holds them


@dataclass(frozen=True)
class Row:
    """One line of one table. Each row of a table may have other columns."""

    table: str
    cells: dict[str, str]
    met: bool | None = None  # None without a target
    lead: float | None = None  # the best peer's time over ours
    peer: str | None = None


class Benchmark(Protocol):
    @property
    def name(self) -> str: ...

    def measure(self, engines: Engines, rounds: int | None) -> Figures: ...

    def rows(self, figures: Figures) -> list[Row]: ...


@dataclass(frozen=True)
class Figure:
    """How one figure is shown, and its limit."""

    what: str
    format: str
    most: float | None = None
    least: float | None = None

    def row(self, value: float) -> Row:
        cells, met = {"what": self.what, "result": self.format.format(value)}, None
        if self.most is not None:
            cells["target"], met = f"at most {self.format.format(self.most)}", value <= self.most
        if self.least is not None:
            cells["target"], met = f"at least {self.format.format(self.least)}", value >= self.least
        return Row("checks", cells, met)


@dataclass(frozen=True)
class Check:
    """A benchmark with figures of its own, by key, and its own number of rounds."""

    name: str
    run: Callable[[], Figures]
    figures: dict[str, Figure]

    def measure(self, engines: Engines, rounds: int | None) -> Figures:
        return self.run()

    def rows(self, figures: Figures) -> list[Row]:
        return [figure.row(figures[key]) for key, figure in self.figures.items()]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1 if seconds < 1 else 0}f}"


def least_in_bold(values: dict[str, float], show: Callable[[float], str]) -> dict[str, str]:
    least = show(min(values.values()))
    return {name: f"**{least}**" if show(v) == least else show(v) for name, v in values.items()}


def describe_setup() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = []
    for package in PACKAGES:
        try:
            versions.append(f"{package} {importlib.metadata.version(package)}")
        except importlib.metadata.PackageNotFoundError:
            versions.append(f"no {package}")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Python {platform.python_version()}, "
        + ", ".join(versions)
    )


def describe_commit() -> str:
    command = ["git", "-C", ROOT, "describe", "--always", "--dirty"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except FileNotFoundError:
        return ""


def load(path: Path) -> dict[str, Figures]:
    return json.loads(path.read_text()) if path.exists() else {}


def save(path: Path, name: str, figures: Figures) -> None:
    """Replaces one benchmark's figures, and keeps the others."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_suffix(".part")
    part.write_text(json.dumps({**load(path), name: figures}, indent=1))
    part.replace(path)
