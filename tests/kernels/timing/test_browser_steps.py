"""What Python plans for a browser. tests/browser/test_my_gpu.py runs such plans."""

import json

import numpy as np
import pytest

from kernels.timing import Trial, Workload, bench, browser


@pytest.mark.parametrize(
    "workload",
    [Workload("gru", width=128), Workload.of_lengths("lstm", [2000, 3], width=8, hidden=512)],
)
def test_a_software_adapter_gets_only_small_batches(workload):
    trials = browser.trials([workload], software=True)
    assert trials[0].workload.op == workload.op and trials[0].workload.sizes.hidden == workload.sizes.hidden
    assert all(each.workload.work(each.purpose == "main") <= bench.SOFTWARE_WORK for each in trials)
    assert browser.trials([workload], software=False)[0].workload == workload


def test_an_operator_with_no_wgsl_kernel_is_refused_with_those_that_have_one():
    with pytest.raises(ValueError, match=r"mul has no WGSL kernel.*gru, lstm"):
        browser.trials([Workload("mul")], software=False)


def test_large_arrays_are_not_sent_and_no_gpu_is_opened(monkeypatch):
    monkeypatch.setattr(bench, "webgpu_status", None)
    monkeypatch.setattr(bench, "gpu_status", None)
    step = browser.step(Trial("main", Workload("row_conv", sequences=512), (("cpu", "ragged"),)))
    assert len(step["calls"]) == 4 and len(json.dumps(step)) < step["case"]["forward_bytes"] / 40


def test_every_cell_of_a_result_is_in_one_of_its_sums():
    cells = np.arange(3 * browser.SUMS + 7, dtype=np.float32)
    expected = np.bincount(np.arange(len(cells)) % browser.SUMS, cells)
    assert browser.checksums(cells.reshape(2, -1))["sums"] == expected.tolist()
