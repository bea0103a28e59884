"""Run one page: address bar -> controls -> scenario -> view -> picture -> address bar."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from lodviz.inputs.settings import SettingError
from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.state.page import Page
from lodviz.state.scenario import Scenario
from lodviz.ui import (
    address,
    blocks,
    browser,
    chrome,
    fields,
    job_owners,
    lesson,
    picture,
    progress,
    visitor,
    warmup,
)
from lodviz.ui.fields import Container
from lodviz.ui.jobs import cancel_buttons
from lodviz.ui.kernel_source import kernel_source
from lodviz.ui.messages import guard, problem, wording
from lodviz.ui.share import share
from lodviz.ui.time_button import time_button
from lodviz.ui.visitor import Shown, VisitorState
from lodviz.views.blocks import Buttons, View


def show(
    page: Page, *, controls: Callable[[], Any] | None = None, below: Callable[[Scenario], None] | None = None
) -> None:
    """Draw a page. `controls` draws widgets ahead of the settings' own; `below` draws under the view.

    `controls` may return a function that draws above the view, where there is more room.
    """
    with guard():
        chrome.frame(catalog.PAGES[page.name].label)
        browser.connect()
        with browser.connection().lock:  # an action on the stage waits until the page is drawn
            job_owners.current()  # a tab on any page keeps the visitor's jobs going
            main, scenario = _draw(page, controls)
        if below:  # last, since it may be slow
            with main, guard():
                if scenario:
                    below(scenario)
                else:
                    cancel_buttons()
        with browser.connection().lock:
            visitor.save()
            browser.send("end")
        warmup.start()


def _draw(page: Page, controls: Callable[[], Any] | None) -> tuple[Container, Scenario | None]:
    """Return the main column, and the scenario whose view it shows."""
    now = address.arrive(page)
    question = progress.question(page.name)
    has_controls = bool(page.settings or controls) and not question
    chrome.presenter_style(now.presenter)
    # On a new page the sidebar comes first, or the rest would jump. After an edit, the picture does.
    if new_page := now.shown is None or now.shown.page != page.name:
        chrome.sidebar()

    # The page is laid out first and filled in afterwards, since the top of it depends on the controls.
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="heading"):
            st.title(catalog.PAGES[page.name].label, anchor=False)
            tools = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", width="content")
        intro = st.container(horizontal=True, vertical_alignment="center", gap="medium", key="intro")
        intro.markdown(page.intro, width="content")
        notices = st.container(gap="xsmall")
    with tools:
        side = _settings_menu() if has_controls and now.presenter and not now.lesson else None
    beside, main = _areas(page, has_controls and (bool(now.lesson) or not now.presenter))
    side = side or beside

    places: dict[str, Container] = {}
    above = None
    if side:
        with side, guard():
            above = controls and controls()
            places = fields.draw(page.name, page.settings)
    fields.finish()
    with main.container(gap="xsmall"), guard():
        if above:
            above()
    messages = main.container(gap="xsmall")
    scenario = _update(now, page, places, messages)
    shown = now.shown

    with main, guard():
        if shown:
            formula = page.formula if isinstance(page.formula, str) else page.formula(shown.scenario)
            if formula:  # text style keeps a sum's limits beside it, and the picture higher up
                intro.latex(rf"\textstyle {formula}", width="content")
            with warmup.backend_for(shown.scenario.tensor):  # some blocks compute as they are drawn
                blocks.draw(question or shown.view, f"{page.name}-{'question' if question else 'view'}")
    with notices, guard():
        if now.notice:
            problem(now.notice)
        if browser.connection().storage_failed:
            st.caption("This browser does not save your work. A reload keeps only what the link holds.")
        if now.lesson:
            lesson.banner(now.lesson, page)
    link, omission = address.link_to(page, scenario) if scenario else (None, "")
    address.write(link)
    with tools:
        _tools(now, page, link, omission)
    if not new_page:
        chrome.sidebar()
    return main, shown.scenario if shown and not question else None


def _settings_menu() -> Container | None:
    """The menu that holds the controls in presenter mode. None while it is closed."""
    menu = st.popover("Settings", icon=":material/tune:", size="medium", key="settings", on_change="rerun")
    return menu.container(key="controls", width=320) if menu.open else None


def _areas(page: Page, has_controls: bool) -> tuple[Container | None, Container]:
    if not has_controls:
        return None, st.container(key="picture")
    if page.wide:
        return st.container(horizontal=True, key="controls"), st.container(key="picture")
    side, main = st.columns([1, 3.6], gap="medium")
    return side.container(key="controls"), main.container(key="picture")


def _update(
    now: VisitorState, page: Page, places: Mapping[str, Container], messages: Container
) -> Scenario | None:
    """Bring `now.shown` up to date, or say why not. Return the scenario that the address should hold."""
    before = now.shown if now.shown and now.shown.page == page.name else None
    entries, scenario, now.refused = fields.entries(page.name, page.settings), None, False
    try:
        scenario = replace(page.scenario(now.source, **entries), seq=now.seq if page.by_sequence else None)
        picture.update(now, page, before, scenario)
        return now.shown.scenario if now.shown else None
    except Exception as error:
        now.refused = True
        # Keep the last picture only if it shows the same tensor.
        now.shown = before if before and before.scenario.source == now.source else None
        with places.get(_at_fault(error, entries, now.shown), messages).container(gap="xsmall"):
            problem(wording(error))
            if fixes := getattr(error, "fixes", None):
                blocks.draw(View(Buttons(fixes)), "fixes")
        with messages, st.container(horizontal=True, vertical_alignment="center"):
            if now.shown:
                st.caption("This is the last picture that worked.", width="content")
            if page.settings:
                st.button("Reset the settings", "reset", on_click=_reset, args=[page], size="small")
        return now.shown.scenario if now.shown else scenario


def _reset(page: Page) -> None:
    with visitor.undoable("reset"):
        fields.put(page.name, page.settings, {})


def _at_fault(error: Exception, entries: Mapping[str, Any], last_good: Shown | None) -> str:
    """The setting to show an error beside. Prefer one that was just changed, and one that the error names."""
    if isinstance(error, SettingError):
        return error.name
    changed = [name for name in entries if last_good and entries[name] != last_good.scenario.entries[name]]
    named = [name for name in changed or entries if re.search(rf"\b{name}\b", str(error))]
    return (named or changed or [""])[0]


def _tools(now: VisitorState, page: Page, link: Link | None, omission: str) -> None:
    if action := visitor.undo_on_offer():
        st.button(f"Undo {action}", "undo", on_click=visitor.undo, icon=":material/undo:", size="medium")
    if not now.presenter:
        if page.uses_tensor:
            chrome.tensor_popover(now.source)
        if page.functions and st.button("Source", icon=":material/code:", size="medium"):
            kernel_source(page.functions)
        if page.timed and now.shown:
            time_button(page.timed(now.shown.scenario))
        share(now.shown, link, omission)
    st.toggle("Present", **fields.bound("presenter", now.presenter, _present))


def _present(key: str, on: bool) -> None:
    visitor.current().presenter = on
