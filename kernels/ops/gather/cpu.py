"""gather, as NumPy indexing."""

import numpy as np

from ...device import Array
from .op import FILL, RowMap


def forward(x: Array, row_map: RowMap, fill: float, out: Array) -> None:
    used = row_map.index != FILL
    out[used] = x[row_map.index[used]]
    if not used.all():
        out[~used] = out.dtype.type(fill)


@np.errstate(all="ignore")
def backward(grad_out: Array, row_map: RowMap, grad_x: Array) -> None:
    used = row_map.index != FILL
    grad_x[...] = 0
    np.add.at(grad_x, row_map.index[used], grad_out[used])
