"""Uses an installed blazarr, in an empty folder.

The first argument is what it was installed from. A second names the emulator that this runs in.
"""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import blazarr as bz

# What every Linux system has, by the rules of manylinux.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+))\.so")
SOURCE, *EMULATOR = sys.argv[1:]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def program():
    """An emulator cannot follow the script that starts the program."""
    beside = Path(bz.__file__).parents[1]
    return [*EMULATOR, beside / "blazarr.scripts/blazarr"] if EMULATOR else ["blazarr"]


def check_the_readme_and_the_program():
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    names = {}
    exec(code, names)
    assert (names["crop"] == names["a"][...][3, 100:200, ::-1]).all()
    assert "float32" in output_of(*program(), "info", "ocean.zarr")
    points = importlib.metadata.distribution("blazarr").entry_points
    assert {"xarray.backends", "zarr.codec_pipeline"} <= points.groups


def check_that_symbols_are_hidden():
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", bz._core.__file__)
    assert symbols.split() == ["PyInit__core"], symbols


def check_that_a_wheel_is_complete():
    files = [file.locate().resolve() for file in importlib.metadata.files("blazarr")]
    binaries = [file for file in files if file.is_file() and file.read_bytes()[:4] == b"\x7fELF"]
    names = {file.name for file in binaries}
    assert {"blazarr", Path(bz._core.__file__).name} <= names, names
    for binary in binaries:
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", binary)):
            assert SYSTEM.match(name) or name in names, (binary, name)
    licences = {part for file in files if "bundled" in file.parts for part in file.parts}
    assert {"libcurl", "zstd", "nanobind", "SOURCES.txt"} <= licences, licences


assert Path(bz.__file__).is_relative_to(Path.cwd()), bz.__file__
if glibc := os.getenv("BLAZARR_EXPECTED_GLIBC"):
    assert os.confstr("CS_GNU_LIBC_VERSION") == f"glibc {glibc}"
check_the_readme_and_the_program()
check_that_symbols_are_hidden()
if SOURCE.endswith(".whl"):
    check_that_a_wheel_is_complete()
