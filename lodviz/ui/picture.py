"""Keep a tab's picture up to date: with its fields, and with each action on the stage."""

from copy import copy
from dataclasses import replace
from typing import Any

from lodviz import kernels as K
from lodviz.figure import Figure
from lodviz.figure.answers import after_pointing, answer, point_of
from lodviz.inputs.choosing import chosen_by, no_such
from lodviz.inputs.gestures import Action
from lodviz.state import catalog, editing
from lodviz.state.page import Page
from lodviz.state.scenario import Scenario
from lodviz.ui import fields, visitor, warmup
from lodviz.ui.visitor import Shown, VisitorState


def update(now: VisitorState, page: Page, before: Shown | None, scenario: Scenario) -> None:
    """Show what the fields or a link say. If the page refuses it, `now.shown` stays as it was."""
    if (seq := scenario.seq) is not None and seq >= (sequences := scenario.tensor.lod.sequences):
        now.notice, now.seq, scenario = no_such(seq, sequences), None, replace(scenario, seq=None)
    if before is None or before.scenario != scenario:
        now.shown = _render(page, scenario)
    if before and before.scenario != scenario:
        now.notice = ""
        if (before.scenario.source, before.scenario.seq) != (scenario.source, scenario.seq):
            now.window = None
        if before.scenario.seq != scenario.seq or not _in_reach(now):
            now.point = None
    _apply_pointing(now, page)


def act(now: VisitorState, index: int, action: Action) -> None:
    """Carry out an action on one of the page's figures. One that is refused changes nothing."""
    assert now.shown
    page, before, figure = catalog.load(now.page), now.shown.scenario, now.shown.view.figures[index]
    if "window" in action:
        now.point, now.window = None, after_pointing(figure, action).window
    elif "point" in action:
        point = point_of(action)
        now.point = point if point and figure.has_cell(*point) else None
    elif "name" in action:
        if "cell" in action and action["name"] == "x" and figure.excerpt:
            action = {**action, "cell": figure.excerpt.in_batch(*action["cell"])}
        scenario, added = editing.edited(page, before, figure.tensors, action)
        shown = _render(page, scenario)
        if scenario.source != before.source:
            visitor.use(scenario.source)
        changed = {name: entry for name, entry in scenario.entries.items() if entry != before.entries[name]}
        fields.store().update({f"{page.name}.{name}": entry for name, entry in changed.items()})
        now.shown, now.seq = shown, scenario.seq if page.by_sequence else None
        if added is not None:
            now.point = "x", (added, 0)
        elif not _in_reach(now):
            now.point = None
    else:
        seq = chosen_by(action, before.batch, now.shown.view.seq)
        now.shown, now.seq, now.point, now.window = _render(page, replace(before, seq=seq)), seq, None, None
    now.notice = ""
    _apply_pointing(now, page, chooses=True)


def answer_for(now: VisitorState, index: int) -> dict[str, Any]:
    assert now.shown
    page, scenario, view = catalog.load(now.page), now.shown.scenario, now.shown.view
    # A lesson's banner needs the room, and its tensors are drawn whole.
    chooses = page.by_sequence and page.reads_tensor(scenario) and not (now.lesson and view.seq is None)
    return answer(view.figures[index], scenario.batch if chooses and not index else None, view.seq)


def upcoming(now: VisitorState, index: int, direction: int) -> dict[str, Any] | None:
    """The answer to one more step through the sequences. It is sent ahead, so that the step shows at once."""
    assert now.shown
    seq, sequences, after = now.shown.view.seq, now.shown.scenario.tensor.lod.sequences, copy(now)
    if seq is None:
        return None
    try:
        act(after, index, {"seq": (seq + direction) % sequences})
    except K.Refusal:  # it is shown if the step is really taken
        return None
    return answer_for(after, index)


def _render(page: Page, scenario: Scenario) -> Shown:
    with warmup.backend_for(scenario.tensor):
        view = page.render(scenario)
    for index, figure in enumerate(view.figures):
        inputs = figure.run.inputs if figure.run else {}
        editable = editing.editable(page, scenario, figure.tensors, inputs, bool(figure.excerpt))
        view.figures[index] = figure.replace(editable=editable)
    return Shown(page.name, scenario, view)


def _in_reach(now: VisitorState) -> bool:
    """Whether the cell pointed at is still there, in the sequence shown."""
    figures, point = now.shown.view.figures if now.shown else [], now.point
    return any(point and each.has_cell(*point) and each.sequence_at(*point) is None for each in figures)


def _apply_pointing(now: VisitorState, page: Page, chooses: bool = False) -> None:
    """Move the figures to the window and the cell pointed at. A cell of another sequence chooses that one."""
    assert now.shown
    if now.point:
        figure = next((each for each in now.shown.view.figures if each.has_cell(*now.point)), None)
        if figure is None:
            name, cell = now.point
            now.notice = f"This link points at {name}{list(cell)}, but the picture has no such cell."
            now.point = None
        elif (chooses or now.seq is None) and (seq := figure.sequence_at(*now.point)) is not None:
            now.shown, now.seq = _render(page, replace(now.shown.scenario, seq=seq)), seq
            now.window = None if chooses else now.window
    now.shown.view.figures[:] = [_pointed(figure, now) for figure in now.shown.view.figures]


def _pointed(figure: Figure, now: VisitorState) -> Figure:
    """A figure that needs no change is returned itself, so that it is not drawn again."""
    point = now.point if now.point and figure.has_cell(*now.point) else None
    large, window = now.presenter and not now.lesson, now.window or figure.window
    if (figure.point, figure.large, figure.window) == (point, large, window):
        return figure
    figure = figure.replace(point=None, large=large).at(window)
    figure = figure.pointing_at(*point) if point else figure
    if figure.window != window:
        now.window = figure.window
    return figure
