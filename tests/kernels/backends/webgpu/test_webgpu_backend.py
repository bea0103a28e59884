"""What the webgpu backend refuses, and that nothing falls back."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernels as K
from kernels.backends.webgpu import launcher
from kernels.backends.webgpu.adapter import require_device
from tests import ROOT
from tests.kernels.ops.conformance.catalog import NAMES, NOT_ON_WEBGPU
from tests.kernels.ops.conformance.test_contract import SMALL, small

X = K.LoDTensor(np.float32([[1], [2], [3], [4], [5]]), [[0, 3, 5]])
FILTER = np.float32([[1], [10]])


def in_another_process(code, **environment):
    start = "import sys, numpy as np, kernels as K; x = K.LoDTensor(np.ones(2, 'f4'), [[0, 2]])\n"
    done = subprocess.run(
        [sys.executable, "-c", start + code],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith(NOT_ON_WEBGPU)])
def test_an_op_with_no_kernel_is_refused_and_those_with_one_are_listed(name):
    case = small(name, "webgpu")
    message = r'there is no "webgpu" kernel.*gather, gru, lstm, rnn, row_conv, sequence_pool'
    with pytest.raises(ValueError, match=message):
        K.plan_launches(K.vjp, case.f, *case.inputs.values())


def test_another_dtype_is_refused_by_name():
    with pytest.raises(TypeError, match="takes only float32, but the data is float64"):
        SMALL["row_conv-3"].run("webgpu")
    with K.backend("webgpu"), pytest.raises(TypeError, match="but the data is int64"):
        K.sequence_reverse(K.LoDTensor([1, 2], [[0, 2]]))


TRY_IT = """
print(K.webgpu_status().ok, K.plan_launches(K.sequence_reverse, x), K.sequence_pool(x, "sum"))
try:
    with K.backend("webgpu"):
        K.sequence_pool(x, "sum")
except K.GpuError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("before", "environment", "remedy"),
    [
        ("sys.modules['wgpu'] = None", {}, "pip install wgpu"),
        ("", {"WGPUPY_WGPU_ADAPTER_NAME": "no such adapter"}, "Update the graphics driver"),
    ],
)
@pytest.mark.slow
def test_without_an_adapter_the_error_says_why_and_all_else_works(before, environment, remedy):
    first, second = in_another_process(before + TRY_IT, **environment).splitlines()
    assert first == "False (Launch(gather.forward, 1 × 64 threads, 62 idle),) [2.]"
    assert second.startswith("No WebGPU adapter was found") and remedy in second


@pytest.mark.webgpu
@pytest.mark.slow
def test_a_forked_child_is_told_so_and_does_not_hang():
    code = "import os; K.webgpu_status()\nif os.fork(): os.wait(); sys.exit()" + TRY_IT
    assert "before this process forked" in in_another_process(code + "sys.stdout.flush(); os._exit(0)")


@pytest.mark.webgpu
def test_a_pullback_called_later_stays_on_the_gpu_unless_told_otherwise():
    with K.backend("webgpu"):
        out, pullback = K.vjp(K.row_conv, X, FILTER)
    with K.call_log() as calls:
        assert pullback(np.ones_like(out.data))[1].tolist() == [[15], [10]]
        with K.backend("cpu"):
            pullback(out)
    assert [call.backend for call in calls] == ["webgpu", "cpu"]


@pytest.mark.webgpu
def test_one_array_may_be_given_for_several_arguments():
    w = np.float32([[0.5]])
    for f in lambda x: K.sequence_pool(x, "max"), lambda x: K.rnn(x, w, w, w[0], w[0])[0]:
        grads = []
        for backend in "webgpu", "reference":
            with K.backend(backend):
                out, pullback = K.vjp(f, X)
                grads.append(pullback(out)[0].data)
        np.testing.assert_allclose(*grads, atol=1e-5)


@pytest.mark.webgpu
def test_the_earliest_of_equal_maxima_takes_the_gradient():
    x = K.LoDTensor(np.float32([0, 7, 7] * 200 + [-np.inf] * 2), [[0, 600, 602]])
    with K.backend("webgpu"):
        out, pullback = K.vjp(K.sequence_pool, x, "max")
    assert out.tolist() == [7, -np.inf]
    assert np.flatnonzero(pullback(np.ones(2, np.float32))[0].data).tolist() == [1, 600]


