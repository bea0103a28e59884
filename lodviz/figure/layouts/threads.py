"""One launch of a GPU kernel: the rows that it reads, its blocks of threads, and the rows that it writes.

       x            block 0               out
    ━━━━━━━━     ┌───────────────┐     ━━━━━━━━
    A 0  1    →  │ ● ● ● ○ ○ ○ ○ │  →  A 0  ▢
      1  2       │ ○ ○ ○ ○ ○ ○ ○ │       1  ▢
    ━━━━━━━━     └───────────────┘     ━━━━━━━━

Its cells are those of any figure, so pointing, pinning and the arrow keys need nothing of their own.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any, Literal, NamedTuple

from ..panels.cells import cell_key
from ..style.canvas import INK, SOFT, Canvas, Drawing, element, fitted, hatching, moved, rect, text
from ..style.look import NEUTRAL, Labels, sequence_colour
from ..style.text import number, text_width, widest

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

    def keys(self, rows: Container[int | None], cols: Sequence[int]) -> list[str]:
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


Blocks = Mapping[int, Sequence[Thread]]  # by number


@lru_cache
def _dot(state: State, seq: int, size: float, faint: bool = False) -> str:
    """Threads are round, and numbers square. The four states differ in shape as well as in colour."""
    colour = sequence_colour(seq) if state in ("working", "partly wasted") else NEUTRAL
    opacity = {"working": 1, "partly wasted": 0.5, "wasted": 0.15, "idle": 0}[state] * (0.4 if faint else 1)
    outline = {"stroke": INK, "stroke_opacity": 0.3 if state == "idle" else 0.8 * (state != "working")}
    side = size - 3
    dot = rect(1.5, 1.5, side, side, rx=side / 2, fill=colour, fill_opacity=opacity, **outline)
    if "wasted" not in state:
        return dot
    strokes = "M{0:.1f} {2:.1f}L{2:.1f} {0:.1f}M{1:.1f} {3:.1f}L{3:.1f} {1:.1f}"
    ends = (1.5 + side * share for share in (0.03, 0.35, 0.65, 0.97))
    return dot + element("path", d=strokes.format(*ends), stroke=INK, stroke_opacity=0.8)


def _tile(line: DrawnRow, place: int, width: float, height: float, numbered: bool) -> str:
    colour, opacity = (NEUTRAL, 0.1) if line.padding else (sequence_colour(line.seq), 0.4)
    face = rect(0.75, 1, width - 1.5, height - 2, rx=2, fill=colour, fill_opacity=opacity)
    if numbered and line.values:
        face += text(width / 2, height / 2, number(line.values[place]), 14)
    return face


def _draw_array(canvas: Canvas, array: DrawnArray, x: float, height: float) -> float:
    """Draw rows of this height from `x` rightwards, and return their right edge."""
    lines, cols = array.lines, array.cols
    chip = canvas.chip_width(*(line.seq for line in lines))
    left = x + chip + 8 + widest((str(line.row or 0) for line in lines), 12)
    needed = widest((number(value) for line in lines for value in line.values), 14) + 6
    numbered = len(cols) * needed <= 96
    width = max(min(32, 96 // max(len(cols), 1)), needed if numbered else 0)
    right = left + max(width * len(cols), widest((line.words for line in lines), 12))
    canvas.label((left + right) / 2, TOP - 14, array.title, 15, bold=True)

    def draw_line(line: DrawnRow, y: float) -> None:
        if line.row is None:
            return canvas.label((left + right) / 2, y + height / 2, line.words, 12)
        canvas.label(left - 4, y + height / 2, str(line.row), 12, "end")
        whose = f"{'padding after' if line.padding else 'in'} sequence {canvas.labels[line.seq]}"
        for place, col in enumerate(cols):
            value = f" = {number(line.values[place], 6)}" if line.values else ""
            says = f"{array.title}[{line.row},{col}]{value} is {whose}."
            face = _tile(line, place, width, height, numbered)
            canvas.cell(cell_key(array.name, (line.row, col)), face, says, left + place * width, y)
        if line.padding:
            canvas.under.append(hatching(left + 1, y + 1, width * len(cols) - 2, height - 2))

    y = float(TOP)
    for seq, members in groupby(lines, lambda line: line.seq):
        top, own = y, list(members)
        for line in own:
            draw_line(line, y)
            y += height
        canvas.chip_on_bar(x + chip / 2, top, y, seq, min(height - 1, 20))
        canvas.boundary(left, right, top, cut=not own[0].opens)
        canvas.boundary(left, right, y, cut=not own[-1].closes)
    return right


def _draw_blocks(name: str, blocks: Blocks, total: int, size: int) -> Drawing:
    """The blocks, one under another."""
    canvas, width, y, before = Canvas(), ACROSS * size + 8, TOP - 22.0, -1
    for block, threads in blocks.items():
        is_last = total > len(blocks) and block == total - 1
        canvas.label(2, y + 9, f"block {block:,}" + ", the last" * is_last, 13, "start", bold=True)
        if block > before + 1:
            canvas.label(width, y + 9, f"{block - before - 1:,} not drawn ↑", 12, "end")
        height = -(-len(threads) // ACROSS) * size + 8
        canvas.outline(0, y + 19, width, height, rx=8, stroke_opacity=0.55)
        for lane, thread in enumerate(threads):
            face = _dot(thread.state, thread.seq, size, faint=not thread.writes)
            place = 4 + lane % ACROSS * size, y + 23 + lane // ACROSS * size
            canvas.cell(cell_key(name, (block, lane)), face, thread.says, *place)
        y, before = y + height + 21, block
    if not blocks:
        canvas.label(width / 2, TOP + 12, "Nothing is launched.")
    return Drawing(canvas.markup(), width, max(y, TOP + 24))


def _steps(name: str, blocks: Blocks, arrays: Sequence[DrawnArray]) -> dict[str, Any]:
    """What each cell reads. A thread reads rows, and a cell that is written reads its thread."""
    drawn = (key for each in arrays for key in each.keys([line.row for line in each.lines], each.cols))
    reads: dict[str, list[str]] = {key: [] for key in drawn}
    for block, threads in blocks.items():
        for lane, thread in enumerate(threads):
            reads[own := cell_key(name, (block, lane))] = list(thread.reads)
            for key in thread.writes:
                reads[key].append(own)
    return {key: {"labelled": True, "reads": keys} for key, keys in reads.items()}


def draw_launch(
    name: str,
    title: str,
    summary: str,
    source: DrawnArray,
    blocks: Blocks,
    total: int,
    target: DrawnArray,
    labels: Labels,
) -> list[Drawing]:
    """Some `blocks` of the `total` in a launch. A thread's key is `name[block,thread]`.

    What they write is a second drawing, which a narrow screen puts under the first.
    """
    height = max(16, min(28, HEIGHT // max(len(source.lines), len(target.lines), 1)))
    threads = _draw_blocks(name, blocks, total, 15 if max(len(source.cols), len(target.cols)) <= 2 else 13)
    read, written = Canvas(labels), Canvas(labels)
    x = _draw_array(read, source, 2, height) + 26
    read.label(x - 13, TOP + 16, "→", 16)
    read.label(2, 12, title, 17, "start", bold=True)
    read.label(2, 33, summary, fitted(summary, 1.15 * (x + threads.width), 15), "start")
    markup = moved(threads.markup, x, 0) + read.markup()  # the threads come first, so Tab stops at one
    size = x + threads.width + 2, max(threads.height, TOP + height * len(source.lines)) + 4
    first = Drawing(markup, *size, f"{title}. {summary}", steps=_steps(name, blocks, [source, target]))
    written.label(6, TOP + 16, "→", 16)
    size = _draw_array(written, target, 18, height) + 4, TOP + height * len(target.lines) + 4
    return [first, Drawing(written.markup(), *size, f"What the {name} launch writes.")]


def draw_key(state: State) -> Drawing:
    """What one kind of thread looks like."""
    words = element("tspan", state, font_weight=700)
    words += element("tspan", MEANINGS[state], dx=5, fill_opacity=SOFT)
    markup = _dot(state, 0, 17) + element("text", words, x=21, y=13, font_size=13)
    width = text_width(f"{state} {MEANINGS[state]}", 12) + 22
    return Drawing(markup, width, 20, f"A thread that is {state}: {MEANINGS[state]}.", "scale")
