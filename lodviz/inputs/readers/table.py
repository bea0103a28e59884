"""A table with one row a step, whatever file it came from, and its grouping into sequences."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import cells
from lodviz.inputs.readers.reading import (
    ChoiceNeeded,
    Name,
    Names,
    Place,
    Reading,
    Request,
    find,
    folded,
    listed,
    sentences,
    shown,
)

# What pandas calls the row numbers that it saves beside the data.
_ROW_NUMBERS = re.compile(r"|Unnamed: 0|__index_level_\d+__")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?")
_IDS_COMPARED = 100_000  # with more ids than this, nobody typed them


@dataclass(frozen=True)
class RawTable:
    names: list[str]
    columns: list[cells.Column]
    place: Place
    notation: cells.Notation = field(default_factory=cells.Notation)
    has_header: bool = True
    blocks: Sequence[int] = ()  # the rows that follow a blank line
    lists: Mapping[int, Callable[[], Reading]] = field(default_factory=dict)  # columns kept outside Arrow

    def find(self, name: Name) -> int:
        if not self.has_header and isinstance(name, str) and name not in self.names:
            raise K.InputError(
                f"The file has no header, so no column is named {shown(name)}: {self.place(0).lower()} is "
                "data already. Give columns by their position, as in by=0 for the first."
            )
        return find(name, self.names)

    def id_columns(self, by: Names) -> list[int]:
        limits.check_tensor(0, 0, levels=len(by or ()))
        ids = [self.find(name) for name in by or ()]
        if len(set(ids)) < len(ids):
            raise K.InputError(
                f"`by` names a column twice: {listed(by or ())}. Name each once, outermost first."
            )
        return ids

    def value_columns(self, ids: Sequence[int]) -> list[int]:
        """Those that hold one number a cell, less the ids and the row numbers."""
        return [
            i
            for i, (name, column) in enumerate(zip(self.names, self.columns))
            if i not in ids
            and i not in self.lists
            and not _ROW_NUMBERS.fullmatch(name)
            and cells.holds_numbers(column)
        ]

    def numbers(self, chosen: Sequence[int]) -> np.ndarray:
        limits.check_tensor(len(self.columns[0]), len(chosen))
        names, columns = [self.names[i] for i in chosen], [self.columns[i] for i in chosen]
        for name, column in zip(names, columns):
            _require_single_values(name, column)
        return cells.as_numbers(names, columns, self.place, self.notation)


def check_size(rows: int, columns: int) -> None:
    """Refuse a table too large to hold. Its id columns do not count as values."""
    limits.check("columns", columns, limits.COLUMNS, "A table has one row a step.")
    limits.check_tensor(rows, max(columns - limits.DEPTH, 1))


def group(table: RawTable, request: Request) -> Reading:
    """One sequence for each id, in order of first appearance. A sequence's rows keep the file's order."""
    rows, ids = len(table.columns[0]), table.id_columns(request.by)
    # A blank line after every row is only double spacing.
    by_blocks = request.by is None and 0 < len(table.blocks) < rows - 1
    if request.by is None and not by_blocks:
        raise ChoiceNeeded(
            "Say which column tells the sequences apart, with `by`; an empty list makes the table one "
            f"sequence. The columns are {listed(table.names)}."
            + " The file has no header, so by=0 gives the first."
            * (not table.has_header),
            "by",
            table.names,
        )
    chosen, warning = (
        _values(table, ids) if request.columns is None else (list(map(table.find, request.columns)), "")
    )
    order, lengths, labels = sequences(table, ids)
    note = _note(table, ids)
    if by_blocks:
        lengths, note = [np.diff([0, *table.blocks, rows])], "A blank line ends each sequence."
        # The blank lines may be only for the eye, where the first column could hold ids.
        if table.has_header and len(pc.unique(table.columns[0])) < rows:
            note, warning = "", sentences(warning, f"{note} If a column tells them apart, give it with `by`.")
    values = table.numbers(chosen)
    warning = sentences(warning, _totals(table, ids, values), *(_look_alikes(table, i) for i in ids))
    if order is not None:
        for column in values.T:  # one at a time, so that there is never a second copy of them all
            column[:] = column[order]
    names = [table.names[i] for i in chosen] if table.has_header else None
    return Reading(K.LoDTensor.from_lengths(values, lengths), names, note, warning, labels)


def labels_at(table: RawTable, ids: Sequence[int], rows: np.ndarray) -> Iterator[str]:
    """The ids in these rows. A nested one follows its parents', as in "doc7 / 2"."""
    yield from map(" / ".join, zip(*(cells.as_text(table.columns[i].take(rows)).to_pylist() for i in ids)))


def _note(table: RawTable, ids: list[int]) -> str:
    if not ids:
        return "With no id column, the table is one sequence."
    found = _distinct_ids(table, ids[0])
    names = listed(found[:8].to_pylist()) + f" and {len(found) - 8:,} more" * (len(found) > 8)
    return f"By {shown(table.names[ids[0]])}, in order of first appearance: {names}."


