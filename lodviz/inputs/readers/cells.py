"""Turning a table's cells into numbers: all of them, or a message about the first that is not one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz import kernels as K
from lodviz.inputs.readers.reading import ChoiceNeeded, Place, shown

Column = Any  # an Arrow array
POOL = pa.system_memory_pool()  # Arrow's own pool takes twice the room, and is slow to give it back

_NUMBER = r"[+-]?((\d+(MARK\d*)?|MARK\d+)(e[+-]?\d+)?|inf|infinity)"
# Meant as a number, though perhaps with a currency, a percent sign or thousands separators.
_NUMBER_LIKE = r"[-+('\p{Sc}\pZ]*[.,]?\d[\d.,'’\pZ]*(e[+-]?\d+)?[-)%\p{Sc}]?|[+-]?inf"
_DATE = r"\d{1,4}\.\d{1,2}\.\d{1,4}"
_MISSING = r"|nan|na|n/a|null|none|-+|\?|#.*[!?a]"
_GROUPED = r"[+-]?[1-9]\d{0,2}MARK\d{3}"  # 1,234 and 1.234 are each two different numbers
_THOUSANDS = r"[+-]?[1-9]\d{0,2}((,\d{2})+,\d{3}|([GROUP'’\pZ]\d{3})+)(MARK\d*)?"
_OTHER = {".": ",", ",": "."}


@dataclass(frozen=True)
class Notation:
    """What is known of how a file writes its numbers."""

    decimal: str | None = None  # the mark, if the user has said which. The other may then group thousands
    semicolons: bool = False  # between the cells
    allow_nan: bool = False


def _matches(cells: Column, pattern: str, mark: str = "") -> np.ndarray:
    pattern = pattern.replace("MARK", f"[{mark}]").replace("GROUP", _OTHER.get(mark, ""))
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def is_typed(column: Column) -> bool:
    """Whether the file itself says that these are numbers, as Parquet can."""
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(column.type) for test in tests)


def is_text(column: Column) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(column: Column) -> Column:
    """The cells without the spaces around them. A missing one is empty."""
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")


def as_ids(column: Column) -> Column:
    """Text that looks the same is the same id. Ids are never numbers: "007" and "7" are two."""
    return pc.replace_substring(pc.utf8_normalize(as_text(column), "NFD"), "\u00a0", " ")


def is_blank(column: Column) -> bool:
    return not pc.any(pc.not_equal(as_text(column), "")).as_py()


def _signed(column: Column) -> Column:
    return pc.replace_substring(as_text(column), "\u2212", "-")


def holds_numbers(column: Column) -> bool:
    """Whether a column is meant as numbers. Typos do not make it text, nor does a "3" among words."""
    if is_typed(column):
        return True
    if not is_text(column):
        return False
    cells = _signed(column)
    like = _matches(cells, _NUMBER_LIKE)
    count = (like & ~_matches(cells, _DATE)).sum()
    return bool(count) and 3 * count >= len(cells) - _matches(cells.filter(~like), _MISSING).sum()


def as_numbers(
    names: Sequence[str], columns: Sequence[Column], place: Place, notation: Notation
) -> np.ndarray:
    """The columns side by side: float32 if the file stores them all so, and float64 otherwise."""
    texts = {i: _signed(column) for i, column in enumerate(columns) if not is_typed(column)}
    if mark := notation.decimal:
        texts = {i: _ungrouped(cells, mark) for i, cells in texts.items()}
    else:
        mark = _decimal_mark({names[i]: cells for i, cells in texts.items()}, place, notation.semicolons)
    single = all(column.type == pa.float32() for column in columns)
    values = np.empty((len(columns[0]), len(columns)), np.float32 if single else np.float64)
    wrong = np.zeros(values.shape, bool)
    for i, column in enumerate(columns):
        if i in texts:
            wrong[:, i] = ~_matches(texts[i], _NUMBER + "|nan" * notation.allow_nan, mark)
            column = pc.replace_substring(pc.if_else(wrong[:, i], "0", texts[i]), mark, ".")
        start = 0
        for chunk in getattr(column, "chunks", [column]):  # a piece at a time, with no copy of the whole
            values[start : start + len(chunk), i] = np.asarray(chunk.cast(pa.float64(), safe=False))
            start += len(chunk)
        if i not in texts:
            wrong[:, i] = np.isnan(values[:, i])  # a null, or the NaN that pandas uses for one
        elif (infinite := np.isinf(values[:, i])).any():
            wrong[:, i] |= infinite & ~_matches(column, r"[+-]?inf.*")
    if wrong.any():
        row, col = divmod(int(wrong.argmax()), len(columns))
        others = f" Other cells that are not numbers: {wrong.sum() - 1:,}." if wrong.sum() > 1 else ""
        if wrong[row].all() and len(columns) > 1:
            others = " Nothing in that row is a number: if it is a note, units or a second header, delete it."
        cell = _signed(columns[col][row : row + 1])
        where = f"{place(row)}, column {shown(names[col])}"
        if not notation.decimal and any(_matches(cell, _THOUSANDS, each)[0] for each in _OTHER):
            raise _ask_for_mark(
                f"{where} holds {shown(cell[0].as_py())}, which seems to group its thousands."
            )
        raise K.InputError(f"{where} {_complaint(cell, mark)}{others}")
    return values


def _ungrouped(cells: Column, mark: str) -> Column:
    plain = pc.replace_substring_regex(cells, rf"[{_OTHER[mark]}'’\pZ]", "")
    return pc.if_else(_matches(cells, _THOUSANDS, mark), plain, cells)


def _ask_for_mark(problem: str) -> ChoiceNeeded:
    ask = "Say whether the decimal mark is the point or the comma, with `decimal`."
    return ChoiceNeeded(f"{problem} {ask}", "decimal", list(_OTHER))


def _complaint(cell: Column, mark: str) -> str:
    text = cell[0].as_py()
    if not text:
        return "is empty. Fill it in, delete the row, or leave the column out."
    if _matches(cell, _NUMBER, mark)[0]:
        return f"holds {shown(text)}, which is too large for a float."
    if _matches(cell, _NUMBER, ".,")[0]:
        return f"holds {shown(text)}, but the decimal mark here is {mark!r}. Use one throughout."
    if _matches(cell, r".*[^\P{Nd}0-9].*")[0]:
        return f"holds {shown(text)}, whose digits are not the plain 0 to 9. Type it again."
    if _matches(cell, _NUMBER_LIKE)[0]:
        return (
            f"holds {shown(text)}, which is not a plain number. "
            "Write it without thousands separators, units or other signs, like -1234.5."
        )
    return f"holds {shown(text)}, which is not a number. Correct it, or leave the column out."


def _decimal_mark(texts: dict[str, Column], place: Place, semicolons: bool) -> str:
    """The point or the comma, going by the cells that can be read in only one way."""
    votes = {".": 0, ",": 0}
    doubtful: dict[str, tuple[str, int]] = {}
    for name, cells in texts.items():
        for mark in votes:
            if (marked := np.asarray(pc.match_substring(cells, mark))).any():
                grouped = _matches(cells, _GROUPED, mark)
                votes[mark] += int((marked & ~grouped & _matches(cells, _NUMBER, mark)).sum())
                if grouped.any():
                    doubtful.setdefault(mark, (name, int(grouped.argmax())))
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    # Semicolons come from places where a point groups thousands, so there the point is in doubt too.
    for mark in ",." if semicolons else ",":
        if mark in doubtful:
            name, row = doubtful[mark]
            text = texts[name][row].as_py()
            raise _ask_for_mark(
                f"{place(row)}, column {shown(name)} holds {shown(text)}, which is ambiguous: "
                f"{text.replace(mark, '')} or {text.replace(mark, '.')}?"
            )
    return "."
