"""Run the batch once, and show any one sequence of it."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar
from weakref import WeakValueDictionary

from lodviz.figure import Excerpt, fits
from lodviz.views import Scenario, View

T = TypeVar("T")
Viewer = Callable[[int | None], View]  # from the chosen sequence, if there is one, to what is shown


def by_sequence(prepare: Callable[[Scenario], Viewer], first: int | None = 0) -> Callable[[Scenario], View]:
    """A page's view, which calls `prepare` again only for another tensor or other settings.

    Until the visitor chooses, a small batch is shown whole and a large one opens on sequence `first`.
    With None, the viewer picks one and says which in `View.seq`.
    """
    # An entry goes when no visitor's view refers to it any more, so this cache needs no limit.
    viewers: WeakValueDictionary[Hashable, Viewer] = WeakValueDictionary()

    def view(scenario: Scenario) -> View:
        key, lod, seq = (scenario.batch, *scenario.entries.items()), scenario.tensor.lod, scenario.seq
        viewer = viewers[key] = viewers.get(key) or prepare(scenario)
        if seq is None or seq >= lod.sequences:
            seq = None if fits(lod) else first
        shown = viewer(seq)
        shown.viewer, shown.seq = viewer, shown.seq if seq is None else seq
        return shown

    return view


def by_excerpt(
    cut: Callable[[int | None], Excerpt], run: Callable[[Excerpt], T]
) -> Callable[[int | None], T]:
    """A function that gives the run of an excerpt with the chosen sequence. It reuses the first if it can."""
    first = cut(None)

    @lru_cache(maxsize=2)
    def run_from(seq: int | None) -> T:
        return run(first if seq is None else cut(seq))

    return lambda seq: run_from(None if seq is None or seq in first.seqs else seq)
