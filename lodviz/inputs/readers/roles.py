"""Give each column its role. The caller says it, or a usual name does; if it is not sure, we refuse."""

import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.readers import signs
from lodviz.inputs.readers.cells import Cells
from lodviz.inputs.readers.names import BOUNDARIES, ID_NAME, MASKS, usual_role
from lodviz.inputs.readers.request import ROLES, ChoiceNeeded, listed, shown
from lodviz.inputs.readers.steps import Steps

_ROW_NUMBERS = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas saves them


@dataclass
class Roles:
    """The positions of the columns that have each role. The methods find those that the caller left open."""

    cells: Cells
    values: list[int]
    order: list[int]
    mask: list[int]
    boundaries: list[int]
    unused: list[int]
    inverted: bool = False  # whether the mask is true on padding
    usual: dict[int, str] = field(default_factory=dict)  # what the name of each column says

    @classmethod
    def given(cls, cells: Cells) -> "Roles":
        table, request = cells.table, cells.request
        if not cells.rows and not any(map(callable, table.columns)):
            raise K.InputError("The table has no rows of data.")
        values, order, mask, boundaries = (table.find(getattr(request, role)) for role in ROLES[1:])
        taken = {*cells.ids, *values, *order, *mask, *boundaries}
        free = [i for i in range(len(table.names)) if i not in taken and not _is_row_numbers(cells, i)]
        roles = cls(cells, values, order, mask, boundaries, free)
        if request.columns is None:
            roles.values = roles._likely_values()
        owners = [table.names[i] for i in roles.values[:9] if not usual_role(table.names[i], ())] or [""]
        roles.usual = {i: usual_role(name, owners) for i, name in enumerate(table.names)}
        roles.unused = sorted({*free} - {*roles.values})
        return roles

    def _likely_values(self) -> list[int]:
        cells, names = self.cells, self.cells.table.names
        kinds = ("numbers", "empty") if cells.request.wide else ("numbers",)
        numeric = [i for i in self.unused if cells.kinds[i] in kinds]
        lists = [i for i in numeric if i in cells.lists]
        single = [i for i in numeric if i not in cells.lists and usual_role(names[i]) in ("", "label")]
        if lists and single and cells.request.by is not None and not cells.request.wide:
            self._choose("The table holds both lists and single numbers.", [lists, single])
        if not numeric:
            for i in cells.lists:
                cells.tensor(i)  # says what is wrong with it
            rest = listed(names[i] for i in self.unused) or "nothing"
            raise K.InputError(f"No column of numbers is left for the values. The others are: {rest}.")
        return lists or numeric

    def open(self) -> list[int]:
        """Those whose role may still change. A column that is the only value stays one."""
        are_guessed = self.cells.request.columns is None and len(self.values) > 1
        return sorted(self.unused + self.values * are_guessed)

    def main(self) -> int:
        """The value that the others are compared with."""
        return next((i for i in self.values if not usual_role(self.cells.table.names[i], ())), self.values[0])

    def find_mask(self, steps: Steps) -> bool:
        """Take a mask for these steps if one is sure. Return whether it is true on padding."""
        cells, asked = self.cells, self.cells.request.mask
        if asked is not None:
            return any(str(name).startswith("~") for name in asked)
        near = [i for i in self.open() if (i in cells.lists) == bool(steps.stored)]
        near = [i for i in near if cells.kinds[i] in ("numbers", "flags")]
        for i in sorted(near, key=lambda i: (self.usual[i] not in MASKS, -len(cells.table.names[i]))):
            is_usual, is_padding = self.usual[i] in MASKS, self.usual[i] == "padding"
            is_likely = not self.usual[i] and re.search("(?i)mask|valid", cells.table.names[i])
            if not (
                is_usual or is_likely or np.ptp(steps.lod.lengths[:1000] if steps.lod.rows else [1, 2]) == 0
            ):
                continue
            real = real_steps(steps, i, is_padding)
            if real is None:
                if is_usual:
                    problem = (
                        "is named as a mask, but has no 0 or 1 for each step (the last axis holds no steps)"
                    )
                    self._ask(i, problem, {"use no mask": {"mask": []}})
                continue
            values, counts = self._others(steps, i), steps.counts(real)
            on_right, on_left = (signs.is_padded(steps, real, side) for side in ("right", "left"))
            any_whole, any_empty = (counts == steps.lod.lengths).any(), not counts.all()
            fills, fills_inverted = signs.fills(values, ~real), signs.fills(values, real)
            is_shown = any_whole or (on_right and not any_empty) or steps[i].min(initial=0) < 0
            if is_usual and (on_right or on_left) and (fills or (is_shown and not fills_inverted)):
                self._take(i, self.mask)
                return is_padding
            is_mask_like = (on_right or on_left) and (fills or fills_inverted)
            is_mask_like |= on_right and any_whole and not any_empty and len(set(counts.tolist())) > 1
            if is_usual or (not self.usual[i] and not real.all() and (is_likely or is_mask_like)):
                [key] = cells.table.keys([i])
                answers = {
                    "keep the steps where it is true": {"mask": [key]},
                    "keep those where it is false": {"mask": [f"~{cells.table.names[i]}"]},
                    "use no mask": {"mask": []},
                }
                self._ask(i, "may mark padding, but it is not sure which steps are real", answers)
        return False

    def find_boundaries(self, steps: Steps) -> None:
        """Take the column that says where the sequences end inside the lists, if one is sure."""
        cells = self.cells
        ignore: dict[str, Any] = {"ignore it": {"boundaries": []}}
        if cells.request.boundaries is not None:
            return
        near = [i for i in self.open() if cells.kinds[i] == "numbers" or i in cells.lists]
        near = [i for i in near if i in cells.lists or not self.mask]  # a mask says more than a length does
        found = {i: cut_by(steps, i, self.usual[i], self.main()) for i in near if self.usual[i] in BOUNDARIES}
        fitting = {i: cut for i, cut in found.items() if cut}
        is_padded = steps.lod.rows > 0 and np.ptp(steps.lod.lengths) == 0
        for i in near:
            name = f"{shown(cells.table.names[self.main()])}"
            if i in found and not fitting and (i in cells.lists or is_padded):
                self._ask(i, f"is named as {self.usual[i]}, but does not fit the steps of {name}", ignore)
            is_sure = i in fitting and all(cut.lod == fitting[i].lod for cut in fitting.values())
            if is_sure and self.usual[i] == "positions":  # a last 0 may be padding
                is_sure = len(fitting) > 1 or bool(self.mask) or not _ends_in_single_step(fitting[i])
            if is_sure and i not in cells.lists:
                is_sure = is_padded or fitting[i].lod == steps.lod or self._cuts_fill(steps, fitting[i], i)
            if (i in fitting and not is_sure) or (not fitting and not self.usual[i] and self._cuts(steps, i)):
                use = {"cut by it": {"boundaries": cells.table.keys([i])}}
                self._ask(i, f"may say where the sequences in {name} end, or their padding", use | ignore)
        for i in found:
            self._take(i, self.boundaries if i == next(iter(fitting), None) else [])

    def _cuts(self, steps: Steps, i: int) -> bool:
        """Whether a column with no usual name would change the sequences, and looks meant to."""
        if i == self.main():
            return False
        if i not in self.cells.lists:
            cut = cut_by(steps, i, "lengths", self.main())
            return cut is not None and self._cuts_fill(steps, cut, i)
        cuts = [cut_by(steps, i, form, i) for form in (("positions",) if i in steps else BOUNDARIES[:2])]
        return any(cut and steps.lod.sequences < cut.lod.sequences <= 0.7 * cut.lod.rows for cut in cuts)

    def _cuts_fill(self, steps: Steps, cut: Steps, i: int) -> bool:
        return signs.fills(
            self._others(steps, i),
            ~np.isin(np.arange(steps.lod.rows), cut.stored_at(np.arange(cut.lod.rows))),
        )

    def find_order(self, steps: Steps) -> None:
        """Refuse steps that seem out of order. A column that shows them in order is no value."""
        cells, times = self.cells, []
        for i in self.open():
            kind, is_usual = cells.kinds[i], self.usual[i] == "order"
            if (
                i in steps and (kind == "dates" or (is_usual and (kind != "numbers" or steps[i].ndim == 1)))
            ) or (kind == "numbers" and not self.usual[i] and i in steps and signs.is_time(steps, steps[i])):
                times.append(i)
        is_settled = np.zeros(len(steps.inside), bool)  # by a coarser column, as a month is by its year
        for i in times:
            keys = [key.ravel()[steps.index] for key in cells.times(i)]
            back, key = min(((signs.goes_back(steps, key) & ~is_settled, key) for key in keys), key=_count)
            if back.any() and cells.request.order is None:
                where = cells.table.place(steps.row_of(int(back.argmax()) + 1)).lower()
                coarser = [j for j in times if j < i and is_settled.any()]
                answers = {"sort by it": {"order": cells.table.keys([*coarser, i])}}
                problem = f"may give the order of the steps, and it goes back at {where}"
                as_stored: dict[str, Any] = {"order": []}
                if i in self.values:
                    as_stored["columns"] = cells.table.keys([j for j in self.values if j not in times])
                self._ask(i, problem, answers | {"keep the file's order": as_stored})
            rises = (key[1:] > key[:-1]) & steps.inside
            if (rises != steps.inside).any():
                is_settled |= rises
            if i in self.values and not (self.usual[i] == "order" and rises.any() and not back.any()):
                self._ask_if_value(i, "may be the time of each step")
            if len(self.values) > 1 or i not in self.values:
                self._take(i, self.order)

    def check_values(self, steps: Steps | None) -> None:
        """Refuse a guessed value that may be something else."""
        cells = self.cells
        if cells.request.columns is not None or len(self.values) < 2:
            return
        if cells.table.one_value or (steps and not all(i in steps for i in self.values)):
            for i in self.values if not cells.table.one_value else ():
                cells.tensor(i)  # says what is wrong with it
            self._choose("The file holds several tensors.", [[i] for i in self.values])
        for i in self.values:
            name = cells.table.names[i]
            if self.usual[i] == "label" or not name or (steps and steps.stored and "mask" in name.lower()):
                self._ask_if_value(i, "is not named as a value")
            if not steps and (self.usual[i] == "lengths" or ID_NAME.fullmatch(name)):
                self._ask_if_value(i, "is not named as a step")
            if steps and signs.is_label(steps, steps[i], 1 if ID_NAME.fullmatch(name) else 2):
                self._ask_if_value(i, "never changes inside a sequence, like a class label")

    def _others(self, steps: Steps, i: int) -> list[np.ndarray]:
        return [steps[j] for j in self.values[:9] if j != i and j in steps and self.usual[j] not in MASKS]

    def _take(self, i: int, role: list[int]) -> None:
        role.append(i)
        (self.values if i in self.values else self.unused).remove(i)

    def _ask(self, i: int, problem: str, answers: dict[str, Any]) -> NoReturn:
        raise ChoiceNeeded(f"Column {shown(self.cells.table.names[i])} {problem}.", answers, i)

    def _ask_if_value(self, i: int, problem: str) -> NoReturn:
        keys = self.cells.table.keys
        others = [j for j in self.values if j != i and self.usual[j] in ("", "lengths")] or [self.main()]
        answers = {"leave it out": {"columns": keys(others)}, "keep it": {"columns": keys(self.values)}}
        self._ask(i, f"{problem}, so it may not be a value", answers)

    def _choose(self, problem: str, options: list[list[int]]) -> NoReturn:
        table = self.cells.table
        names = [listed(table.names[i] for i in option) for option in options]
        answers = {f"read {name}": {"columns": table.keys(each)} for name, each in zip(names[:8], options)}
        raise ChoiceNeeded(
            f"{problem} Choose one of {listed(table.names[i] for o in options for i in o)}.", answers
        )


