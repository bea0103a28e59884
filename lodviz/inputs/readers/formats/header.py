"""Find a text table's header among its title, its comments and its first row of data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from lodviz.inputs.readers import lists, numbers
from lodviz.inputs.readers.names import ID_NAME
from lodviz.inputs.readers.request import ChoiceNeeded, Request, folded

VALUE = f"{numbers.NUMBER_LIKE}|{lists.BRACKETED}|{lists.BARE}"
_TYPO = r"[-+.,\d]+\pL[.\d]*"  # such as 3O
_POSITION = re.compile(r"~?(column |-)?\d+")  # a column that is given without a name
Lines = dict[int, list[str]]  # the cells of some lines, by their index in the file


def find(sample: Lines, comments: Lines, request: Request) -> tuple[int, Sequence[str | None] | None]:
    """The first line of data, and the names if there are any. R's row names get the name None."""
    top = _FirstRows(list(sample.values()), request)
    at = top.first_row()
    line, row, below = list(sample)[at], top.rows[at], top.rows[at + 1 :]
    above = [names for i in reversed(comments) if i < line for names in _names_in(comments[i], len(row))]
    asked_above = [] if top.has_asked_names(row) else list(filter(top.has_asked_names, above))
    if above and request.header is not False and (asked_above or top.is_data(at)):
        return line, next(filter(top.has_asked_names, above), above[0])
    is_header = top.is_header(at) if request.header is None else request.header
    if is_header is None:
        answers = {"read it as the header": {"header": True}, "read it as data": {"header": False}}
        raise ChoiceNeeded(f"Line {line + 1} holds numbers, and may be the header or data.", answers)
    if not is_header:
        return line, None
    firsts = [other[0] for other in below]
    # `q,1,5` under `id,value` is also one cell too wide, because of its decimal comma.
    has_commas = all(re.fullmatch(r"-?\d+,\d+", ",".join(other[-2:])) for other in below)
    is_one_short = top.width == len(row) + 1 and len(set(firsts)) == len(firsts)
    return line + 1, [None, *row] if is_one_short and ("".join(firsts).isdecimal() or not has_commas) else row


class _FirstRows:
    """The first rows of a file, and which of their cells are values and which are words."""

    def __init__(self, rows: list[list[str]], request: Request) -> None:
        cells, ends = pa.array(chain.from_iterable(rows), pa.string()), np.cumsum(list(map(len, rows)))[:-1]
        self.rows = rows
        self.values = np.split(numbers.matches(cells, VALUE), ends)
        self.words = np.split(~numbers.matches(cells, f"{VALUE}|{numbers.MISSING}|{_TYPO}"), ends)
        self.width = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1])[0]
        self.asked = {folded(name) for name in request.names if not _POSITION.fullmatch(str(name))}

    def has_asked_names(self, row: list[str]) -> bool:
        return bool(self.asked) and self.asked <= set(map(folded, row))

    def is_data(self, at: int) -> bool:
        """Whether a row has values, and no word above a column of them."""
        votes = np.zeros(len(self.rows[at]), int)
        for is_value, is_word in zip(self.values[at + 1 : at + 21], self.words[at + 1 : at + 21]):
            votes[: len(is_value)] += (is_value.astype(int) - is_word)[: len(votes)]
        return bool(self.values[at].any() and not (self.words[at] & (votes > 0)).any())

    def first_row(self) -> int:
        """Where the table starts, below any title."""
        rows, width, is_data = self.rows, self.width, self.is_data
        wide = next(at for at, row in enumerate(rows) if len(row) >= width)
        named = [at for at, row in enumerate(rows) if self.has_asked_names(row)]
        named = [at for at in named if at <= wide or not is_data(at)]
        at = max(named, key=lambda at: (len(rows[at]) >= width, -at), default=wide)
        if not at or not is_data(at):
            return at
        lacks_one_name = len(rows[at - 1]) == width - 1 and not self.values[at - 1].any()
        if lacks_one_name and (width > 2 or rows[at][0] == "1"):
            return at - 1  # R's write.table gives no name to the first column
        while at and is_data(at - 1):  # the first sequences are short
            at -= 1
        are_ids_alone = all(len(row) == 1 for row in rows[:at]) and _are_alike(rows[at - 1][0], rows[at][0])
        return 0 if are_ids_alone else at  # an id alone is an empty sequence, and not a title

    def is_header(self, at: int) -> bool | None:
        """Whether this row holds names. None if that is not sure."""
        row, below, words = self.rows[at], self.rows[at + 1 :], np.flatnonzero(self.words[at])
        is_asked, others = self.has_asked_names(row), [other for other in below if other != row]
        is_like_rows = any(_are_alike(row[i], each[i]) for i in words[:9] for each in others if i < len(each))
        if not self.values[at].any():
            return len(row) > 1 or not is_like_rows or is_asked
        are_names = _are_names(row, below)
        if not self.is_data(at):  # one word above a column of numbers may be a typo
            return True if is_asked or len(words) > 1 or are_names is not False else None
        if is_like_rows or not below:
            return False
        if is_asked:
            return None if are_names is False else True
        return are_names


