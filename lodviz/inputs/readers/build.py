"""Make the tensor from a table and its columns' roles, whatever the format was."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import numbers, signs
from lodviz.inputs.readers.cells import Cells
from lodviz.inputs.readers.names import BOUNDARIES, ID_NAME, TOTAL, usual_role
from lodviz.inputs.readers.numbers import as_text
from lodviz.inputs.readers.request import ChoiceNeeded, listed, shown
from lodviz.inputs.readers.roles import Roles, cut_by, real_steps
from lodviz.inputs.readers.steps import Steps, grouped, id_codes
from lodviz.inputs.readers.table import Table


@dataclass(frozen=True)
class Reading:
    tensor: K.LoDTensor
    roles: Roles
    rows: np.ndarray | slice | None  # if a row of the table is a step, the one behind each row of the tensor
    ids: Iterable[str]  # of the innermost sequences, if the file names them. Made only when iterated
    warning: str  # what was left out, since it cannot be a value


def build(roles: Roles) -> Reading:
    cells, table, request = roles.cells, roles.cells.table, roles.cells.request
    in_lists = {i in cells.lists for i in roles.values}
    if len(in_lists) > 1:
        raise K.InputError("Columns of lists cannot be read together with those of single values.")
    ids, rows = cells.ids, None
    if in_lists == {True}:
        x, starts = _from_lists(roles)
        names = (i for i in roles.unused if ID_NAME.fullmatch(table.names[i]) or table.header is False)
        ids = ids or [i for i in names if i not in cells.lists][:1]
    elif request.wide:
        x, starts = _from_wide_rows(roles), np.arange(cells.rows)
    else:
        steps = _rows(roles)
        roles.check_values(steps)
        x, rows = K.LoDTensor(_values(roles, steps.index), steps.lod), steps.index
        starts = steps.stored_at(x.lod.offsets[:-1][x.lod.lengths > 0])
    limits.check_tensor(x.shape[0], math.prod(x.shape[1:]), len(x.lod), max(map(len, x.lod)) - 1)
    left_out = [i for i in roles.unused if i not in ids and cells.kinds[i] != "dates"]
    warning = f"Left out, as they cannot be values here: {listed(table.names[i] for i in left_out)}."
    labels = _labels(table, ids, starts) if len(starts) == x.lod.sequences else ()
    return Reading(x, roles, rows, labels, warning * bool(left_out and request.columns is None))


def _rows(roles: Roles) -> Steps:
    """The table's rows as steps: grouped by their ids, without totals or padding, and in order."""
    cells, table, request = roles.cells, roles.cells.table, roles.cells.request
    if len(set(cells.ids)) < len(cells.ids):
        raise K.InputError(f"The ids name a column twice: {listed(request.by or ())}. Name each once.")
    if request.by is None and not _are_blocks(cells):
        likely = [i for i, name in enumerate(table.names) if ID_NAME.fullmatch(name)] or roles.unused or [0]
        answers = {f"group the rows by {shown(table.names[likely[0]])}": {"by": table.keys(likely[:1])}}
        answers |= {"make the table one sequence": {"by": []}, "make each row one": {"wide": True}}  # type: ignore[dict-item]
        raise ChoiceNeeded(f"Say which column tells the sequences apart: {listed(table.names)}.", answers)
    codes = [id_codes(cells, i) for i in cells.ids]
    steps = grouped(cells, codes)
    if request.totals is not False and len(totals := _totals(roles, codes)):
        if not request.totals:
            row = int(totals[0])
            name = "".join(f" ({shown(text)})" for text in _labels(table, cells.ids or [0], totals[:1]))
            answers = {"leave totals out": {"totals": True}, "read it as a step": {"totals": False}}  # type: ignore[dict-item]
            raise ChoiceNeeded(f"{table.place(row)}{name} looks like a row of totals.", answers)
        kept = ~np.isin(np.arange(cells.rows), totals)
        codes = [np.asarray(pa.array(code[kept]).dictionary_encode().indices) for code in codes]
        steps = grouped(cells, codes, kept.sum())
        steps = replace(steps, index=np.flatnonzero(kept)[steps.index])
    return _in_order(roles, _unpadded(roles, steps))


