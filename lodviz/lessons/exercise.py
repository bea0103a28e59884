"""Make a step's question: choose the numbers, run the page for the answer, and work out the wrong answers."""

import re
import zlib
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from urllib.parse import urlencode

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure
from lodviz.figure.panels.panel import Index
from lodviz.inputs.settings import quoted
from lodviz.inputs.sources import Source
from lodviz.lessons import hiding
from lodviz.lessons.markdown import LessonLine, LessonStep
from lodviz.lessons.questions import TOLERANCE, Question, read_numbers, same
from lodviz.lessons.recipes import RECIPES, Numbers, RandomNumbers
from lodviz.lessons.scene import Scene
from lodviz.state import links

RANDOM = "random"  # as in "Numbers: random"
_TRIES = 200


@lru_cache(maxsize=256)
def scene_of(step: LessonStep) -> Scene:
    with step.link.in_errors():
        return Scene.read(step.link.text)


def is_random(step: LessonStep) -> bool:
    return bool(step.numbers) and step.numbers.text.lower() == RANDOM  # type: ignore[union-attr]


@lru_cache(maxsize=256)
def question(step: LessonStep, seed: int) -> Question:
    """Draw numbers until the answer and all the wrong answers differ, so that each gets the right hint."""
    recipe = step.numbers.text if step.numbers and not is_random(step) else None
    random = RandomNumbers([seed, zlib.crc32(recipe.encode()) if recipe else step.number])
    for _ in range(_TRIES if recipe or (seed and is_random(step)) else 1):
        numbers = _numbers(step, seed, random)
        name, cells, answer = _answer(step, numbers)
        wrong = _wrong_answers(step, numbers, name, cells)
        if not any(same(a, b, 2 * TOLERANCE) for a, b in combinations([answer, *wrong.values()], 2)):
            return _question(step, numbers, name, cells, answer, wrong)
    alike = (
        line
        for key, line in step.hints[::-1]
        if key and sum(same(wrong[key], each, 2 * TOLERANCE) for each in (answer, *wrong.values())) > 1
    )
    raise next(alike, step.link).error("This wrong answer equals the right one, or that of another hint.")


def _numbers(step: LessonStep, seed: int, random: RandomNumbers) -> Numbers:
    scene = scene_of(step)
    if not step.numbers or (is_random(step) and not seed):
        return Numbers(scene)
    with step.numbers.in_errors():
        if is_random(step):
            digits = random.digits(scene.x.shape)
            return Numbers(scene.using(_tensor(digits, scene.x.lod.tolist())))
        if step.numbers.text not in RECIPES:
            raise K.InputError(f"Numbers is {quoted(step.numbers.text)}. Write 'Numbers: {RANDOM}'.")
        with K.backend("reference"):
            numbers = RECIPES[step.numbers.text](random, scene)
        ours, theirs = numbers.scene.written, scene.written
        if theirs.source not in (None, ours.source) or not theirs.settings.items() <= ours.settings.items():
            raise K.InputError("This line replaces numbers that the link sets. Take them out of the link.")
        return numbers


def _tensor(rows: np.ndarray, lod: list[list[int]]) -> Source:
    return Source.of("offsets", offsets=str(lod), values=str(rows.tolist()))


def _answer(step: LessonStep, numbers: Numbers) -> tuple[str, list[Index], np.ndarray]:
    """The result and the cells that are asked for, and their values. A recipe may ask for something else."""
    if numbers.answer is not None:
        if step.ask:
            raise step.ask.error("These Numbers bring a question of their own, so leave this line out.")
        return "", [], np.ravel(numbers.answer).astype(float)
    if not step.ask:
        raise (step.numbers or step.link).error("This exercise needs a line like Ask: out[2,0].")
    with step.link.in_errors():
        _ = numbers.scene.figures
    with step.ask.in_errors():
        name, cells = hiding.asked_cells(numbers.scene, step.ask.text, numbers.rows)
        answer = hiding.values_at(numbers.scene.tensor(name), cells)
        if not np.isfinite(answer).all():
            raise K.InputError("One of these cells is NaN or infinite. Ask for others.")
    return name, cells, answer


def _wrong_answers(
    step: LessonStep, numbers: Numbers, name: str, cells: list[Index]
) -> dict[str, np.ndarray]:
    """Those of the recipe, and those that the hints describe."""
    with (step.ask or step.link).in_errors():
        wrong = {
            key: hiding.values_at(each, cells) if cells else np.ravel(each)
            for key, each in numbers.mistakes.items()
            if each is not None
        }
    for key, line in step.hints:
        if key and key not in numbers.mistakes:
            with line.in_errors():
                if changed := cells and _changed(numbers.scene, key):
                    wrong[key] = hiding.values_at(changed.tensor(name), cells)
                elif step.numbers or key[0].isalpha():
                    raise K.InputError(
                        "After Hint comes no_boundaries, a setting like s.mode=sum, or (unless the step has "
                        f"Numbers) the wrong numbers themselves. Here it is {quoted(key)}."
                    )
                else:
                    wrong[key] = read_numbers(key)
    return wrong


def _changed(scene: Scene, mistake: str) -> Scene | None:
    """The page as a student who makes this mistake imagines it."""
    if mistake == "no_boundaries":
        return scene.using(_tensor(scene.x.data, [[0, scene.x.lod.rows]]))
    if mistake.startswith("s."):
        before = urlencode(scene.written.parameters())
        return Scene(links.read(scene.written.page, f"{before}&{mistake}"))
    return None


def _question(
    step: LessonStep,
    numbers: Numbers,
    name: str,
    cells: list[Index],
    answer: np.ndarray,
    wrong: dict[str, np.ndarray],
) -> Question:
    def filled(text: str) -> str:
        return re.sub(r"\{\{(\w+)\}\}", lambda word: str(numbers.words.get(word[1], word[0])), text)

    link = numbers.scene.link
    if numbers.picture:
        picture = Figure([[numbers.picture]])
    else:
        given = step.given.text.replace(",", " ").split() if step.given else []
        with (step.given or step.ask or step.link).in_errors():
            picture, drawn = hiding.hide(numbers.scene, name, cells, given)
        # Afterwards, point at a cell that the first mistake gets wrong.
        first = next((each for each in wrong.values() if each.size == answer.size), answer)
        link = replace(link, point=drawn[np.argmax(first != answer)])
    hints = {key: filled(line.text) for key, line in step.hints}
    mistakes = {hints[key]: each for key, each in wrong.items() if key in hints}
    why = filled((step.why or LessonLine("", "")).text)
    return Question(filled(step.text), picture, link, answer, mistakes, hints.get("", ""), why)
