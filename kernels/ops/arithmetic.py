"""Dense arithmetic with gradients: enough to write any common cell.

None of this knows about sequences, so NumPy or CuPy does the work and a LoD is passed through.
Each backward rule is next to its forward one.
"""

import copy
import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..autodiff.tape import record
from ..dispatch.declaration import Cases, Draw, declare
from ..tensor import operators, scalars
from ..tensor.arrays import FLOAT32, FLOAT64, as_array, as_real
from ..tensor.device import Array, common_device, module_of, reports_gpu_errors
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor, wrap
from ..tensor.operands import Tensor, data_of, floats, like
from ..tensor.traced import Gradient, Traced, value_of
from .mul.op import mul, plain_product

_NUMBERS = (int, float)
_DTYPE = operator.attrgetter("dtype")


def _traced(x: Array, out: Array, gradient: Callable[[Array], Array], *reads: Array) -> Array:
    """Record an op of one input, where `gradient` maps grad_out to grad_x, with the help of `reads`."""
    out = module_of(value_of(x)).asarray(out)  # NumPy turns a result with no axes into a scalar
    return record([x], [out], lambda grad_out, grad_x: grad_x.add(gradient(grad_out)), reads)[0]


def _host_floats(a: Any, b: Any) -> bool:
    """Whether both are NumPy arrays of one float dtype, which need no converting."""
    if type(a) is not np.ndarray or type(b) is not np.ndarray:
        return False
    return (dtype := a.dtype) is b.dtype and (dtype is FLOAT32 or dtype is FLOAT64) and a.ndim > 0


def _snapshot(operand: Any) -> Any:
    """An operand's value, for a rule to read later. A plain array is copied, since a loop may reuse it."""
    if type(operand) is Traced:
        return operand.value
    return operand if type(operand) in _NUMBERS else operand.copy()


def _elementwise(
    name: str, doc: str, gradient: Callable[[Array, Array], Array], reads_x: bool = False, own: Any = None
) -> Callable[[Tensor], Tensor]:
    """The op that applies NumPy's or CuPy's function of this name, or else `own(xp, x)`.

    `gradient(grad_out, out)` gives grad_x. With `reads_x` it takes x in place of out.
    """

    def forward(xp: Any) -> Callable[[Array], Array]:
        return partial(own, xp) if own else getattr(xp, name)

    on_host = forward(np)

    def backward(read: Array, grad_out: Array, grad_x: Gradient) -> None:
        grad_x.add(gradient(grad_out, read))

    @reports_gpu_errors
    def converted(x: Tensor) -> Tensor:
        [x] = floats(name, x=x)
        value = value_of(data_of(x))
        xp, on_scalars = module_of(value), getattr(scalars, name)
        out = xp.asarray(
            np.frompyfunc(on_scalars, 1, 1)(value) if value.dtype.hasobject else forward(xp)(value)
        )
        return like(x, recorded(data_of(x), value if reads_x else out, out))

    def recorded(x: Array, read: Array, out: Array) -> Array:
        return record([x], [out], backward, [read], (read,))[0]

    def op(x: Tensor) -> Tensor:
        value = x.value if type(x) is Traced else x
        if not _host_floats(value, value):
            return converted(x)
        out = on_host(value)
        return out if value is x else recorded(x, value if reads_x else out, out)

    op.__name__ = op.__qualname__ = name
    op.__doc__ = f"{doc}, cell by cell."
    return op


def _sigmoid(xp: Any, x: Array) -> Array:
    small = xp.exp(-xp.abs(x))  # never overflows, whatever the sign of x
    return xp.where(x >= 0, 1 / (1 + small), small / (1 + small))


