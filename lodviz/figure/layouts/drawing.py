"""Whole pictures, each an SVG of known size: a panel with its title and notes, a sign, the colour key."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..panels.cells import Cells, shade
from ..panels.panel import Sign
from ..style.canvas import SOFT, Drawing, element, text
from ..style.text import count, escape, number, shorten, text_width
from .blocks import draw_blocks
from .cards import draw_nested, draw_padded
from .flat import draw_flat
from .maps import draw_miniature
from .outline import MAX_LEVELS
from .steps import draw_steps

TITLE = 26
NOTE_LINE = 17
LAYOUTS = {
    "flat": draw_flat,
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
    miniature, left, height = draw_miniature(cells, body.height) if cut and cells.overview else ("", 0, 0)

    title, shape = shorten(panel.title or panel.name, 70), _shape(cells)
    heading = element("tspan", escape(title), font_weight=700, font_size=17)
    heading += element("tspan", escape(shape), dx=8, font_size=13, fill_opacity=SOFT)
    notes = _notes(cells)
    width = max(left + body.width, text_width(title, 17) + text_width(shape, 13) + 10)
    width = max(
        width,
        min(240 if cells.overview else 160, max((text_width(note, 13) + 4 for note in notes), default=0)),
    )
    lines = [line for note in notes for line in _wrap(note, width - 4)]
    bottom = TITLE + max(body.height, height)
    words = element("text", heading, x=2, y=18) + "".join(
        text(2, bottom + (place + 0.5) * NOTE_LINE, line, 13, "start", fill_opacity=SOFT)
        for place, line in enumerate(lines)
    )
    markup = (
        element("g", words, aria_hidden="true")
        + element("g", miniature, transform=f"translate(0 {TITLE})")
        + element("g", body.markup(), transform=f"translate({left:g} {TITLE})")
    )
    markup = markup if choosable else markup.replace('<g data-seq="', '<g data-letter="')
    return Drawing(
        markup,
        width,
        bottom + len(lines) * NOTE_LINE,
        " ".join([f"{title}, {shape}.", *notes]),
        "joined" if panel.joined else "panel",
    )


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
        outer = (
            "Level 0 counts sequences of level 1" if depth == 2 else "Each level counts sequences of the next"
        )
        notes.append(f"{outer}. Only level {depth - 1} counts rows.")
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
        steps = cells.window.steps
        parts.append(
            f"sequences {matrix.labels[seqs[0]]}–{matrix.labels[seqs[-1]]} of {len(matrix.levels[-1]) - 1:,}"
        )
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
    for right in row:
        if right.kind != "joined":
            paired.append(right)
            continue
        left = paired.pop()
        markup = left.markup + element("g", right.markup, transform=f"translate({left.width + 14:g} 0)")
        size = left.width + 14 + right.width, max(left.height, right.height)
        paired.append(Drawing(markup, *size, f"{left.description} {right.description}"))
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
    symbol, label = shorten(sign.symbol, 12), shorten(sign.label, 24)
    width = max(text_width(symbol, 26), text_width(label, 13)) + 4
    markup = text(width / 2, 88, symbol, 26, fill_opacity=SOFT) + text(
        width / 2, 112, label, fill_opacity=SOFT
    )
    return Drawing(markup, width, 122, label or symbol, "sign")


def draw_heading(title: str) -> Drawing:
    title = shorten(title, 70)
    return Drawing(
        text(2, 13, title, 19, "start", font_weight=700), text_width(title, 21) + 4, 26, title, "scale"
    )


def draw_scale(limit: float) -> Drawing:
    """The key to the one scale that all of a figure's gradients share."""
    low, high = number(-limit), number(limit)
    x = text_width(f"gradient {low}", 13) + 8
    markup = text(x - 6, 10, f"gradient {low}", 13, "end", fill_opacity=SOFT)
    for step in range(9):
        colour, opacity = shade(step - 4, 4, True)
        markup += element(
            "rect", x=x + step * 12, y=3, width=11, height=14, rx=2, fill=colour, fill_opacity=opacity
        )
    markup += text(x + 113, 10, high, 13, "start", fill_opacity=SOFT)
    return Drawing(
        markup, x + 117 + text_width(high, 13), 20, f"Gradient colours run from {low} to {high}.", "scale"
    )
