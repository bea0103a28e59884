"""Gradients: which numbers they connect, whether they are right, whose they are, and how far they reach."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import About, Excerpt, Figure, Frame, Labels, Panel, Sign
from lodviz.figure.panels.cells import cell_key
from lodviz.figure.panels.chosen import STEPS
from lodviz.figure.panels.excerpt import held, holding, spans_around
from lodviz.figure.panels.panel import Index
from lodviz.figure.panels.window import MAX_BLOCK_SIDE
from lodviz.figure.style.text import count, number
from lodviz.inputs.formulas.cells import layer_shapes, tenths
from lodviz.views import Choice, Page, Prose, Real, Run, Scenario, Stats, View, Whole
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.reshaping import columns_for, input_panel
from lodviz.views.common.whole import WholeBatch
from lodviz.views.gradients import charts, runs

OPERATORS = {
    "row_conv": "row_conv",
    "leaky": "row_conv, ignoring the LoD",
    "context": "context_projection",
    "softmax": "sequence_softmax",
    "reverse": "sequence_reverse",
    "pool": "sequence_pool, mean",
    "rnn": "RNN",
    "gru": "GRU",
    "gru_reverse": "GRU, reversed",
    "lstm": "LSTM",
}
EXPONENTS = range(-12, 1)
BEYOND = 2  # rows of its neighbours, in the Jacobian of a chosen sequence

ABOUT_JACOBIAN = Prose(
    "**Reading it.** A row is one number of `out` and a column one number of `x`. When everything outside "
    "the blocks on the diagonal is zero, no sequence affects another: batching has changed nothing. "
    "Choose *row_conv, ignoring the LoD* to see a leak.\n\n"
    "**Inside a block** is the operator's own pattern: a band for a convolution, a triangle for a recurrent "
    "layer, which sees only the past, and a full square for softmax. A backward pass never builds this "
    "matrix. It multiplies the upstream gradient by it."
)
ABOUT_CHECK = Prose(
    "**A step can be too large or too small.** On the right, the loss curves between the two points, and the "
    "error grows as ε². On the left, two almost equal losses are subtracted, and rounding takes over. "
    "float32 has so few digits that it is never very close, so check gradients in float64. "
    "For a linear operator this loss is a parabola, on which central differences have only rounding error."
)
ABOUT_SHARES = Prose(
    "**Every sequence uses the same weights**, so their gradient is the sum of what each sequence would give "
    "alone. That is why kernels *add* into a weight's gradient. With a loss summed over rows, a long "
    "sequence has more terms and tends to pull harder. Average within each sequence to give all an equal say."
)
ABOUT_FLOW = Prose(
    "**Each step back multiplies the gradient again.** In a plain RNN the factor is the recurrent weights "
    "times the slope of tanh: below 1 the gradient vanishes, and above 1 it explodes (try a gain of 3). "
    "GRU and LSTM also carry their state through a gate, with no weights in the way, so an open gate keeps "
    "the gradient alive. Lower its bias to 0 and they forget too.\n\n"
    "The curves are the gradient at each step's input, on one random sequence (not your tensor), with 32 "
    "hidden units and untrained weights."
)
LATEX = {
    "jacobian": r"J_{ij} = \partial\, \text{out}_i \,/\, \partial x_j",
    "check": r"\frac{\partial L}{\partial x_j} \approx \frac{L(x_j + \varepsilon) - L(x_j - \varepsilon)}"
    r"{2 \varepsilon},\ \ L = \frac12 \sum \text{out}^2",
    "shares": r"\nabla_W L = \nabla_W L_A + \nabla_W L_B + \dots,\ \ L = \sum \text{out}",
    "flow": r"\frac{\partial h_T}{\partial h_t} = \prod_{k > t} \frac{\partial h_k}{\partial h_{k-1}}",
}


def _arguments(operator: str, x: K.LoDTensor) -> dict[str, Any]:
    weights, cell = {}, operator.removesuffix("_reverse")
    x = x.with_data(x.data.astype(np.float64, copy=False))
    if operator in ("row_conv", "leaky"):
        weights = {"filter": np.repeat([[1.0], [10.0]], x.shape[1], axis=1)}
    elif cell in runs.GATES:
        weights = tenths(layer_shapes(cell, x.shape[1], hidden=1), seed=42)
    return {"operator": operator, "x": x, **weights}


def _is_small(x: K.LoDTensor, cells: int, sequences: int = 8) -> bool:
    """Whether an experiment can show all of x. One with no rows has nothing else to show."""
    return (x.data.size <= cells and x.shape[1] <= 2 and x.lod.sequences <= sequences) or not x.lod.rows


def _around(x: K.LoDTensor, rows: range, margin: int) -> tuple[K.LoDTensor, int, int]:
    """The sequences that hold these rows and a margin, as a batch, with their first one and first row."""
    seqs = holding(x.lod.offsets, range(max(rows.start - margin, 0), min(rows.stop + margin, x.lod.rows)))
    excerpt = Excerpt.spanning(x.lod, spans_around(x.lod, len(x.lod) - 1, seqs))
    return excerpt.of(x), seqs.start, int(x.lod.offsets[seqs.start])


def _at_a_boundary(lod: K.LoD, seq: int) -> range:
    """Rows of a sequence and a few of its neighbour's. Only at a boundary can a leak be seen."""
    start, end = lod.offsets[seq : seq + 2].tolist()
    rows = range(max(start - BEYOND, 0), min(end + BEYOND, lod.rows))
    return rows[-STEPS:] if end < lod.rows else rows[:STEPS]


