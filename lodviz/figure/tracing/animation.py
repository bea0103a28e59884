"""Animations: a figure's cells lit, hidden and moved one frame at a time. The browser plays them alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from lodviz import kernels as K

from ..panels.cells import Cells, cell_key, select
from ..panels.panel import CellSet, Index
from ..style.text import count, listed, printable, shorten
from .arithmetic import Step

MAX_FRAMES = 120


@dataclass(frozen=True)
class Frame:
    """One step of an animation. Each mapping goes from a panel's name to some of its cells.

    makes: cells that appear in this frame, and are blank in those before it. With a trace, whatever they
        read lights up, blocked taps are crossed out, and cells that are mere copies fly into place.
    focus, blocked, hidden: cells to light, cross out or blank in this frame only.
    moves: (from name, from row, to name, to row) for rows to fly, when the trace does not say so itself.
    arrows: False lets copies fly without leaving arrows, where many would cross.
    """

    caption: str
    focus: Mapping[str, CellSet] = field(default_factory=dict)
    hidden: Mapping[str, CellSet] = field(default_factory=dict)
    blocked: Mapping[str, CellSet] = field(default_factory=dict)
    makes: Mapping[str, CellSet] = field(default_factory=dict)
    moves: Sequence[tuple[str, int, str, int]] = ()
    arrows: bool = True


@dataclass(frozen=True)
class Sweep:
    """A frame for each drawn row of one result, such as row_conv's window sliding down.

    `caption(row)` replaces the caption worked out from the trace.
    """

    name: str
    reverse: bool = False
    caption: Callable[[int], str] | None = None


@dataclass(frozen=True)
class Shot:
    """A frame for a `Drawing`, whose cells are named by their keys. `scene` is for its own script."""

    caption: str
    makes: Sequence[str] = ()
    focus: Sequence[str] = ()
    scene: Mapping[str, Any] = field(default_factory=dict)

    def scripted(self) -> dict[str, Any]:
        cells = {
            "makes": list(self.makes),
            "focus": list(self.focus),
            "blocked": [],
            "hidden": [],
            "moves": [],
        }
        return {"caption": printable(shorten(self.caption, 400)), "arrows": False, **cells, **self.scene}


def script_frames(
    frames: Iterable[Frame | Sweep], panels: list[Cells], steps: Mapping[str, Step]
) -> list[dict[str, Any]]:
    """The frames as the browser wants them: lists of the keys of drawn cells."""
    drawn: dict[str, dict[Index, None]] = {}
    for cells in panels:
        drawn.setdefault(cells.matrix.panel.name, {}).update(dict.fromkeys(cells.indices))

    def keys(name: str, cells: CellSet) -> list[str]:
        if name not in drawn:
            raise K.InputError(f"Figure: a frame names {name!r}, but the panels are {list(drawn)}.")
        return [cell_key(name, index) for index in select(cells, drawn[name])]

    def expand() -> Iterator[Frame]:
        for frame in frames:
            if isinstance(frame, Frame):
                yield frame
                continue
            keys(frame.name, ())
            yield from _sweep(
                frame, next(cells for cells in panels if cells.matrix.panel.name == frame.name), steps
            )

    animation = []
    for frame in islice(expand(), MAX_FRAMES + 1):
        shot: dict[str, Any] = {"caption": printable(shorten(frame.caption, 400)), "arrows": frame.arrows}
        for kind in ("makes", "focus", "blocked", "hidden"):
            shot[kind] = [key for name, cells in getattr(frame, kind).items() for key in keys(name, cells)]
        shot["moves"] = [
            pair
            for source, row, target, to_row in islice(frame.moves, 1000)
            for pair in zip(keys(source, [row]), keys(target, [to_row]))
        ]
        animation.append(shot)
    if len(animation) > MAX_FRAMES:
        animation[-1]["caption"] = f"The animation stops here: only its first {MAX_FRAMES} steps are shown."
    return animation


def _sweep(sweep: Sweep, cells: Cells, steps: Mapping[str, Step]) -> Iterator[Frame]:
    matrix, window = cells.matrix, cells.window
    for row in reversed(window.rows) if sweep.reverse else window.rows:
        indices = [matrix.index(row, col) for col in window.cols]
        made = [steps.get(cell_key(sweep.name, index), {}) for index in indices]
        label = None if (seq := matrix.seq(row)) is None else matrix.labels[seq]
        caption = sweep.caption(row) if sweep.caption else _describe(sweep.name, row, label, made)
        yield Frame(caption, makes={sweep.name: indices})


def _describe(name: str, row: int, label: str | None, made: list[Step]) -> str:
    """'Row 1 of out (sequence A) reads x row 1 and filter row 0. A boundary blocks x row 2.'"""
    reads, blocked = (
        _rows([key for step in made for key in step.get(kind, ())]) for kind in ("reads", "blocked")
    )
    caption = f"Row {row} of {name}" + ("" if label is None else f" (sequence {label})")
    return (
        caption
        + (f" reads {reads}." if reads else ".")
        + (f" A boundary blocks {blocked}." if blocked else "")
    )


def _rows(keys: list[str]) -> str:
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
