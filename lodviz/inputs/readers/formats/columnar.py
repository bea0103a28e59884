"""Parquet and Arrow files. Both compress well, so their sizes are checked before anything is unpacked."""

import struct
from collections import defaultdict
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.names import ID_NAME, usual_role
from lodviz.inputs.readers.request import Request, folded
from lodviz.inputs.readers.table import Array, Table, blaming_the_file, is_list

_COMPRESSED = (0xFD2FB528, 0x184D2204)  # how a frame of Zstandard and one of LZ4 begin


def decode(file: IO[bytes], name: str, request: Request) -> Table:
    content = file.read()
    with blaming_the_file("Parquet or Arrow", pa.ArrowException, OSError, UnicodeError, struct.error):
        loaded, names = _parquet(content, request) if content[:4] == b"PAR1" else _arrow(content)
        loaded.validate(full=True)
        sizes = [_expanded(chunk) for column in loaded.columns for chunk in column.chunks]
        limits.check_file(size=sum(sizes))
        columns = iter(loaded.columns)
        nothing = pa.nulls(loaded.num_rows, pa.struct([]))
        return Table.of_arrow([(name, next(columns) if is_read else nothing) for name, is_read in names])


def _parquet(content: bytes, request: Request) -> tuple[Any, list[tuple[str, bool]]]:
    """All the columns or, if they are too large, those that were asked for or have a usual name."""
    meta = pq.read_metadata(pa.BufferReader(content))
    limits.check_file(meta.num_rows, meta.num_columns * (request.columns is None))
    names, leaves = (
        meta.schema.to_arrow_schema().names,
        list(map(meta.schema.column, range(meta.num_columns))),
    )
    items, sizes, known = np.zeros(len(leaves), int), np.zeros(len(leaves), int), set(names)
    for group in map(meta.row_group, range(meta.num_row_groups)):
        for i, part in enumerate(map(group.column, range(len(leaves)))):
            items[i] += part.num_values
            sizes[i] += max(part.total_uncompressed_size, part.num_values * max(leaves[i].length, 4))
    parts = defaultdict(list)  # a nested column is stored as its leaves, whose paths start with its name
    for i, leaf in enumerate(leaves):
        parts[
            leaf.path if leaf.path in known else next(filter(known.__contains__, _prefixes(leaf.path)))
        ].append(i)
    asked = {
        folded(names[name]) if name in range(-len(names), len(names)) else folded(name)
        for name in request.names
    }
    asked |= {prefix for name in asked for prefix in _prefixes(name)}
    few = [name for name in names if folded(name) in asked or usual_role(name, ()) or ID_NAME.fullmatch(name)]
    for wanted in [names, few][: 1 + (request.columns is not None)]:
        chosen, refusal = [i for name in dict.fromkeys(wanted) for i in parts[name]], None
        try:
            limits.check_file(meta.num_rows, len(chosen), items[chosen].max(initial=0), sizes[chosen].sum())
            break
        except K.InputError as error:
            refusal = error
    if refusal:
        raise refusal
    # Text is stored once however often it repeats, so its full size is known only from the dictionary.
    texts = [i for i in chosen if leaves[i].physical_type == "BYTE_ARRAY"]
    stored = pq.ParquetFile(pa.BufferReader(content), metadata=meta, read_dictionary=texts)
    is_read = set(wanted)
    return stored.read(None if wanted is names else wanted), [(name, name in is_read) for name in names]


def _prefixes(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "."]


def _arrow(content: bytes) -> tuple[Any, list[tuple[str, bool]]]:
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
    return loaded, [(name, True) for name in loaded.column_names]


def _lengths(header: bytes) -> np.ndarray:
    """The length that a record batch states for each of its arrays. pyarrow tells it only after unpacking."""
    at = struct.unpack_from("<I", header)[0]
    for field in 2, 1:  # FlatBuffers: the message's header, and then its nodes
        fields = at - struct.unpack_from("<i", header, at)[0]
        at += struct.unpack_from("<H", header, fields + 4 + 2 * field)[0]
        at += struct.unpack_from("<I", header, at)[0]
    return np.array(
        struct.unpack_from(f"<{2 * struct.unpack_from('<I', header, at)[0]}q", header, at + 4)[::2]
    )


def _expanded(array: Array, repeats: float = 1) -> int:
    """The bytes that an array takes once what it stores only once is written out, as views and codes are."""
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
