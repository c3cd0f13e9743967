"""Each way into and out of a GPU's memory."""

import json
import os
import pickle
import sys
import warnings
from types import SimpleNamespace

import cupy
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from on_gpu import assert_holds, counted, sample, stored

import blazarr as bz

CONTAINERS = ["ANS", "Bitcomp", "Cascaded", "Gdeflate", "LZ4", "Snappy"]
needs_two = pytest.mark.skipif(cupy.cuda.runtime.getDeviceCount() < 2, reason="there is one GPU")


def need_torch():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch is installed without its support for GPUs")
    return torch


def only_interface(array, **changes):
    fields = array.__cuda_array_interface__ | changes
    return SimpleNamespace(__cuda_array_interface__=fields, owner=array)


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", ["cupy", "torch", "interface", "old interface"])
def test_arrays_of_each_library_are_read_into_and_written_from(kind):
    def wrap(values):
        if kind == "torch":
            return (need_torch().tensor(values.T.copy(), device="cuda").T,) * 2
        array = cupy.asarray(values.T.copy()).T
        older = {"version": 2, "stream": None} if kind == "old interface" else {}
        return array if kind == "cupy" else only_interface(array, **older), array

    array = stored()
    out, memory = wrap(sample() * 0)
    assert array.read(out=out) is out
    assert_holds(memory, sample())
    array[...] = wrap(-sample())[0]
    assert_array_equal(array[...], -sample())


def test_a_wrong_output_is_refused():
    array, out = stored(), cupy.asarray(sample())
    address = out.__cuda_array_interface__["data"][0]
    for options, message in [
        ({"out": cupy.asarray(sample(dtype="f4"))}, "never cast"),
        ({"out": out[1:]}, "out has shape"),
        ({"out": only_interface(out, data=(address, True))}, "read-only"),
        ({"out": only_interface(out, data=(sample().ctypes.data, False))}, "on no GPU"),
        ({"out": only_interface(out, strides=(4,))}, "one stride for each"),
        ({"out": only_interface(out, mask=out)}, "masked"),
        ({"out": out, "device": "cpu"}, "not on the device"),
        ({"out": sample(), "device": "cuda"}, "not on the device"),
        ({"out": out, "zero_copy": True}, "zero_copy"),
        ({"device": "cuda:99"}, "there is no cuda:99"),
        ({"device": "gpu"}, "a device is"),
    ]:
        with pytest.raises(ValueError, match=message):
            array.read(**options)
    with pytest.raises(bz.errors.UnsupportedError, match="variable size"):
        bz.create_array({}, shape=2, dtype=str).read(device="cuda")


def test_values_are_cast_and_broadcast_as_numpy_does():
    array, model = stored(), sample()
    for values in (np.linspace(-9, 9, 50), sample((40, 1)), np.int32(5)):
        array[...], model[...] = cupy.asarray(values), values
        assert_array_equal(array[...], model)
    assert array.append(cupy.asarray(sample())) == (80, 50)
    assert_array_equal(array[40:], sample())


def test_a_handle_with_a_device_gives_its_arrays_there(tmp_path):
    stored(tmp_path)
    array, model = bz.open_array(tmp_path, device="cuda", cache="1MiB"), sample()
    for handle in (array, array.with_config({}), pickle.loads(pickle.dumps(array))):
        assert_holds(handle[3:, ::2], model[3:, ::2])
    assert_holds(array[1, 2], np.array(model[1, 2]))
    assert_holds(array.oindex[[1, 2], [3]], model[1:3, 3:4])
    assert_holds(array.blocks[0, 0], model[:10, :25])
    assert_holds(next(iter(array)), model[0])
    assert_array_equal(array.read(device="cpu"), model)
    assert_array_equal(np.asarray(array), model)


def test_one_element_is_an_array_with_no_axes_by_every_route():
    array, element = stored(), np.array(sample()[1, 2])
    no_axes = bz.create_array({}, data=element)
    like_another = bz.cuda.open_cupy_array(array.store, meta_array=cupy.empty((2, 3)))
    for result in (
        array.read((1, 2), device="cuda"),
        array.read_async((1, 2), device="cuda").result(),
        *bz.read_batch([(array, (1, 2)), (no_axes, ...)], device="cuda"),
        like_another[1, 2],
        no_axes.read(device="cuda"),
        bz.PaddedReader.from_loader(np.array, np.array, [element], device="cuda").read(0)[0],
    ):
        assert_holds(result, element)
    assert_holds(array.read(np.s_[:0], device="cuda"), sample()[:0])


