"""Drawing the cells of one window: their numbers, colours and marks."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..style.canvas import INK, SOFT, Canvas, element, fitted, hatching, moved, rect, text
from ..style.look import NEGATIVE, NEUTRAL, POSITIVE
from ..style.text import number, printable, shorten, widest
from .matrix import Matrix
from .panel import CellSet, Index
from .window import MAX_ROWS, Window

HEIGHT = 32
FONT = 17
ASIDE = 0.5  # the opacity of rows that are not the chosen sequence's


def cell_key(name: str, index: Index) -> str:
    """A cell's `data-cell` attribute, and its name in the trace and the animation: "x[2,0]"."""
    return f"{printable(name)}[{','.join(map(str, index))}]"


def select(cells: CellSet, among: Iterable[Index]) -> list[Index]:
    """Those of `among` that a CellSet names."""
    if cells is ...:
        return list(among)
    if isinstance(cells, np.ndarray) and cells.dtype == bool:
        return [index for index in among if cells[index[: cells.ndim]]]
    wanted = {tuple(cell) if isinstance(cell, Iterable) else (cell,) for cell in cells}
    return [index for index in among if index in wanted or index[:1] in wanted]


def largest(*arrays: NDArray[np.float64]) -> float:
    """The largest finite size among the values, which the strongest colour stands for."""
    return max(float(np.abs(values[np.isfinite(values)]).max(initial=0)) for values in arrays)


def shade(value: float, limit: float, gradient: bool, colour: str = NEUTRAL) -> tuple[str, float]:
    """A cell's colour and its opacity, kept low enough that the page's ink can be read on it."""
    if math.isnan(value):
        return NEUTRAL, 0.0
    strength = min(abs(value) / limit, 1.0) if limit else float(value != 0)
    if not gradient:
        return colour, 0.2 + 0.28 * strength
    if value == 0:
        return NEUTRAL, 0.08
    # The floor keeps the faintest gradient distinct from none at all.
    return POSITIVE if value > 0 else NEGATIVE, 0.14 + 0.5 * strength


