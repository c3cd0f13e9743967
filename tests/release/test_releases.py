"""What a release has published stays: its Python names, and the data that it wrote.

public_names.txt and the folders in samples/ only ever grow.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from samples.write import ATTRIBUTES, COMMITTED, ROWS, TEXT, VALUES

import blazarr as bz

HERE = Path(__file__).parent
RELEASES = ["0.1.0"]


def parse(listing):
    return {name: set(words) for name, *words in map(str.split, listing.splitlines())}


def test_the_public_names_are_the_released_ones():
    # In a process of its own, since JAX's threads do not survive a fork.
    now = parse(subprocess.check_output([sys.executable, HERE / "public_names.py"], text=True))
    released = parse((HERE / "public_names.txt").read_text())
    assert not released.keys() - now.keys(), "released names are gone"
    for name, words in released.items():
        assert not words - now[name], f"{name} has changed"
        required = [w for w in now[name] - words if "=" not in w and w[0] not in "<.*"]
        assert not required, f"{name} needs more arguments"
    assert now == released, "what is new will stay for good: if so, add it to public_names.txt"


@pytest.fixture(params=RELEASES)
def samples(request, tmp_path):
    return shutil.copytree(HERE / "samples" / request.param, tmp_path / "samples")


@pytest.mark.parametrize("name", ["v2.zarr", "v3.zarr", "v3.zip"])
@pytest.mark.parametrize("use_consolidated", [True, False])
def test_a_released_hierarchy_reads(samples, name, use_consolidated):
    group = bz.open_group(samples / name, mode="r", use_consolidated=use_consolidated)
    assert group.attrs == ATTRIBUTES
    assert list(group) == ["numbers", "text"]
    assert_array_equal(group["numbers"][...], VALUES, strict=True)
    assert group["text"][...].tolist() == TEXT
    assert bz.verify(samples / name).ok


def test_a_released_shard_reads_and_takes_a_write(samples):
    array, expected = bz.open_array(samples / "sharded.zarr"), VALUES.copy()
    assert (array.chunks, array.shards, array.dimension_names) == ((2, 2), (4, 6), ("y", "x"))
    assert_array_equal(array[...], expected, strict=True)
    array[0, 0] = expected[0, 0] = 99
    assert_array_equal(array[...], expected)


def test_a_released_stream_resumes(samples):
    array = bz.open_array(samples / "stream.zarr")
    assert bz.committed_rows(array).tolist() == COMMITTED
    with bz.StreamWriter({"x": array}, resume=True) as writer:
        for chain, count in enumerate(COMMITTED):
            for row in ROWS[chain, count:]:
                writer.push("x", row, chain=chain)
    assert_array_equal(array[...], ROWS, strict=True)