@pytest.mark.webgpu
def test_threads_may_share_the_adapter():
    def convolve(scale):
        with K.backend("webgpu"):
            return K.row_conv(X * scale, FILTER).data[0, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(convolve, range(40))) == [21 * scale for scale in range(40)]


@pytest.mark.webgpu
@pytest.mark.slow
def test_threads_may_make_the_first_call_together():
    code = """
import threading
from concurrent.futures import ThreadPoolExecutor
ready = threading.Barrier(4)
def pool(_):
    ready.wait()
    with K.backend("webgpu"):
        return K.sequence_pool(x, "sum").item()
print(list(ThreadPoolExecutor(4).map(pool, range(4))))
"""
    assert in_another_process(code).strip() == "[2.0, 2.0, 2.0, 2.0]"


@pytest.mark.webgpu
@pytest.mark.slow
def test_a_lost_device_is_opened_again():
    code = """
from kernels.backends.webgpu.adapter import require_device
for _ in range(2):
    with K.backend("webgpu"):
        print(K.sequence_pool(x, "sum"))
    require_device().destroy()
"""
    assert in_another_process(code).split() == ["[2.]", "[2.]"]


@pytest.mark.webgpu
def test_work_that_the_system_drops_is_an_error_and_not_zeros(monkeypatch):
    queue = require_device().queue
    dropped, submit = [], queue.submit
    with monkeypatch.context() as patch, K.backend("webgpu"), pytest.raises(K.GpuError, match="ended"):
        patch.setattr(queue, "submit", lambda batches: submit(batches) if dropped else dropped.append(1))
        K.row_conv(X, FILTER)
    with K.backend("webgpu"):
        assert K.row_conv(X, FILTER).data[0, 0] == 21


@pytest.mark.webgpu
def test_no_more_passes_wait_at_once_than_metal_allows(monkeypatch):
    launches, queue = K.plan_launches(K.row_conv, X, FILTER), require_device().queue
    resident, waiting, read = launcher.Resident(launches), [0], queue.read_buffer

    def batches():
        for _ in range(700):
            waiting[-1] += 1
            yield from resident.encode(launches)

    monkeypatch.setattr(queue, "read_buffer", lambda buffer: waiting.append(0) or read(buffer))
    resident.run(batches())
    assert waiting == [256, 256, 188, 0]


@pytest.mark.webgpu
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 100, -100])
@pytest.mark.parametrize(("cell", "gates"), [("rnn", 1), ("gru", 3), ("lstm", 4)])
def test_recurrent_layers_treat_nan_and_infinity_as_the_reference_does(cell, gates, odd):
    x, w, b = (
        K.LoDTensor(np.float32([[1], [odd], [1]]), [[0, 3]]),
        np.ones((gates, 1), "f4"),
        np.zeros(gates, "f4"),
    )
    results = []
    for backend in "webgpu", "reference":
        with K.backend(backend), np.errstate(all="ignore"):
            results.append(getattr(K, cell)(x, w, w, b, b)[0].data.ravel())
    np.testing.assert_allclose(*results, atol=1e-6)
    assert np.isnan(results[0]).tolist() == [False, np.isnan(odd), np.isnan(odd)]


@pytest.mark.webgpu
def test_a_maximum_keeps_nan_and_orders_infinities_and_zeros():
    rows = [[-np.inf, -2, -3], [1, np.inf], [np.inf, -np.nan, np.nan], [-0.0, 0.0]]
    with K.backend("webgpu"):
        out, pullback = K.vjp(K.sequence_pool, K.LoDTensor.from_sequences(map(np.float32, rows)), "max")
    np.testing.assert_array_equal(out, [-2, np.inf, np.nan, 0])
    assert pullback(np.ones(4, "f4"))[0].tolist() == [[0, 1, 0], [0, 1], [0, 1, 0], [1, 0]]


def test_launches_are_counted_without_running():
    launches = K.plan_launches(K.row_conv, X, FILTER)
    # x, out and each row's sequence have five cells each, the filter two and the offsets three.
    assert (len(launches), launches.threads, launches.idle, launches.bytes) == (1, 64, 59, 4 * 20)


def test_source_shows_the_wgsl_of_the_ops_that_have_it():
    assert "@compute" in dict(K.Function.sources_of("row_conv")["webgpu"])["kernel.wgsl"]
    assert "webgpu" not in K.Function.sources_of("mul")