class Cells:
    """Draws the rows of a window wherever a layout asks for them."""

    def __init__(self, matrix: Matrix, window: Window, overview: bool = True) -> None:
        self.matrix, self.window, self.overview = matrix, window, overview
        values = matrix.values(window.rows, window.cols).tolist()
        self.limit = largest(matrix.sample, np.array(values))
        self._values = dict(zip(window.rows, values))
        self.indices = [matrix.index(row, col) for row in window.rows for col in window.cols]
        self.marked = set(select(matrix.panel.marked, self.indices))
        self.unknown = set(select(matrix.panel.unknown, self.indices))
        self.digits = matrix.panel.digits
        needed = widest((number(value, self.digits) for row in values for value in row), FONT)
        self.width, self.height, self.font = max(42, math.ceil(needed * 1.08) + 14), HEIGHT, FONT
        if matrix.panel.layout == "blocks":
            self._shrink(needed)
        elif matrix.panel.col_labels is not None:
            self.width = max(self.width, math.ceil(widest(map(self.heading, window.cols), 13)) + 8)

    def _shrink(self, needed: float) -> None:
        """Square cells. Up to MAX_ROWS a side, they stay large enough for two digits."""
        cells = max(len(self.window.rows), len(self.window.cols), 1)
        room = max(420 // cells, 24 if cells <= MAX_ROWS else 10)
        side = self.width = self.height = min(max(HEIGHT, math.ceil(needed * 0.8) + 6), room)
        self.font = min(FONT, side // 2 + 1) if side >= 24 else 0

    @property
    def row_width(self) -> int:
        return self.width * max(len(self.window.cols), 1)

    def heading(self, col: int) -> str:
        return shorten(self.matrix.col_name(col), 10)

    def draw_row(self, canvas: Canvas, row: int, x: float, y: float) -> None:
        matrix, panel = self.matrix, self.matrix.panel
        seq, padding = matrix.seq(row), matrix.is_padding(row)
        opacity = ASIDE if self.window.is_aside(row) else None
        about_row = [] if seq is None else [f"sequence {matrix.labels[seq]}"]
        about_row += ["padding"] * padding
        about_row += [] if panel.row_labels is None else [shorten(matrix.row_name(row), 80)]
        for place, (col, value) in enumerate(zip(self.window.cols, self._values[row])):
            index, stored = matrix.index(row, col), matrix.is_stored(row, col)
            about = about_row + ([] if panel.col_labels is None else [shorten(matrix.col_name(col), 80)])
            about += [] if matrix.col_seq is None else [f"by sequence {matrix.labels[matrix.col_seq[col]]}"]
            about += ["not stored"] * (not stored) + ["marked"] * (index in self.marked)
            key = cell_key(panel.name, index)
            face = self._face(value, seq, padding) if stored else self._tile(NEUTRAL, 0, faint=True)
            said = number(value, self.digits + 3)
            if index in self.unknown:
                face, said = self._question(bold=index in self.marked), "?"
            face += self._mark() if index in self.marked else ""
            says = f"{key} = {said}" + (f" ({', '.join(about)})" if about else "")
            canvas.cell(key, face, says, x + place * self.width, y, data_row=str(row), opacity=opacity)

    def draw_padding(self, canvas: Canvas, x: float, y: float) -> None:
        """A row that padding would add. It is no cell of the tensor, so it has no number."""
        for place in range(len(self.window.cols)):
            tile = self._tile(NEUTRAL, 0, faint=True) + hatching(1, 1, self.width - 2, self.height - 2)
            canvas.under.append(moved(tile, x + place * self.width, y, class_="padding"))

    def _tile(self, colour: str, opacity: float, faint: bool = False) -> str:
        outline = {"stroke": INK, "stroke_opacity": 0.16} if faint else {}
        area = 1, 1, self.width - 2, self.height - 2
        return rect(*area, rx=self.height // 8, fill=colour, fill_opacity=round(opacity, 2), **outline)

    def _face(self, value: float, seq: int | None, padding: bool) -> str:
        panel = self.matrix.panel
        if panel.layout == "blocks" and value in (0, -math.inf):  # a masked weight, or a masked score
            return self._tile(NEUTRAL, 0.06)
        own = NEUTRAL if panel.role == "weight" or padding or seq is None else self.matrix.labels.colour(seq)
        colour, opacity = shade(value, self.limit, panel.role == "gradient", own)
        # With no number to keep legible, a cell can use the colour's whole range.
        face = self._tile(colour, opacity * (1 if self.font else 1.55), faint=math.isnan(value))
        face += hatching(1, 1, self.width - 2, self.height - 2) if padding else ""
        if self.font:
            weight = None if math.isfinite(value) else 700
            written = number(value, self.digits)
            if fitted(written, self.width, self.font) < 11 and abs(value) < 1:
                written = f"{value:.2f}".replace("0.", ".").replace("-", "−")
            font = fitted(written, self.width, self.font)
            face += text(self.width / 2, self.height / 2, written, font, font_weight=weight)
        return face

    def _question(self, bold: bool) -> str:
        style = {"font_weight": 700} if bold else {"fill_opacity": SOFT}
        mark = text(self.width / 2, self.height / 2, "?", self.font or 11, "middle", **style)
        return self._tile(NEUTRAL, 0, faint=True) + mark

    def _mark(self) -> str:
        """A frame and a filled corner, which can be seen without colour."""
        right, bottom, ear = self.width - 2, self.height - 2, self.height * 0.34
        frame = element("path", d=f"M2 2H{right}V{bottom}H2Z", fill="none", stroke=POSITIVE, stroke_width=2.5)
        return frame + element("path", d=f"M{right + 1} 1v{ear:g}l{-ear:g} {-ear:g}Z", fill=INK)
