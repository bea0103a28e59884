"""Timing the webgpu backend, on whichever adapter this machine has."""

from dataclasses import replace

import pytest

import kernels as K
from kernels.timing import Bench, Record, Trial, Workload, adapter_clock, bench, command, measure, targets

pytestmark = pytest.mark.webgpu
TINY = ["--sequences=3", "--mean-length=3", "--width=4", "--seconds=0", "--max-cells=3000", "--no-torch"]


@pytest.fixture
def adapter_is(monkeypatch):
    def declare(software):
        status = K.webgpu_status()._replace(software=software)
        for module in bench, adapter_clock:
            monkeypatch.setattr(module, "webgpu_status", lambda: status)

    return declare


def test_a_gpu_is_timed_unasked_and_a_software_adapter_only_on_request(adapter_is):
    adapter_is(software=False)
    assert "webgpu" in Bench(0, with_torch=False).backends
    adapter_is(software=True)
    assert "webgpu" not in Bench(0, with_torch=False).backends
    assert "webgpu" in Bench(0, with_torch=False, software_gpu=True).backends


@pytest.mark.parametrize("op", ["row_conv", "sequence_pool", "gru"])
@pytest.mark.slow
def test_every_layout_is_checked_and_timed_with_its_transfer_apart(op):
    workload = Workload.of_lengths(op, [3, 0, 1, 5], width=4, hidden=3 if op == "gru" else None)
    record = measure([workload], software_gpu=True)
    [case] = record.select("main")
    assert (case.sequences, case.rows, case.hidden, case.faults) == (3, 9, workload.hidden, ())
    for layout in "ragged", "padded", "loop":
        for direction in "forward", "both":
            timing = case.timing("webgpu", layout, direction)
            assert min(timing.kernel, timing.launch, timing.transfer) > 0
    assert Record.from_json(record.to_json()) == record


@pytest.mark.slow
def test_the_command_says_on_every_line_that_a_software_adapter_is_the_cpu(adapter_is, capsys, tmp_path):
    adapter_is(software=True)
    path = tmp_path / "run.json"
    assert command.main(["row_conv", *TINY, "--software-gpu", "--json", str(path)]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if "webgpu" in line.lower()]
    assert len(lines) > 5 and all("on the CPU" in line for line in lines)
    assert sum(line.startswith("NOT A GPU") and "(needs 0.5)" in line for line in lines) == 2

    record = Record.from_json(path.read_bytes())
    as_if_real = replace(record.machine, webgpu=replace(record.machine.webgpu, software=False))
    assert {verdict.word for verdict in targets.verdicts(replace(record, machine=as_if_real))} <= {
        "met",
        "missed",
    }


def test_a_software_adapter_is_left_out_of_a_large_case_and_the_cpu_is_still_timed(adapter_is, monkeypatch):
    adapter_is(software=True)
    monkeypatch.setattr(adapter_clock.AdapterClock, "time", None)
    trial = Trial("main", Workload("gru", width=128), (("cpu", "ragged"), ("webgpu", "ragged")))
    case = Bench(0, with_torch=False, software_gpu=True).run(trial)
    assert {timing.backend for timing in case.timings} == {"cpu"} and case.faults == ()
    assert "software adapter would be too slow" in case.left_out[0]
