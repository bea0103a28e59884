"""Waiting for another thread without going to sleep.

Waking a thread that sleeps takes some 50 µs, which is longer than many kernels run. So a thread that expects
news soon first watches a counter for a moment, without the GIL, and only then sleeps.
"""

import functools
import timeit
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from .jit import jit

WATCH_SECONDS = 150e-6
# The thread that counts still holds the GIL for about this long. Asking for the GIL sooner means sleeping.
GIL_SECONDS = 3e-6


@intrinsic
def _pause(typing: Any) -> Any:
    """Tells the processor that this loop only waits, and the compiler that memory may have changed."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [])
        builder.asm(kind, "", "~{memory}", [], side_effect=True)
        if builder.module.triple.startswith("x86_64"):
            builder.call(builder.module.declare_intrinsic("llvm.x86.sse2.pause", fnty=kind), [])

    return types.void(), emit


@jit
def _watch(count: np.ndarray, seen: int, most_turns: int, turns_after: int) -> None:
    for _ in range(most_turns):
        _pause()
        if count[0] != seen:
            break
    for _ in range(turns_after):
        _pause()


@functools.cache
def turns() -> tuple[int, int]:
    """The two times above, in turns of the loop. A turn takes from 1 to 50 ns, depending on the processor."""
    trial = functools.partial(_watch, np.zeros(1, np.int64), 0, 10_000, 0)
    turn = min(timeit.repeat(trial, number=1, repeat=4)) / 10_000
    return int(WATCH_SECONDS / turn), int(GIL_SECONDS / turn)


class Counter:
    """One thread counts, and others watch. A watcher may miss a count, so it needs a lock or queue too."""

    def __init__(self) -> None:
        self._array = np.zeros(1, np.int64)
        self._count = self._array.data

    def count(self) -> None:
        self._count[0] += 1

    def watch(self) -> None:
        """Return soon after the next count, or after a moment without one."""
        _watch(self._array, self._count[0], *turns())
