"""Other libraries: their arrays and stores, and skipping what an older version cannot do."""

import importlib.metadata

import pytest
from packaging.version import Version


def is_older(package, version):
    return Version(importlib.metadata.version(package)) < Version(version)


def skip_if_older(package, version, fault):
    """`fault` says what the older version does, as in "lacks this codec"."""
    if is_older(package, version):
        pytest.skip(f"{package} {importlib.metadata.version(package)} {fault}")


def need_rectilinear_grids():
    skip_if_older("zarr", "3.2", "lacks rectilinear grids")


def open_tensorstore(path, zarr_format=3, **options):
    import tensorstore

    spec = {
        "driver": {2: "zarr", 3: "zarr3"}[zarr_format],
        "kvstore": {"driver": "file", "path": f"{path}/"},
        "context": {"file_io_sync": False},
    }
    return tensorstore.open(spec, **options).result()


def need_icechunk():
    return pytest.importorskip("icechunk", reason="Icechunk is not installed")


def icechunk_store():
    """An empty store in memory."""
    icechunk = need_icechunk()
    return icechunk.Repository.create(icechunk.in_memory_storage()).writable_session("main").store
