"""JSON's records as a table: a column for each key."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs.readers import cells, padding
from lodviz.inputs.readers.list_columns import read_table
from lodviz.inputs.readers.nested import NestedLists
from lodviz.inputs.readers.reading import Place, Reading, Request, folded, shown
from lodviz.inputs.readers.table import RawTable, check_size

_QUOTED_NUMBER = re.compile(r"\s*[+-]?\.?\d[\d.]*([eE][+-]?\d+)?\s*")


def read_records(blocks: Iterable[list[Any]], place: Place, request: Request) -> Reading:
    fields: dict[str, _Field] = {}
    names: dict[str, str] = {}
    count = 0
    for records in blocks:
        for i, record in enumerate(records):
            if not isinstance(record, dict):
                raise K.InputError(
                    f"{place(count + i)} is {shown(json.dumps(record))}, but the other items are objects."
                )
        keys = dict.fromkeys(chain.from_iterable(records))
        check_size(count + len(records), len(keys | names))
        records = _spelled_alike(records, keys, names)
        for name in names.values():
            if name not in fields:
                fields[name] = _Field(name, place, missing=count)
        for name, field in fields.items():
            field.extend([record.get(name) for record in records])
        count += len(records)
    return _read(fields.values(), place, request)


def read_columns(columns: dict[str, list[Any]], place: Place, request: Request) -> Reading:
    check_size(max(map(len, columns.values())), len(columns))
    fields = [_Field(name, place) for name in columns]
    for field in fields:
        field.extend(columns[field.name])
    return _read(fields, place, request)


def _read(fields: Iterable["_Field"], place: Place, request: Request) -> Reading:
    fields = list(fields)
    # Lists of quoted numbers count only if nothing better is there. Reading them then says what is wrong.
    wanted = [folded(name) for name in request.columns or () if isinstance(name, str)]
    any_numbers = any(field.has_numbers for field in fields)
    lists = {
        i: field.reading
        for i, field in enumerate(fields)
        if field.has_numbers
        or (field.has_lists and folded(field.name) in wanted)
        or (field.has_quoted and not any_numbers)
    }
    names, columns = [field.name for field in fields], [field.column() for field in fields]
    return read_table(RawTable(names, columns, place, cells.Notation(request.decimal), lists=lists), request)


def _spelled_alike(
    records: list[dict[str, Any]], keys: Iterable[str], names: dict[str, str]
) -> list[dict[str, Any]]:
    """Keys that differ in case or spacing are one, unless a record has both. `names` gains the new keys."""
    if new := [key for key in keys if key not in names]:
        first = {folded(name): name for name in reversed([*names.values(), *new])}
        for key in new:
            name = first[folded(key)]
            names[key] = (
                key if name == key or any(key in record and name in record for record in records) else name
            )
    if all(key == name for key, name in names.items()):
        return records
    merged = [{names[key]: value for key, value in record.items()} for record in records]
    for before, after in zip(records, merged):
        if len(after) < len(before):
            raise K.InputError(
                f"Two keys of {shown(json.dumps(before))} are elsewhere one. Spell each key in one way."
            )
    return merged


class _Field:
    """The values under one key, packed as they come: single ones in Arrow, and lists as their numbers."""

    def __init__(self, name: str, place: Place, missing: int = 0) -> None:
        self.name = name
        self.has_lists = self.has_numbers = self.has_quoted = False  # the last two are said of its lists
        self._chunks: list[cells.Column] = [pa.nulls(missing)]
        self._lists = NestedLists(
            lambda item: f"{place(item)}, key {shown(name)}", is_mask=padding.is_mask(name)
        )
        self._refusal = ""  # of the values as lists, which matters only if they are read so
        if missing:
            self._add_lists([None])

    def extend(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        self._chunks.append(pa.nulls(len(values)) if kinds <= {list} else _chunk(values, kinds))
        if list in kinds:
            self.has_lists = True
            self.has_numbers |= padding.is_mask(self.name)
            lists = [value for value in values if type(value) is list]
            self.has_numbers = self.has_numbers or any(type(leaf) in (int, float) for leaf in _leaves(lists))
            leaf = next(iter(_leaves(lists)), None)
            self.has_quoted |= isinstance(leaf, str) and bool(_QUOTED_NUMBER.fullmatch(leaf))
        self._add_lists(values)

    def _add_lists(self, values: list[Any]) -> None:
        if not self._refusal:
            try:
                self._lists.extend(values)
            except ValueError as error:
                self._refusal = str(error)

    def reading(self) -> Reading:
        if self._refusal:
            raise K.InputError(self._refusal)
        return self._lists.reading()

    def column(self) -> cells.Column:
        kinds = {chunk.type for chunk in self._chunks} - {pa.null()}
        kind = (
            pa.string()
            if pa.string() in kinds or not kinds
            else pa.float64()
            if len(kinds) > 1
            else kinds.pop()
        )
        return pa.chunked_array([chunk.cast(kind, safe=False) for chunk in self._chunks], kind)


def _chunk(values: list[Any], kinds: set[type]) -> cells.Column:
    if kinds <= {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):  # a whole number too long for its type stays text
            return pa.array(values, pa.float64() if float in kinds else pa.int64(), memory_pool=cells.POOL)
    texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pa.array(texts, pa.string(), memory_pool=cells.POOL)


def _leaves(items: list[Any]) -> Iterable[Any]:
    """What is inside the lists, at any depth."""
    opened = [iter(items)]
    while opened:
        for item in opened[-1]:
            if type(item) is list:
                opened.append(iter(item))
                break
            yield item
        else:
            opened.pop()
