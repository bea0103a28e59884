"""Tiles and arrows. A gradient's size sets both its tile's colour and its arrow's width."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from ..panels.cells import shade
from ..style.canvas import INK, Canvas, element, fitted, text
from ..style.look import NEGATIVE, NEUTRAL, POSITIVE
from ..style.text import number
from ..tracing.arithmetic import DIGITS, CellFacts
from .network import Network, Vector, size_of

THINNEST, THICKEST = 1.2, 9.0
EVEN_RANGE = 30  # sizes that differ by more than this factor are drawn by their logarithms
DECADES = 9

Point = tuple[float, float]


class Box(NamedTuple):
    """By its centre."""

    x: float
    y: float
    width: float
    height: float


class Face(NamedTuple):
    words: str
    colour: str
    opacity: float


class Scale:
    """From a gradient's size to a strength between 0 and 1."""

    def __init__(self, values: Iterable[float]) -> None:
        sizes = [abs(value) for value in values if value and math.isfinite(value)]
        self.most = max(sizes, default=0.0)
        self.least = max(min(sizes, default=0.0), self.most / 10**DECADES)
        self.logarithmic = self.most > EVEN_RANGE * self.least > 0

    def strength(self, value: float) -> float:
        size = abs(value)
        if not size < self.most:
            return float(size > 0)
        if self.logarithmic:
            return math.log(max(size / self.least, 1)) / math.log(self.most / self.least)
        return size / self.most

    def width(self, value: float) -> float:
        return THINNEST + (THICKEST - THINNEST) * self.strength(value)


def gradient_colour(value: float) -> str:
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else NEUTRAL


class Tiles:
    """How each number of a network looks, and in `steps`, what the browser is told about each.

    detailed: the sequences whose cells can be opened.
    For an exercise, tensors named in `unknown` show question marks, and the keys in `asked` are framed.
    """

    def __init__(
        self,
        network: Network,
        detailed: Collection[int] = (),
        unknown: Collection[str] = (),
        asked: Collection[str] = (),
    ) -> None:
        self.network, self.detailed, self.unknown, self.asked = network, detailed, unknown, asked
        self.steps: dict[str, CellFacts] = {}
        self._in_lanes: dict[tuple[str, int | None], list[str]] = {}
        arrows = [network.of_states(cell, "grad_{}.prev") for cell in network.cells]
        arrows += [list(lane.arriving) for lane in network.lanes if lane.arriving]
        arrows += [[cell.vectors["grad_out"]] for cell in network.cells if "grad_out" in cell.vectors]
        self.scale = Scale(size_of(vectors) for vectors in arrows if vectors[0].name not in unknown)
        values = (size_of([state]) for cell in network.cells for state in network.of_states(cell))
        self._values = Scale(() if unknown else values)

    def face(self, vector: Vector, value: float) -> Face:
        if vector.name in self.unknown:
            return Face("?", NEUTRAL, 0.06)
        strength = (self.scale if vector.is_gradient else self._values).strength(value)
        signed = math.copysign(max(strength, 1e-9), value) if value and not math.isnan(value) else value
        own = NEUTRAL if vector.seq is None else self.network.labels.colour(vector.seq)
        colour, opacity = shade(signed, 1, vector.is_gradient, own)
        return Face(number(value), colour, round(opacity, 2))

    def note(self, key: str, **facts: Any) -> None:
        self.steps.setdefault(key, {}).update(facts)

    def shown_by(self, vector: Vector, keys: Sequence[str], own: bool = True) -> None:
        """Record the tiles in a lane that show a vector: one for each column, or one for all.

        If they are not its `own`, they only light up for it.
        """
        if own:
            self._in_lanes[vector.name, vector.row] = list(keys)
        if vector.seq in self.detailed:
            for col in self.network.cols(vector):
                self.note(vector.key(col), at=keys[col] if len(keys) > 1 else keys[0])

    def keys(self, vectors: Iterable[Vector]) -> list[str]:
        """Of every tile that shows these vectors, in a lane or inside a cell."""
        found: list[str] = []
        for vector in vectors:
            found += self.network.keys(vector) if vector.seq in self.detailed else ()
            found += self._in_lanes.get((vector.name, vector.row), ())
        return list(dict.fromkeys(found))

    def tile(self, box: Box, key: str, face: Face, said: str, font: float, **attributes: Any) -> str:
        """One number. `said` is what a screen reader hears after its key."""
        left, top = box.x - box.width / 2, box.y - box.height / 2
        frame = f' stroke="{POSITIVE}" stroke-width="2.5"' if key in self.asked else ""
        inside = (
            f'<rect x="{left:.1f}" y="{top:.1f}" width="{box.width:.1f}" height="{box.height:g}" rx="4" '
            f'fill="{face.colour}" fill-opacity="{face.opacity}"{frame}></rect>'
        ) + (text(box.x, box.y, face.words, fitted(face.words, box.width, font)) if face.words else "")
        return element("g", inside, data_cell=key, role="button", aria_label=f"{key} = {said}", **attributes)

    def number(self, box: Box, vector: Vector, col: int, font: float, **attributes: Any) -> str:
        face, said = self.face(vector, vector.values[col]), self.said(vector, vector.values[col])
        return self.tile(box, vector.key(col), face, said, font, **attributes)

    def said(self, vector: Vector, value: float) -> str:
        written = "?" if vector.name in self.unknown else number(value, DIGITS + 2)
        return written if vector.seq is None else f"{written} (sequence {self.network.labels[vector.seq]})"


def arrow(canvas: Canvas, points: list[Point], width: float = 1.6, colour: str = INK, **style: Any) -> None:
    """A line through the points, with its tip on the last."""
    (x0, y0), (x1, y1) = points[-2:]
    length = math.hypot(x1 - x0, y1 - y0)
    across, down = (x1 - x0) / length, (y1 - y0) / length
    head, half = min(5 + width, 0.55 * length), 2.6 + 0.7 * width
    x, y = x1 - across * head, y1 - down * head
    tip = f"M{x1:.1f} {y1:.1f}L{x - down * half:.1f} {y + across * half:.1f}"
    tip += f"L{x + down * half:.1f} {y - across * half:.1f}Z"
    shaft = line([*points[:-1], (x + across / 2, y + down / 2)], width, colour)
    canvas.under.append(element("g", f'{shaft}<path d="{tip}" fill="{colour}"></path>', **style))


def line(points: list[Point], width: float = 1.6, colour: str = INK) -> str:
    path = "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width:.1f}"></path>'
