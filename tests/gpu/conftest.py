"""Tests of the device path: on a GPU with CuPy, or with `--double` on the host.

They run in a process of their own, since the double replaces CuPy, PyTorch and JAX.
"""

import importlib
import os
import sys
from pathlib import Path

import pytest

import blazarr as bz

HERE = Path(__file__).parent


def pytest_addoption(parser):
    parser.addoption("--double", metavar="LIBRARY", help="use this host double instead of a GPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "sanitized: also runs under compute-sanitizer")
    sys.path += [str(HERE.parent / folder) for folder in ("plan", "support")]
    if library := config.getoption("double"):
        os.environ["BLAZARR_CUDA_LIBRARY"] = os.path.abspath(library)
        sys.path.insert(0, str(HERE / "stand_ins"))
    try:
        bz.open_array({}, mode="w", shape=1, device="cuda")
    except bz.errors.UnsupportedError as error:
        raise pytest.UsageError(f"{error}. Without one, give --double.") from None


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("double"):
        terminalreporter.write_line("These ran on the HOST DOUBLE, and not on a GPU.")


@pytest.fixture(autouse=True)
def _settings():
    """Most tests have chunks too small to be worth a GPU, and ask for it all the same."""
    before = bz._core.settings()
    bz.configure(gpu_decode="always", threads=max(before["threads"], 3))
    yield
    bz.configure(**before)


@pytest.fixture
def double(request):
    if not request.config.getoption("double"):
        pytest.skip("only the host double counts its work and fails on request")
    module = importlib.import_module("gpu_double")
    bz.cuda.release_memory()
    module.reset()
    yield module
    module.reset()
    assert module.count("unfinished") == 0
    bz.cuda.release_memory()
    assert module.count("bytes") == 0
