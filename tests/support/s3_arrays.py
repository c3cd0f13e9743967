"""Arrays for the tests of S3, and the keys and requests that they cause."""

import re

import numpy as np
from stream_arrays import numbered

import blazarr as bz

VALUES = numbered(16, 100)
MIB = 1 << 20


def sharded(store, **options):
    return bz.create_array(store, data=VALUES, chunks=(2, 100), shards=(16, 100), **options)


def large(store, mib, index_location="end"):
    shape = (mib, MIB)
    shards = {"shape": shape, "index_location": index_location}
    array = bz.create_array(
        store, shape=shape, chunks=(1, MIB), shards=shards, dtype="u1", compressors=None
    )
    return array, np.random.default_rng(0).integers(0, 1 << 63, (mib, MIB // 8)).view("u1")


def stored_keys(minio, bucket):
    pages = minio.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
    return {entry["Key"] for page in pages for entry in page.get("Contents", [])}


def requests(relay, pattern):
    return [r for r in relay.log if re.search(pattern, f"{r.method} {r.target}")]
