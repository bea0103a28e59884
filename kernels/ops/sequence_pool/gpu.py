"""Launching sequence_pool. Every mode is a fold: for "first" and "last", the sum of one chosen row."""

from pathlib import Path

import numpy as np

from ...backends.cuda.fold import fold_rows, fold_with
from ...backends.cuda.launch import PACKS, CudaKernel, lanes_for
from ...backends.cuda.rows import places_of
from ...tensor.device import Array, module_of
from ...tensor.lod import LoD

FIND_WINNERS = CudaKernel(Path(__file__).with_name("kernel.cu"), "find_winners")
SPREAD_GRADIENT = CudaKernel(FIND_WINNERS.path, "spread_gradient", PACKS)


def _ends(lod: LoD, mode: str, x: Array) -> tuple[tuple[LoD, Array], tuple[LoD, Array]]:
    """The row that each sequence takes, and the sequence that takes each row: each a LoD and an index."""

    def build() -> tuple[tuple[LoD, Array], tuple[LoD, Array]]:
        xp, filled = module_of(x), lod.lengths > 0
        rows = (lod.offsets[:-1] if mode == "first" else lod.offsets[1:] - 1)[filled]
        takes, taken = filled.astype(np.int64), np.bincount(rows, minlength=lod.rows)
        return (
            (LoD.from_lengths([takes]), xp.asarray(rows)),
            (LoD.from_lengths([taken]), xp.asarray(np.flatnonzero(filled))),
        )

    return lod.cached_on_gpu(("ends", mode), build)


def _divisors(lod: LoD, mode: str, x: Array) -> Array:
    def build() -> Array:
        offsets = lod.on_gpu("offsets")
        lengths = (offsets[1:] - offsets[:-1]).astype(x.dtype)
        return lengths if mode == "mean" else module_of(x).sqrt(lengths)

    return lod.cached_on_gpu(("divisors", mode, x.dtype), build) if mode in ("mean", "sqrt") else None


def forward(x: Array, lod: LoD, mode: str, out: Array) -> None:
    if mode in ("first", "last"):
        takes, rows = _ends(lod, mode, x)[0]
        fold_rows("Sum", x, takes, out, index=rows)
    else:
        fold_rows("Max" if mode == "max" else "Sum", x, lod, out, divisors=_divisors(lod, mode, x))


def backward(
    x: Array, out: Array, grad_out: Array, lod: LoD, mode: str, grad_x: Array, add_grad_x: bool
) -> None:
    if mode in ("first", "last"):
        taken, sequences = _ends(lod, mode, x)[1]
        fold_rows("Sum", grad_out, taken, grad_x, index=sequences, add=add_grad_x)
        return
    rows, width = x.shape
    sequence, winners = places_of(lod).sequence, None
    if mode == "max":
        winners = module_of(x).empty(out.shape, np.int64)
        fold_with(FIND_WINNERS[x.dtype], "Earliest", lod, winners, x=x, largest=out, sequence=sequence)
    lanes = lanes_for(width, grad_out, grad_x)
    SPREAD_GRADIENT[x.dtype, lanes](
        rows * width // lanes,
        grad_out=grad_out, sequence=sequence, divisors=_divisors(lod, mode, x), winners=winners,
        grad_x=grad_x, rows=rows, width=width, add=add_grad_x,
    )  # fmt: skip
