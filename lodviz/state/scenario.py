"""Everything that decides what a page shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from lodviz import kernels as K
from lodviz.inputs.settings import Setting, fill
from lodviz.inputs.sources import Batch, Source


@dataclass(frozen=True)
class Scenario:
    """The visitor's tensor and one page's settings, checked. `scenario["filter"]` is a setting's value."""

    source: Source
    entries: Mapping[str, Any]
    values: Mapping[str, Any] = field(compare=False, repr=False)
    seq: int | None = None  # the innermost sequence that the visitor chose, counted from 0

    @classmethod
    def of(cls, source: Source, settings: Sequence[Setting], entries: Mapping[str, Any]) -> "Scenario":
        entries, values = fill(settings, entries)
        return cls(source, MappingProxyType(entries), MappingProxyType(values))

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def edited(self, name: str, tensor: Any) -> Any:
        """An input that the page made, with the numbers typed over it. The page must list `EDITS`."""
        return self.values["edits"].applied_to(name, tensor)

    @property
    def batch(self) -> Batch:
        """The tensor with its row and column labels."""
        return self.source.batch

    @property
    def tensor(self) -> K.LoDTensor:
        """A (rows, width) tensor of one or more levels. It may have no rows, and may hold NaN."""
        return self.source.batch.tensor
