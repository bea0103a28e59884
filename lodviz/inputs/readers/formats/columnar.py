"""Parquet and Arrow files. Both compress well, so their sizes are checked before anything is unpacked."""

import struct
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.names import ID_NAME, usual_role
from lodviz.inputs.readers.request import Request, folded
from lodviz.inputs.readers.table import ArrowArray, FileTable, is_list, refusing_damage

_COMPRESSED = (0xFD2FB528, 0x184D2204)  # how a frame of Zstandard and one of LZ4 begin


def decode(file: IO[bytes], name: str, request: Request) -> FileTable:
    content = file.read()
    with refusing_damage("Parquet or Arrow", pa.ArrowException, OSError, UnicodeError, struct.error):
        loaded, names = _parquet(content, request) if content[:4] == b"PAR1" else _arrow(content)
        loaded.validate(full=True)
        sizes = [_expanded(chunk) for column in loaded.columns for chunk in column.chunks]
        limits.check_file(size=sum(sizes))
        columns, are_read = iter(loaded.columns), set(loaded.column_names)
        unread = pa.nulls(loaded.num_rows, pa.struct([]))  # a placeholder, so columns keep their positions
        return FileTable.of_arrow([(name, next(columns) if name in are_read else unread) for name in names])


def _parquet(content: bytes, request: Request) -> tuple[pa.Table, list[str]]:
    """All the columns or, if they are too large, those that were asked for or have a usual name."""
    meta = pq.read_metadata(pa.BufferReader(content))
    limits.check_file(meta.num_rows, meta.num_columns if request.columns is None else 0)
    names = meta.schema.to_arrow_schema().names
    leaves = [meta.schema.column(i) for i in range(meta.num_columns)]  # a nested column is stored as several
    items, sizes = np.zeros((2, len(leaves)), np.int64)
    for group in map(meta.row_group, range(meta.num_row_groups)):
        for i, part in enumerate(map(group.column, range(len(leaves)))):
            items[i] += part.num_values
            sizes[i] += max(part.total_uncompressed_size, part.num_values * max(leaves[i].length, 4))

    def load(wanted: set[str]) -> pa.Table:
        chosen = [i for i, leaf in enumerate(leaves) if wanted & _prefixes(leaf.path)]
        limits.check_file(meta.num_rows, len(chosen), items[chosen].max(initial=0), sizes[chosen].sum())
        # Text that repeats is stored once, and is kept so until its full size has been checked.
        texts = [i for i in chosen if leaves[i].physical_type == "BYTE_ARRAY"]
        stored = pq.ParquetFile(pa.BufferReader(content), metadata=meta, read_dictionary=texts)
        return stored.read(None if len(chosen) == len(leaves) else [name for name in names if name in wanted])

    try:
        return load(set(names)), names
    except K.InputError:
        if request.columns is None:
            raise
    given = [names[name % len(names)] if isinstance(name, int) else name for name in request.names]
    asked = {prefix for name in given for prefix in _prefixes(folded(name))}
    return load({n for n in names if folded(n) in asked or usual_role(n, ()) or ID_NAME.fullmatch(n)}), names


def _prefixes(path: str) -> set[str]:
    return {path[:at] for at, letter in enumerate(path + ".") if letter == "."}


def _arrow(content: bytes) -> tuple[pa.Table, list[str]]:
    """A stream, as the datasets library saves one, or a file, which is also called Feather."""
    # A compressed buffer starts on a multiple of 8, with its unpacked size and then the compressor's mark.
    words = np.frombuffer(content, "<i8", len(content) // 8)
    sizes = words[:-1][np.isin(words[1:] & 0xFFFFFFFF, _COMPRESSED)]
    limits.check_file(size=int(sizes[(sizes > 0) & (sizes < 2**44)].sum()))  # larger ones are chance bits
    is_file, rows, items = content.startswith(b"ARROW1"), 0, np.zeros(1, int)
    with suppress(pa.ArrowInvalid):  # a file's footer may follow its last message
        for message in pa.ipc.MessageReader.open_stream(content[content.find(b"\xff" * 4) :]):
            if message.type == "record batch" and len(lengths := _lengths(message.metadata.to_pybytes())):
                rows, items = rows + lengths[0], items + lengths
                limits.check_file(rows, items=items.max())
    loaded = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content).read_all()
    limits.check_file(loaded.num_rows, loaded.num_columns)
    return loaded, loaded.column_names


def _lengths(header: bytes) -> np.ndarray:
    """The length that a record batch states for each of its arrays. pyarrow tells it only after unpacking."""
    at = struct.unpack_from("<I", header)[0]
    for field in 2, 1:  # FlatBuffers: the message's header, and then its nodes
        fields = at - struct.unpack_from("<i", header, at)[0]
        at += struct.unpack_from("<H", header, fields + 4 + 2 * field)[0]
        at += struct.unpack_from("<I", header, at)[0]
    [count] = struct.unpack_from("<I", header, at)
    return np.array(struct.unpack_from(f"<{2 * count}q", header, at + 4)[::2])


def _expanded(array: ArrowArray, repeats: float = 1) -> int:
    """The bytes that an array takes after its views and dictionaries are expanded."""
    array = getattr(array, "storage", array)
    if is_list(array.type):
        items = pc.sum(pc.list_value_length(array)).as_py() or 0
        limits.check_file(items=int(items * repeats))
        return _expanded(array.values, repeats * items / max(len(array.values), 1))
    if pa.types.is_struct(array.type):
        return sum(_expanded(field, repeats) for field in array.flatten())
    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        return int(repeats * (pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0))
    if array.type in (pa.string_view(), pa.binary_view()):  # each view starts with its length
        return int(repeats * np.frombuffer(array.buffers()[1], "<u4")[::4].sum())
    return int(repeats * array.nbytes)
