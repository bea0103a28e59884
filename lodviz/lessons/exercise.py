"""Make a step's question: choose the numbers, run the page for the answer, and work out the wrong answers."""

import re
import zlib
from dataclasses import replace
from functools import lru_cache
from urllib.parse import urlencode

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure
from lodviz.figure.panels.panel import Index
from lodviz.inputs.settings import quoted
from lodviz.inputs.sources import Source
from lodviz.lessons import hiding
from lodviz.lessons.markdown import LessonStep
from lodviz.lessons.numbers import Numbers, RandomNumbers
from lodviz.lessons.questions import TOLERANCE, Question, read_numbers, same
from lodviz.lessons.recipes import RECIPES
from lodviz.lessons.scene import Scene
from lodviz.state import links

_TRIES = 200


@lru_cache(maxsize=256)
def scene_of(step: LessonStep) -> Scene:
    with step.link.in_errors():
        return Scene.read(step.link.text)


@lru_cache(maxsize=256)
def question(step: LessonStep, seed: int) -> Question:
    """Draw numbers until the answer and all the wrong answers differ, so that each gets the right hint."""
    recipe = step.numbers.text if step.numbers and not step.is_random else None
    random = RandomNumbers([seed, zlib.crc32(recipe.encode()) if recipe else step.number])
    for _ in range(_TRIES if recipe or (seed and step.is_random) else 1):
        draft = _Draft(step, _numbers(step, seed, random))
        if not (alike := draft.alike_mistakes()):
            return draft.question()
    lines = (line for key, line in reversed(step.hints) if key in alike)
    raise next(lines, step.link).error("This wrong answer equals the right one, or that of another hint.")


def _numbers(step: LessonStep, seed: int, random: RandomNumbers) -> Numbers:
    scene = scene_of(step)
    if not step.numbers or (step.is_random and not seed):
        return Numbers(scene)
    with step.numbers.in_errors():
        if step.is_random:
            return Numbers(scene.using(_tensor(random.digits(scene.x.shape), scene.x.lod.tolist())))
        if step.numbers.text not in RECIPES:
            raise K.InputError(f"Numbers is {quoted(step.numbers.text)}. Write 'Numbers: random'.")
        with K.backend("reference"):
            numbers = RECIPES[step.numbers.text](random, scene)
        new, old = numbers.scene.written, scene.written
        if old.source not in (None, new.source) or not old.settings.items() <= new.settings.items():
            raise K.InputError("This line replaces numbers that the link sets. Take them out of the link.")
        return numbers


def _tensor(rows: np.ndarray, lod: list[list[int]]) -> Source:
    return Source.of("offsets", offsets=str(lod), values=str(rows.tolist()))


class _Draft:
    """One choice of numbers for a step, with its `answer` and, by the name of a mistake, the `wrong` ones.

    The step asks for some `cells` of the result `name`. Where a recipe asks something else, there are none.
    """

    def __init__(self, step: LessonStep, numbers: Numbers) -> None:
        self.step, self.numbers, self.scene = step, numbers, numbers.scene
        self.cells: list[Index] = []
        self.answer = self._right_answer()
        with (step.ask or step.link).in_errors():
            self.wrong = {
                key: hiding.values_at(result, self.cells) if self.cells else np.ravel(result)
                for key, result in numbers.mistakes.items()
                if result is not None
            }
        for key, line in step.hints:
            if key and key not in numbers.mistakes:
                with line.in_errors():
                    self.wrong[key] = self._wrong_answer(key)

    def _right_answer(self) -> np.ndarray:
        step = self.step
        if self.numbers.answer is not None:
            if step.ask:
                raise step.ask.error("These Numbers bring a question of their own, so leave this line out.")
            return np.ravel(self.numbers.answer).astype(float)
        if not step.ask:
            raise (step.numbers or step.link).error("This exercise needs a line like Ask: out[2,0].")
        with step.link.in_errors():
            _ = self.scene.figures  # if the page refuses its settings, report the link's line
        with step.ask.in_errors():
            self.name, self.cells = hiding.asked_cells(self.scene, step.ask.text, self.numbers.rows)
            answer = hiding.values_at(self.scene.tensor(self.name), self.cells)
        if not np.isfinite(answer).all():
            raise step.ask.error("One of these cells is NaN or infinite. Ask for others.")
        return answer

    def _wrong_answer(self, mistake: str) -> np.ndarray:
        """`mistake` is the text between "Hint" and the colon."""
        x, link = self.scene.x, self.scene.written
        if self.cells and mistake == "no_boundaries":
            imagined = self.scene.using(_tensor(x.data, [[0, x.lod.rows]]))
        elif self.cells and mistake.startswith("s."):
            imagined = Scene(links.read(link.page, f"{urlencode(link.parameters())}&{mistake}"))
        elif self.step.numbers or mistake[0].isalpha():
            raise K.InputError(
                "After Hint comes no_boundaries, a setting like s.mode=sum, or (unless the step has "
                f"Numbers) the wrong numbers themselves. Here it is {quoted(mistake)}."
            )
        else:
            return read_numbers(mistake)
        return hiding.values_at(imagined.tensor(self.name), self.cells)

    def alike_mistakes(self) -> set[str]:
        """Those that give the right answer, or the same answer as another mistake."""
        alike = set()
        for key, wrong in self.wrong.items():
            others = [self.answer, *(each for other, each in self.wrong.items() if other != key)]
            if any(same(wrong, other, 2 * TOLERANCE) for other in others):
                alike.add(key)
        return alike

    def question(self) -> Question:
        step, answer, link = self.step, self.answer, self.scene.link
        if self.numbers.picture:
            picture = Figure([[self.numbers.picture]])
        else:
            given = step.given.text.replace(",", " ").split() if step.given else []
            with (step.given or step.ask or step.link).in_errors():
                picture, drawn = hiding.hide(self.scene, self.name, self.cells, given)
            # Once it is answered, point at a cell that the first mistake gets wrong.
            first = next((each for each in self.wrong.values() if each.size == answer.size), answer)
            link = replace(link, point=drawn[np.argmax(first != answer)])
        hints = {key: self._filled(line.text) for key, line in step.hints}
        mistakes = {hints[key]: each for key, each in self.wrong.items() if key in hints}
        why = self._filled(step.why.text) if step.why else ""
        return Question(self._filled(step.text), picture, link, answer, mistakes, hints.get("", ""), why)

    def _filled(self, text: str) -> str:
        return re.sub(r"\{\{(\w+)\}\}", lambda word: str(self.numbers.words.get(word[1], word[0])), text)
