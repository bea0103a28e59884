"""sequence_softmax for the CPU. What changed from the reference, and why:

- Each pass takes a sequence's rows in order, a register of columns at a time, with a branch-free exp.
  A sequence goes through all its passes while it is in the cache.
- A single column, the usual case, would fill one lane of each register. So arrays are indexed flat,
  such a sequence is read as rows of one register, and the lanes are combined after each pass.
- Sums are kept in float64.
- Threads take whole sequences. One that is too long for that is cut by rows, and the threads'
  maxima or sums are combined between the passes.

`start` and `end` count rows, and `at` counts cells.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import run_shares, split_sequences
from ...tensor.device import Array

# What a cell costs, in simple operations.
FORWARD_WORK, BACKWARD_WORK = 4, 2


def forward(x: Array, offsets: Array, out: Array) -> None:
    width, x, out = x.shape[1], x.ravel(), out.ravel()
    runs, long = split_sequences(offsets, FORWARD_WORK * x.size)
    for bounds in runs:
        run_shares(forward_share, bounds, x, offsets, out, width)
    for bounds in long.values():
        largest = _shared(find_largest, np.maximum, x.dtype, bounds, x, width)
        totals = _shared(exponentiate, np.add, np.float64, bounds, x, largest, out, width)
        run_shares(divide, bounds, out, width, totals)


def backward(out: Array, grad_out: Array, offsets: Array, grad_x: Array, add_grad_x: bool) -> None:
    width, grad_x = out.shape[1], grad_x.ravel()
    out, grad_out = out.ravel(), grad_out.ravel()
    runs, long = split_sequences(offsets, BACKWARD_WORK * out.size)
    for bounds in runs:
        run_shares(backward_share, bounds, out, grad_out, offsets, grad_x, add_grad_x, width)
    for bounds in long.values():
        average = _shared(find_average, np.add, np.float64, bounds, out, grad_out, width)
        run_shares(above_average, bounds, out, grad_out, grad_x, add_grad_x, width, average)


def _shared(
    one_pass: Callable[..., None], join: np.ufunc, dtype: Any, bounds: list[int], *args: Any
) -> Array:
    """Run a pass, whose `args` end with the width, on each piece of a sequence, and join the results."""

    def on_piece(start: int, end: int) -> Array:
        result = np.zeros(args[-1] + simd.REGISTER_BYTES, dtype)
        one_pass(*args, result, start, end)
        return result

    pieces = run_shares(on_piece, bounds)
    with np.errstate(all="ignore"):
        return reduce(join, pieces)


@simd.kernel
def forward_share(x: Input, offsets: Array, out: Array, width: int, first: int, last: int) -> None:
    largest = simd.aligned_zeros(x, width + simd.lanes(x))
    totals = simd.aligned_zeros(simd.FLOAT64, width + simd.lanes(x))
    for seq in range(first, last):
        start, end = offsets[seq], offsets[seq + 1]
        find_largest(x, width, largest, start, end)
        exponentiate(x, largest, out, width, totals, start, end)
        divide(out, width, totals, start, end)


@simd.kernel
def backward_share(
    out: Input, grad_out: Input, offsets: Array, grad_x: Array, add: bool, width: int, first: int, last: int
) -> None:
    average = simd.aligned_zeros(simd.FLOAT64, width + simd.lanes(out))
    for seq in range(first, last):
        start, end = offsets[seq], offsets[seq + 1]
        find_average(out, grad_out, width, average, start, end)
        above_average(out, grad_out, grad_x, add, width, average, start, end)


@simd.inline
def _cells(like: Array, width: int, start: int, end: int) -> tuple[int, int, int]:
    """A sequence's first cell, the cell after its last, and how many are read as one row."""
    return start * width, end * width, width if width > 1 else simd.lanes(like)


@simd.kernel
def find_largest(x: Input, width: int, largest: Array, start: int, end: int) -> None:
    first, stop, pitch = _cells(x, width, start, end)
    for at in range(first, stop, pitch):
        for col in range(0, pitch, simd.lanes(x)):
            count = min(pitch - col, stop - at)
            values = simd.keep(simd.load(x, at + col, count), count, -math.inf)
            simd.store(largest, col, simd.maximum(simd.load(largest, col), values) if at > first else values)
    if width == 1:
        simd.store(largest, 0, simd.max_across(simd.load(largest, 0)))


@simd.kernel
def exponentiate(
    x: Input, largest: Array, out: Array, width: int, totals: Array, start: int, end: int
) -> None:
    first, stop, pitch = _cells(x, width, start, end)
    for at in range(first, stop, pitch):
        for col in range(0, pitch, simd.lanes(x)):
            count = min(pitch - col, stop - at)
            powers = simd.exp(simd.load(x, at + col, count) - simd.load(largest, col))
            simd.store(out, at + col, powers, count)
            simd.put(totals, col, simd.keep(powers, count, 0), None, at > first)
    if width == 1:
        simd.store(totals, 0, simd.sum_across(simd.load_wide(totals, 0, x)))


@simd.kernel
def divide(out: Array, width: int, totals: Array, start: int, end: int) -> None:
    first, stop, pitch = _cells(out, width, start, end)
    for at in range(first, stop, pitch):
        for col in range(0, pitch, simd.lanes(out)):
            count, total = min(pitch - col, stop - at), simd.narrow(simd.load_wide(totals, col, out), out)
            simd.store(out, at + col, simd.load(out, at + col, count) / total, count)


@simd.kernel
def find_average(out: Input, grad_out: Input, width: int, average: Array, start: int, end: int) -> None:
    first, stop, pitch = _cells(out, width, start, end)
    for at in range(first, stop, pitch):
        for col in range(0, pitch, simd.lanes(out)):
            count = min(pitch - col, stop - at)
            products = simd.load(out, at + col, count) * simd.load(grad_out, at + col, count)
            simd.put(average, col, products, None, at > first)
    if width == 1:
        simd.store(average, 0, simd.sum_across(simd.load_wide(average, 0, out)))


@simd.kernel
def above_average(
    out: Input, grad_out: Input, grad_x: Array, add: bool, width: int, average: Array, start: int, end: int
) -> None:
    first, stop, pitch = _cells(out, width, start, end)
    for at in range(first, stop, pitch):
        for col in range(0, pitch, simd.lanes(out)):
            count, mean = min(pitch - col, stop - at), simd.narrow(simd.load_wide(average, col, out), out)
            grad = simd.load(out, at + col, count) * (simd.load(grad_out, at + col, count) - mean)
            simd.put(grad_x, at + col, grad, count, add)
