"""Mistakes: each one run right and wrong on the visitor's tensor."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Excerpt, Figure, Labels, Panel, fits
from lodviz.figure.panels.matrix import locate
from lodviz.inputs import typed
from lodviz.inputs.sources import Batch
from lodviz.mistakes import MISTAKES, Mistake
from lodviz.mistakes.differences import changed
from lodviz.views import Choice, Code, Page, Prose, Run, Scenario, View
from lodviz.views.common.chosen import Viewer, by_excerpt, by_sequence
from lodviz.views.common.reshaping import in_groups, part_of, window_on

MAX_PADDED_CELLS = 2_500_000
MAX_SEQUENCES = 200_000
MAX_STEPS = 1_000  # a state that doubles at every step overflows soon after
MAX_HEAVY_ROWS, MAX_HEAVY_WIDTH = 6_000, 32
DRAWN_STEPS = 4  # of a long sequence: so few that a mistake in its last row is on the first screen


def excerpt_for(mistake: Mistake, x: K.LoDTensor, seq: int | None) -> Excerpt:
    """As much of x as the faulty code can run on, which may cost thousands of times what right code does.

    Most mistakes need a neighbour, or lengths that differ, so the longest and the shortest are kept too.
    """
    lengths = x.lod.lengths
    steps = max(min(int(lengths.max()), MAX_STEPS), 1)
    width = min(x.shape[1], MAX_HEAVY_WIDTH if mistake.heavy else MAX_PADDED_CELLS // (3 * steps))
    return Excerpt.within(
        x,
        seq,
        sequences=min(MAX_SEQUENCES, MAX_PADDED_CELLS // (steps * width)),
        rows=MAX_HEAVY_ROWS if mistake.heavy else x.lod.rows,
        steps=MAX_STEPS,
        cols=range(width),
        also=[max((seq or 0) - 1, 0), int(lengths.argmax()), int(lengths.argmin())],
    )


class Comparison:
    """One mistake, run on a batch or an excerpt of one. `marks` has the wrong cells of each wrong result."""

    def __init__(self, name: str, batch: Batch, excerpt: Excerpt | None = None) -> None:
        self.mistake, self.batch, self.excerpt, x = MISTAKES[name], batch, excerpt, batch.tensor
        levels = list(in_groups(x, 2).lod)[-2:] if name == "outer_offsets" else [x.lod.offsets]
        self.x = x = K.LoDTensor(x.data, levels)
        self.per_sequence = [key for key, each in self.mistake.panels.items() if "row_seq" in each]
        self.run = Run(
            self.mistake.compute,
            self.mistake.arguments(x),
            per_sequence=self.per_sequence,
            reach=self.mistake.reach,
        )
        results = sizes = self.run.results
        if (x.data < 0).any():  # with no signs nothing cancels, so each result shows the size of its terms
            sizes = self.mistake.compute(**self.mistake.arguments(x.with_data(np.abs(x.data))))
        rights = {key: key.replace("wrong", "right") for key in results if "wrong" in key}
        self.marks = {
            key: changed(results[key], results[right], sizes[right]) for key, right in rights.items()
        }

    @property
    def hidden(self) -> bool:
        return not any(marks.any() for marks in self.marks.values())

    def wrong_sequences(self) -> np.ndarray:
        """Those with a wrong result. None of them, if the result belongs to the batch as a whole."""
        rows = np.flatnonzero(self.marks["wrong"].any(axis=1))
        if isinstance(self.run.results["wrong"], K.LoDTensor):
            return np.unique(self.x.lod.row_ids[rows])
        return rows if "wrong" in self.per_sequence else rows[:0]

    def figure(self, chosen: int | None = None) -> Figure:
        lod, results = self.x.lod, self.run.results
        seq = self.excerpt.place_of(chosen) if self.excerpt and chosen is not None else None
        window: dict[str, Any] = {}
        options: dict[str, dict[str, Any]] = {key: dict(self.mistake.panels.get(key, {})) for key in results}
        own_rows: dict[str, range] = {}
        if "sorted" in options:
            options["sorted"]["row_seq"] = lod.order
        marks = dict(self.marks)
        if "position_ids" in options:
            options["position_ids"]["title"] = "position ids given"
            marks["position_ids"] = results["position_ids"].data != lod.positions[:, None]
        if "padded" in options:
            options["padded"] |= {"lengths": lod.lengths, "layout": "padded" if fits(lod) else "flat"}
        if seq is not None and not fits(lod):
            rank, longest = int(np.argmax(lod.order == seq)), int(lod.lengths.max())
            own_rows = {"sorted": range(rank, rank + 1), "padded": range(seq * longest, (seq + 1) * longest)}
            if isinstance(results["wrong"], K.LoDTensor):
                window = window_on(marks["wrong"][slice(*lod.offsets[seq : seq + 2])]) | {
                    "steps": DRAWN_STEPS
                }
            if len(lod) > 1:
                group = locate(lod[0], seq)
                own_rows |= dict.fromkeys(["right", "wrong"], range(group, group + 1))
        panels = {key: Panel(key, marked=marks.get(key, ()), **options[key]) for key in results}
        x = Panel("x", row_labels=self.batch.row_labels, col_labels=self.batch.col_labels)
        row: list[Any] = [x, *(panels[key] for key in panels if "right" not in key and "wrong" not in key)]
        for key in self.marks:
            row += [panels[key.replace("wrong", "right")], replace(panels[key], joined=True)]
        columns = 1 if self.x.shape[1] > 2 and len(results) > 3 else 2
        return Figure.of_run(
            self.run, [row], seq=chosen, excerpt=self.excerpt, own_rows=own_rows, columns=columns, **window
        )

    def tally(self) -> str:
        cells, seqs = self.marks["wrong"], self.wrong_sequences()
        words = f"Wrong results are marked: {cells.sum():,} of {cells.size:,}"
        if seqs.size and not fits(self.x.lod):
            return f"{words}, in {seqs.size:,} of {self.x.lod.sequences:,} sequences."
        return f"{words}."


def _where_to_look(yours: Comparison, labels: Labels, seq: int) -> str:
    """Where to look, if only the chosen sequence is drawn and it has nothing wrong."""
    seqs = yours.wrong_sequences()
    if fits(yours.x.lod) or not seqs.size or seq in seqs:
        return ""
    following = labels.named(seqs[seqs.searchsorted(seq) % seqs.size])
    return f"**The chosen sequence has no wrong result:** try {following}."


def _lengths_refused(x: K.LoDTensor) -> str | None:
    """What `K.LoDTensor` really says when it is given x's lengths as offsets."""
    try:
        K.LoDTensor(x.data, [x.lod.lengths])
    except ValueError as error:
        return f"ValueError: {error}"
    return None


