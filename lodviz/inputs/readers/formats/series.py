"""Text formats that store their own boundaries: a sequence a line, Kaldi's archives, and sktime's .ts.

Their own libraries are not used. kaldiio unpickles what an archive asks it to, and sktime is very large.
"""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import numbers
from lodviz.inputs.readers.lists import lengths_of
from lodviz.inputs.readers.numbers import as_text, matches
from lodviz.inputs.readers.table import ArrowArray, FileTable


def lines_of(text: str) -> ArrowArray:
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()


def numbers_in(words: ArrowArray, lines: np.ndarray, decimal: str | None = None) -> np.ndarray:
    """The numbers of a list of words for each line, end to end. If all are whole they stay so."""
    flat = as_text(words.flatten())
    limits.check_file(items=len(flat))
    values = numbers.parse(flat, decimal)
    if np.isnan(values).any():
        at = int(np.isnan(values).argmax())
        line = lines[words.value_parent_indices()[at].as_py()]
        raise numbers.not_a_number(f"Line {line}", flat[at].as_py(), decimal)
    with suppress(pa.ArrowInvalid):
        return np.array(flat.cast(pa.int64())) if matches(flat, r"-?\d+").all() else values
    raise K.InputError("The file has a whole number that is too large for int64.")


def from_kaldi(text: str) -> FileTable:
    """`id [`, then a row a line, until `]`. On one line it is a vector: a sequence of single numbers."""
    lines = as_text(lines_of(text))
    places = np.flatnonzero(~matches(lines, r"|[#%].*"))
    lines, places = lines.take(places), places + 1
    opens, closes = matches(lines, r"[^\s\[]+\s*\[.*"), matches(lines, r".*\]")
    if (wrong := opens != np.r_[True, closes[:-1]]).any() and not opens[wrong.argmax()]:
        raise K.InputError(f"Line {places[wrong.argmax()]} should start a matrix, with an id and a '['.")
    if wrong.any() or not closes[-1]:
        line = places[: wrong.argmax() or None][opens[: wrong.argmax() or None]][-1]
        raise K.InputError(f"The '[' on line {line} is never closed. The file may be cut short.")
    body = as_text(pc.replace_substring_regex(lines, r"^[^\s\[]+\s*\[|\]$", ""))
    words = pc.utf8_split_whitespace(pc.if_else(pc.equal(body, ""), None, body))
    counts = lengths_of(words)
    x = _tensor(words, places, np.where(opens & closes, np.minimum(counts, 1), counts), np.flatnonzero(opens))
    ids = pc.replace_substring_regex(lines.filter(opens), r"\s*\[.*", "")
    return FileTable.of(x if (opens == closes).all() else x.with_data(x.data.astype(float)), ids)


def from_ts(text: str) -> FileTable:
    """A series a line. Colons separate its dimensions, which become the columns, and a label may end it."""
    head, body = re.split(r"(?im)^\s*@data\b", text, maxsplit=1)
    if "@attribute" in head.lower():
        raise K.InputError("This is an ARFF or .tsf file, and not sktime's .ts. Save it as .ts or .csv.")
    has_label = re.search(r"(?i)@(class|target)label\s+true", head)
    series, widths, places = [], [], []
    for number, line in enumerate(body.split("\n"), text.count("\n") - body.count("\n") + 1):
        if line.strip()[:1] in "#%":
            continue
        line = re.sub(r"\([^()]*,([^(),]*)\)", r"\1", line)  # (time,value), where a time may hold colons
        dimensions = line.split(":")[: -1 if has_label else None]
        parts = [part.split(",") if part.strip() else [] for part in dimensions]
        if len(sizes := sorted({len(part) for part in parts})) != 1:
            raise K.InputError(f"Line {number} has dimensions of the lengths {sizes}, which must be equal.")
        steps = list(zip(*parts))
        while steps and all(word.strip().lower() in ("?", "nan") for word in steps[-1]):
            steps.pop()
        series.append(",".join(map(",".join, steps)) if steps else None)
        widths.append(len(parts) * bool(steps))
        places.append(number)
    words = pc.split_pattern(pa.array(series, pa.large_string()), ",")
    x = _tensor(words, np.array(places), np.array(widths, int), np.arange(len(words)))
    note = "Each series is a sequence, with a column for each dimension."
    return FileTable.of(x.with_data(x.data.astype(float)), note=note)


def _tensor(words: ArrowArray, lines: np.ndarray, widths: np.ndarray, starts: np.ndarray) -> K.LoDTensor:
    """`widths` are each line's numbers a step, or 0. A sequence begins at each of `starts` in `words`."""
    values, width = numbers_in(words, lines), next(iter(widths[widths > 0]), 1)
    if (odd := (widths != width) & (widths > 0)).any():
        line, other = lines[odd.argmax()], widths[odd.argmax()]
        raise K.InputError(f"Line {line} has {other} numbers a step, but those before have {width}.")
    offsets = np.asarray(words.offsets)[np.r_[starts, len(words)]]
    return K.LoDTensor(values.reshape(-1, width), [offsets // width])
