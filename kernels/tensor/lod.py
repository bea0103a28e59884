"""LoD, the offsets that cut rows into sequences, and LoDTensor, an array with a LoD.

rows       1 2 3 | 4 5 |  | 6
offsets   0       3     5  5   6      four sequences; the third is empty
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from .arrays import as_array, as_integer
from .device import Array, common_device, device_of, module_of, require_gpu, to_device
from .errors import InputError
from .offsets import INT64, brief, check_levels, frozen, lengths_to_levels, levels_of, running_total
from .operators import Operators, arithmetic
from .traced import is_traced, value_of

T = TypeVar("T")


class Immutable:
    """An object that never changes, so values derived from it can be cached."""

    __slots__ = ("_cache",)
    _cache: dict[Hashable, Any]
    sizes: Any = ()  # as a setting of a Function, it fixes these sizes of the arguments

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def cached_on_gpu(self, key: Hashable, build: Callable[[], T]) -> T:
        """Like `cached`, with a separate value for each GPU."""
        return self.cached((key, require_gpu().cuda.runtime.getDevice()), build)

    def on_gpu(self, name: str) -> Array:
        """The array attribute `name` on the current GPU, copied there only once."""
        return self.cached_on_gpu(name, lambda: require_gpu().asarray(getattr(self, name)))


class LoD(Immutable):
    """Lists of offsets, outermost level first.

    The last level indexes rows, and every other level indexes the sequences of the next.

    from_lengths: makes a LoD from lists of lengths.
    rows, sequences: the number of rows, and of innermost sequences.
    offsets, lengths: of the innermost sequences. `lod[level]` gives the offsets of any level.
    row_ids, positions: each row's sequence, and its step in that sequence.
    order: the indices of the sequences, longest first.
    batch_sizes: how many sequences are still running at each step.
    tolist: the offsets as lists.

    >>> lod = LoD.from_lengths([[2, 1], [2, 0, 3]])
    >>> lod
    LoD([[0, 2, 3], [0, 2, 2, 5]])
    >>> lod.row_ids.tolist()
    [0, 0, 2, 2, 2]
    """

    __slots__ = ("_levels", "_offsets", "_sizes")

    def __init__(self, offsets: Any) -> None:
        self._set(as_lod("LoD", "offsets", offsets, None)._levels)

    @classmethod
    def _trusted(cls, levels: Sequence[np.ndarray]) -> LoD:
        lod = object.__new__(cls)
        lod._set(tuple([np.asarray(level, INT64).tobytes() for level in levels]))
        return lod

    def _set(self, levels: tuple[bytes, ...]) -> None:
        self._levels, self._cache = levels, {}
        self._offsets = offsets = np.frombuffer(levels[-1], INT64)
        self._sizes = offsets.item(-1) if levels[-1] else 0, len(offsets) - 1  # as_lod refuses an empty level

    @classmethod
    def from_lengths(cls, lengths: Any) -> LoD:
        """The LoD with these lengths: one list for each level, outermost first."""
        return cls._trusted(lengths_to_levels("LoD.from_lengths", lengths, None))

    def __getitem__(self, level: int) -> np.ndarray:
        """One level's offsets: int64 and read-only."""
        return np.frombuffer(self._levels[level], INT64)

    def __len__(self) -> int:
        """The number of levels."""
        return len(self._levels)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter([np.frombuffer(level, INT64) for level in self._levels])

    def __eq__(self, other: object) -> bool:
        return self._levels == other._levels if isinstance(other, LoD) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return LoD, (list(self),)

    def __repr__(self) -> str:
        return f"LoD({self})"

    def __str__(self) -> str:
        return f"[{', '.join(map(brief, self))}]"

    def tolist(self) -> list[list[int]]:
        """The offsets, as one list for each level."""
        return [level.tolist() for level in self]

    @property
    def offsets(self) -> np.ndarray:
        """The innermost level: the row at which each sequence starts, then the row count."""
        return self._offsets.view()  # so that nobody can reshape the one kept here

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self._sizes[0]

    @property
    def sequences(self) -> int:
        """The number of innermost sequences."""
        return self._sizes[1]

    sizes = property(attrgetter("_sizes"), doc="The pair (rows, sequences).")

    @property
    def lengths(self) -> np.ndarray:
        """The length of each innermost sequence."""
        return self.cached("lengths", lambda: frozen(np.diff(self.offsets)))

    @property
    def row_ids(self) -> np.ndarray:
        """The innermost sequence that each row belongs to."""
        return self.cached("row_ids", lambda: frozen(np.repeat(np.arange(self.sequences), self.lengths)))

    @property
    def positions(self) -> np.ndarray:
        """Each row's step within its own sequence."""
        return self.cached("positions", lambda: frozen(np.arange(self.rows) - self.offsets[self.row_ids]))

    @property
    def order(self) -> np.ndarray:
        """The indices of the innermost sequences, longest first. Ties keep their order."""
        return self.cached("order", lambda: frozen(np.argsort(-self.lengths, kind="stable")))

    @property
    def batch_sizes(self) -> np.ndarray:
        """How many sequences are still running at each step."""
        return self.cached("batch_sizes", lambda: frozen(np.bincount(self.lengths)[::-1].cumsum()[-2::-1]))

    @property
    def outer(self) -> LoD | None:
        """This LoD without its innermost level, as after pooling. None if it has only one level."""
        if len(self._levels) == 1:
            return None
        return self.cached("outer", lambda: LoD._trusted(list(self)[:-1]))

    def split(self, longest: int) -> tuple[LoD, LoD | None]:
        """Cut the sequences into pieces of at most `longest` rows: rows into pieces, pieces into sequences.

        The second is None if no sequence needs cutting.

        >>> LoD([[0, 5, 5, 6]]).split(2)
        (LoD([[0, 2, 4, 5, 6]]), LoD([[0, 3, 3, 4]]))
        """

        def build() -> tuple[LoD, LoD] | None:
            if self.lengths.max(initial=0) <= longest:
                return None
            groups = LoD.from_lengths([-(-self.lengths // longest)])
            starts = self.offsets[groups.row_ids] + groups.positions * longest
            return LoD([np.append(starts, self.rows)]), groups

        return self.cached(("split", longest), build) or (self, None)

    def select(self, items: np.ndarray) -> tuple[LoD, np.ndarray]:
        """The LoD of the chosen outermost sequences, and the rows that they hold."""
        levels = []
        for offsets in self:
            lengths = offsets[items + 1] - offsets[items]
            level = running_total(lengths)
            items = np.arange(level[-1]) + np.repeat(offsets[items] - level[:-1], lengths)
            levels.append(level)
        return LoD._trusted(levels), items


def as_lod(where: str, what: str, offsets: Any, rows: int | None) -> LoD:
    """`offsets` as a LoD, checked against a row count if one is given."""
    if isinstance(offsets, LoD) and rows in (None, offsets.rows):
        return offsets
    # Copied before the check, so the caller cannot change them after it.
    lod = LoD._trusted(levels_of(where, what, offsets))
    check_levels(where, what, list(lod) if len(lod._levels) > 1 else [lod._offsets], rows)
    return lod


def rows_of(where: str, data: Any) -> Array:
    """`data` as an array whose first axis counts rows."""
    data = as_array(where, "data", data.data if isinstance(data, LoDTensor) else data)
    if data.ndim == 0:
        raise InputError(f"{where}: data must have rows, got a single number.")
    return data


class LoDTensor(Operators):
    """Sequences of different lengths, stored as one flat array and its offsets.

    `len(x)` counts the outermost sequences, and `x[i]` is one of them. Arithmetic keeps the LoD.

    from_lengths, from_sequences: make a tensor from rows and lengths, or from a list of arrays.
    data, shape, dtype: the rows of all the sequences as one array, with its shape and dtype.
    lod: the offsets, as a `LoD`.
    with_data: a tensor with other rows and the same LoD.
    device, to: where the rows are, "cpu" or "gpu", and a copy on the other device.
    tolist: the sequences as nested lists.

    >>> x = LoDTensor([1, 2, 3, 4, 5], [[0, 3, 5]])
    >>> len(x), x[1].tolist(), (x * 2).tolist()
    (2, [4, 5], [[2.0, 4.0, 6.0], [8.0, 10.0]])
    """

    __slots__ = ("_data", "_lod")

    def __init__(self, data: Any, lod: Any) -> None:
        self._data = rows_of("LoDTensor", data)
        self._lod = as_lod("LoDTensor", "lod", lod, len(self._data))

    @classmethod
    def from_lengths(cls, data: Any, lengths: Any) -> LoDTensor:
        """`data` cut into sequences of these lengths: one list for each level, outermost first."""
        data = rows_of("LoDTensor.from_lengths", data)
        return wrap(data, LoD._trusted(lengths_to_levels("LoDTensor.from_lengths", lengths, len(data))))

    @classmethod
    def from_sequences(cls, sequences: Any) -> LoDTensor:
        """Join a list of arrays, each one a sequence. Joining LoDTensors adds an outer level to theirs."""
        where, items = "LoDTensor.from_sequences", list(sequences)
        depths = {len(item.lod) if isinstance(item, LoDTensor) else 0 for item in items}
        if len(depths) > 1:
            raise InputError(f"{where}: the sequences are nested to different depths: {sorted(depths)}.")
        arrays = [rows_of(where, item) for item in items]
        lengths: list[Any] = [[len(item) for item in items]]
        for level in range(max(depths, default=0)):
            lengths.append(np.concatenate([np.diff(item.lod[level]) for item in items]))
        # An empty list says nothing about width or dtype, so it is ignored if any other has rows.
        filled = [array for array in arrays if len(array)] or sorted(arrays, key=lambda a: a.ndim)[-1:]
        if not filled:
            return cls.from_lengths(np.empty(0), lengths)
        if len(shapes := {array.shape[1:] for array in filled}) > 1:
            raise InputError(f"{where}: every row must have the same shape, got {sorted(shapes)}.")
        common_device(where, {f"sequence {seq}": value_of(array) for seq, array in enumerate(filled)})
        return cls.from_lengths(arithmetic.concatenate(filled), lengths)

    # Read at every call of every op, and attrgetter is quicker than a method.
    data = property(attrgetter("_data"), doc="The rows of all the sequences, as one array.")
    shape = property(attrgetter("_data.shape"), doc="The shape of `data`.")
    dtype = property(attrgetter("_data.dtype"), doc="The dtype of `data`.")

    @property
    def lod(self) -> LoD:
        """The offsets, which say where each sequence starts."""
        return self._lod

    @property
    def device(self) -> str:
        """Where the rows are: "cpu" or "gpu"."""
        return device_of(value_of(self._data))

    def with_data(self, data: Any) -> LoDTensor:
        """A tensor with these rows and the same LoD."""
        return LoDTensor(data, self._lod)

    def to(self, device: str) -> LoDTensor:
        """This tensor on "cpu" or "gpu"."""
        if device == self.device:
            return self
        if is_traced(self._data):
            raise InputError("LoDTensor.to: move a tensor before calling vjp, not inside it.")
        return wrap(to_device(value_of(self._data), device), self._lod)

    def __len__(self) -> int:
        """The number of outermost sequences."""
        return len(self._lod[0]) - 1

    def __iter__(self) -> Iterator[Any]:
        return (self[seq] for seq in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """One outermost sequence, or a tensor of several for a slice or a list.

        A single sequence or a plain slice shares this tensor's memory.
        """
        if isinstance(index, slice):
            return self._select(np.arange(*index.indices(len(self))))
        if isinstance(index, (list, np.ndarray)):
            return self._select(np.array([self._position(item) for item in index], np.int64))
        seq = self._position(index)
        if len(self._lod) == 1:
            return self._data[slice(*self._lod.offsets[seq : seq + 2].tolist())]
        one = self._select(np.array([seq]))
        return wrap(one.data, LoD._trusted(list(one.lod)[1:]))

    def _position(self, index: Any) -> int:
        seq = as_integer("LoDTensor", "a sequence's index (for rows and columns, index .data)", index)
        if not -len(self) <= seq < len(self):
            raise IndexError(f"LoDTensor: there is no sequence {seq} among {len(self)}.")
        return seq % len(self)

    def _select(self, items: np.ndarray) -> LoDTensor:
        lod, rows = self._lod.select(items)
        if (np.diff(rows) == 1).all():
            start = int(rows[0]) if len(rows) else 0
            return wrap(self._data[start : start + len(rows)], lod)
        return wrap(self._data[module_of(value_of(self._data)).asarray(rows)], lod)

    def tolist(self) -> list[Any]:
        """The sequences as nested lists, with one more depth of lists for each level."""
        items = value_of(self._data).tolist()
        for offsets in reversed(self._lod.tolist()):
            items = [items[start:end] for start, end in pairwise(offsets)]
        return items

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._data, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        lines = [f"LoDTensor(shape={self.shape}, {self.dtype}, {self.device}, lod={self._lod})"]
        data, shown = value_of(self._data), 8
        for seq, (start, end) in enumerate(pairwise(self._lod.offsets[: shown + 1].tolist())):
            lines.append(f"  {seq}: {_in_brief(data[start:end])}")
        if self._lod.sequences > shown:
            lines.append(f"  ... and {self._lod.sequences - shown:,} more sequences")
        return "\n".join(lines)


def _in_brief(rows: Array) -> str:
    if math.prod(min(max(size, 1), 4) for size in rows.shape) > 64:  # NumPy shows four items of every axis
        return f"an array of shape {rows.shape}"
    text = np.array2string(to_device(rows, "cpu"), precision=4, threshold=24, edgeitems=2)
    return " ".join(text.split())


def wrap(data: Array, lod: LoD | None) -> Any:
    """`data` with a LoD that is known to fit it, or alone when no level is left."""
    if lod is None:
        return data
    tensor = object.__new__(LoDTensor)
    tensor._data, tensor._lod = data, lod
    return tensor
