"""Row convolution: each row looks a few rows ahead, inside its own sequence."""

from functools import partial

from ...autodiff.apply import apply
from ...dispatch.declaration import Cases, Draw, Timed, always, declare
from ...dispatch.registry import Arg, Signature, register_gradient
from ...tensor.device import Array
from ...tensor.errors import InputError
from ...tensor.lod import LoDTensor, wrap
from ...tensor.operands import shaped_like


def _has_a_tap(future_context: int, **others: int) -> dict[str, int]:
    if future_context == 0:
        raise InputError(
            "row_conv: filter has no rows. Its first row weighs the current step, so it needs one."
        )
    return {}


ROW_CONV = Signature(
    "row_conv",
    __package__,
    inputs=(Arg("x", "rows width", "sequence"), Arg("filter", "future_context width", "rows")),
    outputs=(Arg("out", "rows width", "sequence"),),
    sources={
        "reference": "reference.py",
        "cpu": "cpu.py cpu_short.py",
        "gpu": "kernel.cu gpu.py backends/cuda/rows.cu",
        "webgpu": "kernel.wgsl webgpu.py ops/sequence_pool/kernel.wgsl",
    },
    derive=_has_a_tap,
)
register_gradient(ROW_CONV, reads=("x", "filter"))


def row_conv(x: LoDTensor, filter: Array) -> LoDTensor:
    """Mix each row with the rows after it, never crossing into the next sequence.

        out[row] = sum over tap of filter[tap] * x[row + tap]

    x is (rows, width) and filter is (future_context, width), where future_context counts the
    current row too. The result keeps x's LoD.

    >>> x = LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], lod=[[0, 3, 5]])
    >>> row_conv(x, [[1.0], [10.0]]).data.ravel().tolist()
    [21.0, 32.0, 3.0, 54.0, 5.0]
    """
    [out] = apply(ROW_CONV, x, filter)
    return wrap(shaped_like(out, x), x.lod)


def _cases(draw: Draw) -> Cases:
    return {
        f"row_conv-{taps}": partial(row_conv, x=draw.x, filter=draw.normal(taps, draw.width))
        for taps in (1, 3, 9)
    }


_TIMED = Timed(
    "Each row mixed with the rows after it.",
    "row_conv",
    always(row_conv),
    weights=lambda s: [(s.taps, s.width)],
    streams=True,
)
declare(row_conv, weights=("filter",), cases=_cases, timed={"row_conv": _TIMED})
