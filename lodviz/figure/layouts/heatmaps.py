"""One sequence over its steps: a heatmap of each tensor, side by side, with its columns as lines below."""

import base64
import html
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..panels.cells import largest
from ..style.look import NEGATIVE, NEUTRAL, POSITIVE, RULE, sequence_colour, sequence_label
from ..style.text import number, printable, shorten

MAX_TILES = 6_000  # in one heatmap; past that, a tile stands for a block of cells
MAX_STEPS = 400
MAX_LINES, MAX_POINTS = 16, 1_000
_GAP = 0.075  # between heatmaps, as a part of the width
_HEADING, _LINES, _STEP_AXIS = 22, 64, 56  # pixels of height, besides the heatmap's own


class Strip(NamedTuple):
    """A sequence's (steps, columns) values of one tensor."""

    name: str
    values: np.ndarray
    col_labels: Sequence[str] | None = None
    gradient: bool = False


def heatmaps(strips: Sequence[Strip], seq: int, first_row: int) -> dict[str, Any]:
    """A Plotly figure as plain data. Each trace's `meta` says which cell of the whole tensor a point is."""
    tall = min(max(16 * max(strip.values.shape[1] for strip in strips), 32), 192)
    # Margins are worked out here: Plotly's own way is to draw the chart, measure it, and draw it again.
    longest = max(4, *(len(name) for name in _names(strips[0], _block(strips[0].values.shape)[1])))
    layout: dict[str, Any] = {
        "height": _HEADING + tall + _LINES + _STEP_AXIS,
        "margin": {
            "l": min(16 + 7 * longest, 110),
            "r": 10,
            "t": _HEADING + 14 * any(_block(strip.values.shape) != (1, 1) for strip in strips),
            "b": _STEP_AXIS,
        },
        "showlegend": False,
        "dragmode": False,
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "annotations": [],
        "font": {"size": 13},
    }
    data, split = [], 1 - tall / (tall + _LINES)
    for place, strip in enumerate(strips):
        left = place * (1 + _GAP) / len(strips)
        across = [left, min(left + (1 + _GAP) / len(strips) - _GAP, 1)]
        x, upper, lower = _id("x", place + 1), _id("y", 2 * place + 1), _id("y", 2 * place + 2)
        tiles, (steps, cols) = _in_blocks(strip.values)
        names = _names(strip, cols)
        common = {"xaxis": x, "meta": {"name": strip.name, "row": first_row, "cols": cols}}
        data.append(_heatmap(strip, tiles, steps, names, seq) | common | {"yaxis": upper})
        data.append(_lines(strip, tiles, steps, names, seq) | common | {"yaxis": lower})
        axis = {"fixedrange": True, "tickfont": {"size": 12}, "gridcolor": RULE, "automargin": False}
        # Only the leftmost labels can be cut off, so only they are measured.
        upright = axis | {"anchor": x, "automargin": not place, "ticklabeloverflow": "allow"}
        layout[f"xaxis{x[1:]}"] = axis | {
            "domain": across,
            "anchor": lower,
            "range": [-steps / 2, (len(tiles) - 0.5) * steps],
            "title": {"text": f"step of {sequence_label(seq)}", "standoff": 14, "font": {"size": 12}},
            "dtick": 1 if len(strip.values) < 8 else None,
        }
        layout[f"yaxis{upper[1:]}"] = upright | {
            "domain": [split, 1],
            "type": "category",
            "autorange": "reversed",
            "showgrid": False,
            "showticklabels": not place or max(map(len, names)) < 5,  # there is room for long ones once
        }
        layout[f"yaxis{lower[1:]}"] = upright | {"domain": [0, split - 0.04], "nticks": 4}
        heading = {
            "xref": "paper",
            "yref": "paper",
            "x": left,
            "y": 1,
            "xanchor": "left",
            "yanchor": "bottom",
        }
        text = _heading(strip, tiles, steps * cols)
        layout["annotations"].append(heading | {"text": text, "showarrow": False, "align": "left"})
    return {"data": data, "layout": layout}


def _packed(values: np.ndarray) -> dict[str, str]:
    """An array as Plotly's JavaScript takes it, NaN and all."""
    numbers = base64.b64encode(values.astype("<f8").tobytes()).decode()
    return {"dtype": "f8", "bdata": numbers, "shape": ", ".join(map(str, values.shape))}


def _id(axis: str, place: int) -> str:
    return axis if place == 1 else f"{axis}{place}"


