"""RNN, GRU and LSTM over a ragged batch, each as one kernel. The weights are PyTorch's, unchanged.

Below, a = w_ih @ x[row] + b_ih and b = w_hh @ h + b_hh, each cut into one block a gate.
"""

from functools import partial
from typing import Any

from ...autodiff.apply import apply
from ...dispatch.declaration import Cases, Draw, Run, Timed, always, declare
from ...dispatch.registry import REGISTRY, Arg, KernelSetting, Signature, register_gradient
from ...tensor.arrays import as_flag
from ...tensor.device import Array
from ...tensor.lod import LoDTensor, wrap
from ...tensor.operands import Tensor

GATES = {"rnn": 1, "gru": 3, "lstm": 4}
STATES = {"rnn": "h", "gru": "h", "lstm": "hc"}
# The blocks of `gates`, which the forward pass saves row by row for the backward one.
SAVED = {"rnn": (), "gru": ("r", "z", "n", "b_n"), "lstm": ("i", "f", "g", "o", "c")}


def _register(cell: str) -> None:
    height = "hidden" if cell == "rnn" else f"{GATES[cell]}*hidden"
    saved = (
        (Arg("gates", f"rows {len(SAVED[cell])}*hidden", "sequence", optional=True),) if SAVED[cell] else ()
    )
    boot = tuple(Arg(f"{state}0", "sequences hidden", optional=True) for state in STATES[cell])
    forward = Signature(
        cell,
        __package__,
        inputs=(
            Arg("x", "rows width", "sequence"),
            Arg("w_ih", f"{height} width"),
            Arg("w_hh", f"{height} hidden"),
            Arg("b_ih", height),
            Arg("b_hh", height),
            *boot,
        ),
        outputs=(
            Arg("out", "rows hidden", "sequence"),
            *(Arg(f"{state}_n", "sequences hidden") for state in STATES[cell]),
            *saved,
        ),
        sources={
            "reference": "reference.py",
            "cpu": "cpu.py cpu_cells.py cpu_schedule.py backends/cpu/simd/products.py",
            "gpu": "all_steps.cu one_step.cu gpu.py",
            "webgpu": "kernel.wgsl product.wgsl webgpu.py ops/sequence_pool/kernel.wgsl",
        },
        settings={"reverse": KernelSetting(as_flag, False)},
        constants=(cell,),
    )
    reads = ("x", "w_ih", "w_hh", *(arg.name for arg in boot), "out", *(arg.name for arg in saved))
    register_gradient(forward, reads)


def _unroll(cell: str, x: LoDTensor, *others: Any) -> Any:
    out, *finals = apply(REGISTRY[cell], x, *others)
    outer = x.lod.outer
    return wrap(out, x.lod), *[wrap(final, outer) for final in finals[: len(STATES[cell])]]


def rnn(
    x: LoDTensor, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array, h0: Tensor = None, reverse: bool = False
) -> tuple[LoDTensor, Tensor]:
    """A plain recurrent layer, with PyTorch's weight layout. Returns (out, h_n).

        a = w_ih @ x[row] + b_ih;  b = w_hh @ h + b_hh;  h = out[row] = tanh(a + b)

    x is (rows, width), w_ih (hidden, width), w_hh (hidden, hidden) and each bias (hidden,).
    h0 and h_n have one row for each sequence; h0 defaults to zeros. With reverse, each sequence is
    read from its last row, and out[row] still belongs to x[row].

    >>> x = LoDTensor([[0.5], [0.0], [0.0]], [[0, 2, 3]])
    >>> out, h_n = rnn(x, [[1.0]], [[1.0]], [0.0], [0.0])
    >>> out.data.ravel().round(2).tolist()
    [0.46, 0.43, 0.0]
    """
    return _unroll("rnn", x, w_ih, w_hh, b_ih, b_hh, h0, reverse)


def gru(
    x: LoDTensor, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array, h0: Tensor = None, reverse: bool = False
) -> tuple[LoDTensor, Tensor]:
    """A GRU layer. Returns (out, h_n).

    The arguments are those of `rnn`, but the weights and biases have 3 * hidden rows, for r, z and n.

        r, z = sigmoid(a + b);  n = tanh(a_n + r * b_n);  h = (1 - z) * n + z * h

    With no weights z is one half, so the state halves at each step:

    >>> x, w, b = LoDTensor([[1.0], [1.0]], [[0, 2]]), [[0.0]] * 3, [0.0] * 3
    >>> gru(x, w, w, b, b, h0=[[8.0]])[0].tolist()
    [[[4.0], [2.0]]]
    """
    return _unroll("gru", x, w_ih, w_hh, b_ih, b_hh, h0, reverse)


def lstm(
    x: LoDTensor,
    w_ih: Array,
    w_hh: Array,
    b_ih: Array,
    b_hh: Array,
    h0: Tensor = None,
    c0: Tensor = None,
    reverse: bool = False,
) -> tuple[LoDTensor, Tensor, Tensor]:
    """An LSTM layer. Returns (out, h_n, c_n).

    The arguments are those of `rnn`, but the weights and biases have 4 * hidden rows, for i, f, g and o.
    The cell states c0 and c_n are shaped like h0.

        i, f, g, o = a + b;  c = sigmoid(f) * c + sigmoid(i) * tanh(g);  h = sigmoid(o) * tanh(c)

    >>> x, w, b = LoDTensor([[1.0], [1.0]], [[0, 2]]), [[0.0]] * 4, [0.0] * 4
    >>> lstm(x, w, w, b, b, c0=[[8.0]])[2].tolist()
    [[2.0]]
    """
    return _unroll("lstm", x, w_ih, w_hh, b_ih, b_hh, h0, c0, reverse)


def _declare(op: Run) -> None:
    cell, gates, states = op.__name__, GATES[op.__name__], STATES[op.__name__]

    def shapes(width: int, hidden: int) -> dict[str, tuple[int, ...]]:
        height = gates * hidden
        return {"w_ih": (height, width), "w_hh": (height, hidden), "b_ih": (height,), "b_hh": (height,)}

    def cases(draw: Draw) -> Cases:
        weights = {name: draw.weight(*shape) for name, shape in shapes(draw.width, draw.hidden).items()}
        boot = {f"{state}0": draw.normal(draw.lod.sequences, draw.hidden) for state in states}
        return {
            f"{cell}-forward": partial(op, x=draw.x, **weights, **boot),
            f"{cell}-reverse": partial(op, x=draw.x, **weights, reverse=True),
        }

    timed = Timed(
        f"One {cell.upper()} layer.",
        cell,
        always(lambda x, *weights: op(x, *weights)[0]),
        weights=lambda s: list(shapes(s.width, s.hidden).values()),
        out_width=lambda s: s.hidden,
        widest=lambda s: len(SAVED[cell]) * s.hidden,
    )
    finals = tuple(f"{state}_n" for state in states)
    declare(
        op,
        weights=tuple(shapes(0, 0)),
        per_sequence=(*(f"{state}0" for state in states), *finals),
        results=("out", *finals),
        cases=cases,
        timed={cell: timed},
    )
    _register(cell)


for _op in rnn, gru, lstm:
    _declare(_op)
