"""axe on every page, Streamlit's widgets included."""

import pytest

from lodviz.state import catalog
from lodviz.state.links import Link
from tests.browser.people import InChromium

axe = pytest.importorskip("axe_playwright_python.sync_playwright")
pytestmark = pytest.mark.browser


def serious(page):
    violations = axe.Axe().run(page).response["violations"]
    return [
        (each["id"], node["html"][:200], node["failureSummary"])
        for each in violations
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"]
    ]


@pytest.fixture(scope="module")
def tab(shared_page, app_url):
    """One visitor who walks through all the pages, which is far quicker than loading each anew."""
    shared_page.goto(app_url)
    return shared_page


@pytest.mark.parametrize("name", catalog.PAGES)
def test_axe_finds_no_serious_violation_in_either_theme(tab, name):
    label = catalog.PAGES[name].label
    InChromium(tab).go_to(label)
    drawn = tab.locator("[data-test-script-state=notRunning]")
    drawn.get_by_role("heading", level=1, name=label, exact=True).wait_for()
    drawn.get_by_role("button", name="Share", exact=True).wait_for()
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        tab.wait_for_timeout(600)  # colours fade into place
        assert serious(tab) == [], scheme


@pytest.mark.parametrize(("button", "words"), [("Share", "A link to this view"), ("Source", "reference.py")])
def test_axe_finds_no_serious_violation_in_what_a_button_opens(page, app_url, button, words):
    page.emulate_media(color_scheme="dark")
    page.goto(Link("Pooling_and_nesting").url(app_url))
    page.locator("[data-test-script-state=notRunning]").get_by_role("button", name=button, exact=True).click()
    page.get_by_text(words).first.wait_for()
    page.locator("[data-testid=stCode] pre").first.wait_for()
    page.wait_for_timeout(600)
    assert serious(page) == []
