"""The stage in Streamlit: a component that shows a figure, and Python's answer to each action on it."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import streamlit as st

from lodviz.figure import Figure, page
from lodviz.figure.answers import after_pointing, answer
from lodviz.inputs.gestures import Action
from lodviz.state import catalog
from lodviz.ui import address, browser, picture, visitor
from lodviz.ui.messages import guard, wording

_component = st.components.v2.component(
    "lodviz_stage",
    css=page.stylesheet(),
    js=page.script((files(__package__) / "stage.js").read_text(encoding="utf-8")),
)


@dataclass
class _Stage:
    page: str
    shows: Figure | int  # a figure of its own, or else the index of one in the page's view
    answers: int = 0  # the number of the last action
    refusal: str = ""  # why that was refused, if it was
    direction: int = 0  # 1 or -1, if that was a step through the sequences


def show_figure(shows: Figure | int, key: str) -> None:
    """Draw one of the figures of the page's view, by its index, or else a figure that is no part of it.

    An action on the first kind changes what the whole page is about. The second can only be looked through.
    """
    with browser.connection().lock, guard():
        stages, name = browser.kept("stages", dict), visitor.current().page
        for left in [other for other, stage in stages.items() if stage.page != name]:
            del stages[left]
        stage = stages.setdefault(key, _Stage(name, shows))
        stage.shows = shows
        data = _answer(key, stage)
        if isinstance(shows, int) and data["chooser"] and stage.direction:
            data["upcoming"] = picture.upcoming(visitor.current(), shows, stage.direction)
        # A list, because Streamlit would import pandas to see whether a dict holds a data frame.
        _component(key=key, data=[data])


def take_action(connection: str, key: str, action: Action) -> dict[str, Any] | None:
    """Carry out an action between the page's runs. None if the tab has no such stage, or no longer."""
    with browser.between_runs(connection) as conn:
        if not (conn and (stage := browser.kept("stages", dict).get(key))):
            return None
        now = visitor.current()
        figures = now.shown.view.figures if now.shown else []
        if stage.page != now.page or (isinstance(stage.shows, int) and stage.shows >= len(figures)):
            return None
        if action["number"] > stage.answers:  # if its answer was lost, an action comes again
            stage.answers, stage.refusal = action["number"], _carry_out(action, stage)
            stage.direction = action.get("direction", 0)
        data = _answer(key, stage)
        if isinstance(stage.shows, int) and now.shown:
            link, _ = address.link_to(catalog.load(now.page), now.shown.scenario)
            where = address.save(link, replace=bool(action.get("continues") or action.get("pinned")))
            data["browser"] = browser.news(where)
        return data


def _answer(key: str, stage: _Stage) -> dict[str, Any]:
    shows, conn = stage.shows, browser.connection()
    data = picture.answer_for(visitor.current(), shows) if isinstance(shows, int) else answer(shows)
    about = {"key": key, "connection": conn.id, "version": next(conn.versions)}
    return data | about | {"answers": stage.answers, "refusal": stage.refusal}


def _carry_out(action: Action, stage: _Stage) -> str:
    """Return why the action was refused, if it was."""
    try:
        if isinstance(stage.shows, int):
            picture.act(visitor.current(), stage.shows, action)
        else:
            stage.shows = after_pointing(stage.shows, action)
    except Exception as error:
        return wording(error)
    return ""
