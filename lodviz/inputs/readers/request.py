"""The arguments of `lodviz.read`, finding a column by its name, and refusals that offer choices."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from lodviz import kernels as K

Name = str | int  # a column's name, or its position from 0
ColumnNames = Sequence[Name] | None
ReadChoices = Mapping[str, Any]  # the keyword arguments of `lodviz.read`
ROLES = ("by", "columns", "order", "mask", "boundaries")  # the arguments that name columns


@dataclass
class Request:
    """The arguments of `lodviz.read`. None means that the caller did not say."""

    by: ColumnNames = None
    columns: ColumnNames = None
    order: ColumnNames = None
    mask: ColumnNames = None
    boundaries: ColumnNames = None
    wide: bool | None = None
    header: bool | None = None
    totals: bool | None = None
    ignore_case: bool | None = None
    decimal: str | None = None
    sheet: Name | None = None

    def __post_init__(self) -> None:
        for argument, given in vars(self).items():
            one, other = (".", ",") if argument == "decimal" else (True, False)
            if given is None:
                continue
            if argument in ROLES:
                names = [given] if isinstance(given, str) or not hasattr(given, "__iter__") else given
                setattr(self, argument, tuple(_name(argument, name) for name in names))
            elif argument == "sheet":
                self.sheet = _name(argument, given)
            elif given not in (one, other):
                raise K.InputError(f"`{argument}` must be {one!r} or {other!r}, got {given!r:.80}.")
        if self.columns == ():
            raise K.InputError("`columns` is empty. Name at least one, or leave it out to take them all.")

    @property
    def names(self) -> list[Name]:
        """Every column that the caller mentions."""
        return [name for role in ROLES for name in getattr(self, role) or ()]


def _name(argument: str, name: Any) -> Name:
    if isinstance(name, bool) or not isinstance(name, str | Integral):
        raise K.InputTypeError(f"`{argument}` takes names, or positions from 0, but got {name!r:.80}.")
    return name if isinstance(name, str) else int(name)


class ChoiceNeeded(K.InputError):
    """The file can be read in several ways. `answers` maps a few words on each way to its arguments."""

    def __init__(self, message: str, answers: Mapping[str, Any], column: int | None = None) -> None:
        super().__init__(message)
        self.answers, self.column = answers, column


def shown(text: object) -> str:
    """A name or a cell, quoted and short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:40] + "…")


def listed(names: Iterable[Name]) -> str:
    names = list(names)
    return ", ".join(map(shown, names[:20])) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")


def folded(name: Name) -> str:
    """A name for comparing: without letter case, extra spaces, a comment mark or different Unicode forms."""
    return unicodedata.normalize("NFKC", " ".join(str(name).lstrip("#%~").split())).casefold()


def find(name: Name, names: Sequence[str], what: str = "column") -> int:
    """Where `name` is in `names`. An exact match wins, and a record's field needs no path before it."""
    if isinstance(name, int):
        if not -len(names) <= name < len(names):
            raise K.InputError(f"There is no {what} {name}. They are numbered from 0 to {len(names) - 1}.")
        return name % len(names)
    matches = [i for i, other in enumerate(names) if other == name]
    for spelling in folded, lambda other: folded(other).rpartition(".")[2]:
        matches = matches or [i for i, other in enumerate(names) if spelling(other) == folded(name)]
    if not matches:
        raise K.InputError(f"There is no {what} {shown(name)}. The {what}s are {listed(names)}.")
    if len(matches) > 1:
        raise K.InputError(f"{len(matches)} {what}s are named {shown(name)}. Rename all but one.")
    return matches[0]


def as_call(file: str, choices: ReadChoices) -> str:
    given = {name: v[0] if type(v) is list and len(v) == 1 else v for name, v in choices.items()}
    return f"lodviz.read({', '.join([file, *(f'{name}={v!r}' for name, v in given.items())])})"


def is_recording(name: str) -> bool:
    return name.lower().endswith(".wav")


def name_order(name: str) -> tuple[str, str]:
    """A key that sorts as a file manager does: take2 comes before take10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower()), name
