"""The steps layout: one line a sequence, with time running to the right.

   offsets
A  0 ┃ 1 2 ┃ 2
B  2 ┃ 3 4 5 ┃ 5
"""

from ..panels.cells import Cells
from ..style.canvas import Canvas, Drawing
from ..style.text import text_width, widest
from .flat import HEADER
from .outline import outline


def draw_steps(cells: Cells) -> Drawing:
    canvas, matrix, width = Canvas(cells.matrix.labels), cells.matrix, 0.0
    sequences = outline(matrix.levels[-1:], cells.window.span)
    chips = canvas.chip_width(*(each.first for each in sequences))
    margin = widest((str(each.end) for each in sequences), 13) + 8
    left, pitch = chips + 6 + margin, cells.row_width + 8 * (matrix.n_cols > 1)
    canvas.label(2, HEADER - 14, "offsets", 12, "start")
    for line, each in enumerate(sequences):
        top = HEADER + line * cells.height
        middle, right = top + cells.height / 2, left + (len(each.rows) - 1) * pitch + cells.row_width
        canvas.chip(2 + chips / 2, middle, each.first)
        for step, row in enumerate(each.rows):
            cells.draw_row(canvas, row, left + step * pitch, top)
        if not each.rows:
            canvas.label(left + 6, middle, words := each.emptiness(matrix.labels), anchor="start")
            right = left + text_width(words, 13) + 12
        for x, side, offset, whole in (left, -6, each.start, each.opens), (right, 6, each.end, each.closes):
            dashes = None if whole else "1 5"
            canvas.stroke(f"M{x:g} {top + 3}v{cells.height - 6}", 2.5, stroke_dasharray=dashes)
            if whole:
                canvas.label(x + side, middle, str(offset), 13, "end" if side < 0 else "start", bold=True)
        width = max(width, right + margin)
    return Drawing(canvas.markup(), width, HEADER + len(sequences) * cells.height + 12)
