"""Recipes for batches made from the sequences of x, and the data that a recipe stands for."""

from typing import Any

import numpy as np

from ..tensor.lod import LoD
from .layouts import item_offsets

# Where a member's values come from: its own rows, other rows of x, or 2 * its own + 1.
SAME, REDRAWN, SHIFTED = 0, 1, 2
NO_LIMIT = 2**62

# A batch is an array of members, one for each outermost sequence in it.
MEMBER = np.dtype(
    [
        ("seq", np.int64),  # the sequence of x that it is made from
        ("values", np.int8),  # SAME, REDRAWN or SHIFTED
        ("kept_rows", np.int64),  # this many of its first rows stay the SAME, whatever `values` says
        ("scale", np.float64),  # multiplies the values, and turns integers into floats
        ("added_rows", np.int64),  # added to each innermost sequence, by repeating it
        ("max_rows", np.int64),  # each innermost sequence is then cut to this length
    ]
)


def unchanged(count: int) -> np.ndarray:
    """The batch that is x itself."""
    batch = np.zeros(count, MEMBER)
    batch["seq"], batch["scale"], batch["max_rows"] = np.arange(count), 1, NO_LIMIT
    return batch


def altered(batch: np.ndarray, which: Any = slice(None), **fields: Any) -> np.ndarray:
    """A copy of the batch, with new values in these fields of some members."""
    batch = batch.copy()
    for name, value in fields.items():
        batch[name][which] = value
    return batch


def resized(batch: np.ndarray, rows: Any) -> np.ndarray:
    """The members, cut or repeated to exactly this many rows."""
    return altered(batch, added_rows=rows, max_rows=rows)


def arrange(x_lod: LoD, batch: np.ndarray, shortest: int) -> tuple[LoD, np.ndarray, np.ndarray]:
    """A batch's LoD, and for each of its rows the row of x and the member that it comes from."""
    selected, rows = x_lod.select(batch["seq"])
    members = np.repeat(batch, np.diff(item_offsets(selected)[-2]))
    old = selected.lengths
    new = np.minimum(old + members["added_rows"], members["max_rows"]) * (old > 0)
    new = np.where((new != old) & (new > 0), np.maximum(new, shortest), new)
    lod = LoD([*list(selected)[:-1], np.r_[0, new.cumsum()]])
    ids, starts = lod.row_ids, item_offsets(lod)[-1]
    steps = np.arange(lod.rows) - np.repeat(starts[:-1], np.diff(starts))
    members = altered(members[ids], steps < members["kept_rows"][ids], values=SAME)
    return lod, rows[selected.offsets[ids] + lod.positions % old[ids]], members


def values_for(data: np.ndarray, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    """data[rows], with each row changed as its member says."""
    values = data[rows]
    if (redrawn := members["values"] == REDRAWN).any():
        values[redrawn] = _other_rows(data, rows[redrawn])
    if data.dtype.kind != "f" and (members["scale"] != 1).any():
        values = values.astype(np.float64)
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            shifted = members["values"] == SHIFTED
            values[shifted] = np.nan_to_num(values[shifted]) * 2 + 1
            values *= members["scale"].reshape(-1, *[1] * (data.ndim - 1))
    return values


def _other_rows(data: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A different row for each of `rows`. They are the data's own, so token ids stay in the vocabulary."""
    axes = tuple(range(1, data.ndim))
    unlike_first = (data != data[0]).any(axis=axes)
    if not unlike_first.any():
        return (data[rows] == 0) + (data[rows] / 2 if data.dtype.kind == "f" else 0)
    drawn = np.random.default_rng(0).permutation(len(data))[rows]
    same = (data[drawn] == data[rows]).all(axis=axes)
    drawn[same] = np.where(unlike_first[rows[same]], 0, unlike_first.argmax())
    return data[drawn]
