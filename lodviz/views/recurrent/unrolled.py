"""A cell run along every sequence, forward and back. The unrolling page draws and exports these."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.formulas import read_step
from lodviz.inputs.formulas.widths import MAX_WIDTH

# (name, step) -> its rows at that step, in the order that they were computed.
Log = dict[tuple[str, int], Any]


def watch(value: Any, name: str, step: int, log: Log) -> Any:
    """Pass `value` on unchanged. Log it, and log the gradient that later comes back through it."""

    def forward(rows: Any) -> Any:
        log[name, step] = rows
        return rows

    def backward(gradient: Any, rows: Any) -> tuple[Any]:
        log[f"grad_{name}", step] = gradient
        return (gradient,)

    return K.custom_op(forward, backward)(value)


def run_steps(
    formula: str, hidden: int, reverse: bool, watched: Sequence[str], x: K.LoDTensor, **given: Any
) -> tuple[dict[str, Any], Log]:
    """Run a formula as the step of K.dynamic_rnn. Returns the results, and a log of what is `watched`.

    `given` has the weights, a boot state h0 for each state h, and the upstream gradient: grad_out, or
    grad_h_n for a final state. The state that a step starts from is watched as "h.prev".
    """
    # Only a ready-made layer comes with a wider x, and its lines are the same for any width.
    cell = read_step(formula, min(x.shape[1], MAX_WIDTH), hidden)
    boots = [f"{state}0" for state in cell.states]
    learned = [*boots, *cell.parameters]
    log: Log = {}
    steps = iter(range(max(len(x.lod.batch_sizes), 1)))

    def forward(x: K.LoDTensor, *tensors: Any) -> Any:
        weights = dict(zip(cell.parameters, tensors[len(boots) :]))

        def step(x_t: Any, states: tuple[Any, ...]) -> Any:
            now = next(steps)

            def seen(name: str, value: Any) -> Any:
                return watch(value, name, now, log) if name in watched else value

            old = {name: seen(f"{name}.prev", state) for name, state in zip(cell.states, states)}
            new = cell.run({"x": x_t, **old, **weights}, seen)
            return new[cell.output], tuple(new[state] for state in cell.states)

        return K.dynamic_rnn(step, x, tensors[: len(boots)], reverse)

    (out, finals), pullback = K.vjp(forward, x, *(given[name] for name in learned))
    forward_pass = list(log.items())
    grads = pullback((given.get("grad_out"), tuple(given.get(f"grad_{state}_n") for state in cell.states)))
    for (name, step), value in forward_pass:  # no gradient comes to a value that the loss does not use
        log.setdefault((f"grad_{name}", step), np.zeros_like(value))
    results = {"out": out} | {f"{state}_n": final for state, final in zip(cell.states, finals)}
    return results | {f"grad_{name}": grad for name, grad in zip(["x", *learned], grads)}, log


def unroll(
    formula: str, hidden: int, reverse: bool, watched: Sequence[str], x: K.LoDTensor, **given: Any
) -> dict[str, Any]:
    """The results of `run_steps`. Whatever is `watched` is among them, with its rows in time order."""
    results, log = run_steps(formula, hidden, reverse, watched, x, **given)
    if not watched:
        return results
    states = [name for name in watched if f"{name}_n" in results]
    steps = range(max(len(x.lod.batch_sizes), 1))
    names = [*watched, *(f"grad_{state}" for state in states)]
    in_time = {name: np.concatenate([log[name, step] for step in steps]) for name in names}
    sorted_boots = {f"{state}0_sorted": given[f"{state}0"][x.lod.order] for state in states}
    return {"x_steps": K.unpack(x, reverse).data} | sorted_boots | in_time | results


def fused(cell: str, reverse: bool, x: K.LoDTensor, **given: Any) -> dict[str, Any]:
    """The same results from one kernel: K.rnn, K.gru or K.lstm."""
    layer: Any = {"rnn": K.rnn, "gru": K.gru, "lstm": K.lstm}[cell]
    states = "hc" if cell == "lstm" else "h"
    learned = ["w_ih", "w_hh", "b_ih", "b_hh", *(f"{state}0" for state in states)]
    outputs = ["out", *(f"{state}_n" for state in states)]
    results, pullback = K.vjp(lambda *tensors: layer(*tensors, reverse=reverse), x, *map(given.get, learned))
    grads = pullback(tuple(given.get(f"grad_{name}") for name in outputs))
    return dict(zip(outputs, results)) | {f"grad_{name}": grad for name, grad in zip(["x", *learned], grads)}


def in_parts(
    _run: Callable[..., Any], _rows: int, _ends: Sequence[str], x: K.LoDTensor, **given: Any
) -> dict[str, Any]:
    """`_run`'s results, from whole sequences of about `_rows` rows at a time, which bounds the memory.

    `_ends` names the arguments and results that have one row a sequence. The underscores keep these
    three apart from a formula's names.
    """
    offsets = x.lod.offsets
    cuts = sorted({0, *offsets.searchsorted(range(_rows, x.lod.rows, _rows)).tolist(), x.lod.sequences})
    parts = []
    for first, last in pairwise(cuts):
        own, lod = slice(offsets[first], offsets[last]), [offsets[first : last + 1] - offsets[first]]
        cut = {name: value[first:last] for name, value in given.items() if name in _ends}
        if "grad_out" in given:
            cut["grad_out"] = K.LoDTensor(given["grad_out"].data[own], lod)
        parts.append(_run(x=K.LoDTensor(x.data[own], lod), **given | cut))

    def joined(name: str, values: list[Any]) -> Any:
        if name in ("out", "grad_x"):
            return x.with_data(np.concatenate([value.data for value in values]))
        return np.concatenate(values) if name in _ends else sum(values)

    return {name: joined(name, [part[name] for part in parts]) for name in parts[0]}
