"""Checks on lists of offsets and lengths, with messages that name the likely mistake."""

from typing import Any

import numpy as np

from .device import is_gpu
from .errors import InputError, InputTypeError
from .scalars import BUDGET
from .traced import value_of

INT64 = np.dtype(np.int64)


def frozen(array: np.ndarray) -> np.ndarray:
    """An int64 copy that nothing can change. Compiled kernels use these as bounds, unchecked.

    Its memory is a `bytes`, so even the `writeable` flag cannot be turned back on.
    """
    return np.frombuffer(np.asarray(array, INT64).tobytes(), INT64)


def running_total(lengths: np.ndarray) -> np.ndarray:
    """The offsets of sequences of these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def brief(numbers: Any) -> str:
    """A list of numbers, with its middle left out if it is long."""
    if len(numbers) <= 12:
        return str(np.asarray(numbers).tolist())
    return f"{brief(numbers[:6])[:-1]}, ..., {brief(numbers[-3:])[1:]}"


def whole_numbers(where: str, what: str, values: Any) -> np.ndarray:
    """One flat list of integers, as int64 on the host."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype is INT64:
        return values
    values = value_of(values)  # offsets have no gradient
    try:
        array = values.get() if is_gpu(values) else np.asarray(values)
    except ValueError:
        raise InputError(f"{where}: {what} must be one flat list of whole numbers.") from None
    if array.dtype.hasobject and BUDGET.get():
        array = array.astype(np.float64)
    if array.dtype.kind not in "iuf":
        raise InputTypeError(f"{where}: {what} must be whole numbers below 2**62, got {values!r:.80}.")
    if array.ndim != 1:
        raise InputError(f"{where}: {what} must be one flat list, got an array of shape {array.shape}.")
    if array.dtype.kind == "f" and not (array == np.trunc(array)).all():
        relative = what == "lengths" and ((array >= 0) & (array <= 1)).all()
        hint = " If these are relative lengths, multiply them by the padded length and round." * int(relative)
        raise InputError(f"{where}: {what} must be whole numbers, got {brief(array)}.{hint}")
    if array.dtype.kind != "i" and array.size and max(-array.min().item(), array.max().item()) >= 2**62:
        raise InputError(f"{where}: {what} must be below 2**62, got {brief(array)}.")
    return array.astype(np.int64, copy=False)


def levels_of(where: str, what: str, levels: Any) -> list[np.ndarray]:
    """A list of levels. One flat list stands for a single level."""
    if type(levels) is np.ndarray and levels.ndim == 1 and not levels.dtype.hasobject:
        return [whole_numbers(where, what, levels)]
    if is_gpu(levels := value_of(levels)):
        levels = levels.get()
    if isinstance(levels, (str, bytes, dict, set)) or not np.iterable(levels):
        raise InputTypeError(f"{where}: {what} must be a list of lists of whole numbers, got {levels!r:.80}.")
    if not isinstance(levels, np.ndarray):
        levels = list(levels)
    nested = len(levels) > 0 and np.iterable(levels[0])
    return [whole_numbers(where, what, level) for level in (levels if nested else [levels])]


def _lengths_hint(numbers: np.ndarray, count: int | None) -> str:
    if (numbers < 0).any() or count not in (None, numbers.sum(dtype=np.float64)):
        return ""
    return (
        f"If these are lengths, use LoD.from_lengths({brief(numbers)}), "
        f"which gives the offsets {brief(running_total(numbers))}."
    )


def check_offsets(where: str, what: str, offsets: np.ndarray, count: int | None, reason: str) -> None:
    """Offsets start at 0, never decrease and end at `count`, and `reason` says why in the error."""
    if len(offsets) == 0:
        raise InputError(f"{where}: {what} must not be empty. A batch of no sequences has the offsets [0].")
    advice = ""
    if offsets[0] != 0:
        problem = f"must start at 0, got {brief(offsets)}."
    elif np.count_nonzero(falls := offsets[1:] < offsets[:-1]):
        at = falls.argmax()
        problem = f"must never decrease, but {offsets[at]} is followed by {offsets[at + 1]}."
        if (offsets[at + 1 :] == offsets[-1]).all() and offsets[-1] <= 0:
            problem += f" If the rest only fills them out to a fixed size, give {brief(offsets[: at + 1])}."
    elif count is not None and offsets[-1] != count:
        problem = f"ends at {offsets[-1]}, but {reason}"
        if offsets[-1] < count:
            problem += (
                f" If these are only the starts, add the end: {brief(np.append(offsets, count))}."
                f" If what follows {offsets[-1]} is padding, delete it."
            )
            advice = f"That leaves the rows [:{offsets[-1]}]. "
    else:
        return
    raise InputError(f"{where}: {what} {problem}", (advice + _lengths_hint(offsets, count)).strip())


def check_levels(where: str, what: str, levels: list[np.ndarray], rows: int | None) -> None:
    """The last level counts rows; every other level counts the sequences of the next."""
    if len(levels) == 1 and 0 < len(levels[0]) <= 64:  # for so few, plain Python is faster than NumPy
        numbers = levels[0].tolist()
        if numbers[0] == 0 and numbers == sorted(numbers) and rows in (None, numbers[-1]):
            return
    count, reason = rows, f"x has {rows} rows. The last offset must equal the row count."
    for depth in reversed(range(len(levels))):
        name = what if len(levels) == 1 else f"level {depth} of {what}"
        check_offsets(where, name, levels[depth], count, reason)
        count = len(levels[depth]) - 1
        reason = (
            f"level {depth} has {count} sequences. Outer offsets count the next level's sequences, not rows."
        )


def lengths_to_levels(where: str, lengths: Any, rows: int | None) -> list[np.ndarray]:
    """Running totals of each level of `lengths`, which must account for all `rows`."""
    levels, count, unit = [], rows, "rows"
    for level in reversed(levels_of(where, "lengths", lengths)):
        if (level < 0).any():
            raise InputError(f"{where}: lengths cannot be negative, got {brief(level)}.")
        if level.sum(dtype=np.float64) >= 2**62:
            raise InputError(f"{where}: the lengths {brief(level)} add up to more than 2**62.")
        offsets = running_total(level)
        if count is not None and offsets[-1] != count:
            fits = len(level) and level[0] == 0 and level[-1] == count and (np.diff(level) >= 0).all()
            raise InputError(
                f"{where}: the lengths {brief(level)} add up to {offsets[-1]}, but there are {count} {unit}.",
                "If these are offsets, give them as offsets: LoDTensor(data, offsets)." if fits else "",
            )
        levels.append(offsets)
        count, unit = len(level), "sequences in the next level"
    return levels[::-1]
