"""Metadata that bends the specifications, but whose meaning is certain."""

import json
import math
import os

import numcodecs
import numpy as np
import pytest
import zarr
from metadata_documents import V2, V3, extension, write_array

import blazarr

CHUNK = bytes([1, 2])
VALUES = [1, 2, 9, 9]


def read(folder):
    return blazarr.open_array(folder, mode="r")[...].tolist()


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (V2 | {"dtype": "|b1", "fill_value": 0}, False),
        (V3 | {"data_type": "bool", "fill_value": 0}, False),
        (V2 | {"dtype": "<U2", "fill_value": 0}, ""),
        (V2 | {"dtype": "|S2", "fill_value": 0}, b""),
        (V2 | {"dtype": "|S2", "fill_value": ""}, b""),
        (V2 | {"dtype": "|O", "filters": [{"id": "vlen-utf8"}], "fill_value": 0}, "0"),
        (V2 | {"dtype": "|O", "filters": [{"id": "vlen-bytes"}], "fill_value": None}, b""),
        (V2 | {"fill_value": "7"}, 7),
        (V3 | {"fill_value": 7.0}, 7),
        (V2 | {"dtype": "<f4", "fill_value": -math.inf}, -math.inf),
        (V2 | {"dtype": "<c8", "fill_value": 0}, 0j),
        (V3 | {"data_type": "r16", "fill_value": [1, 2]}, CHUNK),
        (V3 | {"data_type": "bytes", "codecs": ["vlen-bytes"], "fill_value": [1, 2]}, CHUNK),
        (
            V3
            | {"data_type": extension("structured", fields=[["a", "int8"]]), "fill_value": "Bw=="},
            (7,),
        ),
    ],
)
def test_fill_values(tmp_path, document, expected):
    write_array(tmp_path, document)
    assert read(tmp_path) == [expected] * 4


@pytest.mark.parametrize(
    "document",
    [
        V2 | {"filters": []},
        V2 | {"dtype": "<u1"},
        V2 | {"dimension_separator": None},
        V2 | {"_nczarr_array": {"storage": "chunked"}},
        V2 | {"shape": [4.0], "chunks": [2.0]},
        V3 | {"chunk_grid": extension("regular", chunk_shape=[2.0])},
        V3 | {"chunk_key_encoding": {"name": "v2", "configuration": None}},
        V3 | {"dimension_names": None},
        V3 | {"dimension_names": [None]},
        V3 | {"consolidated_metadata": None, "attributes": None, "storage_transformers": []},
        V3 | {"codecs": ["bytes"], "chunk_key_encoding": "v2"},
        V3 | {"codecs": [extension("endian", endian="little")]},
        V3 | {"future": {"must_understand": False}},
    ],
)
def test_fields(tmp_path, document):
    write_array(tmp_path, document, CHUNK)
    assert read(tmp_path) == VALUES
    array = blazarr.open_array(tmp_path, mode="r")
    assert (array.read_chunk_sizes, array.metadata.dimension_separator) == (((2, 2),), ".")
    assert blazarr.from_array({}, data=array)[...].tolist() == VALUES


def test_a_chunk_edge_of_zero_on_an_empty_axis(tmp_path):
    write_array(tmp_path, V2 | {"shape": [0], "chunks": [0]})
    array = blazarr.open_array(tmp_path)
    assert (array.nchunks, array.read_chunk_sizes) == (0, ((),))
    array.append([1, 2])
    assert read(tmp_path) == [1, 2]


def test_counting_the_chunks_of_a_huge_irregular_grid(tmp_path):
    grid = extension("rectilinear", kind="inline", chunk_shapes=[[2, [1, 10**12]]])
    write_array(tmp_path, V3 | {"shape": [10**12], "chunk_grid": grid})
    assert blazarr.open_array(tmp_path).nchunks == 10**12 - 1


def test_a_link_back_up_is_listed_but_not_entered(tmp_path):
    root = blazarr.create_group(tmp_path)
    root.create_group("a")
    for name, target in {"b": "a", "a/up": "..", "here": "."}.items():
        (tmp_path / name).symlink_to(target)
    assert [name for name, _ in root.members(None)] == ["a", "a/up", "b", "b/up", "here"]


