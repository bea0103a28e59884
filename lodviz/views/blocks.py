"""What a page shows, with no Streamlit in sight."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from lodviz.figure import Figure, Run


@dataclass(frozen=True)
class Prose:
    """Our own Markdown, with $maths$. A visitor's text belongs in a plain str, which is shown literally."""

    markdown: str


@dataclass(frozen=True)
class Code:
    text: str  # Python


@dataclass(frozen=True)
class Table:
    """Columns of equal length, by heading."""

    columns: Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Stats:
    """A row of headline figures: label, then text."""

    figures: Mapping[str, str]


@dataclass(frozen=True)
class Buttons:
    """A row of buttons, by label. Each changes some settings and keeps the rest. "seq" chooses a sequence."""

    choices: Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class SequenceTable:
    """Columns with a row for each sequence, by heading. A click on a row chooses its "Sequence".

    They are computed when the table is drawn, so the answer to an edit on the picture need not wait for them.
    """

    compute: Callable[[], Mapping[str, Any]]

    @property
    def columns(self) -> Mapping[str, Any]:
        return self.compute()

    # How a heading starts, how its numbers are written, and what they mean.
    KINDS: ClassVar = (
        ("Size", "%.4g", "The square root of the sum of the squares of the sequence's numbers."),
        (
            "Share",
            "percent",
            "The sequence's part of the weight's gradient, measured along the whole gradient. Shares add up "
            "to 100%. One that is negative pulls the weight the other way.",
        ),
    )


class View:
    """What a page shows, top to bottom, and the run that its numbers came from.

    A block is a `lodviz.figure.Figure`, a Plotly figure, a str, `Prose`, `Code`, or another class here;
    a list of blocks is laid side by side, and None is skipped. The run is what Share exports as a script and
    as results. It is the first figure's, unless you give one: `run=Run(compute, arguments)`.
    """

    def __init__(self, *blocks: Any, run: Run | None = None, seq: int | None = None) -> None:
        self.blocks = [block for block in blocks if block is not None]
        flat = [each for block in self.blocks for each in (block if isinstance(block, list) else [block])]
        self.figures = [block for block in flat if isinstance(block, Figure)]
        self.seq = seq  # the sequence shown, whether or not the visitor chose it
        self.viewer: object = None  # keeps the run in `by_sequence`'s cache while this view is shown
        self.run = run or next((figure.run for figure in self.figures if figure.run), None)
