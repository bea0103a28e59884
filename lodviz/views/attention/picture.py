"""The Attention page's panels: one side for the right packing, and one for a wrong one."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import About, Figure, Panel, Sign, sequence_label
from lodviz.figure.panels.panel import Index
from lodviz.figure.panels.window import CUT_ROWS
from lodviz.mistakes.differences import changed
from lodviz.mistakes.packings import Packing, with_offsets
from lodviz.views import Run
from lodviz.views.attention.model import Shown

MAX_SIDE = 16  # of a matrix drawn whole. A larger one gets a window as tall as the other panels' is
MAX_TRACED_ROWS = 100
MAX_OPERATIONS = 400_000
UNTRACED = "is not traced: sequences this long take too many operations to follow one by one."


class Side:
    """The results of one packing, whose names in the run begin with `prefix`."""

    def __init__(self, shown: Shown, run: Run, packing: Packing, prefix: str, traced: bool) -> None:
        self.shown, self.run, self.packing, self.prefix, self.traced = shown, run, packing, prefix, traced
        rows = np.arange(packing.tokens.lod.rows)
        self.is_real = np.isin(rows, packing.real)
        # A separator takes the colour of the sequence that it ends.
        source = np.maximum(packing.real.searchsorted(rows, "right") - 1, 0)
        self.row_seq = shown.seqs[shown.x.lod.row_ids[source]]
        names = [shown.words[row] if shown.words else str(at) for at, row in enumerate(source.tolist())]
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
        if self.prefix or not self.shown.is_whole:
            tensor, options = tensor.data, options | {"row_seq": self.row_seq}
        labelled = self.shown.words or not self.is_real.all()
        return Panel(
            self.prefix + name,
            tensor,
            title,
            role="gradient" if name.startswith("grad") else "value",
            row_labels=self.names if labelled else None,
            col_labels=self.shown.columns,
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
            row_labels=self.names if self.shown.words or not self.is_real.all() else None,
            col_labels=[str(position) for position in self.packing.positions.tolist()],
            marked=self.marks(name) if self.prefix else (),
            digits=2,
            about=self._about,
        )

    def _about(self, index: Index) -> About | None:
        """Why a key is hidden. The trace speaks for the others."""
        if self._data("scores")[index] != -np.inf:
            return None if self.traced else About(UNTRACED)
        query, key = index
        if len(set(self.packing.tokens.lod.row_ids[[query, key]])) > 1:
            ours, theirs = (sequence_label(int(self.row_seq[row])) for row in index)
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


def draw(shown: Shown, run: Run, seq: int | None) -> tuple[Figure, Side | None]:
    """The picture, and its wrong side if it has one."""
    x, pack, trace = shown.x, run.arguments["pack"], _trace(run)
    backward = run.arguments["grad_out"] is not None
    right = Side(shown, run, with_offsets(x), "", trace is not None)
    wrong = pack and Side(shown, run, pack(x), "wrong_", trace is not None)
    given, result = ("grad_out", "grad_x") if backward else ("x", "out")

    row: list[Panel | Sign]
    if wrong:
        row = [right.rows(given), right.matrix("weights"), right.rows(result)]
        row += [wrong.matrix("weights", "wrong weights"), wrong.rows(result, f"wrong {result}")]
    elif backward:
        row = [right.rows(given), right.matrix("weights")]
        row += [right.rows(name) for name in ("grad_q", "grad_k", "grad_v", "grad_x")]
    else:
        row = [right.rows("x", "x = v"), right.rows("q", "q = k"), right.matrix("scores")]
        row += [right.matrix("weights"), right.rows("out")]
    panels = [item for item in row if isinstance(item, Panel)]

    rows = [row]
    if x.lod.rows > 8 or x.shape[1] > 1:  # too wide for one line, so the matrices get the first
        rows = [[each for each in panels if (each.layout == "blocks") == first] for first in (True, False)]
    window: dict[str, Any] = {}
    if not shown.is_whole:  # open where the two sequences meet
        start = max(int(x.lod.offsets[1]) - 3, 0) if len(x) > 1 else 0
        window = {"first_row": start, "first_col": start}
    elif seq is not None:
        sides = {panel.name: wrong if panel.name.startswith("wrong") else right for panel in panels}
        window = {"seq": seq, "own_rows": {name: side.own_rows(seq) for name, side in sides.items()}}
    side = MAX_SIDE if max(panel.tensor.shape[0] for panel in panels) <= MAX_SIDE else CUT_ROWS
    return Figure(rows, trace, columns=side, run=run if trace else None, **window), wrong
