"""Context projection, which lays each row's neighbours side by side."""

from functools import partial
from typing import Any

from ...autodiff.apply import apply
from ...dispatch.declaration import Cases, Draw, Piece, Run, Sizes, Timed, declare
from ...dispatch.registry import Arg, KernelSetting, Signature, register_gradient
from ...tensor.arrays import as_integer
from ...tensor.device import Array
from ...tensor.errors import InputError
from ...tensor.lod import LoDTensor, wrap

# Far beyond any real window, and small enough that row + context_start cannot overflow.
MAX_REACH = 2**31 - 1


def padding_rows(context_length: int, context_start: int) -> tuple[int, int]:
    """How far a window reaches before a sequence's first row, and after its last."""
    return max(0, -context_start), max(0, context_start + context_length - 1)


def _between(lowest: int) -> KernelSetting:
    def check(where: str, name: str, value: Any) -> int:
        if not lowest <= as_integer(where, name, value) <= MAX_REACH:
            raise InputError(f"{where}: {name} must be from {lowest} to {MAX_REACH}, got {value}.")
        return int(value)

    return KernelSetting(check)


CONTEXT_PROJECTION = Signature(
    "context_projection",
    __package__,
    inputs=(
        Arg("x", "rows width", "sequence"),
        Arg("padding", "padding_rows width", "rows", optional=True),
    ),
    outputs=(Arg("out", "rows context_length*width", "sequence"),),
    sources={
        "reference": "reference.py",
        "cpu": "cpu.py",
        "gpu": "kernel.cu gpu.py backends/cuda/rows.cu",
    },
    settings={"context_length": _between(1), "context_start": _between(-MAX_REACH)},
    sizes=lambda context_length, context_start: {
        "context_length": context_length,
        "padding_rows": sum(padding_rows(context_length, context_start)),
    },
)
register_gradient(CONTEXT_PROJECTION, reads=())


def context_projection(
    x: LoDTensor, context_length: int, context_start: int, padding: Array = None
) -> LoDTensor:
    """Give each row a window of its own sequence's rows, side by side.

        block `tap` of out[row] = x[row + context_start + tap]

    x is (rows, width) and the result (rows, context_length * width). Outside its sequence a window
    sees zeros, or rows of `padding`: first the max(0, -context_start) rows that stand before every
    sequence, then the max(0, context_start + context_length - 1) that stand after it.

    >>> x = LoDTensor([[1.0], [2.0], [3.0]], [[0, 2, 3]])
    >>> context_projection(x, 3, -1, padding=[[-7.0], [-9.0]]).data.tolist()
    [[-7.0, 1.0, 2.0], [1.0, 2.0, -9.0], [-7.0, 3.0, -9.0]]
    """
    [out] = apply(CONTEXT_PROJECTION, x, padding, context_length, context_start)
    return wrap(out, x.lod)


def draw_window(draw: Draw, length: int, start: int) -> dict[str, Any]:
    padding = draw.normal(sum(padding_rows(length, start)), draw.width)
    return {"x": draw.x, "context_length": length, "context_start": start, "padding": padding}


def _cases(draw: Draw) -> Cases:
    cases: Cases = {}
    for length, start in (3, -1), (2, -4), (2, 2):
        padded = partial(context_projection, **draw_window(draw, length, start))
        cases[f"context_projection-{start}"] = partial(padded, padding=None)
        cases[f"context_projection-{start}-padded"] = padded
    return cases


def centred(op: Run, piece: Piece, sizes: Sizes, device: str) -> Run:
    """Build the timed call of an op with a window, which is centred on each row."""
    return lambda *tensors: op(*tensors, sizes.taps, -(sizes.taps // 2))


_TIMED = Timed(
    "A centred window, laid side by side.",
    "context_projection",
    partial(centred, context_projection),
    out_width=lambda s: s.taps * s.width,
    streams=True,
)
declare(context_projection, weights=("padding",), cases=_cases, timed={"context_projection": _TIMED})
