"""All that needs PyTorch. `./dev torch` runs this where there is no zarr-python."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from csr_matrices import random_matrix, store_matrix
from doc_examples import ROOT, blocks_of, run_page, why_not_run
from processes import eventually
from ragged_items import corrupt, observation, padded, remove, store_observations
from stream_arrays import chains

import blazarr as bz

torch = pytest.importorskip("torch", reason="PyTorch is not installed; `./dev torch` runs this")


@pytest.fixture(autouse=True)
def _importable_in_children(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(bz.__file__).parents[1]))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", [None, "fork", "spawn"])
def test_a_data_loader(tmp_path, start):
    paths = store_observations(tmp_path, 10)
    corrupt(paths[3])
    remove(paths[6])
    reader = bz.PaddedReader(paths, pad="edge")
    reader.read(0)  # so that the workers start while it reads ahead
    workers = {"num_workers": 2, "multiprocessing_context": start, "timeout": 100} if start else {}
    batches = list(torch.utils.data.DataLoader(bz.torch.Dataset(reader), batch_size=4, **workers))
    signals = torch.cat([data["signal"] for data, _, _ in batches])
    padding = torch.cat([padding["time"] for _, padding, _ in batches])
    valid = torch.cat([valid for _, _, valid in batches])
    assert valid.tolist() == [k not in (3, 6) for k in range(10)]
    assert not signals[~valid].any()
    for k in np.flatnonzero(valid):
        values = observation(int(k))["signal"]
        np.testing.assert_array_equal(signals[k], padded(values, signals.shape[1:], mode="edge"))
        assert padding[k].tolist() == [signals.shape[2] - values.shape[1]]


def test_one_item_of_bfloat16():
    arrays = [bz.create_array({}, data=np.ones(n, ml_dtypes.bfloat16)) for n in (1, 2)]
    data, padding, valid = bz.torch.Dataset(bz.PaddedReader(arrays))[0]
    assert (data.dtype, padding.dtype, valid.dtype) == (torch.bfloat16, torch.int32, torch.bool)
    assert (data.tolist(), padding.tolist(), valid.item()) == ([1, 0], [1], True)


def test_a_subclass_transforms_the_items_of_a_batch():
    class Doubled(bz.torch.Dataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)[0]

    reader = bz.PaddedReader([bz.create_array({}, data=np.full(1, n)) for n in (1, 2)])
    (batch,) = torch.utils.data.DataLoader(Doubled(reader), batch_size=2)
    assert batch.tolist() == [[2], [4]]


def test_a_batch_of_crops_into_a_tensor():
    values = np.arange(100, dtype="float32")
    array, out = bz.create_array({}, data=values, chunks=(8,)), torch.empty(3, 10)
    assert bz.read_batch([(array, slice(k, k + 10)) for k in range(3)], out=out) is out
    np.testing.assert_array_equal(out, [values[k : k + 10] for k in range(3)])


def test_streaming_tensors():
    weights = torch.tensor([1.5, -2.0, 3.0], requires_grad=True)
    rows = [weights, weights * 2, weights.bfloat16(), (weights * 1j).conj().imag, torch.arange(3)]
    group = bz.group()
    x = chains({}, (1, 5, 3), (1, 2, 3), dtype="f4")
    loss = group.create_array("loss", shape=(1,), dtype=ml_dtypes.bfloat16)
    with bz.StreamWriter({"x": x, "loss": loss}) as writer:
        for draw, row in enumerate(rows):
            writer.push("x", row, chain=0, draw=torch.tensor(draw))
        writer.push("loss", weights.sum().bfloat16())
    assert x[0].tolist() == [row.tolist() for row in rows]
    assert loss[0] == 2.5


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:Sparse")
@pytest.mark.parametrize(
    "workers",
    [
        {},
        {"multiprocessing_context": "fork"},
        {"persistent_workers": True},
        {"multiprocessing_context": "spawn", "persistent_workers": True},
    ],
)
def test_a_loader_gives_each_sample_once_with_or_without_workers(tmp_path, workers):
    matrix = random_matrix(np.random.default_rng(0), 200)
    source = {
        "x": store_matrix(tmp_path / "x", matrix),
        "y": bz.create_array(tmp_path / "y", data=np.arange(200), chunks=(7,)),
    }
    loader, plain = (bz.Loader(source, 16, buffer=6000) for _ in range(2))
    dataset = bz.torch.Dataset(loader)
    assert isinstance(dataset, torch.utils.data.IterableDataset)
    options = workers and workers | {"num_workers": 2, "timeout": 100}
    batches = torch.utils.data.DataLoader(dataset, batch_size=None, **options)

    def check_epoch():
        seen = list(batches)
        assert sorted(batch.index.tolist() for batch in seen) == sorted(
            b.index.tolist() for b in plain
        )
        for batch in seen:
            assert torch.equal(batch.data["y"], batch.index)
            np.testing.assert_array_equal(
                batch.data["x"].to_dense().numpy(), matrix[batch.index.numpy()].toarray()
            )

    assert len(batches) == 13
    check_epoch()
    check_epoch()
    assert loader.state_dict() == plain.state_dict()
    for either in loader, plain:
        either.load_state_dict(either.state_dict() | {"epoch": 7, "batch": 4})
    check_epoch()
    check_epoch()


def rows_of(batches):
    return sorted(batch.index.tolist() for batch in batches)


def through(dataset, workers, **options):
    return torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=workers, **options)


@pytest.fixture
def twins(tmp_path):
    array = bz.create_array(tmp_path / "a", data=np.arange(60), chunks=(5,))
    return bz.Loader(array, 6), bz.Loader(array, 6)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_each_loop_is_the_next_epoch_whatever_its_dataset_workers_and_seed(twins):
    loader, plain = twins
    for workers in 2, 2, 0, 1, 0, 0, 2, 1, 2:
        torch.manual_seed(0)
        assert rows_of(through(bz.torch.Dataset(loader), workers)) == rows_of(plain)
        assert loader.state_dict() == plain.state_dict()


def hold_back_the_second(worker):
    time.sleep(0.3 * worker)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_worker_that_is_late_for_a_peek_stays_in_the_others_epoch(twins):
    loader, plain = twins
    options = {"persistent_workers": True, "worker_init_fn": hold_back_the_second}
    batches = through(bz.torch.Dataset(loader), 2, **options)
    next(iter(batches))
    loader.set_epoch(0)
    for _ in range(2):
        assert rows_of(batches) == rows_of(plain)


SHARED = """
import sys, torch, blazarr as bz

