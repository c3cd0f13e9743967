"""Adds to a repaired wheel the licences of all that it holds of other projects.

    python tools/add_licences.py WHEEL FOLDER

They are taken from the Debian packages that the libraries came from.
"""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# These are compiled in, so no file of the wheel stands for them.
COMPILED_IN = ["libcli11-dev", "libflatbuffers-dev", "libhwy-dev", "libzstd-dev", "nlohmann-json3-dev"]
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def package_of(bundled: Path) -> str:
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name)  # auditwheel's hash
    return output_of("dpkg-query", "--search", f"*/{name}").partition(":")[0]


def zstd_source() -> str:
    if not (root := os.getenv("ZSTD_ROOT")):
        return ""
    header = Path(root, "include/zstd.h").read_text()
    version = ".".join(re.findall(r"#define ZSTD_VERSION_(?:MAJOR|MINOR|RELEASE) +(\d+)", header))
    return (
        f"\nThe zstd that is compiled in is release {version}, under the licence of libzstd-dev.\n"
    )


def add_licences(unpacked: Path) -> None:
    (info,) = unpacked.glob("*.dist-info")
    folder = info / "licenses" / "bundled"
    folder.mkdir(parents=True)
    packages = sorted({*map(package_of, unpacked.glob("*.libs/*")), *COMPILED_IN})
    for package in packages:
        text = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / f"{package}.txt").write_text(text)
        for common in map(Path, COMMON_LICENCE.findall(text)):
            if common.exists():
                shutil.copyfile(common, folder / common.name)
    nanobind = importlib.metadata.files("nanobind") or []
    for file in (file for file in nanobind if file.name == "LICENSE"):
        with open(folder / "nanobind.txt", "a") as joined:
            joined.write(file.read_text())
    sources = "${Package}: ${source:Package} ${source:Version}\n"
    (folder / "SOURCES.txt").write_text(
        "Each library is unchanged, from this source package of Debian or its derivative:\n\n"
        + output_of("dpkg-query", "--show", f"--showformat={sources}", *packages)
        + zstd_source()
    )


def main(wheel: str, target: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output_of(sys.executable, "-m", "wheel", "unpack", "--dest", scratch, wheel)
        (unpacked,) = Path(scratch).iterdir()
        add_licences(unpacked)
        output_of(sys.executable, "-m", "wheel", "pack", "--dest-dir", target, unpacked)


if __name__ == "__main__":
    main(*sys.argv[1:])