def _distinct_ids(table: RawTable, column: int) -> cells.Column:
    return pc.unique(cells.as_ids(pc.unique(table.columns[column])))


def _totals(table: RawTable, ids: list[int], values: np.ndarray) -> str:
    """A spreadsheet's last row is often its totals. Refuse one that says so, and warn of one that adds up."""
    last = len(values) - 1
    label = table.columns[ids[0] if ids else 0]
    if not last or pa.types.is_nested(label.type):
        return ""
    text = cells.as_text(label[last:])[0].as_py()
    if ids and pc.index(cells.as_text(pc.unique(label[:last])), text).as_py() >= 0:
        return ""
    if ids and _TOTAL.fullmatch(folded(text)):
        raise K.InputError(
            f"{table.place(last)} looks like a row of totals, as its id is {shown(text)}. "
            "Delete it, or give it another id if it is data."
        )
    with np.errstate(all="ignore"):
        adds_up = np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-6, atol=0)
    # 1, 2, 3 adds up by chance, so a few small numbers are no evidence.
    if _TOTAL.fullmatch(folded(text)) or (adds_up and np.count_nonzero(values[:-1]) >= 5):
        return f"{table.place(last)} was read as data, but looks like a row of totals. If it is, delete it."
    return ""


def _look_alikes(table: RawTable, column: int) -> str:
    """A sentence on two ids that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for text in _distinct_ids(table, column)[:_IDS_COMPARED].to_pylist():
        if (other := seen.setdefault(folded(text).rstrip(".,;"), text)) != text:
            return (
                f"{shown(other)} and {shown(text)} in column {shown(table.names[column])} were read as two "
                "ids. If they are one, spell them alike."
            )
    return ""


def _values(table: RawTable, ids: list[int]) -> tuple[list[int], str]:
    """The columns of numbers, and a sentence that names the rest."""
    others = [i for i in range(len(table.names)) if i not in ids]
    unnamed = [i for i in others if _ROW_NUMBERS.fullmatch(table.names[i])]
    chosen = table.value_columns(ids)
    text = [table.names[i] for i in sorted({*others} - {*unnamed, *chosen, *table.lists})]
    if not chosen:
        raise K.InputError(
            "No column of numbers is left besides the ids."
            + (f" These hold text: {listed(text)}." * bool(text))
        )
    parts = [f"Left out, as they do not hold numbers: {listed(text)}."] if text else []
    if lists := listed(table.names[i] for i in table.lists if i not in ids):
        parts.append(f"Left out, as they hold lists: {lists}. To read one, give it with `columns`.")
    parts += [f"Left out column {i + 1}, which has no name of its own." for i in unnamed[:5]]
    return chosen, sentences(*parts)


def _require_single_values(name: str, column: cells.Column) -> None:
    if pa.types.is_nested(column.type):
        raise K.InputError(f"Column {shown(name)} must have one value a cell, but it holds lists or records.")


def sequences(table: RawTable, ids: list[int]) -> tuple[np.ndarray | None, list[np.ndarray], Iterator[str]]:
    """The order that makes each sequence's rows adjacent (None if they are), the lengths, and the ids."""
    if not ids:
        return None, [np.array([len(table.columns[0])])], iter(())
    groups, lengths = _codes(table, ids[0]), []
    for i in ids[1:]:
        # An id counts within its parent: sentence 1 of one document is not sentence 1 of another.
        pairs = pa.array(groups.astype(np.int64) * len(groups) + _codes(table, i)).dictionary_encode()
        parents = np.asarray(pairs.dictionary) // len(groups)
        lengths.append(np.bincount(parents))
        groups = np.argsort(np.argsort(parents, kind="stable"))[np.asarray(pairs.indices)]
    lengths.append(np.bincount(groups))
    order = None if (groups[1:] >= groups[:-1]).all() else np.argsort(groups, kind="stable")
    starts = lengths[-1].cumsum() - lengths[-1]
    return order, lengths, labels_at(table, ids, starts if order is None else order[starts])


def _codes(table: RawTable, i: int) -> np.ndarray:
    """Each row's id as a number, counting ids in order of first appearance."""
    column = table.columns[i]
    _require_single_values(table.names[i], column)
    spellings = pc.unique(column)  # far fewer than the rows, so it is these that are tidied
    ids = cells.as_ids(spellings)
    spelling = pc.index_in(column, spellings, memory_pool=cells.POOL)
    if (blank := pc.index(ids, "").as_py()) >= 0:
        raise K.InputError(
            f"{table.place(pc.index(spelling, blank).as_py())}, column {shown(table.names[i])} is empty. "
            "Every row needs its sequence's id. If the row is a note, units or a total, delete it."
        )
    return np.asarray(pc.take(ids.dictionary_encode().indices, spelling, memory_pool=cells.POOL))
