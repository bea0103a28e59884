"""A trace's explanations of the drawn cells, flattened so that the browser can follow them alone."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lodviz import kernels as K

from ..panels.cells import Cells, cell_key
from ..panels.panel import Cell, Index
from ..style.text import number, printable
from .run import TraceResult

MAX_PARTS = 40_000
DIGITS = 4
_RESULTS = {"+": "sum", "−": "difference", "×": "product", "/": "quotient", "^": "power"}

CellFacts = dict[str, Any]


def gather(
    traced: TraceResult, drawn: Iterable[Cell], named_as: Callable[[str, Index], str] = cell_key
) -> dict[str, CellFacts]:
    """Cell key -> its step, for the drawn cells and then, nearest first, whatever they were made from.

    A step has a `value` and one of: `parts`, its arithmetic; `input`; or `why` it is not explained.
    A named cell also lists what it `reads` and what was `blocked`. An intermediate has a `label` instead.
    `named_as` gives a cell's key, for a picture that does not call it what the trace does.
    """
    trace, placements = traced.trace, traced.placements
    if trace is None:
        return {}
    steps: dict[str, CellFacts] = {}
    waiting: deque[tuple[CellFacts, K.Operand]] = deque()
    # Every step of an RNN calls its results by the same names, so only its identity tells two apart.
    intermediates: dict[int, str] = {}

    def key_of(name: str, index: Index) -> str:
        placement = placements and placements.get(name)
        return named_as(name, placement.moved(index, 1) if placement else index)

    def keys_of(cells: Mapping[str, list[Index]]) -> list[str]:
        return [key_of(name, index) for name, indices in cells.items() for index in indices]

    def visit(operand: K.Operand, named: bool) -> str:
        trusted = placements is None or operand.name in placements
        if named and trusted:
            key, label = key_of(operand.name, operand.cell), {}
        else:
            key = intermediates.setdefault(operand.identity, f"#{len(intermediates)}{traced.tag}")
            label = {"label": _label(operand, excerpt=placements is not None)}
        if key not in steps:
            steps[key] = {"value": number(operand.value, DIGITS), **label}
            waiting.append((steps[key], operand))
        return key

    for name, index in drawn:
        if name not in trace.tensors:
            continue
        if placements is None:
            visit(trace.explain(name, index), named=True)
        elif name in placements and placements[name].is_exact(index):
            visit(trace.explain(name, placements[name].moved(index, -1)), named=True)
        else:
            steps[cell_key(name, index)] = {"why": traced.why_not}

    budget = MAX_PARTS
    while waiting:
        step, operand = waiting.popleft()
        if "label" not in step and operand.name not in trace.results:
            step["input"] = True
        elif budget <= 0:
            step["why"] = "is not traced: this picture has reached its limit of arithmetic."
        else:
            explanation = operand.explain()
            step["parts"] = [
                part if isinstance(part, str) else {"key": visit(part, part.is_named)}
                for part in explanation.parts
            ]
            if "label" not in step:
                step["reads"], step["blocked"] = keys_of(explanation.reads), keys_of(explanation.blocked)
            budget -= len(step["parts"]) + len(step.get("reads", ()))
    return steps


def described(panels: Iterable[Cells]) -> dict[str, CellFacts]:
    """Steps from each panel's `about`: `why` says what a cell is, and pointing at it lights `related`."""
    steps = {}
    for cells in panels:
        panel = cells.matrix.panel
        for index in cells.indices:
            if (about := panel.about and panel.about(index)) is None:  # the trace explains this cell
                continue
            value = number(float(cells.matrix.array[index]), max(panel.digits, DIGITS))
            key, related = cell_key(panel.name, index), [cell_key(*cell) for cell in about.cells]
            steps[key] = {"value": value, "why": printable(about.words), "related": related}
    return steps


def _label(operand: K.Operand, excerpt: bool) -> str:
    if operand.name == "intermediate":
        return _RESULTS.get(operand.operation, operand.operation)
    # In an excerpt its index counts the excerpt's rows, which would mislead.
    return printable(operand.name) if excerpt else cell_key(operand.name, operand.cell)
