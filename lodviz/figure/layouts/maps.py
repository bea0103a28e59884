"""Small pictures of more than the screen can show in numbers. Pointing at one moves the window there.

Each ends with a clear rectangle that has `data-map`. Its `data-across` and `data-down`, such as
"row 30 44", say which sequence, row or column lies under any point of it. `data-at` is where the window is.
"""

import base64
import io
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from lodviz import kernels as K

from ..panels.cells import Cells, largest
from ..panels.matrix import SAMPLE_ROWS, Matrix
from ..style.canvas import INK, Canvas, Drawing, element, rect
from ..style.look import NEGATIVE, NEUTRAL, POSITIVE, Labels
from ..style.text import count, number, shorten, widest

WIDTH = 780
MOST_BARS = 390
MOST_STEPS, MOST_COLS = 240, 72  # in a heatmap; past that, a pixel stands for a block of cells
MOST_LINES = 3
MINIATURE_WIDTH, MINIATURE_TOP = 48, 30

Area = tuple[float, float, float, float]  # left, top, width, height
Span = tuple[range, range]  # rows and columns


def _pointable(area: Area, name: str, said: str, at: Sequence[int], **axes: tuple[str, range]) -> str:
    spans = {f"data_{side}": f"{axis} {span.start} {span.stop}" for side, (axis, span) in axes.items()}
    at_now = " ".join(map(str, at))
    return rect(*area, fill_opacity=0, data_map=name, **spans, data_at=at_now, role="img", aria_label=said)


def _image(area: Area, values: np.ndarray, limit: float, negative: str, positive: str) -> str:
    """A pixel for each value, which is far less to send and to paint than a shape. NaN is left clear."""
    colours = np.array([list(bytes.fromhex(colour[1:])) for colour in (negative, NEUTRAL, positive)])
    signs = np.nan_to_num(np.sign(values)).astype(int)
    with np.errstate(all="ignore"):
        opacity = np.nan_to_num(26 + 204 * np.minimum(abs(values) / (limit or 1), 1))
    file = io.BytesIO()
    Image.fromarray(np.dstack([colours[signs + 1], opacity]).astype(np.uint8)).save(file, "png")
    href = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    place = dict(zip(("x", "y", "width", "height"), area))
    return element("image", **place, href=href, preserveAspectRatio="none", style="image-rendering:pixelated")


def _frame(canvas: Canvas, area: Area, across: tuple[range, range], down: tuple[range, range]) -> Area:
    """Outline the window. Each side is given as (the part shown, the whole)."""
    sides = []
    for start, size, (part, whole) in zip(area[:2], area[2:], (across, down)):
        unit = size / len(whole)
        first, stop = max(part.start, whole.start), min(part.stop, whole.stop)
        sides.append((start + (first - whole.start) * unit, max((stop - first) * unit, 3)))
    (left, width), (top, height) = sides
    canvas.stroke(f"M{left:.1f} {top:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}Z", 2)
    return left, top, width, height


def _extremes(values: np.ndarray, *most: int) -> np.ndarray:
    """At most so many values along each axis. Each is its block's furthest from zero, so spikes show."""
    low = high = values
    for axis, (size, blocks) in enumerate(zip(values.shape, most)):
        starts = np.arange(min(size, blocks)) * size // min(size, blocks)
        low, high = np.fmin.reduceat(low, starts, axis), np.fmax.reduceat(high, starts, axis)
    low, high = low.astype(np.float64), high.astype(np.float64)
    return np.where(high >= -low, high, low)


def draw_batch(lod: K.LoD, seq: int) -> Drawing:
    """A bar for each sequence, as tall as it is long."""
    canvas, lengths, labels = Canvas(), lod.lengths, Labels(lod.sequences)
    words = count(lod.sequences, "sequence"), f"{lengths.min():,} to {count(int(lengths.max()), 'step')}"
    for y, line in zip((8, 23), words):
        canvas.label(2, y, line, 13, "start", bold=y == 8)
    left = widest(words, 13, 6)
    area = (left, 1.0, min(WIDTH - left, 24.0 * lod.sequences), 30.0)
    bars = _extremes(lengths, MOST_BARS)
    pitch, unit = area[2] / len(bars), 27 / max(bars.max(), 1)
    strokes = (f"M{left + (at + 0.5) * pitch:.1f} 30v{-1 - bar * unit:.0f}" for at, bar in enumerate(bars))
    canvas.stroke("".join(strokes), 0.7 * pitch, NEUTRAL, stroke_opacity=0.6, stroke_linecap="butt")
    width = max(pitch, 5)
    chosen = (left + area[2] * (seq + 0.5) / lod.sequences - width / 2, 1, width, 29)
    canvas.over.append(rect(*chosen, rx=2, fill=labels.colour(seq), stroke=INK))
    said = f"{', '.join(words)}. Sequence {labels[seq]} is chosen."
    choosing = _pointable(area, "seq", said, [seq], across=("seq", range(lod.sequences)))
    return Drawing(canvas.markup() + choosing, left + area[2] + 2, 32, said, "map")


