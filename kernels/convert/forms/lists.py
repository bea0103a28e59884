"""The forms that are lists of numbers. Each reader returns the lengths, and adds to `doubts`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...tensor.lod import LoD
from ...tensor.offsets import brief, running_total, whole_numbers
from .remarks import Remark, ambiguity, refusal

_INT32_MAX = 2**31 - 1


def on_host(values: Any) -> Any:
    """A torch tensor as an array, whatever its device and precision. Anything else as it is."""
    if not hasattr(values, "detach"):
        return values
    return (values.double() if values.is_floating_point() else values).detach().cpu().numpy()


def flat(values: Any, name: str, about: str = "values") -> np.ndarray:
    """One list of whole numbers. A packed batch often comes with a leading axis of 1."""
    values = on_host(values)
    if _has_rows(values) and len(values) == 1:
        values = on_host(values[0])
    try:
        return whole_numbers("translate", name, values)
    except ValueError as error:
        raise refusal(str(error).removeprefix("translate: "), about=about) from None


def _has_rows(values: Any) -> bool:
    listed = isinstance(values, (list, tuple)) or getattr(values, "ndim", 0) > 0
    return listed and len(values) > 0 and np.ndim(values[0]) == 1


def packs(values: Any, name: str) -> list[np.ndarray]:
    """Each row of a batch of packed rows. One flat list is one pack."""
    values = on_host(values)
    if not _has_rows(values):
        return [flat(values, name)]
    if len(values) > 1 and all(len(row) == 1 for row in values):
        raise refusal(f"{name} are a column, which may be one list or many. Give them as one flat list.")
    return [flat(row, name) for row in values]


def pack_by_pack(
    read: Callable[[np.ndarray, str, list[Remark]], np.ndarray],
    rows: list[np.ndarray],
    name: str,
    doubts: list[Remark],
) -> np.ndarray:
    """The sequences of every pack, in order. No sequence runs on from one pack into the next."""
    lengths, other_lengths = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    first: dict[bool, Remark] = {}  # a thousand packs would say the same a thousand times
    for index, row in enumerate(rows):
        found: list[Remark] = []
        lengths.append(read(row, name if len(rows) == 1 else f"{name}[{index}]", found))
        other_lengths.append(next((doubt.other.lengths for doubt in found if doubt.other), lengths[-1]))
        for doubt in found:
            first.setdefault(doubt.ambiguous, doubt)
    if True in first:
        first[True] = replace(first[True], other=LoD.from_lengths([np.concatenate(other_lengths)]))
    doubts += first.values()
    return np.concatenate(lengths)


def runs(numbers: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of each run in which the numbers rise by `gap`."""
    starts = np.flatnonzero(np.r_[True, np.diff(numbers) != gap][: len(numbers)])
    return starts, np.diff(starts, append=len(numbers))


def _leading(flags: np.ndarray) -> int:
    """How many flags at the start are true."""
    return int(np.r_[flags, False].argmin())


def from_lengths(values: Any, name: str, doubts: list[Remark]) -> np.ndarray:
    given = on_host(values)
    try:
        shares = np.asarray(given).ravel()
    except (TypeError, ValueError):  # on the GPU, or ragged
        shares = np.zeros(0)
    if shares.dtype.kind == "f" and len(shares) and ((shares > 0) & (shares <= 1)).all():
        fact = (
            f"The lengths {brief(shares)} look relative: shares of the padded length, as in SpeechBrain. "
            "If they are, multiply them by that length and round."
        )
        if (shares < 1).any():
            raise refusal(fact)
        doubts.append(ambiguity(f"{fact} If they are not, give them as whole numbers.", None))
    lengths = flat(given, name)
    if (lengths < 0).any():
        raise refusal(f"Lengths cannot be negative, got {brief(lengths)}.")
    if lengths.sum(dtype=np.float64) >= 2**62:
        raise refusal(f"The lengths {brief(lengths)} add up to more than 2**62.")
    return lengths


