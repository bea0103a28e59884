"""What training shows: scores and curves as it runs, and then what the model learned."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from lodviz import kernels as K
from lodviz.figure import DIVERGING, PALETTE, sequence_colour, style_chart
from lodviz.figure.style.plotting import go
from lodviz.training.experiment import PUBLISHED, WHEN, Epoch, Setup, Trained
from lodviz.training.fit import Labelled
from lodviz.training.model import MISTAKES, SPEAKERS
from lodviz.views import Prose, Stats, View

_NUMBERS = list(range(1, SPEAKERS + 1))


def _latest(epochs: Sequence[Epoch]) -> dict[Setup, list[Epoch]]:
    """The runs of the latest seed."""
    runs: dict[Setup, list[Epoch]] = {}
    for epoch in epochs:
        if epoch.setup.seed == epochs[-1].setup.seed:
            runs.setdefault(epoch.setup, []).append(epoch)
    return runs


def described(setups: Sequence[Setup]) -> str:
    """What a job trains, in words.

    >>> described([Setup(3), Setup(4)])
    'seeds 3 to 4, with no mistake'
    """
    first, last = setups[0], setups[-1]
    seeds = f"seed {first.seed}" if first.seed == last.seed else f"seeds {first.seed} to {last.seed}"
    mistake = f"*{MISTAKES[last.mistake].title}*, {WHEN[last.when]}" if last.mistake else "no mistake"
    return f"{seeds}, with {mistake}"


def _scores(epochs: Sequence[Epoch]) -> tuple[Stats, Prose | None]:
    right = [e.test.accuracy for e in epochs if e.trained and not e.setup.mistake]
    mistaken = [e for e in epochs if e.trained and e.setup.mistake]
    figures, cost = {}, None
    if right:
        label = f"Mean test accuracy, {len(right)} seeds" if len(right) > 1 else "Test accuracy"
        figures[label] = f"{fmean(right):.1%}"
    if mistaken:
        setup, wrong = mistaken[0].setup, [epoch.test.accuracy for epoch in mistaken]
        figures["With the mistake"] = f"{fmean(wrong):.1%}"
        changes = [100 * (after - before) for before, after in zip(right, wrong)]
        spread = (
            f"Single seeds give {min(changes):+.1f} to {max(changes):+.1f}."
            if len(changes) > 1
            else "A change of about one point can be chance. Average more seeds to be sure."
        )
        cost = Prose(
            f"*{MISTAKES[setup.mistake or ''].title}*, {WHEN[setup.when]}, "
            f"changes test accuracy by **{fmean(changes):+.1f} points**. {spread}"
        )
    return Stats(figures | {f"Published: {name}": f"{value:.1%}" for name, value in PUBLISHED.items()}), cost


def _curves(runs: dict[Setup, list[Epoch]], measure: str) -> go.Figure:
    chart = go.Figure()
    for setup, epochs in runs.items():
        for split, dash in (("train", "dot"), ("test", "solid")):
            if split == "train" and setup.mistake and not setup.mistake_in("train"):
                continue  # it would lie exactly on the other model's line
            chart.add_scatter(
                x=[epoch.number for epoch in epochs],
                y=[getattr(getattr(epoch, split), measure) for epoch in epochs],
                name=split + ", with the mistake" * bool(setup.mistake),
                mode="lines",
                line={"color": PALETTE[5 if setup.mistake else 0], "dash": dash},
            )
    chart.update_xaxes(title_text=f"epoch, seed {setup.seed}", range=[0, epochs[0].epochs])
    chart.update_yaxes(
        title_text=measure, **{"rangemode": "tozero"} if measure == "loss" else {"tickformat": ".0%"}
    )
    return style_chart(chart, height=270)


def progress_view(epochs: Sequence[Epoch]) -> View:
    runs = _latest(epochs)
    return View(*_scores(epochs), [_curves(runs, "loss"), _curves(runs, "accuracy")])


def confusion(labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """How often each speaker (a row) was taken for each (a column)."""
    return np.bincount(labels * SPEAKERS + guesses, minlength=SPEAKERS**2).reshape(SPEAKERS, SPEAKERS)


def _confusion_chart(which: str, labels: np.ndarray, guesses: np.ndarray) -> go.Figure:
    counts = confusion(labels, guesses)
    # The fourth root makes a single error visible beside dozens of right answers.
    shade = (counts / counts.sum(axis=1, keepdims=True)) ** 0.25 * (1 - 2 * np.eye(SPEAKERS))
    colours = [
        (0, "rgba(0,114,178,0.3)"),
        (0.5, "rgba(138,147,163,0.08)"),
        (0.6, "rgba(213,94,0,0.2)"),
        (1, "rgba(213,94,0,0.7)"),
    ]
    chart = go.Figure(layout_title=f"{(labels != guesses).sum()} of {len(labels)} wrong{which}")
    chart.add_heatmap(
        x=_NUMBERS, y=_NUMBERS, z=shade, zmin=-1, zmax=1, colorscale=colours, showscale=False, xgap=2, ygap=2,
        customdata=counts, hovertemplate="speaker %{y} taken for %{x}: %{customdata}<extra></extra>",
    )  # fmt: skip
    # The counts are a trace of their own, whose text takes the page's colour in light and dark.
    rows, cols = np.nonzero(counts)
    chart.add_scatter(x=cols + 1, y=rows + 1, text=counts[rows, cols], mode="text", hoverinfo="skip")
    chart.update_xaxes(title_text="taken for", dtick=1, showgrid=False, range=[0.5, SPEAKERS + 0.5])
    chart.update_yaxes(title_text="speaker", dtick=1, showgrid=False, range=[SPEAKERS + 0.5, 0.5])
    return style_chart(chart, height=340).update_layout(margin_t=40)


def _filter_chart(which: str, filter: np.ndarray) -> go.Figure:
    chart = go.Figure(layout_title=f"The filter that row_conv learned{which}")
    taps = ["this frame", *(f"{tap} ahead" for tap in range(1, len(filter)))]
    chart.add_heatmap(
        y=taps, z=filter, zmid=0, colorscale=DIVERGING, ygap=2, colorbar={"thickness": 10, "nticks": 3},
        hovertemplate="%{y}, unit %{x}: %{z:.2f}<extra></extra>",
    )  # fmt: skip
    chart.update_xaxes(title_text="the GRU's unit", showgrid=False, zeroline=False)
    chart.update_yaxes(autorange="reversed", showgrid=False)
    return style_chart(chart, height=200).update_layout(margin_t=40)


def learned_view(epochs: Sequence[Epoch], labels: np.ndarray) -> View:
    models = {
        f", seed {setup.seed}" + ", with the mistake" * bool(setup.mistake): trained
        for setup, run in _latest(epochs).items()
        if (trained := run[-1].trained)
    }
    setup = epochs[-1].setup
    # A mistake made only in testing leaves the weights as they were.
    filters = list(models.items())[: 2 if setup.mistake_in("train") else 1]
    return View(
        [_confusion_chart(which, labels, trained.guesses) for which, trained in models.items()],
        *(_filter_chart(which, trained.filter) for which, trained in filters),
    )


def correct_model(epochs: Sequence[Epoch]) -> Trained:
    return [epoch.trained for epoch in epochs if epoch.trained and not epoch.setup.mistake][-1]


def slowest_to_settle(trained: Trained, test: Labelled) -> int:
    """Of the utterances that end up right, the one that was wrong for the most frames."""
    wrong = trained.probabilities.argmax(axis=1) != test.labels[test.x.lod.row_ids]
    frames = K.sequence_pool(test.x.with_data(wrong), "sum")
    return int(np.argmax(frames * (trained.guesses == test.labels)))


def utterance_view(trained: Trained, test: Labelled, utterance: int) -> View:
    probabilities, chart = test.x.with_data(trained.probabilities)[utterance], go.Figure()
    for speaker, probability in enumerate(probabilities.T):
        spoke = speaker == test.labels[utterance]
        chart.add_scatter(
            x=np.arange(1, len(probabilities) + 1),
            y=probability,
            name=f"{speaker + 1}{' (spoke)' * int(spoke)}",
            mode="lines+markers" if spoke else "lines",
            # There is one speaker more than there are colours.
            line={
                "color": sequence_colour(speaker),
                "width": 4 if spoke else 2,
                "dash": "dash" if speaker >= len(PALETTE) else "solid",
            },
        )
    chart.update_layout(legend_title_text="speaker").update_xaxes(title_text="frames heard")
    chart.update_yaxes(title_text="probability", tickformat=".0%", range=[-0.03, 1.03])
    words = "Each point is the prediction of the correct model after hearing only that many frames."
    return View(style_chart(chart, height=300).update_layout(hovermode="x"), Prose(words))
