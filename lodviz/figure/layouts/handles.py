"""The handles that move a boundary or add one. static/handles.js listens to them."""

from collections.abc import Callable, Mapping

from lodviz import kernels as K

from ..panels.matrix import Ints
from ..style.canvas import INK, Canvas, Drawing, element, moved, rect
from ..style.look import Labels
from ..style.text import text_width
from .outline import outline

REACH = 24  # how many places one drag can move a boundary
STRIP_WIDTH, STRIP_ROWS = 680, 32
_PLUS = (
    '<circle r="11" fill-opacity="0"></circle><title>Add a boundary here</title>'
    f'<path d="M-4 0h8M0-4v8" stroke="{INK}" stroke-width="2"></path>'
)


def pill_width(offset: int) -> float:
    return text_width(str(offset), 15) + 15


def _grip(half: float, upright: bool, line: float) -> str:
    """A ring around an offset, an arrow on each side of it, and a clear area that takes the pointer."""
    style = {"stroke": INK, "stroke_width": 2, "fill_opacity": 0.08}
    ring = rect(-half, -10.5, 2 * half, 21, rx=10.5, class_="grip", **style)
    up_and_down = "M-4-12.5h8l-4-4ZM-4 12.5h8l-4 4Z"
    sideways = f"M{-half - 2:g}-4v8l-4-4ZM{half + 2:g}-4v8l4-4Z"
    area = f"M{-line:g}-5H0v10H{-line:g}ZM{-half - 4:g}-15H{half + 4:g}v30H{-half - 4:g}Z"
    arrows = element("path", d=up_and_down if upright else sideways)
    return ring + arrows + element("path", d=area, fill_opacity=0)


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
    name, _, depth = owner.rpartition(" ")
    for offset, place in gaps.items():
        clearance = 20 if upright else pill_width(offset) / 2 + 7
        if all(abs(place - other) > clearance for other in boundaries.values()):
            markup += moved(_PLUS, *at(place), data_gap=f"{owner} {offset}")
    for index, place in boundaries.items():
        if not 0 < index < len(offsets) - 1:
            continue
        low, offset, high = offsets[index - 1 : index + 2].tolist()
        reach = range(max(low, offset - REACH), min(high, offset + REACH) + 1)
        stops = [gaps[to] - place if to in gaps and to != offset else (to - offset) * pitch for to in reach]
        handle = element(
            "g",
            _grip(pill_width(offset) / 2, upright, line),
            data_boundary=f"{owner} {index}",
            data_stops=" ".join([str(reach.start), *(f"{stop:g}" for stop in stops)]),
            fill=INK,
            tabindex=0,
            role="slider",
            aria_label=f"Boundary {index} of {name}" + ", outer level" * (depth != "0"),
            aria_orientation="vertical" if upright else "horizontal",
            aria_valuemin=str(low),
            aria_valuenow=str(offset),
            aria_valuemax=str(high),
        )
        markup += moved(handle, *at(place))
    return markup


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
        colour = canvas.labels.colour(branch.first)
        canvas.box(x, 9, width, 14, fill=colour, fill_opacity=0.35 if branch.rows else 0.08)
        boundaries |= {branch.first: x} if branch.opens else {}
        x += width
        boundaries |= {branch.last + 1: x} if branch.closes else {}
    on_paper = {"style": "fill:var(--paper)", "stroke": INK, "stroke_opacity": 0.6}
    for index, place in boundaries.items():
        half = pill_width(offsets[index]) / 2
        canvas.box(place - half, 5.5, 2 * half, 21, rx=10.5, **on_paper)
        canvas.label(place, 16, str(offsets[index]), 15, bold=True)
    gaps[rows.stop] = x
    handles = draw_handles(f"{name} 0", offsets, boundaries, gaps, pitch, lambda place: (place, 16))
    return Drawing(canvas.markup() + handles, x + pill / 2 + 8, 32, f"The boundaries of {name}")
