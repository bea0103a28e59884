"""What is kept for a visitor, where, and for how long."""

import json
import threading
import time

import pytest

from lodviz.inputs.sources import Source
from lodviz.inputs.uploads import Upload
from lodviz.jobs.queue import Job, Queue
from lodviz.ui import browser, job_owners, saved
from tests import ROOT


@pytest.fixture
def connection(monkeypatch):
    """A connection outside Streamlit. It holds attachments as it does until the browser confirms them."""
    monkeypatch.setattr("streamlit.session_state", {})
    return browser.connection()


def owner(present=False, minutes_ago=0):
    (tab := threading.Event()).set()
    (job := Job(range, {})).last_watched = 0
    return job_owners.Owner(
        {"timings": job}, {tab} if present else set(), time.monotonic() - 60 * minutes_ago
    )


def test_only_an_open_tab_keeps_a_job_going_and_only_those_who_left_expire():
    long_ago = job_owners.EXPIRY_MINUTES + 1
    owners = {"gone": owner(False, long_ago), "away": owner(), "reading": owner(True, long_ago)}
    job_owners.sweep(owners)
    assert list(owners) == ["away", "reading"]
    assert owners["away"].jobs["timings"].last_watched == 0 < owners["reading"].jobs["timings"].last_watched


def test_work_comes_back_from_json_with_its_files_and_edits(connection):
    upload = Upload([("é.csv", b"id,a\nq,1\nq,2\np,3\n")])
    typed, read = (
        Source.of("text").edited([(0, 0, 1e-300)]),
        upload.source({"by": ["id"]}).edited([("group",)]),
    )
    text = json.dumps(saved.encode({"typed": typed, "read": read, "upload": upload, "parts": ["a"]}))
    saved._uploads_in_use().clear()
    again = saved.decode(json.loads(text))
    assert (again["typed"], again["parts"], again["upload"].files) == (typed, ["a"], upload.files)
    assert again["read"].entries["upload"] is again["upload"] is not upload
    assert again["read"].batch.tensor.tolist() == [[[[1], [2]], [[3]]]]


@pytest.mark.parametrize(
    "damage", ["", "[]", '[[["a.json", 5]], "AAAA"]', '[[["a.json", 1]], "eAEDAAAAAAE="]']
)
def test_a_damaged_file_is_gone_and_never_read_as_other_numbers(connection, damage):
    source = Upload([("a.json", b"[[1]]")]).source({})
    recipe = saved.encode(source)
    saved._uploads_in_use().clear()
    browser.storage("uploads").attach(source.entries["upload"].digest, damage)
    assert saved.decode(recipe) is None


@pytest.mark.parametrize("excess", [{"megabytes": saved.MOST_MEGABYTES}, {"time": 0}, {}])
def test_the_oldest_upload_goes_when_there_are_too_many_or_it_is_too_large_or_old(connection, excess):
    uploads = [Upload([("a.json", b"[[%d]]" % i)]) for i in range(2 if excess else saved.MOST_ITEMS + 1)]
    saved.keep_upload(uploads[0])
    browser.storage("uploads")[uploads[0].digest] |= excess
    for upload in uploads[1:]:
        saved.keep_upload(upload)
    assert set(saved.recent_uploads()) == {upload.digest for upload in uploads[1:]}


def test_the_manual_states_the_limits_that_the_code_has():
    manual = " ".join((ROOT / "docs/serving.md").read_text("utf-8").split())
    assert f"{job_owners.EXPIRY_MINUTES} minutes after the last tab closes" in manual
    assert f"{saved.MOST_DAYS} days unused, or {saved.MOST_ITEMS} newer ones" in manual
    assert f"{saved.MOST_MEGABYTES} MB" in manual
    assert f"no tab open for {Queue()._patience} seconds" in manual
