"""The common mistakes with variable-length batches: their words from notes.toml, their numbers from runs."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from . import computations


@dataclass(frozen=True)
class Mistake:
    compute: Callable[..., dict[str, Any]]
    title: str
    task: str  # what the code is meant to do
    formula: str
    cause: str
    fix: str
    hides: str  # the tensors on which wrong equals right
    torch: str  # sets `wrong` and `right`, after TORCH_PRELUDE
    example: str = "[[1, 2, 3], [4, 5]]"  # a tensor on which it shows
    panels: dict[str, dict[str, Any]] = field(default_factory=dict)  # Panel options, by result


_NOTES = tomllib.loads(resources.files(__package__).joinpath("notes.toml").read_text("utf-8"))
TORCH_PRELUDE: str = _NOTES.pop("torch_prelude")
MISTAKES = {name: Mistake(getattr(computations, name), **notes) for name, notes in _NOTES.items()}
