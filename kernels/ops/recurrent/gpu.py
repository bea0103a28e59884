"""Launching RNN, GRU and LSTM. Only the product with w_hh depends on the previous step.

So every other product is done for all rows at once, before or after the loop over steps. That loop runs
inside one kernel when w_hh fits in registers (all_steps.cu). Otherwise it runs here (one_step.cu), and only
queues work: the sizes come from the host's LoD, so it never waits for the card.
"""

from pathlib import Path
from typing import Any

from ...backends.cuda.blas import product, sum_rows
from ...backends.cuda.launch import FLOATS, CudaKernel
from ...tensor.device import Array, module_of
from ...tensor.lod import LoD
from .op import GATES

# A thread of all_steps.cu holds this many weights. At 128, an LSTM's would fill all of a block's registers.
UNITS = (32, 64)

_HERE = Path(__file__).parent
_CELLS = [(dtype, cell.title()) for dtype in FLOATS for cell in GATES]
_SIZED_CELLS = [(*cell, units) for cell in _CELLS for units in UNITS]
ALL_STEPS_FORWARD = CudaKernel(_HERE / "all_steps.cu", "all_steps_forward", _SIZED_CELLS)
ALL_STEPS_BACKWARD = CudaKernel(_HERE / "all_steps.cu", "all_steps_backward", _SIZED_CELLS)
ONE_STEP_FORWARD = CudaKernel(_HERE / "one_step.cu", "one_step_forward", _CELLS)
ONE_STEP_BACKWARD = CudaKernel(_HERE / "one_step.cu", "one_step_backward", _CELLS)


def forward(
    cell: str, reverse: bool, lod: LoD,
    x: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array, h0: Array, c0: Array,
    out: Array, h_n: Array, c_n: Array, gates: Array,
) -> None:  # fmt: skip
    cupy, (height, hidden) = module_of(x), w_hh.shape
    a = cupy.empty((len(x), height), x.dtype)
    product(x, w_ih.T, a)
    shared = _walk(lod, hidden, reverse) | {"a": a, "b_ih": b_ih, "b_hh": b_hh, "out": out, "gates": gates}

    if hidden <= max(UNITS):
        w_hh_t = cupy.ascontiguousarray(w_hh.T)
        _all_steps(ALL_STEPS_FORWARD, cell, lod, w_hh_t=w_hh_t, h0=h0, c0=c0, h_n=h_n, c_n=c_n, **shared)
        return
    h, c = _by_rank(cell, lod, out, h0, c0)
    products = cupy.empty((lod.sequences, height), x.dtype)
    apply_cell = ONE_STEP_FORWARD[x.dtype, cell.title()].bind(products=products, h=h, c=c, **shared)
    w_hh_t = w_hh.T
    for step, running in enumerate(lod.batch_sizes.tolist()):
        product(h[:running], w_hh_t, products[:running])
        apply_cell(running * hidden, step=step, running=running)
    _by_sequence(lod, (h, h_n), (c, c_n))


def backward(
    cell: str, reverse: bool, lod: LoD,
    x: Array, w_ih: Array, w_hh: Array, h0: Array, c0: Array, out: Array, gates: Array,
    grad_out: Array, grad_h_n: Array, grad_c_n: Array,
    grad_x: Array, grad_w_ih: Array, grad_w_hh: Array, grad_b_ih: Array, grad_b_hh: Array,
    grad_h0: Array, grad_c0: Array,
) -> None:  # fmt: skip
    cupy, (height, hidden) = module_of(x), w_hh.shape
    grad_a, h_prev = cupy.empty((len(x), height), x.dtype), cupy.empty_like(out)
    # Only in a GRU does grad_b differ from grad_a. All that a plain RNN needs saved is its output.
    own_grad_b = cupy.empty_like(grad_a) if cell == "gru" else None
    shared = _walk(lod, hidden, reverse) | {
        "h0": h0, "c0": c0, "out": out, "gates": out if cell == "rnn" else gates, "grad_out": grad_out,
        "grad_a": grad_a, "grad_b": own_grad_b, "h_prev": h_prev,
    }  # fmt: skip

    if hidden <= max(UNITS):
        _all_steps(
            ALL_STEPS_BACKWARD, cell, lod,
            w_hh=w_hh, grad_h_n=grad_h_n, grad_c_n=grad_c_n, grad_h0=grad_h0, grad_c0=grad_c0, **shared,
        )  # fmt: skip
    else:
        grad_h, grad_c = _by_rank(cell, lod, out, grad_h_n, grad_c_n)
        grad_b_now = cupy.empty((lod.sequences, height), x.dtype)
        kernel = ONE_STEP_BACKWARD[x.dtype, cell.title()]
        undo_cell = kernel.bind(grad_h=grad_h, grad_c=grad_c, grad_b_now=grad_b_now, **shared)
        for step, running in reversed(list(enumerate(lod.batch_sizes.tolist()))):
            undo_cell(running * hidden, step=step, running=running)
            product(grad_b_now[:running], w_hh, grad_h[:running], scale_t=1.0)
        _by_sequence(lod, (grad_h, grad_h0), (grad_c, grad_c0))

    grad_b = grad_a if own_grad_b is None else own_grad_b
    for left, right, target in (
        (grad_a, w_ih, grad_x),
        (grad_a.T, x, grad_w_ih),
        (grad_b.T, h_prev, grad_w_hh),
    ):
        if target is not None:
            product(left, right, target)
    for rows, target in (grad_a, grad_b_ih), (grad_b, grad_b_hh):
        if target is not None:
            sum_rows(rows, target)


def _walk(lod: LoD, hidden: int, reverse: bool) -> dict[str, Any]:
    return {
        "order": lod.on_gpu("order"),
        "offsets": lod.on_gpu("offsets"),
        "hidden": hidden,
        "reverse": reverse,
    }


def _all_steps(kernel: CudaKernel, cell: str, lod: LoD, **arguments: Any) -> None:
    units = min(size for size in UNITS if size >= arguments["hidden"])
    launch = kernel[arguments["out"].dtype, cell.title(), units]
    launch(lod.sequences * units, block=GATES[cell] * units, sequences=lod.sequences, **arguments)


def _by_rank(cell: str, lod: LoD, out: Array, h: Array, c: Array) -> tuple[Array, Array]:
    """Copies of h and c with the longest sequence first, zeros if absent. Only an LSTM gets a c."""

    def ranked(state: Array) -> Array:
        if state is None:
            return module_of(out).zeros((lod.sequences, out.shape[1]), out.dtype)
        return state[lod.on_gpu("order")]

    return ranked(h), ranked(c) if cell == "lstm" else None


def _by_sequence(lod: LoD, *pairs: tuple[Array, Array]) -> None:
    for ranked, target in pairs:
        if target is not None:
            target[lod.on_gpu("order")] = ranked
