"""The matrix product, dense or with one sparse matrix."""

import contextvars
import itertools
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...autodiff.pullback import export
from ...autodiff.tape import record
from ...dispatch.calls import LOGS
from ...dispatch.declaration import Cases, Draw, Piece, Run, Sizes, Timed, always, declare
from ...dispatch.launch import allocate_and_run, run_into
from ...dispatch.plan import BACKEND, plan_call
from ...dispatch.registry import Arg, KernelSetting, Signature
from ...tensor.arrays import FLOAT32, FLOAT64, as_flag, as_real
from ...tensor.device import Array, is_gpu, reports_gpu_errors
from ...tensor.errors import InputError
from ...tensor.lod import LoDTensor, wrap
from ...tensor.operands import Tensor, data_of, floats, like, untraced
from ...tensor.sparse import SparseMatrix, as_sparse, is_sparse
from ...tensor.traced import Gradient, Traced, is_traced


def _product_size(
    a_rows: int, a_cols: int, b_rows: int, b_cols: int, trans_a: int, trans_b: int
) -> dict[str, int]:
    rows, inner = (a_cols, a_rows) if trans_a else (a_rows, a_cols)
    other, cols = (b_cols, b_rows) if trans_b else (b_rows, b_cols)
    if inner != other:
        raise InputError(
            f"mul: a{' transposed' * trans_a} has shape {(rows, inner)} and b{' transposed' * trans_b} has "
            f"shape {(other, cols)}. The first's {inner} columns must equal the second's {other} rows."
        )
    return {"product_rows": rows, "product_cols": cols}


MUL = Signature(
    "mul",
    __package__,
    inputs=(Arg("a", "a_rows a_cols", "dense or sparse"), Arg("b", "b_rows b_cols", "dense or sparse")),
    outputs=(Arg("out", "product_rows product_cols", "dense or sparse"),),
    sources={
        "reference": "reference.py",
        "cpu": "cpu.py cpu_sparse.py",
        "gpu": "kernel.cu gpu.py backends/cuda/blas.py",
    },
    settings={
        "scale_ab": KernelSetting(as_real, 1.0),
        "scale_t": KernelSetting(as_real, 1.0),  # only with ADD_TO; as in BLAS, 0 means out is not read
        "trans_a": KernelSetting(as_flag, False),
        "trans_b": KernelSetting(as_flag, False),
    },
    sizes=lambda trans_a, trans_b, **scales: {"trans_a": trans_a, "trans_b": trans_b},
    derive=_product_size,
)


_ONE = 1.0
_DEFAULTS = _ONE, _ONE, False, False
# In this context NumPy, like a kernel, does not warn of NaN or infinity. np.errstate is five times slower.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


