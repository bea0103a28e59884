"""The Train page below its picture: the button, and the results as they come."""

from functools import partial

import streamlit as st

from lodviz.data import CREDIT
from lodviz.jobs.queue import Job
from lodviz.state.scenario import Scenario
from lodviz.training.experiment import Epoch, Setup, load, run_all
from lodviz.training.fit import Recipe
from lodviz.ui import draw
from lodviz.ui.jobs import run_job
from lodviz.views.training import results
from lodviz.views.training.page import setups


def train(scenario: Scenario) -> None:
    wanted = setups(scenario)
    show = partial(_results, wanted)
    if not run_job("training", "Train", run_all, {"setups": wanted}, progress=_progress, results=show):
        st.markdown(
            f"Press **Train** to make {Recipe.epochs} passes over {len(load('train').x)} utterances, "
            f"which takes a few seconds. The model is tested on {len(load('test').x)} others."
        )
    st.caption(CREDIT)


def _progress(update: tuple[float, Epoch]) -> tuple[float, str]:
    fraction, epoch = update
    which = ", with the mistake" if epoch.setup.mistake else ""
    return fraction, f"Seed {epoch.setup.seed}{which}: epoch {epoch.number} of {epoch.epochs}"


def _results(wanted: list[Setup], job: Job, updates: list[tuple[float, Epoch]], done: bool) -> None:
    if (run := job.arguments["setups"]) != wanted:
        st.info(
            f"These results are from **other settings** than those chosen here: {results.described(run)}."
        )
    epochs = [epoch for _, epoch in updates]
    draw(results.progress_view(epochs), "training-progress")
    if not done:
        return
    test, trained = load("test"), results.correct_model(epochs)
    draw(results.learned_view(epochs, test.labels), "training-learned")

    def describe(utterance: int) -> str:
        speaker, guess = test.labels[utterance] + 1, trained.guesses[utterance] + 1
        mistake = f", taken for {guess}" if guess != speaker else ""
        return f"Utterance {utterance}: speaker {speaker}{mistake}"

    utterance = st.selectbox(
        f"One test utterance, frame by frame, with seed {epochs[-1].setup.seed}",
        range(len(test.labels)),
        results.slowest_to_settle(trained, test),
        describe,
        key="training.utterance",
    )
    draw(results.utterance_view(trained, test, utterance), "training-utterance")
