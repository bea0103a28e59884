"""Numbers that remember how they were computed.

`explain` fills arrays with these and runs the unchanged reference loops on them. The functions
here take plain numbers too, which is why the reference loops use them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError, InputTypeError


class TooLargeToExplain(InputError):
    """The computation has more operations than `explain` can record."""


# Yields one item for each operation still allowed. None when nothing is being explained.
BUDGET: ContextVar[Iterator[int] | None] = ContextVar("budget", default=None)
_TOO_LARGE = (
    "explain: this computation has too many operations to follow one by one. "
    "Explain fewer sequences, such as x[:2], or fewer columns."
)


def check_room(cells: int) -> None:
    """Give up before making an array with more cells than there are operations left to fill it."""
    if cells > operator.length_hint(BUDGET.get(), cells):
        raise TooLargeToExplain(_TOO_LARGE)


def _operator(symbol: str, compute: Callable[[Any, Any], Any], swapped: bool = False) -> Any:
    def method(self: Scalar, other: Any) -> Any:
        if not isinstance(other, (Scalar, int, float, np.number, np.bool_)):
            return NotImplemented
        if symbol == "+" and type(other) is int and other == 0:
            # The integer 0 is a cleared buffer, not a term anybody wrote.
            return Scalar(self.value, "copy", (self,))
        left, right = (lift(other), self) if swapped else (self, lift(other))
        return Scalar(compute(left.value, right.value), symbol, (left, right))

    return method


def _function(name: str, compute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        return Scalar(compute(x.value), name, (x,)) if isinstance(x, Scalar) else compute(x)

    return apply


exp = _function("exp", np.exp)
log = _function("log", np.log)
sqrt = _function("sqrt", np.sqrt)
tanh = _function("tanh", np.tanh)
sin = _function("sin", np.sin)
cos = _function("cos", np.cos)
absolute = _function("abs", np.abs)
relu = _function("relu", lambda x: np.maximum(x, 0))
sigmoid = _function("sigmoid", lambda x: 1 / (1 + np.exp(-x)))


def _comparison(compare: Callable[[Any, float], Any]) -> Any:
    return lambda self, other: bool(compare(self.value, float(other)))


class Scalar:
    """A value, the operation that made it, and that operation's operands."""

    __slots__ = ("note", "op", "operands", "value")

    def __init__(self, value: Any, op: str = "number", operands: tuple[Scalar, ...] = ()) -> None:
        budget = BUDGET.get()
        if budget is not None and next(budget, None) is None:
            raise TooLargeToExplain(_TOO_LARGE)
        self.value = value
        self.op = op
        self.operands = operands
        self.note: Any = None  # why a term is blocked, or the kernel output that holds the value

    __add__ = _operator("+", operator.add)
    __radd__ = _operator("+", operator.add, swapped=True)
    __sub__ = _operator("−", operator.sub)
    __rsub__ = _operator("−", operator.sub, swapped=True)
    __mul__ = _operator("×", operator.mul)
    __rmul__ = _operator("×", operator.mul, swapped=True)
    __truediv__ = _operator("/", operator.truediv)
    __rtruediv__ = _operator("/", operator.truediv, swapped=True)
    __pow__ = _operator("^", operator.pow)

    def original(self, stop: Callable[[Scalar], bool] = lambda scalar: False) -> Scalar:
        """The scalar that this one is a copy of, looking no further back than `stop`."""
        scalar = self
        while scalar.op == "copy" and not stop(scalar):
            scalar = scalar.operands[0]
        return scalar

    @property
    def depends_on(self) -> tuple[Scalar, ...]:
        """The operands that its value comes from. A maximum or a minimum has the earliest winner."""
        if self.op not in ("max", "min"):
            return self.operands
        values = [operand.value for operand in self.operands]
        return (self.operands[np.argmax(values) if self.op == "max" else np.argmin(values)],)

    def __neg__(self) -> Scalar:
        return Scalar(-self.value, "negative", (self,))

    def __float__(self) -> float:
        return float(self.value)

    def __index__(self) -> int:
        """A function's list of offsets or lengths is traced like any other, and must still count rows."""
        if not float(self.value).is_integer():
            raise InputTypeError(f"explain: {self.value} is used as a count or an index, but is not whole.")
        return int(self.value)

    __eq__ = _comparison(operator.eq)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __abs__ = absolute
    # NumPy calls these by name when a step function says np.tanh(h).
    tanh, exp, log, sqrt, sin, cos = tanh, exp, log, sqrt, sin, cos


def lift(number: Any) -> Scalar:
    return number if isinstance(number, Scalar) else Scalar(np.float64(number))


def maximum(a: Any, b: Any) -> Scalar:
    return Scalar(np.maximum(float(a), float(b)), "max", (lift(a), lift(b)))


def minimum(a: Any, b: Any) -> Scalar:
    return Scalar(np.minimum(float(a), float(b)), "min", (lift(a), lift(b)))


def largest(winner: Any, among: Any) -> Any:
    """`winner`, which is the largest of `among`. An explanation shows what it was chosen from."""
    return Scalar(winner.value, "max", tuple(map(lift, among))) if isinstance(winner, Scalar) else winner


def isnan(x: Any) -> bool:
    return bool(np.isnan(float(x)))


def note_outputs(name: str, array: np.ndarray) -> None:
    """Remember which kernel output holds each value, to name it in an explanation."""
    for cell, scalar in np.ndenumerate(array):
        if isinstance(scalar, Scalar) and (original := scalar.original()).note is None:
            original.note = (name, cell)


class Blocked(NamedTuple):
    """A term that a sequence boundary kept out of `array[cell]`."""

    array: np.ndarray
    cell: tuple[int, ...]
    reason: str
    would_read: list[Any]

    def add(self) -> None:
        """Add it as a term worth nothing, so that the explanation shows the gap."""
        term = Scalar(np.float64(0), "blocked", tuple(map(lift, self.would_read)))
        term.note = self.reason
        self.array[self.cell] += term
