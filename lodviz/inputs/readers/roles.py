"""The role of each column. The caller gives it, or a usual name does. If it is not sure, we ask."""

import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.names import ID_NAME, usual_role
from lodviz.inputs.readers.numbers import is_whole
from lodviz.inputs.readers.request import ROLES, ChoiceNeeded, listed
from lodviz.inputs.readers.steps import Steps

_ROW_NUMBERS = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas saves them


@dataclass
class Roles:
    """The positions of the columns in each role. masks.py, boundaries.py and order.py complete them."""

    cells: FileCells
    values: list[int]
    order: list[int]
    mask: list[int]
    boundaries: list[int]
    unused: list[int]
    inverted: set[int] = field(default_factory=set)  # the masks that are true on padding
    usual: dict[int, str] = field(default_factory=dict)  # the role that each column's name says, or ""

    @classmethod
    def given(cls, cells: FileCells) -> "Roles":
        table, request = cells.table, cells.request
        if not cells.rows and not any(map(callable, table.columns)):
            raise K.InputError("The table has no rows of data.")
        values, order, mask, boundaries = (table.find(getattr(request, role)) for role in ROLES[1:])
        taken = {*cells.ids, *values, *order, *mask, *boundaries}
        free = [i for i in range(len(table.names)) if i not in taken and not _is_row_numbers(cells, i)]
        roles = cls(cells, values, order, mask, boundaries, free)
        roles.inverted = {i for i, name in zip(mask, request.mask or ()) if str(name).startswith("~")}
        if request.columns is None:
            roles.values = roles._likely_values()
            roles.unused = sorted({*free} - {*roles.values})
        owners = [table.names[i] for i in roles.values[:9] if not usual_role(table.names[i], ())] or [""]
        roles.usual = {i: usual_role(name, owners) for i, name in enumerate(table.names)}
        return roles

    def undecided(self) -> list[int]:
        """The columns whose role may still change. A column that is the only value stays one."""
        are_guessed = self.cells.request.columns is None and len(self.values) > 1
        return sorted(self.unused + self.values) if are_guessed else list(self.unused)

    def main(self) -> int:
        """The value that other columns are compared with."""
        return next((i for i in self.values if not usual_role(self.cells.table.names[i], ())), self.values[0])

    def assign(self, i: int, role: list[int]) -> None:
        role.append(i)
        (self.values if i in self.values else self.unused).remove(i)

    def check_values(self, steps: Steps | None) -> None:
        """Ask about a guessed value that may be something else. A wide table has no `steps`."""
        cells, table = self.cells, self.cells.table
        if cells.request.columns is not None or len(self.values) < 2:
            return
        if table.one_value or (steps and not all(i in steps for i in self.values)):
            for i in self.values if not table.one_value else ():
                cells.tensor(i)  # raises if the column has a fault, which is the better message
            self._ask_which("The file holds several tensors.", [[i] for i in self.values])
        for i in self.values:
            name = table.names[i]
            if self.usual[i] == "label" or not name or (i in cells.lists and "mask" in name.lower()):
                self.ask_if_value(i, "is not named as a value")
            if not steps and (self.usual[i] == "lengths" or ID_NAME.fullmatch(name)):
                self.ask_if_value(i, "is not named as a step")
            if steps and _is_label(steps, steps[i], repeats=1 if ID_NAME.fullmatch(name) else 2):
                self.ask_if_value(i, "never changes inside a sequence, like a class label")
            if steps and i < min(cells.ids, default=0) and cells.rows > 2 and _counts_rows(cells[i]):
                self.ask_if_value(i, "numbers the rows")

    def ask(self, i: int, problem: str, answers: dict[str, Any]) -> NoReturn:
        raise ChoiceNeeded(f"Column {self.cells.name(i)} {problem}.", answers, i)

    def ask_if_value(self, i: int, problem: str) -> NoReturn:
        keys = self.cells.table.keys
        others = [j for j in self.values if j != i and self.usual[j] in ("", "lengths")] or [self.main()]
        answers = {"leave it out": {"columns": keys(others)}, "keep it": {"columns": keys(self.values)}}
        self.ask(i, f"{problem}, so it may not be a value", answers)

    def _ask_which(self, problem: str, options: list[list[int]]) -> NoReturn:
        table = self.cells.table
        names = [listed(table.names[i] for i in option) for option in options]
        answers = {f"read {name}": {"columns": table.keys(each)} for name, each in zip(names[:8], options)}
        every = listed(table.names[i] for option in options for i in option)
        raise ChoiceNeeded(f"{problem} Choose one of {every}.", answers)

    def _likely_values(self) -> list[int]:
        """The lists of numbers, if there are any, or else the columns of single numbers."""
        cells, names = self.cells, self.cells.table.names
        kinds = ("numbers", "empty") if cells.request.wide else ("numbers",)
        numeric = [i for i in self.unused if cells.kinds[i] in kinds]
        lists = [i for i in numeric if i in cells.lists]
        single = [i for i in numeric if i not in cells.lists and usual_role(names[i]) in ("", "label")]
        if lists and single and cells.request.by is not None and not cells.request.wide:
            self._ask_which("The table holds both lists and single numbers.", [lists, single])
        if not numeric:
            for i in cells.lists:
                cells.tensor(i)  # raises if the column has a fault, which is the better message
            rest = listed(names[i] for i in self.unused) or "none"
            raise K.InputError(f"No column of numbers is left for the values. The other columns are: {rest}.")
        return lists or numeric


def _is_label(steps: Steps, x: np.ndarray, repeats: int) -> bool:
    """Whether numbers differ between sequences, and never inside one."""
    changes = x[1:] != x[:-1]
    return x.ndim == 1 and changes.any() and not changes[steps.inside].any() and steps.inside.sum() >= repeats


def _counts_rows(x: np.ndarray) -> bool:
    return x.ndim == 1 and x[0] in (0, 1) and bool((np.diff(x) == 1).all())


def _is_row_numbers(cells: FileCells, i: int) -> bool:
    name = cells.table.names[i]
    is_index = _ROW_NUMBERS.fullmatch(name) and (name or i == 0) and i not in cells.lists
    return bool(is_index and cells.kinds[i] == "numbers" and is_whole(cells[i]))
