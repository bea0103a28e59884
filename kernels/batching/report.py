"""What `check_batching` found, in words."""

import sys
from typing import Literal, NamedTuple

import numpy as np

from ..tensor.lod import LoDTensor
from .tester import Pair

Cause = Literal["neighbour", "padding", "order", "batch", "empty", "future", "error", "random", "unchecked"]


class Finding(NamedTuple):
    cause: Cause
    summary: str  # one sentence
    details: str = ""
    sequence: int | None = None  # the outermost sequence of x whose result changed
    row: int | None = None  # within that sequence's result
    other: int | None = None  # the sequence of x that it depends on, if it is one
    example: LoDTensor | None = None  # the smallest batch found that shows it
    layer: str | None = None  # with watch=, the submodule at fault. "" is the model itself


Evidence = tuple[Finding, Pair | None]  # a finding, and the two runs that show it. An error has none


class Report(str):
    """The verdict. It is true when `ok`. It is a string, so that pytest prints all of it."""

    ok: bool
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    calls: int
    longest: int  # the most rows that f took in one sequence

    @classmethod
    def of(
        cls, findings: list[Finding], notes: list[str], calls: int, longest: int, lookahead: int | None
    ) -> "Report":
        tried = f"{calls} calls of f, on sequences of up to {longest:,} rows"
        lines = []
        explained = set()
        for finding in findings:
            lines.append(finding.summary)
            if finding.cause not in explained:
                lines += [f"  {line}" for line in finding.details.splitlines()]
            explained.add(finding.cause)
        passed = "Each sequence's result was the same in every batch"
        if lookahead is not None:
            passed += ", and no row read ahead" + f" by more than {lookahead}" * (lookahead > 0)
        lines.append(f"Checked with {tried}." if findings else f"{passed} ({tried}).")
        report = cls("\n".join([*lines, *(f"Note: {note}" for note in notes)]))
        report.ok, report.findings, report.notes, report.calls = not findings, (*findings,), (*notes,), calls
        report.longest = longest
        return report

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Report: {self.splitlines()[0]}>"


class Difference(NamedTuple):
    """One sequence's rows of an output, in two runs that disagree."""

    name: str  # of the output
    cell: tuple[int, ...]  # where they differ most. Empty if their shapes differ
    one: np.ndarray
    other: np.ndarray

    @property
    def place(self) -> str:
        column = f", column {', '.join(map(str, self.cell[1:]))}" if self.one[0].size > 1 else ""
        return f"row {self.cell[0]}{column} of {self.name.replace('the', 'its', 1)}"

    @property
    def numbers(self) -> tuple[str, str]:
        """The cell's two values, with just enough digits to tell them apart."""
        a, b = self.one[self.cell], self.other[self.cell]
        if a.dtype.kind not in "fc":
            return str(a), str(b)
        digits = next((digits for digits in range(6, 17) if f"{a:.{digits}g}" != f"{b:.{digits}g}"), 17)
        return f"{a:.{digits}g}", f"{b:.{digits}g}"


def one_line(array: np.ndarray) -> str:
    text = np.array2string(
        array,
        max_line_width=sys.maxsize,
        separator=", ",
        threshold=12,
        edgeitems=2,
        formatter={"float_kind": "{:.6g}".format, "int": str},
    )
    return " ".join(text.split())
