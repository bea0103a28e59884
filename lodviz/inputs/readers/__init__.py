"""Your own data as a LoD tensor. docs/formats.md describes each kind of file."""

import io
import math
import operator
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.reading import ChoiceNeeded, Name, Names, Reading, Request, shown

__all__ = [
    "SUFFIXES",
    "ChoiceNeeded",
    "Reading",
    "Request",
    "is_recording",
    "name_order",
    "read",
    "read_files",
]

# Each reader's module and function. A module is imported when its kind of file is first met.
_READERS = {
    **dict.fromkeys(("csv", "tsv", "txt", "dat", "ark", "ts"), ("delimited", "read_text")),
    **dict.fromkeys(("xlsx", "xlsm"), ("workbook", "read_workbook")),
    **dict.fromkeys(("parquet", "pq"), ("columnar", "read_parquet")),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), ("columnar", "read_arrow")),
    "json": ("json_files", "read_json"),
    **dict.fromkeys(("jsonl", "ndjson"), ("json_files", "read_json_lines")),
    "npz": ("archives", "read_npz"),
}
SUFFIXES = (*_READERS, "wav")
# Where the data's own name says nothing of its format, as with ae.train and ae.test.
_NOT_SUFFIXES = ("", "train", "test", "data")
_SIGNATURES = {
    rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/)": "xlsx",
    rb"PK\x03\x04": "npz",
    rb"PAR1": "parquet",
    rb"ARROW1|\xff{4}": "arrow",
    rb"RIFF": "wav",
    rb"[\[{]": "json",
}


def read(
    path: Any, by: Any = None, columns: Any = None, *, decimal: str | None = None, sheet: Any = None
) -> K.LoDTensor:
    """Read a table (CSV, Excel, Parquet, Arrow), JSON, JSON Lines, .npz, Kaldi text, .ts or WAV file.

    path is a path or a binary file. Recordings, one sequence each, can also be a list or a folder.

    A table has one row a step, or one row a sequence if its cells hold lists. `by` gives the column or
    columns of ids, outermost first, by name or by position from 0; `by=[]` makes it one sequence.
    `columns` gives the values. Without it every other column of numbers is taken, and a warning names
    the rest. In a file of several tensors, `columns` picks one.

    `decimal`, "." or ",", settles what 1,234 means: the other mark then groups thousands. `sheet` picks
    one of a workbook's, by name or position.

    >>> import io
    >>> read(io.BytesIO(b"id;value\\na;1,5\\nb;2\\na;3"), by="id").tolist()
    [[[1.5], [3.0]], [[2.0]]]
    """
    if decimal not in (None, ".", ","):
        raise K.InputError(f'`decimal` must be "." or ",", got {decimal!r:.80}.')
    sheet = None if sheet is None else _name("sheet", sheet)
    reading = read_files(path, Request(_names("by", by), _names("columns", columns), decimal, sheet))
    if reading.warning:
        warnings.warn(reading.warning, stacklevel=2)
    return reading.tensor


def read_files(path: Any, request: Request) -> Reading:
    """What `read` reads, with its column names and notes, and no warning."""
    if request.columns is not None and not request.columns:
        raise K.InputError("`columns` is empty. Name at least one, or leave it out to take them all.")
    files = _files(path)
    with _open(files[0]) as (name, file):
        kind = _kind(name, file)
        module, function = _READERS.get(kind, ("", ""))
        if request.sheet is not None and module != "workbook":
            raise K.InputError("`sheet` is for an Excel workbook, but this is not one. Leave it out.")
        if kind == "wav" or len(files) > 1:
            from lodviz.inputs.readers.audio import read_recordings

            first = _recording(file, name)
            request.refuse_choices("a recording")
            return read_recordings(chain([first], map(_recording, files[1:])))
        try:
            reading = getattr(import_module(f"{__name__}.{module}"), function)(file, request)
        except UnicodeError as error:
            raise K.InputError(f"The file's text cannot be decoded ({error}). Save it as UTF-8.") from error
        except TypeError as error:  # the arguments were sound, so the contents are at fault
            raise K.InputError(str(error)) from error
    shape, lod = reading.tensor.shape, reading.tensor.lod
    limits.check_tensor(shape[0], math.prod(shape[1:]), len(lod), max(map(len, lod)) - 1)
    return reading


def is_recording(name: str) -> bool:
    return PurePath(name).suffix.lower() == ".wav"


def name_order(name: str) -> tuple[str, str]:
    """A key that sorts as a file manager does: take2 comes before take10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower()), name


def _names(argument: str, names: Any) -> Names:
    if names is None:
        return None
    given = [names] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)
    return [_name(argument, name) for name in given]


def _name(argument: str, name: Any) -> Name:
    if isinstance(name, str):
        return name
    if isinstance(name, bool) or not hasattr(name, "__index__"):
        raise K.InputTypeError(f"`{argument}` takes names, or positions from 0, but got {name!r:.80}.")
    return operator.index(name)


def _files(path: Any) -> list[Any]:
    if isinstance(path, (str, os.PathLike)) and (folder := Path(path).expanduser()).is_dir():
        found = [file for file in folder.iterdir() if is_recording(file.name) and file.name[0] != "."]
        if not found:
            raise K.InputError(
                f"The folder {shown(folder)} has no .wav files. For other data, name the file."
            )
        return sorted(found, key=lambda file: name_order(file.name))
    is_one = (
        isinstance(path, (str, bytes, os.PathLike)) or hasattr(path, "read") or not hasattr(path, "__iter__")
    )
    if not (files := [path] if is_one else list(path)):
        raise K.InputError("The list of files is empty.")
    return files


@contextmanager
def _open(file: Any) -> Iterator[tuple[str, IO[bytes]]]:
    """The file's name, and the file itself at its start, able to seek."""
    if isinstance(file, (str, os.PathLike)):
        with Path(file).expanduser().open("rb") as opened, _open(opened) as named:
            yield named
        return
    if not hasattr(file, "read") or hasattr(file, "encoding"):
        raise K.InputTypeError(f"path must be a path or a file opened in binary mode, got {file!r:.80}.")
    name = getattr(file, "name", "")
    file = file if file.seekable() else io.BytesIO(file.read())
    file.seek(0)
    yield PurePath(name).name if isinstance(name, str) else "", file


def _kind(name: str, file: IO[bytes]) -> str:
    """A file's kind, by its suffix. One without a suffix goes by its first bytes."""
    suffix = PurePath(name).suffix.lower()[1:]
    if suffix in _NOT_SUFFIXES:
        start = file.read(64)
        file.seek(0)
        return next((kind for mark, kind in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), "csv")
    if suffix not in SUFFIXES:
        raise K.InputError(
            f"{shown(name)} is not a kind of file that can be read. "
            f"Save or export it as one of these: .{', .'.join(SUFFIXES)}."
        )
    return suffix


def _recording(file: Any, name: str = "") -> tuple[str, bytes]:
    with _open(file) as (own_name, opened):
        name = name or own_name
        if _kind(name, opened) != "wav":
            raise K.InputError(f"Only WAV files can be read several at once, and {shown(name)} is not one.")
        return name, opened.read()
