"""Writes this version's samples beside this file. Run it once for a release that stores anything
in a new way, and add the version to `RELEASES` in test_releases.py.
"""

from pathlib import Path

import numpy as np

import blazarr as bz

ATTRIBUTES = {"title": "sample", "range": [0, 2.5]}
TEXT = ["", "one", "zwölf"]
# The last row is the fill value, so its chunks are absent.
VALUES = np.vstack([np.arange(24, dtype="f4").reshape(4, 6) / 4, np.full((1, 6), np.nan, "f4")])
ROWS = np.arange(1, 49, dtype="i4").reshape(2, 8, 3)
COMMITTED = [5, 2]


def write_hierarchy(store, zarr_format):
    group = bz.create_group(store, zarr_format=zarr_format, attributes=ATTRIBUTES)
    group.create_array("numbers", data=VALUES, chunks=(4, 4), fill_value=np.nan)
    group.create_array("text", data=np.array(TEXT, "T"))
    bz.consolidate_metadata(store)


def write_half_a_stream(path):
    layout = {"chunks": (1, 2, 3), "shards": (1, 4, 3), "dimension_names": ("chain", "draw", "x")}
    array = bz.create_array(path, shape=ROWS.shape, dtype=ROWS.dtype, **layout)
    with bz.StreamWriter({"x": array}) as writer:
        for chain, count in enumerate(COMMITTED):
            for row in ROWS[chain, :count]:
                writer.push("x", row, chain=chain)


if __name__ == "__main__":
    folder = Path(__file__).with_name(bz.__version__)
    folder.mkdir()
    write_hierarchy(folder / "v2.zarr", 2)
    write_hierarchy(folder / "v3.zarr", 3)
    with bz.storage.ZipStore(folder / "v3.zip", mode="x") as store:
        write_hierarchy(store, 3)
    layout = {"chunks": (2, 2), "shards": (4, 6), "dimension_names": ("y", "x")}
    bz.create_array(folder / "sharded.zarr", data=VALUES, fill_value=np.nan, **layout)
    write_half_a_stream(folder / "stream.zarr")
