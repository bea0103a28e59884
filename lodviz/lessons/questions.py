"""A question, and how an answer to it is marked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure
from lodviz.figure.style.text import count
from lodviz.inputs import typed
from lodviz.state.links import Link

TOLERANCE = 0.01  # two decimals, rounded or cut
RULE = "Two decimals are enough, or a fraction like 2/3."
_FRACTION = re.compile(r"(?<![\w./])([0-9]+\.?[0-9]*) ?/ ?([0-9]+\.?[0-9]*)(?![\w./])")


class Feedback(NamedTuple):
    """`message` is the lesson's Markdown. If the answer was `unreadable`, it may quote the student."""

    right: bool
    message: str
    unreadable: bool = False


@dataclass(frozen=True, eq=False)
class Question:
    """text: what to predict. picture: what is shown until it is answered. link: what is shown then.
    mistakes: a hint, and the wrong answer that gets it. hint: for any other wrong answer.
    """

    text: str
    picture: Figure
    link: Link
    answer: np.ndarray
    mistakes: Mapping[str, np.ndarray]
    hint: str
    why: str

    @property
    def solution(self) -> str:
        return written(self.answer)

    def mark(self, prediction: str) -> Feedback:
        try:
            given = read_numbers(prediction)
        except K.Refusal as error:
            return Feedback(False, error.message, unreadable=True)
        if same(given, self.answer):
            return Feedback(True, self.why)
        for hint, wrong in self.mistakes.items():
            if same(given, wrong):
                return Feedback(False, hint)
        if given.size != self.answer.size:
            wanted = f"The question asks for {count(self.answer.size, 'number')}, and you typed {given.size}."
            return Feedback(False, wanted + " Write 2.5, not 2,5." * bool(re.search(r"\d,\d", prediction)))
        close = np.abs(given - self.answer) <= TOLERANCE
        if close.any():
            off = " and ".join(str(place + 1) for place in np.flatnonzero(~close))
            return Feedback(False, f"Partly right. Check number {off}, counting from 1. {self.hint}".strip())
        return Feedback(False, self.hint or "Check your arithmetic, and try again.")


def read_numbers(text: str) -> np.ndarray:
    """One or more numbers, which may be fractions.

    >>> read_numbers("9/2, -1/4 3").tolist()
    [4.5, -0.25, 3.0]
    """

    def divide(fraction: re.Match[str]) -> str:
        if not float(fraction[2]):
            raise K.InputError(f"{fraction[0]} divides by zero.")
        return repr(float(fraction[1]) / float(fraction[2]))

    if not (numbers := typed.numbers(_FRACTION.sub(divide, text))):
        raise K.InputError("Type your answer first, with spaces between the numbers.")
    return np.array(numbers)


def written(numbers: np.ndarray) -> str:
    return ", ".join(np.format_float_positional(round(each, 2) + 0.0, trim="-") for each in numbers.tolist())


def same(a: Any, b: Any, tolerance: float = TOLERANCE) -> bool:
    return np.size(a) == np.size(b) and np.allclose(a, b, rtol=0, atol=tolerance)
