"""Every compiled kernel with Numba's bounds checking on, compiled for a processor with narrow registers.

The checking covers the SIMD loads and stores too, lane by lane (test_simd.py shows that it does).
"""

import os
import subprocess
import sys

import numpy as np
import pytest

from kernels.backends.cpu import parallel, simd
from kernels.ops.row_conv.cpu import convolve
from tests import ROOT

from . import replay
from . import test_recurrent_cpu as recurrent


@pytest.mark.slow
def test_the_kernels_stay_in_bounds_and_are_right_with_narrow_registers(tmp_path):
    """Numba reads these settings at import, so this runs the end of this file in a process of its own."""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.kernels.backends.cpu.test_bounds"],
        cwd=ROOT,
        env=os.environ | settings | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "16-byte registers\n"), done.stderr


if __name__ == "__main__":
    # First, that the checking is really on inside an inlined helper: these offsets promise one row too many.
    x, filter = np.ones((2, 1), np.float32), np.ones((3, 1), np.float32)
    with pytest.raises(IndexError):
        convolve(x, filter, np.array([0, 3]), x.copy(), False, 1, 0, 2)
    for cell in recurrent.CELLS:
        for index, shape in enumerate(recurrent.SHAPES):
            recurrent.check_against_reference(cell, shape, np.float32, reverse=index % 2 == 0)
    parallel.THREADS, parallel.MIN_SHARE = 3, 1
    for shape in replay.SHAPES:
        replay.check_shape(shape, np.float32)
    print(f"{simd.REGISTER_BYTES}-byte registers")
