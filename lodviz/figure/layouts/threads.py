"""One launch of a GPU kernel: the rows that it reads, its blocks of threads, and the rows that it writes.

       x            block 0               out
    ━━━━━━━━     ┌───────────────┐     ━━━━━━━━
    A 0  1    →  │ ● ● ● ○ ○ ○ ○ │  →  A 0  ▢
      1  2       │ ○ ○ ○ ○ ○ ○ ○ │       1  ▢
    ━━━━━━━━     └───────────────┘     ━━━━━━━━

Its cells are those of any figure, so pointing, pinning and the arrow keys need nothing of their own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

from ..panels.cells import cell_key
from ..style.canvas import INK, SOFT, Canvas, Drawing, element, fitted, hatching, text
from ..style.look import NEUTRAL, Labels, sequence_colour
from ..style.text import number, text_width

State = Literal["working", "partly wasted", "wasted", "idle"]
MEANINGS: dict[State, str] = {
    "working": "on its sequence's rows",
    "partly wasted": "goes on into padding",
    "wasted": "works only on padding",
    "idle": "launched, with nothing to do",
}
ACROSS = 16  # threads in one line of a block
TOP = 72
HEIGHT = 240  # of the rows, unless that would make one lower than 16


class DrawnRow(NamedTuple):
    """A row of an array or, with no `row`, some `words` in the place of rows.

    `opens` and `closes` say whether a sequence really begins above it, and ends below it.
    """

    seq: int
    row: int | None = None
    padding: bool = False
    values: Sequence[float] = ()
    words: str = ""
    opens: bool = True
    closes: bool = True


@dataclass(frozen=True)
class DrawnArray:
    """The part of an array that is drawn. `name` is unique in the figure, and `title` is what is shown."""

    name: str
    title: str
    lines: Sequence[DrawnRow]
    cols: range

    def keys(self, rows: range, cols: Sequence[int]) -> list[str]:
        """The drawn cells among these."""
        drawn = [line.row for line in self.lines if line.row is not None and line.row in rows]
        return [cell_key(self.name, (row, col)) for row in drawn for col in self.cols if col in cols]


class Thread(NamedTuple):
    """`reads` and `writes` are keys of drawn cells."""

    state: State
    says: str
    seq: int = 0
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()


def _dot(state: State, seq: int, size: float, faint: bool = False) -> str:
    """Threads are round, and numbers square. The four states differ in shape as well as in colour."""
    colour = sequence_colour(seq) if state in ("working", "partly wasted") else NEUTRAL
    opacity = {"working": 1, "partly wasted": 0.5, "wasted": 0.15, "idle": 0}[state] * (0.4 if faint else 1)
    outline = {"stroke": INK, "stroke_opacity": 0.3 if state == "idle" else 0.8 * (state != "working")}
    side = size - 3
    dot = element(
        "rect",
        x=1.5,
        y=1.5,
        width=side,
        height=side,
        rx=side / 2,
        fill=colour,
        fill_opacity=opacity,
        **outline,
    )
    if "wasted" not in state:
        return dot
    strokes = "M{0:.1f} {2:.1f}L{2:.1f} {0:.1f}M{1:.1f} {3:.1f}L{3:.1f} {1:.1f}"
    ends = (1.5 + side * share for share in (0.03, 0.35, 0.65, 0.97))
    return dot + element("path", d=strokes.format(*ends), stroke=INK, stroke_opacity=0.8)


class _Launch:
    def __init__(self, name: str, height: float, labels: Labels) -> None:
        self.name, self.height, self.canvas = name, height, Canvas(labels)
        self.steps: dict[str, dict[str, Any]] = {}

    def _cell(self, key: str, x: float, y: float, face: str, says: str) -> str:
        self.steps[key] = {"labelled": True, "reads": []}
        where = f"translate({x:g} {y:g})"
        return element("g", face, data_cell=key, transform=where, role="button", aria_label=says)

    def _tile(self, line: DrawnRow, col: int, first: int, width: float, numbered: bool) -> str:
        colour, opacity = (NEUTRAL, 0.1) if line.padding else (sequence_colour(line.seq), 0.4)
        size = {"width": width - 1.5, "height": self.height - 2}
        face = element("rect", x=0.75, y=1, **size, rx=2, fill=colour, fill_opacity=opacity)
        if numbered and line.values:
            face += text(width / 2, self.height / 2, number(line.values[col - first]), 14)
        return face

    def rows(self, rows: DrawnArray, x: float) -> float:
        """Draw an array from `x` rightwards, and return its right edge."""
        canvas, height, lines, first = self.canvas, self.height, rows.lines, rows.cols.start
        chip = max((canvas.chip_width(line.seq) for line in lines), default=0)
        left = x + chip + 8 + max((text_width(str(line.row or 0), 12) for line in lines), default=0)
        widest = max((text_width(number(value), 14) for line in lines for value in line.values), default=0)
        numbered = len(rows.cols) * (widest + 6) <= 96
        width = max(min(32, 96 // max(len(rows.cols), 1)), widest + 6 if numbered else 0)
        right = left + max([width * len(rows.cols), *(text_width(line.words, 12) for line in lines)])
        canvas.label((left + right) / 2, TOP - 14, rows.title, 15, bold=True)
        y = float(TOP)
        for seq, members in groupby(lines, lambda line: line.seq):
            top, own = y, list(members)
            for line in own:
                if line.row is None:
                    canvas.label((left + right) / 2, y + height / 2, line.words, 12)
                else:
                    canvas.label(left - 4, y + height / 2, str(line.row), 12, "end")
                    whose = f"{'padding after' if line.padding else 'in'} sequence {canvas.labels[seq]}"
                    for col in rows.cols:
                        value = f" = {number(line.values[col - first], 6)}" if line.values else ""
                        says = f"{rows.title}[{line.row},{col}]{value} is {whose}."
                        key, face = (
                            cell_key(rows.name, (line.row, col)),
                            self._tile(line, col, first, width, numbered),
                        )
                        canvas.cells.append(self._cell(key, left + (col - first) * width, y, face, says))
                if line.padding and line.row is not None:
                    canvas.under.append(hatching(left + 1, y + 1, width * len(rows.cols) - 2, height - 2))
                y += height
            canvas.box(x + chip / 2 - 2, top + 2, 4, y - top - 4, rx=2, fill=sequence_colour(seq))
            canvas.chip(x + chip / 2, (top + y) / 2, seq, min(height - 1, 20))
            for edge, whole in (top, own[0].opens), (y, own[-1].closes):
                dashes = None if whole else "2 5"
                canvas.stroke(f"M{left:g} {edge:g}H{right:g}", 2.5 if whole else 1, stroke_dasharray=dashes)
        canvas.height = max(canvas.height, y)
        return right

    def blocks(self, blocks: Mapping[int, Sequence[Thread]], total: int, x: float, size: int) -> float:
        """Draw the blocks one under another, and return their right edge."""
        canvas, width, y, before = self.canvas, ACROSS * size + 8, TOP - 22.0, -1
        dots = []
        for block, threads in blocks.items():
            heading = f"block {block:,}" + (
                ", the last" if total > len(blocks) and block == total - 1 else ""
            )
            canvas.label(x + 2, y + 9, heading, 13, "start", bold=True)
            if block > before + 1:
                canvas.label(x + width, y + 9, f"{block - before - 1:,} not drawn ↑", 12, "end")
            height = -(-len(threads) // ACROSS) * size + 8
            canvas.box(x, y + 19, width, height, rx=8, fill="none", stroke=INK, stroke_opacity=0.55)
            for lane, thread in enumerate(threads):
                key = cell_key(self.name, (block, lane))
                face = _dot(thread.state, thread.seq, size, faint=not thread.writes)
                place = x + 4 + lane % ACROSS * size, y + 23 + lane // ACROSS * size
                dots.append(self._cell(key, *place, face, thread.says))
                self.steps[key]["reads"] = list(thread.reads)
            y, before = y + height + 21, block
        if not blocks:
            canvas.label(x + width / 2, TOP + 12, "Nothing is launched.")
        canvas.cells[:0] = dots  # so that Tab stops at a thread
        canvas.height = max(canvas.height, y, TOP + 24)
        return x + width


def draw_launch(
    name: str,
    title: str,
    summary: str,
    source: DrawnArray,
    blocks: Mapping[int, Sequence[Thread]],
    total: int,
    target: DrawnArray,
    labels: Labels,
) -> list[Drawing]:
    """Some `blocks`, by number, of the `total` in a launch. A thread's key is `name[block,thread]`.

    What they write is a second drawing, which a narrow screen puts under the first.
    """
    lines = max(len(source.lines), len(target.lines), 1)
    launch = _Launch(name, max(16, min(28, HEIGHT // lines)), labels)
    canvas, size = launch.canvas, 15 if max(len(source.cols), len(target.cols)) <= 2 else 13
    x = launch.rows(source, 2)
    canvas.label(x + 13, TOP + 16, "→", 16)
    x = launch.blocks(blocks, total, x + 26, size)
    written = launch.canvas = Canvas(labels)
    written.label(6, TOP + 16, "→", 16)
    right = launch.rows(target, 18)
    for block, threads in blocks.items():
        for lane, thread in enumerate(threads):
            for key in thread.writes:
                launch.steps[key]["reads"].append(cell_key(name, (block, lane)))
    canvas.label(2, 12, title, 17, "start", bold=True)
    canvas.label(2, 33, summary, fitted(summary, 1.15 * x, 15), "start")
    return [
        Drawing(canvas.markup(), x + 2, canvas.height + 4, f"{title}. {summary}", steps=launch.steps),
        Drawing(written.markup(), right + 4, written.height + 4, f"What the {name} launch writes."),
    ]


def draw_key(state: State) -> Drawing:
    """What one kind of thread looks like."""
    words = element("tspan", state, font_weight=700)
    words += element("tspan", MEANINGS[state], dx=5, fill_opacity=SOFT)
    markup = _dot(state, 0, 17) + element("text", words, x=21, y=13, font_size=13)
    width = text_width(f"{state} {MEANINGS[state]}", 12) + 22
    return Drawing(markup, width, 20, f"A thread that is {state}: {MEANINGS[state]}.", "scale")
