"""The model, GRU -> row_conv -> pool -> linear, and its versions with a batching mistake."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K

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
    """One row an utterance and one column a speaker."""
    summarise = MISTAKES[mistake].summarise if mistake else _correct
    return summarise(x, w) @ w.w_out + w.b_out


def _states(x: K.LoDTensor, w: Weights) -> K.LoDTensor:
    return K.gru(x, w.w_ih, w.w_hh, w.b_ih, w.b_hh)[0]


def _correct(x: K.LoDTensor, w: Weights) -> Any:
    return K.sequence_pool(K.row_conv(_states(x, w), w.filter), "mean")


def _padded(x: K.LoDTensor) -> K.LoDTensor:
    """x, padded with rows of zeros that the offsets count as real rows."""
    padded, lengths = K.sequence_pad(x)
    return K.sequence_unpad(padded, np.full_like(lengths, lengths.max()))


def _joined(x: K.LoDTensor) -> K.LoDTensor:
    return K.lod_reset(x, target_lod=[0, x.lod.rows])


def _mean_over_padding(x: K.LoDTensor, w: Weights) -> Any:
    return K.sequence_pool(_padded(K.row_conv(_states(x, w), w.filter)), "mean")


def _padding_not_zero(x: K.LoDTensor, w: Weights) -> Any:
    mixed = K.row_conv(_states(_padded(x), w), w.filter).data
    return K.sequence_pool(K.sequence_unpad(mixed.reshape(len(x), -1, mixed.shape[1]), x.lod.lengths), "mean")


def _no_mask(x: K.LoDTensor, w: Weights) -> Any:
    return _correct(_padded(x), w)


def _window_crosses(x: K.LoDTensor, w: Weights) -> Any:
    return K.sequence_pool(K.lod_reset(K.row_conv(_joined(_states(x, w)), w.filter), x), "mean")


def _state_carries(x: K.LoDTensor, w: Weights) -> Any:
    return K.sequence_pool(K.row_conv(K.lod_reset(_states(_joined(x), w), x), w.filter), "mean")


def _sort_not_undone(x: K.LoDTensor, w: Weights) -> Any:
    return _correct(x[x.lod.order], w)


class ModelMistake(NamedTuple):
    title: str
    description: str
    summarise: Callable[[K.LoDTensor, Weights], Any]


MISTAKES = {
    "state_carries": ModelMistake(
        "State carries into the next sequence",
        "The GRU is not reset, so each utterance starts from the state that another one left.",
        _state_carries,
    ),
    "window_crosses": ModelMistake(
        "A window crosses a boundary",
        "At the end of an utterance, row_conv reads the first frames of the next one.",
        _window_crosses,
    ),
    "mean_over_padding": ModelMistake(
        "Mean over padding",
        "The sum is divided by the batch's longest length, not by the utterance's own.",
        _mean_over_padding,
    ),
    "padding_not_zero": ModelMistake(
        "Padding stops being zero",
        "The GRU runs on through the padding, and row_conv reads those states. The mean is masked.",
        _padding_not_zero,
    ),
    "no_mask": ModelMistake(
        "No mask at all",
        "The batch is padded with zeros, and every layer treats them as speech.",
        _no_mask,
    ),
    "sort_not_undone": ModelMistake(
        "Sort not undone",
        "The batch is sorted by length, and its results are matched with the unsorted labels.",
        _sort_not_undone,
    ),
}
