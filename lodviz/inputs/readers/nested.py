"""Python's nested lists of numbers, as JSON or a table's cells give them, on their way to a tensor."""

import json
from array import array
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.reading import Place, Reading, shown


def read_lists(items: list[Any], place: Place) -> Reading:
    lists = NestedLists(place)
    lists.extend(items)
    return lists.reading()


class NestedLists:
    """Takes the outermost list's items some at a time, and keeps only their lengths and numbers.

    With `holds_numbers`, those items are the numbers themselves, and make one sequence. Only a mask may
    hold true and false.
    """

    def __init__(self, place: Place, holds_numbers: bool = False, is_mask: bool = False) -> None:
        self._place, self._holds_numbers, self._is_mask = place, holds_numbers, is_mask
        self._lengths: list[array[int]] = []
        self._values = array("d")
        self.count = 0

    def extend(self, items: list[Any]) -> None:
        start, self.count = self.count, self.count + len(items)
        lengths: list[np.ndarray] = []

        def path(index: int) -> str:
            return _path(lambda item: self._place(start + item), lengths, index)

        def goes_deeper() -> bool:
            if self._values or self._holds_numbers:  # it is known how deep the numbers lie
                return len(lengths) < len(self._lengths)
            # What most items are decides, so that the odd one out gets the blame.
            most = 2 * sum(type(item) is list for item in items) > len(items)
            return most or len(lengths) < max(len(self._lengths), 1)

        while goes_deeper():
            for i, item in enumerate(items):
                if type(item) is not list:
                    raise K.InputError(f"{path(i)} is {shown(json.dumps(item))}, where a list is expected.")
            lengths.append(np.array([len(item) for item in items], np.int64))
            limits.check_tensor(0, 0, levels=len(lengths) - 1)
            items = list(chain.from_iterable(items))
        if self._is_mask:
            items = [int(item) if type(item) is bool else item for item in items]
        self._values.extend(_numbers(items, path))
        self._lengths += [array("q") for _ in lengths[len(self._lengths) :]]
        for kept, level in zip(self._lengths, lengths):
            kept.frombytes(level.tobytes())
        limits.check_tensor(1, len(self._values), sequences=max(map(len, self._lengths), default=0) // 2)

    def reading(self) -> Reading:
        """Each nesting is a level. Below the first, innermost lists of one length are rows of that width."""
        values = np.frombuffer(self._values)
        lengths = [np.frombuffer(level, np.int64) for level in self._lengths] or [np.array([len(values)])]
        inner, is_nested = lengths[-1], len(lengths) > 1 and len(values)
        if is_nested and (inner == inner[0]).all():
            note = f"Every innermost list has the length {inner[0]}, so each is one row."
            return Reading(K.LoDTensor.from_lengths(values.reshape(len(inner), -1), lengths[:-1]), note=note)
        warning = ""
        if is_nested and (usual := np.bincount(inner).argmax()) > 1 and (inner == usual).mean() >= 0.75:
            odd = int((inner != usual).argmax())
            warning = (
                f"{_path(self._place, lengths[:-1], odd)} has {inner[odd]} numbers where most lists have "
                f"{usual}, so the innermost lists were read as sequences and not as rows."
            )
        return Reading(K.LoDTensor.from_lengths(values.reshape(-1, 1), lengths), warning=warning)


def _path(place: Place, lengths: Sequence[np.ndarray], index: int) -> str:
    """Where an item of the level below `lengths` stands: "Line 3, at [0][2],"."""
    steps = ""
    for level in reversed(lengths):
        ends = level.cumsum()
        parent = int(np.searchsorted(ends, index, side="right"))
        steps, index = f"[{index - (ends[parent] - level[parent])}]{steps}", parent
    return place(index) + (f", at {steps}," if steps else "")


def _numbers(items: list[Any], place: Place) -> list[float]:
    for i, item in enumerate(items):
        if not (type(item) is float and item == item) and not (type(item) is int and abs(item) < 1e308):
            fix = (
                "It is text: write numbers without quotation marks."
                if isinstance(item, str)
                else "Correct it."
            )
            raise K.InputError(f"{place(i)} is {json.dumps(item):.40}, which is not a number. {fix}")
    return items
