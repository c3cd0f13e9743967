"""kerchunk's references, and where they may lead."""

import json
import pickle
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import servers
import xarray as xr
import zarr
from archives import folder_container, kerchunk_references, new_repository, virtualize, write_netcdf
from checkout import PROGRAM
from numpy.testing import assert_array_equal
from servers import FileServer

import blazarr as bz
from blazarr.errors import MetadataError, StoreError, UnsupportedError
from blazarr.storage import ReferenceStore

ARRAY = {"zarr_format": 2, "shape": [4], "chunks": [2], "dtype": "|u1", "fill_value": 9}
ARRAY |= {"order": "C", "compressor": None, "filters": None}


def saved(file, references):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(references))
    return file


def read(location, **options):
    """The chunk at the start of `location`."""
    return bz.open_array(ReferenceStore({".zarray": ARRAY, "0": [location, 0, 2]}, **options))[:2]


FILTERS = {
    "none": {"zlib": False},
    "zlib": {"zlib": True, "shuffle": False},
    "shuffle": {"zlib": True, "shuffle": True},
    "fletcher32": {"zlib": True, "shuffle": True, "fletcher32": True},
    "zstd": {"compression": "zstd"},
    "blosc": {"compression": "blosc_lz4", "blosc_shuffle": 1},
}


@pytest.mark.parametrize("tool", ["kerchunk", "virtualizarr"])
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize("filters", FILTERS)
def test_the_filters_of_hdf5_run_in_the_engine(tmp_path, tool, dtype, filters):
    paths, values = write_netcdf(tmp_path / "nc", dtype=dtype, **FILTERS[filters])
    if (tool, filters) == ("kerchunk", "fletcher32"):
        pytest.skip("kerchunk refuses fletcher32")
    if tool == "kerchunk":
        store = ReferenceStore(saved(tmp_path / "refs.json", kerchunk_references(paths)))
    else:
        virtualize(paths, new_repository(tmp_path / "r", [folder_container(tmp_path / "nc")]))
        store = bz.storage.IcechunkStore(tmp_path / "r", allow=[tmp_path / "nc"])
    assert_array_equal(bz.open_group(store)["v"][...], values, strict=True)
    address = tmp_path / ("refs.json" if tool == "kerchunk" else "r")
    subprocess.run(
        [PROGRAM, "verify", address, "--allow", tmp_path], check=True, capture_output=True
    )


def test_every_way_to_open_them_gives_the_files_dataset(tmp_path):
    paths, values = write_netcdf(tmp_path / "nc")
    references = kerchunk_references(paths)
    file, expected = saved(tmp_path / "refs.json", references), xr.open_mfdataset(paths).load()
    for source, options in [
        (file, None),
        (ReferenceStore(references, allow=[tmp_path]), None),
        (ReferenceStore(references["refs"], allow=[tmp_path.as_uri()]), None),
        ("reference://", {"fo": str(file), "remote_protocol": "file"}),
        ("reference://", {"fo": references, "allow": [tmp_path]}),
    ]:
        dataset = xr.open_dataset(source, engine="blazarr", storage_options=options, chunks={})
        xr.testing.assert_equal(pickle.loads(pickle.dumps(dataset)).load(), expected)
    subprocess.run([PROGRAM, "copy", file, tmp_path / "copy", "--zarr-format", "3"], check=True)
    assert_array_equal(zarr.open_array(tmp_path / "copy/v")[...], values)
    assert_array_equal(bz.open_array(file / "v")[...], values)


def test_in_a_bucket_neighbours_come_in_one_request(tmp_path, minio, bucket, relay):
    paths, values = write_netcdf(tmp_path)
    references = kerchunk_references(paths, lambda path: f"s3://{bucket}/a/{path.name}")
    for path in [*paths, saved(tmp_path / "refs.json", references)]:
        minio.client.upload_file(str(path), bucket, f"a/{path.name}")
    options = minio.options | {"endpoint_url": relay.url}
    array = bz.open_array(f"s3://{bucket}/a/refs.json/v", storage_options=options)
    relay.log.clear()
    assert_array_equal(array[...], values)
    assert len(relay.log) == len(paths)


@pytest.mark.parametrize(
    "references",
    [
        {".zarray": json.dumps(ARRAY), "0": "ab", "1": "base64:Y2Q="},
        {".zarray": ARRAY | {"x": [1.5, None, {"a": True}]}, "0": ["ab"], "1": ["./data", 2, 2]},
        {"refs": {"/.zarray": ARRAY, "0": ["{{ u }}/ab", 0, 0], "1": "xx"}, "version": 1},
    ],
)
def test_forms_of_references(tmp_path, references):
    (tmp_path / "ab").write_text("ab")
    (tmp_path / "data").write_text("..cd..")
    text = json.dumps(references).replace('"xx"', '"xx", "1": "cd"')
    if "version" in references:
        text = text[:-1] + f', "gen": [], "templates": {{"u": "file://{tmp_path}"}}}}'
    (tmp_path / "r.json").write_text("\ufeff" + text + "\r\n")
    assert bz.open_array(ReferenceStore(tmp_path / "r.json"))[...].tobytes() == b"abcd"


