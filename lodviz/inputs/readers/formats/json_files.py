"""JSON and JSON Lines: nested lists of numbers, or records."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import lists
from lodviz.inputs.readers.cells import Cells
from lodviz.inputs.readers.formats import arrays
from lodviz.inputs.readers.names import usual_role
from lodviz.inputs.readers.request import Request, folded, listed, shown
from lodviz.inputs.readers.table import POOL, Array, Table, flattened, is_list

BLOCK_BYTES = 2**22
_LISTS = "values"  # the name of the one column that plain nested lists make
_FAULTS = {
    r"(//|/\*|#|```)": "a comment or a code fence starts here. Remove it.",
    r",?\s*[\]}]": "a bracket comes too early, perhaps after a comma after the last item.",
    "'": "text must be in double quotation marks. From Python, write the file with json.dump.",
    r"\s*$": "it ends before its brackets close. For one value over several lines, end the name in .json.",
}


def decode(file: IO[bytes], name: str, request: Request) -> Table:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    if encoding != "utf-8":
        file = io.BytesIO(file.read().decode(encoding).encode())
    if name.endswith((".jsonl", ".ndjson")):
        return _from_lines(file)
    text = file.read().decode()
    if re.match(r"\s*[\[{].*[\]}]\s*\n\s*[\[{]", text) or not text.strip():  # one value a line
        return _from_lines(io.BytesIO(text.encode()))
    [value] = _parse([text], [1])
    if isinstance(value, dict):
        return _from_object(value, request)
    if not isinstance(value, list):
        raise K.InputError(f"The file must hold a list, such as [[1, 2], [3]], but it holds {shown(value)}.")
    return _from_items(value)


def _from_items(items: list[Any]) -> Table:
    if not items:
        return Table.of(K.LoDTensor(np.empty((0, 1)), [[0]]))
    items = items if any(isinstance(item, list | dict) for item in items) else [items]
    return _table([_columns(items, "Item [{}]".format)], "Item [{}]".format)


def _from_object(fields: dict[str, Any], request: Request) -> Table:
    """A table stored as columns, one record, or the items under some key."""
    found = {name: value for name, value in fields.items() if isinstance(value, list)}
    if not found:
        raise K.InputError(f"No key of the file's object holds a list: {listed(fields)}.", _FROM_PANDAS)
    shapes = {name: (len(value), *_shape(value[:1])[1:]) for name, value in found.items()}
    records = [name for name, value in found.items() if value and isinstance(value[0], dict)]
    if len(records) == 1 or (len(found) == 1 and not request.names):
        return _from_items(found[(records or list(found))[0]])
    main, rows = arrays.layout(shapes, lambda name: np.asarray(_array(found[name])), request)
    levels = next((name for name in ("lod", "offsets", "lengths") if len(shapes.get(name, ())) > 1), "")
    if rows is None or (levels and len(found) == 2 and len(shapes[main]) == 1):
        data = Cells(_from_items([found[main]]), request).tensor(0).data
        return Table.of(
            (K.LoDTensor.from_lengths if levels == "lengths" else K.LoDTensor)(data, found[levels])
        )
    sizes, roles = {len(value) for value in found.values()}, {usual_role(name, ()) for name in found}
    if (
        not rows
        and len(sizes) == 1 < len(found)
        and roles <= {"", "order", "label"}
        and not request.boundaries
    ):
        rows = 0 if request.wide is False else len(found[main])
    if request.by and len(sizes) > 1:
        raise K.InputError(f"The columns must be equally long, but their lengths are {sorted(sizes)}.")
    limits.check_file(rows, len(fields))
    columns = {
        name: value if name in found and len(value) == rows else [value] for name, value in fields.items()
    }
    columns = {name: _array(value) for name, value in columns.items() if len(value) == max(rows, 1)}
    return _table([columns], "Item [{}]".format if rows else lambda _: "The object")


_FROM_PANDAS = 'From pandas, write it with to_json(orient="records").'


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value), *_shape(next(iter(value), None))) if isinstance(value, list) else ()


def _from_lines(file: IO[bytes]) -> Table:
    """pyarrow parses a block at a time, once Python has learned the keys and their types from the first."""
    blocks: list[dict[str, Array]] = []
    types: dict[str, pa.DataType] = {}
    numbers: list[Any] = []  # for each block, the line of each item
    lines = rows = items = 0

    def place(row: int) -> str:
        return f"Line {np.concatenate(numbers)[row]}"

    for block in _blocks(file):
        count = block.count(b"\n")
        limits.check_file(lines=lines + count)
        numbers.append(range(lines + 1, lines + count + 1))
        columns = _by_arrow(block, types) if types else None
        if columns is None or len(next(iter(columns.values()))) != count:
            filled = {line: text for line, text in zip(numbers[-1], block.split(b"\n")) if text.strip()}
            numbers[-1] = np.array(list(filled), int)
            if columns is None or len(next(iter(columns.values()))) != len(filled):
                values = _parse([text.decode() for text in filled.values()], list(filled))
                columns = _columns(values, lambda row, before=rows: place(before + row))  # type: ignore[misc]
                types |= {
                    n: each.type
                    for n, each in columns.items()
                    if each.null_count < len(each) or n not in types
                }
        lines, rows = lines + count, rows + len(numbers[-1])
        blocks += [columns] * bool(columns)
        inside = [len(lists.unnested(each)[1]) for each in columns.values() if is_list(each.type)]
        limits.check_tensor(0, 0, sequences=rows * bool(inside))
        limits.check_file(rows, len(types), items := items + max(inside, default=0))
    if not rows:
        raise K.InputError("The file is empty.")
    if list(types) == [_LISTS] and pa.types.is_primitive(types[_LISTS]):  # a number a line
        return _from_items([item for block in blocks for item in block[_LISTS].to_pylist()])
    return _table(blocks, place)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    size = min(2**15, BLOCK_BYTES)
    while block := file.read(size) + file.readline():
        yield block if block.endswith(b"\n") else block + b"\n"
        size = min(4 * size, BLOCK_BYTES)


def _by_arrow(block: bytes, types: dict[str, pa.DataType]) -> dict[str, Array] | None:
    """None if the block has a fault, another key or type, or a number that may have been rounded."""
    if block.lstrip()[:1] == b"[":
        block = b'{"values":' + block.strip().replace(b"\n", b'}\n{"values":') + b"}"
    if block.count(b"\n") * len(types) > limits.CELLS or not re.match(rb"\s*\{", block):
        return None
    options = pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="error")
    with suppress(pa.ArrowException):
        parts = pyarrow.json.ReadOptions(block_size=max(len(block) // 8, 4 * block.find(b"\n"), 2**16))
        table = pyarrow.json.read_json(pa.BufferReader(block), parts, options, POOL)
        table.validate(full=True)
        columns = dict(zip(table.column_names, table.columns))
        leaves = (lists.unnested(column)[1] for _, column in flattened(columns.items()))
        ends = (pc.min_max(each).as_py().values() for each in leaves if pa.types.is_floating(each.type))
        if not any(2**53 <= abs(end or 0) < 1e20 for end in chain.from_iterable(ends)):
            return columns
    return None


def _parse(texts: list[str], lines: list[int]) -> list[Any]:
    keys: set[str] = set()

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            [(twice, _)] = Counter(name for name, _ in pairs).most_common(1)
            raise ValueError(f"An object has the key {shown(twice)} twice. Remove or rename one.")
        keys.update(fields)
        return fields

    values, decoder = [], json.JSONDecoder(object_pairs_hook=as_object)
    for line, text in zip(lines, texts):
        if len(text) > limits.ROWS:  # counting the punctuation shows whether there is room to parse it
            limits.check_file(items=text.count(",") // 2, lines=text.count("[") + text.count("{"))
        try:
            values.append(decoder.decode(text))
        except json.JSONDecodeError as error:
            rest = text[error.pos : error.pos + 60]
            fault = next((fix for start, fix in _FAULTS.items() if re.match(start, rest)), "")
            where = f"Line {line + error.lineno - 1}, column {error.colno}"
            raise K.InputError(
                f"{where} is not valid JSON: {fault or f'{error.msg}: {shown(rest)}.'}"
            ) from None
        except ValueError as error:  # a key twice, or a number of thousands of digits
            raise K.InputError(f"Line {line} or below cannot be read. {error}") from error
        except RecursionError:
            raise K.InputError(
                f"The lists are nested too deeply. The limit is {limits.DEPTH} levels."
            ) from None
    limits.check_file(columns=len(keys))
    return values


def _columns(items: list[Any], place: Callable[[int], str]) -> dict[str, Array]:
    if not any(isinstance(item, dict) for item in items):
        return {_LISTS: _array(items)} if items else {}
    for row, item in enumerate(items):
        if not isinstance(item, dict):
            raise K.InputError(f"{place(row)} is {shown(json.dumps(item))}, but the other items are objects.")
    keys = dict.fromkeys(chain.from_iterable(items)) or [_LISTS]
    limits.check_file(len(items), len(keys))
    return {key: _array([item.get(key) for item in items]) for key in keys}


def _array(values: list[Any]) -> Array:
    """Values of several kinds become text, as in a CSV, so that the odd one is named if it is read."""
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(values, memory_pool=POOL)
        leaves = values
        for _ in lists.unnested(array)[0]:
            leaves = list(chain.from_iterable(filter(None, leaves)))
        if not (pa.types.is_floating(lists.unnested(array)[1].type) and bool in set(map(type, leaves))):
            return array
    return _as_text(values)


def _as_text(values: list[Any]) -> Array:
    return pa.array([v if v is None or isinstance(v, str) else json.dumps(v) for v in values], pa.string())


def _table(blocks: list[dict[str, Array]], place: Callable[[int], str]) -> Table:
    columns: dict[str, Array] = {}
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(chain.from_iterable(blocks)):
        parts = [
            block[name] if name in block else pa.nulls(len(next(iter(block.values())))) for block in blocks
        ]
        column = _joined(parts)
        # Keys that differ in case or spacing are one, unless a record has both.
        first = spellings.setdefault(folded(name), name)
        if first != name and not pc.any(pc.and_(column.is_valid(), columns[first].is_valid())).as_py():
            pairs = zip(columns[first].to_pylist(), column.to_pylist())
            name, column = first, _array([b if a is None else a for a, b in pairs])
        columns[name] = column
    return Table.of_arrow(columns.items(), place=place, from_text=True)


def _joined(parts: list[Array]) -> Array:
    with suppress(pa.ArrowException):
        tables = [pa.table({"": part}) for part in parts]
        return pa.concat_tables(tables, promote_options="permissive", memory_pool=POOL)[0]
    return pa.chunked_array([_as_text(part.to_pylist()) for part in parts])
