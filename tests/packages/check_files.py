"""Checks the files of an installed blazarr. Takes its folder, and what it was installed from."""

import importlib.metadata
import re
import subprocess
import sys

# What every Linux system has, by the rules of manylinux.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+))\.so")


def output_of(*command):
    return subprocess.check_output(command, text=True)


def check_that_symbols_are_hidden(files):
    (module,) = (file for file in files if file.match("_core.*.so"))
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", module)
    assert symbols.split() == ["PyInit__core"], symbols


def check_that_a_wheel_is_complete(files):
    binaries = [file for file in files if file.is_file() and file.read_bytes()[:4] == b"\x7fELF"]
    names = {file.name for file in binaries}
    assert "blazarr" in names, names
    for binary in binaries:
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", binary)):
            assert SYSTEM.match(name) or name in names, (binary, name)
    licences = {part for file in files if "bundled" in file.parts for part in file.parts}
    assert {"libcurl", "libhwy", "zstd", "nanobind", "SOURCES.txt"} <= licences, licences


folder, source = sys.argv[1:]
(installed,) = importlib.metadata.distributions(name="blazarr", path=[folder])
paths = [file.locate() for file in installed.files]
check_that_symbols_are_hidden(paths)
if source.endswith(".whl"):
    check_that_a_wheel_is_complete(paths)
