"""Talk to browser.js, which holds what outlives a connection: the address and the browser's storage.

Every run starts with `connect`. On a new connection it waits for the browser's first report, so the rest of
the app can read `storage` like a dict. Every run ends with `send`, which takes the changes to the browser.
An action on the stage comes `between_runs`, on another thread, and its answer carries the `news` itself.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import resources
from itertools import count
from typing import Any, NoReturn
from urllib.parse import parse_qsl
from weakref import WeakValueDictionary

import streamlit as st

from lodviz.state import catalog

_WAIT_SECONDS = 300  # for one answer from the browser
_script = st.components.v2.component(
    "lodviz_browser", js=(resources.files(__package__) / "browser.js").read_text(encoding="utf-8")
)


@dataclass
class Connection:
    """What one websocket knows of its browser. A reload, a long sleep or a restart makes a new one."""

    id: str = field(default_factory=lambda: secrets.token_hex(16))
    lock: threading.RLock = field(default_factory=threading.RLock)  # held by a run, or by an action
    kept: dict[str, Any] = field(default_factory=dict)  # what runs and actions share; see `kept`
    versions: Iterator[int] = field(default_factory=count)  # numbers all that we send, in order
    runs: int = 0
    reports: int = 0  # the number of the browser's latest report
    reconnected: bool = False  # an earlier connection drew the page that the tab shows
    returning: bool = False  # the tab was reconnected or reloaded, or came here by Back or Forward
    storage_failed: bool = False
    request: dict[str, Any] | None = None  # what we wait for the browser to do
    address: tuple[str, dict[str, str]] | None = None  # a page and a query that are still to be followed
    visits: int = 0  # how often the browser has brought an address: once, and then with Back and Forward
    values: dict[str, str] = field(default_factory=dict)  # JSON, by "group/key"
    changes: dict[str, tuple[int, str | None]] = field(default_factory=dict)  # numbered; None deletes
    changed: int = 0  # the number of the latest change
    sent: int = 0  # the number of the latest change that was sent
    from_browser: dict[str, str] = field(default_factory=dict)  # attachments that this run has fetched
    to_browser: dict[str, str] = field(default_factory=dict)  # attachments not yet confirmed as saved


_connections: WeakValueDictionary[str, Connection] = WeakValueDictionary()  # by id
_acting: ContextVar[Connection | None] = ContextVar("acting", default=None)


class Storage(MutableMapping[str, Any]):
    """One group of the JSON values that the browser keeps. Get one from `storage`."""

    def __init__(self, group: str) -> None:
        self._prefix, self._connection = f"{group}/", connection()

    def __iter__(self) -> Iterator[str]:
        names = sorted(name for name in self._connection.values if name.startswith(self._prefix))
        return (name.removeprefix(self._prefix) for name in names)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: str) -> Any:
        return json.loads(self._connection.values[self._prefix + key])

    def __setitem__(self, key: str, value: Any) -> None:
        if (text := json.dumps(value)) != self._connection.values.get(self._prefix + key):
            self._connection.values[self._prefix + key] = text
            self._note(key, text)

    def __delitem__(self, key: str) -> None:
        del self._connection.values[self._prefix + key]
        self._connection.to_browser.pop(self._prefix + key, None)
        self._note(key, None)

    def attach(self, key: str, text: str) -> None:
        """Keep ASCII text of any size beside a value. It is deleted with the value."""
        self._connection.to_browser[self._prefix + key] = text

    def attachment(self, key: str) -> str:
        """Fetch a value's attachment, or "" if that is gone. This restarts the run: change nothing before."""
        name = self._prefix + key
        if key not in self:
            raise KeyError(key)
        if name in self._connection.to_browser:
            return self._connection.to_browser[name]
        if name not in self._connection.from_browser:
            ask(fetch=name, start=0)
        return self._connection.from_browser[name]

    def _note(self, key: str, text: str | None) -> None:
        self._connection.changed += 1
        self._connection.changes[self._prefix + key] = self._connection.changed, text


def storage(group: str) -> Storage:
    """Keep values in the visitor's browser: `storage("progress")["offsets.1"] = True`.

    All of the browser's tabs share a group, except "tab", of which each has its own. Each key is saved by
    itself, so give each item a key, and two tabs will not overwrite each other. Only an assignment saves.
    """
    return Storage(group)


