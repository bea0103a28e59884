"""Widgets for settings. A widget's key is `<owner>.<name>`, and its state lasts for the whole visit."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from lodviz.settings import Choice, Choices, Real, Setting, Switch, Text, Whole


def entries(owner: str, settings: Sequence[Setting]) -> dict[str, Any]:
    """What the widgets hold, whether or not they are drawn."""
    return {each.name: st.session_state.get(f"{owner}.{each.name}", each.default) for each in settings}


def put(owner: str, settings: Sequence[Setting], given: Mapping[str, Any]) -> None:
    """Set every widget, to its default where not given. Call it before drawing, or from a callback."""
    for setting in settings:
        st.session_state[f"{owner}.{setting.name}"] = _for_widget(
            setting, given.get(setting.name, setting.default)
        )


def draw(owner: str, settings: Sequence[Setting]) -> dict[str, DeltaGenerator]:
    """Draw the widgets that apply. Return, by name, the place under each where its message goes."""
    current = entries(owner, settings)
    places = {}
    for setting in settings:
        if setting.applies(current):
            key = f"{owner}.{setting.name}"
            if key not in st.session_state:
                st.session_state[key] = _for_widget(setting, setting.default)
            with st.container(gap="xsmall", key=f"field-{key}"):
                _widget(setting, key=key, help=setting.help, persist_state="session")
                places[setting.name] = st.empty()
    return places


def _for_widget(setting: Setting, entry: Any) -> Any:
    return (
        list(entry) if isinstance(setting, Choices) else float(entry) if isinstance(setting, Real) else entry
    )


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
            low, high, step = float(setting.low), float(setting.high), float(setting.step)
            (st.slider if setting.slider else st.number_input)(
                label, low, high, step=step, format="%g", **common
            )
        case Switch():
            st.toggle(label, **common)
        case Choice() if setting.menu or len(setting.options) > 4:
            st.selectbox(label, list(setting.options), format_func=setting.options.__getitem__, **common)
        case Choice():
            st.radio(
                label,
                list(setting.options),
                format_func=setting.options.__getitem__,
                horizontal=True,
                **common,
            )
        case Choices():
            st.multiselect(label, list(setting.options), format_func=setting.options.__getitem__, **common)
        case _:
            raise NotImplementedError(f"{type(setting).__name__} has no widget.")
