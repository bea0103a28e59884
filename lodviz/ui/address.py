"""Keep a tab in step with its address: follow a link as a run starts, and write one as it ends."""

import dataclasses
import secrets
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlencode

import streamlit as st

from lodviz.inputs.refusals import wording
from lodviz.state import catalog, links
from lodviz.state.links import FileRecipe, Link
from lodviz.state.page import Page
from lodviz.state.scenario import Scenario
from lodviz.ui import browser, fields, progress, registry, visitor
from lodviz.ui.visitor import VisitorState

_LESSON_LIST = "Lessons"


def arrive(page: Page) -> VisitorState:
    """Start a run: follow a `go`, or else the address that a link, Back or a new connection brought."""
    browser.connect()
    query = _new_query(page)
    reloaded = "visitor" not in st.session_state and visitor.resume(page.name, query)
    is_news = bool(query) and not reloaded
    now = visitor.current()
    link, notice = (now.pending, "") if now.pending or not is_news else _read(page, query)
    if link and link.page != page.name:
        _move_on(link, replace=not now.pending)
    if now.page != page.name:
        now.page, now.point, now.window, now.notice = page.name, None, None, ""
        fields.turn_page()
        if page.name == _LESSON_LIST and now.lesson:
            progress.leave()
    if link:
        _follow(now, page, link, unchanged=not now.pending and now.addresses.get(page.name) == query)
        now.notice = notice or now.notice
    return now


def link_to(page: Page, scenario: Scenario) -> tuple[Link | None, str]:
    """The fullest link to this view that fits in a URL, and why it falls short if it does."""
    now = visitor.current()
    source, seq = (scenario.source, now.seq) if page.reads_tensor(scenario) else (None, None)
    whole = Link(page.name, source, scenario.entries, now.point, now.lesson, now.presenter, seq=seq)
    whole = replace(whole, window=now.window)
    shortfall = ""
    bare = replace(whole, source=None, tensor_left_out=True)
    for link in (whole, replace(bare, file=FileRecipe.of(source)), bare):
        try:
            # The address may add the name of a tensor that is kept here, so room is left for one.
            replace(link, kept=_new_name() if link.tensor_left_out else None).parameters()
            return link, shortfall
        except links.TooLargeForLink as error:
            shortfall = str(error)
    return None, shortfall


def write(link: Link | None, replace: bool = False) -> None:
    """End a run or a fragment: write the address, or with no link leave it as it is, and save the tab.

    A changed address is a new entry in the history, unless it is to `replace` the present one.
    """
    now = visitor.current()
    if link and link.tensor_left_out:
        name = _keep(now)
        link = link if link.file else dataclasses.replace(link, kept=name)
    query = link.parameters() if link else now.addresses.get(now.page, {})
    now.addresses = {**now.addresses, now.page: query}
    visitor.save()
    browser.send("address", page=now.page, query=urlencode(query), replace=replace)
    if not browser.is_real():
        st.query_params.from_dict(query)
        st.session_state["written"] = now.page, query


def reopen(name: str) -> None:
    """Make one of the tensors that are kept for this visitor theirs again."""
    if kept := visitor.everywhere().tensors.get(name):
        visitor.use(kept)
        visitor.current().kept = name, kept


def _new_query(page: Page) -> dict[str, str]:
    """The query that is still to be followed. Streamlit's own copy of it is out of date after an edit."""
    line = browser.connection()
    if not browser.is_real():
        query = links.ours(st.query_params.to_dict())
        return {} if st.session_state.get("written") == (page.name, query) else query
    (name, query), line.address = line.address or ("", {}), None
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


def _move_on(link: Link, replace: bool) -> None:
    """Leave this run for one on the link's page."""
    now = visitor.current()
    now.pending = link
    if not browser.is_real():
        st.switch_page(catalog.PAGES[link.page].script)
    # st.switch_page would add two entries to the history. An address that only redirects gets none.
    browser.ask(open=link.page, query="", replace=replace)


def _follow(now: VisitorState, page: Page, link: Link, unchanged: bool) -> None:
    """Show a link. If it is the page's latest address, the fields hold it already, or a typo made since."""
    unchanged &= link.lesson == now.lesson
    now.notice = ""
    with progress.moving_to(link.lesson):
        if link.source and not (unchanged and link.source == now.source):
            visitor.use(link.source)
        elif link.file:
            if not (unchanged and link.file == FileRecipe.of(now.source)):
                _open_file(now, link, link.file)
        elif link.kept in visitor.everywhere().tensors:
            reopen(link.kept)
        elif link.tensor_left_out and not (now.kept and now.kept == (link.kept, now.source)):
            now.notice = (
                "This link's tensor came from a file or was too large to travel in it, so you see another. "
                "Upload its file on the Build page."
            )
        if not unchanged:
            fields.put(page.name, page.settings, link.settings)
    if link.seq is not None or link.source or link.tensor_left_out:
        now.seq = link.seq
    st.session_state[visitor.PRESENTER] = link.presenter
    now.point, now.window, now.pending = link.point, link.window, None
    if not unchanged:
        now.shown = None


def _open_file(now: VisitorState, link: Link, recipe: FileRecipe) -> None:
    """Make the link's tensor from the visitor's own copy of the file, or wait until they upload one."""
    if (upload := visitor.everywhere().uploads.get(recipe.digest)) is None:
        now.waiting = link
        now.notice = (
            "This link's tensor came from a file, so you see another. "
            "Upload that file on the Build page, and the link opens."
        )
        return
    try:
        visitor.use(upload.source(recipe.read_choices()).edited(recipe.edits))
    except Exception as error:
        now.notice = f"This link does not fit its file, so you see another tensor. {wording(error)}"


def _keep(now: VisitorState) -> str:
    """Keep the tensor, and return its name. An upload has one name, however it is read or edited."""
    tensors = visitor.everywhere().tensors
    if upload := now.source.entries.get("upload"):
        now.kept = upload.digest, now.source
        registry.keep(visitor.everywhere().uploads, upload.digest, upload, registry.TENSORS)
    elif not (now.kept and now.kept[1] == now.source):
        names = [name for name, kept in list(tensors.items()) if kept == now.source]
        now.kept = names[0] if names else _new_name(), now.source
    name = now.kept[0]
    registry.keep(tensors, name, now.source, registry.TENSORS)
    return name


def _new_name() -> str:
    return secrets.token_hex(4)