def _cells(rows: range, columns: int, first: int = 0) -> runs.Cells:
    return tuple(product(range(rows.start - first, rows.stop - first), range(columns)))


def _rows(rows: range) -> str:
    return f"rows {rows.start:,}:{rows.stop:,}"


def jacobian(scenario: Scenario) -> Viewer:
    arguments = _arguments(scenario["operator"], scenario.tensor)
    x, pooled = arguments["x"], scenario["operator"] == "pool"
    whole = Run(runs.forward, arguments)
    out, small = whole.results["out"], _is_small(x, 24)

    def at(seq: int | None) -> View:
        said, own_rows, rows, out_rows = None, {}, range(x.shape[0]), range(out.shape[0])
        if small:
            outputs, inputs = _cells(out_rows, out.shape[1]), _cells(rows, x.shape[1])
            run = Run(runs.jacobian, arguments)
        else:
            seq, columns = seq or 0, min(x.shape[1], 1)
            rows = _at_a_boundary(x.lod, seq)
            out_rows = holding(x.lod.offsets, rows)[:STEPS] if pooled else rows
            part, first_seq, first = _around(x, rows, margin=1)
            out_columns, own_rows = min(columns, out.shape[1]), {"x": rows, "out": out_rows}
            outputs, inputs = _cells(out_rows, out_columns), _cells(rows, columns)
            narrowed = {
                "outputs": _cells(out_rows, out_columns, first_seq if pooled else first),
                "inputs": _cells(rows, columns, first),
            }
            run = Run(runs.jacobian, arguments | {"x": part} | narrowed)
            which = "" if columns == x.shape[1] else ", in column 0"
            named = Labels(x.lod.sequences).named(seq)
            said = Prose(f"The Jacobian where {named} meets a neighbour: {_rows(rows)} of `x`{which}.")
        blocks, frames, verdict = _read_jacobian(run.results["jacobian"], x.lod, outputs, inputs, pooled)
        result = Panel("out", row_seq="each" if pooled else None)
        panels: list[Panel | Sign] = [input_panel(scenario), Sign("→"), result, blocks]
        columns_shown = None if small else 1
        figure = Figure.of_run(
            whole, [panels], frames=frames, seq=seq, own_rows=own_rows, columns=columns_shown
        )
        return View(figure, verdict, said, ABOUT_JACOBIAN, run=run)

    return at


def _read_jacobian(
    matrix: np.ndarray, lod: K.LoD, outputs: runs.Cells, inputs: runs.Cells, pooled: bool
) -> tuple[Panel, list[Frame], Stats]:
    """Its panel, a frame for each row of out, and whether the sequences leak."""
    out_rows, rows = (np.array([row for row, _ in cells], np.int64) for cells in (outputs, inputs))
    down, across = out_rows if pooled else lod.row_ids[out_rows], lod.row_ids[rows]
    between = down[:, None] != across
    # 0 × NaN is NaN, so a NaN in another sequence's block is no proof of a leak.
    leaks = between & (abs(matrix) > 0)

    def about(index: Index) -> About:
        ends = [("out", outputs[index[0]]), ("x", inputs[index[1]])]
        return About(f"is how fast {cell_key(*ends[0])} changes with {cell_key(*ends[1])}.", ends)

    def frames() -> Iterator[Frame]:
        for row in dict.fromkeys(out_rows.tolist()):
            entries = np.flatnonzero(out_rows == row).tolist()
            reached = np.flatnonzero(abs(matrix[entries]).sum(axis=0) > 0)
            seqs = " and ".join(Labels(lod.sequences)[seq] for seq in sorted(set(across[reached].tolist())))
            caption = f"A gradient of 1 on row {row} of out flows back to "
            caption += f"{count(len(reached), 'number')} of x, in {seqs}." if seqs else "nothing."
            caption += " It has crossed a boundary: a leak." if leaks[entries].any() else ""
            focus = {"out": [row], "x": [inputs[place] for place in reached]}
            yield Frame(caption, makes={"jacobian": entries}, focus=focus)

    panel = Panel(
        "jacobian", matrix, role="gradient", layout="blocks", row_seq=down, col_seq=across, marked=leaks,
        note="Down: out. Across: x.", digits=2, about=about, columns=MAX_BLOCK_SIDE,
    )  # fmt: skip
    verdict = {
        "Entries between different sequences": f"{between.sum():,} of {between.size:,}",
        "Of those, not zero": f"{leaks.sum():,}: " + ("the sequences leak" if leaks.any() else "no leak"),
    }
    if not between.any():
        verdict = {"Entries between different sequences": "None, so no leak could show"}
    if undefined := int(np.isnan(matrix[between]).sum()):
        verdict["Undefined, because 0 × NaN is NaN"] = f"{undefined:,}"
    return panel, list(frames()), Stats(verdict)


