"""Excel workbooks. openpyxl reads the cells, and a sheet is then laid out like any CSV."""

import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

import openpyxl

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import cells
from lodviz.inputs.readers.grid import SAMPLE_ROWS, read_grid, trimmed
from lodviz.inputs.readers.header import Row
from lodviz.inputs.readers.reading import (
    UNPACKED_BYTES,
    USE_A_PART,
    Reading,
    Request,
    find,
    folded,
    listed,
    sentences,
    shown,
)


def read_workbook(file: IO[bytes], request: Request) -> Reading:
    with _blaming_the_file(), zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check("bytes once unpacked", size, UNPACKED_BYTES, USE_A_PART)
    with _blaming_the_file():  # a formula gives the value that Excel last showed
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        sheets = {sheet.title: partial(_rows, sheet, request.decimal or ".") for sheet in book.worksheets}
        tops = {
            name: list(islice((row for _, row in rows() if row), SAMPLE_ROWS))
            for name, rows in sheets.items()
        }
        filled = request.offers["sheet"] = [name for name in sheets if tops[name]]
        if not filled:
            raise K.InputError("The workbook is empty.")
        if request.sheet is not None:
            name, others = list(sheets)[find(request.sheet, list(sheets), "sheet")], ""
        else:
            asked = {
                folded(name)
                for name in [*(request.by or ()), *(request.columns or ())]
                if isinstance(name, str)
            }
            fitting = [name for name in filled if any(asked <= set(map(folded, row)) for row in tops[name])]
            name = (fitting or filled)[0]
            others = listed(other for other in filled if other != name)
        reading = read_grid(sheets[name], request, cells.Notation(request.decimal))
    left_out = f"Read the sheet {shown(name)}, and not {others}. Choose with `sheet`." * bool(others)
    return replace(reading, warning=sentences(left_out, reading.warning))


def _rows(sheet: Any, decimal: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    rows = sheet.iter_rows(values_only=True)
    for line in range(1, limits.LINES):
        with _blaming_the_file():
            values = next(rows, None)
        if values is None:
            return
        row = [
            str(value).replace(".", decimal) if type(value) is float else "" if value is None else str(value)
            for value in values
        ]
        yield line, trimmed(row)
    raise K.InputError(f"The sheet {shown(sheet.title)} has more rows than Excel allows.")


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl raise a dozen types between them
        raise K.InputError(
            f"The file is damaged, has a password, or is not an Excel workbook: {error!s:.200}. "
            "Save it again as .xlsx or .csv."
        ) from error
