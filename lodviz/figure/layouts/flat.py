"""The flat layout: rows as they lie in memory, with boundaries and offsets drawn across them.

level 0   chip  row   cells       offsets, innermost first
                     ━━━━━━━━━━━━ 0 ━━ 0
    ┌       A    0    1   2
  0 │                ━━━━━━━━━━━━ 1
    └       B    1    3   4
                     ━━━━━━━━━━━━ 2 ━━ 2
"""

from itertools import groupby

from ..panels.cells import Cells
from ..panels.matrix import group_offsets, locate
from ..style.canvas import INK, Canvas
from ..style.text import shorten, text_width
from .handles import draw_handles, pill_width
from .outline import MAX_LEVELS, Branch, outline

EMPTY_BAND = 26
HEADER = 30


class FlatLayout:
    def __init__(self, cells: Cells) -> None:
        self.cells, self.matrix, self.canvas = cells, cells.matrix, Canvas(cells.matrix.labels)
        matrix, groups, self.rows = self.matrix, cells.matrix.row_groups, cells.window.span
        self.levels = [group_offsets(groups)] if groups else matrix.levels[-MAX_LEVELS:]
        self.group_names = list(groups or ())
        # The innermost level holds sequences A, B, C unless the rows say whose they are themselves.
        self.lettered = bool(matrix.levels) and not groups and matrix.row_seq is None
        tree = outline(self.levels, self.rows) if self.levels else []
        self.top = self.y = float(HEADER + (20 if matrix.panel.col_groups else 0))
        self.row_y: dict[int, float] = {}
        self.spans: list[tuple[Branch, float, float]] = []
        self._stack(tree, self.rows)

    def _stack(self, branches: list[Branch], rows: range) -> None:
        """Give every row and branch its height on the page."""
        for branch in branches:
            top = self.y
            self._stack(branch.children, branch.rows)
            if self.y == top:
                self.y += EMPTY_BAND
            self.spans.append((branch, top, self.y))
        if not branches:
            for row in rows:
                self.row_y[row] = self.y
                self.y += self.cells.height

    def draw(self) -> Canvas:
        canvas, cells = self.canvas, self.cells
        x = 2.0
        for level in range(len(self.levels)):
            x = self._letters(x) if self._is_lettered(level) else self._brackets(level, x)
        left = self._row_names(self._row_chips(x))
        width = max([cells.row_width, *(text_width(words, 13) + 12 for words, _ in self._empty_bands())])
        for row, y in self.row_y.items():
            cells.draw_row(canvas, row, left, y)
        for words, y in self._empty_bands():
            canvas.label(left + width / 2, y, words)
        self._columns(left)
        canvas.width, canvas.height = self._boundaries(left, left + width), self.y + 12
        if self.matrix.sparse:
            self._pointer(left, left + width)
        return canvas

    def _is_lettered(self, level: int) -> bool:
        return self.lettered and level == len(self.levels) - 1

    def _at(self, level: int) -> list[tuple[Branch, float, float]]:
        return [span for span in self.spans if span[0].level == level]

    def _empty_bands(self) -> list[tuple[str, float]]:
        return [
            (
                branch.emptiness(self.matrix.labels if self._is_lettered(branch.level) else None),
                (top + bottom) / 2,
            )
            for branch, top, bottom in self.spans
            if not branch.rows and not branch.children
        ]

    def _brackets(self, level: int, x: float) -> float:
        spans = [span for span in self._at(level) if not span[0].folded]
        names = [
            shorten(self.group_names[b.first], 14) if self.group_names else str(b.first) for b, *_ in spans
        ]
        x += max((text_width(name, 14) for name in names), default=0) + 10
        for name, (branch, top, bottom) in zip(names, spans):
            self.canvas.label(x - 6, (top + bottom) / 2, name, 14, "end", bold=True)
            head = f"M{x + 7:g} {top + 4:g}H{x:g}" if branch.opens else f"M{x:g} {top:g}"
            self.canvas.stroke(f"{head}V{bottom - 4:g}{'h7' * branch.closes}", 2, stroke_opacity=0.6)
        return x + 13

    def _letters(self, x: float) -> float:
        spans = [span for span in self._at(len(self.levels) - 1) if not span[0].folded]
        width = max((self.canvas.chip_width(branch.first) for branch, *_ in spans), default=0)
        for branch, top, bottom in spans:
            colour = self.canvas.labels.colour(branch.first)
            self.canvas.box(x + width / 2 - 2, top + 3, 4, bottom - top - 6, rx=2, fill=colour)
            self.canvas.chip(x + width / 2, (top + bottom) / 2, branch.first, 20)
        return x + width + 4

    def _row_chips(self, x: float) -> float:
        if self.matrix.row_seq is None:
            return x
        seqs = {y: int(self.matrix.row_seq[row]) for row, y in self.row_y.items()}
        width = max(map(self.canvas.chip_width, seqs.values()), default=0)
        for y, seq in seqs.items():
            self.canvas.chip(x + width / 2, y + self.cells.height / 2, seq)
        return x + width + 4

    def _row_names(self, x: float) -> float:
        names = {y: shorten(self.matrix.row_name(row), 16) for row, y in self.row_y.items()}
        worded = self.matrix.panel.row_labels is not None
        size = 15 if worded else 13
        x += max((text_width(name, size) for name in names.values()), default=0) + 2
        for y, name in names.items():
            self.canvas.label(x, y + self.cells.height / 2, name, size, "end")
        return x + 6

    def _columns(self, left: float) -> None:
        cells, canvas, groups = self.cells, self.canvas, self.matrix.panel.col_groups
        cols = cells.window.cols
        lone = self.matrix.n_cols == 1 and self.matrix.panel.col_labels is None  # its "0" would say nothing
        for place, col in enumerate(() if lone else cols):
            canvas.label(left + (place + 0.5) * cells.width, self.top - 12, cells.heading(col))
        if not groups:
            return
        offsets, names = group_offsets(groups), list(groups)
        for group, members in groupby(cols, lambda col: locate(offsets, col)):
            inside = list(members)
            x, width = left + (inside[0] - cols.start) * cells.width, len(inside) * cells.width
            name = shorten(names[group], max(int(width / 7), 2))
            canvas.label(x + width / 2, self.top - 36, name, 14, bold=True)
            canvas.stroke(f"M{x + 4:g} {self.top - 19:g}v-5h{width - 8}v5", stroke_opacity=0.6)
            if x > left:
                canvas.stroke(f"M{x:g} {self.top:g}V{self.y:g}", stroke_opacity=0.6)

    def _boundaries(self, left: float, right: float) -> float:
        """A heavy line at every offset, reaching out to its number. Returns the right edge."""
        canvas, x = self.canvas, right
        for level in reversed(range(len(self.levels))):
            offsets: dict[float, int] = {}
            for branch, top, bottom in self._at(level):
                for y, offset, whole in (
                    (top, branch.start, branch.opens),
                    (bottom, branch.end, branch.closes),
                ):
                    if whole:
                        offsets[y] = offset
                    else:
                        canvas.stroke(f"M{left:g} {y:g}H{right:g}", 1, stroke_dasharray="2 5")
            if self.group_names:
                for y in offsets:
                    canvas.stroke(f"M{left:g} {y:g}H{right:g}", 2.5)
                continue
            depth = len(self.matrix.levels)
            heading = "offsets" if depth == 1 else f"level {level + depth - len(self.levels)}"
            outer = level < len(self.levels) - 1
            for y in offsets:
                canvas.stroke(f"M{left:g} {y:g}H{right:g}", 4.5 if outer else 2.5)
            start, x = x, self._offset_column(x, heading, offsets, filled=outer)
            if len(self.levels) - level <= self.matrix.movable_levels:
                self._handles(level, (start + x) / 2, 0 if outer else (start + x) / 2 - left)
        return x + 4

    def _places(self, level: int) -> dict[int, float]:
        """The height of each boundary in sight, by its index. Past the innermost level, that of each row."""
        if level == len(self.levels):
            return self.row_y | {self.rows.stop: self.y}
        tops = {branch.first: top for branch, top, _ in self._at(level) if branch.opens}
        return {branch.last + 1: bottom for branch, _, bottom in self._at(level) if branch.closes} | tops

    def _handles(self, level: int, x: float, line: float) -> None:
        owner = f"{self.matrix.panel.name} {len(self.levels) - 1 - level}"
        places = self._places(level), self._places(level + 1)
        self.canvas.handles += draw_handles(
            owner, self.levels[level], *places, self.cells.height, lambda y: (x, y), line
        )

    def _offset_column(
        self, x: float, heading: str, offsets: dict[float, int], filled: bool = False
    ) -> float:
        pill = max(map(pill_width, offsets.values()), default=15)
        middle = x + 3 + max(pill + 6, text_width(heading, 12)) / 2
        self.canvas.label(middle, self.top - 20, heading, 12)
        for y, offset in offsets.items():
            self.canvas.stroke(f"M{x:g} {y:g}H{middle - pill / 2:g}", stroke_opacity=0.6)
            style = {"fill": INK, "fill_opacity": 0.14 * filled, "stroke": INK, "stroke_opacity": 0.6}
            self.canvas.box(middle - pill / 2, y - 10.5, pill, 21, rx=4 if filled else 10.5, **style)
            self.canvas.label(middle, y, str(offset), 15, bold=True)
        return 2 * middle - x

    def _pointer(self, left: float, right: float) -> None:
        """A sparse matrix's `indptr` is a level of offsets too: its rows (or columns) are the sequences."""
        canvas, cells, indptr = self.canvas, self.cells, self.matrix.array.indptr
        if self.matrix.sparse == "csr":
            offsets = {y: int(indptr[row]) for row, y in self.row_y.items()}
            offsets[self.y] = int(indptr[self.rows.stop])
            for y in offsets:
                canvas.stroke(f"M{left:g} {y:g}H{right:g}", 2)
            canvas.width = self._offset_column(right, "indptr", offsets) + 4
            return
        cols = cells.window.cols
        for col in range(cols.start, cols.stop + 1):
            x = left + (col - cols.start) * cells.width
            canvas.stroke(f"M{x:g} {self.top:g}V{self.y + 6:g}", 2)
            canvas.label(x, self.y + 18, str(indptr[col]), 15 if indptr[-1] < 1e4 else 10, bold=True)
        canvas.label(right + 22, self.y + 18, "indptr", 12, "start")
        canvas.width, canvas.height = right + 64, self.y + 30


def draw_flat(cells: Cells) -> Canvas:
    return FlatLayout(cells).draw()
