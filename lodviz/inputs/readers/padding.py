"""Taking the padding off a batch that a file stores with its mask or its lengths."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.reading import Reading, folded, shown

_MASK = re.compile(
    r"(?P<owner>.*?)[_ ]?((attention|attn|input|(src_|tgt_)?key_padding|padding|pad)[_ ]?)?masks?"
)


def is_mask(name: str) -> bool:
    return bool(_MASK.fullmatch(folded(name)))


def mask_names(column: str, names: Iterable[str]) -> list[str]:
    """The names that say they mask `column`, likeliest first.

    `chosen_attention_mask` masks `chosen_input_ids`. `loss_mask` is no padding mask, and masks nothing.
    """
    if is_mask(column):
        return []
    owners = {name: match["owner"] for name in names if (match := _MASK.fullmatch(folded(name)))}
    found = [name for name, owner in owners.items() if folded(column).startswith(owner)]
    return sorted(found, key=lambda name: (-len(owners[name]), "att" not in folded(name)))


def real_steps(name: str, mask: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
    """Of a flat mask: which steps are real, how many each sequence has, and a warning if that is in doubt."""
    if mask.dtype.kind not in "biuf":
        raise K.InputError(f"The mask {shown(name)} must hold 0 and 1, but it holds {mask.dtype}.")
    low, high = mask.min(initial=0), mask.max(initial=0)
    is_additive = low < 0 and high == 0  # added to attention's scores: 0 keeps a step
    real = mask == 0 if is_additive else mask > 0
    full, counts = np.diff(offsets), _counts(real, offsets)
    # A batch padded to its longest sequence has a row with no padding, which shows the mask's sense.
    any_full, any_empty = ((counts == count)[full > 0].any() for count in (full, 0))
    doubt = ""
    if not is_additive and "pad" in folded(name) and not (any_full and not any_empty):
        real, counts = np.logical_not(real, out=real), full - counts
        doubt = "was taken to mark the padding, as in PyTorch" * (any_full or not any_empty)
    elif any_empty and not any_full:
        doubt = "was taken to mark the real steps, but it may mark the padding: no sequence is whole"
    elif low < 0 < high or high > 1:
        doubt = "holds more than 0 and 1. The steps where it is above 0 were kept"
    return real, counts, f"The mask {shown(name)} {doubt}." if doubt else ""


def _counts(real: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    # Not a running total, which takes eight bytes a step.
    ends = offsets.tolist()
    return np.array([np.count_nonzero(real[start:end]) for start, end in pairwise(ends)], np.int64)


def is_padded(shape: tuple[int, ...], lengths: np.ndarray) -> bool:
    """Whether an array of this shape is (sequences, longest, ...) and not the rows end to end."""
    return (
        len(shape) > 1
        and lengths.shape == shape[:1]
        and lengths.dtype.kind in "iu"
        and lengths.sum() != shape[0]
    )


def cut_by_lengths(data: np.ndarray, lengths: Any) -> Reading:
    """The rows end to end, or a batch padded on the right."""
    if isinstance(lengths, list) and all(type(length) is int for length in lengths):
        lengths = np.array(lengths)
    if not isinstance(lengths, np.ndarray) or not is_padded(data.shape, lengths):
        return Reading(K.LoDTensor.from_lengths(data, lengths))
    limits.check_tensor(int(lengths.sum()), math.prod(data.shape[2:]))
    return Reading(K.sequence_unpad(data, lengths), note="A padded batch, without its padding.")
