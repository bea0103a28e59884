"""A shared weight's gradient, with each step's share added to it or written over it."""

from typing import Any

import numpy as np

from lodviz import kernels as K


def logged_run(x: K.LoDTensor, U: np.ndarray) -> tuple[list[K.Call], list[K.Call], Any]:
    """The calls of each pass of h = h @ U + x from a boot state of ones, and the gradient of U."""

    def model(U: np.ndarray) -> K.LoDTensor:
        boot = np.ones((x.lod.sequences, x.shape[1]))
        return K.dynamic_rnn(lambda x_t, h: (h @ U + x_t,) * 2, x, boot)[0]

    with K.call_log() as forward:
        out, pullback = K.vjp(model, U)
    with K.call_log() as backward:
        [grad_U] = pullback(np.ones(out.shape))
    return forward, backward, grad_U


def writes_grad_U(call: K.Call) -> bool:
    """A step's share of it is h transposed, times the gradient of h @ U."""
    return call.name == "mul" and call.settings["trans_a"]


def replay(x: K.LoDTensor, U: np.ndarray, add: bool) -> dict[str, Any]:
    """Run the logged calls that wrote U's gradient again, with or without their ADD_TO."""
    _, backward, right = logged_run(x, U)
    buffer, shares, history = np.zeros_like(right), [], []
    calls = list(filter(writes_grad_U, backward))
    for call in calls:
        function, inputs = K.Function(call.name, **call.settings), list(call.inputs.values())
        shares.append(np.empty_like(right))
        function.calc(inputs, [K.BufferArg(shares[-1], K.ASSIGN_TO)])
        function.calc(inputs, [K.BufferArg(buffer, call.outputs["out"].mode if add else K.ASSIGN_TO)])
        history.append(buffer.copy())
    return {
        "h_before": np.concatenate([call.inputs["a"].data for call in calls]),
        "grad_h": np.concatenate([call.inputs["b"].data for call in calls]),
        "shares": np.concatenate(shares),
        "buffer": np.concatenate(history),
        "grad_U": buffer,
        "right": right,
    }
