"""The GPU tests on the CPU: unchanged .cu files on the shim, and unchanged Python on a fake CuPy.

The fake CuPy takes CuPy's place for good, so each run is a process of its own.
"""

import re
import subprocess
import sys

import pytest

from tests import ROOT

pytestmark = pytest.mark.emulated

HERE = "tests/kernels/backends/cuda"
RUNS = {
    "the conformance suite": "-m gpu tests/kernels/ops/conformance tests/kernels/autodiff",
    "the kernels and their launch code": (
        f"{HERE}/test_kernel_variants.py {HERE}/emulated/reach.py {HERE}/test_launch_wrapper.py "
        f"{HERE}/emulated/planted_bugs.py {HERE}/emulated/traffic.py {HERE}/emulated/messages.py"
    ),
    "the benchmark and the GPU check": f"{HERE}/emulated/benchmark.py {HERE}/emulated/full_size.py",
}


@pytest.mark.parametrize("run", RUNS)
def test_on_the_shim(run, build_folder):
    command = [
        sys.executable,
        "-m",
        "tests.kernels.backends.cuda.fake_cupy.run",
        build_folder,
        *RUNS[run].split(),
    ]
    done = subprocess.run(
        [*command, "-q", "--tb=short", "--maxfail=10", "-p", "no:cacheprovider"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    summary = done.stdout.splitlines()[-1]
    assert re.match(r"\d+ passed", summary) and "skipped" not in summary, done.stdout
