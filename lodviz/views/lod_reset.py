"""LoD reset: the same rows, cut at other places."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Frame, Labels, Panel, Sign, Sweep
from lodviz.figure.panels.excerpt import inner_range, outer_range
from lodviz.figure.style.text import count
from lodviz.inputs import typed, writing
from lodviz.views import Choice, Code, Page, Prose, Run, Scenario, SettingError, Text
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.passes import Pass, pass_settings, show_passes
from lodviz.views.common.reshaping import FILTER, filter_for, filter_panel, input_panel, window_on
from lodviz.views.common.summary import BatchSummary
from lodviz.views.common.upstream import upstream

WAY, WAYS = "Give the target as", {"target_lod": "Offsets", "y": "Another tensor, y"}
CALLS = {
    "target_lod": "reset = K.lod_reset(x, target_lod=offsets)",
    "y": "reset = K.lod_reset(x, y)  # only y's LoD is read, not its values",
}
BACKWARD = (
    "**Backward.** `lod_reset` moved no value, so it passes each row's gradient straight back. The *numbers* "
    "in `grad_x` follow the new boundaries, since those stopped the window. Its *offsets* are x's own, "
    "because a gradient always has the shape of its tensor. `grad_before` is what the same `grad_out` gives "
    "with no reset, and the cells that differ from it are marked."
)
MAX_NAMED = 6  # of the new sequences that overlap the chosen one


def reset_then_convolve(
    x: K.LoDTensor, filter: np.ndarray, grad_out: K.LoDTensor, offsets: K.LoD, way: str
) -> dict[str, Any]:
    def reset(x: K.LoDTensor) -> K.LoDTensor:
        if way == "y":
            return K.lod_reset(x, K.LoDTensor(np.zeros(offsets.rows), offsets))
        return K.lod_reset(x, target_lod=offsets)

    conv_before, pullback_before = K.vjp(lambda x: K.row_conv(x, filter), x)
    conv_after, pullback = K.vjp(lambda x, filter: K.row_conv(reset(x), filter), x, filter)
    grad_x, grad_filter = pullback(grad_out)
    return {
        "reset": reset(x),
        "conv_before": conv_before,
        "conv_after": conv_after,
        "grad_before": pullback_before(grad_out.data)[0],
        "grad_x": grad_x,
        "grad_filter": grad_filter,
    }


def _target(scenario: Scenario) -> K.LoD:
    """The typed target. Left empty, it cuts the rows in two."""
    x, way = scenario.tensor, scenario["way"]
    name = "y_lengths" if way == "y" else "target_lod"
    rows, given = x.lod.rows, scenario[name]
    if not given:
        return K.LoD([0, rows * 2 // 3, rows])
    try:
        if way == "y":
            return K.lod_reset(x, K.LoDTensor.from_lengths(x.data, given)).lod
        return K.lod_reset(x, target_lod=given).lod
    except K.InputError as error:
        # The innermost boundaries that lie within the tensor are kept.
        ends = np.cumsum(given[-1]) if way == "y" else np.array(given[-1])
        offsets = np.unique([0, *ends[(ends > 0) & (ends < rows)], rows])
        fitted = " ".join(map(str, np.diff(offsets) if way == "y" else offsets))
        fixes = {f"Fit it to {count(rows, 'row')}": {name: fitted}}
        raise SettingError(name, _advice(given, rows, way == "y", error), fixes) from error


def _advice(levels: list[list[int]], rows: int, as_lengths: bool, error: K.InputError) -> str:
    """The library's message in this page's words: where the library suggests Python, name a control."""
    reason = error.message.partition(": ")[2]
    reason = reason.replace("target_lod ends", "the list ends").replace("target_lod", "the offsets")
    reason = reason[:1].upper() + reason[1:]
    try:
        other = K.LoD(levels) if as_lengths else K.LoD.from_lengths(levels)
    except ValueError:
        return reason
    if other.rows != rows:
        return reason
    if as_lengths:
        return f"{reason} If these are offsets, choose “{WAYS['target_lod']}” under “{WAY}”."
    offsets = K.brief(other.offsets) if len(other) == 1 else other
    return f"{reason} If these are lengths, type {offsets}, or choose “{WAYS['y']}” under “{WAY}”."


def _levels(text: str) -> list[list[int]]:
    return typed.levels(text) if text.strip() else []


def _overlap(old: K.LoD, new: K.LoD, seq: int | None) -> Prose | None:
    """Which of the new sequences hold the chosen one's rows."""
    if seq is None or not old.lengths[seq]:
        return None
    start, end = old.offsets[seq : seq + 2].tolist()
    among = outer_range(new.offsets, range(start, end))
    seqs = np.flatnonzero(new.lengths[among.start : among.stop]) + among.start
    was, named = Labels(old.sequences).named(seq), Labels(new.sequences).named
    each = [f"{named(s)}, rows {new.offsets[s]:,}:{new.offsets[s + 1]:,}" for s in seqs[:MAX_NAMED].tolist()]
    each += [f"and {len(seqs) - MAX_NAMED:,} more"] * (len(seqs) > MAX_NAMED)
    return Prose(f"Rows {start:,}:{end:,} were {was} of `x`. In `reset` they overlap {'; '.join(each)}.")


