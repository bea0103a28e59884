"""Drive the app's pages with Streamlit's AppTest."""

import html
import json
import re
import threading

import pytest
from streamlit.testing.v1 import AppTest

from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.ui import job_owners, stage, warmup
from tests import ROOT


@pytest.fixture(autouse=True)
def warm_server(monkeypatch):
    """Pages meet the kernels that a warm server uses, and start no process to compile them."""
    finished = threading.Event()
    finished.set()
    monkeypatch.setattr(warmup, "_finished", finished)
    monkeypatch.setattr(warmup, "start", lambda: None)
    # Each new AppTest searches every installed package for components, which takes 0.2 s. Ours are inline.
    search = "streamlit.components.v2.component_manager.BidiComponentManager.discover_and_register_components"
    monkeypatch.setattr(search, lambda *_, **__: None)


class Visitor:
    """One browser tab. A setting's widget has the key "<page>.<name>": `visitor.widget(key)`."""

    def __init__(self, page, query):
        self.app = AppTest.from_file(ROOT / "app.py", default_timeout=120)
        self.open(page, query)

    def open(self, page, query=()):
        self.app.switch_page(catalog.PAGES[page].script)
        self.app.query_params = dict(query)
        return self.run()

    def run(self):
        self.app.run()
        assert not self.app.exception
        return self

    def widget(self, key):
        """A widget's key gains a number each time that the app changes its value."""
        version = self.app.session_state["versions"].get(key)
        return self.app.get_by_key(f"{key}#{version}" if version else key)

    def set(self, key, value):
        """Change one widget, and rerun."""
        self.widget(key).set_value(value)
        return self.run()

    def click(self, key):
        self.app.button(key=key).click()
        return self.run()

    def act(self, **action):
        """Send an action from the stage of the page's first figure."""
        connection = action.pop("connection", self.stage["connection"])
        sent = {"number": self.stage["answers"] + 1} | action
        stage.take_action(connection, self.stage["key"], sent)
        return self.run()

    @property
    def stage(self):
        """What the first stage was last sent."""
        sent = (each.proto for each in self.app.get("bidi_component"))
        return next(json.loads(each.json)[0] for each in sent if each.component_name == "lodviz_stage")

    @property
    def kept(self):
        return self.app.session_state["connection"].kept

    @property
    def state(self):
        return self.kept["visitor"]

    def stored(self, group):
        """What the browser was told to keep."""
        values = self.app.session_state["connection"].values
        names = [name for name in values if name.startswith(f"{group}/")]
        return {name.partition("/")[2]: json.loads(values[name]) for name in names}

    @property
    def jobs(self):
        return job_owners._owners[self.stored("visitor")["id"]].jobs

    @property
    def results(self):
        return self.state.shown.view.run.results

    @property
    def query(self):
        return {
            name: text[-1] if isinstance(text, list) else text for name, text in self.app.query_params.items()
        }

    def problems(self, beside=None):
        """The messages on the page, or only those beside the widget with this key."""
        within = self.app.get_by_key(f"field-{beside}") if beside else self.app
        found = (
            re.fullmatch(r'<div class="lodviz-problem".*?>(.*)</div>', e.proto.body, re.S)
            for e in within.get("html")
        )
        return [html.unescape(match[1]) for match in found if match]


@pytest.fixture
def visit():
    """`visit("Build")`, `visit(Link(...))` or `visit("Build", query)` opens a new tab."""

    def open_tab(target, query=()):
        return (
            Visitor(target.page, target.parameters()) if isinstance(target, Link) else Visitor(target, query)
        )

    return open_tab
