"""The questions that a timing record answers, each as a view. Its own text is only ever a plain str."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from lodviz.kernels.timing import BUCKET, OPERATORS, Record, Workload, report, targets
from lodviz.views import Prose, Table, View
from lodviz.views.timings import charts

_MOST_TABLE_ROWS = 500


def _answer(drawn: list[Any], caption: str, otherwise: str) -> View:
    """With nothing to draw, the view is one piece of prose: see `is_empty`."""
    drawn = [block for block in drawn if block is not None]
    return View(*drawn, Prose(caption)) if drawn else View(Prose(otherwise))


def is_empty(view: View) -> bool:
    return all(isinstance(block, Prose) for block in view.blocks)


def _unmeasured(record: Record, purpose: str, op: str) -> str:
    # Only our own names reach the Markdown, whatever the record calls its operators.
    others = ", ".join(f"`{name}`" for name in OPERATORS if name != op and record.select(purpose, name))
    instead = f", or choose an operator that it has: {others}" if others else ""
    return f"This run has no such timing of `{op}`. Press **Measure**{instead}."


def is_of(record: Record, workload: Workload) -> bool:
    """False if the record timed this operator on a batch of another shape."""
    shape = attrgetter("sequences", "rows", "longest", "width")
    return all(
        shape(case) == shape(workload)
        and (case.taps, case.hidden or case.width) == (workload.taps, workload.sizes.hidden)
        for case in record.select("main", workload.op)
    )


def this_operator(record: Record, op: str, direction: str) -> View:
    blocks: list[Any] = []
    for purpose, heading in (("main", ""), ("toy", "A toy batch: ")):
        for case in record.select(purpose, op)[:1]:
            blocks += [heading + report.batch(case), charts.implementations(record, case, direction)]
            blocks.append(" ".join([*case.faults, *case.left_out]) or None)
            if any(timing.unsteady for timing in case.timings if timing.direction == direction):
                blocks.append(
                    Prose("**Wide whiskers:** other work on the machine probably disturbed this run.")
                )
    caption = (
        f"{OPERATORS[op].about} **Bucketed** sorts the sequences and pads every {BUCKET} of them; "
        "**loop** makes one call a sequence. Marks are medians, whiskers reach the quartiles, and further "
        "left is faster. Results were checked equal first. Warm-up, padding and sorting into buckets are "
        "not counted."
    )
    return _answer(blocks, caption, _unmeasured(record, "main", op))


def every_operator(record: Record, op: str, direction: str) -> View:
    return _answer(
        [charts.every_operator(record, backend, direction) for backend in record.machine.copy_rates],
        "How many times as long each rival takes as the ragged batch. In the shaded part, the rival wins."
        + " Switch on **Measure every operator** to add the others." * (len(record.select("main")) == 1),
        _unmeasured(record, "main", op),
    )


def skew(record: Record, op: str, direction: str) -> View:
    return _answer(
        [charts.skew(record, op, backend, direction) for backend in record.machine.copy_rates],
        "About the same number of rows at every point, shared out ever less evenly. With little skew there "
        "is little padding to save, while a ragged batch still pays for its offsets and any sorting.",
        "A batch that is padded already has nothing to do."
        if OPERATORS[op].pads
        else _unmeasured(record, "skew", op),
    )


def sizes(record: Record, op: str, direction: str) -> View:
    caption = "A small batch costs what the call costs. A large one costs in proportion to its rows. " + (
        "A vertical line marks the size from which the GPU stays ahead; with none, it ends behind."
        if charts.gpus(record)
        else "This run had no GPU, so there is no crossover to mark."
    )
    return _answer([charts.sizes(record, op, direction)], caption, _unmeasured(record, "size", op))


def gpu_time(record: Record, op: str, direction: str) -> View:
    caption = (
        "**Kernels** is the device's own time. **Launch** is the host's time to queue them. "
        "**Transfers** carry the inputs there and the results back. Keeping data on the device saves them."
    )
    return _answer(
        [charts.gpu_parts(record, op, backend, direction) for backend in charts.gpus(record)],
        caption,
        f"This run timed no GPU on `{op}`, so it has no kernel time to set against launches and transfers.",
    )


def bandwidth(record: Record, op: str, direction: str) -> View:
    caption = (
        "The forward pass must read its input and write its output, so a large copy, measured in the same "
        "run, is about its limit. It can pass that by fitting in the cache, or by writing little."
    )
    if not OPERATORS[op].streams:
        caption = f"Bandwidth is not what limits `{op}`, so this is `row_conv`. {caption}"
        op = "row_conv"
    drawn = [charts.bandwidth(record, op, backend) for backend in record.machine.copy_rates]
    return _answer(drawn, caption, _unmeasured(record, "size", op))


def table(record: Record, op: str, direction: str) -> View:
    found = [
        (case, t) for case in record.cases if case.op == op for t in case.timings if t.direction == direction
    ]
    rows = [
        {
            "Purpose": case.study,
            "Rows": case.rows,
            "Padding %": round(100 * case.padding),
            "Implementation": charts.implementation(record, t.backend, t.layout),
            "Median ms": 1e3 * t.median,
            "25% ms": 1e3 * t.low,
            "75% ms": 1e3 * t.high,
            "Samples": t.samples,
        }
        for case, t in found[:_MOST_TABLE_ROWS]
    ]
    blocks = [
        Table({heading: [row[heading] for row in rows] for heading in rows[0]}) if rows else None,
        "\n".join(map(report.verdict_line, targets.verdicts(record)[:_MOST_TABLE_ROWS])) or None,
    ]
    return _answer(
        blocks, "The downloaded record has every operator and both passes.", _unmeasured(record, "main", op)
    )


SECTIONS: dict[str, Callable[[Record, str, str], View]] = {
    "This operator": this_operator,
    "All operators": every_operator,
    "Skew": skew,
    "CPU and GPU": sizes,
    "GPU time": gpu_time,
    "Bandwidth": bandwidth,
    "Table": table,
}


def about(record: Record) -> str:
    commit = f", commit {record.commit}" if record.commit else ""
    faults = [f"{case.op}: {fault}" for case in record.cases for fault in case.faults]
    unsteady = [timing.unsteady for case in record.cases for timing in case.timings]
    noise = [f"{sum(unsteady)} of its {len(unsteady)} timings spread by more than half their median."]
    machine = "\n".join(report.machine_lines(record.machine))
    return "\n".join([machine + commit, *noise * any(unsteady), *record.notes[:20], *faults[:20]])