def check(scenario: Scenario) -> Viewer:
    arguments, step = _arguments(scenario["checked"], scenario.tensor), 10.0 ** scenario["exponent"]
    x, whole = arguments["x"], Run(runs.analytic, arguments)
    small, columns = _is_small(x, 12), min(x.shape[1], 2)

    def at(seq: int | None) -> View:
        rows, first, compared, charted = range(x.lod.rows), 0, arguments, arguments
        if not small:
            seq = seq or 0
            if not (rows := held(x.lod.offsets, range(seq, seq + 1))[:STEPS]):
                return View(
                    Prose(f"There is no number to nudge: {Labels(x.lod.sequences).named(seq)} is empty."),
                    ABOUT_CHECK,
                )
            # No other sequence's loss moves, unless the operator leaks.
            part, _, first = _around(x, rows, margin=scenario["checked"] == "leaky")
            compared = arguments | {"x": part, "inputs": _cells(rows, columns, first)}
            charted = compared | {"inputs": _cells(rows[:1], columns, first)}
        run = Run(runs.compare, {"step": step, **compared})

        def about(index: Index) -> About:
            row, col = rows[index[0]], index[1]
            above, below = (f"{run.results[name][row - first, col]:.15g}" for name in ("above", "below"))
            return About(f"is ({above} − {below}) / {2 * step:g}.", [("x", (row, col))])

        def nudged(name: str, **options: Any) -> Panel:
            if small:
                return Panel(name, run.results[name], role="gradient", **options)
            values = run.results[name].data[rows.start - first : rows.stop - first, :columns]
            return Panel(name, values, role="gradient", row_labels=rows, **options)

        panels = [
            input_panel(scenario),
            Panel("grad_x", title="grad_x (backward pass)", role="gradient", digits=7),
            nudged("numeric_x", title="numeric_x (differences)", digits=7, about=about),
            nudged("error", digits=2),
        ]
        own_rows = {} if small else dict.fromkeys(("x", "grad_x"), rows)
        figure = Figure.of_run(whole, [panels], seq=seq, own_rows=own_rows, columns=2)
        said = f"Nudged in turn: {_rows(rows)} of `x`, in its first {count(columns, 'column')}."
        return View(figure, None if small else Prose(said), _error_chart(charted, step), ABOUT_CHECK, run=run)

    return at


def _error_chart(arguments: dict[str, Any], step: float) -> Any:
    steps = [10.0**exponent for exponent in EXPONENTS]
    errors = {"float64": _errors(steps, arguments)}
    # The reference loops are quick on few numbers, where compiling for float32 would take seconds.
    with K.backend("reference") if arguments["x"].data.size <= 400 else nullcontext():
        errors["float32"] = _errors(steps, {name: _single(value) for name, value in arguments.items()})
    return charts.error_chart(steps, errors, step)


def _single(value: Any) -> Any:
    if isinstance(value, K.LoDTensor):
        return value.with_data(_single(value.data))
    return value.astype(np.float32) if isinstance(value, np.ndarray) else value


def _errors(steps: list[float], arguments: dict[str, Any]) -> list[float]:
    return [float(abs(runs.compare(step=step, **arguments)["error"].data).max(initial=0)) for step in steps]


def shares(scenario: Scenario) -> Viewer:
    arguments = _arguments(scenario["layer"], scenario.tensor)
    weight = "filter" if scenario["layer"] == "row_conv" else "w_ih"
    x = arguments["x"]
    small = _is_small(x, 16, sequences=6) and x.lod.sequences <= 6
    return (_every_share if small else _one_share)(scenario, arguments, weight)


