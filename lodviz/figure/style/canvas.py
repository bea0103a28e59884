"""A few SVG shapes. All text passes through `escape` here.

Colours are attributes, not CSS, so a saved SVG opens in any editor. Fills are translucent and ink is
`currentColor`, so one drawing suits a light page and a dark one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from .look import Labels, ink_on
from .text import escape, text_width

INK = "currentColor"
SOFT = 0.74  # The faintest ink that keeps small text above a contrast of 4.5.


def element(tag: str, inside: str = "", /, **attributes: object) -> str:
    """One element around markup. `font_size=2` gives font-size="2", and None leaves an attribute out."""
    written = "".join([_attribute(name, value) for name, value in attributes.items() if value is not None])
    return f"<{tag}{written}>{inside}</{tag}>"


@lru_cache(maxsize=8192)  # the cells of a panel repeat most of their attributes
def _attribute(name: str, value: object) -> str:
    written = f"{round(value, 2):g}" if isinstance(value, int | float) else escape(value)
    return f' {name.rstrip("_").replace("_", "-")}="{written}"'


def text(x: float, y: float, words: str, size: float = 13, anchor: str = "middle", **style: object) -> str:
    """Words centred vertically on `y`."""
    return element("text", escape(words), x=x, y=y + size * 0.35, font_size=size, text_anchor=anchor, **style)


@lru_cache(maxsize=1024)
def rect(x: float, y: float, width: float, height: float, /, **style: object) -> str:
    return element("rect", x=x, y=y, width=width, height=height, **style)


def moved(markup: str, x: float, y: float, **attributes: object) -> str:
    """A group around markup, with its origin at (x, y)."""
    return element("g", markup, transform=f"translate({x:g} {y:g})", **attributes)


def hatching(x: float, y: float, width: float, height: float) -> str:
    """Diagonal lines in a box. A <pattern> would need an id, and ids clash between figures on a page."""
    strokes = []
    for reach in range(6, int(width + height), 8):
        across, down = min(reach, width), min(reach, height)
        strokes.append(f"M{x + across:g} {y + reach - across:g}L{x + reach - down:g} {y + down:g}")
    return element("path", d="".join(strokes), stroke=INK, stroke_opacity=0.3)


def fitted(words: str, width: float, font: float) -> float:
    """The largest size, up to `font`, at which the words fit."""
    return round(min(font, (width - 3) / max(text_width(words, 1), 0.1)), 1)


@dataclass(frozen=True)
class Drawing:
    """A finished SVG of known size.

    `steps` is for cells of no panel. Each is `labelled` with all there is to say, and `reads` others.
    """

    markup: str
    width: float
    height: float
    description: str = ""
    kind: str = "panel"
    steps: Mapping[str, Any] = field(default_factory=dict)


def flow(drawings: Sequence[Drawing], gap: float, line_width: float = math.inf) -> Drawing:
    """One drawing of several, left to right, wrapping like words."""
    markup = ""
    x = y = width = height = 0.0
    for drawing in drawings:
        if x and x + drawing.width > line_width:
            x, y = 0.0, height + gap
        markup += moved(drawing.markup, x, y)
        width, height = max(width, x + drawing.width), max(height, y + drawing.height)
        x += drawing.width + gap
    return Drawing(markup, width, height, " ".join(drawing.description for drawing in drawings))


class Canvas:
    """A drawing in three layers: backgrounds, cells, then lines and labels."""

    def __init__(self, labels: Labels | None = None) -> None:
        self.labels = labels or Labels()
        self.under: list[str] = []
        self.cells: list[str] = []
        self.over: list[str] = []
        self.handles = ""  # on top of all, where nothing can come between them and the pointer

    def label(
        self, x: float, y: float, words: str, size: float = 13, anchor: str = "middle", bold: bool = False
    ) -> None:
        style = {"font_weight": 700} if bold else {"fill_opacity": SOFT}
        self.over.append(text(x, y, words, size, anchor, **style))

    def stroke(self, path: str, width: float = 1.5, colour: str = INK, **style: object) -> None:
        style = {"stroke_linecap": "round"} | style
        self.over.append(element("path", d=path, fill="none", stroke=colour, stroke_width=width, **style))

    def box(self, x: float, y: float, width: float, height: float, /, **style: object) -> None:
        self.under.append(rect(x, y, width, height, **style))

    def outline(self, x: float, y: float, width: float, height: float, **style: object) -> None:
        self.box(x, y, width, height, fill="none", stroke=INK, **style)

    def boundary(self, left: float, right: float, y: float, width: float = 2.5, cut: bool = False) -> None:
        """A heavy line between two sequences, or a dashed one where the window has `cut` a sequence."""
        self.stroke(
            f"M{left:g} {y:g}H{right:g}", 1 if cut else width, stroke_dasharray="2 5" if cut else None
        )

    def cell(self, key: str, face: str, says: str, x: float, y: float, **attributes: object) -> None:
        """Something to point at. `says` is what a screen reader hears."""
        where = f"translate({x:g} {y:g})"
        tag = element("g", face, data_cell=key, transform=where, role="button", aria_label=says, **attributes)
        self.cells.append(tag)

    def chip_width(self, *seqs: int) -> float:
        """The width of the widest of these sequences' chips."""
        return max((max(24.0, text_width(self.labels[seq], 14) + 12) for seq in seqs), default=0)

    def chip(self, x: float, y: float, seq: int, height: float = 22) -> None:
        """A sequence's label on its colour, centred on (x, y)."""
        colour, width = self.labels.colour(seq), self.chip_width(seq)
        tile = rect(x - width / 2, y - height / 2, width, height, rx=6, fill=colour, class_="chip")
        label = text(x, y, self.labels[seq], 14, font_weight=700, fill=ink_on(colour))
        self.over.append(element("g", tile + label, data_seq=str(self.labels.number(seq))))

    def chip_on_bar(self, x: float, top: float, bottom: float, seq: int, height: float = 20) -> None:
        """A chip in the middle of a bar that runs down beside the sequence's rows."""
        self.box(x - 2, top + 3, 4, bottom - top - 6, rx=2, fill=self.labels.colour(seq))
        self.chip(x, (top + bottom) / 2, seq, height)

    def markup(self) -> str:
        # Each cell's own label says what the decoration shows, so a screen reader skips the latter.
        under, over = (element("g", "".join(layer), aria_hidden="true") for layer in (self.under, self.over))
        return under + "".join(self.cells) + over + self.handles
