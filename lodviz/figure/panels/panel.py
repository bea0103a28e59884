"""What a figure is made of: panels, and the signs between them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal, NamedTuple, get_args

from lodviz import kernels as K

Role = Literal["value", "weight", "gradient"]
Layout = Literal["flat", "nested", "padded", "blocks", "steps"]
Index = tuple[int, ...]
Cell = tuple[str, Index]  # a tensor's name, and an index in it
# Cells of one tensor: `...` for all, a boolean mask, or a list of indices and whole row numbers.
CellSet = Iterable[Any] | EllipsisType


class About(NamedTuple):
    """What pointing at a cell says after its name and value, and the cells that it lights."""

    words: str
    cells: Sequence[Cell] = ()


@dataclass(frozen=True, eq=False)
class Panel:
    """One tensor and how to draw it.

    name: matches the tensor's name in the trace and in frames. Two panels may show one name.
    tensor: a LoDTensor, an array, a `K.Packed` or a CSR or CSC matrix. `Figure.of_run` fills in None.
    role: a "value" takes its sequence's colour, a "weight" is grey, a "gradient" uses the diverging scale.
        A name that starts with "grad_" makes a value a gradient.
    layout: "flat" is the rows as stored; "nested" and "padded" put sequences side by side; "blocks" has
        small cells and boundaries wherever `row_seq` or `col_seq` changes, for a Jacobian; "steps" gives
        each sequence a line, with time running to the right.
    row_labels, col_labels: words in place of row and column numbers.
    marked: cells to flag, such as those where a wrong result differs from the right one.
    unknown: cells drawn as a question mark, for an exercise.
    digits: significant digits in a cell. Pointing at it shows more.
    about: for cells that no trace explains, a function from an index to an `About`.
    note: a sentence under the panel.
    row_seq: the sequence each row belongs to, when the LoD does not say (time-major or sorted rows).
        "each" means one row a sequence, in order: pooled results, boot and final states.
    col_seq: the same for the columns of a "blocks" panel.
    row_groups, col_groups: label -> size, in order, such as {"step 0": 3, "step 1": 2} or gates.
    columns: the most columns drawn, in place of the figure's.
    joined: stays beside the panel before it on the narrowest screen, as a wrong result beside the right one.
    lengths: makes a (sequences, longest, ...) array a padded batch whose padding shows its values.
    """

    name: str
    tensor: Any = None
    title: str | None = None
    role: Role = "value"
    layout: Layout = "flat"
    row_labels: Sequence[object] | None = None
    col_labels: Sequence[object] | None = None
    marked: CellSet = ()
    note: str | None = None
    row_seq: Any = None
    col_seq: Any = None
    row_groups: Mapping[str, int] | None = None
    col_groups: Mapping[str, int] | None = None
    lengths: Any = None
    unknown: CellSet = ()
    digits: int = 3
    about: Callable[[Index], About | None] | None = None
    columns: int | None = None
    joined: bool = False

    def __post_init__(self) -> None:
        for argument, value, allowed in (("role", self.role, Role), ("layout", self.layout, Layout)):
            if value not in get_args(allowed):
                raise K.InputError(f"Panel: {argument} must be one of {get_args(allowed)}, got {value!r}.")
        if self.role == "value" and self.name.startswith("grad_"):
            object.__setattr__(self, "role", "gradient")

    @property
    def per_sequence(self) -> bool:
        return isinstance(self.row_seq, str) and self.row_seq == "each"


@dataclass(frozen=True)
class Sign:
    """A symbol between two panels, such as "→", with an optional word under it."""

    symbol: str = "→"
    label: str = ""
