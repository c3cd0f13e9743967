"""Uses an installed blazarr, in an empty folder. The argument is what it was installed from."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import blazarr as bz

# What every Linux system has, by the rules of manylinux.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+))\.so")


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def check_the_readme_and_the_program():
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    names = {}
    exec(code, names)
    assert (names["crop"] == names["a"][...][3, 100:200, ::-1]).all()
    assert "float32" in output_of("blazarr", "info", "ocean.zarr")
    points = importlib.metadata.distribution("blazarr").entry_points
    assert {"xarray.backends", "zarr.codec_pipeline"} <= points.groups


def check_that_symbols_are_hidden():
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", bz._core.__file__)
    assert symbols.split() == ["PyInit__core"], symbols


def check_that_a_wheel_is_complete():
    files = [file.locate().resolve() for file in importlib.metadata.files("blazarr")]
    ours = [file for file in files if file.name == "blazarr" or file.name.startswith("_core.")]
    binaries = [file for file in ours if file.read_bytes().startswith(b"\x7fELF")]
    assert len(binaries) == 2, binaries
    for binary in binaries:
        for name, place in re.findall(r"(\S+) => (\S+)", output_of("ldd", binary)):
            assert SYSTEM.match(name) or Path(place).resolve() in files, (binary, name, place)
    licences = {part for file in files if "bundled" in file.parts for part in file.parts}
    assert {"libcurl", "zstd", "nanobind", "SOURCES.txt"} <= licences, licences


assert Path(bz.__file__).is_relative_to(sys.prefix), bz.__file__
if glibc := os.getenv("BLAZARR_EXPECTED_GLIBC"):
    assert os.confstr("CS_GNU_LIBC_VERSION") == f"glibc {glibc}"
check_the_readme_and_the_program()
check_that_symbols_are_hidden()
if sys.argv[1].endswith(".whl"):
    check_that_a_wheel_is_complete()
