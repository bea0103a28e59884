"""The parts of the GPU check that need no card. emulated/benchmark.py runs the rest on the fake CuPy."""

import os
import subprocess
import sys
import time

import pytest

import kernels as K
from benchmarks import gpu_check
from kernels.tensor.device import GpuStatus
from kernels.timing import Record, targets
from tests import FIXTURES
from tests.kernels.backends.cuda.fake_cupy.run import ABSENT
from tests.kernels.timing.made_up import gpu_record


def python(code):
    return [sys.executable, "-c", code]


def test_a_part_passes_fails_or_is_stopped_at_its_budget():
    assert gpu_check.run_within(600, python("pass")) == "passed"
    assert gpu_check.run_within(600, python("raise SystemExit(3)")) == "failed with exit status 3"
    assert gpu_check.run_within(0, python("import time; time.sleep(600)")).startswith("unfinished")


def test_the_budgets_leave_the_benchmark_time_within_eight_minutes():
    assert gpu_check.TESTS + sum(gpu_check.SANITIZER.values()) + 180 < gpu_check.TOTAL < 8 * 60


@pytest.mark.parametrize(
    ("log", "outcome", "verdict"),
    [
        ("========= ERROR SUMMARY: 0 errors", "passed", "passed"),
        ("========= COMPUTE-SANITIZER", "unfinished: stopped", "unfinished"),
        ("========= Invalid __global__ read of size 4 bytes", "unfinished: stopped", "failed"),
        ("========= Error: Race reported between Write access", "unfinished: stopped", "failed"),
    ],
)
def test_a_finding_counts_even_if_the_sanitizer_ran_out_of_time(log, outcome, verdict, tmp_path, monkeypatch):
    def run_tests(seconds, runner, tests, results):
        with open(runner[runner.index("--log-file") + 1], "w") as file:
            file.write(log)
        return outcome

    monkeypatch.setattr(gpu_check, "run_tests", run_tests)
    assert gpu_check.sanitize("compute-sanitizer", "memcheck", 1, tmp_path).startswith(verdict)


@pytest.mark.parametrize(
    ("bodies", "outcome"),
    [
        (["pass", "pass"], "passed"),
        (["pass", "pytest.skip()"], "passed, but skipped 1 of 2, such as test_1"),
        (["pytest.skip()"], "failed: no test ran"),
    ],
)
@pytest.mark.slow
def test_skipped_tests_are_not_counted_as_passed(bodies, outcome, tmp_path):
    functions = "".join(f"def test_{number}(): {body}\n" for number, body in enumerate(bodies))
    (file := tmp_path / "test_some.py").write_text(
        f"import pytest\npytestmark = pytest.mark.gpu\n{functions}"
    )
    runner = [sys.executable, "-m", "pytest"]
    assert gpu_check.run_tests(600, runner, [str(file)], tmp_path / "results.xml") == outcome


@pytest.fixture
def commands(monkeypatch, tmp_path):
    """The budget and the command of each part, at twice the usual patience."""
    asked = []
    monkeypatch.setattr(gpu_check, "run_within", lambda *given: asked.append(given) or "unfinished")
    monkeypatch.setattr(gpu_check, "find_sanitizer", lambda: "compute-sanitizer")
    gpu_check.run_parts(tmp_path, time.monotonic(), patience=2)
    return dict(zip(("tests", "memcheck", "racecheck", "benchmark"), asked, strict=True))


@pytest.mark.parametrize("tool", gpu_check.SANITIZER)
@pytest.mark.slow
def test_the_sanitizer_spends_its_whole_budget_on_the_kernels_edges(tool, commands):
    seconds, command = commands[tool]
    assert seconds == 2 * gpu_check.SANITIZER[tool]
    arguments = command[command.index(gpu_check.PYTEST_WITHOUT_POOL) + 1 :]
    listing = subprocess.check_output(
        [sys.executable, "-m", "pytest", *arguments, "--collect-only"], cwd=gpu_check.ROOT, text=True
    )
    files = {line.split("::")[0] for line in listing.splitlines() if "::" in line}
    assert files == {"tests/kernels/backends/cuda/test_kernel_variants.py"}
    assert "test_recurrent_layers_at_the_edges_of_each_path" in listing
    assert "test_attention_takes_any_lengths_heads_and_widths" in listing


def test_the_check_reads_its_own_record_as_from_json_does(tmp_path):
    (made_up := tmp_path / "record.json").write_text(gpu_record().to_json())
    for path in made_up, FIXTURES / "timing_v2.json":
        assert gpu_check.read_own_record(path) == Record.from_json(path.read_bytes())


def test_racecheck_watches_every_op_that_has_shared_memory():
    sources = (gpu_check.ROOT / "kernels").rglob("*.cu*")
    sharing = {path.parent.name for path in sources if "__shared__" in path.read_text("utf-8")}
    assert sharing == {"recurrent", "sequence_attention"}


def test_with_no_gpu_it_gives_the_reason_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(K, "gpu_status", lambda: GpuStatus(False, "No NVIDIA driver was found."))
    assert gpu_check.main(["--json", str(tmp_path / "record.json")]) == 2
    assert "No NVIDIA driver was found." in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("l2_megabytes", [4, 50, 96])
def test_bandwidth_is_measured_on_inputs_several_times_the_cache(l2_megabytes):
    for trial in targets.trials(l2_megabytes * 2**20):
        if trial.workload.op in ("row_conv", "sequence_pool"):
            assert 4 * trial.workload.rows * trial.workload.width >= 4 * l2_megabytes * 2**20


@pytest.mark.slow
def test_the_gpu_tests_are_collected_with_only_numpy_scipy_numba_cupy_and_pytest():
    absent = [*ABSENT, "hypothesis", "playwright", "awkward", "psutil"]
    code = f"import sys, pytest; sys.modules.update(dict.fromkeys({absent})); sys.exit(pytest.main())"
    done = subprocess.run(
        [*python(code), "-m", "gpu", "--collect-only", "-q", "-p", "no:cacheprovider"],
        cwd=gpu_check.ROOT,
        env=os.environ | {"CI": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    assert "test_recorded.py::" in done.stdout and "test_kernel_variants.py::" in done.stdout