def train(rank, dataset, loader, expected):
    def rows():
        batches = torch.utils.data.DataLoader(
            dataset, batch_size=None, num_workers=1, multiprocessing_context="fork"
        )
        return [batch.index.tolist() for batch in batches]

    assert [rows(), rows()] == expected
    loader.set_epoch(0)
    assert rows() == expected[0]

if __name__ == "__main__":
    loader, plain = (bz.Loader(sys.argv[1], 6) for _ in range(2))
    expected = [[batch.index.tolist() for batch in plain] for _ in range(2)]
    arguments = bz.torch.Dataset(loader), loader, expected
    torch.multiprocessing.start_processes(train, arguments, nprocs=2, start_method=sys.argv[2])
"""


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_processes_that_are_given_one_dataset_count_their_own_epochs(tmp_path, start):
    bz.create_array(tmp_path / "a", data=np.arange(60), chunks=(5,))
    (script := tmp_path / "train.py").write_text(SHARED)
    subprocess.run([sys.executable, script, tmp_path / "a", start], check=True, timeout=200)


RANK = """
import json, os, signal, sys, pathlib, torch, torch.distributed as dist, blazarr as bz
folder, run, rank = pathlib.Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group("gloo", f"file://{folder}/{run}.group", rank=rank, world_size=2)
loader = bz.Loader(folder / "a", 8, buffer=400)
if run == "resumed":
    loader.load_state_dict(json.loads((folder / "state.json").read_text()))
dataset = bz.torch.Dataset(loader)
for epoch in range(loader.state_dict()["epoch"], 3):
    for number, batch in enumerate(dataset):
        dist.all_reduce(batch.data.sum())  # which hangs unless the ranks have as many batches
        print(batch.data.tolist(), flush=True)
        if (run, epoch, number) == ("killed", 1, 4):
            if rank == 0:
                (folder / "state.json").write_text(json.dumps(loader.state_dict()))
            dist.barrier()
            signal.pause()
dist.destroy_process_group()
"""


def test_two_ranks_are_killed_and_resume_to_the_same_batches(tmp_path):
    array = bz.create_array(tmp_path / "a", data=np.arange(161), chunks=(5,))

    def start(run):
        commands = ([sys.executable, "-c", RANK, tmp_path, run, rank] for rank in "01")
        return [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]

    killed = start("killed")
    try:
        seen = [[json.loads(rank.stdout.readline()) for _ in range(11 + 5)] for rank in killed]
        eventually(lambda: (state := tmp_path / "state.json").exists() and state.read_text())
    finally:
        for rank in killed:
            rank.kill()
            rank.communicate()
    assert [rank.returncode for rank in killed] == [-signal.SIGKILL] * 2
    for number, rank in enumerate(start("resumed")):
        seen[number] += map(json.loads, rank.communicate(timeout=100)[0].splitlines())
        loader = bz.Loader(array, 8, buffer=400, rank=number, world_size=2)
        assert seen[number] == [batch.data.tolist() for _ in range(3) for batch in loader]
    assert sorted(n for batches in seen for batch in batches[11:22] for n in batch) == list(
        range(161)
    )


def test_the_training_example():
    command = [sys.executable, ROOT / "examples/train.py", "torch", "--images=1000"]
    assert float(subprocess.check_output(command).split()[-2].rstrip(b"%")) > 90


@pytest.mark.parametrize("name", ["batches", "training"])
def test_the_guide(tmp_path, name):
    page = ROOT / f"docs/{name}.md"
    (example,) = (block for block in blocks_of(page) if "import torch" in block.code)
    assert not why_not_run(example)
    run_page(page, tmp_path, only="python")
