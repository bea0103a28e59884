"""A checked formula, and the interpreter that runs it. Gradients come from the library's tape."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lodviz import kernels as K
from lodviz.inputs import limits

from .syntax import ELEMENTWISE, Assignment, Node, parse, refusal
from .widths import Widths

MAX_STATES = 4
MAX_PARAMETERS = 16
MAX_PARAMETER_CELLS = 50_000


@dataclass(frozen=True)
class Step:
    """One step of a recurrent cell. Make one with `read_step`.

    states: the width of each name that is read before its line has run.
    results: the width of every name that a line computes for each sequence, states included.
    parameters: the shape of each name that no line assigns, x aside.
    output: the name of the result that the step emits.
    operations, cells: roughly what one step costs, and the memory that it takes for one sequence.
    """

    lines: tuple[Assignment, ...]
    states: dict[str, int]
    results: dict[str, int]
    parameters: dict[str, tuple[int, ...]]
    output: str
    operations: int
    cells: int

    def run(
        self, given: Mapping[str, Any], watch: Callable[[str, Any], Any] = lambda name, value: value
    ) -> dict[str, Any]:
        """Every name's value after one step, from x, the states and the parameters.

        Each new value passes through `watch(name, value)` before later lines read it.
        """
        values = dict(given)
        for line in self.lines:
            whole = _evaluate(line.tree, values)
            for place, name in enumerate(line.names):
                width = whole.shape[-1] // len(line.names)
                part = whole[:, place * width : (place + 1) * width] if len(line.names) > 1 else whole
                values[name] = watch(name, part)
        return values


def _evaluate(node: Node, values: Mapping[str, Any]) -> Any:
    operands = [_evaluate(operand, values) for operand in node.operands]
    match node.op:
        case "number":
            return node.detail
        case "name":
            return values[node.detail]
        case "@":
            name, transposed = node.detail
            return K.mul(operands[0], values[name], trans_b=transposed)
        case "columns":
            return operands[0][:, slice(*node.detail)]
        case "concat":
            return K.concatenate(operands, axis=1)
    return ELEMENTWISE[node.op](*operands)


def read_step(text: str, width: int, hidden: int) -> Step:
    """Check a formula for an x that is `width` wide. Raises ValueError, naming the line at fault."""
    lines = parse(text, hidden)
    widths = Widths(lines, width, hidden)
    if not widths.states:
        raise K.InputError(
            "The formula has no state. A line must read its own last result, as in h = h + x. "
            "A product needs its sign: write h @ U, since Uh is one name."
        )
    limits.check("states in the formula", len(widths.states), MAX_STATES, "Join some, and use split.")
    line_of = {name: line.number for line in lines for name in line.names}
    results = {name: int(widths.values[name].width) for name in line_of if widths.values[name].has_rows}
    output = next((name for name in ("y", "h") if name in line_of), list(results)[-1])
    if output not in results:
        raise refusal(line_of[output], f"{output} is the output, so it must depend on x or on a state.")
    shapes = {name: tuple(map(int, shape)) for name, shape in widths.parameters.items()}
    limits.check("parameters in the formula", len(shapes), MAX_PARAMETERS, "Join some, and use split.")
    cells = sum(map(math.prod, shapes.values()))
    limits.check("numbers in the parameters", cells, MAX_PARAMETER_CELLS, "Make them narrower.")
    if not widths.reads_input:
        raise K.InputError("The formula never reads the input, which is called x. Try h = 0.5 * h + x.")
    return Step(
        lines=tuple(lines),
        states={name: size for name, size in results.items() if name in widths.states},
        results=results,
        parameters=shapes,
        output=output,
        operations=len(widths.every) + len(results),
        cells=sum(map(int, widths.every)),
    )
