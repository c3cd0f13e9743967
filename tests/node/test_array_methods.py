"""The methods and protocols of `Array`."""

import numpy as np
import pytest
import zarr

import blazarr as bz


def test_read_only(tmp_path):
    bz.create_array(tmp_path, data=np.arange(3))
    array = bz.open_array(tmp_path, mode="r", cache=None)
    assert array.read_only
    changes = [
        lambda: array.write(1),
        lambda: array.resize(1),
        lambda: array.append([1]),
        lambda: array.attrs.update(a=1),
        lambda: bz.create_array(array.store, shape=1, dtype="i1", overwrite=True),
    ]
    for change in changes:
        with pytest.raises(bz.errors.ReadOnlyError):
            change()
    assert bz.open(array.store)[:].tolist() == [0, 1, 2]


SELECTIONS = {
    "basic": (slice(1, 4), 2),
    "orthogonal": ([0, 3], np.arange(6) % 2 == 0),
    "coordinate": ([0, 3], [1, 5]),
    "mask": np.arange(30).reshape(5, 6) % 7 == 0,
    "block": (1, slice(0, 2)),
}


@pytest.mark.parametrize("kind", SELECTIONS)
def test_selection_methods(kind):
    found = []
    for library in (bz, zarr):
        array = library.create_array({}, data=np.arange(30).reshape(5, 6), chunks=(2, 2))
        before = getattr(array, f"get_{kind}_selection")(SELECTIONS[kind])
        getattr(array, f"set_{kind}_selection")(SELECTIONS[kind], -before)
        found.append((before.tolist(), array[:].tolist()))
    assert found[0] == found[1]


def test_a_mask_must_be_one():
    with pytest.raises(IndexError, match="boolean"):
        bz.ones(3).get_mask_selection(np.array([1, 0, 1]))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_fields(zarr_format):
    data = np.array([(1, 1.5, b"a"), (2, 2.5, b"b")], [("i", "i2"), ("f", "f4"), ("s", "S1")])
    array = bz.create_array({}, data=data, chunks=1, zarr_format=zarr_format)
    assert array["f"].tolist() == [1.5, 2.5]
    assert array["i", 1] == array.get_basic_selection(1, fields="i") == 2
    assert array[["s", "i"]].tolist() == array["s", "i"].tolist() == [(b"a", 1), (b"b", 2)]
    assert array.oindex["i", [1, 0]].tolist() == [2, 1]
    array["i"] = 7
    array["f", 0] = 0
    array.set_coordinate_selection([1], [(b"z", 9)], fields=["s", "i"])
    assert array[:].tolist() == [(7, 0, b"a"), (9, 2.5, b"z")]
    with pytest.raises(IndexError, match="no field 'x'"):
        array["x"]


def test_resize_and_append():
    array = bz.array(np.ones((2, 2)), chunks=(3, 3))
    assert array.append(np.full((2, 1), 2), axis=-1) == (2, 3)
    array.shape = (1, 3)
    array.resize((2, 3))
    assert array[:].tolist() == [[1, 1, 2], [0, 0, 0]]
    with pytest.raises(ValueError):
        array.append(np.ones((2, 2)))
    assert array.shape == (2, 3)


def test_protocols():
    array, scalar = bz.array(np.arange(6).reshape(3, 2)), bz.ones(())
    assert (len(array), bool(bz.zeros(0)), np.sum(array)) == (3, True, 15)
    assert np.asarray(array, dtype="f4").dtype == "f4"
    assert np.asarray(scalar) == 1
    for protocol in (len, iter):
        with pytest.raises(TypeError):
            protocol(scalar)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(array, copy=False)


def test_options_of_read():
    array = bz.create_array({}, shape=(2, 2), dtype="i4")
    assert array.read(device="cpu").tolist() == [[0, 0], [0, 0]]
    with pytest.raises(bz.errors.UnsupportedError, match="cuda"):
        array.read(device="tpu")
    with pytest.raises(ValueError, match="missing"):
        array.read(missing="skip")
    with pytest.raises(bz.errors.ChunkNotFoundError):
        array.read(missing="raise")
    array.write_async(5, 0).result()
    assert array.read_async((0, 1), missing="raise").result() == 5
