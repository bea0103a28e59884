"""Joining the traces of a run's parts, and splitting a weight's gradient into shares."""

from collections.abc import Collection, Sequence

from lodviz import kernels as K

from ..panels.cells import Cells, cell_key
from ..panels.panel import Cell
from ..style.text import number
from .arithmetic import DIGITS, CellFacts, gather
from .run import OUTSIDE, Run, TraceResult

ELSEWHERE = "is computed outside the window. Move the window there to follow it."
TOO_LONG = "takes too many operations to follow one by one."
ALONE = "is what this sequence gives when it is run alone."
REST = "is the rest. Choose one to see its share."


def join(traces: Sequence[TraceResult], drawn: list[Cell], results: Collection[str]) -> dict[str, CellFacts]:
    """As `gather`. An input of one part may be a result of another."""
    if len(traces) == 1:
        return gather(traces[0], drawn)
    steps: dict[str, CellFacts] = {}
    for place, traced in enumerate(traces):
        for key, step in gather(traced._replace(tag=f".{place}"), drawn).items():
            steps.setdefault(key, {}).update(step)
    if not steps:
        return steps
    why = OUTSIDE if all(traced.trace for traced in traces) else TOO_LONG
    for name, index in drawn:
        steps.setdefault(cell_key(name, index), {})["why"] = why
    for key, step in steps.items():
        if "parts" in step:
            step.pop("input", None), step.pop("why", None)
        elif key.rpartition("[")[0] in results:
            step.pop("input", None), step.setdefault("why", ELSEWHERE)
        elif "label" not in step:
            step.pop("why", None), step.setdefault("input", True)
    return steps


def shared_sums(run: Run, seq: int, panels: list[Cells], steps: dict[str, CellFacts]) -> dict[str, CellFacts]:
    """A weight's gradient that is too long a sum to trace, as the chosen sequence's share and the rest."""
    found: dict[str, CellFacts] = {}
    per_sequence = [cells.matrix.panel.name for cells in panels if cells.matrix.panel.per_sequence]
    for cells in panels:
        name, whole = cells.matrix.panel.name, cells.matrix.array
        weight = run.inputs.get(name.removeprefix("grad_")) if name in run.results else None
        if weight is None or isinstance(weight, K.LoDTensor) or cells.window.own is not None:
            continue
        for index in cells.indices:
            if "why" in steps.get(key := cell_key(name, index), {}):
                own = run.alone(seq, per_sequence)[name][index]
                found |= share_and_rest(key, float(whole[index]), float(own), cells.matrix.labels[seq])
    return found


def share_and_rest(key: str, total: float, own: float, label: str) -> dict[str, CellFacts]:
    """One cell of a weight's gradient, as a sum of what one sequence adds and what the others do."""
    first, second = f"#own {key}", f"#rest {key}"
    return {
        key: {"value": number(total, DIGITS), "parts": [{"key": first}, " + ", {"key": second}]},
        first: {"value": number(own, DIGITS), "label": f"sequence {label}", "why": ALONE},
        second: {"value": number(total - own, DIGITS), "label": "the others", "why": REST},
    }
