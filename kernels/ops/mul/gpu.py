"""mul through cuBLAS and cuSPARSE. Only a sparse result needs a kernel of our own."""

from pathlib import Path

import numpy as np

from ...backends.cuda.blas import product, sparse_product
from ...backends.cuda.fold import TEAM
from ...backends.cuda.launch import PACKS, CudaKernel, lanes_for
from ...tensor.device import Array, module_of
from ...tensor.operands import Tensor
from ...tensor.sparse import SparseMatrix

SAMPLED_PRODUCT = CudaKernel(Path(__file__).with_name("kernel.cu"), "sampled_product", PACKS)


def forward(
    a: Tensor, b: Tensor, scale_ab: float, scale_t: float, trans_a: bool, trans_b: bool,
    out: Tensor, add_out: bool,
) -> None:  # fmt: skip
    a, b = a.T if trans_a else a, b.T if trans_b else b
    scale_t = scale_t if add_out else 0.0
    if isinstance(out, SparseMatrix):
        # Transposing both sides, (a @ b).T = b.T @ a.T, turns CSC into CSR and moves a sparse b to the left.
        _sample(*((a, b, out) if out.format == "csr" else (b.T, a.T, out.T)), scale_ab, scale_t)
    elif isinstance(a, SparseMatrix):
        _blend(sparse_product(a, b), out, scale_ab, scale_t)
    elif isinstance(b, SparseMatrix):
        _blend(sparse_product(b.T, a.T).T, out, scale_ab, scale_t)
    elif scale_ab == 0:
        # Told to scale by 0, cuBLAS skips the product, and a NaN in it would be lost.
        result = module_of(out).empty_like(out)
        product(a, b, result)
        _blend(result, out, scale_ab, scale_t)
    else:
        product(a, b, out, scale_ab, scale_t)


def _blend(result: Array, out: Array, scale_ab: float, scale_t: float) -> None:
    if scale_ab != 1:
        result *= scale_ab
    if scale_t == 0:
        out[...] = result
        return
    if scale_t != 1:
        out *= scale_t
    out += result


def _sample(a: Array, b: Array, out: SparseMatrix, scale_ab: float, scale_t: float) -> None:
    cupy = module_of(a)
    a, b = cupy.ascontiguousarray(a), cupy.ascontiguousarray(b.T)
    rows, inner = a.shape
    SAMPLED_PRODUCT[a.dtype, lanes_for(inner, a, b, out.data)](
        len(out.data) * TEAM,
        a=a, b=b, indptr=out.indptr.astype(np.int64), indices=out.indices.astype(np.int64), out=out.data,
        rows=rows, entries=len(out.data), inner=inner, team=TEAM, scale_ab=scale_ab, scale_t=scale_t,
    )  # fmt: skip
