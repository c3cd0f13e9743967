"""What concerns GPUs and needs none. The device path has its own tests, in tests/gpu."""

import importlib.util
import json
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import blazarr as bz

VALUES = np.arange(600, dtype="<i4") // 7
SIZE = struct.pack("<I", VALUES.nbytes)


def test_asking_for_a_device_says_what_is_missing(tmp_path):
    script = """
import types
import blazarr as bz
array = bz.create_array({}, shape=(2, 2), dtype="u1")
stranded = bz.create_array({}, shape=2, dtype="u1", compressors=bz.cuda.Snappy())
fields = {"shape": (2, 2), "typestr": "|u1", "data": (4096, False), "version": 3}
on_gpu = types.SimpleNamespace(__cuda_array_interface__=fields)
assert not bz.cuda.available()
for ask in [
    lambda: array.read(device="cuda"),
    lambda: array.read(out=on_gpu),
    lambda: array.write(on_gpu),
    lambda: bz.open_array(array.store, device="cuda:1"),
    lambda: bz.read_batch([(array, 0)], device="cuda"),
    lambda: bz.PaddedReader([array], device="cuda"),
    lambda: bz.StreamWriter({"x": array}, buffer_device="cuda"),
    lambda: bz.cuda.open_cupy_array(array.store),
    lambda: bz.cuda.LZ4().encode(b"abc"),
    lambda: stranded.write(1),
]:
    try:
        ask()
    except bz.errors.UnsupportedError as error:
        print(error)
"""
    library = str(tmp_path / "absent.so")
    changes = {"BLAZARR_CUDA_LIBRARY": library, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script]
    lines = subprocess.check_output(command, env=os.environ | changes, text=True).splitlines()
    assert len(lines) == 10
    assert all("no GPU can be used" in line and library in line for line in lines)
    assert "nvcomp_Snappy runs only on a GPU" in lines[-1]


def test_jax_arrays_on_the_host_are_refused_as_outputs():
    if not importlib.util.find_spec("jax"):
        pytest.skip("JAX is not installed")
    # In a process of its own, since JAX's threads do not survive a fork.
    script = """
import jax.numpy as jnp
import pytest
import blazarr as bz
for dtype in ("int32", "bfloat16"):
    array, out = bz.create_array({}, shape=2, dtype=dtype, fill_value=7), jnp.zeros(2, dtype)
    for read in [
        lambda: array.read(out=out),
        lambda: array.read(out=out, device="cpu"),
        lambda: array.read_async(out=out).result(),
        lambda: array.get_coordinate_selection([0, 1], out=out),
        lambda: bz.read_batch([(array, ...)], out=[out]),
        lambda: bz.read_batch([(array, 0), (array, 1)], out=out),
    ]:
        with pytest.raises(ValueError, match="out is read-only: JAX's arrays are immutable"):
            read()
    assert not out.any()
"""
    changes = {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | changes, check=True)


def test_the_settings_are_checked():
    with pytest.raises(ValueError, match="'checked', 'always' or 'never'"):
        bz.configure(gpu_decode="sometimes")
    with pytest.raises(ValueError, match="gpu_memory"):
        bz.configure(gpu_memory=0)


def bare_stream(algorithm):
    raw = VALUES.tobytes()
    if algorithm == "deflate":
        return zlib.compress(raw, wbits=-15)
    if algorithm == "snappy":  # the size as a varint, and one literal
        size = bytes([len(raw) % 128 + 128, len(raw) // 128])
        return size + bytes([61 << 2]) + struct.pack("<H", len(raw) - 1) + raw
    numcodecs = pytest.importorskip("numcodecs")
    return numcodecs.LZ4().encode(raw)[4:] if algorithm == "lz4" else numcodecs.Zstd().encode(raw)


@pytest.mark.parametrize(
    ("algorithm", "options", "header"),
    [
        ("lz4", {}, SIZE),
        ("lz4", {"has_header": False}, b""),
        *((name, {}, header) for name in ("zstd", "snappy", "deflate") for header in (b"", SIZE)),
    ],
)
def test_the_stores_of_nvcomp_batch_need_no_gpu(tmp_path, algorithm, options, header):
    codec = {"id": "nvcomp_batch", "algorithm": algorithm, "options": options}
    array = bz.create_array(
        tmp_path, shape=600, chunks=600, dtype="<i4", compressors=codec, zarr_format=2
    )
    assert json.loads((tmp_path / ".zarray").read_text())["compressor"] == codec
    chunk, file = header + bare_stream(algorithm), tmp_path / "0"
    file.write_bytes(chunk)
    assert_array_equal(array[...], VALUES)
    for length in (0, 3, 4, 9, len(chunk) - 1):
        file.write_bytes(chunk[:length])
        with pytest.raises(bz.errors.CorruptChunkError, match="nvcomp_batch"):
            array[...]
    array[...] = -VALUES
    assert_array_equal(array[...], -VALUES)
    assert file.read_bytes().startswith(SIZE) == (algorithm == "lz4" and not options)


@pytest.mark.parametrize("algorithm", ["lz4", "zstd", "snappy", "deflate"])
def test_nvcomp_batch_holds_chunks_of_unknown_size(algorithm):
    codec = {"id": "nvcomp_batch", "algorithm": algorithm, "options": {"has_header": False}}
    array = bz.create_array({}, shape=3, dtype=str, compressors=codec, zarr_format=2)
    array[...] = words = ["a" * 200_000, "", "é"]
    assert array[...].tolist() == words