def _why_hidden(yours: Comparison, whole: bool) -> str:
    if not whole:
        return "**The part that could be run does not show this mistake.** The rest of your tensor may."
    if not np.isfinite(np.asarray(yours.run.results["right"])).all():
        return "**Your tensor hides this mistake,** and some results are not finite, so cannot be compared."
    return f"**Your tensor hides this mistake,** because {yours.mistake.why_hidden(yours.x.lod)}."


def _in_pytorch(yours: Comparison, example: Comparison) -> list[Any]:
    """The code, with the visitor's tensor as its data if that is short enough to write out."""
    x = yours.x
    own = fits(x.lod) and x.shape[1] == 1 and np.isfinite(x.data).all()
    data = "your tensor" if own else "a small tensor of one column"
    return [
        Prose("#### How it looks in PyTorch"),
        Code(yours.mistake.torch),
        Prose(f"To run it on {data}, put this before it:"),
        Code(yours.mistake.torch_setup(x if own else example.x)),
    ]


def view(scenario: Scenario) -> Viewer:
    name, batch = scenario["mistake"], scenario.batch
    mistake = MISTAKES[name]
    if scenario.tensor.lod.rows == 0:
        raise K.InputError("This tensor has no rows. Choose one that has some.")
    task = f"**{mistake.title}.** The task: {mistake.task[0].lower()}{mistake.task[1:]}"
    lesson = [Prose(f"**The cause.** {mistake.cause}"), Prose(f"**The fix.** {mistake.fix}")]
    example = Comparison(name, Batch(typed.tensor(mistake.example)))
    run_with = by_excerpt(
        partial(excerpt_for, mistake, scenario.tensor),
        lambda excerpt: (excerpt, Comparison(name, part_of(batch, excerpt), excerpt)),
    )

    def at(seq: int | None) -> View:
        excerpt, yours = run_with(seq)
        if seq is None and not fits(scenario.tensor.lod):  # open on the first sequence that goes wrong
            seq = excerpt.labels.number(next(iter(yours.wrong_sequences()), 0))
        note = None
        if excerpt.note:
            note = f"Your tensor is too large for the faulty code, so this runs on {excerpt.note}."
        refusal = _lengths_refused(yours.x) if name == "lengths_as_offsets" else None
        if yours.hidden:
            why = _why_hidden(yours, whole=note is None)
            blocks = [Prose(f"{task} {why} This example shows it. {example.tally()}"), example.figure()]
            blocks += [lesson, refusal, Prose("#### On your tensor"), note, yours.figure(seq)]
        else:
            tally = f"{yours.tally()} {_where_to_look(yours, excerpt.labels, excerpt.place_of(seq or 0))}"
            blocks = [Prose(f"{task} {tally}"), note, yours.figure(seq), lesson, refusal]
        return View(*blocks, *_in_pytorch(yours, example), run=yours.run, seq=seq)

    return at


PAGE = Page(
    "Mistakes",
    intro="Right beside wrong, both really computed. None of these raises an error.",
    formula=lambda scenario: MISTAKES[scenario["mistake"]].formula,
    settings=[
        Choice("mistake", "Mistake", "window_crosses", {name: m.title for name, m in MISTAKES.items()})
    ],
    view=by_sequence(view, first=None),
    wide=True,
    by_sequence=True,
)
