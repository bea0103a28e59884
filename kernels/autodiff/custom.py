"""A user's own op: two functions on plain arrays, joined to the tape."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..tensor.arrays import as_array
from ..tensor.device import Array, module_of
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor, wrap
from ..tensor.operands import data_of
from ..tensor.traced import Gradient, is_traced, value_of
from .tape import record


def custom_op(forward: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Any]:
    """Make an operator with your own gradient, for `vjp`, `gradcheck`, `torch_op` or `dynamic_rnn`.

    `forward(*args)` gives an array or a tuple of them. `backward(grad_out, *args)` gives a tuple with one
    gradient for each argument, or None where there is none. grad_out is shaped like the result.

    Both functions get plain, read-only arrays, so a LoDTensor arrives as its rows.
    A result with as many rows as the first LoDTensor gets that LoD. Keyword arguments go to both
    functions, and have no gradient.

    >>> import kernels as K
    >>> softplus = custom_op(lambda x: np.logaddexp(0, x), lambda grad, x: (grad / (1 + np.exp(-x)),))
    >>> K.vjp(softplus, [0.0])[1]([1.0])[0].tolist(), K.gradcheck(softplus, [-1.0, 2.0])
    ([0.5], True)
    """
    for name, f in ("forward", forward), ("backward", backward):
        if not callable(f):
            raise InputTypeError(f"custom_op: {name} must be a function, got {type(f).__name__}.")
    return functools.update_wrapper(functools.partial(_call, forward, backward), forward, updated=())


def _call(forward: Callable[..., Any], backward: Callable[..., Any], /, *args: Any, **settings: Any) -> Any:
    for name, setting in settings.items():
        if is_traced(data_of(setting)):
            raise InputTypeError(f"custom_op: {name} needs a gradient, so pass it by position, not by name.")
    inputs = [
        as_array("custom_op", f"argument {position}", arg) if isinstance(arg, list) else data_of(arg)
        for position, arg in enumerate(args)
    ]
    values = [_read_only(value_of(array)) for array in inputs]
    result = forward(*values, **settings)
    several = isinstance(result, tuple)
    outputs = [_own_copy("the result of forward", out) for out in (result if several else [result])]
    layouts = [(module_of(out), out.shape, out.dtype) for out in outputs]

    def rule(*gradients: Any) -> None:
        # Copies, since other rules may read the same gradients and backward may work in place.
        grad_out = tuple(
            xp.zeros(shape, dtype) if grad is None else grad.copy()
            for grad, (xp, shape, dtype) in zip(gradients, layouts)
        )
        found = backward(grad_out if several else grad_out[0], *values, **settings)
        _add_gradients(found, gradients[len(layouts) :])

    reads = [value for value in map(value_of, inputs) if isinstance(value, module_of(value).ndarray)]
    lod = next((arg.lod for arg in args if isinstance(arg, LoDTensor)), None)
    results = tuple(
        wrap(out, lod) if lod is not None and out.shape[:1] == (lod.rows,) else out
        for out in record(inputs, outputs, rule, reads)
    )
    return results if several else results[0]


def _read_only(value: Any) -> Any:
    if type(value) is np.ndarray:
        value = value.view()
        value.flags.writeable = False
    return value


def _own_copy(name: str, array: Any) -> Array:
    """The user's function may return an argument, or a buffer that it fills again at its next call."""
    if is_traced(data_of(array)):
        raise InputTypeError(
            f"custom_op: {name} uses a traced array that is not an argument. Pass it as one."
        )
    return as_array("custom_op", name, data_of(array)).copy()


def _add_gradients(found: Any, targets: tuple[Gradient | None, ...]) -> None:
    if not isinstance(found, (tuple, list)):
        raise InputTypeError(
            f"custom_op: backward must return a tuple, got {type(found).__name__}. "
            "For one argument, write `return (grad_x,)`."
        )
    if len(found) != len(targets):
        raise InputError(
            f"custom_op: backward returned {len(found)} gradients for {len(targets)} arguments. "
            "Give None for an argument that has no gradient."
        )
    for position, (grad, target) in enumerate(zip(found, targets)):
        if grad is None or target is None:
            continue
        grad = _own_copy(f"the gradient of argument {position}", grad)
        if grad.shape != target.shape:
            raise InputError(
                f"custom_op: backward gave a gradient of shape {grad.shape} for argument {position}, which "
                f"has shape {target.shape}. If forward broadcasts it, sum over the repeated axes."
            )
        target.add(grad)
