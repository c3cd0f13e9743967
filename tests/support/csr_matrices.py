"""Sparse matrices, stored as AnnData stores them."""

import numpy as np
import scipy.sparse

import blazarr as bz


def random_matrix(random, rows, columns=30):
    counts = random.integers(1, 9, (rows, columns))
    is_set = random.random(counts.shape) < random.random((rows, 1)) ** 2
    return scipy.sparse.csr_array(np.float32(counts * is_set))


def store_matrix(store, matrix, chunk=50, index_type="i4"):
    group = bz.create_group(
        store, attributes={"encoding-type": "csr_matrix", "shape": matrix.shape}
    )
    group.create_array("data", data=matrix.data, chunks=(chunk,))
    group.create_array("indices", data=matrix.indices.astype(index_type), chunks=(chunk + 3,))
    group.create_array("indptr", data=matrix.indptr, chunks=(17,))
    return group
