"""What Python sends to the stage, static/stage.js, in the app and in a notebook alike."""

from typing import Any

from lodviz.inputs.gestures import Action
from lodviz.inputs.sources import Batch

from .figure import Figure
from .panels.chosen import fits
from .panels.panel import Cell
from .style.look import Labels, ink_on
from .style.text import count, shorten

_WINDOW = ("first_row", "first_col", "first_step")


def point_of(action: Action) -> Cell | None:
    return action["point"] and (str(action["point"][0]), tuple(map(int, action["point"][1])))


def after_pointing(figure: Figure, action: Action) -> Figure:
    """The figure after an action that points at a cell, at none, or moves the window."""
    if "window" in action:
        window = [int(action["window"].get(name, first)) for name, first in zip(_WINDOW, figure.window)]
        return figure.at(window).replace(point=None)
    return figure.pointing_at(*point) if (point := point_of(action)) else figure.replace(point=None)


def answer(figure: Figure, batch: Batch | None = None, seq: int | None = None) -> dict[str, Any]:
    """The picture and the bar above it. With a `batch`, the bar offers a choice of its sequences."""
    sliders = {}
    if 'data-down="' not in figure.payload["markup"]:  # no overview can move the window
        ranges = zip(_WINDOW, figure.window, (*figure.window_range, figure.last_step))
        sliders = {name: {"max": last, "value": first} for name, first, last in ranges if last}
    return figure.payload | {"sliders": sliders, "chooser": batch and _chooser(batch, seq)}


def _chooser(batch: Batch, seq: int | None) -> dict[str, Any] | None:
    lod = batch.tensor.lod
    if not lod.sequences:
        return None
    chooser = {"seq": seq, "count": lod.sequences, "ids": bool(batch.seq_labels), "whole": fits(lod)}
    if seq is None:
        return chooser | {"about": "or click a letter"}
    labels, (start, end) = Labels(lod.sequences), lod.offsets[seq : seq + 2].tolist()
    about = f"{shorten(batch.seq_labels[seq], 40)} · " if batch.seq_labels else ""
    about += f"{count(end - start, 'step')} from row {start:,}" if end > start else "empty"
    colour = labels.colour(seq)
    return chooser | {"label": labels[seq], "colour": colour, "ink": ink_on(colour), "about": about}
