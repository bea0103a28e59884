"""How CPU kernels are compiled, and how their work is shared between cores.

A kernel is a serial function over a range of rows or sequences that releases the GIL, and one
pool of ordinary threads runs the ranges. Numba's own `prange` is avoided: depending on the
threading layer it finds, it aborts when two threads call it or kills a forked child.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np

THREADS = max(1, numba.config.NUMBA_NUM_THREADS)

# Waking a thread takes about as long as this many simple operations, so less is not shared.
MIN_SHARE = 400_000


def jit(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the machine code on disk.

    Fused multiply-add is the only liberty taken, so NaN and infinity keep their meaning.
    """
    options = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install and no writable home: nowhere to cache
        return numba.njit(**options)(function)


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(1, THREADS - 1), thread_name_prefix="kernels")


_pool: ThreadPoolExecutor
_start_pool()
if hasattr(os, "register_at_fork"):
    # A child inherits the pool but not its threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=_start_pool)


def share_count(work: int) -> int:
    """How many threads are worth waking for `work` simple operations."""
    return max(1, min(THREADS, work // MIN_SHARE))


def split_rows(rows: int, work: int) -> list[int]:
    """Bounds that cut `rows` into equal shares."""
    shares = share_count(work)
    return [rows * share // shares for share in range(shares + 1)]


def split_sequences(offsets: np.ndarray, work: int) -> list[int]:
    """Bounds that cut the sequences into shares of about equally many rows."""
    if share_count(work) == 1:
        return [0, len(offsets) - 1]
    cuts = np.searchsorted(offsets, split_rows(int(offsets[-1]), work)[1:-1])
    return [0, *cuts.tolist(), len(offsets) - 1]


def run_shares(kernel: Callable[..., Any], bounds: Sequence[int], *args: Any) -> list[Any]:
    """Call `kernel(*args, start, end)` for each neighbouring pair of bounds; results in order."""
    if len(bounds) == 2:
        return [kernel(*args, *bounds)]
    first, *others = pairwise(bounds)
    futures = [_pool.submit(kernel, *args, *share) for share in others]
    results = [kernel(*args, *first)]
    for future, share in zip(futures, others):
        # A share that no thread has started (the pool is serving another caller) is done here.
        results.append(kernel(*args, *share) if future.cancel() else future.result())
    return results
