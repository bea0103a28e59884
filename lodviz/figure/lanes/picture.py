"""The lanes. States flow along the top of each, and gradients flow back along the bottom.

           step 0        step 1        step 2
             ↑             ↑             ↑
  B  h0 ──▶ [ 7 ] ─────▶ [ 18 ] ─────▶ [ 41 ] ──▶ h_n ┃
       ◀━━━━━ ↑ ◀────────── ↑ ◀────────── ↑
              x             x             x
  A  h0 ──▶ [ 3 ] ─────▶ [ 8 ] ──▶ h_n ┃ ////////////

Few short lanes show every number. More lanes lose the gradients of x and out, and more steps all but the
states. A tile with no room for a whole vector shows one column of it.
A network that runs in reverse is mirrored, so that each sequence's rows still read from left to right.
"""

from collections.abc import Sequence
from typing import Any

from ..style.canvas import Canvas, Drawing, element, hatching, moved, rect
from ..style.look import NEUTRAL
from ..style.text import count, number, shorten, text_width
from ..tracing.arithmetic import DIGITS
from .network import Lane, LaneCell, Vector, size_of
from .tiles import Box, Face, Point, Tiles, arrow, gradient_colour

WIDTH = 820
NUMBERED_STEPS = 8
TALL_LANES = 3
NUMBER = 54  # the width that a number wants
NARROWEST_NUMBER = 38
BARS = 18  # the height of the tallest bar of batch sizes


