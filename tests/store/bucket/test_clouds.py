"""Google and Azure, against imitations that their own SDKs accept."""

import subprocess

import numpy as np
import pytest
import servers
from checkout import PROGRAM
from numpy.testing import assert_array_equal
from processes import exit_code, fork
from s3_arrays import VALUES, large, requests, sharded
from stream_arrays import numbered

import blazarr as bz


def test_azures_sdk_reads_and_writes_the_same_blobs(azure, tmp_path):
    from azure.storage.blob import ContainerClient

    limits = {"max_single_put_size": 1 << 20, "max_block_size": 1 << 20}
    theirs = ContainerClient.from_connection_string(azure.connection_string, "data", **limits)
    array, values = large(azure.connect("a b/é", part_size="5MiB"), 11)
    array[...] = values
    assert len(requests(azure, "comp=block$")) + len(requests(azure, "comp=block&")) == 3
    for name in theirs.list_blob_names():
        data = theirs.download_blob(name).readall()
        theirs.upload_blob(name.replace("a b/é", "copy"), data)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert np.array_equal(bz.open_array(tmp_path / "a b/é")[...], values)
    assert np.array_equal(bz.open_array(azure.connect("copy"))[...], values)


def test_googles_sdk_reads_and_writes_the_same_objects(google, tmp_path):
    from google.cloud import storage
    from google.cloud.storage import transfer_manager
    from google.oauth2.credentials import Credentials

    endpoint = {"api_endpoint": google.url}
    theirs = storage.Client("p", Credentials("good-token"), client_options=endpoint).bucket("data")
    array, values = large(google.connect(part_size="5MiB"), 11)
    array[...] = values
    assert len(requests(google, "partNumber")) == 3
    for name in "zarr.json", "c/0/0":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        theirs.blob(f"root/{name}").download_to_filename(tmp_path / name, checksum=None)
    assert np.array_equal(bz.open_array(tmp_path)[...], values)
    theirs.blob("copy/zarr.json").upload_from_filename(tmp_path / "zarr.json", checksum=None)
    in_parts = {"chunk_size": 5 << 20, "worker_type": "thread", "checksum": None}
    transfer_manager.upload_chunks_concurrently(
        str(tmp_path / "c/0/0"), theirs.blob("copy/c/0/0"), **in_parts
    )
    assert np.array_equal(bz.open_array(google.connect("copy"))[...], values)


@pytest.mark.parametrize("shards", [(16, 4), None])
def test_four_processes_sharing_an_object_lose_nothing(cloud, shards):
    chunks = (2, 4) if shards else (16, 4)
    array = bz.create_array(
        cloud.connect(), shape=(16, 4), chunks=chunks, shards=shards, dtype="i4"
    )

    def work(column):
        for value in [1, 0] * 5:
            array[0, column] = value
            assert array[0, column] == value
        for row in range(16):
            array[row, column] = 1 + 4 * row + column

    assert [exit_code(child) for child in [fork(work, i) for i in range(4)]] == [0] * 4
    assert_array_equal(array[...], numbered(16, 4))
    assert any(request.status == 412 for request in cloud.log)


@pytest.mark.parametrize("index_location", ["start", "end"])
def test_a_change_to_a_shard_of_several_parts_keeps_a_rivals(cloud, index_location):
    array, values = large(cloud.connect(part_size="5MiB"), 12, index_location)
    array[...] = values

    def rival_first(request, answer):
        bz.open_array(cloud.connect(part_size="5MiB"))[1, 0] = values[1, 0] = 11
        return answer()

    cloud.misbehave(rival_first, r"PUT .*/c/0/0(\?comp=blocklist)?$", times=1)
    array[0, 0] = values[0, 0] = 22
    assert np.array_equal(array[...], values)
    assert 412 in [request.status for request in cloud.log]


def test_blocks_that_a_rivals_commit_discarded_are_sent_again(azure):
    array, values = large(azure.connect(part_size="5MiB"), 7)

    def rival_first(request, answer):
        bz.open_array(azure.connect())[...] = 1
        return answer()

    azure.misbehave(rival_first, "comp=blocklist", times=1)
    array[...] = values
    assert [request.status for request in requests(azure, "comp=blocklist")] == [400, 201]
    assert np.array_equal(array[...], values)


def test_an_append_whose_response_is_lost_happens_once(cloud):
    array = bz.create_array(cloud.connect(), data=np.arange(3), chunks=(8,))
    cloud.misbehave(servers.lost_reply, "PUT .*zarr.json", times=1)
    array.append([7])
    assert bz.open_array(cloud.connect())[...].tolist() == [0, 1, 2, 7]


