"""Timings: how much work each way of batching makes. The measured times are drawn below it."""

import numpy as np

from lodviz.figure import NEUTRAL, style_chart
from lodviz.figure.style.plotting import go, make_subplots
from lodviz.kernels.timing import BUCKET, OPERATORS, Workload
from lodviz.views import Choice, Page, Real, Scenario, Switch, View, Whole
from lodviz.views.common.reshaping import MAX_TAPS
from lodviz.views.timings import records
from lodviz.views.timings.charts import COLOURS, DIRECTIONS

_MOST_BARS = 128
_MADE_UP = ("batch", "made_up")


def workload_of(scenario: Scenario) -> Workload:
    sizes = {"taps": scenario["taps"], "hidden": scenario["hidden"] or None}
    if scenario["batch"] == "tensor":
        x = scenario.tensor
        return Workload.of_lengths(scenario["op"], x.lod.lengths, width=x.shape[1], **sizes)
    return Workload(
        *(scenario[name] for name in ("op", "sequences", "mean_length", "skew", "width")), **sizes
    )


def stored_lengths(lengths: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that each layout keeps for each sequence, longest sequence first.

    >>> {layout: int(rows.sum()) for layout, rows in stored_lengths(np.array([100] + [1] * 39)).items()}
    {'ragged': 139, 'padded': 4000, 'bucketed': 3208}
    """
    ragged = np.sort(lengths)[::-1]
    bucketed = ragged[np.arange(len(ragged)) // BUCKET * BUCKET]
    return {"ragged": ragged, "padded": np.full_like(ragged, ragged[0]), "bucketed": bucketed}


def work_picture(lengths: np.ndarray) -> go.Figure:
    stored = stored_lengths(lengths)
    titles = [f"<b>{layout.title()}</b><br>{rows.sum():,} rows" for layout, rows in stored.items()]
    chart = make_subplots(cols=3, shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.04)
    shown = np.linspace(0, len(lengths) - 1, min(len(lengths), _MOST_BARS)).round().astype(int)
    real, steps = stored["ragged"][shown], np.r_[shown, len(lengths)]
    for col, (layout, rows) in enumerate(stored.items(), start=1):
        area = {"x": steps, "mode": "lines", "line": {"shape": "hv", "width": 0}, "hoverinfo": "y+name"}
        chart.add_scatter(
            y=np.r_[real, 0],
            name="real rows",
            fill="tozeroy",
            fillcolor=COLOURS[layout],
            row=1,
            col=col,
            **area,
        )
        hatch = {"shape": "/", "fgcolor": NEUTRAL, "bgcolor": "rgba(0,0,0,0)", "size": 7, "solidity": 0.25}
        chart.add_scatter(
            y=np.r_[rows[shown], 0],
            name="with padding",
            fill="tonexty",
            fillpattern=hatch,
            row=1,
            col=col,
            **area,
        )
    chart.update_xaxes(showticklabels=False, showgrid=False)
    chart.update_xaxes(title_text="sequences, longest first; hatched is padding", col=2)
    chart.update_yaxes(title_text="steps", col=1)
    chart.update_annotations(font_size=14)
    return style_chart(chart, height=190).update_layout(showlegend=False, margin_t=44)


def view(scenario: Scenario) -> View:
    workload = workload_of(scenario)
    records.trials(workload, scenario["every_op"])  # so that a batch too large is refused beside its field
    empty = scenario.tensor.lod.sequences - workload.sequences if scenario["batch"] == "tensor" else 0
    return View(
        work_picture(workload.lengths), f"Empty sequences are not timed: {empty:,}." if empty else None
    )


PAGE = Page(
    "Timings",
    lede="A ragged batch has fewer rows than a padded one. Whether it takes less time has to be measured.",
    settings=[
        Choice(
            "batch",
            "Batch",
            "made_up",
            {"made_up": "Made up", "tensor": "Yours"},
            help="Yours has the lengths and width of your tensor. Either way the values are random.",
        ),
        Choice("op", "Operator", "row_conv", {op: op for op in OPERATORS}),
        Choice("direction", "Pass", "forward", DIRECTIONS, menu=True),
        Switch(
            "software_gpu",
            "Allow a software GPU",
            False,
            help="With no GPU, time the WebGPU kernels on a driver that imitates one. It runs on the CPU.",
        ),
        Real(
            "skew",
            "Skew of the lengths",
            Workload.skew,
            0,
            2,
            slider=True,
            help="At 0 all are equally long.",
            when=_MADE_UP,
        ),
        Whole("sequences", "Sequences", Workload.sequences, 1, 10_000, when=_MADE_UP),
        Whole("mean_length", "Mean length", Workload.mean_length, 1, 2_000, when=_MADE_UP),
        Whole("width", "Width", Workload.width, 1, 512, when=_MADE_UP),
        Whole(
            "taps",
            "Taps",
            Workload.taps,
            1,
            MAX_TAPS,
            when=("op", "row_conv", "context_projection", "sequence_conv"),
        ),
        Whole(
            "hidden",
            "Hidden size (0: the width)",
            0,
            0,
            512,
            when=("op", "rnn", "gru", "lstm", "dynamic_rnn"),
        ),
        Switch("every_op", "Measure every operator", False),
        Switch("torch", "Measure PyTorch too", False, help="If it is installed on the server."),
    ],
    view=view,
    uses_tensor=("batch", "tensor"),
)
