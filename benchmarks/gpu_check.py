"""Settle on a real GPU what no CPU can: run its tests, the sanitizer and the benchmark, in under 8 minutes.

    python -m benchmarks.gpu_check [--json FILE]

It needs NumPy, SciPy, Numba, CuPy and pytest, and PyTorch for the targets that compare with it.
"""

import argparse
import dataclasses
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kernels as K
from kernels.timing import Record, report, targets
from kernels.timing.command import can_write

ROOT = Path(__file__).resolve().parents[1]
# Seconds. The benchmark gets what the others leave, and measures the targets first.
TOTAL, TESTS, SANITIZER = 465, 140, {"memcheck": 60, "racecheck": 40}

PYTEST = ["-m", "gpu", "-q", "-p", "no:cacheprovider", "tests/conformance", "tests/cuda"]
# CuPy's pool cuts arrays out of large blocks, and an overrun inside a block would look legal.
PYTEST_WITHOUT_POOL = "import sys, cupy, pytest; cupy.cuda.set_allocator(None); sys.exit(pytest.main())"


def run_within(seconds: float, command: list[str]) -> str:
    """Run a command, stopping it and its children at the budget. Returns how it went."""
    # CI turns skips into failures, and here the tests that need other tools are meant to skip.
    env = {name: value for name, value in os.environ.items() if name != "CI"}
    process = subprocess.Popen(command, cwd=ROOT, env=env, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        status = process.wait(max(seconds, 0))
    except subprocess.TimeoutExpired:
        return f"unfinished: stopped at its budget of {seconds:.0f} s"
    finally:
        if process.poll() is None:
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return f"failed with exit status {status}" if status else "passed"


def find_sanitizer() -> str | None:
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [os.environ.get("PATH", ""), *(str(Path(home, "bin")) for home in homes if home)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def sanitize(sanitizer: str, tool: str, seconds: float, scratch: Path) -> str:
    log = scratch / f"{tool}.log"
    # CuPy and the CUDA libraries probe for features with calls that are meant to fail.
    options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no", "--log-file", str(log)]
    outcome = run_within(seconds, [sanitizer, *options, sys.executable, "-c", PYTEST_WITHOUT_POOL, *PYTEST])
    findings = log.read_text(errors="replace") if log.exists() else ""
    print(findings[:20_000], flush=True)
    # A run that was stopped has no exit status to say what it had found by then.
    if outcome.startswith("unfinished") and ("========= Invalid" in findings or "Race reported" in findings):
        return "failed, and was stopped at its budget"
    return outcome


def run_parts(scratch: Path, deadline: float) -> dict[str, str]:
    print("== pytest -m gpu", flush=True)
    outcomes = {"pytest -m gpu": run_within(TESTS, [sys.executable, "-m", "pytest", *PYTEST])}
    if sanitizer := find_sanitizer():
        for tool, seconds in SANITIZER.items():
            print(f"== compute-sanitizer {tool}", flush=True)
            outcomes[f"compute-sanitizer {tool}"] = sanitize(sanitizer, tool, seconds, scratch)
    else:
        outcomes["compute-sanitizer"] = "not run: it was not found. It comes with the CUDA Toolkit"
    print("== benchmark", flush=True)
    benchmark = [sys.executable, "-m", "kernels.timing", "--targets", "--json", str(scratch / "record.json")]
    outcomes["benchmark"] = run_within(deadline - time.monotonic(), benchmark)
    return outcomes


def target_lines(record: Record) -> tuple[list[str], bool]:
    """A line for every target, and whether none was missed or left unreached."""
    assert record.machine.gpu
    verdicts = targets.verdicts(record)
    unreached = targets.trials(record.machine.gpu.l2_bytes)[len(record.select("target")) :]
    lines = [report.verdict_line(verdict) for verdict in verdicts]
    lines += [f"NOT REACHED  {trial.workload}" for trial in unreached]
    return lines, not unreached and all(verdict.word != "missed" for verdict in verdicts)


def main(argv: list[str] | None = None) -> int:
    deadline = time.monotonic() + TOTAL
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.gpu_check", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--json", type=Path, default=Path("gpu_record.json"), help="default: %(default)s")
    path = parser.parse_args(argv).json
    if not can_write(path):
        parser.error(f"--json must name a file in a folder that can be written, got {path}.")
    if not (status := K.gpu_status()).ok:
        print(f"There is no GPU to check. {status.message}", file=sys.stderr)
        return 2
    print(status.message, flush=True)

    with tempfile.TemporaryDirectory() as folder:
        outcomes = run_parts(Path(folder), deadline)
        saved = Path(folder, "record.json")
        record = Record.from_json(saved.read_bytes()) if saved.exists() else None
    notes = [f"{part}: {outcome}." for part, outcome in outcomes.items()]
    print("", "== summary", *notes, sep="\n")
    if record is None:
        print("The benchmark measured nothing, so no record was written.")
        return 1
    path.write_text(dataclasses.replace(record, notes=(*record.notes, *notes)).to_json(), encoding="utf-8")
    lines, on_target = target_lines(record)
    faults = [f"FAULT        {case.op}: {fault}" for case in record.cases for fault in case.faults]
    print(*record.notes, *faults, *lines, f"The record is in {path}.", sep="\n")
    # The sanitizer and the sweeps may run out of time on a slow machine. The tests and the targets may not.
    failed = faults or any(outcome.startswith("failed") for outcome in outcomes.values())
    return int(bool(failed) or outcomes["pytest -m gpu"] != "passed" or not on_target)


if __name__ == "__main__":
    sys.exit(main())
