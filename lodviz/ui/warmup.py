"""Have the fast kernels compiled before anyone waits for them.

Compiling takes seconds and holds the GIL. So a low-priority process fills Numba's disk cache by rendering
every choice of every page, and then a thread here renders the defaults, which only loads. Until then, small
examples use the reference loops, which give the same numbers.
"""

import gc
import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from lodviz import kernels as K
from lodviz.jobs import queue
from lodviz.state import catalog

_SMALL = 500  # cells that the reference loops get through within a repaint
_started = threading.Lock()
_finished = threading.Event()


def start() -> None:
    """Start warming up, once. Call it after the first picture is sent, so that it does not delay it."""
    if _started.acquire(blocking=False):
        _share_the_interpreter()
        threading.Thread(target=_warm, name="lodviz-warmup", daemon=True).start()


def backend_for(tensor: K.LoDTensor) -> AbstractContextManager[object]:
    """The backend that gives this tensor's picture soonest."""
    return nullcontext() if _finished.is_set() or tensor.data.size > _SMALL else K.backend("reference")


def render_every_page(every_choice: bool) -> Iterator[str]:
    for name in catalog.PAGES:
        try:
            page = catalog.load(name)
            for entries in page.variants() if every_choice else [{}]:
                page.render(page.scenario(**entries))
        except Exception:
            logging.getLogger(__name__).exception("The page %s could not be warmed up", name)
        yield name


def _share_the_interpreter() -> None:
    """Keep one visitor's long trace from holding up the others."""
    # A trace makes many short-lived objects. At Python's default threshold they cause full garbage
    # collections, each of which stops every thread for a third of a second.
    gc.set_threshold(20_000)
    # A repaint lets go of the GIL hundreds of times, and each time waits this long to get it back.
    sys.setswitchinterval(0.001)


def _warm() -> None:
    time.sleep(2)  # the browser is still drawing the first picture
    # A queue of its own, so that nobody's job waits behind this one.
    queue.Queue(patience=float("inf")).submit(render_every_page, every_choice=True).ended.wait()
    list(render_every_page(every_choice=False))
    _finished.set()
    from lodviz.views.timings.runs import compile_kernels  # here, because K.timing is slow to import

    queue.Queue(patience=float("inf")).submit(compile_kernels).ended.wait()
    list(compile_kernels())