@pytest.mark.parametrize(
    ("text", "error", "says"),
    [
        ('{"version": 2}', UnsupportedError, "version 2"),
        ('{"version": 1, "gen": [{"key": "a"}]}', UnsupportedError, "`gen`.*fsspec"),
        ('{"version": 1, "refs": {"a": ["{{f(1)}}"]}}', UnsupportedError, "template.*fsspec"),
        ('{"a": ["x", -1, 2]}', MetadataError, "offset, length"),
        ('{"a": ["x", 1]}', MetadataError, "offset, length"),
        ('{"a": "base64:!"}', MetadataError, "base64"),
        ('{"../a": "x"}', MetadataError, "'..'"),
        ('{"a": "x"', MetadataError, "not valid JSON"),
        ("[]", MetadataError, "not a JSON object"),
        ('{"a": ' + '{"b": ' * 999, bz.errors.LimitError, "256"),
    ],
)
def test_bad_references_are_refused_with_the_cause(tmp_path, text, error, says):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(error, match=says) as raised:
        ReferenceStore(tmp_path / "r.json")
    assert "r.json" in str(raised.value)


@pytest.mark.parametrize("name", ["refs.parq", "refs"])
def test_parquet_is_named_and_never_read_as_empty(server, name):
    saved(
        server.root / name / ".zmetadata",
        {"metadata": {".zgroup": {"zarr_format": 2}}, "record_size": 9},
    )
    for address in server.root / name, f"{server.url}/{name}":
        with pytest.raises((UnsupportedError, FileNotFoundError), match="Parquet.*to_kerchunk"):
            bz.open_group(address, mode="r")
    with pytest.raises(UnsupportedError, match="Parquet"):
        ReferenceStore(server.root / name)


@pytest.mark.parametrize(
    "location",
    [
        "{root}/secret",
        "{root}/data-private/secret",
        "{root}/data/../secret",
        "file://{root}/data/../secret",
        "{root}/data/link",
        "{root}/data/linked/secret",
        "{root}/data/absent/../link",
        "{root}/data/absent/../linked/secret",
        "../secret",
    ],
)
def test_no_local_path_leaves_the_allowed_folder(tmp_path, location):
    for name in "secret", "data-private/secret", "data/open":
        saved(tmp_path / name, "ab")
    (tmp_path / "data/link").symlink_to("../secret")
    (tmp_path / "data/linked").symlink_to("../data-private")
    references = {
        ".zarray": ARRAY,
        "0": [location.format(root=tmp_path), 0, 2],
        "1": ["open", 1, 2],
    }
    array = bz.open_array(saved(tmp_path / "data/r.json", references))
    assert array[2:].tobytes() == b"ab"
    with pytest.raises(PermissionError, match="not allowed"):
        array[0]


@pytest.mark.parametrize(
    "path",
    [
        "secret",
        "data-private/x",
        "data/../secret",
        "data/%2e%2e/secret",
        "data/..%2Fsecret",
        "data/..%5Csecret",
    ],
)
def test_no_url_leaves_the_allowed_prefix(server, path):
    with pytest.raises(PermissionError):
        read(f"{server.url}/{path}", allow=[f"{server.url}/data"])
    assert not server.log


def test_remote_references_cannot_name_local_files(server):
    saved(server.root / "r.json", {".zarray": ARRAY, "0": [str(server.root / "r.json"), 0, 2]})
    with pytest.raises(PermissionError, match="not allowed"):
        bz.open_array(f"{server.url}/r.json")[0]


def test_redirects_and_credentials_stay_within_their_prefix(server):
    saved(server.root / "data/x", "ab")
    location, login = f"{server.url}/data/x", {"headers": {"X-Login": "hunter"}}
    with FileServer(server.root) as other:
        server.misbehave(servers.redirect(other.url))
        with pytest.raises(PermissionError, match=f"a redirect.*add '{other.url}/data/'"):
            read(location, allow=[server.url])
        assert not other.log
        assert read(location, allow={server.url: login, other.url: None}).tobytes() == b'"a'
        assert (server.log[-1].headers["X-Login"], other.log[-1].headers["X-Login"]) == (
            "hunter",
            None,
        )
        saved(server.root / "r.json", {".zarray": ARRAY, "0": [f"{other.url}/data/x", 0, 2]})
        server.behave()
        bz.open_array(
            ReferenceStore(f"{server.url}/r.json?key=1", allow=[other.url], storage_options=login)
        )[0]
        assert (other.log[-1].headers["X-Login"], other.log[-1].query) == (None, "")


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_file_that_is_absent_short_or_changed_is_never_the_fill_value(server, is_remote):
    file = server.root / "data"
    saved(server.root / "r.json", {".zarray": ARRAY, "0": ["data", 0, 2], "1": ["data", 2, 2]})
    address = f"{server.url}/r.json" if is_remote else server.root / "r.json"
    with pytest.raises(StoreError, match="data' is absent"):
        bz.open_array(address)[...]
    for size in 3, 1:
        file.write_bytes(bytes(size))
        for key in ..., 3:
            with pytest.raises(StoreError, match="too short"):
                bz.open_array(address)[key]
    file.write_bytes(b"abcd")
    array = bz.open_array(address)
    assert array[0] == ord("a")
    file.write_bytes(b"ABCDE")
    with pytest.raises(StoreError, match="has changed"):
        array[3]


