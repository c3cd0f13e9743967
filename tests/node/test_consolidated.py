"""xarray and zarr-python see any change, by any path, with or without consolidated metadata."""

import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal as same

import blazarr as bz

RAMP = np.arange(1, 49, dtype="f4").reshape(6, 8)
NAMES = ("time", "x")

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


@pytest.fixture(params=[2, 3])
def root(request, tmp_path):
    tree = xr.DataTree.from_dict({"/a/b": xr.Dataset({"t": (NAMES, RAMP)})})
    tree.to_zarr(tmp_path / "root", zarr_format=request.param, consolidated=True)
    zarr.consolidate_metadata(tmp_path / "root/a")
    return tmp_path / "root"


def described(place, use_consolidated):
    members = zarr.open_group(place, mode="r", use_consolidated=use_consolidated).members(None)
    return {name: (getattr(node, "shape", None), dict(node.attrs)) for name, node in members}


def stream(path):
    with bz.StreamWriter({"t": bz.open_array(path)}, grow=True) as writer:
        for _ in range(7):
            writer.push("t", RAMP[0])


def copy_in(path, **options):
    bz.copy(bz.create_array({}, data=RAMP[:2], dimension_names=("y", "x")), path, **options)


CHANGES = {
    "attributes": lambda b: bz.open_array(b / "t").attrs.update(units="K"),
    "group attributes": lambda b: bz.open_group(b).attrs.update(title="x"),
    "resize": lambda b: bz.open_array(b / "t").resize((2, 8)),
    "append": lambda b: bz.open_array(b / "t").append(RAMP),
    "stream": lambda b: stream(b / "t"),
    "erase": lambda b: bz.open_group(b).__delitem__("t"),
    "create": lambda b: bz.create_array(b / "u", data=RAMP, dimension_names=NAMES),
    "create deep": lambda b: bz.create_array(b / "c/d/u", data=RAMP, dimension_names=NAMES),
    "create group": lambda b: bz.open_group(b / "c", mode="w"),
    "replace": lambda b: bz.create_array(
        b / "t", data=RAMP[:1], dimension_names=NAMES, overwrite=True
    ),
    "empty group": lambda b: bz.open_group(b, mode="w"),
    "copy": lambda b: copy_in(b / "c/u"),
    "copy over": lambda b: copy_in(b / "t", overwrite=True),
}


@pytest.mark.parametrize("through_link", [False, True])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_by_a_members_own_path_reaches_all_consolidated_metadata(
    root, change, through_link
):
    before = described(root, True)
    (root.parent / "link").symlink_to(root / "a")
    change(root.parent / "link/b" if through_link else root / "a/b")
    assert described(root, True) == described(root, False) != before
    assert described(root / "a", True) == described(root / "a", False)
    assert bz.verify(root).ok
    summed, plain = (xr.open_datatree(root, engine="zarr", consolidated=c) for c in (True, False))
    xr.testing.assert_identical(summed, plain)


def test_a_url_into_a_hierarchy_updates_its_consolidated_metadata(minio, bucket, direct):
    bz.create_group(direct).create_array("t", data=RAMP)
    bz.consolidate_metadata(direct)
    bz.open_array(f"s3://{bucket}/root/t", storage_options=minio.options).append(RAMP)
    assert bz.open_group(direct, use_consolidated=True)["t"].shape == (12, 8)


def test_a_folder_that_is_no_group_ends_the_hierarchy(tmp_path):
    bz.create_group(tmp_path, zarr_format=2)
    (tmp_path / "other").mkdir()
    assert bz.create_array(tmp_path / "other/a", data=RAMP).metadata.zarr_format == 3
    assert not bz.open_group(tmp_path).members()


def test_documents_stay_ascii(root):
    bz.open_array(root / "a/b/t").attrs["units"] = "\N{DEGREE SIGN}C \N{WATER WAVE}"
    documents = [*root.rglob(".z*"), *root.rglob("zarr.json")]
    assert all(path.read_bytes().isascii() for path in documents)
    dataset = xr.open_zarr(root, group="a/b")
    assert dataset["t"].attrs["units"] == "\N{DEGREE SIGN}C \N{WATER WAVE}"
    same(dataset["t"], RAMP)
