"""The progress record: resuming from it, and that it claims only rows that are there."""

import json
import warnings

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from stream_arrays import chains, numbered, push_all

import blazarr as bz

RECORD = ".blazarr-progress"


@pytest.fixture
def array(tmp_path):
    return chains(tmp_path, (2, 20, 3), (1, 5, 3))


def fill(array, rows=20):
    with bz.StreamWriter({"x": array}) as writer:
        push_all(writer, numbered(2, rows, 3))


def test_the_record_is_as_documented(array, tmp_path):
    assert_array_equal(bz.committed_rows(array), np.zeros(2, "i8"), strict=True)
    fill(array, 7)
    record = json.loads((tmp_path / RECORD).read_text())
    assert isinstance(record.pop("epoch"), str)
    assert record == {"version": 1, "axis": 1, "lanes": [[0, 7], [1, 7]]}


def test_resuming(array):
    values = numbered(2, 20, 3)
    with bz.StreamWriter({"x": array}, resume=True) as writer:
        push_all(writer, values[:, :7])
    with bz.StreamWriter({"x": array}, resume=True) as writer:
        assert writer.committed("x", chain=1) == 7
        with pytest.raises(ValueError, match="next row in lane .1,. is 7"):
            writer.push("x", values[1, 0], chain=1, draw=0)
        for draw in range(7, 20):
            writer.push("x", values[:, draw], chain=slice(None))
    assert_array_equal(array[...], values)
    with pytest.raises(ValueError, match="along axis"):
        bz.StreamWriter({"x": array}, along="chain", resume=True)


def test_a_new_run_withdraws_the_claims_of_the_lanes_it_rewrites(array):
    fill(array)
    with bz.StreamWriter({"x": array}) as writer:
        with pytest.raises(ValueError, match="out of order"):
            writer.push("x", [0, 0, 0], chain=0, draw=3)
        writer.push("x", np.zeros(3, "i4"), chain=1)
        assert bz.committed_rows(array).tolist() == [20, 0]
    assert bz.committed_rows(array).tolist() == [20, 1]


def test_the_record_does_not_outlive_its_array(array, tmp_path):
    fill(array)
    array = chains(tmp_path, array.shape, array.chunks, overwrite=True)
    assert not (tmp_path / RECORD).exists()
    with bz.StreamWriter({"x": array}) as writer:
        writer.push("x", [0, 0, 0], chain=0)
    (tmp_path / "zarr.json").unlink()
    assert not bz.committed_rows(chains(tmp_path, array.shape, array.chunks)).any()


def test_a_shrink_cuts_the_record(array):
    fill(array)
    array.resize((1, 8, 3))
    array.resize((3, 20, 3))
    assert bz.committed_rows(array).tolist() == [8, 0, 0]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_live_writer_claims_nothing_that_was_erased(array, tmp_path, overwrite):
    writer = bz.StreamWriter({"x": array}, grow=True)
    push_all(writer, numbered(2, 10, 3))
    writer.wait()
    if overwrite:
        chains(tmp_path, array.shape, array.chunks, overwrite=True)
    else:
        array.resize((2, 0, 3))
    writer.push("x", [1, 2, 3], chain=0)
    with pytest.raises((OSError, ExceptionGroup)) as caught:
        writer.close()
    assert "shrunk or replaced" in repr(caught.value)
    assert not bz.committed_rows(array).any()
    assert array.shape[1] == (20 if overwrite else 0)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"version": 1, "epoch": "", "axis": 3, "lanes": []}',
        '{"version": 1, "epoch": "", "axis": 1, "lanes": [[4]]}',
        '{"version": 1, "epoch": "", "axis": 1, "lanes": [[0, -1]]}',
    ],
)
def test_a_damaged_record_is_an_error_until_a_new_run_replaces_it(array, tmp_path, text):
    (tmp_path / RECORD).write_text(text)
    with pytest.raises(bz.errors.MetadataError, match=RECORD):
        bz.committed_rows(array)
    with pytest.raises(bz.errors.MetadataError, match=RECORD):
        bz.StreamWriter({"x": array}, resume=True)
    fill(array, 2)
    assert bz.committed_rows(array).tolist() == [2, 2]


