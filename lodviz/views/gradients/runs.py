"""The four experiments of the Gradients page. Each is exported as a script."""

from itertools import pairwise
from typing import Any

import numpy as np

from lodviz import kernels as K

Cells = tuple[tuple[int, ...], ...]
GATES = {"rnn": 1, "gru": 3, "lstm": 4}


def apply(operator: str, x: K.LoDTensor, *weights: np.ndarray) -> Any:
    match operator:
        case "row_conv":
            return K.row_conv(x, *weights)
        case "leaky":  # the mistake of treating the batch as one long sequence
            return K.lod_reset(K.row_conv(K.lod_reset(x, target_lod=[0, x.lod.rows]), *weights), x)
        case "context":
            return K.context_projection(x, 2, -1)
        case "softmax":
            return K.sequence_softmax(x)
        case "reverse":
            return K.sequence_reverse(x)
        case "pool":
            return K.sequence_pool(x, "mean")
    layer: Any = {"rnn": K.rnn, "gru": K.gru, "gru_reverse": K.gru, "lstm": K.lstm}[operator]
    return layer(x, *weights, reverse=operator == "gru_reverse")[0]


def forward(operator: str, x: K.LoDTensor, **weights: np.ndarray) -> dict[str, Any]:
    return {"out": apply(operator, x, *weights.values())}


def jacobian(
    operator: str, x: K.LoDTensor, outputs: Cells, inputs: Cells, **weights: np.ndarray
) -> dict[str, Any]:
    """Row i is the gradient of the cell `outputs[i]`, at the cells `inputs` of x: one backward pass a row."""
    out, pullback = K.vjp(lambda x: apply(operator, x, *weights.values()), x)
    matrix = np.zeros((len(outputs), len(inputs)))
    for row, cell in zip(matrix, outputs):
        one_hot = np.zeros(out.shape)
        one_hot[cell] = 1
        grad_x = pullback(one_hot)[0].data
        row[:] = [grad_x[each] for each in inputs]
    return {"out": out, "jacobian": matrix}


def analytic(operator: str, x: K.LoDTensor, **weights: np.ndarray) -> dict[str, Any]:
    """The gradient of loss = ½ sum of out², which starts from out itself."""
    out, pullback = K.vjp(lambda x: apply(operator, x, *weights.values()), x)
    return {"out": out, "grad_x": pullback(out)[0]}


def compare(
    operator: str, step: float, x: K.LoDTensor, inputs: Cells, **weights: np.ndarray
) -> dict[str, Any]:
    """The same gradient by central differences: two forward passes for each of these cells of x."""

    def losses(change: float) -> np.ndarray:
        found = np.zeros_like(x.data)
        for cell in inputs:
            moved = x.data.copy()
            moved[cell] += change
            found[cell] = (np.asarray(apply(operator, x.with_data(moved), *weights.values())) ** 2).sum() / 2
        return found

    grad_x, above, below = analytic(operator, x, **weights)["grad_x"], losses(step), losses(-step)
    numeric_x = x.with_data((above - below) / (2 * step))
    error = x.with_data(np.zeros_like(x.data))
    for cell in inputs:
        error.data[cell] = numeric_x.data[cell] - grad_x.data[cell]
    return {"grad_x": grad_x, "above": above, "below": below, "numeric_x": numeric_x, "error": error}


def shares(operator: str, x: K.LoDTensor, **weights: np.ndarray) -> dict[str, Any]:
    """The first weight's gradient for loss = sum of out: from each sequence alone, then from the batch."""
    weight, *others = weights.values()

    def gradient(batch: K.LoDTensor) -> np.ndarray:
        out, pullback = K.vjp(lambda weight: apply(operator, batch, weight, *others), weight)
        return pullback(np.ones(out.shape))[0]

    results = {
        f"share_{chr(ord('A') + seq)}": gradient(K.LoDTensor(x.data[start:end], [[0, end - start]]))
        for seq, (start, end) in enumerate(pairwise(x.lod.offsets.tolist()))
    }
    return results | {"grad_weight": gradient(x)}


def gradients(operator: str, x: K.LoDTensor, grad_out: K.LoDTensor, **weights: np.ndarray) -> dict[str, Any]:
    """One backward pass of the whole batch."""
    out, pullback = K.vjp(lambda x, *weights: apply(operator, x, *weights), x, *weights.values())
    return {"out": out} | {f"grad_{name}": grad for name, grad in zip(["x", *weights], pullback(grad_out))}


def flow(steps: int, gain: float, keep: float) -> dict[str, Any]:
    """For each cell, the size of the last output's gradient at the input 0, 1, 2 ... steps before it."""
    results, hidden = {}, 32
    for cell, gates in GATES.items():
        random = np.random.RandomState(0)
        w_ih = random.standard_normal((gates * hidden, 4)) / 2
        # Each block is a rotation times `gain`, so it stretches every direction by exactly that much.
        rotations = [np.linalg.qr(random.standard_normal((hidden, hidden)))[0] for _ in range(gates)]
        w_hh, b_ih, b_hh = gain * np.concatenate(rotations), *np.zeros((2, gates * hidden))
        b_ih[hidden : 2 * hidden] = keep  # the second block is GRU's z and LSTM's f; an RNN has none
        x = K.LoDTensor(0.2 * np.random.RandomState(1).standard_normal((steps + 1, 4)), [[0, steps + 1]])
        out, pullback = K.vjp(apply, cell, x, w_ih, w_hh, b_ih, b_hh)
        grad_out = np.zeros(out.shape)
        grad_out[-1] = 1
        # hypot, because squaring a gradient of 1e-200 would lose it.
        results[cell] = np.hypot.reduce(pullback(grad_out)[1].data, axis=1)[::-1]
    return results
