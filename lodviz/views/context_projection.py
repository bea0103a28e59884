"""Context projection and sequence convolution: each row's neighbours, side by side."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Frame, Panel, Sign, Sweep
from lodviz.figure.style.text import count
from lodviz.inputs import limits, typed, writing
from lodviz.views import Choice, Page, Run, Scenario, SettingError, Text, Whole
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.passes import Pass, pass_settings, show_passes
from lodviz.views.common.reshaping import input_panel
from lodviz.views.common.upstream import upstream

FORWARD = (
    "**Windows.** Row *t* of `windows` is a few rows of `x` laid side by side. Where the window leaves its "
    "sequence it sees zeros, or *padding rows*: weights that the model learns, which tell it that a "
    "sequence starts or ends here.\n\n"
    "**Convolution.** Once the windows are laid out, a convolution is one matrix product that needs no "
    "offsets. Unlike `row_conv`, it can look back as well as ahead, and it mixes columns."
)
BACKWARD = (
    "**Backward.** A row of `x` was copied into several windows, so it collects a gradient from each. All "
    "sequences share the padding rows and the filter, so their gradients are sums over the batch."
)
START_HELP = "Paddle's context_start. −1 is the row before."


def project(
    x: K.LoDTensor, padding: Any, filter: Any, grad_out: K.LoDTensor, context_length: int, context_start: int
) -> dict[str, Any]:
    def forward(x: K.LoDTensor, padding: Any, filter: Any) -> tuple[Any, Any]:
        windows = K.context_projection(x, context_length, context_start, padding)
        return windows, None if filter is None else K.mul(windows, filter)  # K.sequence_conv does both

    (windows, out), pullback = K.vjp(forward, x, padding, filter)
    grads = pullback((grad_out, None) if filter is None else (None, grad_out))
    named = {"windows": windows, "out": out} | dict(zip(("grad_x", "grad_padding", "grad_filter"), grads))
    return {name: tensor for name, tensor in named.items() if tensor is not None}


def _optional_matrix(text: str) -> np.ndarray | None:
    return typed.matrix(text, flat="column") if text.strip() else None


def view(scenario: Scenario) -> Viewer:
    x, length, start = scenario.tensor, scenario["context_length"], scenario["context_start"]
    rows, width = x.shape
    limits.check("values in the windows", rows * width * length, limits.CELLS, "Shorten the window.")
    before, after = K.padding_rows(length, start)
    padding = filter = None
    if scenario["padding"] == "learned" and before + after:
        padding = np.repeat(-np.arange(1.0, before + after + 1)[:, None], width, axis=1)
        padding = scenario.edited("padding", padding)
    if scenario["op"] == "conv":
        filter = scenario["filter"]
        filter = np.arange(1.0, length * width + 1)[:, None] if filter is None else filter
        if len(filter) != length * width:
            message = (
                f"The filter has {count(len(filter), 'line')}, but it needs {length * width:,}: one for each "
                f"number in a window of {count(length, 'row')} and {count(width, 'column')}."
            )
            raise SettingError("filter", message, {"Use a filter that fits": {"filter": ""}})
        limits.check(
            "values in the result", rows * filter.shape[1], limits.CELLS, "Give filter fewer columns."
        )
        out = K.sequence_conv(x, filter, length, start, padding)
    else:
        out = K.context_projection(x, length, start, padding)

    blocks = {f"t{tap:+d}".replace("-", "−") if tap else "t": width for tap in range(start, start + length)}
    ends = ["before"] * before + ["after"] * after
    forward: list[Panel | Sign] = [input_panel(scenario)]
    backward: list[Panel | Sign] = [
        Panel("grad_out", col_groups=blocks if filter is None else None),
        Sign("→"),
        Panel("grad_x"),
    ]
    frames: list[Frame | Sweep] = [Sweep("windows")]
    weights: dict[str, Any] = {}
    if padding is not None:
        forward.append(Panel("padding", role="weight", row_labels=ends))
        backward.append(Panel("grad_padding", row_labels=ends))
        weights["grad_padding"] = ...
    forward += [Sign("→"), Panel("windows", col_groups=blocks)]
    operands = []
    if filter is not None:
        # With one column, a block is one row, and its name is label enough.
        taps: dict[str, Any] = {"row_labels": list(blocks)} if width == 1 else {"row_groups": blocks}
        operands.append(Panel("filter", role="weight", **taps))
        forward += [Sign("×"), *operands, Sign("="), Panel("out")]
        backward.append(Panel("grad_filter", **taps))
        frames.append(Frame("One matrix product turns every window into an output.", makes={"out": ...}))
        weights["grad_filter"] = ...
    returning: list[Frame | Sweep] = [Sweep("grad_x")]
    if weights:
        returning.append(Frame("Shared weights collect gradient from every sequence.", makes=weights))
    arguments = {"x": x, "padding": padding, "filter": filter, "grad_out": upstream(scenario, out)}
    arguments |= {"context_length": length, "context_start": start}
    return show_passes(
        scenario,
        Run(project, arguments, reach=max(-start, start + length - 1)),
        Pass(forward, frames, FORWARD),
        Pass(backward, returning, BACKWARD, operands),
    )


PAGE = Page(
    "Context_projection",
    intro="Lay each row's neighbours side by side, and a convolution is one product.",
    formula=r"\text{windows}_t = [\,x_{t+s}\;\cdots\;x_{t+s+L-1}\,]",
    settings=[
        Choice("op", "Operator", "projection", {"projection": "Projection", "conv": "Convolution"}),
        Whole("context_length", "Rows in a window, L", 3, 1, 7, slider=True, help="Paddle's context_length."),
        Whole("context_start", "First row, from t: s", -1, -6, 5, slider=True, help=START_HELP),
        Choice("padding", "Outside a sequence", "learned", {"learned": "Padding rows", "zeros": "Zeros"}),
        Text(
            "filter",
            "Filter (empty: 1, 2, 3…)",
            "",
            _optional_matrix,
            lines=2,
            when=("op", "conv"),
            panel="filter",
            write=writing.values,
            help="A line for each column of the windows, a column an output.",
        ),
        *pass_settings(),
    ],
    view=by_sequence(view),
    by_sequence=True,
    functions=["context_projection", "mul"],
    timed=lambda scenario: {
        "op": "sequence_conv" if scenario["op"] == "conv" else "context_projection",
        "taps": scenario["context_length"],
    },
)
