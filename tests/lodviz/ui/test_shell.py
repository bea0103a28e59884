"""The shell's promises to a page with settings, shown on a small page made for the purpose."""

import numpy as np
import pytest

from lodviz.inputs import limits, typed
from lodviz.inputs.sources import example
from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.ui.messages import FAULT
from lodviz.views import Choice, Page, Real, Run, Switch, Text, View, Whole


def compute(x, scale):
    limits.check("numbers in scale", len(scale), x.shape[1] + 1)
    limits.check("columns", x.shape[1], len(scale))
    return {"out": x.data * np.reshape(scale, x.shape[1]) / (1 if scale[0] != 13 else {}["a fault"])}


PAGE = Page(
    "Build",
    intro="A test.",
    view=lambda scenario: View(run=Run(compute, {"x": scenario.tensor, "scale": scenario["scale"]})),
    settings=[
        Choice("mode", "Mode", "plain", {"plain": "Plain", "fancy": "Fancy"}),
        Whole("count", "Count", 1, 0, 9, when=("mode", "fancy")),
        Text("scale", "Scale", "2", typed.numbers),
        Real("rate", "Rate", 1, 0, 2, slider=True),
        Switch("flip", "Flip", False),
    ],
)


@pytest.fixture(autouse=True)
def stand_in_for_build(monkeypatch):
    catalog.load("Start")  # it is a copy of the real Build
    monkeypatch.setattr("lodviz.views.build.PAGE", PAGE)
    assert catalog.load("Build") is PAGE


def test_settings_survive_a_page_switch_and_a_link(visit):
    entries = {"mode": "fancy", "count": 7, "scale": "3", "rate": 0.5, "flip": True}
    tab = visit("Build")
    for name, entry in entries.items():
        tab.set(f"Build.{name}", entry)
    expected = PAGE.scenario(**entries)
    assert visit("Build", tab.query).state.shown.scenario == expected
    assert tab.open("Start").open("Build").state.shown.scenario == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [("*a*", "'*a*' is not a number"), ("1 2 3", "Too many numbers"), ("1 2", FAULT), ("13", FAULT)],
)
@pytest.mark.slow
def test_a_message_is_beside_its_field_over_the_last_good_picture(visit, caplog, text, cause):
    tab = visit("Build").set("Build.scale", text)
    [message] = tab.problems(beside="Build.scale")
    assert cause in message and ("Traceback" in caplog.text) == (cause == FAULT)
    assert tab.widget("Build.scale").value == text
    assert (tab.results["out"][0, 0], tab.query["s.scale"]) == (2, "2")
    assert tab.click("reset").problems() == []
    assert tab.click("undo").widget("Build.scale").value == text


def test_a_picture_of_the_previous_tensor_is_not_kept(visit):
    tab = visit("Build").click("example.wide")
    assert tab.state.shown is None
    assert tab.problems() == ["Too many columns: 2, and the limit is 1. Use a smaller one."]


def test_go_opens_another_page_with_a_tensor_settings_and_a_cell(visit):
    tab = visit("Start")
    tab.state.pending = Link("Build", example("empty"), {"scale": "10"}, ("out", (1, 0)))
    assert tab.run().results["out"].ravel().tolist() == [10, 20, 30, 40, 50]
    assert tab.problems() == ["This link points at out[1, 0], but the picture has no such cell."]
