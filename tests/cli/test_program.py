"""Runs the real `blazarr` program."""

import base64
import fcntl
import json
import os
import pty
import re
import shlex
import shutil
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress

import numpy as np
import pytest
import zarr
from checkout import PROGRAM
from metadata_documents import V2, V3, extension, write_array
from processes import locked
from store_contents import files_in, flip_byte, noise, stored

import blazarr as bz

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason=f"{PROGRAM} is built by ./dev test")

COMMANDS = ["info", "get", "verify", "copy", "pyramid", "bench"]
VALUES = noise((12, 10))


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    bz.create_group("g", attributes={"title": "sample"})
    stored("g", name="inner/x", dimension_names=["y", "x"], attributes={"units": "K"})


def run(line, status=0):
    command = [PROGRAM, *shlex.split(line)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == status, result.stderr
    return result


def output(line):
    result = run(line)
    assert result.stderr == ""
    return result.stdout


def as_json(line, status=0):
    return json.loads(run(f"{line} --json", status).stdout, parse_constant=pytest.fail)


def on_terminal(line):
    """All that it writes to a terminal of 80 columns."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    written = b""
    with subprocess.Popen([PROGRAM, *shlex.split(line)], stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # which is how a terminal ends
            while data := os.read(ours, 1 << 16):
                written += data
    os.close(ours)
    return written.decode()


def widest(text):
    return max(map(len, text.replace("\x1b[K", "").splitlines()))


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    text = output(f"{command} --help")
    assert f"  blazarr {command} " in text and "--trace FILE" in text and widest(text) <= 80
    assert command in output("--help")


def test_version():
    version, chosen = output("--version").splitlines()
    assert version == f"blazarr {bz.__version__}"
    assert re.fullmatch(r"threads: \d+, memory: [\d.]+ [MG]iB", chosen)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Usage"),
        ("frobnicate g", "frobnicate"),
        ("info", "STORE is required"),
        ("info ''", "empty"),
        ("info g --bogus", "--bogus"),
        ("info g --depth -1", "negative"),
        ("info g --threads 0", "threads"),
        ("info g --memory 2XB", "2XB"),
        ("info g -O anon", "NAME=VALUE"),
        ("info g -O colour=red", "colour"),
        ("get g", "is a group"),
        ("get g/inner/x 12", "out of bounds"),
        ("get g/inner/x 0,0,0", "too many"),
        ("get g/inner/x 1.5", "'1.5'"),
        ("get g/inner/x 0,,0", "whole number"),
        ("get g/inner/x 1:2:3:4", "start:stop:step"),
        ("get g/inner/x ::0", "zero"),
        ("get g/inner/x z=0", "'z'"),
        ("get g/inner/x y=0,1", "every item"),
        ("get g/inner/x -o out.txt", ".npy"),
        ("copy g", "TARGET is required"),
        ("copy g new --chunks 4x5", "--chunks"),
        ("copy g new --chunks 1,2,3", "has 2 axes"),
        ("copy g new --chunks 0,2", "positive"),
        ("copy g new --compressors zstd:high", "--compressors"),
        ("copy g new --compressors {", "not JSON"),
        ("copy g new --compressors zsdt", "zsdt"),
        ("copy g new --shards 5,5", "shard"),
        ("copy g new --zarr-format 4", "2 or 3"),
        ("copy g g/new", "overlaps"),
        ("copy g/inner g --overwrite", "overlaps"),
        ("bench g", "is a group"),
    ],
)
def test_wrong_usage(tmp_path, line, message):
    before = files_in(tmp_path)
    result = run(line, 2)
    assert message in result.stderr and result.stdout == ""
    assert files_in(tmp_path) == before and os.listdir() == ["g"]


@pytest.mark.parametrize(
    "line",
    [
        "info g --secret=hunter2",
        "info --secret hunter2 g",
        "--secret=hunter2 info g",
        "info g -shunter2",
        "info g secret=hunter2",
        "s3://me:hunter2@bucket",
    ],
)
def test_wrong_usage_repeats_no_value(line):
    assert "hunter2" not in run(line, 2).stderr


@pytest.mark.parametrize("path", ["typo", "g/typo", "typo.zip/x", "g/inner/x/c"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_mistyped_path_says_so_and_creates_nothing(tmp_path, command, path):
    before = sorted(tmp_path.rglob("*"))
    result = run(f"{command} {path} {'new' if command in ('copy', 'pyramid') else ''}", 1)
    assert path.removesuffix("/x") in result.stderr
    assert "no such file" in result.stderr or "no Zarr array or group" in result.stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_info_of_a_hierarchy(tmp_path):
    stored("g", name="s", shards=(12, 10), compressors="gzip")
    write_array(tmp_path / "g/future", V3 | {"codecs": [extension("future")]})
    assert output("info g").splitlines() == [
        "g  group, Zarr format 3",
        '│   title = "sample"',
        "├── future  unreadable: unknown codec 'future'",
        "├── inner/",
        "│   └── x  int32 (12, 10)  [y, x]",
        "│           chunks (4, 5); zstd:2 with checksum",
        '│           units = "K"',
        "└── s  int32 (12, 10)",
        "        chunks (4, 5) in shards (12, 10); gzip:5",
    ]
    members = as_json("info g")["members"]
    assert members["s"]["shards"] == [12, 10] and "future" in members["future"]["error"]
    assert list(as_json("info g --depth 1")["members"]) == ["future", "inner", "s"]


def test_info_of_an_array(tmp_path):
    array = bz.create_array("a", shape=(4, 6, 2), chunks=(2, 2, 1), dtype="f4", fill_value=np.nan)
    array[:2, :2] = array[2:, 4:, 0] = 1
    size = sum(map(len, files_in("a").values()))
    facts = as_json("info a")
    assert (facts["keys_stored"], facts["keys"], facts["nbytes_stored"]) == (3, 12, size)
    assert facts["map"] == ["#..", "..+"] and facts["fill_value"] == "NaN"
    assert facts["ratio"] == pytest.approx(3 * 16 / size)
    text = output("info a")
    assert "in 3 of 12 chunks, ratio" in text and "█··\n" in text and "··▒\n" in text


@pytest.mark.parametrize(
    "options",
    [
        {"shape": (), "dtype": str},
        {"shape": (0, 3), "dtype": "M8[s]", "zarr_format": 2},
        {"shape": (10**9, 10**9), "chunks": (1, 1), "dtype": "u1"},
        {"shape": (6,), "chunks": [[1, 5]], "dtype": [("a", "f4")]},
    ],
)
def test_info_of_odd_arrays(options):
    bz.create_array("a", **options)
    assert (
        as_json("info a")["shape"] == list(options["shape"]) and widest(on_terminal("info a")) <= 80
    )


def test_info_does_not_take_an_unknown_field_for_sharding(tmp_path):
    sharding = {"name": "sharding_indexed", "configuration": {}}
    write_array(tmp_path / "a", V2 | {"configuration": {}})
    write_array(tmp_path / "b", V2 | {"codecs": [sharding]})
    assert as_json("info a")["shards"] is None and as_json("info b")["shards"] is None


def test_control_characters_are_escaped():
    evil = "\x1b[2J\x9b\x7f\n"
    array = bz.create_array(
        "e", name=evil, shape=(2,), dtype=str, dimension_names=[evil], attributes={evil: evil}
    )
    array[:] = evil
    os.mkdir(b"e/\xff")
    shutil.copy("e/zarr.json", b"e/\xff/zarr.json")
    open(f"e/stray{evil}", "w").close()
    path = shlex.quote(f"e/{evil}")
    for line in ("info e", f"info {path}", f"get {path}", "verify e", f"bench {path}"):
        for text in (output(line), output(f"{line} --json")):
            assert not set(text) & set("\x1b\x9b\x7f")
    assert "\x1b" not in run(f"info {path}x", 1).stderr + run(f"info e --{path}", 2).stderr
    assert as_json("info e")["members"][evil]["attributes"] == {evil: evil}
    assert as_json(f"get {path}")["values"] == [evil] * 2


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("", VALUES),
        ("0:10, ::2", VALUES[0:10, ::2]),
        ("-1", VALUES[-1]),
        ("-3:, 2", VALUES[-3:, 2]),
        ("3,4", VALUES[3, 4]),
        ("..., None, ::-3", VALUES[..., None, ::-3]),
        ("[1, 5], [0, -1]", VALUES[[1, 5], [0, -1]]),
        ("x=[1, 2], y=5:7", VALUES[5:7, [1, 2]]),
        ("4:4", VALUES[4:4]),
    ],
)
def test_get(selection, expected):
    line = f"get g/inner/x '{selection}'"
    assert as_json(line) == {
        "shape": [*expected.shape],
        "dtype": "int32",
        "values": expected.tolist(),
    }
    printed = output(line).replace("[", " ").replace("]", " ").split()
    assert list(map(int, printed)) == expected.ravel().tolist()
    assert output(f"{line} -o out.npy") == ""
    np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)
    assert "exists" in run(f"{line} -o out.npy", 1).stderr
    run(f"{line} -o out.npy --overwrite")


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (np.array([0.1, 1e20, 100, np.nan, -np.inf], ">f4"), "[0.1 1e+20 100.0 NaN -Infinity]"),
        (np.array([0.1, 65504], "f2"), "[0.1 65504.0]"),
        (np.array([1.5 - 2j, 0.1j], "c8"), "[1.5-2.0j 0.0+0.1j]"),
        (np.array([2**64 - 1], "u8"), "[18446744073709551615]"),
        (np.array([True, False]), "[true false]"),
        (np.array(["1969-12-31T23:59:59.5", "NaT"], "M8[ms]"), '["1969-12-31T23:59:59.500" "NaT"]'),
        (np.array(["2024-02", "1960-12"], "M8[M]"), '["2024-02" "1960-12"]'),
        (np.array([90], "m8[s]"), '["90 s"]'),
        (np.array(["é", ""]), '["é" ""]'),
        (np.array([b"ab"], "S4"), '["ab"]'),
        (np.array([(1, [2, 3])], [("a", "u1"), ("b", "f4", (2,))]), '[{"a": 1, "b": [2.0, 3.0]}]'),
    ],
)
def test_get_prints_every_type(values, text):
    bz.create_array("a", data=values, zarr_format=2, attributes={"_ARRAY_DIMENSIONS": ["x"]})
    assert output("get a x=:") == text + "\n"


def test_get_keeps_within_a_terminal_and_within_memory():
    stored("a", (100, 100), (50, 50))
    assert output("get a").count("\n") == 100
    assert on_terminal("get a").count("...") == 7 and 70 < widest(on_terminal("get a :3")) <= 80
    assert "--output" in run("get a --memory '1 KiB'", 1).stderr
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [PROGRAM, "get", "a"], stdout=full, stderr=subprocess.PIPE, check=False
        )
    assert result.returncode == 1 and b"cannot write" in result.stderr


def test_verify(tmp_path):
    assert output("verify g").startswith("OK          decoded 6 chunks of 1 array in ")
    stored("g", name="raw", compressors=None)
    (tmp_path / "g/raw/c/0/0").rename(tmp_path / "g/raw/c/0/0.__lock")
    text = output("verify g")
    assert "no checksums in raw" in text and "fill value: raw/c/0/0" in text and "killed" in text
    assert "missing     raw/c/0/0\n" in run("verify g --require-all", 1).stdout
    flip_byte(tmp_path / "g/inner/x/c/1/0")
    assert "corrupt     inner/x/c/1/0: zstd" in run("verify g", 1).stdout
    report = as_json("verify g", 1)
    assert not report["ok"] and [found["key"] for found in report["corrupt"]] == ["inner/x/c/1/0"]
    assert "c/1/0" in run("get g/inner/x", 1).stderr
    assert widest(on_terminal("verify g")) <= 80


def test_copy():
    line = "copy g new --chunks -1,2 --shards x=4 --compressors blosc:lz4:3,crc32c --memory 2GB"
    assert output(line) == ""
    array = zarr.open_array("new/inner/x")
    assert (array.chunks, array.shards) == ((12, 2), (12, 4))
    assert array.compressors[0].clevel == 3 and len(array.compressors) == 2
    assert "--overwrite" in run(line, 1).stderr
    assert as_json("copy new old.zip/in --zarr-format 2 --compressors none --filters delta")["ok"]
    run("copy old.zip/in/inner/x x.npy")
    run("""copy x.npy new --overwrite --chunks 5 --compressors '{"id": "zlib", "level": 2}'""")
    assert bz.open_array("new").chunks == (5, 5)
    np.testing.assert_array_equal(bz.open_array("new")[...], VALUES)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_copy_into_a_hierarchy_updates_its_consolidated_metadata(zarr_format):
    stored("h", name="deep/x", zarr_format=zarr_format, compressors=None)
    zarr.consolidate_metadata("h")
    run("copy h/deep/x x.npy")
    run("copy x.npy h/deep/x/ --chunks 5,4 --compressors none --overwrite")
    run("copy h/deep/x g/../h/new/y")
    for name in ("deep/x", "new/y"):
        np.testing.assert_array_equal(zarr.open_consolidated("h")[name][...], VALUES)
    run("verify h")
    assert "not a group" in run("copy x.npy h/deep/x/inside", 1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_copy_is_stopped_and_resumed(tmp_path, stop):
    values = stored("a", (40, 40), (1, 40))
    line = "copy a new --chunks 40,1 --memory 640"
    # An empty folder is not in the way, and the lock holds the copy up in its second pass.
    with (
        locked(tmp_path / "new/c/0/30"),
        subprocess.Popen([PROGRAM, *line.split()], stderr=subprocess.PIPE, text=True) as process,
    ):
        while not (tmp_path / "new/c/0/20").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(stop)
        message = process.communicate(timeout=30)[1]
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "--resume" in message
    assert "not finished" in run("get new", 1).stderr and "resume" in run(line, 1).stderr
    run(f"{line} --resume")
    np.testing.assert_array_equal(zarr.open_array("new")[...], values)
    assert as_json("verify new")["stray"] == []


@pytest.mark.parametrize("line", ["verify g", "copy g new"])
def test_a_terminal_gets_a_progress_bar_that_is_erased(line):
    text = on_terminal(line)
    assert "100%" in text and "B/s" in text and " left" in text and widest(text) <= 80
    assert "%" not in text.rpartition("\x1b[K")[2]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_bench_changes_nothing_and_its_commands_work(tmp_path, zarr_format):
    values = stored("it's", (300, 64, 64), (1, 64, 64), zarr_format=zarr_format)
    before = files_in(tmp_path)
    report = as_json("""bench "it's" --memory 2MiB""")
    assert files_in(tmp_path) == before
    reads = {read["access"]: read for read in report["reads"]}
    assert len(reads) == 8 and all(read["seconds"] > 0 for read in reads.values())
    assert reads["[i, :, :]"]["decoded_per_returned"] == 1 and not reads["[i, :, :]"]["estimated"]
    assert reads["[:, i, i]"]["decoded_per_returned"] == 64**2 and reads["[:, i, i]"]["estimated"]
    assert all(1 < codec["ratio"] < 3 for codec in report["codecs"])
    command = reads["[:, i, i]"]["command"].removeprefix("blazarr")
    run(f"{command} --compressors {report['codecs'][2]['compressors']}")
    assert bz.open_array("NEW.zarr").chunks == (300, 8, 8)
    np.testing.assert_array_equal(bz.open_array("NEW.zarr")[...], values)


def test_bench_of_a_huge_sparse_array_is_quick():
    bz.create_array("a", shape=(10**6,) * 2, chunks=(10, 10), dtype="u1", zarr_format=2)[5, 5] = 1
    text = output("bench a")
    assert "~ scaled up" in text and "--shards" in text and "--zarr-format 3" in text


@pytest.mark.parametrize(
    "line", ["info g", "get g/inner/x", "verify g", "copy g new", "bench g/inner/x"]
)
def test_trace(line):
    run(f"{line} --trace trace.json")
    with open("trace.json") as file:
        events = json.load(file)["traceEvents"]
    assert events or line == "info g"


def test_remote_stores(server, minio, bucket):
    bz.consolidate_metadata("g")
    assert list(as_json(f"info {server.url}/g")["members"]) == ["inner", "inner/x"]
    assert "cannot list" in output(f"info {server.url}/g/inner/x")
    assert "cannot list" in output(f"verify {server.url}/g")
    assert as_json(f"bench {server.url}/g/inner/x")["reads"]
    assert "read-only" in run(f"copy g {server.url}/new", 1).stderr
    reach = [f"{name}={value}" for name, value in minio.options.items()]
    run(f"copy {server.url}/g s3://{bucket}/g --target-option " + " --target-option ".join(reach))
    array = f"s3://{bucket}/g/inner/x -O " + " -O ".join(reach)
    assert as_json(f"get {array}")["values"] == VALUES.tolist()
    assert (
        as_json(f"info {array}")["keys_stored"] == as_json(f"verify {array}")["chunks_decoded"] == 6
    )


def test_cf_attributes_are_decoded_on_request_and_shown_as_numbers():
    packing = {"scale_factor": 0.5, "_FillValue": base64.b64encode(struct.pack("<d", -9)).decode()}
    bz.create_array("packed", data=np.float32([4, -9, 6]), attributes=packing)
    assert "_FillValue = -9" in output("info packed")
    parts = {"_FillValue": [packing["_FillValue"]] * 2}
    bz.create_array("complex", shape=1, dtype="c8", attributes=parts)
    assert "_FillValue = [-9" in output("info complex")
    assert output("get packed --decoded") != output("get packed")
    for selection, expected in ("", [2, np.nan, 3]), ("1:", [np.nan, 3]):
        run(f"get packed {selection} --decoded -o values.npy --overwrite")
        np.testing.assert_array_equal(np.load("values.npy"), expected)


def test_pyramid_makes_an_image_that_info_describes():
    np.save("a.npy", np.stack([VALUES, VALUES]))
    run("pyramid a.npy a.zarr --axes cyx --scale y=0.5,x=0.25 --units um --levels 2 --method max")
    level = bz.open_array("a.zarr/1")[0]
    np.testing.assert_array_equal(level, VALUES.reshape(12, 5, 2).max(axis=2))
    image = bz.open_group("a.zarr")
    image.attrs["ome"] = image.attrs["ome"] | {"omero": {"channels": [{"label": "D\x1b[2J"}] * 2}}
    text = output("info a.zarr --depth 0")
    assert "axes        c (channel), y (space), x (space)" in text
    assert "size        y 6 micrometer, x 2.5 micrometer" in text
    assert "level 1     (2, 12, 5)  each y 0.5 micrometer, x 0.5 micrometer" in text
    assert "channels    D" in text
    assert "\x1b" not in text
    assert json.loads(output("info a.zarr --json"))["image"]["levels"][1]["shape"] == [2, 12, 5]
    run("pyramid a.zarr a.ozx --shards none --chunks auto")
    assert "OME-Zarr image, version 0.5" in output("info a.ozx")
    run("pyramid a.npy b.zarr --scale 1,big", status=2)
    run("pyramid a.npy b.zarr --axes yxc", status=2)
    assert not os.path.exists("b.zarr")
