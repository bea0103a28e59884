"""sequence_pool, one NumPy call for each sequence."""

from itertools import pairwise

import numpy as np

from ...device import Array
from .reference import divisor


def _rows(x: Array, start: int, end: int, mode: str) -> tuple:
    if mode == "max":
        return start + x[start:end].argmax(0, keepdims=True), np.arange(x.shape[1])
    return (slice(end - 1 if mode == "last" else start, start + 1 if mode == "first" else end),)


@np.errstate(all="ignore")
def forward(x: Array, offsets: Array, mode: str, out: Array) -> None:
    for seq, (start, end) in enumerate(pairwise(offsets)):
        out[seq] = x[_rows(x, start, end, mode)].sum(0) / divisor(end - start, mode) if end > start else 0


@np.errstate(all="ignore")
def backward(x: Array, grad_out: Array, offsets: Array, mode: str, grad_x: Array) -> None:
    grad_x[...] = 0
    for seq, (start, end) in enumerate(pairwise(offsets)):
        if end > start:
            grad_x[_rows(x, start, end, mode)] = grad_out[seq] / divisor(end - start, mode)
