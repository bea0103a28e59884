"""The cells that an exercise asks for, and the page's picture without them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product
from math import prod
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.export.downloads import dense
from lodviz.figure import Figure, Panel, Sign
from lodviz.figure.panels.cells import cell_key
from lodviz.figure.panels.panel import Index
from lodviz.inputs.settings import quoted
from lodviz.lessons.scene import Scene
from lodviz.views.recurrent.picture import LanesFigure

MAX_CELLS = 24
_ASK = re.compile(r"(\w+)((?:\s*\[[0-9:, ]+\])*)")
_AXIS = re.compile(r"([0-9]{1,9})|([0-9]{0,9}):([0-9]{0,9})")


def asked_cells(scene: Scene, ask: str, rows: Sequence[int] | None = None) -> tuple[str, list[Index]]:
    """A tensor's name and its cells, from "out[2,0]", "out[1:3]" or "out[0] [4]". "out" is `rows`, or all."""
    if not (match := _ASK.fullmatch(ask)):
        raise K.InputError(f"Ask is {quoted(ask)}, but it must be a result and its cells, like out[2,0].")
    name, parts = match[1], re.findall(r"\[(.*?)\]", match[2].replace(" ", ""))
    outputs = {state[1]: row for row, state in _states(scene, name).items()}
    shape = dense(scene.tensor("out" if outputs else name)).shape
    parts = parts or [str(row) for row in rows or ()] or [":"]
    cells = [cell for part in parts for cell in _cells(name, shape, part)]
    if not 1 <= len(cells) <= MAX_CELLS:
        raise K.InputError(f"An exercise asks for 1 to {MAX_CELLS} cells. Name them, like {name}[0:2].")
    # A state's number changes with the lengths and the direction. Its row of `out` does not.
    return ("out", [(outputs.get(row, row), col) for row, col in cells]) if outputs else (name, cells)


def _cells(name: str, shape: Index, part: str) -> list[Index]:
    ranges = [range(size) for size in shape]
    for axis, text in enumerate(part.split(",")):
        if axis < len(shape) and (match := _AXIS.fullmatch(text)):
            start = int(match[1] or match[2] or 0)
            ranges[axis] = range(start, start + 1 if match[1] else int(match[3] or shape[axis]))
            if ranges[axis].stop <= shape[axis]:
                continue
        raise K.InputError(f"There is no {name}[{part}]. Its shape is {shape}, and counting starts at 0.")
    return list(islice(product(*ranges), MAX_CELLS + 1)) if prod(map(len, ranges)) else []


def values_at(tensor: Any, cells: Sequence[Index]) -> np.ndarray:
    try:
        return dense(tensor)[tuple(np.transpose(cells))].astype(float)
    except IndexError as error:
        raise K.InputError(
            "With that change, the result does not have the cells that are asked for."
        ) from error


def _states(scene: Scene, name: str) -> dict[int, tuple[str, int]]:
    """The recurrent page draws each row of `out` as a state. If `name` is that state: where each row is."""
    lanes = scene.figures[0] if scene.figures else None
    if not isinstance(lanes, LanesFigure) or name != lanes.network.states[-1]:
        return {}
    return {cell.vectors["out"].row or 0: (name, cell.place) for cell in lanes.network.cells}


def hide(
    scene: Scene, name: str, cells: Sequence[Index], given: Sequence[str]
) -> tuple[Figure, list[tuple[str, Index]]]:
    """The `given` tensors, or else the inputs, and the result with no numbers. Also the cells as drawn."""
    figure, drawn = scene.figure_with(name), [(name, cell) for cell in cells]
    inputs = figure.run.arguments if figure.run else {}
    if name in inputs or name in given:
        raise K.InputError(f"{name} is an input, which the students need to see. Ask for a result.")
    if isinstance(figure, LanesFigure):
        if name == "out":
            states = _states(scene, figure.network.states[-1])
            drawn = [(states[row][0], (states[row][1], col)) for row, col in cells if row in states]
        picture = _hide_in_lanes(figure, name, drawn)
    else:
        picture = _hide_in_panels(figure, name, cells, given)
    markup = picture.payload["markup"]
    if sum(f'data-cell="{cell_key(*each)}"' in markup for each in drawn) < len(cells):
        raise K.InputError(f"The picture does not show all of these cells of {name}. Use a smaller tensor.")
    return picture, drawn


def _hide_in_lanes(lanes: LanesFigure, name: str, drawn: Sequence[tuple[str, Index]]) -> Figure:
    vectors = [each for cell in lanes.network.cells for each in cell.vectors.values()]
    vectors += [each for lane in lanes.network.lanes for each in lane.after]
    results = {each.name for each in vectors if each.is_gradient == name.startswith("grad_")}
    return lanes.with_unknowns(results - set(lanes.run.arguments if lanes.run else ()), drawn)


def _hide_in_panels(figure: Figure, name: str, cells: Sequence[Index], given: Sequence[str]) -> Figure:
    panels = {panel.name: panel for panel in figure.panels}
    # grad_out may equal the forward result, so it is shown only when a gradient is asked for.
    backward = name in panels and panels[name].role == "gradient"
    inputs = [each for each in panels if figure.run and each in figure.run.arguments]
    given = given or [each for each in inputs if backward or panels[each].role != "gradient"]
    if not given or not panels.keys() >= {name, *given}:
        raise K.InputError(f"Choose what to Ask, and what is Given, from this picture: {', '.join(panels)}.")
    result = panels[name].tensor
    zeros = np.zeros(dense(result).shape)  # or the colours would give the numbers away
    blank = result.with_data(zeros) if isinstance(result, K.LoDTensor) else zeros
    hidden = replace(panels[name], tensor=blank, unknown=..., marked=cells, about=None, note=None)
    row: list[Panel | Sign] = [*(panels[each] for each in given), Sign("→"), hidden]
    seq = figure.seq if (other := figure.sequence_at(name, cells[0])) is None else other
    return Figure([row], seq=seq, columns=figure.columns).pointing_at(name, cells[0]).replace(point=None)
