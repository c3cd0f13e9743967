"""engine="blazarr" against engine="zarr"."""

import asyncio
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from peers import is_older, need_rectilinear_grids, skip_if_older
from processes import run_python
from random_arrays import pick, random_slice

import blazarr as bz

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning",
    "ignore::zarr.errors.UnstableSpecificationWarning",
    "ignore:Failed to open Zarr store with consolidated",
)

SIZES = {"time": 6, "z": 4, "y": 9, "x": 11}


def generated(seed=0):
    random = np.random.default_rng(seed)
    field = random.normal(size=tuple(SIZES.values()))
    field[random.random(field.shape) < 0.1] = np.nan
    days = np.arange(6).astype("m8[D]")
    dataset = xr.Dataset(
        {
            "plain": (tuple(SIZES), field.astype("f4"), {"units": "K", "range": [1, 2]}),
            "packed": (tuple(SIZES), field),
            "masked": (("y", "x"), field[0, 0]),
            "counts": (("y", "x"), random.integers(4, size=(9, 11), dtype="i2")),
            "waves": ("x", np.where(np.arange(11) == 3, np.nan, np.arange(11) * (1 + 2j))),
            "flags": ("y", random.random(9) < 0.5),
            "waits": ("time", days.astype("m8[ns]")),
            "seen": ("z", np.array(["2001-02-03", "NaT", "1970-01-01", "2030-01-01"], "M8[ns]")),
            "names": ("z", np.array(["a", "", "Zürich", "東京"], object)),
            "fixed": ("z", np.array(["a", "bc", "", "déf"])),
            "raw": ("z", np.array([b"a", b"bc", b"", b"def"])),
            "scalar": ((), 2.5),
            "word": ((), "one"),
            "nothing": ("none", np.zeros(0)),
        },
        coords={
            "time": np.datetime64("2020-01-01", "ns") + days,
            "model_time": xr.date_range("2000", periods=3, calendar="noleap", use_cftime=True),
            "x": np.linspace(0, 1, 11),
            "area": (("y", "x"), random.random((9, 11))),
        },
        attrs={"title": "Généré", "nested": {"a": [1, None]}},
    )
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 1.0, "_FillValue": -9999}
    dataset["plain"].encoding = {"chunks": (2, 2, 4, 5)}
    dataset["packed"].encoding = {"chunks": (3, 1, 9, 4), **packing}
    dataset["masked"].encoding = {"_FillValue": -1e30}
    dataset["counts"].encoding = {"_FillValue": 3}
    dataset["waves"].encoding = {"_FillValue": complex(-1, -2)}
    return dataset


@pytest.fixture(scope="module", params=[2, 3])
def store(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("xarray") / "tree.zarr"
    root = generated()
    if request.param == 3:
        root["plain"].encoding["shards"] = (4, 4, 8, 5)
    children = {"/a": generated(1)[["masked"]].drop_vars("area"), "/a/b": xr.Dataset({"n": 1})}
    tree = xr.DataTree.from_dict({"/": root, **children, "/empty": xr.Dataset(attrs={"k": 1})})
    tree.to_zarr(path, zarr_format=request.param)
    return path


def both(path, opener=xr.open_dataset, **options):
    return opener(path, engine="blazarr", **options), opener(path, engine="zarr", **options)


def assert_same(ours, theirs):
    xr.testing.assert_identical(ours, theirs)
    for name, variable in theirs.variables.items():
        assert ours[name].dtype == variable.dtype, name
        assert ours[name].values.dtype == variable.values.dtype, name
        actual, expected = dict(ours[name].encoding), dict(variable.encoding)
        if expected.get("shards") and is_older("xarray", "2026.10"):  # it prefers inner chunks
            del actual["preferred_chunks"], expected["preferred_chunks"]
        np.testing.assert_equal(actual, expected, err_msg=name)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"decode_cf": False},
        {"mask_and_scale": False, "decode_times": False},
        {"decode_coords": False, "decode_timedelta": False},
        {"consolidated": False},
        {"consolidated": True, "group": "a"},
        {"consolidated": False, "group": "/a/b"},
        {"drop_variables": ["plain", "time"]},
        {"drop_variables": "plain"},
        {"use_zarr_fill_value_as_mask": False},
        {"use_zarr_fill_value_as_mask": True, "decode_cf": False},
        {"chunks": {}},
    ],
    ids=str,
)
def test_datasets_are_identical(store, options):
    is_format_3 = (store / "zarr.json").exists()
    if options.get("use_zarr_fill_value_as_mask") == is_format_3:  # the opposite of the default
        skip_if_older("xarray", "2026.10", "ignores use_zarr_fill_value_as_mask")
    if "chunks" in options and is_format_3:
        skip_if_older("xarray", "2026.10", "makes a Dask block of each chunk, not of each shard")
    ours, theirs = both(store, **options)
    assert {k: v.chunks for k, v in ours.items()} == {k: v.chunks for k, v in theirs.items()}
    assert ours.encoding == theirs.encoding
    assert_same(ours, theirs)


