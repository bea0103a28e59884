"""Text files: which format one is, and for CSV and TSV, what separates the cells."""

import importlib.util
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import cells, series
from lodviz.inputs.readers.grid import SAMPLE_ROWS, read_grid, trimmed
from lodviz.inputs.readers.header import COMMENT, Row, usual_width
from lodviz.inputs.readers.reading import Reading, Request, decode

_DELIMITERS = "\t;|, "  # a tie goes to the one less likely to be inside a cell


def _own_csv_parser() -> Any:
    """A second copy of the csv module's core, whose limit on a cell can be raised for nobody else."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(limits.LINE_CHARACTERS)
    return parser


_CSV: Any = _own_csv_parser()


def read_text(file: IO[bytes], request: Request) -> Reading:
    content = file.read()
    if re.match(rb"\S+ \0B", content):
        raise K.InputError(
            "This Kaldi archive is binary. Write it as text: copy-feats ark:in.ark ark,t:out.ark"
        )
    text = decode(content)
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise K.InputError(
            f"Line {line} has a NUL character, which plain text never has. "
            'Save the file again as UTF-8 (in Excel, "CSV UTF-8").'
        )
    if series.is_ts(text):
        return series.read_ts(text, request)
    if series.is_kaldi(text):
        return series.read_kaldi(text, request)
    delimiter = _delimiter(text, request.decimal)
    notation = cells.Notation(request.decimal, semicolons=delimiter == ";")
    # Kaldi's archives of whole numbers have no brackets, and their lines may happen to be equally long.
    by_line = str(getattr(file, "name", "")).lower().endswith(".ark")
    return read_grid(partial(_rows, text, delimiter), request, notation, by_line)


def _rows(text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """Every row, blank ones too. A comment is left in one piece, as its quotes need not pair."""
    lines, number = map(_bounded, io.StringIO(text, newline="")), 1
    dialect = _CSV.Dialect(delimiter=delimiter, skipinitialspace=True, strict=strict)
    for line in lines:
        reader = _CSV.reader(chain([line], lines), dialect)
        try:
            yield number, [line.strip()] if COMMENT.match(line) else trimmed(next(reader))
        except _CSV.Error as error:
            if not strict:
                return
            raise K.InputError(  # otherwise a quote that is never closed would swallow the rows after it
                f"Line {number} cannot be read ({error}). Look for a quotation mark that is not closed, "
                "or has something after it."
            ) from None
        number += reader.line_num or 1


def _bounded(line: str) -> str:
    if len(line) > limits.LINE_CHARACTERS:
        limits.check(
            "characters in one line", len(line), limits.LINE_CHARACTERS, "A table has one row a step."
        )
    return line


def _delimiter(text: str, decimal: str | None) -> str:
    """The one that splits the most rows. A decimal comma splits the data, but not the header."""
    # The commas and spaces inside a list belong to its cell.
    top = re.sub(r"\[[^\[\]\"\n]*\]", "0", text[: limits.LINE_CHARACTERS])

    def score(delimiter: str) -> int:
        filled = (row for row in _rows(top, delimiter, strict=False) if row[1])
        rows = list(islice(filled, SAMPLE_ROWS))
        rows = [row for row in rows if not COMMENT.match(row[1][0])]
        split = sum(len(row) > 1 for _, row in rows)
        # With one sequence a line, the short ones may outnumber the rest.
        are_lines = delimiter != "," and all(series.is_number(row[-1]) for _, row in rows)
        return split if usual_width(rows) > 1 or are_lines else 0

    scores = {delimiter: score(delimiter) for delimiter in _DELIMITERS}
    # Spaces are inside titles and words too, so they separate cells only when nothing else does.
    best = max(_DELIMITERS[:-1], key=scores.__getitem__)
    if best == decimal and re.fullmatch(
        r"[-+\d,.eE\s]*", top
    ):  # no header, and the commas are in the numbers
        return " "
    return " " if scores[" "] and not scores[best] else best
