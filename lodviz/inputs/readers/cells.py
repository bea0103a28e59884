"""What each column of a table holds, and its cells as NumPy's arrays."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from propcache.api import cached_property

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import dates, lists, names, numbers
from lodviz.inputs.readers.numbers import as_text, matches
from lodviz.inputs.readers.request import ChoiceNeeded, Request, shown
from lodviz.inputs.readers.table import ArrowArray, FileTable, is_list, leaf_type


class FileCells:
    """`kinds` says what each column holds: numbers, dates, booleans (as text), empty, text or other."""

    def __init__(self, table: FileTable, request: Request) -> None:
        self.table, self.request, self.ids = table, request, table.find(request.by)
        self.kinds = ["numbers" if callable(column) else _kind(column.type) for column in table.columns]
        self.lists = {i for i, each in enumerate(table.columns) if callable(each) or is_list(each.type)}
        self.rows = max((len(column) for column in table.columns if not callable(column)), default=0)
        self._tensors: dict[int, K.LoDTensor] = {}
        texts = {i for i, kind in enumerate(self.kinds) if kind == "text"}
        self._texts = sorted(texts - self.lists - {*self.ids})
        self._classify(self._texts)
        for i in self.lists:  # lists of text matter if they are dates, or numbers in quotation marks
            if self.kinds[i] == "text" and len(first := as_text(lists.unnested(table.columns[i][:9])[1])):
                self.kinds[i] = "dates" if matches(first, dates.DATE).all() else "text"

    def _classify(self, texts: list[int]) -> None:
        """A column has a kind if a third of its filled cells do, so a typo cannot make numbers text."""
        cells, request = as_text(*(self.table.columns[i] for i in texts)), self.request
        is_date, is_bare = matches(cells, dates.DATE), matches(cells, lists.BARE)
        if is_bare.any():
            # With no ids asked for, `455 547` is more likely two tokens than one number.
            spaced = matches(cells, r"[\d ]+") & (request.by is None and request.decimal is None)
            is_bare &= spaced | ~matches(cells, lists.ONE_NUMBER)
        signs = {
            "booleans": matches(cells, "true|false"),
            "numbers": matches(cells, numbers.NUMBER_LIKE) & ~is_date,
            "dates": is_date,
            "lists": (is_bare & ~is_date) | matches(cells, lists.BRACKETED),
        }
        filled = (~matches(cells, numbers.MISSING)).reshape(len(texts), self.rows).sum(axis=1)
        counts = {kind: sign.reshape(len(texts), self.rows).sum(axis=1) for kind, sign in signs.items()}
        for at, i in enumerate(texts):
            kind = next((kind for kind in reversed(counts) if 3 * counts[kind][at] >= filled[at]), "text")
            self.kinds[i] = kind if filled[at] else "empty"
            if self.kinds[i] == "lists":
                self.kinds[i] = "numbers"
                self.lists.add(i)

    def name(self, i: int) -> str:
        return shown(self.table.names[i])

    def where(self, i: int, row: int) -> str:
        return self.table.place(row) + (f", column {self.name(i)}" if self.table.has_roles else "")

    def text(self, i: int, row: int) -> str:
        return as_text(self.table.columns[i][row : row + 1])[0].as_py()

    def __getitem__(self, i: int) -> np.ndarray:
        """A number for each row, or for each step of the lists. It is NaN where a cell holds none."""
        if i in self.lists:
            return self.tensor(i).data
        if i in self._parsed:
            return self._parsed[i]
        column = self.table.columns[i]
        if self.kinds[i] == "numbers" and not pa.types.is_decimal(column.type):
            return np.asarray(column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column)
        if self.kinds[i] == "booleans":
            return np.where(matches(as_text(column), "true|false"), matches(as_text(column), "true"), np.nan)
        return np.full(self.rows, np.nan) if self.kinds[i] == "other" else numbers.parse(as_text(column))

    @cached_property
    def _parsed(self) -> dict[int, np.ndarray]:
        """The text columns that hold numbers, read together since they share a decimal mark."""
        texts = [i for i in self._texts if self.kinds[i] in ("numbers", "empty") and i not in self.lists]
        cells = as_text(*(self.table.columns[i] for i in texts))
        parsed = numbers.parse(cells, self.request.decimal, self.table.semicolons)
        return dict(zip(texts, parsed.reshape(len(texts), self.rows)))

    def missing(self, columns: Sequence[int]) -> np.ndarray:
        """For each row and each of these columns, whether the cell is empty, or says NaN or the like."""
        cells = as_text(*(self.table.columns[i] for i in columns))
        return matches(cells, numbers.MISSING).reshape(len(columns), self.rows).T

    def times(self, i: int) -> Sequence[np.ndarray]:
        """Numbers that sort as the column does, for each way to read it. `t2` sorts as 2."""
        if self.kinds[i] == "numbers":
            return [self[i].astype(np.int64) if self[i].dtype.kind in "bu" else self[i]]
        column = lists.unnested(self.table.columns[i])[1]
        if self.kinds[i] == "dates" or matches(as_text(column), dates.MONTH).all():
            return dates.sort_keys(column)
        return [numbers.parse(pc.replace_substring_regex(as_text(column), r"^\D*(\d+)\D*$", r"\1"))]

    def lod(self, i: int) -> K.LoD | None:
        """The shape of a column of lists, or None if it cannot be read."""
        with suppress(K.InputError):
            if self.kinds[i] == "numbers":
                return self.tensor(i).lod
            return K.LoD.from_lengths(list(map(lists.lengths_of, lists.unnested(self.table.columns[i])[0])))
        return None

    def tensor(self, i: int) -> K.LoDTensor:
        if i not in self._tensors:
            column = self.table.columns[i]
            self._tensors[i] = column() if callable(column) else self._from_lists(i, column)
        return self._tensors[i]

    def _from_lists(self, i: int, column: ArrowArray) -> K.LoDTensor:
        place, is_text = partial(self.where, i), self.table.from_text or not is_list(column.type)
        if not is_list(column.type):
            column = lists.from_text(as_text(column), place)
        levels, leaves = lists.unnested(column)
        limits.check_tensor(levels=len(levels) - 1)
        try:
            x = K.from_arrow(column)
        except K.Refusal as error:
            lists.refuse_odd_item(column.to_pylist(), place)
            raise K.InputError(f"Column {self.name(i)} does not hold numbers.") from error
        if isinstance(leaves, pa.Array) and leaves.type in (pa.int64(), pa.float64()) and x.data.size:
            shared = np.frombuffer(leaves.buffers()[1], x.dtype, x.data.size, 8 * leaves.offset)
            x = x.with_data(shared.reshape(x.shape))  # the same numbers, but writable without a copy
        if is_text and pa.types.is_floating(leaves.type) and np.isnan(x.data.min(initial=0)):
            lists.refuse_odd_item(column.to_pylist(), place)
        if is_text and x.data.ndim > 1:  # the decoder has found the rows already
            return x
        inner, roles = x.lod.lengths, (names.usual_role(name, ()) for name in self.table.names)
        # Equally long innermost lists are rows, if the format stores no shape or the lists are padded.
        if len(x.lod) > 1 and x.data.size and (is_text or {*roles} & {*names.MASKS, *names.BOUNDARIES}):
            usual = np.bincount(inner).argmax()
            if (inner == usual).all():
                return K.LoDTensor(x.data.reshape(len(inner), -1), x.lod.outer)
            if usual > 1 and (inner == usual).mean() >= 0.75 and not self.request.wide:
                odd = int((inner != usual).argmax())
                where = place(lists.row_holding(odd, list(x.lod)[:-1]))
                problem = f"{where} has a list of {inner[odd]} numbers, where most have {usual}."
                raise ChoiceNeeded(problem, {"make each innermost list a sequence": {"wide": True}}, i)
        return x.with_data(x.data.reshape(-1, 1)) if is_text else x


def _kind(kind: pa.DataType) -> str:
    if is_list(kind) and pa.types.is_null(kind := leaf_type(kind)):  # lists that are all empty
        return "numbers"
    if pa.types.is_temporal(kind):
        return "dates"
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return "empty" if pa.types.is_null(kind) else "numbers"
    return "text" if kind in (pa.string(), pa.large_string()) else "other"
