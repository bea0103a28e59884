"""A setting is declared once. Its widget, its checks and its place in a link all follow from that.

A setting's *entry* is what its widget holds and a link carries: the text "1 10". Its *value* is what a view
receives: the array. Names, and the ids of choices, appear in links, so they never change; labels may.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from lodviz import kernels as K
from lodviz.inputs import limits

RETIRED = frozenset({"corner"})  # settings of earlier releases, which their links and scripts still carry


class SettingError(K.InputError):
    """An entry was refused. `name` says whose, so that a page can show the message beside that field.

    `fixes` has, by the label of a button, entries that would be accepted.
    """

    def __init__(self, name: str, message: str, fixes: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        super().__init__(message)
        self.name, self.fixes = name, fixes or {}


def quoted(entry: object) -> str:
    """An entry as a message shows it: never so long that it buries the message."""
    text = repr(entry)
    return text if len(text) <= 60 else text[:60] + "…"


@dataclass(frozen=True)
class Setting:
    """What all settings share. `when=("mode", "a", "b")` shows one only while `mode` is "a" or "b"."""

    name: str
    label: str
    default: Any
    _: KW_ONLY
    help: str | None = None
    when: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise K.InputError(
                f"A setting's name must be lower_case, because it goes in links; got {self.name!r}."
            )
        self.read(self.default)

    def read(self, entry: Any) -> Any:
        """Return the entry's value, or raise ValueError."""
        raise NotImplementedError

    def encode(self, entry: Any) -> str:
        return str(entry)

    def decode(self, text: str) -> Any:
        """Undo `encode`. Text that makes no sense is passed on for `read` to refuse."""
        return text

    def applies(self, entries: Mapping[str, Any]) -> bool:
        return not self.when or entries[self.when[0]] in self.when[1:]

    def _refusal(self, entry: Any, rule: str) -> K.InputError:
        return K.InputError(f"{self.name} is {quoted(entry)}, but it must be {rule}.")


@dataclass(frozen=True)
class Whole(Setting):
    """An int from `low` to `high`."""

    low: int
    high: int
    slider: bool = False

    def read(self, entry: Any) -> int:
        if type(entry) is not int or not self.low <= entry <= self.high:
            raise self._refusal(entry, f"a whole number from {self.low:,} to {self.high:,}")
        return entry

    def decode(self, text: str) -> Any:
        return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else text


@dataclass(frozen=True)
class Real(Setting):
    """A float from `low` to `high`."""

    low: float
    high: float
    step: float = 0.1
    slider: bool = False

    def read(self, entry: Any) -> float:
        if not isinstance(entry, int | float) or not self.low <= entry <= self.high:
            raise self._refusal(entry, f"a number from {self.low:g} to {self.high:g}")
        return float(entry)

    def encode(self, entry: Any) -> str:
        return repr(float(entry))

    def decode(self, text: str) -> Any:
        try:
            return float(text)
        except ValueError:
            return text


@dataclass(frozen=True)
class Switch(Setting):
    """On or off."""

    def read(self, entry: Any) -> bool:
        if not isinstance(entry, bool):
            raise self._refusal(entry, "on (1) or off (0)")
        return entry

    def encode(self, entry: Any) -> str:
        return str(int(entry))

    def decode(self, text: str) -> Any:
        return {"0": False, "1": True}.get(text, text)


@dataclass(frozen=True)
class Choice(Setting):
    """One id from `options`, which maps ids to labels. `menu` folds the options into a drop-down list."""

    options: Mapping[str, str]
    menu: bool = False

    def read(self, entry: Any) -> str:
        if not isinstance(entry, str) or entry not in self.options:
            raise self._refusal(entry, f"one of {', '.join(self.options)}")
        return entry


@dataclass(frozen=True)
class Text(Setting):
    """Typed text, and the function that reads it: `parse=typed.matrix`. Several `lines` make a box.

    If the picture has a `panel` that shows this text, it can be edited there: `write` makes the new text.
    """

    parse: Callable[[str], Any] = str
    lines: int = 1
    limit: int = limits.TYPED_CHARACTERS
    panel: str | None = None
    write: Callable[[Any], str] = str

    def read(self, entry: Any) -> Any:
        if not isinstance(entry, str):
            raise self._refusal(entry, "text")
        limits.check(f"characters in {self.name}", len(entry), self.limit, "Shorten it.")
        return self.parse(entry)


def fill(settings: Sequence[Setting], given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return every setting's entry and its value. One that is not given, or is hidden, takes its default."""
    defaults = {setting.name: setting.default for setting in settings}
    given = {name: entry for name, entry in given.items() if name in defaults or name not in RETIRED}
    for name in given:
        if name not in defaults:
            known = ", ".join(defaults) or "none"
            raise SettingError(name, f"There is no setting {quoted(name)}. The settings are: {known}.")
    entries, values = defaults | dict(given), {}
    for setting in settings:
        if not setting.applies(entries):
            entries[setting.name] = setting.default
        try:
            values[setting.name] = setting.read(entries[setting.name])
        except K.Refusal as error:
            raise SettingError(setting.name, error.message) from error
        if isinstance(setting, Real):  # 2 and 2.0 must make the same link
            entries[setting.name] = values[setting.name]
    return entries, values
