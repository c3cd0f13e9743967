"""Runs zarr-python's own array, indexing and codec tests on our pipeline, and counts its work.

    ./dev zarr-tests [PYTEST_ARGUMENT...]

The tests come from the source distribution of the installed version, which is kept in the
temporary folder. Exits 1 if a test fails that is not among the known exceptions.
"""

import collections
import importlib.metadata
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

import blazarr

PIPELINE = "blazarr.zarr_pipeline.Pipeline"
TESTS = [
    "tests/test_array.py",
    "tests/test_codec_pipeline.py",
    "tests/test_codecs",
    "tests/test_indexing.py",
    "tests/test_resize.py",
    "tests/test_unified_chunk_grid.py",
    "tests/test_v2.py",
]
# Tests that may fail, by name, and why. docs/pipeline.md describes each difference.
WORDING = "the error is raised, in other words"
DOCUMENT = "each call fetches the array's document, to see that it has not been replaced"
EXCEPTIONS = {
    "test_accessed_chunks": DOCUMENT,
    "test_create_array_with_data_num_gets": DOCUMENT,
    "test_shard_write_num_gets": DOCUMENT,
    "test_decode_rejects_integer_overflow_on_offset_add": WORDING,
    "test_encode_rejects_signed_integer_overflow": WORDING,
    "test_encode_rejects_unsigned_integer_underflow": WORDING,
    "test_integer_decode_rejects_non_exact_division": WORDING,
    "test_uint64_encode_rejects_underflow": WORDING,
    "test_encoded_subchunk_write_order": "a shard's chunks are stored in C order, not Morton's",
    "test_orthogonal_set_total_slice": "an edge chunk is read before it is replaced",
    "test_sharding_partial_shard_read__index_chunk_slice_fails": (
        "it patches zarr-python's own shard index, and expects the fill value"
    ),
}


def source_folder():
    version = importlib.metadata.version("zarr")
    kept = Path(tempfile.gettempdir()) / f"blazarr-zarr-tests-{os.getuid()}"
    kept.mkdir(mode=0o700, exist_ok=True)
    if kept.stat().st_uid != os.getuid():
        sys.exit(f"{kept} belongs to another user")
    folder = kept / f"zarr-{version}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=kept) as scratch:
            options = ["--quiet", "--no-deps", "--no-binary=zarr", f"--dest={scratch}"]
            pip = [sys.executable, "-m", "pip", "download", *options, f"zarr=={version}"]
            subprocess.run(pip, check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(scratch, filter="data")
            (Path(scratch) / folder.name).rename(folder)
    return folder


class Tally:
    """A plug-in for pytest."""

    def __init__(self):
        self.outcomes = collections.Counter()
        self.work = collections.Counter()
        self.failed = collections.Counter()
        self.fell_back = collections.Counter()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        with blazarr.profile() as profile:
            result = yield
        self.work.update(profile.stats)
        self.fell_back[name_of(item.nodeid)] += profile.stats["fallbacks"]
        return result

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.outcome] += 1
            self.failed[name_of(report.nodeid)] += report.failed


def name_of(node):
    return node.partition("[")[0].rpartition("::")[2]


def main():
    # Not by `zarr.config.set`, which the tests' own fixtures undo.
    os.environ["ZARR_CODEC_PIPELINE__PATH"] = PIPELINE
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.chdir(source_folder())
    tally = Tally()
    options = [
        "-q",
        "--tb=no",
        "--show-capture=no",
        "-rE",
        "-oaddopts=",
        "-olog_cli=false",
        "-pno:cacheprovider",
    ]
    status = pytest.main([*options, f"-otestpaths={' '.join(TESTS)}", *sys.argv[1:]], [tally])

    print("\nLeft to zarr-python's own pipeline:")
    for name, count in (+tally.fell_back).most_common():
        print(f"{count:6}  {name}")
    print("\nFailed:")
    for name, count in (+tally.failed).most_common():
        print(f"{count:6}  {name}: {EXCEPTIONS.get(name, 'UNEXPECTED')}")
    print("\nTests:", ", ".join(f"{n} {outcome}" for outcome, n in tally.outcomes.most_common()))
    print("Calls: {reads} reads and {writes} writes by the engine,".format_map(tally.work), end=" ")
    print(tally.work["fallbacks"], "fallbacks")
    has_run = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and tally.work["reads"]
    return int(not has_run or bool((+tally.failed).keys() - EXCEPTIONS.keys()))


if __name__ == "__main__":
    sys.exit(main())
