"""The matrix product, dense or with one sparse matrix."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from ...autodiff.pullback import export, output_for, untraced
from ...autodiff.tape import Gradient, record
from ...dispatch.buffer import ADD_TO, BufferArg
from ...dispatch.calls import LOGS
from ...dispatch.declaration import Cases, Declaration, Draw, Piece, Run, Sizes, Timed, always, declare
from ...dispatch.function import Function
from ...dispatch.registry import Arg, Setting, Signature, register
from ...tensor.arrays import as_flag, as_real
from ...tensor.device import Array, reports_gpu_errors
from ...tensor.errors import InputError
from ...tensor.lod import LoDTensor, wrap
from ...tensor.operands import Tensor, data_of, floats, like
from ...tensor.sparse import SparseMatrix, as_sparse, is_sparse
from ...tensor.traced import is_traced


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


register(
    Signature(
        "mul",
        __package__,
        "forward",
        inputs=(Arg("a", "a_rows a_cols", "dense or sparse"), Arg("b", "b_rows b_cols", "dense or sparse")),
        outputs=(Arg("out", "product_rows product_cols", "dense or sparse"),),
        sources={
            "reference": "reference.py",
            "cpu": "cpu.py cpu_sparse.py",
            "gpu": "kernel.cu gpu.py backends/cuda/blas.py",
        },
        settings={
            "scale_ab": Setting(as_real, 1.0),
            "scale_t": Setting(as_real, 1.0),  # only with ADD_TO; as in BLAS, 0 means out is not read
            "trans_a": Setting(as_flag, False),
            "trans_b": Setting(as_flag, False),
        },
        sizes=lambda trans_a, trans_b, **scales: {"trans_a": trans_a, "trans_b": trans_b},
        derive=_product_size,
    )
)


@reports_gpu_errors
def mul(
    a: Tensor,
    b: Tensor,
    c: Tensor = None,
    scale_ab: float = 1.0,
    scale_t: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Any:
    """A new matrix, scale_t * c + scale_ab * (a @ b), after transposing a and b as asked.

    The kernel's `out` starts as a copy of c. One of a, b and c may be CSR or CSC; if c is, only its
    stored entries are computed. If a is a LoDTensor and is not transposed, the result keeps its LoD.

    >>> mul([[1.0, 2.0]], [[3.0], [4.0]], c=[[100.0]], scale_ab=2.0, scale_t=0.5).tolist()
    [[72.0]]
    """
    function = Function("mul", scale_ab=scale_ab, scale_t=scale_t, trans_a=trans_a, trans_b=trans_b)
    # Only a backward pass or a call log would keep a sparse operand's indices beyond this call.
    borrow = not (LOGS.get() or is_traced(data_of(a)) or is_traced(data_of(b)) or is_traced(data_of(c)))
    a = as_sparse("mul", "a", a, borrow) if is_sparse(a) else a
    b = as_sparse("mul", "b", b, borrow) if is_sparse(b) else b
    c = as_sparse("mul", "c", c).without_duplicates() if is_sparse(c) else c
    a, b, c = floats("mul", a=a, b=b, c=c)
    lod = a.lod if type(a) is LoDTensor and not trans_a else None
    if type(c) is LoDTensor:
        if lod is not None and lod != c.lod:
            raise InputError(f"mul: a has the LoD {lod}, but c has {c.lod}.")
        lod = c.lod

    left, right, start = untraced(a), untraced(b), untraced(c)
    if c is None:
        [out] = function.allocate_and_calc([left, right])
    else:
        out = like(start, data_of(start).copy())
        function.calc([BufferArg(left), BufferArg(right)], [BufferArg(out, ADD_TO)])

    def backward(
        grad: Array, grad_a: Gradient | None, grad_b: Gradient | None, grad_c: Gradient | None
    ) -> None:
        # A product's gradients are products too, so this Function is its own backward rule.
        def product(target: BufferArg | None, p: Tensor, trans_p: bool, q: Tensor, trans_q: bool) -> None:
            if target is not None:
                rule = Function("mul", scale_ab=scale_ab, trans_a=trans_p, trans_b=trans_q)
                rule.calc([BufferArg(p), BufferArg(q)], [target])

        grad_out = like(start, grad)
        if trans_a:
            product(output_for(grad_a, left), right, trans_b, grad_out, True)
        else:
            product(output_for(grad_a, left), grad_out, False, right, not trans_b)
        if trans_b:
            product(output_for(grad_b, right), grad_out, True, left, trans_a)
        else:
            product(output_for(grad_b, right), left, not trans_a, grad_out, False)
        if grad_c is not None:
            grad_c.add(grad if scale_t == 1 else grad * float(scale_t))

    # Each operand's gradient needs only the other operand's values.
    reads = [data_of(value) for value, other in ((left, b), (right, a)) if is_traced(data_of(other))]
    [result] = record([data_of(a), data_of(b), data_of(c)], [data_of(out)], backward, reads)
    return export(out.with_data(result)) if type(out) is SparseMatrix else wrap(result, lod)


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
declare(mul, Declaration(weights=("b",), isolated=False, cases=_cases, timed=_TIMED))
