"""The colours and sequence labels that the grid and the Plotly charts share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plotly.graph_objects import Figure as Chart

# Okabe and Ito's colour-blind-safe set, with its yellow and black replaced by an olive and a brown,
# which show on both a white and a dark page.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999933", "#8C613C")
NEUTRAL = "#8A93A3"
NEGATIVE = "#7B61E0"
POSITIVE = "#E5483D"
# Clear at zero, so that it needs no dark variant. Use it with zmid=0.
DIVERGING = ((0.0, NEGATIVE), (0.5, "rgba(138,147,163,0.08)"), (1.0, POSITIVE))

RULE = "rgba(138,147,163,0.25)"

_DARK = {"#0072B2", "#8C613C"}


def sequence_colour(seq: int) -> str:
    """The colour of sequence number `seq`. Colours repeat; labels never do."""
    return PALETTE[seq % len(PALETTE)]


def sequence_label(seq: int, total: int = 0) -> str:
    """A letter for sequence number `seq`. In a batch of more than 26, the number itself.

    >>> sequence_label(1, total=26), sequence_label(1, total=27), sequence_label(200)
    ('B', '1', '200')
    """
    return chr(ord("A") + seq) if seq < 26 and total <= 26 else str(seq)


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels and colours of a batch of `total` sequences. `labels[seq]` is a label.

    A picture of only some sequences counts them from 0, and `numbers` has their numbers in the batch.
    """

    total: int = 0
    numbers: Any = None

    def number(self, seq: int) -> int:
        return int(seq if self.numbers is None else self.numbers[seq])

    def __getitem__(self, seq: int) -> str:
        return sequence_label(self.number(seq), self.total)

    def colour(self, seq: int) -> str:
        return sequence_colour(self.number(seq))

    def named(self, seq: int) -> str:
        """A sequence in a sentence.

        >>> Labels(3).named(1), Labels(270).named(199)
        ('sequence 1 (B)', 'sequence 199')
        """
        return f"sequence {self.number(seq)}" + f" ({self[seq]})" * self[seq].isalpha()


def ink_on(colour: str) -> str:
    """Black or white, whichever can be read on a solid patch of a palette colour."""
    return "#FFFFFF" if colour in _DARK else "#000000"


def style_chart(chart: "Chart", height: int = 320) -> "Chart":
    """Give a Plotly chart the grid's look, in place. The text colour is left to the page's theme."""
    chart.update_layout(
        colorway=PALETTE,
        height=height,
        font_size=15,
        margin={"l": 10, "r": 10, "t": 70 if chart.layout.title.text else 36, "b": 10},
        legend={"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "font_size": 14},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
    )
    for update_axes in (chart.update_xaxes, chart.update_yaxes):
        update_axes(gridcolor=RULE, zerolinecolor=NEUTRAL, automargin=True, tickfont_size=14)
    return chart
