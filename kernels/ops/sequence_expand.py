"""Repeating rows or sequences as another tensor's LoD says: the way back from pooling."""

from functools import partial

import numpy as np

from ..dispatch.declaration import Cases, Draw, Piece, Run, Sizes, Timed, declare
from ..tensor.arrays import as_integer
from ..tensor.errors import InputError
from ..tensor.lod import LoD, LoDTensor, rows_of, wrap
from ..tensor.operands import Tensor, require_lod
from .gather.op import RowMap, gather


def sequence_expand(x: Tensor, y: LoDTensor, ref_level: int = -1) -> Tensor:
    """Repeat item i of x as often as sequence i of y's level `ref_level` is long. y's data is unused.

    The items of a plain array are its rows, and the result is a plain array. The items of a
    LoDTensor are its innermost sequences; each copy is a sequence, and outer levels are kept.

    >>> y = LoDTensor([0, 0, 0, 0, 0], [[0, 3, 3, 5]])
    >>> sequence_expand([7, 8, 9], y).tolist()
    [7, 7, 7, 9, 9]
    """
    op = "sequence_expand"
    data, lod = rows_of(op, x), require_lod(op, "y", y).lod
    if not -1 <= as_integer(op, "ref_level", ref_level) < len(lod):
        raise InputError(
            f"{op}: ref_level is {ref_level}, but must be -1 or a level of y, 0 to {len(lod) - 1}."
        )
    level = lod[ref_level]
    count = len(level) - 1
    items, unit = (x.lod.sequences, "sequences") if isinstance(x, LoDTensor) else (len(data), "rows")
    if items != count:
        raise InputError(
            f"{op}: x has {items} {unit}, but level {ref_level} of y has {count} sequences. They must match."
            + (" To repeat the rows of x, pass x.data." if len(data) == count else "")
        )
    repeated = lod.cached(
        ("expand", ref_level), lambda: RowMap(np.repeat(np.arange(count), np.diff(level)), count)
    )
    if not isinstance(x, LoDTensor):
        return gather(data, repeated)

    def build() -> tuple[LoD, RowMap]:
        *outer, inner = x.lod
        copies, rows = LoD([inner]).select(repeated.index)
        if outer:
            outer[-1] = level[outer[-1]]  # it counted x's sequences, and now counts their copies
        return LoD([*outer, copies.offsets]), RowMap(rows, len(data))

    # Only the latest is kept: one x may meet any number of different ys.
    latest: dict[tuple[LoD, int], tuple[LoD, RowMap]] = x.lod.cached("expanded", dict)
    plan = latest.get(key := (lod, ref_level)) or build()
    latest.clear()
    latest[key] = plan
    return wrap(gather(data, plan[1]), plan[0])


def _cases(draw: Draw) -> Cases:
    rows = draw.normal(draw.lod.sequences, draw.hidden)
    return {
        "sequence_expand-rows": partial(sequence_expand, x=rows, y=draw.x),
        "sequence_expand-sequences": partial(sequence_expand, x=draw.x, y=draw.x),
    }


def _expand(piece: Piece, sizes: Sizes, device: str) -> Run:
    return partial(sequence_expand, y=LoDTensor(np.zeros(piece.lod.rows, np.int8), piece.lod).to(device))


_TIMED = Timed(
    "One row a sequence, repeated for each of its steps.", "gather", _expand, reads="sequences", streams=True
)
declare(
    sequence_expand,
    boundaries=("y",),
    per_sequence=("x",),
    isolated=False,
    cases=_cases,
    timed={"sequence_expand": _TIMED},
)
