"""The setting that holds numbers typed over a page's own inputs: weights, boot states, upstream gradients."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import edits, writing
from lodviz.inputs.settings import Text, quoted

_LINE = re.compile(r"([\w.]+)\[([0-9]{1,9}(?:, *[0-9]{1,9})*)\] *=(.*)")


class EditedNumbers(dict[tuple[str, tuple[int, ...]], float]):
    """Values by an input's name and a cell of it.

    >>> EditedNumbers.read("h0[1,0] = 7").applied_to("h0", np.zeros((2, 1))).tolist()
    [[0.0], [7.0]]
    """

    @classmethod
    def read(cls, text: str) -> "EditedNumbers":
        found = cls()
        for line in filter(None, map(str.strip, text.splitlines())):
            if not (cell := _LINE.fullmatch(line)):
                raise K.InputError(f"{quoted(line)} must be a cell and a number, like grad_out[2,0] = 5.")
            found[cell[1], tuple(map(int, cell[2].split(",")))] = edits.number(cell[3].strip())
        return found

    def __str__(self) -> str:
        return "\n".join(
            f"{name}[{','.join(map(str, index))}] = {writing.number(value)}"
            for (name, index), value in self.items()
        )

    def applied_to(self, name: str, tensor: Any) -> Any:
        """A copy with this name's numbers in it. A cell that the tensor no longer has is skipped."""
        cells = {index: value for (owner, index), value in self.items() if owner == name}
        if tensor is None or not cells:
            return tensor
        values = np.array(K.data_of(tensor))
        for index, value in cells.items():
            if len(index) == values.ndim and all(at < size for at, size in zip(index, values.shape)):
                values[index] = value
        return tensor.with_data(values) if isinstance(tensor, K.LoDTensor) else values


class _HiddenWhileEmpty(Text):
    def applies(self, entries: Mapping[str, Any]) -> bool:
        return bool(entries[self.name])


EDITS = _HiddenWhileEmpty(
    "edits", "Edited numbers", "", EditedNumbers.read, lines=2, help="Delete a line to get its number back."
)
