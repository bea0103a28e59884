"""The grid: ragged tensors drawn the same way in the app, in notebooks and in exported files.

Name the tensors of a function, and every number explains itself on hover and click:

>>> import numpy as np, kernels as K
>>> def conv(x, filter):
...     out, pullback = K.vjp(K.row_conv, x, filter)
...     grad_x, grad_filter = pullback(np.ones((5, 1)))
...     return {"out": out, "grad_x": grad_x, "grad_filter": grad_filter}
>>> x = K.LoDTensor(np.arange(1.0, 6.0).reshape(5, 1), [[0, 3, 5]])
>>> figure = Figure.traced(
...     conv,
...     {"x": x, "filter": np.array([[1.0], [10.0]])},
...     [["x", Panel("filter", role="weight"), Sign("→"), "out", Panel("grad_x", role="gradient")]],
...     frames=[Sweep("out"), Frame("Now the gradient flows back.", makes={"grad_x": ...})],
... )
>>> figure.tensors["out"].data.ravel().tolist()
[21.0, 32.0, 3.0, 54.0, 5.0]

Show it with `lodviz.ui.stage.show_figure(figure, key)`, or `figure.save("conv.html")` (or ".svg").
`Figure([[Panel("x", x)]])` draws without tracing. `figure.replace(point=("out", (2, 0)), large=True)`
opens on one cell's arithmetic, at presenter size.

| To show                          | Use                                                                |
| sequences side by side           | Panel("x", x, layout="nested") or layout="padded"                  |
| a real padded array              | Panel("padded", array, layout="padded", lengths=lengths)           |
| one row a sequence               | Panel("h_n", h_n, row_seq="each"); once sorted, row_seq=order      |
| time-major rows                  | Panel("packed", K.unpack(x)); or by hand, row_seq= and row_groups= |
| time running to the right        | layout="steps", for a LoDTensor or for time-major rows             |
| gates or context blocks          | col_groups={"r": 2, "z": 2, "n": 2}; row_groups for w_ih           |
| wrong beside right               | Panel("wrong", wrong, marked=~np.isclose(wrong.data, right.data))  |
| a Jacobian                       | role="gradient", layout="blocks", with row_seq= and col_seq=       |
| blocks and threads of a launch   | threads.draw_launch, whose Drawing stands in a row as a Panel does |
| a Plotly chart in the same look  | style_chart, Labels, DIVERGING                                     |

Wherever cells are named, give a list of index tuples and whole row numbers, a boolean mask, or `...`.

An animation is a list of frames. Usually `Frame(caption, makes={name: rows})` is enough: those cells are
blank till then, the trace lights what they read, and rows that were only copied fly into place.
`Sweep(name)` makes one such frame a row. The figure opens on the complete picture.

Large tensors need no special care: the figure draws an overview and a window, and traces only the
sequences in it. Give arguments with one row a sequence `row_seq="each"`, so that they are cut to match.
With `seq=N` it draws that sequence instead. `Run` and `Part` say how to trace a long or wide one.
"""

from .figure import Figure
from .panels.chosen import fits
from .panels.excerpt import Excerpt
from .panels.panel import About, Panel, Sign
from .style.look import DIVERGING, NEUTRAL, PALETTE, Labels, sequence_colour, sequence_label, style_chart
from .tracing.animation import Frame, Sweep
from .tracing.parts import Part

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
    "Part",
    "Sign",
    "Sweep",
    "fits",
    "sequence_colour",
    "sequence_label",
    "style_chart",
]
