"""Bad metadata gets a typed error that names the store, the key and the cause."""

import json
import os
import subprocess
import sys

import pytest
from metadata_documents import V2, V3, extension, write_array

import blazarr
from blazarr.errors import MetadataError, UnsupportedError


def regular(*edges):
    return {"chunk_grid": extension("regular", chunk_shape=edges)}


def assert_refused(file, error, cause):
    with pytest.raises(error) as caught:
        blazarr.open_array(file.parent, mode="r")
    message = str(caught.value)
    assert str(file.parent) in message
    assert file.name in message
    assert cause in message.replace(str(file.parent), "")


@pytest.mark.parametrize("name", ["zarr.json", ".zarray"])
@pytest.mark.parametrize("text", [b"", b'{"shape": [1', b"\xff\xfe{}", b"\0" * 9, b"[]", b"null"])
def test_not_a_json_object(tmp_path, name, text):
    (tmp_path / name).write_bytes(text)
    assert_refused(tmp_path / name, MetadataError, "object" if text in (b"[]", b"null") else "JSON")


@pytest.mark.parametrize(
    ("document", "field"),
    [
        (V2 | {"chunks": [2, 2]}, "chunks"),
        (V2 | {"chunks": [0]}, "chunks"),
        (V2 | {"order": "K"}, "order"),
        (V2 | {"dimension_separator": "../"}, "dimension_separator"),
        (V2 | {"compressor": "zlib"}, "compressor"),
        (V2 | {"dtype": "|O"}, "filters"),
        (V2 | {"zarr_format": 3}, "zarr_format"),
        (V3 | regular(2, 2), "chunk_shape"),
        (V3 | regular(-2), "chunk_shape"),
        (V3 | regular(2**40, 2**40) | {"shape": [1, 1]}, "chunk_shape"),
        (V3 | regular(1, 1) | {"shape": [2**40, 2**40]}, "shape"),
        (V3 | {"shape": [-1]}, "shape"),
        (V3 | {"shape": [2**64]}, "shape"),
        (V3 | {"shape": [1.5]}, "shape"),
        (V3 | {"dimension_names": ["x", "y"]}, "dimension_names"),
        (V3 | {"fill_value": 256}, "fill_value"),
        (V3 | {"node_type": "table"}, "node_type"),
        (V3 | {"future": {}}, "future"),
        ({key: value for key, value in V3.items() if key != "codecs"}, "codecs"),
    ],
)
def test_wrong_fields(tmp_path, document, field):
    assert_refused(write_array(tmp_path, document), MetadataError, field)


@pytest.mark.parametrize(
    ("document", "name"),
    [
        (V3 | {"codecs": ["bytes", "mystery"]}, "mystery"),
        (V3 | {"data_type": "mystery"}, "mystery"),
        (V3 | {"chunk_grid": extension("mystery")}, "mystery"),
        (V3 | {"chunk_key_encoding": "mystery"}, "mystery"),
        (V3 | {"storage_transformers": [extension("mystery")]}, "mystery"),
        (V2 | {"compressor": {"id": "mystery"}}, "mystery"),
        (V2 | {"dtype": "<f16"}, "<f16"),
        (V2 | {"dtype": "|O", "filters": [{"id": "pickle"}]}, "pickle"),
        (V2 | {"filters": [{"id": "pickle"}]}, "pickle"),
    ],
)
def test_what_is_not_supported_is_named_and_still_listed(tmp_path, document, name):
    group = blazarr.create_group(tmp_path, zarr_format=document["zarr_format"])
    assert_refused(write_array(tmp_path / "a", document), UnsupportedError, name)
    assert list(group) == ["a"]
    assert list(blazarr.consolidate_metadata(tmp_path)) == ["a"]
    assert list(blazarr.open_group(tmp_path, mode="r")) == ["a"]


# The alarm ends the process if one refusal takes a second of processor time.
OPEN_WITHIN_LIMITS = """
import resource, signal, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
import blazarr
for folder in sys.argv[1:]:
    signal.setitimer(signal.ITIMER_PROF, 1)
    try:
        blazarr.open_array(folder, mode="r")[0]
    except blazarr.errors.LimitError:
        print(folder)
signal.setitimer(signal.ITIMER_PROF, 0)
"""


def test_inputs_past_a_limit_are_refused_at_once(tmp_path):
    write_array(tmp_path / "rank", V2 | {"shape": [1] * 33, "chunks": [1] * 33})
    write_array(tmp_path / "chunk", V3 | regular(17 * 2**30), b"x")
    write_array(tmp_path / "element", V2 | {"dtype": f"|S{2**40}", "fill_value": ""})
    write_array(tmp_path / "nesting", V3).write_text("[" * 10**7)
    os.truncate(write_array(tmp_path / "size", V3), 2**31)
    folders = [str(folder) for folder in tmp_path.iterdir()]
    result = subprocess.run(
        [sys.executable, "-c", OPEN_WITHIN_LIMITS, *folders],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout.splitlines() == folders, result.stderr


@pytest.mark.parametrize("name", ["..", "../outside", "a/../../outside"])
def test_names_cannot_leave_the_store(tmp_path, name):
    write_array(tmp_path / "outside", V3)
    group = blazarr.create_group(tmp_path / "store")
    before = sorted(tmp_path.rglob("*"))
    for action in (group.__getitem__, group.__delitem__, group.create_group):
        with pytest.raises(ValueError, match=r"\.\."):
            action(name)
    assert sorted(tmp_path.rglob("*")) == before


def test_consolidated_metadata_cannot_lead_outside_its_group(tmp_path):
    consolidated = {"kind": "inline", "must_understand": False, "metadata": {"../outside": V3}}
    document = {"zarr_format": 3, "node_type": "group", "consolidated_metadata": consolidated}
    (tmp_path / "zarr.json").write_text(json.dumps(document))
    with pytest.raises(MetadataError, match="outside"):
        blazarr.open_group(tmp_path, mode="r")
