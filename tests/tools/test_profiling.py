"""`blazarr.profiling`, and the examples of sampling at points."""

import contextlib
import importlib.util
import json
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest
import zarr
from checkout import ROOT
from numpy.testing import assert_array_equal

import blazarr as bz
from blazarr.profiling import Case, compare, random_points

EXAMPLES = ROOT / "examples"
MODEL = np.arange(1, 4001, dtype="i4").reshape(40, 100)
MIB = 2**20


@pytest.fixture
def path(tmp_path):
    bz.create_array(tmp_path / "a", data=MODEL, chunks=(10, 50))
    return tmp_path / "a"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "out"


def read_all(array):
    return array[...]


def chart_texts(folder):
    return [text.text for text in ElementTree.parse(folder / "chart.svg").findall("{*}text")]


def spans(folder, result):
    events = json.loads((folder / result["trace"]).read_text())["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


def test_the_module_is_imported_on_first_use():
    script = "import sys, blazarr; assert 'blazarr.profiling' not in sys.modules;"
    script += "blazarr.profiling.compare; assert not hasattr(blazarr, 'absent')"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_form_of_case_starts_each_run_cold(path, out):
    cached = bz.open_array(path, cache="1MiB")
    cases = {
        "case": Case(lambda: bz.open_array(path, cache="1MiB"), read_all),
        "pair": (cached, read_all),
        "triple": (cached, read_all, contextlib.nullcontext),
        "bare": lambda: bz.open_array(path)[...],
    }
    summary = compare(cases, out, repeats=1)
    assert json.loads((out / "summary.json").read_text()) == summary
    assert list(summary) == list(cases)
    for name, result in summary.items():
        assert (result["error"], result["stats"]["chunks_decoded"]) == (None, 8)
        assert "chunks_decoded" in (out / result["report"]).read_text()
        assert name in chart_texts(out)


def test_runs_are_separate_and_only_the_last_is_traced(out):
    seen = []

    def source():
        time.sleep(0.02)
        return []

    def task(data):
        seen.append((len(data), sys.getprofile() is not None))
        data.append(1)

    result = compare({"a": (source, task)}, out, repeats=2)["a"]
    assert seen == [(0, False)] * 3 + [(0, True)]
    assert result["seconds"] < 0.02 <= result["source_seconds"]
    assert sys.getprofile() is None


def test_memory_includes_native_allocations_even_if_freed_or_reused(out):
    array, budget = bz.full(32 * MIB, 1, dtype="u1"), bz._core.settings()["memory"]
    cases = {
        "numpy": lambda: np.ones(32 * MIB, "u1").sum(),
        "small blocks": lambda: len([np.ones(32 * 1024, "u1") for _ in range(1024)]),
        "ours": (array, read_all),
        "source": (lambda: np.ones(32 * MIB, "u1"), len),
        "nothing": (array, len),
    }
    peaks = [result["peak_bytes"] / MIB for result in compare(cases, out, repeats=1).values()]
    assert min(peaks[:-1]) > 28
    assert peaks[-1] < 4
    assert bz._core.settings()["memory"] == budget


def test_memory_is_sampled_where_the_peak_cannot_be_reset(out, monkeypatch):
    monkeypatch.setattr("blazarr._profiling.peak_memory._RESET_PEAK", out / "absent" / "file")
    result = compare({"a": lambda: np.ones(32 * MIB, "u1")}, out, repeats=1)["a"]
    assert result["peak_bytes"] > 28 * MIB


def test_the_trace_has_the_engine_inside_python_s_calls(path, out):
    result = compare({"a": (bz.open_array(path), read_all)}, out, repeats=1)["a"]
    by_name = {span["name"].split()[0]: span for span in spans(out, result)}
    outer, inner = by_name["read_all"], by_name["read"]
    assert outer["tid"] == inner["tid"]
    assert outer["ts"] < inner["ts"] < inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="running threads cannot be hooked")
def test_the_trace_shows_other_libraries_and_their_threads(path, out):
    cases = {"zarr": (zarr.open_array(path), read_all), "numpy": (np.tile(MODEL, 50), np.sort)}
    summary = compare(cases, out, repeats=1)
    assert len({span["tid"] for span in spans(out, summary["zarr"])}) > 1
    assert any("decode" in span["name"] for span in spans(out, summary["zarr"]))
    assert "ndarray.sort" in (out / summary["numpy"]["report"]).read_text()


@pytest.mark.parametrize("made", [False, True])
def test_a_context_holds_for_its_case_alone(out, made):
    log = []

    @contextlib.contextmanager
    def context():
        log.append("in")
        yield
        log.append("out")

    case = Case(lambda: log.append("source"), id, context=context() if made else context)
    compare({"a": case, "b": lambda: log.append("other")}, out, repeats=1)
    assert log == ["in", *["source"] * 3, "out", *["other"] * 3]


def test_failures_are_reported_and_lose_no_other_case(out):
    def fail(*_):
        raise KeyError("gone")

    cases = {
        "source": (fail, len),
        "task": fail,
        "context": Case([], len, context=fail),
        "suppressed": Case([], fail, context=contextlib.suppress(KeyError)),
        "traced": lambda: sys.getprofile() and fail(),
        "fine": list,
    }
    *failed, fine = compare(cases, out, repeats=1).values()
    for result in failed:
        assert result["error"] == "KeyError: 'gone'"
        assert "in fail" in (out / result["report"]).read_text()
    assert (fine["error"], sys.getprofile()) == (None, None)
    assert chart_texts(out).count("failed: KeyError: 'gone'") == 5


