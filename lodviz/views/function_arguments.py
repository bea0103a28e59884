"""Function arguments: the real call log of a forward and a backward pass."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Excerpt, Figure, Panel, Sign, Sweep, fits
from lodviz.figure.style.text import count
from lodviz.inputs.sources import Batch
from lodviz.mistakes import MISTAKES
from lodviz.mistakes.differences import changed
from lodviz.mistakes.overwriting import logged_run, replay, writes_grad_U
from lodviz.views import Choice, Code, Page, Prose, Run, Scenario, Table, View
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.reshaping import one_level, part_of, with_dtype
from lodviz.views.mistakes import MAX_STEPS, excerpt_for

MAX_CALLS = 100  # of each pass, in the table


def _log_table(forward: list[K.Call], backward: list[K.Call], add: bool) -> Table:
    def listed(args: dict[str, K.BufferArg]) -> str:
        return ",  ".join(f"{name}: {arg.kind} {'×'.join(map(str, arg.shape))}" for name, arg in args.items())

    forward, backward = forward[:MAX_CALLS], backward[:MAX_CALLS]
    calls = forward + backward
    outputs = [next(iter(call.outputs.values())) for call in calls]
    writes_weight = [writes_grad_U(call) for call in calls]
    return Table(
        {
            "Pass": ["forward"] * len(forward) + ["backward"] * len(backward),
            "Function": [f"{call.name} ({call.backend})" for call in calls],
            "Inputs, only read": [listed(call.inputs) for call in calls],
            "Output": [listed(call.outputs) + "  → grad_U" * own for call, own in zip(calls, writes_weight)],
            "Mode": [
                "ASSIGN_TO (flipped)" if own and not add and output.mode is K.ADD_TO else str(output.mode)
                for output, own in zip(outputs, writes_weight)
            ],
        }
    )


# Calls of row_conv that must be refused: a label, and the faulty line.
FAULTS = {
    "width": ("A filter too wide", "filter = np.ones((2, width + 1))"),
    "rows": ("An output too long", "out = np.empty((rows + 1, width))"),
    "dtype": ("Mixed dtypes", "out = np.empty((rows, width), np.float32)"),
    "kind": ("No offsets", "x = x.data"),
    "overlap": ("Output over input", "out = x.data"),
}
CALL = """\
inputs = [K.BufferArg(x), K.BufferArg(filter)]
K.Function("row_conv").calc(inputs, [K.BufferArg(out, K.ASSIGN_TO)])"""


def refusal(x: K.LoDTensor, fault: str) -> str:
    """The message that the faulty call really raises."""
    rows, width = x.shape
    filter = np.ones((2, width + 1 if fault == "width" else width))
    out = np.empty((rows + 1 if fault == "rows" else rows, width), np.float32 if fault == "dtype" else float)
    inputs = [K.BufferArg(x.data if fault == "kind" else x), K.BufferArg(filter)]
    try:
        K.Function("row_conv").calc(inputs, [K.BufferArg(x.data if fault == "overlap" else out, K.ASSIGN_TO)])
    except (ValueError, TypeError) as error:
        return f"{type(error).__name__}: {error}"
    return "Accepted: a tensor with no rows has no memory to overlap."


def _refused_call(x: K.LoDTensor, fault: str) -> View:
    return View(
        Prose(
            "A kernel checks no bounds, so one wrong shape could overwrite other memory. The Function checks "
            "every argument's kind, shape and dtype first. This call has just been made on your tensor:"
        ),
        Code(f"{FAULTS[fault][1]}\n{CALL}"),
        Prose("**It was refused before any kernel ran:**"),
        refusal(x, fault),
    )


def _wrong(x: K.LoDTensor, replayed: dict[str, Any]) -> np.ndarray:
    """The cells of grad_U that are not the true gradient's."""
    shares = replayed["shares"].reshape(-1, x.shape[1], x.shape[1])
    return changed(replayed["grad_U"], replayed["right"], np.abs(shares).sum(axis=0))


def _harm(batch: Batch) -> str:
    """What overwriting does to the gradient of the whole tensor, however little of it is drawn."""
    if batch.tensor.lod.lengths.max(initial=0) <= 1:
        return "**Here it does no harm:** no sequence has two rows, so there is only one call."
    excerpt = excerpt_for(MISTAKES["assign_not_add"], batch.tensor, None)
    x = one_level(part_of(batch, excerpt).tensor)
    wrong = _wrong(x, replay(x, 2 * np.eye(x.shape[1]), add=False))
    where = "the part of your tensor that could be run" if excerpt.note else "your whole tensor"
    if not wrong.any():
        return f"**On {where} it does no harm:** the shares that are lost happen to change nothing."
    return (
        f"On {where}, that changes {wrong.sum():,} of {count(wrong.size, 'number')} in `grad_U`. Nothing "
        "fails, and the model would still train, only badly."
    )


