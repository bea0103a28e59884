"""Launching sequence_attention. kernel.cu has the kernels, and tile.cuh their matrix products."""

from pathlib import Path
from typing import Any

from ...backends.cuda.launch import FLOATS, CudaKernel, Instance
from ...tensor.device import Array, module_of
from ...tensor.lod import LoD
from .mask import Window, mask_for

OWN, SLAB, TEAM, THREADS = 64, 64, 8, 128  # as in tile.cuh
GRAD_Q, GRAD_K, GRAD_V = range(3)

ATTEND = CudaKernel(Path(__file__).with_name("kernel.cu"), "attend")
AVERAGE = CudaKernel(ATTEND.path, "average_of_grad_weights")
ATTEND_BACKWARD = CudaKernel(
    ATTEND.path, "attend_backward", [(dtype, each) for dtype in FLOATS for each in (GRAD_Q, GRAD_K, GRAD_V)]
)


def _launch(kernel: Instance, shape: tuple[int, ...], q: Array, v: Array, **arguments: Any) -> None:
    """One block for each tile of rows, head and slab of columns of a result with this shape."""
    rows, heads, width = shape
    slabs = max(1, -(-width // SLAB))
    kernel(
        -(-rows // OWN) * heads * slabs * THREADS,
        block=THREADS, q=q, v=v, rows=rows, heads=q.shape[1], key_heads=v.shape[1],
        width=q.shape[2], value_width=v.shape[2], slabs=slabs, **arguments,
    )  # fmt: skip


def forward(
    q: Array, k: Array, v: Array, lod: LoD, key_lod: LoD, causal: bool, window: Window, scale: float,
    out: Array, largest: Array, total: Array, add_out: bool,
) -> None:  # fmt: skip
    mask = mask_for(lod, key_lod, causal, window)
    _launch(
        ATTEND[q.dtype], out.shape, q, v, k=k, first=mask.on_gpu("first"), stop=mask.on_gpu("stop"),
        out=out, largest=largest, total=total, scale=scale, add=add_out,
    )  # fmt: skip


def backward(
    q: Array, k: Array, v: Array, out: Array, largest: Array, total: Array, grad_out: Array, lod: LoD,
    key_lod: LoD, causal: bool, window: Window, scale: float, grad_q: Array, grad_k: Array, grad_v: Array,
    add_grad_q: bool, add_grad_k: bool, add_grad_v: bool,
) -> None:  # fmt: skip
    mask, average = mask_for(lod, key_lod, causal, window), module_of(q).empty_like(total)
    AVERAGE[q.dtype](
        total.size * TEAM,
        out=out,
        grad_out=grad_out,
        average=average,
        queries=total.size,
        value_width=v.shape[2],
    )
    for wanted, grad, add, first, stop in (
        (GRAD_Q, grad_q, add_grad_q, "first", "stop"),
        (GRAD_K, grad_k, add_grad_k, "first_query", "stop_query"),
        (GRAD_V, grad_v, add_grad_v, "first_query", "stop_query"),
    ):
        if grad is not None:
            _launch(
                ATTEND_BACKWARD[q.dtype, wanted], grad.shape, q, v, k=k, grad_out=grad_out, largest=largest,
                total=total, average=average, first=mask.on_gpu(first), stop=mask.on_gpu(stop), grad=grad,
                scale=scale, add=add,
            )  # fmt: skip