def real_steps(steps: Steps, i: int, inverted: bool) -> np.ndarray | None:
    """Where a mask shows real steps, or None if the column is no mask for them."""
    if i not in steps or (x := steps[i]).ndim > 1:
        return None
    low, high = x.min(initial=0), x.max(initial=0)
    if low < 0 and high == 0:  # added to attention's scores, where 0 keeps a step
        return x == 0 if ((x == 0) | (x == low)).all() else None
    if low < 0 or not signs.is_whole(x):
        return None
    if high > 1:  # it numbers the documents of a pack
        real = steps.only(x > 0)
        gaps = np.diff(real[i].astype(np.int64))[real.inside]
        return x > 0 if not inverted and np.isin(gaps, (0, 1)).all() and x[x > 0].min() == 1 else None
    return (x > 0) != inverted


def cut_by(steps: Steps, i: int, form: str, values: int) -> Steps | None:
    """The steps as a statement of boundaries leaves them, or None if it does not fit."""
    if i in steps.cells.lists:
        pieces = signs.pieces(steps, i, form)
        return None if pieces is None else steps.cut(pieces)
    lengths, sizes = steps.cells[i], steps.lod.lengths
    if form != "lengths" or len(steps.lod) > 1 or not signs.is_whole(lengths):
        return None
    if not ((lengths >= 0) & (lengths <= sizes)).all():
        return None
    first = steps.lod.positions < np.repeat(lengths, sizes)
    last = steps.lod.positions >= np.repeat(sizes - lengths, sizes)
    is_left = not signs.fills([steps[values]], ~first) and signs.fills([steps[values]], ~last)
    return steps.only(last if is_left else first)


def _ends_in_single_step(cut: Steps) -> bool:
    packs = cut.lod[0]
    return bool((cut.lod.lengths[packs[1:][np.diff(packs) > 1] - 1] == 1).any())


def _count(pair: tuple[np.ndarray, np.ndarray]) -> int:
    return int(pair[0].sum())


def _is_row_numbers(cells: Cells, i: int) -> bool:
    name = cells.table.names[i]
    is_index = _ROW_NUMBERS.fullmatch(name) and (name or not i) and i not in cells.lists
    return bool(is_index and cells.kinds[i] == "numbers" and signs.is_whole(cells[i]))
