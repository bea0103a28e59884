"""Attention within each sequence of a packed batch. The offsets are FlashAttention's `cu_seqlens`."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...autodiff.apply import apply
from ...dispatch.declaration import Cases, Draw, Timed, always, declare
from ...dispatch.registry import Arg, KernelSetting, Signature, register_gradient
from ...tensor.arrays import as_flag, as_integer, as_real
from ...tensor.errors import InputError
from ...tensor.lod import LoD, LoDTensor, as_lod, wrap
from ...tensor.operands import floats, require_lod
from .mask import Window

NAME = "sequence_attention"


def _as_window(where: str, name: str, value: Any) -> Window:
    if isinstance(value, (tuple, list)):
        sides = [-1 if side is None else as_integer(where, f"each side of {name}", side) for side in value]
        if len(sides) != 2 or min(sides) < -1:
            raise InputError(
                f"{where}: {name} must be one number or (left, right), got {value!r:.80}. "
                "Each side counts the rows that a query sees there, and -1 or None is no limit."
            )
        return sides[0], sides[1]
    if value is not None and as_integer(where, name, value) < 0:
        raise InputError(
            f"{where}: {name} counts the rows that a query sees on each side of its own, "
            f"so it cannot be negative, got {value}. For no limit, give None."
        )
    return None if value is None else int(value)


def _as_scale(where: str, name: str, value: Any) -> float:
    if not math.isfinite(as_real(where, name, value)):
        raise InputError(f"{where}: {name} must be finite, got {value}.")
    return float(value)


def _check_pairing(
    sequences: int, key_sequences: int, heads: int, key_heads: int, **others: int
) -> dict[str, int]:
    if sequences != key_sequences:
        raise InputError(
            f"{NAME}: q has {sequences} sequences, but k has {key_sequences}. "
            "Each sequence of queries needs its own sequence of keys, which may have another length."
        )
    if key_heads == 0 or heads % key_heads:
        raise InputError(
            f"{NAME}: q has {heads} heads, and k has {key_heads}. Each key head serves an equal group of "
            "query heads, so the second number must divide the first."
        )
    return {}


SEQUENCE_ATTENTION = Signature(
    NAME,
    __package__,
    inputs=(
        Arg("q", "rows heads width", "sequence"),
        Arg("k", "key_rows key_heads width"),
        Arg("v", "key_rows key_heads value_width"),
    ),
    outputs=(
        Arg("out", "rows heads value_width", "sequence"),
        # The weights are not stored. The backward pass recomputes them from these two numbers for each query.
        Arg("largest", "rows heads", "sequence", optional=True),
        Arg("total", "rows heads", "sequence", optional=True),
    ),
    sources={
        "reference": "reference.py",
        "cpu": "cpu.py cpu_tiles.py mask.py backends/cpu/simd/products.py",
        "gpu": "kernel.cu gpu.py mask.py",
    },
    settings={
        "key_lod": KernelSetting(partial(as_lod, rows=None)),
        "causal": KernelSetting(as_flag, False),
        "window": KernelSetting(_as_window, None),
        "scale": KernelSetting(_as_scale),
    },
    sizes=lambda key_lod, **others: {"key_rows": key_lod.rows, "key_sequences": key_lod.sequences},
    derive=_check_pairing,
)
register_gradient(SEQUENCE_ATTENTION, reads=("q", "k", "v", "out", "largest", "total"))


def sequence_attention(
    q: LoDTensor,
    k: LoDTensor,
    v: LoDTensor,
    causal: bool = False,
    window: Window = None,
    scale: float | None = None,
) -> LoDTensor:
    """Give each query a weighted mean of the values in its own sequence.

        out[row] = sum over the keys that it sees of softmax(scale * q[row] . k[key]) * v[key]

    q is (rows, heads, width), k is (key_rows, key_heads, width) and v is (key_rows, key_heads,
    value_width). Without the middle axis there is one head. key_heads divides heads, and neighbouring
    query heads share a key head. `scale` defaults to width ** -0.5. The result keeps q's LoD.

    k and v share a LoD, whose sequences may differ in length from q's: the last query is level with the
    last key. `causal` hides the keys after a query's level, and `window` those more than that many rows
    from it. As in FlashAttention's window_size, `window=(left, right)` limits each side by itself, and -1
    there is no limit. A query that sees no key gives zeros.

    >>> same = LoDTensor([[0.0], [0.0], [0.0], [0.0]], [[0, 3, 4]])
    >>> v = same.with_data([[3.0], [9.0], [6.0], [100.0]])
    >>> sequence_attention(same, same, v, causal=True).data.ravel().tolist()
    [3.0, 6.0, 6.0, 100.0]
    >>> sequence_attention(same, same, v, window=(0, 1)).data.ravel().tolist()
    [6.0, 7.5, 6.0, 100.0]
    """
    out = apply(SEQUENCE_ATTENTION, *checked_arguments(q, k, v, causal, window, scale))[0]
    shape = out_shape(q, v)
    return wrap(out if out.shape == shape else out.reshape(shape), q.lod)


def checked_arguments(
    q: LoDTensor, k: LoDTensor, v: LoDTensor, causal: bool, window: Window, scale: float | None
) -> list[Any]:
    """q, k and v in one dtype, each with an axis of heads, followed by the Function's settings."""
    given = {name: require_lod(NAME, name, x) for name, x in {"q": q, "k": k, "v": v}.items()}
    if k.lod != v.lod:
        raise InputError(f"{NAME}: v has the LoD {v.lod}, but must share k's, {k.lod}: a value for each key.")
    q, k, v = (_with_heads(name, x) for name, x in zip(given, floats(NAME, **given)))
    (_, heads, width), (_, key_heads, key_width) = q.shape, k.shape
    if width != key_width:
        raise InputError(f"{NAME}: q has width {width}, but k has {key_width}. A score is their dot product.")
    if v.shape[1] != key_heads:
        raise InputError(f"{NAME}: v has {v.shape[1]} heads, but k has {key_heads}. They must have as many.")
    _check_pairing(q.lod.sequences, k.lod.sequences, heads, key_heads)
    scale = max(width, 1) ** -0.5 if scale is None else scale
    return [q, k, v, *SEQUENCE_ATTENTION.checked_settings((k.lod, causal, window, scale))]


