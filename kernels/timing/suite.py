"""A whole run: which trials, in which order, and the record that grows as they finish."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .bench import Bench, Trial
from .machine import commit, describe
from .record import Record
from .workload import MAX_CELLS, Workload

SECONDS = 0.05  # of samples for each timing
SIZES = (1, 4, 16, 64, 256, 1024, 4096, 16384)  # sequences
SKEWS = (0.0, 0.3, 0.6, 1.0, 1.5)


class RunProgress(NamedTuple):
    record: Record  # so far
    fraction: float
    next_variant: str  # empty where a case has just been finished
    missing: list[str]  # why a GPU is not timed


def plan(workloads: Sequence[Workload], swept: Sequence[Workload], max_cells: int = MAX_CELLS) -> list[Trial]:
    """The trials for `workloads`, then the sweeps around `swept`. A sweep ends where the limit is."""
    trials = []
    for workload in workloads:
        workload.check_size(max_cells)
        toy = Workload(workload.op, 4, 6, workload.skew, width=8, taps=min(workload.taps, 8))
        trials += [Trial("main", workload), Trial("toy", toy)]
    for workload in swept:
        sized = [replace(workload, sequences=sequences) for sequences in SIZES]
        trials += [Trial("size", each) for each in sized if each.cells(padded=False) <= max_cells]
        skewed = [replace(workload, skew=skew, like=()) for skew in SKEWS if not workload.timed.pads]
        trials += [Trial("skew", each) for each in skewed if each.cells(padded=True) <= max_cells]
    return trials


def empty_record(bench: Bench) -> Record:
    machine = describe(bench.card, bench.adapter, bool(bench.pytorch), 4 * bench.seconds)
    return Record(datetime.date.today().isoformat(), machine, commit=commit(), notes=tuple(bench.notes))


def run(trials: Sequence[Trial], bench: Bench) -> Iterator[RunProgress]:
    """Report at the start, before each variant and after each case, with every timing finished so far."""
    record = empty_record(bench)
    yield RunProgress(record, 0, "", bench.missing)
    for done, trial in enumerate(trials):
        earlier, variants, workload = record.cases, bench.variants(trial), trial.workload
        names = [f"{workload.op}, {workload.sequences:,} sequences, {' '.join(each)}" for each in variants]
        for number, (case, name) in enumerate(zip(bench.growing_case(trial), [*names, ""])):
            if number or not name:
                is_last = not name and done + 1 == len(trials)
                record = replace(record, cases=(*earlier, case), complete=is_last)
            yield RunProgress(record, (done + number / max(1, len(names))) / len(trials), name, bench.missing)


def measure(
    workloads: Sequence[Workload],
    *,
    sweep: bool = False,
    torch: bool = False,
    max_cells: int = MAX_CELLS,
    software_gpu: bool = False,
) -> Record:
    """Time each workload on every backend present, ragged and in the other layouts.

    sweep adds other batch sizes and skews, and torch also times PyTorch. A workload that needs an
    array of more than max_cells is refused before anything runs. software_gpu lets a WebGPU adapter
    be timed though it runs on the CPU.
    """
    trials = plan(workloads, workloads if sweep else (), max_cells)
    *_, last = run(trials, Bench(SECONDS, torch, software_gpu))
    return last.record