def from_offsets(values: Any, name: str, doubts: list[Remark]) -> np.ndarray:
    # Several lists of offsets are the levels of a LoD. Several of cu_seqlens are packs.
    rows = packs(values, name) if name == "cu_seqlens" else [flat(values, name)]
    return pack_by_pack(_between_offsets, rows, name, doubts)


def _between_offsets(offsets: np.ndarray, name: str, doubts: list[Remark]) -> np.ndarray:
    if len(offsets) == 0:
        raise refusal(f"{name} must not be empty. A batch of no sequences has the offsets [0].")
    last, repeats = offsets[-1], _leading(offsets[::-1] == offsets[-1])
    # Compiled models want one shape for every batch, so the list is filled out with an impossible offset.
    impossible = last < 0 or (last == 0 and offsets.any()) or (last == _INT32_MAX and repeats > 1)
    real = offsets[:-repeats] if impossible and repeats < len(offsets) else offsets
    if real[0] != 0:
        problem = f"{name} must start at 0, got {brief(offsets)}."
    elif (falls := real[1:] < real[:-1]).any():
        at = falls.argmax()
        problem = f"{name} must never decrease, but {real[at]} is followed by {real[at + 1]}."
    else:
        if len(real) < len(offsets):
            fact = f"{name} look filled out to a fixed size with {last}, so only {brief(real)} was read."
            doubts.append(Remark(fact))
        elif name != "offsets" and last and repeats > 2:
            fact = (
                f"{name} end by repeating {last}. That may be {repeats - 1} empty sequences, "
                "or may only fill the list out to a fixed size."
            )
            doubts.append(ambiguity(fact, np.diff(real[: 1 - repeats])))
        return np.diff(real)
    if (offsets < 0).any():
        raise refusal(problem)
    as_lengths = brief(running_total(offsets))
    raise refusal(f"{problem} As lengths, they would give the offsets {as_lengths}.", fits="lengths")


def _without_negative_ends(numbers: np.ndarray, name: str, doubts: list[Remark]) -> tuple[np.ndarray, int]:
    """A pack without the padding that negative numbers mark, and the row at which it then starts."""
    start = _leading(numbers < 0)
    real = numbers[start : len(numbers) - _leading(numbers[::-1] < 0)]
    if (real < 0).any():
        raise refusal(f"{name} count from 0, but row {start + (real < 0).argmax()} has {real[real < 0][0]}.")
    if len(real) < len(numbers):
        fact = f"Negative {name} were taken for padding, which leaves {len(real)} of the {len(numbers)} rows."
        doubts.append(Remark(fact))
    return real, start


def from_sequence_ids(values: Any, name: str, doubts: list[Remark]) -> np.ndarray:
    rows = packs(values, name)

    def count(ids: np.ndarray, name: str, doubts: list[Remark]) -> np.ndarray:
        ids, start = _without_negative_ends(ids, name, doubts)
        if (falls := np.diff(ids) < 0).any():
            at = falls.argmax()
            problem = f"{name} must never decrease, but {ids[at]} is followed by {ids[at + 1]} at row"
            problem += f" {start + at + 1}."
            if not ids[at + 1 :].any():
                raise refusal(f"{problem} The zeros may be padding after documents.", fits="document_mask")
            raise refusal(f"{problem} Sort the rows by id, so that each sequence's are adjacent.")
        # Of several packs, each may count afresh or go on from the last.
        return np.bincount(ids - ids[:1] if len(rows) > 1 else ids)

    lengths = pack_by_pack(count, rows, name, doubts)
    empty = np.count_nonzero(lengths == 0)
    if len(lengths) and (lengths[0] == 0 or empty > len(lengths) - empty):
        start = _leading(lengths == 0)
        seen = f"start at {start}" if start else "skip most numbers"
        fact = (
            f"{name} count from 0, but these {seen}, so {empty:,} of the {len(lengths):,} sequences "
            f"{'is' if empty == 1 else 'are'} empty. The ids may be labels, or count from 1."
        )
        doubts.append(ambiguity(fact, lengths[lengths > 0], "document_mask"))
    return lengths


