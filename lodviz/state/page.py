"""What a page declares, with no Streamlit in sight."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import sources
from lodviz.inputs.settings import Choice, Setting, Switch
from lodviz.state.scenario import Scenario

V = TypeVar("V")  # what the page shows: a `lodviz.views.View`


@dataclass(frozen=True)
class Page(Generic[V]):
    """One page of the app.

    name: its key in `lodviz.state.catalog.PAGES`, which also holds its title.
    intro: one line of Markdown under the title.
    view: makes what is shown. An error that it raises on purpose reaches the visitor word for word.
    formula: LaTeX, or a function of the scenario that returns it.
    functions: names of registered Functions, whose kernels "Source" shows.
    wide: puts the controls in a row above the picture, where they would be in a column beside it.
    uses_tensor: False for a page that ignores the visitor's tensor, or the setting and then the choices
        under which it does not.
    by_sequence: True if the view shows `scenario.seq`, so that the page offers a choice of it.
    timed: gives the entries of Timings that suit the scenario, for "Time this batch".
    """

    name: str
    _: KW_ONLY
    intro: str
    view: Callable[[Scenario], V]
    settings: Sequence[Setting] = ()
    formula: str | Callable[[Scenario], str] = ""
    functions: Sequence[str] = ()
    wide: bool = False
    uses_tensor: bool | tuple[str, ...] = True
    by_sequence: bool = False
    timed: Callable[[Scenario], Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        earlier: list[str] = []
        for setting in self.settings:
            if setting.name in earlier:
                raise K.InputError(f"{self.name}: two settings are named {setting.name!r}.")
            if setting.when and setting.when[0] not in earlier:
                raise K.InputError(
                    f"{self.name}: {setting.name} depends on {setting.when[0]!r}, so it must follow it."
                )
            earlier.append(setting.name)

    def scenario(self, source: sources.Source | None = None, /, **entries: Any) -> Scenario:
        """The default scenario, or one with another tensor or other entries."""
        return Scenario.of(source or sources.example(), self.settings, entries)

    def reads_tensor(self, settings: Scenario | Mapping[str, Any]) -> bool:
        if isinstance(self.uses_tensor, bool):
            return self.uses_tensor
        name, *choices = self.uses_tensor
        return settings[name] in choices

    def variants(self) -> Iterator[dict[str, Any]]:
        """The default entries, then each other choice and switch position in turn."""
        yield {}
        for setting in self.settings:
            shown_by = {setting.when[0]: setting.when[1]} if setting.when else {}
            if isinstance(setting, Choice):
                others = (option for option in setting.options if option != setting.default)
                yield from (shown_by | {setting.name: option} for option in others)
            elif isinstance(setting, Switch):
                yield shown_by | {setting.name: not setting.default}

    def render(self, scenario: Scenario) -> V:
        # NaN and overflow show in the picture; they are no fault of the server's.
        with np.errstate(all="ignore"):
            return self.view(scenario)
