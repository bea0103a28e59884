"""row_conv for the CPU. What changed from the reference, and why:

- The loop over columns takes whole registers.
- Four rows are summed at once. Their windows overlap, so each row that is loaded serves all four.
- grad_x is the same convolution looking back instead of ahead. It gathers, where the reference
  scatters, so no two threads write one cell and a share may begin at any row.
- grad_filter is the same sliding sum too, with grad_out as the weights and four taps as the results.
  Each thread keeps totals of its own, in float64, and they are added in a fixed order.
- A short filter on wide rows gains nothing by sliding, and goes to cpu_short.py.
"""

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import combine, run_shares, sequence_at, split_rows
from ...tensor.device import Array
from . import cpu_short
from .cpu_short import AHEAD, BACK

# Four sums, four rows of x and one of weights must fit in the registers.
SPAN = 2 if simd.REGISTERS >= 32 else 1
# The backward pass takes this many rows through both gradients and all the taps, while they are in the cache.
CHUNK_ROWS = 64
LEAD_ROWS = 12  # how far ahead rows are prefetched


def forward(x: Array, filter: Array, offsets: Array, out: Array, add_out: bool) -> None:
    kernel = cpu_short.convolve if cpu_short.suits(filter) else convolve
    run_shares(kernel, _shares(x, filter), x, filter, offsets, out, add_out, AHEAD)


def backward(
    x: Array, filter: Array, grad_out: Array, offsets: Array,
    grad_x: Array, grad_filter: Array, add_grad_x: bool, add_grad_filter: bool,
) -> None:  # fmt: skip
    # The kernel skips a gradient that has no rows.
    grad_x = np.empty_like(x[:0]) if grad_x is None else grad_x
    taps = 0 if grad_filter is None else len(filter)
    kernel = cpu_short.backward_share if cpu_short.suits(filter) else backward_share
    totals = run_shares(kernel, _shares(x, filter), x, filter, grad_out, offsets, grad_x, add_grad_x, taps)
    if grad_filter is not None:
        combine(totals, grad_filter, add_grad_filter)


