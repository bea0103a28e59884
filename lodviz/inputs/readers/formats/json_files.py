"""JSON and JSON Lines: nested lists of numbers, or records."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.formats import arrays
from lodviz.inputs.readers.lists import lengths_of, unnested
from lodviz.inputs.readers.names import usual_role
from lodviz.inputs.readers.request import Request, folded, listed, shown
from lodviz.inputs.readers.table import POOL, ArrowArray, FileTable, flattened, is_list, leaf_type

BLOCK_BYTES = 2**20
_BYTES_A_KEY = 2**12  # each column of a block has a fixed cost, so records with many keys get larger blocks
_LISTS = "values"  # the name of the one column that plain nested lists make
_FAULTS = {
    r"(//|/\*|#|```)": "a comment or a code fence starts here. Remove it.",
    r",?\s*[\]}]": "a bracket comes too early, perhaps after a comma after the last item.",
    "'": "text must be in double quotation marks. From Python, write the file with json.dump.",
    r"\s*$": "it ends before its brackets close. For one value over several lines, end the name in .json.",
}
Records = dict[str, ArrowArray]  # the columns of some records


def decode(file: IO[bytes], name: str, request: Request) -> FileTable:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    if encoding != "utf-8":
        file = io.BytesIO(file.read().decode(encoding).encode())
    ends_lines_in_cr = re.search(rb"\r[^\n]", file.read(2**16))
    file.seek(0)
    if name.endswith((".jsonl", ".ndjson")) and not ends_lines_in_cr:
        return _from_lines(file)
    text = re.sub("\r\n?", "\n", file.read().decode())
    if re.match(r"\s*[\[{].*[\]}]\s*\n\s*[\[{]", text) or not text.strip():  # one value a line
        return _from_lines(io.BytesIO(text.encode()))
    [value] = _parse({1: text})
    if isinstance(value, dict):
        return _from_object(value, request)
    if not isinstance(value, list):
        raise K.InputError(f"The file must hold a list, such as [[1, 2], [3]], but it holds {shown(value)}.")
    return _from_items(value)


def _from_items(items: list[Any]) -> FileTable:
    if not items:
        return FileTable.of(K.LoDTensor(np.empty((0, 1)), [[0]]))
    items = items if any(isinstance(item, list | dict) for item in items) else [items]
    return _table(_block(items, "Item [{}]".format), "Item [{}]".format)


def _from_object(fields: dict[str, Any], request: Request) -> FileTable:
    """The items under some key, rows with their LoD, a table stored as columns, or one record."""
    found = {name: value for name, value in fields.items() if isinstance(value, list)}
    if not found:
        advice = 'From pandas, write it with to_json(orient="records").'
        raise K.InputError(f"No key of the file's object holds a list: {listed(fields)}. {advice}")
    records = [name for name, value in found.items() if value and isinstance(value[0], dict)]
    if len(records) == 1 or (len(found) == 1 and not request.names):
        return _from_items(found[(records or list(found))[0]])
    shapes = {name: _shape(value) for name, value in found.items()}
    main = arrays.values_among(shapes, request)
    if levels := arrays.levels_among(shapes, main, request):
        data = FileCells(_from_items([found[main]]), request).tensor(0).data
        return FileTable.of(arrays.WHOLE_LOD[levels](data, found[levels]))
    rows = arrays.table_rows(shapes, main, lambda name: np.asarray(_array(found[name])), request)
    sizes = {len(value) for value in found.values()}
    has_cuts = request.boundaries or {usual_role(name, ()) for name in found} - {"", "order", "label"}
    if not rows and len(found) > 1 and len(sizes) == 1 and not has_cuts and request.wide is not False:
        rows = len(found[main])  # equally long columns are a table
    if request.by and len(sizes) > 1:
        raise K.InputError(f"The columns must be equally long, but their lengths are {sorted(sizes)}.")
    limits.check_file(rows, len(fields))
    if rows > 1:
        return _table({n: _array(v) for n, v in found.items() if len(v) == rows}, "Item [{}]".format)
    record = {n: v if rows and n in found and len(v) == 1 else [v] for n, v in fields.items()}
    return _table({name: _array(value) for name, value in record.items()}, lambda _: "The object")


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value), *_shape(next(iter(value), None))) if isinstance(value, list) else ()


def _from_lines(file: IO[bytes]) -> FileTable:
    """pyarrow parses a block at a time. Python parses the first, and any with a new key, type or fault."""
    columns: dict[str, _GrowingColumn] = {}
    types: dict[str, pa.DataType] = {}
    line_numbers: list[Any] = []  # for each block, the line of each record
    lines = rows = items = 0

    def place(row: int) -> str:
        return f"Line {np.concatenate(line_numbers)[row]}"

    def next_block() -> bytes:
        """A block takes several times its size to parse, so it stays small beside what has been read."""
        size = min(2**15 + file.tell() // 16, BLOCK_BYTES) + _BYTES_A_KEY * len(types)
        return file.read(size) + file.readline()

    while text := next_block():
        count = text.count(b"\n") + (not text.endswith(b"\n"))
        limits.check_file(lines=lines + count)
        line_numbers.append(range(lines + 1, lines + count + 1))
        block = _by_arrow(text, types) if types and count * len(types) <= limits.CELLS else {}
        if _rows_in(block) != count:
            filled = {line: each for line, each in zip(line_numbers[-1], text.split(b"\n")) if each.strip()}
            line_numbers[-1] = np.array(list(filled), int)
            if _rows_in(block) != len(filled):
                values = _parse({line: each.decode() for line, each in filled.items()})
                block = _block(values, place, rows)
                types |= {n: v.type for n, v in block.items() if v.null_count < len(v) or n not in types}
        for name in types if block else ():
            column = columns.get(name) or columns.setdefault(name, _GrowingColumn(rows))
            column.append(block[name] if name in block else pa.nulls(_rows_in(block)))
        list_sizes = [len(unnested(each)[1]) for each in block.values() if is_list(each.type)]
        lines, rows, items = lines + count, rows + _rows_in(block), items + max([0, *list_sizes])
        limits.check_tensor(sequences=rows if list_sizes else 0)
        limits.check_file(rows, len(types), items)
    if not rows:
        raise K.InputError("The file is empty.")
    if list(types) == [_LISTS] and pa.types.is_primitive(types[_LISTS]):  # a number a line
        return _from_items(columns[_LISTS].finish().to_pylist())
    return _table({name: column.finish() for name, column in columns.items()}, place)


def _rows_in(block: Records) -> int:
    return len(next(iter(block.values()), ()))


def _by_arrow(text: bytes, types: dict[str, pa.DataType]) -> Records:
    """No columns if the lines have a fault, another key or type, or a number that may have been rounded."""
    if text.lstrip()[:1] == b"[":  # pyarrow reads only records
        text = b'{"values":' + text.strip().replace(b"\n", b'}\n{"values":') + b"}"
    if not re.match(rb"\s*\{", text):
        return {}
    options = pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="error")
    part = max(len(text) // 8, 4 * text.find(b"\n"), 2**16, _BYTES_A_KEY * len(types))
    with suppress(pa.ArrowException):
        table = pyarrow.json.read_json(
            pa.BufferReader(text), pyarrow.json.ReadOptions(True, part), options, POOL
        )
        table.validate(full=True)
        block = dict(zip(table.column_names, table.columns))
        leaves = (unnested(column)[1] for _, column in flattened(block.items()))
        ends = (pc.min_max(each).as_py().values() for each in leaves if pa.types.is_floating(each.type))
        if not any(2**53 <= abs(end or 0) < 1e20 for end in chain.from_iterable(ends)):
            return block
    return {}


def _parse(texts: dict[int, str]) -> list[Any]:
    """The value of each text. Its key is the line where it starts."""

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            [(twice, _)] = Counter(name for name, _ in pairs).most_common(1)
            raise ValueError(f"An object has the key {shown(twice)} twice. Remove or rename one.")
        keys.update(fields)
        return fields

    keys: set[str] = set()
    values, decoder = [], json.JSONDecoder(object_pairs_hook=as_object)
    for line, text in texts.items():
        if len(text) > limits.ROWS:  # counting the punctuation shows whether there is room to parse it
            limits.check_file(items=text.count(",") // 2, lines=text.count("[") + text.count("{"))
        try:
            values.append(decoder.decode(text))
        except json.JSONDecodeError as error:
            rest = text[error.pos : error.pos + 60]
            fixes = (fix for start, fix in _FAULTS.items() if re.match(start, rest))
            fault = next(fixes, f"{error.msg}: {shown(rest)}.")
            where = f"Line {line + error.lineno - 1}, column {error.colno}"
            raise K.InputError(f"{where} is not valid JSON: {fault}") from None
        except ValueError as error:  # a key twice, or a number of thousands of digits
            raise K.InputError(f"Line {line} or below cannot be read. {error}") from error
        except RecursionError:
            raise K.InputError(f"The lists nest too deeply. The limit is {limits.DEPTH} levels.") from None
    limits.check_file(columns=len(keys))
    return values


def _block(items: list[Any], place: Callable[[int], str], first_row: int = 0) -> Records:
    if not any(isinstance(item, dict) for item in items):
        return {_LISTS: _array(items)} if items else {}
    for row, item in enumerate(items, first_row):
        if not isinstance(item, dict):
            raise K.InputError(f"{place(row)} is {shown(json.dumps(item))}, but the other items are objects.")
    keys = dict.fromkeys(chain.from_iterable(items)) or [_LISTS]
    limits.check_file(len(items), len(keys))
    return {key: _array([item.get(key) for item in items]) for key in keys}


def _array(values: list[Any]) -> ArrowArray:
    """Values of several kinds become text, as in a CSV, so that the odd one is named if it is read."""
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(values, memory_pool=POOL)
        levels, leaves = unnested(array)
        items = values
        for _ in levels:
            items = list(chain.from_iterable(filter(None, items)))
        if not (pa.types.is_floating(leaves.type) and bool in set(map(type, items))):  # true would be 1.0
            return array
    return _as_text(values)


def _as_text(values: list[Any]) -> ArrowArray:
    return pa.array([v if v is None or isinstance(v, str) else json.dumps(v) for v in values], pa.string())


def _table(named: Mapping[str, ArrowArray], place: Callable[[int], str]) -> FileTable:
    """Keys that differ in case or spacing are one, unless a record has both."""
    columns: Records = {}
    spellings: dict[str, str] = {}
    for name, column in named.items():
        first = spellings.setdefault(folded(name), name)
        if first != name and not pc.any(pc.and_(column.is_valid(), columns[first].is_valid())).as_py():
            pairs = zip(columns[first].to_pylist(), column.to_pylist())
            name, column = first, _array([b if a is None else a for a, b in pairs])
        columns[name] = column
    return FileTable.of_arrow(columns.items(), place=place, from_text=True)


class _GrowingColumn:
    """A column that arrives in parts. Its numbers go into one buffer at once, and so are never held twice."""

    def __init__(self, missing_rows: int) -> None:
        self._parts = [pa.nulls(missing_rows)] if missing_rows else []
        self._type, self._numbers = pa.null(), bytearray()
        self._lengths: list[list[np.ndarray]] = []  # for each part in the buffer, of its lists at each depth

    def append(self, part: ArrowArray) -> None:
        levels, leaves = unnested(part)
        has_nulls = any(each.null_count for each in (*levels, leaves))
        are_numbers = leaves.type in (pa.int64(), pa.float64()) and not has_nulls
        if part.type != self._type or not are_numbers:
            self._close_buffer()
        if not are_numbers:
            self._parts.append(part)
            return
        self._type = part.type
        lengths = list(map(lengths_of, levels))
        if len(levels) > 1 and len(leaves) and np.ptp(lengths[-1]) == 0:  # rows: their one width is enough
            lengths[-1] = np.broadcast_to(lengths[-1][0], lengths[-1].shape)
        self._lengths.append(lengths)
        for chunk in getattr(leaves, "chunks", [leaves]):
            self._numbers += np.asarray(chunk).data

    def finish(self) -> ArrowArray:
        self._close_buffer(is_whole_column=not self._parts)
        with suppress(pa.ArrowException):
            tables = [pa.table({"": part}) for part in self._parts]
            column = pa.concat_tables(tables, promote_options="permissive", memory_pool=POOL)[0]
            return column.chunk(0) if column.num_chunks == 1 else column
        return pa.chunked_array([_as_text(part.to_pylist()) for part in self._parts])

    def _close_buffer(self, is_whole_column: bool = False) -> None:
        if self._lengths:
            buffers = [None, pa.py_buffer(self._numbers)]
            part = pa.Array.from_buffers(leaf_type(self._type), len(self._numbers) // 8, buffers)
            levels = list(zip(*self._lengths))
            if is_whole_column and len(levels) > 1 and len(part):
                widths = {end for each in levels[-1] if len(each) for end in (each.min(), each.max())}
                if len(widths) == 1:
                    part, levels = pa.FixedSizeListArray.from_arrays(part, int(widths.pop())), levels[:-1]
            for lengths in reversed(levels):
                offsets = np.concatenate([np.zeros(1, np.int32), *lengths]).cumsum(dtype=np.int32)
                part = pa.ListArray.from_arrays(offsets, part)
            self._parts.append(part)
            self._numbers, self._lengths = bytearray(), []
