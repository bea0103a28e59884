"""Four ways to store one batch. Each is a list of pieces, and an operator is called once a piece.

ragged     A A A B C C        padded     A A A      bucketed   B .   A A A      loop   A A A
                                         B . .                 C C                     B
                                         C C .                                         C C
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..dispatch.declaration import Order
from ..ops.unpack import schedule
from ..tensor.lod import LoD

Layout = Literal["ragged", "padded", "bucketed", "loop"]

BUCKET = 32  # sequences


class Placement(NamedTuple):
    """Row `source[i]` of the whole batch's array is row `places[i]` of a piece's, which has `size` rows.

    With `axes`, the piece's array is (sequences, steps, width), stored with its axes in that order.
    """

    source: np.ndarray
    places: np.ndarray
    size: int
    axes: tuple[int, int, int] | None = None
    sequences: int = 1

    def spread(self, array: np.ndarray, fill: float = 0.0) -> np.ndarray:
        """The piece's array, from the whole batch's."""
        out = np.full((self.size, array.shape[1]), fill, array.dtype)
        out[self.places] = array[self.source]
        return out.reshape(self.sequences, -1, out.shape[1]).transpose(self.axes).copy() if self.axes else out

    def as_rows(self, array: np.ndarray) -> np.ndarray:
        return array.transpose(np.argsort(self.axes)).reshape(self.size, -1) if self.axes else array


def collect(arrays: list[np.ndarray], placements: list[Placement] | None) -> np.ndarray:
    """Undo `spread` for all the pieces. Without placements, the only array is returned as it is."""
    if placements is None:
        return arrays[0]
    arrays = [each.as_rows(array) for array, each in zip(arrays, placements, strict=True)]
    whole = np.empty((sum(len(p.source) for p in placements), *arrays[0].shape[1:]), arrays[0].dtype)
    for array, placement in zip(arrays, placements):
        whole[placement.source] = array[placement.places]
    return whole


@dataclass(frozen=True, eq=False)
class Piece:
    sequences: np.ndarray  # which of the batch's sequences it holds
    rows: np.ndarray  # and so which of its rows
    real: LoD  # their true lengths
    padded: bool

    @cached_property
    def longest(self) -> int:
        return int(self.real.lengths.max())

    @cached_property
    def lod(self) -> LoD:
        """The lengths as stored."""
        return LoD([np.arange(len(self.sequences) + 1) * self.longest]) if self.padded else self.real

    def placement(self, order: Order) -> Placement:
        count, seq, step = len(self.sequences), self.real.row_ids, self.real.positions
        if order == "nothing":
            return Placement(self.rows[:0], self.rows[:0], 0)
        if order == "sequences":
            return Placement(self.sequences, np.arange(count), count)
        if order == "steps":
            places = step * count + seq if self.padded else schedule(self.real, False).from_steps.index
            return Placement(self.rows, places, self.lod.rows)
        if order == "halves" and self.padded:
            cut, half = self.real.lengths[seq] // 2, -(-self.longest // 2)
            places = 2 * seq * half + np.where(step < cut, step, half + step - cut)
            return Placement(self.rows, places, 2 * count * half)
        return Placement(self.rows, self.lod.offsets[seq] + step, self.lod.rows)


def pieces(lod: LoD, layout: Layout, bucket: int = BUCKET) -> list[Piece]:
    everything = np.arange(lod.sequences)
    if layout == "bucketed":
        groups = np.split(lod.order, everything[bucket::bucket])
    else:
        groups = np.split(everything, lod.sequences if layout == "loop" else 1)
    chosen = [(group, *lod.select(group)) for group in groups]
    return [Piece(group, rows, real, padded=layout != "ragged") for group, real, rows in chosen]
