"""The page's figure: the lanes, the inside of one cell, and the weights, with their arithmetic."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain
from typing import Any

from propcache.api import cached_property

from lodviz.figure import Figure, Panel, fits
from lodviz.figure.lanes import Lane, Network, Tiles, Vector, draw_inside, draw_key, draw_lanes, draw_weight
from lodviz.figure.lanes.network import COLUMNS, page_of
from lodviz.figure.lanes.picture import WIDTH
from lodviz.figure.layouts.drawing import Drawing, draw_panel
from lodviz.figure.layouts.maps import draw_batch, draw_heatmaps
from lodviz.figure.panels.cells import Cells, cell_key
from lodviz.figure.panels.matrix import Matrix
from lodviz.figure.panels.panel import Index
from lodviz.figure.panels.window import Window
from lodviz.figure.style.canvas import element
from lodviz.figure.tracing.animation import MAX_FRAMES
from lodviz.figure.tracing.joining import share_and_rest
from lodviz.figure.tracing.run import TraceResult
from lodviz.views.recurrent import tracing
from lodviz.views.recurrent.animation import animation
from lodviz.views.recurrent.batch import ALL_STEPS, STEPS_AT_ONCE, Location, Unrolled

WEIGHT_ROWS = 32
WEIGHTS_AT_FIRST = 32
# The most operands traced: usually, in a large batch before the first click, and in a downloaded file.
# On the screen, a click on any other cell fetches its arithmetic.
TRACED, TRACED_AT_FIRST, TRACED_IN_A_FILE = 4_000, 800, 40_000


@dataclass(frozen=True, eq=False, repr=False)
class LanesFigure(Figure):
    """The lanes around `seq`, over the steps around `point`. It has no panels."""

    _: KW_ONLY
    batch: Unrolled
    in_a_file: bool = False
    hint: str = "Click a cell to open it. Point at any number to see what made it."

    def has_cell(self, name: str, index: Index) -> bool:
        return self.batch.find(name, index) is not None

    def sequence_at(self, name: str, index: Index) -> int | None:
        seq = found[1].seq if (found := self.batch.find(name, index)) else None
        return None if seq is None or seq in self._tiles.detailed else self._labels.number(seq)

    def pointing_at(self, name: str, index: Index) -> Figure:
        return self.replace(point=found[0] if (found := self.batch.find(name, index)) else None)

    @cached_property
    def _location(self) -> Location:
        found = self.point and self.batch.find(*self.point)
        location = found[1] if found else Location()
        return location if location.seq in self.batch.neighbours(self._chosen) else Location(col=location.col)

    @property
    def _weight_count(self) -> int:
        return sum(weight.size for weight in self.batch.weights.values())

    @cached_property
    def network(self) -> Network:
        return self.batch.network(
            None if self.seq is None else self._chosen,
            self._location.step,
            self._location.col,
            ALL_STEPS if self.in_a_file else STEPS_AT_ONCE,
        )

    @cached_property
    def _traced(self) -> list[Lane]:
        """All of a small batch. Of any other, as much of the chosen lane as keeps a repaint quick, if any."""
        network = self.network
        budget, cost = TRACED_IN_A_FILE if self.in_a_file else TRACED, tracing.cost(self.batch, network)
        rows = sum(len(lane.cells) for lane in network.lanes)
        if not network.partial and self.batch.x.lod.rows == rows <= budget // cost:
            return list(network.lanes)
        lanes = [lane for lane in network.lanes if lane.seq == self._chosen and lane.before]
        if self._location.seq == self._chosen or self.in_a_file:
            return [
                tracing.cut_lane(network, lane, self._location.step, max(budget // cost, 1)) for lane in lanes
            ]
        return [lane for lane in lanes if len(lane.cells) * cost <= TRACED_AT_FIRST]

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles(self.network, {self._chosen, *(lane.seq for lane in self._traced)})

    @cached_property
    def _weights(self) -> list[list[Cells]]:
        """A row of the weights, and a row of their gradients. Many are drawn only when they are asked for."""
        spec, (pointed, index) = self.batch.spec, self.point or ("", ())
        wanted = self.in_a_file or pointed.removeprefix("grad_") in spec.weights
        if not wanted and self._weight_count > WEIGHTS_AT_FIRST:
            return [[], []]

        def cells(name: str) -> Cells:
            gradient = name not in spec.weights
            role: Any = "gradient" if gradient else "weight"
            matrix = Matrix(Panel(name, self.tensors[name], role=role, row_groups=spec.blocks), None)
            row = index[0] if pointed.removeprefix("grad_") == name.removeprefix("grad_") else 0
            rows = page_of(self._location.col if len(matrix.shape) == 1 else row, WEIGHT_ROWS, matrix.n_rows)
            window = Window(list(rows), page_of(self._location.col, COLUMNS, matrix.n_cols))
            return Cells(matrix, window, overview=False)

        return [[cells(prefix + name) for name in spec.weights] for prefix in ("", "grad_")]

    @cached_property
    def _drawings(self) -> list[list[Drawing]]:
        tiles, lod = self._tiles, self.batch.x.lod
        rows = [[draw_lanes(tiles)], [draw_key(tiles, lod.sequences * len(lod.batch_sizes) - lod.rows)]]
        if cells := [cell for cell in self.network.cells if cell.seq in tiles.detailed]:
            pointed = (cell for cell in cells if (cell.seq, cell.step) == self._location[:2])
            chosen = (cell for cell in cells if cell.seq == self.network.chosen)
            rows.append([draw_inside(tiles, next(chain(pointed, chosen, cells)))])
        rows += self._draw_weights()

        values, sums = (
            [(each.matrix.panel.name, at) for each in row for at in each.indices] for row in self._weights
        )
        # The arithmetic of a weight's gradient is traced only if every row is.
        whole = sum(len(lane.cells) for lane in self._traced) == lod.rows
        weights = values + sums * whole
        steps = tracing.arithmetic(self.batch, self.network, self._traced, weights) if self._traced else {}
        for name, at in () if whole else sums:
            total, own = self.tensors[name][at], self.batch.run.alone(self._chosen)[name][at]
            steps |= share_and_rest(cell_key(name, at), float(total), float(own), self._labels[self._chosen])
        for key, step in steps.items():
            tiles.note(key, **step)
        tiles.note("network", **self._about())
        rows[0][0] = replace(rows[0][0], steps=tiles.steps)
        if self.seq is None or fits(self.batch.excerpt.batch):
            return rows
        return [[draw_batch(self.batch.excerpt.batch, self.seq)], *rows, self._heatmaps()]

    def _heatmaps(self) -> list[Drawing]:
        network, rows = self.network, self.batch.rows(self._chosen)
        shown = rows[network.steps.start : network.steps.stop]
        own, window = (each[::-1] if network.reverse else each for each in (rows, shown))
        matrices = [self._matrix(panel) for panel in self.heatmaps]
        return draw_heatmaps(
            matrices, own, self._chosen, (window, range(network.col, network.col + 1)), network.reverse
        )

    def _draw_weights(self) -> list[list[Drawing]]:
        if self._weight_count == 1:
            [name] = self.batch.weights
            row = 0 if self.tensors[name].ndim == 2 else None
            pair = (Vector(each, row, self.tensors[each].ravel().tolist()) for each in (name, f"grad_{name}"))
            return [[draw_weight(self._tiles, *pair)]]

        def draw(cells: Cells) -> Drawing:
            panel = draw_panel(cells)
            return replace(panel, markup=element("g", panel.markup, class_="weights"))

        values, sums = (list(map(draw, row)) for row in self._weights)
        narrow = sum(panel.width + 18 for panel in (*values, *sums)) < WIDTH
        return [row for row in ([values + sums] if narrow else [values, sums]) if row]

    def _about(self) -> dict[str, Any]:
        """What the browser's controls need. `turns` has a cell among the earlier or later steps."""
        network, batch, seq = self.network, self.batch, self._chosen
        state, turns = network.states[-1], {}
        length = next((lane.length for lane in network.lanes if lane.seq == seq), 0)
        if length and network.steps.start:
            turns["earlier"] = [state, [batch.place(seq, min(network.steps.start, length) - 1), 0]]
        if length > network.steps.stop:
            turns["later"] = [state, [batch.place(seq, network.steps.stop), 0]]
        cell = next(network.cells, None)
        widths = {name: len(cell.vectors[name].values) if cell else 0 for name in network.lines}
        widest, columns = max(widths, key=widths.__getitem__), batch.x.shape[1]
        return {
            "kind": network.kind,
            "chosen": self.seq,
            "turns": turns,
            "state": widest,
            "units": widths[widest],
            "columns": columns * (columns > COLUMNS and network.kind != "simple"),
            "oneWeight": self._weight_count == 1,
            "firstWeight": next(([name, [0] * each.ndim] for name, each in batch.weights.items()), None),
        }

    def _explain(self) -> list[TraceResult]:
        return [TraceResult()]  # the drawing brings its own steps

    def _frames(self, steps: Mapping[str, Any]) -> list[dict[str, Any]]:
        sums = [cell_key(each.matrix.panel.name, at) for each in self._weights[1] for at in each.indices]
        return animation(self.batch.spec, self._tiles, sums)[:MAX_FRAMES]

    @property
    def _title(self) -> str:
        return "The unrolled network"

    @property
    def _saved(self) -> Figure:
        return self.replace(in_a_file=True)

    def with_unknowns(self, unknown: Collection[str], asked: Collection[tuple[str, Index]]) -> Figure:
        """The lanes alone, with no number of the `unknown` tensors and a frame on each cell `asked`."""
        backward = any(name.startswith("grad_") for name in unknown)
        tiles = Tiles(self.network, unknown=unknown, asked=[cell_key(*cell) for cell in asked])
        return Figure([[draw_lanes(tiles, backward)]])
