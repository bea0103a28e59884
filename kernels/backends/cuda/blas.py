"""Matrix products, through cuBLAS and cuSPARSE."""

import copy
from typing import Any

import numpy as np

from ...tensor.device import Array, module_of
from ...tensor.sparse import SparseMatrix


def product(a: Array, b: Array, out: Array, scale_ab: float = 1.0, scale_t: float = 0.0) -> None:
    """out = scale_t * out + scale_ab * (a @ b), with no temporary. `a.T` is a flag to cuBLAS, not a copy.

    With `scale_t` 0 the old contents of `out` are not read.
    """
    import cupy.cublas

    if a.size and b.size:
        cupy.cublas.gemm("N", "N", a, b, out=out, alpha=scale_ab, beta=scale_t)
    elif scale_t:  # cuBLAS refuses an empty matrix.
        out *= scale_t
    else:
        out.fill(0)


def sum_rows(matrix: Array, out: Array, add: bool = False) -> None:
    """out = the sum of the rows, as ones @ matrix: the whole card takes part, in a fixed order."""
    import cupy

    product(cupy.ones((1, len(matrix)), matrix.dtype), matrix, out.reshape(1, out.size), scale_t=float(add))


def sparse_product(a: SparseMatrix, b: Array) -> Array:
    """a @ b as a new array, in column order. `b` is contiguous in either order."""
    import cupy
    import cupyx.cusparse

    if not (a.data.size and b.size):
        return cupy.zeros((a.shape[0], b.shape[1]), b.dtype)
    # CuPy wants column order. If b is in row order then b.T is in column order, so no copy is needed.
    flip = not b.flags.f_contiguous
    return cupyx.cusparse.spmm(_for_cusparse(a), b.T if flip else b, transb=flip)


def _for_cusparse(a: SparseMatrix) -> Any:
    """`a` as a sorted CSR matrix. Building one waits for the card, so that is done once for a pattern."""
    if a.format not in a.derived:
        # With each entry's position as its value, the result says where the entries went.
        numbered = _sorted_csr(a, module_of(a.data).arange(len(a.data), dtype=np.float64))
        a.derived[a.format] = numbered, numbered.data.astype(np.int64)
    numbered, order = a.derived[a.format]
    if len(order) < len(a.data):  # Repeated entries were summed, so reordering the values is not enough.
        return _sorted_csr(a, a.data)
    matrix = copy.copy(numbered)
    matrix.data = a.data[order]
    return matrix


def _sorted_csr(a: SparseMatrix, values: Array) -> Any:
    import cupyx.scipy.sparse

    # A copy, because CuPy sorts a matrix and merges its repeated entries in place, as cuSPARSE requires.
    make = cupyx.scipy.sparse.csr_matrix if a.format == "csr" else cupyx.scipy.sparse.csc_matrix
    # CSR, because with CSC each entry would be added to its row of the result by an atomic.
    matrix = make((values, a.indices, a.indptr), shape=a.shape, copy=True).tocsr()
    matrix.sum_duplicates()
    return matrix
