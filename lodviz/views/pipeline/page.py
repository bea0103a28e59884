"""A chain of operators: the LoD and the values after each, and the gradient back through all."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Frame, Panel, Part
from lodviz.figure.panels.excerpt import held, holding
from lodviz.figure.style.text import count, shorten
from lodviz.inputs import limits
from lodviz.inputs.formulas.cells import layer_shapes, tenths
from lodviz.inputs.formulas.syntax import refusal
from lodviz.views import Page, Prose, Run, Scenario, SettingError, Text, View
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.reshaping import columns_for
from lodviz.views.common.upstream import UPSTREAM, upstream
from lodviz.views.pipeline.stages import STAGES, Stage, parse

MAX_WIDTH = 4096
MAX_WEIGHT_CELLS = 1_000_000
PER_ROW = ("linear", "tanh", "sigmoid", "relu", "lod_reset", "expand")  # these need no LoD
MIX_COLUMNS = ("context", "rnn", "gru", "lstm", "linear")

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


def apply(stage: Stage, pooled: list[K.LoDTensor], x: Any, *weights: Any) -> Any:
    """One stage. `pooled` holds what each pool took in, until an expand undoes it."""
    match stage.name:
        case "row_conv":
            return K.row_conv(x, *weights)
        case "lod_reset" if stage.word == "every":
            return K.lod_reset(x, target_lod=[*range(0, x.shape[0], *stage.integers), x.shape[0]])
        case "lod_reset":
            return K.lod_reset(x, target_lod=stage.integers)
        case "context":
            return K.context_projection(x, *stage.integers)
        case "rnn" | "gru" | "lstm":
            return getattr(K, stage.name)(x, *weights, reverse=stage.word == "reverse")[0]
        case "pool":
            pooled.append(x)
            return K.sequence_pool(x, stage.word)
        case "expand":
            before, rows = pooled.pop(), x.data if isinstance(x, K.LoDTensor) else x
            return before.with_data(K.sequence_expand(rows, before))
        case "softmax":
            return K.sequence_softmax(x)
        case "reverse":
            return K.sequence_reverse(x)
        case "linear":
            return K.mul(x, *weights)
    return {"tanh": K.tanh, "sigmoid": K.sigmoid, "relu": K.relu}[stage.name](x)


def copied(tensor: Any) -> Any:
    """lod_reset shares its input's memory. A copy lets a trace tell the two tensors apart."""
    return tensor.with_data(tensor.data + 0) if isinstance(tensor, K.LoDTensor) else tensor + 0


def chain(stages: list[Stage], x: K.LoDTensor, grad_out: Any, **weights: np.ndarray) -> dict[str, Any]:
    """Stage n makes y<n>, with the weights whose names end in n. The chain rule is the second loop."""
    results, way_back, y = {}, [], x
    pooled: list[K.LoDTensor] = []
    for place, stage in enumerate(stages, start=1):
        own = [name for name in weights if name.endswith(str(place))]
        y, pullback = K.vjp(partial(apply, stage, pooled), y, *(weights[name] for name in own))
        y = results[f"y{place}"] = copied(y)
        way_back.append((pullback, [f"y{place - 1}" if place > 1 else "x", *own]))
    grad = grad_out
    for pullback, names in reversed(way_back):
        grad, *of_weights = map(copied, pullback(grad))
        results |= {f"grad_{name}": each for name, each in zip(names, [grad, *of_weights])}
    return results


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
    if stage.name not in PER_ROW and not isinstance(y, K.LoDTensor):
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


def rehearse(scenario: Scenario) -> tuple[Any, list[dict[str, np.ndarray]]]:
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


def _names(stages: list[Stage]) -> list[tuple[str, str]]:
    """x and each stage's result, with the name of its gradient."""
    names = ["x", *(f"y{place}" for place in range(1, len(stages) + 1))]
    return [*((name, f"grad_{name}") for name in names[:-1]), (names[-1], "grad_out")]


def _parts(stages: list[Stage], weights: list[dict[str, Any]], tensors: Mapping[str, Any]) -> list[Part]:
    """Stages may regroup rows, so in a large batch each is traced by itself, from the run's own numbers."""
    names = _names(stages)
    return [_part(*each, tensors) for each in zip(stages, weights, names, names[1:])]


def _part(
    stage: Stage,
    weights: dict[str, Any],
    before: tuple[str, str],
    after: tuple[str, str],
    tensors: Mapping[str, Any],
) -> Part:
    (x, grad_x), (y, grad_y) = before, after
    per_sequence = {"pool": after, "expand": before}.get(stage.name, ())
    ragged = tensors[y if stage.name == "expand" else x]
    offsets = ragged.lod.offsets if isinstance(ragged, K.LoDTensor) else [0, len(ragged)]
    given = {name: K.data_of(tensors[name]) for name in (x, grad_y)}
    given |= {name: K.LoDTensor(given[name], [offsets]) for name in given.keys() - set(per_sequence)}

    def both_ways(**named: Any) -> dict[str, Any]:
        def forward(x: Any) -> Any:
            # A reset changes no value, and `grad_y` lends an expand its offsets.
            return (
                x if stage.name == "lod_reset" else apply(stage, [named[grad_y]], x, *map(named.get, weights))
            )

        out, pullback = K.vjp(forward, named[x])
        return {y: copied(out), grad_x: copied(pullback(K.data_of(named[grad_y]))[0])}

    reach = None
    if stage.name in PER_ROW and stage.name != "expand":
        reach = 0
    elif stage.name == "row_conv":
        reach = len(stage.numbers) - 1
    elif stage.name == "context":
        reach = max(-stage.integers[1], sum(stage.integers) - 1)
    return Part(both_ways, given | weights, [y, grad_x], per_sequence, reach, stage.name not in MIX_COLUMNS)


def _own_rows(stages: list[Stage], tensors: Mapping[str, Any], seq: int) -> dict[str, range]:
    """The rows that one sequence of x becomes at each stage."""
    seqs = range(seq, seq + 1)
    rows, names = held(tensors["x"].lod.offsets, seqs), _names(stages)
    found, pooled = dict.fromkeys(names[0], rows), []
    for stage, pair in zip(stages, names[1:]):
        if stage.name == "pool":
            pooled.append((rows, seqs))
            rows = seqs
        if stage.name == "expand":
            rows, seqs = pooled.pop()
        elif stage.name in ("pool", "lod_reset") and isinstance(tensors[pair[0]], K.LoDTensor):
            seqs = holding(tensors[pair[0]].lod.offsets, rows)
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
    forward = [Panel("x", row_labels=labels)]
    backward = [Panel("grad_x", role="gradient")]
    for place, stage in enumerate(stages, start=1):
        name = f"y{place}"
        row_seq = None if isinstance(tensors[name], K.LoDTensor) else "each"
        grad = "grad_out" if place == len(stages) else f"grad_{name}"
        forward.append(Panel(name, title=f"{stage.name} → {name}", row_seq=row_seq))
        backward.append(Panel(grad, role="gradient", row_seq=row_seq))
    values = [Panel(name, role="weight") for name in weights]
    grads = [Panel(f"grad_{name}", role="gradient") for name in weights]
    return [forward + values, backward + grads] if len(weights) <= 1 else [forward, backward, values, grads]


def view(scenario: Scenario) -> Viewer:
    x, stages = scenario.tensor, scenario["stages"]
    out, weights = rehearse(scenario)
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
    lede="The LoD travels forward with the values, and back with the gradient.",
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
