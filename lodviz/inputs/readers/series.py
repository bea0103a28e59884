"""Text that sets each sequence apart by itself: one a line, Kaldi's archives, and sktime's .ts files.

Their own libraries are not used. kaldiio unpickles what an archive asks it to, and sktime is very large.
"""

import io
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.reading import Reading, Request, sentences, shown

_NUMBER = re.compile(r"\s*[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)\s*", re.IGNORECASE | re.ASCII)
_TOP = 100_000  # characters, which are enough to tell a format


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


class _Sequences:
    """Collects rows of one width, and where each sequence ends."""

    def __init__(self) -> None:
        self.values, self.offsets = array("d"), array("q", [0])
        self.rows = self.width = 0
        self.ids: list[str] = []

    def add(self, line: int, words: Sequence[str], width: int = 1) -> None:
        """The numbers of some rows, one row after another."""
        if not words:
            return
        if self.width not in (0, width):
            raise K.InputError(
                f"Line {line} has {width} numbers a step, but the lines before have {self.width}."
            )
        self.width, self.rows = width, self.rows + len(words) // width
        limits.check_tensor(self.rows, width)
        for word in words:
            if not is_number(word):
                raise K.InputError(
                    f"Line {line} holds {shown(word.strip())}, which is not a number. Correct it."
                )
            if math.isinf(number := float(word)) and "inf" not in word.lower():
                raise K.InputError(
                    f"Line {line} holds {shown(word.strip())}, which is too large for a float."
                )
            self.values.append(number)

    def end(self) -> None:
        limits.check_tensor(0, 0, sequences=len(self.offsets))
        self.offsets.append(self.rows)

    def reading(self, note: str, warning: str = "") -> Reading:
        rows = np.frombuffer(self.values).reshape(self.rows, self.width or 1)
        return Reading(K.LoDTensor(rows, [np.array(self.offsets)]), None, note, warning, self.ids)


def read_lines(rows: Iterable[tuple[int, list[str]]], request: Request, has_ids: bool) -> Reading:
    """One sequence of single numbers a line. `by=0` says that a line's first number is its id."""
    if not has_ids:
        request.offers["by"] = ["column 0"]
    if request.columns or (request.by is not None and list(request.by) not in ([0], ["column 0"])):
        raise K.InputError(
            f"The file has no header, and each line holds {'an id and then ' * has_ids}a whole sequence. "
            "Leave `by` and `columns` out."
        )
    has_ids = has_ids or request.by is not None
    found, lines, blank = _Sequences(), array("q"), 0
    for line, row in rows:
        if not row:
            blank = blank or line * bool(lines)
            continue
        found.ids += row[:has_ids]
        found.add(line, row[has_ids:])
        found.end()
        lines.append(line)
    lengths = np.diff(found.offsets)
    [(usual, count)] = Counter(lengths.tolist()).most_common(1)
    doubts = []
    if (usual > 1 and 0.75 * len(lengths) <= count < len(lengths)) or len(set(found.ids)) < len(found.ids):
        odd = int((lengths != usual).argmax())
        doubts.append(
            f"Line {lines[odd]} has {lengths[odd]} numbers where most have {usual}, "
            "so each line was read as a sequence and not as a table's row."
        )
    if 0 < blank < lines[-1]:
        doubts.append(f"Line {blank} is blank, and was not read as an empty sequence.")
    return found.reading(f"Each line is {'an id and ' * has_ids}a sequence.", sentences(*doubts))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that hold anything but a comment."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        limits.check(
            "characters in one line", len(line), 10 * limits.LINE_CHARACTERS, "Use shorter sequences."
        )
        if (line := line.strip()) and line[0] not in "#%":
            yield number, line


def _first_line(text: str) -> str:
    return next(_lines(text[:_TOP]), (0, ""))[1]


def is_kaldi(text: str) -> bool:
    return bool(re.fullmatch(r"[^\s,;\[]+ +\[( +[-+.\d\]].*)?", _first_line(text)))


def read_kaldi(text: str, request: Request) -> Reading:
    """`id [`, then a row a line, until `]`. On one line it is a vector: a sequence of single numbers."""
    request.refuse_choices("a Kaldi archive")
    found, opened = _Sequences(), 0
    for number, line in _lines(text):
        is_first = not opened
        if is_first:
            name, bracket, line = line.partition("[")
            if not bracket or len(name.split()) != 1:
                raise K.InputError(f"Line {number} should start a matrix, with an id and a '['.")
            found.ids.append(name.strip())
            opened = number
        elif "[" in line:
            break
        words, is_last = line.removesuffix("]").split(), line.endswith("]")
        found.add(number, words, 1 if is_first and is_last else len(words))
        if is_last:
            found.end()
            opened = 0
    if opened:
        raise K.InputError(f"The '[' on line {opened} is never closed. The file may be cut short.")
    return found.reading("A Kaldi archive: each matrix is a sequence.")


def is_ts(text: str) -> bool:
    return _first_line(text).startswith("@") and bool(re.search(r"(?i)@data\s", text[:_TOP]))


def read_ts(text: str, request: Request) -> Reading:
    """A series a line. Colons separate its dimensions, which become the columns, and a label may end it."""
    request.refuse_choices("a .ts file")
    lines, tags = _lines(text), {}
    for _, line in lines:
        tag, *values = line.lower().split()
        if tag == "@data":
            break
        tags[tag] = values[:1] == ["true"]
    if "@attribute" in tags:
        raise K.InputError(
            "This is an ARFF or .tsf file, and not sktime's .ts. Save the data as .ts or .csv."
        )
    has_label = tags.get("@classlabel") or tags.get("@targetlabel")
    found, is_padded = _Sequences(), False
    for number, line in lines:
        if tags.get("@timestamps"):  # (time,value),(time,value), where a time may hold colons
            line = re.sub(r"\([^()]*,([^(),]*)\)", r"\1", line)
        parts = line.split(":")[: -1 if has_label else None]
        dimensions = [part.split(",") if part.strip() else [] for part in parts]
        if len(sizes := {len(dimension) for dimension in dimensions}) != 1:
            problem = (
                f"dimensions of the lengths {sorted(sizes)}, which must be equal" if sizes else "no label"
            )
            raise K.InputError(f"Line {number} has {problem}.")
        steps = list(zip(*dimensions))
        while steps and all(word.strip().lower() in ("?", "nan") for word in steps[-1]):
            steps.pop()
            is_padded = True
        found.add(number, [word for step in steps for word in step], len(dimensions))
        found.end()
    return found.reading(
        sentences(
            "Each series is a sequence, with a column for each dimension.",
            "Labels are left out." * bool(has_label),
            "Time stamps are left out." * bool(tags.get("@timestamps")),
            "Missing steps at a series' end are padding, and left out." * is_padded,
        )
    )
