"""row_conv, one whole-array step for each tap."""

import numpy as np

from ...device import Array


def _rows_that_reach(offsets: Array, tap: int) -> Array:
    rows = np.arange(offsets[-1])
    return rows[rows + tap < np.repeat(offsets[1:], np.diff(offsets))]


@np.errstate(all="ignore")
def forward(x: Array, filter: Array, offsets: Array, out: Array) -> None:
    out[...] = 0
    for tap in range(len(filter)):
        rows = _rows_that_reach(offsets, tap)
        out[rows] += filter[tap] * x[rows + tap]


@np.errstate(all="ignore")
def backward(
    x: Array, filter: Array, grad_out: Array, offsets: Array, grad_x: Array, grad_filter: Array
) -> None:
    if grad_x is not None:
        grad_x[...] = 0
    for tap in range(len(filter)):
        rows = _rows_that_reach(offsets, tap)
        if grad_x is not None:
            grad_x[rows + tap] += filter[tap] * grad_out[rows]
        if grad_filter is not None:
            grad_filter[tap] = (x[rows + tap] * grad_out[rows]).sum(0, np.float64)
