"""The common mistakes with variable-length batches: their words from notes.toml, their numbers from runs."""

import inspect
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import numpy as np

from lodviz import kernels as K

from . import computations, packings

# What makes a mistake harmless, whatever the values are.
HIDING: dict[str, Callable[[K.LoD], Any]] = {
    "all sequences are equally long": lambda lod: np.ptp(lod.lengths) == 0,
    "no sequence is empty": lambda lod: lod.lengths.all(),
    "only one sequence has rows": lambda lod: np.count_nonzero(lod.lengths) == 1,
    "there is only one sequence": lambda lod: lod.sequences == 1,
    "every sequence has exactly one row": lambda lod: (lod.lengths == 1).all(),
    "the sort at most swaps pairs, and a swap undoes itself": lambda lod: (
        lod.order[lod.order] == np.arange(lod.sequences)
    ).all(),
    "the sequences are already longest first": lambda lod: (np.diff(lod.lengths) <= 0).all(),
    "no sequence has three rows": lambda lod: lod.lengths.max() < 3,
    "no sequence has two rows": lambda lod: lod.lengths.max() < 2,
}


@dataclass(frozen=True)
class Mistake:
    name: str
    title: str
    task: str  # what the code is meant to do
    formula: str
    cause: str
    fix: str
    hides: str  # a key of HIDING
    torch: str  # sets `wrong` and `right`, after `torch_setup`
    example: str = "[[1, 2, 3], [4, 5]]"  # a tensor on which it shows
    heavy: bool = False  # it takes a step for each row, or compares all rows or all columns in pairs
    reach: int | None = None  # the furthest row that a row of a result reads, if there is such a bound
    panels: dict[str, dict[str, Any]] = field(default_factory=dict)  # Panel options, by result

    @property
    def compute(self) -> Callable[..., dict[str, Any]]:
        return packings.compare if self.name in packings.WRONG else getattr(computations, self.name)

    def why_hidden(self, lod: K.LoD) -> str:
        """Why wrong equals right on a batch, given that it does."""
        if HIDING[self.hides](lod):
            return self.hides
        return "its values happen to give the same result both ways"

    def arguments(self, x: K.LoDTensor) -> dict[str, Any]:
        """Those of `compute`, for the batch x."""
        offered = {"x": x, "longest": int(x.lod.lengths.max()), "pack": packings.WRONG.get(self.name)}
        return {name: offered[name] for name in inspect.signature(self.compute).parameters}

    def torch_setup(self, x: K.LoDTensor) -> str:
        """The code that comes before `torch`, with the first column of x as its data."""
        lines = [f"lists = {K.LoDTensor(x.data[:, 0], [x.lod.offsets]).tolist()}"]
        lines += [f"outer = {x.lod[-2].tolist()}  # offsets that count sequences"] if len(x.lod) > 1 else []
        parts = ["\n".join(lines) + "\n", TORCH_PRELUDE]
        return "\n".join([*parts, _TORCH_ATTENTION] if self.name in packings.WRONG else parts)


_NOTES = tomllib.loads(resources.files(__package__).joinpath("notes.toml").read_text("utf-8"))
TORCH_PRELUDE: str = _NOTES.pop("torch_prelude")
_TORCH_ATTENTION: str = _NOTES.pop("torch_attention")
MISTAKES = {name: Mistake(name, **notes) for name, notes in _NOTES.items()}
