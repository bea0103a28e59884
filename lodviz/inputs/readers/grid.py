"""Rows of text cells, from a CSV or a sheet, as a table or as one sequence a line."""

from array import array
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs.readers import cells, series
from lodviz.inputs.readers.downloads import is_download, read_download
from lodviz.inputs.readers.header import Header, Row, find_header, is_comment, is_ragged
from lodviz.inputs.readers.list_columns import read_table
from lodviz.inputs.readers.reading import Reading, Request, folded, sentences, shown
from lodviz.inputs.readers.table import RawTable, check_size

SAMPLE_ROWS = 200
_CELLS_AT_ONCE = 200_000  # held as Python strings, which are ten times the size of Arrow's


def read_grid(
    rows: Callable[[], Iterator[Row]], request: Request, notation: cells.Notation, by_line: bool = False
) -> Reading:
    """`rows` starts from the top each time it is called. `by_line` says that each line is a sequence."""
    filled = (row for row in rows() if row[1])
    comments: list[Row] = []
    sample: list[Row] = []
    for line, row in filled:
        (comments if is_comment(row) else sample).append((line, [cell.strip() for cell in row]))
        if len(sample) == SAMPLE_ROWS:
            break
    if not sample:
        raise K.InputError("The file has only comments." if comments else "The file is empty.")
    head = Header(1) if by_line else find_header(sample, comments, request)
    top = [row for line, row in sample if line >= head.start]
    data = (row for row in rows() if row[0] >= head.start and not (row[1] and is_comment(row[1])))
    if by_line or (head.names is None and is_ragged(top)):
        return series.read_lines(data, request, has_ids=by_line or not series.is_number(top[0][0]))
    table = replace(_table(head, max(map(len, top), default=0), data), notation=notation)
    by_sequence = request.by is None or [folded(str(name)) for name in request.by] == ["sequence"]
    if by_sequence and is_download(table):
        return read_download(table, request.columns)
    reading = read_table(table, request)
    notes = [
        "The file has no header, so its columns go by position, from 0." * (head.names is None),
        "The name at the start of each row is left out." * head.row_names,
        "Lines of comment are left out." * any(line >= head.start for line, _ in comments),
    ]
    return replace(
        reading, note=sentences(*notes, reading.note), warning=sentences(head.doubt, reading.warning)
    )


def trimmed(row: list[str]) -> list[str]:
    """The row without the empty cells at its end."""
    while row and not row[-1].strip():
        row.pop()
    return row


def _table(head: Header, widest: int, rows: Iterator[Row]) -> RawTable:
    names = head.names or [""] * widest
    width, lines, blocks = len(names), array("q"), array("q")
    check_size(0, width)
    chunks: list[list[cells.Column]] = [[] for _ in names]
    while block := list(islice(rows, max(_CELLS_AT_ONCE // width, 100))):
        filled = []
        for line, row in block:
            if not row:
                if lines and blocks[-1:] != array("q", [len(lines)]):
                    blocks.append(len(lines))
                continue
            row = row[1:] if head.row_names else row
            if len(row) > width:
                raise K.InputError(
                    f"Row {line} has {len(row)} cells, but the table has {width} columns. The first "
                    f"extra cell is {shown(row[width])}. Look for a missing name, or a comma inside a value."
                )
            filled.append(row + [""] * (width - len(row)))
            lines.append(line)
        check_size(len(lines), width)
        for chunk, column in zip(chunks, zip(*filled)):
            chunk.append(pa.array(column, pa.string()))
    columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    # A column with neither a name nor a value is only a spreadsheet's margin.
    kept = [i for i in range(width) if names[i] or not cells.is_blank(columns[i])]
    return RawTable(
        [names[i] if head.names else f"column {position}" for position, i in enumerate(kept)],
        [columns[i] for i in kept],
        lambda row: f"Row {lines[row]}",
        has_header=head.names is not None,
        blocks=[row for row in blocks if row < len(lines)],
    )
