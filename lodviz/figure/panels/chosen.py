"""Which rows of each panel belong to the chosen sequence."""

from collections.abc import Mapping
from typing import NamedTuple

from lodviz import kernels as K

from .excerpt import depth_in, held, holding, hull, spans_around
from .matrix import Matrix
from .window import MAX_ROWS

STEPS = 10  # of a sequence, on the screen at once


def fits(lod: K.LoD) -> bool:
    """Whether a batch is drawn whole, whichever sequence is chosen."""
    return lod.rows <= MAX_ROWS and lod.sequences <= MAX_ROWS


class Stretch(NamedTuple):
    """A panel's rows that are the sequence's `own`, among those worth drawing `around` them."""

    own: range
    around: range

    def rows(self, first_step: int, most: int) -> range:
        """At most `most` rows, from a step of the sequence on."""
        if len(self.own) > most:
            return self.own[max(min(first_step, len(self.own) - most), 0) :][:most]
        first = self.own.start - (most - len(self.own)) // 2
        first = max(min(first, self.around.stop - most), self.around.start)
        return range(first, min(first + most, self.around.stop))


def stretches(
    matrices: list[Matrix], lod: K.LoD, seq: int, own_rows: Mapping[str, range]
) -> list[Stretch | None]:
    """One for each panel, or None for a panel that does not follow the batch, such as a weight."""
    if not 0 <= seq < lod.sequences:
        raise K.InputError(f"Figure: seq is {seq}, but there are {lod.sequences:,} sequences, from 0.")
    spans = spans_around(lod, len(lod) - 1, range(seq, seq + 1))
    depths = [depth_in(lod, matrix.panel.tensor, matrix.panel.per_sequence) for matrix in matrices]
    # Where a panel cuts the same rows elsewhere, all show the whole of what overlaps, if that fits.
    cuts = [m.levels[-1] for m, depth in zip(matrices, depths) if depth == len(lod) and m.levels]
    overlap = hull(spans[-1], *(held(offsets, holding(offsets, spans[-1])) for offsets in cuts))

    def stretch(matrix: Matrix, depth: int | None) -> Stretch | None:
        if (given := own_rows.get(matrix.panel.name)) is not None:
            return Stretch(given, given)
        if depth is None:
            return None
        if depth == len(lod):
            return Stretch(spans[-1], overlap if len(overlap) <= STEPS else spans[-1])
        return Stretch(spans[depth], held(lod[depth - 1], spans[depth - 1]) if depth else spans[depth])

    return [stretch(matrix, depth) for matrix, depth in zip(matrices, depths)]
