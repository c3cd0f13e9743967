"""What other tools write is read as they mean it, and stays readable to them."""

import json
import zlib

import numcodecs
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal as same

import blazarr as bz

RAMP = np.arange(1, 49, dtype="<i4")
NETCDF = {"_nczarr_array": {"dimension_references": ["/x"], "storage": "chunked"}}


def v2(path, chunk, attributes=None, **fields):
    usual = {"zarr_format": 2, "shape": [48], "chunks": [48], "dtype": "<i4", "order": "C"}
    usual |= {"fill_value": 0, "compressor": None, "filters": None}
    (path / ".zarray").write_text(json.dumps(usual | fields))
    (path / ".zattrs").write_text(json.dumps(attributes or {}))
    (path / "0").write_bytes(chunk)
    return path


@pytest.mark.parametrize(
    "compressor",
    [
        {"id": "zlib", "level": "4"},
        {"id": "gzip", "level": [5]},
        {"id": "bz2", "level": "9"},
        {"id": "zstd", "level": "4294967295", "checksum": "NO"},
        {"id": "zstd", "level": 13.0, "checksum": 1},
        {"id": "lz4", "acceleration": "1"},
        {"id": "lzma", "preset": "6", "delta": 4},
        {"id": "blosc", "cname": "LZ4", "clevel": "5", "shuffle": "BYTE", "blocksize": "0"},
        {"id": "blosc", "cname": ["zstd"], "clevel": 5, "shuffle": True, "nthreads": 1},
    ],
    ids=str,
)
def test_settings_as_words_flags_and_lists(tmp_path, compressor):
    oracle = numcodecs.get_codec({"id": compressor["id"]})
    array = bz.open_array(v2(tmp_path, oracle.encode(RAMP), compressor=compressor))
    same(array[...], RAMP)
    array[...] = -RAMP
    same(np.frombuffer(oracle.decode((tmp_path / "0").read_bytes()), "<i4"), -RAMP)
    bz.copy(tmp_path, copied := {})
    same(bz.open_array(copied)[...], -RAMP)


@pytest.mark.parametrize(
    "fields",
    [
        {"shape": 48, "chunks": 48},
        {"shape": ["48"], "zarr_format": "2"},
        {"dtype": ["<i4"], "order": ["C"], "fill_value": [0], "zarr_format": [2]},
        {"compressor": {}, "filters": {}, "fill_value": {}},
        {"compressor": [], "filters": [], "fill_value": "0"},
        {"compressor": {"id": "raw"}},
    ],
    ids=str,
)
def test_scalars_and_lists_as_r_and_matlab_write_them(tmp_path, fields):
    same(bz.open_array(v2(tmp_path, RAMP.tobytes(), **fields))[...], RAMP)


def test_the_same_in_format_3(tmp_path):
    zarr.create_array(tmp_path, data=RAMP, chunks=(12,), shards=(24,), dimension_names=["x"])
    document = json.loads((tmp_path / "zarr.json").read_text())
    (sharding,) = document["codecs"]
    sharding["configuration"]["chunk_shape"] = 12
    sharding["configuration"]["codecs"][1]["configuration"] = {"level": "0", "checksum": "false"}
    document["chunk_grid"]["configuration"]["chunk_shape"] = 24
    document |= {"shape": 48, "dimension_names": "x", "codecs": sharding, "fill_value": None}
    (tmp_path / "zarr.json").write_text(json.dumps(document))
    array = bz.open_array(tmp_path)
    same(array[...], RAMP)
    assert array.metadata.dimension_names == ("x",)


@pytest.mark.parametrize(("size", "attributes"), [("0", None), (0, NETCDF)])
def test_netcdfs_shuffle_of_size_0_is_by_the_item_size(tmp_path, size, attributes):
    def encoded(values):
        return zlib.compress(values.view("u1").reshape(-1, 4).T.tobytes())

    codecs = {"compressor": {"id": "zlib"}, "filters": [{"id": "shuffle", "elementsize": size}]}
    bz.create_group(tmp_path, zarr_format=2)
    (tmp_path / "v").mkdir()
    v2(tmp_path / "v", encoded(RAMP), attributes, **codecs)
    array = bz.consolidate_metadata(tmp_path)["v"]
    same(array[...], RAMP)
    array[...] = -RAMP
    array.resize((40,))
    array.resize((48,))
    array[40:] = -RAMP[40:]
    assert zlib.decompress((tmp_path / "v/0").read_bytes()) == zlib.decompress(encoded(-RAMP))


def test_numcodecs_shuffle_of_size_0_is_none(tmp_path):
    zarr.create_array(tmp_path, data=RAMP, zarr_format=2, filters=[numcodecs.Shuffle(0)])
    same(bz.open_array(tmp_path)[...], RAMP)


def objects(*items):
    values = np.empty(len(items), object)
    values[:] = items
    return values


@pytest.mark.parametrize(
    ("make_codec", "values"),
    [
        (numcodecs.JSON, objects("é", 1.5, None, {"a": [1, 2]})),
        (numcodecs.MsgPack, objects("é", b"\xff", -7, {"a": [1, 2]})),
        (
            lambda: numcodecs.VLenArray("<i2"),
            objects(*(np.arange(n, dtype="i2") for n in range(4))),
        ),
        (lambda: numcodecs.Categorize(["a", "b"], object), objects("a", "b", "", "a")),
    ],
    ids=["json2", "msgpack2", "vlen-array", "categorize"],
)
def test_objects_of_zarr_python_2(tmp_path, make_codec, values):
    codec = make_codec()
    fields = {"shape": [4], "chunks": [4], "dtype": "|O", "fill_value": None}
    array = bz.open_array(
        v2(tmp_path, codec.encode(values), filters=[codec.get_config()], **fields)
    )
    np.testing.assert_equal(array[...].tolist(), values.tolist())
    array[...] = values[::-1]
    decoded = codec.decode((tmp_path / "0").read_bytes())
    np.testing.assert_equal(decoded.tolist(), values[::-1].tolist())
