"""One module a page: scenario -> kernels -> View. lodviz/ui/__init__.py says how to add one."""

from lodviz.figure import Run
from lodviz.inputs.edited_numbers import EDITS
from lodviz.inputs.settings import Choice, Real, SettingError, Switch, Text, Whole
from lodviz.state.page import Page
from lodviz.state.scenario import Scenario
from lodviz.views.blocks import Buttons, Code, Prose, Stats, Table, View

__all__ = [
    "EDITS",
    "Buttons",
    "Choice",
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
