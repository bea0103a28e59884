"""A chain of operators: the LoD and the values after each, and the gradient back through all."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Frame, Panel
from lodviz.figure.panels.excerpt import inner_range, outer_range
from lodviz.figure.style.text import count, shorten
from lodviz.figure.tracing.parts import RunPart
from lodviz.inputs import limits
from lodviz.inputs.formulas.cells import layer_shapes, tenths
from lodviz.inputs.formulas.syntax import refusal
from lodviz.views import Page, Prose, Run, Scenario, SettingError, Text, View
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.reshaping import columns_for
from lodviz.views.common.upstream import UPSTREAM, upstream
from lodviz.views.pipeline.chain import PER_ROW, Names, apply, chain, stage_part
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


def _try_stages(scenario: Scenario) -> tuple[Any, list[dict[str, np.ndarray]]]:
    """The last result and each stage's weights. Refuses, by its line, a stage that does not fit."""
    stages, y, weights, cells = scenario["stages"], scenario.tensor, [], 0
    pooled: list[K.LoDTensor] = []
    for place, stage in enumerate(stages, start=1):
        try:
            cells += _cost(stage, y, pooled)
            limits.check("numbers in the stages", cells, limits.CELLS, "Use fewer or narrower stages.")
            made = {f"{name}{place}": w for name, w in _weights_for(stage, y.shape[1]).items()}
            weights.append({name: scenario.edited(name, w) for name, w in made.items()})
            y = apply(stage, pooled, y, *weights[-1].values())
        except K.InputError as error:
            others = scenario.entries["stages"].splitlines()
            del others[stage.line - 1]
            fixes = {f"Remove line {stage.line}": {"stages": "\n".join(others)}} if len(stages) > 1 else None
            raise SettingError("stages", str(refusal(stage.line, error.message)), fixes) from error
    return y, weights


def _names(stages: list[Stage]) -> list[Names]:
    """x and each stage's result, with the name of its gradient."""
    names = ["x", *(f"y{place}" for place in range(1, len(stages) + 1))]
    return [*((name, f"grad_{name}") for name in names[:-1]), (names[-1], "grad_out")]


def _parts(stages: list[Stage], weights: list[dict[str, Any]], tensors: Mapping[str, Any]) -> list[RunPart]:
    """Stages may regroup rows, so in a large batch each is traced by itself, from the run's own numbers."""
    names = _names(stages)
    return [stage_part(*each, tensors) for each in zip(stages, weights, names, names[1:])]


def _own_rows(stages: list[Stage], tensors: Mapping[str, Any], seq: int) -> dict[str, range]:
    """The rows that one sequence of x becomes at each stage."""
    seqs = range(seq, seq + 1)
    rows, names = inner_range(tensors["x"].lod.offsets, seqs), _names(stages)
    found, pooled = dict.fromkeys(names[0], rows), []
    for stage, pair in zip(stages, names[1:]):
        if stage.name == "pool":
            pooled.append((rows, seqs))
            rows = seqs
        if stage.name == "expand":
            rows, seqs = pooled.pop()
        elif stage.name in ("pool", "lod_reset") and isinstance(tensors[pair[0]], K.LoDTensor):
            seqs = outer_range(tensors[pair[0]].lod.offsets, rows)
        found |= dict.fromkeys(pair, rows)
    return found


def _lod(tensor: Any) -> str:
    return shorten(tensor.lod, 60) if isinstance(tensor, K.LoDTensor) else "none"


def _frames(stages: list[Stage], weights: list[dict[str, Any]], tensors: dict[str, Any]) -> Iterator[Frame]:
    names = [name for name, _ in _names(stages)]
    links = list(zip(stages, weights, names, names[1:]))
    for stage, _, before, after in links:
        old, new = (getattr(tensors[name], "lod", None) for name in (before, after))
        change = "The LoD stays as it was." if old == new else f"The LoD becomes {_lod(tensors[after])}."
        change = change if new else "It has no LoD: it is a plain array."
        rows = count(tensors[after].shape[0], "row")
        yield Frame(f"{stage.name} makes {after}, with {rows}. {change}", makes={after: ...})
    yield Frame(
        f"Now backward, from the loss's gradient with respect to {names[-1]}.", makes={"grad_out": ...}
    )
    for stage, own, before, _ in reversed(links):
        caption = f"Back through {stage.name}: grad_{before} has the shape and LoD of {before}."
        caption += " Its weights get their gradients on the way." if own else ""
        yield Frame(caption, makes={f"grad_{name}": ... for name in (before, *own)})


def _panels(
    stages: list[Stage], weights: list[str], tensors: dict[str, Any], labels: Sequence[str] | None
) -> list[list[Panel]]:
    forward, backward = [Panel("x", row_labels=labels)], [Panel("grad_x")]
    for stage, (name, grad) in zip(stages, _names(stages)[1:]):
        row_seq = None if isinstance(tensors[name], K.LoDTensor) else "each"
        forward.append(Panel(name, title=f"{stage.name} → {name}", row_seq=row_seq))
        backward.append(Panel(grad, row_seq=row_seq))
    values, grads = (
        [Panel(name, role="weight") for name in weights],
        [Panel(f"grad_{name}") for name in weights],
    )
    return [forward + values, backward + grads] if len(weights) <= 1 else [forward, backward, values, grads]


def view(scenario: Scenario) -> Viewer:
    x, stages = scenario.tensor, scenario["stages"]
    out, weights = _try_stages(scenario)
    named = {name: weight for own in weights for name, weight in own.items()}
    arguments = {"stages": stages, "x": x, "grad_out": upstream(scenario, out), **named}
    run = Run(chain, arguments, parts=partial(_parts, stages, weights))
    figure = Figure.of_run(
        run,
        _panels(stages, list(named), run.tensors, scenario.batch.row_labels),
        frames=list(_frames(stages, weights, run.tensors)),
        aligned=True,
        columns=columns_for(x),
    )

    def at(seq: int | None) -> View:
        own_rows = {} if seq is None else _own_rows(stages, run.tensors, seq)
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
