"""Ctrl+C, and a disk cache that is damaged or full."""

import os
import signal
import subprocess
import sys
import threading
import time

import numba
import numpy as np
import pytest

from kernels.backends.cpu import parallel
from kernels.backends.cpu.jit import Input, jit
from tests import ROOT


def test_no_share_is_still_running_or_starts_once_an_interrupt_reaches_the_caller():
    started, written = threading.Event(), []

    def kernel(start, end):
        if start == 0:
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        time.sleep(0.1)
        written.append(start)

    with pytest.raises(KeyboardInterrupt):
        parallel.run_shares(kernel, range(parallel.THREADS + 3))
    before = list(written)
    time.sleep(0.2)
    assert 1 in before and written == before


INTERRUPTED_WHILE_IMPORTING = """
import signal, sys, kernels as K

class Interrupter:
    def find_spec(self, name, *others):
        if name == sys.argv[1]:
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)

sys.meta_path.insert(0, Interrupter())
x = K.LoDTensor([1.0, 2.0], [[0, 2]])
try:
    K.sequence_reverse(x)
except KeyboardInterrupt:
    print(sys.argv[1] in sys.modules, K.sequence_reverse(x).tolist())
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "module", ["numba.core.types.containers", "numba.cpython.unicode_support", "numba.np.linalg"]
)
def test_an_interrupt_during_the_first_call_leaves_numba_whole(module):
    command = [sys.executable, "-c", INTERRUPTED_WHILE_IMPORTING, module]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, preexec_fn=default_interrupt)
    assert done.stdout == "True [[2.0, 1.0]]\n", done.stderr


def default_interrupt():
    """A shell starts a background job with Ctrl+C ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_an_input_is_compiled_once_for_writable_and_read_only_arrays_and_cannot_be_written():
    @jit
    def copy(source: Input, pair: Input, target):
        target[0] = source[0] + pair[0][0]

    @jit
    def overwrite(source: Input):
        source[0] = 0

    writable, frozen, target = np.ones(1), np.frombuffer(np.ones(1).tobytes()), np.zeros(1)
    for source, other in [(writable, writable), (frozen, writable), (frozen, frozen)] * 2:
        copy(source, (other, 1), target)
    assert target[0] == 2 and len(copy.signatures) == 1
    with pytest.raises(numba.TypingError, match="readonly"):
        overwrite(writable)


@pytest.fixture
def compile_afresh(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def compile_and_call():
        def double(number):
            return 2 * number

        compiled = jit(double)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    return compile_and_call


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_written_again(compile_afresh, tmp_path, suffix):
    compile_afresh()
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    assert [compile_afresh(), compile_afresh()] == [False, True]


def test_a_full_cache_disk_costs_only_the_cache(compile_afresh, monkeypatch):
    def full(*paths):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert [compile_afresh(), compile_afresh()] == [False, False]
