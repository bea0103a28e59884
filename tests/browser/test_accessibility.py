"""axe on every page, Streamlit's widgets included."""

import pytest

from lodviz import catalog
from lodviz.links import Link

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


@pytest.mark.parametrize("name", catalog.present())
def test_axe_finds_no_serious_violation_in_either_theme(page, app_url, name):
    page.goto(Link(name).url(app_url))
    page.locator("[data-test-script-state=notRunning]").get_by_role("button", name="Share").wait_for()
    page.locator(".lodviz-group").first.wait_for()  # it arrives with our style sheet
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_timeout(600)  # colours fade into place
        assert serious(page) == [], scheme


@pytest.mark.parametrize(("button", "words"), [("Share", "A link to this view"), ("Source", "reference.py")])
def test_axe_finds_no_serious_violation_in_what_a_button_opens(page, app_url, button, words):
    page.emulate_media(color_scheme="dark")
    page.goto(Link("Pooling_and_nesting").url(app_url))
    page.locator("[data-test-script-state=notRunning]").get_by_role("button", name=button).click()
    page.get_by_text(words).first.wait_for()
    page.locator("[data-testid=stCode] pre").first.wait_for()
    page.wait_for_timeout(600)
    assert serious(page) == []
