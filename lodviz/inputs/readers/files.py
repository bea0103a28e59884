"""`lodviz.read`: your own data as a LoD tensor. docs/formats.md describes each kind of file."""

import io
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
from lodviz.inputs.readers.build import build
from lodviz.inputs.readers.cells import FileCells
from lodviz.inputs.readers.request import (
    ChoiceNeeded,
    Request,
    as_call,
    is_recording,
    listed,
    name_order,
    shown,
)
from lodviz.inputs.readers.roles import Roles
from lodviz.inputs.readers.table import FileTable

# Each ending's module in formats/, which is imported when its kind of file is first met.
_DECODERS = {
    **dict.fromkeys(("csv", "tsv", "txt", "dat", "ark", "ts"), "text"),
    **dict.fromkeys(("xlsx", "xlsm"), "workbook"),
    **dict.fromkeys(("parquet", "pq", "arrow", "arrows", "feather", "ipc"), "columnar"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json_files"),
    "npz": "arrays",
    "wav": "audio",
}
_SIGNATURES = {
    rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/)": "workbook",
    rb"PK\x03\x04": "arrays",
    rb"PAR1|ARROW1|\xff{4}": "columnar",
    rb"RIFF": "audio",
    rb"[\[{]": "json_files",
}


def read(
    path: Any,
    by: Any = None,
    columns: Any = None,
    *,
    order: Any = None,
    mask: Any = None,
    boundaries: Any = None,
    wide: bool | None = None,
    header: bool | None = None,
    totals: bool | None = None,
    ignore_case: bool | None = None,
    decimal: str | None = None,
    sheet: Any = None,
) -> K.LoDTensor:
    """Read a table (CSV, Excel, Parquet, Arrow), JSON, JSON Lines, .npz, Kaldi text, .ts or WAV file.

    path is a path or a binary file. Recordings, one sequence each, can also be a list or a folder.
    A column is given by its name, or by its position from 0. For a role, `[]` means no column.

    by: the ids, outermost first; `[]` makes the table one sequence.
    columns: the values; without it, the columns of numbers that have no other role.
    order: what sorts each sequence's steps.
    mask: what is true on real steps or, as "~name", on padding.
    boundaries: the lengths, offsets, position ids, sequence ids or flags that cut the steps.
    wide: True makes each row one sequence, less any empty cells at its end.
    header: whether the first row holds names.
    totals: True leaves out the rows that add up others, and False reads them as steps.
    ignore_case: whether Ann and ann are one id.
    decimal: "." or ","; the other mark may then group thousands.
    sheet: which sheet of a workbook, by name or position.

    Where a column's role is not sure, the error prints the calls that settle it.

    >>> import io
    >>> read(io.BytesIO(b"id;t;value\\na;1;3\\nb;0;2\\na;0;1,5"), by="id", order="t").tolist()
    [[[1.5], [3.0]], [[2.0]]]
    """
    choices = {name: given for name, given in locals().items() if name != "path" and given is not None}
    request = Request(**choices)
    try:
        result = build(Roles(FileCells(decode(path, request), request)))
    except ChoiceNeeded as error:
        file = repr(os.fspath(path)) if isinstance(path, str | os.PathLike) else "file"
        calls = (f"\nTo {way}: {as_call(file, choices | answer)}" for way, answer in error.answers.items())
        raise K.InputError(error.message, "".join(calls)) from None
    if result.left_out and columns is None:
        message = f"Left out, as they cannot be values here: {listed(result.left_out)}."
        warnings.warn(f"{message} Name the values with `columns` to end this warning.", stacklevel=2)
    return result.tensor


def decode(path: Any, request: Request) -> FileTable:
    first, *others = _files(path)
    with _open(first) as (name, file):
        kind = "audio" if others else _kind(name, file)
        module = import_module(f"{__package__}.formats.{kind}")
        if request.sheet is not None and kind != "workbook":
            raise K.InputError("Only an Excel workbook has sheets. Leave `sheet` out.")
        if kind == "audio":
            return module.read_recordings(chain([_recording(file, name)], map(_recording, others)))
        if not file.read(1):
            raise K.InputError("The file is empty.")
        file.seek(0)
        try:
            return module.decode(file, name.lower(), request)
        except UnicodeError as error:
            raise K.InputError(f"The file's text cannot be decoded ({error}). Save it as UTF-8.") from error


def _files(path: Any) -> list[Any]:
    if isinstance(path, str | os.PathLike) and (folder := Path(path).expanduser()).is_dir():
        files = [file for file in folder.iterdir() if is_recording(file.name) and file.name[0] != "."]
        if not files:
            raise K.InputError(f"The folder {shown(folder)} has no .wav files. For other data, name a file.")
        return sorted(files, key=lambda file: name_order(file.name))
    if isinstance(path, str | bytes) or hasattr(path, "read") or not hasattr(path, "__iter__"):
        return [path]
    if not (files := list(path)):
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
    """A file's kind, by its suffix. One without a suffix, or such as ae.train, goes by its first bytes."""
    suffix = PurePath(name).suffix.lower()[1:]
    if suffix in ("", "train", "test", "data"):
        start = file.read(64)
        file.seek(0)
        return next((kind for mark, kind in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), "text")
    if suffix not in _DECODERS:
        raise K.InputError(
            f"{shown(name)} is not a kind of file that can be read. "
            f"Save or export it as one of these: .{', .'.join(_DECODERS)}."
        )
    return _DECODERS[suffix]


def _recording(file: Any, name: str = "") -> tuple[str, bytes]:
    with _open(file) as (own_name, opened):
        name = name or own_name
        if _kind(name, opened) != "audio":
            raise K.InputError(f"Only WAV files can be read several at once, and {shown(name)} is not one.")
        return name, opened.read()