def _part_to_draw(x: K.LoDTensor, seq: int | None) -> Excerpt:
    """A small batch whole, or else the chosen sequence alone. U grows with the square of the width."""
    sequences, width = x.lod.sequences if fits(x.lod) else 1, x.shape[1] if x.shape[1] <= 2 else 1
    return Excerpt.within(x, seq, sequences=sequences, rows=MAX_STEPS, steps=MAX_STEPS, cols=range(width))


def _picture(x: K.LoDTensor, U: np.ndarray, add: bool) -> Figure:
    run = Run(replay, {"x": x, "U": U, "add": add})
    replayed = run.results
    steps = {f"step {step}": len(U) for step in reversed(range(len(replayed["shares"]) // len(U)))}
    sizes = x.lod.batch_sizes.tolist()[::-1] or [0]
    running: dict[str, Any] = {
        "row_groups": dict(zip(steps, sizes)),
        "row_seq": [seq for size in sizes for seq in x.lod.order[:size]],
    }
    by_step: dict[str, Any] = {"row_labels": list(steps)} if len(U) == 1 else {"row_groups": steps}
    given: list[Panel | Sign] = [Panel("x"), Panel("h_before", **running), Panel("grad_h", **running)]
    made: list[Panel | Sign] = [
        Panel("shares", role="gradient", **by_step),
        Sign("→", "ADD_TO" if add else "ASSIGN_TO"),
        Panel("buffer", role="gradient", **by_step),
        *([] if add else [Panel("right", title="right grad_U", role="gradient")]),
        Panel("grad_U", marked=_wrong(x, replayed), joined=not add),
    ]

    def caption(row: int) -> str:
        verb = "added to" if add and row >= len(U) else "assigned to"
        return f"The share of {list(steps)[row // len(U)]} is {verb} the buffer."

    return Figure.of_run(
        run, [given + made] if len(U) == 1 else [given, made], frames=[Sweep("buffer", caption=caption)]
    )


def view(scenario: Scenario) -> Viewer:
    whole, add = scenario.tensor, scenario["mode"] == "add"
    if scenario["topic"] == "checks":
        refused = _refused_call(with_dtype(whole, np.float64), scenario["fault"])
        return lambda seq: refused
    verdict = (
        "The first call **assigns** its share to the buffer, which is new, and the later ones **add** "
        "theirs. Flip them to `ASSIGN_TO` and see what is left."
        if add
        else "Each call now **overwrites** the buffer, so only step 0's share is left. "
        + _harm(scenario.batch)
    )

    def at(seq: int | None) -> View:
        excerpt = _part_to_draw(whole, seq)
        x = one_level(part_of(scenario.batch, excerpt).tensor)
        U = 2 * np.eye(x.shape[1])
        forward, backward, _ = logged_run(x, U)
        cut = f" The first {MAX_CALLS} calls of each pass are listed." * (len(backward) > MAX_CALLS)
        return View(
            _picture(x, U, add).replace(seq=seq, excerpt=excerpt),
            f"The picture and the call log are for {excerpt.note}." if excerpt.note else None,
            Prose(
                "Every step uses `U`, so every step has a **share** in its gradient: the state before it, "
                "times the gradient of the state after it, summed over the sequences still running. Here `U` "
                "is 2, the state starts at 1 and the loss is the sum of all states. The last step comes "
                f"first.\n\n{verdict}"
            ),
            Prose(
                f"#### The call log\nRecorded by `K.call_log()`. `gather` sorts and unsorts the rows.{cut}"
            ),
            _log_table(forward, backward, add),
        )

    return at


PAGE = Page(
    "Function_arguments",
    intro="Each kernel writes into a buffer it is given, and either assigns to it or adds to it.",
    formula=lambda scenario: r"h_t = h_{t-1} U + x_t" if scenario["topic"] == "modes" else "",
    settings=[
        Choice("topic", "Show", "modes", {"modes": "A shared weight's calls", "checks": "A refused call"}),
        Choice(
            "mode",
            "Later calls write grad_U with",
            "add",
            {"add": "ADD_TO", "assign": "ASSIGN_TO"},
            when=("topic", "modes"),
        ),
        Choice(
            "fault",
            "What is wrong with it",
            "width",
            {id: fault[0] for id, fault in FAULTS.items()},
            when=("topic", "checks"),
        ),
    ],
    view=by_sequence(view),
    by_sequence=True,
    functions=["mul", "gather"],
)
