"""Adds to a repaired wheel the licences of all that it holds of other projects.

    python tools/add_licences.py WHEEL FOLDER DEBIAN PREFIX...

The wheel was built with Debian's packages unpacked in DEBIAN, and the conda environments PREFIX.
The new wheel goes into FOLDER.
"""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# These are compiled in, so no file of the wheel stands for them.
COMPILED_IN = {"cli11", "flatbuffers", "nlohmann_json", "zstd"}
FROM_DEBIAN = {"libhwy": "libhwy1", "libpugixml": "libpugixml1v5"}


def add_licences(unpacked: Path, debian: Path, prefixes: list[Path]) -> None:
    (info,) = unpacked.glob("*.dist-info")
    folder = info / "licenses" / "bundled"
    # auditwheel puts a hash into each name.
    unplaced = {re.sub(r"-[0-9a-f]{8}(?=\.)", "", file.name) for file in unpacked.glob("*.libs/*")}
    unplaced = {name for name in unplaced if name.partition(".")[0] not in FROM_DEBIAN}
    sources = ["Each library is unchanged, from this package of conda-forge:\n"]
    for record in sorted(file for prefix in prefixes for file in prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        bundled = unplaced & {Path(file).name for file in package["files"]}
        if bundled or package["name"] in COMPILED_IN:
            unplaced -= bundled
            licences = Path(package["extracted_package_dir"], "info", "licenses")
            shutil.copytree(licences, folder / package["name"])
            sources.append("{name} {version} {build}: {license}".format(**package))
    if unplaced:
        sys.exit(f"These libraries are of no known package: {', '.join(sorted(unplaced))}")
    sources.append("\nThese are from Debian's packages:\n")
    for library, name in FROM_DEBIAN.items():
        (folder / library).mkdir()
        shutil.copy(debian / "usr/share/doc" / name / "copyright", folder / library)
        sources.append(name)
    shutil.copy("/usr/share/common-licenses/Apache-2.0", folder / "libhwy")
    (folder / "SOURCES.txt").write_text("\n".join(sources) + "\n")
    (folder / "nanobind").mkdir()
    for file in importlib.metadata.files("nanobind") or []:
        if file.name == "LICENSE":
            with open(folder / "nanobind" / "LICENSE", "a") as joined:
                joined.write(file.read_text())


def run_wheel(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *arguments], check=True, stdout=subprocess.PIPE)


def main(wheel: str, target: str, debian: str, *prefixes: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run_wheel("unpack", "--dest", scratch, wheel)
        (unpacked,) = Path(scratch).iterdir()
        add_licences(unpacked, Path(debian), list(map(Path, prefixes)))
        run_wheel("pack", "--dest-dir", target, unpacked)


if __name__ == "__main__":
    main(*sys.argv[1:])
