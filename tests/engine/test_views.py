"""`astype` and `decoded`, against NumPy and xarray."""

import pickle
import warnings

import ml_dtypes
import numpy as np
import pytest
import xarray as xr
import zarr
from dask_cluster import cluster
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_python
from random_arrays import DTYPES, pick, random_key
from random_views import REAL, assert_same_bits, random_stored, random_view
from store_contents import chunks_in, stop_copy

import blazarr as bz
from blazarr.errors import MetadataError, ReadOnlyError, StoreError, UnsupportedError

pytestmark = pytest.mark.filterwarnings(
    "ignore::xarray.SerializationWarning", "ignore::zarr.errors.ZarrUserWarning"
)

PACKING = {"scale_factor": 0.5, "add_offset": 10.0, "_FillValue": -9}
PACKED = np.array([[0, 2, 4, -9], [6, 8, -9, -9], [1, 1, 1, 1]], "i2")
UNPACKED = np.where(PACKED == -9, np.nan, PACKED * 0.5 + 10)


def packed(store=None, **options):
    options = {"attributes": PACKING | {"units": "K"}, "dimension_names": ["y", "x"]} | options
    return bz.create_array({} if store is None else store, data=PACKED, chunks=(2, 2), **options)


def valid_keys(random, values, count):
    for _ in range(count):
        key = random_key(random, values.shape)
        try:
            with warnings.catch_warnings(action="error"):
                values[key]
        except (IndexError, DeprecationWarning):
            continue
        yield key


