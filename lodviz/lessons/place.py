"""A step of a lesson, as a link names it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from lodviz import kernels as K
from lodviz.inputs.refusals import wording
from lodviz.inputs.settings import quoted
from lodviz.lessons import exercise, library
from lodviz.lessons.markdown import Lesson, LessonStep
from lodviz.lessons.questions import Question
from lodviz.state.links import Link
from lodviz.views.gpu_threads.writing.exercises import EXERCISES

SEEDS = 1_000_000
_PLACE = re.compile(rf"({library.ID})(?:\.([0-9]{{1,3}})(?:\.([0-9]{{1,6}}))?)?")


@dataclass(frozen=True)
class Place:
    """A step of a lesson, counted from 1, and the seed of its numbers. In a link: "row-conv.4.17"."""

    name: str
    number: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        steps = len(self.lesson.steps)
        if not 1 <= self.number <= steps:
            raise K.InputError(
                f"The lesson {self.name!r} has no step {self.number}. Its steps are 1 to {steps}."
            )
        if self.seed and not self.step.numbers:  # a seed changes nothing here, so this is the same place
            object.__setattr__(self, "seed", 0)

    @classmethod
    def read(cls, text: str) -> "Place":
        if not (match := _PLACE.fullmatch(text)):
            raise K.InputError(
                f"lesson is {quoted(text)}, but it must be a lesson and a step, like row-conv.4."
            )
        return cls(match[1], int(match[2] or 1), int(match[3] or 0))

    def __str__(self) -> str:
        return self.id + (f".{self.seed}" if self.seed else "")

    @property
    def id(self) -> str:
        """The step, whatever its numbers."""
        return f"{self.name}.{self.number}"

    @property
    def lesson(self) -> Lesson:
        return library.load(self.name)

    @property
    def step(self) -> LessonStep:
        return self.lesson.steps[self.number - 1]

    @property
    def question(self) -> Question | None:
        return exercise.question(step, self.seed) if (step := self.step).is_exercise else None

    @property
    def page(self) -> str:
        return exercise.scene_of(self.step).written.page

    @property
    def kernel(self) -> str | None:
        """The kernel that this step asks the student to write, if any. Only a browser can run it."""
        op = re.search(r"[?&]s\.op=(\w+)", self.step.link.text)  # a link with a mistake must still be listed
        return op[1] if op and op[1] in EXERCISES else None

    @property
    def is_task(self) -> bool:
        """Whether the student must get something right to finish this step, and not just read it."""
        return self.step.is_exercise or bool(self.kernel)

    @property
    def text(self) -> str:
        return (self.question or self.step).text

    def link(self, answered: bool = False) -> Link:
        """This step's view. An exercise points at its answer only once it has been `answered`."""
        if question := self.question:
            return replace(question.link, lesson=str(self), point=question.link.point if answered else None)
        return replace(exercise.scene_of(self.step).link, lesson=str(self))

    def moved(self, by: int) -> "Place | None":
        """The step before or after, or None past either end of the lesson."""
        number = self.number + by
        return Place(self.name, number) if 1 <= number <= len(self.lesson.steps) else None

    def next_lesson(self) -> "Place | None":
        """After one of ours, the next. A lecturer's lesson has no next one."""
        following = dict(pairwise(library.LESSONS)).get(self.name)
        return Place(following) if following else None

    def with_new_numbers(self, used: Collection[int] = ()) -> "Place":
        """The same exercise with a seed that is not `used`, and if possible with another answer."""
        seeds = ((self.seed + ahead) % SEEDS for ahead in range(1, len(used) + 21))
        others = [replace(self, seed=seed) for seed in seeds if seed not in used]
        return next((other for other in others if other.solution != self.solution), others[0])

    @property
    def solution(self) -> str:
        return self.question.solution if self.question else ""


def places(name: str) -> list[Place]:
    """Every step of one lesson."""
    return [Place(name, step.number) for step in library.load(name).steps]


def mistakes_in(file: Path) -> list[str]:
    """What is wrong with a lecturer's file. Each step is opened, as a student would open it."""
    try:
        steps = library.load_own(file).steps
    except K.Refusal as error:
        return [error.message]
    found = []
    for step in steps:
        try:
            _check(Place(file.stem, step.number))
        except Exception as error:
            where = "" if isinstance(error, K.Refusal) else f"{step.link.where}: "  # a refusal names its line
            found.append(where + wording(error))
    return found


def _check(place: Place) -> None:
    step, scene = place.step, exercise.scene_of(place.step)
    if step.numbers and place.with_new_numbers().solution == place.solution:
        raise step.numbers.error("Other values of x give the same answer, so this line does nothing.")
    point = place.link().point
    if place.question:  # making it has checked its link
        return
    with step.link.in_errors():
        figures = scene.figures  # the page may refuse the link's settings
        if point and not any(figure.has_cell(*point) for figure in figures):
            name, cell = point
            raise K.InputError(f"This link points at {name}{list(cell)}, which is not in the picture.")
