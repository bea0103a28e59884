"""sequence_attention for the CPU. What changed from the reference, and why:

- The scores are made a tile at a time, a block of keys by a panel of queries, and never stored. So memory
  is linear, and both sums over keys become small matrix products that stay in the cache.
- The softmax is a running one. Each query keeps its largest score and its total so far, and when a later
  block raises the largest, what has been summed is shrunk to match. The backward pass gets the weights
  of any tile again from those two numbers.
- Only the keys that some query of the panel sees are multiplied. On the tile's ragged edge, hidden scores
  become -inf and so weigh 0. But 0 * NaN is NaN, so a task whose result is not finite is done again with
  one query to a panel, which has no such edge.
- The running sums are divided only at the end, so huge values can overflow where their mean would not.
  The second try therefore scales the values down by a power of two, and the result back up.
- A task is one key head of one sequence, with all the query heads that share it. No two tasks write the
  same cell. The forward pass also cuts long sequences by queries.

`row`, `start, end` and a panel's `top, bottom` count queries.
`key`, `block` and a tile's `low, high` count keys.
"""

import math
from typing import Any

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import run_shares, share_count
from ...backends.cpu.simd.products import panel_width, scratch, small_product
from ...tensor.device import Array
from ...tensor.lod import LoD
from ...tensor.offsets import running_total
from . import cpu_tiles as tiles
from .cpu_tiles import LARGEST, SHRINK, TOTAL
from .mask import Mask, Window, mask_for

BLOCK = 256  # keys: with their values and gradients, they stay in the second-level cache
PIECE = 1024  # queries in one task of the forward pass
BAND, FETCHED_ROWS = 12, 4  # after every so many keys, so many rows of the next task are prefetched
ROW_WORK = 24  # moving a query in and out costs as much as meeting this many keys


def forward(
    q: Array, k: Array, v: Array, lod: LoD, key_lod: LoD, causal: bool, window: Window, scale: float,
    out: Array, largest: Array, total: Array,
) -> None:  # fmt: skip
    mask, pieces = mask_for(lod, key_lod, causal, window), lod.split(PIECE)[0]
    largest, total = (np.empty(q.shape[:2], q.dtype) if x is None else x for x in (largest, total))
    _run(attend, q, k, v, mask, scale, pieces, (out, largest, total))
    if len(keyless := mask.keyless):
        out[keyless] = largest[keyless] = total[keyless] = 0


def backward(
    q: Array, k: Array, v: Array, out: Array, largest: Array, total: Array, grad_out: Array, lod: LoD,
    key_lod: LoD, causal: bool, window: Window, scale: float, grad_q: Array, grad_k: Array, grad_v: Array,
) -> None:  # fmt: skip
    mask, unwanted = mask_for(lod, key_lod, causal, window), np.empty((0, 0, 0), q.dtype)
    saved = out, largest, total, grad_out
    grads = tuple(unwanted if grad is None else grad for grad in (grad_q, grad_k, grad_v))
    _run(attend_backward, q, k, v, mask, scale, lod, key_lod.offsets, saved, grads)
    if grad_q is not None:
        grad_q[mask.keyless] = 0


