"""What every reader is given and gives back."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import chardet

from lodviz import kernels as K
from lodviz.inputs import limits

Name = str | int  # a column's name, or its position from 0
Names = Sequence[Name] | None
Place = Callable[[int], str]  # a row's index -> where the file's owner finds it, such as "Row 7"

# Room for the largest tensor the app takes, as float64, with its offsets or ids.
UNPACKED_BYTES = 8 * (limits.CELLS + limits.DEPTH * limits.SEQUENCES)
# Given a free choice, chardet takes a few accents among numbers for some other alphabet.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
USE_A_PART = "Use a part of the data."


@dataclass(frozen=True)
class Request:
    """The arguments of `lodviz.read`."""

    by: Names = None
    columns: Names = None
    decimal: str | None = None
    sheet: Name | None = None
    # The reader lists here the names that each argument could take, even if it goes on to refuse the file.
    offers: dict[str, list[str]] = field(default_factory=dict, compare=False)

    def refuse_choices(self, what: str, *, columns: bool = True) -> None:
        """For a file that is no table. `columns=False` lets that argument pass."""
        if self.by or (columns and self.columns):
            raise K.InputError(
                f"`{'by' if self.by else 'columns'}` is for a table, but this is {what}. Leave it out."
            )


@dataclass(frozen=True)
class Reading:
    tensor: K.LoDTensor
    columns: Sequence[str] | None = None  # a name for each of the tensor's columns, if the file has names
    note: str = ""  # how the file was understood
    warning: str = ""  # what was left out, or looks wrong
    ids: Iterable[str] = ()  # of the innermost sequences, if the file names them. Made only when iterated


class ChoiceNeeded(K.InputError):
    """The file does not say enough. `argument` names the answer's argument, and `options` its values."""

    def __init__(self, message: str, argument: str = "", options: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.argument, self.options = argument, list(options)


def decode(content: bytes) -> str:
    """Text in UTF-8, or as Excel saves it: "Unicode Text" is UTF-16, and plain "CSV" is Windows-1252."""
    lines = max(content.count(b"\n"), content.count(b"\r"))
    limits.check("lines", lines, limits.LINES, "Use a part of the data, or save it as Parquet or .npz.")
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    return content.decode(found["encoding"] or "utf-8")


def shown(text: object) -> str:
    """A name or a cell, quoted and short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:40] + "…")


def listed(names: Iterable[Name]) -> str:
    names = list(names)
    return ", ".join(map(shown, names[:20])) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def folded(name: str) -> str:
    """A name without what people change by accident: letter case, spacing and how an accent is stored."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def find(name: Name, names: Sequence[str], what: str = "column") -> int:
    """Where `name` is in `names`. An exact match wins over one that differs in case or spacing."""
    if isinstance(name, int):
        if not -len(names) <= name < len(names):
            raise K.InputError(
                f"There is no {what} {name}. The {what}s are numbered from 0 to {len(names) - 1}."
            )
        return name % len(names)
    matches = [i for i, other in enumerate(names) if other == name]
    # A commented header's mark is no part of its first name, but can be taken for one.
    for marks in "", "#%":
        wanted = folded(name.lstrip(marks))
        matches = matches or [i for i, other in enumerate(names) if folded(other.lstrip(marks)) == wanted]
    if not matches:
        raise K.InputError(f"There is no {what} {shown(name)}. The {what}s are {listed(names)}.")
    if len(matches) > 1:
        raise K.InputError(f"{len(matches)} {what}s are named {shown(name)}. Rename all but one.")
    return matches[0]


def choose_one(names: Sequence[str], chosen: Names, what: str) -> str:
    """The one of several tensors in a file that `columns` names."""
    if chosen is None and len(names) == 1:
        return names[0]
    if chosen is None or len(chosen) != 1:
        message = f"The file holds the {what}s {listed(names)}. Choose one, with `columns`."
        raise ChoiceNeeded(message, "columns", names)
    return names[find(chosen[0], names, what)]
