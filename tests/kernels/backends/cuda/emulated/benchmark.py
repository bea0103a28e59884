"""The benchmark's GPU code runs without error. The fake CuPy has no clock, so no time here means anything."""

import dataclasses

import pytest

import kernels as K
from benchmarks import gpu_check
from kernels.timing import Workload, clock, command, suite, targets
from kernels.timing.bench import Bench, Trial
from kernels.timing.layouts import Layout
from kernels.timing.workload import OPERATORS
from tests.kernels.backends.cuda.fake_cupy import arrays, machine

TINY = {"sequences": 3, "mean_length": 3, "width": 4}


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    full_size = targets.trials

    def trials(l2_bytes):
        shrunk = {"sequences": 1, "mean_length": 1}
        return [t._replace(workload=dataclasses.replace(t.workload, **shrunk)) for t in full_size(l2_bytes)]

    monkeypatch.setattr(targets, "trials", trials)
    monkeypatch.setattr(clock, "COPY_BYTES", 2**12)
    monkeypatch.setattr(clock, "FEWEST_SAMPLES", 1)
    monkeypatch.setattr(suite, "SIZES", (1, 2))
    monkeypatch.setattr(suite, "SKEWS", (1.0,))


@pytest.mark.parametrize("op", OPERATORS)
def test_every_operator_agrees_with_the_cpu_in_every_layout(op):
    layouts = ("ragged", "loop") if OPERATORS[op].pads else Layout.__args__
    trial = Trial("main", Workload(op, **TINY), only=tuple(("gpu", layout) for layout in layouts))
    case = Bench(0, with_torch=False).run(trial)
    assert case.faults == ()
    assert len(case.timings) == 2 * len(layouts)
    assert all((timing.kernel is not None) == (timing.layout == "ragged") for timing in case.timings)


def test_work_that_makes_the_card_wait_for_python_is_given_no_kernel_time(monkeypatch):
    reading = dataclasses.replace(OPERATORS["mul"], build=lambda *_: read_then_multiply)
    monkeypatch.setitem(OPERATORS, "mul", reading)
    case = Bench(0, with_torch=False).run(Trial("main", Workload("mul", **TINY), only=(targets.OURS,)))
    assert case.faults == ()
    assert [timing.kernel for timing in case.timings] == [None, None]


def read_then_multiply(x, weight):
    machine.note_download(1)
    return K.mul(x, weight)


def test_a_sample_in_which_the_host_was_held_up_is_taken_again():
    delays = [lambda: None, lambda: machine.note_download(1)]
    assert clock.Card(0).kernels(lambda: delays.pop()(), launch=0) > 0
    assert delays == []


def test_the_last_thing_before_a_timed_kernel_or_copy_is_a_read_larger_than_the_cache(monkeypatch):
    queued = []
    monkeypatch.setattr("cupy.copyto", lambda target, source: queued.append("write"))
    monkeypatch.setattr(arrays.ndarray, "sum", lambda array: queued.append(array.nbytes))
    card = clock.Card(0)
    read = clock.beyond_cache(card.properties["l2CacheSize"])
    assert queued[-3:] == ["write", read, "write"]
    card.kernels(lambda: queued.append("kernel"), launch=0)
    assert queued[-3:] == ["write", read, "kernel"]


@pytest.fixture
def check(monkeypatch, tmp_path, capsys):
    """Run the GPU check. Its benchmark runs in this process, where the fake CuPy is; its tests are mocked."""

    def run(tests="passed", sanitizer=None, benchmark="passed"):
        def run_within(seconds, argv):
            if benchmark.startswith("failed"):
                return benchmark
            shape = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
            assert command.main([*argv[3:], *shape, "--seconds=0", "row_conv"]) == 0
            return benchmark

        def run_tests(seconds, runner, selection, results):
            return sanitizer if runner[0] == "compute-sanitizer" else tests

        monkeypatch.setattr(gpu_check, "run_within", run_within)
        monkeypatch.setattr(gpu_check, "run_tests", run_tests)
        monkeypatch.setattr(gpu_check, "find_sanitizer", lambda: sanitizer and "compute-sanitizer")
        path = tmp_path / "record.json"
        status = gpu_check.main(["--json", str(path)])
        return status, capsys.readouterr().out, path.exists() and gpu_check.read_own_record(path)

    return run


def test_the_check_records_the_card_the_outcomes_and_every_target(check, monkeypatch):
    monkeypatch.setattr(targets, "SHARE_OF_COPY", 0)
    status, printed, record = check()
    assert status == 0 and record.complete
    assert record.machine.gpu.card == "host shim (not a GPU)" and "cupy" in record.machine.versions
    assert "pytest -m gpu: passed." in record.notes
    assert any(note.startswith("compute-sanitizer: not run") for note in record.notes)
    assert len(record.select("target")) == len(targets.trials(1))
    assert all(case.timing("gpu", "ragged", "both") for case in record.cases)
    # PyTorch is absent, and a target that was not measured must never read as met.
    assert "NOT MEASURED lstm" in printed and "MET          lstm" not in printed


@pytest.fixture
def one_target(monkeypatch):
    first = targets.trials(1)[:1]
    monkeypatch.setattr(targets, "trials", lambda l2_bytes: first)


def test_a_missed_target_fails_the_check(check, one_target, monkeypatch):
    monkeypatch.setattr(targets, "SHARE_OF_COPY", 1e9)
    status, printed, _ = check()
    assert status == 1 and "MISSED       sequence_pool" in printed


@pytest.mark.parametrize("tests", ["failed with exit status 1", "unfinished: stopped at its budget of 1 s"])
def test_tests_that_did_not_pass_fail_the_check_and_the_record_says_so(check, one_target, monkeypatch, tests):
    monkeypatch.setattr(targets, "SHARE_OF_COPY", 0)
    status, _, record = check(tests)
    assert status == 1 and f"pytest -m gpu: {tests}." in record.notes


@pytest.mark.parametrize("part", ["sanitizer", "benchmark"])
def test_a_part_that_ran_out_of_time_fails_the_check(check, one_target, monkeypatch, part):
    monkeypatch.setattr(targets, "SHARE_OF_COPY", 0)
    assert check(**{part: "passed"})[0] == 0
    status, printed, _ = check(**{part: "unfinished: stopped at its budget of 1 s"})
    assert status == 1 and "--patience 2" in printed


def test_no_record_is_written_when_nothing_was_measured(check):
    status, printed, record = check(benchmark="failed with exit status 1")
    assert (status, record) == (1, False) and "measured nothing" in printed
