"""The CSV that Share gives: several results one under another. See lodviz/export/downloads.py."""

import re
from functools import partial
from itertools import count, takewhile

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import numbers
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.request import Request, folded, shown
from lodviz.inputs.readers.table import FileTable


def results(table: FileTable, request: Request) -> FileTable | None:
    """A column for each result that has sequences, or None if the table is no download."""
    at = {folded(name): i for i, name in enumerate(table.names)}
    if request.by or not {"result", "sequence", "row", "c0"} <= at.keys():
        return None
    cells = FileCells(table, Request(decimal=request.decimal))
    names = numbers.as_text(table.columns[at["result"]]).to_numpy(zero_copy_only=False)
    columns = [at[name] for name in takewhile(at.__contains__, (f"c{i}" for i in count()))]

    def values(rows: np.ndarray, i: int) -> np.ndarray:
        for row in rows[np.isnan(cells[i][rows])]:
            if not re.fullmatch("(?i)nan", text := table.columns[i][row].as_py() or ""):
                raise numbers.not_a_number(cells.where(i, row), text, request.decimal)
        return cells[i][rows]

    def tensor(name: str) -> K.LoDTensor:
        rows = np.flatnonzero(names == name)
        rows = rows[np.lexsort((values(rows, at["row"]), values(rows, at["sequence"])))]  # if it was sorted
        ids = cells[at["sequence"]][rows]
        limits.check_tensor(sequences=int(np.nan_to_num(ids.max())))
        offsets = K.read_form(ids, "sequence_ids").lod.offsets
        levels = takewhile(len, (np.flatnonzero(names == f"{name}.lod{level}") for level in count()))
        lod = K.LoD([np.sort(values(level, at["c0"])) for level in levels] or [offsets])
        if not np.array_equal(lod.offsets[: len(offsets)], offsets) or lod.rows != len(ids):
            raise K.InputError(
                f"The sequence numbers of {shown(name)} disagree with its offsets, at the foot."
            )
        filled = [i for i in columns if any(table.columns[i].take(rows).to_pylist())]
        return K.LoDTensor(np.column_stack([values(rows, i) for i in filled or columns[:1]]), lod)

    ragged = list(dict.fromkeys(names[~cells.missing([at["sequence"]])[:, 0]]))
    return FileTable(ragged, [partial(tensor, name) for name in ragged], one_value=True)
