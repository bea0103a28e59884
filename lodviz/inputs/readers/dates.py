"""Dates and times, as keys to sort steps by."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz.inputs.readers.numbers import as_text, matches
from lodviz.inputs.readers.table import ArrowArray

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"(\d{4})[-/.年년] ?(\d\d?)[-/.月월] ?(\d\d?)[日일.]?"
_YEAR_LAST = r"(\d\d?[-/.]\d\d?[-/.])"
_PART_OF_YEAR = r"(\d{4})[- ]?[QW](\d\d?)"
DATE = (
    rf"({_YEAR_FIRST}|{_YEAR_LAST}\d\d(\d\d)?|\d{{4}}[-/]\d\d)([ T].*)?|{_PART_OF_YEAR}|\d\d?:\d\d.*"
    rf"|(\w+, )?(\d\d?[- ]{MONTH}|{MONTH}( \d\d?,?)?)[- ]\d\d.*"
    r"|\d\d?\.?[- ](de )?\pL{3,}\.?[- ](de )?(19|20)\d\d.*"  # a month's name in another language
)


def sort_keys(column: ArrowArray) -> list[np.ndarray]:
    """Numbers that sort as the dates do, or NaN. 01/02/2024 has two readings, so there may be two arrays."""
    if pa.types.is_temporal(column.type):
        return [np.asarray(pc.if_else(column.is_valid(), pc.rank(column, tiebreaker="dense"), None), float)]
    import pandas as pd  # slow to import

    spellings = as_text(column).dictionary_encode()
    texts, rows = spellings.dictionary, np.asarray(spellings.indices)
    if matches(texts, _PART_OF_YEAR).all():
        keys = [100 * int(text[:4]) + int(text[4:].strip("- QWqw")) for text in texts.tolist()]
        return [np.array(keys)[rows]]
    if matches(texts, MONTH).all():  # the pattern lists the months in order
        return [np.array([MONTH.index(text[:3].lower()) for text in texts.tolist()])[rows]]
    texts = pc.replace_substring_regex(texts, f"^{_YEAR_FIRST}", r"\1-\2-\3")
    for years, century in (r"[0-6]\d", 20), (r"[7-9]\d", 19):
        texts = pc.replace_substring_regex(texts, rf"^{_YEAR_LAST}({years})\b", rf"\1{century}\2")
    readings = []
    for year_month_day in r"\3-\2-\1", r"\3-\1-\2":
        iso = pc.replace_substring_regex(texts, r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", year_month_day)
        is_date = matches(iso, DATE) & ~matches(iso, r"\d{4}-(1[3-9]|[23]\d)-.*")
        form = "mixed" if matches(iso, r"\d\d?:.*|.*[a-z]{2}.*").any() else "ISO8601"
        found = pd.to_datetime(pc.if_else(is_date, iso, "").tolist(), format=form, errors="coerce", utc=True)
        readings.append(pd.Series(found).rank(method="dense").to_numpy()[rows])
    unread = [np.isnan(reading).sum() for reading in readings]
    return [reading for reading, count in zip(readings, unread) if count == min(unread)]
