"""The command line of `python -m kernels.timing`."""

import argparse
import codecs
import dataclasses
import io
import math
import os
import sys
from pathlib import Path
from typing import Any

from ..tensor.device import gpu_status
from ..tensor.files import replacing
from . import report, suite, targets
from .bench import Bench, Trial
from .record import Record
from .workload import MAX_CELLS, OPERATORS, Workload

SWEPT_BY_DEFAULT = ("row_conv", "lstm")
_SHAPE = [field for field in dataclasses.fields(Workload) if field.name not in ("op", "like")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m kernels.timing",
        description="Time the operators on ragged batches, against padding, bucketing and a loop.",
        epilog=f"Operators: {', '.join(OPERATORS)}.",
    )
    add = parser.add_argument
    add("ops", nargs="*", metavar="OP", help="time and sweep only these (default: all, sweeping two)")
    add("--json", type=Path, metavar="FILE", help="record the run")
    add("--full", action="store_true", help="sweep sizes and skews for every operator")
    add("--targets", action="store_true", help="first check the CUDA kernels' speed targets")
    add("--no-torch", action="store_true", help="leave PyTorch out even if it is installed")
    add("--software-gpu", action="store_true", help="time a WebGPU adapter even if it runs on the CPU")
    for field in _SHAPE:
        flag, kind = f"--{field.name.replace('_', '-')}", float if field.type is float else int
        add(flag, type=kind, default=field.default, help=f"default: {field.default or 'the width'}")
    add(
        "--seconds",
        type=float,
        default=suite.SECONDS,
        help="how long to sample a timing (default: %(default)s)",
    )
    add("--max-cells", type=int, default=MAX_CELLS, help="the largest array allowed (default: %(default)s)")
    return parser


def can_write(path: Path) -> bool:
    """Checked first, so that minutes of measuring are not lost at the end."""
    if path.exists() and not (path.is_file() and path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        return False
    return os.access(path.resolve().parent, os.W_OK) and path.resolve().parent.is_dir()


def save(record: Record, path: Path) -> None:
    with replacing(path) as file:
        file.write(record.to_json().encode())


def _in_plain_letters(error: Any) -> tuple[str, int]:
    """What to print for a character that the console lacks, as Japanese and Chinese Windows lack µ."""
    return {"µ": "u", "±": "+-", "×": "x"}.get(error.object[error.start], "?"), error.start + 1


def main(argv: list[str] | None = None) -> int:
    codecs.register_error("lodviz.plain", _in_plain_letters)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="lodviz.plain")
    parser = _parser()
    args = parser.parse_args(argv)
    if not (math.isfinite(args.seconds) and args.seconds >= 0):
        parser.error(f"--seconds must be 0 or more, got {args.seconds}.")
    if args.json and not can_write(args.json):
        parser.error(f"--json must name a file that can be written, in a folder that can, got {args.json}.")
    try:
        shape = {field.name: getattr(args, field.name) for field in _SHAPE}
        workloads = [Workload(op, **shape) for op in dict.fromkeys(args.ops or OPERATORS)]
        swept = [each for each in workloads if args.ops or args.full or each.op in SWEPT_BY_DEFAULT]
        trials = suite.plan(workloads, swept, args.max_cells)
    except ValueError as error:
        parser.error(str(error))

    bench = Bench(args.seconds, with_torch=not args.no_torch, software_gpu=args.software_gpu)
    if bench.adapter:
        trials += targets.bandwidth_trials(bench.adapter.software, args.max_cells)
    if args.targets:
        if bench.card is None:
            parser.error(f"--targets needs a GPU. {gpu_status().message}")
        trials = targets.trials(bench.card.properties["l2CacheSize"]) + trials
    try:
        return _run(trials, bench, args.json)
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return 130


def _run(trials: list[Trial], bench: Bench, path: Path | None) -> int:
    updates = suite.run(trials, bench)
    record = next(updates).record
    print(*report.machine_lines(record.machine), *record.notes, *bench.missing, sep="\n")
    print("Two times a line: forward, then forward and backward. Median ± half the interquartile range.")
    for record, _, next_variant, _ in updates:
        if not next_variant:
            print("", *report.case_lines(record.cases[-1], record.machine), sep="\n", flush=True)
        if path and record.cases:
            save(record, path)
    for verdict in targets.verdicts(record):
        print(report.verdict_line(verdict))
    return int(any(case.faults for case in record.cases))
