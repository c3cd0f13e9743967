"""The functions that create and open arrays, against zarr-python."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from peers import is_older, need_rectilinear_grids, skip_if_older

import blazarr as bz

both = pytest.mark.parametrize("zarr_format", [2, 3])


@pytest.fixture(autouse=True)
def _quiet_zarr_python():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=zarr.errors.ZarrUserWarning)
        warnings.filterwarnings("ignore", category=zarr.errors.UnstableSpecificationWarning)
        yield


def outcome(call):
    """What a script sees: the kind of node, or the names by which it can catch the error."""
    try:
        return {type(call()).__name__}
    except (ValueError, OSError, TypeError) as error:
        return {kind.__name__ for kind in type(error).__mro__}


@both
@pytest.mark.parametrize("mode", [None, "r", "r+", "a", "w", "w-", "bad"])
@pytest.mark.parametrize("present", ["nothing", "array", "group"])
@pytest.mark.parametrize("function", ["open", "open+shape", "open_array+shape", "open_group"])
def test_modes(tmp_path, zarr_format, mode, present, function):
    name, _, with_shape = function.partition("+")
    options = {"zarr_format": zarr_format} | ({"mode": mode} if mode else {})
    options |= {"shape": (2,), "dtype": "i4"} if with_shape else {}
    if (function, present, zarr_format) == ("open+shape", "group", 3) and mode not in ("w", "w-"):
        pytest.skip("zarr-python fails here while passing `shape` on to open_group")
    if (function, present, mode) == ("open", "nothing", "w-"):
        pytest.skip("zarr-python fails here for want of a `shape`, where a group is meant")
    if mode == "bad":
        skip_if_older("zarr", "3.2", "checks the mode with an `assert`")
    seen = {}
    for library in (zarr, bz):
        path = tmp_path / library.__name__
        path.mkdir()
        if present == "array":
            zarr.create_array(path, data=np.arange(5), zarr_format=zarr_format)
        elif present == "group":
            zarr.create_group(path, zarr_format=zarr_format)
        seen[library] = outcome(lambda: getattr(library, name)(path, **options))  # noqa: B023
        files = sorted(p.name for p in path.rglob("*") if p.name != ".zattrs")
        seen[library] |= {str(files)}
    assert seen[zarr] <= seen[bz]


def test_importing_needs_only_numpy():
    optional = "{'zarr', 'numcodecs', 'ml_dtypes', 'xarray', 'dask'}"
    script = f"import sys, blazarr; blazarr.ones(3)[:]; assert not {optional} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=Path(bz.__file__).parents[1], check=True)


SHORTHANDS = [
    {"shape": (10, 7), "chunks": 4},
    {"shape": np.array([10, 7]), "chunks": [np.int8(4), -1]},
    {"shape": (10, 7), "chunks": False},
    {"shape": (10, 7), "chunks": (2, 2), "shards": (4, -1)},
]
LAYOUTS = [
    *SHORTHANDS,
    {"shape": 10, "chunks": 3},
    {"shape": (), "chunks": ()},
    {"shape": (0, 4), "chunks": (2, 2)},
    {"shape": (3000, 2000)},
    {"shape": (10, 7), "chunks": (2, 2), "shards": (4, 6)},
    {"shape": (100, 7), "chunks": (2, 2), "shards": "auto"},
    {"shape": (10, 7), "chunks": (2, 2), "shards": {"shape": (4, 4), "index_location": "start"}},
    {"shape": (10, 7), "chunks": (5, 5), "zarr_format": 2, "order": "F"},
    {"shape": (10, 7), "chunks": (5, 5), "name": "/a//b/"},
]
PROPERTIES = [
    "shape",
    "ndim",
    "size",
    "dtype",
    "nbytes",
    "chunks",
    "shards",
    "cdata_shape",
    "nchunks",
    "nchunks_initialized",
    "order",
    "fill_value",
    "path",
    "name",
    "basename",
    "read_only",
]
if not is_older("zarr", "3.2"):
    PROPERTIES += ["read_chunk_sizes", "write_chunk_sizes"]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_properties(layout):
    if any(layout is shorthand for shorthand in SHORTHANDS):
        skip_if_older("zarr", "3.2", "needs a positive length for each axis of a chunk")
    ours, theirs = (library.create_array({}, dtype="i2", **layout) for library in (bz, zarr))
    for array in (ours, theirs):
        array[tuple(slice(0, 5) for _ in array.shape)] = 1
    for name in PROPERTIES:
        assert getattr(ours, name) == getattr(theirs, name), name


@pytest.mark.parametrize(
    "layout", [{"chunks": [[1, 2, 3], 3]}, {"chunks": (1, 2), "shards": [[1, 2, 3], 4]}]
)
def test_irregular_grids(tmp_path, layout):
    need_rectilinear_grids()
    data = np.arange(24).reshape(6, 4)
    ours = bz.create_array(tmp_path, data=data, **layout)
    with zarr.config.set({"array.rectilinear_chunks": True}):
        theirs = zarr.open_array(tmp_path)
    np.testing.assert_array_equal(theirs[:], data)
    for name in ("cdata_shape", "nchunks", "read_chunk_sizes", "write_chunk_sizes"):
        assert getattr(ours, name) == getattr(theirs, name), name
    ours[1:3] = data[1:3] = 0
    assert 0 < ours.nchunks_initialized == theirs.nchunks_initialized < ours.nchunks
    copy = bz.from_array({}, data=ours)
    assert copy.metadata == ours.metadata
    np.testing.assert_array_equal(copy[:], data)


def test_automatic_shards_follow_the_target_size():
    found = []
    for library in (bz, zarr):
        with library.config.set({"array.target_shard_size_bytes": 1000}):
            options = {"shape": (90, 90, 90), "chunks": (2, 2, 2), "shards": "auto", "dtype": "u1"}
            found.append(library.create_array({}, **options).shards)
    assert found == [(10, 10, 10)] * 2


FILL_VALUES = [
    ("?", True),
    ("u8", 2**64 - 1),
    ("i8", -(2**63)),
    ("i4", 3.0),
    ("i2", np.int64(7)),
    ("f2", 0.1),
    ("f4", np.nan),
    ("f4", "NaN"),
    ("f8", -np.inf),
    ("f8", -0.0),
    ("c8", complex(1, np.inf)),
    ("M8[s]", "2020-01-02"),
    ("M8[ns]", np.datetime64("NaT", "ns")),
    ("m8[ms]", np.timedelta64(2, "s")),
    ("U3", "é☃"),
    ("S3", b"\xff"),
    ("V2", b"ab"),
    (str, "snow ☃"),
    ("variable_length_bytes", b"\x00\xff"),
    ([("a", "<i2"), ("b", "<f4")], (1, 2.5)),
]


@both
@pytest.mark.parametrize(("dtype", "fill_value"), FILL_VALUES, ids=str)
def test_fill_values(tmp_path, zarr_format, dtype, fill_value):
    if isinstance(dtype, list) and zarr_format == 3:
        skip_if_older("zarr", "3.2", "lacks the data type `struct`")
    options = {"shape": 2, "dtype": dtype, "fill_value": fill_value, "zarr_format": zarr_format}
    ours = bz.create_array(tmp_path, **options)
    theirs = zarr.open_array(tmp_path)
    expected = np.array([fill_value] * 2, dtype=theirs.dtype)
    assert ours.dtype == theirs.dtype
    for values in (ours[:], theirs[:], np.array([ours.fill_value] * 2, dtype=ours.dtype)):
        assert repr(values) == repr(expected)


def test_no_fill_value():
    assert bz.zeros(2, zarr_format=2).fill_value == 0
    assert bz.create(2, fill_value=None, zarr_format=2).fill_value is None
    assert bz.create(2, fill_value=None).fill_value == 0
    assert bz.zeros(2, dtype=str)[:].tolist() == ["", ""]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"shape": None}, ValueError),
        ({"dtype": None}, ValueError),
        ({"data": np.ones(3)}, ValueError),
        ({"shape": -1}, ValueError),
        ({"shape": 1.5}, TypeError),
        ({"shape": 2**70}, bz.errors.LimitError),
        ({"dtype": "nonsense"}, bz.errors.UnsupportedError),
        ({"chunks": 0}, ValueError),
        ({"chunks": -2}, ValueError),
        ({"chunks": (1, 1)}, ValueError),
        ({"chunks": "big"}, ValueError),
        ({"chunks": 2, "shards": 3}, ValueError),
        ({"chunks": 2, "shards": 4, "zarr_format": 2}, ValueError),
        ({"fill_value": 300}, ValueError),
        ({"fill_value": 1.5}, ValueError),
        ({"fill_value": [1, 2]}, ValueError),
        ({"compressors": "nonsense"}, bz.errors.UnknownCodecError),
        ({"compressors": 3}, TypeError),
        ({"compressors": {"level": 3}}, ValueError),
        ({"compressors": bz.codecs.ZstdCodec}, TypeError),
        ({"compressors": bz.codecs.GzipCodec(level=99)}, ValueError),
        ({"dimension_names": ["a", "b"]}, ValueError),
        ({"dimension_names": [1]}, TypeError),
        ({"attributes": {"a": object}}, TypeError),
        ({"order": "Z"}, ValueError),
        ({"zarr_format": 4}, ValueError),
        ({"config": {"nonsense": 1}}, TypeError),
        ({"name": "../out"}, ValueError),
        ({"storage_options": {"anon": True}}, TypeError),
    ],
    ids=str,
)
def test_bad_arguments_erase_nothing(tmp_path, options, error):
    bz.create_array(tmp_path, data=np.arange(3))
    with pytest.raises(error):
        bz.create_array(tmp_path, overwrite=True, **({"shape": 6, "dtype": "i1"} | options))
    assert bz.load(tmp_path).tolist() == [0, 1, 2]


@both
@pytest.mark.parametrize(
    "codec",
    [
        "gzip",
        {"name": "gzip", "configuration": {"level": 2}},
        {"id": "gzip", "level": 2},
        bz.codecs.GzipCodec(level=2),
        [bz.codecs.numcodecs.GZip(level=2)],
        zarr.codecs.GzipCodec(level=2),
        numcodecs.GZip(2),
    ],
    ids=str,
)
def test_ways_to_name_a_codec(tmp_path, zarr_format, codec):
    array = bz.create_array(tmp_path, data=np.arange(9), compressors=codec, zarr_format=zarr_format)
    assert (tmp_path / ("0" if zarr_format == 2 else "c/0")).read_bytes()[:2] == b"\x1f\x8b"
    theirs = zarr.open_array(tmp_path)
    assert theirs[:].tolist() == list(range(9))
    assert array.compressors == theirs.compressors


def test_lzma_with_filters_can_be_read_by_zarr_python(tmp_path):
    codec = bz.codecs.numcodecs.LZMA(filters=[{"id": 3, "dist": 4}, {"id": 33, "preset": 1}])
    bz.create_array(tmp_path, data=np.arange(3), compressors=codec)
    assert zarr.load(tmp_path).tolist() == [0, 1, 2]


@pytest.mark.parametrize("codecs", [bz.codecs, zarr.codecs])
def test_blosc_takes_its_type_size_from_the_array(codecs):
    (blosc,) = bz.create_array({}, shape=4, dtype="f8", compressors=codecs.BloscCodec()).compressors
    assert (blosc.typesize, blosc.shuffle) == (8, bz.codecs.BloscShuffle.shuffle)


def test_same_document_as_zarr_python(tmp_path):
    for library in (bz, zarr):
        codecs = library.codecs
        inner = [codecs.TransposeCodec(order=(1, 0)), codecs.BytesCodec(endian="big")]
        library.create(
            (4, 4),
            store=tmp_path / library.__name__,
            dtype="i2",
            chunks=(4, 4),
            codecs=[codecs.ShardingCodec(chunk_shape=(2, 2), codecs=[*inner, codecs.ZstdCodec()])],
            chunk_key_encoding=("v2", "/"),
            dimension_names=["y", None],
            attributes={"a": 1},
        )
    ours, theirs = (bz.open_array(tmp_path / name).metadata for name in ("blazarr", "zarr"))
    assert ours.to_dict().items() <= theirs.to_dict().items()
    assert (ours.chunks, ours.shards, ours.dimension_separator) == ((2, 2), (4, 4), "/")
    assert (ours.filters[0].order, ours.serializer.endian) == ((1, 0), "big")


def test_arguments_of_zarr_python_2(tmp_path):
    with pytest.warns(bz.errors.ZarrRuntimeWarning, match="synchronizer"):
        array = bz.zeros(
            (2, 2),
            store=tmp_path,
            zarr_format=2,
            compressor=None,
            dimension_separator="/",
            write_empty_chunks=True,
            synchronizer=object(),
        )
    array[:] = 0
    assert (tmp_path / "0/0").read_bytes() == bytes(32)
    assert array.compressor is None


@both
@pytest.mark.parametrize("function", ["empty_like", "zeros_like", "ones_like", "full_like"])
def test_like(zarr_format, function):
    if zarr_format == 2:
        skip_if_older("zarr", "3.2", "fails to make an array like one of format 2")
    found = []
    for library in (bz, zarr):
        options = {"chunks": (2, 3), "dtype": "i2", "zarr_format": zarr_format}
        made = getattr(library, function)(library.full((4, 5), 7, **options))
        found.append((made.chunks, made.dtype, made.metadata.zarr_format, made[:].tolist()))
    assert found[0] == found[1]


def test_from_array_keeps_the_layout_in_batches(monkeypatch):
    monkeypatch.setattr("blazarr._create.chunk_arguments._BATCH_BYTES", 600)
    data = np.arange(13 * 11.0).reshape(13, 11)
    source = bz.create_array(
        {},
        data=data,
        chunks=(2, 2),
        shards={"shape": (4, 6), "index_location": "start"},
        compressors="gzip",
        fill_value=3,
        attributes={"a": 1},
        dimension_names=("y", "x"),
    )
    for copy in (bz.from_array({}, data=source), bz.array(source)):
        assert copy.metadata == source.metadata
        np.testing.assert_array_equal(copy[:], data)
    theirs = zarr.create_array({}, data=data, chunks=(2, 2), shards=(4, 6), attributes={"a": 1})
    copy = bz.from_array({}, data=theirs)
    assert (copy.shards, copy.compressors, copy.attrs) == ((4, 6), theirs.compressors, {"a": 1})
    assert bz.zeros_like(source, dtype=str)[0, 0] == ""
    older = bz.from_array({}, data=source, zarr_format=2)
    assert (older.chunks, older.fill_value, older.attrs["a"]) == ((2, 2), None, 1)  # else a mask
    np.testing.assert_array_equal(list(older), data)
    assert bz.from_array({}, data=source, write_data=False).nchunks_initialized == 0


@pytest.mark.parametrize(
    ("copy", "name"),
    [
        (lambda source, path: bz.from_array(path, data=source, overwrite=True), ""),
        (lambda source, path: bz.array(source, store=path / "a", mode="w"), "a"),
        (lambda source, path: bz.save(path, b=source), "b"),
        (lambda source, path: bz.open_group(path).__setitem__("a", source), "a"),
    ],
)
@pytest.mark.parametrize("library", [bz, zarr])
def test_a_copy_reads_its_source_before_it_replaces_it(tmp_path, copy, name, library):
    copy(library.create_array(tmp_path, name="a", data=np.arange(3)), tmp_path)
    assert bz.open_array(tmp_path / name)[:].tolist() == [0, 1, 2]


def test_data_that_is_not_yet_an_array():
    assert bz.array([[1, 2]], dtype="f4")[:].dtype == "f4"
    assert bz.array(np.float32(2))[()] == 2
    assert bz.array(np.array(["a", "é"], dtype=object))[:].dtype == np.dtypes.StringDType()
    assert bz.array(np.array([b"a", b""], dtype=object))[:].tolist() == [b"a", b""]


def test_save_and_load(tmp_path):
    bz.save(tmp_path / "one", np.arange(3))
    assert zarr.load(tmp_path / "one").tolist() == bz.load(tmp_path / "one").tolist() == [0, 1, 2]
    with pytest.raises(bz.errors.ContainsArrayError):
        bz.save(tmp_path / "one", np.arange(4))
    bz.save(tmp_path / "many", np.ones(1), named=np.zeros(1))
    with pytest.raises(TypeError):
        bz.save(tmp_path / "many", a=np.ones(1), b="text")
    assert bz.load(tmp_path / "many") == {"arr_0": [1], "named": [0]}
    with pytest.raises(FileNotFoundError):
        bz.load(tmp_path / "absent")
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize("function", [bz.open, bz.open_group, bz.open_array])
def test_a_folder_of_other_files_is_never_overwritten(tmp_path, function):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(FileExistsError) as caught:
        function(tmp_path, mode="w", **({"shape": 1} if function is bz.open_array else {}))
    assert isinstance(caught.value, bz.errors.StoreError)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_configuration(tmp_path):
    changes = {"array": {"order": "F", "read_missing_chunks": False}, "async.concurrency": 1}
    with bz.config.set(changes, array__write_empty_chunks=True, default_zarr_format=2):
        assert bz.config.get("array")["order"] == "F"
        array = bz.zeros((2, 2), store=tmp_path)
    assert bz.config.get("array.order") == "C"
    assert bz.config.get("async.concurrency", None) is None
    assert json.loads((tmp_path / ".zarray").read_text())["order"] == "F"
    with pytest.raises(bz.errors.ChunkNotFoundError):
        array[:]
    assert array.with_config({"read_missing_chunks": True})[0, 0] == 0
    array[:] = 0
    assert array.nchunks_initialized == 1
    assert array[:].flags.f_contiguous


def test_errors_name_their_key(tmp_path):
    array = bz.create_array(tmp_path, name="a", data=np.arange(3))
    (tmp_path / "a/c/0").write_bytes(b"damaged")
    with pytest.raises(bz.errors.CorruptChunkError) as caught:
        array[:]
    assert caught.value.key == "a/c/0"
    with pytest.raises(bz.errors.BoundsCheckError):
        array[3]
    (tmp_path / "a/zarr.json").write_text("{")
    with pytest.raises(bz.errors.MetadataValidationError):
        bz.open(tmp_path / "a")


@pytest.mark.parametrize("opener", [bz.open, bz.open_array])
def test_a_mistyped_option_is_pointed_out_though_the_array_exists(tmp_path, opener):
    bz.zeros(3, store=tmp_path)
    with pytest.warns(bz.errors.ZarrRuntimeWarning, match="'cahce'") as caught:
        opener(tmp_path, mode="a", shape=3, compressor=None, cahce="1GiB")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bz.committed_rows("a.zarr"), "open blazarr array"),
        (lambda: bz.committed_rows(bz.group()), "not Group"),
        (lambda: bz.read_batch((bz.zeros(3), 0)), "pairs"),
        (lambda: bz.Cache(2e9), "an integer"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_explained(call, message):
    with pytest.raises(TypeError, match=message):
        call()
