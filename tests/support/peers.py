"""Arrays and stores of other libraries. Each library is imported only when a test asks for it."""

import pytest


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
