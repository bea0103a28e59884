"""Text files: their encoding, which format they are, and what separates their cells."""

import csv
import io
import re
import threading
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import IO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.formats import grid, series
from lodviz.inputs.readers.request import Request
from lodviz.inputs.readers.table import ArrowArray, FileTable

# Given a free choice, chardet takes a few accents among numbers for some other alphabet.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1250 cp1251 cp1252 cp932 gb18030 cp949 big5"
_DELIMITERS = "\t", ";", "|", "::", ",", " "  # a tie goes to the one less likely to be inside a cell
_COMMENT = r"(?m)^ *(#+|%+|//) .*"
_CELL_LIMIT = threading.Lock()  # the csv module has one limit for the whole process


def decode(file: IO[bytes], name: str, request: Request) -> FileTable:
    content = file.read()
    if re.match(rb"\S+ \0B", content):
        raise K.InputError(
            "This Kaldi archive is binary. Write it as text: copy-feats ark:in.ark ark,t:out.ark"
        )
    limits.check_file(lines=max(content.count(b"\n"), content.count(b"\r")))
    text = content.decode(_encoding(content, request)).replace("\r\n", "\n").replace("\r", "\n")
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise K.InputError(f"Line {line} has a NUL character, which plain text never has. Save it as UTF-8.")
    top = re.sub(_COMMENT, "", text[: limits.LINE_CHARACTERS]).lstrip()
    if re.match(r"(?ism)(@.*)?^@data\s", top):
        return series.from_ts(text)
    if re.match(r"[^\s,;\[]+ +\[( +[-+.\d\]].*)? *(\n|$)", top):
        return series.from_kaldi(text)
    for mark in ";|":
        if 0 < top.count(mark) == len(re.findall(rf"(?m)\d *[{mark}]$", top)):  # it only ends the lines
            text, top = re.sub(rf"(?m)[{mark}]$", "", text), top.replace(mark, "")
    delimiter = _delimiter(top, request.decimal)
    # Kaldi's archives of whole numbers have no brackets, and their lines may happen to be equally long.
    if name.endswith(".ark"):
        request = replace(request, header=False, wide=True, by=[0])
    return grid.decode(_split(text, delimiter), request, semicolons=delimiter == ";")


def _encoding(content: bytes, request: Request) -> str:
    """A few letters fit many encodings. Those in which the file has the names asked for come first."""
    names, start = [name for name in request.names if not str(name).isascii()], content[:100_000]
    every = _ENCODINGS.split()
    fitting = [each for each in every if all(str(name) in start.decode(each, "replace") for name in names)]
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=fitting or every)
    return found["encoding"] or "utf-8"


def _split(text: str, delimiter: str) -> ArrowArray:
    """A list of cells for each row, blank rows too."""
    lines = series.lines_of(text)
    longest = pc.max(pc.utf8_length(lines)).as_py()
    limits.check("characters in one line", longest, limits.LINE_CHARACTERS, "A table has one row a step.")
    if '"' not in text or (delimiter == "\t" and _has_quotes_as_words(lines)):
        if delimiter == " ":
            return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
        return pc.split_pattern(lines, delimiter)
    text = re.sub(_COMMENT, lambda comment: comment[0].replace('"', ""), text)  # its quotes need not pair
    source = io.StringIO(text.replace(delimiter, delimiter[0]))
    reader = csv.reader(source, delimiter=delimiter[0], skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    blocks: list[ArrowArray] = []
    with _CELL_LIMIT:
        before = csv.field_size_limit(limits.LINE_CHARACTERS)
        try:
            while not blocks or len(blocks[-1]):
                rows = []
                rows.extend(islice(reader, 1 + limits.LINE_CHARACTERS // longest))
                blocks.append(pa.array(rows, pa.large_list(pa.large_string())))
        except csv.Error as error:  # otherwise a quote that is never closed would swallow the rows after it
            raise K.InputError(
                f"Line {sum(map(len, blocks)) + len(rows) + 1} cannot be read ({error}). "
                "Look for a quotation mark that is not closed, or has something after it."
            ) from None
        finally:
            csv.field_size_limit(before)
    return pa.concat_arrays(blocks)


def _has_quotes_as_words(lines: ArrowArray) -> bool:
    """Whether some cell is just a quotation mark, as in a list of tokens, in a table with whole lines."""
    tabs = np.asarray(pc.count_substring(lines.filter(pc.not_equal(lines, "")), "\t"))
    return np.ptp(tabs) == 0 and pc.any(pc.match_substring_regex(lines, '(^|\t)"(\t|$)')).as_py()


def _delimiter(top: str, decimal: str | None) -> str:
    """The one that splits the most rows. A decimal comma splits the data, but not the header."""
    # What is inside quotation marks, or a list's brackets, belongs to its cell.
    lines = re.sub(r'"[^"]*"|\[[^\[\]]*\]', "0", top).split("\n", 400)[:400]
    lines = [line.lstrip(" ").rstrip() for line in lines if line.strip()]

    def score(delimiter: str) -> int:
        counts = [line.count(delimiter) for line in lines]
        # With one sequence a line, the short ones may outnumber the rest.
        ends = np.array([line.rpartition(delimiter)[2][-1:].isdigit() for line in lines])
        usual = max(Counter(counts).items(), key=lambda pair: pair[::-1], default=(0, 0))[0]
        return sum(map(bool, counts)) if usual or (delimiter != "," and ends.all()) else 0

    best = max(_DELIMITERS[:-1], key=score)
    if best == decimal and re.fullmatch(r"[-+\d,.eE\s]*", top):  # no header, and the commas are in numbers
        return " "
    return " " if score(" ") and not score(best) else best
