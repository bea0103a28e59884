"""Gradients: which numbers they connect, whether they are right, whose they are, and how far they reach."""

from contextlib import nullcontext
from itertools import product
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import About, Excerpt, Figure, Frame, Labels, Panel, Sign
from lodviz.figure.panels.cells import cell_key
from lodviz.figure.panels.chosen import STEPS
from lodviz.figure.panels.excerpt import inner_range, outer_range, spans_around
from lodviz.figure.panels.panel import Index
from lodviz.figure.panels.window import MAX_BLOCK_SIDE
from lodviz.figure.style.text import count, number
from lodviz.inputs.formulas.cells import layer_shapes, tenths
from lodviz.views import Choice, Page, Prose, Real, Run, Scenario, Stats, View, Whole
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.reshaping import columns_for, input_panel, with_dtype
from lodviz.views.common.summary import BatchSummary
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
NEIGHBOUR_ROWS = 2  # rows of its neighbours, in the Jacobian of a chosen sequence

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
    "error grows as ε². On the left, two almost equal losses are subtracted, and rounding errors grow. "
    "float32 has so few digits that it is never very close, so check gradients in float64. "
    "For a linear operator this loss is a parabola, on which central differences have only rounding error."
)
ABOUT_SHARES = Prose(
    "**Every sequence uses the same weights**, so their gradient is the sum of what each sequence would give "
    "alone. That is why kernels *add* into a weight's gradient. With a loss summed over rows, a long "
    "sequence has more terms and usually counts for more. To weigh all equally, average within each one."
)
ABOUT_FLOW = Prose(
    "**Each step back multiplies the gradient again.** In a plain RNN the factor is the recurrent weights "
    "times the slope of tanh: below 1 the gradient vanishes, and above 1 it explodes (try a gain of 3). "
    "GRU and LSTM also carry their state through a gate, with no weights in the way, so an open gate keeps "
    "the gradient from vanishing. Lower its bias to 0 and they forget too.\n\n"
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
    if operator in ("row_conv", "leaky"):
        weights = {"filter": np.repeat([[1.0], [10.0]], x.shape[1], axis=1)}
    elif cell in runs.GATES:
        weights = tenths(layer_shapes(cell, x.shape[1], hidden=1), seed=42)
    return {"operator": operator, "x": with_dtype(x, np.float64), **weights}


def _is_small(x: K.LoDTensor, cells: int) -> bool:
    """Whether an experiment can show all of x. One with no rows has nothing else to show."""
    return (x.data.size <= cells and x.shape[1] <= 2 and x.lod.sequences <= 8) or not x.lod.rows


def _sequences_around(x: K.LoDTensor, rows: range, margin: int) -> tuple[K.LoDTensor, int, int]:
    """The sequences that hold these rows and a margin, as a batch, with their first one and first row."""
    if len(rows) == x.lod.rows:
        return x, 0, 0
    seqs = outer_range(x.lod.offsets, range(max(rows.start - margin, 0), min(rows.stop + margin, x.lod.rows)))
    excerpt = Excerpt.spanning(x.lod, spans_around(x.lod, len(x.lod) - 1, seqs))
    return excerpt.of(x), seqs.start, int(x.lod.offsets[seqs.start])


def _at_a_boundary(lod: K.LoD, seq: int) -> range:
    """Rows of a sequence and a few of its neighbour's. Only at a boundary can a leak be seen."""
    start, end = lod.offsets[seq : seq + 2].tolist()
    rows = range(max(start - NEIGHBOUR_ROWS, 0), min(end + NEIGHBOUR_ROWS, lod.rows))
    return rows[-STEPS:] if end < lod.rows else rows[:STEPS]


def _cells(rows: range, columns: int, first: int = 0) -> runs.Cells:
    return tuple(product(range(rows.start - first, rows.stop - first), range(columns)))


def jacobian(scenario: Scenario) -> Viewer:
    arguments = _arguments(scenario["operator"], scenario.tensor)
    x, pooled = arguments["x"], scenario["operator"] == "pool"
    whole = Run(runs.forward, arguments)
    out, small = whole.results["out"], _is_small(x, 24)
    columns, out_columns = (each.shape[1] if small else min(each.shape[1], 1) for each in (x, out))

    def at(seq: int | None) -> View:
        rows, out_rows, window = range(x.shape[0]), range(out.shape[0]), dict[str, Any]()
        if not small:
            rows = _at_a_boundary(x.lod, seq := seq or 0)
            out_rows = outer_range(x.lod.offsets, rows)[:STEPS] if pooled else rows
            window = {"own_rows": {"x": rows, "out": out_rows}, "columns": 1}
        part, first_seq, first = _sequences_around(x, rows, margin=1)
        outputs = _cells(out_rows, out_columns, first_seq if pooled else first)
        inputs = _cells(rows, columns, first)
        run = Run(runs.jacobian, arguments | {"x": part, "outputs": outputs, "inputs": inputs})
        blocks, frames, verdict = _read_jacobian(
            run.results["jacobian"], x.lod, _cells(out_rows, out_columns), _cells(rows, columns), pooled
        )
        row = input_panel(scenario), Sign("→"), Panel("out", row_seq="each" if pooled else None), blocks
        figure = Figure.of_run(whole, [row], frames=frames, seq=seq, **window)
        said = f"This is the Jacobian at one boundary: rows {rows.start:,}:{rows.stop:,} of x, in column 0."
        return View(figure, verdict, None if small else said, ABOUT_JACOBIAN, run=run)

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

    frames = []
    for row in dict.fromkeys(out_rows.tolist()):
        entries = np.flatnonzero(out_rows == row).tolist()
        reached = np.flatnonzero(abs(matrix[entries]).sum(axis=0) > 0)
        seqs = " and ".join(Labels(lod.sequences)[seq] for seq in sorted(set(across[reached].tolist())))
        caption = f"A gradient of 1 on row {row} of out flows back to "
        caption += f"{count(len(reached), 'number')} of x, in {seqs}." if seqs else "nothing."
        caption += " It has crossed a boundary: a leak." if leaks[entries].any() else ""
        focus = {"out": [row], "x": [inputs[place] for place in reached]}
        frames.append(Frame(caption, makes={"jacobian": entries}, focus=focus))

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
    return panel, frames, Stats(verdict)


def check(scenario: Scenario) -> Viewer:
    arguments, step = _arguments(scenario["checked"], scenario.tensor), 10.0 ** scenario["exponent"]
    x, whole = arguments["x"], Run(runs.analytic, arguments)
    small, columns = _is_small(x, 12), min(x.shape[1], 2)

    def at(seq: int | None) -> View:
        rows = range(x.lod.rows)
        if not small:
            seq = seq or 0
            if not (rows := inner_range(x.lod.offsets, range(seq, seq + 1))[:STEPS]):
                return View(f"There is no number to change: {Labels(x.lod.sequences).named(seq)} is empty.")
        # No other sequence's loss changes, unless the operator leaks.
        part, _, first = _sequences_around(x, rows, margin=scenario["checked"] == "leaky")
        inputs = _cells(rows, columns, first)
        compared = arguments | {"x": part, "inputs": inputs}
        run = Run(runs.compare, {"step": step, **compared})

        def about(index: Index) -> About:
            row, col = rows[index[0]], index[1]
            above, below = (f"{run.results[name][row - first, col]:.15g}" for name in ("above", "below"))
            return About(f"is ({above} − {below}) / {2 * step:g}.", [("x", (row, col))])

        def checked(name: str, **options: Any) -> Panel:
            values = run.results[name].data[rows.start - first : rows.stop - first, :columns]
            return Panel(name, values, role="gradient", row_labels=rows, **options)

        panels = [
            input_panel(scenario),
            Panel("grad_x", title="grad_x (backward pass)", digits=7),
            checked("numeric_x", title="numeric_x (differences)", digits=7, about=about),
            checked("error", digits=2),
        ]
        own_rows = {} if small else dict.fromkeys(("x", "grad_x"), rows)
        figure = Figure.of_run(whole, [panels], seq=seq, own_rows=own_rows, columns=2)
        chart = _error_chart(compared if small else compared | {"inputs": inputs[:columns]}, step)
        return View(figure, chart, ABOUT_CHECK, run=run)

    return at


def _error_chart(arguments: dict[str, Any], step: float) -> Any:
    steps = [10.0**exponent for exponent in EXPONENTS]

    def errors(dtype: type) -> list[float]:
        given = {name: with_dtype(value, dtype) for name, value in arguments.items()}
        return [float(abs(runs.compare(step=each, **given)["error"].data).max(initial=0)) for each in steps]

    double = errors(np.float64)
    # The reference loops are quick on few numbers, where compiling for float32 would take seconds.
    with K.backend("reference") if arguments["x"].data.size <= 400 else nullcontext():
        return charts.error_chart(steps, {"float64": double, "float32": errors(np.float32)}, step)


def shares(scenario: Scenario) -> Viewer:
    arguments = _arguments(scenario["layer"], scenario.tensor)
    weight = "filter" if scenario["layer"] == "row_conv" else "w_ih"
    small = _is_small(scenario.tensor, 16) and scenario.tensor.lod.sequences <= 6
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
    total = Panel("grad_weight", title=f"grad_{weight}")
    x = Panel("x", layout="steps", row_labels=scenario.batch.row_labels)
    figure = Figure.of_run(Run(runs.shares, arguments), [[x, *row, Sign("="), total]], frames=frames)
    return lambda seq: View(figure.replace(seq=seq), ABOUT_SHARES)


def _one_share(scenario: Scenario, arguments: dict[str, Any], weight: str) -> Viewer:
    """The chosen sequence's share beside that of all the others, and every share as a number."""
    x, grad = arguments["x"], f"grad_{weight}"
    labels = Labels(x.lod.sequences)
    out = runs.forward(**arguments)["out"]
    run = Run(runs.gradients, arguments | {"grad_out": out.with_data(np.ones(out.shape))})
    whole = BatchSummary(run, scenario.batch, [weight], forward=lambda grad_out, **rest: runs.forward(**rest))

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
            Panel(grad),
        ]
        figure = Figure.of_run(run, [sums, [input_panel(scenario)]], seq=seq, columns=columns_for(x))
        return View(figure, ABOUT_SHARES, whole.table())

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
    intro="A gradient stays inside its sequence. Only the weights collect from all.",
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
