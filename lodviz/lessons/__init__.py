"""The guided lessons: a path through the pages, with no Streamlit in sight.

A lesson is a module here with a `LESSON`, listed in `LESSONS`. Its steps are of two kinds (steps.py):
a `Look` sets a page's controls and says what to notice, and an `Exercise` asks about fresh numbers.
No answer is stored. The right one comes from the page's own run, and each wrong one from running the mistake.

>>> place = Place.read("row-conv.4")
>>> place.question.mark(place.question.solution).right
True
>>> place.question.mark("seven").message
"'seven' is not a number. Write numbers like 3, -0.5 or 1e-3."
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from lodviz import kernels as K
from lodviz.inputs.settings import quoted
from lodviz.lessons import (
    attention,
    classic_mistakes,
    conv_gradients,
    gpu_threads,
    gradients,
    lod_reset,
    offsets,
    pooling,
    row_conv,
    unrolling,
    windows,
)
from lodviz.lessons.questions import Question
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.state.links import Link

# The ids appear in links, so they never change.
LESSONS: dict[str, Lesson] = {
    "offsets": offsets.LESSON,
    "row-conv": row_conv.LESSON,
    "conv-gradients": conv_gradients.LESSON,
    "lod-reset": lod_reset.LESSON,
    "unrolling": unrolling.LESSON,
    "pooling": pooling.LESSON,
    "windows": windows.LESSON,
    "gradients": gradients.LESSON,
    "mistakes": classic_mistakes.LESSON,
    "attention": attention.LESSON,
    "gpu-threads": gpu_threads.LESSON,
}
SEEDS = 1_000_000
_PLACE = re.compile(r"([a-z-]+)(?:\.([0-9]{1,3})(?:\.([0-9]{1,6}))?)?")


@dataclass(frozen=True)
class Place:
    """A step of a lesson, counted from 1, and the seed of its numbers. In a link: "row-conv.4.17"."""

    name: str
    number: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name not in LESSONS:
            raise K.InputError(
                f"There is no lesson {quoted(self.name)}. The lessons are: {', '.join(LESSONS)}."
            )
        if not 1 <= self.number <= len(self.lesson.steps):
            raise K.InputError(
                f"The lesson {self.name!r} has no step {self.number}. "
                f"Its steps are 1 to {len(self.lesson.steps)}."
            )

    @classmethod
    def read(cls, text: str) -> "Place":
        if not (match := _PLACE.fullmatch(text)):
            raise K.InputError(
                f"lesson is {quoted(text)}, but it must be a lesson and a step, like row-conv.4."
            )
        return cls(match[1], int(match[2] or 1), int(match[3] or 0))

    def __str__(self) -> str:
        return f"{self.name}.{self.number}" + (f".{self.seed}" if self.seed else "")

    @property
    def lesson(self) -> Lesson:
        return LESSONS[self.name]

    @property
    def step(self) -> Look | Exercise:
        return self.lesson.steps[self.number - 1]

    @property
    def question(self) -> Question | None:
        return _question(self)

    @property
    def page(self) -> str:
        return self._shown.scene.page

    @property
    def text(self) -> str:
        return self._shown.text

    @property
    def _shown(self) -> Look | Question:
        shown = self.question or self.step
        assert not isinstance(shown, Exercise)
        return shown

    def link(self, answered: bool = False) -> Link:
        """This step's view. An exercise points at its answer only once it has been `answered`."""
        link = replace(self._shown.scene.link(), lesson=str(self))
        return replace(link, point=None) if self.question and not answered else link

    def moved(self, by: int) -> "Place | None":
        """The step before or after, or None past either end of the lesson."""
        number = self.number + by
        return Place(self.name, number) if 1 <= number <= len(self.lesson.steps) else None

    def next_lesson(self) -> "Place | None":
        later = list(LESSONS)[list(LESSONS).index(self.name) + 1 :]
        return Place(later[0]) if later else None

    def afresh(self) -> "Place":
        """The same exercise on other numbers, which give another answer."""
        others = [replace(self, seed=(self.seed + ahead) % SEEDS) for ahead in range(1, 21)]
        return next((other for other in others if other._solution != self._solution), others[0])

    @property
    def _solution(self) -> str:
        return self.question.solution if self.question else ""


def places(name: str) -> list[Place]:
    """Every step of one lesson."""
    return [Place(name, number) for number in range(1, len(LESSONS[name].steps) + 1)]


@lru_cache(maxsize=256)
def _question(place: Place) -> Question | None:
    return place.step.question(place.seed) if isinstance(place.step, Exercise) else None
