"""Telling a text table's header from its title, its comments and its first row of data."""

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
Rows = dict[int, list[str]]  # by their index in the file


def find(sample: Rows, comments: Rows, request: Request) -> tuple[int, Sequence[str | None] | None]:
    """The first row of data, and the names if there are any. R's row names get the name None."""
    lines, rows = list(sample), list(sample.values())
    cells, ends = pa.array(chain.from_iterable(rows), pa.string()), np.cumsum(list(map(len, rows)))
    values = np.split(numbers.matches(cells, VALUE), ends[:-1])
    # `3O` and `#REF!` are slips, and not words.
    words = np.split(~numbers.matches(cells, rf"{VALUE}|{numbers.MISSING}|[-+.,\d]+\pL[.\d]*"), ends[:-1])
    width = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1])[0]
    asked = {folded(name) for name in request.names if not re.fullmatch(r"~?(column |-)?\d+", str(name))}

    def has_asked(names: list[str]) -> bool:
        return bool(asked) and asked <= set(map(folded, names))

    def is_data(at: int) -> bool:
        """Whether a row has values, and no word above a column of them."""
        votes = np.zeros(len(rows[at]), int)
        for is_value, is_word in zip(values[at + 1 : at + 21], words[at + 1 : at + 21]):
            votes[: len(is_value)] += (is_value.astype(int) - is_word)[: len(votes)]
        return bool(values[at].any() and not (words[at] & (votes > 0)).any())

    first = next(at for at, row in enumerate(rows) if len(row) >= width)
    named = (at for at, row in enumerate(rows) if has_asked(row) and (at <= first or not is_data(at)))
    at = max(named, key=lambda at: (len(rows[at]) >= width, -at), default=first)
    if at and is_data(at) and len(rows[at - 1]) == width - 1 and not values[at - 1].any():
        at -= width > 2 or rows[at][0] == "1"  # R's write.table gives no name to the first column
    while at and is_data(at - 1) and is_data(at):  # the first lines are short ones
        at -= 1
    if (
        at
        and all(len(row) == 1 for row in rows[:at])
        and is_data(at)
        and _alike(rows[at - 1][0], rows[at][0])
    ):
        at = 0  # an id with an empty sequence, and no title
    row, below, line = rows[at], rows[at + 1 :], lines[at]
    above = [names for i in reversed(comments) if i < line for names in _names_in(comments[i], len(row))]
    if above and request.header is not False and (is_data(at) or any(map(has_asked, above)) > has_asked(row)):
        return line, next(filter(has_asked, above), above[0])
    is_header = request.header
    if is_header is None:
        is_like_rows = any(
            _alike(row[i], other[i])
            for i in np.flatnonzero(words[at][:9])
            for other in below
            if i < len(other) and other != row
        )
        if not values[at].any():
            is_header = len(row) > 1 or not is_like_rows or has_asked(row)
        elif not is_data(at):
            is_header = has_asked(row) or words[at].sum() > 1 or _are_names(row, below) is not False or None
        elif is_like_rows or not below:
            is_header = False
        elif (is_header := _are_names(row, below)) is not True and has_asked(row):
            is_header = is_header is None or None
    if is_header is None:
        answers = {"read it as the header": {"header": True}, "read it as data": {"header": False}}
        raise ChoiceNeeded(f"Line {line + 1} holds numbers, and may be the header or data.", answers)
    if not is_header:
        return line, None
    firsts = [other[0] for other in below]
    # `q,1,5` under `id,value` is one cell too wide as well, because of its decimal comma.
    has_commas = all(re.fullmatch(r"-?\d+,\d+", ",".join(other[-2:])) for other in below)
    has_row_names = width == len(row) + 1 and len(set(firsts)) == len(firsts)
    return line + 1, [None] * (has_row_names and ("".join(firsts).isdecimal() or not has_commas)) + row


def _alike(word: str, other: str) -> bool:
    """Whether two words differ at most in their digits, as s1 and s2 do."""
    return re.sub(r"\d+", "0", word) == re.sub(r"\d+", "0", other)


def _are_names(row: list[str], below: list[list[str]]) -> bool | None:
    """Whether a row's numbers are names, as years and column numbers are. None if that is not sure."""
    own, *others = ([cell for cell in each if re.match(r"[-+]?\.?\d", cell)] for each in [row, *below[:20]])
    if not all(re.fullmatch(r"\d{1,9}([.,]\d+)?", cell) for cell in own):
        return False
    found = np.array([float(cell.replace(",", ".")) for cell in own])
    gaps, is_whole, has_words = np.diff(found), "".join(own).isdecimal(), len(own) < len(row)
    sizes = [int(re.match(r"\D*(\d{1,18})", cell)[1]) for each in others for cell in each]  # type: ignore[index]
    has_fractions = any(re.search("[.,]", cell) for each in others for cell in each)
    stands_out = is_whole and found.min(initial=1e9) > 2 * max(sizes, default=1e9) and found.max() >= 100
    if (gaps <= 0).any() or not len(found):
        return False
    if has_words and (not row[0] or ID_NAME.fullmatch(row[0])) and row[0] != "name":
        return True if row[0] or found[0] == 0 else None if stands_out else False
    if not has_words:
        counts = len(found) > 1 and (gaps == 1).all() and (found[0] == 0 or stands_out)
        is_table = all(len(other) == len(row) for other in below)
        return None if counts and is_table and (has_fractions or len(found) > 2) else False
    if stands_out and has_fractions and len(found) > 1:
        return True
    is_even = len(found) > 2 - is_whole and np.ptp(gaps) < 1e-9 and (len(found) > 2 or gaps[0] == 1)
    is_years = is_whole and 1900 <= found[0] <= found[-1] <= 2100
    is_alone = all(
        len(each) != len(own)
        or not all(map(str.isdecimal, each))
        or (np.diff(np.array(each, float)) != gaps).any()
        for each in others
    )
    return (
        None
        if stands_out
        or (is_alone and (is_even or is_years or (is_whole and has_fractions and len(found) > 2)))
        else False
    )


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
