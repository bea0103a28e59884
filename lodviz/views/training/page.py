"""Train a model: the data and the model. What a run shows is in results.py."""

import numpy as np

from lodviz.figure import NEUTRAL, sequence_colour, style_chart
from lodviz.figure.style.plotting import go
from lodviz.training.experiment import WHEN, Setup, load
from lodviz.training.fit import Recipe, standardised
from lodviz.training.model import MISTAKES, SPEAKERS
from lodviz.views import Choice, Page, Prose, Scenario, Switch, View, Whole


def setups(scenario: Scenario) -> list[Setup]:
    """For each seed the right model, and then if asked for the mistaken one."""
    mistakes = [None, scenario["kind"]] if scenario["mistake"] else [None]
    seeds = range(scenario["seed"], scenario["seed"] + scenario["runs"])
    return [Setup(seed, mistake, scenario["when"]) for seed in seeds for mistake in mistakes]


def batch_picture() -> go.Figure:
    """One utterance of each speaker, end to end, as the model is given them."""
    train = load("train")
    x = standardised(train, by=train).x[np.unique(train.labels, return_index=True)[1]]
    chart, offsets = go.Figure(), x.lod.offsets
    for speaker, frames in enumerate(x):
        # A row of NaN after the last frame separates one coefficient's line from the next.
        lines = np.vstack([frames, np.full(x.shape[1], np.nan)]).T
        rows = np.tile(offsets[speaker] + 0.5 + np.arange(lines.shape[1]), len(lines))
        chart.add_scatter(
            x=rows,
            y=lines.ravel().round(2),
            mode="lines",
            line={"color": sequence_colour(speaker), "width": 1.2},
            hovertemplate=f"speaker {speaker + 1}: %{{y}}<extra></extra>",
        )
    middles = (offsets[:-1] + offsets[1:]) / 2
    for speaker, middle in enumerate(middles, start=1):
        chart.add_annotation(
            text=f"<b>{speaker}</b>", x=middle, y=1, yref="paper", yanchor="bottom", showarrow=False
        )
    boundary = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": NEUTRAL, "width": 2.5}}
    chart.update_layout(
        shapes=[boundary | {"x0": offset, "x1": offset} for offset in offsets], showlegend=False
    )
    chart.update_xaxes(tickvals=offsets, range=[-1, offsets[-1] + 1], showgrid=False)
    chart.update_yaxes(showticklabels=False, showgrid=False, zeroline=False)
    return style_chart(chart, height=160).update_layout(margin_t=24)


def view(scenario: Scenario) -> View:
    recipe = Recipe()
    words = (
        f"A batch of one utterance from each of {SPEAKERS} speakers, with its offsets. "
        f"The GRU turns each frame's 12 numbers into {recipe.hidden}, `row_conv` mixes {recipe.taps} frames, "
        "and the mean leaves one row an utterance."
    )
    mistake = MISTAKES[scenario["kind"]]
    return View(
        batch_picture(),
        Prose(words),
        Prose(f"**{mistake.title}.** {mistake.description}") if scenario["mistake"] else None,
    )


PAGE = Page(
    "Train_a_model",
    intro="Who said this vowel? Learn it with our kernels and gradients alone.",
    formula=r"x \to \text{GRU} \to \text{row\_conv} \to \text{mean} \to \text{linear}",
    settings=[
        Whole("seed", "Seed", 0, 0, 1_000_000),
        Whole("runs", "Seeds to average", 1, 1, 10, slider=True),
        Switch("mistake", "Make a batching mistake", False),
        Choice(
            "kind",
            "Mistake",
            "no_mask",
            {name: mistake.title for name, mistake in MISTAKES.items()},
            when=("mistake", True),
        ),
        Choice("when", "Make it", "test", WHEN, menu=True, when=("mistake", True)),
    ],
    view=view,
    functions=["gru", "row_conv", "sequence_pool", "mul"],
    uses_tensor=False,
)
