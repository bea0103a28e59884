"""Between sequence order and time order.

    A: a0          longest first      step 0: b0 c0 a0
    B: b0 b1 b2    ------------->     step 1: b1 c1        batch_sizes = [3, 2, 1]
    C: c0 c1       order = [1, 2, 0]  step 2: b2

Sorted this way, the sequences still running at a step are always the first few.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..dispatch.declaration import Cases, Draw, Timed, always, declare
from ..tensor.arrays import as_flag
from ..tensor.device import Array
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoD, LoDTensor, rows_of, wrap
from ..tensor.operands import require_lod
from .gather.op import RowMap, gather


class Schedule(NamedTuple):
    """The four moves between the caller's order and the sorted one."""

    to_steps: RowMap
    from_steps: RowMap
    sort: RowMap  # for one row a sequence, such as boot states
    unsort: RowMap


def _inverse(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def schedule(lod: LoD, reverse: bool) -> Schedule:
    def build() -> Schedule:
        rank = _inverse(lod.order)
        step = lod.lengths[lod.row_ids] - 1 - lod.positions if reverse else lod.positions
        step_starts = lod.batch_sizes.cumsum() - lod.batch_sizes
        place = step_starts[step] + rank[lod.row_ids]
        return Schedule(*(RowMap(index, len(index)) for index in (_inverse(place), place, lod.order, rank)))

    return lod.cached(("schedule", reverse), build)


@dataclass(frozen=True, eq=False)
class Packed:
    """What `unpack` returns: `data` holds step 0 of every sequence, then step 1, and so on."""

    data: Array
    lod: LoD  # of the tensor that the rows came from
    reverse: bool = False

    @property
    def batch_sizes(self) -> np.ndarray:
        """How many rows each step has."""
        return self.lod.batch_sizes

    @property
    def order(self) -> np.ndarray:
        """The indices of the sequences, longest first. Ties keep their order, and empty ones come last."""
        return self.lod.order

    def with_data(self, data: Array) -> "Packed":
        """The same order with other rows, such as a layer's outputs."""
        return replace(self, data=data)


def unpack(x: LoDTensor, reverse: bool = False) -> Packed:
    """Regroup the innermost sequences by step. With reverse, step 0 holds their last rows.

    >>> packed = unpack(LoDTensor([10, 20, 21, 22, 30, 31], [[0, 1, 4, 6]]))
    >>> packed.data.tolist(), packed.batch_sizes.tolist(), packed.order.tolist()
    ([20, 30, 10, 21, 31, 22], [3, 2, 1], [1, 2, 0])
    """
    lod, reverse = require_lod("unpack", "x", x).lod, as_flag("unpack", "reverse", reverse)
    return Packed(gather(x.data, schedule(lod, reverse).to_steps), lod, reverse)


def pack(packed: Packed) -> LoDTensor:
    """Undo `unpack`: put the rows back in sequence order.

    >>> pack(unpack(LoDTensor([1, 2, 3], [[0, 1, 3]]))).tolist()
    [[1], [2, 3]]
    """
    if not isinstance(packed, Packed):
        raise InputTypeError(f"pack: expected the result of unpack, got {type(packed).__name__}.")
    data = rows_of("pack", packed.data)
    if len(data) != packed.lod.rows:
        raise InputError(f"pack: data has {len(data)} rows, but batch_sizes add up to {packed.lod.rows}.")
    return wrap(gather(data, schedule(packed.lod, packed.reverse).from_steps), packed.lod)


def _cases(draw: Draw) -> Cases:
    return {
        "unpack": partial(lambda x: unpack(x).data, x=draw.x),
        "pack": partial(lambda x: pack(unpack(x, reverse=True)), x=draw.x),
    }


_TIMED = Timed("To time order, and back with pack.", "gather", always(lambda x: pack(unpack(x))))
declare(unpack, isolated=False, cases=_cases, timed={"unpack": _TIMED})
