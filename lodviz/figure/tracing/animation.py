"""Animations: a figure's cells lit, hidden and moved one frame at a time. The browser plays them alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from lodviz import kernels as K

from ..panels.cells import Cells, cell_key, select
from ..panels.panel import CellSet
from ..style.text import count, listed, printable, shorten
from .arithmetic import CellFacts

MAX_FRAMES = 120
Scripted = dict[str, Any]


@dataclass(frozen=True)
class Frame:
    """One step of an animation. Each mapping goes from a panel's name to some of its cells.

    makes: cells that appear in this frame, and are blank in those before it. With a trace, whatever they
        read lights up, blocked taps are crossed out, and cells that are mere copies fly into place.
    focus: cells to light in this frame only.
    """

    caption: str
    focus: Mapping[str, CellSet] = field(default_factory=dict)
    makes: Mapping[str, CellSet] = field(default_factory=dict)


@dataclass(frozen=True)
class Sweep:
    """A frame for each drawn row of one result, such as row_conv's window sliding down.

    `caption(row)` replaces the caption worked out from the trace.
    """

    name: str
    caption: Callable[[int], str] | None = None


def script_frame(caption: str, makes: Sequence[str] = (), focus: Sequence[str] = (), **more: Any) -> Scripted:
    """A frame as the browser wants it, with cells named by their keys. `more` is for static/lanes.js."""
    return {"caption": printable(shorten(caption, 400)), "makes": list(makes), "focus": list(focus), **more}


def script_frames(
    frames: Iterable[Frame | Sweep], panels: list[Cells], steps: Mapping[str, CellFacts]
) -> list[Scripted]:
    """The frames, with only the cells that are drawn."""
    drawn = {cells.matrix.panel.name: cells for cells in reversed(panels)}

    def panel(name: str) -> Cells:
        if name not in drawn:
            raise K.InputError(f"Figure: a frame names {name!r}, but the panels are {list(drawn)}.")
        return drawn[name]

    def keys(named: Mapping[str, CellSet]) -> list[str]:
        return [cell_key(name, at) for name in named for at in select(named[name], panel(name).indices)]

    expanded = chain.from_iterable(
        [each] if isinstance(each, Frame) else _sweep(each, panel(each.name), steps) for each in frames
    )
    animation = [
        script_frame(frame.caption, keys(frame.makes), keys(frame.focus))
        for frame in islice(expanded, MAX_FRAMES + 1)
    ]
    if len(animation) > MAX_FRAMES:
        animation[-1]["caption"] = f"The animation stops here: only its first {MAX_FRAMES} steps are shown."
    return animation


def _sweep(sweep: Sweep, cells: Cells, steps: Mapping[str, CellFacts]) -> Iterator[Frame]:
    matrix, window = cells.matrix, cells.window
    for row in window.rows:
        indices = [matrix.index(row, col) for col in window.cols]
        made = [steps.get(cell_key(sweep.name, index), {}) for index in indices]
        label = None if (seq := matrix.seq(row)) is None else matrix.labels[seq]
        caption = sweep.caption(row) if sweep.caption else _describe(sweep.name, row, label, made)
        yield Frame(caption, makes={sweep.name: indices})


def _describe(name: str, row: int, label: str | None, made: list[CellFacts]) -> str:
    """'Row 1 of out (sequence A) reads x row 1 and filter row 0. A boundary blocks x row 2.'"""
    caption = f"Row {row} of {name}" + ("" if label is None else f" (sequence {label})")
    reads = _rows(key for step in made for key in step.get("reads", ()))
    blocked = _rows(key for step in made for key in step.get("blocked", ()))
    caption += f" reads {reads}." if reads else "."
    return f"{caption} A boundary blocks {blocked}." if blocked else caption


def _rows(keys: Iterable[str]) -> str:
    """'x rows 1–2 and filter row 0', from cell keys."""
    named: dict[str, set[str]] = {}
    for name, _, index in (key.rpartition("[") for key in keys):
        named.setdefault(name, set()).add(index[:-1].partition(",")[0])
    phrases = []
    for name, firsts in named.items():
        rows = sorted(int(row) for row in firsts if row)
        if len(rows) <= 1:
            phrases.append(f"{name} row {rows[0]}" if rows else name)
        elif rows[-1] - rows[0] + 1 == len(rows):
            phrases.append(f"{name} rows {rows[0]}–{rows[-1]}")
        else:
            phrases.append(f"{count(len(rows), 'row')} of {name}")
    return listed(phrases)
