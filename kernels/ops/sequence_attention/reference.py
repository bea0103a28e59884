"""sequence_attention as plain loops."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

from ...tensor.device import Array
from ...tensor.lod import LoD
from ...tensor.scalars import Blocked, exp
from .mask import Window, reach


def forward(
    q: Array, k: Array, v: Array, lod: LoD, key_lod: LoD, causal: bool, window: Window, scale: float,
    out: Array, largest: Array, total: Array,
) -> None:  # fmt: skip
    for row, keys in keys_seen(lod, key_lod, causal, window):
        for head, key_head in head_pairs(q, k):
            scores = [scale * dot(q[row, head], k[key, key_head]) for key in keys]
            weights, largest_score, total_power = softmax(scores)
            for key, weight in zip(keys, weights):
                for col in range(v.shape[2]):
                    out[row, head, col] += weight * v[key, key_head, col]
            # The fast backward passes start from these two.
            if largest is not None:
                largest[row, head] += largest_score
            if total is not None:
                total[row, head] += total_power


def backward(
    q: Array, k: Array, v: Array, grad_out: Array, lod: LoD, key_lod: LoD, causal: bool, window: Window,
    scale: float, grad_q: Array, grad_k: Array, grad_v: Array,
) -> None:  # fmt: skip
    for row, keys in keys_seen(lod, key_lod, causal, window):
        for head, key_head in head_pairs(q, k):
            weights, _, _ = softmax([scale * dot(q[row, head], k[key, key_head]) for key in keys])
            grad_weights = [dot(grad_out[row, head], v[key, key_head]) for key in keys]
            # Raising one score lowers every other weight, so only a gradient above the average counts.
            average = dot(weights, grad_weights)
            for key, weight, grad_weight in zip(keys, weights, grad_weights):
                grad_dot = scale * (weight * (grad_weight - average))
                for col in range(q.shape[2]):
                    if grad_q is not None:
                        grad_q[row, head, col] += grad_dot * k[key, key_head, col]
                    if grad_k is not None:
                        grad_k[key, key_head, col] += grad_dot * q[row, head, col]
                for col in range(v.shape[2]):
                    if grad_v is not None:
                        grad_v[key, key_head, col] += weight * grad_out[row, head, col]


def keys_seen(lod: LoD, key_lod: LoD, causal: bool, window: Window) -> Iterator[tuple[int, range]]:
    """Each query's row, and the rows of the keys that it sees. No mask is built: the loop is shorter."""
    left, right = reach(causal, window, lod.rows + key_lod.rows)
    sequences = zip(pairwise(lod.offsets.tolist()), pairwise(key_lod.offsets.tolist()))
    for (start, end), (key_start, key_end) in sequences:
        for row in range(start, end):
            level = key_end - (end - row)  # the last query is level with the last key
            yield row, range(max(key_start, level - left), min(key_end, level + right + 1))


def head_pairs(q: Array, k: Array) -> list[tuple[int, int]]:
    """Each query head, and the key head that it shares with its neighbours."""
    heads, key_heads = q.shape[1], k.shape[1]
    return [(head, head // (heads // key_heads)) for head in range(heads)]


def dot(a: Any, b: Any) -> Any:
    return sum(left * right for left, right in zip(a, b))


def softmax(scores: list[Any]) -> tuple[list[Any], Any, Any]:
    # Subtracting the largest score changes no weight, and keeps exp from overflowing.
    largest = max(scores, default=0)
    powers = [exp(score - largest) for score in scores]
    total = sum(powers)
    return [power / total for power in powers], largest, total


# The rest computes nothing. It tells `explain` which values the boundaries kept out: those that the same
# `causal` and `window` would let in, if the batch were one sequence.


def blocked_forward(
    q: Array, v: Array, lod: LoD, key_lod: LoD, causal: bool, window: Window, out: Array
) -> Iterator[Blocked]:
    left, right = reach(causal, window, len(q) + len(v))
    for row, seq in enumerate(lod.row_ids.tolist()):
        key_start, key_end = key_lod.offsets[seq : seq + 2].tolist()
        level = key_end - (int(lod.offsets[seq + 1]) - row)
        before = range(max(0, level - left), min(key_start, level + right + 1))
        after = range(key_end, min(len(v), level + right + 1))
        if keys := [*before, *after]:
            for (head, key_head), col in product(head_pairs(q, v), range(v.shape[2])):
                yield Blocked(out, (row, head, col), "other sequences", list(v[keys, key_head, col]))
