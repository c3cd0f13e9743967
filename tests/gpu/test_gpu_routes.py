"""Which route a chunk takes, what the profiler says of it, and what damage does on each."""

import gzip
import json

import cupy
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from on_gpu import SHUFFLE, ZSTD, assert_holds, counted, sample, stored

import blazarr as bz

LARGE = sample((512, 256))  # two chunks of 256 KiB
HALF = (256, 256)
MANY = sample((64 * 256, 256))  # as many of those as the default setting asks for


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("choice", "compressors", "decodes", "encodes"),
    [
        ("checked", ["lz4"], True, True),
        ("checked", [SHUFFLE, "lz4"], True, True),
        ("checked", [ZSTD], False, True),
        ("checked", [ZSTD, "crc32c"], True, True),
        ("checked", ["gzip"], False, True),
        ("checked", ["gzip", "crc32c"], True, True),
        ("checked", ["zlib", "crc32c"], True, False),
        ("checked", ["zstd", "crc32c"], False, False),  # zstd's own checksum
        ("checked", ["crc32c", "lz4"], False, False),
        ("always", [ZSTD], True, True),
        ("always", ["zstd"], True, False),
        ("always", ["gzip"], True, True),
        ("always", ["blosc"], False, False),
        ("always", None, False, False),
        ("never", ["lz4"], False, False),
    ],
)
@pytest.mark.parametrize("shards", [None, LARGE.shape])
def test_the_stored_codec_and_the_setting_decide(choice, compressors, decodes, encodes, shards):
    bz.configure(gpu_decode=choice)
    values, count = (LARGE, 2) if choice == "always" else (MANY, 64)
    array = stored({}, values, HALF, compressors, shards=shards)
    stats = counted(lambda: assert_holds(array.read(device="cuda"), values))
    assert (stats["chunks_decoded"], stats["gpu_decoded"]) == (count, count * decodes)
    assert (stats["bytes_to_gpu"] < values.nbytes) == decodes
    stats |= counted(lambda: array.write(cupy.asarray(-values)))
    assert (stats["chunks_encoded"], stats["gpu_encoded"]) == (count, count * encodes)
    assert stats["gpu_refusals"] == 0
    assert_array_equal(array[...], -values)


@pytest.mark.parametrize("compressor", ["lz4", "zstd", "gzip"])
def test_format_2_is_coded_on_the_gpu_in_its_standard_form(tmp_path, compressor):
    array = stored(tmp_path, LARGE * 0, HALF, compressor, zarr_format=2, filters=[SHUFFLE])
    document = (tmp_path / ".zarray").read_bytes()
    assert counted(lambda: array.write(cupy.asarray(LARGE)))["gpu_encoded"] == 2
    assert counted(lambda: assert_holds(array.read(device="cuda"), LARGE))["gpu_decoded"] == 2
    assert_array_equal(array[...], LARGE)
    assert (tmp_path / ".zarray").read_bytes() == document
    if compressor == "gzip":
        planes = LARGE[:256].view("u1").reshape(-1, 4).T.tobytes()
        assert gzip.decompress((tmp_path / "0.0").read_bytes()) == planes


def test_small_chunks_stay_on_the_cpu_and_only_what_is_wanted_is_uploaded():
    bz.configure(gpu_decode="checked")
    array = stored()
    stats = counted(lambda: assert_holds(array.read(np.s_[:, 3], device="cuda"), sample()[:, 3]))
    assert stats["gpu_decoded"] == 0
    assert 160 <= stats["bytes_to_gpu"] <= 200
    many = stored({}, MANY, (255, 256))
    assert counted(lambda: assert_holds(many.read(device="cuda"), MANY))["gpu_decoded"] == 0


def test_a_frame_with_a_checksum_that_the_metadata_does_not_name_is_checked(tmp_path):
    bz.configure(gpu_decode="checked")
    stored(tmp_path, MANY, HALF, ["zstd", "crc32c"])
    document = json.loads((tmp_path / "zarr.json").read_text())
    document["codecs"][1]["configuration"]["checksum"] = False
    (tmp_path / "zarr.json").write_text(json.dumps(document))
    array = bz.open_array(tmp_path, device="cuda")
    assert counted(lambda: assert_holds(array[...], MANY))["gpu_decoded"] == 0


def test_a_gzip_chunk_of_two_members_is_read(tmp_path):
    array = stored(tmp_path, LARGE, HALF, "gzip")
    halves = [gzip.compress(part.tobytes()) for part in (LARGE[:100], LARGE[100:256])]
    (tmp_path / "c/0/0").write_bytes(b"".join(halves))
    assert counted(lambda: assert_holds(array.read(device="cuda"), LARGE))["gpu_decoded"] == 1