sigmoid = _elementwise("sigmoid", "1 / (1 + exp(-x))", lambda g, y: g * (y * (1 - y)), own=_sigmoid)
tanh = _elementwise("tanh", "The hyperbolic tangent", lambda g, y: g * (1 - y * y))
exp = _elementwise("exp", "The exponential", lambda g, y: g * y)
sqrt = _elementwise("sqrt", "The square root", lambda g, y: g * (0.5 / y))
relu = _elementwise("relu", "max(x, 0)", lambda g, x: g * (x > 0), True, own=lambda xp, x: xp.maximum(x, 0))
log = _elementwise("log", "The natural logarithm", lambda g, x: g / x, reads_x=True)
sin = _elementwise("sin", "The sine", lambda g, x: g * np.cos(x), reads_x=True)
cos = _elementwise("cos", "The cosine", lambda g, x: -g * np.sin(x), reads_x=True)
absolute = _elementwise(
    "absolute", "The absolute value (gradient 0 at 0)", lambda g, x: g * (x > 0) - g * (x < 0), reads_x=True
)


@reports_gpu_errors
def negative(x: Tensor) -> Tensor:
    [x] = floats("negative", x=x)
    return like(x, _traced(data_of(x), -value_of(data_of(x)), lambda grad_out: -grad_out))


@reports_gpu_errors
def power(x: Tensor, exponent: float) -> Tensor:
    if type(data_of(exponent)) is Traced or isinstance(exponent, LoDTensor) or np.ndim(exponent):
        raise InputTypeError(
            "power: the exponent must be one plain number. For an array, write exp(exponent * log(x)).",
            advice=operators.OWN_GRADIENT,
        )
    [x], n = floats("power", x=x), as_real("power", "the exponent", exponent)
    value = value_of(data_of(x))
    return like(
        x, _traced(data_of(x), value**n, lambda grad: grad * (n * value ** (n - 1) if n else 0.0), value)
    )


def _unbroadcast(gradient: Array, operand: Gradient) -> Array:
    """An operand that was repeated along an axis collects the gradient of every repeat."""
    shape = operand.shape
    if getattr(gradient, "shape", ()) == shape:  # what has no shape is one of explain's scalars
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != gradient.shape[axis])
    return gradient.sum(axis=axes, keepdims=True).reshape(shape)


def _binary(
    name: str,
    forward: Callable[[Array, Array], Array],
    for_a: Callable[[Array, Array, Array], Array],
    for_b: Callable[[Array, Array, Array], Array],
    linear: bool = False,
) -> Callable[[Tensor, Tensor], Tensor]:
    """`for_a` and `for_b` give each gradient from (grad_out, a, b). A linear op's need only grad_out."""

    def backward(a: Any, b: Any, grad_out: Array, grad_a: Gradient | None, grad_b: Gradient | None) -> None:
        if grad_a is not None:
            grad_a.add(_unbroadcast(for_a(grad_out, a, b), grad_a))
        if grad_b is not None:
            grad_b.add(_unbroadcast(for_b(grad_out, a, b), grad_b))

    def recorded(a: Any, b: Any, out: Array) -> Array:
        if linear:
            return record([a, b], [out], backward, (), (None, None))[0]
        reads = _snapshot(a), _snapshot(b)
        return record([a, b], [out], backward, reads, reads)[0]

    @reports_gpu_errors
    def converted(a: Tensor, b: Tensor) -> Tensor:
        lods = [x.lod for x in (a, b) if isinstance(x, LoDTensor)]
        if len(lods) == 2 and lods[0] != lods[1]:
            raise InputError(f"{name}: the operands have different LoDs, {lods[0]} and {lods[1]}.")
        # A plain number stays one, so that it is never copied to a GPU and never widens float32.
        if isinstance(b, (int, float, np.number)):
            [a], b = floats(name, a=a), float(b)
        elif isinstance(a, (int, float, np.number)):
            a, [b] = float(a), floats(name, b=b)
        else:
            a, b = floats(name, a=a, b=b)
        left, right = value_of(data_of(a)), value_of(data_of(b))
        out = module_of(right if type(left) is float else left).asarray(forward(left, right))
        for x in (a, b):
            if isinstance(x, LoDTensor) and (out.ndim, len(out)) != (x.data.ndim, len(x.data)):
                raise InputError(
                    f"{name}: broadcasting {x.shape} to {out.shape} would change a LoDTensor's rows."
                )
        if left is not data_of(a) or right is not data_of(b):
            out = recorded(data_of(a), data_of(b), out)
        return wrap(out, lods[0] if lods else None)

    def op(a: Tensor, b: Tensor) -> Tensor:
        left = a.value if type(a) is Traced else a
        right = b.value if type(b) is Traced else b
        if not _host_floats(
            right if type(left) in _NUMBERS else left, left if type(right) in _NUMBERS else right
        ):
            return converted(a, b)
        out = forward(left, right)
        return out if left is a and right is b else recorded(a, b, out)

    return op


