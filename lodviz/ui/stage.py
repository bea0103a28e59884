"""The stage in Streamlit: one component, in a fragment, that shows a figure and takes every action on it."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import streamlit as st

from lodviz.figure import Figure, page
from lodviz.figure.answers import answer, after_pointing
from lodviz.inputs.gestures import Action
from lodviz.state import catalog
from lodviz.ui import address, browser, picture, visitor
from lodviz.ui.messages import guard, wording

_component = st.components.v2.component(
    "lodviz_stage",
    css=page.stylesheet(),
    js=page.script((files(__package__) / "stage.js").read_text(encoding="utf-8")),
)


def show_figure(figure: Figure, key: str) -> None:
    """A figure that is no part of the page's view. It can be pointed at, and its window moved."""

    def act(action: Action) -> None:
        nonlocal figure
        figure = after_pointing(figure, action)

    _stage(key, lambda: answer(figure), act, [], part_of_the_page=False)


def show_picture(index: int, key: str) -> None:
    """One of the figures of the page's view, where an action changes what the whole page is about."""

    def act(action: Action) -> None:
        picture.act(visitor.current(), index, action)

    _stage(key, lambda: picture.answer_for(visitor.current(), index), act, [], part_of_the_page=True)


@st.fragment
def _stage(
    key: str,
    reply: Callable[[], dict[str, Any]],
    act: Callable[[Action], None],
    runs: list[None],
    part_of_the_page: bool,
) -> None:
    """`runs` starts empty in each run of the whole page, so it tells when this runs alone."""
    page_is_stale = bool(runs) and part_of_the_page  # its fields and notes wait for a run of the whole page
    runs[:] = [None]
    # A new connection is sent the last action again, and must not carry it out twice.
    connection = browser.connection_id()
    done = st.session_state.setdefault(f"{key}-done", {"answers": 0, "refusal": ""})
    action = st.session_state.get(key, {}).get("action")
    with guard():
        if action and action["connection"] == connection and action["number"] > done["answers"]:
            try:
                act(action)
                done["refusal"] = ""
            except Exception as error:
                done["refusal"] = wording(error)
            done["answers"] = action["number"]
            if part_of_the_page and not page_is_stale:
                st.rerun()
        # A list, because Streamlit would import pandas to see whether a dict holds a data frame.
        data = [reply() | done | {"connection": connection, "page_is_stale": page_is_stale}]
        _component(key=key, data=data, on_action_change=lambda: None, on_rest_change=st.rerun)
        if page_is_stale and (shown := visitor.current().shown):
            link, _ = address.link_to(catalog.load(shown.page), shown.scenario)
            address.write(link, replace=bool(action and (action.get("continues") or action.get("pinned"))))
