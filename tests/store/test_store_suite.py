"""One suite for every kind of store, each as far as it goes."""

import contextlib
import shutil
import threading

import numpy as np
import obstore
import pytest
import zarr
from random_arrays import pick, random_key, random_layout, random_values
from zarr.buffer import cpu

import blazarr as bz

VALUES = np.arange(1, 97, dtype="i4").reshape(8, 12)
LAYOUTS = {"chunks": {"chunks": (3, 5)}, "shards": {"chunks": (2, 3), "shards": (4, 6)}}


class Place:
    """Gives stores for one location, and reaches its keys without blazarr."""

    can_write = can_list = True

    def __init__(self, request, folder):
        self.folder = folder / "store"
        self.folder.mkdir()

    @contextlib.contextmanager
    def writing(self):
        yield self.reading()

    def reading(self):
        return self.folder

    def theirs(self):
        return zarr.storage.LocalStore(self.folder)

    def replace(self, key, value):
        (self.folder / key).write_bytes(value)


class Memory(Place):
    def __init__(self, request, folder):
        self.store = bz.storage.MemoryStore()

    def reading(self):
        return self.store

    def theirs(self):
        buffer = cpu.Buffer.from_bytes
        contents = self.store._native.contents()
        return zarr.storage.MemoryStore({key: buffer(value) for key, value in contents.items()})

    def replace(self, key, value):
        self.store._native.put(key, value)


class Zip(Place):
    def __init__(self, request, folder):
        self.file = folder / "store.zip"

    def writing(self):
        return bz.storage.ZipStore(self.file, mode="a")

    def reading(self):
        return bz.storage.ZipStore(self.file)

    def theirs(self):
        shutil.rmtree(self.file.with_suffix(""), ignore_errors=True)
        shutil.unpack_archive(self.file, self.file.with_suffix(""))
        return zarr.storage.LocalStore(self.file.with_suffix(""))

    def replace(self, key, value):
        with self.writing() as store:
            store._native.put(key, value)


class Http(Place):
    can_write = can_list = False

    def __init__(self, request, folder):
        super().__init__(request, folder)
        self.url = f"{request.getfixturevalue('server').url}/store"

    @contextlib.contextmanager
    def writing(self):
        yield self.folder

    def reading(self):
        return self.url


class Bridge(Place):
    def __init__(self, request, folder):
        self.objects = obstore.store.MemoryStore()

    def reading(self):
        return self.theirs()

    def theirs(self):
        return zarr.storage.ObjectStore(self.objects)

    def replace(self, key, value):
        self.objects.put(key, value)


class S3(Bridge):
    def __init__(self, request, folder):
        bucket, options = (
            request.getfixturevalue("bucket"),
            request.getfixturevalue("minio").options,
        )
        self.store = bz.storage.RemoteStore(f"s3://{bucket}/store", storage_options=options)
        self.objects = obstore.store.S3Store(
            bucket,
            prefix="store",
            endpoint=options["endpoint_url"],
            access_key_id=options["key"],
            secret_access_key=options["secret"],
            client_options={"allow_http": True},
        )

    def reading(self):
        return self.store


class Google(Place):
    fixture = "google"

    def __init__(self, request, folder):
        self.cloud = request.getfixturevalue(self.fixture)
        self.store = self.cloud.connect()

    def reading(self):
        return self.store

    def theirs(self):
        values = {name[5:]: cpu.Buffer.from_bytes(b.data) for name, b in self.cloud.blobs.items()}
        return zarr.storage.MemoryStore(values)

    def replace(self, key, value):
        self.cloud.put(f"root/{key}", value)


class Azure(Google):
    fixture = "azure"


class RemoteZip(Zip):
    can_write = False

    def __init__(self, request, folder):
        super().__init__(request, folder)
        self.url = f"{request.getfixturevalue('server').url}/store.zip|zip:"

    def reading(self):
        return self.url


PLACES = {"local": Place, "memory": Memory, "zip": Zip, "http": Http, "s3": S3, "bridge": Bridge}
PLACES |= {"google": Google, "azure": Azure, "remote-zip": RemoteZip}


@pytest.fixture(params=PLACES)
def place(request, tmp_path):
    return PLACES[request.param](request, tmp_path)


@pytest.fixture(params=[name for name, kind in PLACES.items() if kind.can_write])
def writable(request, tmp_path):
    return PLACES[request.param](request, tmp_path)


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return LAYOUTS[request.param]


def fits(key, model):
    try:
        model[key]
    except IndexError:
        return False
    return True


def test_random_selections_agree_with_numpy_and_zarr_python(place):
    random = np.random.default_rng(7)
    models = {}
    with place.writing() as store:
        for name in map(str, range(20)):
            options = random_layout(random)
            array = bz.create_array(store, name=f"v{options['zarr_format']}/{name}", **options)
            model = np.full(options["shape"], options["fill_value"], options["dtype"])
            if random.random() < 0.5:
                model[...] = array[...] = random_values(random, model.shape, model.dtype)
            for key in (random_key(random, model.shape) for _ in range(3)):
                if fits(key, model):
                    model[key] = array[key] = random_values(random, (), model.dtype)
            models[array.path] = model
    theirs = place.theirs()
    for path, model in models.items():
        np.testing.assert_array_equal(zarr.open_array(theirs, path=path, mode="r")[...], model)
        array = bz.open_array(
            place.reading(), path=path, mode="r", cache=pick(random, [None, 9999])
        )
        for key in (..., *(random_key(random, model.shape) for _ in range(4))):
            if fits(key, model):
                np.testing.assert_array_equal(array[key], model[key])


