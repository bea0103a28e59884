"""The nested and padded layouts: each sequence a card, side by side, steps running down."""

from collections.abc import Sequence

from ..panels.cells import Cells
from ..style.canvas import INK, Canvas, Drawing, flow, moved
from ..style.look import NEUTRAL
from ..style.text import shorten, text_width, widest
from .outline import MAX_LEVELS, Branch, outline

LINE_WIDTH = 720
GAP = 8
HEAD = 34


def _rows(cells: Cells, rows: Sequence[int | None]) -> Drawing:
    """A stack of rows, where None is a row of padding."""
    canvas, matrix = Canvas(), cells.matrix
    worded = matrix.panel.row_labels is not None
    names = {row: shorten(matrix.row_name(row), 16) for row in rows if worded and row is not None}
    margin = widest(names.values(), 15, 8)
    for place, row in enumerate(rows):
        if row is None:
            cells.draw_padding(canvas, margin, place * cells.height)
        else:
            cells.draw_row(canvas, row, margin, place * cells.height)
        if row in names:
            canvas.label(margin - 6, (place + 0.5) * cells.height, names[row], 15, "end")
    return Drawing(canvas.markup(), margin + cells.row_width, cells.height * len(rows))


def _card(cells: Cells, body: Drawing, seq: int | None, heading: str) -> Drawing:
    """A frame around `body`: coloured and lettered for a sequence, plain for a group of them."""
    canvas, chip = Canvas(cells.matrix.labels), 0.0
    style = {"fill": NEUTRAL, "stroke": INK, "stroke_opacity": 0.55, "stroke_width": 1.5}
    if seq is not None:
        colour, chip = canvas.labels.colour(seq), canvas.chip_width(seq) + 5
        style = {"fill": colour, "stroke": colour, "stroke_width": 2.5}
        canvas.chip(GAP + canvas.chip_width(seq) / 2, 18, seq)
    width, height = max(body.width, chip + text_width(heading, 13)) + 2 * GAP, HEAD + body.height + GAP
    canvas.box(0, 0, width, height, rx=10, fill_opacity=0.05, **style)
    canvas.label(GAP + chip, 18, heading, anchor="start")
    return Drawing(canvas.markup() + moved(body.markup, (width - body.width) / 2, HEAD), width, height)


def _with_margins(cards: list[Drawing]) -> Drawing:
    whole = flow(cards, GAP, LINE_WIDTH)
    return Drawing(moved(whole.markup, 2, 8), whole.width + 4, whole.height + 14)


def draw_nested(cells: Cells) -> Drawing:
    matrix, levels = cells.matrix, cells.matrix.levels[-MAX_LEVELS:]

    def card(branch: Branch) -> Drawing:
        innermost = branch.level == len(levels) - 1
        if branch.children:
            body = flow([card(child) for child in branch.children], GAP, LINE_WIDTH)
        elif branch.rows:
            body = _rows(cells, branch.rows)
        else:
            canvas, words = Canvas(), branch.emptiness(matrix.labels if innermost else None)
            canvas.label(2, 15, words, anchor="start")
            body = Drawing(canvas.markup(), text_width(words, 13) + 4, 30)
        heading = f"{'rows' if innermost else 'sequences'} {branch.start}:{branch.end}"
        if not innermost:
            heading = f"level {branch.level + len(matrix.levels) - len(levels)} · {heading}"
        heading += "" if branch.opens and branch.closes else " (part)"
        return _card(cells, body, branch.first if innermost and not branch.folded else None, heading)

    return _with_margins([card(branch) for branch in outline(levels, cells.window.span)])


def draw_padded(cells: Cells) -> Drawing:
    matrix, cards = cells.matrix, []
    for seq in cells.window.seqs:
        start, end = matrix.levels[-1][seq : seq + 2].tolist()
        rows = [start + step if start + step < end else None for step in cells.window.steps]
        length = end - start if matrix.lengths is None else matrix.lengths[seq]
        cards.append(_card(cells, _rows(cells, rows), seq, f"length {length}"))
    return _with_margins(cards)
