"""Where a number came from: the reference loops, run on scalars that remember their operands.

Cells of the arguments and of the results have names. An explanation reaches back only as far
as the nearest named cells; to go further, explain one of its operands.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..autodiff.pullback import export
from ..dispatch.declaration import declaration_of
from ..ops.unpack import Packed
from ..tensor.arrays import FLOAT64, as_array, float_dtype
from ..tensor.device import to_device
from ..tensor.errors import InputError
from ..tensor.operands import Tensor, data_of, is_tensor, like
from ..tensor.scalars import BUDGET, Scalar, lift
from ..tensor.sparse import SparseMatrix, as_sparse, is_sparse
from .formula import format_number, spell_out

MAX_OPERATIONS = 1_000_000
_LIMIT: ContextVar[int | None] = ContextVar("operation_limit", default=None)
Cell = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Operand:
    """A number in an explanation: a cell of a named tensor, or an intermediate result."""

    name: str
    cell: Cell
    value: float
    _trace: Trace = field(repr=False)
    _scalar: Scalar = field(repr=False)

    @property
    def is_named(self) -> bool:
        """Whether it is a cell of an argument or of a result."""
        return self._trace._is_named(self._scalar)

    @property
    def operation(self) -> str:
        """The operation that produced it, such as "+" or "tanh"."""
        return self._scalar.op

    @property
    def identity(self) -> int:
        """Equal for two operands of one trace only if they are the very same number."""
        return id(self._scalar)

    def explain(self) -> Explanation:
        return Explanation(self.name, self.cell, self.value, self._trace, self._scalar)

    def __str__(self) -> str:
        return format_number(self.value)


@dataclass(frozen=True, eq=False)
class Explanation(Operand):
    """One cell's arithmetic. `str` writes it out with its numbers."""

    @functools.cached_property
    def parts(self) -> list[str | Operand]:
        """The arithmetic, as text and operands. An input has only its own value, as text."""
        return spell_out(self._scalar, self._trace._is_named, self._trace._operand)

    @property
    def operands(self) -> list[Operand]:
        return [part for part in self.parts if isinstance(part, Operand)]

    @property
    def reads(self) -> dict[str, list[Cell]]:
        """The nearest named cells that it was computed from."""
        return self._found[0]

    @property
    def blocked(self) -> dict[str, list[Cell]]:
        """The named cells that it would have read, but for a sequence boundary."""
        return self._found[1]

    @functools.cached_property
    def sources(self) -> dict[str, list[Cell]]:
        """The cells of the arguments that it depends on, however indirectly."""
        return self._trace._search([self._scalar], lambda scalar: not scalar.operands)[0]

    @functools.cached_property
    def _found(self) -> tuple[dict[str, list[Cell]], dict[str, list[Cell]]]:
        search, named = self._trace._search, self._trace._is_named
        if self._scalar.op == "blocked":
            return {}, search(list(self._scalar.operands), named)[0]
        reads, kept_out = search(list(self._scalar.depends_on), named)
        return reads, search(kept_out, named)[0]

    def __str__(self) -> str:
        value = format_number(self.value)
        return f"{''.join(map(str, self.parts))} = {value}" if self._scalar.op != "number" else value


