"""Seeded random layouts, values and selections."""

import numpy as np

import blazarr as bz

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
COMPRESSORS = {
    3: [
        [],
        [],
        [{"name": "zstd", "configuration": {"level": 1, "checksum": False}}],
        ["zstd"],
        ["gzip"],
        ["crc32c"],
        ["blosc"],
        ["blosc", "crc32c"],
        ["crc32c", "gzip", "zstd"],
    ],
    2: [[], ["zstd"], ["zlib"], ["blosc"], ["gzip"]],
}


def pick(random, choices):
    return choices[random.integers(len(choices))]


def random_values(random, shape, dtype):
    """A third of the arrays are mostly zero, so that some chunks equal the fill value."""
    values = random.integers(0, 100, size=shape)
    if random.random() < 0.3:
        values = values * (random.random(shape) < 0.1)
    if np.dtype(dtype).kind == "c":
        values = values * (1 + 2j)
    return np.asarray(values).astype(dtype)


def random_layout(random):
    """Arguments for `create_array` that zarr-python and TensorStore also support."""
    rank = pick(random, [0, 1, 1, 2, 2, 2, 3, 3, 4])
    longest = [1, 60, 20, 10, 6][rank]
    shape = tuple(int(n) for n in random.integers(random.random() > 0.1, longest + 1, size=rank))
    chunks = tuple(int(random.integers(1, n + 3)) for n in shape)
    zarr_format, dtype = pick(random, [2, 3, 3]), np.dtype(pick(random, DTYPES))
    layout = {
        "shape": shape,
        "chunks": chunks,
        "dtype": dtype,
        "zarr_format": zarr_format,
        "fill_value": dtype.type(pick(random, [0, 0, 1])),
        "compressors": pick(random, COMPRESSORS[zarr_format]) or None,
    }
    if zarr_format == 2:
        layout["dtype"] = dtype.newbyteorder(pick(random, "<>"))
        layout["order"] = pick(random, "CF")
        return layout
    layout["serializer"] = bz.codecs.BytesCodec(endian=pick(random, ["little", "big"]))
    if rank and random.random() < 0.4:
        layout["filters"] = [bz.codecs.TransposeCodec(order=random.permutation(rank).tolist())]
    if rank and random.random() < 0.5:
        chunks = layout["chunks"] = tuple(max(1, n // 3) for n in chunks)
        layout["shards"] = {
            "shape": tuple(n * int(random.integers(1, 4)) for n in chunks),
            "index_location": pick(random, ["start", "end"]),
        }
    return layout


def random_slice(random, length):
    def bound():
        return None if random.random() < 0.4 else int(random.integers(-length - 2, length + 3))

    return slice(bound(), bound(), pick(random, [None, None, None, 1, 2, 3, 7, -1, -2, -5]))


def random_indices(random, length, shape):
    indices = np.asarray(random.integers(-length, max(length, 1), size=shape))
    kind = random.integers(5)
    if kind == 0:
        return indices.tolist()
    if kind == 1:
        return np.abs(indices + (indices < 0)).astype(pick(random, ["u1", "u8", ">i4"]))
    if kind == 2 and indices.size:
        return np.broadcast_to(indices[(slice(1), ...) if indices.ndim else ...], shape)
    return indices.T.copy().T if kind == 3 else indices


def random_key(random, shape):
    """Mostly valid, and anything that NumPy takes."""
    common = tuple(int(n) for n in random.integers(random.random() > 0.1, 5, random.integers(4)))
    fancy = random.random() < 0.6
    key, axis = [], 0
    while axis < len(shape) and random.random() > 0.07:
        kind, length = random.random(), shape[axis]
        if kind < 0.07:
            key.append(pick(random, [None, None, True, np.True_, False] if fancy else [None]))
            continue
        if kind < 0.12:
            key.append(...)
            axis += int(random.integers(len(shape) - axis + 1))
            continue
        if kind < 0.27:
            key.append(pick(random, [int, np.int16])(random.integers(-length - 1, length + 1)))
        elif fancy and kind < 0.6:
            own = tuple(n if random.random() < 0.6 else 1 for n in common[random.integers(2) :])
            key.append(random_indices(random, length, own))
        elif fancy and kind < 0.68:
            mask_shape = shape[axis : axis + int(random.integers(1, 4))]
            key.append(random.random(mask_shape) < pick(random, [0.1, 0.5, 1]))
            axis += len(mask_shape) - 1
        else:
            key.append(random_slice(random, length))
        axis += 1
    return key[0] if len(key) == 1 and random.random() < 0.5 else tuple(key)
