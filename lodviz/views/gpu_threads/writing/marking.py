"""Compare the cells that a student's kernel stored with the library's, and draw them."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import About, Figure, Panel, Sign, fits
from lodviz.figure.panels.cells import cell_key
from lodviz.figure.panels.panel import Index
from lodviz.figure.style.text import count
from lodviz.views.gpu_threads.writing.exercises import KernelTest

_NO_THREAD = -1


class MarkedRun:
    """One run of a student's kernel. `sent` has the results of the test's plan, in base 64."""

    def __init__(self, test: KernelTest, sent: Mapping[str, str]) -> None:
        def read(name: str, dtype: str) -> np.ndarray:
            return np.frombuffer(base64.b64decode(sent[name]), dtype)

        self.test, self.expected = test, np.asarray(test.expected)
        shape = self.expected.shape
        self.stored = read("stored_cells", "<f4").reshape(shape).astype(float)
        self.writer, self.other_writer = np.moveaxis(read("cell_writers", "<i4").reshape(*shape, 2) - 1, 2, 0)
        self.stores_outside, self.thread_outside, self.cell_outside = read("thread_faults", "<i4")[:3]
        with np.errstate(invalid="ignore"):
            close = np.isinf(test.allowed_error) | (np.abs(self.stored - self.expected) <= test.allowed_error)
        self.wrong = ~close | (self.writer == _NO_THREAD) | (self.other_writer != _NO_THREAD)

    @property
    def right(self) -> bool:
        return not (self.wrong.any() or self.stores_outside)

    @property
    def first_wrong(self) -> Index | None:
        return tuple(np.argwhere(self.wrong)[0].tolist()) if self.wrong.any() else None

    def summary(self) -> str:
        """What went wrong."""
        name, cells, said = self.test.exercise.result, count(self.wrong.size, "cell"), []
        if self.stores_outside:
            said.append(
                f"Thread {self.thread_outside} stored to cell {self.cell_outside}, but {name} has {cells}. "
                f"Threads start in blocks of {K.BLOCK}, and the spare ones must return."
            )
        if cell := self.first_wrong:
            said.append(f"Wrong: {self.wrong.sum():,} of {cells}. The first is {cell_key(name, cell)}.")
        return " ".join(said)

    def about(self, cell: Index) -> About:
        threads = sorted({int(self.writer[cell]), int(self.other_writer[cell])} - {_NO_THREAD})
        who = f"Thread {threads[0]} stored it." if threads else "No thread stored it."
        if len(threads) > 1:
            who = f"Threads {threads[0]} and {threads[1]} both stored it, and either may come last."
        verdict = f"It should be {self.expected[cell]:.7g}." if self.wrong[cell] else "It is right."
        return About(f"{who} {verdict}", [("expected", cell)])

    def figure(self) -> Figure:
        expected, name = _expected(self.test), self.test.exercise.result
        right = self.test.expected
        rows = right.with_data(self.stored) if isinstance(right, K.LoDTensor) else self.stored
        yours = replace(expected, name=name, title=f"your {name}", tensor=rows, about=self.about)
        yours = replace(yours, marked=self.wrong, unknown=self.writer == _NO_THREAD)
        figure = _figure(self.test, yours, replace(expected, joined=True))
        figure = figure.replace(hint="Point at one of your cells to see which thread stored it.")
        return figure.pointing_at(name, cell) if (cell := self.first_wrong) else figure


def task_figure(test: KernelTest) -> Figure:
    """What the kernel is given, and what it should store."""
    return _figure(test, _expected(test))


def _expected(test: KernelTest) -> Panel:
    rows: Any = test.expected
    return Panel("expected", rows, "should be", row_seq=None if isinstance(rows, K.LoDTensor) else "each")


def _figure(test: KernelTest, *results: Panel) -> Figure:
    given = test.exercise.given
    inputs = [Panel("grad_out" if "grad_out" in given else "x", test.x)]
    if "filter" in given:
        inputs.append(Panel("filter", test.filter, role="weight"))
    if fits(test.x.lod) and test.x.shape[1] == 1:
        return Figure([[*inputs, Sign("→"), *results]])
    return Figure([results, inputs], columns=2)  # too wide for one row, and the results matter most
