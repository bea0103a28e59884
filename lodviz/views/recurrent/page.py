"""Recurrent unrolling: sort, step through a shrinking batch, unsort, and send the gradient back."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lodviz.figure import Excerpt
from lodviz.inputs import limits
from lodviz.inputs.formulas.cells import CELLS
from lodviz.views import Choice, Code, Page, Prose, Real, Scenario, Switch, Text, View, Whole
from lodviz.views.common.chosen import Viewer, by_excerpt, by_sequence
from lodviz.views.common.summary import BatchSummary
from lodviz.views.common.upstream import UPSTREAM
from lodviz.views.recurrent.batch import FUSED, Unrolled
from lodviz.views.recurrent.picture import LanesFigure
from lodviz.views.recurrent.setup import run_batch, within_limits
from lodviz.views.recurrent.unrolled import in_parts

NOTES = Prose(
    "**Why sort?** With the longest first, the sequences still running are always the top lanes, so each "
    "step is one dense product on a slice. No work is spent on padding, and no padding can leak into a "
    "final state. States and gates are numbered in that order, step by step, as `K.unpack` gives it.\n\n"
    "**Backward.** A state is used twice, as an output and by the next step, so its gradient is a sum of "
    "two. The batch that shrank on the way forward grows on the way back."
)
OVERFLOW = (
    "Some numbers here are no longer finite. A state that is multiplied by more than 1 at each step "
    "overflows on a long sequence: that is why real cells limit it with tanh."
)
LATEX = {
    "simple": r"h_t = w \, h_{t-1} + x_t",
    "rnn": r"h_t = \tanh(W x_t + U h_{t-1} + b)",
    "gru": r"h_t = (1 - z_t) \, n_t + z_t \, h_{t-1}",
    "lstm": r"c_t = f_t \, c_{t-1} + i_t \, g_t,\ \ h_t = o_t \tanh c_t",
    "own": r"h_t = \text{step}(x_t, h_{t-1})",
}


def _code(scenario: Scenario) -> list[Any]:
    cell = scenario["cell"]
    if cell not in FUSED:
        return [Code(scenario["formula"])] * (cell == "own")
    said = f"These lines run as the step of `K.dynamic_rnn`, and `K.{cell}` is one kernel for them."
    return [Prose(f"{said} Paste them into *Your own formulas* to change them."), Code(CELLS[cell].formula)]


def view(scenario: Scenario) -> Viewer:
    def run_on(excerpt: Excerpt) -> tuple[Unrolled, BatchSummary, bool]:
        batch = run_batch(scenario, excerpt)
        forward = None if batch.run.f is in_parts else batch.forward
        summary = BatchSummary(
            batch.run, batch.data, batch.spec.weights, forward=forward, labels=excerpt.labels
        )
        x, out = (np.isfinite(batch.run.tensors[name].data).all() for name in ("x", "out"))
        return batch, summary, bool(scenario["cell"] == "simple" and x and not out)

    run_with = by_excerpt(partial(within_limits, scenario), run_on)

    def at(seq: int | None) -> View:
        batch, summary, overflows = run_with(seq)
        excerpt, note = batch.excerpt, batch.excerpt.note
        return View(
            LanesFigure([], batch=batch, seq=seq, run=batch.run, excerpt=excerpt, heatmaps=summary.heatmaps),
            Prose(f"This page runs {note}. `import kernels` has no such limit.") if note else None,
            OVERFLOW if overflows else None,
            summary.alone(excerpt.place_of(seq or 0)),
            summary.table(),
            *_code(scenario),
            NOTES,
        )

    return at


_WEIGHTED = ("cell", *FUSED, "own")

PAGE = Page(
    "Recurrent_unrolling",
    intro="Sort by length, then step through a batch that shrinks.",
    formula=lambda scenario: LATEX[scenario["cell"]],
    settings=[
        Choice(
            "cell",
            "Cell",
            "simple",
            {
                "simple": "Simple: h = w·h + x",
                "rnn": "RNN",
                "gru": "GRU",
                "lstm": "LSTM",
                "own": "Your own formulas",
            },
        ),
        Real("w", "Weight w", 2.0, -10, 10, step=0.5, when=("cell", "simple")),
        Text(
            "formula",
            "One formula a line",
            "h = tanh(x @ W + h @ U)",
            lines=6,
            limit=limits.FORMULA_CHARACTERS,
            when=("cell", "own"),
            help="`x` or `x_t` is the input. A name read before it is assigned is a state. A name never "
            "assigned is a weight. The output is `y`, or else `h`. Use `+ - * / @ **`, `tanh`, `sigmoid`, "
            "`relu`, `exp`, `log`, `sqrt`, `concat(a, b)` and `a, b = split(v)`.",
        ),
        Whole("hidden", "Hidden size", 1, 1, 8, when=_WEIGHTED),
        Whole("seed", "Seed of the weights", 42, 0, 2**32 - 1, when=_WEIGHTED),
        Choice("boot", "Boot states", "count", {"count": "Counting", "zeros": "Zeros"}),
        Switch("reverse", "Reverse", False, help="Read each sequence from its last row to its first."),
        replace(UPSTREAM[0], options={**UPSTREAM[0].options, "final": "Final states only"}),
        *UPSTREAM[1:],
    ],
    view=by_sequence(view),
    by_sequence=True,
    functions=FUSED,
    # The simple cell is the plain RNN without its tanh, and only a built-in layer has GPU kernels.
    timed=lambda scenario: {
        "op": {"simple": "rnn", "own": "dynamic_rnn"}.get(scenario["cell"], scenario["cell"]),
        "hidden": scenario["hidden"],
    },
)
