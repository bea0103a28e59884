"""A few rows of a large batch, cut out so that they can be traced or run alone."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K

from .matrix import Ints, locate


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
        """The level whose sequences a tensor's rows stand for: the number of levels, if they are rows."""
        lod = self.lod
        if lod is None:
            return None
        if name not in self.per_sequence and (isinstance(tensor, K.LoD) or name in (self.results or ())):
            return len(lod)
        return depth_in(lod, tensor, name in self.per_sequence)


def depth_in(lod: K.LoD, tensor: Any, per_sequence: bool) -> int | None:
    """As `Part.depth`, from the shape alone. None for a tensor that does not follow the batch."""
    if not (per_sequence or isinstance(tensor, K.LoDTensor)):
        return None
    sizes = [len(offsets) - 1 for offsets in lod] + [lod.rows] * (not per_sequence)
    return max((depth for depth, size in enumerate(sizes) if size == tensor.shape[0]), default=None)


def holding(offsets: Ints, inner: range) -> range:
    """The sequences that hold some of `inner`, and the empty ones between them."""
    if not inner:
        return range(0)
    return range(locate(offsets, inner[0]), locate(offsets, inner[-1]) + 1)


def held(offsets: Ints, outer: range) -> range:
    """What these sequences hold."""
    return range(int(offsets[outer.start]), int(offsets[outer.stop]))


def hull(*spans: range) -> range:
    """The shortest range that covers them all."""
    spans = tuple(filter(None, spans)) or spans[:1]
    return range(min(span.start for span in spans), max(span.stop for span in spans))


def spans_around(lod: K.LoD, depth: int, span: range) -> list[range]:
    """For each level, and last for the rows: what holds `span`, which counts level `depth`, or lies in it."""
    spans = [span]
    for level in range(depth, len(lod)):
        spans.append(held(lod[level], spans[-1]))
    for level in reversed(range(depth)):
        spans.insert(0, holding(lod[level], spans[0]))
    return spans


def _clipped(lod: K.LoD, spans: list[range]) -> K.LoD:
    return K.LoD(
        [
            offsets[span.start : span.stop + 1].clip(inner.start, inner.stop) - inner.start if span else [0]
            for offsets, span, inner in zip(lod, spans, spans[1:])
        ]
    )


class Cut(NamedTuple):
    """Where an excerpt's tensor lies in the whole one. `cols` is None if it has every column.

    Rows at the edge miss their neighbours, so only those in `sound` are computed as in the whole run.
    """

    rows: range | None
    sound: range | None
    cols: range | None = None


class Excerpt:
    """A part's batch cut to `sound`, a range for each level and last the rows, and a `margin` of rows."""

    def __init__(self, part: Part, sound: list[range], margin: int = 0, cols: range | None = None) -> None:
        assert part.lod is not None
        self.part, self.lod, self.sound, self.cols = part, part.lod, sound, cols
        rows = range(max(sound[-1].start - margin, 0), min(sound[-1].stop + margin, self.lod.rows))
        self.spans = [*map(hull, sound[:-1], spans_around(self.lod, len(self.lod), rows)), rows]
        self.arguments = {name: self._cut(name, value) for name, value in part.arguments.items()}

    def cut_of(self, name: str, tensor: Any) -> Cut:
        depth = self.part.depth(name, tensor)
        cols = self.cols if len(getattr(tensor, "shape", ())) == 2 else None
        return Cut(None, None, cols) if depth is None else Cut(self.spans[depth], self.sound[depth], cols)

    def _cut(self, name: str, tensor: Any) -> Any:
        rows, _, cols = self.cut_of(name, tensor)
        if isinstance(tensor, K.LoD):
            return self._lod_for(tensor, self.spans[-1])
        if rows is None and cols is None:
            return tensor
        data = _within(K.data_of(tensor), rows, cols)
        if not isinstance(tensor, K.LoDTensor):
            return data
        return K.LoDTensor(data, tensor.lod if rows is None else self._lod_for(tensor.lod, rows))

    def _lod_for(self, lod: K.LoD, rows: range) -> K.LoD:
        """A tensor's LoD, which is the batch's, its outer levels, or another cut of the same rows."""
        own = lod == self.lod or (len(lod) < len(self.lod) and all(map(np.array_equal, lod, self.lod)))
        return _clipped(lod, self.spans if own else spans_around(lod, len(lod), rows))

    def faithful(self, trace: K.Trace, results: Mapping[str, Any]) -> dict[str, Cut]:
        """The results whose arithmetic in the excerpt is the same as in the whole batch, and where they lie.

        A weight's gradient, which sums over every sequence, is not among them.
        """
        found = {}
        for name in results.keys() & trace.results:
            rows, sound, cols = cut = self.cut_of(name, results[name])
            if rows is None or not sound:
                continue
            made = K.data_of(trace.tensors[name])
            expected = K.to_device(_within(K.data_of(results[name]), sound, cols), "cpu")
            first = sound.start - rows.start
            if len(made) != len(rows) or not agree(made[first : first + len(sound)], expected):
                continue
            declared = self.part.results is not None or self.part.reach is not None
            if declared or (expected.size and self._keeps_to_itself(trace, name, first)):
                found[name] = cut
        return found

    def _keeps_to_itself(self, trace: K.Trace, name: str, row: int) -> bool:
        """Equal numbers can be luck, as with a batch mean of equal rows, so see what one cell drew on."""
        sources = trace.explain(name, (row,) + (0,) * (len(trace.tensors[name].shape) - 1)).sources
        for source, tensor in self.part.arguments.items():
            rows, sound, _ = self.cut_of(source, tensor)
            if rows and sound and any(rows[cell[0]] not in sound for cell in sources.get(source, ())):
                return False
        return True


def _within(data: Any, rows: range | None, cols: range | None) -> Any:
    data = data if rows is None else data[rows.start : rows.stop]
    return data if cols is None else data[:, cols.start : cols.stop]


def agree(found: np.ndarray, expected: np.ndarray, floor: float = 1) -> bool:
    """Whether two arrays differ by no more than rounding, which grows with their size, or `floor`."""
    if found.shape != expected.shape:
        return False
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-10
    size = float(abs(expected[np.isfinite(expected)]).max(initial=floor))
    return bool(np.allclose(found, expected, tolerance, tolerance * size, equal_nan=True))
