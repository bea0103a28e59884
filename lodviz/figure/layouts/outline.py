"""The sequences that reach into a window, as a tree whose size does not depend on the tensor's."""

from dataclasses import dataclass, field

from ..panels.matrix import Ints, locate
from ..style.look import Labels
from ..style.text import count

MAX_LEVELS = 8
# A longer run of sequences without rows is drawn as one band.
MAX_EMPTY_RUN = 4


@dataclass
class Branch:
    """Sequences `first` to `last` of one level: one sequence, or a folded run of empty ones.

    `start` and `end` are its offsets as stored; `rows` are its rows inside the window.
    `opens` and `closes` say whether those two ends are in the window. A layout fills in `top` and `bottom`.
    """

    level: int
    first: int
    last: int
    start: int
    end: int
    rows: range
    opens: bool = True
    closes: bool = True
    children: list["Branch"] = field(default_factory=list)
    top: float = 0
    bottom: float = 0

    @property
    def folded(self) -> bool:
        return self.last > self.first

    def emptiness(self, labels: Labels | None) -> str:
        """What to write in a branch that has neither rows nor children."""
        if not self.folded:
            return "empty" if self.start == self.end else count(self.end - self.start, "empty sequence")
        first, last = (labels[seq] if labels else seq for seq in (self.first, self.last))
        return f"{first} to {last}: {self.last - self.first + 1:,} empty"


def outline(levels: list[Ints], window: range) -> list[Branch]:
    """The outermost branches that have rows in `window`, or are empty and lie in it."""
    in_rows = [levels[-1]]
    for offsets in reversed(levels[:-1]):
        in_rows.insert(0, in_rows[0][offsets])

    def size(level: int, first: int, stop: int) -> int:
        inner = size(level + 1, *levels[level][[first, stop]]) if level + 1 < len(levels) else 0
        return max(stop - first, inner)

    def grow(level: int, seq: int, stop: int) -> list[Branch]:
        bounds, offsets = in_rows[level], levels[level]
        # Skip to the first sequence that starts at the window's top or runs across it.
        seq = max(seq, min(int(bounds.searchsorted(window.start)), locate(bounds, window.start)))
        branches = []
        while seq < stop and bounds[seq] <= window.stop:
            top, bottom = int(bounds[seq]), int(bounds[seq + 1])
            if top == window.stop < bottom:
                break
            run_end = min(locate(bounds, top), stop)
            fold = top == bottom and size(level, seq, run_end) > MAX_EMPTY_RUN
            after = run_end if fold else seq + 1
            rows = range(max(top, window.start), min(bottom, window.stop))
            start, end = int(offsets[seq]), int(offsets[after])
            opens, closes = top >= window.start, bottom <= window.stop
            branch = Branch(level, seq, after - 1, start, end, rows, opens, closes)
            if level + 1 < len(levels) and not fold:
                branch.children = grow(level + 1, start, end)
            branches.append(branch)
            seq = after
        return branches

    return grow(0, 0, len(levels[0]) - 1)
