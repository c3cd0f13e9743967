"""Uses an installed blazarr, in an empty folder. Any arguments start the program."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import blazarr as bz

assert Path(bz.__file__).resolve().is_relative_to(Path.cwd()), bz.__file__
if glibc := os.getenv("BLAZARR_EXPECTED_GLIBC"):
    assert os.confstr("CS_GNU_LIBC_VERSION") == f"glibc {glibc}"

readme = (Path(__file__).parents[2] / "README.md").read_text()
(code,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
names = {}
exec(code, names)
assert (names["crop"] == names["a"][...][3, 100:200, ::-1]).all()

program = sys.argv[1:] or ["blazarr"]
assert "float32" in subprocess.check_output([*program, "info", "ocean.zarr"], text=True)
points = importlib.metadata.distribution("blazarr").entry_points
assert {"xarray.backends", "zarr.codec_pipeline"} <= points.groups
