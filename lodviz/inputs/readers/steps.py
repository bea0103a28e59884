"""Which steps make up each sequence: grouping rows by their ids, and leaving out or cutting steps."""

import unicodedata
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from propcache.api import cached_property

from lodviz import kernels as K
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.lists import row_holding
from lodviz.inputs.readers.numbers import as_text, codes_of
from lodviz.inputs.readers.request import ChoiceNeeded, shown
from lodviz.inputs.readers.table import POOL

_IDS_COMPARED = 100_000  # for typos in letter case; more ids than this were not typed by hand


@dataclass(frozen=True)
class Steps:
    """Sequences over a table's rows or, with `stored`, over the items in its lists of that shape."""

    cells: FileCells
    lod: K.LoD
    index: np.ndarray | slice = field(default_factory=lambda: slice(None))  # where each step is stored
    stored: K.LoD | None = None

    def __contains__(self, i: int) -> bool:
        """Whether a column has one item for each step."""
        if i not in self.cells.lists:
            return self.stored is None
        return self.stored is not None and self.cells.lod(i) == self.stored

    def __getitem__(self, i: int) -> np.ndarray:
        values = self.cells[i][self.index]
        return values.reshape(-1) if values.size == len(values) else values

    def is_level_of(self, i: int) -> bool:
        """Whether the steps and the column are both rows, or both lists."""
        return (i in self.cells.lists) == (self.stored is not None)

    def times(self, i: int) -> list[np.ndarray]:
        return [key.ravel()[self.index] for key in self.cells.times(i)]

    @cached_property
    def are_equally_long(self) -> bool:
        """As they are in a padded batch."""
        return self.lod.rows > 0 and np.ptp(self.lod.lengths) == 0

    @cached_property
    def inside(self) -> np.ndarray:
        """For each step but the first, whether the one before it is in the same sequence."""
        starts = np.zeros(self.lod.rows + 1, bool)
        starts[self.lod.offsets] = True
        return ~starts[1:-1]

    def goes_back(self, x: np.ndarray) -> np.ndarray:
        """For each step but the first, whether x falls there inside a sequence."""
        return (x[1:] < x[:-1]) & self.inside

    def runs(self, x: np.ndarray, gap: int) -> K.LoD:
        """Each sequence in pieces, inside which x rises by `gap`."""
        starts = np.r_[True, (np.diff(x) != gap) | ~self.inside][: len(x)]
        return K.LoD([np.r_[0, self.counts(starts).cumsum()], np.r_[np.flatnonzero(starts), len(starts)]])

    def counts(self, flags: np.ndarray) -> np.ndarray:
        """How many flags are true in each sequence."""
        return np.diff(np.searchsorted(np.flatnonzero(flags), self.lod.offsets))

    def only(self, kept: np.ndarray) -> "Steps":
        lod = K.LoD([*list(self.lod)[:-1], np.r_[0, self.counts(kept).cumsum()]])
        return replace(self, lod=lod, index=self.stored_at(np.flatnonzero(kept)))

    def cut(self, pieces: K.LoD) -> "Steps":
        """`pieces` has two levels: the sequences so far, and what each is cut into."""
        return replace(self, lod=K.LoD([*list(self.lod)[:-1], *pieces]))

    def row_of(self, step: int | np.integer) -> int:
        """The table's row that holds this step."""
        return row_holding(int(self.stored_at(np.array([step]))[0]), list(self.stored or ()))

    def stored_at(self, steps: np.ndarray) -> np.ndarray:
        return steps if isinstance(self.index, slice) else self.index[steps]


def grouped(cells: FileCells, codes: list[np.ndarray], kept: np.ndarray | None) -> Steps:
    """The table's rows, or the `kept` ones: a sequence for each id, in order of first appearance."""
    if not codes:
        blocks = cells.table.blocks if cells.request.by is None else ()
        codes = [np.repeat(np.arange(len(blocks) + 1), np.diff([0, *blocks, cells.rows]))]
    if kept is not None:
        steps = grouped(cells, [codes_of(pa.array(each[kept])) for each in codes], None)
        return replace(steps, index=np.flatnonzero(kept)[steps.index])
    groups, lengths = codes[0], []
    for inner in codes[1:]:
        # An id counts within its parent: sentence 1 of one document is not sentence 1 of another.
        pairs = pa.array(groups.astype(np.int64) * len(groups) + inner).dictionary_encode()
        parents = np.asarray(pairs.dictionary) // len(groups)
        lengths.append(np.bincount(parents))
        groups = np.argsort(np.argsort(parents, kind="stable"))[np.asarray(pairs.indices)]
    index = slice(None) if (groups[1:] >= groups[:-1]).all() else np.argsort(groups, kind="stable")
    return Steps(cells, K.LoD.from_lengths([*lengths, np.bincount(groups)]), index)


def id_codes(cells: FileCells, i: int) -> np.ndarray:
    """Each row's id as a number. Ids are text, so 007 and 7 are two; text that looks the same is one."""
    column, name = cells.table.columns[i], cells.name(i)
    spellings = pc.unique(column, memory_pool=POOL)  # far fewer than the rows, so it is these that are tidied
    rows = pc.index_in(column, spellings, memory_pool=POOL)
    ids = pc.replace_substring(pc.utf8_normalize(as_text(spellings), "NFD"), "\u00a0", " ")
    if (blank := pc.index(ids, "").as_py()) >= 0:
        where = cells.where(i, pc.index(rows, blank).as_py())
        raise ChoiceNeeded(f"{where} is empty. Give it an id, or delete a note, units or a total.", {}, i)
    if cells.request.ignore_case:
        ids = pa.array(map(_loose, ids.to_pylist()), pa.string())
    seen: dict[str, str] = {}
    for text in ids[:_IDS_COMPARED].to_pylist() if cells.request.ignore_case is None else ():
        if (other := seen.setdefault(_loose(text), text)) != text:
            answers = {"make them one": {"ignore_case": True}, "keep them apart": {"ignore_case": False}}
            raise ChoiceNeeded(f"{shown(other)} and {shown(text)} in {name} may be one id.", answers, i)
    return np.asarray(pc.take(ids.dictionary_encode().indices, rows, memory_pool=POOL))


def _loose(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".,;")
