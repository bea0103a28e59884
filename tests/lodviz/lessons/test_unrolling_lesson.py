"""The unrolling lesson's questions, which are drawn as lanes."""

import re

import numpy as np
import pytest

from lodviz.lessons import Place
from lodviz.lessons.scene import Scene


@pytest.mark.parametrize("number", [4, 6, 7, 9])
def test_the_framed_question_marks_are_the_answer_once_it_is_out(number):
    question = Place("unrolling", number).question
    markup = question.picture.payload["markup"]
    framed = re.findall(
        r'data-cell="([^"]+)"[^>]*><rect [^>]*stroke-width="2.5"></rect><text[^>]*>\?<', markup
    )
    steps = Scene(question.link).figures[0].payload["steps"]
    assert sorted(float(steps[key]["value"]) for key in framed) == sorted(np.ravel(question.answer))
    hidden = "grad_(?:x|h)" if number == 9 else "h(?:_n)?\\["
    assert set(re.findall(rf'aria-label="{hidden}[^ ]* = ([^ "]+)', markup)) == {"?"}


@pytest.mark.parametrize("seed", range(6))
def test_the_lengths_get_their_hint_as_they_stand_or_sorted(seed):
    question = Place("unrolling", 3, seed).question
    lengths = question.link.source.batch.tensor.lod.lengths.tolist()
    for typed in (lengths, sorted(lengths), sorted(lengths, reverse=True)):
        assert "Those are the lengths" in question.mark(" ".join(map(str, typed))).message


def test_the_class_in_the_manual_gets_its_hint():
    assert "Those are the lengths" in Place("unrolling", 3).question.mark("1 1 4").message
