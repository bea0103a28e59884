"""What the picture of an unrolled network is drawn from."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..style.look import Labels

COLUMNS = 12  # of a vector, on the screen at once


def page_of(place: int, size: int, total: int) -> range:
    """Of `total` things shown `size` at a time, those shown with number `place`, or else the last ones."""
    first = max(min(place, total - 1), 0) // size * size
    return range(first, min(first + size, total))


class Vector(NamedTuple):
    """One row of a named tensor. `row` is None for a tensor that is itself a vector."""

    name: str
    row: int | None
    values: Sequence[float]
    seq: int | None = None

    @property
    def is_gradient(self) -> bool:
        return self.name.startswith("grad_")

    def key(self, col: int) -> str:
        """As `cell_key` writes it."""
        return f"{self.name}[{col}]" if self.row is None else f"{self.name}[{self.row},{col}]"


def size_of(vectors: Sequence[Vector]) -> float:
    """A lone number itself, with its sign. Otherwise the length of all of them as one vector."""
    values = [value for vector in vectors for value in vector.values]
    return values[0] if len(values) == 1 else math.hypot(*values)


@dataclass(frozen=True)
class LaneCell:
    """One step of one sequence.

    place: its row among all the batch's rows in time order, which names it.
    vectors: by their part in the step: "x", "out", each state and gate, "h.prev" for the state that came
        in, and each of those again after "grad_".
    """

    seq: int
    step: int
    place: int
    vectors: Mapping[str, Vector]
    word: str | None = None


@dataclass(frozen=True)
class Lane:
    """One sequence, and those of its cells that are in the picture.

    before: the states that enter the first of them. after: the final states, if the lane ends in the
    picture. arriving: the gradients that come back into the last of them, if any do.
    """

    seq: int
    length: int
    cells: Sequence[LaneCell]
    before: Sequence[Vector] = ()
    after: Sequence[Vector] = ()
    arriving: Sequence[Vector] = ()


@dataclass(frozen=True)
class Network:
    """Some lanes of a batch, longest first, over some of its steps.

    kind: "simple", "rnn", "gru" or "lstm", which have diagrams of their own, or anything else.
    lines: the formula of each state and gate, in the order that a step computes them.
    batch_sizes: of the whole batch, at each of `steps`.
    col: a column to have in sight, of vectors too wide to show whole.
    """

    kind: str
    states: Sequence[str]
    lines: Mapping[str, str]
    lanes: Sequence[Lane]
    steps: range
    batch_sizes: Sequence[int]
    labels: Labels
    reverse: bool = False
    chosen: int | None = None
    col: int = 0
    col_labels: Sequence[str] | None = None

    @property
    def partial(self) -> bool:
        """Whether the batch has more sequences than these lanes."""
        return len(self.lanes) < self.labels.total

    @property
    def cells(self) -> Iterator[LaneCell]:
        return (cell for lane in self.lanes for cell in lane.cells)

    def cols(self, vector: Vector) -> range:
        return page_of(self.col, COLUMNS, len(vector.values))

    def keys(self, *vectors: Vector) -> list[str]:
        return [vector.key(col) for vector in vectors for col in self.cols(vector)]

    def of_states(self, cell: LaneCell, pattern: str = "{}") -> list[Vector]:
        """A vector for each state, named by a pattern such as "grad_{}.prev"."""
        return [cell.vectors[pattern.format(state)] for state in self.states]