@pytest.mark.parametrize("group", [None, "a", "/"])
def test_trees_are_identical(store, group):
    xr.testing.assert_identical(*both(store, xr.open_datatree, group=group))
    ours, theirs = both(store, xr.open_groups, group=group)
    assert ours.keys() == theirs.keys()
    for path in theirs:
        assert_same(ours[path], theirs[path])


def random_step(random, variable):
    """One lazy operation, as a function."""
    if random.random() < 0.25:
        order = [variable.dims[i] for i in random.permutation(variable.ndim)]
        return lambda v: v.transpose(*order)
    key, lengths = {}, {f"p{random.integers(1 << 30)}": int(random.integers(1, 5)) for _ in "ab"}
    for name, length in variable.sizes.items():
        kind = random.integers(7) if length else 0
        if kind == 1:
            # xarray itself fails on an empty slice that runs backwards.
            part = random_slice(random, length)
            key[name] = part if range(length)[part] else slice(0)
        elif kind == 2:
            key[name] = int(random.integers(-length, length))
        elif kind == 3:
            key[name] = random.integers(-length, length, size=random.integers(1, 5))
        elif kind in (4, 5):
            dims = pick(random, [list(lengths)[:1], list(lengths)[1:], list(lengths)])
            indices = random.integers(-length, length, size=[lengths[d] for d in dims])
            key[name] = xr.Variable(dims, indices)
    return lambda v: v.isel(key)


@pytest.mark.parametrize("name", ["plain", "packed", "names"])
def test_chains_of_lazy_selections_give_what_memory_gives(store, name):
    random = np.random.default_rng(5)
    lazy = xr.open_dataset(store, engine="blazarr", cache=False)[name].variable
    loaded = xr.load_dataset(store, engine="zarr")[name].variable
    for _ in range(300):
        ours, expected = lazy, loaded
        for _ in range(random.integers(1, 4)):
            step = random_step(random, expected)
            ours, expected = step(ours), step(expected)
        xr.testing.assert_identical(ours.load(), expected)


def points(**axes):
    return {name: xr.Variable("point", indices) for name, indices in axes.items()}


@pytest.mark.parametrize("index", [9, -10])
def test_a_point_out_of_bounds_is_an_error(store, index):
    with pytest.raises(IndexError):
        xr.open_dataset(store, engine="blazarr")["plain"].variable[
            points(y=[0, index], x=[0, 1])
        ].load()


