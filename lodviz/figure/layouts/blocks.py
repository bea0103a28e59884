"""The blocks layout: a matrix with sequences along both sides, such as a Jacobian."""

from collections.abc import Sequence
from itertools import groupby

from ..panels.cells import Cells
from ..style.canvas import Canvas, Drawing
from ..style.text import shorten, widest


def _runs(seqs: Sequence[int | None], side: int) -> list[tuple[int, int, int]]:
    """(sequence, start, length) in pixels for each stretch of one sequence."""
    runs, start = [], 0
    for seq, members in groupby(seqs):
        length = side * len(list(members))
        if seq is not None:
            runs.append((seq, start, length))
        start += length
    return runs


def draw_blocks(cells: Cells) -> Drawing:
    canvas, matrix, window, side = Canvas(cells.matrix.labels), cells.matrix, cells.window, cells.height
    down = _runs([matrix.seq(row) for row in window.rows], side)
    across = [] if matrix.col_seq is None else _runs(matrix.col_seq[window.cols].tolist(), side)
    # Labels stand between the cells and the sequences' bars, if the cells are large enough to have any.
    panel, size = matrix.panel, min(13, side - 6)
    names = [shorten(matrix.row_name(row), 10) for row in window.rows if size >= 10 and panel.row_labels]
    heads = [shorten(matrix.col_name(col), 3) for col in window.cols if size >= 10 and panel.col_labels]
    bar_x, bar_y = canvas.chip_width(*(seq for seq, *_ in down)) + 5, 27
    left = bar_x + 9 + widest(names, size, 6)
    top = bar_y + 9 + 16 * bool(heads)
    for place, name in enumerate(names):
        canvas.label(left - 4, top + (place + 0.5) * side, name, size, "end")
    for place, head in enumerate(heads):
        canvas.label(left + (place + 0.5) * side, top - 10, head, size)
    width, height = side * len(window.cols), side * len(window.rows)
    for place, row in enumerate(window.rows):
        cells.draw_row(canvas, row, left, top + place * side)
    for seq, start, length in down:
        canvas.box(bar_x, top + start + 1, 5, length - 2, rx=2, fill=canvas.labels.colour(seq))
        canvas.stroke(f"M{left:g} {top + start}h{width}m0 {length}h{-width}", 2)
        if length >= 18:
            canvas.chip(bar_x / 2 - 0.5, top + start + length / 2, seq, 18)
    for seq, start, length in across:
        canvas.box(left + start + 1, bar_y, length - 2, 5, rx=2, fill=canvas.labels.colour(seq))
        canvas.stroke(f"M{left + start:g} {top}v{height}m{length} 0v{-height}", 2)
        if length >= canvas.chip_width(seq):
            canvas.chip(left + start + length / 2, bar_y - 13, seq, 18)
    return Drawing(canvas.markup(), left + width + 4, top + height + 6)