def _shares(x: Array, filter: Array) -> list[int]:
    return split_rows(len(x), x.size * (1 + len(filter) // 4))


@simd.inline
def _edges(x: Array) -> range:
    """Where each strip of columns begins. Wide rows are cut on cache lines, so no load straddles two."""
    step, width = SPAN * simd.lanes(x), x.shape[1]
    early = np.intp(x.ctypes.data) % simd.CACHE_LINE // x.itemsize if width >= 8 * step else 0
    return range(-early, width, step)


@simd.inline
def _strip(x: Array, edge: int) -> tuple[int, int]:
    """A strip's first column, and how many it has."""
    col = max(edge, 0)
    return col, min(edge + SPAN * simd.lanes(x), x.shape[1]) - col


@simd.inline
def _slide(
    x: Array, window: tuple, weights: Array, first: int, count: int, strip: tuple, cold: bool
) -> tuple:
    """Four sums. Sum i adds up weights[first + k] * x[row + direction * (k + i)], for k below count.

    Only `room` rows of x, counting from `row`, are inside the sequence. A term beyond them is left
    out rather than multiplied by zero, which would turn an infinite weight into NaN.
    `cold` says that these rows have not been read lately, so their later columns are prefetched.
    """
    row, direction, room = window
    col, left = strip
    x0 = simd.load(x, (row, col), left, SPAN)
    x1 = simd.load(x, (row + direction * min(1, room - 1), col), left, SPAN)
    x2 = simd.load(x, (row + direction * min(2, room - 1), col), left, SPAN)
    sum0 = sum1 = sum2 = sum3 = simd.full(x, 0, SPAN)
    whole = max(0, min(count, room - 3))
    for k in range(whole):
        if cold:
            _fetch(x, row + k + 3, 1, col + 2 * SPAN * simd.lanes(x))
            _fetch(weights, first + k, 1, col + 2 * SPAN * simd.lanes(x))
        weight = simd.load(weights, (first + k, col), left, SPAN)
        x3 = simd.load(x, (row + direction * (k + 3), col), left, SPAN)
        sum0, sum1 = simd.fma(weight, x0, sum0), simd.fma(weight, x1, sum1)
        sum2, sum3 = simd.fma(weight, x2, sum2), simd.fma(weight, x3, sum3)
        x0, x1, x2 = x1, x2, x3
    for k in range(whole, min(count, room)):  # at the boundary the sums drop out, one by one
        weight = simd.load(weights, (first + k, col), left, SPAN)
        sum0 = simd.fma(weight, x0, sum0)
        if k + 1 < room:
            sum1 = simd.fma(weight, x1, sum1)
        if k + 2 < room:
            sum2 = simd.fma(weight, x2, sum2)
        x0, x1 = x1, x2
    return sum0, sum1, sum2, sum3


@simd.inline
def _put_rows(out: Array, row: int, direction: int, count: int, strip: tuple, sums: tuple, add: bool) -> None:
    """Write the first `count` of four sums."""
    col, left = strip
    simd.put(out, (row, col), sums[0], left, add)
    if count > 1:
        simd.put(out, (row + direction, col), sums[1], left, add)
    if count > 2:
        simd.put(out, (row + 2 * direction, col), sums[2], left, add)
    if count > 3:
        simd.put(out, (row + 3 * direction, col), sums[3], left, add)


@simd.inline
def _fetch(x: Array, top: int, rows: int, col: int) -> None:
    """The processor predicts reads along a row by itself, but not reads down the columns."""
    for row in range(top, top + rows):
        simd.prefetch_span(x, row, col, SPAN)


@simd.kernel
def convolve(
    x: Input, filter: Input, offsets: Array, out: Array, add: bool, direction: int, first: int, last: int
) -> None:
    """out[row] = sum over tap of filter[tap] * x[row + direction * tap], for the rows first to last."""
    future_context = len(filter)
    seq, top = sequence_at(offsets, first), first
    while top < last:
        while offsets[seq + 1] <= top:
            seq += 1
        start, end = offsets[seq], offsets[seq + 1]
        bottom = min(top + 4, end, last)
        row, room = (top, end - top) if direction == AHEAD else (bottom - 1, bottom - start)
        unread = top + future_context + 3 if direction == AHEAD else bottom
        for edge in _edges(x):
            col, _ = strip = _strip(x, edge)
            _fetch(x, unread + LEAD_ROWS, 4, col)
            _fetch(out, bottom + LEAD_ROWS, 4, col)
            sums = _slide(x, (row, direction, room), filter, 0, future_context, strip, False)
            _put_rows(out, row, direction, bottom - top, strip, sums, add)
        top = bottom


@simd.inline
def _correlate(x: Array, grad_out: Array, offsets: Array, totals: Array, first: int, last: int) -> None:
    """totals[tap] += grad_out[row] * x[row + tap], for the rows first to last."""
    future_context = len(totals)
    seq, top = sequence_at(offsets, first), first
    while top < last:
        while offsets[seq + 1] <= top:
            seq += 1
        end = offsets[seq + 1]
        bottom = min(end, last)
        for edge in _edges(x):
            col, _ = strip = _strip(x, edge)
            _fetch(x, top + CHUNK_ROWS, bottom - top, col)
            _fetch(grad_out, top + CHUNK_ROWS, bottom - top, col)
            for tap in range(0, min(future_context, end - top), 4):
                window = top + tap, AHEAD, end - top - tap
                sums = _slide(x, window, grad_out, top, bottom - top, strip, True)
                _put_rows(totals, tap, AHEAD, future_context - tap, strip, sums, True)
        top = bottom


@simd.kernel
def backward_share(
    x: Input, filter: Input, grad_out: Input, offsets: Array, grad_x: Array, add: bool, taps: int,
    first: int, last: int,
) -> Array:  # fmt: skip
    """Both gradients, a chunk at a time, so that grad_out comes from memory once. Returns the filter's."""
    totals = simd.aligned_zeros(simd.FLOAT64, (taps, x.shape[1]))
    for top in range(first, last, CHUNK_ROWS):
        bottom = min(top + CHUNK_ROWS, last)
        if len(grad_x):
            convolve(grad_out, filter, offsets, grad_x, add, BACK, top, bottom)
        if taps:
            _correlate(x, grad_out, offsets, totals, top, bottom)
    return totals