def from_position_ids(values: Any, name: str, doubts: list[Remark]) -> np.ndarray:
    rows = packs(values, name)
    # The numbers that sequences of several rows count from, in each pack.
    origins = [row[starts[lengths > 1]] for row in rows for starts, lengths in [runs(row, gap=1)]]
    may_be_padded = len({len(row) for row in rows}) == 1  # padding would have made the rows equally long
    one_sequence_a_row = len(rows) > 1 and all(len(each) <= 1 for each in origins)
    counts_from_one = any((each == 1).any() for each in origins)

    def padding(positions: np.ndarray, single_rows: int, on_left: bool) -> int:
        """How many rows at the start of `positions` may be padding: single rows that share one number."""
        rows = _leading(positions[:single_rows] == positions[:1])
        is_filler = rows and positions[0] == 1 and not counts_from_one  # transformers fills with 1
        return rows if may_be_padded and (rows > 1 or is_filler or (on_left and one_sequence_a_row)) else 0

    def read(positions: np.ndarray, name: str, doubts: list[Remark]) -> np.ndarray:
        positions, first = _without_negative_ends(positions, name, doubts)
        if (jumps := np.diff(positions) > 1).any():
            at = jumps.argmax() + 1
            raise refusal(
                f"{name} must go up by 1 within each sequence, but row {first + at} has {positions[at]} "
                f"after {positions[at - 1]}."
            )
        starts, lengths = runs(positions, gap=1)
        head = padding(positions, _leading(lengths == 1), on_left=True)
        tail = padding(positions[::-1], _leading(lengths[::-1] == 1), on_left=False)
        if head == len(positions):  # one number all along: either single rows, or one row and its padding
            head, tail = 0, max(head - 1, 0) * one_sequence_a_row * any(map(len, origins))
        # The pack may have been cut from the middle of its first sequence. The others should start alike.
        odd = positions[starts[1:]] != positions.min(initial=_INT32_MAX)
        if head or tail:
            end, count = ("tail", tail) if tail else ("head", head)
            single = "a sequence of one row" if count == 1 else f"{count} sequences of one row each"
            fact = f"The {end} of {name} may be padding, or it may be {single}."
            doubts.append(ambiguity(fact, lengths[head : len(lengths) - tail]))
        elif odd.any():
            at = starts[1:][odd][0]
            fact = (
                f"{name} restart from different numbers, such as {positions[at]} at row {first + at}. "
                "That may begin a sequence, or may be a position used twice within one."
            )
            doubts.append(ambiguity(fact, np.diff(starts[np.r_[True, ~odd]], append=len(positions))))
        return lengths

    return pack_by_pack(read, rows, name, doubts)


def from_batch_sizes(values: Any, order: Any) -> np.ndarray:
    sizes = flat(values, "batch_sizes")
    if (sizes < 1).any() or (np.diff(sizes) > 0).any():
        raise refusal(f"batch_sizes must be positive and never increase, got {brief(sizes)}.")
    running = int(sizes.max(initial=0))
    if order is None and (sizes != running).any():
        raise refusal(
            "batch_sizes do not determine which sequence has which length.",
            "Give order, the sequences from longest to shortest. "
            f"If they are sorted already, it is range({running}).",
            about="order",
        )
    order = np.arange(running) if order is None else flat(order, "order", "order")
    if len(order) < running or (np.sort(order) != np.arange(len(order))).any():
        last = max(running, len(order)) - 1
        fact = f"The order must name each sequence from 0 to {last} once, got {brief(order)}."
        raise refusal(fact, about="order")
    lengths = np.empty_like(order)
    # The sequence of rank r runs for as many steps as have more than r rows.
    lengths[order] = np.searchsorted(-sizes, -np.arange(len(order)))
    return lengths
