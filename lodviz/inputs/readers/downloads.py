"""The CSV that Share gives: several results one under another. See lodviz/export/downloads.py."""

import re
from dataclasses import replace
from itertools import count, takewhile

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import cells
from lodviz.inputs.readers.reading import Names, Reading, choose_one, find, folded, listed, shown
from lodviz.inputs.readers.table import RawTable

_PLACES = ("result", "sequence", "row")


def is_download(table: RawTable) -> bool:
    return {*_PLACES, "c0"} <= set(map(folded, table.names))


def read_download(table: RawTable, columns: Names) -> Reading:
    """One result with sequences. `columns` names it, and may also name some of c0, c1 ..."""
    results, sequences = (cells.as_ids(table.columns[find(name, table.names)]) for name in _PLACES[:2])
    results, sequences = results.to_numpy(), sequences.to_numpy()
    ragged = list(dict.fromkeys(results[sequences != ""]))
    if not ragged:
        raise K.InputError("None of the results in this file has a sequence with rows.")
    named = [name for name in columns or () if isinstance(name, str) and folded(name) in map(folded, ragged)]
    name = choose_one(ragged, named or None, "result")
    part = _part(table, results == name)
    chosen = [find(column, part.names) for column in columns or () if column not in named] or _values(part)
    if not chosen:
        raise K.InputError(f"The result {shown(name)} has no values.")

    ids, rows = part.numbers([find(place, part.names) for place in _PLACES[1:]]).T
    limits.check("sequences", int(np.nan_to_num(ids.max())), limits.SEQUENCES, "Number them from 0.")
    order = np.lexsort((rows, ids))  # a spreadsheet may have sorted the lines
    offsets = K.read_form(ids[order], "sequence_ids").lod.offsets
    levels = takewhile(lambda level: level.any(), (results == f"{name}.lod{level}" for level in count()))
    lod = K.LoD([_offsets(_part(table, level)) for level in levels] or [offsets])
    if not np.array_equal(lod.offsets[: len(offsets)], offsets) or lod.rows != len(ids):
        raise K.InputError(
            f"The sequence numbers of {shown(name)} disagree with its offsets, which are the lines of "
            f"{shown(name + '.lod0')} and so on. Delete those lines to go by the numbers."
        )
    known = re.compile(r"result|sequence|row|label|c\d+")
    others = listed(other for other in table.names if not known.fullmatch(folded(other)))
    warning = f"Left out, as a download has no such columns: {others}." if others and columns is None else ""
    tensor = K.LoDTensor(part.numbers(chosen)[order], lod)
    return Reading(tensor, [part.names[i] for i in chosen], f"The result {shown(name)}.", warning)


def _part(table: RawTable, wanted: np.ndarray) -> RawTable:
    rows = np.flatnonzero(wanted)
    kept = [column.take(rows) for column in table.columns]
    notation = replace(table.notation, allow_nan=True)
    return RawTable(table.names, kept, lambda row: table.place(rows[row]), notation)


def _values(part: RawTable) -> list[int]:
    """Where c0, c1 ... are, less those at the end that only a wider result fills."""
    matches = [re.fullmatch(r"c(\d{1,9})", folded(name)) for name in part.names]
    found = [i for _, i in sorted((int(match[1]), i) for i, match in enumerate(matches) if match)]
    while found and cells.is_blank(part.columns[found[-1]]):
        found.pop()
    return found


def _offsets(part: RawTable) -> np.ndarray:
    return np.sort(part.numbers([find("c0", part.names)])[:, 0])
