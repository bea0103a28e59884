"""The arithmetic of some lanes' cells, under the names and with the numbers of the whole batch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure.lanes import Lane, Network, Vector
from lodviz.figure.panels.cells import cell_key
from lodviz.figure.panels.panel import Index
from lodviz.figure.tracing.arithmetic import CellFacts, gather
from lodviz.figure.tracing.run import MAX_OPERATIONS, TraceResult
from lodviz.views.recurrent.batch import Unrolled
from lodviz.views.recurrent.unrolled import run_steps

TOO_WIDE = "takes too many operations to follow one by one."


def cost(batch: Unrolled, network: Network) -> int:
    """About how many operands one cell's arithmetic has, forward and back."""
    cell = next(network.cells, None)
    numbers = sum(len(vector.values) for vector in cell.vectors.values()) if cell else 1
    return 3 * numbers + 4 * sum(weight.size for weight in batch.weights.values())


def cut_lane(network: Network, lane: Lane, step: int, most: int) -> Lane:
    """The lane, cut down to at most `most` cells near a step."""
    first = max(min(step - network.steps.start - most // 2, len(lane.cells) - most), 0)
    if first:
        lane = replace(lane, before=network.of_states(lane.cells[first], "{}.prev"))
    if first + most < len(lane.cells):
        lane = replace(lane, after=(), arriving=network.of_states(lane.cells[first + most], "grad_{}.prev"))
    return replace(lane, cells=lane.cells[first : first + most])


def _state_of(gradient: Vector) -> str:
    return gradient.name.removeprefix("grad_").removesuffix(".prev" if "." in gradient.name else "_n")


def arithmetic(
    batch: Unrolled, network: Network, lanes: Sequence[Lane], weights: Sequence[tuple[str, Index]]
) -> dict[str, CellFacts]:
    """Steps for these lanes, longest first, and for these cells of the weights and their gradients."""
    spec, cells = batch.spec, [cell for lane in lanes for cell in lane.cells]
    # What each row of the traced arguments and results is in the whole batch.
    by_row: list[str] = [name for name in ("x", "out", "grad_x", "grad_out") if name in batch.run.tensors]
    rows = {name: [cell.vectors[name] for cell in cells] for name in by_row}
    edges: dict[str, list[Vector]] = {}
    for lane in lanes:
        for state, before in zip(spec.states, lane.before):
            edges.setdefault(f"{state}0", []).append(before)
        for gradient in lane.arriving:
            edges.setdefault(f"grad_{_state_of(gradient)}_n", []).append(gradient)
    given = batch.arguments_for([[cell.vectors["x"].row or 0 for cell in lane.cells] for lane in lanes])
    given |= {name: np.array([vector.values for vector in vectors]) for name, vectors in edges.items()}
    rows |= edges
    keys: list[str] = []

    def in_order(**given: Any) -> Any:
        """Every number as one vector, in the order of computing. So a copy comes after its original."""
        results, log = run_steps(spec.formula, spec.hidden, False, spec.watched, **given)
        made = [
            ([lane.cells[step].vectors[name] for lane in lanes if step < len(lane.cells)], values)
            for (name, step), values in log.items()
            if name.startswith("grad_") or not name.endswith(".prev")
        ]
        made += [(rows[name], results[name].data) for name in ("out", "grad_x")]
        for place, state in enumerate(spec.states if lanes[0].after else ()):
            made.append(([lane.after[place] for lane in lanes], results[f"{state}_n"]))
        keys.extend(
            each.key(col) for vectors, _ in made for each in vectors for col in range(len(each.values))
        )
        sums = {name: results[name] for name in (f"grad_{weight}" for weight in spec.weights)}
        keys.extend(cell_key(name, at) for name in sums for at in np.ndindex(sums[name].shape))
        return np.concatenate(
            [np.ravel(values) for values in (*(values for _, values in made), *sums.values())]
        )

    def named_as(name: str, index: Index) -> str:
        if name == "out":
            return keys[index[0]]
        return rows[name][index[0]].key(index[1]) if name in rows else cell_key(name, index)

    try:
        with K.operation_limit(MAX_OPERATIONS):
            trace = K.trace(in_order, **given)
    except K.TooLargeToExplain:
        vectors = (vector for cell in cells for vector in cell.vectors.values())
        unexplained = [*network.keys(*vectors), *(cell_key(*cell) for cell in weights)]
        return {key: {"why": TOO_WIDE} for key in unexplained}

    shown = {key for cell in cells for key in network.keys(*cell.vectors.values())}
    shown |= {key for lane in lanes for key in network.keys(*lane.after)}
    shown |= {cell_key(*cell) for cell in weights}
    drawn: list[tuple[str, Index]] = [("out", (at,)) for at, key in enumerate(keys) if key in shown]
    for name in rows.keys() & given.keys():
        drawn += [(name, (row, col)) for row, each in enumerate(rows[name]) for col in network.cols(each)]
    drawn += [cell for cell in weights if cell[0] in given]
    steps = gather(TraceResult(trace), drawn, named_as)

    for each in (each for vectors in edges.values() for each in vectors if each.name not in batch.run.inputs):
        for col in range(len(each.values)):  # it is given to the trace, but the batch computed it
            steps.get(each.key(col), {}).pop("input", None)
    return steps
