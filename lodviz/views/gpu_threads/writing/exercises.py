"""The exercises, the batches that they are tried on, and the plan of each run."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from propcache.api import cached_property

from lodviz import kernels as K

HARNESS = K.Kernel(__file__, "start_thread", "harness.wgsl")
MOST_TURNS = 50_000  # of one thread's loops together. Some drivers end a loop silently at 65,535.
MAX_ROWS, MAX_CELLS = 20_000, 200_000  # of the visitor's tensor, since every cell is sent back
# The lengths, the width and the taps of each batch that a kernel must also get right.
TESTS = {
    "An empty sequence": ([2, 0, 3], 1, 3),
    "Empty at both ends": ([0, 0, 3, 1, 0], 2, 2),
    "No rows": ([0, 0], 2, 2),
    "Many blocks": ([5, 0, 0, 1, 9, 2] * 4, 3, 4),
}


def _grad_x(grad_out: K.LoDTensor, filter: np.ndarray) -> K.LoDTensor:
    _, pullback = K.vjp(lambda x: K.row_conv(x, filter), grad_out)
    return pullback(grad_out)[0]


# Each result, from a batch and a filter, as the library computes it.
_RESULTS = {
    "row_ids": lambda x, filter: x.with_data(x.lod.row_ids[:, None].astype(float)),
    "out": K.row_conv,
    "sums": lambda x, filter: K.sequence_pool(x, "sum"),
    "grad_x": _grad_x,
}


@dataclass(frozen=True)
class KernelExercise:
    """op: the operator that it is part of. given: the arrays that the kernel may read.
    result: a key of `_RESULTS`. A thread is started for each of its cells.
    """

    title: str
    op: str
    given: list[str]
    result: str
    task: str
    starter: str
    solution: str

    @property
    def harness(self) -> str:
        """It declares only the arrays that are given, so using another is a compile error on that line."""

        def if_given(line: re.Match[str]) -> str:
            return line[0] if line[1].rstrip("_") in self.given else ""

        source = re.sub(r".*var<storage> (\w+).*\n", if_given, HARNESS.source)
        return f"{source}\nconst MOST_TURNS = {MOST_TURNS};\n"


_DATA = tomllib.loads(Path(__file__).with_name("exercises.toml").read_text("utf-8"))
EXERCISES = {name: KernelExercise(**fields) for name, fields in _DATA.items()}


@dataclass(frozen=True, eq=False)
class KernelTest:
    """One exercise on one float32 batch."""

    exercise: KernelExercise
    x: K.LoDTensor
    filter: np.ndarray

    @cached_property
    def expected(self) -> Any:
        return self._result(self.x.data)

    @cached_property
    def allowed_error(self) -> np.ndarray:
        """For each cell, the most that rounding to float32 can change its sum, in any order."""
        if self.exercise.result == "row_ids":
            return np.zeros(self.expected.shape)
        terms = self.x.lod.lengths[:, None] if self.exercise.result == "sums" else len(self.filter)
        float32, size = np.finfo(np.float32), np.asarray(self._result(np.abs(self.x.data)))
        # WGSL promises nothing about NaN, infinity or overflow, so any value passes there.
        return np.where(size < float32.max, (terms + 1) * (float32.eps * size + 10 * float32.tiny), np.inf)

    def _result(self, rows: np.ndarray) -> Any:
        x = self.x.with_data(rows.astype(float))
        return _RESULTS[self.exercise.result](x, self.filter.astype(float))

    def plan(self, *seeded: Any) -> dict[str, Any]:
        """For runner.js. The browser puts the student's code in place of its source."""
        lod, x, cells = self.x.lod, self.x.data, np.asarray(self.expected).size
        arrays = {"offsets": lod.offsets, "row_ids": lod.row_ids, "x": x, "grad_out": x}
        given = {name: array for name, array in arrays.items() if name in self.exercise.given}
        results: dict[str, Any] = {
            "stored_cells": np.empty(cells, np.float32),
            "cell_writers": np.empty(2 * cells, np.int32),
            "thread_faults": np.empty(6, np.int32),
        }
        sizes = {"rows": lod.rows, "width": x.shape[1], "sequences": lod.sequences, "taps": len(self.filter)}
        launch = HARNESS(max(cells, 1), filter_=self.filter, cells=cells, **given, **results, **sizes)
        return K.timing.browser_plan(K.Launches([launch]), results, seeded) | {"sources": []}


def batches_for(name: str, x: K.LoDTensor) -> dict[str, KernelTest]:
    """The visitor's tensor, or as much of its start as can be sent, and then the fixed batches."""
    width = x.shape[1]
    rows = min(x.lod.rows, MAX_ROWS, MAX_CELLS // max(width, 1))
    offsets = x.lod.offsets[: min(MAX_ROWS, MAX_CELLS // max(width, 1)) + 1]
    if offsets[-1] > rows:
        offsets = np.append(offsets[offsets < rows], rows)
    with np.errstate(over="ignore"):
        start = K.LoDTensor(np.array(x.data[: offsets[-1]], np.float32), [offsets])
    label = "Your tensor" if np.array_equal(offsets, x.lod.offsets) else "The start of your tensor"
    filter = np.repeat(np.array([[1], [10]], np.float32), width, axis=1)
    return {label: KernelTest(EXERCISES[name], start, filter), **_fixed_tests(name)}


@cache
def _fixed_tests(name: str) -> dict[str, KernelTest]:
    random, tests = np.random.RandomState(0), {}
    for label, (lengths, width, taps) in TESTS.items():
        rows, filter = (random.randint(1, 10, (size, width)).astype("f4") for size in (sum(lengths), taps))
        tests[label] = KernelTest(EXERCISES[name], K.LoDTensor.from_lengths(rows, [lengths]), filter)
    return tests


@cache
def timing_plan(name: str, software: bool) -> dict[str, Any]:
    """A large batch, which the browser makes from a seed and checks before it times a kernel on it."""
    sequences, width, taps = (32, 8, 8) if software else (512, 128, 8)
    lengths = np.random.RandomState(0).randint(0, 128, sequences)
    x, filter = (K.timing.browser.seeded((size, width), size) for size in (int(lengths.sum()), taps))
    test = KernelTest(EXERCISES[name], K.LoDTensor.from_lengths(x.values, [lengths]), filter.values)
    return {
        "batch": f"{sequences} sequences with {lengths.sum():,} rows of width {width}",
        "plan": test.plan(x, filter),
        "expected": {"stored_cells": K.timing.browser.checksums(np.asarray(test.expected))},
        "rules": K.timing.browser.rules(),
    }
