"""The stage in Streamlit: one component, in a fragment, that shows a figure and takes every action on it."""

from dataclasses import dataclass
from importlib.resources import files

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


def show_figure(figure: Figure, key: str) -> None:
    """A figure that is no part of the page's view. It can be pointed at, and its window moved."""
    _stage(key, _Mounted(figure))


def show_picture(index: int, key: str) -> None:
    """One of the figures of the page's view, where an action changes what the whole page is about."""
    _stage(key, _Mounted(None, index))


@dataclass
class _Mounted:
    """What a stage shows: a figure of its own, or else the one at `index` in the page's view.

    Each run of the whole page makes a new one. A run of the stage alone gets the same one again.
    """

    figure: Figure | None
    index: int = 0
    drawn: bool = False


@st.fragment
def _stage(key: str, mounted: _Mounted) -> None:
    # When only the stage runs, the page's fields and notes fall behind. stage.js then asks for a whole run.
    page_is_stale, mounted.drawn = mounted.drawn and not mounted.figure, True
    now, connection = visitor.current(), browser.connection().id
    done = st.session_state.setdefault(f"{key}-done", {"answers": 0, "refusal": ""})
    action: Action = st.session_state.get(key, {}).get("action") or {}
    with guard():
        # A new connection is sent the last action again, and must not carry it out twice.
        if action.get("connection") == connection and action["number"] > done["answers"]:
            done.update(refusal=_carry_out(action, mounted), answers=action["number"])
            if not (mounted.figure or page_is_stale):
                st.rerun()
        data = answer(mounted.figure) if mounted.figure else picture.answer_for(now, mounted.index)
        data |= done | {"key": key, "connection": connection, "page_is_stale": page_is_stale}
        if data["chooser"] and action.get("direction") and not page_is_stale:
            data["upcoming"] = picture.upcoming(now, mounted.index, action["direction"])
        # A list, because Streamlit would import pandas to see whether a dict holds a data frame.
        _component(key=key, data=[data], on_action_change=lambda: None, on_rest_change=st.rerun)
        if page_is_stale and now.shown:
            link, _ = address.link_to(catalog.load(now.page), now.shown.scenario)
            address.write(link, replace=bool(action.get("continues") or action.get("pinned")))


def _carry_out(action: Action, mounted: _Mounted) -> str:
    """Return why the action was refused, if it was."""
    try:
        if mounted.figure:
            mounted.figure = after_pointing(mounted.figure, action)
        else:
            picture.act(visitor.current(), mounted.index, action)
    except Exception as error:
        return wording(error)
    return ""
