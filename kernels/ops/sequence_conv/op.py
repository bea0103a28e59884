"""A convolution along each sequence, which mixes columns too."""

from functools import partial

from ...autodiff.apply import apply
from ...dispatch.declaration import Cases, Draw, Timed, declare
from ...dispatch.registry import Arg, Signature, register_gradient
from ...tensor.device import Array
from ...tensor.lod import LoDTensor, wrap
from ..context_projection.op import CONTEXT_PROJECTION, centred, draw_window

SEQUENCE_CONV = Signature(
    "sequence_conv",
    __package__,
    inputs=(
        Arg("x", "rows width", "sequence"),
        Arg("filter", "context_length*width outputs"),
        Arg("padding", "padding_rows width", "rows", optional=True),
    ),
    outputs=(Arg("out", "rows outputs", "sequence"),),
    sources={
        "reference": "reference.py ops/context_projection/reference.py",
        "cpu": "cpu.py backends/cpu/simd/products.py",
        "gpu": "gpu.py ops/context_projection/kernel.cu backends/cuda/rows.cu backends/cuda/blas.py",
    },
    settings=CONTEXT_PROJECTION.settings,
    sizes=CONTEXT_PROJECTION.sizes,
)
register_gradient(SEQUENCE_CONV, reads=("x", "filter", "padding"))


def sequence_conv(
    x: LoDTensor, filter: Array, context_length: int, context_start: int, padding: Array = None
) -> LoDTensor:
    """A convolution along each sequence: context_projection(x, ...) @ filter.

    filter is (context_length * width, outputs). The other arguments are those of `context_projection`.
    Unlike `row_conv`, it mixes columns too. The result keeps x's LoD.

    >>> x = LoDTensor([[1.0], [2.0], [3.0]], [[0, 2, 3]])
    >>> sequence_conv(x, [[100.0], [10.0], [1.0]], 3, -1).data.ravel().tolist()
    [12.0, 120.0, 30.0]
    """
    [out] = apply(SEQUENCE_CONV, x, filter, padding, context_length, context_start)
    return wrap(out, x.lod)


def _cases(draw: Draw) -> Cases:
    def case(length: int, start: int) -> partial[LoDTensor]:
        filter = draw.weight(length * draw.width, draw.hidden)
        return partial(sequence_conv, **draw_window(draw, length, start), filter=filter)

    return {
        "sequence_conv": case(2, 2),
        "sequence_conv-behind": case(3, -3),
        "sequence_conv-zeros": partial(case(3, -1), padding=None),
    }


_TIMED = Timed(
    "A centred convolution with as many outputs as inputs.",
    "sequence_conv",
    partial(centred, sequence_conv),
    weights=lambda s: [(s.taps * s.width, s.width)],
    widest=lambda s: s.taps * s.width,
)
declare(sequence_conv, weights=("filter", "padding"), cases=_cases, timed={"sequence_conv": _TIMED})
