"""GPU threads: what a GPU does with the visitor's batch, from the launch code alone."""

from lodviz import kernels as K
from lodviz.figure import Figure
from lodviz.figure.layouts.threads import MEANINGS, draw_key
from lodviz.figure.style.text import count
from lodviz.views import Choice, Page, Prose, Scenario, View, Whole
from lodviz.views.common.reshaping import MAX_TAPS
from lodviz.views.gpu_threads.counts import GATES, OPS, Call, counts_view
from lodviz.views.gpu_threads.launch import Side

HINT = "Each circle is a thread. Point at one to outline what it reads (solid) and writes (dashed)."
LABELS = ("Row convolution", "Pooling (sum)", "Recurrent: RNN", "Recurrent: GRU", "Recurrent: LSTM")
STORIES = {
    "row_conv": "**Row convolution has a thread for each number of `out`.** It reads its own row of `x`, the "
    "next few, and the filter. Padding adds rows, and so it adds threads, whose results are thrown away.",
    "sequence_pool": "**Pooling has a thread for each column of each sequence,** which walks down that "
    "column and adds it up. Padding lengthens every walk to that of the longest sequence.",
    "recurrent": "**A recurrent layer has a block for each sequence, longest first, and a thread for each "
    "hidden unit.** An earlier launch has multiplied every row of `x` by the input weights, which gave `a`. "
    "The threads drawn here walk through the steps together, since each needs all of the last state, `h`. "
    "Padding makes every block take as many steps as the longest sequence.",
}


def _notes(ragged: Side, padded: Side, cut: bool) -> str:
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


def view(scenario: Scenario) -> View:
    x, op, taps, hidden = scenario.tensor, scenario["op"], scenario["taps"], scenario["hidden"]
    call, seq = Call(op, x.shape[1], taps, hidden), min(scenario.seq or 0, max(x.lod.sequences - 1, 0))
    ragged, padded = (Side(x, call, seq, padded) for padded in (False, True))
    (left, left_cut), (right, right_cut) = ragged.draw(), padded.draw()
    states = [state for state in MEANINGS if state != "partly wasted" or op != "row_conv"]
    return View(
        Figure([[left, right], [draw_key(states)]], hint=HINT),
        Prose(notes) if (notes := _notes(ragged, padded, left_cut or right_cut)) else None,
        Prose(STORIES["recurrent" if op in GATES else op]),
        *counts_view(op, x.lod.lengths, call.width, taps, hidden).blocks,
    )


PAGE = Page(
    "GPU_threads",
    lede=f"A GPU runs one small function in many **threads** at once. It starts them in **blocks**, "
    f"here of {K.BLOCK}, and never part of a block. This page needs no GPU.",
    settings=[
        Choice("op", "Operator", "row_conv", dict(zip(OPS, LABELS, strict=True))),
        Whole("taps", "Taps in the filter", 2, 1, MAX_TAPS, when=("op", "row_conv")),
        Whole("hidden", "Hidden units", 3, 1, 128, when=("op", *GATES)),
    ],
    view=view,
    functions=list(OPS),
    wide=True,
    by_sequence=True,
    timed=lambda scenario: {name: scenario[name] for name in ("op", "taps", "hidden")},
)
