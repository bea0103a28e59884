"""Softmax within each sequence."""

from functools import partial

from ...autodiff.apply import apply
from ...dispatch.declaration import Cases, Draw, Timed, always, declare
from ...dispatch.registry import Arg, Signature, register_gradient
from ...tensor.lod import LoDTensor, wrap
from ...tensor.operands import shaped_like

SEQUENCE_SOFTMAX = Signature(
    "sequence_softmax",
    __package__,
    inputs=(Arg("x", "rows width", "sequence"),),
    outputs=(Arg("out", "rows width", "sequence"),),
    sources={
        "reference": "reference.py",
        "cpu": "cpu.py",
        "gpu": "kernel.cu gpu.py backends/cuda/fold.cu backends/cuda/rows.cu",
    },
)
register_gradient(SEQUENCE_SOFTMAX, reads=("out",))


def sequence_softmax(x: LoDTensor) -> LoDTensor:
    """Turn each innermost sequence's scores into weights that add up to 1, column by column.

        out[row] = exp(x[row]) / sum of exp(x) over the row's sequence

    Large scores do not overflow. The result keeps x's shape and LoD.

    >>> sequence_softmax(LoDTensor([1000.0, 1000.0, -5.0], [[0, 2, 3]])).tolist()
    [[0.5, 0.5], [1.0]]
    """
    [out] = apply(SEQUENCE_SOFTMAX, x)
    return wrap(shaped_like(out, x), x.lod)


def _cases(draw: Draw) -> Cases:
    return {"sequence_softmax": partial(sequence_softmax, x=draw.x)}


_TIMED = Timed(
    "Softmax down each column of each sequence. Padding is minus infinity.",
    "sequence_softmax",
    always(sequence_softmax),
    fill=float("-inf"),
    streams=True,
)
declare(sequence_softmax, cases=_cases, timed={"sequence_softmax": _TIMED})