@pytest.mark.parametrize("seed", range(12))
def test_views_give_what_numpy_gives(tmp_path, seed):
    random = np.random.default_rng(seed)
    for round_ in range(20):
        array, values = random_stored(random, pick(random, [{}, {}, tmp_path / str(round_)]))
        if random.random() < 0.5:
            array = bz.open_array(array.store, cache="16MiB")
        view, expected = random_view(random, array, values)
        assert_same_bits(view[...], expected)
        keys = list(valid_keys(random, expected, 8))
        keys.append(tuple(random.integers(n, size=700) for n in values.shape if values.size))
        for key in keys:
            assert_same_bits(
                np.asarray(view[key], expected.dtype), np.asarray(expected[key], expected.dtype)
            )
        together = bz.read_batch([(handle, key) for key in keys for handle in (view, array)])
        for key, seen, stored in zip(keys, together[::2], together[1::2], strict=True):
            assert_array_equal(np.asarray(seen, "f8"), np.asarray(expected[key], "f8"))
            assert_array_equal(stored, values[key])
        out = np.empty(expected.shape[::-1], expected.dtype).T
        assert_same_bits(view.read_async(out=out).result(), expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("stored", [*DTYPES, ">i2", ">f8"])
def test_a_plain_cast_is_numpys(stored):
    random = np.random.default_rng(0)
    values = np.concatenate([random.uniform(0, 127, 600), [0, 1]]).astype(stored)
    if values.dtype.kind in "iu":
        values[:2] = np.iinfo(stored).min, np.iinfo(stored).max
    array = bz.create_array({}, data=values, zarr_format=2, chunks=(600,))
    for dtype in [*DTYPES, ">u4"]:
        assert_same_bits(array.astype(dtype)[...], values.astype(dtype))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("narrow", ["f2", ml_dtypes.bfloat16])
def test_16_bit_floats_round_as_numpy_rounds(narrow):
    every = np.arange(2**16, dtype="u2").view(narrow)
    wide = bz.create_array({}, data=every).astype("f4")[...]
    assert_array_equal(wide, every.astype("f4"))
    finite = np.sort(wide[~np.isnan(wide)])
    ties = finite[:-1] / 2 + finite[1:] / 2
    near = [finite, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]
    values = np.concatenate([*near, np.float32([65519.99, 65520, 3.4e38, 1e-45, np.nan])])
    assert_same_bits(bz.create_array({}, data=values).astype(narrow)[...], values.astype(narrow))


def random_attributes(random, dtype, fill):
    markers = [3, 5.0, 7.5, -1, 1e20, [3, 4], float("nan")]
    choices = {
        "scale_factor": [0.1, 2.5, 1e-3],
        "add_offset": [273.15, -1.0, 5],
        "missing_value": markers,
        "_Unsigned": ["true", "false"],
    }
    attributes = {
        name: pick(random, values) for name, values in choices.items() if random.random() < 0.4
    }
    if dtype.kind in "iu" and dtype.itemsize < 8 and fill is None and random.random() < 0.5:
        return {"scale_factor": 3}
    if dtype.kind == "u":  # xarray cannot make a large `_FillValue` signed
        attributes.pop("_Unsigned", None)
    return attributes


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_decoded_gives_what_xarray_gives(tmp_path, zarr_format, seed):
    random = np.random.default_rng(seed)
    variables, encoding = {}, {}
    for i in range(30):
        dtype = np.dtype(pick(random, REAL))
        values = random.integers(-2, 9, (5, 70)).astype(dtype)
        if dtype.kind == "f":
            values[0, :4] = np.array([np.nan, 1e20, -0.0, np.inf]).astype(dtype)
        else:
            values[0, :3] = np.iinfo(dtype).max - np.arange(3, dtype=dtype)
        variables[f"v{i}"] = ("y", "x"), values
        fill = pick(random, [None, values[0, 0], values[0, 1], values[1, 0], dtype.type(0)])
        encoding[f"v{i}"] = {"_FillValue": fill, "chunks": (2, 40)}
    xr.Dataset(variables).to_zarr(
        tmp_path, encoding=encoding, zarr_format=zarr_format, consolidated=False
    )
    group = bz.open_group(tmp_path)
    for name, (_, values) in variables.items():
        group[name][...] = values
        group[name].attrs.update(
            random_attributes(random, values.dtype, encoding[name]["_FillValue"])
        )

    theirs = xr.open_dataset(tmp_path, engine="zarr", consolidated=False).load()
    ours = xr.open_dataset(tmp_path, engine="blazarr")
    filled = xr.open_dataset(tmp_path, engine="blazarr", masked=0)
    rounds = xr.decode_cf(
        xr.Dataset({"x": ((), np.float32(1e20), {"missing_value": 1e20})})
    ).x.isnull()
    for name, expected in theirs.items():
        assert_same_bits(ours[name], expected)
        assert_same_bits(filled[name], expected.fillna(0))
        assert ours[name].attrs == expected.attrs
        np.testing.assert_equal(
            *({k: e.encoding.get(k) for k in ("dtype", *PACKING)} for e in (ours[name], expected))
        )
        if (
            rounds or group[name].attrs.get("missing_value") != 1e20
        ):  # older versions mask no such value
            assert_same_bits(group[name].decoded()[...], expected)
            assert_same_bits(group[name].decoded(masked=0)[...], expected.fillna(0))


def test_xarray_reads_through_a_view_unless_told_not_to_decode(tmp_path):
    for name in "ab":
        packed(tmp_path, name=name)
    dataset = xr.open_dataset(tmp_path, engine="blazarr", mask_and_scale={"a": False})
    assert "Elementwise" not in repr(dataset["b"].variable._data.array.array)
    assert_same_bits(dataset["a"], PACKED)
    assert_same_bits(dataset["b"], UNPACKED)
    assert_same_bits(xr.open_dataset(tmp_path, engine="blazarr", mask_and_scale=False)["b"], PACKED)


def test_masked_in_xarray_is_lazy_and_leaves_coordinates_alone(tmp_path):
    gaps = np.array([1, np.nan])
    original = xr.Dataset({"u": ("x", gaps), "w": ("x", gaps * 1j)}, {"depth": ("x", gaps)})
    packing = {"dtype": "i1", "scale_factor": 0.001, "add_offset": 1.0, "_FillValue": -9}
    original.to_zarr(tmp_path / "a", encoding={"u": packing})
    with bz.profile() as profile:
        dataset = xr.open_dataset(tmp_path / "a", engine="blazarr", masked=0)
    assert profile.stats["chunks_decoded"] == 0
    dataset.to_zarr(tmp_path / "b")
    for seen in dataset, pickle.loads(pickle.dumps(dataset)), xr.open_zarr(tmp_path / "b"):
        xr.testing.assert_identical(seen.compute(), original.fillna(0))


@pytest.mark.parametrize("shards", [None, (20, 100, 90)])
def test_automatic_dask_tasks_are_whole_chunks_or_shards(tmp_path, shards):
    layout = {"shape": (7000, 500, 900), "chunks": (10, 50, 90), "shards": shards, "dtype": "i2"}
    bz.create_array(tmp_path, name="a", dimension_names=list("tyx"), attributes=PACKING, **layout)
    tasks = xr.open_dataset(tmp_path, engine="blazarr", chunks="auto")["a"].chunks
    assert max(map(len, tasks)) > 1
    for sizes, edge in zip(tasks, shards or layout["chunks"], strict=True):
        assert not (np.cumsum(sizes)[:-1] % edge).any()


def test_a_view_describes_itself_and_changes_nothing(tmp_path):
    array = bz.open_array(packed(tmp_path, fill_value=-9).store, mode="r+", cache="1MiB")
    view = array.decoded()
    assert (view.shape, view.chunks, view.dtype, view.cache) == ((3, 4), (2, 2), "f8", array.cache)
    assert np.isnan(view.fill_value)
    assert dict(view.attrs) == {"units": "K"}
    assert view.read_only
    assert view != array
    assert view == array.decoded() == pickle.loads(pickle.dumps(view))
    for change in (
        lambda: view.write(0),
        lambda: view.resize((1, 1)),
        lambda: view.append(UNPACKED),
        lambda: view.attrs.update(a=1),
        lambda: bz.StreamWriter({"x": view}),
    ):
        with pytest.raises(ReadOnlyError):
            change()
    with pytest.raises(ValueError, match="a view converts"):
        view.read(zero_copy=True)
    assert_same_bits(array[...], PACKED)


def test_views_work_wherever_an_array_is_read(tmp_path):
    view = packed(tmp_path / "a").decoded().astype("f4", offset=[1, 2, 3, 4], masked=-1)
    expected = np.nan_to_num(UNPACKED + np.arange(1, 5), nan=-1).astype("f4")
    for values in (
        view.decoded()[...],
        pickle.loads(pickle.dumps(view))[...],
        bz.dask.from_array(view).compute(),
        bz.PaddedReader([view, view]).read(1)[0],
        bz.from_array({}, data=view)[...],
        view.oindex[[0, 1, 2], :],
        np.array(list(view)),
    ):
        assert_same_bits(values, expected)


@pytest.mark.parametrize("source_format", [2, 3])
@pytest.mark.parametrize("target_format", [2, 3])
def test_the_copy_of_a_view_means_the_same_to_xarray(tmp_path, source_format, target_format):
    original = xr.Dataset({"t": (("y", "x"), UNPACKED)})
    encoding = {"t": {"dtype": "i2", "chunks": (2, 2)} | PACKING}
    original.to_zarr(tmp_path / "a", encoding=encoding, zarr_format=source_format)
    array = bz.open_array(tmp_path / "a/t")
    views = {
        "unpacked": array.decoded(),
        "filled": array.decoded(masked=0),
        "cast": array.astype("i4"),
    }
    bz.create_group(tmp_path / "b", zarr_format=target_format)
    for name, view in views.items():
        bz.copy(view, tmp_path / "b" / name, chunks=(3, 1))
        bz.from_array(tmp_path / "b", name=name + "2", data=view)
    for name, copied in xr.open_zarr(tmp_path / "b", consolidated=False).items():
        assert_same_bits(copied, np.nan_to_num(UNPACKED) if "filled" in name else UNPACKED)


@pytest.mark.parametrize("source_format", [2, 3])
@pytest.mark.parametrize("target_format", [2, 3])
@pytest.mark.parametrize(
    ("values", "attributes", "encoding", "cast", "expected"),
    [
        (np.int64([0, 1, 2]), {}, {}, "i2", [0, 1, 2]),
        (np.float64([0, 1, 2]), {}, {}, "u1", [0, 1, 2]),
        (np.float64([0, 1, 2]), {}, {}, "?", [False, True, True]),
        (np.float64([0, np.nan]), {}, {"_FillValue": -999.0}, "i4", [0, np.nan]),
        (np.float32([0, np.nan]), {}, {"_FillValue": 1e20}, "f2", [0, np.nan]),
        (np.float32([0, 1e20]), {"missing_value": 1e20}, {"_FillValue": None}, "f8", [0, np.nan]),
        (np.int8([0, -56]), {"_Unsigned": "true"}, {}, "i2", [0, -56]),
        (np.int8([0, -56]), {"_Unsigned": "true"}, {}, None, [0, 200]),
    ],
)
def test_markers_keep_their_meaning_through_a_cast(
    tmp_path, source_format, target_format, values, attributes, encoding, cast, expected
):
    original = xr.Dataset({"t": ("x", values, attributes)})
    original.to_zarr(tmp_path / "a", encoding={"t": encoding}, zarr_format=source_format)
    array = bz.open_array(tmp_path / "a/t")
    view = array.astype(cast) if cast else array.decoded()
    assert_array_equal(view.decoded()[...], expected)
    bz.create_group(tmp_path / "b", zarr_format=target_format)
    bz.copy(view, tmp_path / "b/copied")
    bz.from_array(tmp_path / "b", name="made", data=view)
    for copied in xr.open_zarr(tmp_path / "b", consolidated=False).values():
        assert_array_equal(copied, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["_FillValue", "missing_value"])
@pytest.mark.parametrize(
    ("dtype", "marker"), [("f4", -3.4028235e38), ("f4", -99999999), ("f4", 10**20), ("i2", 7.5)]
)
def test_a_marker_that_the_stored_type_rounds(tmp_path, name, dtype, marker):
    values = np.array([1, marker, 3]).astype(dtype)
    options = {"name": "v", "attributes": {name: marker}, "dimension_names": ["x"]}
    array = bz.create_array(tmp_path, data=values, **options)
    theirs = xr.open_dataset(tmp_path, engine="zarr", consolidated=False)["v"]
    assert_same_bits(xr.open_dataset(tmp_path, engine="blazarr")["v"], theirs)
    assert_same_bits(array.decoded()[...], theirs)
    if dtype == "f4":  # also where xarray takes it for a value
        assert_array_equal(array.interpolate([[0, 0.5]]), [1, np.nan])


def test_a_missing_value_may_be_spelled_as_zarr_spells_nan():
    array = bz.create_array({}, data=np.float32([1, np.nan]), attributes={"missing_value": "NaN"})
    assert_array_equal(array.decoded(masked=0)[...], [1, 0])


@pytest.mark.parametrize("dtype", ["i2", ">i2"])
@pytest.mark.parametrize(
    ("zarr_format", "marker"),
    [(2, {}), (3, {"_FillValue": -1}), (3, {"_FillValue": 65535}), (3, {"missing_value": 65535})],
)
def test_a_cast_never_unpacks_by_the_wrong_sign(dtype, zarr_format, marker):
    attributes = {"_Unsigned": "true", "scale_factor": 0.5} | marker
    options = {"attributes": attributes, "fill_value": -1, "zarr_format": zarr_format}
    array = bz.create_array({}, data=np.array([0, -2, -1], dtype), **options)
    for view in array, array.astype("u2"), array.astype(">i2"), array.astype("u2").astype("f4"):
        assert_array_equal(view.decoded()[...], [0, 32767, np.nan])
    for wider in array.astype("i4"), array.astype("f4"):
        assert "scale_factor" not in wider.attrs
        with pytest.raises(UnsupportedError, match="_Unsigned does not survive"):
            wider.decoded()


@pytest.mark.parametrize("target_format", [2, 3])
def test_what_replaces_the_markers_is_not_masked_again(tmp_path, target_format):
    attributes = {"missing_value": -9999.0, "_ARRAY_DIMENSIONS": ["x"]}
    values = np.float32([1, -9999, 0, 3])
    view = bz.create_array({}, data=values, attributes=attributes, zarr_format=2).decoded(masked=0)
    bz.create_group(tmp_path, zarr_format=target_format)
    bz.copy(view, tmp_path / "v")
    for seen in view, view.decoded(), xr.open_zarr(tmp_path, consolidated=False)["v"]:
        assert_array_equal(seen[...], [1, 0, 0, 3])


def test_masked_in_xarray_fills_durations_too(tmp_path):
    original = xr.Dataset({"age": ("x", np.array([5, "NaT"], "m8[ns]"))})
    original.to_zarr(tmp_path)
    filled = xr.open_dataset(tmp_path, engine="blazarr", masked=0, decode_timedelta=True)
    assert_array_equal(filled["age"], np.array([5, 0], "m8[ns]"))


def test_masking_alone_leaves_the_scale_to_be_applied():
    assert_same_bits(packed().astype("f4", masked=0).decoded()[...], UNPACKED)


def test_interpolation_goes_by_attributes_that_xarray_would_misuse():
    in_format_2 = packed(zarr_format=2, dimension_names=None)
    assert_array_equal(in_format_2.interpolate((0, [0, 2.5])), [10, np.nan])
    whole = bz.create_array({}, data=np.float32([0.25, 0.75]), attributes={"scale_factor": 3})
    assert whole.interpolate([0.5]) == 1.5


def test_copies_of_random_views(tmp_path):
    random = np.random.default_rng(0)
    for i in range(40):
        array, values = random_stored(random, {})
        view, expected = random_view(random, array, values)
        target = {}
        bz.copy(
            view,
            target,
            chunks=pick(random, ["keep", "auto", 7]),
            shards=None,
            zarr_format=3,
            memory=pick(random, [None, "8kB"]),
        )
        assert_same_bits(
            bz.open_array(target)[...], expected.astype(expected.dtype.newbyteorder("="))
        )
        if expected.dtype.kind != "V":
            bz.copy(view, tmp_path / f"{i}.npy")
            assert_array_equal(np.load(tmp_path / f"{i}.npy"), expected)


def test_a_copy_keeps_absent_chunks_absent_and_resumes_only_the_same_view(tmp_path):
    array = bz.create_array(tmp_path / "a", shape=(400, 10), chunks=(1, 10), dtype="u1")
    array[:300] = 1
    stop_copy(array.astype("f4", offset=1), tmp_path / "b")
    with pytest.raises(ValueError, match="cannot be resumed"):
        bz.copy(array.astype("f4", offset=2), tmp_path / "b", resume=True)
    with cluster() as client:
        bz.copy(array.astype("f4", offset=1), tmp_path / "b", resume=True, client=client)
    assert len(chunks_in(tmp_path / "b")) == 300
    assert_array_equal(zarr.open_array(tmp_path / "b")[...], array[...] + 1)


@pytest.mark.parametrize("cache", [None, "1MiB"])
def test_interpolation_never_takes_a_marker_for_a_value(cache):
    array = bz.open_array(packed().store, cache=cache)
    points = [0, 0, 0.5, 0.5, 1, 2], [1.5, 2, 0.5, 2, 1, 3]
    for _ in range(2):  # the second time, all chunks are cached
        for handle in array, array.decoded():
            assert_same_bits(handle.interpolate(points), np.array([11.5, 12, 12, np.nan, 14, 10.5]))
        assert array.decoded(masked=0).interpolate((0.5, 2)) == 6
        assert array.astype(array.dtype).interpolate((0.5, 2)) == -2.5


@pytest.mark.parametrize(("fill", "expected"), [(1e20, np.nan), (0, 1)])
def test_in_format_2_interpolation_masks_by_a_fill_value_that_was_chosen(fill, expected):
    options = {"fill_value": fill, "zarr_format": 2, "attributes": {"_ARRAY_DIMENSIONS": ["x"]}}
    array = bz.create_array({}, data=np.float32([2, fill]), **options)
    assert_same_bits(array.interpolate([[0, 0.5]]), np.float32([2, expected]))


def test_interpolating_a_view_is_interpolating_its_values():
    random = np.random.default_rng(0)
    for _ in range(40):
        array, values = random_stored(random, {})
        if not (values.size and values.ndim):
            continue
        view, expected = random_view(random, bz.open_array(array.store, cache="16MiB"), values)
        points = [random.uniform(0, n - 1, 300) for n in values.shape]
        plain = bz.create_array({}, data=expected.astype("f8")).interpolate(points)
        for _ in range(2):
            assert_allclose(view.interpolate(points), plain, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "options", "error", "says"),
    [
        ("U5", {}, UnsupportedError, "cannot convert int16"),
        (str, {}, UnsupportedError, "cannot convert int16"),
        ("c8", {"scale": 2}, UnsupportedError, "complex64"),
        ("i4", {"mask": 1}, ValueError, "int32 has no NaN"),
        ("f4", {"mask": 1e20}, ValueError, r"mask 1e\+20 is not a value of int16"),
        ("f4", {"mask": 0.5}, ValueError, "mask 0.5 is not"),
        ("u1", {"mask": 1, "masked": -1}, ValueError, "masked -1 is not a value of uint8"),
        ("f4", {"scale": [1, 2, 3]}, ValueError, r"scale has shape \(3,\)"),
        ("f4", {"offset": np.ones((1, 3, 4))}, ValueError, "offset has shape"),
        ("f4", {"scale": "2"}, TypeError, "scale must be real"),
        ("f4", {"masked": [0]}, TypeError, "one number"),
    ],
)
def test_what_cannot_be_converted_is_refused_at_once(dtype, options, error, says):
    with pytest.raises(error, match=says):
        packed().astype(dtype, **options)