def _run(kernel: Any, q: Array, k: Array, v: Array, mask: Mask, scale: float, lod: LoD, *others: Any) -> None:
    """Do a task for each sequence and key head. Then repeat those whose result is not finite."""
    (_, heads, width), (_, key_heads, value_width) = q.shape, v.shape
    args = (q, k, v, mask.first, mask.stop, scale), lod.offsets, *others
    pairs = mask.cached(lod, lambda: np.diff(running_total(mask.counts + ROW_WORK)[lod.offsets]))
    work = (pairs * (heads // key_heads * (1 + (width + value_width) // 16))).repeat(key_heads)
    tasks = np.arange(len(work))
    for one_by_one in (False, True):
        not_finite = np.zeros(len(tasks), bool)
        run_shares(kernel, _split(work[tasks]), *args, one_by_one, tasks, not_finite)
        if not len(tasks := tasks[not_finite]):
            break


def _split(work: Array) -> list[int]:
    """Bounds that cut tasks into shares of about equal work. An empty one would only take scratch space."""
    everything = int(work.sum())
    if (shares := share_count(everything)) == 1:
        return [0, len(work)]
    middles = work.cumsum() - work / 2
    cuts = middles.searchsorted(np.arange(1, shares) * (everything / shares)).tolist()
    return sorted({0, *cuts, len(work)})


@simd.kernel
def attend(
    inputs: Input, offsets: Array, outputs: tuple,
    one_by_one: bool, tasks: Array, not_finite: Array, first_task: int, last_task: int,
) -> None:  # fmt: skip
    q, k, v, first, stop, scale = inputs
    out, largest, total = outputs
    panel, most, width, value_width = panel_width(q), min(BLOCK, len(k)), q.shape[2], v.shape[2]
    keys, values = scratch(most, width, q), scratch(most, value_width, q)
    sums = scratch(panel, value_width, q)
    columns, tile = simd.aligned_zeros(q, (width, panel)), simd.aligned_zeros(q, (most, panel))
    stats = simd.aligned_zeros(q, (4, panel))
    group, step = q.shape[1] // k.shape[1], 1 if one_by_one else panel

    for task in range(first_task, last_task):
        seq, key_head = divmod(tasks[task], k.shape[1])
        start, end, finite = offsets[seq], offsets[seq + 1], True
        next_seq, next_head = divmod(tasks[min(task + 1, last_task - 1)], k.shape[1])
        ahead = offsets[next_seq]
        if start == end:
            continue
        small = 0.5 ** math.frexp(stop[end - 1] - first[start] + 0.0)[1] if one_by_one else 1.0
        for block in range(first[start], stop[end - 1], BLOCK):
            block_end = min(block + BLOCK, stop[end - 1])
            tiles.copy_in(k, key_head, block, block_end, scale, keys)
            tiles.copy_in(v, key_head, block, block_end, small, values)
            for top in range(start, end, step):
                bottom = min(top + step, end)
                low, high = max(block, first[top]), min(block_end, stop[bottom - 1])
                if low >= high:
                    continue
                at, seen, queries = low - block, high - low, bottom - top
                for head in range(key_head * group, (key_head + 1) * group):
                    tiles.transpose_in(q, head, top, bottom, columns)
                    for key in range(0, seen, BAND):
                        sizes = min(BAND, seen - key), width, queries
                        small_product(keys[at + key :], columns, tile[key:], sizes, False)
                        # A short sequence would wait for memory as long as it computes, so the two overlap.
                        fetched = min(ahead + FETCHED_ROWS, offsets[next_seq + 1])
                        tiles.fetch(k, next_head, ahead, fetched)
                        tiles.fetch(v, next_head, ahead, fetched)
                        tiles.fetch(q, next_head * group, ahead, fetched)
                        tiles.fetch(out, next_head * group, ahead, fetched)
                        ahead = fetched
                    tiles.hide(tile, first[top:bottom], stop[top:bottom], low, high)
                    for lane, row in enumerate(range(top, bottom)):
                        stats[LARGEST, lane] = largest[row, head] if first[row] < block else -math.inf
                        stats[TOTAL, lane] = total[row, head] if first[row] < block else 0
                    tiles.running_softmax(tile, seen, queries, stats)
                    small_product(tile.T, values[at:], sums, (queries, seen, value_width), False)

                    for lane, row in enumerate(range(top, bottom)):
                        if max(first[row], low) < min(stop[row], high):
                            largest[row, head], total[row, head] = stats[LARGEST, lane], stats[TOTAL, lane]
                            if first[row] < block:
                                tiles.add_in(out, row, head, stats[SHRINK, lane], sums, lane)
                            # The division waits for the query's last block.
                            share = 1.0 / (small * stats[TOTAL, lane]) if stop[row] <= block_end else 1.0
                            finite &= tiles.copy_out(sums, lane, share, out, row, head)
        not_finite[task] = not finite


@simd.kernel
def attend_backward(
    inputs: Input, offsets: Array, key_offsets: Array, saved: Input, grads: tuple,
    one_by_one: bool, tasks: Array, not_finite: Array, first_task: int, last_task: int,
) -> None:  # fmt: skip
    q, k, v, first, stop, scale = inputs
    out, largest, total, grad_out = saved
    grad_q, grad_k, grad_v = grads
    panel, most, width, value_width = panel_width(q), min(BLOCK, len(k)), q.shape[2], v.shape[2]
    keys, grad_keys = scratch(most, width, q), scratch(most, width, q)
    values, grad_values = scratch(most, value_width, q), scratch(most, value_width, q)
    tile, grad_tile = simd.aligned_zeros(q, (most, panel)), simd.aligned_zeros(q, (most, panel))
    widest = max(width, value_width)
    rows = scratch(panel, widest, q)
    columns, outs = simd.aligned_zeros(q, (widest, panel)), simd.aligned_zeros(q, (value_width, panel))
    stats = simd.aligned_zeros(q, (4, panel))
    group, step = q.shape[1] // k.shape[1], 1 if one_by_one else panel

    for task in range(first_task, last_task):
        seq, key_head = divmod(tasks[task], k.shape[1])
        start, end, finite = offsets[seq], offsets[seq + 1], True
        for block in range(key_offsets[seq], key_offsets[seq + 1], BLOCK):
            block_end = min(block + BLOCK, key_offsets[seq + 1])
            tiles.copy_in(k, key_head, block, block_end, scale, keys)
            tiles.copy_in(v, key_head, block, block_end, 1.0, values)
            tiles.clear(grad_keys, block_end - block)
            tiles.clear(grad_values, block_end - block)
            # Only the panels that see this block are visited, so with a window the time is linear.
            while start < end and stop[min(start + step, end) - 1] <= block:
                start += step
            for top in range(start, end, step):
                if first[top] >= block_end:
                    break
                bottom = min(top + step, end)
                low, high = max(block, first[top]), min(block_end, stop[bottom - 1])
                if low >= high:
                    continue
                at, seen, queries = low - block, high - low, bottom - top
                for head in range(key_head * group, (key_head + 1) * group):
                    tiles.transpose_in(q, head, top, bottom, columns)
                    small_product(keys[at:], columns, tile, (seen, width, queries), False)
                    tiles.hide(tile, first[top:bottom], stop[top:bottom], low, high)
                    tiles.transpose_in(grad_out, head, top, bottom, columns)
                    small_product(values[at:], columns, grad_tile, (seen, value_width, queries), False)
                    for lane, row in enumerate(range(top, bottom)):
                        stats[LARGEST, lane] = largest[row, head]
                        stats[TOTAL, lane] = total[row, head] if first[row] < stop[row] else 1
                    tiles.transpose_in(out, head, top, bottom, outs)
                    tiles.find_average(outs, columns, value_width, stats)
                    tiles.softmax_backward(tile, grad_tile, seen, queries, stats)

                    if len(grad_v):
                        tiles.copy_in(grad_out, head, top, bottom, 1.0, rows)
                        small_product(tile, rows, grad_values[at:], (seen, queries, value_width), True)
                    if len(grad_k):
                        tiles.copy_in(q, head, top, bottom, scale, rows)
                        small_product(grad_tile, rows, grad_keys[at:], (seen, queries, width), True)
                    if len(grad_q):
                        small_product(grad_tile.T, keys[at:], rows, (queries, seen, width), False)
                        for lane, row in enumerate(range(top, bottom)):
                            if first[row] < block:
                                tiles.add_in(grad_q, row, head, 1.0, rows, lane)
                            finite &= tiles.copy_out(rows, lane, 1.0, grad_q, row, head)
            for at, key in enumerate(range(block, block_end)):
                if len(grad_k):
                    finite &= tiles.copy_out(grad_keys, at, 1.0, grad_k, key, key_head)
                if len(grad_v):
                    finite &= tiles.copy_out(grad_values, at, 1.0, grad_v, key, key_head)
        not_finite[task] = not finite
