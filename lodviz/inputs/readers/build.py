"""Make the tensor from a table and its columns' roles, whatever the format was."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import numbers
from lodviz.inputs.readers.boundaries import cut_at_boundaries
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.masks import without_padding
from lodviz.inputs.readers.names import ID_NAME
from lodviz.inputs.readers.numbers import as_text, codes_of
from lodviz.inputs.readers.order import in_order
from lodviz.inputs.readers.request import ChoiceNeeded, listed
from lodviz.inputs.readers.roles import Roles
from lodviz.inputs.readers.steps import Steps, grouped, id_codes
from lodviz.inputs.readers.totals import rows_to_keep


@dataclass(frozen=True)
class FileTensor:
    tensor: K.LoDTensor
    rows: np.ndarray | slice | None  # in a table of steps, the table's row behind each row of the tensor
    ids: Iterable[str]  # of the innermost sequences, if the file names them. Made only when iterated
    left_out: list[str]  # the columns that cannot be values


def build(roles: Roles) -> FileTensor:
    cells, table = roles.cells, roles.table
    in_lists = {i in cells.lists for i in roles.values}
    if len(in_lists) > 1:
        raise K.InputError("Columns of lists cannot be read together with those of single values.")
    ids, rows = cells.ids, None
    for i in ids:
        if i in cells.lists or pa.types.is_nested(table.columns[i].type):
            raise K.InputError(f"Column {cells.name(i)} holds lists or records, so it cannot hold the ids.")
    if in_lists == {True}:
        x, first_rows = _from_lists(roles)
        names = (i for i in roles.unused if ID_NAME.fullmatch(table.names[i]) or table.header is False)
        ids = ids or [i for i in names if i not in cells.lists][:1]
    elif cells.request.wide:
        x, first_rows = _from_wide_rows(roles)
    else:
        steps = cut_at_boundaries(roles, _rows_as_steps(roles))
        roles.check_values(steps)
        x, rows = K.LoDTensor(_values(roles, steps.index), steps.lod), steps.index
        first_rows = steps.stored_at(x.lod.offsets[:-1][x.lod.lengths > 0])
    limits.check_tensor(x.shape[0], math.prod(x.shape[1:]), len(x.lod), max(map(len, x.lod)) - 1)
    left_out = [table.names[i] for i in roles.unused if i not in ids and cells.kinds[i] != "dates"]
    labels = _labels(cells, ids, first_rows) if len(first_rows) == x.lod.sequences else ()
    return FileTensor(x, rows, labels, left_out)


def _rows_as_steps(roles: Roles) -> Steps:
    """The table's rows: grouped by their ids, without totals or padding, and in order."""
    cells, table, request = roles.cells, roles.table, roles.request
    if len(set(cells.ids)) < len(cells.ids):
        raise K.InputError(f"The ids name a column twice: {listed(request.by or ())}. Name each once.")
    if request.by is None and not _has_blocks(cells):
        likely = [i for i, name in enumerate(table.names) if ID_NAME.fullmatch(name)] or roles.unused or [0]
        answers: dict[str, Any] = {
            f"group the rows by {cells.name(likely[0])}": {"by": table.keys(likely[:1])},
            "make the table one sequence": {"by": []},
            "make each row a sequence": {"wide": True},
        }
        raise ChoiceNeeded(f"Say which column tells the sequences apart: {listed(table.names)}.", answers)
    ids = [id_codes(cells, i) for i in cells.ids]
    return in_order(roles, without_padding(roles, grouped(cells, ids, rows_to_keep(roles, ids))))


def _has_blocks(cells: FileCells) -> bool:
    """Whether blank lines separate the sequences. They may be double spacing, or disagree with the ids."""
    table = cells.table
    if not 0 < len(table.blocks) < cells.rows - 1:
        return False
    changes = np.diff(codes_of(as_text(table.columns[0])))
    has_ids = ID_NAME.fullmatch(table.names[0]) or (cells.kinds[0] == "text" and (changes >= 0).all())
    return not has_ids or bool(changes.all()) or np.array_equal(np.flatnonzero(changes) + 1, table.blocks)


def _from_lists(roles: Roles) -> tuple[K.LoDTensor, np.ndarray]:
    """Each list is a sequence, or several. Also return the table's row for each sequence."""
    cells, request = roles.cells, roles.request
    stored = cells.tensor(roles.main()).lod
    steps = without_padding(roles, Steps(cells, stored, stored=stored))
    steps = in_order(roles, cut_at_boundaries(roles, steps))
    roles.check_values(steps)
    if cells.table.needs_boundaries and not roles.mask + roles.boundaries:
        answers = {"make each row a sequence": {"wide": True}, "make them all one": {"wide": False}}
        names = listed(cells.table.names)
        raise ChoiceNeeded(f"The file does not say where its sequences start: it holds {names}.", answers)
    if odd := [i for i in roles.values if cells.tensor(i).lod != stored]:
        raise K.InputError(f"The lists in {cells.name(odd[0])} have other lengths. Choose one column.")
    limits.check_tensor(steps.lod.rows, sum(math.prod(cells[i].shape[1:]) for i in roles.values))
    parts = [cells[i][steps.index] for i in roles.values]
    data = parts[0] if len(parts) == 1 else np.column_stack([part.reshape(len(part), -1) for part in parts])
    for i, part in zip(roles.values, parts):
        if data.dtype.kind == "f" and not numbers.fit_floats(part):
            raise K.InputError(f"Column {cells.name(i)} would be rounded beside the others. Read it alone.")
    x, rows = K.LoDTensor(np.require(data, requirements="W"), steps.lod), np.arange(len(stored[0]) - 1)
    if request.by is not None and not request.wide:
        return _nested_by_ids(roles, x, rows)
    _refuse_order_and_mask_of_rows(roles)
    return K.LoDTensor(x.data, list(x.lod)[-len(stored) :]), rows


