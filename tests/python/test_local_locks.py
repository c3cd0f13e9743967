"""The local store's locks exclude TensorStore's writers too."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorstore as ts

import blazarr as bz


def test_writers_of_both_libraries_share_a_chunk(tmp_path):
    values = np.arange(1, 301, dtype="int32")
    ours = bz.create_array(tmp_path, shape=values.shape, chunks=values.shape, dtype="int32")
    spec = {"driver": "zarr3", "kvstore": f"file://{tmp_path}/", "context": {"file_io_sync": False}}
    theirs = ts.open(spec).result()

    def write_every_other(array, start):
        for i in range(start, values.size, 2):
            array[i] = values[i]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_every_other, (ours, theirs), (0, 1)))
    np.testing.assert_array_equal(ours[...], values)
    assert [file.name for file in (tmp_path / "c").iterdir()] == ["0"]
