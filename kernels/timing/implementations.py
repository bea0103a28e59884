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
from .layouts import Layout, Placement, collect, pieces
from .workload import Workload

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
    outs: list[Any]  # one for each piece
    grads: tuple[Any, ...] = ()  # one for each piece, then one for each weight


class Implementation(NamedTuple):
    run: Callable[[Direction], Results]
    read: Callable[[Results], dict[str, np.ndarray]]  # the real rows, on the host and in the batch's order


def make_inputs(workload: Workload) -> Inputs:
    op, rng, scale = workload.timed, np.random.default_rng(0), workload.weight_scale
    x = rng.standard_normal(workload.input_shape, np.float32)
    weights = [rng.uniform(-scale, scale, shape).astype(np.float32) for shape in op.weights(workload.sizes)]
    grad_out = rng.standard_normal(workload.output_shape, np.float32)
    return Inputs(workload, LoD.from_lengths([workload.lengths]), x, weights, grad_out)


def by_name(
    results: Results,
    to_host: Callable[[Any], np.ndarray],
    ins: list[Placement] | None = None,
    outs: list[Placement] | None = None,
) -> dict[str, np.ndarray]:
    """Name the results, and join their pieces. `ins` are the placements of x, and `outs` of the output."""
    arrays, grads = ([to_host(each) for each in tensors] for tensors in results)
    named = {"out": collect(arrays, outs)}
    if grads:
        named["the gradient of x"] = collect(grads[: len(arrays)], ins)
        named |= {f"the gradient of weight {i}": grad for i, grad in enumerate(grads[len(arrays) :])}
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
    written: list[Any] = []  # the arrays that the kernels wrote: vjp may return copies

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
    op, device = inputs.workload.timed, "gpu" if backend == "gpu" else "cpu"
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
    return Implementation(
        partial(run_passes, calls, xs, weights, grad_outs, backend),
        lambda results: by_name(results, lambda t: to_device(data_of(t), "cpu"), ins, outs),
    )
