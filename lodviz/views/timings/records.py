"""What the Timings page shows: the shipped records, and a job that measures now."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import resources

from lodviz.inputs import limits
from lodviz.kernels.timing import OPERATORS, Bench, Record, Trial, Workload, suite, targets


@cache
def shipped() -> dict[str, Record]:
    """By file name, those with a GPU first."""
    files = (resources.files("lodviz.data") / "timings").iterdir()
    records = {
        file.name: Record.from_json(file.read_bytes()) for file in files if file.name.endswith(".json")
    }
    return dict(sorted(records.items(), key=lambda item: (-len(item[1].machine.copy_rates), item[0])))


def label(record: Record) -> str:
    """It holds the record's own text, so it is never Markdown."""
    machine = record.machine
    if machine.gpu:
        return f"{machine.gpu.card}, {record.date}"
    if machine.webgpu and not machine.software_gpu:
        return f"{machine.webgpu.name}, {record.date}"
    return f"{machine.cpu}, {'software GPU on the CPU' if machine.webgpu else 'no GPU'}, {record.date}"


def trials(workload: Workload, every_op: bool) -> list[Trial]:
    """What Measure runs. A batch past the app's limit is refused here, before any of it is made."""
    others = [replace(workload, op=op) for op in OPERATORS if every_op and op != workload.op]
    return suite.plan([workload, *others], [workload], limits.BENCHMARK_CELLS)


def measure(workload: Workload, every_op: bool, torch: bool, software_gpu: bool) -> Iterator[suite.Progress]:
    bench = Bench(suite.SECONDS, torch, software_gpu)
    yield from suite.run(
        trials(workload, every_op) + targets.webgpu_trials(bench, limits.BENCHMARK_CELLS), bench
    )