def out_shape(q: LoDTensor, v: LoDTensor) -> tuple[int, ...]:
    """The result has an axis of heads only if q has, and one of columns only if v has."""
    return *q.shape[: 2 if len(q.shape) == 3 else 1], *v.shape[1:][-1:]


def _with_heads(name: str, x: LoDTensor) -> LoDTensor:
    if len(x.shape) > 3:
        raise InputError(
            f"{NAME}: {name} has shape {x.shape}, but must be (rows, heads, width) or (rows, width). "
            "There is no batch axis: the sequences lie end to end along the rows."
        )
    if len(x.shape) == 3:
        return x
    return wrap(x.data.reshape(x.shape[0], 1, math.prod(x.shape[1:])), x.lod)


def _cases(draw: Draw) -> Cases:
    x, hidden, lod = draw.x, draw.hidden, draw.lod
    grouped: dict[str, Any] = {"q": draw.sequences(4, draw.width), "k": draw.sequences(2, draw.width)}
    # Fewer keys than queries in some sequences, none in some, and more in others.
    key_lod = LoD.from_lengths([*map(np.diff, list(lod)[:-1]), (lod.lengths * 2 + 1) % 5])
    k, v = (LoDTensor(draw.normal(key_lod.rows, draw.width), key_lod) for _ in range(2))
    return {
        f"{NAME}-self": partial(lambda x: sequence_attention(x, x, x, causal=True), x=x),
        f"{NAME}-grouped": partial(sequence_attention, **grouped, v=draw.sequences(2, hidden), window=2),
        f"{NAME}-sides": partial(sequence_attention, q=x, k=k, v=v, window=(0, 2)),
        f"{NAME}-keys": partial(sequence_attention, q=x, k=k, v=v, causal=True, window=1, scale=-0.5),
    }


HEAD_WIDTH = 64


def _causal_self_attention(x: LoDTensor) -> LoDTensor:
    rows, width = x.shape
    heads = width // HEAD_WIDTH if width % HEAD_WIDTH == 0 else 1
    x = wrap(x.data.reshape(rows, heads, width // heads), x.lod)
    return wrap(sequence_attention(x, x, x, causal=True).data.reshape(rows, width), x.lod)


_TIMED = Timed(
    f"Causal self-attention, in heads of width {HEAD_WIDTH} if that divides the width, else in one. "
    "Padding comes last, so no real row sees it.",
    NAME,
    always(_causal_self_attention),
    widest=lambda s: s.longest,  # the scores are never stored, but their number bounds the time
    row_work=lambda s: s.longest * s.width,
)
declare(sequence_attention, cases=_cases, timed={NAME: _TIMED})
