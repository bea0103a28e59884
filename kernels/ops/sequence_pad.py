"""Between a ragged batch and a padded one."""

from functools import partial
from typing import Any

import numpy as np

from ..dispatch.declaration import Cases, Draw, Timed, always, declare
from ..tensor.arrays import as_array, as_integer, as_real
from ..tensor.device import Array, to_device
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoD, LoDTensor, rows_of, wrap
from ..tensor.offsets import brief, running_total, whole_numbers
from ..tensor.operands import Tensor, data_of, require_lod
from ..tensor.traced import value_of
from .gather.op import PaddingMap, RowMap, gather


def _places(lod: LoD, length: int, side: str) -> np.ndarray:
    """Where each row lies in a padded batch whose first two axes are flattened."""
    starts = np.arange(lod.sequences) * length + (length - lod.lengths if side == "left" else 0)
    return np.arange(lod.rows) + np.repeat(starts - lod.offsets[:-1], lod.lengths)


def _check_side(op: str, side: Any) -> None:
    if not isinstance(side, str) or side not in ("right", "left"):
        raise InputError(f'{op}: side is where the padding goes, "right" or "left". Got {side!r:.80}.')


def _holds(dtype: np.dtype, value: float) -> bool:
    if dtype.kind in "fO":
        return True
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return lowest <= value <= highest and value == int(value)


def sequence_pad(
    x: LoDTensor, pad_value: float = 0.0, side: str = "right", length: int | None = None
) -> tuple[Tensor, Array]:
    """Pad each innermost sequence to `length`, or else to the longest. Returns (padded, lengths).

    padded is (sequences, length, ...) and keeps x's outer levels. lengths is always a NumPy array.
    Integers stay integers unless they cannot hold pad_value. No sequence is ever cut short.

    >>> x = LoDTensor([1, 2, 3, 4, 5], [[0, 3, 5]])
    >>> padded, lengths = sequence_pad(x, -1)
    >>> padded.tolist(), lengths.tolist()
    ([[1, 2, 3], [4, 5, -1]], [3, 2])
    >>> sequence_pad(x, side="left", length=4)[0].tolist()
    [[0, 1, 2, 3], [0, 0, 4, 5]]
    """
    op = "sequence_pad"
    lod, data = require_lod(op, "x", x).lod, x.data
    as_real(op, "pad_value", pad_value)
    _check_side(op, side)
    longest = len(lod.batch_sizes)
    steps = longest if length is None else as_integer(op, "length", length)
    if steps < longest:
        raise InputError(
            f"{op}: length is {steps}, but the longest sequence has {longest} rows, and none is cut short."
        )
    if max(1, lod.sequences) * steps >= 2**56:
        raise InputError(f"{op}: length is {steps}, which no memory could hold.")
    if not _holds(data.dtype, pad_value):
        data = data.astype(np.float64)
    row_map = lod.cached(
        ("pad", steps, side), lambda: PaddingMap(_places(lod, steps, side), lod.sequences * steps)
    )
    padded = gather(data, row_map, pad_value)
    return wrap(padded.reshape(lod.sequences, steps, *data.shape[1:]), lod.outer), lod.lengths.copy()


def sequence_unpad(padded: Tensor, lengths: Any = None, mask: Any = None, side: str = "right") -> LoDTensor:
    """Drop the padding. Undoes `sequence_pad`.

    Give either `lengths`, with the `side` that the padding is on, or a `mask` shaped (sequences, longest)
    that is 1 at each real row, wherever those lie.

    >>> sequence_unpad([[1, 2, 3], [4, 5, -1]], [3, 2]).tolist()
    [[1, 2, 3], [4, 5]]
    >>> sequence_unpad([[1, 2, 3], [0, 4, 5]], mask=[[1, 1, 1], [0, 1, 1]]).tolist()
    [[1, 2, 3], [4, 5]]
    """
    op = "sequence_unpad"
    data = rows_of(op, padded)
    if data.ndim < 2:
        raise InputError(f"{op}: padded has shape {data.shape}, but must be (sequences, longest, ...).")
    if (lengths is None) == (mask is None):
        raise InputTypeError(f"{op}: say which rows are real with either lengths or mask, and not both.")
    _check_side(op, side)
    sequences, longest = data.shape[:2]
    real = None if mask is None else _real_rows(op, mask, value_of(data))
    lengths = _lengths(op, lengths, sequences, longest) if real is None else real.sum(axis=1)
    lod = LoD._trusted([*(padded.lod if isinstance(padded, LoDTensor) else ()), running_total(lengths)])
    places = _places(lod, longest, side) if real is None else np.flatnonzero(real)
    flat = data.reshape(sequences * longest, *data.shape[2:])
    return wrap(gather(flat, RowMap(places, len(flat))), lod)