@pytest.mark.parametrize(
    ("codec", "encoder"),
    [
        (extension("zstd", level=1), numcodecs.Zstd()),
        (extension("gzip", level="5"), numcodecs.GZip()),
        (extension("gzip", level=5), numcodecs.Zlib()),
        (
            extension("blosc", cname="lz4", clevel=5, shuffle="noshuffle", threads=2),
            numcodecs.Blosc(),
        ),
    ],
)
def test_codec_settings(tmp_path, codec, encoder):
    write_array(tmp_path, V3 | {"codecs": ["bytes", codec]}, encoder.encode(CHUNK))
    assert read(tmp_path) == VALUES


@pytest.mark.parametrize("order", ["C", "F"])
def test_transpose_by_letter(tmp_path, order):
    values = np.arange(6, dtype="u1").reshape(2, 3)
    changes = {
        "shape": [2, 3],
        "chunk_grid": extension("regular", chunk_shape=[2, 3]),
        "codecs": [extension("transpose", order=order), "bytes"],
    }
    write_array(tmp_path, V3 | changes, values.tobytes(order))
    assert read(tmp_path) == values.tolist()


def test_a_byte_order_mark(tmp_path):
    write_array(tmp_path, V3, CHUNK).write_text(json.dumps(V3), encoding="utf-8-sig")
    assert read(tmp_path) == VALUES


def test_v3_wins_over_v2(tmp_path):
    write_array(tmp_path, V2 | {"fill_value": 5})
    write_array(tmp_path, V3, CHUNK)
    assert read(tmp_path) == VALUES


def test_stray_files_are_not_chunks(tmp_path):
    write_array(tmp_path, V2, CHUNK)
    for name in (".DS_Store", "1.bak", "01", "0.0"):
        (tmp_path / name).write_text("stray")
    assert read(tmp_path) == VALUES
    assert blazarr.open_array(tmp_path, mode="r").nchunks_initialized == 1


def test_consolidated_metadata_that_lists_absent_keys(tmp_path):
    write_array(tmp_path / "a", V2, CHUNK)
    (tmp_path / ".zgroup").write_text('{"zarr_format": 2}')
    entries = {"a/.zarray": V2, "a/.zattrs": {"x": 1}, "gone/.zarray": V2, "orphan/.zattrs": {}}
    consolidated = {"zarr_consolidated_format": 1, "metadata": entries}
    (tmp_path / ".zmetadata").write_text(json.dumps(consolidated))
    group = blazarr.open_group(tmp_path, mode="r")
    assert sorted(group) == ["a", "gone"]
    assert group["a"][...].tolist() == VALUES
    assert group["a"].attrs["x"] == 1
    assert group["gone"][...].tolist() == [9] * 4


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_lone_surrogates(tmp_path, zarr_format):
    name = os.fsdecode(b"caf\xe9")
    attributes = {name: ["\ud800", "\ufffd😀"], "other": name}
    names = (name,) if zarr_format == 3 else None
    theirs = zarr.create_group(tmp_path, zarr_format=zarr_format)
    theirs.create_array(name, data=np.ones(2), attributes=attributes, dimension_names=names)
    ours = blazarr.consolidate_metadata(tmp_path)[name]
    assert (dict(ours.attrs), ours.dimension_names) == (attributes, names)
    del ours.attrs[name]
    ours.attrs["\udfff"] = 1
    for library in (blazarr, zarr):
        array = library.open_consolidated(tmp_path, mode="r")[name]
        assert (array[...].tolist(), dict(array.attrs)) == ([1, 1], {"other": name, "\udfff": 1})


@pytest.mark.parametrize("base", [V2, V3])
def test_a_rewrite_keeps_what_is_not_interpreted(tmp_path, base):
    document = base | {"fill_value": "9", "future": {"must_understand": False, "id": 10**30}}
    file = write_array(tmp_path, document)
    array = blazarr.open_array(tmp_path, mode="r+")
    array.resize((6,))
    array.attrs["limit"] = math.inf
    rewritten = json.loads(file.read_text())
    rewritten.pop("attributes", None)
    assert rewritten == document | {"shape": [6]}
    assert blazarr.open_array(tmp_path, mode="r").attrs["limit"] == math.inf
