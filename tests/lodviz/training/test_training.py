"""The speaker model learns, with our gradients, and each mistake is the one that it is said to be."""

import re
from dataclasses import replace

import numpy as np
import pytest

import kernels as K
from benchmarks import choose_recipe
from lodviz import cli, data
from lodviz.training import command, experiment
from lodviz.training.experiment import Setup, load, run
from lodviz.training.fit import Adam, Labelled, Recipe, evaluate, gradients, standardised
from lodviz.training.model import MISTAKES, Weights, initial_weights, scores

BRIEF = Recipe(hidden=8, epochs=2)


@pytest.fixture
def small():
    rng = np.random.default_rng(0)
    x = K.LoDTensor.from_lengths(rng.standard_normal((9, 2), np.float32), [[2, 4, 3]])
    return Labelled(x, np.array([0, 8, 3])), initial_weights(rng, width=2, hidden=3, taps=2)


def test_the_command_learns_and_ends_with_the_test_accuracy(capsys):
    assert cli.main(["train", "--seed", "3"]) == 0
    last = capsys.readouterr().out.splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy (\d\.\d{3})", last)[1]) >= 0.95


def test_several_runs_report_each_seed_and_their_mean(capsys, monkeypatch):
    monkeypatch.setattr(command, "Recipe", lambda: BRIEF)
    command.main(["--seed", "5", "--runs", "2", "--mistake", "no_mask"])
    printed = capsys.readouterr().out
    each = [float(accuracy) for accuracy in re.findall(r"seed [56]: (\S+)", printed)]
    assert len(each) == 2 and float(printed.split()[-1]) == pytest.approx(np.mean(each), abs=1e-3)


@pytest.mark.parametrize("arguments", ["--seed -1", "--seed x", "--runs 0", "--when train", "--mistake typo"])
def test_bad_arguments_are_refused_by_name(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main(arguments.split())
    assert arguments.split()[0] in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("mistake", [None, *MISTAKES])
def test_the_gradient_is_that_of_the_loss(small, mistake):
    (x, labels), weights = small
    batch = Labelled(x.with_data(x.data.astype(float)), labels)
    weights = Weights(*(weight.astype(float) for weight in weights))
    with K.backend("reference"):
        for position, grad in enumerate(gradients(batch, weights, mistake)[1]):
            step = 1e-6 * np.random.default_rng(position).standard_normal(grad.shape)
            moved = [
                weights._replace(**{Weights._fields[position]: weights[position] + s}) for s in (step, -step)
            ]
            after, before = (evaluate(scores(batch.x, each, mistake), labels).loss for each in moved)
            assert (after - before) / 2 == pytest.approx((grad * step).sum(), rel=1e-5, abs=1e-14)


def test_adam_takes_the_steps_that_pytorchs_adamw_takes(small):
    torch = pytest.importorskip("torch")
    _, weights = small
    theirs = [torch.tensor(weight, requires_grad=True) for weight in weights]
    adam, adamw = Adam(weights, weight_decay=0.1), torch.optim.AdamW(theirs, lr=0.03, weight_decay=0.1)
    for step in range(3):
        grads = tuple(np.sin(weight + step) for weight in weights)
        for tensor, grad in zip(theirs, grads):
            tensor.grad = torch.tensor(grad)
        adam.step(grads, rate=0.03)
        adamw.step()
    for weight, tensor in zip(weights, theirs):
        np.testing.assert_allclose(weight, tensor.detach(), atol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "spoiled"),
    [
        (None, []),
        ("state_carries", [1, 2]),  # all but the first
        ("window_crosses", [0, 1]),  # all but the last
        ("mean_over_padding", [0, 2]),  # all but the longest
        ("padding_not_zero", [0, 2]),
        ("no_mask", [0, 2]),
        ("sort_not_undone", [0, 1, 2]),
    ],
)
def test_a_mistake_spoils_just_the_utterances_that_its_description_says(small, mistake, spoiled):
    (x, _), weights = small
    alone = np.concatenate([scores(x[seq : seq + 1], weights) for seq in range(len(x))])
    differs = np.abs(scores(x, weights, mistake) - alone).max(axis=1) > 1e-5
    assert np.flatnonzero(differs).tolist() == spoiled


def last_epoch(setup, recipe=BRIEF):
    return list(run(setup, recipe))[-1]


def test_a_seed_repeats_and_a_mistake_acts_only_when_it_is_asked_to():
    right = last_epoch(Setup(1))
    assert right.test == last_epoch(Setup(1)).test != last_epoch(Setup(2)).test
    testing, training, both = (last_epoch(Setup(1, "no_mask", when)) for when in ("test", "train", "both"))
    assert testing.train == right.train and testing.test != right.test
    assert training.train == both.train != right.train and training.test != both.test


def test_the_test_file_has_no_say_in_the_weights(monkeypatch):
    right = last_epoch(Setup())

    def spoiled(split):
        x, labels = load(split)
        return Labelled(x * 5, labels[::-1]) if split == "test" else Labelled(x, labels)

    monkeypatch.setattr(experiment, "load", spoiled)
    np.testing.assert_array_equal(last_epoch(Setup()).trained.filter, right.trained.filter)


def test_the_recipe_is_chosen_without_opening_the_test_file(monkeypatch, capsys):
    opened = set()
    monkeypatch.setattr(choose_recipe, "vowels", lambda split: opened.add(split) or data.vowels(split))
    monkeypatch.setattr(choose_recipe, "START", replace(BRIEF, epochs=1))
    monkeypatch.setattr(choose_recipe, "CANDIDATES", {"learning_rate": (0.0, 0.03)})
    monkeypatch.setattr(choose_recipe, "REPEATS", 1)
    choose_recipe.main()
    assert opened == {"train"} and "learning_rate=0.03" in capsys.readouterr().out


def test_the_prediction_at_an_utterances_last_frame_is_the_models_answer():
    trained, test = last_epoch(Setup()).trained, standardised(load("test"), by=load("train"))
    at_the_end = trained.probabilities[test.x.lod.offsets[1:] - 1]
    np.testing.assert_allclose(at_the_end[np.arange(370), trained.guesses], at_the_end.max(axis=1), atol=1e-5)
    np.testing.assert_allclose(trained.probabilities.sum(axis=1), 1, atol=1e-5)
