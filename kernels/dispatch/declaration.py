"""What an op says about itself, once, beside its code: its arguments' roles, its cases, how it is timed.

`explain`, the figures, the conformance suite and `kernels.timing` all read it from here. An op with
kernels of its own also registers their shapes and source files: see registry.py.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ..tensor.lod import LoD, LoDTensor
from .registry import REGISTRY

# Calls by name, each with every argument given by keyword. Up to its first "-", a name is the op's.
Cases = dict[str, partial[Any]]


class Draw:
    """Random float64 arguments for an op's cases. Any size may be 0, and the LoD may be nested."""

    def __init__(self, lod: LoD, width: int, hidden: int, seed: int) -> None:
        self.lod, self.width, self.hidden, self.rng = lod, width, hidden, np.random.default_rng(seed)
        self.x = self.sequences(width)

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal(shape)

    def sequences(self, *row_shape: int) -> LoDTensor:
        return LoDTensor(self.normal(self.lod.rows, *row_shape), self.lod)

    def weight(self, *shape: int) -> np.ndarray:
        """Scaled so that a product with it stays near 1."""
        return self.normal(*shape) / np.sqrt(max(1, *shape))


class Sizes(NamedTuple):
    """The sizes of a timed workload."""

    width: int
    taps: int
    longest: int
    hidden: int


Run = Callable[..., Any]  # (x, *weights) -> out
Piece = Any  # one piece of a batch, ragged or padded: see timing/layouts.py
# How an array's rows are ordered: by sequence; by step, padded or packed; one row a sequence; by sequence
# after each is cut in two; or it has none.
Order = Literal["rows", "steps", "sequences", "halves", "nothing"]


@dataclass(frozen=True)
class Timed:
    """How an op is called on one piece of a batch, to be timed.

    To keep the comparison fair, a padded piece gets the same tuned kernels as a ragged one, a fill value that
    needs no mask, and any shortcut that padding allows.
    """

    about: str  # what exactly is timed
    function: str | None  # the registered Function that does the work, if one does
    build: Callable[[Piece, Sizes, str], Run]  # given the device too; this itself is not timed
    weights: Callable[[Sizes], list[tuple[int, ...]]] = lambda sizes: []
    out_width: Callable[[Sizes], int] = lambda sizes: sizes.width
    widest: Callable[[Sizes], int] = lambda sizes: 0  # of the arrays that it makes on the way
    row_work: Callable[[Sizes], int] = lambda sizes: 0  # multiplications a row, where no weight shows them
    reads: Order = "rows"
    writes: Order = "rows"
    fill: float = 0.0
    steps_in_python: bool = False  # then its padded form is stored by step, as a plain loop wants it
    streams: bool = False  # it reads its input once and writes its output once, so GB/s says how good it is
    pads: bool = False  # padding is its whole job, so a padded batch has nothing to do

    def row_cells(self, sizes: Sizes) -> int:
        """The width of its widest array."""
        return max(sizes.width, self.out_width(sizes), self.widest(sizes))

    @property
    def on_webgpu(self) -> bool:
        """Whether WGSL kernels do all its work. A step written in Python leaves the GPU."""
        sources = REGISTRY[self.function].sources if self.function else {}
        return "webgpu" in sources and not self.steps_in_python


def always(run: Run) -> Callable[[Piece, Sizes, str], Run]:
    """The `build` of an op that is called in the same way on every piece."""
    return lambda piece, sizes, device: run


@dataclass(frozen=True)
class Declaration:
    """The roles of an op's arguments and results, by name, with its test cases and how it is timed."""

    weights: tuple[str, ...] = ()  # shared by all the sequences
    boundaries: tuple[str, ...] = ()  # they say where sequences start: nothing is computed from them
    per_sequence: tuple[str, ...] = ()  # arguments and results with one row a sequence
    results: tuple[str, ...] = ("out",)
    isolated: bool = True  # sequence i of each result comes from sequence i of the arguments alone
    cases: Callable[[Draw], Cases] = lambda draw: {}
    timed: Mapping[str, Timed] = field(default_factory=dict)  # under the names that timing records use


DECLARED: dict[str, Declaration] = {}
DECLARED_OPS: list[Callable[..., Any]] = []


def declare(op: Any, **fields: Any) -> None:
    """Give an op a Declaration with these fields."""
    op.declaration = DECLARED[op.__name__] = Declaration(**fields)
    DECLARED_OPS.append(op)


def declaration_of(f: Callable[..., Any]) -> Declaration:
    """What one of the library's ops has declared. Any other function gets an empty Declaration.

    >>> import kernels as K
    >>> declaration_of(K.row_conv).weights, declaration_of(K.lod_reset).boundaries
    (('filter',), ('y', 'target_lod'))
    """
    return getattr(f, "declaration", Declaration())
