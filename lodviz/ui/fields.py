"""Widgets for settings. A widget's key is `<owner>.<name>`, and its state lasts for the whole visit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from lodviz.inputs.settings import Choice, Real, Setting, Switch, Text, Whole
from lodviz.ui import browser

Container = Any  # what `st.container` returns; Streamlit has no public name for its class


def store() -> dict[str, Any]:
    """Every entry of this visit, by its widget's key.

    `persist_state` alone would not do: it drops a value that is set while the widget's page is not showing.
    """
    return browser.kept("entries", dict)


def entries(owner: str, settings: Sequence[Setting]) -> dict[str, Any]:
    """What the widgets hold, whether or not they are drawn."""
    return {each.name: store().get(f"{owner}.{each.name}", each.default) for each in settings}


def put(owner: str, settings: Sequence[Setting], given: Mapping[str, Any]) -> None:
    """Set every widget, to its default where not given. Call it before drawing, or from a callback."""
    store().update({f"{owner}.{each.name}": given.get(each.name, each.default) for each in settings})


def bound(key: str, entry: Any, save: Callable[[str, Any], None] | None = None) -> dict[str, Any]:
    """The arguments that make a widget show `entry`, and save what the visitor changes it to.

    Every request brings the value of every widget, and one sent before our last answer came has old values.
    Streamlit would take those for edits. So when we change an entry, a widget with a new key shows it.
    """
    versions = st.session_state.setdefault("versions", {})
    save = save or store().__setitem__
    if left := st.session_state.get("left_on_screen", {}).get(key):
        versions[key], entry = left
    elif key not in versions or st.session_state.get(widget_key(key)) != entry:
        versions[key] = versions.get(key, -1) + 1
        st.session_state[widget_key(key)] = entry
    name = widget_key(key)
    st.session_state.setdefault("drawn", {})[key] = entry, save
    return {"key": name, "on_change": lambda: save(key, st.session_state[name]), "persist_state": "session"}


def take_over(widgets: Mapping[str, Any]) -> None:
    """Have `bound` draw the very widgets that a lost connection left, to learn what they hold now."""
    st.session_state["left_on_screen"] = widgets


def finish() -> None:
    """Call this after the controls are drawn. It takes in edits made while the connection was lost."""
    drawn, versions = st.session_state.pop("drawn", {}), st.session_state.get("versions", {})
    if left := st.session_state.pop("left_on_screen", None):
        for key, (entry, save) in drawn.items():
            # A widget that the browser does not have after all reads as blank.
            if key in left and (value := st.session_state.get(widget_key(key))) not in (entry, None, ""):
                save(key, value)
        st.rerun()
    widgets = {key: [versions[key], entry] for key, (entry, _) in drawn.items() if key in versions}
    browser.storage("tab")["widgets"] = widgets


def widget_key(key: str) -> str:
    version = st.session_state["versions"][key]
    return f"{key}#{version}" if version else key


def turn_page() -> None:
    """On another page the same key makes a new widget, which would start blank unless it was set again."""
    st.session_state.pop("versions", None)


def draw(owner: str, settings: Sequence[Setting]) -> dict[str, Container]:
    """Draw the widgets that apply. Return, by name, the place under each where its message goes."""
    current = entries(owner, settings)
    places = {}
    for setting in settings:
        if setting.applies(current):
            key = f"{owner}.{setting.name}"
            with st.container(gap="xsmall", key=f"field-{key}"):
                entry = float(current[setting.name]) if isinstance(setting, Real) else current[setting.name]
                _widget(setting, help=setting.help, **bound(key, entry))
                places[setting.name] = st.empty()
    return places


def _widget(setting: Setting, **common: Any) -> None:
    label = setting.label
    match setting:
        case Text(lines=1):
            st.text_input(label, autocomplete="off", **common)
        case Text():
            st.text_area(label, height=54 + 19 * setting.lines, **common)
        case Whole():
            (st.slider if setting.slider else st.number_input)(label, setting.low, setting.high, **common)
        case Real():
            widget: Any = st.slider if setting.slider else st.number_input
            low, high, step = float(setting.low), float(setting.high), float(setting.step)
            widget(label, low, high, step=step, format="%g", **common)
        case Switch():
            st.toggle(label, **common)
        case Choice(options=options) if setting.menu or len(options) > 4:
            st.selectbox(label, options, format_func=options.__getitem__, **common)
        case Choice(options=options):
            in_a_row = len(options) == 2  # a third would wrap onto a line of its own
            st.radio(label, options, format_func=options.__getitem__, horizontal=in_a_row, **common)
        case _:
            raise NotImplementedError(f"{type(setting).__name__} has no widget.")
