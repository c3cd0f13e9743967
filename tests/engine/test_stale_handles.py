"""A handle that is out of date gives right values or an error."""

import pickle

import numpy as np
import pytest
import xarray as xr
import zarr
from http_arrays import age
from numpy.testing import assert_array_equal as same

import blazarr as bz
from blazarr.errors import StoreError

RAMP = np.arange(1, 49, dtype="i4").reshape(6, 8)
PIPELINE = {"codec_pipeline.path": "blazarr.zarr_pipeline.Pipeline"}


@pytest.fixture(params=["folder", "memory", "zarr-python", "s3"])
def store(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("direct")
    made = {"folder": tmp_path, "memory": bz.storage.MemoryStore()}
    return made.get(request.param, zarr.storage.MemoryStore())


def replace(store, values=RAMP.astype("f4"), **options):  # noqa: B008
    bz.create_array(store, data=values, overwrite=True, **{"chunks": (2, 8)} | options)


USES = {
    "read": lambda array: array[...],
    "element": lambda array: array[0, 0],
    "points": lambda array: array.vindex[[0, 5], [1, 1]],
    "async": lambda array: array.read_async(...).result(),
    "write": lambda array: array.__setitem__(0, 7),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_an_array_that_was_replaced(store, use):
    stale = bz.create_array(store, data=RAMP, chunks=(2, 8))
    same(stale[...], RAMP)
    replace(store)
    with pytest.raises(StoreError, match="replaced"):
        use(stale)
    stale.refresh()
    same(stale[...], RAMP)


def test_resizing_does_not_cut_an_array_that_the_handle_has_never_seen(store):
    stale = bz.create_array(store, shape=(1, 8), dtype="i4")
    replace(store)
    with pytest.raises(StoreError, match="replaced"):
        stale.resize((2, 8))
    same(bz.open_array(store)[...], RAMP)


@pytest.mark.parametrize("values", [-RAMP, np.vstack([-RAMP, RAMP])], ids=["same shape", "longer"])
def test_a_replacement_with_the_same_layout_is_read(store, values):
    stale = bz.create_array(store, data=RAMP, chunks=(2, 8))
    replace(store, values, attributes={"new": True})
    same(stale[...], -RAMP)


def test_an_append_goes_by_the_stored_metadata(store):
    stale = bz.create_array(store, data=RAMP, chunks=(2, 8))
    replace(store, RAMP[:1], chunks=(3, 3))
    stale.append(RAMP[1:])
    same(bz.open_array(store)[...], RAMP)


def test_an_array_that_has_shrunk(store):
    stale = bz.create_array(store, data=RAMP, chunks=(2, 8))
    other = bz.open_array(store)
    other.resize((3, 8))
    same(stale[:3], RAMP[:3])
    for row in (3, 4):
        with pytest.raises(StoreError, match="shrunk"):
            stale[row] = 7
    with pytest.raises(StoreError, match="shrunk"):
        stale[...]
    other.resize((6, 8))
    assert not other[3:].any()


def test_an_array_that_was_erased(store):
    group = bz.create_group(store)
    stale = group.create_array("a", data=RAMP)
    del group["a"]
    for use in USES.values():
        with pytest.raises(StoreError):
            use(stale)
    assert not bz.verify(store).stray


def test_a_cached_read_gives_one_version_of_a_shard(store):
    bz.create_array(store, data=np.full(8, 1), chunks=(2,), shards=(8,))
    other = zarr.open_array(store) if not isinstance(store, bz.storage.Store) else None
    cached = bz.open_array(store, mode="r", cache="1MiB")
    cached[:2]
    (other or bz.open_array(store))[...] = 2
    same(cached[...], [2] * 8)


def test_over_http_only_a_newer_object_costs_a_request_for_the_metadata(server):
    bz.create_array(server.root, data=RAMP, chunks=(2, 8))
    age(server.root)
    array = bz.open_array(server.url)
    server.log.clear()
    same(array[...], RAMP)
    assert len(server.log) == 3
    replace(server.root)
    with pytest.raises(StoreError, match="replaced"):
        array[...]


@pytest.mark.parametrize("in_memory", [False, True])
def test_through_the_pipeline(tmp_path, in_memory):
    store = zarr.storage.MemoryStore() if in_memory else tmp_path
    with zarr.config.set(PIPELINE):
        stale = zarr.create_array(store, data=RAMP, chunks=(2, 8))
    replace(store)
    for use in (USES["read"], USES["write"]):
        with pytest.raises(StoreError, match="replaced"):
            use(stale)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("pickled", [False, True])
def test_xarray_does_not_unpack_by_an_old_scale(tmp_path, zarr_format, pickled):
    def write(scale):
        encoding = {"t": {"dtype": "i2", "scale_factor": scale, "_FillValue": -1}}
        dataset = xr.Dataset({"t": (("y", "x"), RAMP.astype("f8"))})
        dataset.to_zarr(tmp_path, mode="w", encoding=encoding, zarr_format=zarr_format)

    write(0.5)
    stale = xr.open_dataset(tmp_path, engine="blazarr", cache=False)
    bz.open_array(tmp_path / "t").attrs["comment"] = "harmless"
    same(stale["t"], RAMP)
    write(0.25)
    with pytest.raises(StoreError, match="scale"):
        (pickle.loads(pickle.dumps(stale)) if pickled else stale)["t"].load()


def test_the_pipeline_and_a_stream_notice_that_another_library_has_shrunk_the_array(tmp_path):
    with zarr.config.set(PIPELINE):
        stale = zarr.create_array(tmp_path, data=RAMP, chunks=(2, 8))
    writer = bz.StreamWriter({"a": bz.open_array(tmp_path)}, threads=0)
    writer.push("a", RAMP[0])
    zarr.open_array(tmp_path).resize((1, 8))
    for use in (USES["read"], lambda array: array.__setitem__(4, 7)):
        with pytest.raises(StoreError, match="shrunk"):
            use(stale)
    with pytest.raises(StoreError, match="shrunk"), writer:
        writer.push("a", RAMP[1])


def test_a_group_that_was_replaced_by_one_of_another_format(tmp_path):
    stale = bz.create_group(tmp_path, zarr_format=2)
    zarr.create_group(tmp_path, overwrite=True)
    for create in (lambda: stale.create_group("x"), lambda: stale.zeros(name="x", shape=1)):
        with pytest.raises(StoreError, match="replaced"):
            create()
