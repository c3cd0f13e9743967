"""How the GPU bundle's check.sh treats steps that pass, fail and hang. Scripts play its programs.

`./dev gpu-check --double` runs the real ones, but cannot reach the steps that need a GPU.
"""

import shutil
import subprocess
import time

import pytest
from checkout import ROOT

SCRIPT = ROOT / "tools/gpu_check.sh"
LISTS = 'if [ "$1" = --gtest_list_tests ]; then printf "One.\\n  A\\nTwo.\\n  B\\n"; exit; fi\n'
PROGRAMS = {
    "bin/gpu_check": LISTS + 'echo "ran $*"',
    "bin/gpu_bench": "echo rates",
    "bin/compute-sanitizer": '[ "$1" = --version ] || { shift 2; exec "$@"; }',
    "bin/nvidia-smi": "echo a GPU",
    "bin/python3": 'echo "ran $*"',
}


@pytest.fixture
def check(tmp_path):
    """Takes programs to replace and variables to set. Gives the exit status and the results."""

    def run(programs=(), **variables):
        root, out = tmp_path / "a bundle", tmp_path / "out"
        (root / "bin").mkdir(parents=True)
        shutil.copy(SCRIPT, root / "check.sh")
        (root / "commit.txt").write_text("abc")
        for name, text in (PROGRAMS | dict(programs)).items():
            (root / name).write_text(f"#!/bin/sh\n{text}\n")
            (root / name).chmod(0o755)
        environment = {"PATH": f"{root}/bin:/usr/bin:/bin", "OUT": str(out), **variables}
        command = ["sh", root / "check.sh"]
        status = subprocess.call(command, env=environment, cwd=tmp_path, timeout=60)
        return status, {file.name: file.read_text() for file in out.iterdir()}

    return run


def test_every_step_runs_and_few_files_are_left(check):
    status, results = check()
    assert (status, results["summary.txt"].count(": passed"), len(results)) == (0, 6, 7)
    assert results["native-tests.log"] == "ran --gtest_filter=One.*\nran --gtest_filter=Two.*\n"
    assert "-m pytest -m sanitized" in results["sanitizer.log"]


def test_a_crash_fails_the_run_and_hides_no_other_suite(check):
    crashes = LISTS + 'case $1 in *One*) kill -KILL $$ ;; esac; echo "ran $*"'
    status, results = check({"bin/gpu_check": crashes})
    assert status == 1
    assert "Native tests: FAILED with status 137" in results["summary.txt"]
    assert "ran --gtest_filter=Two.*" in results["native-tests.log"]
    assert results["summary.txt"].count(": passed") == 5


def test_a_step_that_hangs_is_stopped_and_its_log_kept(check):
    start = time.monotonic()
    hangs = "echo so far; trap '' INT; sleep 100"
    status, results = check({"bin/gpu_bench": hangs}, BLAZARR_CHECK_SECONDS="4")
    assert (status, time.monotonic() - start < 30) == (1, True)
    assert results["native-bench.log"].startswith("so far")
    assert "Native benchmark: FAILED, stopped after" in results["summary.txt"]
    assert "Python tests and benchmark: NOT RUN, since no time was left" in results["summary.txt"]
    assert "compute-sanitizer: NOT RUN, since no time was left" in results["summary.txt"]


def test_what_the_machine_lacks_is_said_and_is_no_failure(check):
    status, results = check(
        {
            "bin/python3": "echo No module named cupy; exit 1",
            "bin/compute-sanitizer": "echo ========= Error: Device not supported; exit 9",
        },
        PYTHON="python3",
    )
    assert status == 0
    assert "no Python will do (python3: No module named cupy)" in results["summary.txt"]
    assert "NOT RUN, since compute-sanitizer does not support" in results["summary.txt"]


@pytest.mark.parametrize(("exit_status", "expected"), [(3, 3), (127, 1)])
def test_a_broken_bundle_is_not_taken_for_a_machine_with_no_gpu(check, exit_status, expected):
    status, results = check({"bin/gpu_check": f"echo the cause; exit {exit_status}"})
    assert status == expected
    assert "the cause" in results["summary.txt"]
