"""A Dask cluster of worker processes on loopback."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import distributed
from checkout import ROOT

import blazarr


@contextmanager
def cluster(workers=2, threads=1):
    """Gives a client. Workers can import blazarr and the tests; one that dies is started again."""
    tests = [folder for folder in sys.path if Path(folder).is_relative_to(ROOT / "tests")]
    folders = [Path(blazarr.__file__).parents[1], *tests]
    path = os.pathsep.join([*map(str, folders), *filter(None, [os.getenv("PYTHONPATH")])])
    with (
        TemporaryDirectory() as scratch,
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler has an HTTP server even without its dashboard.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=scratch,
            env={"PYTHONPATH": path},
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client
