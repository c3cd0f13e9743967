"""Codecs that the engine lacks run through numcodecs."""

import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from numcodecs.compat import ensure_bytes
from processes import run_python

import blazarr as bz


class Reverse(numcodecs.abc.Codec):
    codec_id = "test_reverse"
    threads = set()  # noqa: RUF012

    def __init__(self, fault=None):
        self.fault = fault

    def encode(self, buf):
        Reverse.threads.add(threading.get_ident())
        return ensure_bytes(buf)[::-1]

    def decode(self, buf, out=None):
        if self.fault == "raises":
            raise RuntimeError("bad luck")
        if self.fault == "interrupted":
            raise KeyboardInterrupt
        wrong = {"short": b"1", "long": bytes(10**4), "objects": np.zeros(8, object), "none": None}
        return wrong.get(self.fault, self.encode(buf))


numcodecs.register_codec(Reverse)

NUMBERS = np.arange(24.0).reshape(4, 6)
LABELS = np.array([["ab", "c", ""], ["c", "c", "ab"]])


@pytest.mark.parametrize(
    ("data", "codecs"),
    [
        (NUMBERS, {"compressors": numcodecs.Base64()}),
        (NUMBERS, {"filters": [Reverse(), numcodecs.Base64()]}),
        (NUMBERS, {"filters": [numcodecs.Delta("f8")], "compressors": Reverse(), "order": "F"}),
        (LABELS, {"filters": [numcodecs.Categorize(["ab", "c"], "U2")]}),
        (LABELS.astype("T"), {"compressors": numcodecs.Base64()}),
    ],
)
@pytest.mark.parametrize(("writer", "reader"), [(bz, zarr), (zarr, bz)])
def test_format_2_in_both_directions(tmp_path, data, codecs, writer, reader):
    writer.create_array(tmp_path, data=data, chunks=(2, 2), zarr_format=2, **codecs)
    np.testing.assert_array_equal(reader.open_array(tmp_path)[:], data)


def test_a_codec_sees_the_type_and_shape_of_its_chunk(tmp_path):
    array = bz.create_array(tmp_path, data=NUMBERS, compressors="json2", zarr_format=2)
    assert json.loads((tmp_path / "0.0").read_text()) == [*NUMBERS.tolist(), "<f8", [4, 6]]
    np.testing.assert_array_equal(array[:], NUMBERS)


@pytest.mark.parametrize("name", ["pcodec", "zfpy"])
@pytest.mark.parametrize(("writer", "reader"), [(bz, zarr), (zarr, bz)])
def test_serializers(tmp_path, name, writer, reader):
    pytest.importorskip(name)
    serializer = {"name": f"numcodecs.{name}", "configuration": {}}
    writer.create_array(tmp_path, data=NUMBERS, chunks=(2, 4), serializer=serializer)
    np.testing.assert_array_equal(reader.open_array(tmp_path)[:], NUMBERS)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("writer", "reader"), [(bz, zarr), (zarr, bz)])
def test_pcodec_in_format_2(tmp_path, order, writer, reader):
    pytest.importorskip("pcodec")
    codecs = {"filters": [numcodecs.Delta("f8", "i2")], "compressors": numcodecs.PCodec()}
    writer.create_array(tmp_path, data=NUMBERS, chunks=(3, 4), zarr_format=2, order=order, **codecs)
    np.testing.assert_array_equal(reader.open_array(tmp_path)[:], NUMBERS)


@pytest.mark.parametrize("shards", [None, 40_000])
def test_python_runs_only_on_the_calling_thread(shards):
    data = np.arange(200_000)
    Reverse.threads.clear()
    array = bz.create_array({}, data=data, chunks=10_000, shards=shards, compressors=Reverse())
    np.testing.assert_array_equal(array[:], data)
    others = [bz.create_array({}, data=data, compressors=codec) for codec in (Reverse(), "zstd")]
    np.testing.assert_array_equal(bz.read_batch([(a, ...) for a in (array, *others)]), [data] * 3)
    assert Reverse.threads == {threading.get_ident()}
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda i: (array[i::7] == data[i::7]).all(), range(8)))
    np.testing.assert_array_equal(array.read_async().result(), data)


@pytest.mark.parametrize("fault", ["raises", "short", "long", "objects", "none"])
def test_a_fault_is_a_corrupt_chunk(fault):
    array = bz.create_array({}, data=np.arange(8), compressors=Reverse(fault))
    with pytest.raises(bz.errors.CorruptChunkError) as caught:
        array[:]
    assert caught.value.key == "c/0"


def test_an_interrupt_passes_through():
    array = bz.create_array({}, data=np.arange(8), compressors=Reverse("interrupted"))
    with pytest.raises(KeyboardInterrupt):
        array[:]


def test_wrong_settings():
    with pytest.raises(ValueError, match="takes no arguments"):
        bz.create_array({}, data=NUMBERS, compressors={"id": "base64", "nonsense": 1})


@pytest.mark.parametrize("dtype", ["<i8", "|O"])
def test_pickle_is_never_decoded(tmp_path, dtype):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    document = bz.zeros(1, zarr_format=2, compressor=None).metadata.to_dict()
    document |= {"dtype": dtype, "filters": [{"id": "pickle"}]}
    (tmp_path / ".zarray").write_text(json.dumps(document))
    (tmp_path / "0").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(bz.errors.UnsupportedError, match="pickle"):
        bz.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_without_numcodecs():
    script = """if True:
        import sys, blazarr
        sys.modules["numcodecs"] = None
        blazarr.zeros(1, compressor={"id": "base64"})
    """
    assert "UnknownCodecError" in run_python(script).stderr


@pytest.mark.parametrize("codec", ["base64", "zstd"])
def test_exit_while_other_threads_are_at_work(tmp_path, codec):
    script = """if True:
        import sys, threading, numpy, blazarr
        array = blazarr.ones(2000, chunks=10, compressor=sys.argv[2], store=sys.argv[1])
        def read():
            while True:
                array[:]
        array[:] = 2
        threading.Thread(target=read, daemon=True).start()
        array.read_async()
        array.write_async(3)
    """
    assert run_python(script, tmp_path, codec).returncode == 0
    assert (bz.load(tmp_path) == 3).all()
