"""The charts of the Gradients page."""

from collections.abc import Mapping, Sequence

import numpy as np

from lodviz.figure import NEUTRAL, PALETTE, style_chart
from lodviz.figure.panels.matrix import spread
from lodviz.figure.style.plotting import go

_MAX_POINTS = 1_000
_DASHES = ("solid", "dash", "dot")
_POWERS_OF_TEN = {"type": "log", "exponentformat": "power"}


def _lines(x: Sequence[float], curves: Mapping[str, Sequence[float]], mode: str) -> go.Figure:
    chart = go.Figure()
    for colour, dash, (name, y) in zip(PALETTE, _DASHES, curves.items()):
        line = {"color": colour, "dash": dash, "width": 3}
        chart.add_scatter(x=list(x), y=list(y), name=name, mode=mode, line=line, hovertemplate="%{y:.2e}")
    return chart.update_layout(hovermode="x unified").update_yaxes(**_POWERS_OF_TEN)


def error_chart(steps: Sequence[float], errors: Mapping[str, Sequence[float]], chosen: float) -> go.Figure:
    chart = _lines(steps, errors, "lines+markers")
    chart.add_vline(chosen, line={"color": NEUTRAL, "width": 2})
    chart.update_xaxes(title="step ε", dtick=1, **_POWERS_OF_TEN).update_yaxes(title="largest error")
    return style_chart(chart, 260)


def flow_chart(sizes: Mapping[str, np.ndarray]) -> go.Figure:
    steps = range(len(next(iter(sizes.values()))))
    chart = _lines(steps, {name: size.tolist() for name, size in sizes.items()}, "lines")
    chart.add_hline(1, line={"color": NEUTRAL, "width": 1})
    chart.update_xaxes(title="steps back from the last output")
    return style_chart(chart.update_yaxes(title="gradient size, relative to the last step"), 400)


def share_by_length(lengths: np.ndarray, shares: np.ndarray) -> go.Figure:
    """A point for each sequence or, of very many, for evenly spaced ones."""
    seqs = spread(len(lengths), _MAX_POINTS).tolist()
    points = go.Scatter(
        x=lengths[seqs],
        y=shares[seqs],
        mode="markers",
        text=[f"sequence {seq}" for seq in seqs],
        marker={"color": PALETTE[0], "size": 8, "opacity": 0.6},
    )
    some = f", of {len(seqs):,} evenly spaced sequences" * (len(seqs) < len(lengths))
    chart = go.Figure(points).update_layout(xaxis_title=f"length{some}", yaxis_title="share")
    return style_chart(chart.update_yaxes(tickformat=".2~%"))
