"""Whole pictures, each an SVG of known size: a panel with its title and notes, a sign, the colour key."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..panels.cells import Cells, shade
from ..panels.panel import Sign
from ..style.canvas import SOFT, Canvas, Drawing, element, flow, moved, text
from ..style.text import count, escape, number, shorten, text_width, widest
from .blocks import draw_blocks
from .cards import draw_nested, draw_padded
from .flat import FlatLayout
from .maps import draw_miniature
from .outline import MAX_LEVELS
from .steps import draw_steps

TITLE = 26
NOTE_LINE = 17
LAYOUTS = {
    "flat": lambda cells: FlatLayout(cells).draw(),
    "nested": draw_nested,
    "padded": draw_padded,
    "blocks": draw_blocks,
    "steps": draw_steps,
}


def draw_panel(cells: Cells, choosable: bool = True) -> Drawing:
    """`choosable` lets a click on a letter choose that sequence."""
    matrix, panel = cells.matrix, cells.matrix.panel
    layout = panel.layout if matrix.levels or panel.layout == "blocks" else "flat"
    body = LAYOUTS[layout](cells)
    cut = len(cells.indices) < matrix.n_rows * matrix.n_cols
    if cut and cells.overview:
        body = flow([draw_miniature(cells, body.height), body], gap=0)

    title, shape = shorten(panel.title or panel.name, 70), _shape(cells)
    heading = element("tspan", escape(title), font_weight=700, font_size=17)
    heading += element("tspan", escape(shape), dx=8, font_size=13, fill_opacity=SOFT)
    notes = _notes(cells)
    for_notes = min(240 if cells.overview else 160, widest(notes, 13, 4))
    width = max(body.width, text_width(title, 17) + text_width(shape, 13) + 10, for_notes)
    canvas, bottom = Canvas(), TITLE + body.height
    canvas.under.append(element("text", heading, x=2, y=18))
    for line in (line for note in notes for line in _wrap(note, width - 4)):
        canvas.label(2, bottom + NOTE_LINE / 2, line, 13, "start")
        bottom += NOTE_LINE
    markup = canvas.markup() + moved(body.markup, 0, TITLE)
    markup = markup if choosable else markup.replace('<g data-seq="', '<g data-letter="')
    description = " ".join([f"{title}, {shape}.", *notes])
    return Drawing(markup, width, bottom, description, "joined" if panel.joined else "panel")


def _shape(cells: Cells) -> str:
    """The shape of what is drawn: a ragged tensor in the padded layout has its padding too."""
    matrix, shape = cells.matrix, cells.matrix.shape
    if matrix.panel.layout == "padded" and matrix.levels and matrix.lengths is None:
        lengths = np.diff(matrix.levels[-1])
        shape = (len(lengths), int(lengths.max(initial=0)), *shape[1:])
    return count(shape[0], "number") if len(shape) == 1 else " × ".join(f"{size:,}" for size in shape)


def _wrap(words: str, width: float) -> list[str]:
    # Less a tenth, because some lines are all wide letters.
    letters = int(0.9 * width * len(words) / max(text_width(words, 13), 1))
    return [words] if text_width(words, 13) <= width else textwrap.wrap(words, max(letters, 8))


def _notes(cells: Cells) -> list[str]:
    """The panel's own note, then whatever a reader must know to read the picture."""
    matrix, window = cells.matrix, cells.window
    notes = [shorten(matrix.panel.note, 400)] if matrix.panel.note else []
    depth = len(matrix.levels)
    if window.seqs:
        offsets = matrix.levels[-1]
        lengths = np.diff(offsets) if matrix.lengths is None else matrix.lengths
        padded = len(lengths) * int(np.diff(offsets).max())
        cells_too = f", each of {matrix.n_cols:,} cells" * (matrix.n_cols > 1)
        notes.append(
            f"Hatched: {padded - int(lengths.sum()):,} of {count(padded, 'row')} are padding{cells_too}."
        )
    elif depth > 1 and matrix.panel.layout == "flat":
        outer, inner = ("Level 0", "level 1") if depth == 2 else ("Each level", "the next")
        notes.append(f"{outer} counts sequences of {inner}. Only level {depth - 1} counts rows.")
    if depth > MAX_LEVELS:
        notes.append(f"The outer {depth - MAX_LEVELS:,} of {depth:,} levels are not drawn.")
    if matrix.sparse:
        notes.append(f"{matrix.sparse.upper()}: {matrix.array.nnz:,} stored, the rest blank.")
    if not matrix.n_rows * matrix.n_cols:
        notes.append("No rows." if matrix.n_cols else "No columns.")
    return notes + _left_out(cells)


