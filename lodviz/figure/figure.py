"""A figure: rows of panels, with the arithmetic behind them and an optional animation."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from propcache.api import cached_property

from lodviz import kernels as K
from lodviz.inputs.gestures import Editable

from . import page
from .layouts.drawing import Drawing, align, draw_heading, draw_panel, draw_scale, draw_sign, pair_up
from .layouts.handles import draw_strip
from .layouts.maps import draw_batch, draw_heatmap, draw_heatmaps
from .panels.cells import Cells, cell_key
from .panels.chosen import STEPS, SequenceRows, fits, sequence_rows
from .panels.excerpt import Excerpt, inner_range
from .panels.matrix import Matrix, locate
from .panels.panel import Cell, Index, Panel, Sign
from .panels.window import Window, capacity, place_all
from .style.look import Labels
from .style.text import printable, shorten
from .tracing.animation import Frame, Sweep, script_frames
from .tracing.arithmetic import described
from .tracing.joining import join, shared_sums
from .tracing.run import Run, TraceResult

HINT = "Point at any number to see what made it or what it feeds. Click it for the arithmetic."
SAVED_STEPS = 64  # more than on the screen, because a file cannot move its window
Item = Panel | Sign | Drawing


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """Panels laid out left to right, row under row. It is drawn when first shown or saved.

    A finished `Drawing`, such as threads.py makes, may stand among them.

    trace: a `K.trace` result whose tensor names match the panels'. Without one, `run` is traced.
    first_row, first_col: where the window onto a large tensor starts.
    seq: the chosen innermost sequence. A small batch is drawn whole, with the others faded. Of a large one
        only this is drawn, `steps` rows at a time from its `first_step`.
    own_rows: its rows, by name, in panels whose shape does not tell.
    heatmaps: tensors to draw whole, for that sequence of a large batch. By default, the first few panels.
    whole_heatmaps: while no sequence is chosen, draw a heatmap of each panel whose columns do not fit.
    excerpt: where the tensors lie in a larger batch, if they were cut from one. `seq` counts that batch.
    columns: the most columns drawn of each panel, so that wide tensors can stand side by side.
    aligned: in rows as long as the first, each panel stands under the one above it.
    point: (name, index) of a cell to open on, with its arithmetic showing.
    editable: what the user may change, by name, in the app or a widget.
    large: presenter size.
    hint: what it says while nothing is pointed at.
    title: a heading above it all.
    """

    rows: Sequence[Sequence[Item]]
    trace: K.Trace | None = None
    frames: Sequence[Frame | Sweep] = ()
    first_row: int = 0
    _: KW_ONLY
    first_col: int = 0
    seq: int | None = None
    first_step: int = 0
    steps: int = STEPS
    own_rows: Mapping[str, range] = field(default_factory=dict)
    heatmaps: Sequence[Panel] = ()
    whole_heatmaps: bool = False
    excerpt: Excerpt | None = None
    columns: int | None = None
    aligned: bool = False
    point: Cell | None = None
    editable: Mapping[str, Editable] = field(default_factory=dict)
    large: bool = False
    hint: str = HINT
    title: str | None = None
    run: Run | None = None

    def __post_init__(self) -> None:
        for row in self.rows:
            if not isinstance(row, Sequence) or not all(isinstance(item, Item) for item in row):
                raise K.InputTypeError(
                    f"Figure: each of rows must be a list of Panel and Sign, got {shorten(repr(row), 80)}. "
                    "One panel alone is [[panel]]."
                )

    @classmethod
    def of_run(cls, run: Run, rows: Sequence[Sequence[Panel | Sign | str]], **options: Any) -> "Figure":
        """Draw a run, traced. In `rows`, a name or a Panel without a tensor stands for the run's tensor."""

        def fill(item: Panel | Sign | str) -> Panel | Sign:
            item = Panel(item) if isinstance(item, str) else item
            if isinstance(item, Sign) or item.tensor is not None:
                return item
            if item.name not in run.tensors:
                raise K.InputError(f"Figure: no tensor is named {item.name!r}, only {list(run.tensors)}.")
            return dataclasses.replace(item, tensor=run.tensors[item.name])

        return cls([[fill(item) for item in row] for row in rows], run=run, **options)

    def replace(self, **changes: Any) -> "Figure":
        """A copy with other frames, window, point or size. Nothing is run again."""
        return dataclasses.replace(self, **changes)

    @property
    def panels(self) -> list[Panel]:
        return [item for row in self.rows for item in row if isinstance(item, Panel)]

    @property
    def tensors(self) -> dict[str, Any]:
        """Every tensor by name, including those of a traced run that no panel shows."""
        return (self.run.tensors if self.run else {}) | {panel.name: panel.tensor for panel in self.panels}

    def has_cell(self, name: str, index: Index) -> bool:
        """Whether a finished drawing has this cell, or a panel does, in the window or not."""
        drawn = (item.steps for row in self.rows for item in row if isinstance(item, Drawing))
        in_a_drawing = any(cell_key(name, index) in steps for steps in drawn)
        return in_a_drawing or self._with_panel(name)._find(name, index) is not None

    def _with_panel(self, name: str) -> "Figure":
        """A tensor that has only a heatmap gets a panel when one of its cells is asked for."""
        wanted = [panel for panel in self.heatmaps if panel.name == name]
        if not wanted or any(panel.name == name for panel in self.panels):
            return self
        return self.replace(rows=[wanted, *self.rows])

    def _find(self, name: str, index: Index) -> tuple[int, int, int] | None:
        """A cell's panel, row and column."""
        for place, matrix in enumerate(self._matrices):
            if matrix.panel.name == name and (at := matrix.position(index)):
                return place, *at
        return None

    def sequence_at(self, name: str, index: Index) -> int | None:
        """The sequence that must be chosen for a cell to be drawn, or None if the chosen one has it."""
        if not (found := self._find(name, index)) or not self._only_chosen or self._lod is None:
            return None
        matrix, chosen, row = self._matrices[found[0]], self._sequence_rows[found[0]], found[1]
        if chosen is None or row in chosen.rows(row - chosen.own.start, self.steps):
            return None
        if matrix.n_rows == self._lod.rows and not matrix.panel.per_sequence:
            return self._labels.number(locate(self._lod.offsets, row))
        return self._labels.number(row) if matrix.n_rows == self._lod.sequences else None

    def pointing_at(self, name: str, index: Index) -> "Figure":
        """A copy that points at a cell, with the window moved there if need be."""
        if (fuller := self._with_panel(name)) is not self:
            return fuller.pointing_at(name, index)
        changes: dict[str, Any] = {"point": (name, index)}
        if found := self._find(name, index):
            place, row, col = found
            window = self._windows[place]
            if col not in window.cols:
                changes["first_col"] = col
            if row not in window.rows and self._only_chosen and window.own is not None:
                changes["first_step"] = max(row - window.own.start - 2, 0)
            elif row not in window.rows:
                changes["first_row"] = row
        return self.replace(**changes)

    @property
    def window(self) -> tuple[int, ...]:
        return self.first_row, self.first_col, self.first_step

    def at(self, window: Sequence[int]) -> "Figure":
        return self.replace(first_row=window[0], first_col=window[1], first_step=window[2])

    @property
    def window_range(self) -> tuple[int, int]:
        """The largest useful `first_row` and `first_col`; 0 where everything already fits."""
        rows, cols = [0], [0]
        for matrix, window in zip(self._matrices, self._windows):
            cols.append(matrix.n_cols - len(window.cols))
            if len(window.rows) < matrix.n_rows and not (self._only_chosen and window.own is not None):
                rows.append(matrix.n_rows - (1 if window.seqs else capacity(matrix)[0]))
        return max(rows), max(cols)

    @property
    def last_step(self) -> int:
        """The largest useful `first_step`."""
        lengths = [len(chosen.own) for chosen in self._sequence_rows if chosen and self._only_chosen]
        return max(max(lengths, default=0) - self.steps, 0)

    @cached_property
    def _matrices(self) -> list[Matrix]:
        return [self._matrix(panel) for panel in self.panels]

    def _matrix(self, panel: Panel) -> Matrix:
        matrix = Matrix(panel, self.columns)
        matrix.movable_levels = self.editable.get(panel.name, Editable()).levels
        if self._lod is not None and matrix.counts_sequences_of(self._lod):
            matrix.labels = self._labels
        return matrix

    @cached_property
    def _labels(self) -> Labels:
        return self.excerpt.labels if self.excerpt else Labels(self._lod.sequences if self._lod else 0)

    @property
    def _chosen(self) -> int:
        """`seq`, counted in the tensors drawn."""
        return self.excerpt.place_of(self.seq or 0) if self.excerpt else self.seq or 0

    @cached_property
    def _lod(self) -> K.LoD | None:
        """The batch whose sequences `seq` counts."""
        lods = (panel.tensor.lod for panel in self.panels if isinstance(panel.tensor, K.LoDTensor))
        return (self.run and self.run.call.lod) or next(lods, None)

    @property
    def _only_chosen(self) -> bool:
        return self.seq is not None and self._lod is not None and not fits(self._lod)

    @cached_property
    def _sequence_rows(self) -> list[SequenceRows | None]:
        if self.seq is None or self._lod is None:
            return [None] * len(self._matrices)
        return sequence_rows(self._matrices, self._lod, self._chosen, self.own_rows)

    @cached_property
    def _windows(self) -> list[Window]:
        windows = place_all(self._matrices, self.first_row, self.first_col)
        for place, chosen in enumerate(self._sequence_rows):
            if chosen and self._only_chosen:
                rows = list(chosen.rows(self.first_step, self.steps))
                windows[place] = Window(rows, windows[place].cols, own=chosen.own)
            elif chosen:
                windows[place] = dataclasses.replace(windows[place], own=chosen.own)
        return windows

    @cached_property
    def _cells(self) -> list[Cells]:
        panels = [Cells(m, w, self._has_miniature(m, w)) for m, w in zip(self._matrices, self._windows)]
        gradients = [cells for cells in panels if cells.matrix.panel.role == "gradient"]
        for cells in gradients:  # they share one scale of colours
            cells.limit = max(each.limit for each in gradients)
        return panels

    def _has_miniature(self, matrix: Matrix, window: Window) -> bool:
        """False if a heatmap shows what the window leaves out."""
        if self.seq is not None:
            return not self._only_chosen
        wide = len(window.cols) < matrix.n_cols and matrix.n_rows > 0 and not matrix.sparse
        return not (wide and self.whole_heatmaps)

    @cached_property
    def _drawings(self) -> list[list[Drawing]]:
        cells = iter(self._cells)

        def draw(item: Item) -> Drawing:
            if isinstance(item, Panel):
                return draw_panel(own := next(cells), own.matrix.labels is self._labels)
            return draw_sign(item) if isinstance(item, Sign) else item

        rows = [pair_up([draw(item) for item in row]) for row in self.rows]
        heading = [[draw_heading(self.title)]] if self.title else []
        rows = [*heading, *self._maps(), *(align(rows) if self.aligned else rows)]
        limit = max((each.limit for each in self._cells if each.matrix.panel.role == "gradient"), default=0)
        return [*rows, [draw_scale(limit)]] if limit else rows

    def _maps(self) -> list[list[Drawing]]:
        """Above one sequence of a large batch: all the sequences, then all of this one."""
        if self.seq is None:
            wide = [(each.matrix, each.window) for each in self._cells if not each.overview]
            return [[draw_heatmap(m, range(m.n_rows), None, (w.span, w.cols))] for m, w in wide]
        batch = self.excerpt.batch if self.excerpt else self._lod
        if batch is None or self._lod is None or fits(batch):
            return []
        own = inner_range(self._lod.offsets, range(self._chosen, self._chosen + 1))
        following = [(c.matrix, c.window) for c in self._cells if c.window.own == own and c.matrix.levels]
        heatmaps: list[Drawing] = []
        if following and self._only_chosen:
            window = following[0][1]
            cut = [m for m, w in following if len(own) > len(w.rows) or m.n_cols > len(w.cols)]
            matrices = [self._matrix(panel) for panel in self.heatmaps] or cut[:3]
            heatmaps = draw_heatmaps(matrices, own, self._chosen, (window.span, window.cols))
        return [row for row in ([draw_batch(batch, self.seq)] * (batch.sequences > 1), heatmaps) if row]

    def _explain(self) -> list[TraceResult]:
        if self.trace is not None or self.run is None:
            return [TraceResult(self.trace)]
        windows = {panel.name: window for panel, window in zip(self.panels, self._windows)}
        return self.run.explain(windows, {panel.name for panel in self.panels if panel.per_sequence})

    def _frames(self, steps: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The animation, less the frames that make only cells of other sequences than the chosen one."""
        aside = {
            cell_key(cells.matrix.panel.name, index)
            for cells in self._cells
            for index in cells.indices
            if index and cells.window.is_aside(index[0])
        }
        frames = script_frames(self.frames, self._cells, steps)
        return [frame for frame in frames if not (frame["makes"] and aside.issuperset(frame["makes"]))]

    @cached_property
    def payload(self) -> dict[str, Any]:
        """What the JavaScript's `draw` takes. Numbers travel as text, so NaN and ∞ survive JSON."""
        traces = self._explain()
        drawn = [(cells.matrix.panel.name, index) for cells in self._cells for index in cells.indices]
        steps = join(traces, drawn, self.run.results if self.run else ())
        if self.run and not self.run.parts and self.seq is not None and self._lod is not None:
            steps |= shared_sums(self.run, self._chosen, self._cells, steps)
        steps |= described(self._cells)
        steps |= {key: step for row in self._drawings for each in row for key, step in each.steps.items()}
        payload = {
            "markup": page.markup(self._drawings, self.large, self._strip()),
            "steps": steps,
            "traced": bool(steps),
            "hint": self.hint if steps else printable(shorten(traces[0].why_not, 300)),
            "frames": self._frames(steps),
            "inputs": list(self.run.inputs if self.run else ()),
            "editable": {name: each.tools for name, each in self.editable.items()},
        }
        digest = hashlib.sha256(json.dumps(payload).encode()).hexdigest()
        return payload | {"digest": digest, "point": cell_key(*self.point) if self.point else None}

    def _strip(self) -> Drawing | None:
        """The boundaries of x, if they can be moved and no panel shows them."""
        flat = any(panel.name == "x" and panel.layout == "flat" for panel in self.panels)
        movable = self.editable.get("x", Editable()).levels
        return draw_strip("x", self.tensors["x"].lod, self.seq) if movable and not flat else None

    @property
    def _title(self) -> str:
        names = ", ".join(panel.title or panel.name for panel in self.panels)
        return shorten(self.title or names, 80) or "Figure"

    @property
    def _saved(self) -> "Figure":
        return self.replace(steps=SAVED_STEPS, columns=None) if self._only_chosen else self

    def to_html(self) -> str:
        """A whole page that needs no network, in which tracing and the animation work."""
        return page.document(self.replace(editable={})._saved.payload, self._title)

    def to_svg(self) -> str:
        """The complete picture, dark on white."""
        return page.standalone_svg(self.replace(editable={})._saved._drawings, self._title, self.point)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the figure as HTML or SVG, according to the file's ending."""
        writers = {".html": self.to_html, ".htm": self.to_html, ".svg": self.to_svg}
        suffix = Path(path).suffix.lower()
        if suffix not in writers:
            raise K.InputError(f"save: path must end in .html or .svg, got {str(path)!r}.")
        with K.replacing(path) as file:
            file.write(writers[suffix]().encode())

    def _repr_html_(self) -> str:
        return page.fragment(self.payload)

    def __repr__(self) -> str:
        return f"<Figure of {self._title}>"
