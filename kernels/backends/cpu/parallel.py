"""How a CPU kernel's work is shared between cores.

A kernel is a serial function over a range of rows or sequences that releases the GIL. The calling thread
starts on the first range at once, and puts the others in a queue for the worker threads.
Numba's own `prange` is avoided: depending on the threading layer it finds, it aborts when two threads
call it or kills a forked child.
"""

import os
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from queue import SimpleQueue
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from ...dispatch.interrupts import uninterrupted
from .spin import Counter, turns

THREADS = max(1, numba.config.NUMBA_NUM_THREADS)

# Handing work to a thread takes about as long as this many simple operations, so less is not shared.
MIN_SHARE = 400_000

# glibc hands free memory back to the system when it exceeds twice the largest block ever freed. An output
# and its gradient are just that much, so each training step would fault all its pages in again, which takes
# longer than the kernels. Freeing one untouched block moves the limit to about its highest, 62 MB. Any
# program that frees such an array does the same, and with another C library it does nothing.
np.empty(31 * 2**20, np.uint8)


def share_count(work: int) -> int:
    """How many threads are worth waking for `work` simple operations."""
    return 1 if work < 2 * MIN_SHARE else min(THREADS, work // MIN_SHARE)


def split_rows(rows: int, work: int) -> list[int]:
    """Bounds that cut `rows` into equal shares."""
    if work < 2 * MIN_SHARE:
        return [0, rows]
    shares = share_count(work)
    return [rows * share // shares for share in range(shares + 1)]


def split_sequences(offsets: np.ndarray, work: int) -> tuple[list[list[int]], dict[int, list[int]]]:
    """For kernels that sum over each sequence, and so would rather have it whole.

    Returns the runs of ordinary sequences, each as bounds that cut it into shares of about equally
    many rows. Between the runs stand the sequences that are too long to leave to one thread: for
    each of those, bounds that cut its rows.
    """
    sequences, shares = len(offsets) - 1, share_count(work)
    starts: Any = offsets.data  # Python reads a memoryview much faster than an array
    if shares == 1 or not (rows := starts[-1]):
        return [[0, sequences]], {}

    def cut(start: int, end: int) -> list[int]:
        return [start + row for row in split_rows(end - start, work * (end - start) // rows)]

    # Long means over a quarter of a share, so looking at rows that far apart finds every one.
    limit, long = max(1, rows // (4 * shares)), {}
    for row in range(0, rows, limit):
        seq = bisect_right(starts, row) - 1
        length = starts[seq + 1] - starts[seq]
        if length > limit and 2 < len(bounds := cut(starts[seq], starts[seq + 1])) <= length:
            long[seq] = bounds
    runs = []
    for before, last in pairwise([-1, *long, sequences]):
        if (first := before + 1) < last:
            cuts = cut(starts[first], starts[last])[1:-1]
            runs.append([first, *[bisect_left(starts, row, first) for row in cuts], last])
    return runs, long


@register_jitable(_nrt=False)
def sequence_at(offsets: np.ndarray, row: int) -> int:
    """For a kernel whose share starts anywhere: the last sequence that starts at or before `row`."""
    low, high = 0, len(offsets)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if offsets[middle] <= row else (low, middle)
    return low


class _Share:
    """One call of a kernel, made by whichever thread comes to it first. The other waits until it is over."""

    __slots__ = ("args", "error", "is_over", "kernel", "lock", "result")

    def __init__(self, kernel: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.kernel, self.lock = kernel, threading.RLock()
        self.args: tuple[Any, ...] | None = args  # None once the call is taken or cancelled
        self.result: Any = None
        self.error: Exception | None = None
        self.is_over = False

    def run(self) -> None:
        with self.lock:
            args, self.args = self.args, None
            if args is not None:
                try:
                    self.result = self.kernel(*args)
                except Exception as error:
                    self.error = error
                self.is_over = True


class _Workers:
    """The threads that take shares from the queue. They start when they are first needed."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[_Share] = SimpleQueue()
        self.count = 0
        self.offered, self.finished = Counter(), Counter()

    def offer(self, shares: list[_Share]) -> None:
        while self.count < THREADS - 1:
            turns()  # compiled here, since Python may end at any time while a worker compiles
            try:
                threading.Thread(target=self._work, name="kernels", daemon=True).start()
            except RuntimeError:  # Python is ending, or the system has no thread left: callers do the work
                break
            self.count += 1
        for share in shares if self.count else ():
            self.queue.put(share)
        self.offered.count()

    def _work(self) -> None:
        while True:
            self.queue.get().run()
            self.finished.count()
            if self.queue.empty():
                self.offered.watch()  # kernels are called in loops, so the next may be about to come


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Workers.__init__(_workers))  # a child inherits no threads


def run_shares(kernel: Callable[..., Any], bounds: Sequence[int], *args: Any) -> list[Any]:
    """Call `kernel(*args, start, end)` for each neighbouring pair of bounds; results in order."""
    if len(bounds) == 2:
        return [kernel(*args, *bounds)]
    shares = [_Share(kernel, args + pair) for pair in pairwise(bounds)]
    try:
        _workers.offer(shares[1:])
        for share in shares:  # One that no worker has started, as on a busy machine, is done here.
            if share.args is None and not share.is_over:
                _workers.finished.watch()
            share.run()
            if share.error:
                raise share.error
    except BaseException:
        # After Ctrl+C too, no thread may go on writing into memory that the caller has back.
        with uninterrupted():
            for share in shares:
                share.args = None
            for share in shares:
                share.run()
        raise
    return [share.result for share in shares]


def combine(shares: list[np.ndarray], out: np.ndarray, add: bool) -> None:
    """Write, or add, the sum of the threads' own totals. The order is fixed, so the bits are too."""
    total, *others = shares
    with np.errstate(all="ignore"):  # overflow and NaN are as quiet as in the compiled code
        for other in (*others, out) if add else others:
            total += other
        out[...] = total
