"""Creating, overwriting, resizing and consolidating, checked against zarr-python."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr
from metadata_documents import V3, extension, write_array
from peers import need_rectilinear_grids

import blazarr

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part")

both_formats = pytest.mark.parametrize("zarr_format", [2, 3])


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }


def describe(group):
    return {
        name: (dict(node.attrs), node[...].tolist() if hasattr(node, "shape") else None)
        for name, node in group.members(max_depth=None)
    }


def build(library, path, zarr_format):
    root = library.create_group(path, zarr_format=zarr_format)
    root.create_group("g", attributes={"kind": "é"}).create_group("empty")
    root.create_array("g/a", shape=(3,), chunks=(2,), dtype="i2", attributes={"n": 1})[...] = 7
    return root


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda path: blazarr.open_group(path, mode="w"),
        lambda path: blazarr.open_array(path, mode="w", shape=(1,), dtype="u1"),
        lambda path: blazarr.create_array(path, shape=(1,), dtype="u1", overwrite=True),
        lambda path: blazarr.create_group(path.parent, path=path.name, overwrite=True),
    ],
)
def test_overwriting_refuses_a_folder_that_is_not_zarr(tmp_path, overwrite):
    (tmp_path / "work/drafts").mkdir(parents=True)
    (tmp_path / "work/drafts/thesis.tex").write_text("years of it")
    before = snapshot(tmp_path)
    with pytest.raises(FileExistsError):
        overwrite(tmp_path / "work")
    assert snapshot(tmp_path) == before


@both_formats
def test_overwriting_erases_only_zarr(tmp_path, zarr_format):
    build(zarr, tmp_path / "root", zarr_format)
    build(zarr, tmp_path / "elsewhere", zarr_format)
    (tmp_path / "root/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/notes.txt").write_text("mine")
    elsewhere = snapshot(tmp_path / "elsewhere")
    blazarr.open_group(tmp_path / "root", mode="w", zarr_format=3)
    assert sorted(path.name for path in (tmp_path / "root").iterdir()) == ["notes.txt", "zarr.json"]
    assert snapshot(tmp_path / "elsewhere") == elsewhere


@both_formats
@pytest.mark.parametrize("mode", ["r", "r+", "a"])
def test_reading_changes_nothing(tmp_path, zarr_format, mode):
    expected = describe(build(zarr, tmp_path, zarr_format))
    before = snapshot(tmp_path)
    assert describe(blazarr.open_group(tmp_path, mode=mode)) == expected
    with pytest.raises(FileNotFoundError):
        blazarr.open_array(tmp_path / "absent", mode="r")
    assert snapshot(tmp_path) == before


def test_one_of_racing_creators_wins(tmp_path):
    def create(index):
        with contextlib.suppress(blazarr.errors.ContainsArrayError):
            options = {"shape": (index,), "dtype": "u1", "zarr_format": 2 + index % 2}
            return blazarr.create_array(tmp_path, name=f"g/a{index // 4}", **options)

    with ThreadPoolExecutor(4) as pool:
        winners = [array for array in pool.map(create, range(80)) if array is not None]
    assert len(winners) == 20
    for array in winners:
        assert zarr.open_array(tmp_path, path=array.path, mode="r").shape == array.shape


def test_adding_to_v2_writes_v2(tmp_path):
    zarr.create_group(tmp_path, zarr_format=2)
    blazarr.create_array(tmp_path, name="g/a", shape=(1,), dtype="u1")
    blazarr.open_group(tmp_path).create_group("h")
    assert not list(tmp_path.rglob("zarr.json"))
    assert sorted(describe(zarr.open_group(tmp_path, mode="r"))) == ["g", "g/a", "h"]


@pytest.mark.parametrize("shape", [(), (0, 5), (10**7,), (365, 721, 1440), (3, 10**5, 7)])
def test_chunks_are_guessed_as_in_zarr_python(shape):
    ours, theirs = (
        library.create_array({}, shape=shape, dtype="f4") for library in (blazarr, zarr)
    )
    assert ours.chunks == theirs.chunks


@pytest.mark.parametrize("dtype", ["i4", str])
def test_fortran_order_is_read_back_by_zarr_python(tmp_path, dtype):
    values = np.arange(60).reshape(3, 4, 5).astype(dtype)
    array = blazarr.create_array(
        tmp_path, shape=values.shape, chunks=(2, 3, 4), dtype=dtype, order="F", zarr_format=2
    )
    array[...] = values
    theirs = zarr.open_array(tmp_path, mode="r")
    assert theirs.order == "F"
    assert theirs[...].tolist() == values.tolist()


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {}, {"shards": (4, 6)}])
def test_what_was_cut_off_does_not_come_back(tmp_path, options):
    array = blazarr.create_array(
        tmp_path, shape=(7, 7), chunks=(2, 3), dtype="i2", fill_value=-1, **options
    )
    array[...] = 5
    array.resize((3, 8))
    array.resize((3, 4))
    array.resize((7, 7))
    expected = np.full((7, 7), -1)
    expected[:3, :4] = 5
    np.testing.assert_array_equal(array[...], expected)
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[...], expected)


@both_formats
def test_resizing_follows_the_data_and_not_the_grid(tmp_path, zarr_format):
    edge = 10**5
    array = blazarr.create_array(
        tmp_path, shape=(edge, edge), chunks=(1, 1), dtype="u1", zarr_format=zarr_format
    )
    array[0, 0] = array[-1, -1] = 1
    array.resize((10, 10))
    array.resize((edge, edge))
    assert (array[0, 0], array[-1, -1], array.nchunks_initialized) == (1, 0, 1)


@both_formats
def test_stale_handles_lose_nothing(tmp_path, zarr_format):
    first = blazarr.create_array(
        tmp_path, shape=(0,), chunks=(4,), dtype="i2", zarr_format=zarr_format
    )
    second = blazarr.open_array(tmp_path, mode="r+")
    first.append([1, 2])
    second.attrs["b"] = 2
    first.attrs["a"] = 1
    first.append([3])
    assert second.append([4, 5]) == (5,)
    theirs = zarr.open_array(tmp_path, mode="r")
    assert (theirs[...].tolist(), dict(theirs.attrs)) == ([1, 2, 3, 4, 5], {"a": 1, "b": 2})


def test_appending_to_a_rectilinear_grid(tmp_path):
    need_rectilinear_grids()
    grid = extension("rectilinear", kind="inline", chunk_shapes=[[1, 3]])
    write_array(tmp_path, V3 | {"chunk_grid": grid}, bytes([1]))
    blazarr.open_array(tmp_path, mode="r+").append([5, 6])
    with zarr.config.set({"array.rectilinear_chunks": True}):
        assert zarr.open_array(tmp_path, mode="r")[...].tolist() == [1, 9, 9, 9, 5, 6]


@both_formats
@pytest.mark.parametrize(("writer", "reader"), [(blazarr, zarr), (zarr, blazarr)])
def test_each_reads_the_others_consolidated_metadata(tmp_path, zarr_format, writer, reader):
    expected = describe(build(writer, tmp_path, zarr_format))
    writer.consolidate_metadata(tmp_path)
    zarr.create_group(tmp_path, path="later", zarr_format=zarr_format)
    assert describe(reader.open_consolidated(tmp_path, mode="r")) == expected
    assert "later" in reader.open_group(tmp_path, mode="r", use_consolidated=False)


@both_formats
def test_changes_through_the_root_update_its_consolidated_metadata(tmp_path, zarr_format):
    build(zarr, tmp_path, zarr_format)
    zarr.consolidate_metadata(tmp_path)
    root = blazarr.open_consolidated(tmp_path, mode="r+")
    root["g/a"].append([8])
    root["g"].attrs["kind"] = "new"
    root.create_array("h/i/b", shape=(1,), dtype="u1", fill_value=3)
    del root["g/empty"]
    root.attrs["top"] = True
    assert describe(zarr.open_consolidated(tmp_path, mode="r")) == {
        "g": ({"kind": "new"}, None),
        "g/a": ({"n": 1}, [7, 7, 7, 8]),
        "h": ({}, None),
        "h/i": ({}, None),
        "h/i/b": ({}, [3]),
    }


@both_formats
def test_a_write_never_uses_the_codecs_of_stale_consolidated_metadata(tmp_path, zarr_format):
    root = build(zarr, tmp_path, zarr_format)
    zarr.consolidate_metadata(tmp_path)
    root.create_array("g/a", shape=(3,), dtype="f8", compressors=None, overwrite=True)
    blazarr.open_consolidated(tmp_path, mode="r+")["g/a"][...] = 2
    assert zarr.open_array(tmp_path / "g/a", mode="r")[...].tolist() == [2, 2, 2]


def remove_documents(folder):
    for name in ("zarr.json", ".zarray", ".zgroup", ".zattrs"):
        (folder / name).unlink(missing_ok=True)


@both_formats
@pytest.mark.parametrize("cache", [None, "1MiB"])
def test_an_array_that_is_only_in_consolidated_metadata(tmp_path, zarr_format, cache):
    build(zarr, tmp_path, zarr_format)["g/a"][2] = 0
    root = blazarr.consolidate_metadata(tmp_path)
    remove_documents(tmp_path / "g/a")
    array = blazarr.open_group(tmp_path, mode="r", cache=cache)["g"]["a"]
    assert array[...].tolist() == [7, 7, 0]
    root.create_group("later")
    assert array[...].tolist() == [7, 7, 0]


@both_formats
@pytest.mark.parametrize(
    "erase",
    [
        lambda path: blazarr.open_group(path).__delitem__("g/a"),
        lambda path: blazarr.open_group(path).__delitem__("g"),
        lambda path: blazarr.open_group(path, mode="w"),
        shutil.rmtree,
    ],
)
def test_an_erased_array_from_consolidated_metadata_is_an_error(tmp_path, zarr_format, erase):
    build(zarr, tmp_path, zarr_format)
    blazarr.consolidate_metadata(tmp_path)
    array = blazarr.open_group(tmp_path, mode="r")["g/a"]
    erase(tmp_path)
    with pytest.raises(blazarr.errors.StoreError, match="no longer there"):
        array[...]


@both_formats
def test_a_folder_that_is_no_group_keeps_its_members_consolidated(tmp_path, zarr_format):
    build(zarr, tmp_path, zarr_format)
    root = blazarr.consolidate_metadata(tmp_path)
    remove_documents(tmp_path / "g")
    root["g/empty"].attrs["changed"] = True
    assert blazarr.open_consolidated(tmp_path, mode="r")["g/a"][...].tolist() == [7, 7, 7]