def draw_heatmap(
    matrix: Matrix, own: range, seq: int | None, window: Span, width: float = WIDTH, reverse: bool = False
) -> Drawing:
    """One sequence's `own` rows, with time running to the right and the columns down.

    `window` has the rows and columns whose numbers are shown. With `reverse`, step 0 is the last row.
    With no `seq`, the rows are those of the whole tensor.
    """
    canvas, panel, cols = Canvas(matrix.labels), matrix.panel, range(matrix.n_cols)
    rows = matrix.array if seq is None else matrix.array[own.start : own.stop]
    values = _extremes(rows.reshape(len(own), -1), MOST_STEPS, MOST_COLS).T
    limit, unit = largest(values), "row" if seq is None else "step"
    names = [shorten(matrix.col_name(col), 6) for col in (0, cols[-1])] if len(cols) > 1 else []
    left = widest(names, 11, 6) or 2
    area = (left, 19.0, width - left - 2, float(min(max(5 * len(cols), 40), MOST_COLS)))
    bottom = area[1] + area[3]
    diverging = seq is None or panel.role == "gradient"
    colours = (NEGATIVE, POSITIVE) if diverging else (NEUTRAL, matrix.labels.colour(seq or 0))
    canvas.under.append(_image(area, values, limit, *colours))
    for place, line in enumerate(values if len(values) <= MOST_LINES else ()):  # there is room for a curve
        band, pitch = area[3] / len(values), area[2] / len(line)
        heights = area[1] + band * (place + 0.5 - 0.45 * line / (limit or 1))
        points = [
            f"{left + (at + 0.5) * pitch:.1f} {y:.1f}" for at, y in enumerate(heights) if np.isfinite(y)
        ]
        canvas.stroke("M" + "L".join(points or ["0 0"]), 1, stroke_opacity=0.7)
    for name, y in zip(names, (area[1] + 5, bottom - 5)):
        canvas.label(left - 4, y, name, 11, "end")
    first, last = (len(own) - 1, 0) if reverse else (0, len(own) - 1)
    canvas.label(left, bottom + 9, f"{unit} {first:,}", 11, "start")
    canvas.label(width - 2, bottom + 9, f"{last:,}" * (len(own) > 1), 11, "end")

    finite = values[np.isfinite(values)]
    ends = dict.fromkeys(map(number, (finite.min(), finite.max()) if finite.size else ()))
    extent = "all " * (len(ends) == 1) + (" to ".join(ends) or "not finite")
    canvas.label(left, 9, shorten(panel.name, 14), 14, "start", bold=True)
    canvas.label(width - 2, 9, extent + " (purple is negative)" * (seq is None), 12, "end")
    if seq is None and matrix.levels:
        _mark_sequences(canvas, area, matrix.levels[-1])
    _frame(canvas, area, (window[0], own), (window[1] if window[1].start in cols else cols, cols))
    part = "" if seq is None else f" in sequence {matrix.labels[seq]}"
    said = f"Heatmap of {panel.name}{part}: {count(len(own), unit)}, {extent}."
    at = [max(window[0].start, own.start), min(window[1].start, cols[-1])]
    pointing = _pointable(area, panel.name, said, at, across=("row", own), down=("col", cols))
    return Drawing(canvas.markup() + pointing, width, bottom + 17, said, "map")


def _mark_sequences(canvas: Canvas, area: Area, offsets: np.ndarray) -> None:
    """A line at each boundary and a label on each sequence, if there is room for them."""
    left, top, width, height = area
    edges = (left + width * offsets / offsets[-1]).tolist() if len(offsets) < width / 8 else []
    for seq, (start, end) in enumerate(pairwise(edges)):
        if seq:
            canvas.stroke(f"M{start:.1f} {top}v{height}", 2.5)
        if end - start > canvas.chip_width(seq) + 4:
            canvas.chip((start + end) / 2, top + height, seq, 18)


def draw_heatmaps(
    matrices: Sequence[Matrix], own: range, seq: int, window: Span, reverse: bool = False
) -> list[Drawing]:
    """A row of heatmaps of one sequence, which is empty if the sequence is."""
    width = (WIDTH + 22) / max(len(matrices), 2) - 22
    return [draw_heatmap(each, own, seq, window, width, reverse) for each in matrices if own and each.n_cols]


def draw_miniature(cells: Cells, height: float) -> Drawing:
    """The whole of a large tensor, to stand beside its window."""
    canvas, matrix, window = Canvas(cells.matrix.labels), cells.matrix, cells.window
    height = max(height - MINIATURE_TOP - 12, 32)
    area = (10.0, MINIATURE_TOP, MINIATURE_WIDTH, height)
    colours = (NEGATIVE, POSITIVE) if matrix.panel.role == "gradient" else (NEUTRAL, NEUTRAL)
    canvas.under.append(_image(area, matrix.sample, cells.limit, *colours))
    # Sampling many short sequences would show stripes that are not there.
    if matrix.levels and len(matrix.levels[-1]) <= SAMPLE_ROWS // 2:
        tops = MINIATURE_TOP + height * matrix.levels[-1] / matrix.n_rows
        for seq in np.flatnonzero(np.diff(tops)).tolist():
            canvas.box(2, tops[seq], 6, tops[seq + 1] - tops[seq], fill=matrix.labels.colour(seq))
    rows, cols = range(matrix.n_rows), range(matrix.n_cols)
    _, top, _, tall = _frame(canvas, area, (window.cols, cols), (window.span, rows))
    # A beam from the frame to the numbers, as from a magnifying glass.
    edge = 10 + MINIATURE_WIDTH
    beam = f"M{edge} {top:g}L{edge + 20} {MINIATURE_TOP}v{height:g}L{edge} {top + tall:g}Z"
    canvas.under.append(element("path", d=beam, fill=INK, fill_opacity=0.12))
    canvas.label(2 + edge / 2, MINIATURE_TOP - 12, "overview", 12)
    name, at = matrix.panel.name, [window.cols.start, window.span.start]
    pointing = _pointable(area, name, f"Overview of {name}", at, across=("col", cols), down=("row", rows))
    return Drawing(canvas.markup() + pointing, edge + 24, MINIATURE_TOP + height + 12)
