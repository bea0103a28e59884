"""A view as a URL, and back. docs/links.md describes the format, which is a promise."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from lodviz import kernels as K
from lodviz.inputs import edits, limits
from lodviz.inputs.readers.request import ReadChoices, Request
from lodviz.inputs.settings import Setting, fill, quoted
from lodviz.inputs.sources import FILE, KINDS, Source
from lodviz.state import catalog

VERSION = "1"
_CHOICES = '{"by":["id"]}'
_LEFT_OUT = "omitted"  # stands for a tensor that the link could not hold
_OURS = re.compile(r"v|x|file|read|edits|kept|seq|point|window|lesson|present|[xs]\..*", re.DOTALL)
# The pattern of each simple parameter, and that rule in words.
_RULES = {
    "seq": ("[0-9]{1,9}", "a sequence's number, counted from 0"),
    "point": ("[^:]{1,60}:[0-9]{1,9}(,[0-9]{1,9}){0,3}", "a panel's name and a cell, like out:2,0"),
    "window": ("[0-9]{1,9}(,[0-9]{1,9}){2}", "a row, a column and a step: 12,0,0"),
    "lesson": ("[A-Za-z0-9_.-]{1,80}", "up to 80 letters, digits, _ . or -"),
    "present": ("[01]", "0 or 1"),
}


class TooLargeForLink(K.InputError):
    """The view is fine, but a URL cannot hold it."""


@dataclass(frozen=True)
class FileRecipe:
    """What a link says of an upload: enough to make the tensor again, for anyone who has the file."""

    digest: str
    choices: str  # the arguments of `lodviz.read`, as JSON
    edits: tuple[edits.Edit, ...]

    @classmethod
    def of(cls, source: Source | None) -> "FileRecipe | None":
        if source is None or "upload" not in source.entries:
            return None
        return cls(source.entries["upload"].digest, source.entries["choices"], source.edits)

    def read_choices(self) -> ReadChoices:
        try:
            Request(**(choices := json.loads(self.choices)))
        except (ValueError, TypeError, RecursionError):
            raise K.InputError(f"read is {quoted(self.choices)}, but it must be like {_CHOICES}.") from None
        return choices


@dataclass(frozen=True)
class Link:
    """A page, and what to show there. It is checked when it is made.

    `source` is the tensor; without one the visitor keeps theirs. `settings` holds entries as they would be
    typed; the rest take their defaults. `point` is a panel's name and a cell in it. `lesson` names a step.
    `seq` chooses an innermost sequence, counted from 0. `kept` names a tensor that was left out, among
    those that the server keeps for the visitor who opens the link. `window` is the first row, column and step
    that the picture shows. `file` stands for a tensor that was left out because it came from an upload.

    >>> Link("Build", Source.of("lengths", lengths="2 1", values="7 8 9"), point=("x", (2, 0))).url()
    '/Build?x=lengths&x.lengths=2+1&x.values=7+8+9&point=x:2,0&v=1'
    """

    page: str
    source: Source | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    point: tuple[str, tuple[int, ...]] | None = None
    lesson: str | None = None
    presenter: bool = False
    tensor_left_out: bool = False
    seq: int | None = None
    kept: str | None = None
    window: tuple[int, ...] | None = None
    file: FileRecipe | None = None

    def __post_init__(self) -> None:
        fill(catalog.load(self.page).settings, self.settings)
        if self.file is not None:
            self.file.read_choices()
        _check(self._simple_parameters())

    def _simple_parameters(self) -> dict[str, str]:
        query = {
            "seq": self.seq,
            "point": self.point and f"{self.point[0]}:{','.join(map(str, self.point[1]))}",
            "window": self.window and ",".join(map(str, self.window)),
            "lesson": self.lesson,
            "present": 1 if self.presenter else None,
        }
        return {name: str(value) for name, value in query.items() if value is not None}

    def parameters(self) -> dict[str, str]:
        """The query, as names and values. Raises `TooLargeForLink`."""
        query = {"x": _LEFT_OUT} if self.tensor_left_out else {}
        if self.kept is not None:
            query["kept"] = self.kept
        if source := self.source:
            if source.kind == FILE:
                raise TooLargeForLink("The tensor came from a file, which a link cannot hold.")
            query = {"x": source.kind} | _encode("x.", KINDS[source.kind].settings, source.entries)
        if self.file is not None:
            query |= {"file": self.file.digest, "read": self.file.choices}
        if (recipe := source or self.file) and recipe.edits:
            query["edits"] = ",".join(map(edits.write, recipe.edits))
        query |= _encode("s.", catalog.load(self.page).settings, self.settings) | self._simple_parameters()
        # The version goes last, so that a link cut short is seen to be broken and not read as other numbers.
        query["v"] = VERSION
        if (length := len(urlencode(query))) > limits.LINK_CHARACTERS:
            raise TooLargeForLink(
                f"This link needs {length:,} characters, and the limit is {limits.LINK_CHARACTERS:,}."
            )
        return query

    def url(self, base: str = "") -> str:
        """The whole link. `base` is where the app is served, such as "http://localhost:8501"."""
        path = "" if self.page == "Start" else self.page
        return f"{base.rstrip('/')}/{path}?{urlencode(self.parameters(), safe=':,')}"


def ours(query: Mapping[str, str]) -> dict[str, str]:
    """A query without what others add: tracking tags, and the punctuation of the sentence around a link.

    >>> ours({"seq": "2", "v": "1).", "utm_source": "mail"})
    {'seq': '2', 'v': '1'}
    """
    query = {name: text for name, text in query.items() if _OURS.fullmatch(name)}
    if version := re.match(r"[0-9]+(\.[0-9]+)?", query.get("v", "")):
        query["v"] = version[0]
    return query


def read(page: str, query: str | Mapping[str, str]) -> Link:
    """Read the query of a link to `page`. Anything wrong with it is a ValueError."""
    query = ours(dict(parse_qsl(query, keep_blank_values=True)) if isinstance(query, str) else query)
    size = sum(len(name) + len(text) for name, text in query.items())
    limits.check("characters in the link", size, limits.LINK_CHARACTERS, "Share the tensor as a file.")
    if not query.get("v", "")[:1].isdigit():
        raise K.InputError("It should end with v=1, so it was probably cut short.")
    if query["v"] != VERSION:
        raise K.InputError(
            f"Its version is {quoted(query['v'])}, but this lodviz reads {VERSION}. Try a newer lodviz."
        )
    _check(query)
    name, _, cell = query.get("point", "").partition(":")
    file = FileRecipe(query["file"], query.get("read", "{}"), _read_edits(query)) if "file" in query else None
    return Link(
        page,
        _read_source(query),
        _decode("s.", catalog.load(page).settings, query),
        point=(name, _integers(cell)) if name else None,
        lesson=query.get("lesson"),
        presenter=query.get("present") == "1",
        tensor_left_out=query.get("x") == _LEFT_OUT,
        seq=int(query["seq"]) if "seq" in query else None,
        kept=query.get("kept"),
        window=_integers(query["window"]) if "window" in query else None,
        file=file,
    )


def _check(query: Mapping[str, str]) -> None:
    for name, (pattern, rule) in _RULES.items():
        if name in query and not re.fullmatch(pattern, query[name]):
            raise K.InputError(f"{name} is {quoted(query[name])}, but it must be {rule}.")


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def _encode(prefix: str, settings: Sequence[Setting], entries: Mapping[str, Any]) -> dict[str, str]:
    complete = {setting.name: setting.default for setting in settings} | dict(entries)
    return {
        prefix + setting.name: setting.encode(entries[setting.name])
        for setting in settings
        if setting.name in entries and setting.applies(complete)
    }


def _decode(prefix: str, settings: Sequence[Setting], query: Mapping[str, str]) -> dict[str, Any]:
    entries = {name.removeprefix(prefix): text for name, text in query.items() if name.startswith(prefix)}
    return entries | {each.name: each.decode(entries[each.name]) for each in settings if each.name in entries}


def _read_source(query: Mapping[str, str]) -> Source | None:
    kind = query.get("x", _LEFT_OUT)
    if kind == _LEFT_OUT:
        if any(name.startswith("x.") for name in query) or ("edits" in query and "file" not in query):
            raise K.InputError("It describes a tensor, but has no x= to say of which kind.")
        return None
    source = Source.of(kind, **_decode("x.", KINDS[kind].settings if kind in KINDS else (), query))
    return source.edited(_read_edits(query))


def _read_edits(query: Mapping[str, str]) -> tuple[edits.Edit, ...]:
    return tuple(map(edits.read, query["edits"].split(","))) if "edits" in query else ()