def test_without_cupy_a_result_is_a_tensor(monkeypatch):
    torch = need_torch()
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(
        bz._gpu.arrays, "_default_target", bz._gpu.arrays._default_target.__wrapped__
    )
    result = stored().read(device="cuda")
    assert isinstance(result, torch.Tensor)
    assert_array_equal(result.cpu().numpy(), sample())
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(bz.errors.UnsupportedError, match="needs CuPy or PyTorch"):
        stored().read(device="cuda")


@needs_two
def test_the_second_gpu():
    array = stored()
    result = array.read(device="cuda:1")
    assert result.device.id == 1
    array[::-1] = result
    array.read(out=(tensor := need_torch().tensor(sample(), device="cuda:1")))
    assert_holds(tensor, sample()[::-1])


@needs_two
def test_a_pickled_handle_keeps_its_gpu(tmp_path):
    stored(tmp_path)
    array = bz.open_array(tmp_path, device=cupy.cuda.Device(1))
    assert pickle.loads(pickle.dumps(array))[...].device.id == 1
    reader = pickle.loads(pickle.dumps(bz.PaddedReader([array], device="cuda:1")))
    assert reader.read(0)[0].device.id == 1


def test_managed_memory_is_on_the_gpu_that_cuda_names(double):
    class Managed(cupy.ndarray):
        def __dlpack_device__(self):
            return 13, 0

    out = Managed.stale((40, 50), "i4", 1)
    assert_holds(stored().read(out=out, device="cuda:1"), sample())


def test_a_device_that_only_has_a_number_is_not_taken_for_a_gpu():
    with pytest.raises(bz.errors.UnsupportedError, match="a device is"):
        stored().read(device=SimpleNamespace(id=0, platform="cpu"))


def test_background_reads_and_writes():
    array, values = stored(), cupy.asarray(-sample())
    written = array.write_async(values[::-1])
    stored().read(out=values)  # the write has its own copy
    written.result()
    assert_holds(array.read_async(device="cuda").result(), -sample()[::-1])


@pytest.mark.sanitized
@pytest.mark.parametrize("compressors", ["lz4", "blosc", None])
def test_a_batch_decodes_each_chunk_once(compressors):
    array, model = stored(compressors=compressors), sample()
    keys = [np.s_[i : i + 8, 20:30] for i in (0, 1, 5)]
    reads, out = [(array, key) for key in keys], cupy.empty((3, 8, 10), "i4")
    assert counted(lambda: bz.read_batch(reads, out=out))["chunks_decoded"] == 4
    assert_holds(out, np.stack([model[key] for key in keys]))
    for result, key in zip(bz.read_batch(reads, device="cuda"), keys, strict=True):
        assert_holds(result, model[key])
    on_host, on_gpu = bz.read_batch([reads[0], (bz.open_array(array.store, device="cuda"), 3)])
    assert_array_equal(on_host, model[keys[0]])
    assert_holds(on_gpu, model[3])


def wrap_around(values, padding):
    return np.pad(values, [(0, n) for n in padding], "wrap")


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "options", [{"pad": -1}, {"pad": "edge"}, {"pad": wrap_around}, {"filler": 5}]
)
def test_padded_items_are_those_of_the_host(tmp_path, options):
    items = [stored(tmp_path / str(n), sample((n, 60 - n))) for n in (40, 11, 25)]
    (tmp_path / "25/c/0/1").write_bytes(b"damaged")
    on_host = bz.PaddedReader(items, **options)
    on_gpu = pickle.loads(pickle.dumps(bz.PaddedReader(items, device="cuda", **options)))
    for read in (
        *(lambda reader, i=i: reader.read(i) for i in range(3)),
        lambda reader: reader.read_batch([2, 1, 0]),
        bz.PaddedReader.read_filler,
    ):
        (data, *rest), (expected, *expected_rest) = read(on_gpu), read(on_host)
        assert_holds(data, expected)
        np.testing.assert_equal(rest, expected_rest)
    assert on_gpu.failed_indices == [2]


def test_padded_items_of_zarr_are_decoded_on_the_gpu_and_those_of_a_loader_uploaded():
    reader = bz.PaddedReader([stored()], device="cuda", prefetch=0)
    assert counted(lambda: reader.read(0))["gpu_decoded"] == 8
    reader = bz.PaddedReader.from_loader(sample, sample, [(2,), (3,)], device="cuda")
    assert_holds(reader.read(0)[0], np.array([1, 1, 0], "i4"))