def connection() -> Connection:
    if acting := _acting.get():
        return acting
    if "connection" not in st.session_state:
        st.session_state["connection"] = new = Connection()
        _connections[new.id] = new
    return st.session_state["connection"]


@contextmanager
def between_runs(id: str) -> Iterator[Connection | None]:
    """Work for a connection outside its runs, where Streamlit's own state cannot be reached."""
    if (conn := _connections.get(id)) is None:
        yield None
        return
    with conn.lock:
        token = _acting.set(conn)
        try:
            yield conn
        finally:
            _acting.reset(token)


def kept(name: str, make: Callable[[], Any]) -> Any:
    """Like an item of `st.session_state`, for what an action needs too."""
    items = connection().kept
    return items[name] if name in items else items.setdefault(name, make())


def is_real() -> bool:
    """False for a client that speaks Streamlit's protocol but has no address bar, and runs no script."""
    return st.context.url is not None


def connect() -> None:
    """Start a run. If the browser owes us an answer, this does not return: the answer starts another run."""
    if not is_real():
        return
    conn = connection()
    conn.runs += 1
    state = {"connection": conn.id, "run": conn.runs, "received": conn.reports, "request": conn.request}
    # A list, because Streamlit would import pandas to see whether a dict holds a data frame.
    _script(
        key="browser-connect",
        data=[{**state, "pages": list(catalog.PAGES)}],
        on_report_change=_receive_report,
    )
    if conn.request or not conn.reports:
        # While this run lasts the page stays as it is. Ending the run would clear it, typed text and all.
        for _ in range(_WAIT_SECONDS * 10):
            time.sleep(0.1)
            connection()  # Streamlit ends an outdated run when it reads the session's state
        st.stop()
    _rerun_after_reconnecting()


def ask(**request: Any) -> NoReturn:
    """Have the browser `open` a page or `fetch` an attachment, and run again when it has."""
    connection().request = {**request, "id": secrets.token_hex(4)}
    st.rerun()


def news(address: dict[str, Any] | None) -> dict[str, Any]:
    """The changes to `storage`, and the address to write. A change is repeated until it is reported back."""
    conn = connection()
    about = {"connection": conn.id, "version": next(conn.versions), "visits": conn.visits}
    return about | {"changes": conn.changes.copy(), "address": address}


def send(key: str, address: dict[str, Any] | None = None) -> None:
    """Take the `news` to the browser. `key` is unique in its run."""
    conn = connection()
    if address or conn.sent < conn.changed:
        _script(key=f"browser-{key}", data=[news(address)])
        conn.sent = conn.changed
    if not conn.request:
        conn.from_browser.clear()
    if address and conn.to_browser and is_real():
        _script(key="browser-attachments", data=[{"attachments": conn.to_browser}])


@st.fragment(run_every=24 * 3600)
def _rerun_after_reconnecting() -> None:
    """Streamlit reruns a page that has a timer when it reconnects. It does not rerun any other page."""


def _receive_report() -> None:
    conn, report = connection(), st.session_state.get("browser-connect", {}).get("report")
    if report and report["connection"] == conn.id and report["number"] > conn.reports:
        with conn.lock:
            _take_in(conn, report)


def _take_in(conn: Connection, report: dict[str, Any]) -> None:
    """Each report holds the browser's whole state, so it does no harm if one is lost or comes twice."""
    conn.reconnected, conn.returning = report["reconnected"], report["returning"]
    conn.reports, conn.storage_failed = report["number"], report["failed"]
    if report["visits"] != conn.visits:
        query = dict(parse_qsl(report["query"], keep_blank_values=True))
        conn.visits, conn.address = report["visits"], (report["page"], query)

    conn.changes = {name: change for name, change in conn.changes.items() if change[0] > report["saved"]}
    texts = report["values"] | {name: text for name, (_, text) in conn.changes.items()}
    conn.values = {}
    for name, text in texts.items():
        with suppress(TypeError, ValueError):  # it was deleted, or is damaged
            json.loads(text)
            conn.values[name] = text
    for name in report["attached"]:
        conn.to_browser.pop(name, None)

    if conn.request and (answer := report["answer"]) and answer["id"] == conn.request["id"]:
        request, conn.request = conn.request, None
        if name := request.get("fetch"):
            text = conn.from_browser[name] = conn.from_browser.get(name, "") + answer["part"]
            if answer["more"]:
                conn.request = {"fetch": name, "start": len(text), "id": secrets.token_hex(4)}