def _are_blocks(cells: Cells) -> bool:
    """Whether blank lines part the sequences. They may be double spacing, or disagree with the ids."""
    table = cells.table
    if not 0 < len(table.blocks) < cells.rows - 1:
        return False
    first = np.asarray(as_text(table.columns[0]).dictionary_encode().indices)
    is_id = ID_NAME.fullmatch(table.names[0]) or (cells.kinds[0] == "text" and (np.diff(first) >= 0).all())
    starts = np.flatnonzero(np.diff(first)) + 1
    return not is_id or len(starts) == cells.rows - 1 or np.array_equal(starts, table.blocks)


def _totals(roles: Roles, codes: list[np.ndarray]) -> np.ndarray:
    cells = roles.cells
    values = [cells[i] for i in roles.values[:20] if i not in cells.lists]
    words = cells.ids or [0] * (cells.kinds[0] == "text" and 0 not in cells.lists)
    found = [np.array([], int)]
    pairs: Iterable[Any] = zip(words or [None], codes or [None])  # type: ignore[list-item]
    for i, ids in pairs if values and cells.rows > 1 else ():
        tail = [""] if i is None else as_text(cells.table.columns[i][-1000:]).to_pylist()
        if ids is None:
            ids = (
                np.zeros(cells.rows)
                if i is None
                else as_text(cells.table.columns[i]).dictionary_encode().indices
            )
        others = {(len(text), text.isdigit()) for text in tail[:-1]}
        is_odd = bool(others) and (len(tail[-1]), tail[-1].isdigit()) not in others
        found.append(signs.totals(values, np.asarray(ids), is_odd))
        if TOTAL.fullmatch(tail[-1]) and tail[-1] not in tail[:-1]:
            found.append(np.array([cells.rows - 1]))
    return np.unique(np.concatenate(found))


def _unpadded(roles: Roles, steps: Steps) -> Steps:
    """A mask that numbers the documents of a pack also cuts it."""
    roles.inverted |= roles.find_mask(steps)
    cells = roles.cells
    for i in (i for i in roles.mask if (i in cells.lists) == bool(steps.stored)):
        if (real := real_steps(steps, i, roles.inverted)) is None:
            raise K.InputError(f"The mask {shown(cells.table.names[i])} must hold 0 or 1 for each step.")
        steps = steps.only(real)
        if steps[i].max(initial=0) > 1:
            steps = steps.cut(signs.runs(steps, steps[i], 0))
    return steps


def _in_order(roles: Roles, steps: Steps) -> Steps:
    if keys := [i for i in roles.order if i in steps]:
        steps = steps.sorted_by(keys)
    roles.find_order(steps)
    return steps


def _from_lists(roles: Roles) -> tuple[K.LoDTensor, np.ndarray]:
    """Each list is a sequence, or several. Also return the table's row for each sequence."""
    cells, request, names = roles.cells, roles.cells.request, roles.cells.table.names
    stored = cells.tensor(roles.main()).lod
    steps = _unpadded(roles, Steps(cells, stored, stored=stored))
    roles.find_boundaries(steps)
    for i in roles.boundaries:
        forms = [form for form in BOUNDARIES if form == usual_role(names[i], ())] or BOUNDARIES
        cuts = {cut.lod: cut for form in forms if (cut := cut_by(steps, i, form, roles.main()))}
        if len(cuts) != 1:
            problem = "in more than one way. Rename it, as lengths or offsets" if cuts else "in no way"
            raise K.InputError(
                f"As boundaries, {shown(names[i])} fits {shown(names[roles.main()])} {problem}."
            )
        [steps] = cuts.values()
    steps = _in_order(roles, steps)
    roles.check_values(steps)
    if cells.table.needs_boundaries and not roles.mask + roles.boundaries:
        answers = {"make each row a sequence": {"wide": True}, "make them all one": {"wide": False}}
        raise ChoiceNeeded(
            f"The file does not say where its sequences start: it holds {listed(names)}.", answers
        )
    if odd := [i for i in roles.values if cells.tensor(i).lod != stored]:
        raise K.InputError(f"The lists in {shown(names[odd[0]])} have other lengths. Choose one column.")
    limits.check_tensor(steps.lod.rows, sum(math.prod(cells[i].shape[1:]) for i in roles.values))
    parts = [cells[i][steps.index] for i in roles.values]
    data = parts[0] if len(parts) == 1 else np.column_stack([part.reshape(len(part), -1) for part in parts])
    for i, part in zip(roles.values, parts):
        if data.dtype.kind == "f" and not numbers.are_exact(part):
            raise K.InputError(f"Column {shown(names[i])} would be rounded beside the others. Read it alone.")
    x, rows = K.LoDTensor(np.require(data, requirements="W"), steps.lod), np.arange(len(stored[0]) - 1)
    if request.by is None or request.wide:
        _require_used(roles, lists=True)
        return (K.LoDTensor(x.data, list(x.lod)[len(x.lod) - len(stored) :]), rows)
    # Rows that share an id: their lists are one sequence's steps if equally long, or else nest in it.
    groups = _rows(roles)
    rows, outer = rows[groups.index], [np.diff(level) for level in groups.lod]
    x = x if isinstance(groups.index, slice) else x[rows]
    inner = [np.diff(level) for level in x.lod]
    if cells.ids and (outer[-1] == 1).all():  # the ids only name the rows
        return K.LoDTensor.from_lengths(x.data, [*outer[:-1], *inner]), rows
    if len(inner) == 1 and x.data.size == len(x.data) > 0 and np.ptp(inner[0]) == 0:
        starts = groups.lod.offsets[:-1][groups.lod.lengths > 0]
        return K.LoDTensor.from_lengths(x.data.reshape(len(x), -1), outer), rows[starts]
    return K.LoDTensor.from_lengths(x.data, [*outer, *inner]), rows


