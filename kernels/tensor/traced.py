"""An array inside `vjp`, which any tensor may hold in place of a plain one. See autodiff/tape.py."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np

from .device import Array, module_of
from .errors import InputTypeError
from .operators import OWN_GRADIENT, Operators, arithmetic

# While dynamic_rnn runs: the plain arrays that `+=` replaced with traced ones, and did not change.
OUTDATED: ContextVar[list[Array] | None] = ContextVar("outdated", default=None)


class Gradient:
    """Stands for one traced array on the tape, without keeping its memory alive.

    While a pullback runs, it also sums the contributions to that array's gradient.
    """

    __slots__ = ("dtype", "owned", "shape", "value", "xp")

    def __init__(self, array: Array) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self.xp = np if type(array) is np.ndarray else module_of(array)
        self.value: Array = None
        self.owned = False  # only a buffer made here may be changed in place

    def buffer(self) -> tuple[Array, bool]:
        """Memory for a kernel to write, and whether it must add: only the first one assigns."""
        if self.value is not None:
            return self.total(), True
        self.value, self.owned = self.xp.empty(self.shape, self.dtype), True
        return self.value, False

    def add(self, contribution: Array, is_new: bool = False) -> None:
        """`is_new` promises that nothing else holds the contribution, which can then become the sum."""
        if self.owned:
            self.value += contribution
            return
        if self.value is not None:
            contribution, is_new = self.value + contribution, True
        self.value, self.owned = self.xp.asarray(contribution, self.dtype), is_new

    def total(self) -> Array:
        """The sum so far, in memory of its own; zeros if nothing has arrived."""
        if self.value is None:
            self.value = self.xp.zeros(self.shape, self.dtype)
        elif not self.owned:
            self.value = self.value.copy(order="C")
        self.owned = True
        return self.value

    def take(self) -> Array:
        """The sum so far, or None if nothing has arrived. It then starts again from nothing."""
        value, self.value, self.owned = self.value, None, False
        return value


class Tape:
    """The entries of one `vjp`. `entries` is None once its function has returned."""

    __slots__ = ("entries", "reads", "watch")

    def __init__(self, watch: Callable[[Array], None]) -> None:
        self.watch = watch  # takes each of the caller's arrays that a rule needs
        self.entries: list[Any] | None = []
        self.reads: list[Array] = []  # the arrays whose values the entries' rules need


class Traced(Operators):
    """An array inside `vjp`. It behaves like one, and what is done with it is recorded."""

    __slots__ = ("gradient", "tape", "value")

    def __init__(self, value: Array, tape: Tape) -> None:
        self.value, self.tape, self.gradient = value, tape, Gradient(value)

    shape = property(attrgetter("gradient.shape"))
    dtype = property(attrgetter("gradient.dtype"))
    ndim = property(attrgetter("value.ndim"))
    size = property(attrgetter("value.size"))

    def __len__(self) -> int:
        return len(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __repr__(self) -> str:
        return f"Traced({self.value!r})"

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise InputTypeError(
            "A traced array cannot become a NumPy array: its gradient would be lost. Inside vjp, use "
            "+ - * / @, slicing and the functions of kernels, such as tanh, concatenate and mul.",
            advice=OWN_GRADIENT,
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """In a step, `h += x` means `h = h + x` for a plain h too, since that cannot hold a gradient."""
        if "out" in options and (outdated := OUTDATED.get()) is not None:
            out = options["out"][0]
            if out is inputs[0] and type(out) is type(self.value):
                outdated.append(options.pop("out")[0])
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __getitem__(self, index: Any) -> Traced:
        return arithmetic.getitem(self, index)

    def reshape(self, *shape: Any, order: str = "C") -> Traced:
        if order != "C":
            _refuse(f"reshape in {order!r} order")
        return arithmetic.reshape(self, *shape)

    def astype(self, dtype: Any) -> Traced:
        return arithmetic.astype(self, dtype)

    def sum(self, axis: Any = None, keepdims: bool = False, **options: Any) -> Traced:
        for name, option in options.items():  # numpy.sum passes out=None
            if option is not None:
                _refuse(f"a sum with {name}=")
        return arithmetic.total(self, axis, keepdims)

    def mean(self, axis: Any = None, keepdims: bool = False, **options: Any) -> Traced:
        total = self.sum(axis, keepdims, **options)
        return total / (self.size // max(total.size, 1))

    @property
    def T(self) -> Traced:
        return arithmetic.transpose(self)


def _refuse(what: str) -> NoReturn:
    raise InputTypeError(f"vjp: {what} cannot be traced, so it has no gradient.", advice=OWN_GRADIENT)


def _refusing(what: str) -> Callable[..., NoReturn]:
    return lambda *args, **options: _refuse(what)


def _comparing(name: str) -> Callable[[Traced, Any], Array]:
    """A comparison gives a plain mask, which needs no gradient."""
    return lambda self, other: getattr(self.value, name)(value_of(other))


for _name in "__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__":
    setattr(Traced, _name, _comparing(_name))
for _name, _what in {
    "__float__": "turning an array into a Python number",
    "__int__": "turning an array into a Python number",
    "__round__": "round",
    "__setitem__": "assigning to part of an array",
    **dict.fromkeys(["__mod__", "__rmod__"], "%"),
    **dict.fromkeys(["__floordiv__", "__rfloordiv__"], "//"),
    **{
        name: f".{name}()" for name, method in vars(np.ndarray).items() if name[0] != "_" and callable(method)
    },
}.items():
    if not hasattr(Traced, _name):
        setattr(Traced, _name, _refusing(_what))


def value_of(array: Any) -> Array:
    """The plain array behind `array`, traced or not."""
    return array.value if type(array) is Traced else array


def is_traced(array: Any) -> bool:
    return type(array) is Traced and array.tape.entries is not None
