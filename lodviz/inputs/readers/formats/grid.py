"""Rows of text cells, from a CSV or a sheet, as a table or as one sequence a line."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import numbers
from lodviz.inputs.readers.formats import downloads, header, series
from lodviz.inputs.readers.numbers import as_text, matches
from lodviz.inputs.readers.request import ChoiceNeeded, Request, shown
from lodviz.inputs.readers.table import ArrowArray, FileTable


class Grid:
    """All the cells end to end. Row i has `widths[i]` from `starts[i]`, less the empty ones at its end."""

    def __init__(self, rows: ArrowArray) -> None:
        offsets = np.asarray(rows.offsets)
        self.cells, self.starts = as_text(rows.flatten()), offsets[:-1]
        self.widths = self.widths_of(np.asarray(pc.not_equal(self.cells, "")))

    def widths_of(self, filled: np.ndarray) -> np.ndarray:
        """How many cells each row has, up to its last filled one."""
        at, ends = np.r_[-1, np.flatnonzero(filled)], np.r_[self.starts[1:], len(filled)]
        return np.maximum(at[np.searchsorted(at, ends) - 1] + 1 - self.starts, 0)

    def row(self, i: int) -> list[str]:
        return self.cells.slice(self.starts[i], self.widths[i]).to_pylist()

    def column(self, col: int, rows: np.ndarray) -> ArrowArray:
        return self.cells.take(pa.array(self.starts[rows] + col, mask=self.widths[rows] <= col))

    def comments(self) -> np.ndarray:
        """Which rows are comments. `#12,5,6` is data with the id #12. So is `#,5,6`, among rows like it."""
        first = self.column(0, np.arange(len(self.starts))).fill_null("")
        if not (marked := matches(first, r"#.*|(%+|//)(\s.*)?|```\w*")).any():
            return marked
        is_value = np.r_[0, matches(self.cells, header.VALUE).cumsum()]
        values = is_value[self.starts + self.widths] - is_value[self.starts]
        shapes = self.widths * limits.LINE_CHARACTERS + values
        is_like_rows = np.isin(shapes, shapes[~marked & (values > 0)]) & matches(first, "#|%|//")
        return marked & ~is_like_rows & ~(matches(first, r"#+[^\s#].*") & (values > 0))


def decode(cells: ArrowArray, request: Request, semicolons: bool = False) -> FileTable:
    grid = Grid(cells)
    is_comment = grid.comments()
    rows = np.flatnonzero((grid.widths > 0) & ~is_comment)
    if not len(rows):
        raise K.InputError("The file has only comments." if is_comment.any() else "The file is empty.")
    # The header is looked for in the first 200 rows, or in fewer if they are very wide.
    count = max(np.searchsorted(grid.widths[rows[:200]].cumsum(), 50_000), 4)
    comments = {i: grid.row(i) for i in np.flatnonzero(is_comment[: rows[:count][-1]])[-200:]}
    start, names = header.find({i: grid.row(i) for i in rows[:count]}, comments, request)
    rows = rows[rows >= start]
    blanks = np.cumsum(grid.widths == 0)[rows]
    blocks = np.flatnonzero(np.diff(blanks)) + 1
    if names is None and (table := _lines(grid, rows, blocks, request)):
        return table
    width = int(grid.widths[rows[:count]].max(initial=0)) if names is None else len(names)
    limits.check_file(len(rows), width)
    if (extra := grid.widths[rows] > width).any():
        row = grid.row(line := rows[extra.argmax()])
        raise K.InputError(
            f"Row {line + 1} has {len(row)} cells, but the table has {width} columns. The first extra cell "
            f"is {shown(row[width])}. Look for a missing name, or a comma inside a value."
        )
    columns = [
        (name, grid.column(i, rows)) for i, name in enumerate(names or [""] * width) if name is not None
    ]
    # A column with neither a name nor a value is only a spreadsheet's margin.
    columns = [(name, each) for name, each in columns if name or pc.any(pc.not_equal(each, "")).as_py()]
    table = FileTable(
        [name if names else f"column {i}" for i, (name, _) in enumerate(columns)],
        [column for _, column in columns],
        lambda row: f"Row {rows[row] + 1}",
        header=names is not None,
        blocks=blocks.tolist(),
        semicolons=semicolons,
        from_text=True,
    )
    return downloads.results(table, request) or table


def _lines(grid: Grid, rows: np.ndarray, blocks: np.ndarray, request: Request) -> FileTable | None:
    """Lines of numbers that differ in length, each perhaps after an id. None if they are a table's rows."""
    firsts = grid.column(0, rows).fill_null("")
    are_words = not matches(firsts[:200], numbers.NUMBER).any()
    has_ids = int(are_words or (request.by is not None and list(request.by) == [0]))
    if not (request.wide or np.ptp(grid.widths[rows])) or (request.names and not has_ids) or request.columns:
        return None
    is_repeated = has_ids and len(pc.unique(firsts)) < len(rows)
    top = pa.array([cell for i in rows[:20] for cell in grid.row(i)[has_ids:]], pa.string())
    if not request.wide and ((is_repeated and are_words) or not matches(top, numbers.NUMBER).all()):
        return None
    widths = grid.widths_of(~matches(grid.cells, numbers.MISSING)) if request.wide else grid.widths
    lengths = np.maximum(widths[rows] - has_ids, 0)
    usual, wide = np.bincount(lengths).argmax(), {"make each line one sequence": {"wide": True}}
    if not request.wide and (is_repeated or (usual > 1 and (lengths == usual).mean() >= 0.75)):
        odd = (lengths != usual).argmax()
        raise ChoiceNeeded(f"Line {rows[odd] + 1} has {lengths[odd]} numbers where most have {usual}.", wide)
    if not (request.wide or has_ids) and 0 < len(blocks) < len(rows) - 1:
        problem = f"Line {rows[blocks[0]]} is blank, and may be an empty sequence."
        raise ChoiceNeeded(f"{problem} If so, give each line an id.", {"skip blank lines": {"wide": True}})
    lod = K.LoD.from_lengths([lengths])
    words = grid.cells.take(np.repeat(grid.starts[rows] + has_ids, lengths) + lod.positions)
    values = series.numbers_in(pa.LargeListArray.from_arrays(lod.offsets, words), rows + 1, request.decimal)
    return FileTable.of(K.LoDTensor(values[:, None], lod), firsts if has_ids else None, header=False)
