"""From text to a tree that holds only known operations, of bounded size and depth."""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.settings import quoted

MAX_NODES = 200
MAX_DEPTH = 30
MAX_EXPONENT = 8
MAX_NUMBER = 1e30

FUNCTIONS = {f.__name__: f for f in (K.tanh, K.sigmoid, K.relu, K.exp, K.log, K.sqrt)}
# Whatever acts cell by cell.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "negative": operator.neg,
    **FUNCTIONS,
}
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_CALLABLE = (*FUNCTIONS, "concat", "split")
_OTHER_CHARACTER = re.compile(r"[^A-Za-z0-9_ \t+\-*/@=()\[\],:;.]")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,15}")


@dataclass(frozen=True)
class Node:
    """One operation and its operands. `op` is a key of ELEMENTWISE, "concat", or one with a `detail`:

    "number": its value.  "name": the name.  "@": (matrix's name, transposed).  "columns": (start, stop).
    """

    op: str
    operands: tuple["Node", ...] = ()
    detail: Any = None


@dataclass(frozen=True)
class Assignment:
    """`names = tree`. Several names share the tree's columns equally."""

    number: int
    names: tuple[str, ...]
    tree: Node


def refusal(line: int, message: str) -> K.InputError:
    return K.InputError(f"Line {line}: {message}")


def parse(text: str, hidden: int) -> list[Assignment]:
    """The formula's lines. Arithmetic on plain numbers, of which H (`hidden`) is one, is done here."""
    limits.check("characters in the formula", len(text), limits.FORMULA_CHARACTERS, "Shorten it.")
    # The page's own formulas call the input x_t. A formula that assigns that name keeps it for itself.
    inputs = {"x"} if re.search(r"(?m)(^|;)[\w ,]*\bx_t\b[\w ,]*[-+*/@]*=", text) else {"x", "x_t"}
    reader = _Reader(hidden, inputs)
    for number, line in enumerate(text.splitlines(), start=1):
        reader.read(number, line.partition("#")[0].strip())
    if not reader.lines:
        raise K.InputError("The formula computes nothing. Try h = tanh(x @ W + h @ U).")
    return reader.lines


