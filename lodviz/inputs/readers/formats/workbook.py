"""Excel workbooks. openpyxl reads the cells, and a sheet is then laid out like any CSV."""

import re
import zipfile
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import openpyxl
import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.formats import grid
from lodviz.inputs.readers.request import ChoiceNeeded, Request, find, folded, listed, shown
from lodviz.inputs.readers.table import FileTable, refusing_damage

_NUMBERS = re.compile(r"[-\[\]\d.,e ]+")


def decode(file: IO[bytes], _: str, request: Request) -> FileTable:
    with refusing_damage("an Excel workbook without a password", Exception):
        with zipfile.ZipFile(file) as archive:
            limits.check_file(size=sum(member.file_size for member in archive.infolist()))
            parts = (archive.read(name) for name in archive.namelist() if "sheet" in name)
            has_formulas = any(re.search(rb"[<:]f[ >]", part) for part in parts)
            # A program that computes no formula saves nothing for it, or 0 with this flag.
            unsaved = ("", "0") if b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") else ()
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            name, others = _choose(book, request)
            rows = _rows(book[name], request.decimal)
        if has_formulas and unsaved:
            with closing(openpyxl.load_workbook(file, read_only=True, keep_links=False)) as book:
                for row, typed in zip(rows, _rows(book[name], request.decimal)):
                    row[:] = [f if f[:1] == "=" and cell in unsaved else cell for cell, f in zip(row, typed)]
    table = grid.decode(pa.array(rows, pa.list_(pa.string())), request)
    return replace(table, sheets=[name, *others])


def _choose(book: Any, request: Request) -> tuple[str, list[str]]:
    """The only sheet that is shown, has the names asked for and holds numbers. Also the other sheets."""
    tops = {sheet.title: _rows(sheet, None, 200) for sheet in book.worksheets}
    filled = [name for name, rows in tops.items() if any(map(any, rows))]
    asked = {folded(name) for name in request.names if isinstance(name, str)}
    fitting = filled if request.sheet is None else [list(tops)[find(request.sheet, list(tops), "sheet")]]
    for fits in (
        lambda name: book[name].sheet_state == "visible",
        lambda name: any(asked <= set(map(folded, row)) for row in tops[name]),
        lambda name: sum(any(map(_NUMBERS.fullmatch, row)) for row in tops[name]) > 1,
    ):
        fitting = list(filter(fits, fitting)) or fitting
    if not fitting:
        raise K.InputError("The workbook is empty.")
    if len(fitting) > 1:
        answers = {f"read {shown(name)}": {"sheet": name} for name in fitting[:8]}
        raise ChoiceNeeded(f"Several sheets may hold the data: {listed(fitting)}.", answers)
    return fitting[0], [name for name in filled if name != fitting[0]]


def _rows(sheet: Any, decimal: str | None, most: int | None = None) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    rows: list[list[str]] = []
    cells = 0
    for row in islice(sheet.iter_rows(values_only=True), most):
        limits.check_file(items=(cells := cells + len(row)), lines=len(rows))
        texts = (str(each).replace(".", decimal or ".") if type(each) is float else each for each in row)
        rows.append(["" if each is None else str(each) for each in texts])
    return rows