def test_a_failed_gpu_is_not_taken_for_a_bad_item(double):
    reader = bz.PaddedReader([stored()], device="cuda", prefetch=0)
    double.inject("launch")
    with pytest.raises(bz.errors.DeviceError):
        reader.read(0)
    assert reader.failed_indices == []


def draws():
    return bz.create_array(
        {},
        shape=(3, 40, 50),
        chunks=(1, 16, 50),
        dtype="i4",
        dimension_names=["chain", "draw", "x"],
    )


@pytest.mark.sanitized
@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize(
    "buffer_device", [None, "cpu", "cuda", pytest.param("cuda:1", marks=needs_two)]
)
def test_rows_from_anywhere_are_streamed(buffer_device, threads):
    torch = need_torch()
    array, model, random = draws(), sample((3, 40, 50)), np.random.default_rng(0)
    sources = [
        np.asarray,
        cupy.asarray,
        lambda rows: cupy.asarray(rows.repeat(2, -1))[..., ::2],
        lambda rows: cupy.asarray(rows.astype("f8")),
        lambda rows: torch.tensor(rows, device="cuda"),
    ]
    with bz.StreamWriter({"x": array}, buffer_device=buffer_device, threads=threads) as writer:
        for draw in range(40):
            for chain in [slice(None)] if random.random() < 0.5 else range(3):
                writer.push("x", sources[random.integers(5)](model[chain, draw]), chain=chain)
            if draw == 20:
                writer.flush()
    assert_array_equal(array[...], model)


@pytest.mark.parametrize(("buffer_device", "downloads"), [(None, 3), ("cpu", 40)])
def test_rows_leave_the_gpu_a_buffer_at_a_time(double, buffer_device, downloads):
    array = draws()
    with bz.StreamWriter({"x": array}, buffer_device=buffer_device) as writer:
        for row in sample():
            writer.push("x", cupy.asarray(row), chain=1)
    assert double.count("downloads") == downloads
    assert_array_equal(array[1], sample())


def test_buffers_larger_than_the_budget_do_not_stop_the_reuse_of_memory(double):
    bz.configure(gpu_memory="64KiB")
    array = bz.create_array({}, shape=(1000, 50), chunks=(1000, 50), dtype="i4")
    with bz.StreamWriter({"x": array}, buffer_rows=1000) as writer:
        for number, row in enumerate(sample()):
            writer.push("x", cupy.asarray(row))
            if number == 0:
                before = double.count("allocations")
        assert double.count("allocations") == before
    assert_array_equal(array[:40], sample())


def test_a_push_that_fails_changes_nothing_and_a_buffer_that_is_lost_is_reported(double):
    array, rows = draws(), cupy.asarray(sample((3, 50)))
    writer = bz.StreamWriter({"x": array})
    double.inject("allocate", 2)
    with pytest.raises(MemoryError):
        writer.push("x", rows, chain=slice(None))
    double.reset()
    writer.push("x", rows, chain=slice(None), draw=0)
    writer.flush()
    writer.wait()
    writer.push("x", rows[0], chain=2)
    double.inject("finish")
    with pytest.raises(bz.errors.DeviceError) as raised:
        writer.close()
    assert (raised.value.lane, raised.value.rows) == ((2,), range(1, 2))
    assert bz.committed_rows(array).tolist() == [1, 1, 1]
    assert_array_equal(array[:, 0], sample((3, 50)))


@pytest.mark.sanitized
@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("size", [1, 1001, 200_000])
def test_a_codec_object_codes_buffers_anywhere(name, size):
    codec, values = getattr(bz.cuda, name)(), sample((size,), "u1")
    assert codec.get_config() == {"id": f"nvcomp_{name}", "device_ordinal": 0}
    on_host, on_gpu = codec.encode(values.tobytes()), codec.encode(cupy.asarray(values))
    assert_array_equal(codec.decode(on_host), values, strict=True)
    assert_holds(codec.decode(on_gpu), values)
    assert_holds(codec.decode(on_host, out=cupy.empty(size, "u1")), values)
    assert codec.decode(on_gpu, out=(out := bytearray(size))) is out
    assert out == values.tobytes()
    with pytest.raises(ValueError, match=f"out has {size + 1} bytes"):
        codec.decode(on_gpu, out=bytearray(size + 1))
    with pytest.raises(bz.errors.CorruptChunkError):
        codec.decode(on_host[:-1])