class _Reader:
    def __init__(self, hidden: int, inputs: set[str]) -> None:
        self._inputs = inputs
        self.lines: list[Assignment] = []
        self._constants = {"H": float(hidden)}
        self._assigned: dict[str, int] = {}
        self._read: set[str] = set()
        self._number = self._nodes = 0

    def _refusal(self, message: str) -> K.InputError:
        return refusal(self._number, message)

    def read(self, number: int, text: str) -> None:
        self._number = number
        if other := _OTHER_CHARACTER.search(text):
            hint = " Write a power as h ** 2." if other[0] == "^" else ""
            raise self._refusal(f"{other[0]!r} has no meaning in a formula.{hint}")
        try:
            statements = ast.parse(text).body
        except (SyntaxError, RecursionError, MemoryError):  # the last two mean very deep nesting
            raise self._refusal(
                f"{quoted(text)} cannot be read. Check its brackets, and write products with * or @."
            ) from None
        for statement in statements:
            self._statement(statement)

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                self._assign([name], self._tree(value, 0))
            case ast.AugAssign(ast.Name(name), op, value):
                self._assign([name], self._tree(ast.BinOp(ast.Name(name), op, value), 0))
            case ast.Assign([ast.Tuple(targets)], ast.Call(ast.Name("split"), [value], [])) if targets:
                names = [target.id if isinstance(target, ast.Name) else "" for target in targets]
                self._assign(names, self._tree(value, 0))
            case _:
                raise self._refusal("a line must be name = expression, or a, b = split(expression).")

    def _assign(self, names: list[str], tree: Node) -> None:
        for name in map(self._name, names):
            if name in ("x", "H"):
                raise self._refusal(f"{name} is given, so it cannot be assigned. Choose another name.")
            if name in self._assigned:
                raise self._refusal(
                    f"{name} is already assigned on line {self._assigned[name]}. Choose another name."
                )
            self._assigned[name] = self._number
        if tree.op == "number" and len(names) == 1 and names[0] not in self._read:
            self._constants[names[0]] = tree.detail
        else:
            self.lines.append(Assignment(self._number, tuple(names), tree))

    def _name(self, name: str) -> str:
        if name in _CALLABLE:
            raise self._refusal(f"{name} is a function. Call it, as in {name}(h).")
        if not _NAME.fullmatch(name):
            raise self._refusal("a name is a letter followed by at most 15 letters, digits or underscores.")
        return name

    def _tree(self, node: ast.expr, depth: int) -> Node:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise self._refusal(f"the formula has more than {MAX_NODES} names, numbers and operations.")
        if depth > MAX_DEPTH:
            raise self._refusal(f"this nests more than {MAX_DEPTH} operations deep. Spread it over lines.")

        def trees(*operands: ast.expr) -> tuple[Node, ...]:
            return tuple(self._tree(operand, depth + 1) for operand in operands)

        match node:
            case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
                return self._number_node(value)
            case ast.Name(name) if name in self._constants:
                return Node("number", detail=self._constants[name])
            case ast.Name(name) if name in self._inputs:
                return Node("name", detail="x")
            case ast.Name(name):
                self._read.add(self._name(name))
                return Node("name", detail=name)
            case ast.UnaryOp(ast.USub(), operand):
                return self._elementwise("negative", trees(operand))
            case ast.BinOp(left, ast.MatMult(), right):
                return Node("@", trees(left), self._matrix(right))
            case ast.BinOp(left, op, right) if type(op) in _SYMBOLS:
                return self._elementwise(_SYMBOLS[type(op)], trees(left, right))
            case ast.Call(ast.Name(name), [operand], []) if name in FUNCTIONS:
                return self._elementwise(name, trees(operand))
            case ast.Call(ast.Name("concat"), [_, *_] as operands, []):
                return Node("concat", trees(*operands))
            case ast.Call():
                raise self._refusal(
                    f"the functions are {', '.join(FUNCTIONS)} (one argument each) and concat(a, b). "
                    "split stands alone after several names: a, b = split(v)."
                )
            case ast.Subscript(value, ast.Tuple([ast.Slice(None, None, None), ast.Slice(start, stop, None)])):
                bounds = [trees(bound)[0] if bound else None for bound in (start, stop)]
                return Node("columns", trees(value), self._columns(*bounds))
            case ast.Subscript():
                raise self._refusal("only columns can be sliced, as in a[:, H:2*H].")
        raise self._refusal("a formula may hold only names, numbers, + - * / @ **, functions and slices.")

    def _number_node(self, value: float) -> Node:
        if not abs(value) <= MAX_NUMBER:
            raise self._refusal(f"a number here is undefined or beyond {MAX_NUMBER:g}.")
        return Node("number", detail=float(value))

    def _elementwise(self, op: str, operands: tuple[Node, ...]) -> Node:
        last = operands[-1].detail if operands[-1].op == "number" else math.nan
        if op == "**" and not abs(last) <= MAX_EXPONENT:
            raise self._refusal(f"an exponent must be a number from -{MAX_EXPONENT} to {MAX_EXPONENT}.")
        if op == "/" and last == 0:
            raise self._refusal("this divides by zero.")
        if any(operand.op != "number" for operand in operands):
            return Node(op, operands)
        with np.errstate(all="ignore"):
            return self._number_node(float(ELEMENTWISE[op](*(np.float64(each.detail) for each in operands))))

    def _matrix(self, node: ast.expr) -> tuple[str, bool]:
        match node:
            case ast.Name(name) | ast.Attribute(ast.Name(name), "T") if name not in self._constants:
                return "x" if name in self._inputs else self._name(name), isinstance(node, ast.Attribute)
        raise self._refusal("after @ comes the name of a weight matrix, as in x @ W or x @ W.T.")

    def _columns(self, *bounds: Node | None) -> tuple[int, int | None]:
        if any(b and not (b.op == "number" and b.detail >= 0 and b.detail.is_integer()) for b in bounds):
            raise self._refusal("a slice's ends must be whole numbers from 0 up, such as 3 or 2*H.")
        start, stop = (int(bound.detail) if bound else None for bound in bounds)
        if stop is not None and stop <= (start or 0):
            raise self._refusal(f"the slice {start or 0}:{stop} has no columns.")
        return start or 0, stop
