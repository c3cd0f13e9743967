"""The local store's locks exclude TensorStore's writers too."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from peers import open_tensorstore

import blazarr as bz


def test_writers_of_both_libraries_share_a_chunk(tmp_path):
    values = np.arange(1, 301, dtype="int32")
    ours = bz.create_array(tmp_path, shape=values.shape, chunks=values.shape, dtype="int32")
    theirs = open_tensorstore(tmp_path)

    def write_every_other(array, start):
        for i in range(start, values.size, 2):
            array[i] = values[i]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_every_other, (ours, theirs), (0, 1)))
    np.testing.assert_array_equal(ours[...], values)
    assert [file.name for file in (tmp_path / "c").iterdir()] == ["0"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_what_another_users_killed_writer_left_blocks_nobody():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        array = bz.create_array(folder, data=np.ones(4, "i4"))
        (folder / "c/0.__lock").touch(0o644)
        (folder / "c/0.__draft.__lock").touch(0o600)
        for shared in (folder, folder / "c"):
            shared.chmod(0o777)
        os.seteuid(65534)
        try:
            array[0] = 7
        finally:
            os.seteuid(0)
        assert array[...].tolist() == [7, 1, 1, 1]
