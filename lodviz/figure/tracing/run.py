"""One call of a function: its numbers from the real kernels, and a trace of as much as can be traced."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from propcache.api import cached_property

from lodviz import kernels as K

from ..panels.excerpt import covering_range, spans_around
from ..panels.window import Window
from .parts import ExcerptCall, Placement, RunPart

# Tracing runs on Python scalars. Past these sizes it would hold up a repaint.
MAX_WHOLE_CELLS = 4_000
QUICK_EXCERPT_CELLS = 3_000
MAX_EXCERPT_CELLS = 40_000
MAX_OPERATIONS = 250_000
MARGIN = 4  # rows of the neighbours, so that the trace can say which rows a boundary blocks
TOO_LARGE = (
    "Tracing is off: the sequences shown take too many operations to follow one by one. "
    "Try a shorter sequence or fewer columns."
)
NO_EXCERPT = "Tracing is off: this is too large to follow whole, and the rows shown cannot be run alone."
NOT_TRACEABLE = "Tracing is off: the function cannot be followed number by number"
OUTSIDE = "may depend on sequences outside the window, so it is not traced."


class TraceResult(NamedTuple):
    """A trace, or the reason why there is none. A trace of an excerpt explains only its `placements`."""

    trace: K.Trace | None = None
    why_not: str = ""
    placements: Mapping[str, Placement] | None = None
    tag: str = ""  # ends the keys of its intermediates, to keep them apart from those of other traces


def _size(tensors: Mapping[str, Any]) -> int:
    stored = (t.data if isinstance(t, K.Packed) or hasattr(t, "indptr") else t for t in tensors.values())
    return sum(math.prod(np.shape(tensor)) for tensor in stored)


def _trace(f: Callable[..., Any], arguments: Mapping[str, Any]) -> TraceResult:
    try:
        with K.operation_limit(MAX_OPERATIONS):
            return TraceResult(K.trace(f, **arguments))
    except K.TooLargeToExplain:
        return TraceResult(why_not=TOO_LARGE)
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        # f has just worked on numbers, so the cause is the symbolic scalars or the excerpt.
        return TraceResult(why_not=f"{NOT_TRACEABLE} ({error})")


class Run:
    """`f(**arguments)`, with the tensors that went in as `inputs` and those that came out as `results`.

    A large run is traced from an excerpt, and the other arguments say how: see `RunPart`. If no one
    excerpt serves all the results, `parts` takes the run's tensors and gives the calls that make them.
    """

    def __init__(
        self,
        f: Callable[..., Any],
        arguments: Mapping[str, Any],
        *,
        per_sequence: Collection[str] = (),
        reach: int | None = None,
        columnwise: bool = False,
        parts: Callable[[Mapping[str, Any]], Sequence[RunPart]] | None = None,
    ) -> None:
        self.f, self.arguments = f, dict(arguments)
        self.results = self._results_of(self.arguments)
        self.inputs = K.named_inputs(f, self.arguments)
        if clash := self.inputs.keys() & self.results.keys():
            raise K.InputError(f"Figure: a result and an argument are both named {min(clash)!r}. Rename one.")
        self.tensors = self.inputs | self.results
        self.call = RunPart(f, self.arguments, None, per_sequence, reach, columnwise)
        self.parts = parts(self.tensors) if parts else ()
        self._alone: dict[int, dict[str, Any]] = {}

    def _results_of(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        named = K.named_results(self.f, self.f(**arguments))
        return {name: tensor for name, tensor in named if tensor is not None}

    def alone(self, seq: int, per_sequence: Collection[str] = ()) -> dict[str, Any]:
        """The results for a batch that holds only this innermost sequence."""
        if seq not in self._alone:
            call = self._call_with(per_sequence)
            assert call.lod is not None
            excerpt = ExcerptCall(call, spans_around(call.lod, len(call.lod) - 1, range(seq, seq + 1)))
            with np.errstate(all="ignore"):
                self._alone = {seq: self._results_of(excerpt.arguments)}
        return self._alone[seq]

    def _call_with(self, per_sequence: Collection[str]) -> RunPart:
        return replace(self.call, per_sequence={*self.call.per_sequence, *per_sequence})

    @cached_property
    def _whole(self) -> TraceResult:
        # With no batch there is nothing to cut, so a longer wait is the only way to a trace.
        small = _size(self.tensors) <= (MAX_WHOLE_CELLS if self.call.lod else MAX_EXCERPT_CELLS)
        return _trace(self.f, self.arguments) if small else TraceResult(why_not=TOO_LARGE)

    def explain(self, windows: Mapping[str, Window], per_sequence: Collection[str]) -> list[TraceResult]:
        """Trace everything if it is small, and otherwise just what the windows show, a part at a time."""
        if self._whole.why_not != TOO_LARGE:
            return [self._whole]
        found = (self._explain(part, windows) for part in self.parts or [self._call_with(per_sequence)])
        return [traced for traced in found if traced] or [TraceResult(why_not=NO_EXCERPT)]

    def _explain(self, part: RunPart, windows: Mapping[str, Window]) -> TraceResult | None:
        """None if none of the part's results is in sight."""
        sized = [(_size(K.named_inputs(part.f, e.arguments)), e) for e in self._excerpts(part, windows)]
        if not sized:
            return None
        size, excerpt = next((each for each in sized if each[0] <= QUICK_EXCERPT_CELLS), sized[-1])
        traced = _trace(part.f, excerpt.arguments) if size <= MAX_EXCERPT_CELLS else self._whole
        if traced.trace is None:
            return traced if traced.why_not == TOO_LARGE else TraceResult(why_not=NO_EXCERPT)
        return TraceResult(traced.trace, OUTSIDE, excerpt.placements(traced.trace, self.results))

    def _excerpts(self, part: RunPart, windows: Mapping[str, Window]) -> Iterator[ExcerptCall]:
        """Excerpts that hold what is shown, from the one that explains the most to the smallest."""
        shown = [
            (depth, window)
            for name, window in windows.items()
            if name in (part.results or self.results) and window.rows
            if (depth := part.depth(name, self.results[name])) is not None
        ]
        if (lod := part.lod) is None or not shown:
            return
        cols = covering_range(*(window.cols for _, window in shown)) if part.columnwise else None

        def covering(rows_of: Callable[[Window], range]) -> list[range]:
            each = [spans_around(lod, depth, rows_of(window)) for depth, window in shown]
            return [covering_range(*level) for level in zip(*each)]

        spans = covering(lambda window: window.span)
        if part.reach is not None:
            yield ExcerptCall(part, spans, part.reach, cols)
            return
        margin = MARGIN if part.results is None else 0
        innermost = len(lod) - 1
        own = covering(lambda window: window.span if window.own is None else window.own)
        for depth, span in dict.fromkeys([(0, spans[0]), (innermost, spans[-2]), (innermost, own[-2])]):
            yield ExcerptCall(part, spans_around(lod, depth, span), margin, cols)
