"""Changing where sequences start. Only the offsets change, so no kernel runs and nothing is copied."""

from functools import partial
from typing import Any

import numpy as np

from ..dispatch.declaration import Cases, Draw, Piece, Run, Sizes, Timed, declare
from ..tensor.errors import InputError
from ..tensor.lod import LoD, LoDTensor, as_lod, rows_of, wrap
from ..tensor.offsets import whole_numbers
from .gather.op import RowMap, gather


def lod_reset(x: Any, y: Any = None, target_lod: Any = None) -> LoDTensor:
    """The rows of x, cut into other sequences. The result shares x's memory.

    y is a LoDTensor, whose whole LoD is taken, or one level of offsets. Without y, target_lod
    gives the offsets. The gradient passes through unchanged, and comes back with x's own LoD.

    >>> x = LoDTensor([1, 2, 3, 4, 5, 6], [[0, 2, 5, 6]])
    >>> lod_reset(x, target_lod=[0, 4, 6]).tolist()
    [[1, 2, 3, 4], [5, 6]]
    """
    data = rows_of("lod_reset", x)
    target: Any
    if isinstance(y, LoDTensor):
        name, target = "the LoD of y", y.lod
    elif y is not None:
        name, target = "y", whole_numbers("lod_reset", "y", y)
    elif target_lod is not None:
        name, target = "target_lod", target_lod
    else:
        raise InputError("lod_reset: give the new offsets, either as y or as target_lod.")
    return wrap(data, as_lod("lod_reset", name, target, len(data)))


def lod_append(x: Any, level: Any) -> LoDTensor:
    """x with a new innermost level of offsets. The result shares x's memory.

    The old last level stops counting rows and counts the new level's sequences instead, so the
    new level must have as many sequences as x has rows.

    >>> lod_append(LoDTensor([1, 2, 3], [[0, 2, 3]]), [0, 2, 2, 3]).tolist()
    [[[1, 2], []], [[3]]]
    """
    data = rows_of("lod_append", x)
    inner = as_lod("lod_append", "level", whole_numbers("lod_append", "level", level), len(data))
    if not isinstance(x, LoDTensor):
        return wrap(data, inner)
    if inner.sequences != len(data):
        raise InputError(
            f"lod_append: level has {inner.sequences} sequences, but the level above it ends at {len(data)} "
            f"and would now count them. Give {len(data)} sequences, or state every level with lod_reset."
        )
    return wrap(data, LoD._trusted([*x.lod, *inner]))


def _reset_cases(draw: Draw) -> Cases:
    return {"lod_reset": partial(lod_reset, x=draw.x, target_lod=[0, draw.lod.rows // 2, draw.lod.rows])}


def _append_cases(draw: Draw) -> Cases:
    return {"lod_append": partial(lod_append, x=draw.x, level=list(range(draw.lod.rows + 1)))}


def _cut_in_two(piece: Piece, sizes: Sizes, device: str) -> Run:
    if piece.padded:  # other boundaries make another rectangle, so every row moves
        halves = piece.placement("halves")
        row_map = RowMap.placing(piece.placement("rows").places, halves.places, piece.lod.rows, halves.size)
        return lambda x: gather(x.data, row_map)
    offsets = np.sort(np.r_[piece.lod.offsets, piece.lod.offsets[:-1] + piece.lod.lengths // 2])
    return partial(lod_reset, target_lod=offsets)


def _add_level(piece: Piece, sizes: Sizes, device: str) -> Run:
    return partial(lod_append, level=np.arange(piece.lod.rows + 1))


_TIMED_RESET = Timed(
    "Every sequence cut in two. A ragged batch gets new offsets; a padded one must move its rows.",
    None,
    _cut_in_two,
    writes="halves",
)
_TIMED_APPEND = Timed("One more level, of one row a sequence. No row moves.", None, _add_level)
declare(
    lod_reset,
    boundaries=("y", "target_lod"),
    isolated=False,
    cases=_reset_cases,
    timed={"lod_reset": _TIMED_RESET},
)
declare(
    lod_append,
    boundaries=("level",),
    isolated=False,
    cases=_append_cases,
    timed={"lod_append": _TIMED_APPEND},
)
