"""Stopwatches. All times are in seconds."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..backends.cpu.parallel import run_shares, split_rows
from ..tensor.device import require_gpu

Work = Callable[[], object]

FEWEST_SAMPLES = 3
WARM_UP = 0.5  # of the sampling time
COPY_BYTES = 128 * 2**20
_LONGEST_HEAD_START = 0.05


class Quartiles(NamedTuple):
    median: float
    low: float  # the quartiles
    high: float
    samples: int


def rounded(seconds: float) -> float:
    """To four digits, which is finer than the noise and keeps a record small."""
    return float(f"{seconds:.4g}")


def sample(once: Callable[[], float], seconds: float) -> Quartiles:
    """Repeat for about `seconds`, after a warm-up in which earlier work's threads become idle."""
    times: list[float] = []
    for duration, fewest in ((WARM_UP * seconds, 1), (seconds, FEWEST_SAMPLES)):
        times, until = [], time.perf_counter() + duration
        while len(times) < fewest or time.perf_counter() < until:
            times.append(once())
    low, median, high = map(rounded, np.percentile(times, (25, 50, 75)))
    return Quartiles(median, low, high, len(times))


def on_host(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def host_copy_rate(seconds: float, size: int = COPY_BYTES) -> float:
    """Bytes read and written a second, by a copy on the threads that the kernels use."""
    source, target = np.ones(size, np.uint8), np.ones(size, np.uint8)

    def copy(start: int, end: int) -> None:
        target[start:end] = source[start:end]

    bounds = split_rows(size, size)
    return 2 * size / sample(lambda: on_host(lambda: run_shares(copy, bounds)), seconds).median


def beyond_cache(l2_bytes: int) -> int:
    """A size of input, in bytes, that is too large for the card's cache."""
    return max(4 * l2_bytes, COPY_BYTES // 2)


class CardWaited(Exception):
    """The card had to wait for Python, so the time of its kernels alone is unknown."""


class Card:
    """Times work with CUDA events on the default stream, which CuPy and PyTorch share."""

    def __init__(self, seconds: float) -> None:
        self.cupy = cupy = require_gpu()
        self.properties: dict[str, Any] = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        size = beyond_cache(self.properties["l2CacheSize"])
        self._start, self._end = cupy.cuda.Event(), cupy.cuda.Event()
        self._source, self._target = (cupy.ones(size // 4, np.float32) for _ in range(2))
        self._copy_time = sample(lambda: self._between_events(self._copy, copies=2), seconds).median
        self.copy_rate = 2 * self._source.nbytes / self._copy_time

    def _copy(self) -> None:
        self.cupy.copyto(self._target, self._source)  # cudaMemcpyAsync, as both are contiguous

    def _between_events(self, work: Work, copies: int) -> float:
        self.wait()
        for _ in range(copies):
            self._copy()
        if copies:
            # The copies leave the L2 cache full of lines still to be written back, and the work would wait
            # for that. Reading replaces them with lines that need no writing.
            self._source.sum()
        self._start.record()
        work()
        self._end.record()
        self._end.synchronize()
        return self.cupy.cuda.get_elapsed_time(self._start, self._end) / 1000

    def wait(self) -> None:
        self.cupy.cuda.Device().synchronize()

    def call(self, work: Work) -> float:
        """What a caller waits: from an idle card, through Python and the launches, to the last result."""
        queuing: list[float] = []
        on_card = self._between_events(lambda: queuing.append(on_host(work)), copies=0)
        # A driver may hold both events back and send them together, if nothing is launched between them.
        return max(on_card, *queuing)

    def launch(self, work: Work) -> float:
        """How long the host takes to queue the work."""
        self.wait()
        return on_host(work)

    def kernels(self, work: Work, launch: float) -> float:
        """The card's own time.

        Copies keep it busy while the host queues the work, so it never waits for Python.
        They also push the inputs out of the L2 cache. Raises CardWaited if the card starts too soon all
        the same, because the work reads from it or takes too long to queue.
        """
        began: list[bool] = []

        def watched() -> None:
            work()
            began.append(self._start.done)

        for head_start in (min(2 * launch, _LONGEST_HEAD_START), _LONGEST_HEAD_START):
            elapsed = self._between_events(watched, 1 + math.ceil(head_start / self._copy_time))
            if not began.pop():
                return elapsed
        raise CardWaited

    def transfer(self, uploads: list[np.ndarray], downloads: list[Any]) -> float:
        """The way to the card and back, from and to ordinary (pageable) host memory."""

        def round_trip() -> None:
            for array in uploads:
                self.cupy.asarray(array)
            for array in downloads:
                array.get()
            self.wait()

        self.wait()
        return on_host(round_trip)

    def release(self) -> None:
        """Hand unused memory back to the driver, where the next implementation can get it."""
        self.cupy.get_default_memory_pool().free_all_blocks()
