"""Pooling: one row for each sequence."""

from functools import partial
from typing import Any

from ...autodiff.apply import apply
from ...dispatch.declaration import Cases, Draw, Timed, always, declare
from ...dispatch.registry import Arg, KernelSetting, Signature, register_gradient
from ...tensor.errors import InputError
from ...tensor.lod import LoDTensor, wrap
from ...tensor.operands import Tensor, shaped_like

MODES = ("sum", "mean", "sqrt", "max", "first", "last")


def _as_mode(where: str, name: str, value: Any) -> str:
    if not isinstance(value, str) or value not in MODES:
        raise InputError(f"{where}: {name} must be one of {', '.join(MODES)}, got {value!r:.80}.")
    return value


SEQUENCE_POOL = Signature(
    "sequence_pool",
    __package__,
    inputs=(Arg("x", "rows width", "sequence"),),
    outputs=(Arg("out", "sequences width"),),
    sources={
        "reference": "reference.py",
        "cpu": "cpu.py",
        "gpu": "kernel.cu gpu.py backends/cuda/fold.cu backends/cuda/rows.cu",
        "webgpu": "kernel.wgsl webgpu.py",
    },
    settings={"mode": KernelSetting(_as_mode)},
)
register_gradient(SEQUENCE_POOL, reads=("x", "out"), uses_values=lambda mode: mode == "max")


def sequence_pool(x: LoDTensor, mode: str) -> Tensor:
    """Reduce each innermost sequence to one row, column by column.

    mode is "sum", "mean", "sqrt" (the sum over the root of the length), "max", "first" or "last".
    An empty sequence gives zeros. Among equal maxima the earliest takes the gradient. The result
    keeps x's outer levels, and is a plain array if there are none.

    >>> sequence_pool(LoDTensor([1.0, 2, 3, 4, 5], [[0, 3, 3, 5]]), "mean").tolist()
    [2.0, 0.0, 4.5]
    """
    [out] = apply(SEQUENCE_POOL, x, mode)
    return wrap(shaped_like(out, x), x.lod.outer)


def _cases(draw: Draw) -> Cases:
    return {f"sequence_pool-{mode}": partial(sequence_pool, x=draw.x, mode=mode) for mode in MODES}


_TIMED = Timed(
    "The sum of each sequence.",
    "sequence_pool",
    always(lambda x: sequence_pool(x, "sum")),
    writes="sequences",
    streams=True,
)
declare(sequence_pool, per_sequence=("out",), cases=_cases, timed={"sequence_pool": _TIMED})