@pytest.mark.parametrize(
    ("select", "slices"),
    [
        (lambda v: v.transpose("x", "time", "y", "z"), 4),
        (lambda v: v.isel(points(y=[1, 5, 2], x=[7, 0, 3])), 2),
        (lambda v: v.T.isel(points(y=[1, 5, 2], x=[7, 0, 3])).isel(time=slice(None, None, -2)), 2),
    ],
)
@pytest.mark.parametrize("name", ["plain", "packed"])
def test_whole_axes_reach_the_engine_as_slices(store, monkeypatch, name, select, slices):
    ours, theirs = (select(dataset[name].variable) for dataset in both(store))
    keys, read = [], bz.Array.__getitem__
    monkeypatch.setattr(bz.Array, "__getitem__", lambda a, key: keys.append(key) or read(a, key))
    assert_array_equal(ours.values, theirs.values)
    (key,) = keys
    assert sum(isinstance(part, slice) for part in key) == slices
    assert all(part.size == 3 for part in key if not isinstance(part, slice))


@pytest.mark.parametrize(
    "opener",
    [
        lambda path, **options: xr.open_dataset(path, **options)["packed"],
        lambda path, **options: xr.open_datatree(path, **options)["packed"],
        lambda path, **options: xr.open_groups(path, **options)["/"]["packed"],
        lambda path, **options: xr.open_mfdataset([path], **options)["packed"],
        lambda path, chunk_cache, engine: xr.open_dataset(bz.open_group(path, cache=chunk_cache))[
            "packed"
        ],
    ],
)
@pytest.mark.parametrize("cache", ["1MiB", 1 << 20, bz.Cache("1MiB"), None])
def test_points_come_from_the_cache(store, opener, cache):
    variable = opener(store, engine="blazarr", chunk_cache=cache).variable
    wanted = points(time=[0, 5], z=[1, 2], y=[8, 0], x=[3, 10])
    variable[wanted].load()
    with bz.profile() as profile:
        variable[wanted].load()
    assert profile.stats["chunks_decoded"] == (0 if cache else 2)


def test_opening_reads_no_data(store):
    with bz.profile() as profile:
        options = {"decode_times": False, "create_default_indexes": False}
        xr.open_dataset(store, engine="blazarr", **options)["packed"].isel(time=2).transpose()
    assert profile.stats["reads"] == 0


def test_a_dataset_pickles_without_its_values(store):
    ours, theirs = both(store)
    assert len(pickle.dumps(ours["plain"].variable)) < 3000
    assert_same(pickle.loads(pickle.dumps(ours)), theirs)


def test_an_unpickled_dataset_keeps_its_shape_after_an_append(tmp_path):
    xr.Dataset({"v": ("t", np.arange(5))}).to_zarr(tmp_path)
    pickled = pickle.dumps(xr.open_dataset(tmp_path, engine="blazarr", cache=False))
    xr.Dataset({"v": ("t", [7, 8])}).to_zarr(tmp_path, append_dim="t")
    for key in (slice(None), slice(None, None, -2), -1, [-1, 0]):
        assert_array_equal(pickle.loads(pickled)["v"][key], np.arange(5)[key])


def test_loading_asynchronously(store):
    ours, theirs = (d.isel(points(y=[1, 2], x=[4, 3])).isel(time=[2, 0]) for d in both(store))
    xr.testing.assert_identical(asyncio.run(ours.load_async()), theirs)


def test_what_was_opened_can_be_written_with_the_same_layout(store, tmp_path):
    zarr_format = bz.open_group(store).metadata.zarr_format
    # With either engine, xarray writes these strings back to format 2 in a form it cannot read.
    ours, theirs = both(store, drop_variables="names" if zarr_format == 2 else None)
    ours.to_zarr(tmp_path / "ours", zarr_format=zarr_format)
    theirs.to_zarr(tmp_path / "theirs", zarr_format=zarr_format)
    assert_same(*(xr.open_dataset(tmp_path / name, engine="zarr") for name in ("ours", "theirs")))


def test_a_zip_file(store, tmp_path):
    file = shutil.make_archive(tmp_path / "data", "zip", store)
    assert_same(xr.open_dataset(file, engine="blazarr"), xr.open_dataset(store, engine="zarr"))


