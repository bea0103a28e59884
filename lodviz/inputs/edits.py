"""One change to a tensor, made on its picture. An edit is a tuple, so that a link or a message can hold it.

(row, col, value)               overwrite a number
("move", depth, index, offset)  move a boundary. Depth 0 is the innermost level, 1 the one around it
("split", depth, offset)        add a boundary
("join", depth, index)          remove a boundary
("add_row", seq, row)           insert a row of zeros into a sequence, at this row of the tensor
("delete_row", row)
("add_sequence", seq)           insert a sequence of one row, which takes this number
("delete_sequence", seq)
("group",), ("ungroup",)        add an outer level that holds everything, or remove the outermost level
"""

import re
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import typed
from lodviz.inputs.settings import quoted

Edit = tuple[Any, ...]
_CELL = re.compile(r"([0-9]{1,9}):([0-9]{1,9}):(-?(?:[0-9]+(?:\.[0-9]*)?(?:e[+-]?[0-9]+)?|inf|nan))")
_NAMED = re.compile(r"[a-z_]+(:[0-9]{1,9})*")


def is_cell(edit: Edit) -> bool:
    return not isinstance(edit[0], str)


def write(edit: Edit) -> str:
    """An edit as a link holds it.

    >>> write((2, 0, -1.5)), read("move:0:1:3")
    ('2:0:-1.5', ('move', 0, 1, 3))
    """
    return ":".join(map(str, (*edit[:2], float(edit[2])) if is_cell(edit) else edit))


def read(text: str) -> Edit:
    if cell := _CELL.fullmatch(text):
        return int(cell[1]), int(cell[2]), float(cell[3])
    if not _NAMED.fullmatch(text):
        raise K.InputError(f"An edit is {quoted(text)}, but it must be row:col:value, like 2:0:-1.5.")
    name, *numbers = text.split(":")
    return name, *map(int, numbers)


def number(text: str) -> float:
    """What was typed into a cell."""
    try:
        [value] = typed.numbers(text)
    except ValueError:
        raise K.InputError(f"{quoted(text)} is not one number. Type one, such as 3 or -0.5.") from None
    return value


def shortened(edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
    """The same edits, without those that a later one overwrites, such as the earlier steps of a drag."""
    kept: list[Edit] = []
    cells: dict[Edit, Edit] = {}
    for edit in edits:
        if is_cell(edit):
            cells[edit[:2]] = edit
            continue
        kept += sorted(cells.values())
        cells = {}
        if edit[0] == "move" and kept and kept[-1][:3] == edit[:3]:
            kept.pop()
        kept.append(edit)
    return (*kept, *sorted(cells.values()))


class Draft:
    """A copy of a tensor that takes edits. Labels move with their rows and sequences.

    >>> draft = Draft(K.LoDTensor([[1.0], [2.0], [3.0]], [[0, 2, 3]]))
    >>> draft.apply(("move", 0, 1, 1), ("add_row", 1, 3), (3, 0, 9.0)).tensor.tolist()
    [[[1.0]], [[2.0], [3.0], [9.0]]]
    """

    def __init__(self, tensor: K.LoDTensor, row_labels: Any = None, seq_labels: Any = ()) -> None:
        self.values = np.array(tensor.data, dtype=np.result_type(tensor.data, np.float32))
        self.levels = [np.array(offsets) for offsets in tensor.lod][::-1]  # innermost first
        self.row_labels, self.seq_labels = row_labels, seq_labels

    @property
    def tensor(self) -> K.LoDTensor:
        return K.LoDTensor(self.values, self.levels[::-1])

    def apply(self, *edits: Edit) -> "Draft":
        for edit in edits:
            if not self._apply(edit):
                shape = self.values.shape
                raise K.InputError(f"The edit {write(edit)} does not fit the tensor, whose shape is {shape}.")
        return self

    def _apply(self, edit: Edit) -> bool:
        levels, offsets = self.levels, self.levels[0]
        rows, sequences = len(self.values), len(offsets) - 1
        match edit:
            case int(row), int(col), value if 0 <= row < rows and 0 <= col < self.values[row].size:
                self.values.reshape(rows, -1)[row, col] = value
            case "move", depth, index, offset if self._is_inner(depth, index):
                levels[depth][index] = np.clip(offset, levels[depth][index - 1], levels[depth][index + 1])
            case "split", depth, offset if 0 <= depth < len(levels) and 0 <= offset <= levels[depth][-1]:
                self._add_boundary(depth, max(int(np.searchsorted(levels[depth], offset)), 1), offset)
            case "join", depth, index if self._is_inner(depth, index):
                self._remove_boundary(depth, index, index)
            case "add_row", seq, row if 0 <= seq < sequences and offsets[seq] <= row <= offsets[seq + 1]:
                self._replace_rows(seq, row, row, 1)
            case "delete_row", row if 0 <= row < rows:
                self._replace_rows(int(np.searchsorted(offsets, row, "right")) - 1, row, row + 1, 0)
            case "add_sequence", seq if 0 <= seq <= sequences:
                self._add_boundary(0, seq, offsets[seq], new=seq)
                self._replace_rows(seq, offsets[seq], offsets[seq], 1)
            case "delete_sequence", seq if 0 <= seq < sequences:
                self._replace_rows(seq, offsets[seq], offsets[seq + 1], 0)
                self._remove_boundary(0, seq + 1, seq)
            case ("group",):
                levels.append(np.array([0, len(levels[-1]) - 1]))
            case ("ungroup",) if len(levels) > 1:
                levels.pop()
            case _:
                return False
        return True

    def _is_inner(self, depth: int, index: int) -> bool:
        return 0 <= depth < len(self.levels) and 0 < index < len(self.levels[depth]) - 1

    def _replace_rows(self, seq: int, start: int, end: int, count: int) -> None:
        zeros = np.zeros((count, *self.values.shape[1:]), self.values.dtype)
        self.values = np.concatenate([self.values[:start], zeros, self.values[end:]])
        self.levels[0][seq + 1 :] += count - (end - start)
        if self.row_labels is not None:
            self.row_labels = [*self.row_labels[:start], *["new"] * count, *self.row_labels[end:]]

    def _add_boundary(self, depth: int, index: int, offset: int, new: int | None = None) -> None:
        """The new sequence joins the group of the one before it."""
        new = index if new is None else new
        self.levels[depth] = np.insert(self.levels[depth], index, offset)
        for outer in self.levels[depth + 1 : depth + 2]:
            outer[1:] += outer[1:] >= new
        if self.seq_labels and not depth:
            self.seq_labels = [*self.seq_labels[:new], "new", *self.seq_labels[new:]]

    def _remove_boundary(self, depth: int, index: int, gone: int) -> None:
        self.levels[depth] = np.delete(self.levels[depth], index)
        for outer in self.levels[depth + 1 : depth + 2]:
            outer -= outer > gone
        if self.seq_labels and not depth:
            self.seq_labels = [*self.seq_labels[:gone], *self.seq_labels[gone + 1 :]]
