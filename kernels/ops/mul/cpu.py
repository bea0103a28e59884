"""mul, by BLAS and SciPy."""

import numpy as np

from ...sparse import SparseMatrix
from ...tensors import Tensor, data_of


@np.errstate(all="ignore")
def forward(
    a: Tensor,
    b: Tensor,
    scale_ab: float,
    scale_t: float,
    trans_a: bool,
    trans_b: bool,
    out: Tensor,
    add_out: bool,
) -> None:
    a, b = (m.export() if type(m) is SparseMatrix else m for m in (a, b))
    a, b = a.T if trans_a else a, b.T if trans_b else b
    if type(out) is SparseMatrix:
        rows, cols = out.coordinates()
        product = (a[rows] * b.T[cols]).sum(1)
    else:
        product = a @ b
    result = data_of(out)
    result[...] = scale_ab * product + (scale_t * result if add_out and scale_t else 0)
