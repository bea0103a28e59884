"""Training: softmax cross-entropy, `K.vjp` and Adam."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from lodviz import kernels as K
from lodviz.training.model import Weights, initial_weights, scores


@dataclass(frozen=True)
class Recipe:
    """The defaults are what benchmarks/choose_recipe.py chose, from the training file alone."""

    hidden: int = 64
    taps: int = 3
    epochs: int = 30
    batch_size: int = 54
    learning_rate: float = 0.03  # at the start; it falls to zero along half a cosine
    weight_decay: float = 0.0
    noise: float = 0.6  # added to every training frame, in standard deviations


class Labelled(NamedTuple):
    x: K.LoDTensor
    labels: np.ndarray  # a column of `scores`: the speaker, counted from 0

    def take(self, utterances: np.ndarray) -> "Labelled":
        return Labelled(self.x[utterances], self.labels[utterances])


class Score(NamedTuple):
    loss: float
    accuracy: float


def standardised(data: Labelled, by: Labelled) -> Labelled:
    """`data` in float32, scaled so that each column of `by` would have mean 0 and variance 1."""
    frames = (data.x.data - by.x.data.mean(axis=0)) / by.x.data.std(axis=0)
    return Labelled(data.x.with_data(frames.astype(np.float32)), data.labels)


def evaluate(logits: np.ndarray, labels: np.ndarray) -> Score:
    loss = -log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean()
    return Score(float(loss), float((logits.argmax(axis=1) == labels).mean()))


def gradients(batch: Labelled, weights: Weights, mistake: str | None) -> tuple[np.ndarray, tuple[Any, ...]]:
    """The batch's scores, and the gradient of its mean loss for each weight."""
    logits, pullback = K.vjp(lambda *w: scores(batch.x, Weights(*w), mistake), *weights)
    # Cross-entropy's gradient is the predicted probabilities minus the true ones.
    grad_logits = np.exp(log_softmax(logits, axis=1))
    grad_logits[np.arange(len(logits)), batch.labels] -= 1
    return logits, pullback(grad_logits / len(logits))


class Adam:
    """Adam, with weight decay kept apart from the gradient. It changes the weights in place."""

    def __init__(self, weights: Weights, weight_decay: float) -> None:
        self.weights, self.weight_decay, self.steps = weights, weight_decay, 0
        self.means = [np.zeros_like(weight) for weight in weights]
        self.squares = [np.zeros_like(weight) for weight in weights]

    def step(self, grads: tuple[Any, ...], rate: float) -> None:
        self.steps += 1
        for weight, grad, mean, square in zip(self.weights, grads, self.means, self.squares):
            mean += 0.1 * (grad - mean)
            square += 0.001 * (grad * grad - square)
            # Both averages start at zero, so early ones are too small by these factors.
            move = mean / (1 - 0.9**self.steps) / (np.sqrt(square / (1 - 0.999**self.steps)) + 1e-8)
            weight -= rate * (move + self.weight_decay * weight)


def _batches(rng: np.random.Generator, count: int, size: int) -> list[np.ndarray]:
    return np.array_split(rng.permutation(count), math.ceil(count / size))


def fit(
    data: Labelled, recipe: Recipe, seed: int, mistake: str | None = None
) -> Iterator[tuple[Weights, Score]]:
    """After each epoch, the weights (which the next epoch changes) and the score on its batches."""
    rng = np.random.default_rng(seed)
    weights = initial_weights(rng, data.x.shape[1], recipe.hidden, recipe.taps)
    adam = Adam(weights, recipe.weight_decay)
    for epoch in range(recipe.epochs):
        batches = _batches(rng, len(data.x), recipe.batch_size)
        seen: list[np.ndarray] = []
        for utterances in batches:
            x, labels = data.take(utterances)
            noisy = x + recipe.noise * rng.standard_normal(x.shape, np.float32)
            logits, grads = gradients(Labelled(noisy, labels), weights, mistake)
            progress = (epoch + len(seen) / len(batches)) / recipe.epochs
            adam.step(grads, recipe.learning_rate * (1 + math.cos(math.pi * progress)) / 2)
            seen.append(logits)
        yield weights, evaluate(np.concatenate(seen), data.labels[np.concatenate(batches)])


def predict(x: K.LoDTensor, weights: Weights, batch_size: int, mistake: str | None = None) -> np.ndarray:
    """Every utterance's scores, computed in batches.

    The batches are shuffled, always in the same way. The files are sorted by speaker, so in that
    order a leak from the next utterance would reveal the answer.
    """
    logits = np.empty((len(x), len(weights.b_out)), weights.b_out.dtype)
    for utterances in _batches(np.random.default_rng(0), len(x), batch_size):
        logits[utterances] = scores(x[utterances], weights, mistake)
    return logits
