"""One module a page: scenario -> kernels -> View. lodviz/ui/__init__.py says how to add one."""

from lodviz.figure.run import Run
from lodviz.page import Code, Page, Prose, Stats, Table, View
from lodviz.scenario import Scenario
from lodviz.settings import Choice, Choices, Real, SettingError, Switch, Text, Whole

__all__ = [
    "Choice",
    "Choices",
    "Code",
    "Page",
    "Prose",
    "Real",
    "Run",
    "Scenario",
    "SettingError",
    "Stats",
    "Switch",
    "Table",
    "Text",
    "View",
    "Whole",
]
