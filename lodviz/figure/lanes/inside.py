"""The inside of one cell, for one unit: each value with its gradient beside it, joined by the arithmetic.

Every cell of a network has the same inside, so it is drawn once. Each tile names its `slot`, and the
browser fills the slots with the numbers of whichever cell is opened.
"""

import math
import textwrap
from itertools import pairwise

from ..style.canvas import INK, SOFT, Canvas, Drawing, element, moved, rect, text
from ..style.text import number, shorten, text_width
from ..tracing.arithmetic import DIGITS
from .network import LaneCell, Network
from .picture import WIDTH
from .tiles import Box, Point, Tiles, arrow, line

TILE, TALL = 54, 24
LEFT, RIGHT = 128, 722  # the centres of the states that come in, and of those that leave
IN, OUT = LEFT + TILE, RIGHT - TILE  # where wires meet them
JOIN = IN + 16  # where x joins
RADIUS = 10
HEADROOM = 12  # for the menus that the browser puts in the top right corner


def title(network: Network, cell: LaneCell) -> str:
    row, word = cell.vectors["x"].row, f", “{shorten(cell.word, 16)}”" if cell.word else ""
    return f"Sequence {network.labels[cell.seq]}, step {cell.step:,}: row {row:,} of x{word}"


def _edge(stop: Box | Point, towards: Box | Point) -> Point:
    """Where a level or upright wire leaves a box."""
    if not isinstance(stop, Box):
        return stop
    if towards[1] == stop.y:
        return stop.x + math.copysign(stop.width / 2, towards[0] - stop.x), stop.y
    return stop.x, stop.y + math.copysign(stop.height / 2, towards[1] - stop.y)


