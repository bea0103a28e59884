"""Reversing each sequence by itself."""

from functools import partial

from ..dispatch.declaration import Cases, Draw, Piece, Run, Sizes, Timed, declare
from ..tensor.lod import LoDTensor, wrap
from ..tensor.operands import require_lod
from .gather.op import RowMap, gather


def sequence_reverse(x: LoDTensor) -> LoDTensor:
    """Reverse the rows of each innermost sequence. The result keeps x's LoD.

    >>> sequence_reverse(LoDTensor([1, 2, 3, 4, 5], [[0, 3, 5]])).tolist()
    [[3, 2, 1], [5, 4]]
    """
    lod = require_lod("sequence_reverse", "x", x).lod
    mirror = lod.cached("reverse", lambda: RowMap(lod.offsets[lod.row_ids + 1] - 1 - lod.positions, lod.rows))
    return wrap(gather(x.data, mirror), lod)


def _cases(draw: Draw) -> Cases:
    return {"sequence_reverse": partial(sequence_reverse, x=draw.x)}


def _reverse(piece: Piece, sizes: Sizes, device: str) -> Run:
    if not piece.padded:
        return sequence_reverse
    rows, real = piece.placement("rows"), piece.real
    mirrored = rows.places + real.lengths[real.row_ids] - 1 - 2 * real.positions
    row_map = RowMap.placing(mirrored, rows.places, rows.size, rows.size)
    return lambda x: gather(x.data, row_map)


_TIMED = Timed("Each sequence reversed by itself.", "gather", _reverse, streams=True)
declare(sequence_reverse, cases=_cases, timed={"sequence_reverse": _TIMED})