def _block(shape: tuple[int, ...]) -> tuple[int, int]:
    """How many steps and columns one tile stands for."""
    n_steps, n_cols = shape
    steps = math.ceil(n_steps / min(MAX_STEPS, max(MAX_TILES // n_cols, math.isqrt(MAX_TILES))))
    return steps, math.ceil(n_cols / min(MAX_STEPS, MAX_TILES // math.ceil(n_steps / steps)))


def _in_blocks(values: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """At most MAX_TILES values, each the one furthest from zero in its block, and a block's size."""
    (n_steps, n_cols), (steps, cols) = values.shape, _block(values.shape)

    def extreme(pick: np.ufunc) -> np.ndarray:
        down = pick.reduceat(values, np.arange(0, n_steps, steps), axis=0)
        return pick.reduceat(down, np.arange(0, n_cols, cols), axis=1).astype(np.float64)

    low, high = extreme(np.fmin), extreme(np.fmax)
    return np.where(high >= -low, high, low), (steps, cols)


def _names(strip: Strip, cols: int) -> list[str]:
    """A label for each band of columns. Plotly merges equal ones and reads them as HTML."""
    firsts = range(0, strip.values.shape[1], cols)
    if strip.col_labels is None:
        return [str(col) for col in firsts]
    names = [html.escape(printable(shorten(strip.col_labels[col], 14)), quote=False) for col in firsts]
    return names if len(set(names)) == len(names) else [f"{col}: {n}" for col, n in zip(firsts, names)]


def _heading(strip: Strip, tiles: np.ndarray, block: int) -> str:
    finite = tiles[np.isfinite(tiles)]
    extent = f"{number(finite.min())} to {number(finite.max())}" if finite.size else "no finite value"
    if finite.size and finite.min() == finite.max():
        extent = f"all {number(finite.max())}"
    blocks = f"<br>each tile the largest of {block:,}" * (block > 1)
    return f"<b>{html.escape(strip.name)}</b>  {extent}{blocks}"


def _scale(negative: str, positive: str) -> list[tuple[float, str]]:
    """Each colour fades toward zero but keeps its hue, so that the sign of a small value can be seen."""
    stops = [
        (0, negative, 0.9),
        (0.499, negative, 0.1),
        (0.5, NEUTRAL, 0.06),
        (0.501, positive, 0.1),
        (1, positive, 0.9),
    ]
    return [
        (at, "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), alpha)) for at, colour, alpha in stops
    ]


def _heatmap(strip: Strip, tiles: np.ndarray, steps: int, names: list[str], seq: int) -> dict[str, Any]:
    limit = largest(tiles) or 1.0
    return {
        "type": "heatmap",
        "z": _packed(tiles.T),
        "x0": 0,
        "dx": steps,
        "y": names,
        "zmin": -limit,
        "zmax": limit,
        "colorscale": _scale(NEGATIVE, POSITIVE) if strip.gradient else _scale(NEUTRAL, sequence_colour(seq)),
        "showscale": False,
        "hovertemplate": f"{html.escape(strip.name)}, step %{{x}}, column %{{y}}: %{{z:.4g}}<extra></extra>",
    }


def _lines(strip: Strip, tiles: np.ndarray, steps: int, names: list[str], seq: int) -> dict[str, Any]:
    """Every column in one trace, with a gap after each. Of many columns, the highest and the lowest value."""
    if len(names) > 2 and (len(names) > MAX_LINES or tiles.size > MAX_POINTS):
        tiles = np.column_stack([np.fmax.reduce(tiles, axis=1), np.fmin.reduce(tiles, axis=1)])
        labels, bands = ["highest", "lowest"], [0, 0]
    else:
        labels, bands = [f"column {name}" for name in names], list(range(len(names)))
    points = len(tiles) + 1
    return {
        "type": "scatter",
        "mode": "lines+markers" if tiles.size < 16 or len(tiles) == 1 else "lines",
        "x": np.tile(np.arange(points) * steps, len(labels)).tolist(),
        "y": _packed(np.vstack([tiles, np.full(len(labels), np.nan)]).T.ravel()),
        "text": np.repeat(labels, points).tolist(),
        "customdata": np.repeat(bands, points).tolist(),
        "line": {"color": POSITIVE if strip.gradient else sequence_colour(seq), "width": 1.5},
        "opacity": 1 if len(labels) < 4 else 0.7,
        "hovertemplate": f"{html.escape(strip.name)}, step %{{x}}, %{{text}}: %{{y:.4g}}<extra></extra>",
    }
