"""Filters and variable-size items give the bytes and values that zarr-python gives."""

import itertools
import math

import numcodecs
import numpy as np
import pytest
import zarr
from peers import skip_if_older
from store_contents import chunks_in

import blazarr as bz

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning",
    "ignore::UserWarning",
    "ignore::FutureWarning",
)

SHAPE = (50, 31)
CHUNKS = (40, 21)
NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def sample(dtype, shape=SHAPE):
    """Values from 0 to 120, which every type holds."""
    dtype = np.dtype(dtype)
    values = np.random.default_rng(5).uniform(0, 120, shape)
    if dtype.kind == "b":
        return values > 60
    if dtype.kind == "c":
        values = values + 1j * values[::-1]
    return values.astype(dtype)


def assert_same_as_zarr_python(folder, values, *, compare_bytes=True, **options):
    """Both write an array, then a part of it, and each reads what the other wrote."""
    options = {"shape": SHAPE, "chunks": CHUNKS, "dtype": values.dtype, **options}
    ours, theirs = folder / "ours", folder / "theirs"
    for library, path in (bz, ours), (zarr, theirs):
        array = library.create_array(path, compressors=None, **options)
        array[...] = values
        array[35:45, 3:25] = values[:10, :22]
    if compare_bytes:
        assert chunks_in(ours) == chunks_in(theirs) != {}
    expected = zarr.open_array(theirs)[...]
    np.testing.assert_array_equal(zarr.open_array(ours)[...], expected)
    np.testing.assert_array_equal(bz.open_array(theirs)[...], expected)
    np.testing.assert_array_equal(bz.open_array(theirs)[7:9, 2:], expected[7:9, 2:])


def assert_same_as_numcodecs(folder, values, codec):
    array = bz.create_array(
        folder,
        shape=values.shape,
        chunks=values.shape,
        dtype=values.dtype,
        filters=[codec],
        compressors=None,
        fill_value=None,
        zarr_format=2,
        overwrite=True,
    )
    encoded = codec.encode(values)
    decoded = codec.decode(encoded).view(values.dtype)
    try:
        array[...] = values
    except ValueError:
        assert not np.allclose(decoded, values, rtol=0, atol=0.5), "numcodecs loses nothing"
        (folder / "0").write_bytes(encoded.tobytes())
    assert (folder / "0").read_bytes() == encoded.tobytes(), codec
    assert array[...].tobytes() == decoded.tobytes(), codec


NUMCODECS_FILTERS = [
    ("i4", "delta", {"dtype": "i4"}),
    ("u2", "delta", {"dtype": "uint16", "astype": "i1"}),
    ("f4", "delta", {"dtype": "f4"}),
    ("f2", "bitround", {"keepbits": 4}),
    ("f4", "bitround", {"keepbits": 0}),
    ("f4", "bitround", {"keepbits": 23}),
    ("f8", "bitround", {"keepbits": 12}),
    ("f4", "fixedscaleoffset", {"offset": 3.3, "scale": 100, "dtype": "f4", "astype": "i2"}),
    ("f8", "fixedscaleoffset", {"offset": 0, "scale": 1.7, "dtype": "f8"}),
    ("f4", "quantize", {"digits": 1, "dtype": "f4"}),
    ("?", "packbits", {}),
    ("f8", "astype", {"encode_dtype": "f2", "decode_dtype": "f8"}),
]


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(("dtype", "name", "settings"), NUMCODECS_FILTERS)
def test_numcodecs_filter(tmp_path, zarr_format, dtype, name, settings):
    if zarr_format == 2:
        codec = numcodecs.get_codec({"id": name, **settings})
    else:
        codec = {"name": f"numcodecs.{name}", "configuration": settings}
    assert_same_as_zarr_python(tmp_path, sample(dtype), filters=[codec], zarr_format=zarr_format)


@pytest.mark.parametrize("order", ["C", "F"])
def test_format_2_filters_in_a_row_see_bytes(tmp_path, order):
    filters = [
        numcodecs.FixedScaleOffset(offset=1, scale=50, dtype=">f8", astype=">i4"),
        numcodecs.Delta(dtype=">i4", astype="<i2"),
        numcodecs.Shuffle(2),
        numcodecs.Delta(dtype="u1"),
    ]
    assert_same_as_zarr_python(tmp_path, sample(">f8"), filters=filters, zarr_format=2, order=order)


def test_filter_inside_shards(tmp_path):
    delta = {"name": "numcodecs.delta", "configuration": {"dtype": "i4", "astype": "i2"}}
    assert_same_as_zarr_python(
        tmp_path, sample("i4"), filters=[delta], chunks=(10, 7), shards=CHUNKS, compare_bytes=False
    )


@pytest.mark.parametrize("decoded", NUMBERS)
def test_astype_casts_like_numpy(tmp_path, decoded):
    for encoded, order in itertools.product(NUMBERS, "<>"):
        values = sample(decoded, 600)
        # NumPy's result for a float out of an integer's range depends on the machine.
        if np.dtype(decoded).kind in "iu" and np.dtype(encoded).kind in "biu":
            values = np.frombuffer(np.random.default_rng(1).bytes(4800), decoded)
        assert_same_as_numcodecs(tmp_path, values, numcodecs.AsType(order + encoded, decoded))