def _nested_by_ids(roles: Roles, x: K.LoDTensor, rows: np.ndarray) -> tuple[K.LoDTensor, np.ndarray]:
    """Lists that share an id are one sequence's steps if they are equally long, or else nest in it."""
    groups = _rows_as_steps(roles)
    rows, x = rows[groups.index], x if isinstance(groups.index, slice) else x[groups.index]
    outer, inner = ([np.diff(level) for level in lod] for lod in (groups.lod, x.lod))
    if roles.cells.ids and (outer[-1] == 1).all():  # the ids only name the rows
        return K.LoDTensor.from_lengths(x.data, [*outer[:-1], *inner]), rows
    if len(inner) == 1 and x.data.size == len(x.data) > 0 and np.ptp(inner[0]) == 0:
        starts = groups.lod.offsets[:-1][groups.lod.lengths > 0]
        return K.LoDTensor.from_lengths(x.data.reshape(len(x), -1), outer), rows[starts]
    return K.LoDTensor.from_lengths(x.data, [*outer, *inner]), rows


def _from_wide_rows(roles: Roles) -> tuple[K.LoDTensor, np.ndarray]:
    cells = roles.cells
    _refuse_order_and_mask_of_rows(roles)
    roles.check_values(None)
    kept = rows_to_keep(roles, [])
    rows = np.arange(cells.rows) if kept is None else np.flatnonzero(kept)
    filled = ~cells.missing(roles.values)[rows]
    real = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
    for i in roles.boundaries:
        if not np.isin(cells[i][rows], np.arange(len(roles.values) + 1)).all():
            raise K.InputError(f"Column {cells.name(i)} must hold each row's length.")
        real = np.arange(len(roles.values)) < cells[i][rows, None]
    return K.LoDTensor.from_lengths(_values(roles, rows, real)[real, None], [real.sum(axis=1)]), rows


def _refuse_order_and_mask_of_rows(roles: Roles) -> None:
    for i in roles.order + roles.mask:
        if i not in roles.cells.lists or roles.values[0] not in roles.cells.lists:
            name = roles.cells.name(i)
            raise K.InputError(f"Each row is a sequence here, so {name} cannot be its order or its mask.")


def _values(roles: Roles, rows: np.ndarray | slice, needed: np.ndarray | None = None) -> np.ndarray:
    """These rows of the values: float32 if the file stores them all so, and float64 otherwise."""
    cells, columns = roles.cells, roles.values
    are_float32 = all(cells.table.columns[i].type == pa.float32() for i in columns)
    count = cells.rows if isinstance(rows, slice) else len(rows)
    limits.check_tensor(count, len(columns))
    values = np.empty((count, len(columns)), np.float32 if are_float32 else np.float64)
    for col, i in enumerate(columns):
        values[:, col] = cells[i][rows]
    wrong = np.isnan(values) if needed is None else np.isnan(values) & needed
    if wrong.any():
        step, col = divmod(int(wrong.argmax()), len(columns))
        i, row = columns[col], int(np.arange(cells.rows)[rows][step])
        error = numbers.not_a_number(cells.where(i, row), cells.text(i, row), cells.request.decimal)
        advice = " If the row is a note, units or a second header, delete it." if wrong[step].all() else ""
        missing = cells.missing(columns)
        is_wide = len(columns) > 1 and missing.any() and (missing[:, 1:] >= missing[:, :-1]).all()
        if is_wide and needed is None and not error.answers:
            error.answers = {"make each row a sequence (a wide table)": {"wide": True}}
        raise ChoiceNeeded(error.message + advice, error.answers, i)
    if not max(-values.min(initial=0), values.max(initial=0)) < 2**53:
        for i in columns:
            for row in np.flatnonzero(np.abs(cells[i]) >= 2**53).tolist():
                text = cells.text(i, row)
                if text.lstrip("+-").isdecimal() and int(text) != float(text):
                    raise K.InputError(f"{cells.where(i, row)} holds {text}, which a float would round.")
    return values


def _labels(cells: FileCells, ids: Sequence[int], rows: np.ndarray) -> Iterator[str]:
    """The ids in these rows. A nested one follows its parents', as in "doc7 / 2"."""
    yield from map(" / ".join, zip(*(as_text(cells.table.columns[i].take(rows)).to_pylist() for i in ids)))
