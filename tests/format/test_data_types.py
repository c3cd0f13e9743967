"""Every data type and fill value, written by one implementation and read by another."""

import json
import operator

import ml_dtypes
import numpy as np
import pytest
import tensorstore
import zarr
import zarr.dtype
from peers import open_tensorstore, skip_if_older

import blazarr

# zarr-python warns about each type that is not in the core specification.
pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

RECORD = np.dtype([("id", ">i2"), ("at", [("x", "<f4"), ("tag", "S2")])])
NUMBERS = [
    ("bool", True),
    *[(name, np.iinfo(name).min) for name in ("i1", "i2", "i4", "i8", ">i4")],
    *[(name, np.iinfo(name).max) for name in ("u1", "u2", "u4", "u8", ">u8")],
    *[(name, fill) for name in ("f2", "f4", ">f8") for fill in (np.nan, -np.inf, -0.0, 0.1)],
    ("c8", complex(np.nan, 1.5)),
    (">c16", complex(0.1, -np.inf)),
]
OTHERS = [
    ("S3", b"a"),
    ("U3", "é😀"),
    (">U3", "x"),
    ("V3", np.void(b"a\0b")),
    ("M8[10ms]", np.datetime64("NaT", "10ms")),
    (">M8[D]", np.datetime64("2020-02-29")),
    ("m8[ns]", np.timedelta64(-5, "ns")),
    (RECORD, np.array((258, (1.5, b"z")), RECORD)[()]),
]
FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
NARROW_FLOATS = ["bfloat16", *(f"float8_{name}" for name in FLOAT8)]

both_formats = pytest.mark.parametrize("zarr_format", [2, 3])
both_directions = pytest.mark.parametrize(
    ("writer", "reader"), [(blazarr, zarr), (zarr, blazarr)], ids=["ours", "theirs"]
)


def half_written(dtype, fill):
    """Three values and five fills: in chunks of two, one is whole, one mixed and two absent."""
    values = np.full(8, fill, dtype)
    if values.dtype.kind == "V":
        values[:3] = np.frombuffer(bytes(range(1, 3 * values.itemsize + 1)), dtype)
    else:
        values[:3] = np.arange(3).astype(dtype)
    return values


def assert_same_bits(actual, expected):
    native = expected.dtype.newbyteorder("=")
    assert actual.dtype.newbyteorder("=") == native
    assert actual.astype(native).tobytes() == expected.astype(native).tobytes()


def write_half(writer, path, values, **options):
    array = writer.create_array(
        path, shape=(8,), chunks=(2,), dtype=values.dtype, fill_value=values[-1], **options
    )
    array[:3] = values[:3]


@both_formats
@both_directions
@pytest.mark.parametrize(("dtype", "fill"), NUMBERS + OTHERS, ids=str)
def test_fixed_size_types(tmp_path, dtype, fill, zarr_format, writer, reader):
    if dtype is RECORD and (zarr_format == 3 or reader is zarr):
        skip_if_older("zarr", "3.2", "cannot read this record type back even from itself")
    values = half_written(dtype, fill)
    write_half(writer, tmp_path, values, zarr_format=zarr_format)
    assert_same_bits(reader.open_array(tmp_path, mode="r")[...], values)


@both_formats
@both_directions
@pytest.mark.parametrize(
    ("dtype", "items", "fill"),
    [
        (str, ["", "é\0😀", "x" * 300], "none"),
        (zarr.dtype.VariableLengthBytes(), [b"", b"\0\xff", b"x"], b"?"),
    ],
)
def test_variable_size_types(tmp_path, dtype, items, fill, zarr_format, writer, reader):
    array = writer.create_array(
        tmp_path, shape=(5,), chunks=(2,), dtype=dtype, fill_value=fill, zarr_format=zarr_format
    )
    array[:3] = np.array(items, dtype=object)
    assert reader.open_array(tmp_path, mode="r")[...].tolist() == [*items, fill, fill]


