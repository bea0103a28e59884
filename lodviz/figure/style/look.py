"""The colours and sequence labels that the grid and the Plotly charts share."""

from typing import TYPE_CHECKING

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


def sequence_label(seq: int) -> str:
    """The name of sequence number `seq`, counted like a spreadsheet's columns.

    >>> [sequence_label(seq) for seq in (0, 25, 26, 702)]
    ['A', 'Z', 'AA', 'AAA']
    """
    label = ""
    while seq >= 0:
        label = chr(ord("A") + seq % 26) + label
        seq = seq // 26 - 1
    return label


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
