"""The inside of one cell, for one unit: each value with its gradient beside it, joined by the arithmetic.

Every cell of a network has the same inside, so it is drawn once. Each tile names its `slot`, and the
browser fills the slots with the numbers of whichever cell is opened.
"""

import textwrap

from ..layouts.drawing import Drawing
from ..style.canvas import INK, SOFT, Canvas, element, text
from ..style.text import number, shorten, text_width
from ..tracing.arithmetic import DIGITS
from .network import LaneCell, Network, Vector
from .picture import WIDTH
from .tiles import Box, Tiles, arrow, wire

TILE, TALL = 54, 24
LEFT, RIGHT = 128, 722  # the centres of the states that come in, and of those that leave
IN, OUT = LEFT + TILE, RIGHT - TILE  # where wires meet them
JOIN = IN + 16  # where x joins
RADIUS = 10
HEADROOM = 12  # for the menus that the browser puts in the top right corner


def title(network: Network, cell: LaneCell) -> str:
    word = f", “{shorten(cell.word, 16)}”" if cell.word else ""
    return (
        f"Sequence {network.labels[cell.seq]}, step {cell.step:,}: row {cell.vectors['x'].row:,} of x{word}"
    )


class Inside:
    def __init__(self, tiles: Tiles, cell: LaneCell) -> None:
        self.tiles, self.network, self.cell, self.canvas = tiles, tiles.network, cell, Canvas()

    def _slot(self, box: Box, slot: str, col: int | None = None) -> None:
        """A tile for one column, or if none is given, for whichever unit is chosen."""
        if (vector := self.cell.vectors.get(slot)) is not None:
            shown = self.network.cols(vector).start if col is None else col
            named = {"data_slot": slot, "data_col": None if col is None else str(col)}
            self.canvas.cells.append(self.tiles.number(box, vector, shown, 15, **named))

    def pair(self, x: float, y: float, slot: str) -> None:
        """A value and its gradient."""
        both = f"grad_{slot}" in self.cell.vectors
        self._slot(Box(x - TILE / 2 * both, y, TILE * (2 - both) - 1, TALL), slot)
        self._slot(Box(x + TILE / 2, y, TILE - 1, TALL), f"grad_{slot}")

    def enters(self, y: float, state: str) -> None:
        self.pair(LEFT, y, f"{state}.prev")
        self.canvas.label(LEFT - TILE - 6, y, f"old {shorten(state, 5)}", 15, "end", bold=True)

    def leaves(self, y: float, name: str) -> None:
        self.pair(RIGHT, y, name)
        self.canvas.label(RIGHT + TILE + 6, y, shorten(name, 4), 15, "start", bold=True)

    def node(self, x: float, y: float, words: str) -> None:
        width = 2 * RADIUS if len(words) == 1 else text_width(words, 13) + 14
        shape = {"rx": RADIUS, "fill": "none", "stroke": INK, "stroke_width": 1.4}
        self.canvas.box(x - width / 2, y - RADIUS, width, 2 * RADIUS, **shape)
        self.canvas.over.append(text(x, y, words, 16 if len(words) == 1 else 13))

    def to(self, *points: tuple[float, float]) -> None:
        arrow(self.canvas, points)

    def gate(self, x: float, name: str, meaning: str, function: str) -> None:
        """A gate, fed from the line that carries x and the old h."""
        self.pair(x, 102, name)
        self.to((x, 134), (x, 102 + TALL / 2))
        self.canvas.label(x + 7, 124, function, 12, "start")
        self.canvas.label(x - 12 - 0.85 * text_width(meaning, 12), 80, name, 15, "end", bold=True)
        self.canvas.label(x - 6, 81, meaning, 12, "end")

    def simple(self) -> float:
        self.enters(76, "h")
        self.to((IN, 76), (330 - RADIUS, 76))
        self.pair(330, 38, "w")
        self.canvas.label(330 - TILE - 6, 38, "w", 15, "end", bold=True)
        self.to((330, 38 + TALL / 2), (330, 76 - RADIUS))
        self.node(330, 76, "×")
        self.to((330 + RADIUS, 76), (500 - RADIUS, 76))
        self.node(500, 76, "+")
        self.to((500 + RADIUS, 76), (OUT, 76))
        self.leaves(76, "h")
        self._ends(118, [(500, 118), (500, 76 + RADIUS)], 76)
        return 118

    def rnn(self) -> float:
        self.enters(44, "h")
        for y, weights in ((44, "hh"), (78, "ih")):
            self.node(320, y, f"× w_{weights} + b_{weights}")
        self.to((IN, 44), (262, 44))
        self.to((378, 44), (470 - RADIUS, 44))
        self.to((378, 78), (470, 78), (470, 44 + RADIUS))
        self.node(470, 44, "+")
        self.to((470 + RADIUS, 44), (550, 44))
        self.node(570, 44, "tanh")
        self.to((590, 44), (OUT, 44))
        self.leaves(44, "h")
        self._ends(112, [(JOIN, 112), (JOIN, 78), (262, 78)], 44)
        return 112

    def gru(self) -> float:
        z, r, reset, n = 272, 412, 496, 584
        self.enters(38, "h")
        self.to((IN, 38), (z - RADIUS, 38))
        wire(self.canvas, [(JOIN, 38), (JOIN, 134), (n, 134)])
        self.gate(z, "z", "keep", "sigmoid")
        self.to((z, 90), (z, 38 + RADIUS))
        self.node(z, 38, "×")
        self.to((z, 63), (z + 44, 63))
        self.node(z + 66, 63, "1 − z")
        self.to((z + 88, 63), (n - RADIUS, 63))
        self.gate(r, "r", "reset", "sigmoid")
        self.to((r + TILE, 102), (reset - RADIUS, 102))
        self.node(reset, 102, "×")
        self.to((reset, 134), (reset, 102 + RADIUS))
        self.canvas.label(reset + 7, 124, "h's part", 12, "start")
        self.to((reset + RADIUS, 102), (n - TILE, 102))
        self.gate(n, "n", "candidate", "tanh")
        self.to((n, 90), (n, 63 + RADIUS))
        self.node(n, 63, "×")
        wire(self.canvas, [(n, 63 - RADIUS), (n, 38 + RADIUS)])
        self.to((z + RADIUS, 38), (n - RADIUS, 38))
        self.node(n, 38, "+")
        self.to((n + RADIUS, 38), (OUT, 38))
        self.leaves(38, "h")
        self._ends(164, [(JOIN, 164), (JOIN, 135)], 38)
        return 164

    def lstm(self) -> float:
        f, i, g, o, times = 226, 338, 450, 562, 641
        self.enters(38, "c")
        self.enters(134, "h")
        wire(self.canvas, [(IN, 134), (o, 134)])
        self.gate(f, "f", "forget", "sigmoid")
        self.gate(i, "i", "input", "sigmoid")
        self.gate(g, "g", "candidate", "tanh")
        self.gate(o, "o", "output", "sigmoid")
        self.to((IN, 38), (f - RADIUS, 38))
        self.to((f, 90), (f, 38 + RADIUS))
        self.node(f, 38, "×")
        self.to((i, 90), (i, 63), (g - RADIUS, 63))
        self.to((g, 90), (g, 63 + RADIUS))
        self.node(g, 63, "×")
        wire(self.canvas, [(g, 63 - RADIUS), (g, 38 + RADIUS)])
        self.to((f + RADIUS, 38), (g - RADIUS, 38))
        self.node(g, 38, "+")
        self.to((g + RADIUS, 38), (OUT, 38))
        self.leaves(38, "c")
        self.to((times, 38), (times, 68 - RADIUS))
        self.node(times, 68, "tanh")
        self.to((times, 68 + RADIUS), (times, 102 - RADIUS))
        self.to((o + TILE, 102), (times - RADIUS, 102))
        self.node(times, 102, "×")
        self.to((times + RADIUS, 102), (OUT, 102))
        self.leaves(102, "h")
        self._ends(164, [(JOIN, 164), (JOIN, 135)], 102)
        return 164

    def formulas(self) -> float:
        """Any other cell: its lines in a box, each beside its value."""
        network, left, right = self.network, IN + 34, OUT - 34
        y = 18.0
        for name, line in network.lines.items():
            pieces = textwrap.wrap(line, 54 if name in network.states else 38)
            for place, piece in enumerate(pieces):
                self.canvas.over.append(text(left + 10, y + 28 + 17 * place, piece, 14, "start"))
            y += 11 + 17 * len(pieces)
            if name in network.states:
                self.enters(y, name)
                self.to((IN, y), (left, y))
                self.to((right, y), (OUT, y))
                self.leaves(y, name)
            else:
                self.pair(right - TILE - 6, y, name)
        outline = {"rx": 8, "fill": "none", "stroke": INK, "stroke_width": 1.8}
        self.canvas.box(left, 29, right - left, y - 12, **outline)
        self._ends(y + 46, [(left + 40, y + 46), (left + 40, y + 17)])
        self.to((right, y + 12), (right + 14, y + 12), (right + 14, y + 46), (OUT, y + 46))
        return y + 46

    def _ends(self, y: float, path: list[tuple[float, float]], output: float | None = None) -> None:
        """x, with the path by which it comes in, and the output, which is the state at height `output`."""
        self.leaves(y, "out")
        if output is not None:
            self.to((RIGHT, output + TALL / 2), (RIGHT, y - TALL / 2))
        x = self.cell.vectors["x"]
        if len(x.values) == 1:
            self.pair(LEFT, y, "x")
            self.canvas.label(LEFT - TILE - 6, y, "x", 15, "end", bold=True)
            self.to((IN, y), *path)
        else:
            self._columns(x, y, path)

    def _columns(self, x: Vector, y: float, path: list[tuple[float, float]]) -> None:
        """A wide x, over its gradient."""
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
        self.to(*([(right, y), *path] if right < path[0][0] else [(path[0][0], y - TALL / 2), *path[1:]]))

    def draw(self) -> Drawing:
        network, wide = self.network, len(self.cell.vectors["x"].values) > 1
        diagrams = {"simple": self.simple, "rnn": self.rnn, "gru": self.gru, "lstm": self.lstm}
        height = diagrams.get(network.kind, self.formulas)() + HEADROOM + TALL / 2 + 7
        height += (TALL + 14) * wide
        frame = {"rx": 8, "fill": INK, "fill_opacity": 0.04, "stroke": INK, "stroke_opacity": 0.45}
        heading = text(10, 14, title(network, self.cell), 14, "start", font_weight=700, class_="title")
        heading += text(520, 14, "each value, then its gradient", 13, "end", fill_opacity=SOFT)
        markup = element("rect", x=1, y=1, width=WIDTH - 3, height=height - 2, **frame) + heading
        diagram = element("g", self.canvas.markup(), transform=f"translate(0 {HEADROOM})")
        markup = element("g", markup + diagram, class_="inside")
        return Drawing(markup, WIDTH, height, "Inside the cell: each value, then its gradient.")


def draw_inside(tiles: Tiles, shown: LaneCell) -> Drawing:
    """The inside of `shown`. `tiles.steps` is told what the browser needs to open the others."""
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
