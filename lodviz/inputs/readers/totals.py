"""Find the rows that add up other rows. The numbers show them, so it works in any language."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lodviz.inputs.readers.names import TOTAL
from lodviz.inputs.readers.numbers import as_text, codes_of
from lodviz.inputs.readers.request import ChoiceNeeded, shown
from lodviz.inputs.readers.roles import Roles

# Rows may add up by chance, as 1, 2, 3 do. These are the odds against chance that a total needs:
_WITH_ODD_ID = 4  # its id looks unlike the other ids
_WITH_OWN_ID = 15  # no other row has its id
_WITH_SHARED_ID = 1000
TotalRows = tuple[Any, ...]  # the totals' rows, then the start and the end of the rows that each adds up


def rows_to_keep(roles: Roles, ids: list[np.ndarray]) -> np.ndarray | None:
    """Whether each row is data, or None if all are. `ids` has the codes of each column of ids."""
    cells, choice = roles.cells, roles.request.totals
    values = [cells[i] for i in roles.values[:20] if i not in cells.lists]
    if choice is False or not values or cells.rows < 2:
        return None
    columns = cells.ids or ([0] if cells.kinds[0] == "text" and 0 not in cells.lists else [])
    kept = np.ones(cells.rows, bool)
    for i, codes in zip(columns, ids or [codes_of(as_text(cells.table.columns[i])) for i in columns]):
        *others, last = as_text(cells.table.columns[i][-1000:]).to_pylist()
        is_odd = (len(last), last.isdigit()) not in {(len(text), text.isdigit()) for text in others}
        kept[_totals(values, codes, is_odd)] = False
        kept[-1] &= not TOTAL.fullmatch(last) or last in others
    if not columns:
        kept[_totals(values, np.zeros(cells.rows), False)] = False
    if kept.all():
        return None
    if choice is None:
        row = int(kept.argmin())
        name = "".join(f" ({shown(cells.text(i, row))})" for i in columns[-1:])
        answers = {"leave totals out": {"totals": True}, "read it as data": {"totals": False}}
        raise ChoiceNeeded(f"{cells.table.place(row)}{name} looks like a row of totals.", answers)
    return kept


def _totals(values: list[np.ndarray], ids: np.ndarray, last_is_odd: bool) -> np.ndarray:
    for layout, needed in _layouts(ids, last_is_odd):
        rows, _, ends = layout
        filled = [x for x in values if not np.isnan(x[rows]).all()]
        odds = [_odds(x, layout, may_be_mean=needed == _WITH_ODD_ID) for x in filled]
        if np.prod([each for each in odds if each]) >= (needed if all(odds) else _WITH_SHARED_ID):
            # What follows the last total is a grand total, a mean or the like.
            return np.r_[rows, np.arange(max(rows[-1] + 1, ends[-1]), len(ids))]
    return np.array([], int)


def _layouts(ids: np.ndarray, last_is_odd: bool) -> Iterator[tuple[TotalRows, int]]:
    """The places where a spreadsheet puts its totals, each with the odds that it needs."""
    count = len(ids)
    ends = np.r_[np.flatnonzero(ids[1:] != ids[:-1]) + 1, count]
    is_lone = np.diff(ends, prepend=0) == 1
    # A total below or above each id's rows. It has that id or one of its own, and a grand total may follow.
    for bounds, below in (ends, True), (ends[:-1], True), (ends, False):
        own_ids = is_lone[int(below) : len(bounds) : 2].all() and len(bounds) % 2 == 0
        for stops in [bounds, bounds[1::2]] if own_ids else [bounds]:
            starts = np.r_[0, stops[:-1]]
            if len(stops) > 1 and (stops - starts).min() > 1 and stops[-1] >= count - 1:
                yield (stops - 1, starts, stops - 1) if below else (starts, starts + 1, stops), _WITH_OWN_ID
    # A total of everything, among the last three rows or in the first.
    for row in range(max(count - 3, 1), count):
        if all((ids == each).sum() == 1 for each in ids[row:]):
            is_odd = last_is_odd and row == count - 1
            yield ([row], [0], [row]), _WITH_ODD_ID if is_odd else _WITH_OWN_ID * 4 ** (count - 1 - row)
    yield ([count - 1], [0], [count - 1]), _WITH_SHARED_ID
    yield ([0], [1], [count]), _WITH_OWN_ID if (ids == ids[0]).sum() == 1 else _WITH_SHARED_ID


def _odds(x: np.ndarray, layout: TotalRows, may_be_mean: bool) -> float:
    """Roughly the odds against the rows adding up by chance. 0 if they do not add up."""
    odds = 1.0
    for row, start, end in zip(*layout):
        parts, total = x[start:end], float(x[row])
        added, sample = parts.sum(dtype=float, where=parts == parts), np.nan_to_num(np.r_[parts[:999], total])
        if not (np.isfinite(added + total) and 0 < np.abs(sample).max() < 1e18):
            return 0
        scale = 1e6 if np.abs(sample).max() < 1e9 else 1
        unit = max(np.gcd.reduce(np.rint(sample * scale).astype(np.int64)), 1) / scale
        # A sheet rounds what it shows, so its decimals may be a little off.
        slack = max(1e-6 * abs(total), 1.01 * unit * len(parts) ** 0.5 / 2 if unit <= 0.01 else 0)
        if abs(added - total) <= slack:
            odds *= np.abs(sample).sum() / 2 / max(unit, slack) if np.count_nonzero(parts) > 1 else 1
        elif may_be_mean and unit < 0.5 and len(parts) > 2 and abs(added / len(parts) - total) <= unit * 0.51:
            odds *= np.ptp(sample) / unit / 25
        else:
            return 0
        odds = min(odds, 1e9)
    return odds