class Trace:
    """One run of a function, with every cell ready to explain. Made by `trace`."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}  # the arguments, then the results, as plain numbers
        self.results: list[str] = []
        self._scalars: dict[str, dict[Cell, Scalar]] = {}
        self._names: dict[int, tuple[str, Cell]] = {}

    def explain(self, name: str, cell: Any) -> Explanation:
        if name not in self.tensors:
            raise InputError(f"explain: there is no tensor {name!r}. There are: {', '.join(self.tensors)}.")
        shape = self.tensors[name].shape
        cell = tuple(cell) if np.iterable(cell) else (cell,)
        if len(cell) != len(shape) or not all(
            isinstance(index, (int, np.integer)) and -size <= index < size for index, size in zip(cell, shape)
        ):
            raise InputError(f"explain: {name} has shape {shape}, so it has no cell {cell}.")
        cell = tuple(int(index) % size for index, size in zip(cell, shape))
        scalar = self._scalars[name].get(cell, lift(0))  # a sparse matrix may not store it
        return Explanation(name, cell, float(scalar), self, scalar)

    def __getstate__(self) -> tuple[Any, ...]:
        """Store each scalar after its operands, so that pickling a long sum needs no deep recursion."""
        ordered: dict[int, Scalar] = {}
        pending = [scalar for named in self._scalars.values() for scalar in named.values()]
        while pending:
            if missing := [operand for operand in pending[-1].operands if id(operand) not in ordered]:
                pending += missing
            else:
                ordered.setdefault(id(pending[-1]), pending.pop())
        return list(ordered.values()), self.tensors, self.results, self._scalars

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, self.tensors, self.results, self._scalars = state
        self._names = {
            id(scalar): (name, cell)
            for name, named in self._scalars.items()
            for cell, scalar in named.items()
        }

    def _add(self, name: str, tensor: Tensor, dtype: np.dtype) -> Tensor:
        """Name each cell of `tensor`, and return it as an array of scalars."""
        tensor = as_sparse("explain", name, tensor) if is_sparse(tensor) else tensor
        data = to_device(as_array("explain", name, data_of(tensor)), "cpu")
        if type(tensor) is SparseMatrix:
            cells: Any = zip(*(axis.tolist() for axis in tensor.coordinates()))
        else:
            cells = np.ndindex(data.shape)
        scalars, named = np.empty(data.size, object), {}
        for position, (cell, number) in enumerate(zip(cells, data.flat)):
            scalar = lift(number)
            original = scalar.original(self._is_named)
            if not self._is_named(original):
                scalar = original  # an RNN's next step reads this, not the copy in `out`
            elif original is scalar:  # the same memory under a second name, as after lod_reset
                scalar = Scalar(scalar.value, "copy", (scalar,))
            self._names[id(scalar)] = (name, cell)
            scalars[position] = named[cell] = scalar
        self._scalars[name] = named
        self.tensors[name] = export(like(tensor, data.astype(dtype) if data.dtype.hasobject else data))
        return like(tensor, scalars.reshape(data.shape))

    def _is_named(self, scalar: Scalar) -> bool:
        return id(scalar) in self._names

    def _operand(self, scalar: Scalar) -> Operand:
        name, cell = (
            self._names.get(id(scalar)) or (scalar.op != "blocked" and scalar.note) or ("intermediate", ())
        )
        return Operand(name, cell, float(scalar), self, scalar)

    def _search(
        self, pending: list[Scalar], stop: Callable[[Scalar], bool]
    ) -> tuple[dict[str, list[Cell]], list[Scalar]]:
        """Follow operands back until `stop`. Returns the named cells reached, and what boundaries blocked."""
        found: dict[str, list[Cell]] = {}
        kept_out: list[Scalar] = []
        seen, names = set(), self._names
        while pending:  # one picture of attention takes a million turns, so the usual one makes no call
            scalar = pending.pop()
            if (key := id(scalar)) in seen:
                continue
            seen.add(key)
            if key in names and stop(scalar):
                name, cell = names[key]
                found.setdefault(name, []).append(cell)
            elif scalar.op == "blocked":
                kept_out += scalar.operands
            else:
                pending += scalar.depends_on if scalar.op in ("max", "min") else scalar.operands
        return {name: sorted(found[name]) for name in self.tensors if name in found}, kept_out


def _argument_names(f: Callable[..., Any]) -> Iterator[str]:
    position = 0
    for parameter in inspect.signature(f).parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            position += 1
            yield parameter.name
    yield from (f"arg{index}" for index in range(position, 10_000))


def named_results(f: Callable[..., Any], result: Any) -> Iterator[tuple[str, Any]]:
    """What f returned, under the names that a trace gives it."""
    if isinstance(result, dict):
        yield from result.items()
    elif isinstance(result, (tuple, list)):
        names = declaration_of(f).results
        if len(names) != len(result):
            names = ("out", *(f"out{position}" for position in range(1, len(result))))
        for name, item in zip(names, result):
            several = isinstance(item, tuple)
            yield from ((f"{name}_{i}", part) for i, part in enumerate(item)) if several else [(name, item)]
    else:
        yield "out", result


def named_inputs(f: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of f's keyword arguments that are tensors, under the names that a trace gives them."""
    found: dict[str, Any] = {}
    for name, value in arguments.items():
        if isinstance(value, tuple) and any(map(is_tensor, value)):
            found |= named_inputs(f, {f"{name}_{place}": item for place, item in enumerate(value)})
        elif is_tensor(value) or isinstance(value, Packed):
            found[name] = value
        elif _is_numbers(f, name, value):
            found[name] = np.asarray(value)
    return found