def _lengths(op: str, given: Any, sequences: int, longest: int) -> np.ndarray:
    given = to_device(value_of(given), "cpu")
    lengths = whole_numbers(op, "lengths", given)
    if len(lengths) != sequences:
        raise InputError(
            f"{op}: there are {len(lengths)} lengths for {sequences} padded sequences."
            + (" If these are offsets, pass numpy.diff of them." if len(lengths) == sequences + 1 else "")
        )
    if np.count_nonzero(wrong := (lengths < 0) | (lengths > longest)):
        raise InputError(f"{op}: a length is {lengths[wrong][0]}, but each must be from 0 to {longest}.")
    if np.asarray(given).dtype.kind == "f" and lengths.max(initial=0) == 1 < longest:
        raise InputError(
            f"{op}: the lengths {brief(given)} may be relative to the padded length.",
            f"If they are, multiply them by {longest}. If they count rows, give them as integers.",
        )
    return lengths


def _real_rows(op: str, mask: Any, padded: Array) -> np.ndarray:
    mask = to_device(value_of(as_array(op, "mask", data_of(mask))), "cpu")
    if mask.shape != padded.shape[:2]:
        raise InputError(
            f"{op}: mask has shape {mask.shape}, but must be (sequences, longest) = {padded.shape[:2]}."
        )
    real = mask == 1
    if (other := mask[~real & (mask != 0)]).size:
        raise InputError(
            f"{op}: mask holds {float(other[0]):g}, but must be 1 at a real row and 0 at padding. "
            + ("For a mask of document ids" if other[0] > 0 else "For a mask that is added to scores")
            + f", pass mask {'>' if other[0] > 0 else '=='} 0."
        )
    # An inverted mask has no full row, and all that it keeps is one value.
    if type(padded) is np.ndarray and padded.size and real.any() and not real.all(axis=1).any():
        kept, dropped = padded[real], padded[~real]
        if (kept == kept.flat[0]).all() and (dropped != dropped.flat[0]).any() and np.isfinite(dropped).all():
            raise InputError(
                f"{op}: mask keeps only the value {float(kept.flat[0]):g} and drops rows that differ, so it "
                "may be inverted. 1 marks a real row.",
                "If yours marks padding, pass mask == 0. If it is right, pass the lengths instead.",
            )
    return real


def _pad_cases(draw: Draw) -> Cases:
    def padded(x: LoDTensor, **options: Any) -> Tensor:
        return sequence_pad(x, -1.5, **options)[0]

    return {
        "sequence_pad": partial(padded, x=draw.x),
        "sequence_pad-left": partial(padded, x=draw.x, side="left", length=len(draw.lod.batch_sizes) + 1),
    }


def _there_and_back(x: LoDTensor) -> LoDTensor:
    return sequence_unpad(*sequence_pad(x))


def _unpad_cases(draw: Draw) -> Cases:
    return {"sequence_unpad": partial(_there_and_back, x=draw.x)}


_TIMED = Timed(
    "To a padded batch, and back with sequence_unpad.", "gather", always(_there_and_back), pads=True
)
declare(
    sequence_pad,
    per_sequence=("out", "lengths"),
    results=("out", "lengths"),
    isolated=False,
    cases=_pad_cases,
    timed={"sequence_pad": _TIMED},
)
declare(sequence_unpad, boundaries=("lengths", "mask"), per_sequence=("padded",), cases=_unpad_cases)
