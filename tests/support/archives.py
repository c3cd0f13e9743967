"""NetCDF files, and references to them made by the real kerchunk, VirtualiZarr and Icechunk."""

import json

import netCDF4
import numpy as np
import pytest
from peers import need_icechunk

SHAPE = (4, 9, 14)


def write_netcdf(folder, count=2, dtype="f4", **filters):
    """Files that follow each other in time. Returns their paths, and the values of `v`."""
    folder.mkdir(parents=True, exist_ok=True)
    values = np.random.default_rng(0).integers(0, 100, (count, *SHAPE)).astype(dtype)
    paths = [folder / f"part{i}.nc" for i in range(count)]
    for i, path in enumerate(paths):
        with netCDF4.Dataset(path, "w") as file:
            for name, length in zip("tyx", SHAPE, strict=True):
                file.createDimension(name, length)
                start = i * length if name == "t" else 0
                file.createVariable(name, "f8", (name,))[:] = start + np.arange(length)
            options = {"chunksizes": (1, 9, 8)} | (filters or {"zlib": True})
            file.createVariable("v", dtype, tuple("tyx"), **options)[:] = values[i]
    return paths, np.concatenate(values)


def kerchunk_references(paths, url_of=str):
    pytest.importorskip("kerchunk", reason="kerchunk is not installed")
    from kerchunk.combine import MultiZarrToZarr
    from kerchunk.hdf import SingleHdf5ToZarr

    each = [SingleHdf5ToZarr(str(path), inline_threshold=80).translate() for path in paths]
    joined = MultiZarrToZarr(
        each, concat_dims=["t"], identical_dims=["y", "x"], inline_threshold=0
    ).translate()
    text = json.dumps(joined)
    for path in paths:
        text = text.replace(str(path), url_of(path))
    return json.loads(text)


def new_repository(storage, containers=(), spec_version=None, **settings):
    icechunk = need_icechunk()
    icechunk.set_logs_filter("error")
    if not isinstance(storage, icechunk.Storage):
        storage = icechunk.local_filesystem_storage(str(storage))
    config = icechunk.RepositoryConfig(**settings)
    for container in containers:
        config.set_virtual_chunk_container(container)
    return icechunk.Repository.create(storage, config, spec_version=spec_version)


def folder_container(folder, **options):
    icechunk = need_icechunk()
    store = icechunk.local_filesystem_store(str(folder))
    return icechunk.VirtualChunkContainer(f"{folder.as_uri()}/", store, **options)


def virtualize(paths, repository, url_of=None):
    virtualizarr = pytest.importorskip("virtualizarr", reason="VirtualiZarr is not installed")
    from obspec_utils.registry import ObjectStoreRegistry
    from obstore.store import LocalStore

    dataset = virtualizarr.open_virtual_mfdataset(
        [f"file://{path}" for path in paths],
        registry=ObjectStoreRegistry({"file://": LocalStore()}),
        parser=virtualizarr.parsers.HDFParser(),
    )
    if url_of:
        urls = {f"file://{path}": url_of(path) for path in paths}
        dataset = dataset.vz.rename_paths(lambda old: urls.get(old, old))
    session = repository.writable_session("main")
    dataset.vz.to_icechunk(session.store)
    session.commit("virtual")
