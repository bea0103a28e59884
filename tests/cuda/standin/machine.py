"""The pretend machine behind the stand-in: its cards, its memory limit, and a log of what crossed the bus."""

import contextlib
import math
import threading
from collections import Counter

# "upload", "download" (which waits for the card), "downloaded values", "synchronize", "launch" and "product".
events = Counter()
launched = set()  # Every instantiation that has run.
allocations_left = math.inf  # A test lowers it to run out of memory.
_thread = threading.local()


@contextlib.contextmanager
def counting():
    """Yield a Counter that holds, after the block, the events that happened inside it."""
    before, during = events.copy(), Counter()
    yield during
    during.update(events - before)


class OutOfMemoryError(MemoryError):
    __module__ = "cupy.cuda.memory"


class CUDARuntimeError(RuntimeError):
    pass


def note_download(values):
    events.update({"download": 1, "downloaded values": values})


def note_allocation():
    global allocations_left
    allocations_left -= 1
    if allocations_left < 0:
        raise OutOfMemoryError("Out of memory allocating 512 bytes (allocated so far: 0 bytes).")


def current_device():
    return getattr(_thread, "devices", (0,))[-1]


class Device:
    def __init__(self, device=None):
        self.id = current_device() if device is None else device

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __enter__(self):
        _thread.devices = (*getattr(_thread, "devices", (0,)), self.id)
        return self

    def __exit__(self, *exception):
        _thread.devices = _thread.devices[:-1]

    def synchronize(self):
        events["synchronize"] += 1


class Event:
    """It has no clock. It only checks that the benchmark uses events in the order that CUDA demands."""

    def __init__(self):
        self._state = "new"

    def record(self):
        self._state = "queued"

    def synchronize(self):
        events["synchronize"] += 1
        if self._state == "queued":
            self._state = "reached"


def get_elapsed_time(start_event, end_event):
    if start_event._state == "new" or end_event._state != "reached":
        raise CUDARuntimeError("cudaErrorNotReady")
    return 1.0


class MemoryPool:
    def free_all_blocks(self):
        events["synchronize"] += 1
