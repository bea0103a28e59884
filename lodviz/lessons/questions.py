"""A question, its picture without the answer, and how a prediction is marked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel, Sign
from lodviz.figure.style.text import count, number
from lodviz.inputs import typed
from lodviz.lessons.scene import Scene
from lodviz.mistakes import MISTAKES

TOLERANCE = 0.01  # two decimals, rounded or cut
# A question must state its own rule: a presenter's screen has no room for the page's formula.
CONVOLUTION = r"$\text{out}_t = \sum_k \text{filter}_k \cdot x_{t+k}$"


class Verdict(NamedTuple):
    """`message` is our own Markdown, unless the answer was `unreadable`: then it may quote the student."""

    right: bool
    message: str
    unreadable: bool = False


@dataclass(frozen=True, eq=False)
class Question:
    """text: what to predict. scene: the view that shows the answer. picture: what is shown until then.
    slips: a hint, and the answer that its mistake gives. why: said once the answer is out.
    """

    text: str
    scene: Scene
    picture: Figure
    answer: Any
    slips: Mapping[str, Any]
    why: str

    @property
    def size(self) -> int:
        return np.size(self.answer)

    @property
    def solution(self) -> str:
        return ", ".join(number(value) for value in np.ravel(self.answer).tolist())

    @property
    def tells_mistakes_apart(self) -> bool:
        pairs = combinations([self.answer, *self.slips.values()], 2)
        return not any(_same(a, b, 2 * TOLERANCE) for a, b in pairs)

    def mark(self, prediction: str) -> Verdict:
        try:
            given = np.array(typed.numbers(prediction))
        except ValueError as error:
            return Verdict(False, str(error), unreadable=True)
        if not given.size:
            return Verdict(False, "Type your prediction first, with spaces between numbers.", unreadable=True)
        if _same(given, self.answer):
            return Verdict(True, self.why)
        for hint, wrong in self.slips.items():
            if _same(given, wrong):
                return Verdict(False, hint)
        if given.size != self.size:
            wanted = count(self.size, "number")
            return Verdict(False, f"The question asks for {wanted}, and you typed {given.size}.")
        close = np.abs(given - np.ravel(self.answer)) <= TOLERANCE
        if close.any():
            off = " and ".join(str(place + 1) for place in np.flatnonzero(~close))
            return Verdict(False, f"Part of that is right. Look again at number {off}, counting from 1.")
        return Verdict(False, "That is none of the usual mistakes, so check the arithmetic.")


def _same(a: Any, b: Any, tolerance: float = TOLERANCE) -> bool:
    return np.size(a) == np.size(b) and np.allclose(np.ravel(a), np.ravel(b), rtol=0, atol=tolerance)


def named(mistake: str, hint: str) -> str:
    """A hint for one of the kinds on the Mistakes page, under its name there."""
    return f"*{MISTAKES[mistake].title}.* {hint}"


def givens(scene: Scene, names: Sequence[str]) -> list[Panel]:
    """Some panels of a scene's picture."""
    panels = {panel.name: panel for panel in scene.figure().panels}
    return [panels[name] for name in names]


def predict(
    text: str,
    scene: Scene,
    *,
    given: Sequence[str],
    asked: str,
    rows: Iterable[int],
    slips: Mapping[str, Any],
    why: str,
) -> Question:
    """Ask for some rows of one of the page's panels. Each slip is that whole tensor, computed wrongly.

    The picture has the `given` panels, then the asked one with its numbers removed. It has no trace.
    """
    *shown, panel = givens(scene, [*given, asked])
    rows, right = list(rows), np.asarray(panel.tensor)
    zeros = np.zeros_like(right)
    blank = panel.tensor.with_data(zeros) if isinstance(panel.tensor, K.LoDTensor) else zeros
    veiled = replace(panel, tensor=blank, unknown=..., marked=rows, about=None)
    wrong = {hint: np.asarray(tensor)[rows] for hint, tensor in slips.items()}
    # Afterwards, point at a cell that the first mistake gets wrong.
    row, col = np.unravel_index(np.argmax(next(iter(wrong.values())) != right[rows]), right[rows].shape)
    answered = scene.pointing(asked, (rows[row], int(col)))
    return Question(text, answered, Figure([[*shown, Sign("→"), veiled]]), right[rows], wrong, why)