add = _binary("add", operator.add, lambda g, a, b: g, lambda g, a, b: g, linear=True)
subtract = _binary("subtract", operator.sub, lambda g, a, b: g, lambda g, a, b: -g, linear=True)
multiply = _binary("multiply", operator.mul, lambda g, a, b: g * b, lambda g, a, b: g * a)
# Divided twice, because b * b leaves the range of a float long before the gradient does.
divide = _binary("divide", operator.truediv, lambda g, a, b: g / b, lambda g, a, b: -g * (a / b) / b)


def _choice(name: str, doc: str, wins: Callable[[Array, Array], Array]) -> Callable[[Tensor, Tensor], Tensor]:
    """The op that takes one of two values. `wins(a, b)` says where it takes a."""
    on_scalars = np.frompyfunc(getattr(scalars, name), 2, 1)

    def forward(a: Any, b: Any) -> Array:
        array = b if type(a) in _NUMBERS else a
        return on_scalars(a, b) if array.dtype.hasobject else getattr(module_of(array), name)(a, b)

    def share(grad: Array, a: Any, b: Any) -> Array:
        return grad * wins(a, b) + 0.5 * grad * (a == b)

    op = _binary(name, forward, share, lambda grad, a, b: share(grad, b, a))
    op.__name__ = op.__qualname__ = name
    op.__doc__ = f"{doc}, cell by cell. NaN wins, and equal values share the gradient equally."
    return op


