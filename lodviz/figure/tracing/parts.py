"""How a call that is too large to trace whole is traced from an excerpt of its batch."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K

from ..panels.excerpt import Excerpt, depth_in, hull, spans_around


@dataclass(frozen=True)
class Part:
    """A call that makes some of a run's results, and what is known of how it may be cut.

    results: the names of those that follow the batch. None stands for all that have a LoD.
    per_sequence: the arguments and results that have one row a sequence.
    reach: a row of a result depends on no row further from it than this. None: on its whole sequence.
    columnwise: a column of a result depends on that column of the arguments alone.
    """

    f: Callable[..., Any]
    arguments: Mapping[str, Any]
    results: Collection[str] | None = None
    per_sequence: Collection[str] = ()
    reach: int | None = None
    columnwise: bool = False

    @property
    def lod(self) -> K.LoD | None:
        """The batch that it runs on."""
        lods = (getattr(argument, "lod", argument) for argument in self.arguments.values())
        return next((lod for lod in lods if isinstance(lod, K.LoD)), None)

    def depth(self, name: str, tensor: Any) -> int | None:
        """As `depth_in`, and also for plain arrays that are known to follow the batch."""
        lod = self.lod
        if lod is None:
            return None
        if name not in self.per_sequence and (isinstance(tensor, K.LoD) or name in (self.results or ())):
            return len(lod)
        return depth_in(lod, tensor, name in self.per_sequence)


class Cut(NamedTuple):
    """Where an excerpt's tensor lies in the whole one. `cols` is None if it has every column.

    Rows at the edge miss their neighbours, so only those in `exact` are computed as in the whole run.
    """

    rows: range | None
    exact: range | None
    cols: range | None = None


class SmallCall:
    """A part's call on the sequences and rows in `exact`, as `spans_around` gives them, and a `margin`."""

    def __init__(self, part: Part, exact: list[range], margin: int = 0, cols: range | None = None) -> None:
        lod = part.lod
        assert lod is not None
        self.part, self.exact, self.cols = part, exact, cols
        rows = range(max(exact[-1].start - margin, 0), min(exact[-1].stop + margin, lod.rows))
        self.spans = [*map(hull, exact[:-1], spans_around(lod, len(lod), rows)), rows]
        excerpt = Excerpt.spanning(lod, self.spans, cols)
        self.arguments = {name: excerpt.of(v, part.depth(name, v)) for name, v in part.arguments.items()}

    def cut_of(self, name: str, tensor: Any) -> Cut:
        depth = self.part.depth(name, tensor)
        cols = self.cols if len(getattr(tensor, "shape", ())) == 2 else None
        return Cut(None, None, cols) if depth is None else Cut(self.spans[depth], self.exact[depth], cols)

    def same_results(self, trace: K.Trace, results: Mapping[str, Any]) -> dict[str, Cut]:
        """The results whose arithmetic in the excerpt is the same as in the whole batch, and where they lie.

        A weight's gradient, which sums over every sequence, is not among them.
        """
        found = {}
        for name in results.keys() & trace.results:
            rows, exact, cols = cut = self.cut_of(name, results[name])
            if rows is None or not exact:
                continue
            made, expected = (
                K.data_of(trace.tensors[name]),
                K.data_of(results[name])[exact.start : exact.stop],
            )
            expected = K.to_device(expected if cols is None else expected[:, cols.start : cols.stop], "cpu")
            first = exact.start - rows.start
            if len(made) != len(rows) or not agree(made[first : first + len(exact)], expected):
                continue
            declared = self.part.results is not None or self.part.reach is not None
            if declared or (expected.size and self._reads_no_margin(trace, name, first)):
                found[name] = cut
        return found

    def _reads_no_margin(self, trace: K.Trace, name: str, row: int) -> bool:
        """Equal numbers can be luck, as with a batch mean of equal rows, so see what one cell read."""
        sources = trace.explain(name, (row,) + (0,) * (len(trace.tensors[name].shape) - 1)).sources
        for source, tensor in self.part.arguments.items():
            rows, exact, _ = self.cut_of(source, tensor)
            if rows and exact and any(rows[cell[0]] not in exact for cell in sources.get(source, ())):
                return False
        return True


def agree(found: np.ndarray, expected: np.ndarray, floor: float = 1) -> bool:
    """Whether two arrays differ by no more than rounding, which grows with their size, or `floor`."""
    if found.shape != expected.shape:
        return False
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-10
    size = float(abs(expected[np.isfinite(expected)]).max(initial=floor))
    return bool(np.allclose(found, expected, tolerance, tolerance * size, equal_nan=True))
