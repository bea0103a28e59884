"""Mistakes: each one run right and wrong on the visitor's tensor."""

from functools import lru_cache
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel, fits
from lodviz.figure.panels.matrix import locate
from lodviz.inputs import typed
from lodviz.mistakes import MISTAKES
from lodviz.mistakes.affordable import Part, affordable
from lodviz.mistakes.differences import changed
from lodviz.views import Choice, Code, Page, Prose, Run, Scenario, View
from lodviz.views.common.chosen import Viewer, by_sequence, named
from lodviz.views.common.reshaping import in_groups


class Comparison:
    """One mistake, run on the whole of x. `marks` has the wrong cells of each wrong result."""

    def __init__(self, name: str, x: K.LoDTensor, **labels: Any) -> None:
        self.mistake, self.labels = MISTAKES[name], labels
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

    def figure(self, seq: int | None = None) -> Figure:
        lod, results = self.x.lod, self.run.results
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
            if len(lod) > 1:
                group = locate(lod[0], seq)
                own_rows |= dict.fromkeys(["right", "wrong"], range(group, group + 1))
        # What leads to the answers comes first, so that right and wrong stand side by side.
        order = sorted(results, key=lambda key: "right" in key or "wrong" in key)
        panels = [Panel(key, marked=marks.get(key, ()), **options[key]) for key in order]
        row = [Panel("x", **self.labels), *panels]
        columns = 1 if self.x.shape[1] > 2 and len(row) > 4 else 2
        return Figure.of_run(self.run, [row], seq=seq, own_rows=own_rows, columns=columns)

    def tally(self) -> str:
        cells, seqs = self.marks["wrong"], self.wrong_sequences()
        spread = f", in {seqs.size:,} of {self.x.lod.sequences:,} sequences"
        spread *= bool(seqs.size) and not fits(self.x.lod)
        return f"Wrong results are marked: {cells.sum():,} of {cells.size:,}{spread}."


def _elsewhere(yours: Comparison, part: Part, seq: int | None) -> str:
    """Where to look, if only the chosen sequence is drawn and it has nothing wrong."""
    seqs = yours.wrong_sequences()
    if seq is None or fits(yours.x.lod) or not seqs.size or seq in seqs:
        return ""
    later = int(part.seqs[seqs[seqs.searchsorted(seq) % seqs.size]])
    return f"**The chosen one is right:** try {named(later)}."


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
    return f"**Your tensor hides this mistake,** as happens when {yours.mistake.hides}."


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
        raise K.InputError("This tensor has no rows to get wrong. Choose one that has some.")
    task = f"**{mistake.title}.** The task: {mistake.task[0].lower()}{mistake.task[1:]}"
    lesson = [Prose(f"**The cause.** {mistake.cause}"), Prose(f"**The fix.** {mistake.fix}")]
    example = Comparison(name, typed.tensor(mistake.example))

    @lru_cache(maxsize=2)
    def run_with(seq: int | None) -> tuple[Part, Comparison]:
        part = affordable(scenario.tensor, seq, mistake.heavy)
        words = [batch.row_labels[row] for row in part.rows.tolist()] if batch.row_labels else None
        columns = batch.col_labels[: part.x.shape[1]] if batch.col_labels else None
        return part, Comparison(name, part.x, row_labels=words, col_labels=columns)

    def at(seq: int | None) -> View:
        part, yours = run_with(None)
        if seq is not None and seq not in part.seqs:
            part, yours = run_with(seq)
        seq = part.place_of(seq)
        refusal = _lengths_refused(yours.x) if name == "lengths_as_offsets" else None
        if yours.hidden:
            why = _why_hidden(yours, whole=part.note is None)
            blocks = [Prose(f"{task} {why} This example shows it. {example.tally()}"), example.figure()]
            blocks += [lesson, refusal, Prose("#### On your tensor"), part.note, yours.figure(seq)]
        else:
            tally = f"{yours.tally()} {_elsewhere(yours, part, seq)}"
            blocks = [Prose(f"{task} {tally}"), part.note, yours.figure(seq), lesson, refusal]
        return View(*blocks, *_in_pytorch(yours, example), run=yours.run)

    return at


PAGE = Page(
    "Mistakes",
    lede="Right beside wrong, both really computed. None of these raises an error.",
    formula=lambda scenario: MISTAKES[scenario["mistake"]].formula,
    settings=[
        Choice("mistake", "Mistake", "window_crosses", {name: m.title for name, m in MISTAKES.items()})
    ],
    view=by_sequence(view),
    wide=True,
    by_sequence=True,
)
