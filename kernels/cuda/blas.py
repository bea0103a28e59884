"""Matrix products, through cuBLAS and cuSPARSE."""

from ..device import Array
from ..sparse import SparseMatrix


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
    import cupyx.scipy.sparse

    if not (a.data.size and b.size):
        return cupy.zeros((a.shape[0], b.shape[1]), b.dtype)
    # A copy, because CuPy sorts a matrix and merges its repeated entries in place, as cuSPARSE requires.
    make = cupyx.scipy.sparse.csr_matrix if a.format == "csr" else cupyx.scipy.sparse.csc_matrix
    # CSR, because with CSC each entry would be added to its row of the result by an atomic.
    matrix = make((a.data, a.indices, a.indptr), shape=a.shape, copy=True).tocsr()
    matrix.sum_duplicates()
    # CuPy wants column order. A row-order b is its own transpose in that, which saves copying it.
    flip = not b.flags.f_contiguous
    return cupyx.cusparse.spmm(matrix, b.T if flip else b, transb=flip)
