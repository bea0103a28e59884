"""The charts of the Gradients page."""

from collections.abc import Mapping, Sequence

import numpy as np

from lodviz.figure import NEUTRAL, PALETTE, style_chart
from lodviz.figure.style.plotting import go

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