@both_formats
@pytest.mark.parametrize(
    ("dtype", "fill"),
    NUMBERS + [(np.dtype(getattr(ml_dtypes, name)), 0.5) for name in NARROW_FLOATS],
    ids=str,
)
def test_with_tensorstore(tmp_path, dtype, fill, zarr_format):
    values = half_written(dtype, fill)
    if not hasattr(tensorstore, values.dtype.name):
        pytest.skip("TensorStore does not have this type")
    write_half(blazarr, tmp_path, values, zarr_format=zarr_format)
    theirs = open_tensorstore(tmp_path, zarr_format)
    assert_same_bits(theirs.read().result(), values)
    values[5] = values[1]
    theirs[5] = values[5:6].astype(values.dtype.newbyteorder("=")).reshape(())
    assert_same_bits(blazarr.open_array(tmp_path, mode="r")[...], values)


@pytest.mark.parametrize("name", NARROW_FLOATS)
@pytest.mark.parametrize("fill", [0.3, 3.0, np.nan])
def test_narrow_fill_values_round_as_in_ml_dtypes(tmp_path, name, fill):
    dtype = np.dtype(getattr(ml_dtypes, name))
    blazarr.create_array(tmp_path, shape=(1,), dtype=dtype)
    document = json.loads((tmp_path / "zarr.json").read_text())
    assert document["data_type"] == name
    (tmp_path / "zarr.json").write_text(json.dumps(document | {"fill_value": fill}))
    assert_same_bits(blazarr.open_array(tmp_path, mode="r")[...], np.array([fill]).astype(dtype))


def test_struct_fields_that_are_arrays(tmp_path):
    dtype = np.dtype([("id", "u1"), ("xy", ">f4", (2,))])
    values = np.array([(1, [0.5, 2]), (2, [3, 4])], dtype)
    array = blazarr.create_array(tmp_path, shape=(2,), dtype=dtype, compressors=None, zarr_format=2)
    array[...] = values
    assert (tmp_path / "0").read_bytes() == values.tobytes()
    assert_same_bits(blazarr.open_array(tmp_path, mode="r")[...], values)


def test_a_null_fill_value_keeps_chunks_of_zeros(tmp_path):
    blazarr.create_array(tmp_path, shape=(2,), dtype="i4", fill_value=None, zarr_format=2)[...] = 0
    assert zarr.open_array(tmp_path, mode="r").fill_value is None
    assert (tmp_path / "0").exists()


@pytest.mark.parametrize("dtype", ["M8[s]", ">m8[ns]"])
def test_absent_chunks_of_times_with_a_null_fill_value_are_nat(tmp_path, dtype):
    values = np.array(["NaT", "NaT", 0, 5], dtype)
    zarr.create_array(tmp_path, data=values, chunks=(2,), fill_value=None, zarr_format=2)
    (tmp_path / "0").unlink(missing_ok=True)
    assert_same_bits(zarr.open_array(tmp_path)[...], values)
    assert_same_bits(blazarr.open_array(tmp_path)[...], values)


@pytest.mark.parametrize(
    "make",
    [
        *(operator.methodcaller(name) for name in ("Bool", "Int8", "UInt64", "Complex64")),
        lambda names: names.Float32(endianness="big"),
        lambda names: names.DateTime64(unit="s", scale_factor=10),
        lambda names: names.TimeDelta64(),
        lambda names: names.FixedLengthUTF32(length=3),
        lambda names: names.NullTerminatedBytes(length=3),
        lambda names: names.RawBytes(length=3),
        pytest.param(
            lambda names: names.Struct(fields=(("a", names.Int16()), ("b", names.Float64()))),
            marks=pytest.mark.skipif(
                not hasattr(zarr.dtype, "Struct"), reason="this zarr-python lacks `Struct`"
            ),
        ),
        lambda names: names.VariableLengthUTF8(),
        lambda names: names.VariableLengthBytes(),
    ],
)
def test_zarr_pythons_type_objects_and_their_json(make):
    theirs = make(zarr.dtype)
    expected = theirs.to_native_dtype()
    assert make(blazarr.dtype).to_native_dtype() == expected
    for given in (make(blazarr.dtype), theirs, theirs.to_json(zarr_format=3)):
        dtype = blazarr.create_array({}, shape=1, dtype=given).dtype
        assert np.can_cast(dtype, expected, "equiv")
    if not expected.names:
        given = theirs.to_json(zarr_format=2)
        assert blazarr.create_array({}, shape=1, dtype=given, zarr_format=2).dtype == expected