def _are_alike(word: str, other: str) -> bool:
    """Whether two ids follow one pattern, as s1 and s2 do, or a and b."""
    return re.sub(r"\d+|^[a-z]$", "0", word.lower()) == re.sub(r"\d+|^[a-z]$", "0", other.lower())


def _are_names(row: list[str], below: list[list[str]]) -> bool | None:
    """Whether a row's numbers are names, as years and column numbers are. None if that is not sure."""
    own = [cell for cell in row if re.match(r"[-+]?\.?\d", cell)]
    if not own or not all(re.fullmatch(r"\d{1,9}([.,]\d+)?", cell) for cell in own):
        return False
    found = np.array([float(cell.replace(",", ".")) for cell in own])
    gaps, is_whole = np.diff(found), "".join(own).isdecimal()
    are_years = is_whole and found.min() >= 1900 and found.max() <= 2100
    if not ((gaps > 0).all() or (are_years and (gaps < 0).all())):
        return False
    data = re.findall(r"(?m)^[-+]?(\d{1,18})([.,]?)", "\n".join(chain.from_iterable(below[:20])))
    has_fractions = any(mark for _, mark in data)
    are_larger = is_whole and found.max() >= 100 and all(found.min() > 2 * int(whole) for whole, _ in data)
    if len(own) == len(row):  # with no word, only pandas' column numbers and years are likely
        count_up = len(found) > 1 and (gaps == 1).all() and (found[0] == 0 or are_larger)
        is_table = all(len(other) == len(row) for other in below)
        return None if count_up and is_table and (has_fractions or len(found) > 2) else False
    is_from_pandas = not row[0] and found[0] == 0
    if ID_NAME.fullmatch(row[0]) or is_from_pandas or (are_larger and has_fractions and len(own) > 1):
        return True
    is_grid = len(own) > 1 and np.allclose(gaps, gaps[0]) and (len(own) > 2 or found[0] in (0, gaps[0]))
    return None if are_larger or are_years or is_grid or (is_whole and len(own) > 1) else False


def _names_in(comment: list[str], width: int) -> Iterator[list[str]]:
    """The ways to take a comment, such as `numpy.savetxt` writes, for the names of `width` columns."""
    text = "\t".join(comment).rstrip(",;|")
    bare = re.sub(r"(?i)^(#+|%+|//)\s*((columns?|fields?):\s*)?", "", text)
    for candidate in bare, text:  # the mark may be the first column's name
        for separators in r"\s*[\t;,|][\s;,|]*", r"\s+":
            names = re.split(separators, candidate)
            is_prose = width == 1 and len(candidate.split()) > 1
            if len(names) == width and not is_prose and not re.match(r"[-+.\d]", names[-1]):
                yield names
