"""The steps layout: one line a sequence, with time running to the right.

     offsets                          step 0  step 1  step 2
  A  0 ┃ 1 2 ┃ 2                  B     3       4       5
  B  2 ┃ 3 4 5 ┃ 5                A     1       2
  C  5 ┃ 6 ┃ 6                    C     6

A LoDTensor (left) keeps the caller's order. In time-major rows (right) each column is one step's batch.
"""

from typing import NamedTuple

from ..panels.cells import Cells
from ..panels.matrix import group_offsets, locate
from ..style.canvas import INK, Canvas
from ..style.text import shorten, text_width
from .flat import HEADER
from .outline import outline


class Line(NamedTuple):
    """One sequence's drawn rows by step, or the words that stand for an empty one."""

    seq: int
    rows: dict[int, int]
    words: str = ""


def draw_steps(cells: Cells) -> Canvas:
    return _by_step(cells) if cells.matrix.row_groups is not None else _by_sequence(cells)


def _draw_lines(
    canvas: Canvas, cells: Cells, lines: list[Line], left: float, pitch: float
) -> dict[int, float]:
    """Draw the chips and the cells. Returns where each drawn step starts."""
    steps = sorted({step for line in lines for step in line.rows})
    starts = {step: left + place * pitch for place, step in enumerate(steps)}
    for place, line in enumerate(lines):
        y = HEADER + place * cells.height
        canvas.chip(2 + _chips_width(canvas, lines) / 2, y + cells.height / 2, line.seq)
        for step, row in line.rows.items():
            cells.draw_row(canvas, row, starts[step], y)
    canvas.height = HEADER + len(lines) * cells.height + 12
    return starts


def _chips_width(canvas: Canvas, lines: list[Line]) -> float:
    return max((canvas.chip_width(line.seq) for line in lines), default=0)


def _by_step(cells: Cells) -> Canvas:
    canvas, matrix, groups = Canvas(cells.matrix.labels), cells.matrix, cells.matrix.row_groups or {}
    offsets, names = group_offsets(groups), [shorten(name, 10) for name in groups]
    found: dict[int, Line] = {}
    for row in cells.window.rows:
        seq = matrix.seq(row) or 0
        found.setdefault(seq, Line(seq, {})).rows[locate(offsets, row)] = row
    lines = list(found.values())
    headings = (text_width(names[step], 13) for line in lines for step in line.rows)
    pitch = max(cells.row_width + 9, max(headings, default=0) + 4)
    left = _chips_width(canvas, lines) + 8
    starts = _draw_lines(canvas, cells, lines, left, pitch)
    for step, x in starts.items():
        canvas.label(x + cells.row_width / 2, HEADER - 14, names[step])
        batch = sum(step in line.rows for line in lines)
        size = (cells.row_width + 4, batch * cells.height + 4)
        canvas.box(x - 2, HEADER - 2, *size, rx=6, fill="none", stroke=INK, stroke_opacity=0.45)
    canvas.width = left + len(starts) * pitch - 4
    return canvas


def _by_sequence(cells: Cells) -> Canvas:
    canvas, matrix = Canvas(cells.matrix.labels), cells.matrix
    branches = outline(matrix.levels[-1:], cells.window.span)
    lines = [
        Line(b.first, {row - b.start: row for row in b.rows}, "" if b.rows else b.emptiness(matrix.labels))
        for b in branches
    ]
    margin = max((text_width(str(branch.end), 13) for branch in branches), default=0) + 8
    gap = 0 if matrix.n_cols == 1 else 8  # which tells one row from the next
    left = _chips_width(canvas, lines) + 6 + margin
    starts = _draw_lines(canvas, cells, lines, left, cells.row_width + gap)
    canvas.label(2, HEADER - 14, "offsets", 12, "start")
    for place, (branch, line) in enumerate(zip(branches, lines)):
        top = HEADER + place * cells.height
        middle = top + cells.height / 2
        if line.rows:
            right = starts[max(line.rows)] + cells.row_width
        else:
            canvas.label(left + 6, middle, line.words, anchor="start")
            right = left + text_width(line.words, 13) + 12
        ends = ((left, -6, branch.start, branch.opens), (right, 6, branch.end, branch.closes))
        for x, aside, offset, whole in ends:
            canvas.stroke(
                f"M{x:g} {top + 3}v{cells.height - 6}", 2.5, stroke_dasharray=None if whole else "1 5"
            )
            if whole:
                canvas.label(x + aside, middle, str(offset), 13, "end" if aside < 0 else "start", bold=True)
        canvas.width = max(canvas.width, right + margin)
    if len(matrix.levels) > 1:
        _rule_off_groups(canvas, cells, [line.seq for line in lines])
    return canvas


def _rule_off_groups(canvas: Canvas, cells: Cells, seqs: list[int]) -> None:
    """A line wherever the next level out has a boundary."""
    groups = [locate(cells.matrix.levels[-2], seq) for seq in seqs]
    for place in range(1, len(groups)):
        if groups[place] != groups[place - 1]:
            canvas.stroke(f"M2 {HEADER + place * cells.height}H{canvas.width - 2:g}", 2)
