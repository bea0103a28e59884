"""A chain of operators: the LoD and the values after each, and the gradient back through all."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Frame, Panel
from lodviz.figure.panels.excerpt import inner_range, outer_range
from lodviz.figure.style.text import count, shorten
from lodviz.inputs import limits
from lodviz.inputs.formulas.cells import layer_shapes, tenths
from lodviz.inputs.formulas.syntax import refusal
from lodviz.inputs.sources import Batch
from lodviz.views import Page, Prose, Run, Scenario, SettingError, Text, View
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.reshaping import columns_for
from lodviz.views.common.upstream import UPSTREAM, upstream
from lodviz.views.pipeline.chain import PER_ROW, StageCall, apply, chain, stage_part
from lodviz.views.pipeline.stages import STAGES, Stage, parse

MAX_WIDTH = 4096
MAX_WEIGHT_CELLS = 1_000_000

EXAMPLES = {
    "Regroup": "row_conv 1 10\nlod_reset every 3\npool sum",
    "Classifier": "gru 2\npool last\nlinear 1",
    "Expand": "reverse\npool max\nexpand",
    "Two levels": "lod_reset every 2\npool max\nlod_reset every 2\ngru 1\npool last",
}
MANUAL = Prose(
    "| Stage | What it does |\n|---|---|\n"
    + "\n".join(f"| `{example}` | {does} |" for example, does in STAGES.values() if does)
)


def _weights_for(stage: Stage, width: int) -> dict[str, np.ndarray]:
    if stage.name == "row_conv":
        return {"filter": np.repeat(np.array(stage.numbers)[:, None], width, axis=1)}
    shapes: dict[str, tuple[int, ...]] = {}
    if stage.name == "linear":
        shapes = {"w": (width, *stage.integers)}
    elif stage.name in ("rnn", "gru", "lstm"):
        shapes = layer_shapes(stage.name, width, *stage.integers)
    limits.check("weights", sum(map(math.prod, shapes.values())), MAX_WEIGHT_CELLS, "Make it narrower.")
    return tenths(shapes, seed=42)


def _cost(stage: Stage, y: Any, pooled: list[K.LoDTensor]) -> int:
    """How many numbers the stage will make. Raises ValueError if it cannot follow `y`."""
    rows, width = y.shape
    if stage.name not in (*PER_ROW, "expand") and not isinstance(y, K.LoDTensor):
        raise K.InputError(
            f"{stage.name} needs sequences, but pooling has left no level. Add lod_reset or expand before it."
        )
    if stage.name == "expand":
        if not pooled or pooled[-1].lod.sequences != rows:
            raise K.InputError("expand undoes a pool, and no pool before it is left to undo.")
        rows = pooled[-1].lod.rows
    elif stage.name == "lod_reset" and not stage.word and stage.integers[0] and sum(stage.integers) == rows:
        offsets = K.brief(np.cumsum([0, *stage.integers]))
        raise K.InputError(f"offsets start at 0. If these are lengths, type the offsets {offsets}.")
    elif stage.name == "pool":
        rows = y.lod.sequences
    elif stage.name == "context":
        width *= stage.integers[0]
    elif stage.name in ("rnn", "gru", "lstm", "linear"):
        width = stage.integers[0] * (1 if stage.name == "linear" else 6)  # the gates are saved too
    limits.check("columns", width, max(MAX_WIDTH, y.shape[1]), "Make it narrower.")
    return rows * width


def _try_stages(scenario: Scenario) -> tuple[Any, list[StageCall]]:
    """The last result, and each stage's call. Refuses, by its line, a stage that does not fit."""
    stages, y, calls, cells, before = scenario["stages"], scenario.tensor, [], 0, ("x", "grad_x")
    pooled: list[K.LoDTensor] = []
    for place, stage in enumerate(stages, start=1):
        try:
            cells += _cost(stage, y, pooled)
            limits.check("numbers in the stages", cells, limits.CELLS, "Use fewer or narrower stages.")
            made = {f"{name}{place}": w for name, w in _weights_for(stage, y.shape[1]).items()}
            weights = {name: scenario.edited(name, w) for name, w in made.items()}
            y = apply(stage, pooled, y, *weights.values())
        except K.InputError as error:
            others = scenario.entries["stages"].splitlines()
            del others[stage.line - 1]
            fixes = {f"Remove line {stage.line}": {"stages": "\n".join(others)}} if len(stages) > 1 else None
            raise SettingError("stages", str(refusal(stage.line, error.message)), fixes) from error
        after = f"y{place}", f"grad_y{place}" if place < len(stages) else "grad_out"
        calls.append(StageCall(stage, weights, before, after))
        before = after
    return y, calls


