"""Train on one file of the Japanese Vowels and test on the other, with or without a batching mistake."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from lodviz import kernels as K
from lodviz.data import vowels
from lodviz.training.fit import Labelled, Recipe, Score, evaluate, fit, predict, standardised
from lodviz.training.model import MISTAKES, scores

PUBLISHED = {"Kudo et al. 1999": 0.941, "their 5-state HMM": 0.962}
WHEN = {"test": "in testing", "train": "in training", "both": "in both"}


@dataclass(frozen=True)
class Setup:
    seed: int = 0
    mistake: str | None = None
    when: str = "test"

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise K.InputError(f"seed must be 0 or more, got {self.seed}.")
        if self.mistake not in (None, *MISTAKES):
            raise K.InputError(f"mistake must be one of {', '.join(MISTAKES)}, got {self.mistake!r}.")
        if self.when not in WHEN:
            raise K.InputError(f"when must be one of {', '.join(WHEN)}, got {self.when!r}.")

    def mistake_in(self, phase: str) -> str | None:
        return self.mistake if self.when in (phase, "both") else None


class Trained(NamedTuple):
    filter: np.ndarray  # (taps, hidden)
    guesses: np.ndarray  # for each test utterance, the speaker, counted from 0
    probabilities: np.ndarray  # for each test frame, each speaker's probability given the utterance so far


class Epoch(NamedTuple):
    setup: Setup
    number: int  # from 1
    epochs: int
    train: Score
    test: Score  # only reported: training never uses it
    trained: Trained | None  # on the last epoch


def load(split: str) -> Labelled:
    utterances, speakers = vowels(split)
    return Labelled(utterances, speakers - 1)


def prefixes(x: K.LoDTensor) -> K.LoDTensor:
    """One sequence for each row of x: that row's own sequence, up to and including it.

    >>> prefixes(K.LoDTensor([1, 2, 3, 4], [[0, 3, 4]])).tolist()
    [[1], [1, 2], [1, 2, 3], [4]]
    """
    lod = K.LoD.from_lengths([x.lod.positions + 1])
    starts = x.lod.offsets[x.lod.row_ids]
    return K.LoDTensor(x.data[starts[lod.row_ids] + lod.positions], lod)


def run(setup: Setup, recipe: Recipe) -> Iterator[Epoch]:
    train = load("train")
    x, labels = standardised(load("test"), by=train)
    epochs = fit(standardised(train, by=train), recipe, setup.seed, setup.mistake_in("train"))
    for number, (weights, score) in enumerate(epochs, start=1):
        logits = predict(x, weights, recipe.batch_size, setup.mistake_in("test"))
        trained = None
        if number == recipe.epochs:
            probabilities = softmax(scores(prefixes(x), weights), axis=1)
            trained = Trained(weights.filter, logits.argmax(axis=1), probabilities)
        yield Epoch(setup, number, recipe.epochs, score, evaluate(logits, labels), trained)


def run_all(setups: list[Setup]) -> Iterator[tuple[float, Epoch]]:
    """The page's job: every epoch of every setup, with the share of the work done."""
    recipe = Recipe()
    for done, setup in enumerate(setups):
        for epoch in run(setup, recipe):
            yield (done + epoch.number / recipe.epochs) / len(setups), epoch