class Lanes:
    """Positions are worked out from left to right, and `_x` mirrors them. Each lane gets a new `canvas`."""

    def __init__(self, tiles: Tiles, gradients: bool) -> None:
        self.tiles, self.network, self.gradients = tiles, tiles.network, gradients
        network, steps = self.network, max(len(self.network.steps), 1)
        self.numbered = steps <= NUMBERED_STEPS
        self.tall = self.numbered and len(network.lanes) <= TALL_LANES
        self.canvas = Canvas(network.labels)
        self.top = 24 + (BARS + 4) * network.partial
        self.height = 98 if self.tall else 62 if self.numbered else 45
        self.middle = 42 if self.tall else 23 if self.numbered else 15
        self.cell_height = 36 if self.tall else 26 if self.numbered else 21
        # On a short screen, an open cell leaves room for only this part of each lane's height.
        self.slim = range(22, 62) if self.tall else range(8, 38) if self.numbered else range(2, 28)

        numbers = max((sum(len(state.values) for state in lane.before) for lane in network.lanes), default=1)
        pair = self.numbered and numbers == 2 and steps <= 4
        self.end_width = 86 if pair else 46 if steps <= 14 else 28
        self.chips = self.canvas.chip_width(*(lane.seq for lane in network.lanes))
        self.start = self.chips + 14 + self.end_width
        room = WIDTH - self.start - self.end_width - 12
        if self.numbered:
            gaps = steps + (1 if any(lane.arriving for lane in network.lanes) else 0.45)
            self.cell_width = min(98 if pair else 78, 0.6 * room / (steps + 0.5))
            self.gap = min((room - steps * self.cell_width) / gaps, 130)
            self.last_gap = min(self.gap, room - steps * (self.cell_width + self.gap), 72)
        else:
            pitch = room / (steps + 0.5)
            self.gap = min(0.44 * pitch, 12) if pitch < 50 else 0.24 * pitch
            self.cell_width = pitch - self.gap
            self.last_gap = self.gap
        self.pitch = self.cell_width + self.gap
        half = min(NUMBER - 6, self.pitch / 3 - 2)
        self.paired = self.tall and gradients and half >= NARROWEST_NUMBER  # grad_x stands beside x
        self.x_width = half if self.paired else min(NUMBER, self.cell_width, self.pitch / 2 - 1)
        self.right = min(self._end_of(steps), WIDTH - 2)

    def _centre(self, place: int) -> float:
        """Of the cell that is number `place` in its lane's part of the picture."""
        return self.start + self.gap + place * self.pitch + self.cell_width / 2

    def _end_of(self, cells: int) -> float:
        return self.start + cells * self.pitch + self.last_gap + self.end_width + 8

    def _x(self, x: float) -> float:
        return self.right + 2 - x if self.network.reverse else x

    def _box(self, x: float, y: float, width: float, height: float) -> Box:
        return Box(self._x(x), y, width, height)

    def _arrow(self, start: Point, end: Point, key: str, *look: Any) -> None:
        """An arrow that lights up with the number `key`, and in an animation appears with it."""
        arrow(self.canvas, [(self._x(x), y) for x, y in (start, end)], *look, data_with=key)

    def _label(self, x: float, y: float, words: str, side: int = 0, size: int = 12) -> None:
        """Words centred on x, or on one side of it."""
        anchor = ("middle", "start", "end")[-side if self.network.reverse else side]
        self.canvas.label(self._x(x), y, words, size, anchor)

    def _rect(
        self, left: float, right: float, top: float, height: float
    ) -> tuple[float, float, float, float]:
        return min(self._x(left), self._x(right)), top, right - left, height

    def _values(self, box: Box, vectors: Sequence[Vector], **more: Any) -> str:
        """The numbers side by side if they fit, or else one of them. Returns a tile's key."""
        numbers = [(vector, col) for vector in vectors for col in range(len(vector.values))]
        if (width := box.width / len(numbers)) < NARROWEST_NUMBER:
            return self._one(box, vectors, **more)
        for place, (vector, col) in enumerate(numbers):
            part = Box(box.x - box.width / 2 + (place + 0.5) * width, box.y, width - 1, box.height)
            self.canvas.cells.append(self.tiles.number(part, vector, col, min(17, box.height - 3), **more))
        for vector in vectors:
            self.tiles.shown_by(vector, self.network.keys(vector))
        return self.network.keys(vectors[-1])[0]

    def _one(self, box: Box, vectors: Sequence[Vector], word: str = "", **more: Any) -> str:
        """One tile for them all, with a word on it or else the last vector's number in the chosen column."""
        tiles, last = self.tiles, vectors[-1]
        col = min(self.network.col, len(last.values) - 1)
        value = last.values[col]
        key, face, said = last.key(col), tiles.face(last, value), tiles.said(last, value)
        face = face._replace(words=(word or face.words) * (box.width >= 30))
        self.canvas.cells.append(tiles.tile(box, key, face, said, min(box.height - 3, 15), **more))
        for vector in vectors:
            tiles.shown_by(vector, [key])
        return key

    def _gradient(self, start: Point, end: Point, box: Box, vectors: Sequence[Vector], **more: Any) -> None:
        """An arrow as wide as the gradient is large, and a tile in `box` with that size on it."""
        tiles, first, size = self.tiles, vectors[0], size_of(vectors)
        key, said, font = first.key(0), tiles.said(first, size), min(14, box.height - 3)
        if len(vectors) > 1 or len(first.values) > 1:
            key = "‖" + ", ".join(f"{vector.name}[{vector.row}]" for vector in vectors) + "‖"
            self._explain_size(key, vectors)
        for vector in vectors:
            tiles.shown_by(vector, [key])
        face = tiles.face(first, size) if self.numbered else Face("", NEUTRAL, 0)
        self.canvas.cells.append(tiles.tile(box, key, face, said, font, class_="flow", **more))
        if first.name in tiles.unknown:
            self._arrow(start, end, key, 1.6, NEUTRAL)
        else:
            slimmer = 0.6 if start[0] == end[0] else 1  # an upright arrow is too short for the full width
            self._arrow(start, end, key, slimmer * tiles.scale.width(size), gradient_colour(size))

    def _explain_size(self, key: str, vectors: Sequence[Vector]) -> None:
        if vectors[0].seq not in self.tiles.detailed:
            return
        reads = self.network.keys(*vectors)
        parts = [part for read in reads for part in (", ", {"key": read})][1:]
        more = ", …" * (len(reads) < sum(len(vector.values) for vector in vectors))
        parts = ["the length of (", *parts, f"{more})"]
        self.tiles.note(key, value=number(size_of(vectors), DIGITS), parts=parts, reads=reads)

    def _back(self, left: float, right: float, vectors: Sequence[Vector], **more: Any) -> None:
        """The gradient that crosses the gap from `right` to `left`."""
        middle, half = (left + right) / 2, self.cell_height / 2
        if self.numbered:
            y = self.middle + half / 2
            overhang = self.x_width - self.cell_width
            if self.paired:
                overhang = max(2 * self.x_width + 2 - self.cell_width, 0)
            box = self._box(middle, y + 18, min(NUMBER, right - left - overhang - 3), 19 if self.tall else 17)
        else:  # the gap is too narrow, so it passes under the cells
            y, reach = self.middle + half + 9, self.cell_width / 2 - 1
            left, right = left - reach, right + reach
            box = self._box(middle, y, right - left, 15)
        self._gradient((right, y), (left + 1, y), box, vectors, **more)

    def _forward(self, left: float, right: float, key: str) -> None:
        y = self.middle - self.cell_height / 4 * (self.numbered and self.gradients)
        self._arrow((left, y), (right - 1, y), key, 2 if self.numbered else 1.4)

    def _cell(self, cell: LaneCell, x: float, named: bool) -> None:
        network, vectors, more = self.network, cell.vectors, {"data_place": str(cell.place)}
        box, states = self._box(x, self.middle, self.cell_width, self.cell_height), network.of_states(cell)
        key = self._values(box, states, class_="state", **more)
        for part, vector in vectors.items():
            if part not in network.states and not part.endswith(".prev") and vector.row is not None:
                self.tiles.shown_by(vector, [key], own=False)
        area = box.x - box.width / 2 - 0.5, box.y - box.height / 2 - 0.5, box.width + 1, box.height + 1
        self.canvas.outline(*area, rx=5, stroke_width=1.8 if self.numbered else 1, data_frame=str(cell.place))
        left = x - self.cell_width / 2
        self._forward(left - self.gap, left, key)
        if self.gradients:
            self._back(left - self.gap, left, network.of_states(cell, "grad_{}.prev"), **more)
        if self.numbered:
            self._in_and_out(cell, x, key, named)

    def _in_and_out(self, cell: LaneCell, x: float, key: str, named: bool) -> None:
        """x comes in from below and the output leaves above. Their gradients run beside them."""
        vectors, more = cell.vectors, {"data_place": str(cell.place)}
        above, below = (self.middle + side * (self.cell_height / 2 + 1) for side in (-1, 1))
        paired, width = self.paired, self.x_width
        stub, height = (13, 20) if self.tall else (7, 15)
        up, down, y = x - (width / 2 + 1) * paired, x + width / 2 + 1, below + stub + height / 2
        word = shorten(cell.word, 9) if cell.word else ""
        beside = self.tall and self.pitch > 170 and len(vectors["x"].values) == 1  # is there room for both?
        box = self._box(up, y, width, height)
        if word and not beside:
            self._one(box, [vectors["x"]], word, **more)
        else:
            self._values(box, [vectors["x"]], **more)
        self._arrow((up, below + stub), (up, below), key)
        self._arrow((up, above), (up, 4 if self.tall else 2), key)
        if word and beside:
            self._label(up - width / 2 - 3, y + 3, word, -1)
        elif named and self.tall:
            self._label(up - width / 2 - 4, y + 2, "x", -1, 13)
        if named and self.tall:
            self._label(up - 7, 12, "out", -1)
        if not paired:
            return
        box = self._box(down, y, width, height)
        self._gradient((down, below), (down, below + stub), box, [vectors["grad_x"]], **more)
        if "grad_out" in vectors:
            box = self._box(down + 7 + width / 2 - 3, 12, width - 6, 17)
            self._gradient((down, 4), (down, above), box, [vectors["grad_out"]], **more)

    def _end(self, x: float, vectors: Sequence[Vector], pattern: str) -> str:
        """The states at one end of a lane."""
        name = " ".join(pattern.format(state) for state in self.network.states)
        box = self._box(x + self.end_width / 2, self.middle, self.end_width, self.cell_height)
        if self.tall and (self.end_width > NUMBER or len(self.network.states) == 1):
            self._label(x + self.end_width / 2, 13, shorten(name, 14))
        return self._values(box, vectors)

    def _lane(self, lane: Lane, place: int) -> str:
        network, height, seq = self.network, self.height - 4, str(self.network.labels.number(lane.seq))
        canvas = self.canvas = Canvas(network.labels)
        end = self.right if lane.cells else self.chips + 12  # it goes on, or it ended before these steps
        if lane.after:
            end = self._end_of(len(lane.cells))
        colour = network.labels.colour(lane.seq)
        band = {"class_": "band", "data_seq": seq, "rx": 8, "fill": colour, "fill_opacity": 0.1}
        chosen = {"stroke": colour, "stroke_width": 2.5} if lane.seq == network.chosen else {}
        canvas.box(*self._rect(2, end, 0, height), **band, **chosen)
        canvas.chip(self._x(7 + self.chips / 2), self.middle, lane.seq)
        if lane.before:
            self._end(self.start - self.end_width, lane.before, "{}" if network.steps.start else "{}0")
        for at, cell in enumerate(lane.cells):
            self._cell(cell, self._centre(at), named=at == 0)
        left = self.start + len(lane.cells) * self.pitch
        if lane.after:
            key = self._end(left + self.last_gap, lane.after, "{}_n")
            self._forward(left, left + self.last_gap, key)
            canvas.stroke(f"M{self._x(end):.1f} 4v{height - 8}", 3)
        elif lane.cells:
            self._forward(left, left + self.last_gap, "")
            self._label(left + self.last_gap + 6, self.middle, "…", 1, 17)
        if lane.arriving and self.gradients:
            self._back(left, left + self.last_gap, lane.arriving)
        if self.right - end > 12:
            padding = hatching(*self._rect(end + 6, self.right, 4, height - 8))
            canvas.under.append(element("g", padding, opacity=0.45, class_="padding"))
            if not lane.before:
                self._label(end + 14, self.middle, f"ended after {count(lane.length, 'step')}", 1, 14)
        # How far lanes.css moves the lane: back to its place in the batch, or up beside an open cell.
        unsorted = sorted(each.seq for each in network.lanes).index(lane.seq) - place
        raised = place * (len(self.slim) + 3 - self.height) - self.slim.start
        style = f"--unsorted:{unsorted * self.height}px;--raised:{raised}px"
        markup = element("g", canvas.markup(), class_="lane", data_lane=seq, style=style)
        return moved(markup, 0, self.top + place * self.height)

    def _heading(self) -> str:
        """Each step's number, and how many sequences of the whole batch take it."""
        network, self.canvas = self.network, Canvas()
        widest = text_width(f"{network.steps.stop:,}", 12) + 8
        every = next(n for n in (1, 2, 5, 10) if n * self.pitch >= widest or n == 10)
        for at, (step, size) in enumerate(zip(network.steps, network.batch_sizes)):
            x = self._centre(at)
            if self.numbered:
                batch = f", batch of {size:,}" if self.pitch > 128 and not network.partial else ""
                self._label(x, self.top - 13, f"step {step:,}{batch}", size=14)
            elif step % every == 0:
                self._label(x, self.top - 11, f"{step:,}")
            if network.partial:
                height = max(BARS * size / network.labels.total, 1)
                bar = self._rect(x - self.pitch / 2, x + self.pitch / 2 - 1, 2 + BARS - height, height)
                title = element("title", f"Step {step:,}: a batch of {size:,}")
                self.canvas.under.append(element("g", title + rect(*bar, fill=NEUTRAL, fill_opacity=0.45)))
        if not self.numbered:
            self._label(self.start, self.top - 11, "step", -1)
        if network.partial and network.batch_sizes:
            self._label(self.start, 12, "batch", -1)
            self._label(self._centre(0) - self.pitch / 2 + 3, 12, f"{network.batch_sizes[0]:,}", 1)
            last = self._centre(len(network.steps) - 1) + self.pitch / 2 + 3
            self._label(last, 12, f"{network.batch_sizes[-1]:,}", 1)
        return self.canvas.markup()

    def draw(self) -> Drawing:
        network = self.network
        lanes = "".join(self._lane(lane, place) for place, lane in enumerate(network.lanes))
        top, bottom = self.slim.start, self.slim.stop
        style = f"--states:polygon(0 {top}px, 100% {top}px, 100% {bottom}px, 0 {bottom}px)"
        slim = self.top + len(network.lanes) * (len(self.slim) + 3)
        markup = element("g", self._heading() + lanes, class_="lanes", style=style, data_slim_height=slim)
        said = [f"{network.labels[lane.seq]} has {count(lane.length, 'step')}" for lane in network.lanes]
        description = f"The unrolled network, a lane for each sequence. {', '.join(said)}."
        return Drawing(markup, WIDTH, self.top + len(network.lanes) * self.height, description)


def draw_lanes(tiles: Tiles, gradients: bool = True) -> Drawing:
    return Lanes(tiles, gradients).draw()
