"""context_projection for the CPU. What changed from the reference, and why:

- A window is at most three runs of neighbouring rows: padding, the sequence itself, and padding again.
  Each run is contiguous in memory, so it is moved as one, however narrow the rows are.
- grad_x gathers from the windows that saw a row, where the reference scatters. So no two threads
  write one cell, and a share may begin at any row.
- Each thread sums grad_padding by itself, in float64, and the sums are added in a fixed order.
"""

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import combine, run_shares, sequence_at, split_rows
from ...tensor.device import Array
from .op import padding_rows


def forward(
    x: Array, padding: Array, offsets: Array, context_length: int, context_start: int,
    out: Array, add_out: bool,
) -> None:  # fmt: skip
    cells, window = x.ravel(), (context_length, context_start, x.shape[1])
    outside = cells[:0] if padding is None else padding.ravel()
    if out.size:
        run_shares(project, split_rows(len(out), out.size), cells, outside, offsets, window, out, add_out)


def backward(
    grad_out: Array, offsets: Array, context_length: int, context_start: int,
    grad_x: Array, grad_padding: Array, add_grad_x: bool, add_grad_padding: bool,
) -> None:  # fmt: skip
    window = context_length, context_start, grad_out.shape[1] // context_length
    bounds = split_rows(len(grad_out), grad_out.size)
    if grad_x is not None:
        run_shares(collect, bounds, grad_out, offsets, window, grad_x, add_grad_x)
    if grad_padding is not None:
        rows = sum(padding_rows(context_length, context_start))
        totals = run_shares(collect_padding, bounds, grad_out, offsets, window, rows)
        combine(totals, grad_padding.ravel(), add_grad_padding)


@simd.inline
def _runs(window: tuple, row: int, start: int, end: int) -> tuple:
    """The three runs of a row's window: each one's first cell at its source, first column, and size."""
    context_length, context_start, width = window
    source, before = row + context_start, max(0, -context_start)
    inside = min(max(start - source, 0), context_length)  # the first tap that is not before the sequence
    beyond = min(max(end - source, 0), context_length)  # and the first that is after it
    return (
        ((before + source - start) * width, 0, inside * width),
        ((source + inside) * width, inside * width, (beyond - inside) * width),
        ((before + source + beyond - end) * width, beyond * width, (context_length - beyond) * width),
    )


@simd.inline
def _copy(source: Array, run: tuple, out: Array, row: int, add: bool) -> None:
    """An empty source stands for zeros."""
    at, col, size = run
    for done in range(0, size, simd.lanes(out)):
        simd.never_unroll()
        values = simd.load(source, at + done, size - done) if len(source) else simd.full(out, 0)
        simd.put(out, (row, col + done), values, size - done, add)


@simd.kernel
def project(
    x: Input, padding: Input, offsets: Array, window: tuple, out: Array, add: bool, first: int, last: int
) -> None:
    seq = sequence_at(offsets, first)
    for row in range(first, last):
        while offsets[seq + 1] <= row:
            seq += 1
        before, inside, after = _runs(window, row, offsets[seq], offsets[seq + 1])
        _copy(padding, before, out, row, add)
        _copy(x, inside, out, row, add)
        _copy(padding, after, out, row, add)


@simd.kernel
def collect(
    grad_out: Input, offsets: Array, window: tuple, grad_x: Array, add: bool, first: int, last: int
) -> None:
    context_length, context_start, width = window
    seq = sequence_at(offsets, first)
    for source in range(first, last):
        while offsets[seq + 1] <= source:
            seq += 1
        # Tap `tap` of the row `reader - tap` saw this one, if that row is in the same sequence.
        reader = source - context_start
        low, high = max(0, reader - offsets[seq + 1] + 1), min(context_length, reader - offsets[seq] + 1)
        for col in range(0, width, simd.lanes(grad_x)):
            total = simd.full(grad_x, 0)
            for tap in range(low, high):
                simd.prefetch(grad_out, (reader - tap + 8, tap * width + col))
                total += simd.load(grad_out, (reader - tap, tap * width + col), width - col)
            simd.put(grad_x, (source, col), total, width - col, add)


@simd.kernel
def collect_padding(
    grad_out: Input, offsets: Array, window: tuple, rows: int, first: int, last: int
) -> Array:
    totals = simd.aligned_zeros(simd.FLOAT64, rows * window[2])
    seq = sequence_at(offsets, first)
    for row in range(first, last):
        while offsets[seq + 1] <= row:
            seq += 1
        before, _, after = _runs(window, row, offsets[seq], offsets[seq + 1])
        for at, col, size in (before, after):
            for done in range(0, size, simd.lanes(grad_out)):
                simd.put(
                    totals, at + done, simd.load(grad_out, (row, col + done), size - done), size - done, True
                )
    return totals
