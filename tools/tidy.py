"""Runs clang-tidy on all the C++ files given, on every core, and remembers which were clean.

A folder that the build compiles as one file is checked as one too. It is checked again when a file
of ours that it includes, its flags, the rules or clang-tidy itself has changed.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD, CUDA_BUILD = Path("build/release"), Path("build/cuda")
NEED_CUDA = ("src/gpu/cuda", "tests/gpu/nvcomp_test.cpp")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "blazarr" / "tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
INCLUDE_FOLDERS = (Path("include"), Path("src"), Path("tests"))


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


@functools.cache
def included_by(file: Path) -> set[Path]:
    names = INCLUDE.findall(file.read_text())
    paths = (folder / name for folder in (file.parent, *INCLUDE_FOLDERS) for name in names)
    return {Path(os.path.relpath(path)) for path in paths if path.is_file()}


def inputs_of(source: Path) -> list[Path]:
    found, pending = {source}, [source]
    while pending:
        new = included_by(pending.pop()) - found
        found |= new
        pending += new
    rules = (folder / ".clang-tidy" for folder in source.parents)
    return sorted(found | {file for file in rules if file.exists()})


def compile_commands() -> dict[Path, tuple[Path, str]]:
    """For each file that is compiled, its build folder and its command."""
    return {
        Path(os.path.relpath(entry["file"])): (build, entry["command"].replace(os.getcwd(), ""))
        for build in (CUDA_BUILD, BUILD)
        if (database := build / "compile_commands.json").exists()
        for entry in json.loads(database.read_text())
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--program", default="clang-tidy")
    args = parser.parse_args()

    commands = compile_commands()
    unit_of = {
        source: unit
        for unit in commands
        if unit.parent.name == "Unity"
        for source in included_by(unit)
    }
    units = {unit_of.get(file, file) for file in args.files if file.suffix == ".cpp"}
    version = re.findall(r"version \S+", output_of(args.program, "--version"))
    CACHE.mkdir(parents=True, exist_ok=True)

    def check(unit: Path) -> str:
        if unit not in commands and any(map(unit.is_relative_to, NEED_CUDA)):
            return "NOT CHECKED before ./dev cuda"
        build, command = commands.get(unit, (BUILD, ""))
        texts = [file.read_text().replace(os.getcwd(), "") for file in inputs_of(unit)]
        mark = CACHE / hashlib.sha256(repr((version, command, texts)).encode()).hexdigest()
        if mark.exists():
            return "clean and unchanged"
        arguments = [args.program, "--quiet", "-p", build, unit]
        result = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return "failed"
        mark.touch()
        return "clean"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = Counter(pool.map(check, sorted(units)))
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
