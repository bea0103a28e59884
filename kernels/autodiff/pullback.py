"""Reverse-mode gradients: `vjp`, and the pullback that it returns."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..tensor.arrays import as_array
from ..tensor.device import Array, common_device, is_gpu, memory_of, module_of, reports_gpu_errors, to_device
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor
from ..tensor.operands import Tensor, data_of, floats, like, untraced
from ..tensor.sparse import SparseMatrix, as_sparse, is_sparse
from ..tensor.traced import Tape, Traced, is_traced, value_of
from .tape import clear, walk_back
from .watch import Watched


def export(tensor: Tensor) -> Tensor:
    """Our SparseMatrix as SciPy's or CuPy's own type. Any other tensor stays as it is."""
    return tensor.export() if type(tensor) is SparseMatrix else tensor


def is_setting(arg: Any) -> bool:
    """Whether `vjp` passes an argument through untouched. Floats count as tensors."""
    return arg is None or isinstance(arg, (str, int, np.integer, np.bool_)) or callable(arg)


def differentiable_arguments(args: tuple[Any, ...]) -> list[Any]:
    """The tensors among `args` as floats. Lists take the dtype and device of the first array."""
    args = tuple(as_sparse("vjp", "an argument", a).without_duplicates() if is_sparse(a) else a for a in args)
    if any(is_traced(data_of(arg)) for arg in args):
        raise InputError("vjp: cannot be called on values of another vjp. Gradients are first-order only.")
    first = next((arg for arg in args if hasattr(arg, "shape") and not is_setting(arg)), None)
    tensors = []
    for position, arg in enumerate(args):
        if not is_setting(arg):
            beside = None if hasattr(arg, "shape") else first
            arg = untraced(floats("vjp", beside=beside, **{f"argument {position}": arg})[1])
        tensors.append(arg)
    return tensors


@reports_gpu_errors
def vjp(f: Callable[..., Any], *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Run `f(*args)`, and return its result with a pullback.

    The pullback takes the gradient of the result, and returns a gradient for each argument, of the same
    type and shape. An argument that is None, text, a function or a Python integer gets None.

    You may edit the result. If you change an array that the gradient needs, whether an argument or one
    that f closes over, the pullback raises. On a GPU it keeps copies of the arguments instead.

    >>> import kernels as K
    >>> x = LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], [[0, 3, 5]])
    >>> out, pullback = vjp(K.row_conv, x, [[1.0], [10.0]])
    >>> grad_x, grad_filter = pullback(np.ones((5, 1)))
    >>> grad_x.data.ravel().tolist(), grad_filter.ravel().tolist()
    ([1.0, 11.0, 11.0, 1.0, 11.0], [15.0, 10.0])
    """
    watched = Watched()
    tape = Tape(watched.add)
    entries = tape.entries
    assert entries is not None

    def trace(arg: Tensor) -> Tensor:
        data = data_of(arg)
        # Checking a GPU's array for changes would make Python wait for the GPU. A copy does not.
        return like(arg, Traced(data.copy() if is_gpu(data) else data, tape))

    traced = [arg if is_setting(arg) else trace(arg) for arg in differentiable_arguments(args)]
    arguments = [data_of(arg).gradient for arg in traced if not is_setting(arg)]
    try:
        result = f(*traced)
    finally:
        tape.entries, reads, tape.reads = None, tape.reads, []
    leaves = flatten(result)
    if any(is_traced(data_of(leaf)) for leaf in leaves):
        raise InputError("vjp: f returned a value of another vjp. Gradients are first-order only.")

    lock = threading.Lock()  # the sums are kept on the tape, so only one walk may run at a time

    @reports_gpu_errors
    def pullback(cotangent: Any) -> tuple[Any, ...]:
        watched.check()
        with lock, np.errstate(all="ignore"):  # as quiet about NaN and infinity as the kernels are
            try:
                for leaf, grad in _pair_up(result, cotangent):
                    if type(data := data_of(leaf)) is Traced and data.tape is tape and grad is not None:
                        data.gradient.add(_cotangent_for(untraced(leaf), grad))
                walk_back(entries)
                return tuple(map(_gradient_of, traced))
            except BaseException:
                clear(entries)
                raise
            finally:
                for gradient in arguments:
                    gradient.take()

    needed = set(map(memory_of, reads))
    for position, arg in enumerate(traced):
        if type(value := value_of(data_of(arg))) is np.ndarray and memory_of(value) in needed:
            watched.add(value, f"argument {position}")

    def safe_to_edit(leaf: Tensor) -> Tensor:
        """The caller may edit a result, so one whose memory the pullback reads is copied."""
        data = data_of(leaf := untraced(leaf))
        shared = hasattr(data, "base") and memory_of(data) in needed
        return export(like(leaf, data.copy()) if shared else leaf)

    return map_leaves(safe_to_edit, result), pullback


def _gradient_of(arg: Any) -> Tensor:
    return None if is_setting(arg) else export(like(arg, data_of(arg).gradient.total()))


def flatten(result: Any) -> list[Tensor]:
    """The tensors in a result, which is one tensor or tuples of them."""
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in flatten(item)]
    if not (result is None or hasattr(result, "shape") or isinstance(result, (int, float))):
        raise InputTypeError(f"vjp: f must return a tensor or a tuple of them, got {type(result).__name__}.")
    return [result]


def map_leaves(f: Callable[[Tensor], Any], result: Any) -> Any:
    return tuple(map_leaves(f, item) for item in result) if isinstance(result, (tuple, list)) else f(result)


def _pair_up(result: Any, cotangent: Any) -> list[tuple[Tensor, Any]]:
    if cotangent is None or not isinstance(result, (tuple, list)):
        return [(result, cotangent)]
    if not isinstance(cotangent, (tuple, list)) or len(cotangent) != len(result):
        raise InputError(
            f"pullback: f returned {len(result)} results, so the cotangent must be a tuple of "
            f"{len(result)}. Give None for a result that the loss does not use."
        )
    return [pair for item, grad in zip(result, cotangent) for pair in _pair_up(item, grad)]


def _cotangent_for(out: Tensor, cotangent: Any) -> Array:
    """Check that the cotangent, which is the gradient of `out`, fits it. Returns its array."""
    if isinstance(cotangent, LoDTensor) and isinstance(out, LoDTensor) and cotangent.lod != out.lod:
        raise InputError(
            f"pullback: the cotangent has the LoD {cotangent.lod}, but the result has {out.lod}."
        )
    target = data_of(out)
    grad: Tensor
    if is_sparse(cotangent):
        grad = as_sparse("pullback", "the cotangent", cotangent)
    else:
        grad = value_of(as_array("pullback", "the cotangent", data_of(cotangent)))
        if not hasattr(cotangent, "shape"):
            grad = to_device(grad, common_device("pullback", {"the result": target}))
    common_device("pullback", {"the result": target, "the cotangent": data_of(grad)})
    if grad.shape != out.shape:
        raise InputError(f"pullback: the cotangent has shape {grad.shape}, but the result has {out.shape}.")
    if type(grad) is not SparseMatrix:
        return grad[out.coordinates()] if type(out) is SparseMatrix else grad
    if type(out) is not SparseMatrix:
        return grad.export().toarray()
    same = module_of(target).array_equal
    if grad.format == out.format and same(grad.indptr, out.indptr) and same(grad.indices, out.indices):
        return grad.data
    raise InputError(
        "pullback: a sparse cotangent must have the result's own pattern. A dense one works too."
    )
