"""What the server keeps for visitors: for whom, for how long and how much."""

import time

import numpy as np

from lodviz.inputs.uploads import Upload
from lodviz.jobs.queue import Job, Queue
from lodviz.ui import registry
from lodviz.ui.registry import Registry, size_of
from tests import ROOT


def arrival(visitors, megabytes=(), present=False):
    visitor = visitors.find(None)
    visitor.tensors.update(
        {str(index): np.ones(each * 10**6, np.uint8) for index, each in enumerate(megabytes)}
    )
    visitors.attend(visitor, lambda: present)
    return visitor


def is_known(visitors, visitor):
    return visitors.find(visitor.token) is visitor


def test_only_its_own_token_finds_a_visitor_and_a_weak_one_is_replaced():
    visitors = Registry()
    visitor = arrival(visitors)
    assert is_known(visitors, visitor) and visitors.find(visitor.token[:-1]) is not visitor
    assert visitors.find("1") is not visitors.find("1") and visitor.token not in repr(visitor)


def test_a_visitor_expires_only_once_they_have_left():
    visitors = Registry(expiry=60)
    gone, away, reading = arrival(visitors), arrival(visitors), arrival(visitors, present=True)
    gone.last_seen = reading.last_seen = time.monotonic() - 61
    visitors.sweep()
    assert [is_known(visitors, each) for each in (gone, away, reading)] == [False, True, True]


def test_a_job_is_kept_alive_by_any_open_tab_and_by_nothing_else():
    visitors = Registry()
    gone, reading = arrival(visitors), arrival(visitors, present=True)
    for visitor in (gone, reading):
        visitor.jobs["timings"] = Job(range, {})
        visitor.jobs["timings"].last_watched = 0
    visitors.sweep()
    assert gone.jobs["timings"].last_watched == 0 < reading.jobs["timings"].last_watched


def test_past_the_cap_those_who_left_go_first_and_then_the_oldest_of_the_largest():
    visitors = Registry(capacity=10_500_000)
    first, second = arrival(visitors, [3]), arrival(visitors, [3])
    modest, greedy = arrival(visitors, [2], present=True), arrival(visitors, [4], present=True)
    visitors.sweep()
    assert list(visitors._visitors.values()) == [second, modest, greedy] and first.tensors
    greedy.tensors["later"] = np.ones(5 * 10**6, np.uint8)
    visitors.attend(greedy, lambda: True)
    visitors.sweep()
    assert not is_known(visitors, second)
    assert (list(modest.tensors), list(greedy.tensors)) == (["0"], ["later"])


def test_an_upload_counts_with_its_file_and_its_tensor():
    content = b"[[" + b"1.5," * 249_999 + b"1.5]]"
    upload = Upload([("a.json", content)])
    tensor = upload.source({}).batch.tensor
    assert 1 <= size_of(upload, set()) / (len(content) + tensor.data.nbytes) < 1.2


def test_the_manual_states_the_limits_that_the_code_has():
    manual = " ".join((ROOT / "docs/serving.md").read_text("utf-8").split())
    assert f"{registry.EXPIRY_MINUTES} minutes after the visitor's last tab closes" in manual
    assert f"**{registry.TOTAL_MEGABYTES:,} MB**, checked every {registry._SWEEP_SECONDS} seconds" in manual
    assert f"The last {registry.TABS} tabs, the last {registry.TENSORS} tensors" in manual
    assert f"on any page for {Queue()._patience} seconds" in manual
