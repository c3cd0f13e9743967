"""What is stored is what the source means: its mask, its real type and its strings."""

import dask.array as da
import netCDF4
import numcodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal as same

import blazarr as bz

MASKED = np.ma.array([1, 1e20, 3], mask=[0, 1, 0], dtype="f4")


def push(array, values):
    with bz.StreamWriter({"x": array}) as writer:
        for value in values:
            writer.push("x", value)


def stream_whole(array, values):
    with bz.StreamWriter({"x": array}) as writer:
        writer.write("x", values)


def append(array, values):
    array.resize((0,))
    array.append(values)


WRITES = {
    "setitem": lambda array, values: array.__setitem__(..., values),
    "oindex": lambda array, values: array.oindex.__setitem__([0, 1, 2], values),
    "vindex": lambda array, values: array.vindex.__setitem__(np.ones(3, bool), values),
    "blocks": lambda array, values: array.blocks.__setitem__(slice(None), values),
    "elements": lambda array, values: [array.__setitem__(i, v) for i, v in enumerate(values)],
    "list": lambda array, values: array.__setitem__(..., list(values)),
    "async": lambda array, values: array.write_async(values).result(),
    "append": append,
    "push": push,
    "stream": stream_whole,
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_masked_elements_become_the_fill_value(write):
    array = bz.create_array({}, shape=(3,), chunks=(2,), dtype="f4", fill_value=-9)
    write(array, MASKED)
    same(array[...], [1, -9, 3])


@pytest.mark.parametrize("wrap", [lambda data: data, lambda data: da.from_array(data, 2)])
def test_a_new_array_of_masked_values_gets_a_fill_value_that_stands_out(wrap):
    same(bz.create_array({}, data=wrap(MASKED))[...], [1, np.nan, 3])
    same(bz.create_array({}, data=wrap(MASKED), fill_value=7)[...], [1, 7, 3])
    array = bz.create_array({}, data=wrap(np.ma.array([0, 5], mask=[0, 1], dtype="i2")))
    assert array[0] == 0 and array[1] == array.fill_value != 0


def test_a_packed_netcdf_variable_with_gaps(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 3)
        packed = file.createVariable("t", "i2", ("x",), fill_value=-1)
        packed.scale_factor = 0.25
        packed[:] = np.ma.array([1.25, 0, 3.75], mask=[0, 1, 0])
        group = bz.create_group({})
        group["t"] = packed
        for array in (group["t"], bz.from_array({}, data=packed), bz.array(packed)):
            same(array[...], [1.25, np.nan, 3.75])
        assert bz.zeros_like(packed).dtype.kind == "f"


def test_a_lazy_source_that_gives_a_wider_type_than_it_states():
    lazy = da.arange(4, chunks=2).map_blocks(lambda block: block / 2, dtype="i8")
    same(bz.create_array({}, data=lazy)[...], [0, 0.5, 1, 1.5])


@pytest.mark.parametrize(
    "names",
    [
        pd.Series(["left", None, "é"], dtype=object),
        pd.Series(["left", None, "é"], dtype="string", index=[7, 8, 9]),
        pd.Index(["left", None, "é"]),
        pd.Categorical(["left", None, "é"]),
        xr.DataArray(np.array(["left", np.nan, "é"], object)),
    ],
    ids=lambda names: type(names).__name__,
)
def test_strings_and_their_gaps(names):
    assert bz.create_array({}, data=names)[...].tolist() == ["left", "", "é"]
    array = bz.create_array({}, shape=(3,), dtype=str, fill_value="?")
    array[...] = names
    assert array[...].tolist() == ["left", "?", "é"]


def test_integers_of_pandas_with_gaps_stay_exact():
    large = 2**62 + 1
    array = bz.create_array({}, data=pd.Series([large, None], dtype="Int64"), fill_value=-1)
    assert array[...].tolist() == [large, -1]


def test_like_with_another_type_drops_what_suited_the_old_one():
    filters = [numcodecs.Delta("i2")]
    old = bz.create_array({}, shape=(3,), dtype="i2", zarr_format=2, filters=filters)
    new = bz.zeros_like(old, dtype="f8")
    new[...] = [0.5, 1e9, -2]
    same(new[...], [0.5, 1e9, -2])
    floats = bz.create_array({}, shape=(3,), dtype="f4", fill_value=np.nan)
    assert bz.empty_like(floats, dtype="u1").fill_value == 0


@pytest.mark.parametrize(
    ("codec", "bad"),
    [
        (numcodecs.FixedScaleOffset(0, 10, "f8", "u1"), 26),
        (numcodecs.FixedScaleOffset(0, 10, "f8", "u1"), np.nan),
        (numcodecs.AsType("i1", "f8"), 200),
        (numcodecs.AsType("f4", "f8"), 1e300),
        (numcodecs.Delta("f8", "i1"), 1000),
    ],
    ids=str,
)
def test_a_value_that_a_filter_cannot_hold_is_refused(tmp_path, codec, bad):
    array = bz.create_array(tmp_path, data=np.array([1.0, 2, 3]), zarr_format=2, filters=[codec])
    with pytest.raises(ValueError, match=codec.codec_id):
        array[1] = bad
    same(zarr.open_array(tmp_path)[...], [1, 2, 3])


def test_a_fill_value_that_a_filter_cannot_hold_does_not_stop_a_partial_write():
    packed = numcodecs.FixedScaleOffset(0, 10, "f8", "u1")
    options = {"zarr_format": 2, "filters": [packed], "fill_value": np.nan}
    array = bz.create_array({}, shape=(3,), chunks=(4,), dtype="f8", **options)
    array[...] = [1, 2, 3]
    same(array[...], [1, 2, 3])


def test_masks_in_nested_lists_and_tables():
    same(bz.array([[MASKED], [MASKED]])[...], [[[1, np.nan, 3]]] * 2)
    table = pd.DataFrame({"a": pd.array([2**60 + 1, None], "Int64")})
    assert bz.array(table, fill_value=-1)[...].tolist() == [[2**60 + 1], [-1]]


def test_the_value_for_gaps_is_none_of_the_data():
    array = bz.array(pd.Series([255, None, 254], dtype="UInt8"))
    assert array[...].tolist() == [255, array.fill_value, 254] and array.fill_value < 254


def test_gaps_among_integers_are_gaps_to_xarray(tmp_path):
    dataset = xr.Dataset({"n": ("x", [1, 2, 3])})
    dataset.to_zarr(tmp_path, encoding={"n": {"_FillValue": -9}}, consolidated=False)
    bz.open_array(tmp_path / "n")[:] = np.ma.array([5, 6, 7], mask=[0, 1, 0])
    same(xr.open_zarr(tmp_path, consolidated=False)["n"], [5, np.nan, 7])


def test_netcdf_scalars_and_characters(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 2), file.createDimension("letter", 3)
        scalar = file.createVariable("s", "i2")
        scalar.scale_factor = 0.25
        scalar[...] = 1.25
        words = file.createVariable("w", "S1", ("x", "letter"))
        words._Encoding = "ascii"
        words[:] = np.array(["ab", "cde"], "S3")
        assert bz.array(scalar)[...] == 1.25
        assert bz.array(words)[...].tolist() == ["ab", "cde"]


@pytest.mark.parametrize("library", [bz, zarr])
def test_a_stored_array_with_no_axes_as_a_source(library):
    source = library.create_array({}, shape=(), dtype="f4", fill_value=7)
    source[...] = 2
    copy = bz.array(source)
    assert (copy[...], copy.fill_value, bz.empty_like(source).fill_value) == (2, 7, 7)


def test_assigning_a_table_of_nullable_integers_keeps_values_and_gaps():
    array = bz.create_array({}, shape=(2, 1), dtype="i8", fill_value=-1)
    array[:] = pd.DataFrame({"a": pd.array([2**60 + 1, None], "Int64")})
    assert array[:, 0].tolist() == [2**60 + 1, -1]
