"""Plans for timing the WGSL kernels in a web browser. stopwatch.js carries them out, and fills in the record.

Python needs no GPU for this. It times the CPU, and works out the results that the browser must get.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..backends.webgpu.browser import browser_plan, seeded
from ..backends.webgpu.launch import Launches, Scratch, copy
from ..backends.webgpu.launcher import PastLimit, recording
from ..tensor.errors import InputError
from ..tensor.lod import LoD, wrap
from ..tensor.operands import data_of
from . import adapter_clock, clock, suite, targets
from .bench import SOFTWARE_WORK, Bench, Trial, allowed_error
from .implementations import Direction, by_name, run_passes
from .layouts import Layout, pieces
from .record import Record, as_fields
from .workload import OPERATORS, Workload

STOPWATCH = Path(__file__).with_name("stopwatch.js")
OPS = [name for name, op in OPERATORS.items() if op.on_webgpu]
SUMS = 509  # A prime, so that each sum takes cells from every column.
# The server's CPU computes each point of a sweep too, and should take about a second at most.
SWEEP_CELLS, SWEEP_WORK = 8_000_000, 2_000_000_000
SOFTWARE_SEQUENCES = 256  # where a software adapter's sweep ends


def rules() -> dict[str, float]:
    """The numbers in the timing method, so that stopwatch.js holds none of its own."""
    return {
        "seconds": suite.SECONDS,
        "warmUp": clock.WARM_UP,
        "fewestSamples": clock.FEWEST_SAMPLES,
        "longEnough": adapter_clock.LONG_ENOUGH,
        "mostLaunches": adapter_clock.MOST_LAUNCHES,
    }


def empty_record() -> Record:
    return replace(suite.empty_record(_cpu_bench()), notes=())


def trials(workloads: list[Workload], software: bool) -> list[Trial]:
    """Each workload, a sweep of the first, and the bandwidth. A software adapter gets small batches."""
    if (op := workloads[0].op) not in OPS:
        raise InputError(
            f"{op} has no WGSL kernel, so a browser cannot time it. These have: {', '.join(OPS)}."
        )
    batches = [_small_enough(each) if software else each for each in workloads if each.op in OPS]
    sweep = [each for each in suite.plan([], workloads[:1], SWEEP_CELLS) if each.purpose == "size"]
    if software:
        sweep = [each for each in sweep if each.workload.sequences <= SOFTWARE_SEQUENCES]
    return [
        *(Trial("main", batch, (("cpu", "ragged"), ("cpu", "padded"))) for batch in batches),
        *(each for each in sweep if each.workload.work(False) <= (SOFTWARE_WORK if software else SWEEP_WORK)),
        *targets.bandwidth_trials(software, targets.WEBGPU_CELLS),
    ]


def _small_enough(workload: Workload) -> Workload:
    """Halve the number of sequences, down to about four so that padding remains. Then halve the lengths."""
    while workload.work(padded=True) > SOFTWARE_WORK and workload.rows > 1:
        if workload.sequences > 4 or workload.longest == 1:
            workload = replace(workload, sequences=-(-workload.sequences // 2))
        else:
            sizes = {name: getattr(workload, name) for name in ("width", "taps", "hidden")}
            workload = Workload.of_lengths(workload.op, -(-workload.lengths // 2), **sizes)
    return workload


def step(trial: Trial) -> dict[str, Any]:
    """The `Step` of stopwatch.js: a case with the CPU's timings, and the calls for the browser to add."""
    workload, bandwidth = trial.workload, trial.purpose == "bandwidth"
    case = trial.empty_case() if bandwidth else _cpu_bench().run(trial)
    layouts: list[Layout] = ["ragged"]
    if trial.purpose == "main" and not workload.timed.pads:
        layouts.append("padded")
    calls = []
    for layout in layouts:
        try:
            calls += _calls(workload, layout, ("forward",) if bandwidth else get_args(Direction))
        except PastLimit as limit:
            case = replace(case, left_out=(*case.left_out, f"browser {layout} is left out. {limit}"))
    planned = {"case": as_fields(case), "calls": calls, "rules": rules()}
    if bandwidth:
        source, target = (Scratch(workload.rows, workload.width) for _ in range(2))
        planned["copy"] = browser_plan(Launches([copy(source, target)]), {})
    return planned


def _cpu_bench() -> Bench:
    return Bench(suite.SECONDS, with_torch=False, gpus=False)


def _calls(workload: Workload, layout: Layout, directions: tuple[Direction, ...]) -> list[dict[str, Any]]:
    """A plan and its checksums for each direction. Padding is random too, so a seed makes all of x."""
    op, sizes = workload.timed, workload.sizes
    [piece] = pieces(LoD.from_lengths([workload.lengths]), layout)
    x = seeded((piece.placement(op.reads).size, workload.width), 1)
    grad_out = seeded((piece.placement(op.writes).size * ("both" in directions), op.out_width(sizes)), 2)
    weights = [seeded(shape, seed, workload.weight_scale) for seed, shape in enumerate(op.weights(sizes), 3)]
    xs = [wrap(x.values, piece.lod if op.reads == "rows" else None)]
    call = op.build(piece, sizes, "cpu")
    run = partial(run_passes, [call], xs, [each.values for each in weights], [grad_out.values])
    on_cpu = by_name(run("cpu", directions[-1]), data_of)
    expected = {name: checksums(array) for name, array in on_cpu.items()}
    calls = []
    for direction in directions:
        with recording(dry=True) as launches:
            results = by_name(run("webgpu", direction), data_of)
        plan = browser_plan(Launches.joined(launches), results, [x, grad_out, *weights])
        checks = {name: expected[name] for name in results}
        calls.append({"layout": layout, "direction": direction, "plan": plan, "expected": checks})
    return calls


def checksums(array: np.ndarray) -> dict[str, Any]:
    """A result is too large to send. So cell i is added to sum i % SUMS, and the browser compares those."""
    cells = array.ravel()
    whole_rounds = len(cells) // SUMS * SUMS
    sums = cells[:whole_rounds].reshape(-1, SUMS).sum(0, np.float64)
    sums[: len(cells) - whole_rounds] += cells[whole_rounds:]
    return {"sums": sums.round(6).tolist(), "allowedError": allowed_error(sums)}