@pytest.mark.parametrize("group", [None, "a"])
def test_over_http(store, server, group):
    shutil.copytree(store, server.root / "tree")
    ours = xr.open_datatree(f"{server.url}/tree", engine="blazarr", group=group, chunk_cache="1MiB")
    theirs = xr.open_datatree(store, engine="zarr", group=group)
    xr.testing.assert_identical(pickle.loads(pickle.dumps(ours)), theirs)


def test_on_s3(store, minio, bucket):
    for file in filter(Path.is_file, store.rglob("*")):
        minio.client.upload_file(file, bucket, f"tree/{file.relative_to(store)}")
    options = {"storage_options": minio.options, "consolidated": False, "chunks": {}}
    ours = xr.open_dataset(f"s3://{bucket}/tree", engine="blazarr", **options)
    xr.testing.assert_identical(ours, xr.open_dataset(store, engine="zarr"))


def test_a_store_of_zarr_pythons():
    store = zarr.storage.MemoryStore()
    generated().to_zarr(store)
    assert_same(*both(store))


def test_chunks_that_differ_in_length(tmp_path):
    need_rectilinear_grids()
    layout = {"chunks": [[2, 5, 3], 4], "dimension_names": ["y", "x"]}
    bz.open_group(tmp_path).create_array("v", data=np.arange(70).reshape(10, 7), **layout)
    with zarr.config.set({"array.rectilinear_chunks": True}):
        ours, theirs = both(tmp_path, chunks={})
        assert ours["v"].chunks == ((2, 5, 3), (4, 3))
        assert_same(ours, theirs)


def test_dimensions_from_nczarr(tmp_path):
    group = bz.open_group(tmp_path, zarr_format=2, attributes={"_NCProperties": "x", "kept": 1})
    group.create_array("v", data=np.ones((2, 3)), attributes={"_nczarr_attr": {}})
    file = tmp_path / "v" / ".zarray"
    extra = {"_NCZARR_ARRAY": {"dimrefs": ["/y", "/g/x"]}}
    file.write_text(json.dumps(json.loads(file.read_text()) | extra))
    ours = xr.open_dataset(tmp_path, engine="blazarr")
    assert (ours["v"].dims, ours["v"].attrs, ours.attrs) == (("y", "x"), {}, {"kept": 1})


@pytest.mark.parametrize("stored", [2, 2.0, "AAAAAAAAAEA="])
def test_each_spelling_of_a_float_that_masks(tmp_path, stored):
    layout = {"dimension_names": ["x"], "attributes": {"_FillValue": stored}}
    bz.open_group(tmp_path).create_array("v", data=np.arange(3.0), **layout)
    assert_array_equal(xr.open_dataset(tmp_path, engine="blazarr")["v"], [0, 1, np.nan])


def test_errors_name_what_is_wrong(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        xr.open_dataset(tmp_path / "absent", engine="blazarr")
    group = bz.open_group(tmp_path)
    group.create_array("nameless", data=np.ones(3))
    layout = {"dimension_names": ["x"], "attributes": {"_FillValue": "?"}}
    group.create_array("odd", data=np.ones(3), **layout)
    with pytest.raises(KeyError, match="nameless.*dimension_names"):
        xr.open_dataset(tmp_path, engine="blazarr")
    with pytest.raises(bz.errors.MetadataError, match="odd.*_FillValue"):
        xr.open_dataset(tmp_path, engine="blazarr", drop_variables="nameless")
    with pytest.raises(TypeError, match="colour"):
        xr.open_dataset(tmp_path, engine="blazarr", colour=1)
    assert not xr.open_dataset(tmp_path, engine="blazarr", drop_variables=["nameless", "odd"])


def test_it_needs_no_zarr_python(store):
    script = """
import sys
sys.modules["zarr"] = sys.modules["numcodecs"] = None
import xarray
print(xarray.load_dataset(sys.argv[1], engine="blazarr")["scalar"].item())
"""
    result = run_python(script, store)
    assert result.stdout == "2.5\n", result.stderr
