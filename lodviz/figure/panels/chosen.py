"""Which rows of each panel belong to the chosen sequence."""

from collections.abc import Mapping
from typing import NamedTuple

from lodviz import kernels as K

from .excerpt import covering_range, depth_in, inner_range, outer_range, spans_around
from .matrix import Matrix
from .window import MAX_ROWS

STEPS = 10  # of a sequence, on the screen at once


def fits(lod: K.LoD) -> bool:
    """Whether a batch is drawn whole, whichever sequence is chosen."""
    return lod.rows <= MAX_ROWS and lod.sequences <= MAX_ROWS


class SequenceRows(NamedTuple):
    """The chosen sequence's `own` rows in a panel, and the wider range `around` them that may be drawn."""

    own: range
    around: range

    def rows(self, first_step: int, most: int) -> range:
        """At most `most` rows, from a step of the sequence on."""
        if len(self.own) > most:
            return self.own[max(min(first_step, len(self.own) - most), 0) :][:most]
        first = self.own.start - (most - len(self.own)) // 2
        first = max(min(first, self.around.stop - most), self.around.start)
        return range(first, min(first + most, self.around.stop))


def sequence_rows(
    matrices: list[Matrix], lod: K.LoD, seq: int, own_rows: Mapping[str, range]
) -> list[SequenceRows | None]:
    """One for each panel, or None for a panel that does not follow the batch, such as a weight."""
    if not 0 <= seq < lod.sequences:
        raise K.InputError(f"Figure: seq is {seq}, but there are {lod.sequences:,} sequences, from 0.")
    spans = spans_around(lod, len(lod) - 1, range(seq, seq + 1))
    depths = [depth_in(lod, matrix.panel.tensor, matrix.panel.per_sequence) for matrix in matrices]
    # After a reset, panels have different boundaries. All show every overlapping sequence, if those fit.
    cuts = [m.levels[-1] for m, depth in zip(matrices, depths) if depth == len(lod) and m.levels]
    overlap = covering_range(
        spans[-1], *(inner_range(offsets, outer_range(offsets, spans[-1])) for offsets in cuts)
    )

    def rows_in(matrix: Matrix, depth: int | None) -> SequenceRows | None:
        if (given := own_rows.get(matrix.panel.name)) is not None:
            return SequenceRows(given, given)
        if depth is None:
            return None
        if depth == len(lod):
            return SequenceRows(spans[-1], overlap if len(overlap) <= STEPS else spans[-1])
        return SequenceRows(
            spans[depth], inner_range(lod[depth - 1], spans[depth - 1]) if depth else spans[depth]
        )

    return [rows_in(matrix, depth) for matrix, depth in zip(matrices, depths)]
