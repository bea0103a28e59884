"""The Timings page's settings for the batch that a record timed."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lodviz.inputs.settings import fill
from lodviz.kernels.timing import OPERATORS, Record, Workload
from lodviz.views.timings.page import PAGE


def entries_of(record: Record, entries: Mapping[str, Any]) -> dict[str, Any]:
    """`entries`, moved to an operator that the record has, and to its shape if the controls reach that."""
    cases = [case for case in record.select("main") if case.op in OPERATORS]
    if not cases:
        return dict(entries)
    case = next((case for case in cases if case.op == entries["op"]), cases[0])
    moved = {**entries, "op": case.op}
    shape = {name: getattr(case, name) for name in ("sequences", "skew", "width", "taps")}
    with suppress(ValueError):
        # A record holds the rows, which are the mean length times the sequences only before rounding.
        about = round(case.rows / case.sequences)
        shape["mean_length"] = min(
            range(max(about - 2, 1), about + 3),
            key=lambda mean: abs(Workload(case.op, mean_length=mean, **shape).rows - case.rows),
        )
        shaped = moved | shape | {"batch": "made_up", "hidden": case.hidden or 0}
        fill(PAGE.settings, shaped)
        return shaped
    return moved
