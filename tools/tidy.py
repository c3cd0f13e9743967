"""Runs clang-tidy on every core, and remembers which files were clean.

A file is checked again when it, a header of ours that it includes, its flags, the rules or
clang-tidy itself has changed. The files that changed last come first.
"""

import argparse
import functools
import hashlib
import json
import math
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD, CUDA_BUILD = Path("build/release"), Path("build/cuda")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "blazarr" / "tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
INCLUDE_FOLDERS = (Path("include"), Path("src"), Path("tests"))


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


@functools.cache
def included_by(file: Path) -> set[Path]:
    names = INCLUDE.findall(file.read_text())
    paths = (folder / name for folder in (file.parent, *INCLUDE_FOLDERS) for name in names)
    return {Path(os.path.normpath(path)) for path in paths if path.is_file()}


def inputs_of(source: Path) -> list[Path]:
    found, pending = {source}, [source]
    while pending:
        new = included_by(pending.pop()) - found
        found |= new
        pending += new
    rules = (folder / ".clang-tidy" for folder in source.parents)
    return sorted(found | {file for file in rules if file.exists()})


def build_of(source: Path) -> Path:
    needs_cuda = source.is_relative_to("src/gpu/cuda") or source.parent == Path("tests/gpu")
    return CUDA_BUILD if needs_cuda else BUILD


def clean_marks(sources: list[Path], program: str) -> dict[Path, Path]:
    """For each source, the file whose existence says that it is clean as it stands."""
    files = (build / "compile_commands.json" for build in (CUDA_BUILD, BUILD))
    database = [entry for file in files if file.exists() for entry in json.loads(file.read_text())]
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    version = re.findall(r"version \S+", output_of(program, "--version"))
    marks = {}
    for source in sources:
        command = commands.get(source.resolve(), "").replace(os.getcwd(), "")
        texts = [file.read_text() for file in inputs_of(source)]
        marks[source] = CACHE / hashlib.sha256(repr((version, command, texts)).encode()).hexdigest()
    return marks


def newest_first(sources: list[Path]) -> list[Path]:
    names = output_of("git", "diff", "--name-only", "HEAD").splitlines()
    names += output_of("git", "log", "--name-only", "--format=").splitlines()
    age = {Path(name): position for position, name in enumerate(dict.fromkeys(names))}
    return sorted(sources, key=lambda source: age.get(source, -1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--program", default="clang-tidy")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no file after this")
    args = parser.parse_args()

    deadline = time.monotonic() + args.seconds
    sources = newest_first([file for file in args.files if file.suffix == ".cpp"])
    marks = clean_marks(sources, args.program)
    CACHE.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> str:
        if marks[source].exists():
            return "clean and unchanged"
        if time.monotonic() > deadline:
            return "NOT CHECKED for lack of time"
        if not build_of(source).exists():
            return "NOT CHECKED before ./dev cuda"
        command = [args.program, "--quiet", "-p", build_of(source), source]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return "failed"
        marks[source].touch()
        return "clean"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = Counter(pool.map(check, sources))
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
