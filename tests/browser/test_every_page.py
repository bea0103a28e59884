"""Every page opens from a link, asks no other host for anything, and passes axe."""

import pytest

from lodviz.inputs.sources import Source
from lodviz.state import catalog
from lodviz.state.links import Link
from tests.browser.people import InChromium

axe = pytest.importorskip("axe_playwright_python.sync_playwright")
pytestmark = pytest.mark.browser


def serious(page):
    violations = axe.Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    return [
        (each["id"], node["html"][:200], node["failureSummary"])
        for each in violations
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"]
    ]


@pytest.fixture(scope="module")
def requests(shared_page):
    made = []
    shared_page.on("request", lambda request: made.append(request.url))
    return made


def in_theme(page, scheme):
    """Change the theme, and wait until its colours have faded into place."""
    page.emulate_media(color_scheme=scheme)
    page.wait_for_function(f"getComputedStyle(document.querySelector('.stApp')).colorScheme === '{scheme}'")
    page.wait_for_function("!document.getAnimations().some((each) => each instanceof CSSTransition)")
    return page


@pytest.mark.parametrize("name", catalog.PAGES)
def test_a_link_opens_the_page_and_axe_finds_no_serious_violation(shared_page, requests, app_url, name):
    link = Link(name, Source.of("lists", lists="[[7, 8], [], [9]]"))
    person = InChromium(shared_page).follow(link.url(app_url))
    assert shared_page.get_by_role("heading", level=1).inner_text() == catalog.PAGES[name].label
    person.sees("Share", "3 sequences, 3 × 1" if catalog.load(name).uses_tensor else "")
    assert not person.problems and not shared_page.get_by_test_id("stException").count()
    shared_page.locator(".st-key-pages a:visible", has_text=catalog.PAGES[name].label).wait_for()
    for scheme in ("light", "dark"):
        assert serious(in_theme(shared_page, scheme)) == [], scheme
    assert all(url.startswith((app_url, "data:", "blob:")) for url in requests)


@pytest.mark.parametrize(("button", "words"), [("Share", "A link to this view"), ("Source", "reference.py")])
def test_axe_finds_no_serious_violation_in_what_a_button_opens(shared_page, app_url, button, words):
    InChromium(shared_page).follow(Link("Pooling_and_nesting").url(app_url))
    in_theme(shared_page, "dark").get_by_role("button", name=button, exact=True).click()
    shared_page.get_by_text(words).first.wait_for()
    shared_page.locator("[data-testid=stCode] pre").first.wait_for()
    shared_page.wait_for_timeout(600)  # it fades in
    assert serious(shared_page) == []
    shared_page.keyboard.press("Escape")
