"""What the CPU kernels of sequence_attention do to a tile, and how rows get into one and out again.

A tile has one key a row and one query a lane, so the softmax never has to combine lanes.
"""

import math

from ...backends.cpu import simd
from ...backends.cpu.simd.products import PANEL_REGISTERS, panel_width
from ...tensor.device import Array

# The rows of `stats`, which has one query a lane too.
LARGEST, TOTAL, SHRINK, AVERAGE = range(4)


@simd.inline
def hide(tile: Array, first: Array, stop: Array, low: int, high: int) -> None:
    """The tile holds the keys from `low` to `high`. Give -inf to those that a lane's query does not see."""
    for lane in range(len(first)):
        for key in range(min(first[lane], high) - low):
            simd.never_unroll()
            tile[key, lane] = -math.inf
        for key in range(max(stop[lane] - low, 0), high - low):
            simd.never_unroll()
            tile[key, lane] = -math.inf


@simd.inline
def running_softmax(tile: Array, keys: int, queries: int, stats: Array) -> None:
    """Turn scores into powers, and update LARGEST and TOTAL. Earlier sums must be multiplied by SHRINK."""
    for lane in range(0, queries, simd.lanes(tile)):
        before = largest = simd.load(stats, (LARGEST, lane))
        for key in range(keys):
            simd.never_unroll()
            scores = simd.load(tile, (key, lane))
            largest = simd.where(scores > largest, scores, largest)
        shift = simd.where(largest == -math.inf, 0, largest)  # no key yet, and -inf - -inf would be NaN
        total = simd.full(tile, 0)
        for key in range(keys):
            simd.never_unroll()
            powers = simd.exp_of_negative(simd.load(tile, (key, lane)) - shift)
            simd.store(tile, (key, lane), powers)
            total += powers
        shrink = simd.exp_of_negative(before - shift)
        simd.store(stats, (LARGEST, lane), largest)
        simd.store(stats, (TOTAL, lane), simd.load(stats, (TOTAL, lane)) * shrink + total)
        simd.store(stats, (SHRINK, lane), shrink)


@simd.inline
def softmax_backward(tile: Array, grad_tile: Array, keys: int, queries: int, stats: Array) -> None:
    """Turn scores into weights, and the weights' gradients into the scores'."""
    for lane in range(0, queries, simd.lanes(tile)):
        largest, average = simd.load(stats, (LARGEST, lane)), simd.load(stats, (AVERAGE, lane))
        share = 1 / simd.load(stats, (TOTAL, lane))
        for key in range(keys):
            simd.never_unroll()
            weights = simd.exp_of_negative(simd.load(tile, (key, lane)) - largest) * share
            simd.store(tile, (key, lane), weights)
            simd.store(grad_tile, (key, lane), weights * (simd.load(grad_tile, (key, lane)) - average))


@simd.inline
def find_average(outs: Array, grads: Array, width: int, stats: Array) -> None:
    """The reference's average over a query's keys is out . grad_out, which needs no key.

    It is summed in the order of the products. So where one key has all the weight, the two cancel exactly.
    """
    average = simd.full(outs, 0, PANEL_REGISTERS)
    for col in range(width):
        simd.never_unroll()
        grad = simd.load(grads, (col, 0), None, PANEL_REGISTERS)
        average += simd.load(outs, (col, 0), None, PANEL_REGISTERS) * grad
    simd.store(stats, (AVERAGE, 0), average)


@simd.inline
def copy_in(x: Array, head: int, start: int, end: int, scale: float, rows: Array) -> None:
    """rows = scale * x[start:end, head]. In x, their stride would crowd them into a few cache sets."""
    for row in range(start, end):
        for col in range(0, x.shape[2], panel_width(x)):
            simd.never_unroll()
            values = simd.load(x, (row, head, col), x.shape[2] - col, PANEL_REGISTERS)
            simd.store(rows, (row - start, col), scale * values)


@simd.inline
def transpose_in(x: Array, head: int, start: int, end: int, columns: Array) -> None:
    """columns = x[start:end, head].T"""
    width = x.shape[2]
    for row in range(start, end, simd.lanes(x)):
        for col in range(0, width, simd.lanes(x)):
            simd.never_unroll()
            simd.transpose_block(x, (row, head, col), columns, (col, row - start), end - row, width - col)


@simd.inline
def add_in(x: Array, row: int, head: int, scale: float, rows: Array, index: int) -> None:
    """rows[index] += scale * x[row, head]"""
    for col in range(0, x.shape[2], panel_width(x)):
        simd.never_unroll()
        values = simd.load(x, (row, head, col), x.shape[2] - col, PANEL_REGISTERS)
        simd.put(rows, (index, col), scale * values, None, True)


@simd.inline
def copy_out(rows: Array, index: int, scale: float, x: Array, row: int, head: int) -> bool:
    """x[row, head] = scale * rows[index]. Returns whether all of it is finite."""
    zeros = simd.full(x, 0, PANEL_REGISTERS)
    for col in range(0, x.shape[2], panel_width(x)):
        simd.never_unroll()
        values = scale * simd.load(rows, (index, col), x.shape[2] - col, PANEL_REGISTERS)
        simd.store(x, (row, head, col), values, x.shape[2] - col)
        zeros += values * 0
    return not simd.any_lane(zeros != 0)


@simd.inline
def clear(rows: Array, count: int) -> None:
    for row in range(count):
        for col in range(0, rows.shape[1], simd.lanes(rows)):
            simd.never_unroll()
            simd.store(rows, (row, col), simd.full(rows, 0))


@simd.inline
def fetch(x: Array, head: int, start: int, end: int) -> None:
    """Start loading x[start:end, head]. Its rows lie too far apart for the processor to predict them."""
    for row in range(start, end):
        for col in range(0, x.shape[2], simd.CACHE_LINE // x.itemsize):
            simd.never_unroll()
            simd.prefetch(x, (row, head, col))