def test_an_interruption_keeps_the_finished_cases(out):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare({"a": list, "b": interrupt}, out, repeats=1)
    assert list(json.loads((out / "summary.json").read_text())) == ["a"]


def test_names_stay_text(out):
    names = ["../a", "/a", "", "summary.json", "<script>&", "\x1b[2J\0\ud800", "x" * 999]
    summary = compare(dict.fromkeys(names, list), out, repeats=1)
    assert list(json.loads((out / "summary.json").read_text())) == names
    assert list(out.parent.iterdir()) == [out]
    assert len(list(out.iterdir())) == 2 * len(names) + 2
    assert {"<script>&", r"\x1b[2J\x00\ud800"} <= set(chart_texts(out))
    assert "\x1b" not in (out / summary[names[5]]["report"]).read_text()


def test_mistakes_are_refused_before_anything_runs(tmp_path, out):
    with pytest.raises(FileExistsError):
        compare({"a": pytest.fail}, tmp_path)
    for cases in ({"a": 3}, {"a": (list, 3)}, {3: list}):
        with pytest.raises(TypeError):
            compare({"first": pytest.fail, **cases}, out)
    for cases, repeats in [({}, 1), ({"a": list}, 0)]:
        with pytest.raises(ValueError):
            compare(cases, out, repeats=repeats)
    assert list(tmp_path.iterdir()) == []


def points_per_chunk(points, chunks):
    return np.unique(np.transpose(points) // chunks, axis=0, return_counts=True)[1]


@pytest.mark.parametrize("library", [bz, zarr])
@pytest.mark.parametrize("shards", [None, (20, 14)])
@pytest.mark.parametrize(("coverage", "touched"), [(1, 100), (0.29, 29), (1e-9, 1)])
def test_points_are_even_over_a_share_of_the_chunks(library, shards, coverage, touched):
    values = np.arange(91 * 65).reshape(91, 65)
    array = library.create_array({}, shape=(91, 65), dtype="i8", chunks=(10, 7), shards=shards)
    points = random_points(array, 10_001, coverage, 1)
    counts = points_per_chunk(points, (10, 7))
    assert (len(counts), counts.sum()) == (touched, 10_001)
    assert np.ptp(counts) <= 1
    assert array.vindex[points].shape == values[points].shape
    assert_array_equal(points, random_points(array, 10_001, coverage, 1))
    assert not np.array_equal(points, random_points(array, 10_001, coverage, 2))


def test_points_in_chunks_that_differ_in_shape():
    array = bz.create_array({}, shape=(20,), chunks=[[1, 15, 4]], dtype="u1")
    (points,) = random_points(array, 3000)
    assert np.histogram(points, [0, 1, 16, 20])[0].tolist() == [1000] * 3
    assert set(points) == set(range(20))


@pytest.mark.parametrize(("coverage", "touched"), [(1e-8, 100), (0.5, 1000)])
def test_points_on_a_grid_of_ten_billion_chunks(coverage, touched):
    array = bz.create_array({}, shape=(10**6, 10**6), chunks=(10, 10), dtype="u1", fill_value=7)
    points = random_points(array, 1000, coverage)
    assert len(points_per_chunk(points, 10)) == touched
    assert_array_equal(array[points], 7)


def test_points_on_a_grid_too_large_to_number():
    array = zarr.create_array({}, shape=(2**40, 2**40), chunks=(2, 2), dtype="u1")
    assert len(points_per_chunk(random_points(array, 100), 2)) == 100


def test_no_points_and_bad_arguments():
    array = bz.array(MODEL)
    assert array[random_points(array, 0)].shape == (0,)
    for arguments in [(-1, 1), (1, 0), (1, 1.5), (1, np.nan)]:
        with pytest.raises(ValueError, match="count|coverage"):
            random_points(array, *arguments)
    with pytest.raises(ValueError, match="no points"):
        random_points(bz.zeros((0, 3)), 1)
    with pytest.raises(TypeError, match="chunks"):
        random_points(MODEL, 1)


def run_example(name, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / name, *arguments], text=True)


def test_the_gather_study(out):
    run_example("gather_study.py", out, "--times=2", "--side=100", "--points=999", "--coverage=.5")
    summary = json.loads((out / "summary.json").read_text())
    decoded = [result["stats"]["chunks_decoded"] for result in summary.values()]
    assert decoded == [0, 2, 0, 2, 0, 6, 0, 2]


def test_the_particles(tmp_path):
    pytest.importorskip("matplotlib", reason="the example plots with it")
    plot = tmp_path / "tracks.png"
    printed = run_example("particles.py", plot, "--particles=50", "--levels=5", "--height=32")
    assert printed.split("chunks_decoded")[1].split()[0] == "10"
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_training_in_jax():
    printed = run_example("train.py", "jax", "--images=1000")
    assert float(printed.split()[-2].rstrip("%")) > 90


def test_the_advection_with_parcels():
    if not importlib.util.find_spec("parcels"):
        pytest.skip("Parcels is large, and only `./dev bench` installs it")
    printed = run_example("parcels_advection.py", "--particles=50", "--levels=3", "--width=64")
    assert printed.split("cache_misses")[1].split()[0] == "16"  # twelve of the fields, and the axes
