"""How a call that is too large to trace whole is traced from an excerpt of its batch."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K

from ..panels.excerpt import Excerpt, covering_range, depth_in, spans_around
from ..panels.panel import Index


@dataclass(frozen=True)
class RunPart:
    """A call that makes some of a run's results, and what is known of how it may be cut.

    results: the names of those that have the batch's rows or sequences. None stands for all that have a LoD.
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


class Placement(NamedTuple):
    """Which rows and columns of the whole tensor an excerpt's tensor has. None stands for all.

    Rows at the edge miss their neighbours, so only those in `exact` are computed as in the whole run.
    """

    rows: range | None
    exact: range | None
    cols: range | None

    def is_exact(self, index: Index) -> bool:
        return all(span is None or at in span for at, span in zip(index, (self.exact, self.cols)))

    def moved(self, index: Index, sign: int) -> Index:
        """An index of the excerpt as one of the whole tensor or, with a sign of -1, the other way."""
        first = [at + sign * (span.start if span else 0) for at, span in zip(index, (self.rows, self.cols))]
        return (*first, *index[2:])


class ExcerptCall:
    """A part's call on the sequences and rows in `exact`, as `spans_around` gives them, and a `margin`."""

    def __init__(self, part: RunPart, exact: list[range], margin: int = 0, cols: range | None = None) -> None:
        lod = part.lod
        assert lod is not None
        self.part, self.exact, self.cols = part, exact, cols
        rows = range(max(exact[-1].start - margin, 0), min(exact[-1].stop + margin, lod.rows))
        self.spans = [*map(covering_range, exact[:-1], spans_around(lod, len(lod), rows)), rows]
        excerpt = Excerpt.spanning(lod, self.spans, cols)
        self.arguments = {name: excerpt.of(v, part.depth(name, v)) for name, v in part.arguments.items()}

    def _placement(self, name: str, tensor: Any, exact: list[range]) -> Placement:
        depth = self.part.depth(name, tensor)
        cols = self.cols if len(getattr(tensor, "shape", ())) == 2 else None
        if depth is None:
            return Placement(None, None, cols)
        return Placement(self.spans[depth], exact[depth], cols)

    def placements(self, trace: K.Trace, results: Mapping[str, Any]) -> dict[str, Placement]:
        """Of the inputs, and of the results that the excerpt computes just as the whole batch does.

        A weight's gradient, which sums over every sequence, is not among them.
        """
        inputs = K.named_inputs(self.part.f, self.part.arguments)
        found = {name: self._placement(name, tensor, self.spans) for name, tensor in inputs.items()}
        declared = self.part.results is not None or self.part.reach is not None
        for name in results.keys() & trace.results:
            rows, exact, cols = placement = self._placement(name, results[name], self.exact)
            if rows is None or not exact:
                continue
            made, first = K.data_of(trace.tensors[name]), exact.start - rows.start
            expected = K.data_of(results[name])[exact.start : exact.stop]
            expected = K.to_device(expected if cols is None else expected[:, cols.start : cols.stop], "cpu")
            equal = len(made) == len(rows) and agree(made[first : first + len(exact)], expected)
            if equal and (declared or (expected.size and self._reads_no_margin(trace, name, first))):
                found[name] = placement
        return found

    def _reads_no_margin(self, trace: K.Trace, name: str, row: int) -> bool:
        """Numbers can be equal by chance, as with a batch mean of equal rows, so check what one cell read."""
        sources = trace.explain(name, (row,) + (0,) * (len(trace.tensors[name].shape) - 1)).sources
        for source, tensor in self.part.arguments.items():
            rows, exact, _ = self._placement(source, tensor, self.exact)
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