def test_a_codec_object_does_not_decode_into_a_copy_of_its_output():
    codec, on_disk = bz.cuda.LZ4(), stored()
    with pytest.raises(TypeError, match="a bytes-like object is required"):
        codec.decode(codec.encode(-sample()), out=on_disk)
    values = sample()
    only_dlpack = SimpleNamespace(
        __dlpack__=values.__dlpack__, __dlpack_device__=values.__dlpack_device__
    )
    codec.decode(codec.encode(-sample()), out=only_dlpack)
    assert_array_equal(values, -sample())


def test_a_codec_object_refuses_gaps_and_keeps_its_manager(double):
    codec = bz.cuda.ANS()
    for values in (sample()[:, ::2], cupy.asarray(sample())[:, ::2]):
        with pytest.raises(ValueError, match="contiguous"):
            codec.encode(values)
    for _ in range(20):
        codec.decode(codec.encode(sample()))
    assert 1 <= double.count("managers") <= 2


@pytest.mark.parametrize("name", CONTAINERS)
def test_arrays_in_containers_are_read_and_written_from_anywhere(tmp_path, name):
    codec, options = (
        getattr(bz.cuda, name)(),
        {"shape": (40, 50), "chunks": (20, 30), "dtype": "i4"},
    )
    array = bz.cuda.open_cupy_array(tmp_path, "w", codec, zarr_format=2, **options)
    array[:20], array[20:] = cupy.asarray(sample()[:20]), sample()[20:]
    assert json.loads((tmp_path / ".zarray").read_text())["compressor"] == codec.get_config()
    assert array.compressor.decode((tmp_path / "0.0").read_bytes()).size == 2400
    assert_holds(array[...], sample())
    assert_array_equal(bz.open_array(tmp_path)[...], sample())
    (tmp_path / "1.0").write_bytes((tmp_path / "1.0").read_bytes()[:-1])
    with pytest.raises(bz.errors.CorruptChunkError, match=r"1\.0.*nvcomp_"):
        array[...]


def test_a_checksum_keeps_a_damaged_container_from_the_gpu(tmp_path, double):
    bz.configure(gpu_decode="checked")
    array, file = (
        stored(tmp_path, sample(), (40, 50), [bz.cuda.ANS(), "crc32c"]),
        tmp_path / "c/0/0",
    )
    file.write_bytes(file.read_bytes()[:50] + b"damage" + file.read_bytes()[56:])
    bz.cuda.release_memory()
    double.reset()
    for device in ("cuda", "cpu"):
        with pytest.raises(bz.errors.CorruptChunkError, match="crc32c"):
            array.read(device=device)
    assert double.count("managers") == 0


def test_open_cupy_array_has_the_five_modes(tmp_path):
    path, new = tmp_path / "a", {"shape": (40, 50), "dtype": "i4"}
    for mode in ("r", "r+"):
        with pytest.raises(FileNotFoundError):
            bz.cuda.open_cupy_array(path, mode)
    bz.cuda.open_cupy_array(path, "w-", **new)[...] = cupy.asarray(sample())
    assert [codec.name for codec in bz.open_array(path).compressors] == ["numcodecs.lz4"]
    with pytest.raises(FileExistsError):
        bz.cuda.open_cupy_array(path, "w-", **new)
    document = (path / "zarr.json").read_bytes()
    for mode in ("r", "r+", "a"):
        assert_holds(bz.cuda.open_cupy_array(path, mode, bz.cuda.Snappy())[...], sample())
    with pytest.raises(bz.errors.ReadOnlyError):
        bz.cuda.open_cupy_array(path, "r")[0] = cupy.asarray(sample()[1])
    assert (path / "zarr.json").read_bytes() == document
    assert_holds(bz.cuda.open_cupy_array(path, "w", None, **new)[...], sample() * 0)


def test_meta_array_picks_the_kind_of_result():
    store, torch = stored().store, need_torch()
    result = bz.cuda.open_cupy_array(store, meta_array=torch.empty(0, device="cuda"))[...]
    assert isinstance(result, torch.Tensor)
    assert_holds(result, sample())
    with pytest.raises(ValueError, match="must be on a GPU"):
        bz.cuda.open_cupy_array(store, meta_array=np.empty(()))


def test_a_forked_child_is_told_to_spawn_and_still_reads_on_the_cpu():
    array = stored()
    array.read(device="cuda")
    with warnings.catch_warnings(action="ignore"):  # of forking with threads
        child = os.fork()
    if child == 0:
        status = 1
        try:
            with pytest.raises(bz.errors.UnsupportedError, match="forked"):
                array.read(device="cuda")
            status = int(bz.cuda.available() or not np.array_equal(array[...], sample()))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
