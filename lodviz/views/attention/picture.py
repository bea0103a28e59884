"""The Attention page's panels: one side for the right packing, and one for a wrong one."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import About, Excerpt, Figure, Labels, Panel, fits
from lodviz.figure.layouts.maps import draw_batch
from lodviz.figure.panels.panel import Index
from lodviz.figure.panels.window import CUT_ROWS, MAX_ROWS
from lodviz.inputs.sources import Batch
from lodviz.mistakes.differences import changed
from lodviz.mistakes.packings import Packing, with_offsets
from lodviz.views import Run

MAX_TRACED_ROWS = 100
MAX_OPERATIONS = 400_000
UNTRACED = "is not traced: sequences this long take too many operations to follow one by one."


class PackPanels:
    """The results of one packing, whose names in the run begin with `prefix`."""

    def __init__(
        self, batch: Batch, labels: Labels, run: Run, packing: Packing, prefix: str, traced: bool
    ) -> None:
        self.batch, self.labels, self.run = batch, labels, run
        self.packing, self.prefix, self.traced = packing, prefix, traced
        rows = np.arange(packing.tokens.lod.rows)
        self.is_real = np.isin(rows, packing.real)
        # A separator takes the colour of the sequence that it ends.
        source = np.maximum(packing.real.searchsorted(rows, "right") - 1, 0)
        self.row_seq = batch.tensor.lod.row_ids[source]
        names = [
            batch.row_labels[row] if batch.row_labels else str(at) for at, row in enumerate(source.tolist())
        ]
        self.names = [name if real else "sep" for name, real in zip(names, self.is_real)]

    def _data(self, name: str) -> np.ndarray:
        return self.run.tensors[self.prefix + name].data

    def marks(self, name: str) -> np.ndarray:
        """The cells in real rows that differ from the right packing's."""
        found, real = self._data(name), self.packing.real
        expected = np.zeros_like(found)
        expected[np.ix_(real, real) if name == "weights" else real] = self.run.tensors[name].data
        size = 0.0 if name == "weights" else np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return changed(found, expected, size) & self.is_real[:, None]

    def rows(self, name: str, title: str | None = None, **options: Any) -> Panel:
        """A panel with a row for each token. Only a right one has offsets to show."""
        tensor = self.run.tensors[self.prefix + name]
        if self.prefix:
            tensor, options = tensor.data, options | {"row_seq": self.row_seq}
        labelled = self.batch.row_labels or not self.is_real.all()
        return Panel(
            self.prefix + name,
            tensor,
            title,
            role="gradient" if name.startswith("grad_") else "value",
            row_labels=self.names if labelled else None,
            col_labels=self.batch.col_labels,
            marked=self.marks(name) if self.prefix else (),
            **options,
        )

    def matrix(self, name: str, title: str | None = None) -> Panel:
        """Queries down, keys across. Its columns are headed by their position ids."""
        return Panel(
            self.prefix + name,
            self._data(name),
            title,
            layout="blocks",
            row_seq=self.row_seq,
            col_seq=self.row_seq,
            row_labels=self.names if self.batch.row_labels or not self.is_real.all() else None,
            col_labels=[str(position) for position in self.packing.positions.tolist()],
            marked=self.marks(name) if self.prefix else (),
            digits=2,
            about=self._about,
        )

    def _about(self, index: Index) -> About | None:
        """Why a key is hidden. The trace explains the other cells."""
        if self._data("scores")[index] != -np.inf:
            return None if self.traced else About(UNTRACED)
        query, key = index
        if len(set(self.packing.tokens.lod.row_ids[[query, key]])) > 1:
            ours, theirs = (self.labels[self.row_seq[row]] for row in index)
            return About(f"is hidden by the offsets: the query is in {ours}, and the key in {theirs}.")
        if key > query and self.run.arguments["causal"]:
            return About("is hidden by the causal mask: the key comes after the query.")
        return About("is hidden by the window: the key is too far from the query.")

    def own_rows(self, seq: int) -> range:
        rows = np.flatnonzero(self.row_seq == seq)
        return range(rows[0], rows[-1] + 1) if rows.size else range(0)


def _trace(run: Run) -> K.Trace | None:
    """Of the whole pack: its matrices have too many cells for a `Run` to try, but most of them are empty."""
    if run.arguments["x"].lod.rows > MAX_TRACED_ROWS:
        return None
    try:
        with K.operation_limit(MAX_OPERATIONS):
            return K.trace(run.f, **run.arguments)
    except K.TooLargeToExplain:
        return None


def draw(batch: Batch, excerpt: Excerpt, run: Run, seq: int | None) -> tuple[Figure, PackPanels | None]:
    """The picture, and its wrong side if it has one."""
    x, pack, trace = run.arguments["x"], run.arguments["pack"], _trace(run)
    backward = run.arguments["grad_out"] is not None
    right = PackPanels(batch, excerpt.labels, run, with_offsets(x), "", trace is not None)
    wrong = pack and PackPanels(batch, excerpt.labels, run, pack(x), "wrong_", trace is not None)
    given, result = ("grad_out", "grad_x") if backward else ("x", "out")

    if wrong:
        row = [right.rows(given), right.matrix("weights"), wrong.matrix("weights", "wrong weights")]
        row += [right.rows(result), wrong.rows(result, f"wrong {result}", joined=True)]
        if backward and not np.array_equal(*(run.tensors[f"{p}grad_out"].data for p in ("", "wrong_"))):
            row.append(Panel("wrong_grad_out", run.tensors["wrong_grad_out"], role="gradient"))
    elif backward:
        row = [right.rows(given), right.matrix("weights")]
        row += [right.rows(name) for name in ("grad_q", "grad_k", "grad_v", "grad_x")]
    else:
        row = [right.rows("x", "x = v"), right.rows("q", "q = k"), right.matrix("scores")]
        row += [right.matrix("weights"), right.rows("out")]

    rows: list[list[Any]] = [row]
    if x.lod.rows > 8 or x.shape[1] > 1:  # too wide for one line, so the matrices get the first
        rows = [[each for each in row if (each.layout == "blocks") == first] for first in (True, False)]
    window: dict[str, Any] = {}
    if not fits(excerpt.batch):  # open where the two sequences meet, with most of the room for the chosen one
        before = 3 if excerpt.place_of(seq or 0) else CUT_ROWS - 3
        start = max(int(x.lod.lengths[x.lod.row_ids[0]]) - before, 0) if len(x) > 1 else 0
        window = {"first_row": start, "first_col": start}
        rows.insert(0, [draw_batch(excerpt.batch, seq or 0)])
    elif seq is not None:
        sides = {panel.name: wrong if panel.name.startswith("wrong") else right for panel in row}
        window = {"seq": seq, "own_rows": {name: side.own_rows(seq) for name, side in sides.items()}}
    side = MAX_ROWS if max(panel.tensor.shape[0] for panel in row) <= MAX_ROWS else CUT_ROWS
    return Figure(rows, trace, columns=side, excerpt=excerpt, run=run if trace else None, **window), wrong
