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
from ..style.canvas import INK, Canvas, Drawing
from ..style.text import shorten, text_width, widest
from .handles import draw_handles, pill_width
from .outline import MAX_LEVELS, Branch, outline

EMPTY_BAND = 26
HEADER = 30


class FlatLayout:
    """Draws from left to right. A method that takes `x` starts there, and returns where it ended."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.matrix, self.canvas = cells, cells.matrix, Canvas(cells.matrix.labels)
        matrix, groups, self.rows = self.matrix, cells.matrix.row_groups, cells.window.span
        self.levels = [group_offsets(groups)] if groups else matrix.levels[-MAX_LEVELS:]
        self.group_names = list(groups or ())
        # The innermost level holds sequences A, B, C unless the rows say whose they are themselves.
        self.lettered_level = len(self.levels) - 1 if not groups and matrix.row_seq is None else None
        self.top = self.y = float(HEADER + (20 if matrix.panel.col_groups else 0))
        self.row_y: dict[int, float] = {}
        self.branches: list[list[Branch]] = [[] for _ in self.levels]
        self.empty: dict[float, str] = {}  # the words in each band that has no rows, by its height
        self._stack(outline(self.levels, self.rows) if self.levels else [], self.rows)

    def _stack(self, branches: list[Branch], rows: range) -> None:
        """Give every row and branch its height on the page."""
        for branch in branches:
            branch.top = self.y
            self._stack(branch.children, branch.rows)
            if self.y == branch.top:
                labels = self.matrix.labels if branch.level == self.lettered_level else None
                self.empty[self.y + EMPTY_BAND / 2] = branch.emptiness(labels)
                self.y += EMPTY_BAND
            branch.bottom = self.y
            self.branches[branch.level].append(branch)
        for row in () if branches else rows:
            self.row_y[row] = self.y
            self.y += self.cells.height

    def draw(self) -> Drawing:
        canvas, x = self.canvas, 2.0
        for level, branches in enumerate(self.branches):
            label_level = self._letters if level == self.lettered_level else self._brackets
            x = label_level([branch for branch in branches if not branch.folded], x)
        left = self._row_names(self._row_chips(x))
        right = left + max(self.cells.row_width, widest(self.empty.values(), 13, 12))
        for row, y in self.row_y.items():
            self.cells.draw_row(canvas, row, left, y)
        for y, words in self.empty.items():
            canvas.label((left + right) / 2, y, words)
        self._columns(left)
        width, height = self._boundaries(left, right) + 4, self.y + 12
        if self.matrix.sparse:
            width, height = self._indptr(left, right)
        return Drawing(canvas.markup(), width, height)

    def _brackets(self, branches: list[Branch], x: float) -> float:
        names = [shorten(self.group_names[b.first] if self.group_names else b.first, 14) for b in branches]
        x += widest(names, 14) + 10
        for name, branch in zip(names, branches):
            self.canvas.label(x - 6, (branch.top + branch.bottom) / 2, name, 14, "end", bold=True)
            head = f"M{x + 7:g} {branch.top + 4:g}H{x:g}" if branch.opens else f"M{x:g} {branch.top:g}"
            self.canvas.stroke(f"{head}V{branch.bottom - 4:g}{'h7' * branch.closes}", 2, stroke_opacity=0.6)
        return x + 13

    def _letters(self, branches: list[Branch], x: float) -> float:
        width = self.canvas.chip_width(*(branch.first for branch in branches))
        for branch in branches:
            self.canvas.chip_on_bar(x + width / 2, branch.top, branch.bottom, branch.first)
        return x + width + 4

    def _row_chips(self, x: float) -> float:
        if self.matrix.row_seq is None:
            return x
        seqs = {y: int(self.matrix.row_seq[row]) for row, y in self.row_y.items()}
        width = self.canvas.chip_width(*seqs.values())
        for y, seq in seqs.items():
            self.canvas.chip(x + width / 2, y + self.cells.height / 2, seq)
        return x + width + 4

    def _row_names(self, x: float) -> float:
        names = {y: shorten(self.matrix.row_name(row), 16) for row, y in self.row_y.items()}
        size = 13 if self.matrix.panel.row_labels is None else 15
        x += widest(names.values(), size) + 2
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
        x, depth = right, len(self.matrix.levels)
        for inside, level in enumerate(reversed(range(len(self.levels)))):  # `inside` counts deeper levels
            offsets: dict[float, int] = {}
            for b in self.branches[level]:
                for y, offset, whole in (b.top, b.start, b.opens), (b.bottom, b.end, b.closes):
                    if y not in offsets:
                        self.canvas.boundary(left, right, y, 4.5 if inside else 2.5, cut=not whole)
                    if whole:
                        offsets[y] = offset
            if self.group_names:
                continue
            heading = "offsets" if depth == 1 else f"level {depth - 1 - inside}"
            start, x = x, self._offset_column(x, heading, offsets, filled=inside > 0)
            if inside < self.matrix.movable_levels:
                self._handles(level, (start + x) / 2, 0 if inside else (start + x) / 2 - left)
        return x

    def _places(self, level: int) -> dict[int, float]:
        """The height of each boundary in sight, by its index. Past the innermost level, that of each row."""
        if level == len(self.levels):
            return self.row_y | {self.rows.stop: self.y}
        tops = {branch.first: branch.top for branch in self.branches[level] if branch.opens}
        return {branch.last + 1: branch.bottom for branch in self.branches[level] if branch.closes} | tops

    def _handles(self, level: int, x: float, line: float) -> None:
        owner = f"{self.matrix.panel.name} {len(self.levels) - 1 - level}"
        places = self._places(level), self._places(level + 1)
        self.canvas.handles += draw_handles(
            owner, self.levels[level], *places, self.cells.height, lambda y: (x, y), line
        )

    def _offset_column(self, x: float, heading: str, offsets: dict[float, int], filled: bool) -> float:
        pill = max(map(pill_width, offsets.values()), default=15)
        middle = x + 3 + max(pill + 6, text_width(heading, 12)) / 2
        self.canvas.label(middle, self.top - 20, heading, 12)
        for y, offset in offsets.items():
            self.canvas.stroke(f"M{x:g} {y:g}H{middle - pill / 2:g}", stroke_opacity=0.6)
            style = {"fill": INK, "fill_opacity": 0.14 * filled, "stroke": INK, "stroke_opacity": 0.6}
            self.canvas.box(middle - pill / 2, y - 10.5, pill, 21, rx=4 if filled else 10.5, **style)
            self.canvas.label(middle, y, str(offset), 15, bold=True)
        return 2 * middle - x

    def _indptr(self, left: float, right: float) -> tuple[float, float]:
        """A sparse matrix's `indptr` is drawn as offsets of its rows or columns. Returns the whole size."""
        canvas, indptr, cols = self.canvas, self.matrix.array.indptr, self.cells.window.cols
        if self.matrix.sparse == "csr":
            offsets = {y: int(indptr[row]) for row, y in self._places(0).items()}
            for y in offsets:
                canvas.boundary(left, right, y, 2)
            return self._offset_column(right, "indptr", offsets, filled=False) + 4, self.y + 12
        for col in range(cols.start, cols.stop + 1):
            x = left + (col - cols.start) * self.cells.width
            canvas.stroke(f"M{x:g} {self.top:g}V{self.y + 6:g}", 2)
            canvas.label(x, self.y + 18, str(indptr[col]), 15 if indptr[-1] < 1e4 else 10, bold=True)
        canvas.label(right + 22, self.y + 18, "indptr", 12, "start")
        return right + 64, self.y + 30
