"""Attributes of arrays and groups."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import blazarr as bz


@pytest.fixture(params=[(kind, v) for kind in ("array", "group") for v in (2, 3)], ids=str)
def node(request, tmp_path):
    kind, zarr_format = request.param
    return bz.open(tmp_path, zarr_format=zarr_format, **({"shape": 1} if kind == "array" else {}))


def test_values_survive_in_both_directions(node, tmp_path):
    values = {
        "integers": [0, -1, 2**64, -(10**30)],
        "floats": [1.0, -0.0, 0.1, 1e300, 5e-324, math.nan, math.inf, -math.inf],
        "text": '\x00"\\\n é ☃ 😀 NaN',
        "": {"z": None, "a": [True, False, [], {}]},
    }
    node.attrs.update(values)
    theirs = zarr.open(tmp_path)
    assert repr(theirs.attrs.asdict()) == repr(values)
    theirs.attrs["more"] = 1
    assert repr(bz.open(tmp_path).attrs.asdict()) == repr(values | {"more": 1})


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.float32(0.5), 0.5),
        (np.longdouble(2), 2.0),
        (np.bool_(True), True),
        (np.str_("a"), "a"),
        (np.array(3), 3),
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        (np.array(["2020-01-02"], "M8[ns]"), ["2020-01-02T00:00:00.000000000"]),
        ({"a": (np.int8(1),), 2: 3}, {"a": [1], "2": 3}),
    ],
    ids=repr,
)
def test_numpy_values(value, stored):
    assert repr(bz.group(attributes={"key": value}).attrs["key"]) == repr(stored)


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def test_a_refused_value_changes_nothing(node, tmp_path):
    node.attrs["kept"] = 1
    for value in (object(), b"bytes", 1j, np.ones(1, "c8"), {(1, 2): 3}, nested(256)):
        with pytest.raises((TypeError, ValueError)):
            node.attrs.update(first=1, second=value)
    assert node.attrs == bz.open(tmp_path).attrs == {"kept": 1}


def test_mapping(node, tmp_path):
    attrs = node.attrs
    assert node.update_attributes({"a": [1], "b": 2, "c": 3}) is node
    attrs["a"].append("only in a copy")
    attrs["a"] += [2]
    del attrs["b"]
    assert attrs.pop("c") == 3
    with pytest.raises(KeyError):
        del attrs["b"]
    assert dict(attrs) == node.metadata.attributes == zarr.open(tmp_path).attrs == {"a": [1, 2]}
    attrs.put({"d": 4})
    assert zarr.open(tmp_path).attrs == {"d": 4}
    attrs.clear()
    assert len(attrs) == len(zarr.open(tmp_path).attrs) == 0


def test_writers_of_different_keys_lose_nothing(node, tmp_path):
    assert not node.attrs
    handles = [bz.open(tmp_path) for _ in range(20)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: handles[i].attrs.update({str(i): i}), range(20)))
    node.refresh()
    assert node.attrs == {str(i): i for i in range(20)}
