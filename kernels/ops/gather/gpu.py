"""Launching gather. Its gradient is a sum over ragged groups of rows, which cuda/fold.py already does."""

from pathlib import Path

import numpy as np

from ...backends.cuda.fold import fold_rows
from ...backends.cuda.launch import CudaKernel, lanes_for
from ...tensor.device import Array
from .op import RowMap

GATHER = CudaKernel(
    Path(__file__).with_name("kernel.cu"),
    "gather",
    [(np.dtype(f"i{size}"), lanes) for size in (1, 2, 4, 8) for lanes in (1, 16 // size)],
)


def forward(x: Array, row_map: RowMap, fill: float, out: Array) -> None:
    rows, width = out.shape
    bits, lanes = np.dtype(f"i{x.itemsize}"), lanes_for(width, x, out)
    with np.errstate(over="ignore"):  # A fill too large for float32 is infinity.
        fill_bits = out.dtype.type(fill).view(bits)
    GATHER[bits, lanes](
        rows * width // lanes,
        x=x.view(bits), index=row_map.on_gpu("index"), out=out.view(bits),
        rows=rows, width=width, fill=fill_bits,
    )  # fmt: skip


def backward(grad_out: Array, row_map: RowMap, grad_x: Array, add_grad_x: bool) -> None:
    # Scattering would need atomics. Each source row collects from its own copies instead.
    fold_rows("Sum", grad_out, row_map.copies_lod, grad_x, index=row_map.on_gpu("copies"), add=add_grad_x)
