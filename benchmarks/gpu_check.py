"""Check the CUDA kernels on a real GPU: run the tests, the sanitizer and the benchmark, within 8 minutes.

    python -m benchmarks.gpu_check [--json FILE] [--patience FACTOR]

It needs NumPy, SciPy, Numba, CuPy and pytest, and PyTorch for the targets that compare with it.
"""

import argparse
import dataclasses
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import kernels as K
from kernels.timing import Record, report, targets
from kernels.timing.command import can_write, save
from kernels.timing.record import Adapter, Case, Gpu, Machine, Timing

ROOT = Path(__file__).resolve().parents[1]
# Seconds. The benchmark gets what the others leave, and measures the targets first.
TOTAL, TESTS, SANITIZER = 465, 140, {"memcheck": 60, "racecheck": 40}

PYTEST = ["-m", "gpu", "-q", "-p", "no:cacheprovider"]
ALL_TESTS = ["tests/kernels/ops/conformance", "tests/kernels/backends/cuda"]
# The sanitizer is too slow for all of them, so it gets the shapes at the kernels' edges. racecheck looks
# only at shared memory, which only attention and the recurrent layers use.
EDGES = "tests/kernels/backends/cuda/test_kernel_variants.py"
SANITIZED = {"memcheck": [EDGES], "racecheck": [EDGES, "-k", "recurrent_layers or attention"]}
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


def run_tests(seconds: float, runner: list[str], tests: list[str], results: Path) -> str:
    """As `run_within`. pytest also exits with 0 when it has skipped tests, even all of them."""
    outcome = run_within(seconds, [*runner, *PYTEST, f"--junitxml={results}", *tests])
    if outcome != "passed":
        return outcome
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    skipped = [case.attrib["name"] for case in cases if case.find("skipped") is not None]
    if len(skipped) == len(cases):
        return "failed: no test ran"
    if skipped:
        return f"passed, but skipped {len(skipped)} of {len(cases)}, such as {skipped[0]:.100}"
    return outcome


def find_sanitizer() -> str | None:
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [os.environ.get("PATH", ""), *(str(Path(home, "bin")) for home in homes if home)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def sanitize(sanitizer: str, tool: str, seconds: float, scratch: Path) -> str:
    log = scratch / f"{tool}.log"
    # CuPy and the CUDA libraries probe for features with calls that are meant to fail.
    options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no", "--log-file", str(log)]
    runner = [sanitizer, *options, sys.executable, "-c", PYTEST_WITHOUT_POOL]
    outcome = run_tests(seconds, runner, SANITIZED[tool], scratch / f"{tool}.xml")
    findings = log.read_text(errors="replace") if log.exists() else ""
    print(findings[:20_000], flush=True)
    # A run that was stopped has no exit status to say what it had found by then.
    if outcome.startswith("unfinished") and ("========= Invalid" in findings or "Race reported" in findings):
        return "failed, and was stopped at its budget"
    return outcome


def run_parts(scratch: Path, deadline: float, patience: float) -> dict[str, str]:
    print("== pytest -m gpu", flush=True)
    runner = [sys.executable, "-m", "pytest"]
    outcomes = {"pytest -m gpu": run_tests(TESTS * patience, runner, ALL_TESTS, scratch / "tests.xml")}
    if sanitizer := find_sanitizer():
        for tool, seconds in SANITIZER.items():
            print(f"== compute-sanitizer {tool}", flush=True)
            outcomes[f"compute-sanitizer {tool}"] = sanitize(sanitizer, tool, seconds * patience, scratch)
    else:
        outcomes["compute-sanitizer"] = "not run: it was not found. It comes with the CUDA Toolkit"
    print("== benchmark", flush=True)
    benchmark = [sys.executable, "-m", "kernels.timing", "--targets", "--json", str(scratch / "record.json")]
    outcomes["benchmark"] = run_within(deadline - time.monotonic(), benchmark)
    return outcomes


def read_own_record(path: Path) -> Record:
    """Read the record that the benchmark has just written. `Record.from_json` would need msgspec."""

    def build(fields: dict[str, Any]) -> Any:
        fields = {name: tuple(value) if type(value) is list else value for name, value in fields.items()}
        if fields.pop("format", None):
            del fields["version"]
            return Record(**fields)
        kinds = {"median": Timing, "study": Case, "card": Gpu, "api": Adapter, "cpu": Machine}
        return next((kind for name, kind in kinds.items() if name in fields), dict)(**fields)

    return json.loads(path.read_bytes(), object_hook=build)


def target_lines(record: Record) -> tuple[list[str], bool]:
    """A line for every target, and whether none was missed or left unreached."""
    assert record.machine.gpu
    verdicts = targets.verdicts(record)
    unreached = targets.trials(record.machine.gpu.l2_bytes)[len(record.select("target")) :]
    lines = [report.verdict_line(verdict) for verdict in verdicts]
    lines += [f"NOT REACHED  {trial.workload}" for trial in unreached]
    return lines, not unreached and all(verdict.word != "missed" for verdict in verdicts)


def main(argv: list[str] | None = None) -> int:
    started = time.monotonic()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.gpu_check", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--json", type=Path, default=Path("gpu_record.json"), help="default: %(default)s")
    parser.add_argument(
        "--patience", type=float, default=1.0, metavar="FACTOR", help="multiply every time budget by this"
    )
    args = parser.parse_args(argv)
    path, patience = args.json, args.patience
    if not (math.isfinite(patience) and patience > 0):
        parser.error(f"--patience must be more than 0, got {patience}.")
    if not can_write(path):
        parser.error(f"--json must name a file in a folder that can be written, got {path}.")
    if not (status := K.gpu_status()).ok:
        print(f"There is no GPU to check. {status.message}", file=sys.stderr)
        return 2
    print(status.message, flush=True)

    with tempfile.TemporaryDirectory() as folder:
        outcomes = run_parts(Path(folder), started + TOTAL * patience, patience)
        saved = Path(folder, "record.json")
        record = read_own_record(saved) if saved.exists() else None
    notes = [f"{part}: {outcome}." for part, outcome in outcomes.items()]
    print("", "== summary", *notes, sep="\n")
    if any(outcome.startswith("unfinished") for outcome in outcomes.values()):
        print(f"An unfinished part has not passed. Run the check again with --patience {2 * patience:g}.")
    if record is None:
        print("The benchmark measured nothing, so no record was written.")
        return 1
    save(dataclasses.replace(record, notes=(*record.notes, *notes)), path)
    lines, on_target = target_lines(record)
    faults = [f"FAULT        {case.op}: {fault}" for case in record.cases for fault in case.faults]
    print(*record.notes, *faults, *lines, f"The record is in {path}.", sep="\n")
    failed = any(outcome.startswith(("failed", "unfinished")) for outcome in outcomes.values())
    return int(failed or bool(faults) or not on_target)


if __name__ == "__main__":
    sys.exit(main())
