"""Working out what each name is, and how many columns it has, before anything is allocated.

Only x's width is known at the start. Each operation ties widths together: the two sides of a + b are
equally wide, and concat(a, b) is as wide as both. Whatever that leaves open gets the hidden size.
"""

from dataclasses import dataclass
from typing import NamedTuple

from .syntax import Assignment, Node, refusal

MAX_WIDTH = 256


@dataclass(eq=False)
class Width:
    """A number of columns that may not be known yet. Equal widths all lead to one `root`."""

    line: int
    size: int | None = None
    at_least: int = 0
    same_as: "Width | None" = None

    @property
    def root(self) -> "Width":
        width = self
        while width.same_as:
            width = width.same_as
        return width

    def __int__(self) -> int:
        return self.root.size or 0


class Value(NamedTuple):
    width: Width
    has_rows: bool  # one for each running sequence; whatever is made of weights alone has none


class Widths:
    """The names of a formula: `values` for x, the states and each line, and `parameters` for the rest."""

    def __init__(self, lines: list[Assignment], width: int, hidden: int) -> None:
        self.every: list[Width] = []
        self.states: list[str] = []
        self.parameters: dict[str, tuple[Width, ...]] = {}
        self.reads_input = False
        self._assigned = {name for line in lines for name in line.names}
        self._sums: list[tuple[int, Width, list[Width]]] = []  # (line, a whole, its parts side by side)
        self._line = lines[0].number
        self.values = {"x": Value(self._new(width), True)}
        for line in lines:
            self._assign(line)
        self._solve(hidden)

    def _new(self, size: int | None = None) -> Width:
        self.every.append(Width(self._line, size))
        return self.every[-1]

    def _equate(self, first: Width, second: Width) -> None:
        first, second = first.root, second.root
        if first.size and second.size and first.size != second.size:
            raise refusal(
                self._line,
                f"one side is {first.size} wide and the other {second.size}, but they must match. "
                "A weight matrix changes a width, as in x @ W.",
            )
        if first is not second:
            first.size, first.at_least = first.size or second.size, max(first.at_least, second.at_least)
            second.same_as = first

    def _assign(self, line: Assignment) -> None:
        self._line = line.number
        value = self._value(line.tree)
        if len(line.names) > 1:
            if not value.has_rows:
                raise refusal(self._line, "what is split must depend on x or on a state.")
            part = self._new()
            self._sums.append((self._line, value.width, [part] * len(line.names)))
            value = Value(part, True)
        for name in line.names:
            if name in self.states:
                if not value.has_rows:
                    raise refusal(self._line, f"{name} is a state, so it must depend on x or on a state.")
                self._equate(self.values[name].width, value.width)
            self.values[name] = value

    def _value(self, node: Node) -> Value:
        if node.op == "name":
            return self._named(node.detail)
        operands = [self._value(operand) for operand in node.operands]
        has_rows = [operand.has_rows for operand in operands]
        if node.op in ("@", "columns", "concat") and not all(has_rows):
            what = {"@": "stands before @, as in x @ W,", "columns": "is sliced", "concat": "is joined"}
            raise refusal(self._line, f"what {what[node.op]} must depend on x or on a state.")
        # A number fits any width, so it gets an open one like everything else.
        width = self._new()
        if node.op == "@":
            name, transposed = node.detail
            rows, cols = self._parameter(name, 2)[:: -1 if transposed else 1]
            self._equate(operands[0].width, rows)
            self._equate(cols, width)
        elif node.op == "columns":
            self._slice(operands[0].width, width, *node.detail)
        elif node.op == "concat":
            self._sums.append((self._line, width, [operand.width for operand in operands]))
        else:
            for operand in operands:
                self._equate(width, operand.width)
        return Value(width, any(has_rows))

    def _slice(self, whole: Width, part: Width, start: int, stop: int | None) -> None:
        if stop is None:
            self._sums.append((self._line, whole, [self._new(start), part] if start else [part]))
            return
        part.size = stop - start
        needed = self._new()
        needed.at_least = stop
        self._equate(whole, needed)

    def _named(self, name: str) -> Value:
        self.reads_input |= name == "x"
        if name not in self.values and name not in self._assigned:
            return Value(self._parameter(name, 1)[0], False)
        if name not in self.values:  # read before its line has run, so this is the previous step's
            self.states.append(name)
            self.values[name] = Value(self._new(), True)
        return self.values[name]

    def _parameter(self, name: str, axes: int) -> tuple[Width, ...]:
        if name == "x" or name in self._assigned:
            raise refusal(self._line, f"after @ comes a weight matrix, and {name} is not one.")
        if name not in self.parameters:
            self.parameters[name] = tuple(self._new() for _ in range(axes))
        if len(self.parameters[name]) != axes:
            raise refusal(self._line, f"{name} is used both as a matrix and as a vector. Use two names.")
        return self.parameters[name]

    def _solve(self, hidden: int) -> None:
        while unknown := [width.root for width in self.every if not int(width)]:
            if not any(_settle(whole, parts) for _, whole, parts in self._sums):
                # Parts first: four gates of the hidden size make the whole, and not the other way round.
                wholes = {whole.root for _, whole, _ in self._sums}
                chosen = next((width for width in unknown if width not in wholes), unknown[0])
                chosen.size = chosen.at_least or hidden
        for line, whole, parts in self._sums:
            if int(whole) != sum(map(int, parts)):
                sizes = " + ".join(str(int(part)) for part in parts)
                raise refusal(line, f"a value {int(whole)} wide does not divide into {sizes} columns.")
        for width in self.every:
            if int(width) > MAX_WIDTH:
                raise refusal(width.line, f"a value here is wider than the limit, {MAX_WIDTH} columns.")
        for width in reversed(self.every):
            if width.at_least > int(width) and width.same_as:
                raise refusal(width.line, f"a slice ends at {width.at_least}, but the width is {int(width)}.")


def _settle(whole: Width, parts: list[Width]) -> bool:
    """Fill in one unknown of whole = sum of parts, if the rest decides it."""
    unknown = [part.root for part in parts if not int(part)]
    known = sum(map(int, parts))
    if not int(whole) and not unknown:
        whole.root.size = known
    elif int(whole) and len(set(unknown)) == 1:
        unknown[0].size = max((int(whole) - known) // len(unknown), 1)
    else:
        return False
    return True