def test_odd_names_are_listed_overwritten_and_erased(cloud):
    names = ["a=b", "a+b", "a b", "é日本", "a%20b", "a&b<c>'\"", "a?b#c", "~*!$(x)", "a\nb"]
    group = bz.open_group(cloud.connect("a=1/b c"))
    for name in names:
        group.create_array(name, data=VALUES, chunks=(8, 100))
        group.create_array(name, data=VALUES + 1, chunks=(8, 100), overwrite=True)
    assert sorted(group) == sorted(names)
    assert all(np.array_equal(group[name][...], VALUES + 1) for name in names)
    bz.open_group(cloud.connect("a=1/b c"), mode="w")
    assert list(cloud.blobs) == ["a=1/b c/zarr.json"]


def test_a_bucket_that_is_absent_or_private_is_never_empty(cloud):
    with pytest.raises(bz.errors.StoreError, match="NoSuchBucket|ContainerNotFound"):
        bz.open_array(f"{cloud.scheme}://other/a", storage_options=cloud.options)
    sharded(cloud.connect())
    nobody = {"endpoint_url": getattr(cloud, "endpoint", cloud.url)}
    with pytest.raises(bz.errors.StoreError, match="No credentials were found"):
        bz.open_array(f"{cloud.scheme}://data/root", storage_options=nobody)


def test_the_program_copies_between_clouds(google, azure, monkeypatch):
    sharded(google.connect())
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", google.url)
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azure.connection_string)
    google.is_public = True
    subprocess.run([PROGRAM, "copy", "gs://data/root", "az://data/root"], check=True)
    assert_array_equal(bz.open_array("abfs://data/root")[...], VALUES)


@pytest.mark.parametrize(
    ("url", "options", "says"),
    [
        ("az://data/a", {}, "account_name"),
        ("abfss://data@account.example.org/a", {}, "dfs.core.windows.net"),
        ("az://data/a", {"account_name": "a.example.org/"}, "name of a storage account"),
        ("az://data/a", {"account_name": "a", "account_key": "hunter!"}, "not base64"),
        ("az://data/a", {"connection_string": "hunter"}, "NAME=VALUE"),
        ("az://data/a", {"connection_string": "UseDevelopmentStorage=true"}, "emulator"),
        ("abfss://data@a.dfs.core.windows.net/a", {"account_name": "b"}, "same Azure account"),
        (
            "abfss://data@a.dfs.core.windows.net/a",
            {"connection_string": "BlobEndpoint=https://b.blob.core.windows.net/"},
            "same Azure account",
        ),
        ("az://data/a", {"account_name": "a", "key": "hunter"}, "S3's options"),
        ("gs://data/a", {"key": "k", "secret": "hunter"}, "HMAC"),
        ("gs://data/a", {"token": "hunter.json"}, "no credentials file"),
        ("gs://data/a", {"requester_pays": True}, "project"),
    ],
)
def test_bad_settings_are_refused_before_any_request(url, options, says):
    with pytest.raises(ValueError, match=says) as raised:
        bz.storage.RemoteStore(url, options)
    assert "hunter" not in str(raised.value)


def test_the_environments_endpoint_is_only_for_its_own_account(azure, monkeypatch):
    other = "abfss://data@other.dfs.core.windows.net/root"
    expected = bz.storage.RemoteStore(other)
    sharded(azure.connect())
    for endpoint in azure.url, "https://account.blob.core.windows.net/", azure.endpoint:
        text = f"BlobEndpoint={endpoint};SharedAccessSignature={azure.sas}"
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", text)
        assert bz.storage.RemoteStore(other) == expected
    own = bz.open_array("az://data/root", storage_options={"account_name": "account"})
    assert_array_equal(own[...], VALUES)


def test_a_key_in_place_of_its_file_is_not_shown(google, monkeypatch):
    sharded(google.connect())
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", '{"private_key": "hunter"}')
    with pytest.raises(PermissionError, match="GOOGLE_APPLICATION_CREDENTIALS") as raised:
        bz.open_array("gs://data/root", storage_options={"endpoint_url": google.url})
    assert "hunter" not in str(raised.value)


def test_the_spellings_of_an_azure_folder_are_one_store():
    short = bz.storage.RemoteStore("az://data/a", {"account_name": "account"})
    assert short == bz.storage.RemoteStore("abfss://data@account.dfs.core.windows.net/a/")


def test_a_signature_after_an_azure_path_is_refused_and_not_shown(azure):
    with pytest.raises(ValueError, match="sas_token") as refusal:
        bz.open_array("az://data/a?sv=1&sig=SECRET", mode="r", storage_options=azure.options)
    assert "SECRET" not in str(refusal.value)
