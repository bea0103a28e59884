"""Sort each sequence's steps as the caller asks, and refuse steps that seem to be out of order."""

from dataclasses import replace
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.readers.numbers import as_text, codes_of, is_whole
from lodviz.inputs.readers.roles import Roles
from lodviz.inputs.readers.steps import Steps


def in_order(roles: Roles, steps: Steps) -> Steps:
    """Also give the role of order to each column of times, so that it is not read as a value."""
    keys = roles.table.keys
    if given := [i for i in roles.order if i in steps]:
        steps = _sorted(steps, given)
    times = [i for i in roles.undecided() if i in steps and _may_be_time(roles, steps, i)]
    keep: dict[str, Any] = {"order": []}
    if not set(times).isdisjoint(roles.values) and (rest := [i for i in roles.values if i not in times]):
        keep["columns"] = keys(rest)
    is_settled = np.zeros(len(steps.inside), bool)  # by a coarser column: a month restarts in a new year
    for i in times:
        key = min(steps.times(i), key=lambda key: (steps.goes_back(key) & ~is_settled).sum())
        back, rises = steps.goes_back(key) & ~is_settled, steps.goes_back(-key)
        if roles.request.order is None and (doubt := _doubt(steps, i, back, unread=np.isnan(key))):
            coarser = [j for j in times if j < i and is_settled.any()]
            sort = {"sort by it": {"order": keys([*coarser, i])}} if back.any() else {}
            roles.ask(i, f"may give the order of the steps, {doubt}", sort | {"keep the file's order": keep})
        if (rises != steps.inside).any():
            is_settled |= rises
        if i in roles.values and not (roles.usual[i] == "order" and rises.any() and not back.any()):
            roles.ask_if_value(i, "may be the time of each step")
        if roles.values != [i]:
            roles.assign(i, roles.order)
    return steps


def _doubt(steps: Steps, i: int, back: np.ndarray, unread: np.ndarray) -> str:
    """Why a column of times may not be in order, or "". `unread` marks the steps whose time is not known."""
    cells = steps.cells
    if back.any():
        return f"and it goes back at {cells.table.place(steps.row_of(back.argmax() + 1)).lower()}"
    if unread.any() and cells.kinds[i] == "dates" and steps.inside.any():
        return f"but {cells.table.place(steps.row_of(unread.argmax())).lower()} has no date like 2024-02-01"
    if unread.any() and cells.kinds[i] == "text" and i not in cells.lists:  # such as "before" and "after"
        words = codes_of(as_text(cells.table.columns[i]))[steps.index]
        return "and its words are not in one order" if steps.goes_back(words).any() else ""
    return ""


def _sorted(steps: Steps, columns: list[int]) -> Steps:
    """Steps with equal keys keep the file's order."""
    keys = {i: steps.times(i) for i in columns}
    for i, (key, *_) in keys.items():
        if key.shape != (steps.lod.rows,) or np.isnan(key).any():
            where = steps.cells.where(i, steps.row_of(np.isnan(key).argmax()))
            raise K.InputError(f"{where} gives no order: it must be a number, or a date like 2024-02-01.")
    day_first, month_first = (
        np.lexsort([*(key[reading] for key in reversed(keys.values())), steps.lod.row_ids])
        for reading in (0, -1)
    )
    if (day_first != month_first).any():
        raise K.InputError("The dates sort differently if the day or the month is first. Write 2024-02-01.")
    return replace(steps, index=steps.stored_at(day_first))


def _may_be_time(roles: Roles, steps: Steps, i: int) -> bool:
    kind, usual = roles.cells.kinds[i], roles.usual[i]
    if kind != "numbers":
        return kind == "dates" or usual == "order"
    x = steps[i]
    if usual or x.ndim > 1:
        return usual == "order" and x.ndim == 1
    if not steps.inside.any() or not 0 <= x.min() < x.max() < np.inf:
        return False
    return _look_like_dates(x) or _look_like_a_clock(steps, x.astype(float))


def _look_like_dates(x: np.ndarray) -> bool:
    """Whether numbers are like 202603, 20260309 or 202603091015, or are the time since 1970."""
    low, high = float(x.min()), float(x.max())
    if any(0.9 * 10**digits < low and high < 2.2 * 10**digits for digits in (9, 12, 15, 18)):
        return True
    for after_month in 0, 2, 4, 6, 8:  # digits
        if low / 10**after_month >= 190001 and high / 10**after_month < 210013 and is_whole(x):
            months = x // 10**after_month % 100
            return bool(((months >= 1) & (months <= 12)).all())
    return False


def _look_like_a_clock(steps: Steps, x: np.ndarray) -> bool:
    """Whether numbers rise through each sequence as a clock does, once they are sorted."""
    lod, pairs, back = steps.lod, steps.inside.sum(), steps.goes_back(x).sum()
    rises, changes = steps.goes_back(-x).sum(), np.diff(x)
    go_one_way = pairs == rises + back and min(rises, back) <= max(1, pairs / 10)
    # Of n steps in random order, the number that rise has a variance of (n + 1) / 12.
    is_no_chance = pairs >= 8 and abs(rises - back) / 2 >= 3 * ((lod.rows + lod.sequences) / 12) ** 0.5
    if go_one_way and is_no_chance and changes.min() < 0 < changes.max():  # they start again
        gaps = np.abs(changes[steps.inside][:99])
        if pairs >= 20 or len(np.unique(gaps.round(9))) > len(gaps) / 2:  # short examples count up evenly
            return True
    if lod.sequences > 2 and pairs > 2 and not is_whole(x) and (steps.counts(x == 0) == 1).all():
        return True  # each sequence has one time 0
    at = lod.lengths.argmax()
    longest = np.sort(x[lod.offsets[at] : lod.offsets[at + 1]])
    gaps = np.diff(longest)
    is_even = np.ptp(gaps) <= 1e-6 * gaps[0]
    are_years = x.min() >= 1900 and x.max() <= 2100 and is_whole(x)
    if pairs < 2 or not gaps.all() or not (is_even or are_years or np.isin(x[:99], longest).all()):
        return False  # the longest sequence alone rules out most columns, and saves sorting them
    if lod.sequences == 1:
        return bool(are_years or (is_even and longest[0] <= 1 and len(x) > 4 and back))
    rising = x[np.lexsort((x, lod.row_ids))]
    gaps = np.diff(rising)[steps.inside]
    if (rising == longest[lod.positions]).all() or (are_years and gaps.all()):
        return True  # every sequence starts with the same times, or has each year once
    # Values that count up in order are common in examples. Shuffled, they are a counter.
    is_shuffled = back > 0 and (len(np.unique(x)) < len(x) or (gaps[0] == 1 and not (np.diff(x) < 0).all()))
    return bool(is_shuffled and pairs > 2 and np.allclose(gaps, gaps[0]))
