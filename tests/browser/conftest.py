"""One Chromium, one profile and one running app, shared by every browser test.

Most of a test's time would go to loading Streamlit's scripts. So tests share the browser's caches, and each
gets a new tab and empty storage. Use `browser.new_context()` only for a second visitor at the same time.
"""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from benchmarks.serving import LODVIZ, chromium, serving
from tests.browser.people import InChromium

SESSION_SECONDS = 2  # how long the app keeps a session whose connection is lost; Streamlit's default is 120
_WINDOW = {"width": 1280, "height": 720}
_THRIFTY = [
    "--disable-gpu",  # drawing on an emulated GPU costs more than drawing without one
    "--disable-software-rasterizer",
    "--process-per-site",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess",
]


@pytest.fixture(scope="session")
def profile(tmp_path_factory):
    """A browser context on disk, because only such a context caches compiled scripts."""
    playwright = pytest.importorskip("playwright.sync_api")
    if chromium() is None:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as session:
        folder = tmp_path_factory.mktemp("chromium")
        with session.chromium.launch_persistent_context(
            folder, executable_path=chromium(), args=_THRIFTY, viewport=_WINDOW
        ) as context:
            yield context


@pytest.fixture(scope="session")
def browser(profile):
    return profile.browser


@pytest.fixture(scope="session")
def gpu_browser(browser):
    """A second Chromium, with a software WebGPU adapter. The first has no adapter."""
    with browser.browser_type.launch(executable_path=chromium(), args=["--enable-unsafe-webgpu"]) as launched:
        yield launched


@contextmanager
def _new_visitor(context):
    """A new tab. Afterwards all that it stored or opened is gone, and a JavaScript error fails the test."""
    others, tab, errors, addresses = context.pages, context.new_page(), [], []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("framenavigated", lambda frame: addresses.append(urlsplit(frame.url)))
    yield tab
    for each in set(context.pages) - set(others):
        each.close()
    context.clear_cookies()
    context.set_offline(False)
    tools = context.new_cdp_session(others[0])
    for origin in {f"{each.scheme}://{each.netloc}" for each in addresses if each.netloc}:
        tools.send(
            "Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage,indexeddb"}
        )
    tools.detach()
    assert not errors


@pytest.fixture
def page(profile):
    with _new_visitor(profile) as tab:
        yield tab


@pytest.fixture
def person(page):
    return InChromium(page)


@pytest.fixture(scope="module")
def shared_page(profile):
    """One visitor for all of a file's tests."""
    with _new_visitor(profile) as tab:
        yield tab


@pytest.fixture(scope="session")
def gpu_profile(gpu_browser):
    with gpu_browser.new_context(viewport=_WINDOW) as context:
        context.new_page()
        yield context


@pytest.fixture
def gpu_page(gpu_profile):
    with _new_visitor(gpu_profile) as tab:
        yield tab


@pytest.fixture(scope="session")
def lessons_folder(tmp_path_factory):
    """The app's `--lessons`. A test that writes a lesson there deletes it afterwards."""
    return tmp_path_factory.mktemp("course")


@pytest.fixture(scope="session")
def app_url(profile, lessons_folder):
    """The app's address, with no slash at the end. It is started as a user would, from another folder."""
    flags = ["--lessons", str(lessons_folder), f"--server.disconnectedSessionTTL={SESSION_SECONDS}"]
    with serving([*LODVIZ, *flags]) as server:
        profile.pages[0].goto(f"{server.url}/_stcore/health")  # this tab keeps the site's process alive
        yield server.url
