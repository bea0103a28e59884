"""What one tab carries from page to page. A new connection carries on from the copy in the browser."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from lodviz.inputs import sources
from lodviz.inputs.sources import Source
from lodviz.jobs.queue import Job
from lodviz.state.links import Link
from lodviz.state.scenario import Scenario
from lodviz.ui import browser, fields, job_owners, saved
from lodviz.views.blocks import View

SOURCE_KIND = "x"  # the key of Build's list of sources; a source's own widgets are owned by "x.<kind>"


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
    complete: bool = False  # whether `after` includes the rest of that run, such as an upload's tensor

    @property
    def changed(self) -> list[str]:
        before, after = self.before.entries, self.after.entries
        return [key for key in {*before, *after} if before.get(key) != after.get(key)]

    def applies(self, now: Work) -> bool:
        """False once the visitor has changed the action's result, because undoing would lose that change."""
        same_tensor = now.source == self.after.source or self.before.source == self.after.source
        same_entries = all(now.entries.get(key) == self.after.entries.get(key) for key in self.changed)
        return same_tensor and same_entries


@dataclass
class VisitorState:
    source: Source = field(default_factory=sources.example)
    lesson: str | None = None  # the lesson step; it stays from page to page until it is set to None
    point: tuple[str, tuple[int, ...]] | None = None  # lasts until the picture changes
    window: tuple[int, ...] | None = None  # the first row, column and step shown; it lasts as `point` does
    seq: int | None = None  # the chosen sequence; it lasts until the tensor changes
    shown: Shown | None = None
    refused: bool = False  # whether the page's controls hold something that `shown` does not show
    page: str = ""
    notice: str = ""
    presenter: bool = False
    pending: Link | None = None  # where `go` leads
    reopening: Any = None  # an earlier upload that was chosen in the menu, as `saved.encode` wrote it
    waiting: Link | None = None  # a link that opens once its file is uploaded
    undo: Undo | None = None
    set_aside: Work | None = None  # the visitor's own work, during a lesson
    addresses: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # each page's latest query


def current() -> VisitorState:
    return browser.kept("visitor", VisitorState)


def jobs() -> dict[str, Job]:
    """The visitor's latest job of each kind. It outlives a reload, and stops after the last tab closes."""
    return job_owners.current().jobs


def save() -> None:
    """Put this tab's state in the browser's storage."""
    now, tab = current(), browser.storage("tab")
    tab["work"] = saved.encode(vars(work()))
    tab["set_aside"] = saved.encode(now.set_aside and vars(now.set_aside))
    view = {name: getattr(now, name) for name in ("page", "lesson", "presenter", "point", "window")}
    tab["view"] = view | {"query": now.addresses.get(now.page)}


def resume(page: str, query: Mapping[str, str]) -> bool:
    """Start a new connection from what this tab saved. Return True if that is the very address asked for.

    A link opened afresh starts from the defaults, unless it is to a lesson, which sets the work aside.
    """
    tab, connection = browser.storage("tab"), browser.connection()
    saved.drop_old()
    if not {"view", "work", "set_aside"} <= tab.keys():
        return False
    view = tab["view"]
    is_same = (view["page"], view["query"]) == (page, query)
    if not (is_same or connection.returning or "lesson" in query):
        return False
    own, set_aside = saved.decode([tab["work"], tab["set_aside"]])

    now = current()
    restore(_as_work(own))
    now.set_aside = set_aside and _as_work(set_aside)
    now.page, now.lesson, now.presenter = view["page"], view["lesson"], view["presenter"]
    now.point = view["point"] and (view["point"][0], tuple(view["point"][1]))
    now.window = view["window"] and tuple(view["window"])
    if own["source"] is None:  # its file is gone, and following the address will say so
        return False
    now.addresses = {now.page: view["query"] or {}}
    if is_same and connection.reconnected:
        fields.take_over(tab.get("widgets", {}))
    return is_same


def _as_work(decoded: Mapping[str, Any]) -> Work:
    entries = {key: entry for key, entry in decoded["entries"].items() if entry is not None}
    return Work(decoded["source"] or sources.example(), entries, decoded["source"] and decoded["seq"])


def finish_reopening() -> None:
    """Use the upload that was chosen in the menu. Its callback could not wait for the browser's copy."""
    if recipe := current().reopening:
        source, current().reopening = saved.decode(recipe), None
        if source:
            with undoable("tensor change", trial=True):
                use(source)
        else:
            current().notice = "This browser no longer has that file. Upload it again on the Build page."


def use(source: Source) -> None:
    """Make this the visitor's tensor, and fill Build's fields with it. Call it from a callback."""
    _set_tensor(source)
    fields.store()[SOURCE_KIND] = source.kind
    if source.kind in sources.KINDS:
        fields.put(f"{SOURCE_KIND}.{source.kind}", sources.KINDS[source.kind].settings, source.entries)
    elif upload := source.entries.get("upload"):
        fields.store().update({"upload": upload, "upload.choices": json.loads(source.entries["choices"])})


def _set_tensor(source: Source) -> None:
    """Make this the visitor's tensor, and remember it as the latest of its kind, edits and all."""
    now = current()
    if (source.kind, source.entries) != (now.source.kind, now.source.entries):
        now.seq = None
    now.source = fields.store()[f"latest.{source.kind}"] = source
    saved.note_use(source)


def build(source: Source) -> None:
    """Switch to a tensor made from Build's fields. It gets back the edits that it had when last in use."""
    last = fields.store().get(f"latest.{source.kind}")
    _set_tensor(last if last and last.entries == source.entries else source)


def go(link: Link) -> None:
    """Show what a link describes, on this page or another. Use it as a widget's callback."""
    now = current()
    now.pending = replace(link, presenter=link.presenter or now.presenter, lesson=link.lesson or now.lesson)


def work() -> Work:
    return Work(current().source, dict(fields.store()), current().seq)


def restore(earlier: Work) -> None:
    now = current()
    now.source, now.seq, now.addresses = earlier.source, earlier.seq, {}
    fields.store().clear()
    fields.store().update(earlier.entries)


@contextmanager
def undoable(action: str, trial: bool = False) -> Iterator[None]:
    """Offer to undo what this block does to the visitor's work. Use it in a callback that overwrites some.

    Several `trial`s in a row, such as a look at several examples, are undone in one step.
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
    if now.undo and not now.undo.complete:
        now.undo = replace(now.undo, after=work(), complete=True)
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
