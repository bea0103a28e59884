"""Packing documents into rows of one length, as transformers are trained, with little room wasted."""

import heapq
from functools import partial

import numpy as np

from ..dispatch.declaration import Cases, Draw, declare
from ..tensor.arrays import as_integer
from ..tensor.device import Array
from ..tensor.errors import InputError
from ..tensor.lod import LoD, LoDTensor, wrap
from ..tensor.operands import require_lod
from .gather.op import RowMap, gather

TOO_LONG = ("refuse", "split", "cut")


def pack_documents(x: LoDTensor, capacity: int, too_long: str = "refuse") -> tuple[LoDTensor, np.ndarray]:
    """Put x's innermost sequences, longest first, each into the fullest pack that still has room for it.

    Returns `packed`, with two levels (packs of at most `capacity` rows, then their documents), and
    `order`, where order[i] is the index in x of the i-th document of `packed`.

    A document longer than `capacity` is refused. With too_long="cut" it loses its end. With "split" it
    becomes several documents, and its index is in `order` once for each, first piece first.

    >>> x = LoDTensor.from_sequences([[1, 1], [2, 2, 2], [3], [4, 4]])
    >>> packed, order = pack_documents(x, capacity=4)
    >>> packed.tolist(), order.tolist()
    ([[[2, 2, 2], [3]], [[1, 1], [4, 4]]], [1, 2, 0, 3])
    """
    lod = require_lod("pack_documents", "x", x).lod
    if as_integer("pack_documents", "capacity", capacity) < 1:
        raise InputError(f"pack_documents: capacity must be at least 1 row, got {capacity}.")
    if not isinstance(too_long, str) or too_long not in TOO_LONG:
        raise InputError(
            f"pack_documents: too_long must be one of {', '.join(TOO_LONG)}, got {too_long!r:.80}."
        )
    capacity = min(int(capacity), max(lod.rows, 1))  # more room than that changes nothing
    if too_long == "refuse" and len(over := np.flatnonzero(lod.lengths > capacity)):
        others = f" In all, {len(over):,} are too long." if len(over) > 1 else ""
        raise InputError(
            f"pack_documents: document {over[0]} has {lod.lengths[over[0]]} rows, and does not fit the "
            f'capacity of {capacity}.{others} Raise capacity, or pass too_long="split" or too_long="cut".'
        )

    counts = -(-lod.lengths // capacity) if too_long == "split" else np.ones_like(lod.lengths)
    pieces = LoD.from_lengths([np.maximum(counts, 1)])
    documents = pieces.row_ids
    starts = lod.offsets[documents] + pieces.positions * capacity
    lengths = np.minimum(lod.offsets[documents + 1] - starts, capacity)

    longest_first = np.argsort(-lengths, kind="stable")
    packs = np.array(best_fit(lengths[longest_first].tolist(), capacity), np.int64)
    order = longest_first[np.argsort(packs, kind="stable")]
    packed = LoD.from_lengths([np.bincount(packs), lengths[order]])
    return wrap(_rows_from(x.data, starts[order], packed), packed), documents[order]


def best_fit(lengths: list[int], capacity: int) -> list[int]:
    """The pack of each of `lengths`, which are sorted longest first. Of equally full packs, the first wins.

    No search is needed. A pack that is too full waits in a heap until the documents have become short
    enough. It is then fuller than any pack that had room before, so the best fit is the top of a stack.
    """
    room: list[int] = []
    has_room: list[int] = []
    waiting: list[tuple[int, int]] = []  # negated, so that the roomiest and latest pack comes out first
    packs = []
    for length in lengths:
        while waiting and -waiting[0][0] >= length:
            has_room.append(-heapq.heappop(waiting)[1])
        if not has_room:
            has_room.append(len(room))
            room.append(capacity)
        pack = has_room[-1]
        packs.append(pack)
        room[pack] -= length
        if room[pack] < length:
            heapq.heappush(waiting, (-room[pack], -has_room.pop()))
    return packs


def _rows_from(data: Array, starts: np.ndarray, lod: LoD) -> Array:
    """The rows of a tensor with this LoD, whose sequences begin at `starts` in `data`."""
    if type(data) is np.ndarray:
        # An index of every row, which gradients and the GPU need, would be larger than a corpus of tokens.
        spans = zip(starts.tolist(), (starts + lod.lengths).tolist())
        return np.concatenate([data[:0], *(data[start:end] for start, end in spans)])
    return gather(data, RowMap(starts[lod.row_ids] + lod.positions, len(data)))


def _cases(draw: Draw) -> Cases:
    def packed(x: LoDTensor, too_long: str) -> LoDTensor:
        return pack_documents(x, 3, too_long)[0]

    return {f"pack_documents-{way}": partial(packed, x=draw.x, too_long=way) for way in ("split", "cut")}


declare(pack_documents, results=("packed", "order"), isolated=False, cases=_cases)
