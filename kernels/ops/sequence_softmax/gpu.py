"""Launching sequence_softmax. kernel.cu has the kernels."""

from pathlib import Path

from ...backends.cuda.fold import fold_rows, fold_with
from ...backends.cuda.launch import CudaKernel
from ...backends.cuda.rows import places_of
from ...tensor.device import Array, module_of
from ...tensor.lod import LoD

SUM_POWERS, SOFTMAX, AVERAGE_GRADIENT, SOFTMAX_GRADIENT = (
    CudaKernel(Path(__file__).with_name("kernel.cu"), name)
    for name in ("sum_powers", "softmax", "average_gradient", "softmax_gradient")
)


def forward(x: Array, lod: LoD, out: Array, add_out: bool) -> None:
    rows, width = x.shape
    sequence = places_of(lod).sequence
    largest, total = module_of(x).empty((2, lod.sequences, width), x.dtype)
    fold_rows("Max", x, lod, largest)
    fold_with(SUM_POWERS[x.dtype], "Sum", lod, total, x=x, largest=largest, sequence=sequence)
    SOFTMAX[x.dtype](
        x.size,
        x=x,
        largest=largest,
        total=total,
        sequence=sequence,
        out=out,
        rows=rows,
        width=width,
        add=add_out,
    )


def backward(out: Array, grad_out: Array, lod: LoD, grad_x: Array, add_grad_x: bool) -> None:
    rows, width = out.shape
    average = module_of(out).empty((lod.sequences, width), out.dtype)
    fold_with(AVERAGE_GRADIENT[out.dtype], "Sum", lod, average, weights=out, grad_out=grad_out)
    SOFTMAX_GRADIENT[out.dtype](
        out.size,
        weights=out, grad_out=grad_out, average=average, sequence=places_of(lod).sequence,
        grad_x=grad_x, rows=rows, width=width, add=add_grad_x,
    )  # fmt: skip
