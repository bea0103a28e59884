"""Launching context_projection. kernel.cu has the kernels."""

from pathlib import Path

from ...backends.cuda.blas import sum_rows
from ...backends.cuda.launch import FULL_CARD, PACKS, CudaKernel, lanes_for
from ...backends.cuda.rows import places_of
from ...tensor.device import Array, module_of
from ...tensor.lod import LoD
from .op import padding_rows

PROJECT, GRAD_X, GRAD_PADDING = (
    CudaKernel(Path(__file__).with_name("kernel.cu"), name, PACKS)
    for name in ("project_context", "context_grad_x", "context_grad_padding")
)


def forward(
    x: Array, padding: Array, lod: LoD, context_length: int, context_start: int, out: Array, add_out: bool
) -> None:
    rows, width = x.shape
    lanes, places = lanes_for(width, x, padding, out), places_of(lod)
    PROJECT[x.dtype, lanes](
        x.size // lanes,
        x=x, padding=padding, before=places.before, after=places.after, out=out, rows=rows, width=width,
        context_length=context_length, context_start=context_start,
        pads_before=padding_rows(context_length, context_start)[0], add=add_out,
    )  # fmt: skip


def backward(
    grad_out: Array, lod: LoD, context_length: int, context_start: int,
    grad_x: Array, grad_padding: Array, add_grad_x: bool, add_grad_padding: bool,
) -> None:  # fmt: skip
    width = grad_out.shape[1] // context_length
    lanes = lanes_for(width, grad_out, grad_x)
    window = {"width": width, "context_length": context_length, "context_start": context_start}
    if grad_x is not None:
        places = places_of(lod)
        GRAD_X[grad_out.dtype, lanes](
            grad_x.size // lanes,
            grad_out=grad_out, before=places.before, after=places.after, grad_x=grad_x, rows=lod.rows,
            add=add_grad_x, **window,
        )  # fmt: skip
    if grad_padding is not None and grad_padding.size:
        groups = min(lod.sequences, -(-FULL_CARD * lanes // grad_padding.size))
        shares = module_of(grad_out).empty((groups, grad_padding.size), grad_out.dtype)
        GRAD_PADDING[grad_out.dtype, lanes](
            shares.size // lanes,
            grad_out=grad_out, offsets=lod.on_gpu("offsets"), shares=shares, sequences=lod.sequences,
            groups=groups, pads=len(grad_padding), pads_before=padding_rows(context_length, context_start)[0],
            **window,
        )  # fmt: skip
        sum_rows(shares, grad_padding, add_grad_padding)
