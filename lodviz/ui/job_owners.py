"""Whose each job is. Jobs are all that the server keeps for a visitor beyond one connection."""

import secrets
import threading
import time
from dataclasses import dataclass, field

import streamlit as st

from lodviz.jobs.queue import Job
from lodviz.ui import browser

EXPIRY_MINUTES = 60  # after a browser's last tab has closed
_SWEEP_SECONDS = 2


@dataclass
class Owner:
    """One browser, with all its tabs."""

    jobs: dict[str, Job] = field(default_factory=dict)  # the latest of each kind
    tabs: set[threading.Event] = field(default_factory=set)  # each is set while its tab is connected
    last_seen: float = field(default_factory=time.monotonic)


_owners: dict[str, Owner] = {}  # by a secret that the browser keeps
_sweeping = threading.Lock()


def current() -> Owner:
    """This tab's browser. Its jobs go on for as long as this tab stays connected."""
    token = browser.storage("visitor").setdefault("id", secrets.token_hex(32))
    owner = _owners.setdefault(str(token), Owner())
    owner.tabs = {_connected(), *(tab for tab in owner.tabs if tab.is_set())}
    if _sweeping.acquire(blocking=False):
        threading.Thread(target=_sweep_for_ever, name="lodviz-job-owners", daemon=True).start()
    return owner


def sweep(owners: dict[str, Owner]) -> None:
    """Tell the queue whose visitors are still here, and forget those who left long ago."""
    for token, owner in list(owners.items()):
        if any(tab.is_set() for tab in owner.tabs):
            owner.last_seen = time.monotonic()
            for job in list(owner.jobs.values()):
                job.touch()
        elif time.monotonic() - owner.last_seen > EXPIRY_MINUTES * 60:
            del owners[token]


@st.cache_resource(scope="session", on_release=threading.Event.clear, show_spinner=False)
def _connected() -> threading.Event:
    (event := threading.Event()).set()
    return event


def _sweep_for_ever() -> None:
    while True:
        time.sleep(_SWEEP_SECONDS)
        sweep(_owners)
