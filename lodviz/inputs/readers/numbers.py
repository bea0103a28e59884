"""Text as numbers, many cells at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz.inputs.readers.request import ChoiceNeeded, shown
from lodviz.inputs.readers.table import ArrowArray

NUMBER = r"[+-]?((\d+(MARK\d*)?|MARK\d+)(e[+-]?\d+)?|inf|infinity)"
# Meant as a number, though perhaps with a currency, a unit or thousands separators, or as a formula.
NUMBER_LIKE = r"[-+−('\p{Sc}\pZ]*[.,]?\d[\d.,'’\pZ]*(e[+-]?\d+)?([-)%\p{Sc}]|\pZ[\pL°/]{1,4})?|[+-]?inf|=.+"
MISSING = r"|nan|na|n/a|null|none|-+|\?|#.*[!?a]"
_GROUPED = r"[+-]?[1-9]\d{0,2}MARK\d{3}"  # 1,234 and 1.234 are each two different numbers
_THOUSANDS = r"[+-]?[1-9]\d{0,2}((,\d{2})+,\d{3}|([GROUP'’\pZ]\d{3})+)(MARK\d*)?"
_OTHER = {".": ",", ",": "."}


def matches(cells: ArrowArray, pattern: str, mark: str = ".,") -> np.ndarray:
    pattern = pattern.replace("MARK", f"[{mark}]").replace("GROUP", _OTHER.get(mark, mark))
    return np.array(pc.match_substring_regex(cells, f"(?is)^(?:{pattern})$"), bool)


def as_text(*columns: ArrowArray) -> ArrowArray:
    """The columns end to end, without the spaces around each cell. A missing cell is empty."""
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    chunks = [pa.nulls(len(chunk)) if pa.types.is_nested(chunk.type) else chunk for chunk in chunks]
    text = pa.chunked_array([chunk.cast(pa.large_string()) for chunk in chunks], pa.large_string())
    return pc.utf8_trim_whitespace(text.combine_chunks()).fill_null("")


def parse(cells: ArrowArray, decimal: str | None = None, semicolons: bool = False) -> np.ndarray:
    """Floats, with NaN for each cell that is not surely a number."""
    cells = pc.replace_substring(cells, "−", "-")
    if mark := decimal:
        plain = pc.replace_substring_regex(cells, rf"[{_OTHER[mark]}'’\pZ]", "")
        cells = pc.if_else(matches(cells, _THOUSANDS, mark), plain, cells)
    sure = matches(cells, NUMBER, mark or ".")
    if not mark and (semicolons or not sure.all()):  # the cells that read in only one way show the mark
        grouped = matches(cells, _GROUPED)
        points, commas = ((fit & ~grouped).sum() for fit in (sure, matches(cells, NUMBER, ",")))
        if commas > points:
            sure = matches(cells, NUMBER, ",")
        elif semicolons and not matches(cells.filter(sure & ~grouped), r".*\..*").any():
            sure &= ~grouped  # semicolons come from places where a point groups thousands
    values = np.array(pc.replace_substring(pc.if_else(sure, cells, "nan"), ",", ".").cast(pa.float64()))
    if (infinite := np.isinf(values)).any():
        values[infinite & ~matches(cells, r"[+-]?inf.*")] = np.nan
    return values


def codes_of(column: ArrowArray) -> np.ndarray:
    """A number for each different cell, in order of first appearance."""
    return np.asarray(column.dictionary_encode().indices)


def is_whole(x: np.ndarray) -> bool:
    return x.dtype.kind in "biu" or bool((x[:9] == x[:9].round()).all() and (x == x.round()).all())


def fit_floats(x: np.ndarray) -> bool:
    """Whether float64 can hold all of these."""
    large = x[(x > 2**53) | (x < -(2**53))] if x.dtype.kind in "iu" and x.itemsize == 8 else x[:0]
    return all(float(number) == number for number in large.ravel().tolist())


def not_a_number(where: str, text: str, decimal: str | None) -> ChoiceNeeded:
    """Why `parse` gave NaN for this cell."""
    cell, holds = as_text(pa.array([text])), f"{where} holds {shown(text)}"
    if not decimal and matches(cell, _THOUSANDS)[0]:
        answers = {f"take {mark!r} as the decimal mark": {"decimal": mark} for mark in _OTHER}
        return ChoiceNeeded(f"{holds}, which is ambiguous: it may group thousands.", answers)
    causes = {
        "": f"{where} is empty. Fill it in, delete the row, or leave the column out.",
        r"=.+": f"{holds}, a formula whose value was never saved. Open the file in Excel and save it.",
        r".*e\+?\d{3,}|[+-]?\d{300,}": f"{holds}, which is too large for a float.",
        NUMBER: f"{holds}, but the decimal mark here is the other one. Use one throughout.",
        r".*[^\P{Nd}0-9].*": f"{holds}, whose digits are not the plain 0 to 9. Type it again.",
        NUMBER_LIKE: f"{holds}, which is not a plain number. Write it without units or signs, like -1234.5.",
        ".*": f"{holds}, which is not a number. Correct it, or leave the column out.",
    }
    return ChoiceNeeded(next(cause for pattern, cause in causes.items() if matches(cell, pattern)[0]), {})
