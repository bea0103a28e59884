"""The whole of a large tensor in miniature, with a frame around the part whose numbers are shown."""

from collections import defaultdict

from ..panels.cells import Cells, shade
from ..panels.matrix import SAMPLE_ROWS, spread
from ..style.canvas import INK, Canvas, element
from ..style.look import sequence_colour

WIDTH = 48
TOP = 30


def draw_overview(cells: Cells, height: float) -> Canvas:
    canvas, matrix, window = Canvas(), cells.matrix, cells.window
    height = max(height - TOP - 12, 32)
    gradient = matrix.panel.role == "gradient"
    # Sampling many short sequences would show stripes that are not there.
    striped = bool(matrix.levels) and len(matrix.levels[-1]) <= SAMPLE_ROWS // 2
    # One path a shade keeps the markup small.
    patches: dict[tuple[str, float], list[str]] = defaultdict(list)
    for y, (row, values) in enumerate(zip(spread(matrix.n_rows, SAMPLE_ROWS), matrix.sample.tolist())):
        for x, value in enumerate(values):
            colour, opacity = shade(value, cells.limit, gradient, None)
            # With no numbers on top, the shades can use their whole range.
            tone = (colour, opacity * 1.5) if gradient else (INK, opacity * 1.8 - 0.28)
            patches[tone[0], round(tone[1] * 16) / 16].append(f"M{x} {y}h1v1h-1z")
        if striped:
            stripe = len(values) / 8
            colour = sequence_colour(matrix.seq(int(row)) or 0)
            patches[colour, 1.0].append(f"M{-1.3 * stripe:g} {y}h{stripe:g}v1h{-stripe:g}z")
    n_rows, n_cols = matrix.sample.shape
    paths = [element("path", d="".join(d), fill=c, fill_opacity=o) for (c, o), d in patches.items()]
    scale = f"translate(10 {TOP}) scale({WIDTH / n_cols:g} {height / n_rows:g})"
    canvas.under.append(element("g", "".join(paths), transform=scale, shape_rendering="crispEdges"))

    rows = window.rows or [0]
    top = TOP + height * rows[0] / matrix.n_rows
    tall = max(height * (rows[-1] + 1 - rows[0]) / matrix.n_rows, 4)
    left = 10 + WIDTH * window.cols.start / matrix.n_cols
    wide = max(WIDTH * len(window.cols) / matrix.n_cols, 4)
    canvas.stroke(f"M{left:g} {top:g}h{wide:g}v{tall:g}h{-wide:g}Z", 2.5)
    # A beam from the frame to the numbers, as from a magnifying glass.
    edge = 10 + WIDTH
    beam = f"M{edge} {top:g}L{edge + 20} {TOP}v{height:g}L{edge} {top + tall:g}Z"
    canvas.under.append(element("path", d=beam, fill=INK, fill_opacity=0.12))
    canvas.label(2 + edge / 2, TOP - 12, "overview", 12)
    canvas.width, canvas.height = edge + 24, TOP + height + 12
    return canvas