def test_strings_odd_names_and_attributes(place):
    name = "a b/c=d+é%20"
    with place.writing() as store:
        array = bz.create_array(store, name=name, shape=(3,), chunks=(2,), dtype=str)
        array[:] = ["", "né", "x" * 5000]
        array.attrs["unit"] = "°C"
    array = bz.open_array(place.reading(), path=name, mode="r")
    assert (array[:].tolist(), dict(array.attrs)) == (["", "né", "x" * 5000], {"unit": "°C"})


def test_what_is_absent_and_what_is_damaged(place, layout):
    with place.writing() as store:
        bz.create_array(store, name="a", shape=(8, 12), dtype="i4", fill_value=5, **layout)[0] = 1
    place.replace("a/c/0/1", b"junk")
    array = bz.open_array(place.reading(), path="a", mode="r")
    assert array[[0, 7], 0].tolist() == [1, 5]
    with pytest.raises(bz.errors.ChunkNotFoundError):
        array.read((7, 0), missing="raise")
    with pytest.raises(bz.errors.CorruptChunkError) as raised:
        array[:]
    assert raised.value.key == "a/c/0/1"
    with pytest.raises(FileNotFoundError):
        bz.open_array(place.reading(), path="b", mode="r")
    with pytest.raises(bz.errors.ReadOnlyError):
        array[0] = 2


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_hierarchy_is_listed_or_consolidated(place, zarr_format):
    with place.writing() as store:
        root = bz.create_group(store, zarr_format=zarr_format)
        root.create_array("g/a", data=VALUES)
        root.create_group("h")
        bz.consolidate_metadata(store)
    for consolidated in (True, False) if place.can_list else (True,):
        root = bz.open_group(place.reading(), mode="r", use_consolidated=consolidated)
        assert sorted(name for name, _ in root.members(max_depth=None)) == ["g", "g/a", "h"]
        np.testing.assert_array_equal(root["g/a"][:], VALUES)


def test_points_batches_and_background_reads(place, layout):
    with place.writing() as store:
        for name in "ab":
            bz.create_array(store, name=name, data=VALUES, **layout)
    a, b = (bz.open_array(place.reading(), path=name, mode="r") for name in "ab")
    assert a.interpolate(([0.5], [4.5])).tolist() == [11.5]
    batch = bz.read_batch([(a, np.s_[:2, 3:7]), (b, np.s_[5:7, :4]), (a, np.s_[1:3, 4:8])])
    np.testing.assert_array_equal(batch, [VALUES[:2, 3:7], VALUES[5:7, :4], VALUES[1:3, 4:8]])
    futures = [a.read_async(row) for row in range(8)]
    np.testing.assert_array_equal([future.result() for future in futures], VALUES)
    np.testing.assert_array_equal(bz.PaddedReader([a, b]).read(1)[0], VALUES)


def test_a_handle_sees_later_writes(writable, layout):
    with writable.writing() as store:
        writer = bz.create_array(store, data=VALUES, **layout)
        reader = bz.open_array(store, mode="r")
        for value in (0, 7, 0):
            assert reader[2, 3] == VALUES[2, 3]
            writer[:2, :3] = value
            assert (reader[0, 0], reader[2, 3]) == (value, VALUES[2, 3])


def test_resizing_overwriting_and_deleting(writable, layout):
    with writable.writing() as store:
        root = bz.create_group(store)
        array = root.create_array("a", data=VALUES, **layout)
        array.resize((1, 12))
        array.resize((8, 12))
        np.testing.assert_array_equal(array[:], np.where(VALUES <= 12, VALUES, 0))
        assert array.nbytes_stored() > 0
        root.create_array("ab", data=VALUES, **layout)
        assert root.create_array("a", shape=(9, 9), dtype="u1", overwrite=True)[:].sum() == 0
        del root["a"]
    assert list(zarr.open_group(writable.theirs(), mode="r")) == ["ab"]


def test_threads_that_share_a_chunk_lose_nothing(writable, layout):
    with writable.writing() as store:
        array = bz.create_array(store, shape=VALUES.shape, dtype="i4", **layout)

        def write_row(row):
            for column in range(6):
                array[row, column] = VALUES[row, column]

        threads = [threading.Thread(target=write_row, args=(row,)) for row in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    np.testing.assert_array_equal(zarr.open_array(writable.theirs())[:4, :6], VALUES[:4, :6])


def test_a_stream_resumes(writable, layout):
    for rows, resume in ((VALUES[:5], False), (VALUES[5:], True)):
        with writable.writing() as store:
            array = (
                bz.open_array(store, mode="r+")
                if resume
                else bz.create_array(store, shape=VALUES.shape, dtype="i4", **layout)
            )
            with bz.StreamWriter({"a": array}, resume=resume) as writer:
                for row in rows:
                    writer.push("a", row)
    np.testing.assert_array_equal(zarr.open_array(writable.theirs())[:], VALUES)
    assert bz.committed_rows(bz.open_array(writable.reading(), mode="r")) == 8
