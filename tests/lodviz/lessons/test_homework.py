"""Progress, hand-ins and `lodviz grade`."""

import csv
import json

import pytest

from lodviz import cli
from lodviz.lessons import Place, library
from lodviz.lessons.progress import StudentProgress
from tests import FIXTURES

TAPS = Place("row-conv", 4)  # its answer is 56, 15


def progress(*answers):
    """After these (place, typed) pairs. None is Show me."""
    made = StudentProgress({})
    for place, typed in answers:
        made.note(place, typed)
    return made


@pytest.fixture
def grade(tmp_path, capsys):
    """Hand in each student's progress, or these bytes. Returns the status, the rows and the report."""

    def run(students, *options):
        (folder := tmp_path / "in").mkdir(exist_ok=True)
        for number, (name, work) in enumerate(students.items()):
            content = work if isinstance(work, bytes) else work.hand_in(name).encode()
            (folder / f"s{number}.json").write_bytes(content)
        status, said = cli.main(["grade", *map(str, options), str(folder)]), capsys.readouterr()
        return status, {row["name"]: row for row in csv.DictReader(said.out.splitlines())}, said.err

    return run


def test_an_answer_that_was_shown_never_counts_and_other_numbers_come_next():
    student = progress((TAPS, "1 2"))
    assert student.resume(TAPS) == TAPS
    student.note(TAPS, None)
    student.note(TAPS, "56 15")
    fresh = student.resume(TAPS)
    assert not student.is_done(TAPS) and fresh.solution != TAPS.solution
    student.note(fresh, fresh.solution)
    student.note(fresh, None)
    assert student.is_done(TAPS) and student.resume(TAPS) == fresh and not student.attempt(fresh).shown


def test_random_numbers_are_each_students_own_and_stay_the_same(course):
    students = [StudentProgress({}) for _ in range(4)]
    first = [student.resume(Place("mine", 2)) for student in students]
    assert len(set(first)) > 1 and first == [student.resume(Place("mine", 2)) for student in students]
    assert students[0].own_numbers(Place("mine", 2, 17)).seed == 17 and students[0].resume(TAPS) == TAPS


def test_damaged_storage_is_passed_over():
    student = StudentProgress({"answers row-conv.4": {"step": 4}, "answers x": [], "seed": "a"})
    assert student.attempts == [] and student.resume(TAPS) == TAPS and not student.is_over(TAPS)


def test_marks_and_the_commonest_mistakes(grade):
    status, rows, report = grade(
        {
            "Zoë": progress((TAPS, "56 105"), (TAPS, "56 105"), (TAPS, "56 15")),
            "Bo": progress((TAPS, "56 105"), (TAPS, None), (Place("offsets", 3), "9")),
            "Cy": progress(),
        }
    )
    assert status == 0 and list(rows) == ["Bo", "Cy", "Zoë"]
    assert [(row["row-conv.4"], row["row-conv.5"], row["total"]) for row in rows.values()] == [
        ("0", "", "0"),
        ("", "", "0"),
        ("1", "", "1"),
    ]
    first, *others = report.splitlines()[1:]
    assert "2 students  row-conv.4  Your window crosses a boundary" in first
    assert "offsets.3  Typed 9." in others[0] and "Pressed Show me" in others[1]


def test_no_mark_in_the_file_is_trusted(grade):
    wrong = json.loads(progress((TAPS, "1 2")).hand_in("Wrong")) | {"done": ["row-conv.4"], "total": 9}
    wrong["attempts"][0]["right"] = True
    shown = json.loads(progress((TAPS, None)).hand_in("Shown"))
    shown["attempts"][0]["typed"] = ["56 15"]
    _, rows, _ = grade({"a": json.dumps(wrong).encode(), "b": json.dumps(shown).encode()})
    assert [row["row-conv.4"] for row in rows.values()] == ["0", "0"]


def test_each_bad_file_is_named_and_the_rest_are_marked(grade):
    good = progress((TAPS, "56 15")).hand_in("Ann").encode()
    bad = [b"", good[:-9], b"\xff\x00", b"[" * 99_999, b'{"a": 1}', good.replace(b'"seed": 0', b'"seed": -1')]
    bad += [good.replace(b'"version": 2', b'"version": 3'), (FIXTURES / "progress_v1.csv").read_bytes()]
    status, rows, report = grade(dict(enumerate([*bad, good])))
    assert (status, list(rows), rows["Ann"]["total"]) == (1, ["Ann"], "1")
    assert all(f"s{number}.json is not marked. " in report for number in range(len(bad)))
    assert "from an earlier lodviz" in report and "newer lodviz" in report


def test_the_stored_hand_in_is_marked(grade, course):
    status, rows, _ = grade({"": (FIXTURES / "hand_in_v2.json").read_bytes()})
    assert (status, rows["A student"]["mine.2"], rows["A student"]["row-conv.4"]) == (0, "1", "0")


def test_names_stay_text(grade):
    _, rows, _ = grade(dict.fromkeys(["=1+1", "007", "a;@b", 'O"Hara,\nJo\x1b'], progress()))
    assert set(rows) == {"'=1+1", "'007", "a;'@b", 'O"Hara, Jo\ufffd'}


def test_a_lesson_that_is_missing_or_was_edited_is_reported(grade, course, monkeypatch):
    students = {"Ann": progress((Place("mine", 2), "32 3"), (TAPS, "56 15"))}
    monkeypatch.setenv(library.FOLDER, "")
    status, rows, report = grade(students)
    assert (status, rows["Ann"]["total"]) == (1, "1") and "add --lessons FOLDER" in report
    assert grade(students, "--lessons", course)[1]["Ann"]["total"] == "2"
    (course / "mine.md").write_text(library.EXAMPLE.read_text().replace("[1,2,3]", "[1,2,4]"))
    assert "Was the lesson edited?" in grade(students)[2]
    assert not students["Ann"].is_over(Place("mine", 2))


def test_output_is_a_file_for_excel_and_never_a_hand_in(grade, tmp_path):
    students, marks = {"Zoë": progress((TAPS, "56 15"))}, tmp_path / "in/marks.csv"
    for _ in range(2):
        assert grade(students, "--output", marks)[0] == 0
    assert marks.read_bytes().startswith(b"\xef\xbb\xbfname,row-conv.4,") and "Zoë,1," in marks.read_text(
        "utf-8"
    )
    with pytest.raises(SystemExit):
        grade(students, "--output", tmp_path / "in/s0.json")