def _every_share(scenario: Scenario, arguments: dict[str, Any], weight: str) -> Viewer:
    lengths = arguments["x"].lod.lengths.tolist()
    labels = Labels(len(lengths))
    names = [f"share_{labels[seq]}" for seq in range(len(lengths))]
    row: list[Panel | Sign] = []
    frames = []
    for seq, name in enumerate(names):
        share = Panel(name, role="gradient", row_seq=[seq] * len(arguments[weight]))
        row += [Sign("+"), share] if seq else [Sign("→"), share]
        rows = count(lengths[seq], "row")
        frames.append(Frame(f"Run {labels[seq]} alone. It has {rows} to add up.", makes={name: ...}))
    frames.append(Frame("One backward pass of the whole batch gives their sum.", makes={"grad_weight": ...}))
    total = Panel("grad_weight", title=f"grad_{weight}", role="gradient")
    x = Panel("x", layout="steps", row_labels=scenario.batch.row_labels)
    figure = Figure.traced(runs.shares, arguments, [[x, *row, Sign("="), total]], frames=frames)
    return lambda seq: View(figure.replace(seq=seq), ABOUT_SHARES)


def _one_share(scenario: Scenario, arguments: dict[str, Any], weight: str) -> Viewer:
    """The chosen sequence's share beside that of all the others, and every share as a number."""
    x, grad = arguments["x"], f"grad_{weight}"
    labels = Labels(x.lod.sequences)
    out = runs.forward(**arguments)["out"]
    run = Run(runs.gradients, arguments | {"grad_out": out.with_data(np.ones(out.shape))})
    whole = WholeBatch(run, scenario.batch, [weight], forward=lambda grad_out, **rest: runs.forward(**rest))
    chart = charts.share_by_length(x.lod.lengths, whole.columns[f"Share of {grad}"])

    def at(seq: int | None) -> View:
        seq = seq or 0
        own, name = run.alone(seq)[grad], f"share_{labels[seq]}"
        alone = About(f"is what {labels.named(seq)} gives when it is run alone.")
        rest = About("is what all the other sequences give together.")
        sums: list[Panel | Sign] = [
            Panel(name, own, role="gradient", row_seq=[seq] * len(own), about=lambda index: alone),
            Sign("+"),
            Panel("others", run.results[grad] - own, role="gradient", about=lambda index: rest),
            Sign("="),
            Panel(grad, role="gradient"),
        ]
        figure = Figure.of_run(run, [sums, [input_panel(scenario)]], seq=seq, columns=columns_for(x))
        return View(figure, ABOUT_SHARES, whole.table(), Prose("#### Share against length"), chart)

    return at


def flow(scenario: Scenario) -> Viewer:
    steps = scenario["steps"]
    run = Run(runs.flow, {name: scenario[name] for name in ("steps", "gain", "keep")})
    sizes = {OPERATORS[cell]: size / size[0] for cell, size in run.results.items()}
    left = {f"{name}, {steps} steps back": f"× {number(size[-1])}" for name, size in sizes.items()}
    return lambda seq: View(charts.flow_chart(sizes), Stats(left), ABOUT_FLOW, run=run)


TOPICS = {"jacobian": jacobian, "check": check, "shares": shares, "flow": flow}

PAGE = Page(
    "Gradients",
    lede="A gradient stays inside its sequence. Only the weights collect from all.",
    formula=lambda scenario: LATEX[scenario["topic"]],
    settings=[
        Choice(
            "topic",
            "Look at",
            "jacobian",
            {
                "jacobian": "The Jacobian as a picture",
                "check": "Finite differences",
                "shares": "Each sequence's share",
                "flow": "Vanishing and exploding",
            },
        ),
        Choice("operator", "Operator", "row_conv", OPERATORS, when=("topic", "jacobian")),
        Choice("checked", "Operator", "gru", OPERATORS, when=("topic", "check")),
        Whole(
            "exponent",
            "Step ε, as a power of 10",
            -5,
            EXPONENTS[0],
            EXPONENTS[-1],
            slider=True,
            when=("topic", "check"),
        ),
        Choice(
            "layer",
            "Layer",
            "row_conv",
            {name: OPERATORS[name] for name in ("row_conv", *runs.GATES)},
            menu=True,
            when=("topic", "shares"),
        ),
        Whole("steps", "Steps", 60, 10, 200, slider=True, when=("topic", "flow")),
        Real(
            "gain",
            "Gain of the recurrent weights",
            0.8,
            0,
            4,
            slider=True,
            when=("topic", "flow"),
            help="How much w_hh stretches the state at each step.",
        ),
        Real(
            "keep",
            "Bias of the keeping gate",
            3.0,
            -2,
            6,
            step=0.5,
            slider=True,
            when=("topic", "flow"),
            help="Added to GRU's z and LSTM's f. At 0 the gate keeps half of the state, and at 3 about 95%.",
        ),
    ],
    view=by_sequence(lambda scenario: TOPICS[scenario["topic"]](scenario)),
    by_sequence=True,
    functions=["row_conv", "rnn", "gru", "lstm"],
)
