"""Choose the speaker model's settings by cross-validation. The test file is never opened.

    python -m benchmarks.choose_recipe

From a common starting point, each setting in turn takes the value with the lowest held-out loss.
Loss decides because accuracy, at a handful of errors in 270, mostly measures luck.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from lodviz.data import vowels
from lodviz.training.fit import Labelled, Recipe, Score, evaluate, fit, predict, standardised

FOLDS = 5
REPEATS = 2
START = Recipe(hidden=64, taps=3, epochs=30, batch_size=27, learning_rate=0.01, weight_decay=0.0, noise=0.0)
# Nothing larger is tried, so that a run stays well within ten seconds on two cores.
CANDIDATES: dict[str, tuple[Any, ...]] = {
    "noise": (0.0, 0.3, 0.6, 0.9),
    "learning_rate": (0.003, 0.01, 0.03),
    "weight_decay": (0.0, 0.1),
    "taps": (2, 3, 5),
    "batch_size": (27, 54),
    "hidden": (32, 64, 96),
    "epochs": (20, 30, 50),
}


@cache
def cross_validate(recipe: Recipe) -> Score:
    utterances, speakers = vowels("train")
    data, results = Labelled(utterances, speakers - 1), []
    for repeat in range(REPEATS):
        # Shuffled within each speaker and then dealt out, so every fold has every speaker equally often.
        dealt = np.lexsort((np.random.default_rng(repeat).random(len(speakers)), speakers))
        for fold in range(FOLDS):
            held = dealt[fold::FOLDS]
            rest = data.take(np.setdiff1d(dealt, held))
            *_, (weights, _) = fit(standardised(rest, by=rest), recipe, seed=repeat * FOLDS + fold)
            x, labels = standardised(data.take(held), by=rest)
            results.append(evaluate(predict(x, weights, recipe.batch_size), labels))
    return Score(*np.mean(results, axis=0).tolist())


def main() -> None:
    best = START
    for name, values in CANDIDATES.items():
        recipes = [replace(best, **{name: value}) for value in values]
        for value, recipe in zip(values, recipes):
            loss, accuracy = cross_validate(recipe)
            print(f"{name} {value}: held-out loss {loss:.4f}, accuracy {accuracy:.4f}", flush=True)
        best = min(recipes, key=lambda recipe: cross_validate(recipe).loss)
    print(best, cross_validate(best))


if __name__ == "__main__":
    main()
