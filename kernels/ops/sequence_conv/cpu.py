"""sequence_conv for the CPU. What changed from the reference, and why:

- The windows are context_length times as large as x, so they are never made. A kernel multiplies
  the rows of x where they lie, tap by tap, and keeps the sums of six output rows in registers.
- grad_x is the same convolution of grad_out, with the window and the filter turned round. It gathers,
  where the reference scatters, so no two threads write one cell.
- Each thread sums grad_filter by itself, and the sums are added in a fixed order.
- Only the rows at a sequence's ends see the padding. Their grad_out is summed for each tap and padding
  row, which leaves one small product.
"""

from collections.abc import Callable

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import combine, run_shares, sequence_at, split_rows
from ...backends.cpu.simd.products import (
    PANEL_REGISTERS,
    TILE_ROWS,
    pack,
    panel_width,
    scratch,
)
from ...tensor.device import Array

CHUNK_ROWS = 16 * TILE_ROWS


def forward(
    x: Array, filter: Array, padding: Array, offsets: Array, context_length: int, context_start: int,
    out: Array, add_out: bool,
) -> None:  # fmt: skip
    windows = _windows(x, padding, offsets, context_length, context_start)
    run_shares(convolving_kernel(out), _shares(x, filter), *windows, pack(filter), out, add_out)


def backward(
    x: Array, filter: Array, padding: Array, grad_out: Array, offsets: Array, context_length: int,
    context_start: int, grad_x: Array, grad_filter: Array, grad_padding: Array,
    add_grad_x: bool, add_grad_filter: bool, add_grad_padding: bool,
) -> None:  # fmt: skip
    width, outputs = x.shape[1], filter.shape[1]
    taps = filter.reshape(context_length, width, outputs)
    if grad_x is not None:
        turned = np.ascontiguousarray(taps[::-1].transpose(0, 2, 1)).reshape(context_length * outputs, width)
        turned_start = 1 - context_length - context_start
        forward(grad_out, turned, None, offsets, context_length, turned_start, grad_x, add_grad_x)
    if grad_filter is not None:
        windows = _windows(x, padding, offsets, context_length, context_start)
        totals = run_shares(correlating_kernel(grad_out), _shares(x, filter), *windows, grad_out)
        combine([total[:, :outputs] for total in totals], grad_filter, add_grad_filter)
    if grad_padding is not None:
        sums = np.zeros((len(grad_padding), context_length, outputs))
        sum_at_the_ends(grad_out, offsets, context_start, sums)
        combine([np.einsum("pto,two->pw", sums, taps)], grad_padding, add_grad_padding)


def _windows(x: Array, padding: Array, offsets: Array, context_length: int, context_start: int) -> tuple:
    """The arguments from which a kernel finds each row's window."""
    outside = np.zeros((1, x.shape[1]), x.dtype) if padding is None else padding
    return x, outside, offsets, (context_length if x.shape[1] else 0, context_start)


