"""The built-in cells, written in the same language as a visitor's own."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class BuiltInCell(NamedTuple):
    """`gates` says what each named value on the way to the state is for."""

    formula: str
    gates: Mapping[str, str]


# The last three have PyTorch's weights, so K.rnn, K.gru and K.lstm take them as they are.
CELLS = {
    "simple": BuiltInCell("h = w * h + x", {}),
    "rnn": BuiltInCell("h = tanh(x @ w_ih.T + b_ih + h @ w_hh.T + b_hh)", {}),
    "gru": BuiltInCell(
        "a_r, a_z, a_n = split(x @ w_ih.T + b_ih)\n"
        "b_r, b_z, b_n = split(h @ w_hh.T + b_hh)\n"
        "r = sigmoid(a_r + b_r)\n"
        "z = sigmoid(a_z + b_z)\n"
        "n = tanh(a_n + r * b_n)\n"
        "h = (1 - z) * n + z * h",
        {"r": "reset", "z": "keep", "n": "candidate"},
    ),
    "lstm": BuiltInCell(
        "a_i, a_f, a_g, a_o = split(x @ w_ih.T + b_ih + h @ w_hh.T + b_hh)\n"
        "i = sigmoid(a_i)\n"
        "f = sigmoid(a_f)\n"
        "g = tanh(a_g)\n"
        "o = sigmoid(a_o)\n"
        "c = f * c + i * g\n"
        "h = o * tanh(c)",
        {"i": "input", "f": "forget", "g": "candidate", "o": "output"},
    ),
}


def layer_shapes(cell: str, width: int, hidden: int) -> dict[str, tuple[int, ...]]:
    """The weights of K.rnn, K.gru or K.lstm, in the order that they take them."""
    height = max(len(CELLS[cell].gates), 1) * hidden
    return {"w_ih": (height, width), "w_hh": (height, hidden), "b_ih": (height,), "b_hh": (height,)}


def tenths(shapes: Mapping[str, tuple[int, ...]], seed: int = 0) -> dict[str, np.ndarray]:
    """Random weights that are easy to read, and too small to saturate a gate. None is zero.

    >>> tenths({"b": (3,)})["b"].tolist()
    [0.1, 0.4, 0.2]
    """
    random = np.random.RandomState(seed)  # whose stream never changes, so links keep their numbers
    choices = np.array([-4, -3, -2, -1, 1, 2, 3, 4]) / 10
    # A fused layer's weights are drawn in one order, so its formula gets the same ones when it is pasted.
    names = dict.fromkeys([*(name for name in layer_shapes("rnn", 1, 1) if name in shapes), *shapes])
    return {name: choices[random.randint(0, 8, shapes[name], np.int64)] for name in names}
