"""Pyramids, against a NumPy oracle."""

import contextlib
import itertools
import math
import signal
from collections import Counter
from fractions import Fraction

import dask.array
import h5py
import ml_dtypes
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from processes import run_python
from store_contents import files_in

import blazarr as bz

METHODS = ["mean", "mode", "max", "nearest"]
INTEGERS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]


def reduce_box(box, method):
    if method == "nearest":
        return box[0]
    if method == "max":
        return box.max()
    if method == "mode":
        values, counts = np.unique(box, return_counts=True)
        return values[counts.argmax()]
    if box.dtype.kind in "iu":
        return round(Fraction(sum(box.tolist()), box.size))
    return box.astype(np.clongdouble if box.dtype.kind == "c" else np.longdouble).mean()


def shrunk(values, factors, method="mean"):
    result = np.empty(
        [-(-n // f) for n, f in zip(values.shape, factors, strict=True)], values.dtype
    )
    with np.errstate(all="ignore"):
        for index in np.ndindex(result.shape):
            box = tuple(slice(i * f, (i + 1) * f) for i, f in zip(index, factors, strict=True))
            result[index] = reduce_box(values[box].ravel(), method)
    return result


def multiscale(group):
    return group.attrs.get("ome", group.attrs)["multiscales"][0]


def transformations(group, kind):
    steps = [level["coordinateTransformations"] for level in multiscale(group)["datasets"]]
    return [step[kind] for level in steps for step in level if step["type"] == kind]


def check_levels(place, values, method="mean"):
    """Reads with zarr-python. The scales tell which axes each level halves."""
    group = zarr.open_group(place, mode="r")
    scales = np.array(transformations(group, "scale"))
    np.testing.assert_array_equal(group["0"][...], values)
    for level, factors in enumerate((scales[1:] / scales[:-1]).astype(int), 1):
        values = shrunk(values, factors.tolist(), method)
        np.testing.assert_array_equal(group[str(level)][...], values)
    assert sorted(group.array_keys()) == sorted(map(str, range(len(scales))))


def volume(shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


def source_at(path, values, **options):
    return bz.create_array(path, data=values, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [*INTEGERS, "f2", "f4", "f8", ">i2", ">f4"])
def test_every_method_and_type_with_extreme_values(tmp_path, method, dtype):
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        # Each half has values of one size, so that the order of a sum does not matter.
        large = [limits.max, limits.max, limits.max, np.inf, np.nan]
        pools = [[0, 1, -3, 0.5], [limits.smallest_subnormal, 0], large, [limits.min]]
    else:
        limits = np.iinfo(dtype)
        low, high = [limits.min, limits.min + 1], [limits.max, limits.max - 1]
        pools = [[0, 1, 2, 3], low, high, low + high]
    random = np.random.default_rng(1)
    values = np.concatenate([random.choice(np.array(p, dtype), (2, 5, 67)) for p in pools])[:7]
    bz.pyramid(values, tmp_path, levels=2, method=method, chunks=(4, 4, 64))
    check_levels(tmp_path, values, method)


@pytest.mark.parametrize(
    ("dtype", "method"),
    [("?", "mode"), ("?", "max"), ("c8", "mean"), ("c16", "nearest"), ("bfloat16", "mean")],
)
def test_rarer_types(tmp_path, dtype, method):
    values = volume((9, 7)) % 2 * (3 + 1j if dtype[0] == "c" else 3)
    values = values.astype(getattr(ml_dtypes, dtype, dtype))
    image = bz.pyramid(source_at({}, values), tmp_path, levels=2, method=method)
    np.testing.assert_array_equal(image["1"][...], shrunk(values, (2, 2), method))


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_layout_and_memory(tmp_path, seed):
    random = np.random.default_rng(seed)
    rank = int(random.integers(2, 6))
    shape = tuple(random.integers(1, [3, 3, 14, 22, 30][-rank:]).tolist())
    values = volume(shape, "i2")
    # Some of the source's chunks are absent.
    values[..., : shape[-1] // 2] = 7 if seed % 2 else values[..., : shape[-1] // 2]
    edges = lambda most: tuple(random.integers(1, most, rank).tolist())  # noqa: E731
    source = source_at({}, values, chunks=edges(12), fill_value=7)
    chunks = edges(7)
    shards = [None, "auto", tuple(np.multiply(chunks, edges(4)).tolist())][seed % 3]
    method, memory = METHODS[seed % 4], int(random.choice([600, 4000, 1 << 20]))
    scale = random.choice([1, 1, 1.5, 2, 5], rank).tolist()
    options = {"chunks": chunks, "shards": shards, "method": method, "memory": memory}
    image = bz.pyramid(source, tmp_path, levels=1 + seed % 5, scale=scale, **options)
    check_levels(tmp_path, values, method)
    assert image["0"].chunks == chunks
    assert not bz.verify(tmp_path).stray


def test_coarse_axes_wait_and_levels_stay_aligned(tmp_path):
    options = {"scale": (2, 0.5, 0.5), "units": "µm", "chunks": (1, 4, 4, 4)}
    image = bz.pyramid(volume((2, 9, 33, 20)), tmp_path, **options)
    assert [image[str(level)].shape[1:] for level in range(5)] == [
        (9, 33, 20),
        (9, 17, 10),
        (9, 9, 5),
        (5, 5, 3),
        (3, 3, 2),
    ]
    scales = np.array(transformations(image, "scale"))
    assert scales.tolist()[2:] == [[1, 2, 2, 2], [1, 4, 4, 4], [1, 8, 8, 8]]
    assert transformations(image, "translation") == ((scales - scales[0]) / 2).tolist()
    assert multiscale(image)["axes"][:2] == [
        {"name": "c", "type": "channel"},
        {"name": "z", "type": "space", "unit": "micrometer"},
    ]


def test_defaults(tmp_path):
    image = bz.pyramid(np.ones((3, 1100, 600), "u1"), tmp_path / "a", axes="cyx")
    assert [(level.chunks, level.shards) for _, level in sorted(image.arrays())] == [
        ((1, 512, 512), (1, 1536, 1024)),
        ((1, 512, 300), (1, 1024, 300)),
        ((1, 275, 150), (1, 275, 150)),
    ]
    named = source_at({}, volume((3, 8, 8)), dimension_names=["time", "lat", "lon"])
    image = bz.pyramid(named, tmp_path / "b", levels=2, shards=(1, 6, 6), scale={"time": 60})
    assert (image["1"].shape, image["1"].shards) == ((3, 4, 4), (1, 6, 6))
    assert image["1"].metadata.dimension_names == ("time", "lat", "lon")
    assert transformations(image, "scale")[1] == [60, 2, 2]


def test_empty_regions_cost_nothing(tmp_path):
    side = 1 << 24
    source = bz.create_array({}, shape=(side,) * 2, chunks=(64, 64), dtype="u1", fill_value=3)
    source[-2:, -2:] = 203
    image = bz.pyramid(source, tmp_path, chunks=64, shards=None)
    assert len(image) == 19
    assert all(level.nchunks_initialized <= 1 for _, level in image.arrays())
    assert [image[str(level)][-1, -1] for level in range(4)] == [203, 203, 53, 16]
    assert image["2"][-1, -2] == 3


class Counted:
    def __init__(self, values, chunks=None):
        self._values, self.reads = values, np.zeros(values.shape, int)
        self.shape, self.dtype, self.chunks = values.shape, values.dtype, chunks

    def __getitem__(self, box):
        self.reads[box] += 1
        return self._values[box]


@pytest.mark.parametrize("chunks", [None, (1, 40, 50), (8, 8, 8)])
def test_the_source_is_read_once(tmp_path, chunks):
    values = volume((20, 40, 50))
    source = Counted(values, chunks)
    bz.pyramid(source, tmp_path, chunks=8, shards=None)
    assert (source.reads == 1).all()
    check_levels(tmp_path, values)


@pytest.mark.parametrize("shards", [None, 16])
def test_each_object_is_written_once(shards):
    written = Counter()

    class Store(zarr.storage.MemoryStore):
        async def set(self, key, value, *rest):
            written[key] += 1
            await super().set(key, value, *rest)

    bz.pyramid(volume((20, 40, 50)), Store(), chunks=8, shards=shards, memory="32KiB")
    assert {count for key, count in written.items() if "/c/" in key} == {1}


def test_views_files_and_objects_of_other_libraries(tmp_path):
    h5py, tifffile = (pytest.importorskip(name, reason="absent") for name in ("h5py", "tifffile"))
    values = volume((5, 34, 40), "u2")
    np.save(tmp_path / "a.npy", values)
    tifffile.imwrite(tmp_path / "a.tif", values, tile=(16, 16), metadata={"axes": "CYX"})
    with h5py.File(tmp_path / "a.h5", "w") as file, tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        sources = [
            tmp_path / "a.npy",
            source_at({}, values.astype("f4")).astype("u2"),
            file.create_dataset("plain", data=values),
            file.create_dataset("chunked", data=values, chunks=(2, 9, 9), compression="gzip"),
            zarr.array(values, chunks=(2, 9, 9)),
            tiff,
        ]
        for number, source in enumerate(sources):
            image = bz.pyramid(source, tmp_path / str(number), levels=3)
            check_levels(tmp_path / str(number), values)
    assert image["2"].shape == (5, 9, 10)


def test_a_tiff_is_put_in_order_and_keeps_its_sizes(tmp_path):
    tifffile = pytest.importorskip("tifffile", reason="tifffile is not installed")
    values = volume((5, 6, 8, 3))
    sizes = {"axes": "ZYXS", "PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    for name, metadata in {"a.tif": None, "a.ome.tif": sizes}.items():
        tifffile.imwrite(tmp_path / name, values, metadata=metadata, photometric="rgb")
        with tifffile.TiffFile(tmp_path / name) as file:
            image = bz.pyramid(file, tmp_path / "a", levels=2, overwrite=True)
        assert image["0"].metadata.dimension_names == tuple("czyx")
        check_levels(tmp_path / "a", values.transpose(3, 0, 1, 2))
    assert transformations(image, "scale") == [[1, 2, 0.5, 0.5], [1, 2, 1, 1]]


def test_channels_that_a_source_names_are_not_averaged(tmp_path):
    h5py, xr = (pytest.importorskip(name, reason="absent") for name in ("h5py", "xarray"))
    values, names = volume((3, 8, 8)), ["channel", "y", "x"]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        labelled = file.create_dataset("a", data=values)
        for dimension, name in zip(labelled.dims, names, strict=True):
            dimension.label = name
        stored = zarr.create_array({}, data=values, dimension_names=names)
        for source in labelled, stored, xr.DataArray(values, dims=names):
            assert bz.pyramid(source, {}, levels=2)["1"].shape == (3, 4, 4)
    with pytest.raises(ValueError, match="'band' may be of"):
        bz.pyramid(xr.DataArray(values, dims=["y", "x", "band"]), {})


def test_the_finest_axis_is_found_by_its_unit_and_has_a_length():
    units = ("um", "nm", "nm")
    image = bz.pyramid(volume((8, 8, 8)), {}, levels=2, scale=(1, 250, 250), units=units)
    assert image["1"].shape == (8, 4, 4)
    flat = bz.pyramid(volume((1, 8, 8)), {}, levels=2, scale={"y": 6.5, "x": 6.5})
    assert flat["1"].shape == (1, 4, 4)


def test_an_error_of_the_source_comes_through(tmp_path):
    class Failing(Counted):
        def __getitem__(self, box):
            if box[0].start == 1:
                raise PermissionError("no plane 1")
            return super().__getitem__(box)

    with pytest.raises(PermissionError, match="no plane 1"):
        bz.pyramid(Failing(volume((8, 4, 4)), (1, 4, 4)), tmp_path)
    with pytest.raises(bz.errors.MetadataError):
        bz.open_group(tmp_path, mode="r")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"axes": "yxc"}, "time first, then channels, then space"),
        ({"axes": "ctx"}, "two or three spatial"),
        ({"axes": "zxx"}, "no two may have one name"),
        ({"axes": "qyx"}, "not in 'tczyx'"),
        ({"axes": "yx"}, "names 2 axes"),
        ({"scale": (1, 0, 1)}, "positive"),
        ({"scale": -1}, "positive"),
        ({"scale": math.nan}, "positive"),
        ({"scale": math.inf}, "positive"),
        ({"scale": (1, 1)}, "2 values do not fit"),
        ({"units": {"w": "meter"}}, "'w' is not among"),
        ({"levels": 0}, "levels must be"),
        ({"method": "median"}, "method must be"),
        ({"version": "0.3"}, "version must be"),
        ({"version": "0.4", "shards": 4, "chunks": 2}, "[Ss]hard"),
        ({"chunks": (0, 1, 1)}, "a length is positive"),
        ({"source": np.ones((4, 4), bool)}, "bool has no mean"),
        ({"source": np.full((4, 4), "a")}, "has no mean"),
        ({"source": np.ones((4, 4), "c8"), "method": "max"}, "has no max"),
        ({"source": np.ones(4)}, "2 to 5 axes"),
        ({"source": np.ones((4, 0))}, "no elements"),
        ({"source": source_at({}, np.ones((2, 2, 2)), dimension_names="byx")}, "give axes"),
        ({"source": bz.create_group({})}, "no OME-Zarr image"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_erased(tmp_path, options, cause):
    source_at(tmp_path, volume((2, 2)))
    before = files_in(tmp_path)
    with pytest.raises(ValueError, match=cause):
        bz.pyramid(**{"source": volume((4, 4, 4))} | options, target=tmp_path, overwrite=True)
    assert files_in(tmp_path) == before


def test_the_target_is_kept_unless_it_is_overwritten_and_never_is_the_source(tmp_path):
    values = volume((9, 9))
    bz.pyramid(values, tmp_path / "a", levels=3)
    with pytest.raises(bz.errors.ContainsGroupError):
        bz.pyramid(values, tmp_path / "a")
    with pytest.raises(ValueError, match="overlap"):
        bz.pyramid(tmp_path / "a", tmp_path / "a", overwrite=True)
    bz.pyramid(values + 1, tmp_path / "a", levels=2, overwrite=True)
    check_levels(tmp_path / "a", values + 1)


@pytest.mark.parametrize("shards", [None, 32])
def test_it_resumes_after_kills_at_any_time(tmp_path, shards):
    values = volume((20, 40, 50))
    source_at(tmp_path / "a", values, chunks=(1, 40, 50))
    script = f"""if True:
        import os, sys, threading, blazarr
        threading.Timer(float(sys.argv[3]), os.kill, (os.getpid(), 9)).start()
        blazarr.pyramid(*sys.argv[1:3], chunks=4, shards={shards}, memory=8000, resume=True)
        os._exit(0)"""
    for kills in itertools.count():
        result = run_python(script, tmp_path / "a", tmp_path / "b", 0.002 * 2**kills)
        assert result.returncode in (0, -signal.SIGKILL), result.stderr
        document = tmp_path / "b/zarr.json"
        if document.exists() and "unfinished" not in document.read_text():
            break
    assert kills > 0
    check_levels(tmp_path / "b", values)
    assert not bz.verify(tmp_path / "b").stray


def test_a_resume_must_be_of_the_same_values(tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    values = volume((8, 40))
    with pytest.raises(KeyboardInterrupt):
        bz.pyramid(values, tmp_path, levels=2, progress=stop)
    changed = values.copy()
    changed[-1, -1] += 1
    with pytest.raises(ValueError, match="has changed"):
        bz.pyramid(changed, tmp_path, levels=2, resume=True)
    with pytest.raises(ValueError, match="other options"):
        bz.pyramid(values, tmp_path, levels=2, method="max", resume=True)
    reports = []
    bz.pyramid(values, tmp_path, levels=2, resume=True, progress=lambda *at: reports.append(at))
    assert reports[-1] == (values.nbytes, values.nbytes)
    check_levels(tmp_path, values)


def test_on_a_dask_cluster(tmp_path):
    pytest.importorskip("distributed", reason="Dask is not installed")
    from dask_cluster import cluster

    values = volume((20, 40, 50))
    with cluster() as client:
        for name, source in {"b": source_at(tmp_path / "a", values, chunks=8), "c": values}.items():
            bz.pyramid(source, tmp_path / name, chunks=8, memory="16KiB", client=client)
            check_levels(tmp_path / name, values)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize(
    "source", ["masked", "netCDF", "h5py", "xarray", "2", "3", "zarr 2", "zarr 3"]
)
def test_packed_and_masked_values_are_decoded_before_they_are_blended(tmp_path, source, version):
    values = np.array([[0, 0.5, 1, 1], [0.5, 1, 1, np.nan]])
    dataset = xr.Dataset({"v": (("y", "x"), values)})
    encoding = {"v": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -999}}
    openers = {
        "netCDF": netCDF4.Dataset,
        "h5py": h5py.File,
        "xarray": lambda file: xr.open_dataset(file, mask_and_scale=False),
    }
    with contextlib.ExitStack() as stack:
        if source == "masked":
            given = np.ma.masked_greater(np.nan_to_num(values, nan=1e20), 9)
        elif source in openers:
            dataset.to_netcdf(tmp_path / "a.nc", encoding=encoding)
            given = stack.enter_context(openers[source](tmp_path / "a.nc"))["v"]
        else:
            zarr_format = int(source[-1])
            dataset.to_zarr(
                tmp_path / "a", zarr_format=zarr_format, encoding=encoding, consolidated=False
            )
            given = zarr.open_array(tmp_path / "a/v") if "zarr" in source else tmp_path / "a/v"
        image = bz.pyramid(given, tmp_path / "image", levels=2, version=version)
    np.testing.assert_array_equal(image["0"][...], values)
    np.testing.assert_array_equal(image["1"][...], [[0.5, np.nan]])
    assert dict(image["1"].attrs) == {}


def test_masked_integers_become_floats(tmp_path):
    image = bz.pyramid(np.ma.masked_equal(np.array([[1, 2], [3, 9]], "u1"), 9), tmp_path, levels=1)
    expected = np.array([[1, 2], [3, np.nan]], "f4")
    np.testing.assert_array_equal(image["0"][...], expected, strict=True)


def test_gaps_in_a_later_block_are_kept_or_refused(tmp_path):
    values = np.ma.array(np.full((10, 4), 10, "i2"))
    values[2, 0] = np.ma.masked
    blocks = dask.array.from_array(values, (2, 4))
    image = bz.pyramid(blocks, tmp_path / "dask", levels=1)
    np.testing.assert_array_equal(image["0"][...], values.astype("f4").filled(np.nan))
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 64)
        file.createDimension("x", 4)
        labels = file.createVariable("labels", "i8", ("y", "x"))
        labels[:] = 2**53 + 1
        image = bz.pyramid(labels, tmp_path / "labels", levels=2, method="mode")
    assert image["1"][0, 0] == 2**53 + 1
    unannounced = dask.array.from_array(values, (2, 4), meta=np.empty((0, 0), "i2"))
    with pytest.raises((ValueError, bz.errors.StoreError), match="has gaps"):
        bz.pyramid(unannounced, tmp_path / "refused", levels=1)
