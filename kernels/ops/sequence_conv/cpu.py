"""sequence_conv for the CPU. What changed from the reference, and why:

- The windows are context_length times as large as x, so they are never all made. Each thread makes those of
  a chunk of rows, and multiplies them while they are in the cache.
- grad_x is the same convolution of grad_out, with the window and the filter turned round. It gathers,
  where the reference scatters, so no two threads write one cell.
- Each thread sums grad_filter by itself, and the sums are added in a fixed order.
- Only the rows at a sequence's ends see the padding. Their grad_out is summed for each tap and padding
  row, which leaves one small product.
"""

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import combine, run_shares, split_rows
from ...backends.cpu.simd.products import pack, product, scratch, small_product
from ...tensor.device import Array
from ..context_projection.cpu import project, source_of

CHUNK_ROWS = 96


def forward(
    x: Array, filter: Array, padding: Array, offsets: Array, context_length: int, context_start: int,
    out: Array, add_out: bool,
) -> None:  # fmt: skip
    source = source_of(x, padding, offsets, context_length, context_start)
    run_shares(convolve, _shares(x, filter), source, pack(filter), out, add_out)


def backward(
    x: Array, filter: Array, padding: Array, grad_out: Array, offsets: Array, context_length: int,
    context_start: int, grad_x: Array, grad_filter: Array, grad_padding: Array,
    add_grad_x: bool, add_grad_filter: bool, add_grad_padding: bool,
) -> None:  # fmt: skip
    width, outputs = x.shape[1], filter.shape[1]
    taps = filter.reshape(context_length, width, outputs)
    if grad_x is not None:
        turned = np.ascontiguousarray(taps[::-1].transpose(0, 2, 1)).reshape(context_length * outputs, width)
        forward(
            grad_out,
            turned,
            None,
            offsets,
            context_length,
            1 - context_length - context_start,
            grad_x,
            add_grad_x,
        )
    if grad_filter is not None:
        source = source_of(x, padding, offsets, context_length, context_start)
        totals = run_shares(correlate, _shares(x, filter), source, grad_out)
        combine([total[:, :outputs] for total in totals], grad_filter, add_grad_filter)
    if grad_padding is not None:
        sums = np.zeros((len(grad_padding), context_length, outputs))
        sum_at_the_ends(grad_out, offsets, context_start, sums)
        combine([np.einsum("pto,two->pw", sums, taps)], grad_padding, add_grad_padding)


def _shares(x: Array, filter: Array) -> list[int]:
    return split_rows(len(x), work=len(x) * (sum(filter.shape) + filter.size // 16))


@simd.kernel
def convolve(source: Input, filter: Array, out: Array, add: bool, first: int, last: int) -> None:
    """`filter` comes from `pack`."""
    x, padding, offsets, window = source
    height, depth, outputs = min(CHUNK_ROWS, last - first), window[0] * window[2], out.shape[1]
    windows, sums = scratch(height, depth, x), scratch(height, outputs, x)
    for turn, top in enumerate(range(first, last, CHUNK_ROWS)):
        bottom = min(top + CHUNK_ROWS, last)
        project(x, padding, offsets, window, windows, top, False, top, bottom)
        product(windows, filter, sums, (bottom - top, depth, outputs), False, turn)
        _copy_rows(sums, 0, out, top, bottom - top, outputs, add)


@simd.kernel
def correlate(source: Input, grad_out: Input, first: int, last: int) -> Array:
    """windows.T @ grad_out for the rows first to last, with some spare columns."""
    x, padding, offsets, window = source
    height, depth, outputs = min(CHUNK_ROWS, last - first), window[0] * window[2], grad_out.shape[1]
    windows, grads, totals = (
        scratch(height, depth, x),
        scratch(height, outputs, x),
        scratch(depth, outputs, x),
    )
    for top in range(first, last, CHUNK_ROWS):
        bottom = min(top + CHUNK_ROWS, last)
        project(x, padding, offsets, window, windows, top, False, top, bottom)
        _copy_rows(grad_out, top, grads, 0, bottom - top, outputs, False)
        small_product(windows.T, grads, totals, (depth, bottom - top, outputs), True)
    return totals


@simd.inline
def _copy_rows(source: Array, at: int, target: Array, to: int, rows: int, cols: int, add: bool) -> None:
    for row in range(rows):
        for col in range(0, cols, simd.lanes(source)):
            simd.never_unroll()
            simd.put(target, (to + row, col), simd.load(source, (at + row, col), cols - col), cols - col, add)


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
