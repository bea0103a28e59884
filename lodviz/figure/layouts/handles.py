"""The handles that move a boundary or add one. static/handles.js listens to them."""

from collections.abc import Callable, Mapping

from lodviz import kernels as K

from ..panels.matrix import Ints
from ..style.canvas import INK, Canvas, Drawing, element, text
from ..style.look import Labels
from ..style.text import text_width
from .outline import outline

REACH = 24  # how many places one drag can move a boundary
STRIP_WIDTH, STRIP_ROWS = 680, 32


def pill_width(offset: int) -> float:
    return text_width(str(offset), 15) + 15


def draw_handles(
    owner: str,
    offsets: Ints,
    boundaries: Mapping[int, float],
    gaps: Mapping[int, float],
    pitch: float,
    at: Callable[[float], tuple[float, float]],
    line: float = 0,
) -> str:
    """One level's handles. `owner` is the tensor's name and the level's depth from the innermost: "x 0".

    `boundaries` has the place of each that is in sight, by its index. `gaps` has that of each offset which a
    boundary could take. Further gaps are `pitch` apart. `at` turns a place into the centre of its handle.
    `line` is the length of the boundary's line, to the left of the handle, by which it can also be dragged.
    """
    markup, upright = "", at(0)[0] == at(1)[0]
    for offset, place in gaps.items():
        if all(
            abs(place - other) > (20 if upright else pill_width(offset) / 2 + 7)
            for other in boundaries.values()
        ):
            plus = element("circle", r=11, fill_opacity=0) + element(
                "path", d="M-4 0h8M0-4v8", stroke=INK, stroke_width=2
            )
            plus += element("title", "Add a boundary here")
            markup += element("g", plus, data_gap=f"{owner} {offset}", transform=_moved(*at(place)))
    for index, place in boundaries.items():
        if not 0 < index < len(offsets) - 1:
            continue
        low, offset, high = offsets[index - 1 : index + 2].tolist()
        reach = range(max(low, offset - REACH), min(high, offset + REACH) + 1)
        stops = [gaps[to] - place if to in gaps and to != offset else (to - offset) * pitch for to in reach]
        half = pill_width(offset) / 2
        shapes = element(
            "rect",
            x=-half,
            y=-10.5,
            width=2 * half,
            height=21,
            rx=10.5,
            class_="grip",
            stroke=INK,
            stroke_width=2,
            fill_opacity=0.08,
        )
        arrows = (
            "M-4-12.5h8l-4-4ZM-4 12.5h8l-4 4Z"
            if upright
            else f"M{-half - 2:g}-4v8l-4-4ZM{half + 2:g}-4v8l4-4Z"
        )
        shapes += element("path", d=arrows)
        shapes += element(
            "path",
            d=f"M{-line:g}-5H0v10H{-line:g}ZM{-half - 4:g}-15H{half + 4:g}v30H{-half - 4:g}Z",
            fill_opacity=0,
        )
        handle = element(
            "g",
            shapes,
            data_boundary=f"{owner} {index}",
            data_stops=" ".join([str(reach.start), *(f"{stop:g}" for stop in stops)]),
            fill=INK,
            tabindex=0,
            role="slider",
            aria_label=f"Boundary {index} of {owner.rpartition(' ')[0]}"
            + ", outer level" * (not owner.endswith(" 0")),
            aria_orientation="vertical" if upright else "horizontal",
            aria_valuemin=str(low),
            aria_valuenow=str(offset),
            aria_valuemax=str(high),
        )
        markup += element("g", handle, transform=_moved(*at(place)))
    return markup


def _moved(x: float, y: float) -> str:
    return f"translate({x:g} {y:g})"


def draw_strip(name: str, lod: K.LoD, seq: int | None) -> Drawing:
    """A tensor's rows from left to right, with their boundaries, for a picture with no flat panel."""
    canvas, offsets = Canvas(Labels(lod.sequences)), lod.offsets
    first = max(min(int(offsets[seq or 0]) - 4, lod.rows - STRIP_ROWS), 0)
    rows = range(first, min(first + STRIP_ROWS, lod.rows))
    pitch, pill = min(STRIP_WIDTH / max(len(rows), 1), 64), pill_width(rows.stop)
    canvas.label(2, 16, title := f"offsets of {name}", 13, "start")
    x = text_width(title, 13) + pill / 2 + 10
    boundaries: dict[int, float] = {}
    gaps: dict[int, float] = {}
    for branch in outline([offsets], rows):
        width = max(pitch * len(branch.rows), pill + 12)
        gaps |= {row: x + width * at / len(branch.rows) for at, row in enumerate(branch.rows)}
        canvas.box(
            x,
            9,
            width,
            14,
            fill=canvas.labels.colour(branch.first),
            fill_opacity=0.35 if branch.rows else 0.08,
        )
        boundaries |= {branch.first: x} if branch.opens else {}
        x += width
        boundaries |= {branch.last + 1: x} if branch.closes else {}
    for index, place in boundaries.items():
        half = pill_width(offsets[index]) / 2
        canvas.box(
            place - half,
            5.5,
            2 * half,
            21,
            rx=10.5,
            style="fill:var(--paper)",
            stroke=INK,
            stroke_opacity=0.6,
        )
        canvas.over.append(text(place, 16, str(offsets[index]), 15, font_weight=700))
    handles = draw_handles(
        f"{name} 0", offsets, boundaries, gaps | {rows.stop: x}, pitch, lambda place: (place, 16)
    )
    return Drawing(canvas.markup() + handles, x + pill / 2 + 8, 32, f"The boundaries of {name}")
