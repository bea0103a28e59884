"""The address bar: follow a link as a run starts, and write one as it ends."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from lodviz.inputs.refusals import wording
from lodviz.inputs.sources import Source
from lodviz.state import catalog, links
from lodviz.state.links import FileRecipe, Link
from lodviz.state.page import Page
from lodviz.state.scenario import Scenario
from lodviz.ui import browser, fields, progress, saved, visitor
from lodviz.ui.visitor import VisitorState

_LESSON_LIST = "Lessons"


def arrive(page: Page) -> VisitorState:
    """Start a run: follow a `go`, or else the address that a link, Back or a new connection brought."""
    query = _new_query(page)
    if "visitor" not in browser.connection().kept and visitor.resume(page.name, query):
        query, browser.connection().address = {}, None
    now = visitor.current()
    link, notice = (now.pending, "") if now.pending or not query else _read(page, query)
    if link and link.page != page.name:
        _switch_page(link, replace=not now.pending)
    source, why_not = _tensor_of(link) if link else (None, "")
    visitor.finish_reopening()
    browser.connection().address = None  # only now, because fetching a file starts the run again

    if now.page != page.name:
        now.page, now.point, now.window, now.notice = page.name, None, None, ""
        fields.turn_page()
        if page.name == _LESSON_LIST and now.lesson:
            progress.leave()
    if link:
        _follow(page, link, source, unchanged=not now.pending and now.addresses.get(page.name) == query)
        now.notice = notice or why_not
    return now


def link_to(page: Page, scenario: Scenario) -> tuple[Link | None, str]:
    """The fullest link to this view that fits in a URL, and what it leaves out."""
    now = visitor.current()
    source, seq = (scenario.source, now.seq) if page.reads_tensor(scenario) else (None, None)
    whole = Link(page.name, source, scenario.entries, now.point, now.lesson, now.presenter, seq=seq)
    whole = replace(whole, window=now.window)
    bare = replace(whole, source=None, tensor_left_out=True)
    omission = ""
    for link in (whole, replace(bare, file=FileRecipe.of(source)), bare):
        try:
            _as_address(link).parameters()
            return link, omission
        except links.TooLargeForLink as error:
            omission = str(error)
    return None, omission


def save(link: Link | None, replace: bool = False) -> dict[str, Any]:
    """Save the tab, and return the address for the browser to write. With no link it stays as it is.

    A changed address is a new entry in the history, unless it is to `replace` the present one.
    """
    now = visitor.current()
    query = _as_address(link).parameters() if link else now.addresses.get(now.page, {})
    if link and "kept" in query:
        saved.keep_tensor(now.source)
    now.addresses = {**now.addresses, now.page: query}
    visitor.save()
    return {"page": now.page, "query": urlencode(query), "replace": replace}


def write(link: Link | None) -> None:
    """End a run."""
    browser.send("address", save(link))
    if not browser.is_real():
        now = visitor.current()
        st.query_params.from_dict(query := now.addresses[now.page])
        st.session_state["written"] = now.page, query


def _as_address(link: Link) -> Link:
    """Where a link leaves out the tensor, the address bar names the copy that this browser keeps."""
    if link.tensor_left_out and not link.file:
        return replace(link, kept=saved.name_of(visitor.current().source))
    return link


def _new_query(page: Page) -> dict[str, str]:
    """The query that is still to be followed. Streamlit's own copy of it is out of date after an edit."""
    if not browser.is_real():
        query = links.ours(st.query_params.to_dict())
        return {} if st.session_state.get("written") == (page.name, query) else query
    name, query = browser.connection().address or ("", {})
    return links.ours(query) if name == page.name else {}


def _read(page: Page, query: Mapping[str, str]) -> tuple[Link, str]:
    """The link in the address, and a notice if it could not be read."""
    if link := progress.step_link(page.name, query):
        return link, ""
    try:
        link = links.read(page.name, query)
    except Exception as error:
        notice = f"This link could not be read, so the page shows its default settings. {wording(error)}"
        return Link(page.name), notice
    # A link leaves out the settings that are hidden, and what was typed in those is not to be lost.
    given = {each.name: each.default for each in page.settings} | dict(link.settings)
    typed = fields.entries(page.name, page.settings)
    hidden = {each.name: typed[each.name] for each in page.settings if each.when and not each.applies(given)}
    return replace(link, settings={**hidden, **link.settings}), ""


def _switch_page(link: Link, replace: bool) -> None:
    """End this run, and open the link's page."""
    now = visitor.current()
    now.pending = link
    if not browser.is_real():
        st.switch_page(catalog.PAGES[link.page].script)
    # st.switch_page would add two entries to the history. An address that only redirects gets none.
    browser.ask(open=link.page, query="", replace=replace)


def _tensor_of(link: Link) -> tuple[Source | None, str]:
    """The tensor that a link holds or names. If this browser cannot make it, None and the reason."""
    now = visitor.current()
    if not link.tensor_left_out:
        return link.source, ""
    if link.file is None:
        if link.kept == saved.name_of(now.source):
            return now.source, ""
        if link.kept and (source := saved.find_tensor(link.kept)):
            return source, ""
        return None, (
            "This link's tensor came from a file or was too large to travel in it, so you see another. "
            "Upload its file on the Build page."
        )
    if (upload := saved.find_upload(link.file.digest)) is None:
        now.waiting = link
        return None, (
            "This link's tensor came from a file, so you see another. "
            "Upload that file on the Build page, and the link opens."
        )
    try:
        return upload.source(link.file.read_choices()).edited(link.file.edits), ""
    except Exception as error:
        return None, f"This link does not fit its file, so you see another tensor. {wording(error)}"


def _follow(page: Page, link: Link, source: Source | None, unchanged: bool) -> None:
    """Show a link. If it is the page's latest address (`unchanged`), the fields keep what was typed since."""
    now = visitor.current()
    unchanged &= link.lesson == now.lesson
    with progress.moving_to(link.lesson):
        if source and not (unchanged and source == now.source):
            visitor.use(source)
        if not unchanged:
            fields.put(page.name, page.settings, link.settings)
    if link.seq is not None or link.source or link.tensor_left_out:
        now.seq = link.seq
    now.point, now.window, now.presenter, now.pending = link.point, link.window, link.presenter, None
    if not unchanged:
        now.shown = None
