"""Parquet and Arrow files. Both compress well, so sizes are checked before anything is unpacked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import cells, padding
from lodviz.inputs.readers.list_columns import ID_NAME, holds_lists, read_table
from lodviz.inputs.readers.reading import UNPACKED_BYTES, USE_A_PART, Reading, Request, find, folded
from lodviz.inputs.readers.table import RawTable, check_size

_COMPRESSED = (0xFD2FB528, 0x184D2204)  # how a frame of Zstandard and one of LZ4 begin


def read_parquet(file: IO[bytes], request: Request) -> Reading:
    content = file.read()
    with _blaming_the_file("Parquet"):
        stored = pq.ParquetFile(pa.BufferReader(content))
        schema, meta = stored.schema_arrow, stored.metadata
        names = [schema.names[i] for i in _wanted(schema, request)]
        check_size(meta.num_rows, len(names))
        # A nested column is stored as its leaves, whose paths start with its name.
        starts = tuple(f"{name}." for name in names)
        leaves = {
            i: leaf
            for i in range(meta.num_columns)
            if f"{(leaf := stored.schema.column(i)).path}.".startswith(starts)
        }
        parts = [
            (meta.row_group(block).column(i), leaf)
            for block in range(meta.num_row_groups)
            for i, leaf in leaves.items()
        ]
        limits.check("values", sum(part.num_values for part, _ in parts), UNPACKED_BYTES // 8, USE_A_PART)
        _check_bytes(
            sum(max(part.total_uncompressed_size, part.num_values * leaf.length) for part, leaf in parts)
        )
        # Text is stored once however often it repeats, so its full size is known only from the dictionary.
        texts = [leaf.path for leaf in leaves.values() if leaf.physical_type == "BYTE_ARRAY"]
        usable = [field.name for field in schema if field.name in names and _is_usable(field.type)]
        loaded = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts).read(usable)
        return read_table(_table(schema, loaded, meta.num_rows, request), request)


def read_arrow(file: IO[bytes], request: Request) -> Reading:
    """A stream, as the datasets library saves one, or a file, which is also called Feather."""
    content = file.read()
    # A compressed buffer starts on a multiple of 8, with its unpacked size and then the compressor's mark.
    words = np.frombuffer(content, "<i8", len(content) // 8)
    sizes = words[:-1][np.isin(words[1:] & 0xFFFFFFFF, _COMPRESSED)]
    _check_bytes(int(sizes[(sizes > 0) & (sizes < 2**44)].sum()))  # larger ones are chance bits in the data
    with _blaming_the_file("an Arrow file"):
        reader = (pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream)(content)
        stored = reader.read_all()
        wanted = _wanted(stored.schema, request)
        check_size(stored.num_rows, len(wanted))
        loaded = stored.select([i for i in wanted if _is_usable(stored.schema[i].type)])
        return read_table(_table(stored.schema, loaded, stored.num_rows, request), request)


@contextmanager
def _blaming_the_file(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise K.InputError(f"The file is damaged, or is not {kind}: {error!s:.200}") from error


def _check_bytes(size: int) -> None:
    limits.check("bytes once unpacked", size, UNPACKED_BYTES, "Choose `columns`, or use a part of the data.")


def _is_usable(kind: Any) -> bool:
    return holds_lists(kind) or not pa.types.is_nested(getattr(kind, "storage_type", kind))


def _wanted(schema: Any, request: Request) -> list[int]:
    """All the columns, or those that were asked for with their masks and ids."""
    names = schema.names
    request.offers["by"] = request.offers["columns"] = list(dict.fromkeys(names))
    if request.columns is None:
        return list(range(len(names)))
    asked = {find(name, names) for name in [*(request.by or ()), *request.columns]}
    masks = {mask for i in asked for mask in padding.mask_names(names[i], names)}
    return [
        i for i, name in enumerate(names) if i in asked or name in masks or ID_NAME.fullmatch(folded(name))
    ]


def _table(schema: Any, loaded: Any, rows: int, request: Request) -> RawTable:
    """Every column in its place. One that was not loaded stands there with nothing in it."""
    loaded.validate(full=True)
    size = 0
    columns: dict[str, list[cells.Column]] = {name: [] for name in schema.names}
    for name, column in zip(loaded.column_names, loaded.columns):
        if pa.types.is_dictionary(column.type):
            for chunk in column.chunks:
                if not pa.types.is_primitive(chunk.dictionary.type):
                    size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
            _check_bytes(size)
            column = column.cast(column.type.value_type)
        columns[name].append(
            column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
        )
    nothing = pa.nulls(rows, pa.struct([]))
    placed = [columns[name].pop(0) if columns[name] else nothing for name in schema.names]
    return RawTable(schema.names, placed, lambda row: f"Row {row + 1}", cells.Notation(request.decimal))
