import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kernels as K
from kernels.backends.cpu import parallel
from tests.kernels.ops.conformance.catalog import cases
from tests.kernels.ops.conformance.tensors import dense

from .replay import OWN


def test_callers_on_many_threads_all_get_the_same_bits(three_threads):
    found = cases(K.LoD.from_lengths([[3, 0, 200, 5, 9]]), width=19)

    def run(name):
        outputs, grads = found[name].run("cpu")
        return [dense(tensor).tobytes() for tensor in (*outputs, *grads.values())]

    with ThreadPoolExecutor(8) as callers:
        # The threads come first, so that they also race to fill the LoD's caches.
        results = list(callers.map(run, np.repeat(OWN, 4).tolist()))
    assert results == [expected for expected in map(run, OWN) for _ in range(4)]


def test_an_error_in_another_threads_share_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel.run_shares(lambda start, end: 1 / (start - 1), [0, 1, 2])


def test_the_caller_does_every_share_when_no_thread_can_start(three_threads, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(parallel, "_workers", workers := parallel._Workers())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert parallel.run_shares(lambda start, end: end, [0, 1, 2, 3]) == [1, 2, 3]
    assert workers.queue.empty()


def test_a_caller_never_waits_for_workers_that_are_busy_and_they_keep_none_of_its_arrays(monkeypatch):
    monkeypatch.setattr(parallel, "_workers", workers := parallel._Workers())
    workers.count, array = 100, np.ones(3)  # as if they had started, and never came back
    memory = weakref.ref(array)
    assert parallel.run_shares(lambda array, start, end: end, [0, 1, 2], array) == [1, 2]
    del array
    assert memory() is None


LIFE_OF_A_PROCESS = """
import atexit, os, signal, threading, time
import numba, numpy as np, kernels as K
from numba.core.compiler_lock import global_compiler_lock
from kernels.backends.cpu import parallel

parallel.THREADS, parallel.MIN_SHARE = 3, 1
x = K.LoDTensor(np.ones((90, 2)), [[0, 90]])

def report(when):
    print(when, K.sequence_pool(x, "sum").tolist(), flush=True)

def compile_slowly():
    with global_compiler_lock:
        compiling.set()
        time.sleep(0.2)

report("parent")
compiling = threading.Event()
threading.Thread(target=compile_slowly).start()
compiling.wait()
if not (child := os.fork()):
    signal.alarm(60)
    meeting = threading.Barrier(3)  # which only threads of the child's own can fill
    assert numba.njit(lambda: 1)() and parallel.run_shares(lambda *pair: meeting.wait(), range(4))
    report("child")
    os._exit(0)
os.waitpid(child, 0)
atexit.register(report, "exit")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.slow
def test_kernels_run_in_a_child_forked_while_compiling_and_after_the_main_thread_ends():
    root = Path(K.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", LIFE_OF_A_PROCESS], cwd=root, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{when} [[90.0, 90.0]]" for when in ("parent", "child", "exit")], (
        done.stderr
    )
