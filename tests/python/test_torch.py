"""All that needs PyTorch. `./dev torch` runs this where there is no zarr-python."""

import ml_dtypes
import numpy as np
import pytest
from doc_examples import ROOT, blocks_of, run_page, why_not_run
from ragged_items import corrupt, observation, padded, remove, store_observations
from stream_arrays import chains

import blazarr as bz

torch = pytest.importorskip("torch", reason="PyTorch is not installed; `./dev torch` runs this")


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
    signal = torch.cat([data["signal"] for data, _, _ in batches])
    padding = torch.cat([padding["time"] for _, padding, _ in batches])
    valid = torch.cat([valid for _, _, valid in batches])
    assert valid.tolist() == [k not in (3, 6) for k in range(10)]
    assert not signal[~valid].any()
    for k in np.flatnonzero(valid):
        values = observation(int(k))["signal"]
        np.testing.assert_array_equal(signal[k], padded(values, signal.shape[1:], mode="edge"))
        assert padding[k].tolist() == [signal.shape[2] - values.shape[1]]


def test_one_item_of_bfloat16():
    arrays = [bz.create_array({}, data=np.ones(n, ml_dtypes.bfloat16)) for n in (1, 2)]
    data, padding, valid = bz.torch.Dataset(bz.PaddedReader(arrays))[0]
    assert (data.dtype, padding.dtype, valid.dtype) == (torch.bfloat16, torch.int32, torch.bool)
    assert (data.tolist(), padding.tolist(), valid.item()) == ([1, 0], [1], True)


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


def test_the_guide(tmp_path):
    page = ROOT / "docs/batches.md"
    (example,) = (block for block in blocks_of(page) if "import torch" in block.code)
    assert not why_not_run(example)
    run_page(page, tmp_path, only="python")