maximum = _choice("maximum", "The larger of a and b", operator.gt)
minimum = _choice("minimum", "The smaller of a and b", operator.lt)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The @ operator: `mul`, with a vector standing for one row on the left or one column on the right."""
    if (out := plain_product(a, b)) is not None:
        return out
    if len(getattr(b, "shape", ())) == 1:
        out = matmul(a, data_of(b).reshape(len(data_of(b)), 1))
        return like(out, data_of(out).reshape(out.shape[:-1]))
    if len(getattr(a, "shape", ())) == 1:
        return mul(data_of(a).reshape(1, len(data_of(a))), b)[0]
    return mul(a, b)


def split(x: Array, bounds: Sequence[int]) -> Sequence[Array]:
    """x cut into runs of rows, each from one bound to the next. One entry on the tape stands for all."""
    value = value_of(x)
    parts = [value[start:end] for start, end in pairwise(bounds)]
    return parts if value is x else record([x], parts, partial(_join_gradients, bounds), ())


def _join_gradients(bounds: Sequence[int], *gradients: Any) -> None:
    *parts, grad_x = gradients
    xp, row_shape, dtype = grad_x.xp, grad_x.shape[1:], grad_x.dtype
    for place, part in enumerate(parts):
        if part is None:
            parts[place] = xp.zeros((bounds[place + 1] - bounds[place], *row_shape), dtype)
    grad_x.add(xp.concatenate(parts))


@reports_gpu_errors
def getitem(x: Array, index: Any) -> Array:
    parts = index if isinstance(index, tuple) else (index,)
    basic = all(part is None or part is ... or isinstance(part, (slice, int, np.integer)) for part in parts)
    if not basic:
        index = copy.deepcopy(index)  # the caller may fill the same index array again

    def backward(grad_out: Array, grad_x: Gradient) -> None:
        # Added in place. A full-sized gradient for each step's slice would make unrolling quadratic.
        total = grad_x.total()
        if basic:
            total[index] += grad_out[()] if grad_out.dtype.hasobject else grad_out
        else:
            module_of(total).add.at(total, index, grad_out)  # an index may name a row twice

    value = value_of(x)
    return record([x], [module_of(value).asarray(value[index])], backward, ())[0]


@reports_gpu_errors
def reshape(x: Array, *shape: Any) -> Array:
    before = x.shape
    return _traced(x, value_of(x).reshape(*shape), lambda grad_out: grad_out.reshape(before))


def transpose(x: Array) -> Array:
    return _traced(x, value_of(x).T, lambda grad_out: grad_out.T)


@reports_gpu_errors
def astype(x: Array, dtype: Any) -> Array:
    before = x.dtype
    if np.dtype(dtype).kind not in "fO":
        raise InputTypeError(
            f"astype: a traced array cannot become {np.dtype(dtype)}, which has no gradient."
        )
    return _traced(x, value_of(x).astype(dtype), lambda grad_out: grad_out.astype(before))


@reports_gpu_errors
def total(x: Array, axis: int | None, keepdims: bool) -> Array:
    value = value_of(x)
    kept, shape, xp = value.sum(axis=axis, keepdims=True), value.shape, module_of(value)
    out = kept if keepdims else kept.squeeze(axis)
    return _traced(x, out, lambda grad_out: xp.broadcast_to(grad_out.reshape(kept.shape), shape))


@reports_gpu_errors
def concatenate(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join arrays along an axis. LoDTensors with one LoD can be joined side by side.

    >>> concatenate([np.ones((1, 2)), np.zeros((1, 1))], axis=1).tolist()
    [[1.0, 1.0, 0.0]]
    """
    arrays, lods = list(tensors), set()
    values = [array.value if type(array) is Traced else array for array in arrays]
    if set(map(type, values)) != {np.ndarray} or not set(map(_DTYPE, values)) <= {FLOAT32, FLOAT64}:
        lods = {tensor.lod for tensor in arrays if isinstance(tensor, LoDTensor)}
        arrays = [as_array("concatenate", "each tensor", data_of(tensor)) for tensor in arrays]
        values = [value_of(array) for array in arrays]
        common_device("concatenate", {f"tensor {position}": value for position, value in enumerate(values)})
    if not arrays:
        raise InputError("concatenate: there is nothing to join.")
    if len(lods) > 1 or (lods and axis in (0, -arrays[0].ndim)):
        raise InputError(
            "concatenate: LoDTensors are joined side by side (axis=1), and must share one LoD. "
            "To join batches, use LoDTensor.from_sequences([*a, *b])."
        )
    out = module_of(values[0]).concatenate(values, axis=axis)
    if Traced not in map(type, arrays):
        return wrap(out, lods.pop() if lods else None)
    before, sizes = (slice(None),) * (axis % out.ndim), [value.shape[axis] for value in values]

    def backward(grad_out: Array, *targets: Gradient | None) -> None:
        start = 0
        for target, size in zip(targets, sizes):
            if target is not None:
                target.add(grad_out[(*before, slice(start, start + size))])
            start += size

    return wrap(record(arrays, [out], backward, ())[0], lods.pop() if lods else None)


UFUNCS: dict[str, Callable[..., Tensor]] = {
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": divide,
    "matmul": matmul,
    "negative": negative,
    "power": power,
    "tanh": tanh,
    "exp": exp,
    "log": log,
    "sqrt": sqrt,
    "sin": sin,
    "cos": cos,
    "absolute": absolute,
    "maximum": maximum,
    "minimum": minimum,
}
vars(operators.arithmetic).update(
    UFUNCS,
    UFUNCS=UFUNCS,
    getitem=getitem,
    reshape=reshape,
    transpose=transpose,
    astype=astype,
    total=total,
    concatenate=concatenate,
)


def _every_kind(x: LoDTensor, w: Array) -> tuple[LoDTensor, Array]:
    y = concatenate([relu(x) - x / (2 + tanh(w)), log(1 + exp(-x)) * sqrt(1 + x**2)], axis=1)
    y = maximum(sin(y), -0.5) * minimum(cos(y), abs(y - 0.1))
    return y.with_data(y.data[:, ::2] * y.data.T[1::2].T), y.data.sum(axis=0)


def _cases(draw: Draw) -> Cases:
    return {"arithmetic": partial(_every_kind, x=draw.x, w=draw.normal(draw.width))}


declare(concatenate, isolated=False, cases=_cases)
