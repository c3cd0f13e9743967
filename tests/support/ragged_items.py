"""Items of different sizes for the padded reader's tests. It needs nothing but NumPy."""

import shutil

import numpy as np

import blazarr as bz


def observation(k):
    rows, length = 2 + k % 3, 5 + (7 * k) % 11
    signal = np.arange(rows * length, dtype="float32").reshape(rows, length) + k
    return {"signal": signal, "time": 100 * k + 2 * np.arange(length, dtype="int32")}


def store_observations(folder, count):
    paths = [folder / f"obs{k}.zarr" for k in range(count)]
    for k, path in enumerate(paths):
        group = bz.create_group(path)
        for name, values in observation(k).items():
            group.create_array(name, data=values, chunks=(8,) * values.ndim)
    return paths


def corrupt(path):
    (path / "signal/c/0/0").write_bytes(b"not zstd")


def remove(path):
    shutil.rmtree(path)


def padded(values, shape, **how):
    widths = [(0, n - m) for n, m in zip(shape, values.shape, strict=True)]
    return np.pad(values, widths, **how)