def _left_out(cells: Cells) -> list[str]:
    matrix, rows, cols, seqs = cells.matrix, cells.window.rows, cells.window.cols, cells.window.seqs
    parts = []
    if seqs and (len(rows) < matrix.n_rows or len(seqs) < len(matrix.levels[-1]) - 1):
        steps, total = cells.window.steps, len(matrix.levels[-1]) - 1
        parts.append(f"sequences {matrix.labels[seqs[0]]}–{matrix.labels[seqs[-1]]} of {total:,}")
        parts += [f"steps {steps[0]:,}–{steps[-1]:,}"] if steps else []
    elif len(rows) < matrix.n_rows:
        parts.append(f"{_named(rows, 'row')} of {matrix.n_rows:,}")
    if len(cols) < matrix.n_cols:
        parts.append(f"{_named(cols, 'column')} of {matrix.n_cols:,}")
    if not parts:
        return []
    if not cells.overview:
        return [f"{', '.join(parts).capitalize()}."]
    hidden = matrix.n_rows * matrix.n_cols - len(cells.indices)
    sampled = " The overview is a sample." * (matrix.sample.size < matrix.n_rows * matrix.n_cols)
    return [f"Showing {' and '.join(parts)}: {count(hidden, 'number')} left out.{sampled}"]


def _named(span: Sequence[int], noun: str) -> str:
    if len(span) < 2:
        return f"{noun} {span[0]:,}" if span else f"no {noun}"
    return f"{noun}s {span[0]:,}–{span[-1]:,}"


def pair_up(row: list[Drawing]) -> list[Drawing]:
    """Make one drawing of each joined panel and the one before it, so that no screen can part them."""
    paired: list[Drawing] = []
    for drawing in row:
        paired.append(flow([paired.pop(), drawing], gap=14) if drawing.kind == "joined" else drawing)
    return paired


def align(rows: list[list[Drawing]]) -> list[list[Drawing]]:
    """Widen the drawings in rows as long as the first, so that they form columns."""
    alike = [row for row in rows if len(row) == len(rows[0])]
    widths = [max(drawing.width for drawing in column) for column in zip(*alike)]
    return [
        [replace(drawing, width=width) for drawing, width in zip(row, widths)] if row in alike else row
        for row in rows
    ]


def draw_sign(sign: Sign) -> Drawing:
    canvas, symbol, label = Canvas(), shorten(sign.symbol, 12), shorten(sign.label, 24)
    width = max(text_width(symbol, 26), text_width(label, 13)) + 4
    canvas.label(width / 2, 88, symbol, 26)
    canvas.label(width / 2, 112, label)
    return Drawing(canvas.markup(), width, 122, label or symbol, "sign")


def draw_heading(title: str) -> Drawing:
    title = shorten(title, 70)
    markup = text(2, 13, title, 19, "start", font_weight=700)
    return Drawing(markup, text_width(title, 21) + 4, 26, title, "scale")


def draw_scale(limit: float) -> Drawing:
    """The key to the one scale that all of a figure's gradients share."""
    canvas, low, high = Canvas(), number(-limit), number(limit)
    x = text_width(f"gradient {low}", 13) + 8
    canvas.label(x - 6, 10, f"gradient {low}", 13, "end")
    for step in range(9):
        colour, opacity = shade(step - 4, 4, True)
        canvas.box(x + step * 12, 3, 11, 14, rx=2, fill=colour, fill_opacity=opacity)
    canvas.label(x + 113, 10, high, 13, "start")
    description = f"Gradient colours run from {low} to {high}."
    return Drawing(canvas.markup(), x + 117 + text_width(high, 13), 20, description, "scale")