@pytest.mark.parametrize("name", ["scale_factor", "add_offset", "_FillValue", "missing_value"])
def test_an_attribute_that_is_no_number_is_named(tmp_path, name):
    with pytest.raises(MetadataError, match=f"{tmp_path}.*{name} must be a number"):
        packed(tmp_path, attributes={name: "n/a"}).decoded()


def test_masks_of_64_bit_integers_are_exact():
    array = bz.create_array({}, data=np.array([2**64 - 1, 2**64 - 2], "u8"))
    assert array.astype("u8", mask=2**64 - 1, masked=0)[...].tolist() == [0, 2**64 - 2]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_view_never_unpacks_by_an_old_scale(tmp_path, zarr_format):
    options = {
        "dimension_names": None,
        "zarr_format": zarr_format,
        "fill_value": -9,
        "overwrite": True,
    }
    array = packed(tmp_path, **options)
    view = array.decoded()
    packed(tmp_path, attributes=PACKING | {"title": "new"}, **options)
    assert_same_bits(view[...], UNPACKED)
    packed(tmp_path, attributes=PACKING | {"add_offset": 0.0}, **options)
    for read in view.read, array.decoded().read, lambda: array.interpolate((0, 0)):
        with pytest.raises(StoreError, match="scale or mask has changed"):
            read()
    view.refresh()
    assert_same_bits(view[...], UNPACKED - 10)


PEAK = """
import re, sys, blazarr as bz
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
bz.configure(memory="16MiB", threads=2)
view = bz.open_array(sys.argv[1], mode="r").astype("f8", scale=0.5, mask=0)
before = peak()
assert view[...][-1, -1] == 0.5
assert peak() - before < view.nbytes / 2**20 + 16
"""


@pytest.mark.measures_memory
def test_a_converted_read_needs_no_array_of_the_stored_type(tmp_path):
    bz.create_array(tmp_path, shape=(64, 2**18), chunks=(1, 2**18), dtype="i4")[...] = 1
    result = run_python(PEAK, tmp_path)
    assert result.returncode == 0, result.stderr
