"""The lines under the lanes: what the arrows mean, and a weight that is a single number."""

import math
from typing import Any

from ..style.canvas import Canvas, Drawing, element, hatching
from ..style.look import NEUTRAL, POSITIVE
from ..style.text import count, number, text_width
from .network import Vector
from .picture import NUMBER, WIDTH
from .tiles import Box, Tiles, arrow


def draw_key(tiles: Tiles, padding: int) -> Drawing:
    """What the arrows and the hatching mean. `padding` is the number of rows that it would add."""
    canvas, scale, way = Canvas(), tiles.scale, -1 if tiles.network.reverse else 1
    x = 4.0

    def say(words: str, then: float) -> None:
        nonlocal x
        canvas.label(x, 12, words, 13, "start")
        x += 0.86 * text_width(words, 13) + then

    def point(direction: int, *look: Any) -> None:
        nonlocal x
        arrow(canvas, [(x, 12.0), (x + 28, 12.0)][::direction], *look)
        x += 32

    point(way, 2)
    say("state", 20)
    say("gradient, by size" + " (log scale)" * scale.logarithmic, 12)
    middle = scale.most
    if scale.logarithmic:
        middle = 10 ** round((math.log10(scale.least) + math.log10(scale.most)) / 2)
    for size in dict.fromkeys([scale.least, middle, scale.most]):
        point(-way, scale.width(size), POSITIVE if size else NEUTRAL)
        say(number(size, 2), 14)
    if padding:
        canvas.under.append(hatching(x + 4, 4, 24, 16))
        x += 34
        say(f"{count(padding, 'row')} of padding saved", 0)
    description = "Plain arrows carry states. Coloured arrows carry gradients, and are wider for larger ones."
    return Drawing(element("g", canvas.markup(), class_="key"), WIDTH, 26, description, "scale")


def draw_weight(tiles: Tiles, weight: Vector, gradient: Vector) -> Drawing:
    canvas, x = Canvas(), 4.0
    for words, vector in (("Every cell shares", weight), ("so its gradient sums over them all:", gradient)):
        canvas.label(x, 18, words, 15, "start")
        x += 0.84 * text_width(words, 15) + text_width(vector.name, 16) + 6
        canvas.label(x, 18, vector.name, 16, "end", bold=True)
        canvas.cells.append(tiles.number(Box(x + 8 + NUMBER / 2, 18, NUMBER, 28), vector, 0, 17))
        x += NUMBER + 18
    return Drawing(element("g", canvas.markup(), class_="weights"), WIDTH, 36, "The weight and its gradient.")
