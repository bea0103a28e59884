"""The Train page, through AppTest."""

import json

import numpy as np
import pytest

from lodviz.jobs.queue import QUEUE, Job
from lodviz.training import experiment
from lodviz.training.fit import Recipe
from lodviz.views.training.results import confusion
from tests.lodviz.conftest import Visitor


@pytest.fixture
def visitor(monkeypatch):
    """Train makes a brief run in this process. The queue itself is tested in test_jobs.py."""

    def submit(function, **arguments):
        job = Job(function, arguments)
        job.updates, job.state = list(function(**arguments)), "done"
        return job

    monkeypatch.setattr(QUEUE, "submit", submit)
    monkeypatch.setattr(experiment, "Recipe", lambda: Recipe(hidden=8, epochs=2))
    return Visitor("Train_a_model", ())


def charts(visitor):
    return [json.loads(chart.proto.spec) for chart in visitor.app.get("plotly_chart")[1:]]


def scores(visitor):
    return "".join(element.proto.body for element in visitor.app.get("html") if "<dl" in element.proto.body)


def test_no_result_is_shown_before_a_run(visitor):
    assert charts(visitor) == [] and scores(visitor) == ""
    assert any("Kudo" in caption.value for caption in visitor.app.caption)


def test_a_run_shows_its_own_accuracy_curves_confusion_filter_and_an_utterance(visitor):
    visitor.click("job.training.start")
    _, last = visitor.jobs["training"].updates[-1]
    assert visitor.problems() == [] and len(charts(visitor)) == 5
    assert all(figure in scores(visitor) for figure in (f"{last.test.accuracy:.1%}", "94.1%", "96.2%"))
    assert f"{round(370 * (1 - last.test.accuracy))} of 370" in charts(visitor)[2]["layout"]["title"]["text"]
    visitor.set("training.utterance", 369)
    assert "9 (spoke)" in [line["name"] for line in charts(visitor)[-1]["data"]]


def test_the_curves_are_live_while_the_job_runs(visitor):
    job = visitor.click("job.training.start").jobs["training"]
    job.updates, job.state = job.updates[:1], "running"
    assert len(charts(visitor.run())) == 2 and "Test accuracy" not in scores(visitor)
    assert "epoch 1 of 2" in visitor.app.get("progress")[0].proto.text


def test_cancelling_a_waiting_run_keeps_the_last_results(visitor, monkeypatch):
    before = scores(visitor.click("job.training.start"))
    monkeypatch.setattr(QUEUE, "submit", lambda function, **arguments: Job(function, arguments))
    monkeypatch.setattr(QUEUE, "cancel", lambda job: job.end("cancelled", ""))
    for _ in range(2):
        visitor.click("job.training.start").click("job.training.cancel")
        assert scores(visitor) == before != ""


@pytest.mark.slow
def test_a_mistake_is_priced_against_the_same_seeds_without_it(visitor):
    visitor.set("Train_a_model.mistake", True).set("Train_a_model.kind", "sort_not_undone")
    visitor.set("Train_a_model.runs", 2).click("job.training.start")
    ends = [epoch for _, epoch in visitor.jobs["training"].updates if epoch.trained]
    assert [(end.setup.seed, bool(end.setup.mistake)) for end in ends] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    change = 100 * np.mean([b.test.accuracy - a.test.accuracy for a, b in zip(ends[::2], ends[1::2])])
    assert change < 0 and any(f"**{change:+.1f} points**" in each.value for each in visitor.app.markdown)
    assert visitor.problems() == [] and len(charts(visitor)) == 6


def test_a_row_of_the_confusion_matrix_is_who_spoke():
    counts = confusion(labels=np.array([0, 0, 8]), guesses=np.array([0, 3, 8]))
    assert np.argwhere(counts).tolist() == [[0, 0], [0, 3], [8, 8]]