@pytest.mark.parametrize(
    "compressors",
    [["lz4"], [ZSTD], [ZSTD, "crc32c"], ["gzip"], ["gzip", "crc32c"], [SHUFFLE], None],
)
@pytest.mark.parametrize("kept", [0, 3, 0.5])
def test_a_truncated_chunk_is_named(tmp_path, compressors, kept, request):
    bz.configure(gpu_decode="checked")
    array, file = stored(tmp_path, MANY, HALF, compressors), tmp_path / "c/1/0"
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2 if kept == 0.5 else kept])
    double = request.getfixturevalue("double") if request.config.getoption("double") else None
    with pytest.raises(bz.errors.CorruptChunkError) as raised:
        array.read(device="cuda")
    assert raised.value.key == "c/1/0"
    assert double is None or double.count("undefined") == 0


def test_absent_chunks_are_filled_or_raise_and_empty_ones_are_left_out():
    array = stored(fill_value=7)
    values = sample()
    values[:10] = 7
    array[...] = cupy.asarray(values)
    assert array.nchunks_initialized == 6
    assert_holds(array.read(device="cuda"), values)
    with pytest.raises(bz.errors.ChunkNotFoundError):
        array.read(device="cuda", missing="raise")
    array.with_config({"write_empty_chunks": True})[...] = cupy.asarray(values)
    assert array.nchunks_initialized == 8
    array[...] = cupy.asarray(np.int32(7))
    assert array.nchunks_initialized == 0


def test_what_the_gpu_encodes_wrongly_is_not_stored(double):
    array = stored(compressors="gzip")
    double.inject("bytes")
    with pytest.raises(bz.errors.DeviceError, match="does not decode to its values"):
        array[...] = cupy.asarray(-sample())
    assert_array_equal(array[...], sample())


@pytest.mark.parametrize("compressors", ["lz4", ZSTD, "blosc"])
def test_batches_overlap_within_the_budget_and_reuse_their_memory(double, compressors):
    values = sample((1024, 1024))
    array = stored({}, values, (4, 256), compressors)
    bz.configure(gpu_memory="2MiB")
    assert_holds(array.read(device="cuda"), values)
    assert 1 < double.count("busy_streams") <= 8
    assert double.count("uploads") < array.nchunks / 2
    array[...] = cupy.asarray(-values)
    assert double.count("peak_bytes") <= 2 << 20
    assert double.count("batches") < array.nchunks / 2
    bz.configure(gpu_memory="1GiB")
    array.read(np.s_[:16], device="cuda")
    double.reset()
    array.read(np.s_[:16], device="cuda")
    assert double.count("allocations") == 0


RAW = sample((2, 300_001))  # chunks just over the double's least direct size, and not aligned


def test_large_raw_chunks_go_straight_between_the_file_and_the_gpu(tmp_path, double):
    array = stored(tmp_path, RAW * 0, (1, 300_001), None)
    direct = 2 * (300_001 * 4 // 4096 * 4096)
    assert counted(lambda: array.write(cupy.asarray(RAW)))["bytes_by_cufile"] == direct
    assert (tmp_path / "c/1/0").read_bytes() == RAW[1].tobytes()
    stats = counted(lambda: assert_holds(array.read(device="cuda"), RAW))
    assert stats["bytes_by_cufile"] == direct
    assert stats["bytes_read"] == RAW.nbytes
    stats = counted(lambda: assert_holds(array.read(np.s_[:, 1:], device="cuda"), RAW[:, 1:]))
    assert stats["bytes_by_cufile"] == 0
    array[0] = cupy.asarray(RAW[0] * 0)
    assert array.nchunks_initialized == 1


def test_a_transfer_that_would_not_be_direct_is_staged(tmp_path, double):
    array = stored(tmp_path, RAW * 0, (1, 300_001), None)
    double.inject("direct")
    assert counted(lambda: array.write(cupy.asarray(RAW)))["bytes_by_cufile"] == 0
    assert counted(lambda: assert_holds(array.read(device="cuda"), RAW))["bytes_by_cufile"] == 0


@pytest.mark.parametrize("passes", [0, 1])
def test_a_short_transfer_is_an_error(tmp_path, double, passes):
    array = stored(tmp_path, RAW, (1, 300_001), None)
    double.inject("short", passes)
    with pytest.raises(bz.errors.StoreError, match="cuFile read only") as raised:
        array.read(device="cuda")
    assert raised.value.key in ("c/0/0", "c/1/0")
    with pytest.raises(bz.errors.StoreError, match="cuFile wrote only"):
        array[...] = cupy.asarray(-RAW)
    assert_array_equal(array[...], RAW)
    assert not list(tmp_path.rglob("*lock"))


def test_a_chunk_large_enough_for_cufile(tmp_path):
    values = np.arange(17 << 20, dtype="i4")
    array = bz.create_array(
        tmp_path, shape=values.shape, chunks=values.shape, dtype="i4", compressors=None
    )
    array[...] = cupy.asarray(values)
    stats = counted(lambda: assert_holds(array.read(device="cuda"), values))
    assert stats["bytes_by_cufile"] + stats["bytes_to_gpu"] == values.nbytes
    assert np.array_equal(array[...], values)
