"""Which part of each tensor is drawn. Every bound on a figure's size starts here."""

from dataclasses import dataclass

import numpy as np

from .matrix import Matrix, locate

MAX_ROWS = 24
MAX_COLS = 16
MAX_BLOCK_SIDE = 48
MAX_PADDED_SEQUENCES = 12
# Once a tensor must be cut anyway, a smaller window leaves room for its neighbours and the overview.
CUT_ROWS = 12
CUT_COLS = 6


@dataclass(frozen=True)
class Window:
    """The rows and columns drawn. A padded panel draws the same `steps` of each of `seqs`.

    own: the rows of the chosen sequence, in a panel that follows it.
    """

    rows: list[int]
    cols: range
    seqs: range = range(0)
    steps: range = range(0)
    own: range | None = None

    @property
    def span(self) -> range:
        """From the first row to the last. An empty sequence has none, but it has a place."""
        if self.rows:
            return range(self.rows[0], self.rows[-1] + 1)
        return range(0) if self.own is None else self.own

    def is_aside(self, row: int) -> bool:
        return self.own is not None and row not in self.own


def capacity(matrix: Matrix) -> tuple[int, int]:
    """How many rows and columns fit."""
    if matrix.panel.layout == "blocks":
        side = min(matrix.most_cols or MAX_BLOCK_SIDE, MAX_BLOCK_SIDE)
        return min(matrix.n_rows, side), min(matrix.n_cols, side)
    cols = matrix.n_cols if matrix.n_cols <= MAX_COLS else CUT_COLS
    return matrix.n_rows if matrix.n_rows <= MAX_ROWS else CUT_ROWS, min(cols, matrix.most_cols or cols)


def _span(first: int, size: int, total: int) -> range:
    first = max(0, min(first, total - size))
    return range(first, min(first + size, total))


def place(matrix: Matrix, first_row: int, first_col: int) -> Window:
    n_rows, n_cols = capacity(matrix)
    rows, cols = _span(first_row, n_rows, matrix.n_rows), _span(first_col, n_cols, matrix.n_cols)
    if matrix.panel.layout != "padded" or not matrix.levels:
        return Window(list(rows), cols)
    offsets = matrix.levels[-1]
    n_seqs, longest = len(offsets) - 1, int(np.diff(offsets).max(initial=0))
    row = min(first_row, matrix.n_rows - 1)
    seq = locate(offsets, row) if row > 0 else 0
    seqs = _span(seq, MAX_PADDED_SEQUENCES if len(cols) <= 2 else MAX_PADDED_SEQUENCES // 2, n_seqs)
    steps = _span(row - int(offsets[seq]), longest if longest <= MAX_ROWS else CUT_ROWS, longest)
    starts, ends = offsets[seqs.start : seqs.stop].tolist(), offsets[seqs.start + 1 : seqs.stop + 1].tolist()
    shown = [start + step for start, end in zip(starts, ends) for step in steps if start + step < end]
    return Window(shown, cols, seqs, steps)


def place_all(matrices: list[Matrix], first_row: int, first_col: int) -> list[Window]:
    """Move every window together: a one-row-a-sequence panel follows the sequences the tallest shows."""
    lead = max(matrices, key=lambda matrix: (bool(matrix.levels), matrix.n_rows), default=None)
    first_seq = first_row
    if lead is not None and lead.n_rows:
        first_seq = lead.seq(_span(first_row, capacity(lead)[0], lead.n_rows).start) or 0
    return [
        place(matrix, first_seq if matrix.panel.per_sequence and matrix is not lead else first_row, first_col)
        for matrix in matrices
    ]
