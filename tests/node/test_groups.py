"""Groups, in both formats, against zarr-python."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import blazarr as bz
from blazarr.core.group import GroupMetadata

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


@pytest.fixture(params=[2, 3])
def root(request, tmp_path):
    group = bz.open_group(tmp_path, zarr_format=request.param, attributes={"title": "t"})
    group.create_array("a/b/x", data=np.arange(3))
    group.create_group("a-b", attributes={"n": 1})
    group.ones(name="y", shape=2)
    return group


def test_listing_agrees_with_zarr_python(root, tmp_path):
    theirs = zarr.open_group(tmp_path)
    for method in ("keys", "array_keys", "group_keys", "__iter__"):
        assert list(getattr(root, method)()) == sorted(getattr(theirs, method)())
    for depth in (0, 1, None):
        found = [
            {name: (type(node).__name__, node.name, dict(node.attrs)) for name, node in members}
            for members in (root.members(depth), theirs.members(depth))
        ]
        assert found[0] == found[1]
        assert root.nmembers(depth) == theirs.nmembers(depth)
    assert len(root) == len(dict(root)) == 3
    assert {node.metadata.zarr_format for node in root.values()} == {theirs.metadata.zarr_format}


def test_access_by_name(root):
    assert root["a"]["b/x"] == root.get_array("/a/b/x") != root["y"]
    assert "a/b" in root
    assert "a/c" not in root
    assert 3 not in root
    assert root.get("a/c", 5) == 5
    for call, error in [
        (lambda: root["absent"], KeyError),
        (lambda: root["y/0"], KeyError),
        (lambda: root["a"][".."], ValueError),
        (lambda: root.get_array("absent"), bz.errors.ArrayNotFoundError),
        (lambda: root.get_array("a"), bz.errors.ContainsGroupError),
        (lambda: root.get_group("absent"), bz.errors.GroupNotFoundError),
        (lambda: root.get_group("y"), bz.errors.ContainsArrayError),
        (lambda: root.create_group("a"), bz.errors.ContainsGroupError),
        (lambda: root.create_group("y/z"), ValueError),
        (lambda: root.zeros(name="y", shape=1), bz.errors.ContainsArrayError),
    ]:
        with pytest.raises(error):
            call()


def test_assigning_and_deleting(root, tmp_path):
    root["y"] = [5, 6, 7]
    assert zarr.open_group(tmp_path)["y"][:].tolist() == [5, 6, 7]
    del root["a"]
    assert not (tmp_path / "a").exists()
    del root["a"]
    assert "y" in root


@pytest.mark.parametrize("name", ["", "/"])
def test_the_empty_name_is_the_group_itself(root, name):
    assert name in root
    assert root[name] == root.require_group(name) == root
    with pytest.raises(ValueError, match="empty"):
        del root[name]
    with pytest.raises(ValueError, match="empty"):
        root[name] = [1]


def test_a_lazy_value_is_read_before_it_replaces_its_source(root):
    class Doubled:
        shape, dtype = (3,), np.dtype("i8")

        def __getitem__(self, selection):
            return 2 * root["y"][selection]

        def __array__(self, dtype=None, copy=None):
            return self[...]

    root["y"] = [5, 6, 7]
    root["y"] = Doubled()
    assert root["y"][:].tolist() == [10, 12, 14]


def test_require(root):
    assert root.require_groups("a", "new") == (root["a"], root["new"])
    assert root.require_array("y", shape=2)[0] == 1
    assert root.require_array("a/b/x", shape=(3,), dtype="f8").dtype == "i8"
    assert root.require_array("z", shape=2, dtype="u1", fill_value=4)[0] == 4
    for call in [
        lambda: root.require_group("y"),
        lambda: root.require_array("a", shape=2),
        lambda: root.require_array("y", shape=3),
        lambda: root.require_array("y", shape=2, dtype="i1"),
        lambda: root.require_array("a/b/x", shape=3, dtype="f8", exact=True),
    ]:
        with pytest.raises(TypeError):
            call()
    assert len(root.require_group("a", overwrite=True)) == 0


def test_writers_that_require_the_same_member_all_get_it(root, tmp_path):
    def write(i):
        group = bz.open_group(tmp_path, path=f"run{i // 4}").require_group("g")
        group.require_array("x", shape=4, dtype="i4")[i % 4] = 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(40)))
    assert all(root[f"run{run}/g/x"][:].all() for run in range(10))


def test_a_new_node_takes_the_format_of_its_hierarchy(root, tmp_path):
    array = bz.create_array(tmp_path, name="a/new", shape=1, dtype="i1")
    assert array.metadata.zarr_format == root.metadata.zarr_format


def test_read_only_passes_to_members(root, tmp_path):
    group = bz.open_group(tmp_path, mode="r")
    for change in [
        lambda: group["y"].write(2),
        lambda: group.create_group("new"),
        lambda: group["a"].zeros(name="new", shape=1),
        lambda: group.__delitem__("y"),
    ]:
        with pytest.raises(bz.errors.ReadOnlyError):
            change()
    assert root.nmembers(None) == 5


def test_consolidated_metadata_is_required_used_or_ignored(root, tmp_path):
    with pytest.raises(ValueError, match="(?i)consolidated"):
        bz.open_consolidated(tmp_path)
    bz.consolidate_metadata(tmp_path)
    zarr.create_group(tmp_path / "behind", zarr_format=root.metadata.zarr_format)
    assert "behind" not in list(bz.open_group(tmp_path, mode="r"))
    assert "behind" in list(bz.open_group(tmp_path, mode="r", use_consolidated=False))


def test_a_member_that_cannot_be_opened_is_listed(root, tmp_path):
    is_v2 = root.metadata.zarr_format == 2
    file = tmp_path / "y" / (".zarray" if is_v2 else "zarr.json")
    unknown = {"compressor": {"id": "novel"}} if is_v2 else {"codecs": ["bytes", "novel"]}
    file.write_text(json.dumps(json.loads(file.read_text()) | unknown))
    assert "y" in root
    ((name, array),) = root.arrays()
    assert (name, array.name) == ("y", "/y")
    assert "novel" in repr(array)
    assert "novel" in repr(root.tree())
    for use in (lambda: array[0], lambda: array.shape, lambda: array.attrs, lambda: root["y"]):
        with pytest.raises(bz.errors.UnknownCodecError, match="novel"):
            use()


def test_a_name_that_is_not_utf8(root, tmp_path):
    (tmp_path / "y").rename(tmp_path / "y\udcff")
    assert root[list(root)[-1]][0] == 1


def test_create_hierarchy(tmp_path):
    nodes = {"a/b": GroupMetadata({"n": 1}), "a/x": bz.ones(3, chunks=2).metadata}
    made = dict(bz.create_hierarchy(store=bz.storage.LocalStore(tmp_path), nodes=nodes))
    assert list(made) == ["", "a", "a/b", "a/x"]
    theirs = zarr.open_group(tmp_path)
    assert (theirs["a/b"].attrs["n"], theirs["a/x"].chunks, theirs["a/x"][0]) == (1, (2,), 1)
