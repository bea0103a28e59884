"""GPU threads: what a GPU does with the visitor's batch, from the launch code alone."""

from dataclasses import KW_ONLY, dataclass

from propcache.api import cached_property

from lodviz import kernels as K
from lodviz.figure import Figure, Panel, fits
from lodviz.figure.layouts.maps import draw_batch, draw_heatmaps
from lodviz.figure.layouts.threads import MEANINGS, draw_key
from lodviz.figure.panels.excerpt import inner_range
from lodviz.figure.panels.matrix import Matrix, locate
from lodviz.figure.panels.panel import Index
from lodviz.figure.style.canvas import Drawing
from lodviz.figure.style.text import count
from lodviz.views import Choice, Page, Prose, Scenario, View, Whole
from lodviz.views.common.reshaping import MAX_TAPS
from lodviz.views.gpu_threads.counts import GATES, OPS, OpSizes, count_tables
from lodviz.views.gpu_threads.launch import MAX_COLS, LaunchWindow, rows_drawn
from lodviz.views.gpu_threads.writing.exercises import EXERCISES

HINT = "Each circle is a thread. Point at one to outline what it reads (solid) and writes (dashed)."
LABELS = ("Row convolution", "Pooling (sum)", "Recurrent: RNN", "Recurrent: GRU", "Recurrent: LSTM")
CHOICES = dict(zip(OPS, LABELS, strict=True)) | {name: each.title for name, each in EXERCISES.items()}
EXPLANATIONS = {
    "row_conv": "**Row convolution has a thread for each number of `out`.** It reads its own row of `x`, the "
    "next few, and the filter. Padding adds rows, and so it adds threads, whose results are thrown away.",
    "sequence_pool": "**Pooling has a thread for each column of each sequence,** which walks down that "
    "column and adds it up. With padding, every thread adds as many rows as the longest sequence has.",
    "recurrent": "**A recurrent layer has a block for each sequence, longest first, and a thread for each "
    "hidden unit.** An earlier launch has multiplied every row of `x` by the input weights, which gave `a`. "
    "The threads drawn here take each step together, since each needs the whole previous state, `h`. "
    "Padding makes every block take as many steps as the longest sequence.",
}


def _notes(ragged: LaunchWindow, padded: LaunchWindow, cut: bool) -> str:
    notes = []
    if ragged.place is not None and len(ragged.launches) > 1:
        notes.append(f"The picture is of launch {ragged.place + 1} of {len(ragged.launches):,}.")
        if ragged.in_pieces:
            notes.append("Long sequences are pooled in pieces, and the pieces are pooled again.")
        elif ragged.place + 1 < len(ragged.launches):
            notes.append(f"It takes the first {ragged.launches[ragged.place].numbers['end_step']:,} steps.")
    if cut:
        lod = ragged.lod
        notes.append(
            f"Drawn: a window at sequence {ragged.labels[ragged.seq]}, of "
            f"{count(lod.sequences, 'sequence')} and {count(lod.rows, 'row')}. Faint threads work elsewhere. "
            "All counts are of the whole batch."
        )
    if padded.first:
        notes.append(
            "The padded batch is too large to lay out, so its rows and blocks are numbered from sequence "
            f"{padded.labels[padded.first]}."
        )
    return " ".join(notes)


@dataclass(frozen=True, eq=False, repr=False)
class ThreadsFigure(Figure):
    """The ragged launch beside the padded one. Pointing at the heatmap of `x` moves the window of both."""

    _: KW_ONLY
    x: K.LoDTensor
    call: OpSizes

    @cached_property
    def sides(self) -> list[LaunchWindow]:
        window = self.first_step, self.first_col
        return [LaunchWindow(self.x, self.call, self.seq or 0, padded, *window) for padded in (False, True)]

    @cached_property
    def halves(self) -> list[tuple[list[Drawing], bool]]:
        return [side.draw() for side in self.sides]

    @property
    def is_cut(self) -> bool:
        return any(cut for _, cut in self.halves)

    @cached_property
    def _drawings(self) -> list[list[Drawing]]:
        lod, seq, maps = self.x.lod, self.seq or 0, []
        if not fits(lod) or (lod.rows and self.x.shape[1] > MAX_COLS):
            own, size = inner_range(lod.offsets, range(seq, seq + 1)), rows_drawn(self.call.width)
            rows = own[self.first_step :][: size if self.call.op == "row_conv" else 1]
            window = rows, range(self.first_col, self.first_col + MAX_COLS)
            maps = [[draw_batch(lod, seq)], draw_heatmaps([Matrix(Panel("x", self.x))], own, seq, window)]
        states = [state for state in MEANINGS if state != "partly wasted" or self.call.op != "row_conv"]
        launches = [drawing for half, _ in self.halves for drawing in half]
        return [*maps[:1], launches, list(map(draw_key, states)), *filter(None, maps[1:])]

    def _is_of_x(self, name: str, index: Index) -> bool:
        return name == "x" and len(index) == 2 and all(at < size for at, size in zip(index, self.x.shape))

    def has_cell(self, name: str, index: Index) -> bool:
        drawn = Figure([drawings for drawings, _ in self.halves])
        return self._is_of_x(name, index) or drawn.has_cell(name, index)

    def sequence_at(self, name: str, index: Index) -> int | None:
        seq = locate(self.x.lod.offsets, index[0]) if self._is_of_x(name, index) else None
        return None if seq == self.seq else seq

    def pointing_at(self, name: str, index: Index) -> Figure:
        if not self._is_of_x(name, index):
            return self.replace(point=(name, index))
        step = max(index[0] - int(self.x.lod.offsets[self.seq or 0]), 0)
        return self.replace(first_step=step, first_col=index[1], point=("ragged_x", index))


def view(scenario: Scenario) -> View:
    x, op, taps, hidden = scenario.tensor, scenario["op"], scenario["taps"], scenario["hidden"]
    if op in EXERCISES:  # lodviz/ui/kernel_editor.py draws the rest
        return View(Prose(EXERCISES[op].task))
    call, seq = OpSizes(op, x.shape[1], taps, hidden), min(scenario.seq or 0, max(x.lod.sequences - 1, 0))
    # A row convolution opens on the end of the sequence, since that is where its threads differ.
    step = int(x.lod.lengths[seq]) - rows_drawn(call.width) // 2 if op == "row_conv" and len(x.data) else 0
    figure = ThreadsFigure([], x=x, call=call, seq=seq, first_step=max(step, 0), hint=HINT)
    ragged, padded = figure.sides
    return View(
        figure,
        Prose(notes) if (notes := _notes(ragged, padded, figure.is_cut)) else None,
        Prose(EXPLANATIONS["recurrent" if op in GATES else op]),
        *count_tables(call, x.lod.lengths),
    )


def _timed(scenario: Scenario) -> dict[str, object]:
    op = EXERCISES[scenario["op"]].op if scenario["op"] in EXERCISES else scenario["op"]
    return {"op": op, "taps": scenario["taps"], "hidden": scenario["hidden"]}


PAGE = Page(
    "GPU_threads",
    intro=f"A GPU runs one small function in many **threads** at once. It starts them in whole "
    f"**blocks**, here of {K.BLOCK} threads each.",
    settings=[
        Choice("op", "Operator", "row_conv", CHOICES),
        Whole("taps", "Taps in the filter", 2, 1, MAX_TAPS, when=("op", "row_conv")),
        Whole("hidden", "Hidden units", 3, 1, 128, when=("op", *GATES)),
    ],
    view=view,
    functions=list(OPS),
    wide=True,
    by_sequence=True,
    timed=_timed,
)
