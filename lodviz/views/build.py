"""Build: the visitor's tensor nested, flat and padded. No kernel runs here, so it never waits for Numba."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel
from lodviz.figure.panels.panel import Layout
from lodviz.figure.style.text import count
from lodviz.inputs.sources import FILE
from lodviz.views import Page, Prose, Run, Scenario, Stats, View
from lodviz.views.common.reshaping import columns_for

_WHY = Prose(
    "Sentences and recordings differ in length. **Padding** them costs memory and time, and it leaks into "
    "the results wherever a mask is forgotten. A **LoD tensor** keeps only the real rows, end to end. Its "
    "**offsets** say where each sequence starts and ends, so an operator can stop there. LoD means *level of "
    "detail*: offsets can nest, as words do in sentences and sentences in paragraphs."
)


def measure(x: K.LoDTensor) -> dict[str, Any]:
    """Count the rows that x stores, and those that padding every sequence to the longest would add."""
    lengths = x.lod.lengths
    padded_rows = len(lengths) * int(lengths.max(initial=0))
    return {
        "flat": x,
        "lengths": lengths,
        "padded_rows": padded_rows,
        "padding_rows": padded_rows - len(x.data),
    }


def _waste(run: Run) -> Stats:
    padded, padding = run.results["padded_rows"], run.results["padding_rows"]
    return Stats(
        {
            "Rows with a LoD": f"{padded - padding:,}",
            "Rows when padded": f"{padded:,}",
            "Wasted on padding": f"{count(padding, 'row')} ({padding / max(padded, 1):.0%})",
        }
    )


def _panel(scenario: Scenario, layout: Layout, title: str) -> Panel:
    batch = scenario.batch
    return Panel(
        "x", batch.tensor, title, layout=layout, row_labels=batch.row_labels, col_labels=batch.col_labels
    )


def view(scenario: Scenario) -> View:
    run = Run(measure, {"x": scenario.tensor})
    panels = [
        _panel(scenario, "nested", "Nested: as you think of it"),
        _panel(scenario, "flat", "Flat: as it is stored"),
        _panel(scenario, "padded", "Padded: the usual way"),
    ]
    figure = Figure([panels], columns=columns_for(scenario.tensor))
    picture, note = [figure, _levels(scenario.tensor.lod)], scenario.batch.note or None
    # How a file was understood is the first thing that its owner should check.
    blocks = [note, *picture] if scenario.source.kind == FILE else [*picture, note]
    return View(*blocks, _waste(run), _WHY, run=run)


def _levels(lod: K.LoD) -> str:
    lines = [
        f"Level {level} counts {'rows' if level == len(lod) - 1 else f'the sequences of level {level + 1}'}: "
        f"offsets {K.brief(offsets)}, lengths {K.brief(np.diff(offsets))}"
        for level, offsets in enumerate(lod)
    ]
    return "\n".join(lines)


PAGE = Page(
    "Build",
    intro="**Double-click a number, or drag a boundary.** Every page uses your tensor.",
    formula=r"\text{sequence } i = \text{rows}\big[\,\text{offsets}[i] : \text{offsets}[i+1]\,\big]",
    view=view,
)
