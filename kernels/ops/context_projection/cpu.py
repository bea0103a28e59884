"""context_projection, one whole-array step for each tap."""

from collections.abc import Iterator

import numpy as np

from ...device import Array


def _windows(offsets: Array, context_length: int, context_start: int) -> Iterator[tuple[Array, ...]]:
    start, end = (np.repeat(edge, np.diff(offsets)) for edge in (offsets[:-1], offsets[1:]))
    for tap in range(context_length):
        source = np.arange(offsets[-1]) + context_start + tap
        inside = (start <= source) & (source < end)
        pad = max(0, -context_start) + source - np.where(source < start, start, end)
        yield inside, source[inside], pad[~inside]


def forward(
    x: Array, padding: Array, offsets: Array, context_length: int, context_start: int, out: Array
) -> None:
    blocks = out.reshape(len(x), context_length, x.shape[1])
    for tap, (inside, source, pad) in enumerate(_windows(offsets, context_length, context_start)):
        blocks[inside, tap] = x[source]
        blocks[~inside, tap] = 0 if padding is None else padding[pad]


@np.errstate(all="ignore")
def backward(
    grad_out: Array,
    offsets: Array,
    context_length: int,
    context_start: int,
    grad_x: Array,
    grad_padding: Array,
) -> None:
    blocks = grad_out.reshape(len(grad_out), context_length, grad_out.shape[1] // context_length)
    for grad in (grad_x, grad_padding):
        if grad is not None:
            grad[...] = 0
    for tap, (inside, source, pad) in enumerate(_windows(offsets, context_length, context_start)):
        if grad_x is not None:
            grad_x[source] += blocks[inside, tap]
        if grad_padding is not None:
            np.add.at(grad_padding, pad, blocks[~inside, tap])
