"""row_conv for a short filter on wide rows, where the time goes to memory and not to arithmetic.

Sliding four sums down one register of columns, as cpu.py does, saves loads that a few taps do not need
saved, and pays for it in bookkeeping. These kernels take the rows one by one, in the order of memory and
several registers at a time. Their arguments are those of cpu.py's.
"""

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import sequence_at
from ...tensor.device import Array

AHEAD, BACK = 1, -1
SPAN = 4  # registers
MOST_TAPS = 8
CHUNK_ROWS = 64
LEAD_ROWS = 8  # how far ahead rows are prefetched


def suits(filter: Array) -> bool:
    return len(filter) <= MOST_TAPS and filter.shape[1] * filter.itemsize >= SPAN * simd.REGISTER_BYTES


@simd.inline
def _convolve_row(
    x: Array, filter: Array, out: Array, row: int, direction: int, taps: int, add: bool
) -> None:
    width = x.shape[1]
    for col in range(0, width, SPAN * simd.lanes(x)):
        simd.prefetch_span(x, row + LEAD_ROWS, col, SPAN)
        simd.prefetch_span(out, row + LEAD_ROWS, col, SPAN)
        left, total = width - col, simd.full(x, 0, SPAN)
        for tap in range(taps):
            simd.never_unroll()
            values = simd.load(x, (row + direction * tap, col), left, SPAN)
            total = simd.fma(simd.load(filter, (tap, col), left, SPAN), values, total)
        simd.put(out, (row, col), total, left, add)


@simd.kernel
def convolve(
    x: Input, filter: Input, offsets: Array, out: Array, add: bool, direction: int, first: int, last: int
) -> None:
    seq = sequence_at(offsets, first)
    for row in range(first, last):
        while offsets[seq + 1] <= row:
            seq += 1
        room = offsets[seq + 1] - row if direction == AHEAD else row - offsets[seq] + 1
        _convolve_row(x, filter, out, row, direction, min(len(filter), room), add)


@simd.kernel
def backward_share(
    x: Input, filter: Input, grad_out: Input, offsets: Array, grad_x: Array, add: bool, taps: int,
    first: int, last: int,
) -> Array:  # fmt: skip
    width, seq = x.shape[1], sequence_at(offsets, first)
    totals = simd.aligned_zeros(simd.FLOAT64, (taps, width))
    # A chunk is summed in the data's own dtype, and only then joins the totals.
    sums = simd.aligned_zeros(x, (taps, width + SPAN * simd.lanes(x)))
    for row in range(first, last):
        while offsets[seq + 1] <= row:
            seq += 1
        if len(grad_x):
            _convolve_row(grad_out, filter, grad_x, row, BACK, min(len(filter), row - offsets[seq] + 1), add)
        for col in range(0, width, SPAN * simd.lanes(x)):
            simd.prefetch_span(x, row + LEAD_ROWS, col, SPAN)
            grad = simd.load(grad_out, (row, col), width - col, SPAN)
            for tap in range(min(taps, offsets[seq + 1] - row)):
                simd.never_unroll()
                values = simd.load(x, (row + tap, col), width - col, SPAN)
                simd.store(sums, (tap, col), simd.fma(grad, values, simd.load(sums, (tap, col), None, SPAN)))
        if (row + 1) % CHUNK_ROWS == 0 or row + 1 == last:
            for tap in range(taps):
                for col in range(0, width, simd.lanes(x)):
                    simd.put(totals, (tap, col), simd.load(sums, (tap, col)), width - col, True)
                    simd.store(sums, (tap, col), simd.full(x, 0))
    return totals
