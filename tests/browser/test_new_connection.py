"""The address and the browser's storage are the truth, from which a new connection carries on."""

import json
import time

import pytest

from benchmarks.serving import serving
from lodviz.inputs.sources import Source
from lodviz.lessons import Place, places
from lodviz.state.links import Link
from tests import FIXTURES
from tests.browser.conftest import SESSION_SECONDS
from tests.browser.people import InChromium
from tests.browser.relay import Relay

pytestmark = pytest.mark.browser
FILTER = "Filter, one tap a line"
MY_SHAPE, DEFAULT_SHAPE = "2 sequences, 3 × 1", "3 sequences, 6 × 1"


def upload(person, path, text):
    path.write_text(text)
    person.sees("WAV files").upload(path)


def progress(person):
    names = person.value("Object.keys(localStorage)")
    return {name.removeprefix("lodviz/progress/") for name in names if "/progress/" in name}


def test_a_tab_carries_on_with_a_server_that_has_never_seen_it(person, app_url, tmp_path):
    with serving() as first, Relay(first.url) as network:
        person.open(Place("offsets").link().url(network.url))
        person.sees(f"1 of {len(places('offsets'))}").click("Leave")
        person.go_to("Row convolution")
        person.sees(at="s.filter").enter(FILTER, "7")
        person.sees(at="s.filter=7").go_to("Build a tensor")
        person.sees("Build from").choose("Build from", "A file of your own")
        upload(person, tmp_path / "mine.json", "[[41], [42, 43]]")
        address = person.sees(MY_SHAPE, at="file=").url
        person.until(person.is_saved)

        network.cut()
        first.process.terminate()
        network.target = app_url
        person.reconnects(network.mend)
        assert person.sees("mine.json", MY_SHAPE).url == address
        person.click("Share")
        assert "42" in person.download("Results (CSV)")
        person.page.keyboard.press("Escape")
        person.go_to("Row convolution")
        assert not person.sees(MY_SHAPE, "301", at="s.filter=7").problems  # 7 × 43
        person.go_to("Build a tensor")
        upload(person, tmp_path / "next.json", "[[7, 8]]")
        person.sees("1 sequence, 2 × 1").go_to("Guided lessons")
        person.sees("Continue lesson 1")


@pytest.mark.parametrize("seconds", [0, SESSION_SECONDS + 1], ids=["briefly", "past the session's end"])
def test_edits_made_while_the_line_is_cut_are_kept(person, app_url, seconds):
    with Relay(app_url) as network:
        person.open(Link("Row_convolution", Source.of("lists", lists="[[41], [42, 43]]")).url(network.url))
        person.sees(MY_SHAPE, at="s.filter").edit("x[0,0]", "50")
        person.sees(at="%5B50")

        network.cut()
        person.enter(FILTER, "7")
        person.edit("x[2,0]", "60")
        time.sleep(seconds)
        network.mend()
        person.sees("350", "420", at="s.filter=7")
        assert "60%5D" in person.sees(at="%5B50").url and not person.problems
        person.enter(FILTER, "3")
        person.sees("180", at="s.filter=3")


def test_two_tabs_opened_together_both_keep_their_uploads(person, app_url, tmp_path):
    tabs = [person, InChromium(person.page.context.new_page())]
    for tab in tabs:
        tab.open(f"{app_url}/Build", wait_until="commit")
    for rows, tab in enumerate(tabs, start=4):
        tab.sees("Build from").choose("Build from", "A file of your own")
        upload(tab, tmp_path / f"{rows}.json", json.dumps([[7] * rows]))
        tab.sees(f"1 sequence, {rows} × 1").until(tab.is_saved)
    for rows, tab in enumerate(tabs, start=4):
        tab.reload()
        assert not tab.sees(f"{rows}.json", f"1 sequence, {rows} × 1").problems

    person.click("1 sequence, 4 × 1")
    person.click("Your upload: 1 sequence, 5 × 1")
    person.sees("5.json").click("Delete uploads from this browser")
    person.until(lambda: "uploads/" not in person.value("Object.keys(localStorage).join()"))
    person.reload()
    person.sees(DEFAULT_SHAPE, "Upload that file")


def test_progress_in_the_old_cookie_is_carried_over_behind_a_proxy_that_strips_cookies(person, app_url):
    cookie = (FIXTURES / "progress_v1.txt").read_text().strip()
    done = {"attention.10", "gpu-threads.9", "offsets.1", "offsets.2", "offsets.3", "row-conv.4"}
    with Relay(app_url, strips_cookies=True) as proxy:
        person.page.context.add_cookies([{"name": "lodviz_progress", "value": cookie, "url": proxy.url}])
        person.open(Place("lod-reset").link().url(proxy.url))
        person.sees(f"1 of {len(places('lod-reset'))}").until(lambda: "lod-reset.1" in progress(person))
        person.open(f"{proxy.url}/Lessons")
        person.sees("Continue lesson 1").enter("Your name", "Ann")
        assert set(json.loads(person.download("Download hand-in"))["done"]) == done | {"lod-reset.1"}

        person.click("Clear progress")
        person.click("Clear it")
        person.sees("Start lesson 1").until(lambda: not progress(person) & done)
        person.reload()
        person.sees("Start lesson 1")


def test_a_tensor_too_large_for_the_address_comes_back_with_back_and_a_reload(person, app_url):
    person.open(app_url)
    for rows in (5000, 5001):
        person.sees("Build from").enter("Sequences", "1 " * rows)
        person.sees(f"{rows:,} × 1", at="kept=").until(person.is_saved)
    person.reload()
    person.sees("5,001 × 1").back()
    assert not person.sees("5,000 × 1").problems


def test_without_storage_the_app_works_and_says_what_a_reload_loses(person, app_url):
    person.page.add_init_script("Storage.prototype.setItem = () => { throw new Error('Full'); }")
    person.open(app_url)
    person.sees("does not save your work").enter("Sequences", "[[41], [42, 43]]")
    person.sees(MY_SHAPE).go_to("LoD reset")
    person.sees(MY_SHAPE, at="/LoD_reset?").reload()
    person.sees(MY_SHAPE)
