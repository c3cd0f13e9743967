"""What a copy holds: values, layouts, formats, and their meaning for xarray."""

import json
import random

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from store_contents import chunks_in, files_in, noise, stored

import blazarr as bz

pytestmark = pytest.mark.filterwarnings(
    "ignore:Consolidated metadata", "ignore:Numcodecs codecs", "ignore:The data type"
)


def copied(source, target, **options):
    """Gives how many chunks were decoded and encoded."""
    with bz.profile() as profile:
        bz.copy(source, target, **options)
    report = bz.verify(target)
    assert report.ok and not report.stray, report
    return profile.stats["chunks_decoded"] + profile.stats["chunks_encoded"]


def assert_holds(place, values):
    for library in (bz, zarr):
        np.testing.assert_array_equal(library.open_array(place, mode="r")[...], values)


def random_layout(rng, shape, zarr_format):
    chunks = tuple(rng.choice([1, 2, 3, 7, length, length + 2]) for length in shape)
    sharded = zarr_format == 3 and shape and rng.random() < 0.5
    return {
        "zarr_format": zarr_format,
        "chunks": chunks,
        "shards": tuple(edge * rng.choice([1, 2, 5]) for edge in chunks) if sharded else None,
        "compressors": rng.choice([None, "zstd", "gzip", "blosc"]),
    }


