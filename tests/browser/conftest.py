"""One Chromium and one running app, shared by every browser test."""

import sys

import pytest

from benchmarks.serving import ROOT, chromium, serving


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if chromium() is None:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as session:
        launched = session.chromium.launch(executable_path=chromium())
        yield launched
        launched.close()


@pytest.fixture(scope="session")
def gpu_browser(browser):
    """A second Chromium, with a software WebGPU adapter. The first has no adapter."""
    launched = browser.browser_type.launch(executable_path=chromium(), args=["--enable-unsafe-webgpu"])
    yield launched
    launched.close()


def _visitor(browser):
    """A new visitor with a 1280x720 window. An uncaught JavaScript error fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    tab = context.new_page()
    errors = []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    context.close()
    assert not errors


@pytest.fixture
def page(browser):
    yield from _visitor(browser)


@pytest.fixture
def gpu_page(gpu_browser):
    yield from _visitor(gpu_browser)


@pytest.fixture(scope="module")
def shared_page(browser):
    """One visitor for all of a file's tests."""
    yield from _visitor(browser)


@pytest.fixture(scope="session")
def lessons_folder(tmp_path_factory):
    """The app's `--lessons`. A test that writes a lesson there deletes it afterwards."""
    return tmp_path_factory.mktemp("course")


@pytest.fixture(scope="session")
def app_url(browser, lessons_folder):
    """The app's address, with no slash at the end. It is started as a user would, from another folder."""
    with serving(
        [sys.executable, "-m", "lodviz", "--lessons", str(lessons_folder)], PYTHONPATH=str(ROOT)
    ) as server:
        yield server.url
