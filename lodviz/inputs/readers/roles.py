"""The role of each column. The caller gives it, or a usual name does. If it is not sure, we ask."""

import re
from typing import Any, NoReturn

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.names import ID_NAME, usual_role
from lodviz.inputs.readers.numbers import is_whole
from lodviz.inputs.readers.request import ChoiceNeeded, listed
from lodviz.inputs.readers.steps import Steps

_ROW_NUMBERS = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas saves them


class Roles:
    """The positions of the columns in each role. masks.py, boundaries.py and order.py complete them."""

    def __init__(self, cells: FileCells) -> None:
        table, request = cells.table, cells.request
        if not cells.rows and not any(map(callable, table.columns)):
            raise K.InputError("The table has no rows of data.")
        self.cells, self.table, self.request = cells, table, request
        self.values, self.order = table.find(request.columns), table.find(request.order)
        self.mask, self.boundaries = table.find(request.mask), table.find(request.boundaries)
        # The masks that are true on padding.
        self.inverted = {i for i, name in zip(self.mask, request.mask or ()) if str(name).startswith("~")}
        taken = {*cells.ids, *self.values, *self.order, *self.mask, *self.boundaries}
        self.unused = [i for i in range(len(table.names)) if i not in taken and not _is_row_numbers(cells, i)]
        if request.columns is None:
            self.values = self._likely_values()
            self.unused = sorted({*self.unused} - {*self.values})
        values = [table.names[i] for i in self.values[:9] if not usual_role(table.names[i], ())] or [""]
        self.usual = [usual_role(name, values) for name in table.names]  # the role that each name says, or ""

    def undecided(self) -> list[int]:
        """The columns whose role may still change. The only column of values always stays a value."""
        are_guessed = self.request.columns is None and len(self.values) > 1
        return sorted(self.unused + self.values) if are_guessed else list(self.unused)

    def main(self) -> int:
        """The value that other columns are compared with."""
        return next((i for i in self.values if not usual_role(self.table.names[i], ())), self.values[0])

    def assign(self, i: int, role: list[int]) -> None:
        role.append(i)
        (self.values if i in self.values else self.unused).remove(i)

    def check_values(self, steps: Steps | None) -> None:
        """Ask about a guessed value that may be something else. A wide table has no `steps`."""
        cells, table = self.cells, self.table
        if self.request.columns is not None or len(self.values) < 2:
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
        keys = self.table.keys
        others = [j for j in self.values if j != i and self.usual[j] in ("", "lengths")] or [self.main()]
        answers = {"leave it out": {"columns": keys(others)}, "keep it": {"columns": keys(self.values)}}
        self.ask(i, f"{problem}, so it may not be a value", answers)

    def _ask_which(self, problem: str, options: list[list[int]]) -> NoReturn:
        names, keys = self.table.names, self.table.keys
        answers = {f"read {listed(names[i] for i in each)}": {"columns": keys(each)} for each in options[:8]}
        every = listed(names[i] for each in options for i in each)
        raise ChoiceNeeded(f"{problem} Choose one of {every}.", answers)

    def _likely_values(self) -> list[int]:
        """The lists of numbers, if there are any, or else the columns of single numbers."""
        cells, names = self.cells, self.table.names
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
