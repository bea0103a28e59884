"""From the page's settings to a run of the whole batch."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Excerpt, fits
from lodviz.inputs import limits
from lodviz.inputs.formulas import Step, read_step
from lodviz.inputs.formulas.cells import CELLS, layer_shapes, tenths
from lodviz.inputs.formulas.widths import MAX_WIDTH
from lodviz.views import Run, Scenario, SettingError
from lodviz.views.common.reshaping import part_of
from lodviz.views.common.upstream import upstream, upstream_kind
from lodviz.views.recurrent.batch import FUSED, CellSpec, Unrolled
from lodviz.views.recurrent.unrolled import fused, in_parts, unroll

MAX_GATES = 6  # drawn inside a cell; any others can still be followed in the arithmetic
# A formula takes a few Python calls an operation at each step, so this keeps a repaint to a second or two.
MAX_STEP_OPERATIONS = 20_000
MAX_PARTS = 8  # of a batch whose values on the way would not fit in memory together


def _formula(scenario: Scenario) -> str:
    return scenario["formula"] if scenario["cell"] == "own" else CELLS[scenario["cell"]].formula


def _read(scenario: Scenario, width: int) -> Step:
    try:
        step = read_step(_formula(scenario), min(width, MAX_WIDTH), scenario["hidden"])
        _refuse_clashes(step)
    except ValueError as error:
        raise SettingError("formula", str(error)) from error
    return step


def _refuse_clashes(step: Step) -> None:
    """Panels are found by name, so the visitor's names must differ from those that the page makes."""
    made = ("{}0", "{}0_sorted", "{}_n", "grad_{}", "grad_{}0", "grad_{}_n")
    names = Counter(["formula", "hidden", "reverse", "watched", "x_steps", "out", "grad_out", "grad_x"])
    names.update(pattern.format(state) for state in step.states for pattern in made)
    names.update([*step.parameters, *(f"grad_{name}" for name in step.parameters)])
    names.update([*step.states, *_own_gates(step), *(f"grad_{name}" for name in _own_gates(step))])
    for name, uses in names.items():
        if uses > 1:
            raise K.InputError(f"This page uses the name {name} for a tensor of its own. Choose another.")


def _own_gates(step: Step) -> list[str]:
    """The last few values that are not states, and always the output."""
    others = [name for name in step.results if name not in step.states and not name.startswith("grad_")]
    kept = sorted(others, key=lambda name: name == step.output)[-MAX_GATES:]
    return [name for name in others if name in kept]


def _rows_at_once(scenario: Scenario, step: Step) -> int:
    fused_cells = max(scenario.tensor.shape[1], 8 * scenario["hidden"])
    return limits.CELLS // (fused_cells if scenario["cell"] in FUSED else step.cells)


def within_limits(scenario: Scenario, seq: int | None) -> Excerpt:
    """As much of the tensor as can be run in reasonable time and memory."""
    width = scenario.tensor.shape[1]
    step = _read(scenario, width)
    steps = at_once = _rows_at_once(scenario, step)
    rows = MAX_PARTS * at_once
    if scenario["cell"] not in FUSED:
        width, steps = min(width, MAX_WIDTH), min(at_once, MAX_STEP_OPERATIONS // step.operations)
        rows = min(rows, limits.CELLS // max(step.results.values()))
    return Excerpt.within(
        scenario.tensor, seq, rows=rows, sequences=rows, steps=min(steps, rows), cols=range(width)
    )


def _spec(scenario: Scenario, step: Step, weights: list[str]) -> CellSpec:
    kind, formula, hidden = scenario["cell"], _formula(scenario), scenario["hidden"]
    gates = _own_gates(step) if kind == "own" else list(CELLS[kind].gates)
    text = [line.partition("#")[0].strip() for line in formula.splitlines()]
    drawn = [*gates, *step.states]
    lines = {name: text[line.number - 1] for line in step.lines for name in line.names if name in drawn}
    source = "grad_out"
    if scenario["upstream"] == "final":
        source = f"grad_{step.output if step.output in step.states else list(step.states)[-1]}_n"
    blocks = dict.fromkeys(gates, hidden) if kind in FUSED and gates else None
    return CellSpec(
        kind, formula, hidden, scenario["reverse"], list(step.states), lines, weights, source, blocks
    )


def _boot_states(scenario: Scenario, step: Step, seqs: np.ndarray) -> dict[str, Any]:
    # 1, 2, 3 and so on, so that a boot state given to the wrong sequence would show.
    first = (seqs % 9 + 1.0) / (1 if scenario["cell"] == "simple" else 10)
    first *= scenario["boot"] == "count"
    return {f"{name}0": np.repeat(first[:, None], size, 1) for name, size in step.states.items()}


def _grad_out(scenario: Scenario, excerpt: Excerpt, width: int) -> np.ndarray:
    if scenario["upstream"] == "row":  # which is counted in the visitor's tensor
        is_row = excerpt.rows == min(scenario["upstream_row"], excerpt.batch.rows - 1)
        return scenario.edited("grad_out", np.outer(is_row, np.ones(width)))
    return upstream(scenario, np.empty((len(excerpt.rows), width)))


def run_batch(scenario: Scenario, excerpt: Excerpt) -> Unrolled:
    part = part_of(scenario.batch, excerpt)
    kind, hidden, x = scenario["cell"], scenario["hidden"], part.tensor
    step = _read(scenario, x.shape[1])
    weights = tenths(
        layer_shapes(kind, x.shape[1], hidden) if kind in FUSED else step.parameters, scenario["seed"]
    )
    if kind == "simple":
        weights["w"][:] = scenario["w"]
    spec = _spec(scenario, step, list(weights))
    made = _boot_states(scenario, step, excerpt.seqs) | weights
    given = {"x": x} | {name: scenario.edited(name, tensor) for name, tensor in made.items()}
    ends = [name.format(state) for state in spec.states for name in ("{}0", "{}_n", "grad_{}0", "grad_{}_n")]

    # The quickest way to the results is a fused kernel, if the cell has one.
    formula = {"formula": spec.formula, "hidden": hidden, "reverse": spec.reverse, "watched": []}
    f: Any
    f, settings = (fused, {"cell": kind, "reverse": spec.reverse}) if kind in FUSED else (unroll, formula)
    quick = partial(f, **settings | {"reverse": False})
    if fits(x.lod) and x.shape[1] <= MAX_WIDTH:  # then the downloads can hold the gates and the states, too
        f, settings = unroll, formula | {"watched": list(spec.lines)}
    elif x.lod.rows > (rows := _rows_at_once(scenario, step)):
        f, settings = in_parts, {"_run": f, "_rows": rows, "_ends": ends, **settings}

    if spec.upstream != "grad_out":
        state = spec.upstream.removeprefix("grad_").removesuffix("_n")
        given[spec.upstream] = scenario.edited(spec.upstream, np.ones_like(given[f"{state}0"]))
    elif upstream_kind(scenario) == "squares":
        given["grad_out"] = upstream(scenario, f(**settings, **given)["out"])
    else:
        given["grad_out"] = x.with_data(_grad_out(scenario, excerpt, step.results[step.output]))
    run = Run(f, settings | given, per_sequence=ends)
    return Unrolled(spec, run, quick, excerpt, part)