def test_a_pickle_notices_other_references(tmp_path):
    pickled = pickle.dumps(
        ReferenceStore(saved(tmp_path / "r.json", {".zarray": ARRAY, "0": "ab"}))
    )
    saved(tmp_path / "r.json", {".zarray": ARRAY, "0": "cd"})
    with pytest.raises(StoreError, match="changed since it was pickled"):
        pickle.loads(pickled)
    assert np.array_equal(bz.load(tmp_path / "r.json"), [99, 100, 9, 9])


def test_a_pickle_of_a_new_store_reads_the_new_file(tmp_path):
    saved(tmp_path / "r.json", {".zarray": ARRAY, "0": ["data", 0, 2]})
    for contents in b"ab", b"cde":
        (tmp_path / "data").write_bytes(contents)
        array = pickle.loads(pickle.dumps(bz.open_array(tmp_path / "r.json", mode="r")))
        assert array[0] == contents[0]


def test_files_that_only_a_query_tells_apart_are_never_mixed(tmp_path):
    class ByQuery(FileServer):
        def answer(self, request):
            if request.path == "/data":
                return super().answer(replace(request, target=f"/data{request.target[-1]}"))
            return super().answer(request)

    for version in 1, 2:
        (tmp_path / f"data{version}").write_bytes(bytes([version] * 4))
    saved(tmp_path / "both.json", {".zarray": ARRAY, "0": ["{}?v=1", 0, 2], "1": ["{}?v=2", 2, 2]})
    saved(tmp_path / "r.json", {".zarray": ARRAY, "0": ["data", 0, 2]})
    with ByQuery(tmp_path) as server:
        both = json.loads((tmp_path / "both.json").read_text().replace("{}", f"{server.url}/data"))
        assert bz.open_array(ReferenceStore(both, allow=server.url))[...].tolist() == [1, 1, 2, 2]
        cache = bz.Cache("1MiB")
        for version in 1, 2:
            assert bz.open_array(f"{server.url}/r.json?v={version}", cache=cache)[0] == version


def test_a_cache_on_disk_asks_about_each_file_once(server, tmp_path):
    (server.root / "data").write_bytes(b"abcd")
    saved(server.root / "r.json", {".zarray": ARRAY, "0": ["data", 0, 2], "1": ["data", 2, 2]})

    def read_both():
        cache = bz.Cache(0, folder=tmp_path / "cache", folder_size="10MiB")
        array = bz.open_array(f"{server.url}/r.json", cache=cache)
        before = len(server.log)
        return array[:2].tobytes() + array[2:].tobytes(), len(server.log) - before

    read_both()
    assert read_both() == (b"abcd", 1)
    (server.root / "data").write_bytes(b"ABCDE")
    assert read_both()[0] == b"ABCD"


def test_the_options_of_a_dict_go_to_its_prefixes(server):
    (server.root / "data").write_bytes(b"ab")
    read(f"{server.url}/data", allow=server.url, storage_options={"headers": {"X-Key": "k"}})
    assert server.log[-1].headers["X-Key"] == "k"


def test_a_misspelt_step_after_a_query_is_refused(server):
    with pytest.raises(UnsupportedError, match="a step of a URL pipeline"):
        bz.open_group(f"{server.url}/repo?sig=1|icechunck://tag.v1")


def test_virtualizarrs_key_of_a_scalar(tmp_path):
    (tmp_path / "data").write_bytes(b"a")
    references = {".zgroup": {"zarr_format": 2}, "s/": ["data", 0, 1]}
    references["s/.zarray"] = ARRAY | {"shape": [], "chunks": []}
    assert bz.open_group(saved(tmp_path / "r.json", references))["s"][()] == ord("a")


def test_a_relative_path_starts_at_the_references_or_else_as_it_was_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = saved(tmp_path / "run/r.json", {".zarray": ARRAY, "0": ["run/data", 0, 2]})
    (tmp_path / "run/data").write_bytes(b"ab")
    assert bz.open_array(file)[:2].tobytes() == b"ab"
    (tmp_path / "run/run").mkdir()
    (tmp_path / "run/run/data").write_bytes(b"cd")
    assert bz.open_array(file)[:2].tobytes() == b"cd"