def _own_rows(calls: list[StageCall], tensors: Mapping[str, Any], seq: int) -> dict[str, range]:
    """The rows that one sequence of x becomes at each stage."""
    seqs = range(seq, seq + 1)
    rows = inner_range(tensors["x"].lod.offsets, seqs)
    found, pooled = {"x": rows, "grad_x": rows}, []
    for stage, _, _, (y, grad_y) in calls:
        if stage.name == "pool":
            pooled.append((rows, seqs))
            rows = seqs
        if stage.name == "expand":
            rows, seqs = pooled.pop()
        elif stage.name in ("pool", "lod_reset") and isinstance(tensors[y], K.LoDTensor):
            seqs = outer_range(tensors[y].lod.offsets, rows)
        found[y] = found[grad_y] = rows
    return found


def _frames(calls: list[StageCall], tensors: dict[str, Any]) -> Iterator[Frame]:
    for stage, _, (x, _), (y, _) in calls:
        old, new = (getattr(tensors[name], "lod", None) for name in (x, y))
        change = "The LoD stays as it was." if old == new else f"The LoD becomes {shorten(new, 60)}."
        change = change if new else "It has no LoD: it is a plain array."
        rows = count(tensors[y].shape[0], "row")
        yield Frame(f"{stage.name} makes {y}, with {rows}. {change}", makes={y: ...})
    yield Frame(f"Now backward, from the loss's gradient with respect to {y}.", makes={"grad_out": ...})
    for stage, weights, (x, grad_x), _ in reversed(calls):
        caption = f"Back through {stage.name}: {grad_x} has the shape and LoD of {x}."
        caption += " Its weights get their gradients on the way." if weights else ""
        yield Frame(caption, makes={f"grad_{name}": ... for name in (x, *weights)})


def _panels(calls: list[StageCall], tensors: dict[str, Any], batch: Batch) -> list[list[Panel]]:
    forward, backward = [Panel("x", row_labels=batch.row_labels)], [Panel("grad_x")]
    for stage, _, _, (y, grad_y) in calls:
        row_seq = None if isinstance(tensors[y], K.LoDTensor) else "each"
        forward.append(Panel(y, title=f"{stage.name} → {y}", row_seq=row_seq))
        backward.append(Panel(grad_y, row_seq=row_seq))
    weights = [Panel(name, role="weight") for call in calls for name in call.weights]
    grads = [Panel(f"grad_{weight.name}") for weight in weights]
    return [forward + weights, backward + grads] if len(weights) <= 1 else [forward, backward, weights, grads]


def view(scenario: Scenario) -> Viewer:
    x, (out, calls) = scenario.tensor, _try_stages(scenario)
    weights = {name: weight for call in calls for name, weight in call.weights.items()}
    arguments = {"stages": scenario["stages"], "x": x, "grad_out": upstream(scenario, out), **weights}
    run = Run(chain, arguments, parts=lambda tensors: [stage_part(call, tensors) for call in calls])
    panels, frames = _panels(calls, run.tensors, scenario.batch), list(_frames(calls, run.tensors))
    figure = Figure.of_run(run, panels, frames=frames, aligned=True, columns=columns_for(x))

    def at(seq: int | None) -> View:
        own_rows = {} if seq is None else _own_rows(calls, run.tensors, seq)
        return View(figure.replace(seq=seq, own_rows=own_rows), MANUAL)

    return at


PAGE = Page(
    "Pipeline",
    intro="The LoD travels forward with the values, and back with the gradient.",
    formula=r"\text{grad}_{n-1} = \text{grad}_n \, \partial y_n / \partial y_{n-1}",
    settings=[
        Text(
            "stages",
            "One stage a line",
            EXAMPLES["Regroup"],
            parse,
            lines=5,
            limit=limits.FORMULA_CHARACTERS,
            help=MANUAL.markdown,
        ),
        *UPSTREAM,
    ],
    view=by_sequence(view),
    by_sequence=True,
    functions=["row_conv", "gru", "sequence_softmax"],
)
