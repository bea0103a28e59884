"""One level of a LoD, in the forms that other libraries use. For the lengths [2, 0, 3]:

offsets, cu_seqlens   0 2 2 5        mask   1 1 0       block_mask   1 1 0 0 0
sequence_ids          0 0 2 2 2             0 0 0                    1 1 0 0 0
position_ids          0 1 0 1 2             1 1 1                    0 0 1 1 1
document_mask         1 1 2 2 2                                      0 0 1 1 1
batch_sizes           2 2 1                                          0 0 1 1 1
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...tensor.arrays import as_integer
from ...tensor.errors import InputError
from ...tensor.lod import LoD
from ...tensor.offsets import brief
from . import lists, masks
from .remarks import FormError, Remark, refusal

__all__ = ["FormError", "Reading", "read_form", "translate"]

_READERS: dict[str, Callable[[Any, str, list[Remark]], np.ndarray]] = {
    "offsets": lists.from_offsets,
    "lengths": lists.from_lengths,
    "cu_seqlens": lists.from_offsets,
    "sequence_ids": lists.from_sequence_ids,
    "position_ids": lists.from_position_ids,
    "mask": masks.from_mask,
    "padding_mask": masks.from_mask,
    "document_mask": masks.from_document_mask,
    "block_mask": masks.from_block_mask,
}
_PADDING_MASKS = ("mask", "padding_mask")
_HIDE_EMPTY_SEQUENCES = ("position_ids", "document_mask", "block_mask", "batch_sizes")
_WRITERS: dict[str, Callable[[LoD], np.ndarray]] = {
    "offsets": lambda lod: lod.offsets.copy(),
    "lengths": lambda lod: lod.lengths.copy(),
    "cu_seqlens": lambda lod: lod.offsets.astype(np.int32),
    "sequence_ids": lambda lod: lod.row_ids.copy(),
    "position_ids": lambda lod: lod.positions.copy(),
    "mask": lambda lod: np.arange(lod.lengths.max(initial=0)) < lod.lengths[:, None],
    "padding_mask": lambda lod: np.arange(lod.lengths.max(initial=0)) >= lod.lengths[:, None],
    "document_mask": lambda lod: (lod.positions == 0).cumsum(dtype=np.int64)[None],
    "block_mask": lambda lod: lod.row_ids == lod.row_ids[:, None],
    "batch_sizes": lambda lod: lod.batch_sizes.copy(),
}


class Reading(NamedTuple):
    """The batch that a form describes, and any reasons to doubt that it is the one that was meant."""

    lod: LoD
    doubts: tuple[Remark, ...] = ()

    def write(self, form: str) -> np.ndarray:
        """The batch in a form, as a new array."""
        if _checked("form", form) == "cu_seqlens" and self.lod.rows >= 2**31:
            raise refusal(f"cu_seqlens are int32, which cannot hold {self.lod.rows:,}. Split the batch.")
        return _WRITERS[form](self.lod)

    @property
    def ambiguity(self) -> Remark | None:
        """The doubt for which `translate` would refuse this reading, if there is one."""
        return next((doubt for doubt in self.doubts if doubt.ambiguous and doubt.other != self.lod), None)

    def lost(self, form: str) -> int:
        """How many empty sequences leave no trace in a form."""
        filled = np.flatnonzero(self.lod.lengths)
        if form == "sequence_ids":
            return self.lod.sequences - int(filled.max(initial=-1)) - 1
        return self.lod.sequences - len(filled) if form in _HIDE_EMPTY_SEQUENCES else 0


def translate(
    values: Any, source: str, target: str, *, sequences: int | None = None, order: Any = None
) -> np.ndarray:
    """Rewrite `values` from the form `source` to the form `target`, as a new array.

    The forms are "offsets", "lengths", "cu_seqlens", "sequence_ids", "position_ids", "mask",
    "padding_mask" (true on padding), "document_mask", "block_mask" and "batch_sizes". Some say less
    than the others:

    - batch_sizes do not say which sequence has which length, so they need `order`: the sequences,
      longest first, as in `LoD.order` or a PackedSequence's sorted_indices.
    - sequence_ids cannot show empty sequences at the end, so give their total as `sequences`.
    - position_ids, document_mask and block_mask cannot show empty sequences, and are read as having none.

    Where two likely readings give different lengths, it raises a FormError that names both. Give
    `sequences` to choose by their number, or take the literal reading with `read_form`. It warns
    when the target loses an empty sequence.

    >>> translate([0, 1, 2, 0, 1], "position_ids", "cu_seqlens")
    array([0, 3, 5], dtype=int32)
    >>> translate([[1, 1, 2, 0], [1, 1, 1, 1]], "document_mask", "offsets").tolist()
    [0, 2, 3, 7]
    >>> translate([3, 2, 1], "batch_sizes", "lengths", order=[1, 2, 0]).tolist()
    [1, 3, 2]
    """
    if _checked("source", source) == _checked("target", target) == "batch_sizes" and order is None:
        order = np.arange(lists.flat(values, source).max(initial=0))  # every order gives them back
    reading = read_form(values, source, sequences=sequences, order=order)
    if source in _PADDING_MASKS and target in _PADDING_MASKS:  # the padding stays where it is
        return masks.real_rows(values, source) ^ (target == "padding_mask")
    if doubt := reading.ambiguity:
        raise FormError(_naming_both(doubt, reading.lod))
    if source != target and (lost := reading.lost(target)):
        fact = f"{target} cannot show {lost} empty sequence{'s' * (lost > 1)} of this batch."
        warnings.warn(f"translate: {fact} Keep the offsets or the lengths too.", stacklevel=2)
    return reading.write(target)


def _naming_both(doubt: Remark, literal: LoD) -> Remark:
    fact, fix = doubt.fact, "read_form takes the literal reading."
    if doubt.other:
        fact += f" Read literally, the lengths are {brief(literal.lengths)}."
        fact += f" Read the other way, they are {brief(doubt.other.lengths)}."
        if doubt.other.sequences != literal.sequences:
            fix = f"To choose, give sequences={literal.sequences} or sequences={doubt.other.sequences}. {fix}"
    return replace(doubt, fact=fact, fix=fix)


def read_form(values: Any, source: str, *, sequences: int | None = None, order: Any = None) -> Reading:
    """The literal reading of a form, with any doubts about it, where `translate` might refuse.

    >>> reading = read_form([0, 1, 2, 0, 0, 0], "position_ids")
    >>> reading.lod, reading.ambiguity.other
    (LoD([[0, 3, 4, 5, 6]]), LoD([[0, 3]]))
    """
    doubts: list[Remark] = []
    if _checked("source", source) == "batch_sizes":
        lengths = lists.from_batch_sizes(values, order)
    elif order is None:
        lengths = _READERS[source](values, source, doubts)
    else:
        fact = f"order goes only with batch_sizes. The form {source} is in order already."
        raise refusal(fact, about="order")
    if sequences is not None:
        total = as_integer("translate", "sequences", sequences)
        # The total settles between two readings that differ in their number of sequences.
        for other in [doubt.other for doubt in doubts if doubt.other]:
            if other.sequences != len(lengths):
                doubts = [doubt for doubt in doubts if doubt.other is not other]
                lengths = other.lengths if other.sequences == total else lengths
        missing = total - len(lengths)
        if missing < 0 or (missing and source != "sequence_ids"):
            hidden = missing > 0 and source in _HIDE_EMPTY_SEQUENCES
            raise refusal(
                f"The number of sequences is given as {sequences}, but {len(lengths)} show in {source}."
                + " That form does not determine where the empty ones are." * hidden,
                about="sequences",
            )
        lengths = np.pad(lengths, (0, missing))
    return Reading(LoD.from_lengths([lengths]), tuple(doubts))


def _checked(name: str, form: Any) -> str:
    if not isinstance(form, str) or form not in _WRITERS:
        raise InputError(f"translate: {name} must be one of {', '.join(_WRITERS)}, got {form!r:.80}.")
    return form
