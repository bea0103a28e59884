"""Columns with a list in each cell: parsing them from text, and naming an item that is wrong."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz import kernels as K
from lodviz.inputs import brackets, limits
from lodviz.inputs.readers.table import POOL, ArrowArray, is_list

_NUMBER = r"[+-]?\.?\d[\d.]*(e[+-]?\d+)?"
# [5, 6], [5 6], array([5, 6]), {5,6}, ['5', '6'] or (5, 6), and also with nothing inside.
_FIRST_ITEM = rf"""['"]?{_NUMBER}|nan|null|true|false|"[^"]*",\s*{_NUMBER}"""
BRACKETED = rf"([\w.]*\()?[\[{{][\[\]\s,]*(({_FIRST_ITEM}).*)?[\])}}]|\(({_NUMBER},.*)?\)"
BARE = rf"{_NUMBER}([ ,;|]+{_NUMBER})+"
ONE_NUMBER = r"[+-]?(\d{1,3}([ ,.]\d{3})+|\d{1,2}(,\d\d)+,\d{3}|\d+)([.,]\d+)?(e[+-]?\d+)?"  # 1 234 or 1,5


def unnested(column: ArrowArray) -> tuple[list[ArrowArray], ArrowArray]:
    """The lists at each depth, and what is inside them all."""
    levels = []
    while is_list(column.type):
        levels.append(column)
        column = pc.list_flatten(column)
    return levels, column


def lengths_of(lists: ArrowArray) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists, memory_pool=POOL).fill_null(0))


def row_holding(item: int, levels: list[np.ndarray]) -> int:
    """The table's row whose lists hold this item. `levels` are their offsets, outermost first."""
    for offsets in reversed(levels):
        item = int(np.searchsorted(offsets, item, "right")) - 1
    return item


def from_text(cells: ArrowArray, place: Callable[[int], str]) -> ArrowArray:
    """Arrow's lists from text, a thousand at a time: Python's objects take many times the room."""
    has_brackets = pc.any(pc.match_substring_regex(cells, r"[\[({]")).as_py()
    tables: list[pa.Table] = []
    for start in range(0, len(cells), 1000):
        items = []
        for row, text in enumerate(cells[start : start + 1000].to_pylist(), start):
            try:
                items.append(_parse(text if has_brackets else f"[{re.sub('[;|]', ' ', text)}]"))
            except K.InputError as error:
                raise K.InputError(f"{place(row)}: {error.message}") from error
        try:
            tables = [pa.concat_tables([*tables, pa.table({"": items})], promote_options="permissive")]
        except (pa.ArrowException, OverflowError) as error:
            refuse_odd_item([*(tables[0][0].to_pylist() if tables else ()), *items], place)
            raise K.InputError(f"{place(start)} or below has a number that would be rounded.") from error
    return tables[0][0].combine_chunks() if tables else pa.array([], pa.list_(pa.int64()), memory_pool=POOL)


def _parse(text: str) -> Any:
    with_commas = re.sub(r"(?<=[\d\]])\s+(?=[-\d\[])", ",", text)
    as_json = with_commas.replace("True", "true").replace("False", "false")
    with suppress(ValueError, RecursionError):  # the usual spellings, which JSON's parser reads much faster
        return json.loads(as_json or "null")
    if re.search(r"""[\[({]\s*['"]""", text):
        raise K.InputError("The list holds text. Write numbers without quotation marks.")
    if re.search(r"(?<![.\d])\d{16}", text):
        raise K.InputError("A number has too many digits for this spelling. Write the list as [5, 6].")
    as_json = json.dumps(brackets.parse(re.sub("(?i)false", "0", re.sub("(?i)true", "1", text))))
    return json.loads(as_json if re.search(r"\d\.|float", text) else re.sub(r"\.0\b", "", as_json))


def refuse_odd_item(items: list[Any], place: Callable[[int], str]) -> None:
    """Name the first item that keeps these from being lists of numbers, all equally deep."""
    level = [(row, "", item) for row, item in enumerate(items)]
    for depth in range(limits.DEPTH + 2):
        # The majority decides whether this depth holds lists, so the message names the exception.
        are_lists = not depth or 2 * sum(type(item) is list for _, _, item in level) > len(level)
        for row, path, item in level:
            if type(item) not in ((list,) if are_lists else (int, float)) or item != item:
                where = place(row) + f", at {path}," * bool(path)
                found = "empty" if item is None and not path else f"{json.dumps(item, default=str):.40}"
                is_quoted = type(item) is str and re.fullmatch(_NUMBER, item)
                fix = "Write numbers without quotation marks." if is_quoted else "Correct it."
                raise K.InputError(f"{where} is {found}, not a {'list' if are_lists else 'number'}. {fix}")
        if not are_lists:
            return
        level = [(row, f"{path}[{i}]", each) for row, path, item in level for i, each in enumerate(item)]
