"""Batches drawn as stacks of lines. A stack's area is what it costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lodviz import kernels as K
from lodviz.figure import NEUTRAL, Labels
from lodviz.figure.style.canvas import INK, Canvas, Drawing, element, hatching, text
from lodviz.figure.style.look import ink_on
from lodviz.figure.style.text import text_width

WIDTH, HEIGHT, SLOT = 190, 250, 44  # in pixels, at most
LEFT, TOP = 12, 70
MAX_LINES = 125
MAX_BARS = 750
FOLD = 10  # the height of each strip, where a line is so long that it is folded into several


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

    def line_of(self, seq: int, piece: int = 0) -> int:
        """The line that holds a piece of a sequence. Past its last piece, that one."""
        places = np.flatnonzero(self.seqs == seq)
        return int(self.lod[0].searchsorted(places[min(piece, len(places) - 1)], "right")) - 1


def draw_stacks(
    stacks: Sequence[Stack], pointed: Sequence[int | None], labels: Labels, clickable: bool
) -> list[Drawing]:
    """An arrow marks the `pointed` line of each. Of many lines, every n-th is drawn."""
    slot = min(SLOT, WIDTH / max(int(stack.widths.max()) for stack in stacks))
    height = min(SLOT, HEIGHT / max(len(stack.widths) for stack in stacks))
    scales = [(slot, height)] * len(stacks)
    if min(slot, height) < 5:  # on one scale some would be hairlines, so each takes the full height
        area = WIDTH * HEIGHT / max(len(stack.widths) * int(stack.widths.max()) for stack in stacks)
        scales = [(area * len(stack.widths) / HEIGHT, HEIGHT / len(stack.widths)) for stack in stacks]
    return [
        _draw(stack, line, *scale, labels, clickable) for stack, line, scale in zip(stacks, pointed, scales)
    ]


def _draw(
    stack: Stack, pointed: int | None, slot: float, line_height: float, labels: Labels, clickable: bool
) -> Drawing:
    stride = math.ceil(len(stack.widths) / MAX_LINES)
    canvas, lines, height = Canvas(), range(0, len(stack.widths), stride), line_height * stride
    longest, wasted = int(stack.widths.max()), stack.slots - stack.lod.rows
    share = f"{wasted / stack.slots:.{0 if stack.slots <= 100 else 1}%} wasted"
    detail = f"{wasted:,} of {stack.slots:,} slots"
    canvas.label(LEFT, 12, stack.title, 17, "start", bold=True)
    canvas.label(LEFT, 36, share, 20, "start", bold=True)
    canvas.label(LEFT, 57, detail, 13, "start")

    y = float(TOP)
    for width, alike in groupby(stack.widths[::stride].tolist()):
        box = (LEFT, y, width * slot, len(list(alike)) * height)
        canvas.box(*box, fill="none", stroke=INK, stroke_opacity=0.45)
        canvas.under.append(hatching(*box))
        y += box[3]
    # A tall line of many sequences reads like text, strip after strip, so that none is a hairline.
    folds = max(min(int(height // FOLD), int(np.diff(stack.lod[0]).max()) // 12), 1)
    strip = longest / folds  # in slots
    for place, line in enumerate(lines):
        top = TOP + place * height
        for seq, start, end in _bars(stack, line, MAX_BARS // len(lines)):
            shapes = ""
            for fold in range(int(start // strip), min(math.ceil(end / strip), folds)):
                first, last = max(start - fold * strip, 0), min(end - fold * strip, strip)
                area = LEFT + first * slot * folds, top + fold * height / folds, (last - first) * slot * folds
                shapes += _bar(*area, height / folds, labels, seq)
            canvas.under.append(
                element("g", shapes, data_seq=str(seq) if clickable and seq is not None else None)
            )
        if folds > 1:
            canvas.stroke(f"M{LEFT} {top:g}h{longest * slot:g}", 2.5)
        elif slot >= 12 and height >= 12:  # ticks, so that the slots can be counted
            edges = (LEFT + edge * slot for edge in range(1, int(stack.widths[line])))
            canvas.stroke("".join(f"M{x:g} {top + height - 2:g}v-5" for x in edges), 1)
    if pointed is not None:
        middle = TOP + (pointed // stride + 0.5) * height
        canvas.over.append(element("path", d=f"M0 {middle - 6:g}l9 6l-9 6Z"))
    if stride > 1:
        canvas.label(LEFT, y + 13, f"{len(stack.widths):,} lines, 1 in {stride:,} drawn", 13, "start")
    description = f"{stack.title}: {share}, {detail}, in {len(stack.widths):,} lines."
    width = LEFT + max(longest * slot + 2, 150 if stride == 1 else WIDTH)
    return Drawing(canvas.markup(), width, y + (24 if stride > 1 else 4), description, "picture")


def _bars(stack: Stack, line: int, most: int) -> list[tuple[int | None, int, int]]:
    """(sequence, start, end) in a line's slots. Past `most`, one nameless bar stands for the rest."""
    first, end = stack.lod[0][line : line + 2].tolist()
    offsets = stack.lod.offsets[first : end + 1] - stack.lod.offsets[first]
    filled = np.flatnonzero(np.diff(offsets))
    bars: list[tuple[int | None, int, int]] = [
        (int(stack.seqs[first + each]), int(offsets[each]), int(offsets[each + 1])) for each in filled[:most]
    ]
    if len(filled) > most:
        bars.append((None, int(offsets[filled[most]]), int(offsets[-1])))
    return bars


def _bar(x: float, y: float, width: float, height: float, labels: Labels, seq: int | None) -> str:
    colour, gap = NEUTRAL if seq is None else labels.colour(seq), 1 if min(height, width) >= 14 else 0
    size = {"width": width - 2 * gap, "height": height - 2 * gap, "rx": 4 * gap}
    bar = element("rect", x=x + gap, y=y + gap, **size, fill=colour)
    if seq is not None and height >= 16 and width >= text_width(labels[seq], 14) + 4:
        bar += text(x + width / 2, y + height / 2, labels[seq], 14, font_weight=700, fill=ink_on(colour))
    return bar
