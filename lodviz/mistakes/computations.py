"""Each mistake, really computed: functions of a one-level tensor that return "right" and "wrong"."""

from itertools import pairwise
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.mistakes.overwriting import replay

Results = dict[str, Any]


def conv(x: K.LoDTensor, taps: tuple[float, ...] = (1, 10)) -> K.LoDTensor:
    return K.row_conv(x, np.outer(taps, np.ones(x.shape[1])))


def unroll(
    x: K.LoDTensor, boot: Any = None, bias: int = 0, reverse: bool = False, w: int = 2
) -> tuple[Any, Any]:
    """h = w*h + x + bias, from zeros unless `boot` is given."""

    def step(x_t: Any, h: Any) -> tuple[Any, Any]:
        h = w * h + x_t + bias if bias else w * h + x_t
        return h, h

    return K.dynamic_rnn(step, x, np.zeros((len(x), x.shape[1])) if boot is None else boot, reverse)


def boot_unsorted(x: K.LoDTensor, boot: Any) -> Any:
    """With the rows sorted and the boot states not, each sequence gets the state of its place in the sort."""
    return boot[np.argsort(K.unpack(x).order)]


def with_padding(x: K.LoDTensor, longest: int | None = None) -> K.LoDTensor:
    """x as code without a mask sees it: the padding is part of each sequence.

    With the batch's `longest` given, a few of its sequences are padded just as they are within it.
    """
    padded, _ = K.sequence_pad(x, length=longest)
    return K.sequence_unpad(padded, [padded.shape[1]] * len(x))


def as_array(padded: K.LoDTensor) -> np.ndarray:
    """Sequences of one length, as (sequences, longest, width)."""
    return padded.data.reshape(len(padded), -1, padded.shape[1])


def without_padding(padded: K.LoDTensor, x: K.LoDTensor) -> K.LoDTensor:
    return K.sequence_unpad(as_array(padded), x.lod.lengths)


def as_one_sequence(x: K.LoDTensor) -> K.LoDTensor:
    return K.lod_reset(x, target_lod=[0, x.lod.rows])


def sums_between(x: K.LoDTensor, bounds: Any) -> np.ndarray:
    """Plain slicing, which accepts any bounds at all."""
    return np.array([x.data[start:end].sum(axis=0) for start, end in pairwise(bounds)])


def padding_not_zero(x: K.LoDTensor, longest: int | None = None) -> Results:
    padded = with_padding(x, longest) + 1
    return {"right": conv(x + 1), "padded": as_array(padded), "wrong": without_padding(conv(padded), x)}


def mean_over_padding(x: K.LoDTensor, longest: int | None = None) -> Results:
    padded = with_padding(x, longest)
    return {
        "right": K.sequence_pool(x, "mean"),
        "padded": as_array(padded),
        "wrong": K.sequence_pool(padded, "mean"),
    }


def last_column(x: K.LoDTensor, longest: int | None = None) -> Results:
    padded, final = unroll(with_padding(x, longest))
    return {"right": unroll(x)[1], "padded": as_array(padded), "wrong": final}


def reverse_from_padding(x: K.LoDTensor, longest: int | None = None) -> Results:
    padded, _ = unroll(with_padding(x, longest), bias=1, reverse=True)
    return {
        "right": unroll(x, bias=1, reverse=True)[0],
        "padded": as_array(padded),
        "wrong": without_padding(padded, x),
    }


def empty_sequence(x: K.LoDTensor) -> Results:
    return {"right": K.sequence_pool(x, "last"), "wrong": x.data[x.lod.offsets[1:] - 1]}


def window_crosses(x: K.LoDTensor) -> Results:
    right, right_pullback = K.vjp(conv, x)
    wrong, wrong_pullback = K.vjp(lambda x: K.lod_reset(conv(as_one_sequence(x)), x), x)
    [grad_right], [grad_wrong] = right_pullback(np.ones(x.shape)), wrong_pullback(np.ones(x.shape))
    return {"right": right, "wrong": wrong, "grad_right": grad_right, "grad_wrong": grad_wrong}


def state_carries(x: K.LoDTensor) -> Results:
    return {"right": unroll(x)[0], "wrong": K.lod_reset(unroll(as_one_sequence(x))[0], x)}


def token_mean(x: K.LoDTensor) -> Results:
    means = K.sequence_pool(x, "mean")
    counted = K.LoDTensor(means[x.lod.lengths > 0], [0, np.count_nonzero(x.lod.lengths)])
    wrong = K.sequence_pool(as_one_sequence(x), "mean")
    return {"means": means, "right": K.sequence_pool(counted, "mean"), "wrong": wrong}


def lengths_as_offsets(x: K.LoDTensor) -> Results:
    return {"right": K.sequence_pool(x, "sum"), "wrong": sums_between(x, [0, *x.lod.lengths])}


def outer_offsets(x: K.LoDTensor) -> Results:
    """Unlike the others, this takes a tensor with two levels."""
    return {"right": K.sequence_pool(K.sequence_pool(x, "sum"), "sum"), "wrong": sums_between(x, x.lod[0])}


def sort_not_undone(x: K.LoDTensor) -> Results:
    order = K.unpack(x).order
    sorted_sums = K.sequence_pool(x[order], "sum")
    return {"sorted": sorted_sums, "right": sorted_sums[np.argsort(order)], "wrong": sorted_sums[order]}


def boot_not_reordered(x: K.LoDTensor) -> Results:
    boot = np.outer(10.0 ** (1 + np.arange(len(x)) % 3), np.ones(x.shape[1]))
    return {"boot": boot, "right": unroll(x, boot)[1], "wrong": unroll(x, boot_unsorted(x, boot))[1]}


def window_off_by_one(x: K.LoDTensor) -> Results:
    taps, future_context_size = (1, 2, 4), 2
    return {"right": conv(x, taps[: future_context_size + 1]), "wrong": conv(x, taps[:future_context_size])}


def assign_not_add(x: K.LoDTensor) -> Results:
    U = 2 * np.eye(x.shape[1], dtype=x.data.dtype)  # while x is being traced, U must be traceable too
    replayed = replay(x, U, add=False)
    return {"shares": replayed["shares"], "right": replayed["right"], "wrong": replayed["grad_U"]}


def packed_assumed_faster(x: K.LoDTensor) -> Results:
    def count(x: K.LoDTensor) -> np.ndarray:
        """The rows that a step function is given in all, and how often it is called."""
        sizes = []

        def step(x_t: Any, state: Any) -> tuple[Any, Any]:
            sizes.append(len(x_t))
            return x_t, state

        K.dynamic_rnn(step, x, ())
        return np.array([[sum(sizes)], [len(sizes)]], np.float64)

    padded, packed = count(with_padding(x)), count(x)
    return {"with_padding": padded, "right": packed, "wrong": padded * packed[0] / padded[0]}
