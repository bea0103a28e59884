"""What the server keeps for each visitor, so that it outlives a reload: for how long, and how much of it."""

import gc
import re
import secrets
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from lodviz import kernels as K
from lodviz.jobs.queue import Job

if TYPE_CHECKING:  # it loads Numba and SciPy, which the first picture does not need
    pass

EXPIRY_MINUTES = 60  # after a visitor's last tab has closed
TOTAL_MEGABYTES = 1000  # for all visitors together
TABS, TENSORS = 8, 20  # the most that one visitor has kept
_SWEEP_SECONDS = 2
_SAMPLE = 1000  # a longer list is measured by this many of its items


@dataclass(eq=False)
class Visitor:
    """One browser, with all its tabs. Each dict has its oldest item first."""

    token: str = field(repr=False)  # the secret by which the browser claims all this
    tabs: dict[str, Any] = field(default_factory=dict)  # each tab's state, as its last run left it
    tensors: dict[str, Any] = field(default_factory=dict)  # those that no address can hold
    uploads: dict[str, Any] = field(default_factory=dict)  # by digest, which is how a link names one
    records: dict[str, "K.timing.Record"] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)  # the latest of each kind
    connections: set[Callable[[], bool]] = field(default_factory=set)  # each says if its tab is open
    last_seen: float = 0
    size: int | None = None  # in bytes; None until the next sweep, once something may have changed

    @property
    def present(self) -> bool:
        return any(is_open() for is_open in self.connections)

    def measure(self) -> int:
        if (size := self.size) is None:
            size = self.size = size_of(
                [self.tabs, self.tensors, self.uploads, self.records, self.jobs], set()
            )
        return size

    def drop_oldest(self) -> bool:
        """Give up one thing. False if there was none."""
        for kept in (self.tensors, self.uploads, self.tabs, self.records):
            for name in list(kept)[:1]:
                kept.pop(name, None)
                self.size = None
                return True
        return False


def keep(kept: dict[str, Any], name: str, item: Any, most: int) -> None:
    """Put an item last in one of a visitor's dicts, and drop the oldest beyond `most`."""
    kept.pop(name, None)
    kept[name] = item
    for old in list(kept)[:-most]:
        kept.pop(old, None)


class Registry:
    """Every visitor, by token."""

    def __init__(self, expiry: float = EXPIRY_MINUTES * 60, capacity: int = TOTAL_MEGABYTES * 10**6) -> None:
        self._expiry, self._capacity = expiry, capacity
        self._visitors: dict[str, Visitor] = {}
        self._sweeping = threading.Lock()

    def find(self, token: object) -> Visitor:
        """The visitor who holds this token, or a new one. After a restart, a browser's tabs keep theirs."""
        if not (isinstance(token, str) and re.fullmatch("[0-9a-f]{64}", token)):
            token = secrets.token_hex(32)
        return self._visitors.setdefault(token, Visitor(token, last_seen=time.monotonic()))

    def attend(self, visitor: Visitor, is_open: Callable[[], bool]) -> None:
        """Note that a tab of this visitor's has run, and may have added to what is kept."""
        visitor.connections = {is_open, *(other for other in visitor.connections if other())}
        visitor.last_seen, visitor.size = time.monotonic(), None
        self._visitors.setdefault(visitor.token, visitor)

    def sweep(self) -> None:
        """Keep the jobs of those who are here alive, and hold everyone to the expiry and the capacity."""
        now, absent = time.monotonic(), []
        for visitor in list(self._visitors.values()):
            if visitor.present:
                visitor.last_seen = now
                for job in list(visitor.jobs.values()):
                    job.touch()
            elif now - visitor.last_seen > self._expiry:
                del self._visitors[visitor.token]
            else:
                absent.append(visitor)
        absent.sort(key=lambda visitor: visitor.last_seen, reverse=True)
        while sum(map(Visitor.measure, everyone := list(self._visitors.values()))) > self._capacity:
            if absent:
                del self._visitors[absent.pop().token]
            elif not max(everyone, key=Visitor.measure).drop_oldest():
                break

    def start(self) -> None:
        """Sweep from here on, unless that has begun."""
        if self._sweeping.acquire(blocking=False):
            threading.Thread(target=self._sweep_for_ever, name="lodviz-visitors", daemon=True).start()

    def _sweep_for_ever(self) -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            self.sweep()


def size_of(thing: object, seen: set[int]) -> int:
    """The bytes of an object and of all that it holds, counting what is shared once.

    >>> table = np.zeros(10**6)
    >>> size_of({"whole": table, "view": table[1:]}, set()) // 10**6
    8
    """
    if id(thing) in seen or isinstance(thing, type | ModuleType | FunctionType):
        return 0
    seen.add(id(thing))
    if isinstance(thing, np.ndarray):
        return size_of(thing.base, seen) if isinstance(thing.base, np.ndarray) else thing.nbytes
    parts = gc.get_referents(thing)
    stride = len(parts) // _SAMPLE + 1
    return sys.getsizeof(thing) + stride * sum(size_of(part, seen) for part in parts[::stride])


REGISTRY = Registry()
