"""Checking the sequences inside an outer sequence: they become the batch, and f sees them all in one."""

import numpy as np

from ..tensor.lod import LoD, LoDTensor
from .layouts import item_offsets
from .report import Finding
from .results import Output
from .tester import SkippingTester, Tester


def inside(outer: Tester) -> tuple[SkippingTester, int]:
    """f, as a function of the sequences within one outermost sequence of x, and that one's number."""
    x = outer.x
    filled = np.r_[0, (x.lod.lengths > 0).cumsum()]
    seq = int(np.diff(filled[item_offsets(x.lod)[-2]]).argmax())  # it has the most sequences with rows
    by_row = [extra[seq] for extra in outer.extras if isinstance(extra, LoDTensor)]

    def f(inner: LoDTensor, *inner_extras: LoDTensor) -> dict[str, Output]:
        moved = map(in_one, inner_extras)
        extras = [next(moved) if isinstance(extra, LoDTensor) else extra[[seq]] for extra in outer.extras]
        outputs = outer.outputs_of(outer.f(in_one(inner), *extras))
        return {name: output._replace(lod=_without_outermost(output.lod)) for name, output in outputs.items()}

    return SkippingTester(f, x[seq].to(outer.device), by_row), seq


def from_outside(finding: Finding, path: list[int]) -> Finding:
    """A finding among the sequences of x[path[0]][path[1]]..., reworded as one about x."""
    where, example = "x" + "".join(f"[{index}]" for index in path), finding.example
    for _ in path:
        example = None if example is None else in_one(example)
    advice = f"If f is meant to read the whole outer sequence, pass level={len(path) - 1}."
    summary = f"Among the inner sequences of {where}: {finding.summary}"
    details = f"{finding.details}\n{advice}".strip()
    return finding._replace(summary=summary, details=details, sequence=path[0], other=None, example=example)


def in_one(x: LoDTensor) -> LoDTensor:
    """The batch as the only sequence of a new outer level."""
    return LoDTensor(x.data, [[0, len(x)], *x.lod])


def _without_outermost(lod: LoD | None) -> LoD | None:
    return LoD(list(lod)[1:]) if lod and len(lod) > 1 else None
