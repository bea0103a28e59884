"""The model, GRU -> row_conv -> pool -> linear, and its versions with a batching mistake."""

from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K
from lodviz.mistakes.computations import as_one_sequence, with_padding, without_padding

SPEAKERS = 9


class Weights(NamedTuple):
    """Arrays, or inside `K.vjp` traced ones."""

    w_ih: Any
    w_hh: Any
    b_ih: Any
    b_hh: Any
    filter: Any
    w_out: Any
    b_out: Any


def initial_weights(rng: np.random.Generator, width: int, hidden: int, taps: int) -> Weights:
    """Each weight is uniform within 1 / sqrt(how many inputs it is summed with), as in PyTorch."""

    def uniform(fan_in: int, *shape: int) -> np.ndarray:
        return (rng.uniform(-1, 1, shape) / np.sqrt(fan_in)).astype(np.float32)

    return Weights(
        w_ih=uniform(hidden, 3 * hidden, width),
        w_hh=uniform(hidden, 3 * hidden, hidden),
        b_ih=uniform(hidden, 3 * hidden),
        b_hh=uniform(hidden, 3 * hidden),
        filter=uniform(taps, taps, hidden),
        w_out=uniform(hidden, hidden, SPEAKERS),
        b_out=uniform(hidden, SPEAKERS),
    )


def scores(x: K.LoDTensor, w: Weights, mistake: str | None = None) -> Any:
    """One row an utterance and one column a speaker. `mistake` is a key of MISTAKES."""

    def gru(x: K.LoDTensor) -> K.LoDTensor:
        return K.gru(x, w.w_ih, w.w_hh, w.b_ih, w.b_hh)[0]

    def conv(x: K.LoDTensor) -> K.LoDTensor:
        return K.row_conv(x, w.filter)

    match mistake:
        case None:
            frames = conv(gru(x))
        case "state_carries":
            frames = conv(K.lod_reset(gru(as_one_sequence(x)), x))
        case "window_crosses":
            frames = K.lod_reset(conv(as_one_sequence(gru(x))), x)
        case "mean_over_padding":
            frames = with_padding(conv(gru(x)))
        case "padding_not_zero":
            frames = without_padding(conv(gru(with_padding(x))), x)
        case "no_mask":
            frames = conv(gru(with_padding(x)))
        case "sort_not_undone":
            frames = conv(gru(x[x.lod.order]))
        case _:
            raise K.InputError(f"mistake must be one of {', '.join(MISTAKES)}, got {mistake!r}.")
    return K.sequence_pool(frames, "mean") @ w.w_out + w.b_out


class ModelMistake(NamedTuple):
    title: str
    description: str


MISTAKES = {
    "state_carries": ModelMistake(
        "State carries into the next sequence",
        "The GRU is not reset, so each utterance starts from the state that another one left.",
    ),
    "window_crosses": ModelMistake(
        "A window crosses a boundary",
        "At the end of an utterance, row_conv reads the first frames of the next one.",
    ),
    "mean_over_padding": ModelMistake(
        "Mean over padding",
        "The sum is divided by the batch's longest length, not by the utterance's own.",
    ),
    "padding_not_zero": ModelMistake(
        "Padding stops being zero",
        "The GRU runs on through the padding, and row_conv reads those states. The mean is masked.",
    ),
    "no_mask": ModelMistake(
        "No mask at all",
        "The batch is padded with zeros, and every layer treats them as speech.",
    ),
    "sort_not_undone": ModelMistake(
        "Sort not undone",
        "The batch is sorted by length, and its results are matched with the unsorted labels.",
    ),
}
