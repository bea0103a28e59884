"""The result of reading an upload: a tensor or a refusal, and the table that Build shows with it."""

import io
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import numbers
from lodviz.inputs.readers.build import FileTensor, build
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.files import decode
from lodviz.inputs.readers.request import ROLES, ChoiceNeeded, Name, ReadChoices, Request
from lodviz.inputs.readers.roles import Roles
from lodviz.inputs.sources import Batch

_ROWS_SHOWN = 4


@dataclass(frozen=True)
class Column:
    name: str
    key: Name  # how the choices name it
    role: str  # one of ROLES, "padding" for a mask that is true on padding, or "" if it is unused
    cells: Sequence[str]  # the first few


@dataclass
class Outcome:
    """A tensor or the reason there is none. A refusal is kept as text: its traceback would hold the table."""

    batch: Batch | None = None
    rows: np.ndarray | None = None  # in a table of steps, the file's row behind each row of the tensor
    refusal: str = ""
    answers: Mapping[str, ReadChoices] = field(default_factory=dict)  # each would settle the refusal
    marked: int | None = None  # the column that the refusal is about
    columns: Sequence[Column] = ()  # none if the file has no roles to choose
    header: bool | None = None
    one_value: bool = False
    sheets: Sequence[str] = ()

    def with_role(self, choices: ReadChoices, i: int, role: str) -> ReadChoices:
        """The choices after a column is given another role. Other roles are still guessed."""
        column, changed = self.columns[i], dict(choices)
        old, new = ({"padding": "mask"}.get(each, each) for each in (column.role, role))
        for argument in {old, new} - {""}:
            given = choices.get(argument, [each.key for each in self.columns if each.role == argument])
            names = [name for name in given if name not in (column.key, f"~{column.name}")]
            if argument == new:
                is_single = argument in ("mask", "boundaries") or (argument == "columns" and self.one_value)
                names = [*names * (not is_single), f"~{column.name}" if role == "padding" else column.key]
            if argument == "columns" and new not in ("", "columns") and argument not in choices:
                continue
            changed[argument] = names
        return {name: each for name, each in changed.items() if each != [] or name not in ("by", "columns")}


def attempt(files: Sequence[tuple[str, bytes]], choices: ReadChoices) -> Outcome:
    outcome, cells, roles = Outcome(), None, None
    try:
        megabytes = math.ceil(sum(len(content) for _, content in files) / 2**20)
        limits.check("megabytes in one upload", megabytes, limits.UPLOAD_MEGABYTES, "Choose fewer files.")
        request = Request(**choices)
        cells = FileCells(decode([_Named(*file) for file in files], request), request)
        result = build(roles := Roles(cells))
        outcome.batch = _as_batch(result, roles)
        if result.rows is not None:
            outcome.rows = np.arange(cells.rows, dtype=np.int32)[result.rows]
    except K.Refusal as error:
        outcome.refusal = error.message.removeprefix("load: ")
        if isinstance(error, ChoiceNeeded):
            outcome.answers, outcome.marked = error.answers, error.column
    if cells is None and outcome.answers:  # show the table as the first answer would read it
        shown = attempt(files, {**choices, **next(iter(outcome.answers.values()))})
        return replace(outcome, columns=shown.columns, header=shown.header)
    if cells and cells.table.has_roles:
        outcome.columns, outcome.sheets = _columns(cells, roles), cells.table.sheets
        outcome.header, outcome.one_value = cells.table.header, cells.table.one_value
    return outcome


class _Named(io.BytesIO):
    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(content)
        self.name = name


def _columns(cells: FileCells, roles: Roles | None) -> list[Column]:
    table, found = cells.table, dict.fromkeys(cells.ids, "by")
    if roles:
        for role, columns in zip(ROLES[1:], (roles.values, roles.order, roles.mask, roles.boundaries)):
            found |= dict.fromkeys(columns, role)
        found |= dict.fromkeys(roles.inverted, "padding")
    keys = table.keys(range(len(table.names)))
    return [Column(name, keys[i], found.get(i, ""), _first(cells, i)) for i, name in enumerate(table.names)]


def _first(cells: FileCells, i: int) -> list[str]:
    column = cells.table.columns[i]
    if not callable(column):
        return ["" if cell is None else str(cell)[:40] for cell in column[:_ROWS_SHOWN].to_pylist()]
    with suppress(K.Refusal):
        return [str(K.data_of(each).ravel()[:9].tolist())[:40] for each in cells.tensor(i)[:_ROWS_SHOWN]]
    return []


def _as_batch(result: FileTensor, roles: Roles) -> Batch:
    """The pages work on a matrix of floats, whatever a file's rows were."""
    data, table, values = result.tensor.data, roles.table, roles.values
    if 0 in data.shape[1:]:
        raise K.InputError(f"The values have shape {data.shape}, but a row needs one or more numbers.")
    if not numbers.fit_floats(data):
        raise K.InputError("The pages use floats, which would round this file's largest whole numbers.")
    dtype = np.float32 if data.dtype.kind == "f" and data.dtype.itemsize <= 4 else np.float64
    rows = np.ascontiguousarray(data, dtype).reshape(len(data), math.prod(data.shape[1:]))
    note = table.note + f" Each row of shape {data.shape[1:]} is laid out flat." * (data.ndim > 2)
    is_named = table.has_roles and rows.shape[1] == len(values)
    labels = [table.names[i] for i in values] if is_named else table.labels
    return Batch(result.tensor.with_data(rows), None, labels, note.strip(), list(result.ids) or ())