def _conv_after(x: K.LoDTensor, filter: np.ndarray, offsets: K.LoD, **_: Any) -> dict[str, Any]:
    return {"conv_after": K.row_conv(K.lod_reset(x, target_lod=offsets), filter)}


def view(scenario: Scenario) -> Viewer:
    x, filter, way, target = scenario.tensor, filter_for(scenario), scenario["way"], _target(scenario)
    grad_out = upstream(scenario, _conv_after(x, filter, target)["conv_after"])
    arguments = {"x": x, "filter": filter, "grad_out": grad_out, "offsets": target, "way": way}
    run = Run(reset_then_convolve, arguments, reach=len(filter) - 1, columnwise=True)

    def differ(before: str, after: str) -> Any:
        return ~np.isclose(run.results[before].data, run.results[after].data, atol=0, equal_nan=True)

    changed, grads_changed = differ("conv_before", "conv_after"), differ("grad_before", "grad_x")
    weights, names = filter_panel(filter), scenario.batch.col_labels
    forward = Pass(
        [
            input_panel(scenario),
            Sign("→", "lod_reset"),
            Panel("reset", row_labels=scenario.batch.row_labels, col_labels=names),
            weights,
            Panel("conv_before", title="conv of x", col_labels=names),
            Panel("conv_after", title="conv of reset", marked=changed, col_labels=names, joined=True),
        ],
        [
            Frame("No row moves. Only the boundaries are new.", focus={"x": ..., "reset": ...}),
            Sweep("conv_after"),
        ],
        "**The values stay; their meaning changes.** The same `row_conv` now gives another result in "
        f"{changed.sum():,} of {changed.size:,} cells, which are marked: its window stops elsewhere.",
    )
    backward = Pass(
        [
            Panel("grad_out", col_labels=names),
            Sign("→"),
            Panel("grad_before", col_labels=names),
            Panel("grad_x", marked=grads_changed, col_labels=names, joined=True),
            filter_panel(filter, "grad_filter"),
        ],
        [
            Frame("With no reset, the gradient stops at x's own boundaries.", makes={"grad_before": ...}),
            Frame("The gradient follows the new boundaries, and keeps x's LoD.", makes={"grad_x": ...}),
            Frame("Each tap adds up its uses in the new sequences.", makes={"grad_filter": ...}),
        ],
        BACKWARD,
        operands=[input_panel(scenario), weights],
    )
    shared = np.may_share_memory(x.data, run.results["reset"].data)
    code = Code(f"{CALLS[way]}\nreset.lod  # {target}\nnp.shares_memory(x.data, reset.data)  # {shared}")
    summary = BatchSummary(run, scenario.batch, ["filter"], "conv_after", _conv_after)
    marks = grads_changed if scenario["show"] == "backward" else changed
    return show_passes(
        scenario,
        run,
        forward,
        backward,
        summary=summary,
        options=lambda seq: window_on(marks[inner_range(x.lod.offsets, range(seq, seq + 1))]),
        more=lambda seq: [_overlap(x.lod, target, seq), code],
    )


PAGE = Page(
    "LoD_reset",
    intro="The same rows in the same memory, cut into other sequences.",
    formula=r"\text{reset.data} \equiv x\text{.data}, \quad \text{reset.lod} = \text{target}",
    settings=[
        Choice("way", WAY, "target_lod", WAYS),
        Text(
            "target_lod",
            "New offsets (empty: cut in two)",
            "",
            _levels,
            when=("way", "target_lod"),
            panel="reset",
            write=writing.offsets,
            help="From 0 to the number of rows. For six rows, try 0 1 6.",
        ),
        Text(
            "y_lengths",
            "Lengths of y (empty: cut in two)",
            "",
            _levels,
            when=("way", "y"),
            panel="reset",
            write=writing.lengths,
            help="They add up to the number of rows: for six, try 1 5. Use brackets for several levels.",
        ),
        FILTER,
        *pass_settings(),
    ],
    view=by_sequence(view),
    by_sequence=True,
    functions=["row_conv"],
    # The reset itself moves no row, so the kernel to time is the one that follows it here.
    timed=lambda scenario: {"op": "row_conv", "taps": len(scenario["filter"])},
)
