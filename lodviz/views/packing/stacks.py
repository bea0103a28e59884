"""Batches drawn as stacks of lines. All share one scale, so a stack's area is what it costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lodviz import kernels as K
from lodviz.figure import NEUTRAL, sequence_colour, sequence_label
from lodviz.figure.layouts.drawing import Drawing
from lodviz.figure.style.canvas import INK, Canvas, element, hatching, text
from lodviz.figure.style.look import ink_on
from lodviz.figure.style.text import text_width

WIDTH, HEIGHT, SLOT = 190, 250, 44  # in pixels, at most
LEFT, TOP = 12, 70
MAX_LINES = 125
MAX_BARS = 750


@dataclass(frozen=True)
class Stack:
    """`lod` has two levels: the batch's lines, then the sequences in each, whose numbers are `seqs`."""

    title: str
    lod: K.LoD
    seqs: np.ndarray
    widths: np.ndarray  # the slots in each line

    @property
    def slots(self) -> int:
        return int(self.widths.sum())

    @property
    def wasted(self) -> int:
        return self.slots - self.lod.rows

    def line_of(self, seq: int) -> int:
        """The line that holds a sequence, or its first piece."""
        return int(self.lod[0].searchsorted(np.argmax(self.seqs == seq), "right")) - 1


def draw_stacks(stacks: Sequence[Stack], pointed: Sequence[int | None], clickable: bool) -> list[Drawing]:
    """An arrow marks the `pointed` line of each. Of many lines, every n-th is drawn."""
    most = max(len(stack.widths) for stack in stacks)
    stride = math.ceil(most / MAX_LINES)
    slot = min(SLOT, WIDTH / max(int(stack.widths.max()) for stack in stacks))
    height = min(SLOT, HEIGHT / math.ceil(most / stride))
    return [_draw(stack, line, stride, slot, height, clickable) for stack, line in zip(stacks, pointed)]


def _draw(
    stack: Stack, pointed: int | None, stride: int, slot: float, height: float, clickable: bool
) -> Drawing:
    canvas, lines = Canvas(), range(0, len(stack.widths), stride)
    share = f"{stack.wasted / stack.slots:.{0 if stack.slots <= 100 else 1}%} wasted"
    detail = f"{stack.wasted:,} of {stack.slots:,} slots"
    canvas.label(LEFT, 12, stack.title, 17, "start", bold=True)
    canvas.label(LEFT, 36, share, 20, "start", bold=True)
    canvas.label(LEFT, 57, detail, 13, "start")

    y = float(TOP)
    for width, alike in groupby(stack.widths[::stride].tolist()):
        box = (LEFT, y, width * slot, len(list(alike)) * height)
        canvas.box(*box, fill="none", stroke=INK, stroke_opacity=0.45)
        canvas.under.append(hatching(*box))
        y += box[3]
    for place, line in enumerate(lines):
        bars = _bars(stack, line, MAX_BARS // len(lines))
        canvas.under += [_bar(*bar, TOP + place * height, slot, height, clickable) for bar in bars]
    if slot >= 12 and height >= 12:  # ticks, so that the slots can be counted
        for place, line in enumerate(lines):
            edges = (LEFT + edge * slot for edge in range(1, int(stack.widths[line])))
            canvas.stroke("".join(f"M{x:g} {TOP + (place + 1) * height - 2:g}v-5" for x in edges), 1)
    if pointed is not None:
        middle = TOP + (pointed // stride + 0.5) * height
        canvas.over.append(element("path", d=f"M0 {middle - 6:g}l9 6l-9 6Z"))
    if stride > 1:
        canvas.label(LEFT, y + 13, f"{len(stack.widths):,} lines, 1 in {stride:,} drawn", 13, "start")
    description = f"{stack.title}: {share}, {detail}, in {len(stack.widths):,} lines."
    width = LEFT + max(int(stack.widths.max()) * slot + 2, 150 if stride == 1 else WIDTH)
    return Drawing(canvas.markup(), width, y + (24 if stride > 1 else 4), description, "picture")


def _bars(stack: Stack, line: int, most: int) -> list[tuple[int | None, int, int]]:
    """(sequence, first slot, length) for a line. Past `most`, one nameless bar stands for the rest."""
    first, end = stack.lod[0][line : line + 2].tolist()
    offsets = stack.lod.offsets[first : end + 1] - stack.lod.offsets[first]
    lengths = np.diff(offsets)
    filled = np.flatnonzero(lengths)
    bars: list[tuple[int | None, int, int]] = [
        (int(stack.seqs[first + each]), int(offsets[each]), int(lengths[each])) for each in filled[:most]
    ]
    if len(filled) > most:
        bars.append((None, int(offsets[filled[most]]), int(offsets[-1] - offsets[filled[most]])))
    return bars


def _bar(
    seq: int | None, start: int, length: int, y: float, slot: float, height: float, clickable: bool
) -> str:
    colour = NEUTRAL if seq is None else sequence_colour(seq)
    x, width, gap = LEFT + start * slot, length * slot, 1 if min(height, length * slot) >= 8 else 0
    size = {"width": width - 2 * gap, "height": height - 2 * gap, "rx": 4 * gap}
    bar = element("rect", x=x + gap, y=y + gap, **size, fill=colour)
    if seq is not None and height >= 16 and width >= text_width(sequence_label(seq), 14) + 4:
        bar += text(
            x + width / 2, y + height / 2, sequence_label(seq), 14, font_weight=700, fill=ink_on(colour)
        )
    return element("g", bar, data_seq=str(seq) if clickable and seq is not None else None)