def mul(
    a: Tensor,
    b: Tensor,
    c: Tensor = None,
    scale_ab: float = _ONE,
    scale_t: float = _ONE,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Any:
    """A new matrix, scale_t * c + scale_ab * (a @ b), after transposing a and b as asked.

    c is optional, and is not changed. One of a, b and c may be a CSR or CSC matrix. If c is, only its
    stored entries are computed. If a is a LoDTensor and is not transposed, the result keeps its LoD.

    >>> mul([[1.0, 2.0]], [[3.0], [4.0]], c=[[100.0]], scale_ab=2.0, scale_t=0.5).tolist()
    [[72.0]]
    """
    if c is None and scale_ab is scale_t is _ONE and trans_a is trans_b is False:
        data, lod = (a.data, a.lod) if type(a) is LoDTensor else (a, None)
        if (out := plain_product(data, b)) is not None:
            return wrap(out, lod)
    settings = MUL.checked_settings((scale_ab, scale_t, trans_a, trans_b))
    if _may_borrow(a, b, c):
        with suppress(IndexError):  # the call below then names the bad index
            return _any_product(a, b, c, settings, borrow=True)
    return _any_product(a, b, c, settings)


def _may_borrow(a: Tensor, b: Tensor, c: Tensor) -> bool:
    """Whether a CPU kernel will check every index of a sparse a or b, and nothing keeps them afterwards."""
    dense = data_of(b if is_sparse(a) else a)
    is_plain = type(dense) is np.ndarray and dense.size > 0 and not dense.dtype.hasobject
    return is_plain and BACKEND.get() in (None, "cpu") and not LOGS.get() and not is_traced(data_of(c))


def plain_product(a: Any, b: Any) -> Array | None:
    """a @ b for two NumPy matrices of one float dtype whose sizes fit, traced or not. Otherwise None.

    An RNN step's matrices are so small that calling a Function costs more than the product, so NumPy does it.
    """
    left = a.value if type(a) is Traced else a
    right = b.value if type(b) is Traced else b
    if not (
        type(left) is type(right) is np.ndarray
        and (left.dtype is right.dtype is FLOAT32 or left.dtype is right.dtype is FLOAT64)
        and left.ndim == right.ndim == 2
        and left.shape[1] == len(right)
    ):
        return None
    if BACKEND.get() in (None, "cpu") and not LOGS.get():
        out = _QUIET.copy().run(_numpy_product, left, right)
    else:
        out = _any_product(left, right, None, _DEFAULTS)
    if left is a and right is b:
        return out
    left = left.copy() if left is a else left  # a loop may reuse a plain state. Weights are too large to copy
    # Each operand's gradient needs only the other operand's values.
    reads = (left,) if type(a) is not Traced else (right,) if right is b else (left, right)
    return record((a, b), (out,), _plain_backward, reads, (left, right))[0]


def _numpy_product(a: Array, b: Array) -> Array:
    # dot has half the overhead of @. But it first clears its result, and it takes a 1 × 1 matrix for a
    # scale, so that 0 × NaN is 0.
    return a.dot(b) if 1 < a.size < 2**14 and b.size > 1 else a @ b


def _plain_backward(
    a: Array, b: Array, grad: Array, grad_a: Gradient | None, grad_b: Gradient | None
) -> None:
    if BACKEND.get() not in (None, "cpu") or LOGS.get():
        return _backward(a, b, None, _DEFAULTS, grad, grad_a, grad_b, None)
    if grad_a is not None:
        grad_a.add(_numpy_product(grad, b.T), is_new=True)
    if grad_b is not None:
        grad_b.add(_numpy_product(a.T, grad), is_new=True)


@reports_gpu_errors
def _any_product(a: Tensor, b: Tensor, c: Tensor, settings: Sequence[Any], borrow: bool = False) -> Any:
    a = as_sparse("mul", "a", a, borrow) if is_sparse(a) else a
    b = as_sparse("mul", "b", b, borrow) if is_sparse(b) else b
    c = as_sparse("mul", "c", c).without_duplicates() if is_sparse(c) else c
    a, b, c = floats("mul", a=a, b=b, c=c)
    _, _, trans_a, _ = settings
    lod = a.lod if type(a) is LoDTensor and not trans_a else None
    if type(c) is LoDTensor:
        if lod is not None and lod != c.lod:
            raise InputError(f"mul: a has the LoD {lod}, but c has {c.lod}.")
        lod = c.lod

    left, right, start = untraced(a), untraced(b), untraced(c)
    if c is None:
        arguments = left, right, *settings
        [out] = allocate_and_run(*plan_call(MUL, arguments, BACKEND.get()), arguments)
    else:
        _product_into(out := like(start, data_of(start).copy()), True, left, right, *settings)
    if left is a and is_gpu(data_of(a)) and is_traced(data_of(b)):
        left = like(a, data_of(a).copy())  # checking it for changes later would make Python wait for the GPU
    reads = [data_of(value) for value, other in ((left, b), (right, a)) if is_traced(data_of(other))]
    rule = partial(_backward, left, right, start, settings)
    [result] = record([data_of(a), data_of(b), data_of(c)], [data_of(out)], rule, reads)
    return export(out.with_data(result)) if type(out) is SparseMatrix else wrap(result, lod)


def _product_into(out: Tensor, add: bool, *inputs_and_settings: Any) -> None:
    arguments = *inputs_and_settings, out
    run_into(*plan_call(MUL, arguments, BACKEND.get()), arguments, [add])


def _backward(
    a: Tensor, b: Tensor, c: Tensor, settings: Sequence[Any], grad: Array, *targets: Gradient | None
) -> None:
    """A product's gradients are products too, so this Function is its own backward rule."""
    (scale_ab, scale_t, trans_a, trans_b), (grad_a, grad_b, grad_c) = settings, targets
    grad_out = like(c, grad)
    for_a = (b, grad_out, trans_b, True) if trans_a else (grad_out, b, False, not trans_b)
    for_b = (grad_out, a, True, trans_a) if trans_b else (a, grad_out, not trans_a, False)
    for target, operand, (p, q, trans_p, trans_q) in (grad_a, a, for_a), (grad_b, b, for_b):
        if target is not None:
            buffer, add = target.buffer()
            _product_into(like(operand, buffer), add, p, q, scale_ab, 1.0, trans_p, trans_q)
    if grad_c is not None:
        grad_c.add(grad if scale_t == 1 else grad * scale_t)


def _cases(draw: Draw) -> Cases:
    import scipy.sparse

    rows, width, hidden = draw.lod.rows, draw.width, draw.hidden
    cases: Cases = {"mul-sequence": partial(mul, a=draw.x, b=draw.weight(width, hidden))}
    for trans_a, trans_b in itertools.product((False, True), repeat=2):
        scaled = partial(mul, scale_ab=-0.5, scale_t=0.25, trans_a=trans_a, trans_b=trans_b)
        dense = {
            "a": draw.normal(width, rows) if trans_a else draw.normal(rows, width),
            "b": draw.normal(hidden, width) if trans_b else draw.normal(width, hidden),
            "c": draw.normal(rows, hidden),
        }
        cases[f"mul-dense-{trans_a:d}{trans_b:d}"] = partial(scaled, **dense)
        for name, form in itertools.product("abc", ("csr", "csc")):
            stored = draw.rng.random(dense[name].shape) < 0.4
            sparse = getattr(scipy.sparse, f"{form}_matrix")(dense[name] * stored)
            cases[f"mul-{form}{name}-{trans_a:d}{trans_b:d}"] = partial(scaled, **dense | {name: sparse})
    return cases


_WORDS_A_STEP = 64


def _bag_of_words(piece: Piece, sizes: Sizes, device: str) -> Run:
    import scipy.sparse

    # Each step has words of its own, so a row's entries are sorted and distinct. Padding stores zeros.
    rows, lod = piece.placement("rows"), piece.lod
    counts, words = np.zeros(lod.rows, np.float32), lod.positions * _WORDS_A_STEP
    counts[rows.places] = 1
    words[rows.places] += rows.source * 2_654_435_761 % 1_000_003 % _WORDS_A_STEP
    shape = (lod.sequences, sizes.longest * _WORDS_A_STEP)
    bag = scipy.sparse.csr_matrix((counts, words, lod.offsets.copy()), shape)
    if device == "gpu":
        import cupyx.scipy.sparse

        bag = cupyx.scipy.sparse.csr_matrix(bag)
    # Checked once, as a LoD is. On a GPU the check reads from the card, which then waits for Python.
    checked = as_sparse("mul", "a", bag)
    return lambda nothing, table: mul(checked, table)


_TIMED = {
    "mul": Timed("Every row times one square matrix.", "mul", always(mul), lambda s: [(s.width, s.width)]),
    "mul_csr": Timed(
        "A CSR bag of words times an embedding table. A sequence is one row's stored entries.",
        "mul",
        _bag_of_words,
        weights=lambda s: [(s.longest * _WORDS_A_STEP, s.width)],
        reads="nothing",
        writes="sequences",
    ),
}
declare(mul, weights=("b",), isolated=False, cases=_cases, timed=_TIMED)