@pytest.mark.parametrize(
    ("decoded", "encoded"),
    [
        *((dtype, dtype) for dtype in NUMBERS[1:]),
        *itertools.permutations(["i1", "u2", "i8", "u8"], 2),
        *itertools.permutations(["f2", "f4", "f8", "c8", "i2", "i4"], 2),
    ],
)
def test_delta_sums_in_numpys_type(tmp_path, decoded, encoded):
    values = np.sort(sample(decoded, 600)) if "u8" in (decoded, encoded) else sample(decoded, 600)
    assert_same_as_numcodecs(tmp_path, values, numcodecs.Delta(decoded, encoded))


@pytest.mark.parametrize("decoded", ["i1", "i2", "i8", "f2", "f4", "f8"])
def test_fixedscaleoffset_computes_in_numpys_type(tmp_path, decoded):
    settings = itertools.product([0, 7, 7.0, -0.3], [3, 3.0, 1.1], ["i2", "f2", "f4", "f8"])
    for offset, scale, encoded in settings:
        codec = numcodecs.FixedScaleOffset(offset, scale, decoded, encoded)
        assert_same_as_numcodecs(tmp_path, sample(decoded, 600), codec)


def test_quantize_has_numcodecs_step_for_any_digits(tmp_path):
    for digits in range(-40, 41):
        values = sample("f8", 20) * 10.0**-digits
        assert_same_as_numcodecs(tmp_path, values, numcodecs.Quantize(digits, "f8"))
    for decoded, encoded in itertools.product(["f2", "f4", ">f8"], repeat=2):
        codec = numcodecs.Quantize(2, decoded, encoded)
        assert_same_as_numcodecs(tmp_path, sample(decoded, 600), codec)


def test_packbits_of_every_length(tmp_path):
    for count in range(1, 26):
        assert_same_as_numcodecs(tmp_path, sample("?", count), numcodecs.PackBits())


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_bitround_of_any_bits(tmp_path, dtype):
    values = np.frombuffer(np.random.default_rng(2).bytes(8000), dtype)
    codec = numcodecs.BitRound(3)
    theirs = codec.decode(codec.encode(values))
    # numcodecs can round a number to infinity, and a NaN to anything.
    is_sound = (np.isnan(theirs) == np.isnan(values)) & (np.isinf(theirs) == np.isinf(values))
    assert_same_as_numcodecs(tmp_path, values[is_sound], codec)
    ours = bz.create_array({}, data=values, filters=[codec], zarr_format=2)[...]
    for kind in (np.isnan, np.isinf):
        np.testing.assert_array_equal(kind(ours), kind(values))


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("f2", {"offset": 1.1, "scale": 3.3}),
        ("f4", {"offset": -5, "scale": 0.1}),
        ("f8", {"scale": 1e-3}),
        ("i2", {"offset": 60, "scale": -7}),
        ("u8", {"scale": 2**57}),
    ],
)
def test_scale_offset(tmp_path, dtype, settings):
    skip_if_older("zarr", "3.2", "lacks the codec scale_offset")
    codec = {"name": "scale_offset", "configuration": settings}
    assert_same_as_zarr_python(tmp_path, sample(dtype), filters=[codec])


@pytest.mark.parametrize(
    "rounding",
    ["nearest-even", "nearest-away", "towards-zero", "towards-positive", "towards-negative"],
)
@pytest.mark.parametrize(
    ("dtype", "stored", "out_of_range"),
    [
        ("f4", "int16", None),
        ("f8", "uint8", "clamp"),
        ("f8", "int8", "wrap"),
        ("f8", "float32", None),
        ("f4", "float16", "clamp"),
        ("i4", "int8", "wrap"),
        ("i4", "float16", None),
    ],
)
def test_cast_value(tmp_path, dtype, stored, out_of_range, rounding):
    pytest.importorskip("cast_value_rs")
    values = (sample("f8") - 60) * 100
    values[::2] = np.round(values[::2]) / 2  # ties
    codec = bz.codecs.CastValue(data_type=stored, rounding=rounding, out_of_range=out_of_range)
    assert_same_as_zarr_python(tmp_path, values.astype(dtype), filters=[codec.to_dict()])


def test_floats_packed_into_bytes_keep_nan(tmp_path):
    scalar_map = {"encode": [["NaN", 0]], "decode": [[0, "NaN"]]}
    filters = [
        {"name": "scale_offset", "configuration": {"offset": -10, "scale": 0.1}},
        {"name": "cast_value", "configuration": {"data_type": "uint8", "scalar_map": scalar_map}},
    ]
    array = bz.create_array(
        tmp_path, shape=4, dtype="f8", fill_value=math.nan, filters=filters, compressors=None
    )
    array[1:] = [0, 1234, 2540]
    assert (tmp_path / "c/0").read_bytes() == bytes([0, 1, 124, 255])
    np.testing.assert_allclose(array[:], [math.nan, 0, 1230, 2540])
    with pytest.raises(ValueError, match="cannot be cast to uint8"):
        array[0] = 3000
    assert math.isnan(array[0])


def words():
    return np.array(["", "a", "naïve", "雪\0x", "long " * 40], "T")[sample("i4") % 5]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_strings(tmp_path, zarr_format):
    assert_same_as_zarr_python(tmp_path, words(), dtype=str, fill_value="", zarr_format=zarr_format)


def test_strings_in_shards(tmp_path):
    assert_same_as_zarr_python(
        tmp_path, words(), dtype=str, chunks=(10, 7), shards=CHUNKS, compare_bytes=False
    )


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_bytes(tmp_path, zarr_format):
    values = np.array([b"", b"\xff\0", b"abc" * 50], object)[sample("i4") % 3]
    dtype = zarr.dtype.VariableLengthBytes()
    assert_same_as_zarr_python(
        tmp_path, values, dtype=dtype, fill_value=b"", zarr_format=zarr_format
    )
