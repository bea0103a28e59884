"""The nested and padded layouts: each sequence a card, side by side, steps running down."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..panels.cells import Cells
from ..style.canvas import INK, Canvas
from ..style.look import NEUTRAL
from ..style.text import shorten, text_width
from .outline import MAX_LEVELS, Branch, outline

LINE_WIDTH = 720
GAP = 8
HEAD = 34


@dataclass(frozen=True)
class Block:
    """Something that knows its size and can be drawn at any place."""

    width: float
    height: float
    draw: Callable[[float, float], None]


def _flow(boxes: list[Block]) -> Block:
    """Boxes left to right, wrapping like words."""
    places = []
    x = y = width = height = 0.0
    for box in boxes:
        if x and x + box.width > LINE_WIDTH:
            x, y = 0.0, height + GAP
        places.append((x, y))
        width, height = max(width, x + box.width), max(height, y + box.height)
        x += box.width + GAP

    def draw(left: float, top: float) -> None:
        for box, (x, y) in zip(boxes, places):
            box.draw(left + x, top + y)

    return Block(width, height, draw)


def _words(canvas: Canvas, words: str) -> Block:
    return Block(
        text_width(words, 13) + 4, 30, lambda x, y: canvas.label(x + 2, y + 15, words, anchor="start")
    )


def _rows(canvas: Canvas, cells: Cells, rows: Sequence[int | None]) -> Block:
    """A stack of rows, where None is a row of padding."""
    matrix = cells.matrix
    worded = matrix.panel.row_labels is not None
    names = {row: shorten(matrix.row_name(row), 16) for row in rows if worded and row is not None}
    margin = max((text_width(name, 15) + 8 for name in names.values()), default=0)

    def draw(x: float, top: float) -> None:
        for place, row in enumerate(rows):
            y = top + place * cells.height
            if row is None:
                cells.draw_padding(canvas, x + margin, y)
                continue
            cells.draw_row(canvas, row, x + margin, y)
            if worded:
                canvas.label(x + margin - 6, y + cells.height / 2, names[row], 15, "end")

    return Block(margin + cells.row_width, cells.height * len(rows), draw)


def _card(canvas: Canvas, body: Block, seq: int | None, heading: str) -> Block:
    """A frame around `body`: coloured and lettered for a sequence, plain for a group of them."""
    chip = 0 if seq is None else canvas.chip_width(seq) + 5
    width = max(body.width, chip + text_width(heading, 13)) + 2 * GAP
    height = HEAD + body.height + GAP

    def draw(x: float, y: float) -> None:
        style = {"fill": NEUTRAL, "stroke": INK, "stroke_opacity": 0.55, "stroke_width": 1.5}
        if seq is not None:
            colour = canvas.labels.colour(seq)
            style = {"fill": colour, "stroke": colour, "stroke_width": 2.5}
            canvas.chip(x + GAP + canvas.chip_width(seq) / 2, y + 18, seq)
        canvas.box(x, y, width, height, rx=10, fill_opacity=0.05, **style)
        canvas.label(x + GAP + chip, y + 18, heading, anchor="start")
        body.draw(x + (width - body.width) / 2, y + HEAD)

    return Block(width, height, draw)


def _finish(canvas: Canvas, boxes: list[Block]) -> Canvas:
    whole = _flow(boxes)
    whole.draw(2, 8)
    canvas.width, canvas.height = whole.width + 4, whole.height + 14
    return canvas


def draw_nested(cells: Cells) -> Canvas:
    canvas, matrix = Canvas(cells.matrix.labels), cells.matrix
    levels = matrix.levels[-MAX_LEVELS:]

    def card(branch: Branch) -> Block:
        innermost = branch.level == len(levels) - 1
        if branch.children:
            body = _flow([card(child) for child in branch.children])
        elif branch.rows:
            body = _rows(canvas, cells, branch.rows)
        else:
            body = _words(canvas, branch.emptiness(matrix.labels if innermost else None))
        heading = f"{'rows' if innermost else 'sequences'} {branch.start}:{branch.end}"
        if not innermost:
            heading = f"level {branch.level + len(matrix.levels) - len(levels)} · {heading}"
        heading += "" if branch.opens and branch.closes else " (part)"
        return _card(canvas, body, branch.first if innermost and not branch.folded else None, heading)

    return _finish(canvas, [card(branch) for branch in outline(levels, cells.window.span)])


def draw_padded(cells: Cells) -> Canvas:
    canvas, matrix, window = Canvas(cells.matrix.labels), cells.matrix, cells.window
    offsets, boxes = matrix.levels[-1], []
    for seq in window.seqs:
        start, end = int(offsets[seq]), int(offsets[seq + 1])
        rows = [start + step if start + step < end else None for step in window.steps]
        length = end - start if matrix.lengths is None else matrix.lengths[seq]
        boxes.append(_card(canvas, _rows(canvas, cells, rows), seq, f"length {length}"))
    return _finish(canvas, boxes)
