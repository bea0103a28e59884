"""The whole batch's run, and any few lanes and steps of it with everything that happens inside them.

A fused kernel keeps no gates and no gradients of states. So the steps on the screen are run again as a
formula, from the states that enter them and the gradients that come back into them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from propcache.api import cached_property

from lodviz import kernels as K
from lodviz.figure import Excerpt
from lodviz.figure.lanes import Lane, LaneCell, Network, Vector
from lodviz.figure.lanes.network import page_of
from lodviz.figure.panels.matrix import locate
from lodviz.figure.panels.panel import Index
from lodviz.inputs.formulas import read_step
from lodviz.inputs.sources import Batch
from lodviz.views import Run
from lodviz.views.recurrent.unrolled import Log, run_steps

FUSED = ("rnn", "gru", "lstm")
ALL_LANES = 8  # up to this many sequences are all drawn
LANES_AT_ONCE = 5  # of a larger batch
ALL_STEPS = 30  # up to this many steps are all drawn, if all the lanes are
STEPS_AT_ONCE = 12  # otherwise, which leaves room for each state's number


@dataclass(frozen=True)
class CellSpec:
    """The cell, and the names in it.

    lines: the formula of each state, and of each gate that is drawn, in the order of computing.
    upstream: the name of the gradient that the backward pass starts from.
    blocks: the labelled blocks of rows in a fused layer's weights, if it has any.
    """

    kind: str
    formula: str
    hidden: int
    reverse: bool
    states: Sequence[str]
    lines: Mapping[str, str]
    weights: Sequence[str]
    upstream: str
    blocks: Mapping[str, int] | None = None

    @property
    def watched(self) -> list[str]:
        return [*self.lines, *(f"{state}.prev" for state in self.states)]


class Location(NamedTuple):
    """Where a number is in the picture. `seq` is None for a weight."""

    seq: int | None = None
    step: int = 0
    col: int = 0


@dataclass(frozen=True, eq=False)
class Unrolled:
    """`quick(x=..., **given)` runs the same cell from first row to last, as fast as it can be run."""

    spec: CellSpec
    run: Run
    quick: Callable[..., dict[str, Any]]
    excerpt: Excerpt
    data: Batch
    _latest: dict[Any, list[Lane]] = field(default_factory=dict, init=False)

    @property
    def x(self) -> K.LoDTensor:
        return self.run.inputs["x"]

    @cached_property
    def weights(self) -> dict[str, Any]:
        return {name: self.run.inputs[name] for name in self.spec.weights}

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Each sequence's place once they are sorted."""
        return np.argsort(self.x.lod.order)

    @cached_property
    def _step_offsets(self) -> np.ndarray:
        """Where each step's rows start, in time order."""
        return np.concatenate([[0], self.x.lod.batch_sizes.cumsum()])

    def place(self, seq: int, step: int) -> int:
        """A step's row among all the batch's rows in time order."""
        return int(self._step_offsets[step] + self._ranks[seq])

    def rows(self, seq: int) -> range:
        """A sequence's rows of x, in the order that they are read."""
        return range(*self.x.lod.offsets[seq : seq + 2].tolist())[:: -1 if self.spec.reverse else 1]

    def neighbours(self, seq: int) -> list[int]:
        """The sequences that are drawn with `seq`, longest first. Any of them gives the same ones."""
        total = self.x.lod.sequences
        groups = 1 if total <= ALL_LANES else -(-total // LANES_AT_ONCE)
        group = seq * groups // max(total, 1)
        members = range(-(-group * total // groups), -(-(group + 1) * total // groups))
        return sorted(members, key=self._ranks.__getitem__)

    def find(self, name: str, index: Index) -> tuple[tuple[str, Index], Location] | None:
        """A cell's name in the picture, and where it is. None if there is no such cell."""
        spec, lod, (row, *rest) = self.spec, self.x.lod, index or (0,)
        value, col = name.removeprefix("grad_"), rest[0] if rest else row
        if name in self.weights or value in self.weights:
            return (name, index), Location(col=col)
        if len(index) != 2:
            return None
        if value in ("x", "out") and row < lod.rows:
            seq = locate(lod.offsets, row)
            return (name, index), Location(seq, self.rows(seq).index(row), col)
        if (name == "x_steps" or value in spec.watched) and row < lod.rows:
            step = locate(self._step_offsets, row)
            seq = int(lod.order[row - self._step_offsets[step]])
            point = ("x", (self.rows(seq)[step], col)) if name == "x_steps" else (name, index)
            return point, Location(seq, step, col)
        for state in spec.states if row < lod.sequences else ():
            if name == f"{state}0_sorted":
                return self.find(f"{state}0", (int(lod.order[row]), col))
            if value in (f"{state}0", f"{state}_n"):
                last = max(int(lod.lengths[row]) - 1, 0)
                return (name, index), Location(row, 0 if value == f"{state}0" else last, col)
        return None

    def arguments_for(self, rows: Sequence[Sequence[int]]) -> dict[str, Any]:
        """The weights, and x and grad_out cut down to a batch whose sequences are these lists of rows."""
        chosen, lengths = [row for own in rows for row in own], [[len(own) for own in rows]]
        names = [name for name in ("x", "grad_out") if name in self.run.inputs]
        tensors = {
            name: K.LoDTensor.from_lengths(self.run.inputs[name].data[chosen], lengths) for name in names
        }
        return tensors | self.weights

    def forward(self, /, x: K.LoDTensor, **given: Any) -> dict[str, Any]:
        """The outputs and final states alone, from the run's arguments."""
        spec = self.spec
        weights = {name: given[name] for name in spec.weights}
        if spec.kind in FUSED:
            states = sorted(spec.states, reverse=True)  # h, then c
            boots = (given[f"{state}0"] for state in states)
            out, *finals = getattr(K, spec.kind)(x, *weights.values(), *boots, reverse=spec.reverse)
        else:
            states, cell = list(spec.states), read_step(spec.formula, x.shape[1], spec.hidden)

            def step(x_t: Any, old: tuple[Any, ...]) -> Any:
                new = cell.run({"x": x_t, **dict(zip(states, old)), **weights})
                return new[cell.output], tuple(new[state] for state in states)

            out, finals = K.dynamic_rnn(step, x, tuple(given[f"{state}0"] for state in states), spec.reverse)
        return {"out": out} | {f"{state}_n": final for state, final in zip(states, finals)}

    def _edge_values(self, seqs: list[int], steps: range) -> dict[str, Any]:
        """The states that enter these steps, and the gradients that come back into them."""
        states, rows = self.spec.states, [self.rows(seq) for seq in seqs]
        names = [f"{state}0" for state in states] + [self.spec.upstream] * (self.spec.upstream != "grad_out")
        ends = {name: self.run.inputs[name][seqs] for name in names}

        def states_at(step: int) -> dict[str, Any]:
            before = self.quick(**self.arguments_for([own[:step] for own in rows]), **ends)
            return {f"{state}0": before[f"{state}_n"] for state in states}

        edges = ends | (states_at(steps.start) if steps.start else {})
        if any(len(own) > steps.stop for own in rows):
            after = self.quick(
                **self.arguments_for([own[steps.stop :] for own in rows]), **ends | states_at(steps.stop)
            )
            edges |= {f"grad_{state}_n": after[f"grad_{state}0"] for state in states}
        return edges

    def network(self, chosen: int | None, step: int = 0, col: int = 0, most: int = STEPS_AT_ONCE) -> Network:
        """The lanes around a sequence, over the steps around one of its own."""
        spec, lod, seqs = self.spec, self.x.lod, self.neighbours(chosen or 0)
        longest = int(lod.lengths[seqs].max(initial=0))
        steps = page_of(
            step, ALL_STEPS if len(seqs) == lod.sequences and longest <= ALL_STEPS else most, longest
        )
        # A click on a cell or on a neighbour asks for the same lanes again.
        if (lanes := self._latest.get(key := (*seqs, steps))) is None:
            self._latest.clear()
            lanes = self._latest[key] = self._lanes(seqs, steps)
        sizes = lod.batch_sizes[steps.start : steps.stop].tolist()
        shown = (spec.reverse, chosen, col, self.data.col_labels)
        return Network(spec.kind, spec.states, spec.lines, lanes, steps, sizes, self.excerpt.labels, *shown)

    def _lanes(self, seqs: list[int], steps: range) -> list[Lane]:
        given = self.arguments_for([self.rows(seq)[steps.start : steps.stop] for seq in seqs])
        with np.errstate(all="ignore"):  # NaN and overflow show in the picture
            given |= self._edge_values(seqs, steps)
            results, log = run_steps(self.spec.formula, self.spec.hidden, False, self.spec.watched, **given)
        return [self._lane(seq, at, steps, given | results, log) for at, seq in enumerate(seqs)]

    def _lane(self, seq: int, at: int, steps: range, tensors: Mapping[str, Any], log: Log) -> Lane:
        """Lane number `at` of the run of a few steps, with each number under its name in the whole batch."""
        states, rows, words = self.spec.states, self.rows(seq), self.data.row_labels
        own = range(steps.start, min(steps.stop, len(rows)))
        if steps.start and not own:
            return Lane(seq, len(rows), [])

        def edge(pattern: str, name: str, row: int) -> list[Vector]:
            there = [state for state in states if pattern.format(state) in tensors]
            return [Vector(name.format(s), row, tensors[pattern.format(s)][at].tolist(), seq) for s in there]

        before = edge("{}0", "{}", self.place(seq, own[0] - 1)) if own.start else edge("{}0", "{}0", seq)
        by_row = {
            name: tensors[name][at].tolist() for name in ("x", "out", "grad_x", "grad_out") if name in tensors
        }
        cells, entering = [], before
        for now, step in enumerate(own):
            place, row = self.place(seq, step), rows[step]
            vectors = {name: Vector(name, row, values[now], seq) for name, values in by_row.items()}
            for name in (*self.spec.lines, *(f"grad_{name}" for name in self.spec.watched)):
                vectors[name] = Vector(name, place, log[name, now][at].tolist(), seq)
            for name in ("w", "grad_w") if self.spec.kind == "simple" else ():  # drawn inside the cell, too
                vectors[name] = Vector(name, None, self.run.tensors[name].tolist())
            for state, old in zip(states, entering):
                vectors[f"{state}.prev"] = old
                if not step:
                    back = f"grad_{state}.prev"
                    vectors[back] = vectors[back]._replace(name=f"grad_{state}0", row=seq)
            cells.append(LaneCell(seq, step, place, vectors, words[row] if words else None))
            entering = [vectors[state] for state in states]
        if own.stop < len(rows):
            arriving = edge("grad_{}_n", "grad_{}.prev", self.place(seq, own.stop))
            return Lane(seq, len(rows), cells, before, arriving=arriving)
        arriving = [each for each in edge("grad_{}_n", "grad_{}_n", seq) if each.name == self.spec.upstream]
        return Lane(seq, len(rows), cells, before, edge("{}_n", "{}_n", seq), arriving)
