"""A lecturer follows docs/teaching.md: writes a lesson, two students take it, and one command marks it."""

import csv
import os
import re
import shlex
import subprocess
import sys

import pytest

from lodviz.lessons import library
from tests import ROOT
from tests.browser.people import InChromium

pytestmark = pytest.mark.browser
MANUAL = (ROOT / "docs/teaching.md").read_text("utf-8")
LESSON = re.search(r"```markdown\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def mine(lessons_folder):
    (file := lessons_folder / "mine.md").write_text(LESSON, "utf-8")
    yield file
    file.unlink()


@pytest.fixture
def second_person(browser):
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        yield InChromium(context.new_page())


def reach_the_exercise(student, app_url):
    """Returns the rows of x, as they are on the screen."""
    student.open(f"{app_url}/Lessons")
    student.sees("Looking ahead", "3 steps, 1 exercise").click("Start lesson mine")
    student.sees("Looking ahead, 1 of 3").click("Next")
    student.sees("Predict the marked rows.", "Two decimals", at="lesson=mine.2.")
    assert student.page.locator('[data-cell="out[1,0]"]').text_content() == "?"
    return [int(student.page.locator(f'[data-cell="x[{row},0]"]').text_content()) for row in range(5)]


def answer(student, *numbers):
    student.type("Your prediction", " ".join(map(str, numbers)))
    student.click("Check")


def hand_in(student, name, folder):
    student.click("Next")
    student.sees("3 of 3").click("Finish")
    student.sees("Download hand-in").enter("Your name", name)
    with student.page.expect_download() as file:
        student.click("Download hand-in")
    file.value.save_as(folder / file.value.suggested_filename)


def test_a_lesson_is_written_taken_by_two_students_and_marked(app_url, mine, person, second_person, tmp_path):
    assert library.EXAMPLE.read_text("utf-8") == LESSON
    ann, bo = person, second_person

    _, b, c, d, _ = reach_the_exercise(ann, app_url)
    answer(ann, b + 10 * c, c + 10 * d)
    ann.sees("You read the next sequence.")
    answer(ann, b + 10 * c, f"{2 * c}/2")
    ann.sees("Right:", "The last row has nothing after it.").reload()
    ann.sees("Right:")

    _, b, c, d, _ = reach_the_exercise(bo, app_url)
    assert bo.url != ann.url
    answer(bo, b + 10 * c, c + 10 * d)
    bo.sees("You read the next sequence.").click("Show me")
    bo.sees(f"The answer: {b + 10 * c}, {c}.")

    hand_in(ann, "Ann Ngô", tmp_path / "hand-ins")
    hand_in(bo, "=Bo", tmp_path / "hand-ins")
    (tmp_path / "course").symlink_to(mine.parent)
    command = shlex.split(re.search(r"^lodviz grade .*", MANUAL, re.MULTILINE)[0])
    run = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0 and "2 students  mine.2  You read the next sequence." in run.stderr
    marks = csv.DictReader((tmp_path / "marks.csv").read_text("utf-8-sig").splitlines())
    assert {row["name"]: row["mine.2"] for row in marks} == {"Ann Ngô": "1", "'=Bo": "0"}


def test_a_step_copied_from_share_shows_on_reload_and_asks_every_class_afresh(app_url, mine, person):
    lecturer = person
    lecturer.open(f"{app_url}/Row_convolution?x=lists&x.lists=[[7,8],[9]]&s.show=forward&v=1")
    lecturer.sees("Share").page.locator('[data-cell="out[0,0]"]').click()
    lecturer.sees(at="point=out").click("Share")
    lecturer.page.get_by_text("Copy as a lesson step").click()
    lecturer.page.get_by_text("Make an exercise of").click()
    step = lecturer.sees("Ask: out[0,0]").page.locator("code", has_text="Ask:").text_content()

    lecturer.open(f"{app_url}/Lessons?lesson=mine.1&present=1&v=1")
    lecturer.sees("Each output is")
    mine.write_text(f"# Copied\n{step}", "utf-8")
    lecturer.reload()
    answer(lecturer.sees("Predict the marked number.", at="7"), 87)
    assert lecturer.sees("Right: 87").problems == []
    lecturer.open(f"{app_url}/Lessons?lesson=mine.1&present=1&v=1")
    lecturer.sees("Predict the marked number.")
    assert lecturer.page.locator('[data-cell="out[0,0]"]').text_content() == "?"
