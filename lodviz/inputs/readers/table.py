"""What decoding gives, whatever the format: named columns, with single values or lists in their cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz import kernels as K
from lodviz.inputs.readers.request import ColumnNames, Name, find

ArrowArray = Any  # of Arrow
POOL = pa.system_memory_pool()  # Arrow's own pool takes twice the room, and is slow to give it back


@dataclass(frozen=True)
class FileTable:
    names: list[str]
    columns: list[ArrowArray]  # for a column of lists, also a function that gives them as a LoD tensor
    place: Callable[[int], str] = lambda row: f"Row {row + 1}"  # how a message names a row
    header: bool | None = None  # whether the names came from the first row; None if the format stores names
    blocks: Sequence[int] = ()  # the rows that follow a blank line
    semicolons: bool = False  # between the cells, which hints at decimal commas
    from_text: bool = False  # text does not store a row's shape, so the lists' lengths must tell it
    one_value: bool = False  # the columns are tensors to choose from, and do not go side by side
    needs_boundaries: bool = False  # the lists are whole arrays, which may hold many sequences or padding
    labels: Sequence[str] | None = None  # for the numbers of one step in a list
    sheets: Sequence[str] = ()  # of a workbook, the one that was read first
    note: str = ""

    @classmethod
    def of(cls, tensor: K.LoDTensor, ids: ArrowArray = None, **more: Any) -> "FileTable":
        """For a format that stores its own boundaries."""
        if ids is None:
            return cls(["values"], [lambda: tensor], **more)
        return cls(["id", "values"], [ids, lambda: tensor], **more)

    @classmethod
    def of_arrow(cls, columns: Iterable[tuple[str, ArrowArray]], **more: Any) -> "FileTable":
        flat = list(flattened(columns))
        return cls([name for name, _ in flat], [column for _, column in flat], **more)

    @property
    def has_roles(self) -> bool:
        """Whether the columns are the file's own, and not those that `of` makes."""
        is_made = self.names == ["values"] or (self.names == ["id", "values"] and not self.from_text)
        return self.header is not None or not is_made

    def find(self, names: ColumnNames) -> list[int]:
        unknown = (name for name in names or () if type(name) is str and name.lstrip("~") not in self.names)
        if self.header is False and any(unknown):
            raise K.InputError("The file has no header, so its columns have no names.", "The first is by=0.")
        positions = {name: i for i, name in enumerate(self.names)}
        if len(positions) < len(self.names):
            positions.clear()
        return [positions[name] if name in positions else find(name, self.names) for name in names or ()]

    def keys(self, columns: Sequence[int]) -> list[Name]:
        """How a call would name these columns."""
        has_names = self.header is not False and len(set(self.names)) == len(self.names)
        return [self.names[i] if has_names else i for i in columns]


def is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def leaf_type(kind: pa.DataType) -> pa.DataType:
    return leaf_type(kind.value_type) if is_list(kind) else kind


def flattened(columns: Iterable[tuple[str, ArrowArray]]) -> Iterator[tuple[str, ArrowArray]]:
    """A column for each field of a record, or of a list of records, with dictionaries and views expanded."""
    for name, column in columns:
        kind = column.type
        if isinstance(kind, pa.BaseExtensionType):
            yield from flattened([(name, column.cast(kind.storage_type))])
        elif pa.types.is_dictionary(kind) or pa.types.is_string_view(kind):
            yield from flattened([(name, column.cast(getattr(kind, "value_type", pa.large_string())))])
        elif pa.types.is_struct(kind) and kind.num_fields:
            yield from flattened(zip((f"{name}.{field.name}" for field in kind), column.flatten()))
        elif is_list(kind) and not pa.types.is_primitive(leaf_type(kind)) and not hasattr(kind, "list_size"):
            offsets = np.r_[0, np.cumsum(pc.list_value_length(column).fill_null(0))]
            items = pc.list_flatten(column)
            items = items.combine_chunks() if isinstance(items, pa.ChunkedArray) else items
            missing = pa.array(np.asarray(column.is_null()))
            for inner, values in flattened([(name, items)]):
                yield inner, pa.LargeListArray.from_arrays(offsets, values, mask=missing)
        elif pa.types.is_fixed_size_binary(kind) or kind in (pa.binary(), pa.large_binary()):  # such as UUIDs
            texts = [None if each is None else f"x{each[:64].hex()}" for each in column.to_pylist()]
            yield name, pa.array(texts, pa.string())
        else:
            yield name, column


@contextmanager
def refusing_damage(kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's errors into a refusal."""
    try:
        yield
    except (K.Refusal, MemoryError):
        raise
    except pa.ArrowNotImplementedError as error:
        raise K.InputError(f"The file uses a part of its format that is not read: {error!s:.200}") from error
    except errors as error:
        raise K.InputError(f"The file is damaged, or is not {kind}: {error!s:.200}") from error
