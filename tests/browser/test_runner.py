"""runner.js carries out Python's plans, on Chromium's software adapter."""

import numpy as np
import pytest

import kernels as K
from kernels.backends.webgpu import launcher
from kernels.backends.webgpu.browser import RUNNER, browser_plan, seeded

pytestmark = pytest.mark.browser
LOD = [[0, 70, 70, 71, 100]]
X, FILTER = seeded((100, 5), seed=1), seeded((3, 5), seed=2, scale=0.3)
RUN = """([plan, seconds]) => window.runPlan(plan, seconds).then(
  ({ out }) => [...new Float32Array(out)],
  (error) => [error.constructor.name, error.problems ?? error.message])"""


@pytest.fixture
def run(gpu_page, tmp_path):
    script = RUNNER.read_text("utf-8") + "window.runPlan = runPlan; window.openGpu = openGpu;"
    (path := tmp_path / "runner.html").write_text(f'<script type="module">{script}</script>', "utf-8")
    gpu_page.goto(path.as_uri())
    return lambda plan, seconds=60: gpu_page.evaluate(RUN, [plan, seconds])


def row_conv_plan(made_there=(), edit=("", "")):
    launches = K.plan_launches(K.row_conv, K.LoDTensor(X.values, LOD), FILTER.values)
    plan = browser_plan(launches, launches[0].writes, made_there)
    return plan | {"sources": [source.replace(*edit) for source in plan["sources"]]}


def is_right(out):
    expected = K.row_conv(K.LoDTensor(X.values, LOD), FILTER.values).data
    return out == pytest.approx(expected.ravel().tolist(), abs=1e-6)


def test_inputs_are_sent_or_made_from_a_seed_and_a_launch_may_be_cut(run, monkeypatch):
    assert is_right(run(row_conv_plan()))
    monkeypatch.setattr(launcher, "BATCH_TURNS", 3 * 64 * 3)
    plan = row_conv_plan([X, FILTER])
    assert len(plan["batches"]) == 3 and sum("seed" in buffer for buffer in plan["buffers"]) == 2
    assert is_right(run(plan))


def test_seeded_numbers_are_spread_evenly_and_differ_by_seed():
    first, second = (seeded((10_000,), seed).values for seed in (1, 2))
    assert np.histogram(first, 10, (-1, 1))[0].min() > 900
    assert abs(np.corrcoef([first[1:], first[:-1], second[1:]])[0, 1:]).max() < 0.05


def test_a_compile_error_has_its_line_and_a_kernel_may_ignore_an_argument(run):
    plan = row_conv_plan(edit=("out[cell] = total;", "out[cell] = totl;"))
    kind, [problem] = run(plan)
    assert kind == "CompileError" and "totl" in plan["sources"][0].splitlines()[problem["line"] - 1]
    assert (
        run(row_conv_plan(edit=("filter_[tap * n.width + col] * x[(row + tap) * n.width + col]", "1.0")))[0]
        == 3
    )


def test_the_next_run_works_after_the_device_is_lost(run, gpu_page):
    gpu_page.evaluate(
        "openGpu().then((gpu) => { gpu.device.destroy(); return gpu.device.lost.then(() => 0); })"
    )
    assert is_right(run(row_conv_plan()))
    slow = row_conv_plan(edit=("tap < min(n.future_context, end - row)", "tap < 200000"))
    assert run(slow, seconds=0.001) == ["GpuLost", "The kernel was stopped after 0.001 seconds."]
    assert is_right(run(row_conv_plan()))
