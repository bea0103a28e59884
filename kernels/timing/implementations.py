"""An implementation is one way to compute a workload, ready to call, with its inputs already in place."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ..autodiff.pullback import untraced, vjp
from ..dispatch.declaration import Order, Run
from ..dispatch.function import backend as using
from ..tensor.device import to_device
from ..tensor.lod import LoD, wrap
from ..tensor.operands import data_of
from .layouts import Layout, collect, pieces
from .workload import OPERATORS, Workload

Backend = Literal["reference", "cpu", "gpu", "webgpu", "browser", "torch-cpu", "torch-gpu"]
Direction = Literal["forward", "both"]  # both is forward, then backward


class Inputs(NamedTuple):
    """The numbers that every implementation is given: float32, ragged and on the host."""

    workload: Workload
    lod: LoD
    x: np.ndarray
    weights: list[np.ndarray]
    grad_out: np.ndarray


class Results(NamedTuple):
    outs: list[Any]  # one a piece
    grads: tuple[Any, ...] = ()  # one a piece, then one a weight


class Implementation(NamedTuple):
    run: Callable[[Direction], Results]
    read: Callable[[Results], dict[str, np.ndarray]]  # the real rows, on the host and in the batch's order


def make_inputs(workload: Workload) -> Inputs:
    op, rng, width = OPERATORS[workload.op], np.random.default_rng(0), workload.width
    heights = {"sequences": workload.sequences, "nothing": 0}
    x = rng.standard_normal((heights.get(op.reads, workload.rows), width), np.float32)
    scale = workload.weight_scale
    weights = [rng.uniform(-scale, scale, shape).astype(np.float32) for shape in op.weights(workload.sizes)]
    out_width = op.out_width(workload.sizes)
    grad_out = rng.standard_normal((heights.get(op.writes, workload.rows), out_width), np.float32)
    return Inputs(workload, LoD.from_lengths([workload.lengths]), x, weights, grad_out)


def by_name(results: Results, host: Callable[[Any], np.ndarray], whole: dict[str, Any]) -> dict[str, Any]:
    """Name the results. `whole["out"]` and `whole["x"]` each join the pieces' arrays into one."""
    count = len(results.outs)
    named = {"out": whole["out"]([host(out) for out in results.outs])}
    if results.grads:
        named["the gradient of x"] = whole["x"]([host(grad) for grad in results.grads[:count]])
        for number, grad in enumerate(results.grads[count:]):
            named[f"the gradient of weight {number}"] = host(grad)
    return named


def run_passes(
    calls: list[Run],
    xs: list[Any],
    weights: list[Any],
    grad_outs: list[Any],
    backend: str,
    direction: Direction,
) -> Results:
    """Call the operator on each piece, and for "both" go backward through all the calls."""
    written: list[Any] = []  # by the kernels themselves: vjp may hand out copies

    def forward(*args: Any) -> list[Any]:
        shared = args[len(calls) :]
        written.extend([call(x, *shared) for call, x in zip(calls, args)])
        return written

    with using(backend):
        if direction == "forward":
            return Results(forward(*xs, *weights))
        _, pullback = vjp(forward, *xs, *weights)
        return Results([untraced(out) for out in written], pullback(grad_outs))


def ours(inputs: Inputs, backend: Backend, layout: Layout) -> Implementation:
    op, device = OPERATORS[inputs.workload.op], "gpu" if backend == "gpu" else "cpu"
    by_step = op.steps_in_python and layout != "ragged"
    reads: Order = "steps" if by_step else op.reads
    writes: Order = "steps" if by_step else op.writes
    parts = pieces(inputs.lod, layout)
    calls = [op.build(piece, inputs.workload.sizes, device) for piece in parts]
    ins, outs = [piece.placement(reads) for piece in parts], [piece.placement(writes) for piece in parts]
    xs = [
        wrap(to_device(place.spread(inputs.x, op.fill), device), piece.lod if reads == "rows" else None)
        for piece, place in zip(parts, ins)
    ]
    weights = [to_device(weight, device) for weight in inputs.weights]
    grad_outs = [to_device(place.spread(inputs.grad_out), device) for place in outs]

    whole = {"x": lambda arrays: collect(arrays, ins), "out": lambda arrays: collect(arrays, outs)}
    return Implementation(
        partial(run_passes, calls, xs, weights, grad_outs, backend),
        lambda results: by_name(results, lambda t: to_device(data_of(t), "cpu"), whole),
    )
