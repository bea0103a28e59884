"""Reducing sequences to one row each, with no atomics and with the work split by rows.

A long sequence is cut into pieces. The pieces are reduced side by side, and their results are then a shorter
sequence, to which the same is done: a million rows take four launches.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ...tensor.device import Array, module_of
from ...tensor.lod import LoD
from .launch import PACKS, CudaKernel, Instance, lanes_for

ROWS_A_THREAD = 64
TEAM = 8  # Eight float32 values make a sector, the least that the card reads from memory.

FOLD_ROWS = CudaKernel(
    Path(__file__).with_name("fold.cu"),
    "fold_rows",
    [*((*pack, op) for pack in PACKS for op in ("Sum", "Max")), (np.dtype(np.int64), 1, "Earliest")],
)


def fold_rows(
    op: str, x: Array, lod: LoD, out: Array, index: Array = None, divisors: Array = None, add: bool = False
) -> None:
    """out[seq] = the `op` ("Sum", "Max" or "Earliest") of the sequence's rows of x, or of x[index]."""
    lanes = 1 if op == "Earliest" else lanes_for(out.shape[1], x, out)
    threads, arguments, groups = _first_launch(lanes, lod, out)
    is_last = groups is None
    FOLD_ROWS[x.dtype, lanes, op](
        threads, x=x, index=index, divisors=divisors if is_last else None, add=add and is_last, **arguments
    )
    if groups is not None:
        fold_rows(op, arguments["out"], groups, out, divisors=divisors, add=add)


def fold_with(kernel: Instance, op: str, lod: LoD, out: Array, **inputs: Any) -> None:
    """Like `fold_rows`, for a kernel that computes each row's value itself, with one column a thread."""
    threads, arguments, groups = _first_launch(1, lod, out)
    kernel(threads, **inputs, **arguments)
    if groups is not None:
        fold_rows(op, arguments["out"], groups, out)


def _first_launch(lanes: int, lod: LoD, out: Array) -> tuple[int, dict[str, Any], LoD | None]:
    """Its threads and arguments. If it reduces pieces, also the LoD that groups them into sequences."""
    width = out.shape[1]
    packs = width // lanes
    team = TEAM if packs < TEAM and lod.rows >= TEAM * lod.sequences else 1
    pieces, groups = lod.split(ROWS_A_THREAD * team)
    if groups is not None:
        out = module_of(out).empty((pieces.sequences, width), out.dtype)
    sizes = {"sequences": pieces.sequences, "width": width, "team": team}
    return pieces.sequences * packs * team, {"offsets": pieces.on_gpu("offsets"), "out": out, **sizes}, groups
