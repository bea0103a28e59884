"""A table whose cells hold lists: one row a sequence, as tokenizers and the datasets library write them."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs import brackets
from lodviz.inputs.readers import cells, padding
from lodviz.inputs.readers.nested import NestedLists
from lodviz.inputs.readers.reading import Reading, Request, choose_one, folded, listed, sentences, shown
from lodviz.inputs.readers.table import RawTable, group, labels_at, sequences

ID_NAME = re.compile(r"(.*[_ ])?(id|name|key)|utt(erance)?")
_NUMBER = r"[+-]?\.?\d[\d.]*(?:e[+-]?\d+)?"
# [5, 6], [5 6], array([5, 6]), (5, 6), {5,6} or ['5', '6'], and also with nothing inside.
_BRACKETED = re.compile(
    rf"(?:[\w.]*\()?(?:\[|\{{|\((?=.*,))[\[\s]*(?:['\"]?(?:{_NUMBER}|nan|true|false)(?:['\"\s,\])}}].*)?)?[\])}}]",
    re.I | re.S,
)
_BARE = re.compile(rf"{_NUMBER}(?:[ ,;|]+{_NUMBER})+", re.I)
_ONE_NUMBER = re.compile(
    r"[+-]?(?:\d{1,3}(?:[ ,.]\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d+)(?:[.,]\d+)?(?:e[+-]?\d+)?", re.I
)
_SAMPLE_CELLS = 200
_CELLS_AT_ONCE = 1_000


def read_table(table: RawTable, request: Request) -> Reading:
    """Any table, whether a row of it is a step or a sequence."""
    request.offers["by"] = request.offers["columns"] = list(dict.fromkeys(table.names))
    if not table.columns or not len(table.columns[0]):
        raise K.InputError("The table has no rows of data.")
    readers = {i: reader for i in range(len(table.names)) if (reader := _list_reader(table, i, request))}
    table = replace(table, lists={i: cache(reader) for i, reader in readers.items()})
    ids = table.id_columns(request.by)
    if request.columns is not None:
        chosen = list(map(table.find, request.columns))
    elif request.by is None or not table.value_columns(ids):
        chosen = [i for i in table.lists if i not in ids]
    else:
        chosen = []
    if not any(i in table.lists for i in chosen):
        return group(table, request)
    if single := listed(table.names[i] for i in chosen if i not in table.lists):
        raise K.InputError(f"Columns of lists cannot be read together with those of single values: {single}.")
    reading = _side_by_side(table, chosen, ids, request.columns is None)
    return _with_own_ids(table, reading) if request.by is None else _grouped(table, ids, reading)


def is_list(text: str) -> bool:
    """Whether a cell holds a list of numbers. `1 234` and `1,5` are one number each."""
    return bool(_BRACKETED.fullmatch(text) or (_BARE.fullmatch(text) and not _ONE_NUMBER.fullmatch(text)))


def holds_lists(kind: Any) -> bool:
    """Whether an Arrow type is lists of numbers, to any depth."""
    kind = getattr(kind, "storage_type", kind)
    if not hasattr(kind, "value_field"):
        return False
    inner = kind.value_type
    return (
        pa.types.is_floating(inner)
        or pa.types.is_integer(inner)
        or pa.types.is_boolean(inner)
        or holds_lists(inner)
    )


def _list_reader(table: RawTable, i: int, request: Request) -> Callable[[], Reading] | None:
    column = table.columns[i]
    if i in table.lists:
        return table.lists[i]
    if holds_lists(column.type):
        return partial(_from_arrow, table, i)
    if cells.is_text(column):
        sample = [text.strip() for text in column[:_SAMPLE_CELLS].to_pylist() if text]
        # With no ids asked for, `455 547` is more likely two tokens than a number with its thousands apart.
        spaced = request.by is None and request.decimal is None
        found = sum(is_list(text) or (spaced and bool(re.fullmatch(r"\d+( \d+)+", text))) for text in sample)
        if sample and 3 * found >= len(sample):
            return partial(_from_text, table, i)
    return None


def _from_arrow(table: RawTable, i: int) -> Reading:
    column = table.columns[i]
    if column.null_count:
        row = int(np.asarray(column.is_null()).argmax())
        raise K.InputError(
            f"{table.place(row)}, column {shown(table.names[i])} is empty. Give it a list, even an empty one."
        )
    tensor = K.from_arrow(column)
    return Reading(tensor.with_data(tensor.data.copy()))  # Arrow's memory is read-only


def _from_text(table: RawTable, i: int) -> Reading:
    def place(row: int) -> str:
        return f"{table.place(row)}, column {shown(table.names[i])}"

    def parse(row: int, text: str) -> Any:
        if not text and has_brackets:
            raise K.InputError(f"{place(row)} is empty. Give it a list, even [], or delete the row.")
        try:
            return _parse(text if has_brackets else re.sub("[;|]", " ", text))
        except ValueError as error:
            raise K.InputError(f"{place(row)}: {error}") from error

    texts, lists = cells.as_text(table.columns[i]), NestedLists(place)
    has_brackets = any(map(_BRACKETED.fullmatch, texts[:_SAMPLE_CELLS].to_pylist()))
    for start in range(0, len(texts), _CELLS_AT_ONCE):
        lists.extend(
            [parse(*cell) for cell in enumerate(texts[start : start + _CELLS_AT_ONCE].to_pylist(), start)]
        )
    return lists.reading()


def _parse(text: str) -> Any:
    if re.fullmatch(r"\[[-\d.e, ]*\]", text):  # the usual spelling, which JSON's parser reads much faster
        with suppress(json.JSONDecodeError):
            return json.loads(text)
    if re.search(r"""[\[({]\s*['"]""", text):
        raise K.InputError("The list holds text. Write numbers without quotation marks.")
    return brackets.parse(re.sub("[Ff]alse", "0", re.sub("[Tt]rue", "1", text)))


def _side_by_side(table: RawTable, chosen: list[int], ids: list[int], are_all: bool) -> Reading:
    """The chosen columns as one tensor, each less the padding that its mask shows."""
    positions = {table.names[i]: i for i in table.lists}
    masks = {i: [positions[name] for name in padding.mask_names(table.names[i], positions)] for i in chosen}
    used = {mask for some in masks.values() for mask in some}
    if are_all:
        chosen = [i for i in chosen if i not in used]
    readings, names = [_unmasked(table, i, masks[i]) for i in chosen], [table.names[i] for i in chosen]
    tensor = readings[0].tensor
    if any(reading.tensor.lod != tensor.lod or reading.tensor.data.ndim > 2 for reading in readings[1:]):
        choose_one(names, None, "differently shaped list")
    if len(readings) > 1:
        tensor = tensor.with_data(np.column_stack([reading.tensor.data for reading in readings]))
    kept = {*chosen, *used, *(ids or _own_id(table))}
    others = listed(name for i, name in enumerate(table.names) if i not in kept and are_all)
    warnings = dict.fromkeys(reading.warning for reading in readings)
    return Reading(
        tensor,
        names if tensor.shape[1:] in ((), (len(names),)) else None,
        sentences(
            f"Each list in {listed(names)} is a sequence.",
            *dict.fromkeys(reading.note for reading in readings),
        ),
        sentences(f"Left out, as they are not lists of numbers: {others}." * bool(others), *warnings),
    )


def _unmasked(table: RawTable, column: int, masks: list[int]) -> Reading:
    reading = table.lists[column]()
    x = reading.tensor
    for i in masks:
        name, mask = table.names[i], table.lists[i]().tensor
        if len(x.lod) == len(mask.lod) + 1 and len(set(x.lod.lengths)) == 1:  # a list for each step
            x = K.LoDTensor(x.data.reshape(x.lod.sequences, -1), list(x.lod)[:-1])
        if mask.lod == x.lod and mask.data.size == len(x.data):
            real, lengths, warning = padding.real_steps(name, mask.data.ravel(), x.lod.offsets)
            tensor = K.LoDTensor(x.data[real], [*list(x.lod)[:-1], np.r_[0, lengths.cumsum()]])
            note = f"The padding that {shown(name)} shows is left out."
            return Reading(tensor, note=note, warning=sentences(reading.warning, warning))
    if masks:
        unfit = f"{shown(table.names[masks[0]])} has another shape than {shown(table.names[column])}"
        return replace(
            reading, warning=sentences(reading.warning, f"{unfit}, so any padding is still there.")
        )
    return reading


def _own_id(table: RawTable) -> list[int]:
    """The column that names each row, if one seems to: it is called so, or is the first and holds words."""
    plain = [
        i
        for i, column in enumerate(table.columns)
        if i not in table.lists and not pa.types.is_nested(column.type)
    ]
    named = [i for i in plain if ID_NAME.fullmatch(folded(table.names[i]))]
    first = table.columns[0][:_SAMPLE_CELLS]
    if not named and 0 in plain and cells.is_text(first) and not cells.holds_numbers(first):
        texts = first.to_pylist()
        named = [0] * (
            len(set(texts)) == len(texts) and all(text and len(text.split()) == 1 for text in texts)
        )
    return named[:1]


def _with_own_ids(table: RawTable, reading: Reading) -> Reading:
    if len(reading.tensor.lod) > 1:
        return reading
    return replace(reading, ids=labels_at(table, _own_id(table), np.arange(len(reading.tensor))))


def _grouped(table: RawTable, ids: list[int], reading: Reading) -> Reading:
    """Rows that share an id: their lists are one sequence's steps if equally long, or else nest in it."""
    order, lengths, labels = sequences(table, ids)
    x = reading.tensor
    if order is not None:
        dtype, x = x.dtype, K.from_arrow(K.to_arrow(x).take(order))
        x = x.with_data(x.data.astype(dtype))
    inner = [np.diff(offsets) for offsets in x.lod]
    if ids and (lengths[-1] == 1).all():  # the ids only name the rows
        tensor = K.LoDTensor.from_lengths(x.data, [*lengths[:-1], *inner])
        return replace(reading, tensor=tensor, ids=labels if len(inner) == 1 else ())
    if len(inner) == 1 and x.data.size == len(x.data) > 0 and (inner[0] == inner[0][0]).all():
        tensor = K.LoDTensor.from_lengths(x.data.reshape(len(x), -1), lengths)
        note = f"Every list has the length {inner[0][0]}, so each is one row."
        return Reading(tensor, None, note, reading.warning, labels)
    return replace(reading, tensor=K.LoDTensor.from_lengths(x.data, [*lengths, *inner]))
