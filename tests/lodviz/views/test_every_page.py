"""What must hold on every page in pages/, including those added later."""

import io
import re

import numpy as np
import pytest

import kernels as K
from lodviz.export import downloads
from lodviz.export.script import script
from lodviz.inputs.sources import Source, example
from lodviz.state import catalog, links
from lodviz.state.links import Link
from lodviz.ui.messages import FAULT
from tests import ROOT

pytestmark = pytest.mark.slow
PAGES = list(catalog.PAGES)
AWKWARD = {
    "nested": lambda: example("nested"),
    "three levels": lambda: Source.of("lists", lists="[[[[1, 2], []], []], [[[3]]]]"),
    "words": lambda: Source.of("text", text="=1+1 <b>bold</b>. *Not* $x$ markdown!"),
    "empty sequences": lambda: Source.of("lists", lists="[[], [1, 2], [], [3], []]"),
    "only empty sequences": lambda: Source.of("lists", lists="[[], []]"),
    "empty batch": lambda: Source.of("lists", lists="[]"),
    "one row": lambda: Source.of("lists", lists="7"),
    "wide": lambda: Source.of("random", width=40),
    "recordings": lambda: example("recordings"),
    "not finite": lambda: Source.of("lists", lists="[[1, nan, 3], [inf, -inf], [1e308]]"),
}
every_page = pytest.mark.parametrize("name", PAGES)


def test_every_script_in_pages_is_in_the_catalog():
    scripts = {f"pages/{path.name}" for path in (ROOT / "pages").glob("*.py")}
    assert scripts | {"app.py"} == {listing.script for listing in catalog.PAGES.values()}
    assert all(
        name == "Start" or listing.script.endswith(f"_{name}.py") for name, listing in catalog.PAGES.items()
    )


@every_page
def test_a_page_opens_cold_with_no_message_and_its_address_reproduces_it(visit, name):
    first = visit(name)
    assert first.problems() == []
    assert catalog.load(name).name == first.state.shown.page == name
    second = visit(name, first.query)
    assert second.problems() == []
    assert second.state.shown.scenario == first.state.shown.scenario


@every_page
def test_an_awkward_tensor_gives_a_picture_or_a_refusal_and_never_a_fault(visit, name):
    if not catalog.load(name).uses_tensor:
        assert "x" not in visit(name).query
        return
    tab = visit(name)
    for label, make in AWKWARD.items():
        tab.open(name, Link(name, make()).parameters())
        assert tab.state.source == make()
        assert not [message for message in tab.problems() if FAULT in message], label
        # A refusal replaces the picture. A message as well as a picture means that drawing it failed.
        assert bool(tab.state.shown) != bool(tab.problems()), (label, tab.problems())
        # Our messages are sentences. NumPy's, which a page should not let through, are not.
        assert all(message.endswith(".") for message in tab.problems()), (label, tab.problems())
        if label in ("nested", "empty sequences", "recordings"):
            assert tab.problems() == [], label


@every_page
def test_every_choice_survives_a_link(name):
    page = catalog.load(name)
    for entries in page.variants():
        scenario = page.scenario(**entries)
        link = links.read(name, Link(name, scenario.source, scenario.entries).parameters())
        assert page.scenario(link.source, **link.settings) == scenario


@every_page
def test_the_exported_script_and_files_hold_the_numbers_shown(name):
    page = catalog.load(name)
    for source, entries in [*((example(), entries) for entries in page.variants()), (example("text"), {})]:
        run = page.render(page.scenario(source, **entries)).run
        if run is None:
            continue
        namespace = {"__name__": __name__}
        exec(text := script(name, run), namespace)
        ours = set(re.findall(r"(?m)^(?:from|import) (?:lodviz|kernels).*", text))
        assert ours <= {"from lodviz import kernels as K", "from lodviz.inputs.formulas import read_step"}
        again = namespace["results"]
        assert isinstance(again, dict), "the function that a page exports returns its results by name"
        assert list(again) == list(run.results)
        saved = np.load(io.BytesIO(downloads.as_npz(run.results)))
        table = downloads.as_csv(run.results).decode("utf-8-sig")
        for key, result in run.results.items():
            np.testing.assert_array_equal(downloads.dense(again[key]), downloads.dense(result), strict=True)
            np.testing.assert_array_equal(saved[key], downloads.dense(result))
            assert getattr(again[key], "lod", None) == getattr(result, "lod", None)
            assert key in table or downloads.dense(result).size == 0


@every_page
def test_the_functions_a_page_names_have_source_to_show(name):
    for function in catalog.load(name).functions:
        assert all(K.Function.sources_of(function).values())
