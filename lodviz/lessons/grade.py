"""The `lodviz grade` command. It computes every answer again, and compares it with what was typed."""

import argparse
import csv
import io
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from lodviz import kernels as K
from lodviz.export.downloads import inert
from lodviz.figure.style.text import count, printable, shorten
from lodviz.inputs import limits
from lodviz.lessons import library
from lodviz.lessons.place import Place, mistakes_in, places
from lodviz.lessons.progress import Attempt, read_hand_in
from lodviz.lessons.questions import read_numbers, written

_BYTES, _ATTEMPTS = 2_000_000, 2_000  # in one hand-in
_COMMONEST = 10


@dataclass
class Student:
    """`marks` has 1 or 0 for each exercise that was tried. `mistakes` holds (exercise, what went wrong)."""

    name: str
    file: Path
    marks: dict[str, int] = field(default_factory=dict)
    mistakes: set[tuple[str, str]] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)

    def mark(self, attempt: Attempt) -> None:
        place = Place.read(f"{attempt.step}.{attempt.seed}")
        if not (question := place.question):
            raise K.InputError("This step is not an exercise now.")
        if attempt.checksum != Attempt.new(place).checksum:
            self.warnings.append(f"{place.id} had another answer when it was taken. Was the lesson edited?")
        self.marks[place.id] = max(self.marks.get(place.id, 0), int(attempt.is_right(place)))
        if attempt.shown:
            self.mistakes.add((place.id, "Pressed Show me."))
        for text in attempt.typed:
            reply = question.mark(text)
            if reply.message in question.mistakes:
                self.mistakes.add((place.id, reply.message))
            elif not (reply.right or reply.unreadable):
                # Students who had other numbers cannot have typed the same wrong answer.
                what = (
                    "A wrong answer with no hint." if place.seed else f"Typed {written(read_numbers(text))}."
                )
                self.mistakes.add((place.id, what))


def marked(file: Path) -> Student:
    with file.open("rb") as opened:
        content = opened.read(_BYTES + 1)
    if len(content) > _BYTES:
        raise K.InputError("It is too large to be a hand-in from lodviz.")
    name, attempts = read_hand_in(content)
    limits.check("attempts", len(attempts), _ATTEMPTS, "No student has made so many.")
    student = Student(name, file)
    for attempt in attempts:
        try:
            student.mark(attempt)
        except K.Refusal as error:
            advice = "" if library.own_files() else " For your own lessons, add --lessons FOLDER."
            student.warnings.append(f"{shorten(attempt.step, 70)} is not marked. {error.message}{advice}")
    return student


def as_csv(students: list[Student], lessons: list[str]) -> str:
    """A column for each exercise of these lessons, and of any other that a student has tried."""
    names = {*lessons, *(Place.read(step).name for student in students for step in student.marks)}
    steps = (place for name in library.ids() if name in names for place in places(name))
    exercises = [place.id for place in steps if place.step.is_exercise]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["name", *map(_as_text, exercises), "total", "file"])
    for each in sorted(students, key=lambda student: student.name.casefold()):
        marks = [each.marks.get(step, "") for step in exercises]
        writer.writerow([_as_text(each.name), *marks, sum(each.marks.values()), _as_text(each.file.name)])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run "=1+1", and would turn the student number 007 into 7."""
    cell = printable(cell)
    return inert(f"'{cell}" if cell[:1].isdigit() else cell)


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _summarise(students: list[Student]) -> None:
    for name, files in Counter(student.name for student in students).items():
        if files > 1:
            _say(f"{files} files have the name {name}. Each has its own row.")
    mistakes = Counter(mistake for student in students for mistake in sorted(student.mistakes))
    _say(f"Marked {count(len(students), 'hand-in')}." + " The commonest mistakes:" * bool(mistakes))
    for (step, what), times in mistakes.most_common(_COMMONEST):
        _say(f"  {count(times, 'student'):>12}  {step}  {what}")


def main(argv: list[str]) -> int:
    """The exit status is 1 if anything could not be marked."""
    parser = argparse.ArgumentParser(
        prog="lodviz grade",
        usage="%(prog)s [--lessons FOLDER] [--output CSV] FILE...",
        description="Mark students' hand-ins. For your own lessons, give their folder with --lessons.",
    )
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a hand-in, or a folder of them")
    parser.add_argument(
        "--output", type=Path, metavar="CSV", help="save the marks here, and not on the screen"
    )
    args = parser.parse_intermixed_args(argv)
    if args.output and args.output.suffix.lower() != ".csv":  # `--output *.json` would replace a hand-in
        parser.error(f"--output must end in .csv, got {args.output}.")

    in_lessons = {file.stem: mistakes_in(file) for file in library.own_files()}
    problems, students = [each for found in in_lessons.values() for each in found], []
    files = (
        each for path in args.files for each in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])
    )
    for file in dict.fromkeys(file for file in files if file != args.output):
        try:
            students.append(student := marked(file))
            problems += [f"{file}: {warning}" for warning in dict.fromkeys(student.warnings)]
        except (K.Refusal, OSError) as error:
            problems.append(f"{file} is not marked. {error}")

    table = as_csv(students, [name for name, found in in_lessons.items() if not found])
    if students and args.output:
        try:
            with K.replacing(args.output) as output:
                output.write(table.encode("utf-8-sig"))  # without the mark, Excel misreads names
        except OSError as error:
            problems.append(f"{args.output} cannot be written. {error}")
    elif students:
        sys.stdout.buffer.write(table.encode())
        sys.stdout.flush()
    _summarise(students)
    for problem in problems:
        _say(problem)
    return int(bool(problems) or not students)