def _require_used(roles: Roles, lists: bool) -> None:
    for i in roles.order + roles.mask:
        if not (lists and i in roles.cells.lists):
            name = shown(roles.cells.table.names[i])
            raise K.InputError(f"Each row is a sequence here, so {name} cannot be its order or its mask.")


def _from_wide_rows(roles: Roles) -> K.LoDTensor:
    _require_used(roles, lists=False)
    roles.check_values(None)
    filled = ~roles.cells.missing(roles.values)
    real = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
    return K.LoDTensor.from_lengths(_values(roles, slice(None), real)[real, None], [real.sum(axis=1)])


def _values(roles: Roles, rows: np.ndarray | slice, needed: np.ndarray | None = None) -> np.ndarray:
    """These rows of the values: float32 if the file stores them all so, and float64 otherwise."""
    cells, table, columns = roles.cells, roles.cells.table, roles.values
    single = all(table.columns[i].type == pa.float32() for i in columns)
    count = cells.rows if isinstance(rows, slice) else len(rows)
    limits.check_tensor(count, len(columns))
    values = np.empty((count, len(columns)), np.float32 if single else np.float64)
    for col, i in enumerate(columns):
        values[:, col] = cells[i][rows]
    wrong = np.isnan(values) & (True if needed is None else needed)
    if wrong.any():
        step, col = divmod(int(wrong.argmax()), len(columns))
        row = int(np.arange(cells.rows)[rows][step])
        text = as_text(table.columns[columns[col]][row : row + 1])[0].as_py()
        more = " If the row is a note, units or a second header, delete it." * bool(wrong[step].all())
        error = numbers.not_a_number(cells.where(columns[col], row), text, cells.request.decimal, more)
        ends = (missing := cells.missing(columns))[:, 1:] >= missing[:, :-1]
        if needed is None and ends.all() and missing[:, -1].any() and len(columns) > 1:
            error.answers = error.answers or {"make each row one sequence (a wide table)": {"wide": True}}
        raise ChoiceNeeded(error.message, error.answers, columns[col])
    if not max(-values.min(initial=0), values.max(initial=0)) < 2**53:
        for i in columns:
            for row in np.flatnonzero(np.abs(cells[i]) >= 2**53).tolist():
                text = as_text(table.columns[i][row : row + 1])[0].as_py()
                if text.lstrip("+-").isdecimal() and int(text) != float(text):
                    raise K.InputError(f"{cells.where(i, row)} holds {text}, which a float would round.")
    return values


def _labels(table: Table, ids: Sequence[int], rows: np.ndarray) -> Iterator[str]:
    """The ids in these rows. A nested one follows its parents', as in "doc7 / 2"."""
    yield from map(" / ".join, zip(*(as_text(table.columns[i].take(rows)).to_pylist() for i in ids)))