def test_a_record_of_a_later_version_is_left_alone(array, tmp_path):
    (tmp_path / RECORD).write_text('{"version": 2}')
    with pytest.raises(bz.errors.UnsupportedError, match="version 2"):
        bz.StreamWriter({"x": array})


@pytest.mark.parametrize("reader", ["zarr", "xarray"])
def test_other_libraries_see_nothing_of_the_record(tmp_path, reader):
    def look(path):
        if reader == "xarray":
            xarray = pytest.importorskip("xarray", reason="xarray is not installed")
            return str(xarray.open_zarr(path, consolidated=False, chunks=None).to_dict())
        return [
            (name, dict(node.attrs), node.nchunks_initialized, node[...].tolist())
            for name, node in zarr.open_group(path, mode="r").members(max_depth=None)
        ]

    streamed, plain = (chains(tmp_path / name, (2, 20, 3), (1, 5, 3), name="v") for name in "ab")
    fill(streamed)
    plain[...] = numbered(2, 20, 3)
    expected = look(tmp_path / "b")
    with warnings.catch_warnings(action="error"):
        assert look(tmp_path / "a") == expected


@pytest.mark.parametrize("flushed", [False, True])
def test_a_stale_writer_does_not_touch_the_run_that_replaced_its_own(array, tmp_path, flushed):
    old = bz.StreamWriter({"x": array})
    push_all(old, -numbered(2, 2, 3))
    if flushed:
        old.flush(), old.wait()
        old.push("x", [-1] * 3, chain=0)
    new, values = chains(tmp_path, (2, 20, 3), (1, 5, 3), overwrite=True), numbered(2, 20, 3)
    with bz.StreamWriter({"x": new}) as writer:
        push_all(writer, values)
    with pytest.raises((bz.errors.StoreError, ExceptionGroup)):
        old.close()
    assert_array_equal(new[...], values)
    assert bz.committed_rows(new).tolist() == [20, 20]


@pytest.mark.parametrize("pushed", [0, 3])
def test_a_shrink_before_the_first_commit_is_noticed(array, tmp_path, pushed):
    values = numbered(1, 4, 3)
    with (
        pytest.raises(bz.errors.StoreError, match="shrunk"),
        bz.StreamWriter({"x": array}) as writer,
    ):
        push_all(writer, values[:, :pushed])
        bz.open_array(tmp_path).resize((2, 2, 3))
        writer.push("x", values[0, pushed], chain=0)
    array.resize((2, 20, 3))
    assert_array_equal(array[...], 0)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_resuming_never_overwrites_data_that_no_stream_counted(tmp_path, zarr_format):
    run = bz.open_group(tmp_path / "run", mode="w", zarr_format=zarr_format)
    run.create_array("x", shape=(0,), chunks=(4,), dtype="i4")
    with bz.StreamWriter(run, grow=True, resume=True) as writer:
        writer.push("x", 7)
    bz.copy(run, tmp_path / "copy")
    copy = bz.open_group(tmp_path / "copy", mode="r+")
    with bz.StreamWriter(copy, grow=True, resume=True) as writer:
        with pytest.raises(ValueError, match="holds data, and no record"):
            writer.push("x", 8)
        with pytest.raises(ValueError, match="holds data, and no record"):
            writer.committed("x")
        assert copy["x"][...].tolist() == [7]
        writer.write("x", [9])
    assert copy["x"][...].tolist() == [9]


def test_a_masked_element_of_a_row_is_stored_as_the_fill_value():
    array = bz.create_array(None, shape=(1, 2), dtype="f4", fill_value=np.nan)
    with bz.StreamWriter({"x": array}) as writer:
        writer.push("x", np.ma.array([1, 1e20], "f4", mask=[0, 1]))
    assert_array_equal(array[0], [1, np.nan])
