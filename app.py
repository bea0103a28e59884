"""The app's first page. The others are in pages/."""

from lodviz.ui import show
from lodviz.ui.build import source_controls
from lodviz.views.start import PAGE

show(PAGE, controls=source_controls)
