"""Pictures of ragged tensors, drawn the same way in the app, in notebooks and in exported files.

Name the tensors of a run, and every number explains itself when it is pointed at:

>>> from lodviz import kernels as K
>>> x = K.LoDTensor([[1.0], [2.0], [3.0]], [[0, 2, 3]])
>>> run = Run(K.row_conv, {"x": x, "filter": [[1.0], [10.0]]})
>>> figure = Figure.of_run(run, [["x", "filter", Sign("→"), "out"]], frames=[Sweep("out")])
>>> figure.payload["frames"][1]["caption"]
'Row 1 of out (sequence A) reads x row 1 and filter row 0. A boundary blocks x row 2 and filter row 1.'

`Figure([[Panel("x", x)]])` draws without tracing. `Panel` lists the ways to draw a tensor, and `Frame` is one
step of an animation. Of a large tensor, a figure draws an overview and a window, and traces only the window.
"""

from .figure import Figure
from .panels.chosen import fits
from .panels.excerpt import Excerpt
from .panels.panel import About, Panel, Sign
from .style.look import DIVERGING, NEUTRAL, PALETTE, Labels, sequence_colour, sequence_label, style_chart
from .tracing.animation import Frame, Sweep
from .tracing.run import Run

__all__ = [
    "DIVERGING",
    "NEUTRAL",
    "PALETTE",
    "About",
    "Excerpt",
    "Figure",
    "Frame",
    "Labels",
    "Panel",
    "Run",
    "Sign",
    "Sweep",
    "fits",
    "sequence_colour",
    "sequence_label",
    "style_chart",
]
