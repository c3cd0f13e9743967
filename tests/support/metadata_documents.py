"""Metadata written by hand, as other programs write it."""

import json

V2 = {
    "zarr_format": 2,
    "shape": [4],
    "chunks": [2],
    "dtype": "|u1",
    "fill_value": 9,
    "order": "C",
    "filters": None,
    "compressor": None,
}
V3 = {
    "zarr_format": 3,
    "node_type": "array",
    "shape": [4],
    "data_type": "uint8",
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}},
    "chunk_key_encoding": {"name": "v2"},
    "fill_value": 9,
    "codecs": [{"name": "bytes"}],
}


def extension(name, **configuration):
    return {"name": name, "configuration": configuration}


def write_array(folder, document, chunk=None):
    """Returns the document's file. `chunk` is the first; the others are absent."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / (".zarray" if "chunks" in document else "zarr.json")
    file.write_text(json.dumps(document))
    if chunk is not None:
        (folder / ".".join("0" * len(document["shape"]))).write_bytes(chunk)
    return file
