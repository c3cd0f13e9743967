"""`blazarr.jax`. It runs in a process of its own, since JAX's threads do not survive a fork."""

import os
import subprocess
import sys
from pathlib import Path


def test_jax(tmp_path):
    cases = Path(__file__).with_name("jax_cases.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path}",
        cases,
    ]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
