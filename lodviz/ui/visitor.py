"""What one tab carries from page to page, and through a reload."""

import json
import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from lodviz.inputs import sources
from lodviz.inputs.sources import Source
from lodviz.jobs.queue import Job
from lodviz.state.links import Link
from lodviz.state.scenario import Scenario
from lodviz.ui import browser, fields, registry
from lodviz.ui.registry import REGISTRY, Visitor
from lodviz.views.blocks import View

PRESENTER = "presenting"  # its key in `st.session_state`
SOURCE_KIND = "x"  # the key of Build's list of sources; a source's own widgets are owned by "x.<kind>"
_LASTING = ("visitor", "entries", "progress", PRESENTER)  # what a reload keeps of `st.session_state`


@dataclass(frozen=True)
class Shown:
    """The last picture that worked. Only one is kept for a tab."""

    page: str
    scenario: Scenario
    view: View


@dataclass(frozen=True)
class Work:
    """All that a visitor has typed, uploaded and chosen, at one moment."""

    source: Source
    entries: Mapping[str, Any]
    seq: int | None


@dataclass(frozen=True)
class Undo:
    action: str  # as in "Undo reset"
    before: Work
    after: Work
    settled: bool = False  # whether `after` has what followed in that run, such as an upload's tensor

    @property
    def changed(self) -> list[str]:
        before, after = self.before.entries, self.after.entries
        return [key for key in {*before, *after} if before.get(key) != after.get(key)]

    def applies(self, now: Work) -> bool:
        """False once the visitor has built on what the action left, which undoing it would lose."""
        same_tensor = now.source == self.after.source or self.before.source == self.after.source
        return same_tensor and all(
            now.entries.get(key) == self.after.entries.get(key) for key in self.changed
        )


@dataclass
class VisitorState:
    """Its fields are replaced and never changed in place, so a shallow copy is a snapshot."""

    source: Source = field(default_factory=sources.example)
    lesson: str | None = None  # the lesson step; it stays from page to page until it is set to None
    point: tuple[str, tuple[int, ...]] | None = None  # lasts until the picture changes
    window: tuple[int, ...] | None = None  # the first row, column and step shown; it lasts as `point` does
    seq: int | None = None  # the chosen sequence; it lasts until the tensor changes
    shown: Shown | None = None
    refused: bool = False  # whether the page's controls hold something that `shown` does not show
    page: str = ""
    notice: str = ""
    pending: Link | None = None
    waiting: Link | None = None  # a link that opens once its file is uploaded
    undo: Undo | None = None
    set_aside: Work | None = None  # the visitor's own work, during a lesson
    addresses: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # each page's latest query
    kept: tuple[str, Source] | None = None  # the latest tensor that no address could hold, and its name

    @property
    def presenter(self) -> bool:
        return st.session_state.get(PRESENTER, False)


def current() -> VisitorState:
    if "visitor" not in st.session_state:
        st.session_state["visitor"] = VisitorState()
    return st.session_state["visitor"]


def everywhere() -> Visitor:
    """What this tab shares with the browser's other tabs, and with those to come."""
    if "browser" not in st.session_state:
        token = browser.storage("visitor").setdefault("id", secrets.token_hex(32))
        st.session_state["browser"], st.session_state["tab"] = REGISTRY.find(token), secrets.token_hex(4)
        REGISTRY.start()
    return st.session_state["browser"]


def jobs() -> dict[str, Job]:
    """The visitor's latest job of each kind. It outlives a reload, and stops after the last tab closes."""
    return everywhere().jobs


@st.cache_resource(scope="session", on_release=threading.Event.clear, show_spinner=False)
def _connected() -> threading.Event:
    (event := threading.Event()).set()
    return event


def save() -> None:
    """Leave a snapshot of this tab where a reload will find it."""
    snapshot = {key: copy(st.session_state[key]) for key in _LASTING if key in st.session_state}
    snapshot["visitor"] = replace(current(), shown=None, pending=None)
    registry.keep(everywhere().tabs, st.session_state["tab"], snapshot, registry.TABS)
    REGISTRY.attend(everywhere(), _connected().is_set)


def resume(page: str, query: Mapping[str, str]) -> bool:
    """Start a new connection from the tab that was last at this very address, as after a reload.

    Return whether there was one. A link to a lesson starts from the latest tab, whose work it will set aside.
    """
    tabs = list(everywhere().tabs.values())
    here = [tab for tab in tabs if (tab["visitor"].page, tab["visitor"].addresses.get(page)) == (page, query)]
    if found := here or (tabs if "lesson" in query else []):
        st.session_state.update({key: copy(value) for key, value in found[-1].items()})
    return bool(here)


def use(source: Source) -> None:
    """Make this the visitor's tensor, and fill Build's fields with it. Call it from a callback."""
    take(source)
    fields.store()[SOURCE_KIND] = source.kind
    if source.kind in sources.KINDS:
        fields.put(f"{SOURCE_KIND}.{source.kind}", sources.KINDS[source.kind].settings, source.entries)
    elif upload := source.entries.get("upload"):
        fields.store().update({"upload": upload, "upload.choices": json.loads(source.entries["choices"])})


def take(source: Source) -> None:
    """Make this the visitor's tensor, and remember it as the latest of its kind, edits and all."""
    now = current()
    if (source.kind, source.entries) != (now.source.kind, now.source.entries):
        now.seq = None
    now.source = fields.store()[f"latest.{source.kind}"] = source


def build(source: Source) -> None:
    """`take` a tensor that was made from Build's fields, with the values edited when it was last in use."""
    last = fields.store().get(f"latest.{source.kind}")
    take(last if last and last.entries == source.entries else source)


def go(link: Link) -> None:
    """Show what a link describes, on this page or another. Use it as a widget's callback."""
    now = current()
    now.pending = replace(link, presenter=link.presenter or now.presenter, lesson=link.lesson or now.lesson)


def work() -> Work:
    return Work(current().source, dict(fields.store()), current().seq)


def restore(saved: Work) -> None:
    now = current()
    now.source, now.seq, now.addresses = saved.source, saved.seq, {}
    fields.store().clear()
    fields.store().update(saved.entries)


@contextmanager
def undoable(action: str, trial: bool = False) -> Iterator[None]:
    """Offer to undo what this block does to the visitor's work. Use it in a callback that overwrites some.

    Several `trial`s in a row, such as examples, are undone together, since none was the visitor's own.
    """
    now, before = current(), work()
    yield
    if trial and now.undo and (now.undo.action, now.undo.after) == (action, before):
        before = now.undo.before
    if (after := work()) != before:
        now.undo = Undo(action, before, after)


def undo_on_offer() -> str | None:
    """The action that can be undone, if any. Call it once the page's controls have had their effect."""
    now = current()
    if now.undo and not now.undo.settled:
        now.undo = replace(now.undo, after=work(), settled=True)
    if now.undo and not now.undo.applies(work()):
        now.undo = None
    return now.undo.action if now.undo else None


def undo() -> None:
    """Put back what the last undoable action changed, and nothing else."""
    now = current()
    if last := now.undo:
        entries = {key: entry for key, entry in fields.store().items() if key not in last.changed}
        entries |= {key: entry for key, entry in last.before.entries.items() if key in last.changed}
        tensor = last.before if last.before.source != last.after.source else work()
        restore(replace(tensor, entries=entries))
        now.undo = None