@contextmanager
def operation_limit(operations: int) -> Iterator[None]:
    """Make `trace` and `explain`, on this thread, give up after so many operations and not a million."""
    token = _LIMIT.set(operations)
    try:
        yield
    finally:
        _LIMIT.reset(token)


def trace(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Trace:
    """Run `f` once so that any cell of its results can be explained. For small tensors: it is slow.

    Tensors are named after f's parameters. f returns a tensor, a tuple, or a dict of named tensors,
    in the order they are computed. It may call `vjp`, so gradients are explained like anything else.

    >>> import kernels as K
    >>> def gradient(x, filter):
    ...     return {"grad_filter": K.vjp(K.row_conv, x, filter)[1]([[1], [1], [1]])[1]}
    >>> x = K.LoDTensor([[1], [2], [3]], [[0, 2, 3]])
    >>> print(trace(gradient, x, [[1], [10]]).explain("grad_filter", (0, 0)))
    1 × 1 + 2 × 1 + 3 × 1 = 6
    """
    run = Trace()
    given = [*zip(_argument_names(f), args), *kwargs.items()]
    typed = [data_of(value).dtype for _, value in given if is_tensor(value) and not is_sparse(value)]
    dtype = np.result_type(*[float_dtype("explain", "an argument", d) for d in typed] or [FLOAT64])

    def symbolic(name: str, value: Any) -> Any:
        if isinstance(value, tuple) and any(map(is_tensor, value)):
            return tuple(symbolic(f"{name}_{position}", item) for position, item in enumerate(value))
        if isinstance(value, Packed):
            return value.with_data(run._add(name, value.data, dtype))
        if is_sparse(value):
            value = as_sparse("explain", name, value).without_duplicates()
        return run._add(name, value, dtype) if is_tensor(value) or _is_numbers(f, name, value) else value

    token = BUDGET.set(iter(range(_LIMIT.get() or MAX_OPERATIONS)))
    try:
        with np.errstate(all="ignore"):
            values = [symbolic(name, value) for name, value in given]
            result = f(*values[: len(args)], **dict(zip(kwargs, values[len(args) :])))
            for name, tensor in named_results(f, result):
                if name in run.tensors:
                    raise InputError(
                        f"explain: a result is called {name!r}, and so is an argument. Rename one."
                    )
                if tensor is not None:
                    run._add(name, tensor.data if isinstance(tensor, Packed) else tensor, dtype)
                    run.results.append(name)
    finally:
        BUDGET.reset(token)
    return run


def _is_numbers(f: Callable[..., Any], name: str, value: Any) -> bool:
    """Whether a list stands for a tensor. One that is ragged, or that f declares a boundary, is a setting."""
    if not isinstance(value, list) or name in declaration_of(f).boundaries:
        return False
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return False
    first = value
    while isinstance(first, list) and first:
        first = first[0]
    return array.dtype.kind in "fiub" and isinstance(first, (int, float, np.number))


def explain(
    f: Callable[..., Any], /, *args: Any, cell: Any, output: str | int = 0, **kwargs: Any
) -> Explanation:
    """Show how one cell of `f(*args, **kwargs)` was computed. `output` picks among several results.

    `str` of the result is the arithmetic, `.reads` lists the cells that it read, and `.blocked` those that
    a sequence boundary kept out. Past a million operations it raises TooLargeToExplain.

    >>> import kernels as K
    >>> x = K.LoDTensor([[1], [2], [3], [4], [5]], [[0, 3, 5]])
    >>> e = explain(K.row_conv, x, [[1], [10]], cell=(2, 0))
    >>> print(e)
    1 × 3 + [next sequence] = 3
    >>> e.reads, e.blocked
    ({'x': [(2, 0)], 'filter': [(0, 0)]}, {'x': [(3, 0)], 'filter': [(1, 0)]})
    """
    run = trace(f, *args, **kwargs)
    if isinstance(output, int) and not 0 <= output < len(run.results):
        raise InputError(f"explain: output is {output}, but the results are: {', '.join(run.results)}.")
    return run.explain(run.results[output] if isinstance(output, int) else output, cell)
