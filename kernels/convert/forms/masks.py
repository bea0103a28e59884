"""The forms that are masks. Each reader returns the lengths, and adds to `doubts`."""

from typing import Any

import numpy as np

from ...tensor.arrays import as_array
from ...tensor.device import to_device
from ...tensor.offsets import brief
from .lists import on_host, pack_by_pack, packs, runs
from .remarks import Remark, ambiguity, refusal

_HUGE = 1000  # masks that are added to scores block with -1e4, -1e9, the lowest float or -inf


def _array(values: Any, name: str) -> np.ndarray:
    array = to_device(as_array("translate", name, on_host(values)), "cpu")
    return array.reshape(0, 0) if array.shape == (0,) else array


def _flags(mask: np.ndarray, name: str) -> np.ndarray:
    """True where a mask lets through: at its ones, or at its zeros if it is one that is added to scores."""
    if mask.dtype.kind == "b":
        return mask
    zero, blocked = mask == 0, mask.astype(np.float64) <= -_HUGE
    if blocked.any() and (zero | blocked).all():
        return zero
    if (wrong := ~zero & (mask != 1)).any():
        problem = f"{name} must hold only 0 and 1, or 0 and a huge negative number, got {mask[wrong][0]:g}."
        if mask.ndim == 2 and np.isfinite(mask).all() and ((mask >= 0) & (mask % 1 == 0)).all():
            raise refusal(f"{problem} These look like the ids of packed documents.", fits="document_mask")
        raise refusal(problem)
    return ~zero


def real_rows(values: Any, name: str) -> np.ndarray:
    """A "mask" or a "padding_mask" as (sequences, longest) flags that are true on real rows."""
    mask = np.atleast_2d(_array(values, name))
    if mask.ndim > 2 and set(mask.shape[1:-1]) == {1}:  # ready to be broadcast over heads and queries
        mask = mask.reshape(len(mask), mask.shape[-1])
    if mask.ndim != 2:
        problem = f"{name} must have the shape (sequences, longest), got {mask.shape}."
        if mask.shape[-1] == mask.shape[-2]:
            raise refusal(f"{problem} These look like attention masks.", fits="block_mask")
        raise refusal(problem)
    is_added_to_scores = mask.dtype.kind != "b" and (mask < 0).any()  # then it blocks padding in either form
    return _flags(mask, name) ^ (name == "padding_mask" and not is_added_to_scores)


def from_mask(values: Any, name: str, doubts: list[Remark]) -> np.ndarray:
    mask = real_rows(values, name)
    ones, opposite = ("real rows", "padding_mask") if name == "mask" else ("padding", "mask")
    pads_after = (mask[:, :-1] >= mask[:, 1:]).all(axis=1)
    pads_before = (mask[:, :-1] <= mask[:, 1:]).all(axis=1)
    if not (pads_after.all() or pads_before.all()):
        seq = (~pads_after).argmax()
        raise refusal(
            f"Sequence {seq} of the mask is {brief((mask[seq] == (name == 'mask')).astype(int))}. "
            f"A {name} is 1 on {ones}, with no gaps, and its padding is on the same side in every sequence."
        )
    lengths = mask.sum(axis=1)
    # Padding on the right is usual, and so is a longest sequence with none. Empty sequences are not.
    if mask.size and lengths.max() < mask.shape[1] and not (pads_after.all() and lengths.all()):
        fact = f"No sequence fills the mask if 1 marks {ones}, so it may be inverted: it may be a {opposite}."
        doubts.append(ambiguity(fact, mask.shape[1] - lengths, opposite))
    if not pads_after.all():
        fact = (
            "The mask is left-padded, which no other form records. "
            "Keeping each padded sequence's first rows by its length would keep padding."
        )
        doubts.append(Remark(fact, "Unpad with sequence_unpad(padded, mask=mask)."))
    return lengths


def from_document_mask(values: Any, name: str, doubts: list[Remark]) -> np.ndarray:
    if getattr(values := on_host(values), "dtype", None) == np.bool_:
        values = values.astype(np.int64)
    rows = packs(values, name)
    lengths = pack_by_pack(_documents, rows, name, doubts)
    if len(lengths) and all(len(ids) and ids[0] == 0 for ids in rows):
        fact = f"{name} starts with 0. That may be padding, or the ids may count from 0, as sequence_ids do."
        doubts.append(ambiguity(fact, np.concatenate([runs(ids, gap=0)[1] for ids in rows]), "sequence_ids"))
    return lengths


def _documents(ids: np.ndarray, name: str, doubts: list[Remark]) -> np.ndarray:
    if (ids < 0).any():
        raise refusal(f"{name} must hold 0 on padding and 1, 2, 3 ... on documents, got {ids.min()}.")
    starts, lengths = runs(ids, gap=0)
    documents = ids[starts]
    numbers, times = np.unique(documents[documents > 0], return_counts=True)
    if (times > 1).any():
        raise refusal(
            f"Document {numbers[times.argmax()]} of {name} is in {times.max()} pieces: {brief(ids)}. "
            "A document's rows must be adjacent."
        )
    return lengths[documents > 0]


def from_block_mask(values: Any, name: str, doubts: list[Remark]) -> np.ndarray:
    mask = _array(values, name)
    if not 2 <= mask.ndim <= 4 or mask.shape[-1] != mask.shape[-2]:
        raise refusal(
            f"{name} must have the shape (rows, rows), (packs, rows, rows) or (packs, heads, rows, rows), "
            f"got {mask.shape}."
        )
    mask = _flags(mask, name)
    if mask.ndim == 4:
        if not mask.shape[1] or (mask != mask[:, :1]).any():
            raise refusal(f"The heads of {name} differ. Give one head's mask.")
        mask = mask[:, 0]
    # Every real row sees itself. Zeros alone are a mask that is added to scores and blocks nothing.
    if mask.size and not mask.diagonal(axis1=-2, axis2=-1).any():
        if mask.any():
            doubts.append(Remark(f"The diagonal of {name} is 0, so it was read as inverted: 1 is blocked."))
        mask = ~mask
    return pack_by_pack(_blocks, list(mask) if mask.ndim == 3 else [mask], name, doubts)


def _blocks(mask: np.ndarray, name: str, doubts: list[Remark]) -> np.ndarray:
    real = np.flatnonzero(mask.any(axis=0))
    if len(real) < len(mask):
        fact = f"No row sees {len(mask) - len(real)} of the rows of {name}, which were left out as padding."
        doubts.append(Remark(fact))
        mask = mask[np.ix_(real, real)]
    # A row starts a sequence when it cannot see the row before it.
    ids = np.r_[0, (~mask.diagonal(-1)).cumsum()][: len(mask)]
    blocks = ids == ids[:, None]
    wrong = mask != (blocks if np.triu(mask, 1).any() else np.tril(blocks))
    if wrong.any():
        row, col = np.argwhere(wrong)[0]
        raise refusal(
            f"{name} must be square blocks down the diagonal, or their lower halves, "
            f"but row {real[row]}, column {real[col]} is {'open' if mask[row, col] else 'blocked'}."
        )
    return np.bincount(ids)