def _shares(x: Array, filter: Array) -> list[int]:
    return split_rows(len(x), work=len(x) * (sum(filter.shape) + filter.size // 16))


@simd.inline
def _find_sources(
    offsets: Array, context_start: int, pads: int, top: int, bottom: int, sources: Array
) -> None:
    """sources[at, tap] is the row of x that a tap of row top + at reads, or ~pad for a row of the padding.

    A single row of padding stands for all. Places past `bottom` repeat its last row, to fill the last tile.
    """
    before, seq = max(0, -context_start), sequence_at(offsets, top)
    for at in range(len(sources)):
        row = min(top + at, bottom - 1)
        while offsets[seq + 1] <= row:
            seq += 1
        start, end = offsets[seq], offsets[seq + 1]
        for tap in range(sources.shape[1]):
            simd.never_unroll()
            source = row + context_start + tap
            pad = before + source - (start if source < start else end)
            sources[at, tap] = source if start <= source < end else ~min(pad, pads - 1)


@simd.per_span(1, PANEL_REGISTERS)
def convolving_kernel(span: int) -> Callable[..., None]:
    @simd.inline
    def tile(x: Array, padding: Array, sources: Array, filter: Array, weight: int) -> tuple:
        """Six rows of the result. `weight` is the row of the packed filter where their panel starts."""
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.full(x, 0, span)
        for tap in range(sources.shape[1]):
            x0 = x[sources[0, tap]] if sources[0, tap] >= 0 else padding[~sources[0, tap]]
            x1 = x[sources[1, tap]] if sources[1, tap] >= 0 else padding[~sources[1, tap]]
            x2 = x[sources[2, tap]] if sources[2, tap] >= 0 else padding[~sources[2, tap]]
            x3 = x[sources[3, tap]] if sources[3, tap] >= 0 else padding[~sources[3, tap]]
            x4 = x[sources[4, tap]] if sources[4, tap] >= 0 else padding[~sources[4, tap]]
            x5 = x[sources[5, tap]] if sources[5, tap] >= 0 else padding[~sources[5, tap]]
            for col in range(x.shape[1]):
                weights = simd.load(filter, (weight + col, 0), None, span)
                sum0 += simd.item(x0, col) * weights
                sum1 += simd.item(x1, col) * weights
                sum2 += simd.item(x2, col) * weights
                sum3 += simd.item(x3, col) * weights
                sum4 += simd.item(x4, col) * weights
                sum5 += simd.item(x5, col) * weights
            weight += x.shape[1]
        return sum0, sum1, sum2, sum3, sum4, sum5

    @simd.kernel
    def convolve(
        x: Input, padding: Input, offsets: Array, window: tuple, filter: Array, out: Array, add: bool,
        first: int, last: int,
    ) -> None:  # fmt: skip
        """`filter` comes from `pack`."""
        (taps, context_start), width, outputs = window, x.shape[1], out.shape[1]
        sources = simd.aligned_zeros(offsets, (min(CHUNK_ROWS, last - first + TILE_ROWS), taps))
        for top in range(first, last, CHUNK_ROWS):
            bottom = min(top + CHUNK_ROWS, last)
            _find_sources(offsets, context_start, len(padding), top, bottom, sources)
            for col in range(0, outputs, panel_width(x)):
                weight = col // panel_width(x) * taps * width
                for row in range(top, bottom, TILE_ROWS):
                    for below in range(row, row + TILE_ROWS):
                        simd.never_unroll()
                        simd.prefetch_span(out, below, col, span)
                        simd.prefetch_span(x, below + CHUNK_ROWS, col, span)
                    sums = tile(x, padding, sources[row - top :], filter, weight)
                    for below in range(TILE_ROWS):
                        if row + below < bottom:
                            simd.put(out, (row + below, col), sums[below], outputs - col, add)

    return convolve


@simd.per_span(1, PANEL_REGISTERS)
def correlating_kernel(span: int) -> Callable[..., Array]:
    @simd.inline
    def tile(x: Array, padding: Array, sources: Array, tap: int, col: int, grads: Array) -> tuple:
        """Six rows of one tap's gradient, for the columns of x from `col`. Spare ones repeat the last."""
        last = x.shape[1] - 1
        col1, col2, col3 = min(col + 1, last), min(col + 2, last), min(col + 3, last)
        col4, col5 = min(col + 4, last), min(col + 5, last)
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.full(x, 0, span)
        for at in range(len(grads)):
            row = x[sources[at, tap]] if sources[at, tap] >= 0 else padding[~sources[at, tap]]
            grad = simd.load(grads, (at, 0), None, span)
            sum0 += simd.item(row, col) * grad
            sum1 += simd.item(row, col1) * grad
            sum2 += simd.item(row, col2) * grad
            sum3 += simd.item(row, col3) * grad
            sum4 += simd.item(row, col4) * grad
            sum5 += simd.item(row, col5) * grad
        return sum0, sum1, sum2, sum3, sum4, sum5

    @simd.kernel
    def correlate(
        x: Input, padding: Input, offsets: Array, window: tuple, grad_out: Input, first: int, last: int
    ) -> Array:
        """grad_filter from the rows first to last, with some spare columns."""
        (taps, context_start), width, outputs = window, x.shape[1], grad_out.shape[1]
        height, panel = min(CHUNK_ROWS, last - first), span * simd.lanes(x)
        sources, grads = simd.aligned_zeros(offsets, (height, taps)), simd.aligned_zeros(x, (height, panel))
        totals = scratch(taps * width, outputs, x)
        for top in range(first, last, CHUNK_ROWS):
            rows = min(CHUNK_ROWS, last - top)
            _find_sources(offsets, context_start, len(padding), top, top + rows, sources)
            for left in range(0, outputs, panel):
                for at in range(rows):  # side by side, these stay in the fastest cache
                    simd.store(grads, (at, 0), simd.load(grad_out, (top + at, left), outputs - left, span))
                    simd.prefetch_span(grad_out, top + at + CHUNK_ROWS, left, span)
                    simd.prefetch_span(x, top + at + CHUNK_ROWS, left, span)
                for col in range(0, width, TILE_ROWS):
                    for tap in range(taps):
                        sums = tile(x, padding, sources, tap, col, grads[:rows])
                        for below in range(TILE_ROWS):
                            if col + below < width:
                                simd.put(totals, (tap * width + col + below, left), sums[below], None, True)
        return totals

    return correlate


@simd.kernel
def sum_at_the_ends(grad_out: Input, offsets: Array, context_start: int, sums: Array) -> None:
    """sums[pad, tap] += grad_out[row], wherever that tap of the row's window is that row of the padding."""
    before, outputs = max(0, -context_start), grad_out.shape[1]
    for seq in range(len(offsets) - 1):
        start, end = offsets[seq], offsets[seq + 1]
        for row in range(start, end):
            for tap in range(sums.shape[1]):
                source = row + context_start + tap
                if not start <= source < end:
                    pad = before + source - (start if source < start else end)
                    for col in range(outputs):
                        sums[pad, tap, col] += grad_out[row, col]