class Inside:
    """Each kind of cell has a method that places its boxes, joins them, and returns the lowest one's y."""

    def __init__(self, tiles: Tiles, cell: LaneCell) -> None:
        self.tiles, self.network, self.cell, self.canvas = tiles, tiles.network, cell, Canvas()

    def _slot(self, box: Box, slot: str, col: int | None = None) -> None:
        """A tile for one column, or if none is given, for whichever unit is chosen."""
        if (vector := self.cell.vectors.get(slot)) is not None:
            shown = self.network.cols(vector).start if col is None else col
            self.canvas.cells.append(self.tiles.number(box, vector, shown, 15, data_slot=slot, data_col=col))

    def pair(self, x: float, y: float, slot: str, name: str = "") -> Box:
        """A value and its gradient, with a name on their left."""
        both = f"grad_{slot}" in self.cell.vectors
        self._slot(Box(x - TILE / 2 * both, y, TILE * (2 - both) - 1, TALL), slot)
        self._slot(Box(x + TILE / 2, y, TILE - 1, TALL), f"grad_{slot}")
        if name:
            self.canvas.label(x - TILE - 6, y, name, 15, "end", bold=True)
        return Box(x, y, 2 * TILE, TALL)

    def old(self, y: float, state: str) -> Box:
        return self.pair(LEFT, y, f"{state}.prev", f"old {shorten(state, 5)}")

    def new(self, y: float, name: str) -> Box:
        self.canvas.label(RIGHT + TILE + 6, y, shorten(name, 4), 15, "start", bold=True)
        return self.pair(RIGHT, y, name)

    def node(self, x: float, y: float, words: str) -> Box:
        width = 2 * RADIUS if len(words) == 1 else text_width(words, 13) + 14
        self.canvas.outline(x - width / 2, y - RADIUS, width, 2 * RADIUS, rx=RADIUS, stroke_width=1.4)
        self.canvas.over.append(text(x, y, words, 16 if len(words) == 1 else 13))
        return Box(x, y, width, 2 * RADIUS)

    def join(self, *stops: Box | Point) -> None:
        """An arrow from each box to the next. A point is a corner, or an end that is on no box."""
        path: list[Point] = []
        for before, stop in pairwise(stops):
            path = [*(path or [_edge(before, stop)]), _edge(stop, before)]
            if isinstance(stop, Box) or stop is stops[-1]:
                arrow(self.canvas, path)
                path = []

    def gate(self, x: float, name: str, meaning: str, function: str = "sigmoid") -> Box:
        """A gate, fed from the line that carries x and the old h."""
        self.join((x, 134), gate := self.pair(x, 102, name))
        self.canvas.label(x + 7, 124, function, 12, "start")
        self.canvas.label(x - 12 - 0.85 * text_width(meaning, 12), 80, name, 15, "end", bold=True)
        self.canvas.label(x - 6, 81, meaning, 12, "end")
        return gate

    def simple(self) -> float:
        times, plus = self.node(330, 76, "×"), self.node(500, 76, "+")
        self.join(self.old(76, "h"), times, plus, self.new(76, "h"), self.new(118, "out"))
        self.join(self.pair(330, 38, "w", "w"), times)
        self.input(118, (plus.x, 118), plus)
        return 118

    def rnn(self) -> float:
        from_h, from_x = self.node(320, 44, "× w_hh + b_hh"), self.node(320, 78, "× w_ih + b_ih")
        plus, tanh = self.node(470, 44, "+"), self.node(570, 44, "tanh")
        self.join(self.old(44, "h"), from_h, plus, tanh, self.new(44, "h"), self.new(112, "out"))
        self.input(112, (JOIN, 112), (JOIN, 78), from_x, (plus.x, 78), plus)
        return 112

    def gru(self) -> float:
        old, z = self.old(38, "h"), self.gate(272, "z", "keep")
        r, n = self.gate(412, "r", "reset"), self.gate(584, "n", "candidate", "tanh")
        keep, plus = self.node(z.x, 38, "×"), self.node(n.x, 38, "+")
        reset, take = self.node(496, 102, "×"), self.node(n.x, 63, "×")
        self.canvas.under.append(line([(JOIN, 38), (JOIN, 134), (n.x, 134)]))
        self.join(old, keep, plus, self.new(38, "h"), self.new(164, "out"))
        self.join(z, keep)
        self.join((z.x, 63), self.node(z.x + 66, 63, "1 − z"), take, plus)
        self.join(r, reset, n, take)
        self.join((reset.x, 134), reset)
        self.canvas.label(reset.x + 7, 124, "h's part", 12, "start")
        self.input(164, (JOIN, 164), (JOIN, 135))
        return 164

    def lstm(self) -> float:
        old_c, old_h = self.old(38, "c"), self.old(134, "h")
        f, i = self.gate(226, "f", "forget"), self.gate(338, "i", "input")
        g, o = self.gate(450, "g", "candidate", "tanh"), self.gate(562, "o", "output")
        forget, plus = self.node(f.x, 38, "×"), self.node(g.x, 38, "+")
        take, give = self.node(g.x, 63, "×"), self.node(641, 102, "×")
        self.canvas.under.append(line([(IN, old_h.y), (o.x, old_h.y)]))
        self.join(old_c, forget, plus, self.new(38, "c"))
        self.join(f, forget)
        self.join(i, (i.x, 63), take, plus)
        self.join(g, take)
        self.join((give.x, 38), self.node(give.x, 68, "tanh"), give)
        self.join(o, give, self.new(102, "h"), self.new(164, "out"))
        self.input(164, (JOIN, 164), (JOIN, 135))
        return 164

    def formulas(self) -> float:
        """Any other cell: its lines in a box, each beside its value."""
        network, left, right, y = self.network, IN + 34, OUT - 34, 18.0
        for name, formula in network.lines.items():
            pieces = textwrap.wrap(formula, 54 if name in network.states else 38)
            for place, piece in enumerate(pieces):
                self.canvas.over.append(text(left + 10, y + 28 + 17 * place, piece, 14, "start"))
            y += 11 + 17 * len(pieces)
            if name in network.states:
                self.join(self.old(y, name), (left, y))
                self.join((right, y), self.new(y, name))
            else:
                self.pair(right - TILE - 6, y, name)
        self.canvas.outline(left, 29, right - left, y - 12, rx=8, stroke_width=1.8)
        self.join((right, y + 12), (right + 14, y + 12), (right + 14, y + 46), self.new(y + 46, "out"))
        self.input(y + 46, (left + 40, y + 46), (left + 40, y + 17))
        return y + 46

    def input(self, y: float, corner: Point, *path: Box | Point) -> None:
        """x, and the way by which it comes in. A wide x stands over its gradient."""
        x = self.cell.vectors["x"]
        if len(x.values) == 1:
            return self.join(self.pair(LEFT, y, "x", "x"), corner, *path)
        cols, labels, left = self.network.cols(x), self.network.col_labels, LEFT - TILE
        width = min(TILE, (OUT - 28 - left) / len(cols))
        for place, col in enumerate(cols):
            centre = left + (place + 0.5) * width
            self._slot(Box(centre, y, width - 1, TALL), "x", col)
            self._slot(Box(centre, y + TALL + 1, width - 1, TALL), "grad_x", col)
            name = str(col) if labels is None else shorten(labels[col], 7)
            self.canvas.label(centre, y + 2 * TALL - 2, name, 11)
        self.canvas.label(left - 6, y, "x", 15, "end", bold=True)
        self.canvas.label(left - 6, y + TALL + 1, "grad_x", 15, "end", bold=True)
        right = left + len(cols) * width
        start = [(right, y), corner] if right < corner[0] else [(corner[0], y - TALL / 2)]
        self.join(*start, *path)

    def draw(self) -> Drawing:
        network, wide = self.network, len(self.cell.vectors["x"].values) > 1
        diagrams = {"simple": self.simple, "rnn": self.rnn, "gru": self.gru, "lstm": self.lstm}
        height = diagrams.get(network.kind, self.formulas)() + HEADROOM + TALL / 2 + 7 + (TALL + 14) * wide
        markup = rect(1, 1, WIDTH - 3, height - 2, rx=8, fill_opacity=0.04, stroke=INK, stroke_opacity=0.45)
        markup += text(10, 14, title(network, self.cell), 14, "start", font_weight=700, class_="title")
        markup += text(520, 14, "each value, then its gradient", 13, "end", fill_opacity=SOFT)
        markup = element("g", markup + moved(self.canvas.markup(), 0, HEADROOM), class_="inside")
        return Drawing(markup, WIDTH, height, "Inside the cell: each value, then its gradient.")


def draw_inside(tiles: Tiles, shown: LaneCell) -> Drawing:
    """The inside of `shown`. Also adds to `tiles.steps` what the browser needs to open the others."""
    network = tiles.network
    for cell in (cell for cell in network.cells if cell.seq in tiles.detailed):
        slots = {}
        for slot, vector in cell.vectors.items():
            cols = network.cols(vector)
            slots[slot] = [vector.name, vector.row, cols.start, cols.stop]
            for col in cols:
                step, value = tiles.steps.setdefault(vector.key(col), {}), vector.values[col]
                if "face" not in step:  # a state is in two cells, and a weight in all
                    step.update(face=tiles.face(vector, value), value=number(value, DIGITS))
        tiles.note(f"cell {cell.place}", title=title(network, cell), slots=slots)
    for lane in (lane for lane in network.lanes if lane.seq in tiles.detailed):
        for vector in (*lane.after, *lane.arriving):
            for col in network.cols(vector):
                tiles.note(vector.key(col), value=number(vector.values[col], DIGITS))
    return Inside(tiles, shown).draw()
