"""The profiler's counts, against known values."""

import json
import threading

import numpy as np
import pytest

import blazarr as bz

MODEL = np.arange(1, 4001, dtype="i4").reshape(40, 100)


def counts(work):
    with bz.profile() as profile:
        work()
    return {name: n for name, n in profile.stats.items() if n and name != "peak_bytes"}


def stored_bytes(path):
    return sum(file.stat().st_size for file in (path / "c").rglob("*") if file.is_file())


def test_writing_and_reading_plain_chunks(tmp_path):
    array = bz.create_array(tmp_path, shape=(40, 100), chunks=(10, 50), dtype="i4")
    written, size = counts(lambda: array.write(MODEL)), stored_bytes(tmp_path)
    common = {"requests": 8, "bytes_copied": 16_000}
    assert written == {"writes": 1, "chunks_encoded": 8, "bytes_written": size, **common}
    assert counts(array.read) == {
        "reads": 1,
        "chunks_decoded": 8,
        "bytes_read": size,
        "bytes_decoded": 16_000,
        "bytes_returned": 16_000,
        **common,
    }


@pytest.mark.parametrize("compressors", [None, "zstd"])
def test_whole_rows_of_chunks_are_not_copied(tmp_path, compressors):
    array = bz.create_array(tmp_path, data=MODEL, chunks=(10, 100), compressors=compressors)
    assert "bytes_copied" not in counts(array.read)


def test_a_shard_gives_only_the_chunks_needed_and_its_index_once(tmp_path):
    array = bz.create_array(
        tmp_path, data=MODEL, chunks=(1, 100), shards=(40, 100), compressors=None
    )
    index_bytes = 40 * 16 + 4
    for key, requests, size in [
        (3, 2, index_bytes + 400),
        (9, 1, 400),
        (np.s_[4:8], 1, 1600),
        ([0, 39], 2, 800),
    ]:
        seen = counts(lambda k=key: array[k])
        assert (seen["requests"], seen["bytes_read"]) == (requests, size)
    seen = counts(lambda: array.write(7, (5, 5)))
    assert (seen["chunks_merged"], seen["chunks_encoded"], seen["bytes_rewritten"]) == (
        1,
        1,
        39 * 400,
    )
    assert seen["bytes_written"] == stored_bytes(tmp_path)


def test_the_cache_s_counts(tmp_path):
    bz.create_array(tmp_path, shape=(50, 100), chunks=(10, 100), dtype="i4")[:40] = MODEL
    array = bz.open_array(tmp_path, cache=3 * 4000)
    names = ("cache_hits", "cache_misses", "cache_evictions", "chunks_missing")
    for key, expected in [
        (np.s_[:20], (0, 2, 0, 0)),
        (([0, 1, 10], 0), (2, 0, 0, 0)),
        (np.s_[10:40], (1, 2, 1, 0)),
        (45, (0, 1, 0, 1)),
    ]:
        seen = counts(lambda k=key: array[k])
        assert tuple(seen.get(name, 0) for name in names) == expected


def test_peak_bytes_is_the_working_memory(tmp_path):
    array = bz.create_array(tmp_path, data=MODEL, chunks=MODEL.shape)
    with bz.profile() as profile:
        array[:, 0]
    assert profile.stats["peak_bytes"] == MODEL.nbytes + stored_bytes(tmp_path)


def test_profiles_cover_all_threads_overlap_and_end():
    array = bz.array(MODEL)
    with bz.profile() as outer:
        array[0]
        with bz.profile() as inner:
            thread = threading.Thread(target=array.read)
            thread.start()
            thread.join()
        array.read_async().result()
    array[0]
    assert (outer.stats["reads"], inner.stats["reads"]) == (3, 1)
    assert 0 < sum(inner.stages.values()) <= inner.seconds < outer.seconds


def test_advice(tmp_path):
    array = bz.create_array(tmp_path, data=MODEL, chunks=(4, 100))
    with bz.profile() as whole:
        array[...]
    assert whole.advice == []
    with bz.profile() as one:
        array[0, 0]
    assert "decoded 400 times what was returned: " in str(one)
    with bz.profile() as rows:
        array[0] = 1
    assert "write whole chunks" in str(rows)


def test_the_trace_has_nested_spans_on_named_threads(tmp_path):
    array = bz.array(MODEL, chunks=(20, 50))
    with bz.profile() as profile:
        array[:, :50]
    profile.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    (read,) = [span for span in spans if span["name"] == "read"]
    assert sum(span["name"] == "decode" for span in spans) == 2
    assert all(read["ts"] <= span["ts"] <= read["ts"] + read["dur"] for span in spans)
    assert {span["tid"] for span in spans} <= {e["tid"] for e in events if e["ph"] == "M"}
    with pytest.raises(FileNotFoundError):
        profile.save(tmp_path / "absent" / "trace.json")