@pytest.mark.parametrize("seed", range(120))
def test_any_layout_to_any_other(tmp_path, seed):
    rng = random.Random(seed)
    shape = tuple(rng.randint(1, 13) for _ in range(rng.choice([0, 1, 2, 2, 3, 3])))
    before, after = (random_layout(rng, shape, rng.choice([2, 3])) for _ in range(2))
    if before["zarr_format"] == 2:
        before["order"] = rng.choice("CF")
    else:
        before["dimension_names"] = rng.choice([None, list("xyz")[: len(shape)]])
    dtype = rng.choice(["u1", "<i2", ">i4", "<f8", ">f4", "<c8", "<U5", "T"])
    values = noise(shape, "i2").astype(dtype)
    fill = np.array(rng.choice([0, 9])).astype(dtype)[()]
    source = bz.create_array(tmp_path / "a", shape=shape, dtype=dtype, fill_value=fill, **before)
    part = tuple(slice(rng.choice([0, 0, length // 2]), None) for length in shape)
    source[part] = values[part]
    for option in ("chunks", "shards", "compressors"):
        if rng.random() < 0.4:
            after[option] = "keep"
    if after["chunks"] == "keep" and after["shards"] not in ("keep", None):
        after["shards"] = tuple(edge * rng.choice([1, 3]) for edge in before["chunks"])

    copied(source, tmp_path / "b", memory=rng.choice([None, 64, 512, 4096]), **after)
    assert_holds(tmp_path / "b", source[...])
    target = bz.open_array(tmp_path / "b")
    assert target.metadata.zarr_format == after["zarr_format"]
    assert target.chunks == (source.chunks if after["chunks"] == "keep" else after["chunks"])
    assert after["shards"] in ("keep", target.shards)


@pytest.mark.parametrize("options", [{}, {"shards": (8, 10)}, {"zarr_format": 2, "order": "F"}])
def test_a_plain_copy_is_the_same_bytes(tmp_path, options):
    stored(tmp_path / "a", name="g/x", attributes={"é": [1, float("nan")]}, **options)
    bz.create_array(tmp_path / "a", name="empty", shape=(0, 4), dtype="f4")
    bz.consolidate_metadata(tmp_path / "a")
    assert copied(tmp_path / "a", tmp_path / "b") == 0
    assert files_in(tmp_path / "b") == files_in(tmp_path / "a")


@pytest.mark.parametrize(
    "options",
    [
        {"compressors": numcodecs.Blosc("zstd", 3, numcodecs.Blosc.AUTOSHUFFLE)},
        {"compressors": numcodecs.Zlib(), "filters": [numcodecs.Shuffle(4)], "order": "F"},
        {"compressors": numcodecs.Zstd(), "filters": [numcodecs.Delta("<i4")]},
        {"compressors": None, "dtype": ">i4", "order": "F"},
        {"compressors": numcodecs.LZ4(), "dtype": str},
    ],
)
def test_formats_convert_without_decoding(tmp_path, options):
    options = {"dtype": "<i4", "shape": (5, 4, 3), "chunks": (2, 3, 2), "zarr_format": 2} | options
    source = zarr.create_array(tmp_path / "v2", **options)
    source[...] = values = noise(source.shape).astype(source.dtype)
    assert copied(tmp_path / "v2", tmp_path / "v3", zarr_format=3) == 0
    assert copied(tmp_path / "v3", tmp_path / "back", zarr_format=2) == 0
    assert_holds(tmp_path / "v3", values)
    assert_holds(tmp_path / "back", values)
    assert chunks_in(tmp_path / "back") == chunks_in(tmp_path / "v2")


@pytest.mark.parametrize(
    "options",
    [
        {"filters": [{"name": "transpose", "configuration": {"order": [1, 2, 0]}}]},
        {"filters": [{"name": "scale_offset", "configuration": {"offset": 5}}]},
        {"filters": ["delta"], "serializer": {"name": "bytes", "configuration": {"endian": "big"}}},
        {"chunks": [[1, 4], [2, 1, 1], [3]]},
        {"serializer": zarr.codecs.ShardingCodec(chunk_shape=(1, 3, 1)), "compressors": "gzip"},
        {"zarr_format": 2, "filters": [numcodecs.Delta("<i2")]},
    ],
)
def test_what_the_other_format_lacks_is_encoded_anew(tmp_path, options):
    values = stored(tmp_path / "a", (5, 4, 3), **{"chunks": (2, 3, 2)} | options)
    assert copied(tmp_path / "a", tmp_path / "b", zarr_format=5 - options.get("zarr_format", 3)) > 0
    assert_holds(tmp_path / "b", values)
    for name, change in {"c": {"chunks": (3, 2, 3)}, "d": {"compressors": "zlib"}, "e": {}}.items():
        copied(tmp_path / "a", tmp_path / name, **change)
        np.testing.assert_array_equal(bz.open_array(tmp_path / name)[...], values)


def test_resharding_decodes_nothing(tmp_path):
    values = stored(tmp_path / "0", (30, 20), (3, 2), compressors="gzip")
    for step, shards in enumerate([(9, 20), (15, 6), (-1, -1), None]):
        source, target = tmp_path / str(step), tmp_path / str(step + 1)
        assert copied(source, target, shards=shards, compressors="gzip", memory=1000) == 0
        assert_holds(target, values)
    assert files_in(tmp_path / "4") == files_in(tmp_path / "0")


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("options", [{}, {"compressors": "gzip"}, {"chunks": (1000, 1)}])
def test_absent_chunks_stay_absent_in_a_huge_grid(tmp_path, zarr_format, options):
    source = bz.create_array(
        tmp_path / "a",
        shape=(10**8,) * 2,
        chunks=(2, 2),
        dtype="u1",
        fill_value=None,
        zarr_format=2,
    )
    points = ([4, 10**7, 10**8 - 1], [10**6, 8, 10**8 - 1])
    source[points] = [1, 2, 3]
    bz.copy(source, tmp_path / "b", zarr_format=zarr_format, **options)
    assert bz.open_array(tmp_path / "b")[points].tolist() == [1, 2, 3]
    assert len(chunks_in(tmp_path / "b")) <= (6 if "chunks" in options else 3)


@pytest.mark.parametrize("shards", [None, (-1, -1, -1)])
def test_rechunking_across_axes_stays_in_memory_and_decodes_each_chunk_once(tmp_path, shards):
    values = stored(tmp_path / "a", (200, 200, 200), (1, 200, 200), compressors="lz4")
    with bz.profile() as profile:
        bz.copy(tmp_path / "a", tmp_path / "b", chunks=(-1, 10, 10), shards=shards, memory="4MiB")
    assert profile.stats["peak_bytes"] <= 4 << 20
    assert profile.stats["bytes_decoded"] < 2.5 * values.nbytes
    assert {path.name for path in (tmp_path / "b").iterdir()} == {"c", "zarr.json"}
    assert_holds(tmp_path / "b", values)


def test_lengths_apply_to_the_arrays_that_they_fit(tmp_path):
    stored(tmp_path / "a", name="map", dimension_names=["y", "x"], shards=(4, 10))
    stored(tmp_path / "a", (10,), (2,), name="x", dimension_names=["x"])

    def layouts(**options):
        copied(tmp_path / "a", tmp_path / "b", overwrite=True, **options)
        return [(array.chunks, array.shards) for _, array in bz.open_group(tmp_path / "b").arrays()]

    assert layouts(chunks=(2, 5)) == [((2, 5), (4, 10)), ((2,), None)]
    assert layouts(chunks={"y": -1, "x": 1}) == [((12, 1), (12, 3)), ((1,), None)]
    assert layouts(chunks=3, shards={"x": -1}) == [((3, 3), (3, 12)), ((3,), (12,))]
    assert layouts(chunks="auto", shards=None) == [((12, 10), None), ((10,), None)]


def test_fields_that_are_not_interpreted_survive(tmp_path):
    stored(tmp_path / "a", chunk_key_encoding={"name": "v2", "separator": "."})
    document = json.loads((tmp_path / "a/zarr.json").read_text())
    document["extra"] = {"must_understand": False, "note": 1}
    (tmp_path / "a/zarr.json").write_text(json.dumps(document))
    copied(tmp_path / "a", tmp_path / "b", chunks=(4, 4))
    document["chunk_grid"]["configuration"]["chunk_shape"] = [4, 4]
    assert json.loads((tmp_path / "b/zarr.json").read_text()) == document


def test_a_filter_may_not_change_values_unless_it_is_named(tmp_path):
    rounding = numcodecs.FixedScaleOffset(offset=0, scale=1, dtype="<f4", astype="<i2")
    options = {"shape": (8,), "chunks": (2,), "dtype": "f4", "fill_value": 0.5, "zarr_format": 2}
    source = bz.create_array(tmp_path / "a", filters=[rounding], **options)
    source[:2] = 7
    copied(source, tmp_path / "same", compressors="gzip")
    with pytest.raises(bz.errors.UnsupportedError, match="would change values"):
        bz.copy(source, tmp_path / "b", chunks=(4,))
    copied(source, tmp_path / "b", chunks=(4,), filters=None, overwrite=True)
    assert_holds(tmp_path / "b", source[...])
    copied(source, tmp_path / "c", chunks=(4,), filters=[rounding])
    assert_holds(tmp_path / "c", [7, 7, 0, 0, 0.5, 0.5, 0.5, 0.5])


def test_codecs_of_python(tmp_path):
    values = stored(tmp_path / "a", zarr_format=2, compressors=numcodecs.Base64())
    copied(tmp_path / "a", tmp_path / "b", chunks=(12, 1), memory=128)
    assert_holds(tmp_path / "b", values)


def sample_dataset():
    field = noise((6, 4), "f4")
    field[:3] = field[4, 1] = np.nan
    dataset = xr.Dataset(
        {
            "nan": (("time", "x"), field, {"units": "K"}),
            "sentinel": (("time", "x"), field.astype("f8")),
            "packed": (("time", "x"), field / 2),
            "counts": (("time", "x"), np.arange(24).reshape(6, 4) // 12),
            "flags": ("x", [True, False, False, True]),
            "wave": ("x", np.array([1 + 2j, 0, np.nan, 3])),
            "names": ("x", np.array(["a", "", "é", "dd"], dtype=object)),
            "codes": ("x", np.array(["a", "", "é", "dd"])),
            "scalar": ((), 0),
        },
        coords={"time": np.arange("2020-01-01", "2020-01-07", dtype="M8[D]").astype("M8[ns]")},
        attrs={"title": "sample"},
    )
    encoding = {
        "nan": {},
        "counts": {},
        "sentinel": {"_FillValue": -999.0},
        "packed": {"_FillValue": -1, "dtype": "i2", "scale_factor": 0.5},
    }
    return dataset, {name: given | {"chunks": (3, 2)} for name, given in encoding.items()}


@pytest.mark.parametrize("options", [{}, {"chunks": {"time": -1}}])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_xarray_opens_the_other_format_identical(tmp_path, zarr_format, options):
    dataset, encoding = sample_dataset()
    dataset.to_zarr(tmp_path / "a", zarr_format=zarr_format, encoding=encoding, consolidated=True)
    copied(tmp_path / "a", tmp_path / "b", zarr_format=5 - zarr_format, **options)
    copied(tmp_path / "b", tmp_path / "c", zarr_format=zarr_format)
    expected = xr.open_zarr(tmp_path / "a", chunks=None)
    assert expected["packed"].isnull().sum() == 13
    for name in "bc":
        found = xr.open_zarr(tmp_path / name, consolidated=True, chunks=None)
        xr.testing.assert_identical(found, expected)
        assert found.dtypes == expected.dtypes


def test_absent_chunks_keep_their_value_when_the_mask_becomes_the_fill(tmp_path):
    options = {"shape": (4,), "chunks": (2,), "dtype": "i2", "dimension_names": ["x"]}
    source = bz.create_array(tmp_path / "a", fill_value=7, attributes={"_FillValue": -1}, **options)
    source[:2] = -1
    copied(source, tmp_path / "b", zarr_format=2)
    assert_holds(tmp_path / "b", [-1, -1, 7, 7])
    assert bz.open_array(tmp_path / "b").fill_value == -1


def test_dimensions_of_nczarr(tmp_path):
    stored(tmp_path / "a", zarr_format=2, attributes={"_NCZARR_ATTR": {}, "units": "K"})
    document = json.loads((tmp_path / "a/.zarray").read_text())
    document["_NCZARR_ARRAY"] = {"dimrefs": ["/y", "/inner/x"]}
    (tmp_path / "a/.zarray").write_text(json.dumps(document))
    copied(tmp_path / "a", tmp_path / "b", zarr_format=3)
    target = zarr.open_array(tmp_path / "b")
    assert target.metadata.dimension_names == ("y", "x")
    assert dict(target.attrs) == {"units": "K", "_FillValue": 0}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_consolidated_metadata_above_the_target_is_updated(tmp_path, zarr_format):
    values = stored(tmp_path / "a", name="inner/x", zarr_format=zarr_format)
    bz.create_group(tmp_path / "b", zarr_format=zarr_format)
    store = bz.consolidate_metadata(tmp_path / "b").store_path
    bz.copy(tmp_path / "a", store / "new/tree")
    bz.copy(tmp_path / "a/inner/x", store / "y")
    group = zarr.open_consolidated(tmp_path / "b")
    for name in ("new/tree/inner/x", "y"):
        np.testing.assert_array_equal(group[name][...], values)
    assert bz.verify(tmp_path / "b").ok


@pytest.mark.parametrize(
    "values",
    [
        noise((3, 700, 900)),
        np.asfortranarray(noise((900, 700, 3), ">f4")),
        np.array(3.5),
        np.zeros((0, 4), "u1"),
        noise(5).astype("M8[s]"),
        noise(5, "<U7"),
        np.array([(1, 2.5)], [("it's", "<i2"), ('é"', ">f8")]),
        np.array([([1, 2], (3,))], [("名", "<i2", (2,)), ("inner", [("a", "u1")])]),
    ],
    ids=lambda values: f"{values.dtype.name}{values.shape}",
)
@pytest.mark.filterwarnings("ignore:Stored array in format")
def test_from_and_to_npy(tmp_path, values):
    np.save(tmp_path / "in.npy", values)
    bz.copy(tmp_path / "in.npy", tmp_path / "a", zarr_format=2 if values.dtype.names else "keep")
    np.testing.assert_array_equal(bz.open_array(tmp_path / "a")[...], values)
    bz.copy(tmp_path / "a", tmp_path / "out.npy", memory="1MiB")
    bz.copy(tmp_path / "in.npy", tmp_path / "direct.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), values)
    np.testing.assert_array_equal(np.load(tmp_path / "direct.npy"), values, strict=True)
    assert {path.name for path in tmp_path.iterdir()} == {"in.npy", "a", "out.npy", "direct.npy"}


@pytest.mark.parametrize("fill", [0, 7])
def test_absent_chunks_become_the_fill_value_in_npy(tmp_path, fill):
    source = bz.create_array(None, shape=(3, 10**6), chunks=(1, 10**5), dtype="i4", fill_value=fill)
    source[1, 5] = 1
    bz.copy(source, tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), source[...])


def test_zip_files_memory_and_stores_of_zarr_python(tmp_path):
    values = stored(tmp_path / "a", name="x")
    memory, theirs = bz.storage.MemoryStore(), zarr.storage.MemoryStore()
    bz.copy(tmp_path / "a", tmp_path / "a.zip", chunks=(12, 1), memory=128)
    bz.copy(tmp_path / "a.zip", memory, shards=(12, 5))
    bz.copy(memory, theirs, chunks=(1, 10), memory=128)
    bz.copy(theirs, tmp_path / "b")
    for store in (zarr.storage.ZipStore(tmp_path / "a.zip"), theirs, tmp_path / "b"):
        np.testing.assert_array_equal(zarr.open_array(store, path="x", mode="r")[...], values)
    assert not bz.verify(tmp_path / "a.zip").stray and not bz.verify(theirs).stray


@pytest.mark.parametrize("options", [{}, {"shards": (12, 5)}, {"chunks": (12, 1), "memory": 128}])
def test_from_a_web_server_to_s3_and_back(tmp_path, server, minio, bucket, options):
    values = stored(tmp_path / "a", name="x")
    (tmp_path / "a/x/c/0/0").unlink()
    values[:4, :5] = 0
    bz.consolidate_metadata(tmp_path / "a")
    bz.copy(f"{server.url}/a", tmp_path / "b", **options)
    url, reach = f"s3://{bucket}/copy", {"storage_options": minio.options}
    bz.copy(tmp_path / "a", url, **options, **reach)
    report = bz.verify(url, **reach)
    assert report.ok and not report.stray
    bz.copy(url, tmp_path / "c", **reach)
    assert files_in(tmp_path / "c") == files_in(tmp_path / "b")
    assert_holds(tmp_path / "c/x", values)
    with pytest.raises(ValueError, match="overlaps"):
        bz.copy(f"{url}/x", url, overwrite=True, **reach)


def test_only_the_stored_chunks_of_a_giant_shard_are_worked_on(tmp_path):
    shape = (1 << 17, 1 << 17)
    source = bz.create_array({}, shape=shape, chunks=(512, 512), shards=shape, dtype="u1")
    source[5, 5] = source[70_000, -1] = 1
    totals = set()
    bz.copy(source, tmp_path, chunks=1000, shards=None, progress=lambda _, n: totals.add(n))
    assert max(totals) < source.nbytes // 10
    assert set(chunks_in(tmp_path)) == {"c/0/0", "c/70/131"}
    assert bz.open_array(tmp_path).vindex[[5, 70_000], [5, -1]].tolist() == [1, 1]
