"""Forward, backward or both: the choice that keeps an operator page's picture on one screen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lodviz.figure import Figure, Frame, Panel, Sign, Sweep
from lodviz.inputs.settings import Setting
from lodviz.views import Choice, Prose, Run, Scenario, View
from lodviz.views.common.chosen import Viewer
from lodviz.views.common.reshaping import columns_for
from lodviz.views.common.summary import BatchSummary
from lodviz.views.common.upstream import UPSTREAM


@dataclass(frozen=True)
class Pass:
    """One direction's panels, its part of the animation, and the words under the picture.

    `operands` are forward panels that a backward pass reads. They are drawn when it is shown alone.
    `under` is a second row of panels.
    """

    panels: Sequence[Panel | Sign]
    frames: Sequence[Frame | Sweep]
    notes: str
    operands: Sequence[Panel] = ()
    under: Sequence[Panel] = ()


def pass_settings(default: str = "forward") -> list[Setting]:
    """`show`, then the upstream gradient, which only a backward pass needs."""
    options = {"forward": "Forward", "backward": "Backward", "both": "Both"}
    choice, *others = UPSTREAM
    choice = replace(choice, when=("show", "backward", "both"))
    return [Choice("show", "Pass", default, options), choice, *others]


def _side_by_side(row: Sequence[Panel | Sign]) -> list[Panel | Sign]:
    """Few wide panels fit on a line, so the result comes before the weights."""
    first, *others = (item for item in row if isinstance(item, Panel))
    return [first, Sign("→"), *sorted(others, key=lambda panel: panel.role == "weight")]


def show_passes(
    scenario: Scenario,
    run: Run,
    forward: Pass,
    backward: Pass,
    *,
    one_row: bool = False,
    summary: BatchSummary | None = None,
    options: Callable[[int], Mapping[str, Any]] = lambda seq: {},
    more: Callable[[int | None], Sequence[Any]] = lambda seq: (),
) -> Viewer:
    """Draw the passes that the visitor chose, with `more` blocks under their notes.

    `options` gives the figure's options for a chosen sequence.
    """
    shown = {"forward": [forward], "backward": [backward], "both": [forward, backward]}[scenario["show"]]
    rows = [[*row] for each in shown for row in (each.panels, each.under) if row]
    rows[0][:0] = shown[0].operands
    x = run.arguments.get("x")
    columns = None if x is None else columns_for(x)
    if x is not None and columns:
        rows = [*(_side_by_side(each.panels) for each in shown), [*shown[0].operands]]
        tensors = sum(isinstance(item, Panel) and item.role != "weight" for item in rows[0])
        columns = 1 if tensors > 3 else 3 if tensors <= 2 and len(x.lod) == 1 else 2  # what fits on a line
    figure = Figure.of_run(
        run,
        [[item for row in rows for item in row]] if one_row else [row for row in rows if row],
        frames=[frame for each in shown for frame in each.frames],
        columns=columns,
        heatmaps=summary.heatmaps if summary else (),
    )
    notes = Prose("\n\n".join(each.notes for each in shown))

    def at(seq: int | None) -> View:
        grid = figure if seq is None else figure.replace(seq=seq, **options(seq))
        return View(grid, notes, *more(seq), summary and summary.alone(seq), summary and summary.table())

    return at
