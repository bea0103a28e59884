"""sequence_pool for the CPU. What changed from the reference, and why:

- A block of rows is combined in registers, a strip of columns at a time, while later rows are prefetched.
- The blocks of a longer sequence join running totals. Those are float64, so the rounding error of a
  million rows of float32 is that of one block.
- Threads take whole sequences. One that is too long for that is cut into pieces, and pooled twice
  like a nested tensor: rows to pieces, then pieces to one.
"""

import math
from collections.abc import Callable

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import combine, run_shares, split_sequences
from ...tensor.device import Array
from .op import MODES
from .reference import divisor

SUM, MEAN, SQRT, MAX, FIRST, LAST = map(MODES.index, ("sum", "mean", "sqrt", "max", "first", "last"))
BLOCK_ROWS = 64
LEAD_ROWS = 16  # how far ahead rows are prefetched
IN_ORDER = np.empty(0, np.int64)


def forward(x: Array, offsets: Array, mode: str, out: Array, add_out: bool) -> None:
    pool(x, IN_ORDER, offsets, mode, out, add_out)


def pool(x: Array, order: Array, offsets: Array, mode: str, out: Array, add: bool) -> None:
    """Pool the sequences of x[order], without making that copy. gather's gradient is such a sum."""
    code = MODES.index(mode)
    runs, long = split_sequences(offsets, work=out.size + (0 if code in (FIRST, LAST) else x.size))
    for bounds in runs:
        run_shares(pooling_kernel(x), bounds, x, order, offsets, code, out, add)
    for seq, bounds in long.items():
        pieces, result = _pool_pieces(x, order, bounds, code), np.empty_like(out[:1])
        pooling_kernel(x)(pieces, IN_ORDER, _offsets([0, len(pieces)]), _undivided(code), result, False, 0, 1)
        combine([result[0] / divisor(bounds[-1] - bounds[0], mode)], out[seq], add)


def backward(x: Array, grad_out: Array, offsets: Array, mode: str, grad_x: Array, add_grad_x: bool) -> None:
    code = MODES.index(mode)
    runs, long = split_sequences(offsets, work=x.size)
    for bounds in runs:
        run_shares(spread_share, bounds, x, grad_out, offsets, code, grad_x, add_grad_x)
    for seq, bounds in long.items():
        grad = grad_out[seq : seq + 1] / divisor(bounds[-1] - bounds[0], mode)
        count, inner = len(bounds) - 1, _undivided(code)
        # Only max looks at the values.
        pieces = _pool_pieces(x, IN_ORDER, bounds, MAX) if code == MAX else x[:count]
        grads = np.empty_like(pieces)
        spread_share(pieces, grad, _offsets([0, count]), inner, grads, False, 0, 1)
        given = x, grads, _offsets(bounds)
        run_shares(spread_share, range(count + 1), *given, inner, grad_x, add_grad_x)


def _offsets(bounds: list[int]) -> Array:
    return np.array(bounds, np.int64)


def _undivided(mode: int) -> int:
    """Pieces are summed, because the divisor depends on the whole sequence's length."""
    return SUM if mode in (MEAN, SQRT) else mode


def _pool_pieces(x: Array, order: Array, bounds: list[int], mode: int) -> Array:
    pieces = np.empty((len(bounds) - 1, x.shape[1]), x.dtype)
    run_shares(
        pooling_kernel(x), range(len(bounds)), x, order, _offsets(bounds), _undivided(mode), pieces, False
    )
    return pieces


@simd.inline
def _rows_used(start: int, end: int, mode: int) -> tuple[int, int, float]:
    """Their range, and what their sum is divided by."""
    scale = end - start if mode == MEAN else math.sqrt(end - start) if mode == SQRT else 1.0
    return (
        max(start, end - 1) if mode == LAST else start,
        min(end, start + 1) if mode == FIRST else end,
        scale,
    )


@simd.inline
def _join(a: simd.Vector, b: simd.Vector, mode: int) -> simd.Vector:
    return simd.maximum(a, b) if mode == MAX else a + b


@simd.inline
def _row(order: Array, at: int) -> int:
    return simd.item(order, min(at, len(order) - 1)) if len(order) else at


@simd.per_span(2, 8)
def pooling_kernel(span: int) -> Callable[..., None]:
    @simd.inline
    def pool_block(
        x: Array, order: Array, top: int, bottom: int, col: int, count: int, mode: int
    ) -> simd.Vector:
        block = simd.full(x, -math.inf if mode == MAX else 0.0, span)
        for at in range(top, bottom):
            simd.never_unroll()
            simd.prefetch_span(x, _row(order, at + LEAD_ROWS), col, span, True)
            block = _join(block, simd.load(x, (_row(order, at), col), count, span), mode)
        return block

    @simd.kernel
    def pool_share(
        x: Input, order: Input, offsets: Input, mode: int, out: Array, add: bool, first: int, last: int
    ) -> None:
        width, step = x.shape[1], span * simd.lanes(x)
        totals = simd.aligned_zeros(simd.FLOAT64, width + step)
        for seq in range(first, last):
            start, end, scale = _rows_used(offsets[seq], offsets[seq + 1], mode)
            if start == end and not add:
                for col in range(0, width, step):
                    simd.store(out, (seq, col), simd.full(x, 0, span), width - col)
            for top in range(start, end, BLOCK_ROWS):
                bottom = min(top + BLOCK_ROWS, end)
                for col in range(0, width, step):
                    if mode != MAX and not len(order) and col + step <= width:
                        block = pool_block(x, order, top, bottom, col, step, SUM)  # with no test inside
                    else:
                        block = pool_block(x, order, top, bottom, col, width - col, mode)
                    if end - start <= BLOCK_ROWS and scale == 1:  # one block is the whole result
                        simd.put(out, (seq, col), block, width - col, add)
                        continue
                    total = simd.widen(block)
                    if top > start:
                        total = _join(simd.load_wide(totals, col, block), total, mode)
                    if bottom < end:
                        simd.store(totals, col, total)
                    else:
                        simd.put(out, (seq, col), total / scale if scale > 1 else total, width - col, add)

    return pool_share


@simd.kernel
def spread_share(
    x: Input, grad_out: Input, offsets: Input, mode: int, grad_x: Array, add: bool, first: int, last: int
) -> None:
    """Hand each sequence's gradient to the rows that reached its result, and zero to the others."""
    width, lanes = x.shape[1], simd.lanes(x)
    remaining, largest = simd.aligned_zeros(x, width + lanes), simd.aligned_zeros(x, width + lanes)
    for seq in range(first, last):
        start, end, scale = _rows_used(offsets[seq], offsets[seq + 1], mode)
        for col in range(0, width, lanes):
            simd.store(remaining, col, simd.load(grad_out, (seq, col), width - col) / scale)
        for row in range(start, end if mode == MAX else start):
            for col in range(0, width, lanes):
                values = simd.load(x, (row, col), width - col)
                simd.store(
                    largest, col, simd.maximum(simd.load(largest, col), values) if row > start else values
                )
        for row in range(offsets[seq], offsets[seq + 1]):
            for col in range(0, width, lanes):
                grad = simd.load(remaining, col) if start <= row < end else simd.full(x, 0)
                if mode == MAX:
                    # The earliest maximum takes the whole gradient. A NaN counts as a maximum.
                    values, best = simd.load(x, (row, col), width - col), simd.load(largest, col)
                    wins = (values == best) | (values != values)
                    simd.store(remaining, col, simd.where(wins, 0, grad))
                    grad = simd.where(wins, grad, 0)
                simd.put(grad_x, (row, col), grad, width - col, add)
