"""Row convolution: a window that looks ahead and stops at a boundary."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Frame, Panel, Sign, Sweep
from lodviz.views import Page, Run, Scenario
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.passes import Pass, pass_settings, show_passes
from lodviz.views.common.reshaping import FILTER, filter_for, filter_panel, input_panel
from lodviz.views.common.summary import BatchSummary
from lodviz.views.common.upstream import upstream

FORWARD = (
    "**Forward.** Each row of `out` mixes its own row of `x` with the next few, column by column. Near the "
    "end of a sequence the window shrinks, because the rows beyond belong to another one. Speech models use "
    "this to look a few frames ahead without waiting for the whole recording."
)
BACKWARD = (
    "**Backward.** `grad_out` says how much the loss changes with each row of `out`. "
    "A row of `x` collects gradient from the *earlier* rows that looked ahead to it, so "
    "`grad_x` is cut short at the *start* of a sequence. Every sequence uses the same filter, so "
    "`grad_filter` sums over all."
)


def convolve(x: K.LoDTensor, filter: np.ndarray, grad_out: K.LoDTensor) -> dict[str, Any]:
    out, pullback = K.vjp(K.row_conv, x, filter)
    grad_x, grad_filter = pullback(grad_out)
    return {"out": out, "grad_x": grad_x, "grad_filter": grad_filter}


def view(scenario: Scenario) -> Viewer:
    x, filter, names = scenario.tensor, filter_for(scenario), scenario.batch.col_labels
    inputs = [input_panel(scenario), filter_panel(filter)]
    forward = Pass([*inputs, Sign("→"), Panel("out", col_labels=names)], [Sweep("out")], FORWARD)
    backward = Pass(
        [
            Panel("grad_out", col_labels=names),
            *([] if scenario["show"] == "both" else [Sign("→")]),  # six panels leave no room for it
            Panel("grad_x", col_labels=names),
            filter_panel(filter, "grad_filter"),
        ],
        [
            Sweep("grad_x"),
            Frame("Each tap's gradient adds up every place where it was used.", makes={"grad_filter": ...}),
        ],
        BACKWARD,
        operands=inputs,
    )
    arguments = {"x": x, "filter": filter, "grad_out": upstream(scenario, K.row_conv(x, filter))}
    run = Run(convolve, arguments, reach=len(filter) - 1, columnwise=True)
    summary = BatchSummary(
        run, scenario.batch, ["filter"], forward=lambda x, filter, **_: {"out": K.row_conv(x, filter)}
    )
    return show_passes(scenario, run, forward, backward, one_row=x.shape[1] == 1, summary=summary)


PAGE = Page(
    "Row_convolution",
    intro="Each row looks a few rows ahead, but never into the next sequence.",
    formula=r"\text{out}_t = \sum_{k\,:\,t+k \,<\, \text{end}} \text{filter}_k \odot x_{t+k}",
    settings=[FILTER, *pass_settings("both")],
    view=by_sequence(view),
    by_sequence=True,
    functions=["row_conv"],
    timed=lambda scenario: {"op": "row_conv", "taps": len(scenario["filter"])},
)
