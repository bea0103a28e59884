"""A lesson and its two kinds of step."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lodviz import kernels as K
from lodviz.lessons.questions import Question
from lodviz.lessons.random_numbers import RandomNumbers
from lodviz.lessons.scene import Scene

_ROLLS = 200


@dataclass(frozen=True)
class Look:
    """Sets the controls and says what to notice. `text` is Markdown with $maths$, two lines at most."""

    title: str
    text: str
    scene: Scene


@dataclass(frozen=True)
class Exercise:
    """Asks for a prediction before the page shows its result."""

    title: str
    make: Callable[[RandomNumbers], Question]

    def question(self, seed: int) -> Question:
        """Roll until every mistake gives its own wrong answer, so that a hint is never a guess."""
        random = RandomNumbers([seed, zlib.crc32(self.title.encode())])
        with K.backend("reference"):  # a handful of numbers should not wait for the compiler
            for _ in range(_ROLLS):
                if (question := self.make(random)).tells_mistakes_apart:
                    return question
        raise K.InputError(f"No numbers were found for the exercise {self.title!r}. Go on to the next step.")


@dataclass(frozen=True)
class Lesson:
    title: str
    summary: str
    steps: Sequence[Look | Exercise]
